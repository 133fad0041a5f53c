//! What the user can see of the compiler's work: `-XX:+PrintCompilation`.

use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};

use carafe_jit::{Bailout, Budget, Compiled};

use super::profilers;
use super::queue::Task;
use super::space::Code;
use crate::clock;
use crate::meta::{Method, P};
use crate::vm::vm;

pub fn name_of(method: P<Method>) -> String {
    format!("{}::{}", method.holder, method.name)
}

/// A line in HotSpot's form: time, number, `%` for an entry in a loop, tier, method.
fn line(Task { method, budget, bci }: Task) -> String {
    static NUMBER: AtomicU32 = AtomicU32::new(1);
    let (time, number) = (clock::uptime() / 1_000_000, NUMBER.fetch_add(1, Ordering::Relaxed));
    let (mark, place) = bci.map_or((' ', String::new()), |bci| ('%', format!(" @ {bci}")));
    let (tier, size) = (if budget == Budget::Full { 4 } else { 3 }, method.code().map_or(0, |code| code.bytes.len()));
    format!("{time:7} {number:4} {mark}     {tier}       {}{place} ({size} bytes)", name_of(method))
}

fn print(text: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{text}");
}

pub(super) fn print_compilation(task: Task, code: Code, compiled: &Compiled) {
    let sort = if task.budget == Budget::Full { "full" } else { "quick" };
    profilers::announce_method(code, code.start + compiled.code.len() as u32, sort, compiled.positions.iter().copied());
    if vm().options.tier.print_compilation || !compiled.log.is_empty() {
        let head = format!("{}   {} bytes of code", line(task), compiled.code.len());
        print(&[&[head], &compiled.log[..]].concat().join("\n"));
    }
}

pub(super) fn print_bailout(task: Task, bailout: Bailout) {
    if vm().options.tier.print_compilation {
        print(&format!("{}   COMPILE SKIPPED: {bailout}", line(task)));
    }
}

pub(super) fn print_withdrawal(method: P<Method>) {
    if vm().options.tier.print_compilation {
        print(&format!("{}   made not entrant", line(Task { method, budget: Budget::Full, bci: None })));
    }
}
