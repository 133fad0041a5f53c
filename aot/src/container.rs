//! The archive file: a header, then sections that are mapped at fixed addresses.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::cache::Stamp;
use crate::file::{self, Format};
use crate::fingerprint::{Stat, hash_range};
use crate::wire::{Wire, stored};
use crate::{Environment, Inputs, Refusal, content_hash};

const FORMAT: Format = Format { name: "archive", magic: *b"carafe\0A", version: 1 };

/// Sections start and end at multiples of the largest page size, in the file and in memory.
const ALIGNMENT: u64 = 64 << 10;

stored! {
    /// How a section gets into memory. Mappings are private, so a write never reaches the file.
    #[derive(Copy)]
    pub enum Mapping {
        /// Mapped for reading.
        ReadOnly = 0,
        /// Mapped, and each page copied when it is first written.
        Writable = 1,
        /// Writable, and copied at once. That is cheaper if most of its pages will be written.
        Copied = 2,
        /// Mapped for reading and executing.
        Executable = 3,
        /// Not mapped: see [`Archive::read`].
        Unmapped = 4,
    }

    /// A section, as the header describes it.
    pub struct Section {
        /// Its name, which is the writer's to choose.
        pub name: String,
        /// Where it is mapped.
        pub address: usize,
        /// Its size in bytes. The rest of its last page is zero.
        pub size: usize,
        /// How it is mapped.
        pub mapping: Mapping,
        /// From the end of the header.
        offset: u64,
        hash: u64,
    }

    struct Header {
        sections: Vec<Section>,
        extra: Vec<u8>,
        inputs: Inputs,
    }
}

/// A section to write.
#[derive(Clone, Copy, Debug)]
pub struct SectionData<'a> {
    /// Its name.
    pub name: &'a str,
    /// Where it is to be mapped: a multiple of 64 KiB.
    pub address: usize,
    /// Its content.
    pub bytes: &'a [u8],
    /// How it is to be mapped.
    pub mapping: Mapping,
}

/// Writes an archive whole, syncs it and renames it to `path`. `extra` comes back with the header, at no further
/// system call. Returns the size of the file.
pub fn write(path: &Path, inputs: &Inputs, sections: &[SectionData], extra: &[u8]) -> io::Result<u64> {
    let mut header = Header { sections: Vec::new(), extra: extra.to_vec(), inputs: inputs.clone() };
    let mut offset = 0;
    for &SectionData { name, address, bytes, mapping } in sections {
        assert!((address as u64).is_multiple_of(ALIGNMENT), "section {name} is not aligned");
        let (size, hash) = (bytes.len(), content_hash(bytes));
        header.sections.push(Section { name: name.to_owned(), address, size, mapping, offset, hash });
        offset += (size as u64).next_multiple_of(ALIGNMENT);
    }
    let mut body = Vec::new();
    header.put(&mut body);
    let first = ((Format::PREAMBLE_SIZE + body.len()) as u64).next_multiple_of(ALIGNMENT);
    let file = file::replace(path, |file| {
        file.set_len(first + offset)?;
        file.write_all_at(&FORMAT.seal(&body, first + offset), 0)?;
        header.sections.iter().zip(sections).try_for_each(|(at, data)| file.write_all_at(data.bytes, first + at.offset))
    })?;
    if let Some(stamp) = Stamp::of(&Stat::of(&file.metadata()?), content_hash(&body)) {
        stamp.leave();
    }
    Ok(first + offset)
}

/// Who chose an archive. It is machine code, and so is trusted like an executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// The user named it.
    Named,
    /// The VM found it, so it must belong to the user or root and be writable by no one else.
    Found,
}

/// An open archive, whose header is intact.
#[derive(Debug)]
pub struct Archive {
    file: File,
    metadata: std::fs::Metadata,
    header: Header,
    /// The hash of the header, which holds the hash of each section.
    checksum: u64,
    /// The offset of the first section.
    first: u64,
}

