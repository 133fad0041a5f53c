//! The `carafe` command.

// Rust's own entry point reads `/proc` to find the stack's guard, and leaves `SIGPIPE` ignored in child processes.
#![no_main]

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    carafe::launcher::main()
}
