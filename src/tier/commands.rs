//! `-XX:CompileCommand`: what the user says about compiling particular methods.

use crate::meta::{Method, P};
use crate::options::Directive;
use crate::vm::vm;

fn matches(pattern: &str, name: &str) -> bool {
    let core = pattern.trim_matches('*');
    match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, true) => name.contains(core),
        (true, false) => name.ends_with(core),
        (false, true) => name.starts_with(core),
        (false, false) => name == core,
    }
}

/// What the last command that gives the directive for the method says.
pub fn applies(directive: Directive, method: P<Method>) -> bool {
    let last = vm().options.tier.commands.iter().rfind(|command| {
        command.directive == directive
            && matches(&command.class, &method.holder.name.text())
            && matches(&command.method, &method.name.text())
            && method.descriptor.bytes().starts_with(command.descriptor.as_bytes())
    });
    last.is_some_and(|command| command.value)
}

pub fn is_excluded(method: P<Method>) -> bool {
    let is_selective = vm().options.tier.commands.iter().any(|command| command.directive == Directive::CompileOnly);
    applies(Directive::Exclude, method) || is_selective && !applies(Directive::CompileOnly, method)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_matches_at_either_end() {
        assert!(matches("*", "run") && matches("*_jmhStub", "a_jmhStub") && matches("java/*", "java/lang/Object"));
        assert!(!matches("run", "runs") && !matches("*un", "runs"));
    }
}
