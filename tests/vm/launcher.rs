//! The command line, good and bad.

use std::fs;

use crate::support::{self, carafe, run};
use crate::{program, same_as_hotspot, source};

#[test]
fn the_platforms_properties_are_hotspots_in_any_locale() {
    let keys = "user.language user.country user.dir user.home user.name native.encoding sun.jnu.encoding file.encoding \
                stdout.encoding os.name os.arch os.version java.home java.class.path java.library.path java.io.tmpdir \
                sun.boot.library.path sun.java.command sun.arch.data.model java.vm.specification.version mine";
    let arguments: Vec<_> = keys.split_whitespace().map(|key| format!("property:{key}")).collect();
    for locale in ["C", "C.UTF-8", "en_US.UTF-8", "xx_YY.unknown"] {
        same_as_hotspot(|vm| {
            vm.env("LANG", locale)
                .args(["-Dmine=é", "-cp"])
                .arg(program("Show"))
                .args(["Show", "é", ""])
                .args(&arguments)
        })
        .succeeds();
    }
}

#[test]
fn the_exit_status_is_the_programs() {
    let show = |arguments: &[&str]| {
        same_as_hotspot(|vm| vm.args(["-ea", "-cp"]).arg(program("Show")).arg("Show").args(arguments))
    };
    assert_eq!(show(&["hook:bye", "exit:7"]).status, 7);
    assert_eq!(show(&["hook:bye", "signal:TERM"]).status, 143);
    show(&["hook:bye", "throw:oops"]).fails(1, "Exception in thread \"main\" java.lang.IllegalStateException: oops");
    show(&["assert:checked"]).fails(1, "AssertionError: checked");
}

#[test]
fn files_that_cannot_be_opened_get_the_librarys_messages() {
    let paths = ["read:/", "read:/no/such", "read:", "read:/etc/passwd/", "read:/dev/null"];
    same_as_hotspot(|vm| vm.arg("-cp").arg(program("Show")).arg("Show").args(paths)).succeeds();
}

#[test]
fn the_loaded_packages_can_be_listed() {
    same_as_hotspot(|vm| vm.arg("-cp").arg(program("Show")).args(["Show", "packages:java.io"])).succeeds();
}

#[test]
fn a_program_may_be_a_jar_a_source_file_or_an_instance_method() {
    let work = tempfile::tempdir().unwrap();
    fs::copy(program("Show"), work.path().join("lib.jar")).unwrap();
    let manifest = ("META-INF/MANIFEST.MF".to_owned(), b"Main-Class: Show\nClass-Path: lib.jar\n".to_vec());
    fs::write(work.path().join("app.jar"), support::zip([manifest])).unwrap();
    fs::write(work.path().join("Show.java"), source("Show")).unwrap();
    fs::write(work.path().join("options"), "# a comment\n-cp \"./*\"\nShow 'a b'").unwrap();
    for command in ["-jar app.jar x", "Show.java x", "-cp lib.jar InstanceMain", "@options c"] {
        let output = same_as_hotspot(|vm| vm.current_dir(&work).args(command.split(' '))).succeeds();
        assert!(!output.stdout.is_empty());
    }
}

#[test]
fn a_script_starts_from_the_base_archive() {
    let work = tempfile::tempdir().unwrap();
    fs::write(work.path().join("script"), format!("#!java\n{}", source("Show"))).unwrap();
    let script = ["--source 25 -Dmine=1", "script", "property:mine"];
    assert_eq!(same_as_hotspot(|vm| vm.current_dir(&work).args(script)).stdout, "mine=1\n");
    assert!(run(carafe().current_dir(&work).arg("-Xlog:aot").args(script)).succeeds().has_line(&["] Using "]));
}

#[test]
fn flags_decide_what_follows_when_memory_runs_out() {
    let show = |flag: &str| {
        let twice = ["Show", "allocate:99000000", "allocate:99000000"];
        run(carafe().args(["-Xmx16m", flag, "-cp"]).arg(program("Show")).args(twice))
    };
    let output = show("-XX:OnOutOfMemoryError=echo one; test %p = $PPID && echo two").succeeds();
    let lines: Vec<_> = output.stdout.lines().filter(|line| !line.starts_with('#')).collect();
    assert_eq!(lines, ["one", "two", "caught", "caught"]);
    assert_eq!(["Exit", "Crash"].map(|action| show(&format!("-XX:+{action}OnOutOfMemoryError")).status), [3, 134]);
}

