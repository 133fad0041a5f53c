//! The structure of a class file (JVMS 4.1), with the checks that make it safe to index.

use crate::attribute::{self, Attributes};
use crate::reader::Reader;
use crate::{ConstantPool, Error, access};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
}

impl Version {
    /// The major version of Java 25.
    pub const NEWEST: u16 = 69;

    /// Whether the class depends on preview features, which the VM must have been asked to enable.
    pub fn is_preview(self) -> bool {
        self.major >= 56 && self.minor == u16::MAX
    }

    fn check(self) -> Result<(), Error> {
        let Version { major, minor } = self;
        let newest = Version::NEWEST;
        Err(Error::version(if major < 45 {
            format!("(class file version {major}.{minor}) was compiled with an invalid major version")
        } else if major > newest {
            format!(
                "has been compiled by a more recent version of the Java Runtime (class file version {major}.{minor}), \
                 this version of the Java Runtime only recognizes class file versions up to {newest}.0"
            )
        } else if self.is_preview() && major != newest {
            format!(
                "(class file version {major}.{minor}) was compiled with preview features that are unsupported. This \
                 version of the Java Runtime only recognizes preview features for class file version {newest}.{minor}"
            )
        } else if major >= 56 && minor != 0 && !self.is_preview() {
            format!("(class file version {major}.{minor}) was compiled with an invalid non-zero minor version")
        } else {
            return Ok(());
        }))
    }
}

/// A parsed class file. Names and descriptors are indices of `Utf8` entries, and classes of `Class` entries.
#[derive(Clone, Debug)]
pub struct ClassFile<'a> {
    pub version: Version,
    pub pool: ConstantPool<'a>,
    pub access: u16,
    pub this_class: u16,
    /// Zero if there is none.
    pub super_class: u16,
    pub interfaces: Vec<u16>,
    pub fields: Vec<Field<'a>>,
    pub methods: Vec<Method<'a>>,
    pub attributes: Attributes<'a>,
}

#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub access: u16,
    pub name: u16,
    pub descriptor: u16,
    /// The pool index in a static field's `ConstantValue` attribute, or zero.
    pub constant_value: u16,
    pub attributes: Attributes<'a>,
}

#[derive(Clone, Debug)]
pub struct Method<'a> {
    pub access: u16,
    pub name: u16,
    pub descriptor: u16,
    /// Present exactly if the method is neither native nor abstract.
    pub code: Option<Code<'a>>,
    /// All of them, `Code` included.
    pub attributes: Attributes<'a>,
}

#[derive(Clone, Debug)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytes: &'a [u8],
    pub handlers: Vec<Handler>,
    pub attributes: Attributes<'a>,
}

/// An exception handler for the bytecode in `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Handler {
    pub start: u16,
    pub end: u16,
    pub handler: u16,
    /// A `Class` entry, or zero to catch everything.
    pub catch_type: u16,
}

impl Handler {
    #[inline]
    pub fn covers(&self, bci: u32) -> bool {
        (u32::from(self.start)..u32::from(self.end)).contains(&bci)
    }
}

impl<'a> ClassFile<'a> {
    /// Reads the structure and checks its indices. That is enough for a trusted class; call `check` on any other.
    pub fn parse(bytes: &'a [u8]) -> Result<ClassFile<'a>, Error> {
        let reader = &mut Reader(bytes);
        let (magic, minor, major) = (reader.u32()?, reader.u16()?, reader.u16()?);
        if magic != 0xcafe_babe {
            return Err(Error::format(format!("Incompatible magic value {magic}")));
        }
        let version = Version { major, minor };
        version.check()?;
        let pool = ConstantPool::parse(reader, version)?;
        let access = class_access(reader.u16()?, version)?;
        let this_class = reader.u16()?;
        let name = pool.class_name(this_class)?;
        let super_class = reader.u16()?;
        if (super_class != 0 || name != b"java/lang/Object") && pool.class_name(super_class).is_err() {
            return Err(Error::format(format!("Invalid superclass index {super_class}")));
        }
        let interfaces = reader.list(|reader| {
            let index = reader.u16()?;
            pool.class_name(index).map(|_| index)
        })?;
        let fields = reader.list(|reader| parse_field(reader, &pool))?;
        let methods = reader.list(|reader| parse_method(reader, &pool, version))?;
        let attributes = Attributes::parse(reader, &pool)?;
        if !reader.0.is_empty() {
            return Err(Error::format("Extra bytes at the end"));
        }
        Ok(ClassFile { version, pool, access, this_class, super_class, interfaces, fields, methods, attributes })
    }

    /// The class's name in internal form.
    pub fn name(&self) -> &'a [u8] {
        self.pool.class_name(self.this_class).unwrap_or_default()
    }

