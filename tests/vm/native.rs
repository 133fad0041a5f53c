//! Native code, and the natives behind the management beans.

use std::path::PathBuf;

use crate::support::{self, JDK, Output, carafe, run};
use crate::{program, same_as_hotspot};

const SOURCE: &str = include_str!("programs/natives.c");

/// The library of `natives.c`, for the processor of the VM under test.
pub fn library() -> PathBuf {
    library_by(&std::env::var("CARAFE_TEST_CC").unwrap_or("cc".into()))
}

fn library_by(compiler: &str) -> PathBuf {
    support::cached(&[SOURCE, compiler].concat(), "-libnatives.so", |work| {
        std::fs::write(work.join("natives.c"), SOURCE).unwrap();
        let mut compiler = support::isolated(compiler);
        compiler.current_dir(work).args(["-shared", "-fPIC", "-pthread", "-O1", "natives.c"]);
        for folder in ["include", "include/linux"] {
            compiler.arg("-I").arg(JDK.home.join(folder));
        }
        run(&mut compiler).succeeds();
        std::fs::read(work.join("a.out")).unwrap()
    })
}

#[test]
fn jni_and_foreign_calls_agree_with_hotspot() {
    for mode in ["-Xbatch", "-Xint", "-Xcomp"] {
        let output = same_as_hotspot(|vm| {
            let is_ours = vm.get_program() == *support::CARAFE;
            let (mode, library) = if is_ours { (mode, library()) } else { ("-Xmixed", library_by("cc")) };
            vm.args([mode, "--enable-native-access=ALL-UNNAMED", "-cp"])
                .arg(program("Natives"))
                .arg("Natives")
                .arg(library)
        });
        assert!(output.succeeds().has_line(&["references true, locks true"]));
    }
}

#[test]
fn a_hot_native_gets_a_wrapper() {
    let mut vm = carafe();
    vm.args(["-Xbatch", "-XX:+PrintCompilation", "--enable-native-access=ALL-UNNAMED", "-cp"]).arg(program("Natives"));
    let output = run(vm.arg("Natives").arg(library())).succeeds();
    assert!(["Natives::sum", "Natives::same", "::linkToNative"].iter().all(|name| output.has_line(&[name, "of code"])));
}

#[test]
fn a_fault_in_a_library_is_reported_with_both_stacks() {
    let mut vm = carafe();
    vm.args(["-Dcolour=red", "--enable-native-access=ALL-UNNAMED", "-cp"]).arg(program("Natives")).arg("Natives");
    let Output { status, stderr, .. } = run(vm.arg(library()).arg("crash"));
    let parts =
        ["SIGSEGV at address 0x10", "-Dcolour=red", "at Natives.crash", "at Natives.main", "Java_Natives_crash"];
    assert!(status == 134 && parts.iter().all(|part| stderr.contains(part)), "{status} {stderr}");
}

#[test]
fn hello_opens_no_library() {
    let (work, jar) = (tempfile::tempdir().unwrap(), carafe_aot::Jar::open(&program("Show")).unwrap());
    std::fs::write(work.path().join("Show.class"), jar.read(b"Show.class").unwrap()).unwrap();
    let output = run(carafe().current_dir(&work).args(["-Xlog:library", "Show", "property:os.name"]));
    assert_eq!(output.succeeds().stdout, "os.name=Linux\n");
}

#[test]
fn every_attribute_of_every_bean_can_be_read() {
    same_as_hotspot(|vm| vm.args(["-Xmx64m", "-cp"]).arg(program("Beans")).arg("Beans")).succeeds();
}

#[test]
fn only_native_memory_that_is_left_to_the_collector_causes_collections() {
    let [dropped, closed] = ["dropped", "closed"].map(|way| {
        let output = run(carafe().args(["-Xlog:gc", "-cp"]).arg(program("Buffers")).args(["Buffers", way])).succeeds();
        output.stdout.matches("(Native Allocation)").count()
    });
    assert!(dropped > 4 && closed == 0, "{dropped} and {closed} collections");
}
