//! The clocks.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

static START: AtomicI64 = AtomicI64::new(0);

/// Starts the clock of [`uptime`].
pub fn start() {
    START.store(nanoseconds(), Relaxed);
}

/// The nanoseconds since the VM started.
pub fn uptime() -> i64 {
    nanoseconds() - START.load(Relaxed)
}

/// Reads a clock, unless there is no such clock.
pub fn read(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only `time`.
    (unsafe { libc::clock_gettime(clock, &mut time) } == 0)
        .then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// `System.nanoTime`.
pub fn nanoseconds() -> i64 {
    read(libc::CLOCK_MONOTONIC).unwrap_or_default().as_nanos() as i64
}

/// `System.currentTimeMillis`.
pub fn milliseconds() -> i64 {
    read(libc::CLOCK_REALTIME).unwrap_or_default().as_millis() as i64
}

/// The time since a second of the epoch, or -1 if that second is more than 2^32 away.
pub fn nanoseconds_since(second: i64) -> i64 {
    let now = read(libc::CLOCK_REALTIME).unwrap_or_default();
    let seconds = (now.as_secs() as i64).saturating_sub(second);
    if seconds.unsigned_abs() >= 1 << 32 { -1 } else { seconds * 1_000_000_000 + i64::from(now.subsec_nanos()) }
}