#[test]
fn flags_come_from_a_file_and_can_be_printed() {
    let work = tempfile::tempdir().unwrap();
    fs::write(work.path().join("flags"), "+PrintFlagsFinal # all\r\nMaxHeapSize=20m\r\n+PrintCommandLineFlags")
        .unwrap();
    let output = run(carafe().current_dir(&work).args(["-Xmx30m", "-XX:Flags=flags", "-version"])).succeeds();
    assert!(output.has_line(&[" MaxHeapSize ", "= 31457280 ", "{command line}"]));
    assert!(output.has_line(&["-XX:+UseCompressedOops ", "-XX:MaxHeapSize=31457280 "]));
    run(carafe().args(["-XX:+IgnoreUnrecognizedVMOptions", "--no-such=option", "-d64", "-version"])).succeeds();
}

#[test]
fn the_log_of_classes_has_the_archived_ones() {
    let output = run(carafe().args(["-verbose:class", "-cp"]).arg(program("Show")).arg("Show")).succeeds();
    assert!(
        output.has_line(&[" java.lang.Object source: shared objects file"]) && output.has_line(&[" Show source: "])
    );
}

#[test]
fn bad_programs_get_hotspots_message_and_status() {
    let work = tempfile::tempdir().unwrap();
    let jar = carafe_aot::Jar::open(&program("Show")).unwrap();
    let class = jar.read(b"Show.class").unwrap();
    fs::copy(program("Show"), work.path().join("lib.jar")).unwrap();
    fs::write(work.path().join("Show.class"), &class[..class.len() / 2]).unwrap();
    fs::write(work.path().join("Renamed.class"), &class).unwrap();
    fs::write(work.path().join("text.jar"), "not a jar").unwrap();
    let manifest = ("META-INF/MANIFEST.MF".to_owned(), b"Main-Class: Show\nClass-Path:lib.jar\n".to_vec());
    fs::write(work.path().join("manifest.jar"), support::zip([manifest])).unwrap();
    for (command, message) in [
        ("-jar manifest.jar", "a line of its manifest"),
        ("Missing", "Could not find or load main class Missing"),
        ("Show", "ClassFormatError: Truncated class file"),
        ("Renamed", "wrong name"),
        ("-cp lib.jar NoMain", "Main method not found in class NoMain"),
        ("-jar missing.jar", "Unable to access jarfile missing.jar"),
        ("-jar text.jar", "Invalid or corrupt jarfile text.jar"),
        ("-jar lib.jar", "lib.jar"),
        ("-m java.base/Missing", "Could not find or load main class Missing in module java.base"),
        ("-XX:+NoSuchFlag Show", "Unrecognized VM option 'NoSuchFlag'"),
        ("--no-such-option Show", "Unrecognized option: --no-such-option"),
        ("-Xmx1q Show", "Invalid maximum heap size"),
        ("-cp", "-cp requires class path specification"),
    ] {
        same_as_hotspot(|vm| vm.current_dir(&work).args(command.split(' '))).fails(1, message);
    }
    same_as_hotspot(|vm| vm.args(["-m", "no.such.module"]));
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    run(carafe().args(["-agentlib:jdwp=transport=dt_socket", "Show"])).fails(1, "jdwp");
    run(carafe().args(["-XX:StartFlightRecording", "Show"])).fails(1, "Flight Recorder");
}

#[test]
fn a_missing_jdk_is_named() {
    run(carafe().env("CARAFE_JDK", "/no/such/jdk").arg("-version")).fails(1, "/no/such/jdk, which does not exist");
}

#[test]
fn queries_need_no_program() {
    assert!(run(carafe().arg("--version")).succeeds().has_line(&["carafe", "OpenJDK"]));
    assert!(run(carafe().arg("--help")).succeeds().has_line(&["Usage"]));
    assert!(same_as_hotspot(|vm| vm.arg("--list-modules")).has_line(&["java.base@25"]));
    assert!(run(carafe().args(["--describe-module", "java.sql"])).succeeds().has_line(&["exports java.sql"]));
    assert!(run(carafe().args(["-XshowSettings:properties", "-version"])).succeeds().stderr.contains("java.home = "));
}
