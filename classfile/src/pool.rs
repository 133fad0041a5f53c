//! The constant pool (JVMS 4.4).

use crate::reader::Reader;
use crate::{Error, Version};

/// One entry of the pool. Every `u16` is the index of another entry, except `bootstrap`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    /// Index 0, and the index after a `Long` or `Double`.
    Unusable,
    /// Modified UTF-8.
    Utf8(&'a [u8]),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class {
        name: u16,
    },
    String {
        utf8: u16,
    },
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
        kind: ReferenceKind,
        member: u16,
    },
    MethodType {
        descriptor: u16,
    },
    Dynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
    InvokeDynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
}

/// What a method handle does with its member (JVMS 5.4.3.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ReferenceKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl ReferenceKind {
    pub fn from_code(code: u8) -> Option<ReferenceKind> {
        use ReferenceKind::*;
        const ALL: [ReferenceKind; 9] = [
            GetField,
            GetStatic,
            PutField,
            PutStatic,
            InvokeVirtual,
            InvokeStatic,
            InvokeSpecial,
            NewInvokeSpecial,
            InvokeInterface,
        ];
        ALL.get(usize::from(code).checked_sub(1)?).copied()
    }

    pub fn is_field(self) -> bool {
        self as u8 <= ReferenceKind::PutStatic as u8
    }
}

/// A symbolic reference to a field or method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef<'a> {
    pub class: &'a [u8],
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

/// The entries by index. In a parsed pool, each index that an entry holds names an entry of the right kind.
#[derive(Clone, Debug)]
pub struct ConstantPool<'a> {
    pub entries: Vec<Constant<'a>>,
}

impl<'a> ConstantPool<'a> {
    pub(crate) fn parse(reader: &mut Reader<'a>, version: Version) -> Result<ConstantPool<'a>, Error> {
        let count = usize::from(reader.u16()?);
        if count == 0 {
            return Err(Error::format("Illegal constant pool size 0"));
        }
        let mut entries = Vec::with_capacity(count.min(reader.0.len()));
        entries.push(Constant::Unusable);
        while entries.len() < count {
            let constant = parse_constant(reader, version)?;
            entries.push(constant);
            if matches!(constant, Constant::Long(_) | Constant::Double(_)) {
                entries.push(Constant::Unusable);
            }
        }
        if entries.len() > count {
            return Err(Error::format(format!("Invalid constant pool entry {}", count - 1)));
        }
        let pool = ConstantPool { entries };
        for &constant in &pool.entries {
            pool.check_indices(constant, version)?;
        }
        Ok(pool)
    }

    fn check_indices(&self, constant: Constant<'a>, version: Version) -> Result<(), Error> {
        match constant {
            Constant::Class { name: utf8 } | Constant::String { utf8 } | Constant::MethodType { descriptor: utf8 } => {
                self.utf8(utf8).map(drop)
            }
            Constant::Field { class, name_and_type }
            | Constant::Method { class, name_and_type }
            | Constant::InterfaceMethod { class, name_and_type } => {
                self.class_name(class)?;
                self.name_and_type(name_and_type).map(drop)
            }
            Constant::NameAndType { name, descriptor } => self.utf8(name).and_then(|_| self.utf8(descriptor)).map(drop),
            Constant::Dynamic { name_and_type, .. } | Constant::InvokeDynamic { name_and_type, .. } => {
                self.name_and_type(name_and_type).map(drop)
            }
            Constant::MethodHandle { kind, member } => {
                use ReferenceKind::*;
                let fits = match self.get(member) {
                    Constant::Field { .. } => kind.is_field(),
                    Constant::Method { .. } => !kind.is_field() && kind != InvokeInterface,
                    Constant::InterfaceMethod { .. } => {
                        kind == InvokeInterface || version.major >= 52 && matches!(kind, InvokeStatic | InvokeSpecial)
                    }
                    _ => false,
                };
                if fits { Ok(()) } else { Err(invalid_index(member)) }
            }
            _ => Ok(()),
        }
    }

    /// The entry at `index`, or `Unusable` if there is none.
    #[inline]
    pub fn get(&self, index: u16) -> Constant<'a> {
        self.entries.get(usize::from(index)).copied().unwrap_or(Constant::Unusable)
    }

