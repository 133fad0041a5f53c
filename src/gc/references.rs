//! Hands the references that the collector has cleared to the library's reference handler.

use std::time::Duration;

use carafe_heap::{Ref, ShapeKind};
use parking_lot::{Condvar, Mutex};

use super::{heap, idle};
use crate::meta::Loader;
use crate::runtime::{Result, call_static};
use crate::thread::Thread;
use crate::thread::services::Service;
use crate::vm::vm;
use crate::{args, class, method, offset};

/// Whether the reference handler has been told of pending references and has yet to look.
static IS_ANNOUNCED: Mutex<bool> = Mutex::new(false);
static ANNOUNCED: Condvar = Condvar::new();

/// The offset of `Reference.referent`; zero while no reference can exist.
pub fn referent_offset() -> u32 {
    class::find_loaded(Loader::boot(), b"java/lang/ref/Reference")
        .map_or(0, |_| offset!("java/lang/ref/Reference", "referent"))
}

/// Has `object` finalised once it is unreachable, and returns it.
pub fn register_finalizer(thread: &mut Thread, object: Ref) -> Result<Ref> {
    if vm().options.disable_finalization {
        return Ok(object);
    }
    thread.scope(|thread| {
        let object = thread.local(object);
        let register = method!(thread, "java/lang/ref/Finalizer", "register", "(Ljava/lang/Object;)V")?;
        call_static(thread, register, args![object]).map(|_| object.get())
    })
}

/// Whether the reference was made with a queue, and hasn't been through it.
fn has_queue(reference: Ref) -> bool {
    let no_queue: Ref = Ref::NULL.get(offset!("java/lang/ref/ReferenceQueue", "NULL_QUEUE"));
    reference.get::<Ref>(offset!("java/lang/ref/Reference", "queue")) != no_queue
}

/// Wakes the threads that the pending references need.
pub(super) fn after_collection(committed: usize) {
    let (mut any, mut finals, mut phantoms) = (false, false, false);
    heap().with_pending(|pending| {
        pending.retain(|&reference| has_queue(reference));
        for reference in pending {
            any = true;
            finals |= reference.shape().kind == ShapeKind::Final;
            phantoms |= reference.shape().kind == ShapeKind::Phantom;
        }
    });
    // The reference handler also watches for idleness.
    any |= idle::begin_watch(committed);
    let needs = [(any, Service::ReferenceHandler), (finals, Service::Finalizer), (phantoms, Service::CommonCleaner)];
    needs.into_iter().filter(|&(is_needed, _)| is_needed).for_each(|(_, service)| service.rouse());
    if any {
        *IS_ANNOUNCED.lock() = true;
        ANNOUNCED.notify_one();
    }
}

/// `Reference.hasReferencePendingList`.
pub fn has_pending() -> bool {
    heap().with_pending(|pending| !pending.is_empty())
}

/// `Reference.waitForReferencePendingList`.
pub fn wait_for_pending(thread: &mut Thread) {
    while !has_pending() {
        let timeout = idle::release_memory(thread);
        thread.blocking(|| {
            let (mut is_announced, is_quiet) =
                (IS_ANNOUNCED.lock(), |is_announced: &mut bool| !std::mem::take(is_announced));
            ANNOUNCED.wait_while_for(&mut is_announced, is_quiet, timeout.unwrap_or(Duration::MAX));
        });
    }
}

/// `Reference.getAndClearReferencePendingList`: links the pending references, and returns the first.
pub fn take_pending(thread: &mut Thread) -> Ref {
    heap().with_pending(std::mem::take).into_iter().rfold(Ref::NULL, |next, reference| {
        thread.store(reference, offset!("java/lang/ref/Reference", "discovered"), next);
        reference
    })
}
