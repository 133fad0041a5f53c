//! Reflected fields and methods, and calls made through them without method handles.

use carafe_classfile::{Kind, attribute, descriptor};
use carafe_heap::Ref;

use super::Native;
use crate::invoke::accessor;
use crate::meta::{Access, Constant, Method, P};
use crate::reflect::{self, boxes, proxy};
use crate::runtime::{
    Local, Result, Value, call, call_static, call_virtual, construct, exceptions, mirrors, objects, strings,
};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{args, class, interp, method, natives, throw};

const TYPE_ANNOTATIONS: &str = "RuntimeVisibleTypeAnnotations";
const ILLEGAL: &str = "java/lang/IllegalArgumentException";

pub const NATIVES: &[Native] = natives! {
    "java/lang/reflect/Executable" {
        Pure "getParameters0" => parameters,
        Pure "getTypeAnnotationBytes0" => |thread: &mut Thread, this: Ref| {
            reflect::bytes_of(thread, reflect::method_of(this).attribute(TYPE_ANNOTATIONS))
        },
    }
    "java/lang/reflect/Field" {
        Pure "getTypeAnnotationBytes0" => |thread: &mut Thread, this: Ref| {
            reflect::bytes_of(thread, reflect::field_of(this).attribute(TYPE_ANNOTATIONS))
        },
    }
    "jdk/internal/reflect/MethodHandleAccessorFactory" {
        Pure "getDirectMethod(Ljava/lang/reflect/Method;Z)Ljava/lang/invoke/MethodHandle;" => |thread: &mut Thread, reflected: Ref| {
            let handle = accessor::handle(thread, reflect::method_of(reflected))?;
            handle.map_or_else(|| original(thread), Ok)
        },
        Pure "newConstructorAccessor(Ljava/lang/reflect/Constructor;)Ljdk/internal/reflect/ConstructorAccessorImpl;" =>
            constructor_accessor,
    }
    "java/lang/reflect/ProxyGenerator" {
        Pure "generateProxyClass(Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/util/List;I)[B" => generate_proxy,
    }
    "jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor" {
        Memory "invoke0" => invoke,
    }
    "jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor" {
        Memory "newInstance0" => new_instance,
    }
};

/// Runs the method that the native stands in for.
fn original(thread: &mut Thread) -> Result<Local> {
    interp::call_original(thread).map(|bits| thread.local(Ref(bits as u32)))
}

fn constructor_accessor(thread: &mut Thread, reflected: Local) -> Result<Local> {
    let constructor = reflect::method_of(reflected.get());
    let is_native = method!(
        thread,
        "jdk/internal/reflect/MethodHandleAccessorFactory",
        "useNativeAccessor",
        "(Ljava/lang/reflect/Executable;)Z"
    )?;
    if call(thread, is_native, args![reflected])?.boolean() {
        return original(thread);
    }
    class::initialize(thread, constructor.holder)?;
    let Some(handle) = accessor::handle(thread, constructor)? else { return original(thread) };
    let make = method!(
        thread,
        "jdk/internal/reflect/DirectConstructorHandleAccessor",
        "constructorAccessor",
        "(Ljava/lang/reflect/Constructor;Ljava/lang/invoke/MethodHandle;)Ljdk/internal/reflect/ConstructorAccessorImpl;"
    )?;
    Ok(call_static(thread, make, args![reflected, handle])?.object())
}

fn generate_proxy(thread: &mut Thread, _loader: Local, name: Local, list: Local, flags: u16) -> Result<Local> {
    if vm().options.property("jdk.proxy.ProxyGenerator.saveGeneratedFiles").is_some() {
        return original(thread);
    }
    let to_array = method!(thread, "java/util/List", "toArray", "()[Ljava/lang/Object;")?;
    let array = call_virtual(thread, to_array, args![list])?.object();
    let interfaces: Vec<_> = objects::elements(array.get()).iter().map(|&mirror| mirrors::class_of(mirror)).collect();
    let name = class::internal_name(strings::to_modified_utf8(name.get()));
    match proxy::generate(thread, &name, &interfaces, flags)? {
        Some(bytes) => objects::new_primitive_array(thread, Kind::Byte, &bytes),
        None => original(thread),
    }
}

