//! The `carafe` command.

// Rust's own entry point reads `/proc` to find the stack's guard, and leaves `SIGPIPE` ignored in child processes.
#![no_main]

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    carafe::runtime::crash::watch();
    let (options, jdk) = carafe::launcher::prepare().unwrap_or_else(|exit| exit.exit());
    carafe::vm::Vm { options, jdk }.install();
    carafe::tier::profilers::start();
    carafe::tier::confirm_commands();
    carafe::thread::run_main(|thread| {
        carafe::archive::make_if_asked(thread);
        let timer = carafe::phases::Phase::Boot.enter();
        carafe::boot::start(thread).unwrap_or_else(|exit| exit.exit());
        drop(timer);
        carafe::launcher::run(thread)
    })
}
