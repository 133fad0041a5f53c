//! The `-XX` flags: checking each as HotSpot would, and then reading those that mean something here.

use std::path::PathBuf;

use super::vm_options::{log, warn};
use super::{ArchiveTask, Contents, Execution, Exit, Input, Options, Sharing};

/// The name under which `-Xshare:MODE` is kept among the flags.
pub const SHARE: &str = "Xshare";

/// Our own flags, those of HotSpot's that need no unlocking here, and those that a start from an archive uses, which
/// spares it the search of the long table. The format is that table's.
const OWN_FLAGS: &str = "\
product text AOTCache AOTMode SharedArchiveFile AOTContents AOTInputs
product bool AutoCreateSharedArchive BuildBaseArchive PerfMap JitDump DeoptimizeALot PrintInlining BytecodeVerificationLocal
product unsigned GCStressInterval";
const HOTSPOT_FLAGS: &str = include_str!("hotspot_flags.txt");

const COLLECTORS: [&str; 6] = ["UseSerialGC", "UseParallelGC", "UseG1GC", "UseZGC", "UseShenandoahGC", "UseEpsilonGC"];

/// Parses a number with an optional suffix `k`, `m`, `g` or `t`.
pub fn parse_size(text: &str) -> Option<u64> {
    let suffix =
        text.bytes().last().and_then(|last| b"kmgt".iter().position(|&unit| unit == last.to_ascii_lowercase()));
    let digits = &text[..text.len() - usize::from(suffix.is_some())];
    let number = match digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None if digits.starts_with('+') => return None,
        None => digits.parse().ok()?,
    };
    number.checked_mul(suffix.map_or(1, |unit| 1 << (10 * (unit + 1))))
}

/// What unlocks a flag, and the type of its value.
fn look_up(name: &str) -> Option<(&'static str, &'static str)> {
    OWN_FLAGS.lines().chain(HOTSPOT_FLAGS.lines().skip(1)).find_map(|line| {
        let mut words = line.split(' ');
        let class = (words.next()?, words.next()?);
        words.any(|word| word == name).then_some(class)
    })
}

/// The type of a flag's value, by HotSpot's name for it.
pub fn type_of(name: &str) -> &'static str {
    match look_up(name).map(|(_, kind)| kind) {
        Some("bool") => "bool",
        Some("signed") => "intx",
        Some("unsigned") => "uintx",
        Some("real") => "double",
        _ => "ccstr",
    }
}

/// Checks what follows `-XX:` and adds it to the flags. If `lenient`, an unknown flag is dropped.
pub fn accept(options: &mut Options, flag: &str, lenient: bool) -> Result<(), Exit> {
    let sign = flag.chars().next().filter(|sign| matches!(sign, '+' | '-'));
    let text = &flag[usize::from(sign.is_some())..];
    let (name, value) = match text.split_once('=') {
        Some((name, value)) => (name.trim_end_matches(['+', ':']), Some(value)),
        None => (text, None),
    };
    if name.starts_with("StartFlightRecording") {
        return Err(Exit::during_initialization("Cannot start a recording: carafe does not support Flight Recorder"));
    }
    let Some((lock, kind)) = look_up(name) else {
        return if lenient { Ok(()) } else { Err(Exit::bad_option(format_args!("Unrecognized VM option '{text}'"))) };
    };
    let improper = |why: &str| Exit::bad_option(format_args!("{why}Improperly specified VM option '{text}'"));
    let unlock = match lock {
        "obsolete" => {
            warn(options, format_args!("Ignoring option {name}; support was removed"));
            return Ok(());
        }
        "diagnostic" => Some("UnlockDiagnosticVMOptions"),
        "experimental" => Some("UnlockExperimentalVMOptions"),
        _ => None,
    };
    if let Some(unlock) = unlock.filter(|&unlock| unlock != name && options.switch(unlock) != Some(true)) {
        return match lenient {
            true => Ok(()),
            false => Err(improper(&format!(
                "Error: VM option '{name}' is {lock} and must be enabled via -XX:+{unlock}.\n\
                 Error: The unlock option must precede '{name}'.\n"
            ))),
        };
    }
    let value = match (kind, sign, value) {
        ("bool", Some(sign), None) => (sign == '+').to_string(),
        ("bool", None, _) => return Err(Exit::bad_option(format_args!("Missing +/- setting for VM option '{text}'"))),
        (_, Some(_), None) => {
            return Err(Exit::bad_option(format_args!("Unexpected +/- setting in VM option '{text}'")));
        }
        (_, None, Some(value)) if is_valid(name, kind, value) => value.to_owned(),
        _ => return Err(improper("")),
    };
    options.flags.push((name.to_owned(), value));
    Ok(())
}

