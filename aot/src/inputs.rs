//! What an archive was made from, and whether a run still has the same.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::fingerprint::Fingerprint;
use crate::wire::stored;
use crate::{Jar, Refusal, build_id, content_hash};

/// Symbolic links and nested folders are followed this far.
const DEPTH_LIMIT: usize = 40;

/// What a run finds its classes in.
#[derive(Clone, Copy, Debug)]
pub struct Environment<'a> {
    /// The text of the JDK's `release` file.
    pub jdk_release: &'a str,
    /// The JDK's `lib/modules`.
    pub jdk_image: &'a Path,
    /// The options that must be the same, as one text.
    pub options: &'a str,
    /// The class path, with wildcards expanded; `None` if there is none.
    pub class_path: Option<&'a str>,
    /// Files and folders that must be the same in place and whole content: the entries of the module path, the
    /// upgrade path, module patches and the appended boot class path.
    pub trees: &'a [PathBuf],
}

impl Environment<'_> {
    pub(crate) fn class_path_entries(&self) -> impl Iterator<Item = &Path> {
        let entries = self.class_path.into_iter().flat_map(|path| path.split(':'));
        entries.map(|entry| Path::new(if entry.is_empty() { "." } else { entry }))
    }
}

stored! {
    /// The build, JDK, options and files that an archive was made from.
    pub struct Inputs {
        build: u64,
        jdk_release: u64,
        jdk_image: Fingerprint,
        options: String,
        class_path: Vec<Named>,
        trees: Vec<Named>,
    }

    struct Named {
        path: PathBuf,
        state: State,
    }

    /// What stood at a path.
    enum State {
        Absent = 0,
        /// A file, and if it is a jar on the class path, the entries of its manifest's `Class-Path`.
        File { fingerprint: Fingerprint, referred: Vec<Named> } = 1,
        /// A folder on the class path, of which only some class files matter.
        Classes { present: Vec<Named>, absent: Vec<Gap> } = 2,
        /// A folder of which everything matters.
        Tree { children: Vec<Named> } = 3,
    }

    /// Class files that a folder must not have. While `top` is absent, so are they all.
    struct Gap {
        top: PathBuf,
        files: Vec<PathBuf>,
    }
}

impl Inputs {
    /// Fingerprints the environment. `classes` are the internal names that the archive answers for on the class path:
    /// the classes archived from it, and any that it relies on being absent.
    pub fn capture<'a>(environment: &Environment, classes: impl IntoIterator<Item = &'a [u8]>) -> io::Result<Inputs> {
        let class_files = classes.into_iter().map(|name| OsString::from_vec([name, b".class"].concat()).into());
        let mut walk = ClassPathWalk { class_files: class_files.collect(), seen: HashSet::new() };
        let entry = |path: &Path| Ok(Named { path: path.to_owned(), state: walk.entry(path)? });
        let tree = |path: &PathBuf| Ok(Named { path: std::path::absolute(path)?, state: whole(path, 0)? });
        Ok(Inputs {
            build: build_id(),
            jdk_release: content_hash(environment.jdk_release.as_bytes()),
            jdk_image: Fingerprint::take(environment.jdk_image)?,
            options: environment.options.to_owned(),
            class_path: environment.class_path_entries().map(entry).collect::<io::Result<_>>()?,
            trees: environment.trees.iter().map(tree).collect::<io::Result<_>>()?,
        })
    }

    /// The class path as it was spelled when the archive was made. A run may have more entries after these.
    pub fn class_path(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.class_path.iter().map(|entry| entry.path.as_path())
    }

    /// The options that the archive was made with.
    pub fn options(&self) -> &str {
        &self.options
    }

    /// Checks that a run in `environment` would find the same classes.
    pub fn check(&self, environment: &Environment) -> Result<(), Refusal> {
        if self.build != build_id() {
            return Err(Refusal::OtherBuild);
        }
        let image = environment.jdk_image;
        if self.jdk_release != content_hash(environment.jdk_release.as_bytes())
            || !image.metadata().is_ok_and(|metadata| self.jdk_image.matches(image, &metadata))
        {
            return Err(Refusal::OtherJdk);
        }
        if self.options != environment.options || self.trees.len() != environment.trees.len() {
            return Err(Refusal::OtherOptions);
        }
        for (tree, path) in self.trees.iter().zip(environment.trees) {
            if std::path::absolute(path)? != tree.path {
                return Err(Refusal::OtherOptions);
            }
            tree.state.check(path)?;
        }
        let mut entries = environment.class_path_entries();
        self.class_path.iter().try_for_each(|entry| {
            entry.state.check(entries.next().ok_or_else(|| Refusal::ShorterClassPath(entry.path.clone()))?)
        })
    }
}

struct ClassPathWalk {
    class_files: Vec<PathBuf>,
    /// The jars whose manifests have been followed.
    seen: HashSet<PathBuf>,
}

