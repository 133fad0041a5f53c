//! The `carafectl` command, for what is done with the VM besides running programs.

mod clean;
mod compare;
mod generate;
mod home;
mod inspect;
mod why;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Command;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn command() -> Command {
    Command::new("carafectl")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Compares carafe's modes, inspects archives, and makes a JAVA_HOME")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([compare::command(), home::command(), inspect::command(), why::command(), clean::command()])
        .subcommands(generate::commands())
}

fn main() -> ExitCode {
    // SAFETY: no other thread runs yet. A reader that stops early, as `head` does, ends the command quietly.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let outcome = match command().get_matches().subcommand() {
        Some(("completions", arguments)) => generate::completions(arguments),
        Some(("manual", arguments)) => generate::manual(arguments),
        Some(("compare", arguments)) => compare::run(arguments),
        Some(("home", arguments)) => home::run(arguments),
        Some(("why", arguments)) => why::run(arguments),
        Some(("clean", _)) => clean::run(),
        Some((_, arguments)) => inspect::run(arguments),
        None => unreachable!("a subcommand is required"),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("carafectl: {error}");
        ExitCode::FAILURE
    })
}

/// The `carafe` that was installed with this command.
fn carafe() -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name("carafe");
    if path.is_file() { Ok(path) } else { Err(format!("{} does not exist", path.display()).into()) }
}

fn jdk() -> Result<carafe::options::Jdk> {
    carafe::options::Jdk::find().map_err(|exit| exit.message.trim_start_matches("Error: ").into())
}
