//! `-XX:CompileCommand`: what the user says about compiling particular methods.

use std::io::Write;
use std::sync::LazyLock;

use crate::meta::Method;
use crate::meta::P;
use crate::vm::vm;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Exclude,
    CompileOnly,
    Inline,
    DontInline,
    Blackhole,
    /// Prints the graph after each pass.
    Print,
}

/// A command for the methods that match. A pattern may begin or end with `*`.
#[derive(Debug, PartialEq, Eq)]
struct Rule {
    command: Command,
    class: String,
    method: String,
    /// A prefix of the descriptor.
    descriptor: String,
}

static RULES: LazyLock<Vec<Rule>> =
    LazyLock::new(|| vm().options.tier.commands.iter().filter_map(|line| parse(line)).collect());

/// Reads `command,a/B.m(I)V`, or the same with `a.B::m` or with spaces. Other commands tune HotSpot, and are ignored.
fn parse(line: &str) -> Option<Rule> {
    let (command, pattern) = line.trim().split_once([',', ' ', '\t'])?;
    let command = match command.to_ascii_lowercase().as_str() {
        "exclude" => Command::Exclude,
        "compileonly" => Command::CompileOnly,
        "inline" => Command::Inline,
        "dontinline" => Command::DontInline,
        "blackhole" => Command::Blackhole,
        "print" => Command::Print,
        _ => return None,
    };
    let pattern = pattern.trim();
    let (name, descriptor) = pattern.split_at(pattern.find('(').unwrap_or(pattern.len()));
    let name = name.trim_end_matches([' ', ',']);
    let (class, method) =
        name.split_once("::").or_else(|| name.split_once([' ', ','])).or_else(|| name.rsplit_once('.'))?;
    Some(Rule { command, class: class.replace('.', "/"), method: method.trim().into(), descriptor: descriptor.into() })
}

/// Confirms each command up to a `quiet`, in HotSpot's words. JMH looks for them before it relies on `blackhole`.
pub fn confirm() {
    let lines = vm().options.tier.commands.iter().take_while(|line| line.trim() != "quiet");
    for Rule { command, class, method, descriptor } in lines.filter_map(|line| parse(line)) {
        let name = format!("{command:?}").to_lowercase();
        let _ = writeln!(std::io::stdout(), "CompileCommand: {name} {class}.{method}{descriptor} bool {name} = true");
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let core = pattern.trim_matches('*');
    match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, true) => name.contains(core),
        (true, false) => name.ends_with(core),
        (false, true) => name.starts_with(core),
        (false, false) => name == core,
    }
}

pub fn applies(command: Command, method: P<Method>) -> bool {
    RULES.iter().any(|rule| {
        rule.command == command
            && matches(&rule.class, &method.holder.name.text())
            && matches(&rule.method, &method.name.text())
            && method.descriptor.bytes().starts_with(rule.descriptor.as_bytes())
    })
}

pub fn is_excluded(method: P<Method>) -> bool {
    let is_selective = RULES.iter().any(|rule| rule.command == Command::CompileOnly);
    applies(Command::Exclude, method) || is_selective && !applies(Command::CompileOnly, method)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_names_the_same_method() {
        let expected =
            Rule { command: Command::DontInline, class: "a/B".into(), method: "m".into(), descriptor: "".into() };
        for line in ["dontinline,a/B.m", "dontinline,a.B::m", "dontinline a/B m", "DontInline, a/B.m"] {
            assert_eq!(parse(line).as_ref(), Some(&expected), "{line}");
        }
        assert_eq!(parse("exclude,*.run(I)V").map(|rule| rule.descriptor), Some("(I)V".into()));
        assert_eq!(parse("quiet"), None);
    }

    #[test]
    fn a_star_matches_at_either_end() {
        assert!(matches("*", "run") && matches("*_jmhStub", "a_jmhStub") && matches("java/*", "java/lang/Object"));
        assert!(!matches("run", "runs") && !matches("*un", "runs"));
    }
}
