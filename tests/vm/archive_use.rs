//! Archives as people use them: the workflows, declared inputs, and what may change around an archive.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::*;

const OUTPUT: &str = "{colour=vermilion} [colour=vermilion, colour=vermilion] north fast 1";

/// A folder with the program and its configuration.
fn folder() -> tempfile::TempDir {
    let work = tempfile::tempdir().unwrap();
    fs::copy(program("Configured"), work.path().join("app.jar")).unwrap();
    fs::write(work.path().join("app.properties"), "colour=vermilion\n").unwrap();
    work
}

fn command(work: &Path, flags: &str) -> Command {
    let mut command = carafe();
    command.current_dir(work).env("REGION", "north").args(["-Dmode=fast", "-cp", "app.jar"]);
    command.args(flags.split_whitespace()).arg("Configured");
    command
}

fn trained(flags: &str) -> tempfile::TempDir {
    let work = folder();
    run(&mut command(work.path(), &format!("-XX:AOTCacheOutput=a.aot {flags}"))).succeeds();
    work
}

/// Runs the program, checks its output, and tells whether its classes came from an archive.
fn is_archived(command: &mut Command) -> bool {
    let output = run(command.env("JAVA_TOOL_OPTIONS", "-verbose:class")).succeeds();
    assert!(output.has_line(&[OUTPUT]), "{output:?}");
    !output.has_line(&["Configured source: file:"])
}

fn carafectl(work: &Path, arguments: &str) -> Output {
    let mut command = support::isolated(env!("CARGO_BIN_EXE_carafectl"));
    run(command.current_dir(work).env("CARAFE_CACHE", work.join("cache")).args(arguments.split(' ')))
}

#[test]
fn a_declared_input_is_skipped_until_it_changes() {
    let work = trained("-XX:AOTInputs=file:app.properties,env:REGION,property:mode");
    let start = |flags: &str| run(&mut command(work.path(), &format!("-XX:AOTCache=a.aot -Xlog:class+init {flags}")));
    let output = start("");
    assert!(output.has_line(&[OUTPUT]) && !output.has_line(&["Initializing Configured$"]), "{output:?}");
    assert!(start("-Dmode=slow").has_line(&["north slow"]));
    assert!(run(command(work.path(), "-XX:AOTCache=a.aot").env("REGION", "south")).has_line(&["south fast"]));
    fs::write(work.path().join("app.properties"), "colour=turquoise\n").unwrap();
    assert!(start("").has_line(&["{colour=turquoise} [colour=turquoise, colour=turquoise]"]));
}

#[test]
fn an_undeclared_file_stays_out_and_carafectl_says_why() {
    let work = trained("");
    let bytes = fs::read(work.path().join("a.aot")).unwrap();
    assert!(!bytes.windows(9).any(|window| window == b"vermilion"));
    let why = carafectl(work.path(), "why a.aot Configured$Dependent").succeeds();
    assert!(why.has_line(&["Configured$Dependent is live: it needs Configured$Old"]), "{why:?}");
    assert!(why.has_line(&["Configured$Old is live"]) && why.has_line(&["at java.io.FileInputStream."]), "{why:?}");
    carafectl(work.path(), "why a.aot Absent").fails(1, "Absent is not in the archive");

    let inspect = || serde_json::from_str::<serde_json::Value>(&carafectl(work.path(), "inspect --json a.aot").stdout);
    let summary = inspect().unwrap();
    assert!(summary["problem"].is_null() && summary["initialisers"]["live"].to_string().contains("Configured$Old"));
    assert!(carafectl(work.path(), "inspect a.aot").has_line(&[" 5 ", "app.jar"]));
    fs::copy(program("Show"), work.path().join("app.jar")).unwrap();
    assert!(inspect().unwrap()["problem"].to_string().contains("app.jar"));
}

