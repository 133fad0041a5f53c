//! Reading jars where the VM cannot ask the class library to.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::{Mmap, MmapMut};
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipFileHeaderRecord, ZipSliceArchive};

/// A mapped jar or zip file.
pub struct Jar(ZipSliceArchive<Mmap>);

/// A file in a [`Jar`].
pub(crate) struct Entry {
    pub name: Vec<u8>,
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
}

impl From<ZipFileHeaderRecord<'_>> for Entry {
    fn from(header: ZipFileHeaderRecord) -> Entry {
        let name = header.file_path().as_bytes().to_vec();
        Entry { name, place: header.wayfinder(), method: header.compression_method() }
    }
}

impl Jar {
    /// Maps the file and finds its central directory.
    pub fn open(path: &Path) -> io::Result<Jar> {
        // SAFETY: the mapping is only read, and like any JVM we rely on a jar not being rewritten while it is in use.
        let bytes = unsafe { Mmap::map(&File::open(path)?) }?;
        ZipArchive::from_slice(bytes).map(Jar).map_err(io::Error::other)
    }

    /// A jar that lay within another.
    pub(crate) fn from_bytes(bytes: &[u8]) -> io::Result<Jar> {
        let mut copy = MmapMut::map_anon(bytes.len())?;
        copy.copy_from_slice(bytes);
        ZipArchive::from_slice(copy.make_read_only()?).map(Jar).map_err(io::Error::other)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry> {
        self.0.entries().map_while(Result::ok).map(Entry::from)
    }

    /// The offset of the central directory, which holds the name, size and CRC of every entry.
    pub(crate) fn directory_offset(&self) -> u64 {
        self.0.directory_offset()
    }

    /// The content of the entry `name`, unless it is absent or damaged.
    pub fn read(&self, name: &[u8]) -> Option<Cow<'_, [u8]>> {
        self.find(|own| own == name)
    }

    fn find(&self, wanted: impl Fn(&[u8]) -> bool) -> Option<Cow<'_, [u8]>> {
        let mut entries = self.0.entries().map_while(Result::ok);
        self.content(&entries.find(|entry| wanted(entry.file_path().as_bytes()))?.into())
    }

    pub(crate) fn content(&self, entry: &Entry) -> Option<Cow<'_, [u8]>> {
        let data = self.0.get_entry(entry.place).ok()?.data();
        let size = entry.place.uncompressed_size_hint().min(i32::MAX as u64) as usize;
        match entry.method {
            CompressionMethod::STORE => Some(data.into()),
            CompressionMethod::DEFLATE => carafe_classfile::inflate(data, size, false).map(Cow::Owned),
            _ => None,
        }
    }

    /// The main section of the manifest, which is empty if there is none.
    pub fn manifest(&self) -> Manifest {
        Manifest::parse(&self.find(|own| own.eq_ignore_ascii_case(b"META-INF/MANIFEST.MF")).unwrap_or_default())
    }
}

/// The lines of a manifest's main section.
#[derive(Default)]
pub struct Manifest(Vec<Vec<u8>>);

impl Manifest {
    /// A line may be folded in the middle of a character, so lines are joined before they are decoded. Like the class
    /// library, this ignores a last line that has no end.
    fn parse(text: &[u8]) -> Manifest {
        let text = &text[..text.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(0)];
        let mut lines: Vec<Vec<u8>> = Vec::new();
        let unfolded = text.split(|&byte| byte == b'\n');
        for line in unfolded.flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r')) {
            match (line, lines.last_mut()) {
                ([], _) => break,
                ([b' ', rest @ ..], Some(last)) => last.extend(rest),
                _ => lines.push(line.to_vec()),
            }
        }
        Manifest(lines)
    }

    /// Whether each line is a name, a colon, a space and a value.
    pub fn is_well_formed(&self) -> bool {
        self.0.iter().all(|line| {
            let name = line.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)).count();
            name > 0 && line[name..].starts_with(b": ")
        })
    }

    /// The value of an attribute.
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.iter().rev().find_map(|line| {
            let line = String::from_utf8_lossy(line);
            let (key, value) = line.split_once(": ")?;
            key.eq_ignore_ascii_case(name).then(|| value.trim().to_owned())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Manifest;

    #[test]
    fn folded_lines_are_joined_and_later_sections_ignored() {
        let manifest =
            Manifest::parse(b"Version: 1\r\nclass-path: a.jar l\r\n ib/b.jar\r\n\r\nName: x\r\nOther: y\r\n");
        assert_eq!(manifest.get("Class-Path").unwrap(), "a.jar lib/b.jar");
        assert_eq!(manifest.get("Other"), None);
        assert_eq!(Manifest::parse(b"Version: 1\nOther: y").get("Other"), None);
    }
}
