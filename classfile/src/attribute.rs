//! Attributes (JVMS 4.7) as raw bytes, and readers that need nothing but an attribute's contents.
//!
//! The readers of tables stop where the bytes do; `ClassFile::check` is what refuses a table of the wrong length.

use crate::reader::Reader;
use crate::{Constant, ConstantPool, Error};

pub const ANNOTATION_DEFAULT: &[u8] = b"AnnotationDefault";
pub const BOOTSTRAP_METHODS: &[u8] = b"BootstrapMethods";
pub const CODE: &[u8] = b"Code";
pub const CONSTANT_VALUE: &[u8] = b"ConstantValue";
pub const DEPRECATED: &[u8] = b"Deprecated";
pub const ENCLOSING_METHOD: &[u8] = b"EnclosingMethod";
pub const EXCEPTIONS: &[u8] = b"Exceptions";
pub const INNER_CLASSES: &[u8] = b"InnerClasses";
pub const LINE_NUMBER_TABLE: &[u8] = b"LineNumberTable";
pub const LOCAL_VARIABLE_TABLE: &[u8] = b"LocalVariableTable";
pub const LOCAL_VARIABLE_TYPE_TABLE: &[u8] = b"LocalVariableTypeTable";
pub const METHOD_PARAMETERS: &[u8] = b"MethodParameters";
pub const NEST_HOST: &[u8] = b"NestHost";
pub const NEST_MEMBERS: &[u8] = b"NestMembers";
pub const PERMITTED_SUBCLASSES: &[u8] = b"PermittedSubclasses";
pub const RECORD: &[u8] = b"Record";
pub const RUNTIME_VISIBLE_ANNOTATIONS: &[u8] = b"RuntimeVisibleAnnotations";
pub const RUNTIME_VISIBLE_PARAMETER_ANNOTATIONS: &[u8] = b"RuntimeVisibleParameterAnnotations";
pub const RUNTIME_VISIBLE_TYPE_ANNOTATIONS: &[u8] = b"RuntimeVisibleTypeAnnotations";
pub const SIGNATURE: &[u8] = b"Signature";
pub const SOURCE_DEBUG_EXTENSION: &[u8] = b"SourceDebugExtension";
pub const SOURCE_FILE: &[u8] = b"SourceFile";
pub const STACK_MAP_TABLE: &[u8] = b"StackMapTable";
pub const SYNTHETIC: &[u8] = b"Synthetic";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attribute<'a> {
    /// The index of a `Utf8` entry.
    pub name: u16,
    /// The contents, without the name and length.
    pub bytes: &'a [u8],
}

/// A run of attributes as the class file has them, without the count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes<'a>(pub &'a [u8]);

impl<'a> Attributes<'a> {
    pub(crate) fn parse(reader: &mut Reader<'a>, pool: &ConstantPool<'a>) -> Result<Attributes<'a>, Error> {
        Attributes::skip_over(reader, |name| pool.utf8(name).map(drop))
    }

    fn skip_over(reader: &mut Reader<'a>, check: impl Fn(u16) -> Result<(), Error>) -> Result<Attributes<'a>, Error> {
        let count = reader.u16()?;
        let start = *reader;
        for _ in 0..count {
            check(read_attribute(reader)?.name)?;
        }
        Ok(Attributes(reader.since(start)))
    }

    /// The contents of the first attribute called `name`.
    #[inline]
    pub fn find(self, pool: &ConstantPool<'_>, name: &[u8]) -> Option<&'a [u8]> {
        self.into_iter()
            .find(|attribute| matches!(pool.get(attribute.name), Constant::Utf8(own) if own == name))
            .map(|found| found.bytes)
    }
}

#[inline]
fn read_attribute<'a>(reader: &mut Reader<'a>) -> Result<Attribute<'a>, Error> {
    let (name, length) = (reader.u16()?, reader.u32()?);
    Ok(Attribute { name, bytes: reader.take(length as usize)? })
}

impl<'a> IntoIterator for Attributes<'a> {
    type Item = Attribute<'a>;
    type IntoIter = AttributeIter<'a>;

    fn into_iter(self) -> AttributeIter<'a> {
        AttributeIter(Reader(self.0))
    }
}

#[derive(Clone, Debug)]
pub struct AttributeIter<'a>(Reader<'a>);

impl<'a> Iterator for AttributeIter<'a> {
    type Item = Attribute<'a>;

    #[inline]
    fn next(&mut self) -> Option<Attribute<'a>> {
        read_attribute(&mut self.0).ok()
    }
}

/// The rows of `N` 16-bit columns that fill `bytes`.
fn rows<const N: usize>(bytes: &[u8]) -> impl ExactSizeIterator<Item = [u16; N]> + Clone {
    bytes.chunks_exact(2 * N).map(|row| std::array::from_fn(|at| u16::from_be_bytes([row[2 * at], row[2 * at + 1]])))
}

/// The rows of a table that starts with a 16-bit count.
fn table<const N: usize>(bytes: &[u8]) -> impl ExactSizeIterator<Item = [u16; N]> + Clone {
    rows(bytes.get(2..).unwrap_or_default())
}

