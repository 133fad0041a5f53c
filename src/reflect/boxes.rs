//! Boxed primitives, and the conversions that reflection applies to them.

use carafe_classfile::Kind;
use carafe_heap::Ref;

use crate::meta::{Class, Loader, P};
use crate::runtime::{Local, Result, Value, objects};
use crate::thread::Thread;
use crate::{class, method};

/// The box of each of [`Kind::PRIMITIVES`].
const BOXES: [&str; 8] = [
    "java/lang/Boolean",
    "java/lang/Character",
    "java/lang/Float",
    "java/lang/Double",
    "java/lang/Byte",
    "java/lang/Short",
    "java/lang/Integer",
    "java/lang/Long",
];

fn value_address(object: Ref) -> usize {
    let field = Class::of(object).fields.all().iter().find(|field| !field.is_static());
    object.address() + field.expect("a box has a value").offset as usize
}

/// `value`, which is of `kind`, as an object. `void` becomes null.
pub fn boxed(thread: &mut Thread, kind: Kind, value: Value) -> Result<Local> {
    match value {
        Value::Void => Ok(Local::NULL),
        Value::Object(object) => Ok(object),
        _ => {
            let class = box_of(thread, kind)?;
            let object = objects::new_instance(thread, class)?;
            objects::write(value_address(object.get()), kind, value.bits(), false);
            Ok(object)
        }
    }
}

/// The box that `valueOf` gives for an `int`, `long`, `short` or `char`, once its cache is initialised.
pub fn value_of(thread: &mut Thread, kind: Kind, bits: u64) -> Result<Ref> {
    let method = match kind {
        Kind::Int => method!(thread, "java/lang/Integer", "valueOf", "(I)Ljava/lang/Integer;"),
        Kind::Long => method!(thread, "java/lang/Long", "valueOf", "(J)Ljava/lang/Long;"),
        Kind::Short => method!(thread, "java/lang/Short", "valueOf", "(S)Ljava/lang/Short;"),
        _ => method!(thread, "java/lang/Character", "valueOf", "(C)Ljava/lang/Character;"),
    };
    crate::interp::call(thread, method?.slot, [bits]).map(|bits| Ref(bits as u32))
}

/// The internal name of [`box_of`].
pub fn box_name(kind: Kind) -> &'static str {
    BOXES[kind as usize - Kind::Boolean as usize]
}

/// The class that boxes a primitive of `kind`.
pub fn box_of(thread: &mut Thread, kind: Kind) -> Result<P<Class>> {
    class::load(thread, Loader::boot(), box_name(kind).as_bytes())
}

/// The kind of primitive that `class` boxes, if any.
pub fn kind_of_box(class: P<Class>) -> Option<Kind> {
    let position = BOXES.iter().position(|&name| class.name == name && class.loader == Loader::boot())?;
    Some(Kind::PRIMITIVES[position])
}

/// The kind and the bits of the primitive in `object`, if it is a box.
pub fn unboxed(object: Ref) -> Option<(Kind, u64)> {
    let kind = (!object.is_null()).then(|| kind_of_box(Class::of(object)))??;
    Some((kind, objects::read(value_address(object), kind)))
}

/// The identity or widening primitive conversion (JLS 5.1.2) of what a slot holds, if there is one.
pub fn widen(from: Kind, bits: u64, to: Kind) -> Option<u64> {
    use Kind::{Byte, Char, Double, Float, Int, Long, Short};
    let integer = if from == Long { bits as i64 } else { (bits as i32).into() };
    Some(match (from, to) {
        _ if from == to => bits,
        (Byte, Short) | (Byte | Short | Char, Int) => bits,
        (Byte | Short | Char | Int, Long) => integer as u64,
        (Byte | Short | Char | Int | Long, Float) => (integer as f32).to_bits().into(),
        (Byte | Short | Char | Int | Long, Double) => (integer as f64).to_bits(),
        (Float, Double) => f64::from(f32::from_bits(bits as u32)).to_bits(),
        _ => return None,
    })
}
