//! The cache folder, which holds base archives, automatic archives and the stamps of verified files.
//! Everything in it can be made again.

use std::fs::{DirBuilder, Metadata};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::fingerprint::Stat;
use crate::{Environment, build_id, content_hash};

/// The bytes of archives that the cache folder keeps.
const CAPACITY: u64 = 2 << 30;

/// Stamps share this many names, so that they never pile up. A stamp that is displaced costs one more verification.
const STAMP_SLOTS: u64 = 1021;

/// The cache folder: `CARAFE_CACHE`, or else `carafe` in the XDG cache. It may not exist yet.
pub fn folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("CARAFE_CACHE").or_else(|| {
        let shared = variable("XDG_CACHE_HOME").filter(|path| path.is_absolute());
        Some(shared.or_else(|| Some(variable("HOME")?.join(".cache")))?.join("carafe"))
    })
}

/// Makes the folder that is to hold `file`, for this user alone.
pub fn create_parent(file: &Path) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))
}

fn file_name(kind: &str, environment: &Environment, more: &[u8]) -> String {
    let key = [environment.jdk_release.as_bytes(), environment.options.as_bytes(), more].join(&0);
    format!("{kind}-{:016x}-{:016x}.aot", build_id(), content_hash(&key))
}

/// Where the base archive for this build, JDK and module options is kept in the cache folder.
pub fn base_archive(environment: &Environment) -> Option<PathBuf> {
    Some(folder()?.join(file_name("base", environment, b"")))
}

/// Where an installation may keep that archive for all its users: `lib/carafe` beside the executable's folder.
pub fn installed_base_archive(environment: &Environment) -> Option<PathBuf> {
    let executable = std::env::current_exe().ok()?;
    Some(executable.parent()?.parent()?.join("lib/carafe").join(file_name("base", environment, b"")))
}

/// Where the automatic archive of `program`, which is a main class, jar or module, is kept.
pub fn automatic_archive(environment: &Environment, program: &str) -> Option<PathBuf> {
    let mut key = program.as_bytes().to_vec();
    for entry in environment.class_path_entries() {
        key.push(0);
        key.extend(std::path::absolute(entry).ok()?.as_os_str().as_encoded_bytes());
    }
    Some(folder()?.join(file_name("auto", environment, &key)))
}

/// The archives that carafe has put in the cache folder, the latest used first.
fn archives() -> Vec<(PathBuf, Metadata)> {
    let is_ours = |name: &str| {
        name.len() == 42 && (name.starts_with("base-") || name.starts_with("auto-")) && name.ends_with(".aot")
    };
    let entries = folder().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let ours = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
    let mut archives: Vec<_> = ours.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))).collect();
    archives.sort_by_key(|(_, file)| std::cmp::Reverse(file.accessed().ok().max(file.modified().ok())));
    archives
}

/// Deletes the archives that other builds left more than a day ago, and the least used beyond the cache's capacity.
pub fn trim() {
    let (own, mut total) = (format!("-{:016x}-", build_id()), 0);
    for (path, file) in archives() {
        let is_old =
            file.modified().ok().and_then(|time| time.elapsed().ok()).is_some_and(|age| age.as_secs() > 86_400);
        let is_stale = is_old && !path.file_name().is_some_and(|name| name.to_string_lossy().contains(&own));
        if is_stale || total > 0 && total + file.len() > CAPACITY {
            let _ = std::fs::remove_file(path);
        } else {
            total += file.len();
        }
    }
}

/// Deletes what carafe has put in the cache folder, and gives the bytes freed.
pub fn clean() -> std::io::Result<u64> {
    let stamps = folder().and_then(|folder| folder.join("verified").read_dir().ok()).into_iter().flatten().flatten();
    stamps.filter(|entry| entry.path().is_symlink()).try_for_each(|entry| std::fs::remove_file(entry.path()))?;
    archives().into_iter().map(|(path, file)| std::fs::remove_file(path).map(|()| file.len())).sum()
}

/// The proof that one exact file has had its checksum verified. It is a symbolic link, which one system call reads.
pub(crate) struct Stamp {
    link: PathBuf,
    text: PathBuf,
}

impl Stamp {
    pub(crate) fn of(stat: &Stat, checksum: u64) -> Option<Stamp> {
        let link = folder()?.join(format!("verified/{}", stat.inode % STAMP_SLOTS));
        Some(Stamp { link, text: format!("{:x}-{checksum:x}", stat.digest()).into() })
    }

    pub(crate) fn exists(&self) -> bool {
        self.link.read_link().is_ok_and(|text| text == self.text)
    }

    /// Without a stamp the next start verifies again, so a failure is not an error.
    pub(crate) fn leave(&self) {
        let _ = create_parent(&self.link);
        let _ = std::fs::remove_file(&self.link);
        let _ = std::os::unix::fs::symlink(&self.text, &self.link);
    }
}
