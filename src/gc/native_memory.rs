//! Memory outside the heap that the program takes through `Unsafe`.
//!
//! A direct buffer's is freed only after a collection, and the buffer itself is too small to cause one.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use carafe_heap::Goal;

use super::collect_in_turn;
use crate::thread::{Thread, Turn};

/// The nursery is collected when the memory has grown by this much. Touching it costs far more than that pause.
const STEP: usize = 16 << 20;
/// Smaller blocks are not counted, so that threads which take and free many don't contend.
const SMALL: usize = 2 << 10;

/// The bytes taken since the last such collection, less those freed.
static GROWTH: AtomicUsize = AtomicUsize::new(0);

/// Resizes the block at `address`, or takes a new one if that is zero. Gives zero if there is no memory.
///
/// # Safety
///
/// The address must be zero, or that of a block that this function gave and that has not been freed.
pub unsafe fn reallocate(thread: &mut Thread, address: usize, size: usize) -> usize {
    // SAFETY: the caller vouches for the address.
    unsafe { discount(address) };
    if size >= SMALL && GROWTH.fetch_add(size, Relaxed) > STEP {
        GROWTH.store(size, Relaxed);
        let mut turn = Turn::take(thread);
        collect_in_turn(thread, &mut turn, Goal::Allocate(0), "Native Allocation");
    }
    // SAFETY: as above.
    unsafe { libc::realloc(address as _, size) as usize }
}

/// # Safety
///
/// As for [`reallocate`].
pub unsafe fn free(address: usize) {
    // SAFETY: the caller vouches for the address.
    unsafe {
        discount(address);
        libc::free(address as _);
    }
}

/// # Safety
///
/// As for [`reallocate`].
unsafe fn discount(address: usize) {
    // SAFETY: the caller vouches for the address.
    let size = unsafe { libc::malloc_usable_size(address as _) };
    if size >= SMALL {
        GROWTH.update(Relaxed, Relaxed, |growth| growth.saturating_sub(size));
    }
}
