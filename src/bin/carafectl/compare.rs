//! `carafectl compare`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use carafe_perf::compare::{MODES, Mode, Plan};
use carafe_perf::process::{self, Limits};
use carafe_perf::report::Report;
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{ArgMatches, Command, arg, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use regex_lite::Regex;

use crate::Result;

type Format = fn(&Report) -> String;

const FORMATS: [(&str, Format); 3] = [("json", Report::json), ("markdown", Report::markdown), ("svg", Report::svg)];

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn command() -> Command {
    let modes = PossibleValuesParser::new(MODES.iter().map(|mode| PossibleValue::new(mode.name).help(mode.about)));
    let file = |name| arg!(<FILE>).id(name).long(name).required(false).value_parser(value_parser!(PathBuf));
    Command::new("compare").about("Trains what it needs, then times a program in each mode").args([
        arg!(--modes <MODES> "The modes to time [default: all that the JDK allows]")
            .value_parser(modes)
            .value_delimiter(','),
        arg!(--runs <N> "Timed runs in each mode").value_parser(value_parser!(u16).range(1..)).default_value("9"),
        arg!(--timeout <SECONDS> "The limit for one run")
            .value_parser(value_parser!(u32).range(1..))
            .default_value("300"),
        arg!(--ready <REGEX> "Stop the clock, and then the program, at this line of output").value_parser(Regex::new),
        arg!(--train <ARGUMENTS> "Train with these java arguments, split as by a shell").allow_hyphen_values(true),
        file("json").help("Also write every figure as JSON; - is standard output"),
        file("markdown").help("Also write the tables in Markdown"),
        file("svg").help("Also draw a chart"),
        arg!(<JAVA_ARGUMENTS> ... "What would follow java").last(true).value_parser(value_parser!(OsString)),
    ])
}

/// A measured program has a process group of its own, so the terminal's signal has to be passed on.
extern "C" fn interrupt(_signal: i32) {
    INTERRUPTED.store(true, Ordering::SeqCst);
    if let group @ 1.. = process::RUNNING.load(Ordering::SeqCst) {
        // SAFETY: the group is our running child's, and `kill` may be called in a handler.
        unsafe { libc::kill(-group, libc::SIGKILL) };
    }
}

pub fn run(options: &ArgMatches) -> Result<ExitCode> {
    let (carafe, hotspot) = (crate::carafe()?, crate::jdk()?.home.join("bin/java"));
    let arguments: Vec<OsString> = options.get_many("JAVA_ARGUMENTS").into_iter().flatten().cloned().collect();
    let training: Vec<OsString> = match options.get_one::<String>("train") {
        Some(line) => shlex::split(line).ok_or("--train has an unclosed quote")?.into_iter().map(Into::into).collect(),
        None => arguments.clone(),
    };
    let is_wanted = |mode: &&Mode| match options.get_many::<String>("modes") {
        Some(mut names) => names.any(|name| name == mode.name),
        None => !mode.is_hotspot() || (hotspot.is_file() && !crate::home::is_launcher(&hotspot)),
    };
    let ready = options.get_one::<Regex>("ready").map(|pattern| |line: &str| pattern.is_match(line));
    let scratch = tempfile::Builder::new().prefix("carafe-compare").tempdir()?;
    let plan = Plan {
        carafe: &carafe,
        hotspot: &hotspot,
        modes: MODES.iter().filter(is_wanted).collect(),
        arguments: &arguments,
        training_arguments: &training,
        runs: options.get_one::<u16>("runs").map_or(1, |&runs| runs.into()),
        limits: Limits {
            timeout: Duration::from_secs(options.get_one::<u32>("timeout").map_or(0, |&seconds| seconds.into())),
            input: b"",
            ready: ready.as_ref().map(|ready| ready as process::Ready),
        },
        scratch: scratch.path(),
    };

    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: the handler makes only calls that a handler may.
        unsafe { libc::signal(signal, interrupt as *const () as usize) };
    }
    let bar =
        ProgressBar::new(plan.steps() as u64).with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?);
    let rows = plan.measure(&|activity, mode| {
        if INTERRUPTED.load(Ordering::SeqCst) {
            bar.finish_and_clear();
            let _ = std::fs::remove_dir_all(scratch.path());
            std::process::exit(130);
        }
        bar.set_message(format!("{activity} {}", mode.name));
        bar.inc(1);
    });
    bar.finish_and_clear();

    let report = Report { command: arguments.join(" ".as_ref()).to_string_lossy().into_owned(), rows };
    let mut shown = report.terminal();
    for (name, format) in FORMATS {
        match options.get_one::<PathBuf>(name) {
            Some(path) if path.as_os_str() == "-" => shown = format(&report),
            Some(path) => {
                std::fs::write(path, format(&report)).map_err(|error| format!("{}: {error}", path.display()))?
            }
            None => {}
        }
    }
    print!("{shown}");
    Ok(if report.rows.iter().any(|row| row.problem.is_some()) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
