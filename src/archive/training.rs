//! Training: noting by name what a run does, and having the archive assembled when it ends.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use carafe_aot::record;
use carafe_aot::{Record, cache};
use carafe_heap::Ref;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::start::with_environment;
use crate::meta::{Class, ClassFlags, InitState, Loader, LoaderKind, P};
use crate::options::{Action, ArchiveTask, Exit};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{offset, tier};

static TRAINING: AtomicBool = AtomicBool::new(false);
static INITIALIZED: Mutex<Vec<P<Class>>> = Mutex::new(Vec::new());
/// For each class file that a custom loader has been given, by its hash: its place in order, and how often.
static DEFINED: Mutex<FxHashMap<u64, (usize, usize)>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
/// The automatic archive that was missing or stale.
static REFRESH: OnceLock<PathBuf> = OnceLock::new();

/// How many loaders may adopt the same class file.
const MOST_COPIES: usize = 4;

/// Set in the environment of an assembler, which holds nothing of the user's.
const CLEAN: &str = "CARAFE_ASSEMBLER";

/// Whether the options ask for training outright.
pub fn is_requested() -> bool {
    matches!(vm().options.archive.task, ArchiveTask::Train { .. })
}

/// Makes this run train for the automatic archive at `path`.
pub fn begin_refresh(path: PathBuf) {
    REFRESH.get_or_init(|| path);
}

/// Starts training if this run is to train, and says whether it is.
pub fn begin() -> bool {
    TRAINING.store(is_requested() || REFRESH.get().is_some(), Ordering::Relaxed);
    TRAINING.load(Ordering::Relaxed)
}

/// Where the program's automatic archive is kept when no file is named.
pub fn automatic_archive() -> Option<PathBuf> {
    let Action::Run(program) = &vm().options.action else { return None };
    with_environment(true, |environment| cache::automatic_archive(environment, &program.name))
}

/// Tells a training run that `class` is about to be initialised.
#[inline]
pub fn note_initialization(class: P<Class>) {
    if TRAINING.load(Ordering::Relaxed) && class.flags.contains(ClassFlags::FROM_PATH) {
        INITIALIZED.lock().push(class);
    }
}

/// Tells a training run that a class is about to be defined.
#[inline]
pub fn note_definition(definition: &crate::class::Definition) {
    if TRAINING.load(Ordering::Relaxed) && definition.loader.kind == LoaderKind::Custom && definition.hidden.is_none() {
        let mut defined = DEFINED.lock();
        let place = defined.len();
        defined.entry(carafe_aot::content_hash(definition.bytes)).or_insert((place, 0)).1 += 1;
    }
}

/// The classes of custom loaders, in order of definition. A loader that adopts a class is never unloaded, so a class
/// file is left out if a loader that had it has been.
fn custom_classes() -> Vec<P<Class>> {
    let mut by_file = FxHashMap::<u64, Vec<P<Class>>>::default();
    let classes = Loader::all().filter(|loader| loader.kind == LoaderKind::Custom).flat_map(|loader| loader.classes());
    for class in classes.filter(|class| !class.is_hidden()) {
        by_file.entry(carafe_aot::content_hash(&class.file)).or_default().push(class);
    }
    let defined = DEFINED.lock();
    let mut lasting: Vec<_> = by_file
        .into_iter()
        .filter_map(|(hash, classes)| defined.get(&hash).filter(|it| it.1 == classes.len()).map(|it| (it.0, classes)))
        .collect();
    lasting.sort_by_key(|&(place, _)| place);
    // The list of loaders has the newest first.
    lasting.into_iter().flat_map(|(_, classes)| classes.into_iter().rev().take(MOST_COPIES)).collect()
}

/// The signers of a class are checked as it is defined, so a signed class is left to be defined at run time.
fn can_be_archived(class: P<Class>) -> bool {
    class.flags.contains(ClassFlags::FROM_PATH)
        && class.loader.kind != LoaderKind::Custom
        && class.mirror.get().get::<Ref>(offset!("java/lang/Class", "signers")).is_null()
}

fn capture() -> Record {
    let mut classes: Vec<_> =
        Loader::all().flat_map(|loader| loader.classes()).filter(|&class| can_be_archived(class)).collect();
    // The built-in loaders share one arena, so addresses give the order of definition, and of first call.
    classes.sort_by_key(|class| class.address());
    classes.extend(custom_classes());
    let numbers: FxHashMap<P<Class>, u32> = classes.iter().copied().zip(0..).collect();
    let mut methods: Vec<_> =
        classes.iter().flat_map(|class| class.methods.pointers()).filter(|&method| tier::has_run(method)).collect();
    methods.sort_by_key(|method| method.slot.decoded.load(Ordering::Relaxed));
    let loaders: FxHashMap<P<Loader>, u32> = Loader::all().zip(0..).collect();
    // The code of an adopted class tests premises, so it is quick code, which a run replaces where it is hot.
    let is_built_in = |class: &P<Class>| class.loader.kind != LoaderKind::Custom;
    let number = |class: P<Class>| numbers.get(&class).copied().filter(|_| is_built_in(&class));
    let class = |class: &P<Class>| record::Class {
        name: class.name.bytes().to_vec(),
        loader: match class.loader.kind {
            LoaderKind::Boot => record::Loader::Boot,
            LoaderKind::Platform => record::Loader::Platform,
            LoaderKind::Application => record::Loader::Application,
            LoaderKind::Custom => record::Loader::Custom { number: loaders[&class.loader] },
        },
        source: class.source.map(|source| source.to_string()).unwrap_or_default(),
        hash: carafe_aot::content_hash(&class.file),
    };
    let method = |method: P<crate::meta::Method>| record::Method {
        class: numbers[&method.holder],
        name: method.name.bytes().to_vec(),
        descriptor: method.descriptor.bytes().to_vec(),
        profile: if is_built_in(&method.holder) { tier::export_profile(method, &number) } else { Vec::new() },
    };
    let options = &vm().options;
    Record {
        class_path: Some(options.class_path().to_owned()),
        options: options_to_repeat(),
        classes: classes.iter().map(class).collect(),
        methods: methods.into_iter().map(method).collect(),
        initialized: INITIALIZED.lock().iter().filter_map(|class| numbers.get(class).copied()).collect(),
        failed: numbers
            .iter()
            .filter(|(class, _)| class.init_state() == InitState::Failed)
            .map(|(_, &it)| it)
            .collect(),
        variables: std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned()).collect(),
        properties: options.properties.iter().map(|(key, _)| key.clone()).collect(),
        inputs: super::inputs::declared(),
    }
}

