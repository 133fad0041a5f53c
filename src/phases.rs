//! Where the VM's own time goes, for `-Xlog:startuptime`, `-Xlog:aot` and the management beans.

use std::cell::Cell;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::clock::nanoseconds;
use crate::log::{self, Level, Topic};

/// A kind of work. Time in a nested phase does not count for the one around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Boot,
    Loading,
    Initialisers,
    Compilation,
    Collection,
}

static TOTALS: [AtomicI64; 5] = [const { AtomicI64::new(0) }; 5];

thread_local! {
    /// The innermost phase, and since when.
    static CURRENT: Cell<Option<(Phase, i64)>> = const { Cell::new(None) };
}

/// The nanoseconds that all threads have spent in `phase`. Only compilation is timed while the log is off.
pub fn total(phase: Phase) -> i64 {
    TOTALS[phase as usize].load(Relaxed)
}

/// It is never inlined, because a virtual thread may move to another system thread between two calls.
#[inline(never)]
fn switch(to: Option<Phase>) -> Option<Phase> {
    let now = nanoseconds();
    let (left, since) = CURRENT.replace(to.map(|phase| (phase, now)))?;
    TOTALS[left as usize].fetch_add(now - since, Relaxed);
    Some(left)
}

/// Returns to the outer phase when it is dropped.
pub struct Timer(Option<Phase>);

impl Phase {
    /// Counts this thread's time for the phase until the result is dropped.
    #[inline]
    #[must_use]
    pub fn enter(self) -> Option<Timer> {
        (self == Phase::Compilation || log::enabled(Topic::StartupTime, Level::Info)).then(|| Timer(switch(Some(self))))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        switch(self.0);
    }
}

/// What an archive would have spared the run.
#[derive(Clone, Copy)]
pub enum Work {
    Parsed,
    Initialised,
    Interpreted,
    Compiled,
    FailedPremise,
}

static COUNTS: [AtomicI64; 5] = [const { AtomicI64::new(0) }; 5];

impl Work {
    pub fn count(self) {
        COUNTS[self as usize].fetch_add(1, Relaxed);
    }
}

/// Logs each phase's total, and the work that was done.
pub fn report() {
    let [parsed, initialised, interpreted, compiled, failed] = COUNTS.each_ref().map(|count| count.load(Relaxed));
    crate::log!(
        Aot,
        "This run parsed {parsed} classes, ran {initialised} initialisers, interpreted {interpreted} methods and compiled {compiled}; {failed} premises failed"
    );
    for (name, total) in carafe_perf::compare::PHASES.iter().zip(&TOTALS) {
        crate::log!(StartupTime, "{name}: {:.3} ms", total.load(Relaxed) as f64 / 1e6);
    }
}
