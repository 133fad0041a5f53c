//! Finding the JDK whose class library the VM runs.

use std::env::var_os;
use std::path::{Path, PathBuf};

use super::Exit;

/// The release of the JDK that the VM is written for.
const FEATURE_RELEASE: &str = "25";
const ADVICE: &str = "Install an OpenJDK 25, and set CARAFE_JDK to the folder that holds its lib/modules.";

/// An installed JDK, JRE or `jlink` image of the right release.
#[derive(Clone, Debug)]
pub struct Jdk {
    /// The folder that holds `lib/modules`, with no symbolic link in it.
    pub home: PathBuf,
    /// The text of its `release` file.
    pub release: String,
    /// Its version, such as `25.0.2`.
    pub version: String,
    /// Its version with the build, such as `25.0.2+10-LTS`.
    pub runtime_version: String,
}

impl Jdk {
    /// Finds the JDK: the one that `CARAFE_JDK` names, or else the first of the right release in `JAVA_HOME` and the
    /// usual places.
    pub fn find() -> Result<Jdk, Exit> {
        if let Some(home) = variable("CARAFE_JDK") {
            let unusable =
                |why| Exit::error(format!("Error: CARAFE_JDK is {}, which {why}.\n{ADVICE}", home.display()));
            return Jdk::at(&home).map_err(unusable);
        }
        let java_home = variable("JAVA_HOME");
        let mut passed_over = Vec::new();
        for home in java_home.iter().cloned().chain(usual_places()) {
            match Jdk::at(&home) {
                Ok(jdk) => return Ok(jdk),
                Err(_) if passed_over.iter().any(|(earlier, _)| *earlier == home) => {}
                Err(why) => passed_over.push((home, why)),
            }
        }
        let mut message = format!("Error: no JDK {FEATURE_RELEASE} found.\n");
        for (home, why) in passed_over {
            if java_home.as_ref() == Some(&home) {
                message += &format!("JAVA_HOME is {}, which {why}.\n", home.display());
            } else if !home.is_symlink() && home.join("release").exists() {
                message += &format!("{} {why}.\n", home.display());
            }
        }
        Err(Exit::error(message + ADVICE))
    }

    /// The JDK in `home`, or the end of a sentence that says why it cannot be used.
    pub fn at(home: &Path) -> Result<Jdk, String> {
        let home = home.canonicalize().map_err(|_| "does not exist")?;
        let release =
            std::fs::read_to_string(home.join("release")).map_err(|_| "is not a JDK: it has no release file")?;
        let field =
            |key: &str| release.lines().find_map(|line| Some(line.strip_prefix(key)?.trim_matches('"').to_owned()));
        let version = field("JAVA_VERSION=").ok_or("is not a JDK: its release file names no version")?;
        if version.split(['.', '-', '+']).next() != Some(FEATURE_RELEASE) {
            return Err(format!("is JDK {version}; carafe needs JDK {FEATURE_RELEASE}"));
        }
        let runtime_version = field("JAVA_RUNTIME_VERSION=").unwrap_or_else(|| version.clone());
        Ok(Jdk { home, release, version, runtime_version })
    }

    /// The folder of native libraries.
    pub fn lib(&self) -> PathBuf {
        self.home.join("lib")
    }

    /// The module image.
    pub fn modules(&self) -> PathBuf {
        self.home.join("lib/modules")
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Where JDKs are installed, most likely first. A folder is listed only when the places before it have failed.
fn usual_places() -> impl Iterator<Item = PathBuf> {
    let in_home = |path| variable("HOME").map(|home| home.join(path));
    let data = variable("XDG_DATA_HOME").or_else(|| in_home(".local/share"));
    let prefixes = [data.map(|data| data.join("carafe/jdk")), variable("CONDA_PREFIX")];
    let on_path =
        std::iter::once_with(|| std::env::split_paths(&var_os("PATH").unwrap_or_default()).collect::<Vec<_>>())
            .flatten()
            .filter_map(|folder| Some(folder.join("java").canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let collections =
        ["/usr/lib/jvm", "/usr/lib64/jvm", "/usr/java", "/opt/java", "/opt"].map(|path| Some(path.into()));
    let sdkman = variable("SDKMAN_DIR").or_else(|| in_home(".sdkman")).map(|root| root.join("candidates/java"));
    let listed = collections.into_iter().chain([sdkman, in_home(".jdks")]).flatten();
    prefixes.into_iter().flatten().map(|prefix| prefix.join("lib/jvm")).chain(listed.flat_map(homes_in)).chain(on_path)
}

/// The folders in `collection` that may be JDKs, latest name first. A conda prefix keeps its JDK in `lib/jvm`.
fn homes_in(collection: PathBuf) -> impl Iterator<Item = PathBuf> {
    let mut folders: Vec<_> = collection.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    folders.sort();
    folders.into_iter().rev().flat_map(|folder| [folder.clone(), folder.join("lib/jvm")])
}
