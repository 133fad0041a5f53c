//! Compiles Java programs with the JDK's `javac`, and runs them on the real binary.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use carafe::options::Jdk;
use carafe_perf::process::{self, Limits};

/// The launcher under test: this build's, unless `CARAFE_TEST_VM` names another.
pub static CARAFE: LazyLock<&str> =
    LazyLock::new(|| std::env::var("CARAFE_TEST_VM").map_or(env!("CARGO_BIN_EXE_carafe"), |path| path.leak()));

/// The JDK that compiles the programs, and whose HotSpot gives the expected answers.
pub static JDK: LazyLock<Jdk> = LazyLock::new(|| match Jdk::find() {
    Ok(jdk) => jdk,
    Err(exit) => panic!("{}\nscripts/setup-jdk installs one.", exit.message),
});

/// A folder that lasts between test runs, for what is costly to make again.
pub fn kept(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// The file in [`kept`] that depends on `key` and the JDK, which `make` writes if it is not there.
pub fn cached(key: &str, suffix: &str, make: impl FnOnce(&Path) -> Vec<u8>) -> PathBuf {
    let hash = carafe_aot::content_hash([key, &JDK.release].concat().as_bytes());
    let path = kept("made").join(format!("{hash:016x}{suffix}"));
    if !path.exists() {
        let work = tempfile::tempdir_in(kept("made")).unwrap();
        fs::write(work.path().join("result"), make(work.path())).unwrap();
        fs::rename(work.path().join("result"), &path).unwrap();
    }
    path
}

/// The cache folder of the VM under test, which holds this build's base archive. Another launcher has its own.
static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = kept("cache");
    let lock = File::create(kept("made").join("cache.lock")).unwrap();
    lock.lock().unwrap();
    let build = format!("{:?} {}", fs::metadata(*CARAFE).unwrap().modified().unwrap(), JDK.release);
    let is_stale = fs::read_to_string(cache.join("build")).ok().as_ref() != Some(&build);
    if is_stale && *CARAFE == env!("CARGO_BIN_EXE_carafe") {
        fs::remove_dir_all(&cache).unwrap();
        run(isolated(*CARAFE).env("CARAFE_CACHE", kept("cache")).arg("-Xshare:dump")).succeeds();
        fs::write(cache.join("build"), build).unwrap();
    }
    cache
});

/// A command with an environment that is the same on every machine.
pub fn isolated(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    // A shell has its background jobs ignore these signals, and a VM leaves them ignored.
    let heed = || {
        // SAFETY: the default action is always valid.
        let _ = [libc::SIGINT, libc::SIGQUIT].map(|signal| unsafe { libc::signal(signal, libc::SIG_DFL) });
        Ok(())
    };
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe { command.pre_exec(heed) };
    let inherited = ["PATH", "LD_LIBRARY_PATH", "RUST_BACKTRACE"].map(|name| Some((name, std::env::var_os(name)?)));
    command.env_clear().envs(inherited.into_iter().flatten());
    command.envs([("LANG", "C.UTF-8"), ("TZ", "UTC")]).env("CARAFE_JDK", &JDK.home);
    command
}

/// The `carafe` command.
pub fn carafe() -> Command {
    let mut command = isolated(*CARAFE);
    command.env("CARAFE_CACHE", &*CACHE);
    command
}

/// The JDK's own `java` command.
pub fn hotspot() -> Command {
    isolated(JDK.home.join("bin/java"))
}

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    /// The exit status, or the negated number of the signal that ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn succeeds(self) -> Output {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Checks the exit status, and that standard error has `text` and no sign of a crash.
    #[track_caller]
    pub fn fails(self, status: i32, text: &str) -> Output {
        assert!(
            self.status == status && self.stderr.contains(text) && !self.stderr.contains("fatal error"),
            "{self:#?}"
        );
        self
    }

    /// Whether a line of standard output holds all of `words`.
    pub fn has_line(&self, words: &[&str]) -> bool {
        self.stdout.lines().any(|line| words.iter().all(|word| line.contains(word)))
    }
}

/// Runs a command to its end.
pub fn run(command: &mut Command) -> Output {
    run_with(command, "", 300)
}

/// Runs a command on some input. `CARAFE_TEST_SLOWDOWN` multiplies the time that it is given before it is called hung.
pub fn run_with(command: &mut Command, input: &str, seconds: u64) -> Output {
    let slowdown = std::env::var("CARAFE_TEST_SLOWDOWN").map_or(5, |factor| factor.parse().expect("a whole number"));
    let limits = Limits { timeout: Duration::from_secs(seconds * slowdown), input: input.as_bytes(), ready: None };
    let run = process::run(command, &limits).unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Output { status: run.status, stdout: text(&run.stdout), stderr: text(&run.stderr) }
}

/// A jar with these entries. Equal entries give equal bytes.
pub fn zip(entries: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut jar = rawzip::ZipArchiveWriter::new(&mut bytes);
    for (name, content) in entries {
        let (mut entry, config) = jar.new_file(name.as_str()).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(&content).unwrap();
        let descriptor = writer.finish().unwrap().1;
        entry.finish(descriptor).unwrap();
    }
    jar.finish().unwrap();
    bytes
}

/// The files under `folder`, by their relative names, in order.
pub fn files_in(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        match entry.path().is_dir() {
            true => files
                .extend(files_in(&entry.path()).into_iter().map(|(inner, bytes)| (format!("{name}/{inner}"), bytes))),
            false => files.push((name, fs::read(entry.path()).unwrap())),
        }
    }
    files.sort();
    files
}

/// A jar of the classes in `source`, whose public class is `name`. It has a manifest if that is not empty.
pub fn jar_with_manifest(name: &str, source: &str, manifest: &str) -> PathBuf {
    cached(&[source, manifest].concat(), &format!("-{name}.jar"), |work| {
        let (file, classes) = (work.join(format!("{name}.java")), work.join("classes"));
        fs::write(&file, source).unwrap();
        let mut javac = isolated(JDK.home.join("bin/javac"));
        run(javac.args(["-J-XX:TieredStopAtLevel=1", "-g", "-d"]).arg(&classes).arg(file)).succeeds();
        let manifest = (!manifest.is_empty()).then(|| ("META-INF/MANIFEST.MF".to_owned(), manifest.into()));
        zip(manifest.into_iter().chain(files_in(&classes)))
    })
}

/// A jar of the classes in `source`, whose public class is `name`.
pub fn jar(name: &str, source: &str) -> PathBuf {
    jar_with_manifest(name, source, "")
}
