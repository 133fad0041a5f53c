//! The collector's place in the VM: when it runs, what its roots are, and what follows from a collection.

mod exhaustion;
pub mod hprof;
mod idle;
mod limits;
pub mod native_memory;
pub mod references;
mod roots;
pub mod unloading;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use carafe_heap::{Collection, CollectionKind, Config, Goal, Heap, Ref};
use parking_lot::{RecursiveRwLock, RecursiveRwLockReadGuard};

pub use idle::drop_and_trim;
pub use references::register_finalizer;
pub use roots::MAIN_GROUP;

use crate::log;
use crate::meta::{Class, P};
use crate::runtime::Result;
use crate::thread::{Thread, Turn, World};
use crate::vm::vm;

static HEAP: OnceLock<Heap> = OnceLock::new();
static IS_OFF: AtomicBool = AtomicBool::new(false);
static IS_EXHAUSTED: AtomicBool = AtomicBool::new(false);
/// Taken for writing by each collection, and for reading by threads that are not Java threads.
static HOLDS: RecursiveRwLock<()> = RecursiveRwLock::new(());

/// Makes the heap, in the reserved address map. With `collector_off`, as when an archive is assembled, nothing is ever
/// collected and no second Java thread runs.
pub fn init(collector_off: bool) {
    let stress_interval = vm().options.heap.stress_interval.unwrap_or(0);
    IS_OFF.store(collector_off, Ordering::Relaxed);
    HEAP.get_or_init(|| Heap::new(Config { limits: Box::new(limits::choose), stress_interval, collector_off }));
    obey_free_shares();
}

/// Tells the heap of `MinHeapFreeRatio` and `MaxHeapFreeRatio`.
pub fn obey_free_shares() {
    // Two threads that change one each can leave them crossed.
    if let Ok(shares) = vm().options.free_shares() {
        heap().set_free_shares(shares);
    }
}

#[inline]
pub fn heap() -> &'static Heap {
    HEAP.get().expect("the heap is made before the first object")
}

/// Whether the collector is off.
pub fn is_off() -> bool {
    IS_OFF.load(Ordering::Relaxed)
}

/// Whether the last collection found no room for the object that it was run for.
pub fn is_exhausted() -> bool {
    IS_EXHAUSTED.load(Ordering::Relaxed)
}

/// Keeps objects from moving while the guard lives. It is for threads that are not Java threads, which must not wait
/// for one meanwhile.
pub fn hold() -> RecursiveRwLockReadGuard<'static, ()> {
    HOLDS.read()
}

/// Keeps an array of primitives where it is until [`unpin`].
pub fn pin(array: Ref) {
    heap().pin(array);
}

pub fn unpin(array: Ref) {
    heap().unpin(array);
}

/// Makes a zeroed object of `size` bytes that the thread's buffer has no room for, collecting if need be.
#[inline(never)]
pub fn allocate(thread: &mut Thread, class: P<Class>, size: usize) -> Result<Ref> {
    let address = match heap().allocate(&mut thread.mutator, size) {
        Some(address) => address,
        None => allocate_with_collection(thread, size).ok_or_else(|| exhaustion::raise(thread, "Java heap space"))?,
    };
    let object = Ref::from_address(address);
    object.set(0, class.address());
    Ok(object)
}

#[cold]
fn allocate_with_collection(thread: &mut Thread, size: usize) -> Option<usize> {
    if thread.is_out_of_memory {
        return heap().allocate_after_collection(&mut thread.mutator, size);
    }
    let mut turn = Turn::take(thread);
    // Another thread may have collected while this one waited.
    heap().allocate(&mut thread.mutator, size).or_else(|| {
        collect_in_turn(thread, &mut turn, Goal::Allocate(size), "Allocation Failure")?.has_room.then_some(())?;
        heap().allocate_after_collection(&mut thread.mutator, size)
    })
}

/// Calls `visit` with each reachable object.
pub fn for_each_object(world: &World, visit: &mut dyn FnMut(Ref)) {
    heap().for_each_object(&mut roots::VmRoots::new(world), visit);
}

/// Collects the whole heap. `cause` is for the log.
pub fn collect(thread: &mut Thread, cause: &'static str) {
    let mut turn = Turn::take(thread);
    collect_in_turn(thread, &mut turn, Goal::Everything, cause);
}

/// Collects the whole heap as a last resort.
fn collect_soft_references_too(thread: &mut Thread, cause: &'static str) {
    let mut turn = Turn::take(thread);
    collect_in_turn(thread, &mut turn, Goal::EverythingSoft, cause);
}

fn collect_in_turn(thread: &mut Thread, turn: &mut Turn, goal: Goal, cause: &'static str) -> Option<Collection> {
    let _timer = crate::phases::Phase::Collection.enter();
    let collection = turn.stop(thread, |_, world| {
        let _no_holds = HOLDS.write();
        heap().collect(&mut roots::VmRoots::new(world), goal)
    })?;
    IS_EXHAUSTED.store(!collection.has_room, Ordering::Relaxed);
    report(&collection, cause);
    crate::natives::management::memory::note_collection(collection, cause);
    references::after_collection(collection.after.committed);
    Some(collection)
}

fn report(collection: &Collection, cause: &str) {
    let Collection { kind, before, after, duration, .. } = collection;
    let name = match kind {
        CollectionKind::Young => "Young",
        CollectionKind::ConcurrentStart => "Young (Concurrent Start)",
        CollectionKind::Remark => "Remark",
        CollectionKind::Full => "Full",
    };
    let [from, to, committed] = [before.used(), after.used(), after.committed].map(|bytes| bytes >> 20);
    let millis = duration.as_secs_f64() * 1000.0;
    log!(Gc, "GC({}) Pause {name} ({cause}) {from}M->{to}M({committed}M) {millis:.3}ms", heap().collections() - 1);
}

/// The size that the heap has now, as `Runtime.totalMemory` reports it.
pub fn total_memory() -> usize {
    let (usage, limits) = (heap().usage(), heap().limits());
    usage.committed.max(usage.used()).max(limits.initial_size).max(2 << 20).min(limits.max_size)
}
