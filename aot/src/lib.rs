//! Archive and training-record files: writing, validating and mapping them.
//!
//! This crate knows sections and inputs, but not what is in a section.
//!
//! ```text
//! train:     Record::write
//! assemble:  Record::read -> Inputs::capture -> write
//! start:     Archive::open -> Archive::validate -> Archive::map
//! ```

mod build_id;
pub mod cache;
mod class_files;
mod container;
mod file;
mod fingerprint;
mod inputs;
mod jar;
pub mod record;
mod wire;

pub use build_id::build_id;
pub use class_files::ClassFiles;
pub use container::{Archive, Mapping, Section, SectionData, Trust, write};
pub use fingerprint::content_hash;
pub use inputs::{Environment, Inputs, url_path};
pub use jar::{Jar, Manifest};
pub use record::Record;

use std::path::PathBuf;

/// Why a file is not used. It prints as the end of a sentence about the file.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// There is no such file.
    #[error("it does not exist")]
    Missing,
    /// The system refused to open, read or map it.
    #[error("it cannot be read: {0}")]
    Unreadable(std::io::Error),
    /// It is another kind of file.
    #[error("it is not a carafe {0}")]
    Foreign(&'static str),
    /// It is shorter or longer than it was written.
    #[error("it is damaged: it has {actual} bytes of {expected}")]
    WrongSize {
        /// The size that its header gives.
        expected: u64,
        /// The size that it has.
        actual: u64,
    },
    /// Its bytes are not those that were written.
    #[error("it is damaged: its checksum is wrong")]
    Damaged,
    /// Somebody else could have written it.
    #[error("it belongs to another user, or others may write it")]
    Untrusted,
    /// Another build, or another version of the format, made it.
    #[error("another build of carafe made it")]
    OtherBuild,
    /// It was made for another JDK.
    #[error("it was made for another JDK")]
    OtherJdk,
    /// It was made with options that choose other modules.
    #[error("it was made with other module options")]
    OtherOptions,
    /// The class path has fewer entries than it had.
    #[error("it was made with a longer class path, which had {}", .0.display())]
    ShorterClassPath(PathBuf),
    /// A file differs from the one that stood in its place.
    #[error("{} differs from the file that it was made with", .0.display())]
    Changed(PathBuf),
    /// A file is gone.
    #[error("{} no longer exists", .0.display())]
    Removed(PathBuf),
    /// A file has appeared that could hide an archived class.
    #[error("{} did not exist when it was made", .0.display())]
    Appeared(PathBuf),
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Refusal {
        match error.kind() {
            std::io::ErrorKind::NotFound => Refusal::Missing,
            _ => Refusal::Unreadable(error),
        }
    }
}
