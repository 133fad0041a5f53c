//! Linking call sites and constants through the class library (JVMS 5.4.3.5, 5.4.3.6).

use carafe_classfile::{Kind, ReferenceKind, attribute};
use carafe_heap::Ref;
use parking_lot::Mutex;

use super::member_name::target_method;
use super::types::{field_type, method_type};
use crate::class::resolve;
use crate::meta::{Class, Constant, Link, Method, P, Space};
use crate::reflect::boxes;
use crate::runtime::{Local, Result, Thrown, Value, call_static, exceptions, objects, strings};
use crate::thread::Thread;
use crate::{archive, args, class, method};

/// The one-element array in which the library leaves the extra argument of a linked call.
fn appendix_box(thread: &mut Thread) -> Result<Local> {
    objects::new_array(thread, class!("java/lang/Object"), 1)
}

/// The link to the `MemberName` `target`, with what the library left in `appendix`.
fn link_to(thread: &mut Thread, holder: P<Class>, target: Local, appendix: Local) -> Result<Link> {
    let method = target_method(target.get());
    class::initialize(thread, method.holder)?;
    holder.keep_loaded(&method.holder);
    let appendix: Ref = appendix.read(objects::element_offset(0));
    let appendix = (!appendix.is_null()).then(|| holder.arena().root(appendix));
    Ok(Link { target: Some(method), appendix, bci: 0, next: None })
}

/// Links the pool entry of a call of a signature-polymorphic method that is not an intrinsic.
pub fn link_polymorphic(thread: &mut Thread, holder: P<Class>, index: u16, generic: P<Method>) -> Result<P<Link>> {
    thread.scope(|thread| {
        let (name, descriptor) = holder.pool.name_and_type(index).expect("verified code names a method");
        let kind = method_type(thread, holder, descriptor.bytes())?;
        let (name, appendix) = (strings::intern_modified_utf8(thread, name.bytes())?, appendix_box(thread)?);
        let link = method!(
            thread,
            "java/lang/invoke/MethodHandleNatives",
            "linkMethod",
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;"
        )?;
        let reference = ReferenceKind::InvokeVirtual as i32;
        let target = call_static(thread, link, args![holder, reference, generic.holder, name, kind, appendix])?;
        Ok(holder.arena().put(Space::Warm, link_to(thread, holder, target.object(), appendix)?))
    })
}

/// The link, with a target, of the `invokedynamic` at `bci`, which is made if there is none.
pub fn link_call_site(thread: &mut Thread, method: P<Method>, bci: u16, index: u16) -> Result<P<Link>> {
    let link = match method.link_at(bci) {
        Some(link) => link,
        None => match thread.scope(|thread| {
            archive::linking(
                thread,
                method.holder,
                index,
                |thread| bootstrap_call_site(thread, method.holder, index),
                Link::appended,
            )
        }) {
            Ok(link) => publish(method, bci, archive::with_archived_instance(link)),
            Err(Thrown) if !thread.has_thrown("java/lang/LinkageError") || archive::is_assembling() => {
                return Err(Thrown);
            }
            Err(Thrown) => {
                let error = method.holder.arena().root(thread.catch().get());
                publish(method, bci, Link { target: None, appendix: Some(error), bci, next: None })
            }
        },
    };
    match (link.target, link.appendix) {
        (None, Some(error)) => Err(thread.throw(error.get())),
        _ => Ok(link),
    }
}

/// Records the outcome of linking, unless another thread's came first. Gives the one that stands.
fn publish(method: P<Method>, bci: u16, link: Link) -> P<Link> {
    static PUBLISHING: Mutex<()> = Mutex::new(());
    let _lock = PUBLISHING.lock();
    method.link_at(bci).unwrap_or_else(|| {
        let link = method.holder.arena().put(Space::Warm, Link { bci, next: method.links.load(), ..link });
        method.links.store(Some(link));
        link
    })
}

/// What the library needs to call the bootstrap method of a `Dynamic` or `InvokeDynamic` entry.
struct Bootstrap {
    handle: Local,
    name: Local,
    /// A `Class` or a `MethodType`.
    kind: Local,
    /// Null, the one argument, or an array of them.
    arguments: Local,
}

