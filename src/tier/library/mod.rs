//! Rust functions that compiled code calls in place of methods of the class library. They neither collect nor throw: one
//! that meets anything unusual, such as an index out of range, declines before it writes, and the method itself runs.

/// Makes a table. A function takes the method's arguments, and gives `None` to decline.
macro_rules! substitutes {
    ($($class:literal { $($writes:ident $method:literal => |$($name:ident: $type:ty),*| $body:expr,)* })*) => {
        &[$($(super::Substitute {
            class: $class,
            method: $method,
            writes: substitutes!(@$writes),
            function: {
                extern "C" fn function($($name: u64),*) -> i64 {
                    let body = |$($name: $type),*| $body;
                    super::Answer::bits(body($(super::Argument::from_bits($name)),*))
                }
                crate::tier::helpers::Function(function as _)
            },
        },)*)*]
    };
    (@Reads) => { false };
    (@Writes) => { true };
}

mod arrays;
mod crypto;
mod natives;
mod numbers;
mod text;

use carafe_heap::Ref;
use carafe_jit::runtime::Library;

use super::helpers::Function;
use crate::meta::Method;
use crate::runtime::objects;

#[derive(Clone, Copy)]
pub struct Substitute {
    class: &'static str,
    /// The name and the descriptor.
    method: &'static str,
    writes: bool,
    pub function: Function,
}

const TABLES: [&[Substitute]; 5] = [arrays::TABLE, crypto::TABLE, natives::TABLE, numbers::TABLE, text::TABLE];

pub const COUNT: usize = TABLES[0].len() + TABLES[1].len() + TABLES[2].len() + TABLES[3].len() + TABLES[4].len();

pub const fn by_number(mut number: usize) -> Substitute {
    let mut table = 0;
    while number >= TABLES[table].len() {
        (number, table) = (number - TABLES[table].len(), table + 1);
    }
    TABLES[table][number]
}

/// The substitute for a method of the bootstrap loader.
pub fn find(method: &Method) -> Option<Library> {
    let (class, name) = (method.holder.name.bytes(), method.name.bytes());
    let matches = |it: &Substitute| {
        it.class.as_bytes() == class && it.method.as_bytes().strip_prefix(name) == Some(method.descriptor.bytes())
    };
    let (number, found) = TABLES.into_iter().flatten().enumerate().find(|(_, it)| matches(it))?;
    Some(Library { number: number as u16, writes: found.writes })
}

/// An argument, from the register that compiled code has put it in.
trait Argument {
    fn from_bits(bits: u64) -> Self;
}

/// A result, as [`Library`] describes it.
trait Answer {
    fn bits(self) -> i64;
}

macro_rules! conversions {
    ($trait:ident::$function:ident; $($type:ty: ($($parameter:tt)*) -> $result:ty = $body:expr;)*) => {
        $(impl $trait for $type { fn $function($($parameter)*) -> $result { $body } })*
    };
}

conversions! { Argument::from_bits;
    Ref: (bits: u64) -> Ref = Ref::from_address(bits as usize);
    u32: (bits: u64) -> u32 = bits as u32;
    u64: (bits: u64) -> u64 = bits;
    f64: (bits: u64) -> f64 = f64::from_bits(bits);
    bool: (bits: u64) -> bool = bits as u32 != 0;
}

conversions! { Answer::bits;
    Option<()>: (self) -> i64 = self.map_or(Library::DECLINED, |()| 0);
    Option<u32>: (self) -> i64 = self.map_or(Library::DECLINED, i64::from);
    Option<Ref>: (self) -> i64 = self.map_or(0, |object| object.address() as i64);
    i64: (self) -> i64 = self;
    f64: (self) -> i64 = self.to_bits() as i64;
}

/// The elements of an array, unless it is null.
#[inline(always)]
fn all<'a, T>(array: Ref) -> Option<&'a mut [T]> {
    array.non_null().map(objects::elements)
}

/// Some of them. A negative number is out of range.
#[inline(always)]
fn part<'a, T>(array: Ref, start: u32, count: u32) -> Option<&'a mut [T]> {
    all(array)?.get_mut(start as usize..start as usize + count as usize)
}

#[inline(always)]
fn between<'a, T>(array: Ref, start: u32, end: u32) -> Option<&'a mut [T]> {
    all(array)?.get_mut(start as usize..end as usize)
}

/// The first `N` elements.
#[inline(always)]
fn first<'a, T, const N: usize>(array: Ref) -> Option<&'a mut [T; N]> {
    all(array)?.first_chunk_mut()
}
