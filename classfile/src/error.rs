//! Why a class file was refused.

use std::borrow::Cow;

/// The `LinkageError` that a refusal becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// `java.lang.ClassFormatError`.
    ClassFormat,
    /// `java.lang.UnsupportedClassVersionError`.
    UnsupportedVersion,
    /// `java.lang.NoClassDefFoundError`: the file describes a module (JVMS 5.3.5).
    NotAClass,
}

/// A class file that is malformed (JVMS 4.8) or of a version that can't be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub kind: ErrorKind,
    detail: Cow<'static, str>,
}

impl Error {
    pub(crate) const TRUNCATED: Error =
        Error { kind: ErrorKind::ClassFormat, detail: Cow::Borrowed("Truncated class file") };

    #[cold]
    pub(crate) fn format(detail: impl Into<Cow<'static, str>>) -> Error {
        Error { kind: ErrorKind::ClassFormat, detail: detail.into() }
    }

    #[cold]
    pub(crate) fn version(detail: String) -> Error {
        Error { kind: ErrorKind::UnsupportedVersion, detail: detail.into() }
    }

    #[cold]
    pub(crate) fn module() -> Error {
        Error { kind: ErrorKind::NotAClass, detail: "is not a class because access_flag ACC_MODULE is set".into() }
    }

    /// The internal name of the Java error's class.
    pub fn java_class(&self) -> &'static str {
        match self.kind {
            ErrorKind::ClassFormat => "java/lang/ClassFormatError",
            ErrorKind::UnsupportedVersion => "java/lang/UnsupportedClassVersionError",
            ErrorKind::NotAClass => "java/lang/NoClassDefFoundError",
        }
    }

    /// The Java error's message, for a class that was expected to be called `name`.
    pub fn message(&self, name: &str) -> String {
        match self.kind {
            _ if *self == Error::TRUNCATED => self.detail.to_string(),
            ErrorKind::ClassFormat => format!("{} in class file {name}", self.detail),
            ErrorKind::UnsupportedVersion | ErrorKind::NotAClass => format!("{name} {}", self.detail),
        }
    }
}
