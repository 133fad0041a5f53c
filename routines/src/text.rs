//! Searching, comparing and converting the contents of strings, which are Latin-1 bytes or UTF-16 chars.

use crate::arch::apart;
use crate::arrays::mismatch;

/// How many units are tested at once.
const BLOCK: usize = 32;

/// How many of the leading units pass the test.
#[inline(always)]
fn leading<T: Copy>(units: &[T], passes: impl Fn(T) -> bool + Copy) -> usize {
    let blocks = units.as_chunks::<BLOCK>().0.iter();
    let whole = blocks.take_while(|block| block.iter().fold(true, |all, &unit| all & passes(unit))).count() * BLOCK;
    whole + units[whole..].iter().take_while(|&&unit| passes(unit)).count()
}

#[inline(always)]
fn order<T: Copy + Into<i32>, U: Copy + Into<i32>>(a: &[T], b: &[U], mismatch: Option<usize>) -> i32 {
    mismatch.map_or(a.len() as i32 - b.len() as i32, |at| a[at].into() - b[at].into())
}

/// `String.compareTo`: the difference of the first units that differ, or else of the lengths.
pub fn compare_bytes(a: &[u8], b: &[u8]) -> i32 {
    order(a, b, mismatch(a, b))
}

pub fn compare_chars(a: &[u16], b: &[u16]) -> i32 {
    // SAFETY: any memory can be read as bytes.
    let [x, y] = [a, b].map(|chars| unsafe { chars.align_to::<u8>().1 });
    order(a, b, mismatch(x, y).map(|at| at / 2))
}

pub fn find_byte(bytes: &[u8], wanted: u8) -> Option<usize> {
    masked!(find(bytes, wanted.into()));
    apart(|| memchr::memchr(wanted, bytes))
}

pub fn find_last_byte(bytes: &[u8], wanted: u8) -> Option<usize> {
    masked!(find_last(bytes, wanted));
    apart(|| memchr::memrchr(wanted, bytes))
}

pub fn find_char(chars: &[u16], wanted: u16) -> Option<usize> {
    masked!(find(chars, wanted));
    Some(widest!(leading(chars, |char| char != wanted))).filter(|&at| at < chars.len())
}

pub fn find_bytes(text: &[u8], pattern: &[u8]) -> Option<usize> {
    masked!(find_all(text, pattern));
    find_by_head(text, pattern, find_byte)
}

pub fn find_chars(text: &[u16], pattern: &[u16]) -> Option<usize> {
    masked!(find_all(text, pattern));
    find_by_head(text, pattern, find_char)
}

pub fn find_bytes_in_chars(text: &[u16], pattern: &[u8]) -> Option<usize> {
    masked!(find_all(text, pattern));
    find_by_head(text, pattern, find_char)
}

/// Compares the pattern wherever its first unit is found. That needs no preparation, which short texts would not repay.
#[inline(never)]
fn find_by_head<T: Copy + PartialEq, U: Copy + Into<T>>(
    text: &[T],
    pattern: &[U],
    find: fn(&[T], T) -> Option<usize>,
) -> Option<usize> {
    let Some((&head, rest)) = pattern.split_first() else { return Some(0) };
    let (starts, mut at) = (&text[..text.len().checked_sub(rest.len())?], 0);
    loop {
        at += find(&starts[at..], head.into())? + 1;
        if text[at..].iter().zip(rest).all(|(&a, &b)| a == b.into()) {
            return Some(at - 1);
        }
    }
}

/// How many of the leading bytes are ASCII.
pub fn leading_ascii(bytes: &[u8]) -> usize {
    masked!(leading_ascii(bytes));
    widest!(leading(bytes, |byte| byte.is_ascii()))
}

/// Widens each byte. The slices are of one length.
pub fn inflate(bytes: &[u8], chars: &mut [u16]) {
    masked!(inflate(bytes, chars));
    widest!(chars.iter_mut().zip(bytes).for_each(|(char, &byte)| *char = byte.into()))
}

/// Narrows the leading chars that are no greater than `greatest`, and counts them. The slices are of one length.
pub fn compress(chars: &[u16], bytes: &mut [u8], greatest: u16) -> usize {
    masked!(compress(chars, bytes, greatest));
    widest!({
        let fitting = leading(chars, |char| char <= greatest);
        bytes.iter_mut().zip(&chars[..fitting]).for_each(|(byte, &char)| *byte = char as u8);
        fitting
    })
}
