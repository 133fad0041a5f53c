//! `carafectl clean`.

use std::process::ExitCode;

use clap::Command;

use crate::Result;

pub fn command() -> Command {
    Command::new("clean").about("Deletes the base archives and automatic archives in the cache folder")
}

pub fn run() -> Result<ExitCode> {
    println!("Freed {} bytes", carafe_aot::cache::clean()?);
    Ok(ExitCode::SUCCESS)
}
