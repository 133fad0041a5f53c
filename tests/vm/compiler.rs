//! The tiers, the flags that control and show them, and what each pass does.

use std::process::Command;

use super::*;

const ANSWER: &str = "3700086\n";

fn tiers(flags: &[&str]) -> Output {
    let output = run(carafe().args(["-Xbatch", "-cp"]).arg(program("Tiers")).args(flags).arg("Tiers")).succeeds();
    assert!(output.stdout.contains(ANSWER), "{}", output.stdout);
    output
}

fn compilations(flags: &[&str]) -> Output {
    tiers(&[&["-XX:+PrintCompilation"], flags].concat())
}

#[test]
fn a_hot_method_is_compiled_quickly_and_then_fully() {
    let output = compilations(&[]);
    assert!(output.has_line(&[" 3 ", "Tiers::measure"]) && output.has_line(&["  4       Tiers::measure"]));
}

#[test]
fn a_running_loop_enters_compiled_code() {
    let entered = |flag| tiers(&["-Xlog:deoptimization=debug", flag]).has_line(&["entering Tiers::main at"]);
    assert!(entered("-XX:+UseOnStackReplacement") && !entered("-XX:-UseOnStackReplacement"));
}

#[test]
fn a_small_method_is_inlined_unless_that_is_forbidden() {
    let inlines = |flag| tiers(&["-XX:+PrintInlining", flag]).has_line(&["Tiers$Square::size   inline"]);
    assert!(inlines("-XX:+Inline") && !inlines("-XX:-Inline"));
    assert!(!inlines("-XX:CompileCommand=dontinline,Tiers$Square::size"));
    let forced = ["-XX:+PrintInlining", "-XX:-Inline", "-XX:CompileCommand=inline,Tiers$Square::size"];
    assert!(tiers(&forced).has_line(&["Tiers$Square::size   inline"]));
}

#[test]
fn a_new_receiver_deoptimises() {
    assert!(tiers(&["-Xlog:deoptimization"]).has_line(&["leaves at Tiers::measure", "Class"]));
    assert!(tiers(&["-Xlog:deoptimization", "-XX:+DeoptimizeALot"]).has_line(&["leaves at", "Stress"]));
}

#[test]
fn a_loop_without_a_profile_is_left_to_the_interpreter_until_it_has_one() {
    let flags = ["-Xbatch", "-Xlog:deoptimization", "-XX:+PrintInlining", "-cp"];
    let output = run(carafe().args(flags).arg(program("TwoLoops")).arg("TwoLoops")).succeeds();
    assert!(output.has_line(&["leaves at TwoLoops::work @ 11: Unreached"]), "{}", output.stdout);
    assert!(output.has_line(&["@ 19 TwoLoops$Add::next   inline"]) && output.has_line(&["49504960"]));
}

#[test]
fn flags_choose_the_tiers() {
    assert!(!compilations(&["-Xint"]).has_line(&["Tiers::"]));
    assert!(!compilations(&["-XX:CompileThreshold=100000000"]).has_line(&["Tiers::"]));
    assert!(compilations(&["-Xcomp"]).has_line(&["Tiers::<clinit>"]));
    let quick = compilations(&["-XX:TieredStopAtLevel=1"]);
    assert!(quick.has_line(&["Tiers::measure"]) && !quick.has_line(&["  4       Tiers::"]));
}

#[test]
fn a_command_file_excludes_a_method() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "# a comment\r\nexclude Tiers.measure\r\n").unwrap();
    let output = compilations(&[&format!("-XX:CompileCommandFile={}", file.path().display())]);
    assert!(output.stdout.starts_with("CompileCommand: exclude Tiers.measure bool exclude = true\n"));
    assert!(output.has_line(&["Tiers::main"]) && !output.has_line(&["Tiers::measure", "bytes of code"]));
}

