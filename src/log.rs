//! The VM's log, configured by `-Xlog` in HotSpot's syntax and written in its format.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::Write as _;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::RwLock;

/// Writes one line to the log if the topic is selected: `log!(Gc, "freed {n}")` or `log!(Aot at Debug, "...")`.
/// The arguments are evaluated only then.
#[macro_export]
macro_rules! log {
    ($topic:ident at $level:ident, $($text:tt)+) => {
        if $crate::log::enabled($crate::log::Topic::$topic, $crate::log::Level::$level) {
            $crate::log::write($crate::log::Topic::$topic, $crate::log::Level::$level, format_args!($($text)+));
        }
    };
    ($topic:ident, $($text:tt)+) => { $crate::log!($topic at Info, $($text)+) };
}

macro_rules! topics {
    ($($(#[$doc:meta])* $name:ident = $tags:literal,)+) => {
        /// A set of tags that the VM logs under.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Topic { $($(#[$doc])* $name,)+ }

        const TOPIC_TAGS: &[&str] = &[$($tags,)+];
    };
}

topics! {
    /// Finding, validating, training and assembling archives.
    Aot = "aot",
    /// Collections.
    Gc = "gc",
    /// Each class as it is loaded, and where it came from.
    ClassLoad = "class,load",
    /// Each class as it is initialised, and whether its initialiser ran.
    ClassInit = "class,init",
    /// Each class as it is unloaded.
    ClassUnload = "class,unload",
    /// Each sweep of the code space.
    CodeCache = "codecache",
    /// Each return from compiled code to the interpreter.
    Deoptimization = "deoptimization",
    /// Each native method as it is bound.
    JniResolve = "jni,resolve",
    /// Each native library as it is loaded.
    Library = "library",
    /// Each stop of all threads.
    Safepoint = "safepoint",
    /// The phases of start-up.
    StartupTime = "startuptime",
}

const TOPICS: usize = TOPIC_TAGS.len();

/// Every tag that HotSpot knows. Selecting one that the VM never logs under is not an error.
const KNOWN_TAGS: &str = "add age alloc annotation aot arguments array attach barrier blocks bot breakpoint bytecode cause cds census \
    class classhisto cleanup codecache compaction compilation condy constantpool constraints container continuations \
    coops cpu cset data datacreation dcmd decoder defaultmethods deoptimization dependencies director dump dynamic \
    ergo event exceptions exit fastlock finalizer fingerprint free freelist gc handshake hashtables heap heapdump \
    humongous ihop iklass indy init inlinecache inlining install interpreter itables jfr jit jmethod jni jvmci jvmti \
    lambda library link liveness load loader logging malloc map mark marking membername memops metadata metaspace \
    methodcomparator methodhandles methodtrace mirror mmu module monitorinflation monitormismatch monitortable \
    native nestmates nmethod nmt normalize numa objecttagging obsolete oldobject oom oopmap oops oopstorage os owner \
    page pagesize parser patch path perf periodic phases plab placeholders preempt preorder preview promotion \
    ptrqueue purge record redefine ref refine region reloc remset resolve safepoint sampling scavenge sealed setting \
    smr stackbarrier stackmap stacktrace stackwalk start startup startuptime state stats streaming stringdedup \
    stringtable stubs subclass survivor suspend sweep symboltable system table task thread throttle timer tlab \
    tracking training trimnative unload unmap unshareable update valuebasedclasses verification verify vmmutex \
    vmoperation vmthread vtables vtablestubs";

/// How much detail a line is. Selecting a level selects those before it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Selects nothing.
    Off,
    /// Something failed.
    Error,
    /// Something may need the user's attention.
    Warning,
    /// The level of `-Xlog:topic`.
    Info,
    /// Detail for somebody who looks into a problem.
    Debug,
    /// Everything.
    Trace,
}

const LEVELS: [(Level, &str); 6] = [
    (Level::Off, "off"),
    (Level::Error, "error"),
    (Level::Warning, "warning"),
    (Level::Info, "info"),
    (Level::Debug, "debug"),
    (Level::Trace, "trace"),
];

/// The long and short names of what may precede a line, in the order in which they are printed.
const DECORATORS: [(&str, &str); 12] = [
    ("time", "t"),
    ("utctime", "utc"),
    ("uptime", "u"),
    ("timemillis", "tm"),
    ("uptimemillis", "um"),
    ("timenanos", "tn"),
    ("uptimenanos", "un"),
    ("hostname", "hn"),
    ("pid", "p"),
    ("tid", "ti"),
    ("level", "l"),
    ("tags", "tg"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
enum Target {
    Stdout,
    Stderr,
    File(String),
}

#[derive(Clone, Debug)]
struct Output {
    target: Target,
    levels: [Level; TOPICS],
    decorators: Vec<&'static str>,
}

/// What the `-Xlog` options select, and where it goes.
#[derive(Clone, Debug, Default)]
pub struct Config {
    outputs: Vec<Output>,
}

impl Config {
    /// Applies what follows `-Xlog:`, which is `selections:output:decorators:output-options`.
    pub fn apply(&mut self, option: &str) -> Result<(), String> {
        match option {
            "disable" => self.outputs.clear(),
            "async" | "async:drop" | "async:stall" => {}
            _ => {
                let mut fields = split_fields(option);
                let selections = fields.next().filter(|field| !field.is_empty()).unwrap_or("all");
                let output = self.output(fields.next().unwrap_or(""));
                selections.split(',').try_for_each(|selection| output.select(selection))?;
                if let Some(decorators) = fields.next().filter(|field| !field.is_empty()) {
                    output.decorate(decorators)?;
                }
            }
        }
        Ok(())
    }

    /// The most detailed level at which some output selects `topic`.
    pub fn level(&self, topic: Topic) -> Level {
        self.outputs.iter().map(|output| output.levels[topic as usize]).max().unwrap_or(Level::Off)
    }

    fn output(&mut self, name: &str) -> &mut Output {
        let target = match name {
            "" | "stdout" => Target::Stdout,
            "stderr" => Target::Stderr,
            _ => Target::File(name.strip_prefix("file=").unwrap_or(name).trim_matches('"').to_owned()),
        };
        let index = self.outputs.iter().position(|output| output.target == target).unwrap_or_else(|| {
            let decorators = vec!["uptime", "level", "tags"];
            self.outputs.push(Output { target, levels: [Level::Off; TOPICS], decorators });
            self.outputs.len() - 1
        });
        &mut self.outputs[index]
    }

    /// Opens the outputs and starts logging.
    pub fn install(&self) -> Result<(), String> {
        if self.outputs.is_empty() {
            return Ok(());
        }
        let mut sinks = SINKS.write();
        *sinks = self.outputs.iter().map(Sink::open).collect::<Result<_, _>>()?;
        select(&sinks);
        Ok(())
    }
}

/// Splits at colons, but not at those inside a quoted file name.
fn split_fields(option: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    option.split(move |c| {
        quoted ^= c == '"';
        c == ':' && !quoted
    })
}

impl Output {
    fn select(&mut self, selection: &str) -> Result<(), String> {
        let selection = selection.to_ascii_lowercase();
        let (tags, level) = selection.split_once('=').unwrap_or((&selection, "info"));
        let Some(&(level, _)) = LEVELS.iter().find(|(_, name)| *name == level) else {
            return Err(format!("Invalid level '{level}' in log selection."));
        };
        let wildcard = tags.ends_with('*');
        let tags = tags.trim_end_matches('*');
        if tags == "all" {
            self.levels = [level; TOPICS];
            return Ok(());
        }
        if let Some(tag) = tags.split('+').find(|tag| !KNOWN_TAGS.split(' ').any(|known| known == *tag)) {
            return Err(format!("Invalid tag '{tag}' in log selection."));
        }
        // There is one kind of archive, whichever of HotSpot's two names the user knows it by.
        let wanted = || tags.split('+').map(|tag| if tag == "cds" { "aot" } else { tag });
        for (topic, selected) in TOPIC_TAGS.iter().zip(&mut self.levels) {
            let has_all = wanted().all(|tag| topic.split(',').any(|own| own == tag));
            if has_all && (wildcard || wanted().count() == topic.split(',').count()) {
                *selected = level;
            }
        }
        Ok(())
    }

    fn decorate(&mut self, list: &str) -> Result<(), String> {
        let names = |(long, short): &(&str, &str), name: &str| name == *long || name == *short;
        if let Some(name) = list.split(',').find(|name| *name != "none" && !DECORATORS.iter().any(|d| names(d, name))) {
            return Err(format!("Invalid decorator '{name}'."));
        }
        self.decorators =
            DECORATORS.iter().filter(|d| list.split(',').any(|name| names(d, name))).map(|d| d.0).collect();
        Ok(())
    }
}

struct Sink {
    output: Output,
    file: Option<File>,
}

impl Sink {
    fn open(output: &Output) -> Result<Sink, String> {
        let file = match &output.target {
            Target::File(pattern) => {
                let started = timestamp(false)[..19].replace('T', "_").replace(':', "-");
                let path = pattern
                    .replace("%p", &std::process::id().to_string())
                    .replace("%t", &started)
                    .replace("%hn", &host_name());
                Some(File::create(&path).map_err(|error| format!("Error opening log file '{path}': {error}"))?)
            }
            _ => None,
        };
        Ok(Sink { output: output.clone(), file })
    }

    /// A log that cannot be written must not stop the program, so errors are dropped.
    fn write(&self, line: &[u8]) {
        let _ = match (self.file.as_ref(), &self.output.target) {
            (Some(mut file), _) => file.write_all(line),
            (None, Target::Stderr) => std::io::stderr().write_all(line),
            (None, _) => std::io::stdout().write_all(line),
        };
    }
}

static SINKS: RwLock<Vec<Sink>> = RwLock::new(Vec::new());
static SELECTED: [AtomicU8; TOPICS] = [const { AtomicU8::new(Level::Off as u8) }; TOPICS];

fn select(sinks: &[Sink]) {
    for (topic, selected) in SELECTED.iter().enumerate() {
        selected.store(sinks.iter().map(|sink| sink.output.levels[topic] as u8).max().unwrap_or(0), Ordering::Relaxed);
    }
}

/// Turns `topic` on or off for standard output while the program runs.
pub fn set_verbose(topic: Topic, on: bool) {
    let mut sinks = SINKS.write();
    if !sinks.iter().any(|sink| sink.output.target == Target::Stdout) {
        sinks.push(Sink { output: Config::default().output("stdout").clone(), file: None });
    }
    for sink in sinks.iter_mut().filter(|sink| sink.output.target == Target::Stdout) {
        sink.output.levels[topic as usize] = if on { Level::Info } else { Level::Off };
    }
    select(&sinks);
}

/// Whether a line of this topic and level would be written anywhere.
#[inline]
pub fn enabled(topic: Topic, level: Level) -> bool {
    SELECTED[topic as usize].load(Ordering::Relaxed) >= level as u8
}

/// Writes one line to each output that selects it. Use [`log!`](crate::log!), which tests first.
#[cold]
pub fn write(topic: Topic, level: Level, text: fmt::Arguments) {
    let uptime = Duration::from_nanos(crate::clock::uptime() as u64);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    for sink in SINKS.read().iter().filter(|sink| sink.output.levels[topic as usize] >= level) {
        let mut line = String::new();
        for &decorator in &sink.output.decorators {
            let _ = match decorator {
                "time" | "utctime" => write!(line, "[{}]", timestamp(decorator == "utctime")),
                "uptime" => write!(line, "[{:.3}s]", uptime.as_secs_f64()),
                "timemillis" => write!(line, "[{}ms]", now.as_millis()),
                "uptimemillis" => write!(line, "[{}ms]", uptime.as_millis()),
                "timenanos" => write!(line, "[{}ns]", now.as_nanos()),
                "uptimenanos" => write!(line, "[{}ns]", uptime.as_nanos()),
                "hostname" => write!(line, "[{}]", host_name()),
                "pid" => write!(line, "[{}]", std::process::id()),
                // SAFETY: `gettid` has no precondition.
                "tid" => write!(line, "[{}]", unsafe { libc::gettid() }),
                "level" => write!(line, "[{}]", LEVELS[level as usize].1),
                _ => write!(line, "[{}]", TOPIC_TAGS[topic as usize]),
            };
        }
        let space = if line.is_empty() { "" } else { " " };
        let _ = writeln!(line, "{space}{text}");
        sink.write(line.as_bytes());
    }
}

fn host_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// The present in ISO 8601, to the millisecond.
fn timestamp(utc: bool) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let seconds = now.as_secs() as i64;
    // SAFETY: all zeros is a valid `tm`, and both functions write only through the pointer to it.
    let time = unsafe {
        let mut time: libc::tm = std::mem::zeroed();
        (if utc { libc::gmtime_r } else { libc::localtime_r })(&seconds, &mut time);
        time
    };
    let (year, month, day) = (time.tm_year + 1900, time.tm_mon + 1, time.tm_mday);
    let (hour, minute, second, milli) = (time.tm_hour, time.tm_min, time.tm_sec, now.subsec_millis());
    let zone = time.tm_gmtoff / 3600 * 100 + time.tm_gmtoff / 60 % 60;
    format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}{zone:+05}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(options: &[&str]) -> Config {
        let mut config = Config::default();
        options.iter().for_each(|option| config.apply(option).unwrap());
        config
    }

    #[test]
    fn a_selection_matches_exactly_its_tags_unless_it_has_a_wildcard() {
        assert_eq!(config(&["class"]).level(Topic::ClassLoad), Level::Off);
        assert_eq!(config(&["load+class=debug"]).level(Topic::ClassLoad), Level::Debug);
        let wide = config(&["class*,class+init=off"]);
        assert_eq!([wide.level(Topic::ClassLoad), wide.level(Topic::ClassInit)], [Level::Info, Level::Off]);
        assert_eq!(config(&["all", "disable"]).level(Topic::Gc), Level::Off);
    }

    #[test]
    fn outputs_and_decorators_are_parsed() {
        let config = config(&["gc*:file=\"a:b.log\":tags,t:filecount=5,filesize=1m"]);
        assert_eq!(config.outputs[0].target, Target::File("a:b.log".into()));
        assert_eq!(config.outputs[0].decorators, ["time", "tags"]);
    }

    #[test]
    fn unknown_words_are_refused() {
        for (option, word) in [("foo", "tag 'foo'"), ("gc=foo", "level 'foo'"), ("gc::foo", "decorator 'foo'")] {
            assert!(Config::default().apply(option).unwrap_err().contains(word));
        }
    }
}
