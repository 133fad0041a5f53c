//! Sleeping on a word of memory.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// Sleeps while `word` holds `expected`, for `timeout` at most. It may return early.
pub fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(|timeout| libc::timespec {
        tv_sec: timeout.as_secs().min(i32::MAX as u64) as i64,
        tv_nsec: timeout.subsec_nanos().into(),
    });
    let timeout = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: both pointers are valid for the call.
    unsafe { libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, expected, timeout) };
}

/// Wakes every thread that sleeps on `word`. A signal handler may call it.
pub fn wake_all(word: &AtomicU32) {
    // SAFETY: the pointer is valid for the call.
    unsafe { libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, i32::MAX) };
}

/// A permit that one thread waits for. Unlike the standard library's, a thread may have several.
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