impl ClassPathWalk {
    fn entry(&mut self, path: &Path) -> io::Result<State> {
        if !path.is_file() {
            return if path.is_dir() { self.folder(path) } else { Ok(State::Absent) };
        }
        let fingerprint = Fingerprint::take(path)?;
        let mut referred = Vec::new();
        if self.seen.insert(path.canonicalize()?) {
            let list = Jar::open(path).ok().and_then(|jar| jar.manifest().get("Class-Path")).unwrap_or_default();
            for relative in list.split_ascii_whitespace().filter_map(url_path) {
                let state = self.entry(&real_folder(path).join(&relative))?;
                referred.push(Named { path: relative, state });
            }
        }
        Ok(State::File { fingerprint, referred })
    }

    fn folder(&self, folder: &Path) -> io::Result<State> {
        let mut present = Vec::new();
        let mut gaps = BTreeMap::<&Path, Vec<PathBuf>>::new();
        for file in &self.class_files {
            let absent = |part: &&Path| !part.as_os_str().is_empty() && !folder.join(part).exists();
            match file.ancestors().take_while(absent).last() {
                Some(top) => gaps.entry(top).or_default().push(file.clone()),
                None => present.push(Named { path: file.clone(), state: whole(&folder.join(file), 0)? }),
            }
        }
        let absent = gaps.into_iter().map(|(top, files)| Gap { top: top.to_owned(), files }).collect();
        Ok(State::Classes { present, absent })
    }
}

/// The file that an entry of a manifest's `Class-Path` names. The library ignores URLs of other schemes.
pub fn url_path(url: &str) -> Option<PathBuf> {
    let path = match url.split_once(':') {
        Some((scheme, path)) if scheme.eq_ignore_ascii_case("file") => path,
        Some((scheme, _)) if !scheme.contains('/') => return None,
        _ => url,
    };
    let path = path.strip_prefix("//").and_then(|rest| rest.find('/').map(|slash| &rest[slash..])).unwrap_or(path);
    let mut parts = path.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        bytes.push(u8::from_str_radix(part.get(..2)?, 16).ok()?);
        bytes.extend(&part.as_bytes()[2..]);
    }
    Some(OsStr::from_bytes(&bytes).into())
}

/// The folder that really holds `file`, against which its manifest's entries are resolved.
fn real_folder(file: &Path) -> PathBuf {
    let parent = |path: &Path| path.parent().unwrap_or(path).to_owned();
    let targets = std::iter::successors(Some(file.to_owned()), |link| Some(parent(link).join(link.read_link().ok()?)));
    parent(&targets.take(DEPTH_LIMIT).last().unwrap_or_default())
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = folder.read_dir()?.map(|entry| Ok(entry?.file_name().into())).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

fn whole(path: &Path, depth: usize) -> io::Result<State> {
    if path.is_file() {
        Ok(State::File { fingerprint: Fingerprint::take(path)?, referred: Vec::new() })
    } else if !path.is_dir() {
        Ok(State::Absent)
    } else if depth == DEPTH_LIMIT {
        Err(io::Error::other(format!("{} is nested too deeply", path.display())))
    } else {
        let child = |name: PathBuf| Ok(Named { state: whole(&path.join(&name), depth + 1)?, path: name });
        Ok(State::Tree {
            children: children(path)?.into_iter().filter(|name| matters(name)).map(child).collect::<io::Result<_>>()?,
        })
    }
}

/// An archive or record that is kept in a folder of modules is no part of them.
fn matters(name: &Path) -> bool {
    !name.extension().is_some_and(|extension| ["aot", "jsa", "aotconf"].iter().any(|own| extension == *own))
        && !name.as_os_str().as_bytes().starts_with(b".carafe")
}

impl State {
    fn check(&self, path: &Path) -> Result<(), Refusal> {
        let all = |entries: &[Named], folder: &Path| {
            entries.iter().try_for_each(|entry| entry.state.check(&folder.join(&entry.path)))
        };
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file() || metadata.is_dir());
        match (self, metadata) {
            (State::Absent, None) => Ok(()),
            (State::Absent, Some(_)) => Err(Refusal::Appeared(path.to_owned())),
            (State::Classes { present, .. }, None) if present.is_empty() => Ok(()),
            (_, None) => Err(Refusal::Removed(path.to_owned())),
            (State::File { fingerprint, referred }, Some(metadata)) if fingerprint.matches(path, &metadata) => {
                if referred.is_empty() {
                    Ok(())
                } else {
                    all(referred, &real_folder(path))
                }
            }
            (State::Classes { present, absent }, Some(metadata)) if metadata.is_dir() => {
                let suspects = absent.iter().filter(|gap| path.join(&gap.top).exists()).flat_map(|gap| &gap.files);
                match suspects.map(|file| path.join(file)).find(|file| file.exists()) {
                    Some(file) => Err(Refusal::Appeared(file)),
                    None => all(present, path),
                }
            }
            (State::Tree { children: known }, Some(metadata)) if metadata.is_dir() => {
                let is_new = |name: &PathBuf| known.binary_search_by(|child| child.path.cmp(name)).is_err();
                let exists = |name: &PathBuf| path.join(name).exists();
                match children(path)?.into_iter().filter(|name| matters(name)).filter(is_new).find(exists) {
                    Some(name) => Err(Refusal::Appeared(path.join(name))),
                    None => all(known, path),
                }
            }
            _ => Err(Refusal::Changed(path.to_owned())),
        }
    }
}
