//! The `java` command line, and the JDK to run on.
//!
//! HotSpot reads a command line in two stages, and so do we: `command` takes what its launcher takes, and hands the
//! rest, normalised, to `vm_options` and `flags`.

mod command;
mod flags;
mod jdk;
pub mod locale;
pub mod machine;
mod options;
mod run;
pub mod tools;
mod vm_options;
mod words;

#[cfg(test)]
mod tests;

use std::io::Write;

pub use jdk::Jdk;
pub use options::*;
pub use run::{halt, run, system_loader};

/// A command that ends before the VM starts: what to tell the user, and the exit status.
#[derive(Debug, PartialEq, Eq)]
pub struct Exit {
    /// The message, without a final newline.
    pub message: String,
    /// Whether the message belongs on standard output.
    pub to_stdout: bool,
    /// The exit status.
    pub status: u8,
}

impl Exit {
    /// An error that the message alone explains.
    pub fn error(message: impl Into<String>) -> Exit {
        Exit { message: message.into(), to_stdout: false, status: 1 }
    }

    /// A command that names nothing to do.
    pub fn usage() -> Exit {
        Exit::error(include_str!("usage.txt").trim_end())
    }

    /// An option that the VM refuses.
    pub fn bad_option(message: impl std::fmt::Display) -> Exit {
        Exit::error(format!(
            "{message}\nError: Could not create the Java Virtual Machine.\n\
             Error: A fatal exception has occurred. Program will exit."
        ))
    }

    /// Options or an environment with which the VM cannot start.
    pub fn during_initialization(message: impl std::fmt::Display) -> Exit {
        Exit::error(format!("Error occurred during initialization of VM\n{message}"))
    }

    /// Prints the message and ends the process.
    pub fn exit(&self) -> ! {
        let _ = match self.to_stdout {
            true => writeln!(std::io::stdout(), "{}", self.message),
            false => writeln!(std::io::stderr(), "{}", self.message),
        };
        std::process::exit(self.status.into())
    }
}

/// Reads this process's command line and environment, starts the log and finds the JDK.
pub fn prepare() -> Result<(Options, Jdk), Exit> {
    crate::phases::start();
    survive_failed_writes();
    let mut arguments = std::env::args_os().skip(1).collect();
    let home = tools::translate(&mut arguments)?;
    let options = Options::parse(arguments, &|name| std::env::var_os(name))?;
    for notice in &options.notices {
        let _ = writeln!(std::io::stderr(), "{notice}");
    }
    options.log.install().map_err(Exit::bad_option)?;
    let jdk = match home {
        Some(home) => Jdk::at(&home).map_err(|why| Exit::error(format!("Error: {} {why}.", home.display())))?,
        None => Jdk::find()?,
    };
    if let Action::FullVersion { to_stdout } = options.action {
        let version = &jdk.runtime_version;
        let message =
            if to_stdout { format!("openjdk {version}") } else { format!("openjdk full version \"{version}\"") };
        return Err(Exit { message, to_stdout, status: 0 });
    }
    Ok((options, jdk))
}

/// Makes a write to a closed pipe or past the file size limit an error in place of a fatal signal. Unlike an ignored
/// signal, a handled one is back to normal in a child process.
fn survive_failed_writes() {
    extern "C" fn ignore(_signal: i32) {}
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(signal, ignore as *const () as usize) };
    }
}
