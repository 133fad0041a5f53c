//! Starting this program again.

use std::process::Command;

use crate::vm::vm;

/// Names the emulator, with its options, that runs this program where the system doesn't start one by itself.
const EMULATOR: &str = "CARAFE_EMULATOR";

/// This very program, even if its file has been replaced meanwhile.
pub fn again() -> Command {
    let emulator = std::env::var(EMULATOR).unwrap_or_default();
    let mut words = emulator.split_whitespace();
    let Some(program) = words.next() else { return Command::new("/proc/self/exe") };
    let mut command = Command::new(program);
    command.args(words).args(std::env::current_exe());
    command
}

/// As [`again`], on the same JDK but with none of the user's environment.
pub fn clean() -> Command {
    let mut command = again();
    command
        .env_clear()
        .env("CARAFE_JDK", &vm().jdk.home)
        .envs(std::env::var_os(EMULATOR).map(|words| (EMULATOR, words)));
    command
}
