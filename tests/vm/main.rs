//! What a user sees of the `carafe` and `carafectl` commands.

#[path = "../support/mod.rs"]
mod support;

mod agents;
mod archive;
mod archive_use;
mod carafectl;
mod compiler;
mod install;
mod jars;
mod launcher;
mod layers;
mod machine;
mod native;
mod perf;
mod saved_files;

use std::path::PathBuf;
use std::process::Command;

use support::{Output, carafe, hotspot, run};

/// The jar of `programs/NAME.java`.
fn program(name: &str) -> PathBuf {
    support::jar(name, &source(name))
}

fn source(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/vm/programs/{name}.java", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Runs the command that `prepare` describes on both VMs, checks that standard output and the exit status agree, and
/// gives carafe's output.
#[track_caller]
fn same_as_hotspot(prepare: impl Fn(&mut Command) -> &mut Command) -> Output {
    let (expected, actual) = (run(prepare(&mut hotspot())), run(prepare(&mut carafe())));
    for (expected, line) in expected.stdout.lines().zip(actual.stdout.lines()) {
        assert_eq!(line, expected, "{}", actual.stderr);
    }
    assert_eq!((actual.status, &actual.stdout), (expected.status, &expected.stdout), "{}", actual.stderr);
    actual
}
