//! `Field`, `Method`, `Constructor` and `RecordComponent` objects. A member's `slot` is its place in its class.

use carafe_classfile::attribute::{self, RecordComponent};
use carafe_classfile::descriptor;
use carafe_heap::Ref;

use super::{bytes_of, parameter_types, resolve_all, text_of};
use crate::meta::{Class, ClassFlags, Field, Method, P};
use crate::runtime::{Local, Result, mirrors, objects, strings};
use crate::thread::Thread;
use crate::{class, fill, offset};

const ANNOTATIONS: &str = "RuntimeVisibleAnnotations";
const PARAMETER_ANNOTATIONS: &str = "RuntimeVisibleParameterAnnotations";

/// Whether not even reflection may write the field.
pub fn is_trusted_final(field: &Field) -> bool {
    field.is_final() && (field.is_static() || field.holder.flags.intersects(ClassFlags::HIDDEN | ClassFlags::RECORD))
}

/// A new `Field`.
pub fn field_object(thread: &mut Thread, field: P<Field>) -> Result<Local> {
    let (class, holder) = (class!(thread, "java/lang/reflect/Field")?, field.holder);
    let object = objects::new_instance(thread, class)?;
    object.write(offset!("java/lang/reflect/Field", "slot"), field.position() as i32);
    object.write(offset!("java/lang/reflect/Field", "modifiers"), i32::from(field.access.bits()));
    object.write(offset!("java/lang/reflect/Field", "trustedFinal"), is_trusted_final(&field));
    fill!(thread, object, "java/lang/reflect/Field" {
        "clazz": holder.mirror,
        "name": strings::intern_modified_utf8(thread, field.name.bytes())?,
        "type": class::load_descriptor(thread, holder.loader, field.descriptor.bytes())?.mirror,
        "signature": text_of(thread, holder, field.attribute("Signature"))?,
        "annotations": bytes_of(thread, field.attribute(ANNOTATIONS))?,
    });
    Ok(object)
}

/// The field that a `Field` stands for.
pub fn field_of(object: Ref) -> P<Field> {
    let holder = mirrors::class_of(object.get(offset!("java/lang/reflect/Field", "clazz")));
    P::to(&holder.fields[object.get::<u32>(offset!("java/lang/reflect/Field", "slot")) as usize])
}

/// Makes an object with the fields that `Method` and `Constructor` each declare for themselves.
macro_rules! executable {
    ($thread:ident, $method:ident, $class:literal) => {{
        let (class, holder) = (class!($thread, $class)?, $method.holder);
        let object = objects::new_instance($thread, class)?;
        let position = $method.position().expect("only declared methods are reflected");
        object.write(offset!($class, "slot"), position as i32);
        object.write(offset!($class, "modifiers"), i32::from($method.access.bits()));
        let thrown = attribute::classes($method.attribute("Exceptions").unwrap_or_default());
        fill!($thread, object, $class {
            "clazz": holder.mirror,
            "parameterTypes": parameter_types($thread, holder.loader, $method.descriptor.bytes())?,
            "exceptionTypes": resolve_all($thread, holder, thrown)?,
            "signature": text_of($thread, holder, $method.attribute("Signature"))?,
            "annotations": bytes_of($thread, $method.attribute(ANNOTATIONS))?,
            "parameterAnnotations": bytes_of($thread, $method.attribute(PARAMETER_ANNOTATIONS))?,
        });
        object
    }};
}

/// A new `Method`, or `Constructor`, for a method that a class declares.
pub fn method_object(thread: &mut Thread, method: P<Method>) -> Result<Local> {
    if method.is_constructor() {
        return Ok(executable!(thread, method, "java/lang/reflect/Constructor"));
    }
    let object = executable!(thread, method, "java/lang/reflect/Method");
    fill!(thread, object, "java/lang/reflect/Method" {
        "name": strings::intern_modified_utf8(thread, method.name.bytes())?,
        "returnType": class::load_descriptor(thread, method.holder.loader, descriptor::result(method.descriptor.bytes()))?.mirror,
        "annotationDefault": bytes_of(thread, method.attribute("AnnotationDefault"))?,
    });
    Ok(object)
}

/// The method that a `Method` or `Constructor` stands for.
pub fn method_of(object: Ref) -> P<Method> {
    let (holder, slot) = match Class::of(object).name == "java/lang/reflect/Method" {
        true => (offset!("java/lang/reflect/Method", "clazz"), offset!("java/lang/reflect/Method", "slot")),
        false => (offset!("java/lang/reflect/Constructor", "clazz"), offset!("java/lang/reflect/Constructor", "slot")),
    };
    P::to(&mirrors::class_of(object.get(holder)).methods[object.get::<u32>(slot) as usize])
}

/// A new `RecordComponent`.
pub fn record_component(thread: &mut Thread, record: P<Class>, component: RecordComponent<'_>) -> Result<Local> {
    let class = class!(thread, "java/lang/reflect/RecordComponent")?;
    let object = objects::new_instance(thread, class)?;
    let (name, descriptor) = (record.pool.utf8(component.name).bytes(), record.pool.utf8(component.descriptor).bytes());
    let accessor = record.declared_method(name, &[b"()", descriptor].concat());
    let attribute = |name: &str| {
        let found = component.attributes.into_iter().find(|attribute| record.pool.utf8(attribute.name) == name);
        found.map(|attribute| attribute.bytes)
    };
    fill!(thread, object, "java/lang/reflect/RecordComponent" {
        "clazz": record.mirror,
        "name": strings::intern_modified_utf8(thread, name)?,
        "type": class::load_descriptor(thread, record.loader, descriptor)?.mirror,
        "accessor": accessor.map_or(Ok(Local::NULL), |accessor| method_object(thread, accessor))?,
        "signature": text_of(thread, record, attribute("Signature"))?,
        "annotations": bytes_of(thread, attribute(ANNOTATIONS))?,
        "typeAnnotations": bytes_of(thread, attribute("RuntimeVisibleTypeAnnotations"))?,
    });
    Ok(object)
}