#[test]
fn an_object_is_allocated_only_on_the_rare_path_where_it_escapes() {
    let allocated = |flag| {
        let output =
            run(carafe().args(["-Xbatch", flag, "-cp"]).arg(program("Tiers")).args(["Tiers", "count"])).succeeds();
        output.stdout.strip_suffix(" 999000\n").expect("the last object has escaped").parse::<u64>().unwrap()
    };
    // One call in a thousand lets its 16 bytes escape.
    assert!((16_000..32_000).contains(&allocated("-XX:+DoEscapeAnalysis")));
    assert!(allocated("-XX:-DoEscapeAnalysis") >= 16_000_000);
}

#[test]
fn a_blackhole_keeps_its_argument_and_loses_its_body() {
    let graph = |command: &str| {
        let flags = ["-Xbatch", "-XX:CompileCommand=print,Passes::consumed", command, "-cp"];
        let output = run(carafe().args(flags).arg(program("Passes")).arg("Passes")).succeeds();
        output.stdout[output.stdout.rfind("after sinking").unwrap()..].to_owned()
    };
    let (consumed, inlined) = (graph("-XX:CompileCommand=blackhole,Passes::consume"), graph("-XX:+Inline"));
    assert!(consumed.contains("Mul") && !consumed.contains("Store"), "{consumed}");
    assert!(!inlined.contains("Mul") && inlined.contains("Store"), "{inlined}");
}

#[test]
fn a_call_site_is_inlined_until_it_is_relinked() {
    let command = |vm: &mut Command| _ = vm.arg("-cp").arg(program("Relinked")).arg("Relinked");
    let (mut ours, mut theirs) = (carafe(), support::hotspot());
    command(ours.args(["-Xbatch", "-XX:+PrintInlining", "-Xlog:deoptimization"]));
    command(&mut theirs);
    let output = run(&mut ours).succeeds();
    assert!(output.stdout.contains(&run(&mut theirs).succeeds().stdout));
    assert!(output.has_line(&["Relinked::twice   inline"]) && output.has_line(&["leaves at", ": Relinked"]));
}

#[test]
fn superseded_code_is_freed() {
    let launch = |vm: &mut Command| run(vm.arg("-cp").arg(program("Relinked")).arg("Relinked")).succeeds();
    let flags = ["-Xbatch", "-Xshare:off", "-XX:ReservedCodeCacheSize=256k", "-Xlog:codecache"];
    let output = launch(carafe().args(flags));
    assert!(output.stdout.contains(&launch(&mut support::hotspot()).stdout));
    assert!(
        output.stdout.lines().any(|line| line.contains("freed") && !line.contains("freed 0 ")),
        "{}",
        output.stdout
    );
}

/// `INSTA_UPDATE=always` rewrites the snapshots.
#[test]
fn each_pass_transforms_its_example() {
    let passes = [
        ("building", "building"),
        ("numbering", "numbering"),
        ("escape", "escape analysis"),
        ("meeting", "escape analysis"),
        ("conversion", "if-conversion"),
        ("coarsening", "coarsening"),
        ("counting", "removing loops"),
        ("hoisting", "hoisting"),
        ("boxes", "expanding boxes"),
        ("unrolling", "unrolling"),
    ];
    for (method, pass) in passes {
        let flags = ["-Xbatch", "-XX:-UseOnStackReplacement", "-XX:CompileCommand=exclude,Passes::main"];
        let print = format!("-XX:CompileCommand=print,Passes::{method}");
        let output = run(carafe().args(flags).args([&print, "-cp"]).arg(program("Passes")).arg("Passes")).succeeds();
        let full = &output.stdout[output.stdout.rfind("after building").unwrap()..];
        let graph = full.split("after ").find_map(|part| part.strip_prefix(pass)?.strip_prefix(":\n")).unwrap();
        // Only a weakly ordered processor needs this node.
        let lines: Vec<_> = graph.lines().filter(|&line| line != "  Publish").collect();
        insta::assert_snapshot!(method, lines.join("\n"));
    }
}
