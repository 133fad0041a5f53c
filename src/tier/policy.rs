//! When methods are compiled, and when their code is given up.
//!
//! An entry slot's counter falls with each invocation and back edge. The interpreter takes it down from zero, and comes
//! here at intervals. Compiled code takes it down from what is set here, and comes back when it turns negative.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release};

use carafe_jit::Budget;
use carafe_jit::tables::Reason;

use super::history::{self, Level, LoopCode};
use super::queue::{self, Task};
use super::walk::Activation;
use super::{exits, listing, oracle};
use crate::meta::{EntrySlot, Method, P};
use crate::options::Execution;

use crate::runtime::frames::Frame;
use crate::thread::Thread;
use crate::vm::vm;
use crate::{archive, clock, jni, log};

/// The interpreter comes here once in this many events.
const INTERVAL: i32 = 64;
/// The events after which an interpreted method is compiled, and a loop that still runs in the interpreter.
const WARM: i32 = 192;
const WARM_LOOP: i32 = 4000;
/// No method is warm before all of them together have seen this many events, which cost about as much as starting the
/// compiler does.
const FIRST_EVENTS: u32 = 120_000;
/// An interpreted method's count halves in this many nanoseconds.
const HALF_LIFE: i64 = 4_000_000_000;
/// The events between two visits of profiling code.
pub const PERIOD: i32 = 2500;
/// A profile is ripe after this many invocations, or after this many events of either sort.
const HOT_INVOCATIONS: u32 = 2400;
const HOT_EVENTS: u32 = 30_000;
/// The events after which archived code is replaced by code that profiles this run.
pub const ARCHIVED_PERIOD: i32 = 40_000;
/// Archived code that had the full budget is kept for this many nanoseconds, so that short runs compile nothing.
const ARCHIVED_GRACE: i64 = 700_000_000;
/// How often code may leave for the interpreter before it is replaced.
const EXITS: u32 = 6;
const ARCHIVED_EXITS: u32 = 200;
/// After this many recompilations a method's code makes no more guesses, and after four times as many it stays.
pub const GUESSING_RECOMPILATIONS: u32 = 10;

fn counter(slot: P<EntrySlot>) -> i32 {
    slot.counter.load(Relaxed) as i32
}

pub fn set_counter(slot: P<EntrySlot>, events: i32) {
    slot.counter.store(events as u32, Relaxed);
}

/// Counts an interpreted call or back edge. False has [`count_call`] or [`count_loop`] called.
#[inline(always)]
pub fn tick(slot: P<EntrySlot>) -> bool {
    let count = counter(slot).wrapping_sub(1);
    set_counter(slot, count);
    count % INTERVAL != 0
}

fn may_compile() -> bool {
    let options = &vm().options.tier;
    options.execution != Execution::Interpreted && options.stop_at_level > 0 && !archive::is_assembling()
}

/// Scales a threshold by `-XX:CompileThreshold`, whose default is 10000.
fn scaled(threshold: u32) -> u32 {
    let scale = |wanted: u64| (u64::from(threshold).saturating_mul(wanted) / 10_000).min(1 << 30) as u32;
    vm().options.tier.compile_threshold.map_or(threshold, scale)
}

/// Counts an interval of some method's events, and tells whether there have been enough to start the compiler.
fn is_compiler_due() -> bool {
    static EVENTS: AtomicU32 = AtomicU32::new(0);
    let count = |events| (events < scaled(FIRST_EVENTS)).then_some(events + INTERVAL as u32);
    !vm().options.tier.background || EVENTS.try_update(Relaxed, Relaxed, count).is_err()
}

/// Counts a call that the VM is making. If the method has code on return, that is called.
#[inline]
pub fn count_call(thread: &mut Thread, slot: P<EntrySlot>) {
    if slot.entry.load(Relaxed) == EntrySlot::INTERPRETED {
        let is_first = slot.decoded.load(Relaxed) == 0;
        if counter(slot) % INTERVAL == 0 && !is_first
            || !tick(slot)
            || vm().options.tier.execution == Execution::Compiled
        {
            consider_interpreted(thread, slot);
        }
    } else if counter(slot) < 0 {
        consider_compiled(thread, slot);
    }
}

