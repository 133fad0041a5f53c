//! The `carafe` command.

fn main() {
    let (options, jdk) = carafe::launcher::prepare().unwrap_or_else(|exit| exit.exit());
    carafe::vm::Vm { options, jdk }.install();
    carafe::boot::start().unwrap_or_else(|exit| exit.exit());
}
