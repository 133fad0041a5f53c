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
        // An entry may refer to a later one. Noting what each index must lead to lets one tight loop check them all.
        let (mut tags, mut wanted) = (vec![0; count + 1], Vec::with_capacity(entries.capacity()));
        entries.push(Constant::Unusable);
        while entries.len() < count {
            let tag = reader.u8()?;
            tags[entries.len()] = tag;
            entries.push(parse_constant(reader, tag, version, &mut wanted)?);
            if matches!(tag, 5 | 6) {
                entries.push(Constant::Unusable);
            }
        }
        if entries.len() > count {
            return Err(Error::format(format!("Invalid constant pool entry {}", count - 1)));
        }
        let is_module = reader.0.first().is_some_and(|flags| u16::from(*flags) << 8 & crate::access::MODULE != 0);
        if let Some(tag) = tags.iter().max().filter(|&&tag| tag > 18 && !is_module) {
            return Err(Error::format(format!("Unknown constant tag {tag}")));
        }
        let fits = |&(index, allowed): &(u16, Tags)| allowed >> tags[usize::from(index).min(count)] & 1 != 0;
        match wanted.into_iter().find(|wanted| !fits(wanted)) {
            Some((index, _)) => Err(invalid_index(index)),
            None => Ok(ConstantPool { entries }),
        }
    }

    /// The entry at `index`, or `Unusable` if there is none.
    #[inline]
    pub fn get(&self, index: u16) -> Constant<'a> {
        self.entries.get(usize::from(index)).copied().unwrap_or(Constant::Unusable)
    }

    #[inline]
    pub fn utf8(&self, index: u16) -> Result<&'a [u8], Error> {
        match self.entries.get(usize::from(index)) {
            Some(&Constant::Utf8(bytes)) => Ok(bytes),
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

/// A set of tags, one bit each.
type Tags = u32;

const UTF8: Tags = 1 << 1;
const CLASS: Tags = 1 << 7;
const FIELD: Tags = 1 << 9;
const METHOD: Tags = 1 << 10;
const INTERFACE_METHOD: Tags = 1 << 11;
const NAME_AND_TYPE: Tags = 1 << 12;

#[inline(always)]
fn parse_constant<'a>(
    reader: &mut Reader<'a>,
    tag: u8,
    version: Version,
    wanted: &mut Vec<(u16, Tags)>,
) -> Result<Constant<'a>, Error> {
    if tag == 1 {
        let length = reader.u16()?;
        return reader.take(length.into()).map(Constant::Utf8);
    }
    let mut index = |reader: &mut Reader<'a>, allowed| reader.u16().inspect(|&index| wanted.push((index, allowed)));
    Ok(match tag {
        3 => Constant::Integer(i32::from_be_bytes(reader.array()?)),
        4 => Constant::Float(f32::from_be_bytes(reader.array()?)),
        5 => Constant::Long(i64::from_be_bytes(reader.array()?)),
        6 => Constant::Double(f64::from_be_bytes(reader.array()?)),
        7 => Constant::Class { name: index(reader, UTF8)? },
        8 => Constant::String { utf8: index(reader, UTF8)? },
        9 => Constant::Field { class: index(reader, CLASS)?, name_and_type: index(reader, NAME_AND_TYPE)? },
        10 => Constant::Method { class: index(reader, CLASS)?, name_and_type: index(reader, NAME_AND_TYPE)? },
        11 => Constant::InterfaceMethod { class: index(reader, CLASS)?, name_and_type: index(reader, NAME_AND_TYPE)? },
        12 => Constant::NameAndType { name: index(reader, UTF8)?, descriptor: index(reader, UTF8)? },
        15..=18 if version.major < if tag == 17 { 55 } else { 51 } => {
            return Err(Error::format(format!("Class file version does not support constant tag {tag}")));
        }
        15 => {
            let kind = ReferenceKind::from_code(reader.u8()?).ok_or_else(|| Error::format("Bad method handle kind"))?;
            let allowed = match kind {
                _ if kind.is_field() => FIELD,
                ReferenceKind::InvokeInterface => INTERFACE_METHOD,
                ReferenceKind::InvokeStatic | ReferenceKind::InvokeSpecial if version.major >= 52 => {
                    METHOD | INTERFACE_METHOD
                }
                _ => METHOD,
            };
            Constant::MethodHandle { kind, member: index(reader, allowed)? }
        }
        16 => Constant::MethodType { descriptor: index(reader, UTF8)? },
        17 => Constant::Dynamic { bootstrap: reader.u16()?, name_and_type: index(reader, NAME_AND_TYPE)? },
        18 => Constant::InvokeDynamic { bootstrap: reader.u16()?, name_and_type: index(reader, NAME_AND_TYPE)? },
        // Only a module has these, and its flags will say so.
        19 | 20 if version.major >= 53 => reader.u16().map(|_| Constant::Unusable)?,
        _ => return Err(Error::format(format!("Unknown constant tag {tag}"))),
    })
}
