//! The `java` command line, and the JDK to run on.
//!
//! HotSpot reads a command line in two stages, and so do we: `command` takes what its launcher takes, and hands the
//! rest, normalised, to `vm_options` and `flags`.

mod command;
mod compile_commands;
mod flags;
mod jdk;
pub mod manageable;
mod settings;
pub mod tools;
mod vm_options;
mod words;

#[cfg(test)]
mod tests;

use std::io::Write;

pub use command::SOURCE_MODULES;
pub use compile_commands::{CompileCommand, Directive};
pub use flags::{SHARE, type_of};
pub use jdk::Jdk;
pub use settings::*;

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
