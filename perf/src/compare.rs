//! Timing one program in each mode.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::process::{self, Limits, Run};

/// The parts into which carafe divides its time, by the names that its log gives them.
pub const PHASES: [&str; 5] = ["boot", "loading", "initialisers", "compilation", "collection"];

/// One way to run a program.
#[derive(Debug)]
pub struct Mode {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it measures.
    pub about: &'static str,
    hotspot: bool,
    flags: &'static [&'static str],
    training: Training,
}

#[derive(Debug, PartialEq, Eq)]
enum Training {
    None,
    Base,
    /// An archive of the program, made with these flags.
    Program(&'static [&'static str]),
}

impl Mode {
    const fn new(name: &'static str, about: &'static str, flags: &'static [&'static str], training: Training) -> Mode {
        Mode { name, about, hotspot: false, flags, training }
    }

    /// Whether it runs the JDK's own VM.
    pub fn is_hotspot(&self) -> bool {
        self.hotspot
    }
}

/// Every mode, in the order of a report.
pub static MODES: [Mode; 8] = [
    Mode::new("interpreter", "no archive and no compiler", &["-Xshare:off", "-Xint"], Training::None),
    Mode::new("jit", "no archive", &["-Xshare:off"], Training::None),
    Mode::new("base", "the base archive, which needs no training", &[], Training::Base),
    Mode::new("classes", "an archive of the program's classes", &[], Training::Program(&["-XX:AOTContents=classes"])),
    Mode::new("heap", "and of its initialised heap", &[], Training::Program(&["-XX:AOTContents=heap"])),
    Mode::new("code", "and of its compiled code", &[], Training::Program(&[])),
    Mode { hotspot: true, ..Mode::new("hotspot", "the JDK's own VM", &[], Training::None) },
    Mode { hotspot: true, ..Mode::new("hotspot-aot", "with its AOT cache", &[], Training::Program(&[])) },
];

/// What to compare.
pub struct Plan<'a> {
    /// The `carafe` executable.
    pub carafe: &'a Path,
    /// The JDK's `java`.
    pub hotspot: &'a Path,
    /// The modes to time.
    pub modes: Vec<&'static Mode>,
    /// The arguments of `java` in a timed run.
    pub arguments: &'a [OsString],
    /// Those in a training run.
    pub training_arguments: &'a [OsString],
    /// How many timed runs each mode gets, after one that warms the page cache.
    pub runs: usize,
    /// The limits of every run.
    pub limits: Limits<'a>,
    /// An empty folder for archives and logs.
    pub scratch: &'a Path,
}

/// The figures of one mode.
#[derive(Debug)]
pub struct Row {
    /// The mode.
    pub mode: &'static Mode,
    /// The time of each run, shortest first. It is empty if the mode failed.
    pub times: Vec<Duration>,
    /// The median of the runs' peak resident memory, in bytes.
    pub memory: u64,
    /// The time of training, and the size of the archive in bytes.
    pub training: Option<(Duration, u64)>,
    /// The milliseconds in each of the [`PHASES`], from one more run.
    pub phases: Option<[f64; PHASES.len()]>,
    /// Why the figures are missing or cannot be trusted.
    pub problem: Option<String>,
}

impl Row {
    /// The time below which this share of the runs lie, in milliseconds.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let place = self.times.len().checked_sub(1)? as f64 * share;
        let at = |index: f64| self.times[index as usize].as_secs_f64() * 1000.0;
        Some(at(place.floor()) * (1.0 - place.fract()) + at(place.ceil()) * place.fract())
    }

    /// The median time in milliseconds.
    pub fn median(&self) -> Option<f64> {
        self.quantile(0.5)
    }
}

