//! The life of the `carafe` command. No other module imports this one.

mod flags;
mod run;

use std::io::Write;

use crate::options::{Action, Exit, Jdk, Options, tools};
use crate::phases::Phase;
use crate::vm::Vm;
use crate::{archive, boot, clock, runtime, thread, tier};

/// Does all that the command line asks, and ends the process.
pub fn main() -> ! {
    runtime::crash::watch();
    let (options, jdk) = prepare().unwrap_or_else(|exit| exit.exit());
    Vm { options, jdk }.install();
    tier::profilers::start();
    flags::confirm_compile_commands();
    thread::run_main(|thread| {
        archive::make_if_asked(thread);
        let timer = Phase::Boot.enter();
        boot::start(thread).unwrap_or_else(|exit| exit.exit());
        drop(timer);
        flags::print_if_asked();
        run::run(thread)
    })
}

/// Reads this process's command line and environment, starts the log and finds the JDK.
fn prepare() -> Result<(Options, Jdk), Exit> {
    clock::start();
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
