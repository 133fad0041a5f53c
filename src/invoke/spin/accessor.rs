//! The method handles behind `Method.invoke` and `Constructor.newInstance`.
//!
//! The library adapts a handle to each member's type, and spins a lambda form for each new shape. Here one static method
//! does all the adapting, so that its handle has one of a few shapes, whose forms the JDK has ready.

use carafe_classfile::bytecode::opcode::*;
use carafe_classfile::{Kind, access};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::builder::{Builder, ENTRY, link_to};
use super::{is_library_wanted, need};
use crate::class::{self, lookup};
use crate::invoke::{member_name, types};
use crate::meta::{Method, MethodFlags, P};
use crate::reflect::boxes;
use crate::runtime::{Local, Result, call_static};
use crate::thread::Thread;
use crate::{args, method};

/// The accessors pass up to this many arguments one by one, and more in an array.
const SPREAD: usize = 3;

/// The adapter of each method. The library's own cache is soft, and an adapter lives as long as its method.
static ADAPTERS: Mutex<FxHashMap<P<Method>, P<Method>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// Drops the adapters of the classes that are being unloaded.
pub fn forget_unloaded() {
    ADAPTERS.lock().retain(|method, _| !method.holder.is_unloaded());
}

/// The handle that the library's accessor for `method` calls, if it can be made here.
pub fn handle(thread: &mut Thread, method: P<Method>) -> Result<Option<Local>> {
    need!(if !method.flags.contains(MethodFlags::CALLER_SENSITIVE) && !lookup::is_signature_polymorphic(&method));
    let known = ADAPTERS.lock().get(&method).copied();
    let adapter = match known {
        Some(adapter) => adapter,
        None => need!(spin(thread, method)?),
    };
    ADAPTERS.lock().insert(method, adapter);
    let kind = types::method_type(thread, adapter.holder, adapter.descriptor.bytes())?;
    let member = member_name::of_static(thread, adapter, kind)?;
    let make = method!(
        thread,
        "java/lang/invoke/DirectMethodHandle",
        "make",
        "(Ljava/lang/invoke/MemberName;)Ljava/lang/invoke/DirectMethodHandle;"
    )?;
    Ok(Some(call_static(thread, make, args![member])?.object()))
}

fn spin(thread: &mut Thread, method: P<Method>) -> Result<Option<P<Method>>> {
    need!(if !is_library_wanted());
    let (holder, object) = (method.holder, crate::class!("java/lang/Object"));
    let parameters = carafe_classfile::descriptor::parameters(method.descriptor.bytes());
    let (count, first) = (parameters.clone().count(), u16::from(!method.is_constructor()));
    let mut builder = Builder::new(holder, "$$Accessor");
    let locals = first + if count > SPREAD { 1 } else { count as u16 };
    builder.begin(locals, method.argument_slots);
    if method.is_constructor() {
        builder.with_class(NEW, holder);
        builder.code.op(DUP);
    } else if !method.is_static() {
        builder.code.load(Kind::Reference, 0);
        builder.cast(object, holder);
    }
    for (position, parameter) in (0..).zip(parameters) {
        match count > SPREAD {
            true => builder.code.load(Kind::Reference, first).int(position as i16).op(AALOAD),
            false => builder.code.load(Kind::Reference, first + position),
        };
        match class::load_descriptor(thread, holder.loader, parameter)? {
            wanted if wanted.is_primitive() => need!(unbox(thread, &mut builder, wanted.kind)?),
            wanted => builder.cast(object, wanted),
        }
    }
    builder.call_in(holder, &method);
    match method.result {
        _ if method.is_constructor() => {}
        Kind::Void => _ = builder.code.op(ACONST_NULL),
        kind => need!(builder.boxed(thread, kind)?),
    }
    builder.code.leave(Kind::Reference);
    let (one, array) = ("Ljava/lang/Object;", if count > SPREAD { "[" } else { "" });
    let descriptor = format!("({}{array}{}){one}", one.repeat(first.into()), one.repeat((locals - first).into()));
    builder.end(access::STATIC | access::PRIVATE, ENTRY, descriptor.as_bytes());
    Ok(builder.define(thread, None, &[])?.and_then(|class| link_to(class).target))
}

/// Unboxes and widens as `asType` does, with the same exceptions.
fn unbox(thread: &mut Thread, builder: &mut Builder, kind: Kind) -> Result<Option<()>> {
    let name = boxes::box_of(thread, kind)?.name.text().replace("java/lang/", "unbox");
    builder.code.int(0);
    let conversions = crate::class!(thread, "sun/invoke/util/ValueConversions")?;
    Ok(builder.call(conversions, &name, &format!("(Ljava/lang/Object;Z){}", char::from(kind.letter()))))
}
