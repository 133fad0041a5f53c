//! An installed carafe, away from the checkout.

use std::fs;
use std::path::Path;

use crate::source;
use crate::support::{self, CARAFE, run};

#[test]
fn the_tarball_trains_and_runs_javac_with_no_home() {
    let work = tempfile::Builder::new().prefix("carafe é ").tempdir().unwrap();
    let mut package = support::isolated(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/package"));
    let made = run(package.arg(work.path()).arg(Path::new(*CARAFE).parent().unwrap())).succeeds().stdout;
    let tarball = made.lines().next().unwrap();
    run(support::isolated("tar").current_dir(&work).args(["-xf", tarball, "--strip-components=1"])).succeeds();
    for file in ["man/man1/carafe.1.gz", "man/man1/carafectl-compare.1.gz", "bash-completion/completions/carafectl"] {
        assert!(work.path().join("share").join(file).metadata().unwrap().len() > 100, "{file}");
    }

    let carafe = |arguments: &str| {
        run(support::isolated(work.path().join("bin/carafe")).current_dir(&work).args(arguments.split(' '))).succeeds()
    };
    let javac = "-m jdk.compiler/com.sun.tools.javac.Main";
    fs::write(work.path().join("Empty.java"), "class Empty {}").unwrap();
    fs::write(work.path().join("Show.java"), source("Show")).unwrap();
    carafe(&format!("-XX:AOTCacheOutput=javac.aot {javac} Empty.java"));
    assert_eq!(carafe(&format!("-XX:AOTCache=javac.aot -XX:AOTMode=on {javac} Show.java")).stderr, "");
    assert_eq!(carafe("InstanceMain").stdout, "instance\n");
}
