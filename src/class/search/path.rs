//! An index of the elements that a `URLClassPath` has opened so far.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{Ordering, fence};

use carafe_heap::Ref;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::jar::{self, OpenJar, Stored};
use crate::meta::{Class, Loader};
use crate::offset;
use crate::runtime::{objects, strings};

#[derive(Default)]
pub struct ClassPath {
    /// For each element that has been indexed, its jar if it is one.
    jars: Vec<Option<OpenJar>>,
    folders: Vec<(u32, PathBuf)>,
    /// By the hash of a class's name: the first jar that has it, and where, unless only the library may read it.
    classes: FxHashMap<u64, (u32, Option<Stored>)>,
    /// Whether the next element is of a kind that can't be indexed, so that nothing after it can be either.
    is_blocked: bool,
}

/// Where a class file is.
pub enum Place {
    Jar(OpenJar, Stored),
    File(PathBuf),
}

impl Place {
    pub fn read(self, name: &[u8]) -> Option<Cow<'static, [u8]>> {
        match self {
            Place::Jar(jar, stored) => jar.read(stored, name),
            Place::File(path) => std::fs::read(path).ok().map(Cow::Owned),
        }
    }
}

impl ClassPath {
    /// The number of the first element of `path` that has the class `name`, and its place there. None if that is unknown.
    pub fn find(&mut self, path: Ref, name: &[u8]) -> Option<(u32, Place)> {
        if path.is_null() || path.get(offset!("jdk/internal/loader/URLClassPath", "closed")) {
            return None;
        }
        self.catch_up(path.get(offset!("jdk/internal/loader/URLClassPath", "loaders")));
        let archived = self.classes.get(&xxh3_64(name)).copied();
        for (number, folder) in self.folders.iter().take_while(|folder| archived.is_none_or(|jar| folder.0 < jar.0)) {
            // Other names depend on the locale, or could lead out of the folder.
            if !name.is_ascii() || name.starts_with(b"/") {
                return None;
            }
            let file = folder.join(OsStr::from_bytes(&[name, jar::SUFFIX].concat()));
            if file.exists() {
                return Some((*number, Place::File(file)));
            }
        }
        let (number, stored) = archived?;
        Some((number, Place::Jar(self.jars[number as usize]?, stored?)))
    }

    /// Indexes the elements that have been added to `list`. It only ever grows, so it can be read without its lock.
    fn catch_up(&mut self, list: Ref) {
        let elements: &[Ref] = objects::elements(list.get(offset!("java/util/ArrayList", "elementData")));
        while let Some(&element) = elements.get(self.jars.len()).filter(|next| !next.is_null() && !self.is_blocked) {
            fence(Ordering::Acquire);
            let class = Class::of(element);
            let added = match class.name.bytes() {
                _ if class.loader != Loader::boot() => None,
                b"jdk/internal/loader/URLClassPath$JarLoader" => self.add_jar(element),
                b"jdk/internal/loader/URLClassPath$FileLoader" => self.add_folder(element),
                _ => None,
            };
            self.is_blocked = added.is_none();
        }
    }

    fn add_folder(&mut self, loader: Ref) -> Option<()> {
        let file: Ref = loader.get(offset!("jdk/internal/loader/URLClassPath$FileLoader", "dir"));
        let path = Some(strings::to_text(file.get(offset!("java/io/File", "path")))).filter(|path| path.is_ascii())?;
        self.folders.push((self.jars.len() as u32, Path::new(&path).into()));
        self.jars.push(None);
        Some(())
    }

    fn add_jar(&mut self, loader: Ref) -> Option<()> {
        let (jar, directory) = OpenJar::of(loader.get(offset!("jdk/internal/loader/URLClassPath$JarLoader", "jar")))?;
        let number = self.jars.len() as u32;
        self.jars.push((!directory.is_signed).then_some(jar));
        self.classes.reserve(directory.count);
        for (name, stored) in directory.classes() {
            match self.classes.entry(xxh3_64(name)) {
                Entry::Vacant(place) => _ = place.insert((number, stored)),
                // The library chooses among a jar's entries for one class.
                Entry::Occupied(mut place) if place.get().0 == number => place.get_mut().1 = None,
                Entry::Occupied(_) => {}
            }
        }
        Some(())
    }
}
