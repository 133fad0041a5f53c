//! The inputs that the user declares with `-XX:AOTInputs`. An archived initialiser may depend on their contents, and runs
//! again when those differ.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use carafe_aot::record::{self, InputKind};

use crate::options::Input;
use crate::vm::vm;

/// This run's declared inputs, with what they hold now. A file is listed under its absolute path too.
pub fn declared() -> Vec<record::Input> {
    let options = &vm().options;
    let each = |input: &Input| match input {
        Input::File(path) => {
            let names = [path.clone(), std::path::absolute(path).unwrap_or_default()];
            names.map(|name| (InputKind::File, name.into_os_string().into_vec())).to_vec()
        }
        Input::Variable(name) => vec![(InputKind::Variable, name.clone().into())],
        Input::Property(name) => vec![(InputKind::Property, name.clone().into())],
    };
    let with_content = |(kind, name): (InputKind, Vec<u8>)| {
        let given = || options.property(str::from_utf8(&name).ok()?).map(Vec::from);
        let content = if kind == InputKind::Property { given() } else { outside_content(kind, &name) };
        Some(record::Input { kind, content: content?, name })
    };
    options.archive.inputs.iter().flat_map(each).filter_map(with_content).collect()
}

/// What a regular file or a variable holds.
pub fn outside_content(kind: InputKind, name: &[u8]) -> Option<Vec<u8>> {
    let name = OsStr::from_bytes(name);
    match kind {
        // The library's newer file classes take a relative path from this property, not from the working folder.
        InputKind::File if vm().options.property("user.dir").is_some() || !Path::new(name).is_file() => None,
        InputKind::File => std::fs::read(name).ok(),
        _ => std::env::var_os(name).map(OsStringExt::into_vec),
    }
}

/// A content's hash, as a step keeps it.
pub fn digest(content: &[u8]) -> [u32; 2] {
    let hash = carafe_aot::content_hash(content);
    [hash as u32, (hash >> 32) as u32]
}
