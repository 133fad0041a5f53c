//! Everything that the command line and the environment ask for, as plain data.

use std::ffi::OsString;
use std::path::PathBuf;

use super::CompileCommand;
use crate::log;

/// The parsed command line.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What to do once the VM has started.
    pub action: Action,
    /// The arguments of `main`. In a source launch the first is the source file.
    pub arguments: Vec<OsString>,
    /// System properties, each key once: the user's, and those through which HotSpot hands options to the library.
    pub properties: Vec<(String, String)>,
    /// The VM's options in their normal spelling, as `RuntimeMXBean.getInputArguments` reports them.
    pub vm_arguments: Vec<String>,
    /// Every `-XX` flag given, in order, with `true` or `false` for a switch. See [`Options::flag`].
    pub flags: Vec<(String, String)>,
    /// Sizes of the heap and the stacks.
    pub heap: HeapOptions,
    /// Interpreting and compiling.
    pub tier: TierOptions,
    /// Using and making archives.
    pub archive: ArchiveOptions,
    /// `-ea` and its kin.
    pub assertions: Assertions,
    /// Which classes are verified.
    pub verify: Verify,
    /// `-Xlog` and `-verbose`.
    pub log: log::Config,
    /// `--enable-preview`.
    pub enable_preview: bool,
    /// `--finalization=disabled`.
    pub disable_finalization: bool,
    /// `-Xrs`: leave the signals for termination and thread dumps alone.
    pub reduce_signals: bool,
    /// What follows each `-javaagent:`, which is `JAR` or `JAR=OPTIONS`.
    pub java_agents: Vec<String>,
    /// Print the version first (`-showversion`), on the given stream.
    pub show_version: Option<Stream>,
    /// The whole `-XshowSettings` option.
    pub show_settings: Option<String>,
    /// `--dry-run`: load the main class, but do not run it.
    pub dry_run: bool,
    /// Lines for standard error: options picked up from the environment, and warnings.
    pub notices: Vec<String>,
}

impl Options {
    /// The value of a system property.
    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    /// Sets a system property, replacing any earlier value.
    pub fn set_property(&mut self, key: &str, value: &str) {
        match self.properties.iter_mut().find(|(own, _)| own == key) {
            Some((_, own)) => value.clone_into(own),
            None => self.properties.push((key.to_owned(), value.to_owned())),
        }
    }

    /// The last value given to a `-XX` flag.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.flags.iter().rev().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// The last setting of `-XX:+name` or `-XX:-name`.
    pub fn switch(&self, name: &str) -> Option<bool> {
        self.flag(name).map(|value| value == "true")
    }

    /// The last value of a `-XX` flag that takes a size or a count.
    pub fn number(&self, name: &str) -> Option<u64> {
        self.flag(name).and_then(super::flags::parse_size)
    }

    /// The class path, with wildcards expanded. It is empty if there is none.
    pub fn class_path(&self) -> &str {
        self.property("java.class.path").unwrap_or("")
    }

    /// The files and folders besides the class path that the built-in loaders read: the module path, the upgrade
    /// path, module patches and the appended boot class path.
    pub fn trees(&self) -> Vec<PathBuf> {
        let lists = self.properties.iter().filter_map(|(key, value)| match key.as_str() {
            "jdk.module.path" | "jdk.module.upgrade.path" | "jdk.boot.class.path.append" => Some(value.as_str()),
            _ if key.starts_with("jdk.module.patch.") => Some(value.split_once('=')?.1),
            _ => None,
        });
        lists.flat_map(|list| list.split(':')).filter(|entry| !entry.is_empty()).map(PathBuf::from).collect()
    }

    /// The properties that decide which modules the boot layer holds, as one text. It is empty for the default layer.
    pub fn module_key(&self) -> String {
        const KEYS: [&str; 7] = [
            "jdk.module.main",
            "jdk.module.path",
            "jdk.module.upgrade.path",
            "jdk.module.limitmods",
            "jdk.module.addmods.",
            "jdk.module.patch.",
            "java.system.class.loader",
        ];
        let named = |key| self.properties.iter().filter(move |(own, _)| own.starts_with(key));
        KEYS.into_iter().flat_map(named).map(|(key, value)| format!("{key}={value}\n")).collect()
    }
}