/// The options that choose modules and assertions, which assembly must have too.
pub fn options_to_repeat() -> Vec<String> {
    const PREFIXES: [&str; 12] = [
        "--module-path",
        "--add-modules",
        "--upgrade-module-path",
        "--limit-modules",
        "--patch-module",
        "-Xbootclasspath/a",
        "-Djava.system.class.loader=",
        "--enable-preview",
        "-ea",
        "-da",
        "-enableassertions",
        "-disableassertions",
    ];
    let options = &vm().options;
    let repeated =
        options.vm_arguments.iter().filter(|argument| PREFIXES.iter().any(|prefix| argument.starts_with(prefix)));
    repeated
        .cloned()
        .chain(options.property("jdk.module.main").map(|main| format!("-Djdk.module.main={main}")))
        .collect()
}

/// Writes the record and the archive that the options ask for. The process is about to end.
pub fn finish_training(thread: &mut Thread) {
    if !TRAINING.swap(false, Ordering::Relaxed) {
        return;
    }
    let record = capture();
    let outcome = thread.blocking(|| match &vm().options.archive.task {
        ArchiveTask::Train { record: kept, archive } => {
            let cannot_write =
                |path: &Path, error| Exit::error(format!("Error: cannot write {}: {error}", path.display()));
            kept.iter().try_for_each(|path| record.write(path).map_err(|error| cannot_write(path, error)))?;
            archive.iter().try_for_each(|archive| assemble_from(&record, Some(archive)))
        }
        _ => REFRESH.get().map_or(Ok(()), |archive| refresh(&record, archive)),
    });
    if let Err(exit) = outcome {
        exit.exit();
    }
}

/// An unnamed file that holds `record`, for an assembler to read as its standard input.
fn temporary(record: &Record) -> std::io::Result<std::fs::File> {
    use std::io::{Seek, Write};
    let mut file = tempfile::tempfile()?;
    file.write_all(&record.to_bytes())?;
    file.rewind().map(|()| file)
}

/// Assembles `archive`, or else the base archive for the record's options, and waits for that.
pub fn assemble_from(record: &Record, archive: Option<&Path>) -> Result<(), Exit> {
    let name = archive.map_or("the base archive".into(), Path::to_string_lossy);
    let status = temporary(record).and_then(|file| assembler(record, archive).stdin(file).status());
    match status.map_err(|error| Exit::error(format!("Error: cannot start assembling {name}: {error}")))? {
        status if status.success() => Ok(()),
        status => Err(Exit::error(format!("Error: assembling {name} failed ({status})."))),
    }
}

/// Has `archive` assembled without delaying the user. If that can't be done, the next run trains again.
fn refresh(record: &Record, archive: &Path) -> Result<(), Exit> {
    let _ = cache::create_parent(archive)
        .and_then(|()| super::base::detach(assembler(record, Some(archive)).stdin(temporary(record)?)));
    Ok(())
}

/// Whether this process was started as an assembler, with none of the user's environment or properties.
pub fn is_clean_process() -> bool {
    std::env::var_os(CLEAN).is_some()
}

fn assembler(record: &Record, archive: Option<&Path>) -> Command {
    let options = &vm().options;
    let mut command = super::processes::clean();
    command.env(CLEAN, "1").env("LC_ALL", "C.UTF-8");
    // Its stamp spares the first run the checksum.
    command.envs(cache::folder().map(|folder| ("CARAFE_CACHE", folder)));
    let shown = [
        "-Xlog",
        "-XX:AOTContents",
        "-XX:ActiveProcessorCount",
        "-XX:+Print",
        "-XX:CompileCommand",
        "-XX:-Inline",
        "-XX:-DoEscapeAnalysis",
    ];
    command.args(options.vm_arguments.iter().filter(|argument| {
        shown.iter().any(|prefix| argument.starts_with(prefix)) && !argument.starts_with("-Xlog")
            || argument.starts_with("-Xlog:aot")
    }));
    command.args(&record.options).args(["-Xss16m", "-Duser.name=?", "-Duser.home=?"]);
    command.args(record.class_path.iter().map(|path| format!("-Djava.class.path={path}")));
    command.args(["-Xshare:dump", "-XX:SharedClassListFile=/proc/self/fd/0"]);
    command.args(
        archive.map(|path| [OsStr::new("-XX:SharedArchiveFile="), path.as_os_str()].into_iter().collect::<OsString>()),
    );
    command
}