/// How many events an interpreted method has seen of late.
fn warmth(slot: P<EntrySlot>) -> i32 {
    let now = (clock::uptime() / HALF_LIFE) as u8;
    let halvings = now.wrapping_sub(slot.tier[2].swap(now, Relaxed)).min(31);
    let events = counter(slot).saturating_neg().clamp(0, 1 << 30) >> halvings;
    set_counter(slot, -(events | 1));
    events
}

#[cold]
fn consider_interpreted(thread: &mut Thread, slot: P<EntrySlot>) {
    let is_warm = warmth(slot) as u32 >= scaled(WARM as u32) || vm().options.tier.execution == Execution::Compiled;
    if is_compiler_due() && is_warm && Level::of(slot) == Level::Interpreted && may_compile() {
        queue::submit(Some(thread), Task { method: slot.method, budget: Budget::Quick, bci: None });
    }
}

/// Compiled code has exhausted its counter.
#[cold]
fn consider_compiled(thread: &mut Thread, slot: P<EntrySlot>) {
    let method = slot.method;
    set_counter(slot, period());
    let budget = match Level::of(slot) {
        Level::ArchivedFull if clock::uptime() < ARCHIVED_GRACE => return set_counter(slot, ARCHIVED_PERIOD),
        Level::ArchivedQuick | Level::ArchivedFull => Budget::Quick,
        Level::Profiling if is_ripe(method) => Budget::Full,
        _ => return,
    };
    queue::submit(Some(thread), Task { method, budget, bci: None });
}

pub fn period() -> i32 {
    scaled(PERIOD as u32).clamp(1, PERIOD as u32) as i32
}

fn is_ripe(method: P<Method>) -> bool {
    history::update(method, |history| {
        history.events = history.events.saturating_add(period() as u32);
        let invocations = history.profile.as_ref().map_or(0, |profile| profile.invocations());
        let is_ripe = invocations >= scaled(HOT_INVOCATIONS) || history.events >= scaled(HOT_EVENTS);
        history.was_hot |= is_ripe;
        is_ripe
    })
}

/// Counts a call from compiled code of a method that has none. A native gets some if it is an intrinsic or calls C.
#[inline]
pub fn count_native_call(slot: P<EntrySlot>) {
    // Once that is settled nothing is written, so threads that call the same native don't take the slot from each other.
    if Level::of(slot) == Level::Interpreted && !slot.method.runs_bytecode() && !tick(slot) && is_compiler_due() {
        let method = slot.method;
        if may_compile() && (oracle::intrinsic(method).is_some() || jni::wrapped_function(method).is_some()) {
            queue::submit(None, Task { method, budget: Budget::Quick, bci: None });
        } else {
            Level::Excluded.set(slot);
        }
    }
}

/// Asks for an entry at `bci`, unless that has been done.
fn request_loop(thread: &mut Thread, method: P<Method>, bci: u16, budget: Budget) {
    let is_new = history::update(method, |history| {
        let is_new = !history.loops.iter().any(|entry| entry.bci == bci && entry.budget >= budget);
        history.loops.extend(is_new.then_some(LoopCode { bci, budget, code: None }));
        is_new
    });
    if is_new && vm().options.tier.on_stack_replacement {
        queue::submit(Some(thread), Task { method, budget, bci: Some(bci) });
    }
}

fn loop_code(method: P<Method>, bci: u16, least: Budget) -> Option<super::space::Code> {
    history::read(method, |history| {
        let entries = history.loops.iter().filter(|entry| entry.bci == bci && entry.budget >= least);
        entries.filter(|entry| entry.code.is_some()).max_by_key(|entry| entry.budget)?.code
    })
}

