//! Runs seeded, generated programs in several modes, and compares their output with HotSpot's.
//! `CARAFE_SEEDS=FIRST..END` chooses other seeds than the usual few.

#[path = "../support/mod.rs"]
mod support;

mod initialisers;
mod methods;

use std::ops::Range;
use std::path::Path;

use support::{carafe, hotspot, jar, run};

fn seeds(usual: u64) -> Range<u64> {
    let Ok(text) = std::env::var("CARAFE_SEEDS") else { return 0..usual };
    let (first, end) = text.split_once("..").expect("CARAFE_SEEDS is FIRST..END");
    first.parse().expect("a whole number")..end.parse().expect("a whole number")
}

#[track_caller]
fn assert_prints(expected: &str, jar: &Path, flags: &[&str], args: &[&str]) {
    let output = run(carafe().args(flags).arg("-cp").arg(jar).arg("Main").args(args));
    let difference = expected.lines().zip(output.stdout.lines()).find(|(expected, line)| expected != line);
    assert!(
        output.stdout == expected,
        "{flags:?} -cp {} Main {args:?}: {difference:?}\n{}",
        jar.display(),
        output.stderr
    );
}

#[test]
fn every_tier_computes_what_hotspot_does() {
    for seed in seeds(4) {
        let (jar, work) = (jar("Main", &methods::program(seed)), tempfile::tempdir().unwrap());
        let expected = run(hotspot().args(["-XX:TieredStopAtLevel=1", "-cp"]).arg(&jar).arg("Main")).succeeds().stdout;
        let [train, start] =
            ["Output", ""].map(|end| format!("-XX:AOTCache{end}={}", work.path().join("a.aot").display()));
        let modes: [&[&str]; 8] = [
            &["-Xint"],
            &["-Xcomp"],
            &[],
            &["-Xbatch", "-XX:CompileThreshold=500"],
            &["-Xbatch", "-XX:CompileThreshold=2000", "-XX:+DeoptimizeALot"],
            &["-Xbatch", "-XX:CompileThreshold=1000", "-XX:GCStressInterval=20000"],
            &[&train, "-Xbatch"],
            &[&start, "-XX:AOTMode=on"],
        ];
        modes.into_iter().for_each(|flags| assert_prints(&expected, &jar, flags, &[]));
    }
}

#[test]
fn initialisers_behave_alike_with_an_archive() {
    for seed in seeds(6) {
        let (jar, work) = (jar("Main", &initialisers::program(seed)), tempfile::tempdir().unwrap());
        let [train, start] =
            ["Output", ""].map(|end| format!("-XX:AOTCache{end}={}", work.path().join("a.aot").display()));
        run(carafe().args([&train, "-cp"]).arg(&jar).args(["Main", "0"])).succeeds();
        for (order, input) in
            ["-Dother=1", "-Dother=2", "-Dinput0=7", "-ea", "-Dinput1=3", "-Dother=3"].into_iter().enumerate()
        {
            let order = order.to_string();
            let expected =
                run(hotspot().args([input, "-Xint", "-cp"]).arg(&jar).args(["Main", &order])).succeeds().stdout;
            assert_prints(&expected, &jar, &[&start, "-XX:AOTMode=on", input], &[&order]);
        }
    }
}