    #[inline]
    pub fn utf8(&self, index: u16) -> Result<&'a [u8], Error> {
        match self.get(index) {
            Constant::Utf8(bytes) => Ok(bytes),
            _ => Err(invalid_index(index)),
        }
    }

    /// The name in a `Class` entry.
    #[inline]
    pub fn class_name(&self, index: u16) -> Result<&'a [u8], Error> {
        match self.get(index) {
            Constant::Class { name } => self.utf8(name),
            _ => Err(invalid_index(index)),
        }
    }

    /// The name and the descriptor in a `NameAndType` entry.
    #[inline]
    pub fn name_and_type(&self, index: u16) -> Result<(&'a [u8], &'a [u8]), Error> {
        match self.get(index) {
            Constant::NameAndType { name, descriptor } => Ok((self.utf8(name)?, self.utf8(descriptor)?)),
            _ => Err(invalid_index(index)),
        }
    }

    /// The names in a `Field`, `Method` or `InterfaceMethod` entry.
    pub fn member(&self, index: u16) -> Result<MemberRef<'a>, Error> {
        match self.get(index) {
            Constant::Field { class, name_and_type }
            | Constant::Method { class, name_and_type }
            | Constant::InterfaceMethod { class, name_and_type } => {
                let (name, descriptor) = self.name_and_type(name_and_type)?;
                Ok(MemberRef { class: self.class_name(class)?, name, descriptor })
            }
            _ => Err(invalid_index(index)),
        }
    }
}

#[cold]
pub(crate) fn invalid_index(index: u16) -> Error {
    Error::format(format!("Invalid constant pool index {index}"))
}

#[inline]
fn parse_constant<'a>(reader: &mut Reader<'a>, version: Version) -> Result<Constant<'a>, Error> {
    let tag = reader.u8()?;
    if matches!((tag, version.major), (15 | 16 | 18, ..51) | (17, ..55)) {
        return Err(Error::format(format!("Class file version does not support constant tag {tag}")));
    }
    Ok(match tag {
        1 => {
            let length = reader.u16()?;
            Constant::Utf8(reader.take(length.into())?)
        }
        3 => Constant::Integer(i32::from_be_bytes(reader.array()?)),
        4 => Constant::Float(f32::from_be_bytes(reader.array()?)),
        5 => Constant::Long(i64::from_be_bytes(reader.array()?)),
        6 => Constant::Double(f64::from_be_bytes(reader.array()?)),
        7 => Constant::Class { name: reader.u16()? },
        8 => Constant::String { utf8: reader.u16()? },
        9 => Constant::Field { class: reader.u16()?, name_and_type: reader.u16()? },
        10 => Constant::Method { class: reader.u16()?, name_and_type: reader.u16()? },
        11 => Constant::InterfaceMethod { class: reader.u16()?, name_and_type: reader.u16()? },
        12 => Constant::NameAndType { name: reader.u16()?, descriptor: reader.u16()? },
        15 => {
            let kind = ReferenceKind::from_code(reader.u8()?).ok_or_else(|| Error::format("Bad method handle kind"))?;
            Constant::MethodHandle { kind, member: reader.u16()? }
        }
        16 => Constant::MethodType { descriptor: reader.u16()? },
        17 => Constant::Dynamic { bootstrap: reader.u16()?, name_and_type: reader.u16()? },
        18 => Constant::InvokeDynamic { bootstrap: reader.u16()?, name_and_type: reader.u16()? },
        19 | 20 if version.major >= 53 => return Err(Error::module()),
        _ => return Err(Error::format(format!("Unknown constant tag {tag}"))),
    })
}
