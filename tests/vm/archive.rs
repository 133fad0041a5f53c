//! What a start from an archive is spared.

use std::sync::LazyLock;

use super::*;

static TRAINED: LazyLock<tempfile::TempPath> = LazyLock::new(|| {
    let archive = tempfile::TempPath::try_from_path(support::kept("made").join("Tiers.aot")).unwrap();
    let output = format!("-XX:AOTCacheOutput={}", archive.display());
    run(carafe().args([&output, "-cp"]).arg(program("Tiers")).arg("Tiers")).succeeds();
    archive
});

/// The output with the archive, and with none.
fn with_and_without(flags: &[&str]) -> [Output; 2] {
    [format!("-XX:AOTCache={}", TRAINED.display()), "-Xshare:off".into()]
        .map(|mode| run(carafe().args([&mode, "-cp"]).arg(program("Tiers")).args(flags).arg("Tiers")).succeeds())
}

#[test]
fn no_class_is_parsed() {
    let [with, without] = with_and_without(&["-Xlog:aot,class+load"]);
    assert!(with.has_line(&["parsed 0 classes"]) && !with.has_line(&["source: jrt:"]), "{}", with.stdout);
    assert!(without.has_line(&["Tiers source: "]) && !without.has_line(&["parsed 0 classes"]));
}

#[test]
fn an_initialiser_is_skipped() {
    let [with, without] = with_and_without(&["-Xlog:class+init"]);
    let initialises = |output: &Output| output.stdout.lines().any(|line| line.ends_with("Initializing Tiers"));
    assert!(!initialises(&with) && initialises(&without));
    assert_eq!(with.stdout.lines().find(|line| !line.starts_with('[')), Some("3700086"));
}

#[test]
fn archived_code_runs() {
    let [with, without] = with_and_without(&["-Xlog:aot=debug"]);
    assert!(!with.has_line(&["Interpreting Tiers"]) && with.has_line(&["and compiled 0;"]), "{}", with.stdout);
    assert!(without.has_line(&["Interpreting Tiers.main"]));
}