impl Bootstrap {
    fn resolve(thread: &mut Thread, holder: P<Class>, index: u16) -> Result<Bootstrap> {
        // A constant may be among its own arguments.
        exceptions::check_stack(thread)?;
        let (Constant::Dynamic { bootstrap, .. } | Constant::InvokeDynamic { bootstrap, .. }) = holder.pool.at(index)
        else {
            unreachable!("verified code names a dynamic entry")
        };
        let table = holder.attribute("BootstrapMethods").unwrap_or_default();
        let entry = attribute::bootstrap_methods(table).nth(bootstrap.into()).expect("the format has been checked");
        let (name, descriptor) = holder.pool.name_and_type(index).expect("a dynamic entry has a name");
        let handle = resolve::constant(&mut *thread, holder, entry.handle)?.into();
        let kind = match descriptor.bytes() {
            method @ [b'(', ..] => method_type(thread, holder, method)?,
            field => field_type(thread, holder, field)?.mirror.into(),
        };
        let values = entry.arguments().map(|index| argument(thread, holder, index)).collect::<Result<Vec<_>>>()?;
        let arguments = match values[..] {
            [] => Local::NULL,
            [only] if !only.is_null() && !only.class().is_array() => only,
            _ => objects::collect_array(thread, class!("java/lang/Object"), values, |_, value| Ok(value))?,
        };
        Ok(Bootstrap { handle, name: strings::intern_modified_utf8(thread, name.bytes())?, kind, arguments })
    }
}

/// A loadable constant as an object.
fn argument(thread: &mut Thread, holder: P<Class>, index: u16) -> Result<Local> {
    let kind = match holder.pool.at(index) {
        Constant::Integer(_) => Kind::Int,
        Constant::Float(_) => Kind::Float,
        Constant::Long(_) => Kind::Long,
        Constant::Double(_) => Kind::Double,
        _ => return resolve::constant(thread, holder, index).map(Local::from),
    };
    let value = Value::from_bits(thread, kind, holder.pool.bits(index).unwrap_or_default());
    boxes::boxed(thread, kind, value)
}

fn bootstrap_call_site(thread: &mut Thread, holder: P<Class>, index: u16) -> Result<Link> {
    if let Some(link) = super::spin::link(thread, holder, index)? {
        return Ok(link);
    }
    let Bootstrap { handle, name, kind, arguments } = Bootstrap::resolve(thread, holder, index)?;
    let appendix = appendix_box(thread)?;
    let link = method!(
        thread,
        "java/lang/invoke/MethodHandleNatives",
        "linkCallSite",
        "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;"
    )?;
    let target = call_static(thread, link, args![holder, handle, name, kind, arguments, appendix])?;
    link_to(thread, holder, target.object(), appendix)
}

/// The value of a `MethodHandle`, `MethodType` or `Dynamic` entry, boxed if it is primitive.
pub fn link_constant(thread: &mut Thread, holder: P<Class>, index: u16) -> Result<Local> {
    match holder.pool.at(index) {
        Constant::MethodType(descriptor) => method_type(thread, holder, descriptor.bytes()),
        Constant::MethodHandle { kind, reference } => method_handle(thread, holder, kind, reference),
        _ => {
            let Bootstrap { handle, name, kind, arguments } = Bootstrap::resolve(thread, holder, index)?;
            let link = method!(
                thread,
                "java/lang/invoke/MethodHandleNatives",
                "linkDynamicConstant",
                "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;"
            )?;
            Ok(call_static(thread, link, args![holder, handle, name, kind, arguments])?.object())
        }
    }
}

fn method_handle(thread: &mut Thread, holder: P<Class>, reference_kind: u8, index: u16) -> Result<Local> {
    let member = holder.pool.member(index).expect("a method handle names a member");
    let owner = resolve::class(&mut *thread, holder, member.class)?;
    let kind = match member.descriptor.bytes() {
        // A member that is missing or out of reach is reported before a class in its type.
        method @ [b'(', ..] => {
            resolve::find_method((&mut *thread).into(), holder, index)?;
            method_type(thread, holder, method)?
        }
        field => {
            resolve::field(&mut *thread, holder, index)?;
            field_type(thread, holder, field)?.mirror.into()
        }
    };
    let name = strings::intern_modified_utf8(thread, member.name.bytes())?;
    let link = method!(
        thread,
        "java/lang/invoke/MethodHandleNatives",
        "linkMethodHandleConstant",
        "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;"
    )?;
    Ok(call_static(thread, link, args![holder, i32::from(reference_kind), owner, name, kind])?.object())
}
