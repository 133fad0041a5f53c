//! Any text is accepted or refused, as a command line, as an argument file and as a variable of options.

#![no_main]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use carafe::options::Options;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Options name files to read, and a path could lead to a device that never ends.
    let bytes: Vec<u8> = bytes.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
    let words = bytes.split(|&byte| byte == b' ').map(|word| OsString::from_vec(word.to_vec()));
    let _ = Options::parse(words.collect(), &|_| None);

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &bytes).unwrap();
    let _ = Options::parse(vec![format!("@{}", file.path().display()).into()], &|_| None);
    let _ = Options::parse(vec!["Main".into()], &|_| Some(OsString::from_vec(bytes.clone())));
});
