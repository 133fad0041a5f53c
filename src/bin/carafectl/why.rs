//! `carafectl why`.

use std::path::PathBuf;
use std::process::ExitCode;

use carafe_aot::{Archive, Trust};
use clap::{ArgMatches, Command, arg, value_parser};

use crate::{Result, inspect};

pub fn command() -> Command {
    Command::new("why")
        .about("Says why an archive has a class's initialiser as live or guarded")
        .args([arg!(<FILE>).value_parser(value_parser!(PathBuf)), arg!(<CLASS>)])
}

/// What assembly found of one initialiser.
pub struct Entry<'a> {
    pub outcome: &'a str,
    pub class: &'a str,
    /// The reason, and then a line for each call that led to it.
    reason: &'a str,
}

/// An entry is `OUTCOME CLASS: REASON`, and its further lines begin with a tab.
pub fn entries(mut report: &str) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let (end, _) = report.match_indices('\n').find(|&(at, _)| !report[at + 1..].starts_with('\t'))?;
        let (outcome, rest) = report[..end].split_once(' ')?;
        let (class, reason) = rest.split_once(": ").unwrap_or((rest, ""));
        report = &report[end + 1..];
        Some(Entry { outcome, class, reason })
    })
}

pub fn run(options: &ArgMatches) -> Result<ExitCode> {
    let path: &PathBuf = options.get_one("FILE").expect("it is required");
    let archive = Archive::open(path, Trust::Named).and_then(|archive| archive.verify().map(|()| archive));
    let report = inspect::text(&archive.map_err(|refusal| format!("{}: {refusal}", path.display()))?, "initialisers")?;
    let find = |class: &str| entries(&report).find(|entry| entry.class == class);
    let class = options.get_one::<String>("CLASS").expect("it is required").replace('/', ".");
    let first = find(&class)
        .ok_or(format!("{class} is not in the archive, has no initialiser, or belongs to a custom loader"))?;
    // A reason that names another class goes on with that one's.
    let cause = |entry: &Entry| {
        let line = entry.reason.lines().next()?;
        let name = line.trim_end_matches(", which is live").rsplit(' ').next()?;
        ["it needs ", "in a cycle with ", "the initialisation of "]
            .iter()
            .any(|it| line.contains(it))
            .then(|| find(name))?
    };
    for Entry { outcome, class, reason } in std::iter::successors(Some(first), cause).take(50) {
        println!("{class} is {outcome}{}{reason}", if reason.is_empty() { "" } else { ": " });
    }
    Ok(ExitCode::SUCCESS)
}
