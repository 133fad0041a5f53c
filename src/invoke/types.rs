//! Between descriptors and `MethodType`s.

use carafe_classfile::descriptor;
use carafe_heap::Ref;
use smallvec::SmallVec;

use crate::meta::{Class, P};
use crate::runtime::{Local, Result, call_static, mirrors, objects, strings};
use crate::thread::Thread;
use crate::{args, class, method, offset, reflect};

/// The class of a field descriptor, resolved as if `accessor` named it (JVMS 5.4.3.5).
pub fn field_type(thread: &mut Thread, accessor: P<Class>, field: &[u8]) -> Result<P<Class>> {
    let resolved = class::load_descriptor(thread, accessor.loader, field)?;
    class::access::check_class(thread, accessor, resolved).map(|()| resolved)
}

/// The `MethodType` of a method descriptor in `accessor`.
pub fn method_type(thread: &mut Thread, accessor: P<Class>, method: &[u8]) -> Result<Local> {
    let parameters = descriptor::parameters(method).map(|parameter| field_type(thread, accessor, parameter));
    let parameters = parameters.collect::<Result<SmallVec<_, 8>>>()?;
    let result = field_type(thread, accessor, descriptor::result(method))?;
    let parameters = reflect::mirrors_of(thread, &parameters)?;
    let find = method!(
        thread,
        "java/lang/invoke/MethodHandleNatives",
        "findMethodHandleType",
        "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;"
    )?;
    Ok(call_static(thread, find, args![result, parameters])?.object())
}

fn push_descriptor(text: &mut Vec<u8>, mirror: Ref) {
    match mirrors::class_of(mirror) {
        class if class.is_primitive() => text.push(class.kind.letter()),
        class if class.is_array() => text.extend(class.name.bytes()),
        class => text.extend([b"L", class.name.bytes(), b";"].into_iter().flatten()),
    }
}

/// The descriptor of a `MethodType` or a `Class`, or the text of a `String`.
pub fn descriptor_of(object: Ref) -> Option<Vec<u8>> {
    let mut text = Vec::with_capacity(64);
    match Class::of(object) {
        class if class == class!("java/lang/Class") => push_descriptor(&mut text, object),
        class if class == class!("java/lang/String") => return Some(strings::to_modified_utf8(object)),
        class if class.name == "java/lang/invoke/MethodType" => {
            text.push(b'(');
            for &mut parameter in objects::elements(object.get(offset!("java/lang/invoke/MethodType", "ptypes"))) {
                push_descriptor(&mut text, parameter);
            }
            text.push(b')');
            push_descriptor(&mut text, object.get(offset!("java/lang/invoke/MethodType", "rtype")));
        }
        _ => return None,
    }
    Some(text)
}
