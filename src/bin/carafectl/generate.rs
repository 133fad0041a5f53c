//! `carafectl completions` and `carafectl manual`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, Command, arg, value_parser};
use clap_complete::Shell;

use crate::Result;

pub fn commands() -> [Command; 2] {
    [
        Command::new("completions")
            .about("Prints a shell's completions for carafectl")
            .arg(arg!(<SHELL>).value_parser(value_parser!(Shell))),
        Command::new("manual")
            .about("Writes the manual pages of carafe and carafectl")
            .arg(arg!(<DIR> "Such as ~/.local/share/man/man1").value_parser(value_parser!(PathBuf))),
    ]
}

pub fn completions(options: &ArgMatches) -> Result<ExitCode> {
    let (shell, mut script) = (*options.get_one::<Shell>("SHELL").expect("it is required"), Vec::new());
    clap_complete::generate(shell, &mut crate::command(), "carafectl", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn manual(options: &ArgMatches) -> Result<ExitCode> {
    let folder: &PathBuf = options.get_one("DIR").expect("it is required");
    std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::write(folder.join("carafe.1"), include_str!("../../../packaging/carafe.1")))
        .and_then(|()| clap_mangen::generate_to(crate::command(), folder))
        .map_err(|error| format!("{}: {error}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
