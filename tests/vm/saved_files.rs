//! Argument files, manifests, jars and paths in the forms that people save them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::support::{self, carafe, run};
use crate::{program, same_as_hotspot};

fn show_jar(manifest: &str, padding: usize) -> Vec<u8> {
    let class = carafe_aot::Jar::open(&program("Show")).unwrap().read(b"Show.class").unwrap().into_owned();
    let entries = [("META-INF/MANIFEST.MF".to_owned(), manifest.into()), ("Show.class".to_owned(), class)];
    support::zip(entries.into_iter().chain((0..padding).map(|number| (format!("pad/{number}"), Vec::new()))))
}

/// Checks a command against HotSpot, and if it succeeds, that it does the same in training and from the archive.
#[track_caller]
fn check(folder: &Path, locale: &str, arguments: &[&str]) -> i32 {
    let plain = same_as_hotspot(|vm| vm.current_dir(folder).env("LANG", locale).args(arguments));
    if plain.status == 0 {
        for flags in [&["-XX:AOTCacheOutput=a.aot", "-XX:AOTContents=heap"], &["-XX:AOTCache=a.aot", "-XX:AOTMode=on"]]
        {
            let output = run(carafe().current_dir(folder).env("LANG", locale).args(flags).args(arguments)).succeeds();
            assert_eq!(output.stdout, plain.stdout, "{flags:?} {arguments:?}");
        }
    }
    plain.status
}

#[test]
fn argument_files_and_manifests_may_have_any_line_ends() {
    let work = tempfile::tempdir().unwrap();
    fs::write(work.path().join("my lib.jar"), show_jar("", 0)).unwrap();
    let options = "\n-cp\n\n\"my lib.jar\"  \n# a comment\n\t-Dx='a \\\n   b'\nShow property:x \"\" 'last'";
    let manifest = "Manifest-Version: 1.0\nMain-Class: Sh\n ow \nClass-Path: missing.jar  my%20lib.jar\n\n\n";
    let forms: [fn(&str) -> String; 5] = [
        str::to_owned,
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| text.trim_end().to_owned(),
        |text| format!("\u{feff}{text}"),
    ];
    for (number, form) in forms.iter().enumerate() {
        fs::write(work.path().join("options"), form(options)).unwrap();
        let jar = support::zip([("META-INF/MANIFEST.MF".to_owned(), form(manifest).into_bytes())]);
        fs::write(work.path().join("app.jar"), jar).unwrap();
        let statuses = [&["@options"][..], &["-jar", "app.jar", "x"]]
            .map(|arguments| same_as_hotspot(|vm| vm.current_dir(&work).args(arguments)).status);
        assert!(number > 2 || statuses == [0, 0]);
    }
}

#[test]
fn a_jar_may_be_zip64_or_follow_a_script() {
    let (work, manifest) = (tempfile::tempdir().unwrap(), "Main-Class: Show\r\n");
    let script = [&b"#!/bin/sh\nexec java -jar \"$0\" \"$@\"\n"[..], &show_jar(manifest, 0)].concat();
    for jar in [show_jar(manifest, 70_000), script] {
        fs::write(work.path().join("app.jar"), jar).unwrap();
        assert_eq!(check(work.path(), "C.UTF-8", &["-jar", "app.jar", "x"]), 0);
    }
}

#[test]
fn paths_may_have_spaces_accents_and_links_or_be_missing() {
    let work = tempfile::tempdir().unwrap();
    fs::create_dir(work.path().join("mes données")).unwrap();
    fs::write(work.path().join("mes données/é 100%.jar"), show_jar("Main-Class: Show\n", 0)).unwrap();
    symlink("mes données/é 100%.jar", work.path().join("link.jar")).unwrap();
    symlink("nowhere", work.path().join("dangling.jar")).unwrap();
    let shown = ["Show", "é", "property:java.class.path"];
    for path in ["missing.jar:none/:dangling.jar:mes données/*", "link.jar"] {
        assert_eq!(check(work.path(), "C.UTF-8", &[&["-cp", path][..], &shown].concat()), 0);
        check(work.path(), "C", &[&["-cp", path][..], &shown].concat());
    }
    check(work.path(), "C", &["-jar", "mes données/é 100%.jar", "x"]);
}
