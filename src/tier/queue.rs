//! The compiler threads, which start when there is first work for them, and their queue.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;

use carafe_classfile::flow::{Frames, Graph, Slot};
use carafe_jit::vm::{MethodId, MethodInfo};
use carafe_jit::{Bailout, Budget, CFunction, Compiled, Compiler, LoopEntry, NativeCall, Processor, Request, Vm};
use parking_lot::{Condvar, Mutex};

use super::commands;
use super::history::{self, Level};
use super::oracle::Oracle;
use super::space::{self, Code};
use super::{listing, policy, reclaim};
use crate::meta::{Method, P};
use crate::options::Directive;
use crate::phases::Phase;
use crate::thread::{STOPPING, Thread};
use crate::vm::vm;
use crate::{gc, jni, machine};

/// The builder recurses as it inlines.
pub const STACK_SIZE: usize = 16 << 20;
/// A thread that has had no work for this long ends, and frees its compiler's memory.
const IDLE: Duration = Duration::from_millis(500);
/// How often a full compilation waits for callees that have no profile yet.
const POSTPONEMENTS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Task {
    pub method: P<Method>,
    pub budget: Budget,
    /// The loop to enter at.
    pub bci: Option<u16>,
}

struct Queue {
    /// Quick tasks and loops come first, since what waits for them is being interpreted.
    urgent: VecDeque<Task>,
    full: Vec<Task>,
    running: Vec<Task>,
    threads: usize,
    idle: usize,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { urgent: VecDeque::new(), full: Vec::new(), running: Vec::new(), threads: 0, idle: 0 });
static WORK: Condvar = Condvar::new();
static DONE: Condvar = Condvar::new();

impl Queue {
    fn holds(&self, task: &Task) -> bool {
        self.urgent.contains(task) || self.full.contains(task) || self.running.contains(task)
    }

    fn is_empty(&self) -> bool {
        self.urgent.is_empty() && self.full.is_empty()
    }

    /// Starts the next task. Of the full ones, that is the method that has run most.
    fn take(&mut self) -> Option<Task> {
        let next = self.urgent.pop_front().or_else(|| {
            let events = |task: &Task| history::read(task.method, |history| Some(history.events));
            let hottest = self.full.iter().enumerate().rev().max_by_key(|(_, task)| events(task))?.0;
            Some(self.full.remove(hottest))
        });
        next.inspect(|&task| self.running.push(task))
    }
}

/// The methods that are to be compiled.
pub fn methods() -> Vec<P<Method>> {
    let queue = QUEUE.lock();
    queue.urgent.iter().chain(&queue.full).chain(&queue.running).map(|task| task.method).collect()
}

/// The methods that are being compiled. One that only waits for that doesn't keep its class loaded.
pub fn running_methods() -> Vec<P<Method>> {
    QUEUE.lock().running.iter().map(|task| task.method).collect()
}

/// While the world is stopped: drops the tasks of unloaded classes.
pub fn forget_unloaded() {
    let queue = &mut *QUEUE.lock();
    queue.urgent.retain(|task| !task.method.holder.is_unloaded());
    queue.full.retain(|task| !task.method.holder.is_unloaded());
}

/// Has a method compiled. Under `-Xbatch`, `waiter` waits for that.
pub fn submit(mut waiter: Option<&mut Thread>, task: Task) {
    waiter.as_deref_mut().into_iter().for_each(reclaim::sweep_if_due);
    if space::is_full() || task.bci.is_none() && task.method.slot.tier[1].swap(1, Relaxed) != 0 {
        return;
    }
    let mut queue = QUEUE.lock();
    if task.budget == Budget::Full && task.bci.is_none() {
        queue.full.push(task)
    } else {
        queue.urgent.push_back(task)
    }
    let backlog = queue.full.len() + queue.urgent.len() / 8;
    if queue.idle > 0 {
        WORK.notify_one();
    } else if queue.threads == 0
        || backlog > queue.threads * 4 && queue.threads < machine::processors().div_ceil(2).max(2)
    {
        let builder = std::thread::Builder::new().name("Compiler".into()).stack_size(STACK_SIZE);
        queue.threads += usize::from(builder.spawn(work).is_ok());
    }
    let waits = queue.threads > 0 && !vm().options.tier.background;
    drop(queue);
    if let Some(waiter) = waiter.filter(|_| waits) {
        waiter.blocking(|| DONE.wait_while(&mut QUEUE.lock(), |queue| queue.holds(&task)));
    }
}

fn work() {
    let mut compiler = Compiler::new(Processor::host());
    // A collection must find each task either waiting or running, from its start to its end.
    let take = || {
        let _hold = gc::hold();
        QUEUE.lock().take()
    };
    loop {
        while let Some(task) = take() {
            run(&mut compiler, task);
            QUEUE.lock().running.retain(|running| *running != task);
            DONE.notify_all();
        }
        let mut queue = QUEUE.lock();
        queue.idle += 1;
        WORK.wait_while_for(&mut queue, |queue| queue.is_empty(), IDLE);
        queue.idle -= 1;
        if queue.is_empty() {
            queue.threads -= 1;
            drop(queue);
            return gc::drop_and_trim(compiler);
        }
    }
}

