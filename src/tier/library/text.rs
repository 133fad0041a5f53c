//! Searching and comparing strings, and Base64.

use carafe_heap::Ref;
use carafe_routines::{base64, text};

use super::{Substitute, all, between, part};

pub const TABLE: &[Substitute] = substitutes! {
    "java/lang/StringLatin1" {
        Reads "compareTo([B[B)I" => |a: Ref, b: Ref| Some(text::compare_bytes(all(a)?, all(b)?) as u32),
        Reads "indexOf([BI[BII)I" => |value: Ref, size: u32, pattern: Ref, pattern_size: u32, from: u32| {
            index(from, text::find_bytes(between(value, from, size)?, part(pattern, 0, pattern_size)?))
        },
        Reads "lastIndexOf([BII)I" => |value: Ref, wanted: u32, last: u32| {
            let (bytes, count) = (all(value)?, (last as i32).saturating_add(1).max(0) as usize);
            index(0, u8::try_from(wanted).ok().and_then(|it| text::find_last_byte(&bytes[..count.min(bytes.len())], it)))
        },
    }
    "java/lang/StringUTF16" {
        Reads "compareTo([B[B)I" => |a: Ref, b: Ref| Some(text::compare_chars(chars(a)?, chars(b)?) as u32),
        Reads "indexOfChar([BIII)I" => |value: Ref, wanted: u32, from: u32, size: u32| {
            index(from, text::find_char(chars(value)?.get(from as usize..size as usize)?, wanted.try_into().ok()?))
        },
        Reads "indexOfUnsafe([BI[BII)I" => |value: Ref, size: u32, pattern: Ref, pattern_size: u32, from: u32| {
            let pattern = chars(pattern)?.get(..pattern_size as usize)?;
            index(from, text::find_chars(chars(value)?.get(from as usize..size as usize)?, pattern))
        },
        Reads "indexOfLatin1Unsafe([BI[BII)I" => |value: Ref, size: u32, pattern: Ref, pattern_size: u32, from: u32| {
            let pattern = part(pattern, 0, pattern_size)?;
            index(from, text::find_bytes_in_chars(chars(value)?.get(from as usize..size as usize)?, pattern))
        },
    }
    "java/util/Base64$Encoder" {
        Writes "encodeBlock([BII[BIZ)V" => |_this: Ref, source: Ref, from: u32, to: u32, target: Ref, at: u32, is_url: bool| {
            let bytes = between(source, from, to).filter(|bytes| bytes.len() % 3 == 0 && source != target)?;
            part(target, at, (bytes.len() / 3 * 4) as u32).map(|text| alphabet(is_url).encode(bytes, text))
        },
    }
    "java/util/Base64$Decoder" {
        Writes "decodeBlock([BII[BIZZ)I" => |_this: Ref, source: Ref, from: u32, to: u32, target: Ref, at: u32, is_url: bool, _is_mime: bool| {
            let text = between(source, from, to).filter(|_| source != target)?;
            Some(alphabet(is_url).decode(text, all(target)?.get_mut(at as usize..)?) as u32)
        },
    }
};

/// What `indexOf` gives for a search that began at `from`.
fn index(from: u32, found: Option<usize>) -> Option<u32> {
    Some(found.map_or(u32::MAX, |index| from + index as u32))
}

/// The chars in an array of bytes.
fn chars<'a>(array: Ref) -> Option<&'a [u16]> {
    // SAFETY: any bits are a `u16`, and the elements of an array are aligned.
    Some(unsafe { all::<u8>(array)?.align_to().1 })
}

fn alphabet(is_url: bool) -> &'static base64::Alphabet {
    if is_url { &base64::URL_SAFE } else { &base64::STANDARD }
}