fn parameters(thread: &mut Thread, executable: Local) -> Result<Local> {
    let method = reflect::method_of(executable.get());
    let Some(table) = method.attribute("MethodParameters") else { return Ok(Local::NULL) };
    let descriptor = "(Ljava/lang/String;ILjava/lang/reflect/Executable;I)V";
    let component = class!(thread, "java/lang/reflect/Parameter")?;
    let constructor = component.declared_method(b"<init>", descriptor.as_bytes()).expect("a parameter can be made");
    let entries = attribute::method_parameters(table).enumerate();
    objects::collect_array(thread, component, entries, |thread, (position, (name, access))| {
        let name = match method.holder.pool.at(name) {
            _ if name == 0 => Local::NULL,
            Constant::Utf8(name) => strings::intern_modified_utf8(thread, name.bytes())?,
            _ => throw!(thread, ILLEGAL, "Wrong type at constant pool index"),
        };
        construct(thread, constructor, args![name, i32::from(access), executable, position as i32])
    })
}

/// The receiver, if there is one, then the elements of `given` as the types of the parameters.
fn arguments(thread: &mut Thread, method: P<Method>, receiver: Option<Local>, given: Local) -> Result<Vec<Value>> {
    let parameters = descriptor::parameters(method.descriptor.bytes());
    let (count, expected) = (given.non_null().map_or(0, |given| given.get().length()), parameters.clone().count());
    if count as usize != expected {
        throw!(thread, ILLEGAL, "wrong number of arguments: {count} expected: {expected}");
    }
    let mut values: Vec<Value> = receiver.into_iter().map(Value::from).collect();
    for (index, parameter) in parameters.enumerate() {
        let wanted = class::load_descriptor(thread, method.holder.loader, parameter)?;
        let argument = thread.load(given, objects::element_offset(index));
        let bits = match wanted.kind {
            Kind::Reference if argument.is_null() || argument.class().is_subtype_of(wanted) => {
                Some(argument.get().0.into())
            }
            _ if argument.is_null() => throw!(thread, ILLEGAL),
            kind => boxes::unboxed(argument.get()).and_then(|(from, bits)| boxes::widen(from, bits, kind)),
        };
        let Some(bits) = bits else { throw!(thread, ILLEGAL, "argument type mismatch") };
        values.push(Value::from_bits(thread, wanted.kind, bits));
    }
    Ok(values)
}

/// Passes on a result, or throws what the target threw inside an `InvocationTargetException`.
fn unwrapped<T>(thread: &mut Thread, outcome: Result<T>) -> Result<T> {
    outcome.or_else(|_| {
        let target = thread.catch();
        let wrap =
            method!(thread, "java/lang/reflect/InvocationTargetException", "<init>", "(Ljava/lang/Throwable;)V")?;
        let wrapper = construct(thread, wrap, args![target])?;
        Err(thread.throw(wrapper.get()))
    })
}

fn invoke(thread: &mut Thread, reflected: Local, receiver: Local, given: Local) -> Result<Local> {
    let method = reflect::method_of(reflected.get());
    class::initialize(thread, method.holder)?;
    let receiver = (!method.is_static()).then_some(receiver);
    let target = match receiver {
        None => method,
        Some(receiver) if receiver.is_null() => return Err(exceptions::null_pointer(thread)),
        Some(receiver) if receiver.class().is_subtype_of(method.holder) => {
            let selected = class::select(thread, receiver.class(), method);
            unwrapped(thread, selected)?.method
        }
        Some(receiver) => {
            throw!(thread, ILLEGAL, "object of type {} is not an instance of {}", receiver.class(), method.holder)
        }
    };
    let arguments = arguments(thread, method, receiver, given)?;
    let outcome = match class::lookup::is_signature_polymorphic(&method) {
        true => Err(crate::raise!(
            thread,
            "java/lang/UnsupportedOperationException",
            "cannot reflectively invoke {}",
            method.holder
        )),
        false => call(thread, target, &arguments),
    };
    let result = unwrapped(thread, outcome)?;
    boxes::boxed(thread, method.result, result)
}

fn new_instance(thread: &mut Thread, reflected: Local, given: Local) -> Result<Local> {
    let constructor = reflect::method_of(reflected.get());
    if constructor.holder.access.contains(Access::ABSTRACT) {
        throw!(thread, "java/lang/InstantiationException", "{}", constructor.holder);
    }
    let object = objects::new_instance(thread, constructor.holder)?;
    let arguments = arguments(thread, constructor, Some(object), given)?;
    let outcome = call(thread, constructor, &arguments);
    unwrapped(thread, outcome).map(|_| object)
}
