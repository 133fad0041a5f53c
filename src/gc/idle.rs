//! Gives memory back: the heap's once the program has all but stopped allocating, and the C library's now and then.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use carafe_heap::{CollectionKind, Goal};
use parking_lot::Mutex;

use super::{collect_in_turn, heap};
use crate::thread::{Thread, Turn};

/// A program that allocates fewer bytes than this in a period is idle. A heap that has grown by fewer is left alone.
const LITTLE: usize = 32 << 20;
const PERIOD: Duration = Duration::from_secs(10);

/// While the heap is watched: when the period ends, and how much had been allocated at its start.
static WATCH: Mutex<Option<(Instant, u64)>> = Mutex::new(None);
/// The heap's size when it last shrank.
static SETTLED: AtomicUsize = AtomicUsize::new(0);

fn new_period() -> Option<(Instant, u64)> {
    Some((Instant::now() + PERIOD, heap().allocated()))
}

/// Tells whether the heap has now grown enough to be worth watching. If so, [`release_memory`] is due.
pub(super) fn begin_watch(committed: usize) -> bool {
    let mut watch = WATCH.lock();
    let least = SETTLED.fetch_min(committed, Relaxed).max(heap().limits().initial_size) + LITTLE;
    let begins = watch.is_none() && committed > least;
    if begins {
        *watch = new_period();
    }
    begins
}

/// At the end of a period, trims the C library's memory, and the heap too if the period was idle. Tells when to come again.
pub(super) fn release_memory(thread: &mut Thread) -> Option<Duration> {
    let (end, allocated) = (*WATCH.lock())?;
    if let Some(rest) = end.checked_duration_since(Instant::now()) {
        return Some(rest);
    }
    let mut next = new_period();
    if heap().allocated() - allocated < LITTLE as u64 {
        let mut turn = Turn::take(thread);
        let collection = collect_in_turn(thread, &mut turn, Goal::Shrink, "Idle")?;
        if collection.kind != CollectionKind::ConcurrentStart {
            SETTLED.store(collection.after.committed, Relaxed);
            next = None;
        }
    }
    *WATCH.lock() = next;
    // The C library keeps the pages that compilations and collections have freed, even in a busy program.
    // SAFETY: the call has no preconditions.
    thread.blocking(|| unsafe { libc::malloc_trim(0) });
    next.map(|_| PERIOD)
}

/// Drops what a thread has used much memory for, and gives that memory back.
///
/// `malloc_trim` leaves the free end of each thread's arena. Only a large `free` in that arena trims it, and only
/// above a threshold that rises with the largest block ever freed.
pub fn drop_and_trim<T>(value: T) {
    const LARGE: usize = 64 << 10;
    // Setting one threshold stops both from rising, so they are left at the highest that they could reach.
    const HIGHEST_MMAP_THRESHOLD: i32 = 32 << 20;
    // SAFETY: the calls have no preconditions.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, HIGHEST_MMAP_THRESHOLD);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 0);
        drop((value, std::hint::black_box(Vec::<u8>::with_capacity(LARGE))));
        libc::mallopt(libc::M_TRIM_THRESHOLD, HIGHEST_MMAP_THRESHOLD * 2);
        libc::malloc_trim(0);
    }
}