/// The request for a task, with code that neither counts nor profiles.
pub fn request(Task { method, budget, bci }: Task) -> Request {
    let options = &vm().options.tier;
    let recompilations = history::read(method, |history| Some(history.recompilations)).unwrap_or(0);
    Request {
        method: MethodId(method.address()),
        budget,
        osr: bci.map(|bci| LoopEntry { bci, locals: local_kinds(method, bci) }),
        processor: Processor::host(),
        counts_calls: false,
        counts_loops: false,
        profiles: false,
        speculates: recompilations < policy::GUESSING_RECOMPILATIONS,
        guesses_targets: recompilations < policy::GUESSING_RECOMPILATIONS / 2,
        inlines: options.inline,
        removes_allocations: options.escape_analysis,
        stresses_exits: options.deoptimize_a_lot,
        keeps_positions: options.jit_dump,
        logs_inlining: options.print_inlining,
        logs_passes: commands::applies(Directive::Print, method),
    }
}

fn local_kinds(method: P<Method>, bci: u16) -> Vec<Option<carafe_classfile::Kind>> {
    let frame = method.with_body(|body| Frames::new(body, &Graph::new(body).ok()?).ok()?.at(body, bci.into()));
    let kind = |slot: &Slot| if let Slot::Value(kind) = *slot { Some(kind) } else { None };
    frame.map(|frame| frame.locals().iter().map(kind).collect()).unwrap_or_default()
}

/// Compiles a request. What fails with its callees inlined is tried again without.
pub fn compile(compiler: &mut Compiler, oracle: &Oracle, request: &Request) -> Result<Compiled, Bailout> {
    if commands::is_excluded(P::at(request.method.0)) {
        return Err(Bailout("it is excluded"));
    }
    let _timer = Phase::Compilation.enter();
    compiler.compile(oracle, request).or_else(|bailout| match request.budget {
        Budget::Full if !oracle.is_waiting() => {
            compiler.compile(oracle, &Request { inlines: false, ..request.clone() })
        }
        _ => Err(bailout),
    })
}

fn wrap(compiler: &mut Compiler, oracle: &Oracle, method: P<Method>, function: CFunction) -> Result<Compiled, Bailout> {
    let (method, stopping) = (MethodId(method.address()), STOPPING.as_ptr() as usize);
    let MethodInfo { arguments, result, .. } = oracle.method(method);
    compiler.wrapper(oracle.layout(), &NativeCall { method, arguments, result, function, stopping })
}

fn run(compiler: &mut Compiler, task: Task) {
    let Task { method, budget, bci } = task;
    let profiles = budget == Budget::Quick && vm().options.tier.stop_at_level >= 4 && method.runs_bytecode();
    if profiles {
        history::profile(method);
    }
    let request = Request { counts_calls: profiles, counts_loops: profiles, profiles, ..request(task) };
    let postponements = history::read(method, |history| Some(history.postponements)).unwrap_or(0);
    let oracle = Oracle::new(budget == Budget::Full && bci.is_none() && postponements < POSTPONEMENTS);
    let compiled = match jni::wrapped_function(method) {
        Some(function) => wrap(compiler, &oracle, method, function),
        None => compile(compiler, &oracle, &request),
    };
    let outcome = compiled.and_then(|mut compiled| {
        let code = space::install(compiler, &mut compiled, &oracle.classes())
            .map_err(|_| Bailout("there is no room for code"))?;
        listing::print_compilation(task, code, &compiled);
        crate::phases::Work::Compiled.count();
        Ok((code, compiled.code.len() as u32))
    });
    match outcome {
        Ok((code, size)) => publish(task, code, size, profiles),
        Err(_) if oracle.is_waiting() => {
            history::update(method, |history| history.postponements += 1);
            oracle
                .unprofiled()
                .into_iter()
                .for_each(|method| submit(None, Task { method, budget: Budget::Quick, bci: None }));
        }
        Err(bailout) => {
            listing::print_bailout(task, bailout);
            if bci.is_none() && !space::is_full() {
                Level::Excluded.set(method.slot);
            }
        }
    }
    if bci.is_none() {
        method.slot.tier[1].store(0, Relaxed);
    }
}

fn publish(Task { method, budget, bci }: Task, code: Code, size: u32, profiles: bool) {
    history::update(method, |history| {
        if let Some(bci) = bci {
            let entry = history.loops.iter_mut().find(|entry| (entry.bci, entry.budget) == (bci, budget));
            entry.into_iter().for_each(|entry| entry.code = Some(code));
            return;
        }
        if profiles {
            history.profiling = Some(code);
        }
        (history.optimized_size, history.has_lasted) = ((budget == Budget::Full).then_some(size), false);
        if profiles { Level::Profiling } else { Level::Final }.set(method.slot);
        policy::set_counter(method.slot, policy::period());
        method.slot.entry.store(code.entry, Release);
    });
}
