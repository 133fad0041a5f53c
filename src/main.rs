//! The `carafe` command.

fn main() {
    let (options, jdk) = carafe::launcher::prepare().unwrap_or_else(|exit| exit.exit());
    eprintln!("{:?} on {}", options.action, jdk.home.display());
}
