//! The parts of the VM that need a whole process: interpreting, compiling, and starting from an archive.

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use support::{carafe, run};

const SOURCE: &str = include_str!("Dispatch.java");

/// The number that follows `label` in a log.
fn figure(log: &str, label: &str) -> f64 {
    let rest = log.split_once(label).unwrap_or_else(|| panic!("no {label} in {log}")).1;
    rest.split([' ', ';']).next().unwrap().parse().unwrap()
}

fn interpreter(criterion: &mut Criterion) {
    let jar = support::jar("Dispatch", SOURCE);
    for kind in ["arithmetic", "calls", "fields"] {
        criterion.bench_function(&format!("interpret/{kind}"), |bencher| {
            bencher.iter_custom(|rounds| {
                let output =
                    run(carafe().args(["-Xint", "-cp"]).arg(&jar).args(["Dispatch", kind, &rounds.to_string()]));
                Duration::from_nanos(figure(&output.succeeds().stdout, "ns ") as u64)
            })
        });
    }
}

/// The mean time for one method, over all that a start with no archive compiles.
fn compiler(criterion: &mut Criterion) {
    let jar = support::jar("Dispatch", SOURCE);
    let budgets = [("quick", "-XX:TieredStopAtLevel=1"), ("quick and full", "-XX:TieredStopAtLevel=4")];
    for (name, flag) in budgets {
        let once = |_| {
            let flags = ["-Xshare:off", "-Xbatch", "-XX:CompileThreshold=200", "-Xlog:aot,startuptime", flag, "-cp"];
            let log = run(carafe().args(flags).arg(&jar).args(["Dispatch", "library", "200"])).succeeds().stdout;
            Duration::from_secs_f64(figure(&log, "compilation: ") / 1e3 / figure(&log, "and compiled "))
        };
        criterion.bench_function(&format!("compile/{name}"), |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(once).sum())
        });
    }
}

fn archive(criterion: &mut Criterion) {
    let (jar, work) = (support::jar("Dispatch", SOURCE), tempfile::tempdir().unwrap());
    let start = |flag: &str| {
        let mut command = carafe();
        command.current_dir(&work).args([flag, "-cp"]).arg(&jar).args(["Dispatch", "library", "1"]);
        assert!(command.output().unwrap().status.success());
    };
    start("-XX:AOTCacheOutput=a.aot");
    criterion.bench_function("archive/map and run", |bencher| bencher.iter(|| start("-XX:AOTCache=a.aot")));
    let verify = || carafe_aot::Archive::open(&work.path().join("a.aot"), carafe_aot::Trust::Named)?.verify();
    criterion.bench_function("archive/verify", |bencher| bencher.iter(|| verify().unwrap()));
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_secs(1));
    targets = interpreter, compiler, archive
}
criterion_main!(benches);
