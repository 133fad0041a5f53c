//! Splitting argument files and option variables into words, and expanding class-path wildcards.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::Exit;

/// The text of the file that `-XX:flag=path` names.
pub fn read_text(flag: &str, path: &str) -> Result<String, Exit> {
    let unreadable = |error| Exit::bad_option(format_args!("Cannot read -XX:{flag}={path}: {error}"));
    Ok(String::from_utf8_lossy_owned(std::fs::read(path).map_err(unreadable)?))
}

/// The lines that are neither blank nor comments.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Splits the text of a variable such as `JAVA_TOOL_OPTIONS`, in which quotes group and nothing escapes.
/// Returns `None` if a quote is not closed.
pub fn split_variable(text: &[u8]) -> Option<Vec<OsString>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    for &byte in text {
        match quote {
            Some(open) if byte == open => quote = None,
            None if byte.is_ascii_whitespace() => words.extend(word.take().map(OsString::from_vec)),
            None if matches!(byte, b'"' | b'\'') => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word.map(OsString::from_vec));
    quote.is_none().then_some(words)
}

/// Splits an `@argfile`. It has `#` comments, and inside quotes, which a line end closes, backslash escapes and
/// continuation lines.
pub fn split_argument_file(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (_, b'\n' | b'\r') | (None, b' ' | b'\t' | b'\x0c') => {
                quote = None;
                words.extend(word.take().map(OsString::from_vec));
            }
            (None, b'#') => {
                word = None;
                while bytes.next_if(|byte| !matches!(byte, b'\n' | b'\r')).is_some() {}
            }
            (None, b'"' | b'\'') => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (Some(open), _) if byte == open => quote = None,
            (Some(_), b'\\') => match bytes.next() {
                Some(b'\n' | b'\r') => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
                escaped => word.get_or_insert_default().extend(escaped.map(unescape)),
            },
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word.map(OsString::from_vec));
    words
}

fn unescape(byte: u8) -> u8 {
    match byte {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'f' => b'\x0c',
        other => other,
    }
}

/// Replaces each `folder/*` in a class path by the folder's jars. They are sorted, so that an archive trained on one
/// file system stays valid on another.
pub fn expand_wildcards(path: &str) -> String {
    let expand = |entry: &str| {
        let folder = entry.strip_suffix('*').filter(|folder| folder.is_empty() || folder.ends_with('/'))?;
        if std::fs::exists(entry).unwrap_or(false) {
            return None;
        }
        let mut jars: Vec<String> = std::fs::read_dir(if folder.is_empty() { "." } else { folder })
            .ok()?
            .filter_map(|file| file.ok()?.file_name().into_string().ok())
            .filter(|name| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':'))
            .map(|name| format!("{folder}{name}"))
            .collect();
        jars.sort();
        (!jars.is_empty()).then(|| jars.join(":"))
    };
    path.split(':').map(|entry| expand(entry).unwrap_or_else(|| entry.to_owned())).collect::<Vec<_>>().join(":")
}