fn is_valid(name: &str, kind: &str, value: &str) -> bool {
    match (name, kind) {
        ("AOTMode", _) => matches!(value, "off" | "record" | "create" | "auto" | "on"),
        ("AOTContents", _) => matches!(value, "classes" | "heap" | "code"),
        ("AOTInputs", _) => value.split(',').all(|input| parse_input(input).is_some()),
        ("TieredStopAtLevel", _) => parse_size(value).is_some_and(|level| level <= 4),
        (_, "real") => {
            value.parse().is_ok_and(|real: f64| !name.ends_with("Percentage") || (0.0..=100.0).contains(&real))
        }
        (_, "signed") => parse_size(value.strip_prefix('-').unwrap_or(value)).is_some(),
        (_, "unsigned") => parse_size(value).is_some(),
        _ => true,
    }
}

fn parse_input(text: &str) -> Option<Input> {
    match text.split_once(':').filter(|(_, name)| !name.is_empty())? {
        ("file", path) => Some(Input::File(path.into())),
        ("env", name) => Some(Input::Variable(name.into())),
        ("property", name) => Some(Input::Property(name.into())),
        _ => None,
    }
}

/// Fills in the settings that flags decide, once all have been accepted.
pub fn interpret(options: &mut Options) -> Result<(), Exit> {
    if COLLECTORS.iter().filter(|collector| options.switch(collector) == Some(true)).count() > 1 {
        return Err(Exit::during_initialization("Multiple garbage collectors selected"));
    }
    heap(options)?;
    tier(options)?;
    archive(options).map_err(Exit::during_initialization)?;
    if options.archive.file.is_some() && !options.java_agents.is_empty() {
        warn(options, "the archive is not used, because an agent must see each class as it is loaded");
    }
    options.reduce_signals = options.switch("ReduceSignalUsage") == Some(true);
    if options.switch("BytecodeVerificationLocal") == Some(true) {
        options.verify = super::Verify::All;
    }
    for (flag, key) in [
        ("MaxDirectMemorySize", "sun.nio.MaxDirectMemorySize"),
        ("AutoBoxCacheMax", "java.lang.Integer.IntegerCache.high"),
    ] {
        if let Some(number) = options.number(flag) {
            options.set_property(key, &number.to_string());
        }
    }
    if options.switch("PrintGC") == Some(true) || options.switch("PrintGCDetails") == Some(true) {
        log(options, "gc")?;
    }
    Ok(())
}

fn heap(options: &mut Options) -> Result<(), Exit> {
    let size = |name| options.number(name).filter(|&size| size != 0);
    let heap = super::HeapOptions {
        initial: size("InitialHeapSize"),
        maximum: size("MaxHeapSize"),
        young: size("MaxNewSize"),
        stack: size("ThreadStackSize").map(|kilobytes| kilobytes.saturating_mul(1024)),
        max_ram: size("MaxRAM"),
        max_ram_percentage: options.flag("MaxRAMPercentage").and_then(|share| share.parse().ok()),
        stress_interval: size("GCStressInterval"),
        disable_explicit_gc: options.switch("DisableExplicitGC") == Some(true),
    };
    if heap.maximum.is_some_and(|maximum| maximum < 2 << 20) {
        return Err(Exit::during_initialization("Too small maximum heap"));
    }
    let largest = carafe_heap::Limits::LARGEST_HEAP as u64;
    for (flag, size) in [("-Xmx", heap.maximum), ("-Xms", heap.initial)] {
        if size > Some(largest) {
            return Err(Exit::during_initialization(format_args!(
                "{flag} is above the largest heap, {}m",
                largest >> 20
            )));
        }
    }
    if heap.maximum.is_some() && heap.initial > heap.maximum {
        return Err(Exit::during_initialization("Initial heap size set to a larger value than the maximum heap size"));
    }
    options.free_shares().map_err(Exit::bad_option)?;
    if heap.stack > Some(1 << 30) {
        return Err(Exit::bad_option("Invalid thread stack size: it exceeds the maximum of 1g"));
    }
    options.heap = heap;
    Ok(())
}

