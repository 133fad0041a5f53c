//! Code for archives: profiles from a training run, compilation in assembly, and adoption at start.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use carafe_heap::map::{CODE, Span};
use carafe_jit::tables::Reason;
use carafe_jit::{Budget, Compiled, Compiler, Processor, Request};

use super::history::{self, Level};
use super::oracle::{self, Oracle};
use super::queue::{self, Task};
use super::{faults, listing, policy, profilers, space};
use crate::machine;
use crate::meta::{Class, EntrySlot, Loader, Method, P};
use crate::options::Execution;
use crate::vm::vm;

/// A method whose profile counts this many invocations, or that looped enough to be hot, gets the full budget.
const HOT_INVOCATIONS: u32 = 1000;

/// Whether a method's bytecode has been run.
pub fn has_run(method: P<Method>) -> bool {
    method.slot.decoded.load(Relaxed) != 0
}

/// What this run has learnt of `method`, with each class as `number` names it: whether it is hot, the number of
/// failures, those, and then the cells of the profile.
pub fn export_profile(method: P<Method>, number: &dyn Fn(P<Class>) -> Option<u32>) -> Vec<u8> {
    let words = history::read(method, |history| {
        let profile = history.profile.as_ref()?;
        let mut cells: Vec<u32> = profile.cells.iter().map(|cell| cell.load(Relaxed)).collect();
        for cell in profile.shape.class_cells() {
            cells[cell] = P::from_address(cells[cell]).and_then(number).map_or(0, |number| number + 1);
        }
        let is_hot = history.events > 0 && history.was_hot || profile.invocations() >= HOT_INVOCATIONS;
        let failures = history.failures.iter().map(|&(bci, reason)| u32::from(bci) << 8 | reason as u32);
        Some(
            [is_hot.into(), history.failures.len() as u32]
                .into_iter()
                .chain(failures)
                .chain(cells)
                .collect::<Vec<u32>>(),
        )
    });
    words.into_iter().flatten().flat_map(u32::to_le_bytes).collect()
}

/// Takes over what [`export_profile`] gave. A profile that doesn't fit the method is ignored.
pub fn import_profile(method: P<Method>, bytes: &[u8], class: &dyn Fn(u32) -> Option<P<Class>>) {
    let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let [is_hot, failures, rest @ ..] = &words[..] else { return };
    let (Some((failures, cells)), profile) = (rest.split_at_checked(*failures as usize), history::profile(method))
    else {
        return;
    };
    if cells.len() != profile.cells.len() {
        return;
    }
    profile.cells.iter().zip(cells).for_each(|(cell, &count)| cell.store(count, Relaxed));
    for cell in profile.shape.class_cells() {
        let found = cells[cell].checked_sub(1).and_then(class);
        profile.cells[cell].store(found.map_or(0, P::address), Relaxed);
        if found.is_none() {
            profile.cells[profile.shape.overflow_cell(cell)].fetch_add(cells[cell + 1], Relaxed);
        }
    }
    let failure = |&word: &u32| Some(((word >> 8) as u16, *Reason::ALL.get(word as u8 as usize)?));
    history::update(method, |history| {
        history.was_hot = *is_hot != 0;
        history.failures = failures.iter().filter_map(failure).collect();
    });
}

