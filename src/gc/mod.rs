//! The VM's side of the collector.

use std::sync::atomic::{AtomicUsize, Ordering};

use carafe_heap::{Ref, map};

use crate::meta::{Class, P};
use crate::runtime::{Result, call_static};
use crate::thread::Thread;
use crate::{args, method};

/// A zeroed object of `size` bytes with its class word set, for when the allocation buffer has no room. An array's
/// length is set by the caller, before anything can collect.
pub fn allocate(thread: &mut Thread, class: P<Class>, size: usize) -> Result<Ref> {
    static TOP: AtomicUsize = AtomicUsize::new(map::LIVE.start);
    let taken = size + (256 << 10);
    let address = TOP.fetch_add(taken, Ordering::Relaxed);
    (thread.mutator.top, thread.mutator.end) = (address + size, address + taken);
    let object = Ref::from_address(address);
    object.set(0, class.address());
    Ok(object)
}

/// Has `finalize` called when a new object becomes unreachable. Gives the object, which may have moved.
#[cold]
pub fn register_finalizer(thread: &mut Thread, object: Ref) -> Result<Ref> {
    thread.scope(|thread| {
        let object = thread.local(object);
        let register = method!(thread, "java/lang/ref/Finalizer", "register", "(Ljava/lang/Object;)V")?;
        call_static(thread, register, args![object]).map(|_| object.get())
    })
}
pub fn pin(_: Ref) {}
pub fn unpin(_: Ref) {}
