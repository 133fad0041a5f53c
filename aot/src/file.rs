//! What archives and records share as files: the preamble that names the format, and atomic replacement.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::Refusal;

/// A kind of file.
pub struct Format {
    pub name: &'static str,
    pub magic: [u8; 8],
    pub version: u64,
}

/// The words that follow the magic number and the version.
pub struct Preamble {
    /// The size of the whole file.
    pub file_size: u64,
    /// The size of the encoded value that follows the preamble.
    pub body_size: u64,
    /// The hash of that value.
    pub body_hash: u64,
}

impl Format {
    pub const PREAMBLE_SIZE: usize = 40;

    /// The start of a file of `file_size` bytes: the preamble, then `body`.
    pub fn seal(&self, body: &[u8], file_size: u64) -> Vec<u8> {
        let words = [self.version, file_size, body.len() as u64, crate::content_hash(body)];
        [&self.magic, words.map(u64::to_le_bytes).as_flattened(), body].concat()
    }

    /// Reads the preamble at the `start` of a file that has `actual` bytes.
    pub fn preamble(&self, start: &[u8], actual: u64) -> Result<Preamble, Refusal> {
        let words = start.strip_prefix(&self.magic).and_then(|rest| rest.as_chunks::<8>().0.first_chunk::<4>());
        let [version, file_size, body_size, body_hash] =
            words.ok_or(Refusal::Foreign(self.name))?.map(u64::from_le_bytes);
        if version != self.version {
            Err(Refusal::OtherBuild)
        } else if file_size != actual {
            Err(Refusal::WrongSize { expected: file_size, actual })
        } else if body_size > file_size.saturating_sub(Format::PREAMBLE_SIZE as u64) {
            Err(Refusal::Damaged)
        } else {
            Ok(Preamble { file_size, body_size, body_hash })
        }
    }
}

impl Preamble {
    /// The offset of the end of the body.
    pub fn end(&self) -> usize {
        Format::PREAMBLE_SIZE + self.body_size as usize
    }

    /// Decodes the body from the `start` of the file.
    pub fn body<T: crate::wire::Wire>(&self, start: &[u8]) -> Result<T, Refusal> {
        let body = start.get(Format::PREAMBLE_SIZE..self.end());
        let intact = body.filter(|body| crate::content_hash(body) == self.body_hash);
        intact.and_then(|mut body| T::take(&mut body)).ok_or(Refusal::Damaged)
    }
}

/// Fills a new file, syncs it and renames it to `path`, so that a reader sees the old file or the whole new one.
pub fn replace(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<File> {
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it exists and is not a regular file"));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut builder = tempfile::Builder::new();
    let draft = builder.prefix(".carafe").permissions(Permissions::from_mode(0o644)).tempfile_in(folder)?;
    fill(draft.as_file())?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(path)?)
}
