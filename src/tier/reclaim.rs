//! Frees code that has been superseded, once no frame runs it.

use std::cell::LazyCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;

use super::history::{self, Level};
use super::queue;
use super::space::{self, Code};
use super::walk::Activations;
use crate::runtime::frames::{self, Frame, FrameKind};
use crate::thread::{self, Thread};

/// Whether enough has been compiled since the last sweep to make another worth its pause.
static IS_DUE: AtomicBool = AtomicBool::new(false);

pub fn request() {
    IS_DUE.store(true, Relaxed);
}

/// The code of the compiled frames in the chain of records that begins at `newest`.
pub fn code_in_use(newest: *mut Frame) -> impl Iterator<Item = Code> {
    let exits = frames::records(newest).filter(|record| record.kind == FrameKind::Exit);
    exits.flat_map(|exit| Activations::above(exit.pc)).map(|activation| activation.code)
}

/// Sweeps the code space if that has been asked for. Objects may move meanwhile.
pub fn sweep_if_due(thread: &mut Thread) {
    if IS_DUE.load(Relaxed) && IS_DUE.swap(false, Relaxed) {
        thread::stop_the_world(thread, |_, world| {
            let mut live: FxHashSet<u32> = thread::code_in_use(world).into_iter().collect();
            // What is being compiled may have an address that its history doesn't know yet.
            // A compiler may also take up a task meanwhile, so the list is read again once no code can be installed.
            let (unfinished, later) = (queue::methods(), LazyCell::new(queue::methods));
            let is_tight = space::is_tight();
            history::retain(|method, history| {
                history.profiling.take_if(|_| is_tight && Level::of(method.slot) == Level::Final);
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
