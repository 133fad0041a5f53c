//! The JDK's module image, `lib/modules`: a perfect hash table of paths, then the resources.

mod compression;

use std::borrow::Cow;

/// Why an image can't be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImageError {
    #[error("not a module image in this machine's byte order")]
    Magic,
    #[error("module image of unsupported version {0}.{1}")]
    Version(u16, u16),
    #[error("the module image is truncated or damaged")]
    Damaged,
    #[error("the module image uses an unknown compression")]
    Compression,
}

type Word = [u8; 4];

/// A view of an image. Opening one reads only its header.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    bytes: &'a [u8],
    redirects: &'a [Word],
    offsets: &'a [Word],
    locations: &'a [u8],
    strings: &'a [u8],
    resources: &'a [u8],
}

/// One entry of the index. Its path is `/module/parent/base.extension`, where any part may be missing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Location<'a> {
    pub module: &'a [u8],
    pub parent: &'a [u8],
    pub base: &'a [u8],
    pub extension: &'a [u8],
    offset: u64,
    compressed_size: u64,
    size: u64,
}

impl<'a> Location<'a> {
    /// The pieces of the path.
    pub fn path(&self) -> [&'a [u8]; 8] {
        let unless_empty = |part: &[u8], separator: &'static [u8]| if part.is_empty() { &[][..] } else { separator };
        let Location { module, parent, base, extension, .. } = *self;
        let slash = unless_empty(module, b"/");
        [slash, module, slash, parent, unless_empty(parent, b"/"), base, unless_empty(extension, b"."), extension]
    }
}

const MAGIC: u32 = 0xcafe_dada;
const HASH_PRIME: u32 = 0x0100_0193;

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Image<'a>, ImageError> {
        let mut rest = bytes;
        let mut take = |length: usize| rest.split_off(..length).ok_or(ImageError::Damaged);
        let header = take(7 * 4)?.as_chunks::<4>().0;
        let [magic, version, _flags, _count, entries, locations, strings] =
            std::array::from_fn(|at| u32::from_ne_bytes(header[at]));
        if magic != MAGIC {
            return Err(ImageError::Magic);
        }
        if version != 1 << 16 {
            return Err(ImageError::Version((version >> 16) as u16, version as u16));
        }
        let redirects = take(4 * entries as usize)?.as_chunks().0;
        let offsets = take(4 * entries as usize)?.as_chunks().0;
        let (locations, strings) = (take(locations as usize)?, take(strings as usize)?);
        Ok(Image { bytes, redirects, offsets, locations, strings, resources: rest })
    }

    /// The whole file.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The header and the index, which change whenever any resource's name, size or place does.
    pub fn index(&self) -> &'a [u8] {
        &self.bytes[..self.bytes.len() - self.resources.len()]
    }

    /// The resource called `name`, such as `java/lang/Object.class`, in `module`.
    pub fn find(&self, module: &[u8], name: &[u8]) -> Option<Location<'a>> {
        self.find_path(&[b"/", module, b"/", name])
    }

    /// The class file of the class with the internal name `name` in `module`.
    pub fn find_class(&self, module: &[u8], name: &[u8]) -> Option<Location<'a>> {
        self.find_path(&[b"/", module, b"/", name, b".class"])
    }

    /// The module that has classes or resources in `package`, which may be written with slashes or dots.
    pub fn module_of(&self, package: &[u8]) -> Option<&'a [u8]> {
        let dotted: Vec<u8> = package.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        let modules = self.read(&self.find_path(&[b"/packages/", &dotted])?).ok()?;
        let [_, name] = modules.as_chunks::<4>().0.as_chunks().0.iter().find(|[is_empty, _]| *is_empty == [0; 4])?;
        self.string(u32::from_ne_bytes(*name).into())
    }

    /// The contents of a resource, which are borrowed unless the image is compressed.
    pub fn read(&self, location: &Location<'a>) -> Result<Cow<'a, [u8]>, ImageError> {
        let length = if location.compressed_size == 0 { location.size } else { location.compressed_size };
        let stored = self.resources.get(location.offset as usize..).and_then(|rest| rest.get(..length as usize));
        let stored = stored.ok_or(ImageError::Damaged)?;
        if location.compressed_size == 0 { Ok(stored.into()) } else { compression::expand(self, stored) }
    }

    /// Every entry, in no particular order. Those in the modules `modules` and `packages` are directories.
    pub fn locations(&self) -> impl Iterator<Item = Location<'a>> {
        (0..self.offsets.len()).filter_map(|index| self.location(index))
    }

    fn find_path(&self, pieces: &[&[u8]]) -> Option<Location<'a>> {
        let path = || pieces.iter().copied().flatten();
        let bucket = |seed: u32| {
            let hash = path().fold(seed, |hash, &byte| hash.wrapping_mul(HASH_PRIME) ^ u32::from(byte));
            (hash as usize & 0x7fff_ffff).checked_rem(self.redirects.len())
        };
        let index = match i32::from_ne_bytes(self.redirects[bucket(HASH_PRIME)?]) {
            0 => return None,
            index @ ..0 => !index as usize,
            seed => bucket(seed as u32)?,
        };
        self.location(index).filter(|location| location.path().into_iter().flatten().eq(path()))
    }

    fn location(&self, index: usize) -> Option<Location<'a>> {
        let mut rest = self.locations.get(u32::from_ne_bytes(*self.offsets.get(index)?) as usize..)?;
        let mut location = Location::default();
        // Each attribute is a byte with its kind and length, then a big-endian value.
        while let &header @ 8.. = rest.split_off_first()? {
            let value = big_endian(0, rest.split_off(..=usize::from(header & 7))?);
            match header >> 3 {
                1 => location.module = self.string(value)?,
                2 => location.parent = self.string(value)?,
                3 => location.base = self.string(value)?,
                4 => location.extension = self.string(value)?,
                5 => location.offset = value,
                6 => location.compressed_size = value,
                7 => location.size = value,
                _ => {}
            }
        }
        Some(location)
    }

    fn string(&self, offset: u64) -> Option<&'a [u8]> {
        Some(std::ffi::CStr::from_bytes_until_nul(self.strings.get(offset as usize..)?).ok()?.to_bytes())
    }
}

fn big_endian(high: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(high, |value, &byte| value << 8 | u64::from(byte))
}