/// The items of a list that starts with a 16-bit count.
fn list<'a, T>(bytes: &'a [u8], item: impl Fn(&mut Reader<'a>) -> Result<T, Error>) -> impl Iterator<Item = T> {
    let mut reader = Reader(bytes);
    (0..reader.u16().unwrap_or(0)).map_while(move |_| item(&mut reader).ok())
}

/// The pool index that is all of `ConstantValue`, `NestHost`, `Signature` or `SourceFile`.
pub fn index(bytes: &[u8]) -> Result<u16, Error> {
    let wrong_length = |_| Error::format(format!("Wrong attribute length {}", bytes.len()));
    bytes.try_into().map(u16::from_be_bytes).map_err(wrong_length)
}

/// The `Class` entries listed by `Exceptions`, `NestMembers` or `PermittedSubclasses`.
pub fn classes(bytes: &[u8]) -> impl ExactSizeIterator<Item = u16> + Clone {
    table(bytes).map(|[class]| class)
}

/// The `Class` entry and the `NameAndType` entry (or zero) of `EnclosingMethod`.
pub fn enclosing_method(bytes: &[u8]) -> Option<(u16, u16)> {
    rows(bytes).next().map(|[class, method]| (class, method))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InnerClass {
    pub inner: u16,
    /// Zero for a local or anonymous class.
    pub outer: u16,
    /// Zero for an anonymous class.
    pub name: u16,
    pub access: u16,
}

pub fn inner_classes(bytes: &[u8]) -> impl ExactSizeIterator<Item = InnerClass> + Clone {
    table(bytes).map(|[inner, outer, name, access]| InnerClass { inner, outer, name, access })
}

/// The pairs of first bytecode index and line in a `LineNumberTable`.
pub fn line_numbers(bytes: &[u8]) -> impl ExactSizeIterator<Item = (u16, u16)> + Clone {
    table(bytes).map(|[start, line]| (start, line))
}

/// The line that a `LineNumberTable` gives to the instruction at `bci`.
pub fn line_at(bytes: &[u8], bci: u32) -> Option<u16> {
    let exact = line_numbers(bytes).find(|&(start, _)| u32::from(start) == bci);
    let before = || line_numbers(bytes).filter(|&(start, _)| u32::from(start) < bci).max_by_key(|&(start, _)| start);
    exact.or_else(before).map(|(_, line)| line)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LocalVariable {
    pub start: u16,
    pub length: u16,
    pub name: u16,
    pub descriptor: u16,
    pub slot: u16,
}

/// The entries of a `LocalVariableTable` or `LocalVariableTypeTable`.
pub fn local_variables(bytes: &[u8]) -> impl ExactSizeIterator<Item = LocalVariable> + Clone {
    table(bytes).map(|[start, length, name, descriptor, slot]| LocalVariable { start, length, name, descriptor, slot })
}

/// The pairs of name (or zero) and flags in `MethodParameters`.
pub fn method_parameters(bytes: &[u8]) -> impl ExactSizeIterator<Item = (u16, u16)> + Clone {
    rows(bytes.get(1..).unwrap_or_default()).map(|[name, access]| (name, access))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BootstrapMethod<'a> {
    /// A `MethodHandle` entry.
    pub handle: u16,
    arguments: &'a [u8],
}

impl<'a> BootstrapMethod<'a> {
    /// The pool indices of the static arguments.
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = u16> + Clone + use<'a> {
        rows(self.arguments).map(|[index]| index)
    }
}

pub fn bootstrap_methods(bytes: &[u8]) -> impl Iterator<Item = BootstrapMethod<'_>> {
    list(bytes, |reader| {
        let (handle, count) = (reader.u16()?, reader.u16()?);
        Ok(BootstrapMethod { handle, arguments: reader.take(2 * usize::from(count))? })
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordComponent<'a> {
    pub name: u16,
    pub descriptor: u16,
    pub attributes: Attributes<'a>,
}

pub fn record_components(bytes: &[u8]) -> impl Iterator<Item = RecordComponent<'_>> {
    list(bytes, |reader| {
        let (name, descriptor) = (reader.u16()?, reader.u16()?);
        Ok(RecordComponent { name, descriptor, attributes: Attributes::skip_over(reader, |_| Ok(()))? })
    })
}

/// The type of each annotation in `RuntimeVisibleAnnotations`, as the index of its descriptor.
pub fn annotation_types(bytes: &[u8]) -> impl Iterator<Item = u16> {
    list(bytes, |reader| skip_annotation(reader, 0))
}

/// Deeper annotations are left to the class library, so that hostile nesting can't exhaust the native stack.
const ANNOTATION_DEPTH: u32 = 32;

fn skip_annotation(reader: &mut Reader<'_>, depth: u32) -> Result<u16, Error> {
    let descriptor = reader.u16()?;
    for _ in 0..reader.u16()? {
        reader.u16()?;
        skip_element_value(reader, depth)?;
    }
    Ok(descriptor)
}

fn skip_element_value(reader: &mut Reader<'_>, depth: u32) -> Result<(), Error> {
    if depth > ANNOTATION_DEPTH {
        return Err(Error::format("Annotations are nested too deeply"));
    }
    match reader.u8()? {
        b'e' => reader.u32().map(drop),
        b'@' => skip_annotation(reader, depth + 1).map(drop),
        b'[' => (0..reader.u16()?).try_for_each(|_| skip_element_value(reader, depth + 1)),
        _ => reader.u16().map(drop),
    }
}
