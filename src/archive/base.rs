//! The base archive, which serves every program that has none of its own.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use carafe_aot::{Record, cache};
use rustc_hash::{FxHashMap, FxHashSet};

use super::start::with_environment;
use super::training;
use crate::options::{Exit, SOURCE_MODULES};
use crate::vm::vm;

/// Set in the environment of a process that must start without an archive.
pub const NO_ARCHIVE: &str = "CARAFE_NO_ARCHIVE";

macro_rules! sources {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("exercise/", $name)))),+] };
}

/// The program that the base archive is trained on, after the one that compiles it.
const EXERCISE: &[(&str, &str)] = sources![
    "Prepare.java",
    "Main.java",
    "Text.java",
    "Containers.java",
    "Reflective.java",
    "InputOutput.java",
    "Threads.java",
    "Services.java"
];

/// The boot layers, besides the default one, that `-Xshare:dump` makes base archives for: those of `javac` and of a source
/// launch.
const COMPILER_LAYERS: [&str; 2] = ["-Djdk.module.main=jdk.compiler", SOURCE_MODULES];

/// Where the base archive for this run's options is kept. Its folder is made.
pub fn cache_path() -> Result<PathBuf, Exit> {
    let path = with_environment(false, cache::base_archive);
    let path = path.ok_or_else(|| Exit::error("Error: there is no cache folder. Set CARAFE_CACHE or HOME."))?;
    cache::create_parent(&path)
        .map_err(|error| Exit::error(format!("Error: cannot make the folder of {}: {error}", path.display())))?;
    Ok(path)
}

/// Trains on the built-in exercise, and assembles the base archive in `output` or in the cache folder.
pub fn dump_base(output: Option<&Path>) -> Result<(), Exit> {
    let failed = |error: &dyn std::fmt::Display| Exit::error(format!("Error: cannot train the base archive: {error}"));
    let folder = tempfile::tempdir().map_err(|error| failed(&error))?;
    EXERCISE
        .iter()
        .try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))
        .map_err(|error| failed(&error))?;
    let train = |arguments: &[&str]| {
        let mut command = super::processes::clean();
        command.env("LC_ALL", "C.UTF-8").current_dir(folder.path());
        command.args(["-XX:AOTMode=record", "-XX:AOTConfiguration=record"]).args(arguments);
        let output = command.stdin(Stdio::null()).output().map_err(|error| failed(&error))?;
        if !output.status.success() {
            return Err(failed(&String::from_utf8_lossy(&output.stderr).trim_end()));
        }
        Record::read(&folder.path().join("record")).map_err(|why| failed(&why))
    };
    let assemble = |record: &Record, options: Vec<String>| {
        training::assemble_from(&Record { class_path: None, options, properties: Vec::new(), ..record.clone() }, output)
    };
    // A run-time image that lacks what the exercise needs can only be trained on its own start.
    let has = |package: &str| crate::class::image().module_of(package.as_bytes()).is_some();
    let options = training::options_to_repeat();
    if !["com/sun/tools/javac", "java/sql", "java/beans", "java/lang/management"].into_iter().all(has) {
        return assemble(&train(&["-version"])?, options);
    }
    let compiling = train(&EXERCISE.iter().map(|&(name, _)| name).collect::<Vec<_>>())?;
    let running = train(&["-jar", "exercise.jar"])?;
    let is_default = options.is_empty() && output.is_none();
    let (first, second) = if options.iter().any(|option| COMPILER_LAYERS.contains(&option.as_str())) {
        (&compiling, &running)
    } else {
        (&running, &compiling)
    };
    assemble(&merge(first.clone(), second.clone()), options)?;
    if is_default {
        let record = merge(compiling, running);
        COMPILER_LAYERS.into_iter().try_for_each(|layer| assemble(&record, vec![layer.into()]))?;
    }

    Ok(())
}

/// The JDK's part of `first`, then what only `second` has. Profiles name classes by number, so only the first's are kept.
fn merge(mut first: Record, second: Record) -> Record {
    let mut numbers: FxHashMap<Vec<u8>, u32> = first.classes.iter().map(|class| class.name.clone()).zip(0..).collect();
    let mut renumber = |class: carafe_aot::record::Class| {
        *numbers.entry(class.name.clone()).or_insert_with(|| {
            first.classes.push(class);
            first.classes.len() as u32 - 1
        })
    };
    let renumbered: Vec<u32> = second.classes.into_iter().map(&mut renumber).collect();
    let known: FxHashSet<_> =
        first.methods.iter().map(|method| (method.class, method.name.clone(), method.descriptor.clone())).collect();
    for mut method in second.methods {
        (method.class, method.profile) = (renumbered[method.class as usize], Vec::new());
        if !known.contains(&(method.class, method.name.clone(), method.descriptor.clone())) {
            first.methods.push(method);
        }
    }
    first.initialized.extend(second.initialized.into_iter().map(|class| renumbered[class as usize]));
    for class in first.classes.iter_mut().filter(|class| !class.source.starts_with("jrt:/")) {
        class.name.clear();
    }
    first
}

/// Starts `command` so that it outlives this process unnoticed: in a session of its own, at low priority, with no
/// descriptor of ours.
pub fn detach(command: &mut Command) -> std::io::Result<()> {
    let prepare = || {
        // SAFETY: these calls are safe between `fork` and `exec`. The middle process ends at once, so we have no child.
        unsafe {
            if libc::fork() != 0 {
                libc::_exit(0);
            }
            libc::setsid();
            libc::nice(19);
            libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
        }
        Ok(())
    };
    // SAFETY: as above.
    unsafe { command.stdout(Stdio::null()).stderr(Stdio::null()).pre_exec(prepare) }.status().map(drop)
}

/// Leaves a builder of the base archive behind, unless one is at work or the cache folder can't be written.
pub fn build_in_background() {
    let options = &vm().options;
    if options.switch("BuildBaseArchive") == Some(false) || !options.trees().is_empty() {
        return;
    }
    // The builder has the lock as its standard input, and so holds it until it ends.
    let Ok(lock) = cache_path().map(|path| path.with_file_name("builder.lock")) else { return };
    let Some(lock) = std::fs::File::create(lock).ok().filter(|lock| lock.try_lock().is_ok()) else { return };
    let mut command = super::processes::clean();
    command.envs(
        cache::folder().and_then(|folder| std::path::absolute(folder).ok()).map(|folder| ("CARAFE_CACHE", folder)),
    );
    let modules = training::options_to_repeat().into_iter().filter(|option| option.contains("module"));
    let _ = detach(command.args(modules).arg("-Xshare:dump").current_dir("/").stdin(lock));
}
