//! The direction of imports among the root package's modules.

use std::path::Path;

use regex_lite::Regex;

use crate::support::files_in;

/// Each of these imports only those before it.
const FOUNDATION: [&str; 7] = ["clock", "log", "phases", "meta", "options", "vm", "machine"];

#[test]
fn the_foundation_knows_nothing_above_it_and_nothing_knows_the_launcher() {
    let files = files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let module_of = |file: &str| file.split(['/', '.']).next().unwrap().to_owned();
    let modules: Vec<_> = files.iter().map(|(file, _)| module_of(file)).collect();
    let rank = |module: &str| match module {
        "launcher" => usize::MAX,
        _ => FOUNDATION.iter().position(|&own| own == module).unwrap_or(FOUNDATION.len()),
    };
    let import = Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    let mut seen = 0;
    for (file, text) in files.iter().filter(|(file, _)| file.ends_with(".rs")) {
        let text = str::from_utf8(text).unwrap();
        let names = import.captures_iter(text).flat_map(|found| found.get(1).unwrap().as_str().split(['{', '}', ',']));
        for name in names.map(str::trim).filter(|name| modules.iter().any(|module| module == name)) {
            assert!(rank(name) <= rank(&module_of(file)), "src/{file} imports {name}");
            seen += 1;
        }
    }
    assert!(seen > files.len());
}
