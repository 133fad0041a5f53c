//! The run-time constant pool (JVMS 5.1).

use std::sync::atomic::AtomicU32;

use carafe_classfile::{Kind, flow};

use super::{Slice, Sym};

/// An entry as the class file gave it. Indices have been checked to lead to entries of the right kind.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Constant {
    Unused,
    Utf8(Sym),
    Integer(i32),
    Float(u32),
    /// The low half. The high half is an `Integer` in the next entry.
    Long(u32),
    /// As for `Long`.
    Double(u32),
    Class(Sym),
    String(Sym),
    Field {
        class: u16,
        name_and_type: u16,
    },
    Method {
        class: u16,
        name_and_type: u16,
    },
    InterfaceMethod {
        class: u16,
        name_and_type: u16,
    },
    NameAndType {
        name: u16,
        descriptor: u16,
    },
    MethodHandle {
        kind: u8,
        reference: u16,
    },
    MethodType(Sym),
    Dynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
    InvokeDynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
}

/// A symbolic reference to a field or method.
#[derive(Clone, Copy)]
pub struct MemberRef {
    /// The index of the class.
    pub class: u16,
    pub name: Sym,
    pub descriptor: Sym,
    /// Whether the entry is a `CONSTANT_InterfaceMethodref`.
    pub interface: bool,
}

/// A class's constants and what they have resolved to.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pool {
    pub constants: Slice<Constant>,
    /// For each entry: zero; the address of its class, field, method, `Link` or `Root`; or, with the low bit set, the
    /// address of a root that holds the error with which resolution failed. `class::resolve` fills it.
    pub resolved: Slice<AtomicU32>,
}

impl Pool {
    /// The entry at `index`, or `Unused` if there is none.
    #[inline]
    pub fn at(&self, index: u16) -> Constant {
        self.constants.get(usize::from(index)).copied().unwrap_or(Constant::Unused)
    }

    /// The text of a `Utf8`, `Class`, `String` or `MethodType` entry.
    #[inline]
    pub fn utf8(&self, index: u16) -> Sym {
        match self.at(index) {
            Constant::Utf8(text) | Constant::Class(text) | Constant::String(text) | Constant::MethodType(text) => text,
            other => panic!("constant {index} has no text: {other:?}"),
        }
    }

    /// The text of the entry at `index`, if that is a `Utf8`.
    pub fn text(&self, index: u16) -> Option<Sym> {
        if let Constant::Utf8(text) = self.at(index) { Some(text) } else { None }
    }

    /// The bits of an `Integer`, `Float`, `Long` or `Double` entry.
    pub fn bits(&self, index: u16) -> Option<u64> {
        match self.at(index) {
            Constant::Integer(value) => Some(u64::from(value as u32)),
            Constant::Float(bits) => Some(bits.into()),
            Constant::Long(low) | Constant::Double(low) => Some(self.bits(index + 1)? << 32 | u64::from(low)),
            _ => None,
        }
    }

    /// The name and descriptor of a `NameAndType` entry, or of an entry that has one.
    pub fn name_and_type(&self, index: u16) -> Option<(Sym, Sym)> {
        match self.at(index) {
            Constant::NameAndType { name, descriptor } => Some((self.utf8(name), self.utf8(descriptor))),
            Constant::Field { name_and_type, .. }
            | Constant::Method { name_and_type, .. }
            | Constant::InterfaceMethod { name_and_type, .. }
            | Constant::Dynamic { name_and_type, .. }
            | Constant::InvokeDynamic { name_and_type, .. } => self.name_and_type(name_and_type),
            _ => None,
        }
    }

    /// A `Field`, `Method` or `InterfaceMethod` entry.
    pub fn member(&self, index: u16) -> Option<MemberRef> {
        let (class, interface) = match self.at(index) {
            Constant::Field { class, .. } | Constant::Method { class, .. } => (class, false),
            Constant::InterfaceMethod { class, .. } => (class, true),
            _ => return None,
        };
        let (name, descriptor) = self.name_and_type(index)?;
        Some(MemberRef { class, name, descriptor, interface })
    }
}

impl flow::Pool for Pool {
    fn descriptor(&self, index: u16) -> Option<&[u8]> {
        Some(self.name_and_type(index)?.1.bytes())
    }

    fn constant_kind(&self, index: u16) -> Option<Kind> {
        Some(match self.at(index) {
            Constant::Integer(_) => Kind::Int,
            Constant::Float(_) => Kind::Float,
            Constant::Long(_) => Kind::Long,
            Constant::Double(_) => Kind::Double,
            Constant::Dynamic { .. } => Kind::of(self.descriptor(index)?),
            _ => Kind::Reference,
        })
    }
}
