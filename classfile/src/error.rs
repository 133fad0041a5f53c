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

/// A class file that is malformed (JVMS 4.8) or of a version that can't be run. It is one word, so that results are
/// small; none at all stands for a truncated file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.message("<Unknown>"))]
pub struct Error(Option<Box<(ErrorKind, Cow<'static, str>)>>);

/// In a message, stands for the name of the class. Without it, the name goes at the end.
pub(crate) const CLASS: &str = "\0";

impl Error {
    pub(crate) const TRUNCATED: Error = Error(None);

    #[cold]
    pub(crate) fn format(detail: impl Into<Cow<'static, str>>) -> Error {
        Error(Some(Box::new((ErrorKind::ClassFormat, detail.into()))))
    }

    #[cold]
    pub(crate) fn version(detail: String) -> Error {
        Error(Some(Box::new((ErrorKind::UnsupportedVersion, format!("{CLASS} {detail}").into()))))
    }

    #[cold]
    pub(crate) fn module() -> Error {
        let detail = format!("{CLASS} is not a class because access_flag ACC_MODULE is set");
        Error(Some(Box::new((ErrorKind::NotAClass, detail.into()))))
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.as_ref().map_or(ErrorKind::ClassFormat, |error| error.0)
    }

    /// The internal name of the Java error's class.
    pub fn java_class(&self) -> &'static str {
        match self.kind() {
            ErrorKind::ClassFormat => "java/lang/ClassFormatError",
            ErrorKind::UnsupportedVersion => "java/lang/UnsupportedClassVersionError",
            ErrorKind::NotAClass => "java/lang/NoClassDefFoundError",
        }
    }

    /// The Java error's message, for a class that was expected to be called `name`.
    pub fn message(&self, name: &str) -> String {
        match self.0.as_deref() {
            None => "Truncated class file".into(),
            Some((_, detail)) if detail.contains(CLASS) => detail.replace(CLASS, name),
            Some((_, detail)) => format!("{detail} in class file {name}"),
        }
    }
}
