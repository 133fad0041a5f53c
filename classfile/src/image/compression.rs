//! The two compressions of `jlink`: zlib, and constants moved to the image's string table.

use std::borrow::Cow;

use super::{Image, ImageError, big_endian};
use crate::reader::Reader;

const MAGIC: u32 = 0xcafe_fafa;
const HEADER: usize = 29;
/// `jlink` applies each compression at most once.
const MAX_LAYERS: usize = 4;

/// Undoes each layer of compression, outermost first.
pub(super) fn expand<'a>(image: &Image<'a>, stored: &'a [u8]) -> Result<Cow<'a, [u8]>, ImageError> {
    let mut bytes = Cow::Borrowed(stored);
    for _ in 0..MAX_LAYERS {
        let layer = bytes.split_first_chunk::<HEADER>().filter(|(header, _)| header.starts_with(&MAGIC.to_ne_bytes()));
        let Some((header, contents)) = layer else { return Ok(bytes) };
        let size = u64::from_ne_bytes(std::array::from_fn(|at| header[12 + at]));
        let name = u32::from_ne_bytes(std::array::from_fn(|at| header[20 + at]));
        let expanded = match image.string(name.into()) {
            Some(b"zip") => crate::inflate(contents, size as usize, true),
            Some(b"compact-cp") => restore_constants(image, Reader(contents)),
            _ => return Err(ImageError::Compression),
        };
        bytes = expanded.ok_or(ImageError::Damaged)?.into();
    }
    Err(ImageError::Damaged)
}

const SHARED_STRING: u8 = 23;
const SHARED_DESCRIPTOR: u8 = 25;

fn restore_constants(image: &Image<'_>, mut reader: Reader<'_>) -> Option<Vec<u8>> {
    let mut class = reader.take(10).ok()?.to_vec();
    let mut remaining = big_endian(0, &class[8..]);
    while remaining > 1 {
        let start = reader;
        let tag = reader.u8().ok()?;
        remaining -= if matches!(tag, 5 | 6) { 2 } else { 1 };
        if tag == SHARED_STRING || tag == SHARED_DESCRIPTOR {
            let shared = image.string(number(&mut reader)?)?;
            let text = if tag == SHARED_STRING { shared.to_vec() } else { descriptor(image, shared, &mut reader)? };
            class.push(1);
            class.extend(u16::try_from(text.len()).ok()?.to_be_bytes());
            class.extend(text);
            continue;
        }
        let length = match tag {
            1 => reader.u16().ok()?,
            7 | 8 | 16 | 19 | 20 => 2,
            15 => 3,
            5 | 6 => 8,
            _ => 4,
        };
        reader.take(length.into()).ok()?;
        class.extend(reader.since(start));
    }
    class.extend(reader.0);
    Some(class)
}

/// Puts a package and a class name back after each `L` of `skeleton`.
fn descriptor(image: &Image<'_>, skeleton: &[u8], reader: &mut Reader<'_>) -> Option<Vec<u8>> {
    let length = number(reader)?;
    let names = &mut Reader(reader.take(length as usize).ok()?);
    let mut text = Vec::new();
    for &byte in skeleton {
        text.push(byte);
        if byte == b'L' {
            let package = image.string(number(names)?)?;
            text.extend(package);
            text.extend((!package.is_empty()).then_some(b'/'));
            text.extend(image.string(number(names)?)?);
        }
    }
    Some(text)
}

/// A number of four bytes or, if the top bit is set, of as many as the next two bits say.
fn number(reader: &mut Reader<'_>) -> Option<u64> {
    let first = reader.u8().ok()?;
    let (length, high) = if first < 0x80 { (4, first) } else { (first >> 5 & 3, first & 0x1f) };
    Some(big_endian(high.into(), reader.take(usize::from(length).checked_sub(1)?).ok()?))
}
