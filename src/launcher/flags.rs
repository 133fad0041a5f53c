//! What the launcher prints about the flags, in HotSpot's forms, since tools read them.

use std::io::{Write, stdout};

use crate::natives::management::flags;
use crate::options::{CompileCommand, type_of};
use crate::vm::vm;

/// JMH looks for these lines before it relies on `blackhole`.
pub fn confirm_compile_commands() {
    for command in vm().options.tier.commands.iter().filter(|command| !command.is_quiet) {
        let CompileCommand { directive, class, method, descriptor, value, .. } = command;
        let name = directive.name();
        let _ = writeln!(stdout(), "CompileCommand: {name} {class}.{method}{descriptor} bool {name} = {value}");
    }
}

/// `-XX:+PrintCommandLineFlags` and `-XX:+PrintFlagsFinal`.
pub fn print_if_asked() {
    let options = &vm().options;
    if options.switch("PrintCommandLineFlags") == Some(true) {
        let spell = |(name, value): (&str, String)| match (type_of(name), value.as_str()) {
            ("bool", "true") => format!("-XX:+{name} "),
            ("bool", _) => format!("-XX:-{name} "),
            _ => format!("-XX:{name}={value} "),
        };
        let _ = writeln!(stdout(), "{}", flags::at_start().into_iter().map(spell).collect::<String>());
    }
    if options.switch("PrintFlagsFinal") == Some(true) {
        let _ = writeln!(stdout(), "[Global flags]");
        for (name, value) in flags::all() {
            let origin = if options.flag(name).is_some() { "command line" } else { "ergonomic" };
            let _ = writeln!(stdout(), "{:>9} {name:<40} = {value:<41} {{product}} {{{origin}}}", type_of(name));
        }
    }
}
