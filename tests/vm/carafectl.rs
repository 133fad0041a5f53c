//! The `carafectl` command.

use std::process::Command;

use crate::support::{self, run};
use crate::{program, source};

fn carafectl() -> Command {
    support::isolated(env!("CARGO_BIN_EXE_carafectl"))
}

fn compare(options: &str, arguments: &[&str]) -> support::Output {
    let mut command = carafectl();
    command.args(["compare", "--runs", "1"]).args(options.split(' ')).args(["--", "-cp"]).arg(program("Show"));
    run(command.arg("Show").args(arguments))
}

#[test]
fn compare_reports_each_mode_and_where_the_time_went() {
    let output = compare("--modes interpreter,hotspot", &["x"]).succeeds();
    assert!(output.has_line(&["interpreter", "█", "×"]) && output.has_line(&["hotspot", "1.00×"]), "{output:?}");
    assert!(output.has_line(&["boot", "loading", "initialisers", "compilation", "collection"]));
}

#[test]
fn compare_flags_a_mode_that_differs_fails_or_hangs() {
    let differing = compare("--modes jit,hotspot", &["property:java.vm.name"]);
    assert!(differing.status == 1 && differing.has_line(&["jit: its output differs from that of hotspot"]));
    assert!(compare("--modes jit", &["throw:oops"]).has_line(&["jit: it exits with 1", "oops"]));
    assert!(compare("--modes jit --timeout 1", &["signal:CONT"]).has_line(&["jit: it was stopped after 1s"]));
}

#[test]
fn compare_stops_a_server_once_it_is_ready() {
    assert!(
        compare("--modes jit --ready ^os.name=", &["property:os.name", "signal:CONT"])
            .succeeds()
            .has_line(&["jit", "█"])
    );
}

#[test]
fn the_tools_of_a_home_run_on_carafe() {
    let work = tempfile::tempdir().unwrap();
    let home = work.path().canonicalize().unwrap().join("home");
    run(carafectl().arg("home").arg(&home)).succeeds();
    run(carafectl().arg("home").arg(&home)).fails(1, "not empty");
    std::fs::write(work.path().join("Show.java"), source("Show")).unwrap();
    let tool = |name: &str, arguments: &str| {
        let mut command = support::isolated(home.join("bin").join(name));
        run(command.current_dir(&work).env_remove("CARAFE_JDK").args(arguments.split(' '))).succeeds()
    };
    tool("javac", "-J-Xshare:off -d classes Show.java");
    tool("jar", "-J-Xshare:off cfe app.jar Show -C classes .");
    let output = tool("java", "-Xshare:off -jar app.jar property:java.home property:java.vm.name");
    assert!(output.has_line(&[&format!("java.home={}", home.display())]) && output.has_line(&["carafe OpenJDK"]));
}
