//! What Linux's `perf` makes of a run.

use std::path::Path;

use crate::program;
use crate::support::{self, CARAFE, carafe, run};

/// Runs `perf` in `folder`, and gives what it prints.
fn perf(folder: &Path, arguments: &str) -> String {
    let mut perf = support::isolated("perf");
    perf.current_dir(folder).envs([("HOME", folder), ("JITDUMPDIR", folder)]);
    run(perf.args(arguments.split(' '))).succeeds().stdout
}

/// Records `Spin` in a new folder, or says why this machine cannot.
fn record(training: Option<&str>, flags: &str, calls: u32) -> Option<tempfile::TempDir> {
    const RECORD: &str = "record -q -o perf.data -g -k mono -e cpu-clock:u -F 999";
    let work = tempfile::tempdir().unwrap();
    let probe = support::isolated("perf").current_dir(&work).args(RECORD.split(' ')).args(["-N", "true"]).output();
    if !probe.as_ref().is_ok_and(|probe| probe.status.success()) {
        assert!(std::env::var_os("CARAFE_TEST_PERF").is_none(), "perf cannot record: {probe:?}");
        eprintln!("Skipped, as perf cannot record: {probe:?}");
        return None;
    }
    std::fs::copy(program("Spin"), work.path().join("spin.jar")).unwrap();
    std::os::unix::fs::symlink(*CARAFE, work.path().join("carafe")).unwrap();
    if let Some(flags) = training {
        run(carafe().current_dir(&work).args(flags.split(' ')).args(["-cp", "spin.jar", "Spin", "3000"])).succeeds();
    }
    perf(work.path(), &format!("{RECORD} -N ./carafe -XX:-BuildBaseArchive {flags} -cp spin.jar Spin {calls}"));
    Some(work)
}

/// Checks that the commonest stack has these Java frames, innermost first, and that nearly every sample has a name.
#[track_caller]
fn check_stacks(folder: &Path, expected: &[&str]) {
    let script = perf(folder, "script -F pid,ip,sym");
    let _ = std::fs::remove_file(format!("/tmp/perf-{}.map", script.split_whitespace().next().unwrap()));
    let stacks: Vec<Vec<&str>> =
        script.split_terminator("\n\n").map(|sample| sample.lines().skip(1).collect()).collect();
    let is_expected = |stack: &&Vec<&str>| {
        let java: Vec<_> = stack.iter().filter(|frame| frame.contains("Spin::")).collect();
        let is_whole = stack.iter().any(|frame| frame.contains("carafe::launcher::run"));
        is_whole && java.len() == expected.len() && java.iter().zip(expected).all(|(frame, name)| frame.contains(name))
    };
    let unnamed = stacks.iter().filter(|stack| stack.first().is_none_or(|top| top.contains("[unknown]"))).count();
    let (found, sample) = (stacks.iter().filter(is_expected).count(), &stacks[stacks.len() * 3 / 4]);
    assert!(
        found * 2 > stacks.len() && unnamed * 50 < stacks.len(),
        "{found} and {unnamed} of {}: {sample:#?}",
        stacks.len()
    );
}

#[test]
fn perf_finds_a_compiled_method_with_its_callers() {
    let Some(work) = record(None, "-XX:+PerfMap -XX:-Inline -XX:-UseOnStackReplacement", 40_000) else { return };
    check_stacks(work.path(), &["Spin::hot [full]", "Spin::middle", "Spin::main [interpreted]"]);
}

#[test]
fn perf_finds_an_interpreted_method_with_its_callers() {
    let Some(work) = record(None, "-XX:+PerfMap -Xint", 3_000) else { return };
    check_stacks(work.path(), &["Spin::hot [interpreted]", "Spin::middle [interpreted]", "Spin::main [interpreted]"]);
}

#[test]
fn perf_finds_an_archived_method_with_its_callers() {
    let flags = "-XX:+PerfMap -XX:AOTCache=spin.aot -XX:AOTMode=on -XX:-Inline -XX:TieredStopAtLevel=1";
    let Some(work) = record(Some("-XX:AOTCacheOutput=spin.aot -XX:-Inline"), flags, 20_000) else { return };
    check_stacks(work.path(), &["Spin::hot [archived]", "Spin::middle", "Spin::main"]);
}

#[test]
fn perf_shows_source_lines_from_a_jitdump() {
    let Some(work) = record(None, "-XX:+JitDump", 20_000) else { return };
    perf(work.path(), "inject --jit -i perf.data -o named.data");
    let report =
        perf(work.path(), "report -i named.data --stdio -q --no-children -g none --symbol-filter Spin -s sym,srcline");
    assert!(report.lines().take(2).any(|top| top.contains("Spin.java:5")), "{report}");
}
