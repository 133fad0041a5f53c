//! Finding again the class files that a training run's own loaders defined.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::jar::Entry;
use crate::{Jar, content_hash, url_path};

/// How deeply jars may lie within each other: a library in a web application in an enterprise archive.
const DEEPEST: usize = 3;

/// The class files in folders, jars and jars within those.
#[derive(Default)]
pub struct ClassFiles {
    class_path: Vec<PathBuf>,
    /// The file or folder of each source.
    places: HashMap<String, Option<PathBuf>>,
    containers: HashMap<PathBuf, Container>,
}

impl ClassFiles {
    /// `class_path` is searched for the classes whose source names no file.
    pub fn new(class_path: Option<&str>) -> ClassFiles {
        let class_path = class_path.into_iter().flat_map(|path| path.split(':')).map(PathBuf::from).collect();
        ClassFiles { class_path, ..ClassFiles::default() }
    }

    /// A file for the class with the internal `name`, with that `hash` if one is given, from the URL `source`.
    pub fn find(&mut self, source: &str, name: &[u8], hash: Option<u64>) -> Option<Vec<u8>> {
        let place = self.places.entry(source.to_owned()).or_insert_with(|| outermost_file(source));
        let path = format!("{}.class", str::from_utf8(name).ok()?);
        let fits = |bytes: &Vec<u8>| hash.is_none_or(|hash| hash == content_hash(bytes));
        let places = if place.is_some() { place.as_slice() } else { &self.class_path };
        places.iter().find_map(|place| {
            if !self.containers.contains_key(place) {
                self.containers.insert(place.clone(), Container::open(place));
            }
            let container = &self.containers[place];
            if container.jars.is_empty() {
                return std::fs::read(place.join(&path)).ok().filter(fits);
            }
            let entries = container.classes.get(file_name(path.as_bytes()))?;
            let entries = entries.iter().filter(|(_, entry)| entry.name.ends_with(path.as_bytes()));
            entries.filter_map(|(jar, entry)| container.jars[*jar].content(entry)).map(Vec::from).find(fits)
        })
    }
}

/// The file or folder in URLs such as `jar:file:/a.jar!/lib/b.jar!/`, `jar:nested:/a.jar/!lib/b.jar!/` and `war:file:/a.war*/`.
fn outermost_file(url: &str) -> Option<PathBuf> {
    let path =
        url.find(":/").map(|colon| &url[colon + 1..]).filter(|_| url.contains("file:") || url.contains("nested:"))?;
    let end = ["!/", "/!", "*/"].iter().filter_map(|separator| path.find(separator)).min().unwrap_or(path.len());
    url_path(&path[..end]).filter(|path| path.exists())
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// A jar and those within it; for a folder, nothing.
#[derive(Default)]
struct Container {
    jars: Vec<Jar>,
    /// By the last part of the name, since classes may lie under any prefix.
    classes: HashMap<Vec<u8>, Vec<(usize, Entry)>>,
}

impl Container {
    fn open(path: &Path) -> Container {
        let mut container = Container::default();
        Jar::open(path).into_iter().for_each(|jar| container.add(jar, 1));
        container
    }

    fn add(&mut self, jar: Jar, depth: usize) {
        let mut inner = Vec::new();
        for entry in jar.entries() {
            if entry.name.ends_with(b".class") {
                self.classes.entry(file_name(&entry.name).to_vec()).or_default().push((self.jars.len(), entry));
            } else if depth < DEEPEST && [b".jar", b".war"].iter().any(|suffix| entry.name.ends_with(*suffix)) {
                inner.extend(jar.content(&entry).and_then(|bytes| Jar::from_bytes(&bytes).ok()));
            }
        }
        self.jars.push(jar);
        inner.into_iter().for_each(|jar| self.add(jar, depth + 1));
    }
}