impl Plan<'_> {
    /// How many times [`Plan::measure`] reports progress.
    pub fn steps(&self) -> usize {
        self.modes.len() * (self.runs + 3)
    }

    /// Trains, then times the modes in turn, round after round, so that a change in the machine's load hits them all.
    pub fn measure(&self, progress: &dyn Fn(&str, &Mode)) -> Vec<Row> {
        let row = |&mode| Row { mode, times: Vec::new(), memory: 0, training: None, phases: None, problem: None };
        let mut rows: Vec<(Row, Vec<Run>)> = self.modes.iter().map(|mode| (row(mode), Vec::new())).collect();
        for (row, _) in &mut rows {
            progress("training", row.mode);
            match self.train(row.mode) {
                Ok(training) => row.training = training,
                Err(why) => row.problem = Some(format!("training failed: {why}")),
            }
        }
        for _ in 0..=self.runs {
            for (row, runs) in &mut rows {
                progress("timing", row.mode);
                if row.problem.is_none() {
                    match self.run(row.mode, None) {
                        Ok(run) => runs.push(Run { stdout: digest(&run.stdout), ..run }),
                        Err(why) => row.problem = Some(why),
                    }
                }
            }
        }
        let mut firsts = rows.iter().filter_map(|(row, runs)| Some((row.mode, runs.first()?.clone())));
        let reference = firsts.clone().find(|(mode, _)| mode.hotspot).or_else(|| firsts.next());
        let finish = |(mut row, runs): (Row, Vec<Run>)| {
            progress("profiling", row.mode);
            if let (None, Some(reference)) = (&row.problem, &reference) {
                self.summarise(&mut row, &runs, reference);
            }
            row
        };
        rows.into_iter().map(finish).collect()
    }

    fn summarise(&self, row: &mut Row, runs: &[Run], (model, expected): &(&Mode, Run)) {
        row.times = runs[1..].iter().map(|run| run.time).collect();
        row.times.sort();
        let mut memory: Vec<u64> = runs[1..].iter().map(|run| run.memory).collect();
        memory.sort_unstable();
        row.memory = memory[memory.len() / 2];
        row.phases = if row.mode.hotspot { None } else { self.phases(row.mode) };
        // A server is stopped at a moment of our choosing, so neither its output nor its status means anything.
        if self.limits.ready.is_some() {
            return;
        }
        row.problem = if let Some(run) = runs.iter().find(|run| run.status != expected.status) {
            Some(format!(
                "it exits with {}, and {} with {}{}",
                run.status,
                model.name,
                expected.status,
                last_words(run)
            ))
        } else if expected.status != 0 {
            Some(format!("it exits with {}{}", expected.status, last_words(&runs[0])))
        } else if runs.iter().any(|run| run.stdout != runs[0].stdout) {
            Some("its output differs from run to run".into())
        } else {
            (runs[0].stdout != expected.stdout).then(|| format!("its output differs from that of {}", model.name))
        };
    }

    fn command(&self, mode: &Mode) -> Command {
        let mut command = Command::new(if mode.hotspot { self.hotspot } else { self.carafe });
        command.env("CARAFE_CACHE", self.scratch.join("cache"));
        command
    }

    fn archive(&self, mode: &Mode) -> PathBuf {
        self.scratch.join(mode.name).with_extension("aot")
    }

    fn train(&self, mode: &Mode) -> Result<Option<(Duration, u64)>, String> {
        let (mut command, archive) = (self.command(mode), self.archive(mode));
        let mut limits = self.limits;
        match mode.training {
            Training::None => return Ok(None),
            Training::Base => {
                limits.ready = None;
                command.arg("-Xshare:dump").arg(option("-XX:SharedArchiveFile=", &archive))
            }
            Training::Program(flags) => command.args(flags).arg(option("-XX:AOTCacheOutput=", &archive)),
        };
        let start = std::time::Instant::now();
        let run = process::run(command.args(self.training_arguments), &limits).map_err(|error| error.to_string())?;
        let written = archive
            .metadata()
            .map_err(|_| format!("it exits with {} and no archive{}", run.status, last_words(&run)))?;
        Ok(Some((start.elapsed(), written.len())))
    }

    fn run(&self, mode: &Mode, extra: Option<OsString>) -> Result<Run, String> {
        let mut command = self.command(mode);
        if mode.training != Training::None {
            command.arg(option("-XX:AOTCache=", &self.archive(mode))).arg("-XX:AOTMode=on");
        }
        command.args(mode.flags).args(extra).args(self.arguments);
        process::run(&mut command, &self.limits).map_err(|error| error.to_string())
    }

    fn phases(&self, mode: &Mode) -> Option<[f64; PHASES.len()]> {
        let log = self.scratch.join(mode.name).with_extension("log");
        self.run(mode, Some(format!("-Xlog:startuptime:file=\"{}\":none", log.display()).into())).ok()?;
        let text = std::fs::read_to_string(log).ok()?;
        let time = |phase: &str| {
            text.lines().find_map(|line| line.strip_prefix(phase)?.trim_matches([':', ' ', 'm', 's']).parse().ok())
        };
        PHASES.iter().map(|phase| time(phase)).collect::<Option<Vec<f64>>>()?.try_into().ok()
    }
}

fn option(name: &str, path: &Path) -> OsString {
    [name.as_ref(), path.as_os_str()].into_iter().collect()
}

/// A hash of a program's output, without the warnings that HotSpot logs there about its cache.
fn digest(output: &[u8]) -> Vec<u8> {
    use std::hash::{DefaultHasher, Hash, Hasher};
    let is_warning =
        |line: &&[u8]| line.starts_with(b"[") && line.windows(5).any(|part| part == b"][aot" || part == b"][cds");
    let mut hasher = DefaultHasher::new();
    output.split(|&byte| byte == b'\n').filter(|line| !is_warning(line)).for_each(|line| line.hash(&mut hasher));
    hasher.finish().to_le_bytes().into()
}

fn last_words(run: &Run) -> String {
    let text = String::from_utf8_lossy(&run.stderr);
    text.lines().find(|line| !line.trim().is_empty()).map(|line| format!(": {line}")).unwrap_or_default()
}
