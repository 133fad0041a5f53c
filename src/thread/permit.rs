//! A permit that one thread waits for. Unlike the standard library's, a thread may have several.

use std::time::{Duration, Instant};

use super::atomic::{AtomicU32, Ordering};
use super::futex::{wait, wake_all};

#[derive(Default)]
pub struct Permit(AtomicU32);

const EMPTY: u32 = 0;
const GIVEN: u32 = 1;
const AWAITED: u32 = 2;

impl Permit {
    pub const fn new() -> Permit {
        Permit(AtomicU32::new(EMPTY))
    }

    /// Takes the permit if it has been given.
    pub fn try_take(&self) -> bool {
        self.0.swap(EMPTY, Ordering::SeqCst) == GIVEN
    }

    /// Waits for the permit until `deadline` at the latest, and takes it.
    pub fn take(&self, deadline: Option<Instant>) {
        let _ = self.0.compare_exchange(EMPTY, AWAITED, Ordering::SeqCst, Ordering::SeqCst);
        while self.0.load(Ordering::SeqCst) == AWAITED {
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                Some(Duration::ZERO) => break,
                timeout => wait(&self.0, AWAITED, timeout),
            }
        }
        self.try_take();
    }

    pub fn give(&self) {
        if self.0.swap(GIVEN, Ordering::SeqCst) == AWAITED {
            wake_all(&self.0);
        }
    }
}
