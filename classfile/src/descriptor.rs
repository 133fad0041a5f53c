//! Field and method descriptors (JVMS 4.3), read without allocation.
//!
//! Nothing here panics on a malformed descriptor, but only `ClassFile::check` tells that it is one.

/// What sort of value a descriptor stands for. The primitives have the codes of `newarray`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
pub enum Kind {
    Boolean = 4,
    Char = 5,
    Float = 6,
    Double = 7,
    Byte = 8,
    Short = 9,
    Int = 10,
    Long = 11,
    Reference = 12,
    Void = 13,
}

impl Kind {
    /// The primitive kinds, in the order of their codes.
    pub const PRIMITIVES: [Kind; 8] =
        [Kind::Boolean, Kind::Char, Kind::Float, Kind::Double, Kind::Byte, Kind::Short, Kind::Int, Kind::Long];

    /// The kind of a field or return descriptor.
    #[inline]
    pub fn of(descriptor: &[u8]) -> Kind {
        descriptor.first().and_then(|&letter| Kind::from_letter(letter)).unwrap_or(Kind::Void)
    }

    /// The kind of the descriptors that start with `letter`.
    #[inline]
    pub const fn from_letter(letter: u8) -> Option<Kind> {
        Some(match letter {
            b'Z' => Kind::Boolean,
            b'C' => Kind::Char,
            b'F' => Kind::Float,
            b'D' => Kind::Double,
            b'B' => Kind::Byte,
            b'S' => Kind::Short,
            b'I' => Kind::Int,
            b'J' => Kind::Long,
            b'L' | b'[' => Kind::Reference,
            b'V' => Kind::Void,
            _ => return None,
        })
    }

    pub const fn letter(self) -> u8 {
        b"ZCFDBSIJLV"[self as usize - Kind::Boolean as usize]
    }

    /// The Java keyword, or "object".
    pub const fn name(self) -> &'static str {
        ["boolean", "char", "float", "double", "byte", "short", "int", "long", "object", "void"]
            [self as usize - Kind::Boolean as usize]
    }

    /// How many local variables or operand-stack slots a value takes.
    #[inline]
    pub const fn slots(self) -> u16 {
        match self {
            Kind::Void => 0,
            Kind::Long | Kind::Double => 2,
            _ => 1,
        }
    }

    /// The size in a field or an array, where a reference takes 32 bits.
    #[inline]
    pub const fn bytes(self) -> u32 {
        match self {
            Kind::Void => 0,
            Kind::Boolean | Kind::Byte => 1,
            Kind::Char | Kind::Short => 2,
            Kind::Int | Kind::Float | Kind::Reference => 4,
            Kind::Long | Kind::Double => 8,
        }
    }

    /// The kind on the operand stack, where the small integers are `Int` (JVMS 2.11.1).
    #[inline]
    pub const fn on_stack(self) -> Kind {
        match self {
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short => Kind::Int,
            other => other,
        }
    }
}

/// The place of the first semicolon. Names are too short for a library's search to pay, so this tests a word at a time.
#[inline]
pub(crate) fn end_of_name(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, rest) = text.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(word) ^ (ONES * u64::from(b';'));
        let zeros = word.wrapping_sub(ONES) & !word & ONES << 7;
        if zeros != 0 {
            return Some(8 * index + zeros.trailing_zeros() as usize / 8);
        }
    }
    Some(8 * words.len() + rest.iter().position(|&byte| byte == b';')?)
}

/// The field descriptors of a method descriptor's parameters.
#[derive(Clone, Debug)]
pub struct Parameters<'a>(&'a [u8]);

impl<'a> Iterator for Parameters<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let dimensions = self.0.iter().position(|&byte| byte != b'[')?;
        let last = match self.0[dimensions] {
            b')' => return None,
            b'L' => end_of_name(self.0)?,
            _ => dimensions,
        };
        self.0.split_off(..=last)
    }
}

#[inline]
pub fn parameters(method: &[u8]) -> Parameters<'_> {
    Parameters(method.get(1..).unwrap_or_default())
}

#[inline]
pub fn parameter_kinds(method: &[u8]) -> impl Iterator<Item = Kind> + Clone {
    parameters(method).map(Kind::of)
}

/// The slots that the parameters take, not counting a receiver.
pub fn parameter_slots(method: &[u8]) -> u32 {
    parameter_kinds(method).map(|kind| u32::from(kind.slots())).sum()
}

/// The return descriptor. A class name may contain a parenthesis, so this walks the parameters.
pub fn result(method: &[u8]) -> &[u8] {
    let mut rest = parameters(method);
    rest.by_ref().for_each(drop);
    rest.0.get(1..).unwrap_or_default()
}

#[inline]
pub fn result_kind(method: &[u8]) -> Kind {
    match method {
        [.., b')', letter] => Kind::from_letter(*letter).unwrap_or(Kind::Reference),
        _ => Kind::Reference,
    }
}

/// The name that a `Class` entry has for a reference type: `a/B` for `La/B;`, and an array's descriptor unchanged.
#[inline]
pub fn class_name(field: &[u8]) -> Option<&[u8]> {
    match field {
        [b'L', name @ .., b';'] => Some(name),
        [b'[', ..] => Some(field),
        _ => None,
    }
}

/// A field or return descriptor as Java source spells it: `java.lang.String[]`.
pub fn source_name(field: &[u8]) -> String {
    let dimensions = field.iter().take_while(|&&byte| byte == b'[').count();
    let element = &field[dimensions..];
    let name = match class_name(element) {
        Some(name) => String::from_utf8_lossy(name).replace('/', "."),
        None => Kind::of(element).name().to_owned(),
    };
    name + &"[]".repeat(dimensions)
}
