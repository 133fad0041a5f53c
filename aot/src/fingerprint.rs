//! Naming a file by its content, with `stat` as the shortcut.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::Jar;
use crate::wire::stored;

/// A file up to this size is hashed whole, whatever its kind.
const SMALL_FILE: u64 = 256 << 10;
const IMAGE_MAGIC: u32 = 0xcafe_dada;

/// The hash by which class files and other contents are compared.
pub fn content_hash(bytes: &[u8]) -> u64 {
    xxh3_64(bytes)
}

/// Hashes part of a file through a small buffer, which keeps its pages out of the resident set.
pub fn hash_range(file: &File, range: Range<u64>) -> io::Result<u64> {
    let mut buffer = vec![0; (range.end - range.start).min(128 << 10) as usize];
    let mut hash = Xxh3Default::new();
    for offset in range.clone().step_by(buffer.len().max(1)) {
        let size = buffer.len().min((range.end - offset) as usize);
        file.read_exact_at(&mut buffer[..size], offset)?;
        hash.update(&buffer[..size]);
    }
    Ok(hash.digest())
}

/// What changes whenever a file is written or replaced. No program can set a change time.
pub struct Stat {
    pub inode: u64,
    others: [u64; 6],
}

impl Stat {
    pub fn of(file: &Metadata) -> Stat {
        let [a, b, c, d] = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()].map(|time| time as u64);
        Stat { inode: file.ino(), others: [file.dev(), file.size(), a, b, c, d] }
    }

    pub fn digest(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(self.others.map(u64::to_le_bytes).as_flattened(), self.inode)
    }
}

stored! {
    /// A regular file as it was when an archive was made.
    pub struct Fingerprint {
        stat: u64,
        size: u64,
        /// The part that stands for the whole: a jar's central directory, or a module image's index.
        start: u64,
        end: u64,
        hash: u64,
    }
}

impl Fingerprint {
    pub fn take(path: &Path) -> io::Result<Fingerprint> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let size = metadata.len();
        let Range { start, end } = if size <= SMALL_FILE {
            0..size
        } else if let Some(index_size) = image_index_size(&file) {
            0..index_size.min(size)
        } else {
            Jar::open(path).map_or(0, |jar| jar.directory_offset().min(size))..size
        };
        Ok(Fingerprint { stat: Stat::of(&metadata).digest(), size, start, end, hash: hash_range(&file, start..end)? })
    }

    /// Whether the file at `path`, which has this `metadata`, has the same content.
    pub fn matches(&self, path: &Path, metadata: &Metadata) -> bool {
        let hash = || hash_range(&File::open(path)?, self.start..self.end);
        metadata.is_file()
            && metadata.len() == self.size
            && (Stat::of(metadata).digest() == self.stat || hash().is_ok_and(|hash| hash == self.hash))
    }
}

fn image_index_size(file: &File) -> Option<u64> {
    let mut header = [[0; 4]; 7];
    file.read_exact_at(header.as_flattened_mut(), 0).ok()?;
    let [magic, _, _, _, table, locations, strings] = header.map(u32::from_ne_bytes);
    (magic == IMAGE_MAGIC).then(|| 28 + u64::from(table) * 8 + u64::from(locations) + u64::from(strings))
}
