//! The JNI functions for strings. C always gets a copy.

use std::ffi::c_void;

use carafe_heap::Ref;

use super::arrays::{copy_out, region_of, slice};
use super::references::Object;
use crate::runtime::strings::{self, Chars};
use crate::runtime::{Local, Result};
use crate::thread::Thread;

const OUT_OF_BOUNDS: &str = "java/lang/StringIndexOutOfBoundsException";

pub fn new(thread: &mut Thread, units: *const u16, length: i32) -> Result<Local> {
    // SAFETY: the caller passes that many units.
    strings::from_utf16(thread, unsafe { slice(units, length.max(0) as usize) })
}

pub fn new_utf(thread: &mut Thread, text: Option<&'static [u8]>) -> Result<Local> {
    text.map_or(Ok(Local::NULL), |text| strings::from_modified_utf8(thread, text))
}

pub fn length(_: &mut Thread, string: Ref) -> i32 {
    Chars::of(string).units().size_hint().0 as i32
}

pub fn long_utf_length(_: &mut Thread, string: Ref) -> i64 {
    Chars::of(string).units().map(|unit| 1 + i64::from(unit == 0 || unit >= 0x80) + i64::from(unit >= 0x800)).sum()
}

pub fn utf_length(thread: &mut Thread, string: Ref) -> i32 {
    long_utf_length(thread, string).min(i64::from(i32::MAX - 1)) as i32
}

pub fn chars(thread: &mut Thread, string: Ref, is_copy: *mut u8) -> Result<*mut u16> {
    copy_out(thread, &Chars::of(string).units().collect::<Vec<_>>(), is_copy)
}

pub fn utf_chars(thread: &mut Thread, string: Ref, is_copy: *mut u8) -> Result<*mut u8> {
    copy_out(thread, &strings::to_modified_utf8(string), is_copy)
}

pub fn release(_: &mut Thread, _string: Object, copy: *mut c_void) {
    // SAFETY: the copy came from `copy_out`, or is null.
    unsafe { libc::free(copy) }
}

fn part<'a>(thread: &mut Thread, string: Ref, start: i32, count: i32) -> Result<Chars<'a>> {
    let length = length(thread, string) as usize;
    let range = region_of(thread, OUT_OF_BOUNDS, start, count, length)?;
    Ok(match Chars::of(string) {
        Chars::Latin1(bytes) => Chars::Latin1(&bytes[range]),
        Chars::Utf16(units) => Chars::Utf16(&units[range]),
    })
}

pub fn region(thread: &mut Thread, string: Ref, start: i32, count: i32, buffer: *mut u16) -> Result {
    for (index, unit) in part(thread, string, start, count)?.units().enumerate() {
        // SAFETY: the caller's buffer has room for the region.
        unsafe { buffer.add(index).write(unit) };
    }
    Ok(())
}

pub fn utf_region(thread: &mut Thread, string: Ref, start: i32, count: i32, buffer: *mut u8) -> Result {
    let mut text = part(thread, string, start, count)?.to_modified_utf8();
    text.push(0);
    if !buffer.is_null() {
        // SAFETY: the caller's buffer has room for the region and its terminator.
        unsafe { buffer.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
    }
    Ok(())
}