/// Standard output or standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output, which the options with two dashes use.
    Out,
    /// Standard error.
    Err,
}

/// What the command does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// Run a program's `main`.
    Run(Program),
    /// `-version`.
    Version(Stream),
    /// `-fullversion`, which needs no VM.
    FullVersion {
        /// Whether it was spelled with two dashes.
        to_stdout: bool,
    },
    /// `--list-modules`.
    ListModules,
    /// `--describe-module`.
    DescribeModule(String),
    /// `--validate-modules`, which booting does.
    ValidateModules,
    /// The command names no program. Unless it makes an archive or shows settings, that is a usage error.
    #[default]
    Nothing,
}

/// A program, as `LauncherHelper.checkAndLoadMain` takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// How to read `name`.
    pub kind: ProgramKind,
    /// A class, a jar, or `module[/class]`.
    pub name: String,
}

/// The ways to name a program. The values are `LauncherHelper`'s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramKind {
    /// A class on the class path.
    Class = 1,
    /// `-jar`.
    Jar = 2,
    /// `-m`.
    Module = 3,
    /// A source file, which the compiler's own launcher runs.
    Source = 4,
}

/// Sizes in bytes. `None` leaves the choice to the VM.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeapOptions {
    /// `-Xms`.
    pub initial: Option<u64>,
    /// `-Xmx`.
    pub maximum: Option<u64>,
    /// `-Xmn` or `-XX:MaxNewSize`.
    pub young: Option<u64>,
    /// `-Xss`.
    pub stack: Option<u64>,
    /// `-XX:MaxRAM`: the memory to assume in place of the machine's.
    pub max_ram: Option<u64>,
    /// `-XX:MaxRAMPercentage`: the share of memory that the heap may take without `-Xmx`.
    pub max_ram_percentage: Option<f64>,
    /// `-XX:GCStressInterval`: collect and verify every so many allocations.
    pub stress_interval: Option<u64>,
    /// `-XX:+DisableExplicitGC`.
    pub disable_explicit_gc: bool,
}

/// When methods are compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Execution {
    /// When they are hot.
    #[default]
    Mixed,
    /// Never (`-Xint`).
    Interpreted,
    /// Before their first call (`-Xcomp`).
    Compiled,
}

/// Options of the compilers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TierOptions {
    /// `-Xint`, `-Xmixed` or `-Xcomp`.
    pub execution: Execution,
    /// Whether a thread runs on while its method is compiled. `-Xbatch` and `-Xcomp` clear it.
    pub background: bool,
    /// `-XX:TieredStopAtLevel`: 1 to 3 allow only the quick budget.
    pub stop_at_level: u8,
    /// `-XX:CompileThreshold`.
    pub compile_threshold: Option<u64>,
    /// `-XX:+Inline`.
    pub inline: bool,
    /// `-XX:+DoEscapeAnalysis`.
    pub escape_analysis: bool,
    /// `-XX:+UseOnStackReplacement`.
    pub on_stack_replacement: bool,
    /// Each `-XX:CompileCommand`, and each line of `-XX:CompileCommandFile`.
    pub commands: Vec<CompileCommand>,
    /// `-XX:+PrintCompilation`.
    pub print_compilation: bool,
    /// `-XX:+PrintInlining`.
    pub print_inlining: bool,
    /// `-XX:+PerfMap`.
    pub perf_map: bool,
    /// `-XX:+JitDump`.
    pub jit_dump: bool,
    /// `-XX:+DeoptimizeALot`.
    pub deoptimize_a_lot: bool,
}

