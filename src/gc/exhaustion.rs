//! What happens when the heap or the metadata runs out: the error, and what the user's flags ask for.

use std::io::{Write, stdout};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use super::hprof;
use crate::raise;
use crate::runtime::{Thrown, fatal};
use crate::thread::Thread;
use crate::vm::vm;

/// Throws `OutOfMemoryError`. The few objects and classes that it takes are allowed beyond the limit.
#[cold]
pub(super) fn raise(thread: &mut Thread, cause: &str) -> Thrown {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    let was = std::mem::replace(&mut thread.is_out_of_memory, true);
    if !IS_REPORTED.swap(true, Ordering::Relaxed) {
        report(thread, cause);
    }
    let thrown = raise!(thread, "java/lang/OutOfMemoryError", "{cause}");
    thread.is_out_of_memory = was;
    thrown
}

fn report(thread: &mut Thread, cause: &str) {
    let options = &vm().options;
    let is_on = |name| options.switch(name) == Some(true);
    if options.current("HeapDumpOnOutOfMemoryError") == "true" {
        hprof::dump_on_error(thread, cause);
    }
    let lists = options.flags.iter().filter(|(name, _)| name == "OnOutOfMemoryError");
    for command in lists.flat_map(|(_, list)| list.split(';')).map(str::trim).filter(|command| !command.is_empty()) {
        let command = command.replace("%p", &std::process::id().to_string());
        let _ = writeln!(stdout(), "# java.lang.OutOfMemoryError: {cause}\n#   Executing /bin/sh -c \"{command}\"...");
        if let Err(error) = thread.blocking(|| Command::new("/bin/sh").args(["-c", &command]).status()) {
            let _ = writeln!(stdout(), "# It could not be run: {error}");
        }
    }
    if is_on("CrashOnOutOfMemoryError") {
        fatal(format_args!("-XX:+CrashOnOutOfMemoryError is given, and the program has run out: {cause}"));
    } else if is_on("ExitOnOutOfMemoryError") {
        let _ = writeln!(stdout(), "Terminating due to java.lang.OutOfMemoryError: {cause}");
        // SAFETY: ending the process is always sound.
        unsafe { libc::_exit(3) }
    }
}
