//! The VM's half of the command line, but for the `-XX` flags.

use super::flags::{self, parse_size};
use super::{Exit, Options, Verify, words};

/// The smallest stack that HotSpot accepts.
const MINIMUM_STACK: u64 = 136 << 10;

const FLAGS_FILE: &str = "-XX:Flags=";

/// Module options and the properties that carry them to the library. One that ends with a dot is numbered.
const MODULE_OPTIONS: [(&str, &str); 10] = [
    ("--module-path", "jdk.module.path"),
    ("--upgrade-module-path", "jdk.module.upgrade.path"),
    ("--limit-modules", "jdk.module.limitmods"),
    ("--add-modules", "jdk.module.addmods."),
    ("--add-exports", "jdk.module.addexports."),
    ("--add-opens", "jdk.module.addopens."),
    ("--add-reads", "jdk.module.addreads."),
    ("--patch-module", "jdk.module.patch."),
    ("--enable-native-access", "jdk.module.enable.native.access."),
    ("--illegal-native-access", "jdk.module.illegal.native.access"),
];

/// Options that stand for a `-XX` flag.
const SYNONYMS: [(&str, &str); 5] = [
    ("-Xbatch", "-BackgroundCompilation"),
    ("-Xrs", "+ReduceSignalUsage"),
    ("-Xnoclassgc", "-ClassUnloading"),
    ("-Xcheck:jni", "+CheckJNICalls"),
    ("-Xfuture", "+BytecodeVerificationLocal"),
];

/// Applies the VM's options in order.
pub fn apply(options: &mut Options, given: impl Iterator<Item = String>) -> Result<(), Exit> {
    let mut arguments = Vec::new();
    for argument in given {
        match argument.strip_prefix("-XX:VMOptionsFile=") {
            Some(path) => arguments.extend(read_options_file(path)?),
            None => arguments.push(argument),
        }
    }
    // The flags of the last such file come before all others.
    let mut files: Vec<_> = arguments.extract_if(.., |argument| argument.starts_with(FLAGS_FILE)).collect();
    if let Some(file) = files.pop() {
        let text = words::read_text("Flags", &file[FLAGS_FILE.len()..])?;
        let flags = words::split_argument_file(text.as_bytes());
        arguments.splice(..0, flags.iter().map(|flag| format!("-XX:{}", flag.display())));
    }
    let leniency = arguments.iter().rfind(|argument| argument.get(5..) == Some("IgnoreUnrecognizedVMOptions"));
    let lenient = leniency.is_some_and(|flag| flag.starts_with("-XX:+"));
    for argument in &arguments {
        if let Some(flag) = argument.strip_prefix("-XX:") {
            flags::accept(options, flag, lenient)?;
        } else if !(option(options, argument)? || lenient) {
            return Err(Exit::bad_option(format_args!("Unrecognized option: {argument}")));
        }
    }
    arguments.retain(|argument| !argument.starts_with("-Djava.class.path="));
    options.vm_arguments = arguments;
    flags::interpret(options)
}

fn read_options_file(path: &str) -> Result<Vec<String>, Exit> {
    let text =
        std::fs::read(path).map_err(|_| Exit::bad_option(format_args!("Could not open options file '{path}'")))?;
    let words =
        words::split_variable(&text).ok_or_else(|| Exit::bad_option(format_args!("Unmatched quote in {path}")))?;
    Ok(words.iter().map(|word| word.to_string_lossy().into_owned()).collect())
}

/// Adds a warning in HotSpot's form.
pub fn warn(options: &mut Options, text: impl std::fmt::Display) {
    options.notices.push(format!("carafe warning: {text}"));
}

/// Applies one option, and tells whether it is known.
fn option(options: &mut Options, argument: &str) -> Result<bool, Exit> {
    if let Some(definition) = argument.strip_prefix("-D") {
        define_property(options, definition);
    } else if argument.starts_with("--") {
        return long_option(options, argument);
    } else if let Some((_, flag)) = SYNONYMS.iter().find(|(name, _)| *name == argument) {
        flags::accept(options, flag, false)?;
    } else if let Some((flag, what)) = size_option(argument) {
        let size =
            parse_size(&argument[4..]).ok_or_else(|| Exit::bad_option(format_args!("Invalid {what}: {argument}")))?;
        if flag == "ThreadStackSize" && (1..MINIMUM_STACK).contains(&size) {
            return Err(Exit::bad_option("The Java thread stack size specified is too small. Specify at least 136k"));
        }
        let value = if flag == "ThreadStackSize" { size.div_ceil(1024) } else { size };
        options.flags.push((flag.into(), value.to_string()));
    } else {
        let (name, value) = argument.split_once(':').map_or((argument, None), |(name, value)| (name, Some(value)));
        return colon_option(options, name, value);
    }
    Ok(true)
}

fn size_option(argument: &str) -> Option<(&'static str, &'static str)> {
    Some(match argument.get(..4)? {
        "-Xms" => ("InitialHeapSize", "initial heap size"),
        "-Xmx" => ("MaxHeapSize", "maximum heap size"),
        "-Xmn" => ("MaxNewSize", "initial young generation size"),
        "-Xss" => ("ThreadStackSize", "thread stack size"),
        _ => return None,
    })
}

fn define_property(options: &mut Options, definition: &str) {
    let (key, value) = definition.split_once('=').unwrap_or((definition, ""));
    let reserved =
        |(_, own): &(&str, &str)| key == own.trim_end_matches('.') || own.ends_with('.') && key.starts_with(own);
    if MODULE_OPTIONS.iter().any(reserved) {
        return warn(options, format_args!("Ignoring -D{key}: the name is reserved for internal use."));
    }
    if key.starts_with("com.sun.management") && options.property(key).is_none() {
        add_numbered(options, "jdk.module.addmods.", "jdk.management.agent");
    }
    options.set_property(key, value);
}

