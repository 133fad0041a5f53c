//! Names and attributes, read in place from the copy of the class file that each class keeps.

use std::borrow::Cow;
use std::fmt;

use super::{Arena, P, Pool, Space};

/// A name in modified UTF-8, behind its big-endian length as in a class file. Symbols are not interned: two are equal
/// when their bytes are, and what is searched by name keeps a hash.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Sym(P<[u8; 2]>);

impl Sym {
    /// The symbol whose bytes are at `address`, in a `CONSTANT_Utf8` of a class file that lies in an arena.
    pub fn in_class_file(address: u32) -> Sym {
        Sym(P::at(address - 2))
    }

    /// A new symbol. `text` has at most 65,535 bytes.
    pub fn new(arena: &Arena, space: Space, text: &[u8]) -> Sym {
        let length = u16::try_from(text.len()).expect("a symbol fits a class file");
        Sym(P::at(arena.copy(space, &[&length.to_be_bytes(), text].concat()).address()))
    }

    /// The modified UTF-8.
    #[inline]
    pub fn bytes(self) -> &'static [u8] {
        let length = u16::from_be_bytes(*self.0);
        // SAFETY: that many bytes follow the length.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().add(1).cast(), length.into()) }
    }

    /// The name as text.
    pub fn text(self) -> Cow<'static, str> {
        simd_cesu8::mutf8::decode_lossy(self.bytes())
    }
}

impl PartialEq for Sym {
    fn eq(&self, other: &Sym) -> bool {
        self.0 == other.0 || self.bytes() == other.bytes()
    }
}

impl Eq for Sym {}

impl PartialEq<&str> for Sym {
    fn eq(&self, other: &&str) -> bool {
        self.bytes() == other.as_bytes()
    }
}

impl fmt::Display for Sym {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}

impl fmt::Debug for Sym {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

/// The hash by which tables find a name. It is the same in every process.
#[inline]
pub fn name_hash(name: &[u8]) -> u32 {
    xxhash_rust::xxh3::xxh3_64(name) as u32
}

/// The hash of a member's name and descriptor.
#[inline]
pub fn signature_hash(name: &[u8], descriptor: &[u8]) -> u32 {
    name_hash(name).wrapping_mul(31).wrapping_add(name_hash(descriptor))
}

/// A table of attributes in a class file that has been parsed, or none.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Attributes(Option<P<[u8; 2]>>);

impl Attributes {
    /// The table that begins, with its count, at `address`.
    pub fn at(address: u32) -> Attributes {
        Attributes(P::from_address(address))
    }

    /// Each attribute's name, as an index in the pool, and its body.
    pub fn iter(self) -> impl Iterator<Item = (u16, &'static [u8])> {
        let mut next = self.0.map_or(0, |table| table.address() + 2);
        (0..self.0.map_or(0, |count| u16::from_be_bytes(*count))).map(move |_| {
            let [n0, n1, length @ ..] = *P::<[u8; 6]>::at(next);
            let (start, length) = (next + 6, u32::from_be_bytes(length));
            next = start + length;
            (u16::from_be_bytes([n0, n1]), super::Slice::at(start, length as usize).all())
        })
    }

    /// The bodies of the attributes called `name`.
    pub fn named<'a>(self, pool: &'a Pool, name: &'a str) -> impl Iterator<Item = &'static [u8]> + 'a {
        self.iter().filter(move |&(index, _)| pool.utf8(index) == name).map(|(_, body)| body)
    }

    /// The body of the attribute called `name`.
    pub fn find(self, pool: &Pool, name: &str) -> Option<&'static [u8]> {
        self.named(pool, name).next()
    }
}
