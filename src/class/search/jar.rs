//! Reading classes from a jar that the class library has open, through its descriptor and its copy of the directory.

use std::borrow::Cow;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::fs::FileExt;

use carafe_classfile::inflate;
use carafe_heap::Ref;

use crate::meta::{Class, Loader};
use crate::offset;
use crate::runtime::objects;

pub const SUFFIX: &[u8] = b".class";

const DIRECTORY_HEADER: usize = 46;
const LOCAL_HEADER: usize = 30;
/// Room for the extra field of a local header, which the directory doesn't give the length of.
const EXTRA_ROOM: usize = 128;
/// Larger classes are rare, and are left to the library with its checks of sizes.
const LARGEST: u32 = 1 << 24;

#[derive(Clone, Copy)]
pub struct OpenJar {
    descriptor: i32,
    /// Where the zip data begins in the file.
    start: u64,
}

/// Where an entry is, and how large.
#[derive(Clone, Copy)]
pub struct Stored {
    offset: u32,
    /// Zero if it is not compressed.
    compressed: u32,
    size: u32,
    checksum: u32,
}

/// A central directory in the heap, until the next point at which the collector may run.
pub struct Directory<'a> {
    bytes: &'a [u8],
    pub count: usize,
    pub is_signed: bool,
}

fn number<const N: usize>(header: &[u8], at: usize) -> u32 {
    header[at..at + N].iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte))
}

impl<'a> Directory<'a> {
    /// Each class's name and entry. A class in a version's folder has none.
    pub fn classes(&self) -> impl Iterator<Item = (&'a [u8], Option<Stored>)> {
        let mut rest = self.bytes;
        let entries = std::iter::from_fn(move || {
            let header = rest.split_off(..DIRECTORY_HEADER).filter(|header| header.starts_with(b"PK\x01\x02"))?;
            let name = rest.split_off(..number::<2>(header, 28) as usize)?;
            rest.split_off(..(number::<2>(header, 30) + number::<2>(header, 32)) as usize)?;
            Some((header, name))
        });
        entries.filter_map(|(header, name)| {
            let name = name.strip_suffix(SUFFIX)?;
            if let Some(versioned) = name.strip_prefix(b"META-INF/versions/") {
                return Some((versioned.splitn(2, |&byte| byte == b'/').nth(1)?, None));
            }
            let (offset, size) = (number::<4>(header, 42), number::<4>(header, 24));
            let compressed = if number::<2>(header, 10) == 0 { 0 } else { number::<4>(header, 20).max(1) };
            let is_plain = offset != u32::MAX && size < LARGEST && compressed < LARGEST;
            Some((name, is_plain.then_some(Stored { offset, compressed, size, checksum: number::<4>(header, 16) })))
        })
    }
}

impl OpenJar {
    /// The file and the directory of a `JarFile`, if it is open and of just that class.
    pub fn of<'a>(jar: Ref) -> Option<(OpenJar, Directory<'a>)> {
        let present = |object: Ref| Some(object).filter(|object| !object.is_null());
        let class = Class::of(present(jar)?);
        if class.name != "java/util/jar/JarFile" || class.loader != Loader::boot() {
            return None;
        }
        let resource = present(jar.get(offset!("java/util/zip/ZipFile", "res")))?;
        let source = present(resource.get(offset!("java/util/zip/ZipFile$CleanableResource", "zsrc")))?;
        let file = present(source.get(offset!("java/util/zip/ZipFile$Source", "zfile")))?;
        let descriptor: Ref = file.get(offset!("java/io/RandomAccessFile", "fd"));
        let jar = OpenJar {
            descriptor: Some(descriptor.get(offset!("java/io/FileDescriptor", "fd"))).filter(|&number| number >= 0)?,
            start: source.get(offset!("java/util/zip/ZipFile$Source", "locpos")),
        };
        let directory = Directory {
            bytes: present(source.get(offset!("java/util/zip/ZipFile$Source", "cen")))
                .map_or(&[], |cen| objects::elements(cen)),
            count: source.get::<u32>(offset!("java/util/zip/ZipFile$Source", "total")) as usize,
            is_signed: present(source.get(offset!("java/util/zip/ZipFile$Source", "signatureMetaNames"))).is_some(),
        };
        Some((jar, directory))
    }

    /// The file of the class `name`. None if it is damaged, or the jar has been closed meanwhile.
    pub fn read(self, stored: Stored, name: &[u8]) -> Option<Cow<'static, [u8]>> {
        let archived = crate::archive::archived_file(name, stored.checksum, stored.size);
        archived.map(Cow::Borrowed).or_else(|| self.extract(stored, name).map(Cow::Owned))
    }

    fn extract(self, stored: Stored, name: &[u8]) -> Option<Vec<u8>> {
        let length = if stored.compressed == 0 { stored.size } else { stored.compressed } as usize;
        let mut buffer = vec![0; LOCAL_HEADER + name.len() + SUFFIX.len() + EXTRA_ROOM + length];
        // SAFETY: the descriptor is only read from, at an explicit position, and is never closed here. If it has come to
        // stand for another file, the header will not match.
        let file = ManuallyDrop::new(unsafe { File::from_raw_fd(self.descriptor) });
        let read = file.read_at(&mut buffer, self.start + u64::from(stored.offset)).ok()?;
        let mut rest = &buffer[..read];
        let header = rest.split_off(..LOCAL_HEADER).filter(|header| header.starts_with(b"PK\x03\x04"))?;
        rest.split_off(..number::<2>(header, 26) as usize).filter(|own| own.strip_suffix(SUFFIX) == Some(name))?;
        let data = rest.get(number::<2>(header, 28) as usize..)?.get(..length)?;
        if stored.compressed == 0 { Some(data.to_vec()) } else { inflate(data, stored.size as usize, false) }
    }
}
