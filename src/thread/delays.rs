//! How often, and for how long, a thread has been kept from running.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use crate::clock;

static ARE_TIMED: AtomicBool = AtomicBool::new(false);

/// A thread's delays of one sort. Only that thread records them.
#[derive(Default)]
pub struct Delays {
    count: AtomicI64,
    nanos: AtomicI64,
    /// When the delay in progress began, if that is being timed; else zero.
    began: AtomicI64,
}

impl Delays {
    pub fn are_timed() -> bool {
        ARE_TIMED.load(Relaxed)
    }

    pub fn set_timed(on: bool) {
        ARE_TIMED.store(on, Relaxed);
    }

    pub(super) fn record(&self, delay: impl FnOnce()) {
        self.count.store(self.count.load(Relaxed) + 1, Relaxed);
        self.began.store(if Delays::are_timed() { clock::uptime() } else { 0 }, Relaxed);
        delay();
        self.nanos.fetch_add(since(self.began.swap(0, Relaxed)), Relaxed);
    }

    /// Their number, and their milliseconds or -1.
    pub fn figures(&self) -> (i64, i64) {
        let nanos = self.nanos.load(Relaxed) + since(self.began.load(Relaxed));
        (self.count.load(Relaxed), if Delays::are_timed() { nanos / 1_000_000 } else { -1 })
    }

    pub fn reset_time(&self) {
        [&self.nanos, &self.began].into_iter().for_each(|word| word.store(0, Relaxed));
    }

    pub(super) fn reset(&self) {
        self.count.store(0, Relaxed);
        self.reset_time();
    }
}

fn since(began: i64) -> i64 {
    if began == 0 { 0 } else { clock::uptime() - began }
}
