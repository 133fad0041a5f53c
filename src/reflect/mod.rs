//! Reflection objects.

use carafe_heap::Ref;

use crate::meta::{Class, Field, Method, P};
use crate::runtime::{Local, Result, mirrors};
use crate::thread::Thread;
use crate::{offset, throw};

/// The field that a `Field` stands for.
pub fn field_of(object: Ref) -> P<Field> {
    let holder = mirrors::class_of(object.get(offset!("java/lang/reflect/Field", "clazz")));
    P::to(&holder.fields[object.get::<u32>(offset!("java/lang/reflect/Field", "slot")) as usize])
}

/// The method that a `Method` or `Constructor` stands for.
pub fn method_of(object: Ref) -> P<Method> {
    let (holder, slot) = match Class::of(object).name == "java/lang/reflect/Method" {
        true => (offset!("java/lang/reflect/Method", "clazz"), offset!("java/lang/reflect/Method", "slot")),
        false => (offset!("java/lang/reflect/Constructor", "clazz"), offset!("java/lang/reflect/Constructor", "slot")),
    };
    P::to(&mirrors::class_of(object.get(holder)).methods[object.get::<u32>(slot) as usize])
}

pub fn field_object(thread: &mut Thread, field: P<Field>) -> Result<Local> {
    throw!(thread, "java/lang/UnsatisfiedLinkError", "cannot reflect {field}")
}

pub fn method_object(thread: &mut Thread, method: P<Method>) -> Result<Local> {
    throw!(thread, "java/lang/UnsatisfiedLinkError", "cannot reflect {method}")
}