/// Compiles `methods` on every core, and lays their code out in that order. Gives the part of the code span to archive.
pub fn compile_for_archive(methods: &[P<Method>]) -> std::io::Result<Span> {
    let natives = Loader::boot().classes().flat_map(|class| class.methods.pointers());
    let natives = natives.filter(|&method| !method.runs_bytecode() && oracle::is_worth_a_body(method));
    let task = |method| {
        let is_hot = history::read(method, |history| history.was_hot.then_some(())).is_some();
        Task { method, budget: if is_hot { Budget::Full } else { Budget::Quick }, bci: None }
    };
    let tasks: Vec<Task> =
        natives.chain(methods.iter().copied().filter(|method| method.runs_bytecode())).map(task).collect();
    let results: Vec<OnceLock<Compiled>> = tasks.iter().map(|_| OnceLock::new()).collect();
    // Small methods come first, so that a caller can tell whether its callee has grown too large to inline.
    let mut order: Vec<usize> = (0..tasks.len()).collect();
    order.sort_by_key(|&index| tasks[index].method.code().map(|code| code.bytes.len()));
    let (next, progress) = (AtomicUsize::new(0), indicatif::ProgressBar::new(tasks.len() as u64));
    progress.set_style(
        indicatif::ProgressStyle::with_template("Compiling {wide_bar} {pos}/{len}").expect("it is well formed"),
    );
    let work = || {
        let mut compiler = Compiler::new(Processor::host());
        while let Some(&index) = order.get(next.fetch_add(1, Relaxed)) {
            compile(&mut compiler, tasks[index]).into_iter().for_each(|compiled| _ = results[index].set(compiled));
            progress.inc(1);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..machine::processors() {
            let _ = std::thread::Builder::new().stack_size(queue::STACK_SIZE).spawn_scoped(scope, work);
        }
    });

    progress.finish_and_clear();
    let (tasks, mut compiled): (Vec<Task>, Vec<Compiled>) =
        tasks.into_iter().zip(results).filter_map(|(task, result)| Some((task, result.into_inner()?))).unzip();
    let index = space::pack(&mut Compiler::new(Processor::host()), &mut compiled)?;
    for ((task, compiled), &code) in tasks.into_iter().zip(&compiled).zip(index.methods.all()) {
        listing::print_compilation(task, code, compiled);
        let slot = task.method.slot;
        if task.budget == Budget::Full { Level::ArchivedFull } else { Level::ArchivedQuick }.set(slot);
        policy::set_counter(slot, policy::ARCHIVED_PERIOD);
        slot.entry.store(code.entry, Relaxed);
    }
    Ok(Span { start: CODE.start, end: index.end as usize })
}

fn compile(compiler: &mut Compiler, task: Task) -> Option<Compiled> {
    let counts_calls = task.method.runs_bytecode() && task.method.name != "<clinit>";
    // The next run has other input, and an exit costs a short run more than a guess could gain it.
    let request =
        Request { counts_calls, counts_loops: task.budget == Budget::Quick, speculates: false, ..queue::request(task) };
    let compiled = queue::compile(compiler, &Oracle::new(false), &request)
        .inspect_err(|&why| listing::print_bailout(task, why))
        .ok()?;
    if task.budget == Budget::Full {
        history::update(task.method, |history| history.optimized_size = Some(compiled.code.len() as u32));
    }
    Some(compiled)
}

/// Each archived method, with the bytes of its code.
pub fn archived_sizes() -> impl Iterator<Item = (P<Method>, usize)> {
    space::archived().into_iter().flat_map(|index| {
        let ends = index.methods.all().iter().skip(1).map(|code| code.start).chain([index.end]);
        index.methods.all().iter().zip(ends).map(|(code, end)| (code.method(), (end - code.start) as usize))
    })
}

/// Makes the code of an archive that has just been mapped fit to run, or drops it if it can't or shouldn't.
pub fn adopt_archive() {
    let (Some(index), options) = (space::archived(), &vm().options.tier) else { return };
    let is_unwanted =
        options.execution == Execution::Interpreted || options.stop_at_level == 0 || !options.commands.is_empty();
    if is_unwanted || index.processor > Processor::host() {
        return discard_archived_code();
    }
    faults::install_handler();
    if profilers::is_listening() {
        profilers::announce_archive(index);
    }
}

/// Has every archived method interpreted until it is compiled again. No Java code may have run yet.
pub fn discard_archived_code() {
    for slot in space::archived().iter().flat_map(|index| index.methods.all()).map(|code| code.method().slot) {
        slot.entry.store(EntrySlot::INTERPRETED, Relaxed);
        policy::set_counter(slot, 0);
        Level::Interpreted.set(slot);
    }
    crate::meta::globals().code_index.store(0, std::sync::atomic::Ordering::Release);
}
