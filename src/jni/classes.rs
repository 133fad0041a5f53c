//! The JNI functions for classes, members and exceptions.

use std::ops::ControlFlow;

use carafe_heap::Ref;

use super::adapter::{Raw, Status};
use super::references::Object;
use crate::meta::{Class, Field, Loader, Method, P};
use crate::reflect;
use crate::runtime::{self, Local, Result, exceptions, frames, mirrors, strings};
use crate::thread::Thread;
use crate::{args, class, method, offset, raise, throw};

type Text = &'static [u8];

fn lossy(text: &[u8]) -> std::borrow::Cow<'_, str> {
    simd_cesu8::mutf8::decode_lossy(text)
}

pub fn define(thread: &mut Thread, name: Option<Text>, loader: Local, bytes: *const u8, size: i32) -> Result<Local> {
    // SAFETY: the caller passes that many bytes.
    let bytes = if size > 0 { unsafe { std::slice::from_raw_parts(bytes, size as usize) } } else { &[] };
    let bytes = runtime::objects::new_primitive_array(thread, carafe_classfile::Kind::Byte, bytes)?;
    let name = name.map_or(Ok(Local::NULL), |name| strings::from_modified_utf8(thread, name))?;
    define_class(thread, loader, name, bytes, [0, size], Local::NULL)
}

/// `Unsafe.defineClass`, for the bytes from `start` on.
pub fn define_class(
    thread: &mut Thread,
    loader: Local,
    name: Local,
    bytes: Local,
    [start, size]: [i32; 2],
    domain: Local,
) -> Result<Local> {
    let define = method!(
        thread,
        "java/lang/ClassLoader",
        "defineClass1",
        "(Ljava/lang/ClassLoader;Ljava/lang/String;[BIILjava/security/ProtectionDomain;Ljava/lang/String;)Ljava/lang/Class;"
    )?;
    Ok(runtime::call_static(thread, define, args![loader, name, bytes, start, size, domain, Local::NULL])?.object())
}

/// The loader of the native method that is running, or of the class for which a library is being loaded.
fn calling_loader(thread: &mut Thread) -> Result<P<Loader>> {
    let Some(caller) = frames::walk(thread, |frame| ControlFlow::Break(frame.method.holder)) else {
        return crate::class::loaders::system(thread);
    };
    if caller.name != "jdk/internal/loader/NativeLibraries" || caller.loader != Loader::boot() {
        return Ok(caller.loader);
    }
    let from = method!(thread, "jdk/internal/loader/NativeLibraries", "getFromClass", "()Ljava/lang/Class;")?;
    let class = runtime::call_static(thread, from, &[])?.object().non_null();
    Ok(class.map_or(Loader::boot(), |mirror| mirrors::class_of(mirror.get()).loader))
}

pub fn find(thread: &mut Thread, name: Option<Text>) -> Result<P<Class>> {
    let Some(name) = name else { throw!(thread, "java/lang/NoClassDefFoundError", "No class name given") };
    let name = name.strip_circumfix(b"L", b";").unwrap_or(name);
    if name.contains(&b'.') || name.len() > u16::MAX.into() {
        throw!(thread, "java/lang/NoClassDefFoundError", "{}", lossy(name));
    }
    let loader = calling_loader(thread)?;
    let class = class::load(thread, loader, name)?;
    class::initialize(thread, class)?;
    Ok(class)
}

pub fn from_reflected_method(thread: &mut Thread, executable: Ref) -> Result<P<Method>> {
    let method = reflect::method_of(executable);
    class::initialize(thread, method.holder).map(|()| method)
}

pub fn from_reflected_field(thread: &mut Thread, field: Ref) -> Result<P<Field>> {
    let field = reflect::field_of(field);
    class::initialize(thread, field.holder).map(|()| field)
}

pub fn to_reflected_method(thread: &mut Thread, _class: Object, method: P<Method>) -> Result<Local> {
    reflect::method_object(thread, method)
}

pub fn to_reflected_field(thread: &mut Thread, _class: Object, field: P<Field>) -> Result<Local> {
    reflect::field_object(thread, field)
}

pub fn superclass(_: &mut Thread, class: P<Class>) -> Option<P<Class>> {
    class.superclass.filter(|_| !class.is_interface())
}