fn add_numbered(options: &mut Options, prefix: &str, value: &str) {
    let number = options.properties.iter().filter(|(key, _)| key.starts_with(prefix)).count();
    options.properties.push((format!("{prefix}{number}"), value.to_owned()));
}

fn long_option(options: &mut Options, argument: &str) -> Result<bool, Exit> {
    let Some((name, value)) = argument.split_once('=') else {
        options.enable_preview |= argument == "--enable-preview";
        return Ok(argument == "--enable-preview");
    };
    match (name, value) {
        ("--finalization", "enabled" | "disabled") => options.disable_finalization = value == "disabled",
        ("--finalization", _) => {
            let message = format!("Invalid finalization value '{value}', must be 'disabled' or 'enabled'.");
            return Err(Exit::bad_option(message));
        }
        ("--sun-misc-unsafe-memory-access", "allow" | "warn" | "debug" | "deny") => {
            options.set_property("sun.misc.unsafe.memory.access", value);
        }
        ("--sun-misc-unsafe-memory-access", _) => {
            return Err(Exit::bad_option(format_args!("Value specified to {name} not recognized: '{value}'")));
        }
        ("--illegal-access", _) => {
            warn(options, format_args!("Ignoring option {argument}; support was removed in 17.0"))
        }
        _ => match MODULE_OPTIONS.iter().find(|(own, _)| *own == name) {
            Some((_, key)) if key.ends_with('.') => add_numbered(options, key, value),
            Some((_, key)) => options.set_property(key, value),
            None => return Ok(false),
        },
    }
    Ok(true)
}

fn colon_option(options: &mut Options, name: &str, value: Option<&str>) -> Result<bool, Exit> {
    use super::Execution::{Compiled, Interpreted, Mixed};
    match (name, value) {
        ("-ea" | "-enableassertions", _) => assertions(options, value, true),
        ("-da" | "-disableassertions", _) => assertions(options, value, false),
        ("-esa" | "-enablesystemassertions", None) => options.assertions.system = true,
        ("-dsa" | "-disablesystemassertions", None) => options.assertions.system = false,
        ("-Xint", None) => options.tier.execution = Interpreted,
        ("-Xmixed", None) => options.tier.execution = Mixed,
        ("-Xcomp", None) => options.tier.execution = Compiled,
        ("-Xshare", Some(mode @ ("auto" | "on" | "off" | "dump"))) => {
            options.flags.push((flags::SHARE.into(), mode.into()))
        }
        ("-Xverify", None | Some("all")) => options.verify = Verify::All,
        ("-Xverify", Some("remote")) => options.verify = Verify::Remote,
        ("-Xverify", Some("none")) => {
            options.verify = Verify::None;
            warn(options, "Options -Xverify:none and -noverify were deprecated in JDK 13.");
        }
        ("-Xdebug", None) => warn(options, "Option -Xdebug was deprecated in JDK 22."),
        ("-Xbootclasspath/a", Some(path)) => {
            let key = "jdk.boot.class.path.append";
            let joined = options.property(key).map_or(path.to_owned(), |earlier| format!("{earlier}:{path}"));
            options.set_property(key, &joined);
        }
        ("-Xbootclasspath" | "-Xbootclasspath/p", Some(_)) => {
            return Err(Exit::bad_option(format_args!("{name} is no longer a supported option.")));
        }
        ("-javaagent", Some(agent)) => {
            options.java_agents.push(agent.to_owned());
            add_numbered(options, "jdk.module.addmods.", "java.instrument");
        }
        _ if matches!(name, "-agentlib" | "-agentpath") || name.starts_with("-Xrun") => {
            let agent = value.filter(|_| name.starts_with("-agent")).unwrap_or(name).split('=').next().unwrap_or(name);
            let message = format!("Cannot load the agent {agent}: carafe supports neither JVMTI agents nor debuggers");
            return Err(Exit::during_initialization(message));
        }
        ("-Xlog", Some("help")) => {
            let message = "-Xlog:<tags>[*][=<level>],...[:stdout|stderr|file=<path>[:<decorators>]]\n\
                           Tags: aot, gc, class+load, class+init, class+unload, codecache, deoptimization, \
                           jni+resolve, library, safepoint, startuptime, all";
            return Err(Exit { message: message.into(), to_stdout: true, status: 0 });
        }
        ("-Xlog", _) => log(options, value.unwrap_or(""))?,
        ("-Xloggc", Some(file)) => log(options, &format!("gc:file=\"{file}\""))?,
        ("-verbose", None | Some("class")) => log(options, "class+load,class+unload")?,
        ("-verbose", Some("gc")) | ("-verbosegc", None) => log(options, "gc")?,
        ("-verbose", Some("jni")) => log(options, "jni+resolve=debug")?,
        ("-verbose", Some("module")) => log(options, "module+load")?,
        _ => return Ok(false),
    }
    Ok(true)
}

/// Applies an `-Xlog` option.
pub fn log(options: &mut Options, selection: &str) -> Result<(), Exit> {
    let invalid = |why| Exit::bad_option(format_args!("{why}\nInvalid -Xlog option '-Xlog:{selection}'."));
    options.log.apply(selection).map_err(invalid)
}

fn assertions(options: &mut Options, scope: Option<&str>, enabled: bool) {
    let assertions = &mut options.assertions;
    match scope.filter(|scope| !scope.is_empty()).map(|scope| (scope, scope.strip_suffix("..."))) {
        None => assertions.user = enabled,
        Some((_, Some(package))) => assertions.packages.push((package.to_owned(), enabled)),
        Some((class, None)) => assertions.classes.push((class.to_owned(), enabled)),
    }
}
