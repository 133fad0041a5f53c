//! Training, assembling and starting from archives.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use carafe_heap::Ref;

use crate::meta::{Class, Field, Method, P};
use crate::runtime::Result;
use crate::thread::Thread;

static ASSEMBLING: AtomicBool = AtomicBool::new(false);

/// Whether this process assembles an archive: it never collects, and has one Java thread.
#[inline(always)]
pub fn is_assembling() -> bool {
    ASSEMBLING.load(Ordering::Relaxed)
}

/// Whether this run started from an archive.
pub fn is_mapped() -> bool {
    crate::meta::globals().archive_index.load(Ordering::Relaxed) != 0
}

/// Whether the pending exception is the one with which the recorder abandons a transaction, which nothing may catch.
pub fn is_abandoning(_thread: &Thread) -> bool {
    false
}

/// Runs `work`, whose effects no transaction records.
pub fn outside_transaction<T>(thread: &mut Thread, work: impl FnOnce(&mut Thread) -> T) -> T {
    work(thread)
}

/// Initialises a class in assembly.
pub fn initialize_in_assembly(_thread: &mut Thread, class: P<Class>) -> Result {
    unreachable!("{class} is initialised outside assembly")
}

/// Tells a training run that `class` is about to be initialised.
pub fn note_initialization(_class: P<Class>) {}

/// Applies the archived outcome of the initialiser of `class`, and says whether there was one that still holds.
pub fn replay(_thread: &mut Thread, _class: P<Class>) -> Result<bool> {
    Ok(false)
}

/// Shows the recorder a read or write of a field, of no object if it is static.
pub fn observe_field(_thread: &mut Thread, _object: Ref, _field: P<Field>, _written: Option<u64>) -> Result {
    Ok(())
}

/// Shows the recorder a read or write of array elements.
pub fn observe_elements(_thread: &mut Thread, _array: Ref, _indices: Range<u32>, _writes: bool) -> Result {
    Ok(())
}

/// Has the recorder make or refuse the call of a native.
pub fn observe_native(
    thread: &mut Thread,
    _method: P<Method>,
    _slots: *const u64,
    run: &dyn Fn(&mut Thread) -> Result<u64>,
) -> Result<u64> {
    run(thread)
}
