//! `java.lang.String`: making, reading and interning.

use std::sync::atomic::Ordering;

use carafe_classfile::Kind;
use carafe_heap::Ref;
use hashbrown::HashTable;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Local, Result, objects};
use crate::meta::{Slice, globals};
use crate::thread::Thread;
use crate::{class, offset};

/// The characters of a string, in the form that `String` keeps them: Latin-1 whenever they all fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chars<'a> {
    Latin1(&'a [u8]),
    Utf16(&'a [u16]),
}

impl<'a> Chars<'a> {
    /// The characters of `string`, until the next point at which the collector may run.
    #[inline]
    pub fn of(string: Ref) -> Chars<'a> {
        let bytes = objects::elements::<u8>(string.get(offset!("java/lang/String", "value")));
        match string.get::<u8>(offset!("java/lang/String", "coder")) {
            0 => Chars::Latin1(bytes),
            // SAFETY: an array's elements are aligned to four bytes.
            _ => Chars::Utf16(unsafe { bytes.align_to() }.1),
        }
    }

    /// The UTF-16 code units.
    pub fn units(self) -> impl Iterator<Item = u16> + 'a {
        let (narrow, wide): (&[u8], &[u16]) = match self {
            Chars::Latin1(bytes) => (bytes, &[]),
            Chars::Utf16(units) => (&[], units),
        };
        narrow.iter().map(|&byte| byte.into()).chain(wide.iter().copied())
    }

    /// The characters in modified UTF-8.
    pub fn to_modified_utf8(self) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.units().size_hint().0);
        for unit in self.units() {
            let tail = |shift: u16| 0x80 | (unit >> shift) as u8 & 0x3f;
            match unit {
                1..0x80 => text.push(unit as u8),
                0..0x800 => text.extend([0xc0 | (unit >> 6) as u8, tail(0)]),
                _ => text.extend([0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
            }
        }
        text
    }

    /// `String.hashCode`.
    pub fn hash(self) -> u32 {
        self.units().fold(0, |hash: u32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
    }
}

fn with_units<T>(units: &[u16], then: impl FnOnce(Chars) -> T) -> T {
    match units.iter().map(|&unit| u8::try_from(unit).ok()).collect::<Option<SmallVec<u8, 64>>>() {
        Some(bytes) => then(Chars::Latin1(&bytes)),
        None => then(Chars::Utf16(units)),
    }
}

/// Decodes modified UTF-8 itself, because Java's strings may hold lone surrogates and Rust's may not.
fn with_modified_utf8<T>(text: &[u8], then: impl FnOnce(Chars) -> T) -> T {
    if text.is_ascii() {
        return then(Chars::Latin1(text));
    }
    let mut bytes = text.iter().map(|&byte| u16::from(byte));
    let units: Vec<u16> = std::iter::from_fn(|| {
        let first = bytes.next()?;
        let mut more = || bytes.next().unwrap_or(0) & 0x3f;
        Some(match first {
            0xc0..0xe0 => (first & 0x1f) << 6 | more(),
            0xe0..0xf0 => (first & 0xf) << 12 | more() << 6 | more(),
            _ => first,
        })
    })
    .collect();
    with_units(&units, then)
}

/// A new string. `chars` must not lie in the heap.
pub fn from_chars(thread: &mut Thread, chars: Chars) -> Result<Local> {
    let (bytes, coder) = match chars {
        Chars::Latin1(bytes) => (bytes, 0_u8),
        // SAFETY: any memory may be read as bytes.
        Chars::Utf16(units) => (unsafe { units.align_to() }.1, 1),
    };
    let string = thread.scope(|thread| {
        let value = objects::new_primitive_array(thread, Kind::Byte, bytes)?;
        let string = objects::allocate_instance(thread, class!("java/lang/String"))?;
        thread.store(string, offset!("java/lang/String", "value"), value.get());
        string.set(offset!("java/lang/String", "coder"), coder);
        std::sync::atomic::fence(Ordering::Release);
        Ok(string)
    })?;
    Ok(thread.local(string))
}

/// A new string.
pub fn new(thread: &mut Thread, text: &str) -> Result<Local> {
    match text.is_ascii() {
        true => from_chars(thread, Chars::Latin1(text.as_bytes())),
        false => from_utf16(thread, &text.encode_utf16().collect::<Vec<_>>()),
    }
}

/// A new string.
pub fn from_utf16(thread: &mut Thread, units: &[u16]) -> Result<Local> {
    with_units(units, |chars| from_chars(thread, chars))
}

/// A new string.
pub fn from_modified_utf8(thread: &mut Thread, text: &[u8]) -> Result<Local> {
    with_modified_utf8(text, |chars| from_chars(thread, chars))
}

/// The text of `string`, with each lone surrogate replaced.
pub fn to_text(string: Ref) -> String {
    char::decode_utf16(Chars::of(string).units()).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

/// `string` in modified UTF-8.
pub fn to_modified_utf8(string: Ref) -> Vec<u8> {
    Chars::of(string).to_modified_utf8()
}

/// An interned string and its `hashCode`. In the archive's table, a null string is a free cell.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Interned {
    pub hash: u32,
    pub string: Ref,
}

/// The strings interned in this run. The table doesn't keep them alive.
static INTERNED: Mutex<HashTable<Interned>> = Mutex::new(HashTable::new());

/// Spreads a `hashCode` over the bits that the tables use.
pub fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26)
}

fn find(table: &HashTable<Interned>, hash: u32, chars: Chars) -> Option<Ref> {
    let matches = |entry: &Interned| entry.hash == hash && Chars::of(entry.string) == chars;
    let [address, capacity] = globals().archived_strings.each_ref().map(|word| word.load(Ordering::Relaxed));
    let archived = if capacity == 0 { &[] } else { Slice::<Interned>::at(address, capacity as usize).all() };
    let cells = (0..archived.len()).map(|step| archived[(spread(hash) as usize + step) & (archived.len() - 1)]);
    let found = cells.take_while(|entry| !entry.string.is_null()).find(matches);
    found.or_else(|| table.find(spread(hash), matches).copied()).map(|entry| entry.string)
}

/// `String.intern`.
pub fn intern(string: Ref) -> Ref {
    let chars = Chars::of(string);
    let (hash, mut table) = (chars.hash(), INTERNED.lock());
    find(&table, hash, chars).unwrap_or_else(|| {
        table.insert_unique(spread(hash), Interned { hash, string }, |entry| spread(entry.hash));
        string
    })
}

/// Whether `string` is the one that has been interned for its text.
pub fn is_interned(string: Ref) -> bool {
    let has_value = !string.get::<Ref>(offset!("java/lang/String", "value")).is_null();
    has_value && find(&INTERNED.lock(), Chars::of(string).hash(), Chars::of(string)) == Some(string)
}

/// The interned string whose text is this modified UTF-8.
pub fn intern_modified_utf8(thread: &mut Thread, text: &[u8]) -> Result<Local> {
    let string = with_modified_utf8(text, |chars| {
        let found = find(&INTERNED.lock(), chars.hash(), chars);
        found.map_or_else(|| from_chars(thread, chars).map(|string| intern(string.get())), Ok)
    })?;
    Ok(thread.local(string))
}

/// Shows the collector each string interned in this run. `keep` updates the reference, or says that the string is dead.
pub fn sweep_interned(mut keep: impl FnMut(&mut Ref) -> bool) {
    INTERNED.lock().retain(|entry| keep(&mut entry.string));
}
