//! Java values as Rust code passes them.

use carafe_classfile::Kind;
use carafe_heap::Ref;

use super::Local;
use crate::meta::{Class, P, Root};
use crate::thread::Thread;

/// An argument or result of a Java method.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Object(Local),
}

/// A list of [`Value`]s, from anything that converts to one. A class stands for its mirror.
#[macro_export]
macro_rules! args {
    ($($value:expr),* $(,)?) => { &[$($crate::runtime::Value::from($value)),*] };
}

impl Value {
    /// The value of `kind` that a slot holds.
    pub fn from_bits(thread: &mut Thread, kind: Kind, bits: u64) -> Value {
        match kind {
            Kind::Void => Value::Void,
            Kind::Long => Value::Long(bits as i64),
            Kind::Float => Value::Float(f32::from_bits(bits as u32)),
            Kind::Double => Value::Double(f64::from_bits(bits)),
            Kind::Reference => Value::Object(thread.local(Ref(bits as u32))),
            _ => Value::Int(bits as i32),
        }
    }

    /// The value as a slot holds it. What takes 32 bits is extended with zeros.
    pub fn bits(self) -> u64 {
        match self {
            Value::Void => 0,
            Value::Int(value) => u64::from(value as u32),
            Value::Long(value) => value as u64,
            Value::Float(value) => value.to_bits().into(),
            Value::Double(value) => value.to_bits(),
            Value::Object(object) => object.get().0.into(),
        }
    }

    pub fn int(self) -> i32 {
        self.bits() as i32
    }

    pub fn long(self) -> i64 {
        self.bits() as i64
    }

    pub fn boolean(self) -> bool {
        self.int() != 0
    }

    pub fn object(self) -> Local {
        match self {
            Value::Object(object) => object,
            other => panic!("{other:?} is not an object"),
        }
    }
}

macro_rules! conversions {
    ($($type:ty => |$value:ident| $result:expr,)+) => {$(
        impl From<$type> for Value {
            #[inline]
            fn from($value: $type) -> Value {
                $result
            }
        }
    )+};
}

conversions! {
    bool => |value| Value::Int(value.into()),
    i32 => |value| Value::Int(value),
    i64 => |value| Value::Long(value),
    f32 => |value| Value::Float(value),
    f64 => |value| Value::Double(value),
    Local => |object| Value::Object(object),
    Root => |root| Value::Object(root.into()),
    P<Class> => |class| class.mirror.into(),
}