impl Archive {
    /// Opens an archive and reads its header.
    pub fn open(path: &Path, trust: Trust) -> Result<Archive, Refusal> {
        // Opening a pipe would otherwise wait for a writer.
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(Refusal::Foreign(FORMAT.name));
        }
        // SAFETY: `geteuid` has no precondition.
        let is_own = || metadata.uid() == 0 || metadata.uid() == unsafe { libc::geteuid() };
        if trust == Trust::Found && (metadata.mode() & 0o022 != 0 || !is_own()) {
            return Err(Refusal::Untrusted);
        }
        let mut start = vec![0; metadata.len().min(2048) as usize];
        file.read_exact_at(&mut start, 0)?;
        let preamble = FORMAT.preamble(&start, metadata.len())?;
        if preamble.end() > start.len() {
            start.resize(preamble.end(), 0);
            file.read_exact_at(&mut start, 0)?;
        }
        let header: Header = preamble.body(&start)?;
        let first = (preamble.end() as u64).next_multiple_of(ALIGNMENT);
        let end = |section: &Section| first.checked_add(section.offset)?.checked_add(section.size as u64);
        if !header.sections.iter().all(|section| end(section).is_some_and(|end| end <= preamble.file_size)) {
            return Err(Refusal::Damaged);
        }
        Ok(Archive { file, metadata, header, checksum: preamble.body_hash, first })
    }

    /// Checks that the archive suits a run in `environment`, and that it is intact.
    pub fn validate(&self, environment: &Environment) -> Result<(), Refusal> {
        self.header.inputs.check(environment)?;
        let stamp = Stamp::of(&Stat::of(&self.metadata), self.checksum);
        if !stamp.as_ref().is_some_and(Stamp::exists) {
            self.verify()?;
            stamp.inspect(|stamp| stamp.leave());
        }
        Ok(())
    }

    /// Compares each section with its checksum, and the padding after it with zeros.
    pub fn verify(&self) -> Result<(), Refusal> {
        for section in self.sections() {
            let start = self.first + section.offset;
            let end = start + section.size as u64;
            let mut padding = vec![0; (end.next_multiple_of(ALIGNMENT) - end) as usize];
            self.file.read_exact_at(&mut padding, end)?;
            if hash_range(&self.file, start..end)? != section.hash
                || padding.iter().fold(0, |all, byte| all | byte) != 0
            {
                return Err(Refusal::Damaged);
            }
        }
        Ok(())
    }

    /// What the archive was made from.
    pub fn inputs(&self) -> &Inputs {
        &self.header.inputs
    }

    /// The bytes that the writer put in the header.
    pub fn extra(&self) -> &[u8] {
        &self.header.extra
    }

    /// The sections, in the order in which they were written.
    pub fn sections(&self) -> &[Section] {
        &self.header.sections
    }

    /// The section called `name`.
    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections().iter().find(|section| section.name == name)
    }

    /// A copy of a section's bytes.
    pub fn read(&self, section: &Section) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; section.size];
        self.file.read_exact_at(&mut bytes, self.first + section.offset)?;
        Ok(bytes)
    }

    /// Puts a section at its address. The mapping outlives the archive.
    ///
    /// # Safety
    ///
    /// The caller must own the section's pages, and nothing may refer to what they held.
    pub unsafe fn map(&self, section: &Section) -> io::Result<()> {
        let (protection, flags) = match section.mapping {
            _ if section.size == 0 => return Ok(()),
            Mapping::Unmapped => return Ok(()),
            Mapping::ReadOnly => (libc::PROT_READ, 0),
            Mapping::Writable => (libc::PROT_READ | libc::PROT_WRITE, 0),
            Mapping::Copied => (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_POPULATE),
            Mapping::Executable => (libc::PROT_READ | libc::PROT_EXEC, 0),
        };
        let address = section.address as *mut u8;
        let offset = self.first + section.offset;
        let place = |protection, flags, file, offset| {
            let flags = flags | libc::MAP_PRIVATE | libc::MAP_FIXED;
            // SAFETY: the caller owns these pages.
            let mapped = unsafe { libc::mmap(address.cast(), section.size, protection, flags, file, offset) };
            if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
        };
        match place(protection, flags, self.file.as_raw_fd(), offset as i64) {
            // A file system mounted `noexec` refuses executable mappings, but not a copy.
            Err(error) if section.mapping == Mapping::Executable && error.raw_os_error() == Some(libc::EPERM) => {
                place(libc::PROT_READ | libc::PROT_WRITE, libc::MAP_ANONYMOUS, -1, 0)?;
                // SAFETY: the pages were just mapped for writing, and nothing else refers to them.
                unsafe {
                    self.file.read_exact_at(std::slice::from_raw_parts_mut(address, section.size), offset)?;
                    region::protect(address, section.size, region::Protection::READ_EXECUTE).map_err(io::Error::other)
                }
            }
            result => result,
        }
    }
}