    pub fn super_name(&self) -> Option<&'a [u8]> {
        (self.super_class != 0).then(|| self.pool.class_name(self.super_class).unwrap_or_default())
    }

    /// The text at an index that parsing has checked, such as a member's name or descriptor.
    #[inline]
    pub fn utf8(&self, index: u16) -> &'a [u8] {
        self.pool.utf8(index).unwrap_or_default()
    }

    pub fn is_interface(&self) -> bool {
        self.access & access::INTERFACE != 0
    }

    /// The contents of the class's attribute called `name`.
    pub fn attribute(&self, name: &[u8]) -> Option<&'a [u8]> {
        self.attributes.find(&self.pool, name)
    }
}

pub(crate) fn class_access(flags: u16, version: Version) -> Result<u16, Error> {
    if flags & access::MODULE != 0 && version.major >= 53 {
        return Err(Error::module());
    }
    // Old compilers left out the flag that every interface must have.
    let implied = if flags & access::INTERFACE != 0 && version.major < 50 { access::ABSTRACT } else { 0 };
    Ok(flags & access::OF_CLASS | implied)
}

fn parse_field<'a>(reader: &mut Reader<'a>, pool: &ConstantPool<'a>) -> Result<Field<'a>, Error> {
    let (access, name, descriptor) = (reader.u16()? & access::OF_FIELD, reader.u16()?, reader.u16()?);
    pool.utf8(name)?;
    pool.utf8(descriptor)?;
    let attributes = Attributes::parse(reader, pool)?;
    let constant = if access & access::STATIC != 0 { attributes.find(pool, attribute::CONSTANT_VALUE) } else { None };
    let constant_value = constant.map_or(Ok(0), attribute::index)?;
    Ok(Field { access, name, descriptor, constant_value, attributes })
}

fn parse_method<'a>(reader: &mut Reader<'a>, pool: &ConstantPool<'a>, version: Version) -> Result<Method<'a>, Error> {
    let (mut access, name, descriptor) = (reader.u16()? & access::OF_METHOD, reader.u16()?, reader.u16()?);
    pool.utf8(descriptor)?;
    if pool.utf8(name)? == b"<clinit>" {
        // JVMS 2.9.2: the initialiser's other flags are ignored.
        if version.major >= 51 && access & access::STATIC == 0 {
            return Err(Error::format("Method <clinit> is not static"));
        }
        access = access::STATIC;
    }
    let attributes = Attributes::parse(reader, pool)?;
    let code = attributes.find(pool, attribute::CODE).map(|bytes| parse_code(bytes, pool)).transpose()?;
    match (access & (access::NATIVE | access::ABSTRACT) != 0, &code) {
        (true, Some(_)) => Err(Error::format("Code attribute in native or abstract methods")),
        (false, None) => Err(Error::format("Absent Code attribute in method that is not native or abstract")),
        _ => Ok(Method { access, name, descriptor, code, attributes }),
    }
}

fn parse_code<'a>(bytes: &'a [u8], pool: &ConstantPool<'a>) -> Result<Code<'a>, Error> {
    let reader = &mut Reader(bytes);
    let (max_stack, max_locals, length) = (reader.u16()?, reader.u16()?, reader.u32()?);
    if !(1..=0xffff).contains(&length) {
        return Err(Error::format(format!("Invalid method Code length {length}")));
    }
    let bytes = reader.take(length as usize)?;
    let handlers = reader.list(|reader| {
        let (start, end, handler, catch_type) = (reader.u16()?, reader.u16()?, reader.u16()?, reader.u16()?);
        if start >= end || u32::from(end) > length {
            Err(Error::format("Illegal exception table range"))
        } else if u32::from(handler) >= length {
            Err(Error::format("Illegal exception table handler"))
        } else if catch_type != 0 && pool.class_name(catch_type).is_err() {
            Err(Error::format("Catch type in exception table has bad constant type"))
        } else {
            Ok(Handler { start, end, handler, catch_type })
        }
    })?;
    let attributes = Attributes::parse(reader, pool)?;
    if !reader.0.is_empty() {
        return Err(Error::format("Code segment has wrong length"));
    }
    Ok(Code { max_stack, max_locals, bytes, handlers, attributes })
}