#[test]
fn an_archive_survives_touching_moving_other_flags_and_read_only_folders() {
    let (work, parent) = (trained(""), tempfile::tempdir().unwrap());
    let moved = parent.path().join("moved");
    fs::rename(work.keep(), &moved).unwrap();
    fs::File::options().write(true).open(moved.join("app.jar")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    fs::set_permissions(&moved, fs::Permissions::from_mode(0o555)).unwrap();
    let mut start = command(&moved, "-XX:AOTCache=a.aot -Xmx40m -Xms20m -Dother=1");
    assert!(is_archived(start.env("HOME", &moved).env("CARAFE_CACHE", "/proc/absent")));
    assert!(run(&mut command(&moved, "-XX:AOTCache=a.aot")).has_line(&["shared false"]));
    assert!(run(&mut command(&moved, "-XX:AOTCache=a.aot -XX:AutoBoxCacheMax=1000")).has_line(&["shared true"]));
    fs::set_permissions(&moved, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn an_archive_is_set_aside_after_damage_or_a_shadowing_class_path() {
    let work = trained("");
    let refusal = |flags: &str| {
        let output = run(&mut command(work.path(), flags)).succeeds();
        assert!(output.has_line(&[OUTPUT]) && output.stderr.lines().count() == 1, "{output:?}");
        output.stderr
    };
    assert!(refusal(&format!("-XX:AOTCache=a.aot -cp {}:app.jar", program("Show").display())).contains("not using"));
    let bytes = fs::read(work.path().join("a.aot")).unwrap();
    for place in (0..8).map(|eighth| bytes.len() * eighth / 8 + 20).chain([bytes.len() - 1]) {
        let mut flipped = bytes.clone();
        flipped[place] ^= 1;
        fs::write(work.path().join(format!("{place}.aot")), flipped).unwrap();
        assert!(refusal(&format!("-XX:AOTCache={place}.aot")).contains("not using"));
    }
}

#[test]
fn each_workflow_gives_an_archive() {
    let work = folder();
    run(hotspot().current_dir(&work).args(["-XX:DumpLoadedClassList=hotspot.list", "-cp", "app.jar", "Configured"]));
    let workflows: [&[&str]; 4] = [
        &["-XX:AOTMode=record -XX:AOTConfiguration=r", "-XX:AOTMode=create -XX:AOTConfiguration=r -XX:AOTCache=a.aot"],
        &[
            "-XX:DumpLoadedClassList=own.list",
            "-Xshare:dump -XX:SharedClassListFile=own.list -XX:SharedArchiveFile=a.aot",
        ],
        &["-Xshare:dump -XX:SharedClassListFile=hotspot.list -XX:SharedArchiveFile=a.aot"],
        &["-XX:ArchiveClassesAtExit=a.aot -XX:AOTContents=classes"],
    ];
    for steps in workflows {
        steps.iter().for_each(|flags| _ = run(&mut command(work.path(), flags)).succeeds());
        let flags = "-XX:+UnlockExperimentalVMOptions -XX:+EnableJVMCI -Xshare:on -XX:SharedArchiveFile=a.aot";
        assert!(is_archived(&mut command(work.path(), flags)), "{steps:?}");
        fs::remove_file(work.path().join("a.aot")).unwrap();
    }
}

#[test]
fn twenty_processes_create_and_use_one_automatic_archive() {
    let work = folder();
    let automatic = || {
        let mut start = command(work.path(), "-XX:+AutoCreateSharedArchive -XX:-BuildBaseArchive");
        is_archived(start.env("CARAFE_CACHE", work.path().join("cache")))
    };
    std::thread::scope(|scope| (0..20).for_each(|_| _ = scope.spawn(automatic)));
    let pause = || std::thread::sleep(std::time::Duration::from_millis(500));
    assert!((0..1200).inspect(|_| pause()).any(|_| automatic()));
    assert!(!carafectl(work.path(), "clean").succeeds().has_line(&["Freed 0 "]));
}

#[test]
fn training_that_ends_by_a_signal_or_a_halt_leaves_its_archive() {
    for (ending, status) in [("signal:TERM", 143), ("signal:INT", 130), ("halt:3", 3)] {
        let work = tempfile::tempdir().unwrap();
        let show = |flag: &str, argument| {
            run(carafe().current_dir(&work).args([flag, "-cp"]).arg(program("Show")).args(["Show", argument]))
        };
        assert_eq!(show("-XX:AOTCacheOutput=a.aot", ending).status, status);
        assert_eq!(show("-XX:AOTCache=a.aot", "x").succeeds().stderr, "");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs qemu-x86_64"]
fn an_older_processor_loses_only_the_code() {
    let work = trained("");
    let mut emulated = support::isolated("qemu-x86_64");
    emulated.current_dir(&work).env("REGION", "north").args(["-cpu", "Nehalem", *support::CARAFE, "-Dmode=fast"]);
    let output =
        run(emulated.args(["-XX:AOTCache=a.aot", "-Xlog:aot=debug", "-cp", "app.jar", "Configured"])).succeeds();
    assert!(
        output.has_line(&[OUTPUT])
            && output.has_line(&["parsed 0"])
            && output.has_line(&["Interpreting Configured.main"])
    );
}

#[test]
#[ignore = "needs 8 GB of memory"]
fn tables_of_two_gigabytes_cost_nothing_until_they_are_read() {
    let source = r#"public class Big {
        static final long[][] TABLES = new long[16][1 << 24];
        static { for (long[] table : TABLES) for (int i = 0; i < table.length; i += 64) table[i] = i * 3L; }
        public static void main(String[] args) throws Exception {
            System.out.println(TABLES[9][6400] + "\n" + java.nio.file.Files.readString(java.nio.file.Path.of("/proc/self/status")));
        }
    }"#;
    let work = tempfile::tempdir().unwrap();
    let big = |flag| {
        run(carafe().current_dir(&work).args([flag, "-Xmx3g", "-cp"]).arg(support::jar("Big", source)).arg("Big"))
    };
    big("-XX:AOTCacheOutput=a.aot").succeeds();
    big("-XX:AOTCache=a.aot").succeeds();
    let output = big("-XX:AOTCache=a.aot").succeeds().stdout;
    let peak = output.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<u64>().ok());
    assert!(output.starts_with("19200\n") && peak.is_some_and(|kilobytes| kilobytes < 200_000), "{output}");
}

#[test]
fn an_assembly_that_cannot_write_leaves_the_old_archive() {
    let work = trained("");
    let mut limited = support::isolated("sh");
    limited.current_dir(&work).args(["-c", r#"ulimit -f 4000; exec "$@""#, "sh", *support::CARAFE]);
    run(limited.args(["-Xint", "-XX:AOTCacheOutput=a.aot", "-cp", "app.jar", "Configured"])).fails(1, "a.aot");
    assert!(is_archived(&mut command(work.path(), "-XX:AOTCache=a.aot")));
    assert_eq!(fs::read_dir(&work).unwrap().count(), 3);
}