/// The newest frame is at the head of a loop at `bci`, with `depth` slots on its operand stack. If compiled code has
/// taken over, this tells how that ended.
pub(crate) fn count_loop(thread: &mut Thread, frame: *mut Frame, bci: u16, depth: u16) -> Option<exits::Looped> {
    // SAFETY: the frame is the thread's newest, and interpreted.
    let method = unsafe { (*frame).method }.filter(|_| may_compile())?;
    let slot = method.slot;
    let is_hot = match Level::of(slot) {
        Level::Excluded => return None,
        Level::Interpreted => {
            consider_interpreted(thread, slot);
            counter(slot).unsigned_abs() >= scaled(WARM_LOOP as u32)
        }
        _ => history::update(method, |history| {
            history.lingerings += 1;
            history.lingerings.is_multiple_of((WARM_LOOP / INTERVAL) as u32)
        }),
    };
    if depth != 0 {
        return None;
    }
    if is_hot {
        request_loop(thread, method, bci, Budget::Quick);
    }
    let code = loop_code(method, bci, Budget::Quick)?;
    log!(Deoptimization at Debug, "entering {} at {bci}", listing::name_of(method));
    // SAFETY: as above.
    Some(exits::enter_loop(thread, unsafe { &mut *frame }, code))
}

/// A loop of compiled code has exhausted the counter. Tells whether to leave it for better code.
pub fn count_compiled_loop(thread: &mut Thread, activation: &Activation) -> bool {
    let method = activation.code.method();
    let (level, bci) = (Level::of(method.slot), activation.site.frames().next().map_or(0, |frame| frame.1));
    consider_compiled(thread, method.slot);
    if matches!(level, Level::Final | Level::Interpreted) || activation.code.is_archived() && level == Level::Profiling
    {
        let has_lingered = history::update(method, |history| {
            history.lingerings += 1;
            history.lingerings.is_multiple_of(8)
        });
        if has_lingered {
            request_loop(thread, method, bci, if activation.code.is_archived() { Budget::Quick } else { Budget::Full });
        }
    }
    loop_code(method, bci, if activation.code.is_archived() { Budget::Quick } else { Budget::Full }).is_some()
}

/// Compiled code has met something that it was not made for. If that keeps happening, the code is replaced.
pub fn note_failure(activation: &Activation, reason: Reason) {
    let (code, method) = (activation.code, activation.code.method());
    let (inner, bci) = activation.site.frames().next().map_or((method, 0), |(inner, bci)| (P::at(inner.0), bci));
    log!(Deoptimization, "{} leaves at {} @ {bci}: {reason:?}", listing::name_of(method), listing::name_of(inner));
    match reason {
        Reason::Promoted => return set_counter(method.slot, 1),
        Reason::Failed | Reason::Stress => return,
        _ => {}
    }
    history::update(inner, |history| {
        if !history.failures.contains(&(bci, reason)) {
            history.failures.push((bci, reason));
        }
    });
    let slot = method.slot;
    let replacement = history::update(method, |history| {
        // An entry in a loop is dropped at once, since the interpreter would enter it again within a few iterations.
        if let Some(index) = history.loops.iter().position(|entry| entry.code.is_some_and(|it| it.start == code.start))
        {
            history.recompilations += u32::from(history.loops.swap_remove(index).budget == Budget::Full);
            return None;
        }
        let index = history.exits.iter().position(|exits| exits.0 == code.start).unwrap_or_else(|| {
            history.exits.push((code.start, 0));
            history.exits.len() - 1
        });
        history.exits[index].1 += 1;
        let is_worn = history.exits[index].1 >= if code.is_archived() { ARCHIVED_EXITS } else { EXITS };
        if !is_worn || slot.entry.load(Relaxed) != code.entry || history.recompilations >= GUESSING_RECOMPILATIONS * 4 {
            return None;
        }
        history.exits[index].1 = 0;
        let Some(profiling) = history.profiling.filter(|profiling| profiling.start != code.start) else {
            history.recompilations += u32::from(reason != Reason::Unresolved || history.failures.len() > 500);
            return Some(Task { method, budget: Budget::Quick, bci: None });
        };
        (history.events, history.optimized_size) = (0, None);
        history.recompilations += 1;
        Level::Profiling.set(slot);
        set_counter(slot, period());
        slot.entry.store(profiling.entry, Release);
        listing::print_withdrawal(method);
        None
    });
    if let Some(task) = replacement.filter(|_| may_compile()) {
        queue::submit(None, task);
    }
}
