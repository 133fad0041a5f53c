//! `carafectl home`.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use carafe::options::tools::{self, LAUNCHER_OPTION};
use clap::{ArgMatches, Command, arg, value_parser};

use crate::Result;

pub fn command() -> Command {
    Command::new("home")
        .about("Makes a JAVA_HOME whose java, javac, jar and other tools run on carafe")
        .arg(arg!(<DIR> "A folder that is empty or does not exist").value_parser(value_parser!(PathBuf)))
}

/// Whether `file` is one of the launchers that this command writes.
pub fn is_launcher(file: &Path) -> bool {
    let mut start = Vec::new();
    let _ = fs::File::open(file).and_then(|file| file.take(512).read_to_end(&mut start));
    start.starts_with(b"#!") && start.trim_ascii_end().ends_with(LAUNCHER_OPTION.as_bytes())
}

pub fn run(options: &ArgMatches) -> Result<ExitCode> {
    let home: &PathBuf = options.get_one("DIR").expect("it is required");
    let (carafe, jdk) = (crate::carafe()?, crate::jdk()?);
    let script = format!("#!{} {LAUNCHER_OPTION}\n", carafe.display());
    if script.matches(char::is_whitespace).count() != 2 || script.len() > 255 {
        return Err(format!(
            "a #! line cannot name {}: install carafe at a short path with no space",
            carafe.display()
        )
        .into());
    } else if home.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(format!("{} is not empty", home.display()).into());
    }
    let bin = home.join("bin");
    fs::create_dir_all(&bin).map_err(|error| format!("{}: {error}", home.display()))?;
    for entry in jdk.home.read_dir()? {
        let entry = entry?;
        if entry.file_name() != "bin" {
            symlink(entry.path(), home.join(entry.file_name()))?;
        }
    }
    let present = tools::TOOLS.iter().map(|tool| tool.0).filter(|name| jdk.home.join("bin").join(name).exists());
    for name in present.chain(["java"]) {
        fs::File::options()
            .write(true)
            .create_new(true)
            .mode(0o755)
            .open(bin.join(name))?
            .write_all(script.as_bytes())?;
    }
    println!("export JAVA_HOME={}", shlex::try_quote(&home.canonicalize()?.to_string_lossy())?);
    Ok(ExitCode::SUCCESS)
}
