//! `carafectl inspect`.

use std::path::PathBuf;
use std::process::ExitCode;

use carafe_aot::{Archive, Record, Refusal, Trust};
use clap::{ArgMatches, Command, arg, value_parser};

use crate::Result;

pub fn command() -> Command {
    Command::new("inspect")
        .about("Verifies an archive or a training record, and says what it holds")
        .arg(arg!(<FILE>).value_parser(value_parser!(PathBuf)))
}

pub fn run(options: &ArgMatches) -> Result<ExitCode> {
    let path: &PathBuf = options.get_one("FILE").expect("it is required");
    let outcome = match Archive::open(path, Trust::Named) {
        Ok(archive) => archive.verify().map(|()| describe(&archive)),
        Err(Refusal::Foreign(_)) if path.is_file() => Record::read(path).map(|record| {
            let (classes, methods, initialisers) =
                (record.classes.len(), record.methods.len(), record.initialized.len());
            println!("A training record of {classes} classes, {methods} methods and {initialisers} initialisations");
        }),
        Err(refusal) => Err(refusal),
    };
    outcome.map(|()| ExitCode::SUCCESS).map_err(|refusal| format!("{}: {refusal}", path.display()).into())
}

fn describe(archive: &Archive) {
    println!("An intact archive\n\n{:<10} {:>12} {:>10}  mapping", "section", "address", "bytes");
    for section in archive.sections() {
        println!("{:<10} {:>#12x} {:>10}  {:?}", section.name, section.address, section.size, section.mapping);
    }
    println!();
    archive.inputs().class_path().for_each(|entry| println!("class path: {}", entry.display()));
    archive.inputs().options().lines().for_each(|option| println!("option: {option}"));
}