impl Default for TierOptions {
    fn default() -> Self {
        TierOptions {
            execution: Execution::Mixed,
            background: true,
            stop_at_level: 4,
            compile_threshold: None,
            inline: true,
            escape_analysis: true,
            on_stack_replacement: true,
            commands: Vec::new(),
            print_compilation: false,
            print_inlining: false,
            perf_map: false,
            jit_dump: false,
            deoptimize_a_lot: false,
        }
    }
}

/// Whether an archive is used (`-Xshare`, `-XX:AOTMode`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sharing {
    /// If there is a valid one.
    #[default]
    Auto,
    /// It is an error if there is none.
    On,
    /// Never, not even the base archive.
    Off,
}

/// What a command makes, besides or in place of running a program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ArchiveTask {
    /// Nothing.
    #[default]
    None,
    /// Run the program and record it. At least one of the two files is named.
    Train {
        /// Where to keep the record (`-XX:AOTConfiguration`, `-XX:DumpLoadedClassList`).
        record: Option<PathBuf>,
        /// The archive to assemble at exit (`-XX:AOTCacheOutput`, `-XX:ArchiveClassesAtExit`).
        archive: Option<PathBuf>,
    },
    /// Assemble an archive from a record, and run nothing (`-XX:AOTMode=create`, `-Xshare:dump` with a class list).
    Assemble {
        /// The record to read.
        record: PathBuf,
        /// The archive to write; `None` is the base archive.
        archive: Option<PathBuf>,
    },
    /// Train on the built-in exercise and assemble (`-Xshare:dump`).
    DumpBase {
        /// The archive to write; `None` is its place in the cache folder.
        archive: Option<PathBuf>,
    },
}

/// How much goes into an archive (`-XX:AOTContents`). Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contents {
    /// Parsed, verified and linked classes.
    Classes,
    /// The results of initialisers and of linking call sites.
    Heap,
    /// Compiled code.
    #[default]
    Code,
}

/// An input that archived initialisers may depend on (`-XX:AOTInputs`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// `file:PATH`.
    File(PathBuf),
    /// `env:NAME`.
    Variable(String),
    /// `property:NAME`.
    Property(String),
}

/// Options for archives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ArchiveOptions {
    /// Whether to start from an archive.
    pub sharing: Sharing,
    /// The archive to start from (`-XX:AOTCache`, `-XX:SharedArchiveFile`), in place of the base archive.
    pub file: Option<PathBuf>,
    /// What to make.
    pub task: ArchiveTask,
    /// `-XX:+AutoCreateSharedArchive`: train and write the archive whenever it is missing or stale.
    pub auto_create: bool,
    /// What goes into an archive.
    pub contents: Contents,
    /// The inputs that the user allows an archive to depend on.
    pub inputs: Vec<Input>,
}

/// Which classes are verified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verify {
    /// None.
    None,
    /// All but the boot loader's.
    #[default]
    Remote,
    /// All.
    All,
}

/// The assertion options. Names are binary names, with dots; later entries override earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assertions {
    /// The default for classes that have a loader (`-ea`).
    pub user: bool,
    /// The default for the boot loader's classes (`-esa`).
    pub system: bool,
    /// `-ea:class` and `-da:class`.
    pub classes: Vec<(String, bool)>,
    /// `-ea:package...` and `-da:package...`. The unnamed package is the empty string.
    pub packages: Vec<(String, bool)>,
}

impl Assertions {
    /// Whether assertions are enabled in a class, given by its binary name.
    pub fn enabled(&self, class: &str, in_boot_loader: bool) -> bool {
        let last = |list: &[(String, bool)], name: &str| list.iter().rev().find(|(own, _)| own == name).map(|e| e.1);
        let mut packages = class.rmatch_indices('.').map(|(dot, _)| &class[..dot]);
        last(&self.classes, class)
            .or_else(|| match class.contains('.') {
                true => packages.find_map(|package| last(&self.packages, package)),
                false => last(&self.packages, ""),
            })
            .unwrap_or(if in_boot_loader { self.system } else { self.user })
    }
}