pub fn is_assignable(_: &mut Thread, from: P<Class>, to: P<Class>) -> bool {
    from.is_subtype_of(to)
}

pub fn class_of(_: &mut Thread, object: Ref) -> P<Class> {
    Class::of(object)
}

pub fn is_instance(_: &mut Thread, object: Option<Ref>, class: P<Class>) -> bool {
    object.is_none_or(|object| Class::of(object).is_subtype_of(class))
}

pub fn is_virtual_thread(_: &mut Thread, object: Option<Ref>) -> bool {
    let is_base = |class: P<Class>| class.name == "java/lang/BaseVirtualThread";
    object.is_some_and(|object| Class::of(object).ancestry().any(is_base))
}

pub fn module(thread: &mut Thread, mirror: Ref) -> Result<Ref> {
    if Class::of(mirror) != class!("java/lang/Class") {
        throw!(thread, "java/lang/IllegalArgumentException", "Invalid class");
    }
    Ok(mirror.get(offset!("java/lang/Class", "module")))
}

/// The class, its superclasses, and then its interfaces, the most specific first.
fn supertypes(class: P<Class>) -> impl Iterator<Item = P<Class>> {
    class.ancestry().chain(class.all_interfaces.all().iter().rev().copied())
}

pub fn method<const STATIC: bool>(
    thread: &mut Thread,
    class: P<Class>,
    name: Option<Text>,
    descriptor: Text,
) -> Result<P<Method>> {
    class::initialize(thread, class)?;
    let name = name.unwrap_or(b"<init>");
    let reach = if name.starts_with(b"<") { 1 } else { usize::MAX };
    let found = supertypes(class).take(reach).find_map(|holder| holder.declared_method(name, descriptor));
    found.filter(|method| method.is_static() == STATIC).ok_or_else(|| {
        let (prefix, name, descriptor) = (if STATIC { "static " } else { "" }, lossy(name), lossy(descriptor));
        raise!(thread, "java/lang/NoSuchMethodError", "{prefix}L{};.{name}{descriptor}", class.name)
    })
}

pub fn field<const STATIC: bool>(
    thread: &mut Thread,
    class: P<Class>,
    name: Text,
    descriptor: Text,
) -> Result<P<Field>> {
    class::initialize(thread, class)?;
    let mut declared = supertypes(class).filter_map(|holder| holder.declared_field(name, descriptor));
    declared.find(|field| field.is_static() == STATIC).ok_or_else(|| match STATIC {
        true => raise!(thread, "java/lang/NoSuchFieldError", "{}", lossy(name)),
        false => raise!(thread, "java/lang/NoSuchFieldError", "{class}.{} {}", lossy(name), lossy(descriptor)),
    })
}

pub fn throw(thread: &mut Thread, exception: Ref) -> Status {
    thread.throw(exception);
    Status
}

pub fn throw_new(thread: &mut Thread, class: P<Class>, message: Option<Text>) -> Result<Status> {
    let exception = match message {
        None => {
            let constructor = method::<false>(thread, class, None, b"()V")?;
            runtime::construct(thread, constructor, &[])?
        }
        Some(message) => {
            let constructor = method::<false>(thread, class, None, b"(Ljava/lang/String;)V")?;
            let message = strings::from_modified_utf8(thread, message)?;
            runtime::construct(thread, constructor, args![message])?
        }
    };
    Ok(throw(thread, exception.get()))
}

pub fn exception(thread: &mut Thread) -> Raw<Object> {
    Raw(Object::local(thread, thread.exception))
}

pub fn has_exception(thread: &mut Thread) -> Raw<bool> {
    Raw(!thread.exception.is_null())
}

pub fn clear_exception(thread: &mut Thread) -> Raw<()> {
    thread.exception = Ref::NULL;
    Raw(())
}

pub fn describe_exception(thread: &mut Thread) -> Raw<()> {
    if !thread.exception.is_null() {
        let name = strings::to_text(thread.object.get(offset!("java/lang/Thread", "name")));
        eprint!("Exception in thread \"{name}\" ");
        thread.scope(exceptions::report);
    }
    Raw(())
}

pub fn fatal_error(_: &mut Thread, message: Option<Text>) {
    runtime::fatal(format_args!("FATAL ERROR in native method: {}", lossy(message.unwrap_or_default())))
}
