//! Frees code that has been superseded, once no frame runs it.

use std::cell::LazyCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use rustc_hash::FxHashSet;

use super::history::{self, Level};
use super::queue;
use super::space::{self, Code};
use super::walk::Activations;
use crate::clock;
use crate::runtime::frames::{self, Frame, FrameKind};
use crate::thread::{self, Thread};
use crate::vm::vm;

/// Whether enough has been compiled since the last sweep to make another worth its pause.
static IS_DUE: AtomicBool = AtomicBool::new(false);
/// While methods are being compiled, there is also a sweep in each period of this many nanoseconds but the first.
const PERIOD: i64 = 30_000_000_000;
static LAST_PERIOD: AtomicI64 = AtomicI64::new(0);

pub fn request() {
    IS_DUE.store(true, Relaxed);
}

/// The code of the compiled frames in the chain of records that begins at `newest`.
pub fn code_in_use(newest: *mut Frame) -> impl Iterator<Item = Code> {
    let exits = frames::records(newest).filter(|record| record.kind == FrameKind::Exit);
    exits.flat_map(|exit| Activations::above(exit.pc)).map(|activation| activation.code)
}

/// Sweeps the code space if that has been asked for, or its time has come. Objects may move meanwhile.
pub fn sweep_if_due(thread: &mut Thread) {
    let period = clock::uptime() / PERIOD;
    // A perf map can't say that an address has changed hands.
    if LAST_PERIOD.fetch_max(period, Relaxed) < period && !vm().options.tier.perf_map {
        request();
    }
    if IS_DUE.load(Relaxed) && IS_DUE.swap(false, Relaxed) {
        thread::stop_the_world(thread, |_, world| {
            let mut live: FxHashSet<u32> = thread::code_in_use(world).into_iter().collect();
            // What is being compiled may have an address that its history doesn't know yet.
            // A compiler may also take up a task meanwhile, so the list is read again once no code can be installed.
            let (unfinished, later) = (queue::methods(), LazyCell::new(queue::methods));
            let is_tight = space::is_tight();
            history::retain(|method, history| {
                // Full code that has lasted from one sweep to the next seldom fails, and quick code is soon made again.
                let has_lasted = std::mem::replace(&mut history.has_lasted, true);
                history.profiling.take_if(|_| (is_tight || has_lasted) && Level::of(method.slot) == Level::Final);
                let loops = history.loops.iter().filter_map(|entry| entry.code);
                live.extend(loops.chain(history.profiling).map(|code| code.start));
                history.exits.clear();
                true
            });
            space::free(|code| {
                let method = code.method();
                !later.contains(&method)
                    && !unfinished.contains(&method)
                    && method.slot.entry.load(Relaxed) != code.entry
                    && !live.contains(&code.start)
            });
        });
    }
}