fn tier(options: &mut Options) -> Result<(), Exit> {
    let on = |name| options.switch(name) == Some(true);
    let not_off = |name| options.switch(name) != Some(false);
    let stop_at_level = options.number("TieredStopAtLevel").map_or(4, |level| level as u8);
    let execution =
        if stop_at_level > 0 && not_off("UseCompiler") { options.tier.execution } else { Execution::Interpreted };
    options.tier = super::TierOptions {
        execution,
        background: not_off("BackgroundCompilation") && execution != Execution::Compiled,
        stop_at_level,
        compile_threshold: options.number("CompileThreshold"),
        inline: not_off("Inline"),
        escape_analysis: not_off("DoEscapeAnalysis"),
        on_stack_replacement: not_off("UseOnStackReplacement"),
        commands: super::compile_commands::read(options)?,
        print_compilation: on("PrintCompilation"),
        print_inlining: on("PrintInlining"),
        perf_map: on("PerfMap"),
        jit_dump: on("JitDump"),
        deoptimize_a_lot: on("DeoptimizeALot"),
    };
    Ok(())
}

/// HotSpot has two families of flags for archives. Both are read into the same settings, and may be mixed.
fn archive(options: &mut Options) -> Result<(), &'static str> {
    let path = |names: &[&str]| names.iter().find_map(|name| options.flag(name)).filter(|path| !path.is_empty());
    // `SharedArchiveFile` may name a base archive and one on top of it. Ours are whole, so the last is enough.
    let shared = path(&["SharedArchiveFile"]).and_then(|files| files.rsplit(':').next());
    let mut file = path(&["AOTCache"]).or(shared).map(PathBuf::from);
    let output = path(&["AOTCacheOutput", "ArchiveClassesAtExit"])
        .map(|pattern| PathBuf::from(pattern.replace("%p", &format!("pid{}", std::process::id()))));
    let configuration = path(&["AOTConfiguration"]).map(PathBuf::from);
    let (mode, share) = (options.flag("AOTMode"), options.flag(SHARE));
    let task = match (mode, share) {
        (Some("create"), _) => ArchiveTask::Assemble {
            record: configuration.ok_or("AOTConfiguration must be specified when using -XX:AOTMode=create")?,
            archive: Some(
                output
                    .or(file.take())
                    .ok_or("AOTCache or AOTCacheOutput must be specified when using -XX:AOTMode=create")?,
            ),
        },
        (_, Some("dump")) => match path(&["SharedClassListFile"]) {
            Some(record) => ArchiveTask::Assemble { record: record.into(), archive: file.take() },
            None => ArchiveTask::DumpBase { archive: file.take() },
        },
        (Some("off"), _) => ArchiveTask::None,
        (Some("auto" | "on"), _) if configuration.is_some() => {
            return Err("AOTConfiguration can only be used with when AOTMode is record or create");
        }
        _ => match (configuration.or(path(&["DumpLoadedClassList"]).map(PathBuf::from)), output) {
            (None, None) if mode == Some("record") => {
                return Err(
                    "At least one of AOTCacheOutput and AOTConfiguration must be specified when using -XX:AOTMode=record",
                );
            }
            (None, None) => ArchiveTask::None,
            (record, archive) => ArchiveTask::Train { record, archive },
        },
    };
    let inputs = options.flags.iter().filter(|(name, _)| name == "AOTInputs");
    options.archive = super::ArchiveOptions {
        sharing: match (mode, share) {
            _ if !options.java_agents.is_empty() => Sharing::Off,
            (Some("off"), _) | (_, Some("off")) => Sharing::Off,
            (Some("on"), _) | (_, Some("on")) => Sharing::On,
            _ => Sharing::Auto,
        },
        file,
        task,
        auto_create: options.switch("AutoCreateSharedArchive") == Some(true),
        contents: match options.flag("AOTContents") {
            Some("classes") => Contents::Classes,
            Some("heap") => Contents::Heap,
            _ => Contents::Code,
        },
        inputs: inputs.flat_map(|(_, list)| list.split(',')).filter_map(parse_input).collect(),
    };
    Ok(())
}
