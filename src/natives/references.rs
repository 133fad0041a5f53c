//! `java.lang.ref`, and what `Runtime` tells of the heap.

use carafe_heap::Ref;

use super::Native;
use crate::gc::{self, references};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{natives, offset};

pub const NATIVES: &[Native] = natives! {
    "java/lang/ref/Reference" {
        Memory "get0" => |_: &mut Thread, this: Ref| referent(this),
        Memory "refersTo0" => refers_to,
        Memory "clear0" => clear,
        Effect "hasReferencePendingList" => |_: &mut Thread| references::has_pending(),
        Effect "waitForReferencePendingList" => references::wait_for_pending,
        Effect "getAndClearReferencePendingList" => references::take_pending,
    }
    "java/lang/ref/PhantomReference" {
        Memory "refersTo0" => refers_to,
        Memory "clear0" => clear,
    }
    "java/lang/ref/Finalizer" {
        Pure "isFinalizationEnabled" => |_: &mut Thread| !vm().options.disable_finalization,
        // It only feeds Flight Recorder's statistics.
        Pure "reportComplete" => |_: &mut Thread| (),
    }
    "java/lang/Runtime" {
        Effect "gc" => collect,
        Effect "maxMemory" => |_: &mut Thread| gc::heap().limits().max_size,
        Effect "totalMemory" => |_: &mut Thread| gc::total_memory(),
        Effect "freeMemory" => |_: &mut Thread| gc::total_memory().saturating_sub(gc::heap().usage().used()),
    }
};

fn referent(reference: Ref) -> Ref {
    reference.get(offset!("java/lang/ref/Reference", "referent"))
}

fn refers_to(_: &mut Thread, this: Ref, object: Ref) -> bool {
    referent(this) == object
}

fn clear(thread: &mut Thread, this: Ref) {
    thread.store(this, offset!("java/lang/ref/Reference", "referent"), Ref::NULL);
}

fn collect(thread: &mut Thread) {
    if !vm().options.heap.disable_explicit_gc {
        gc::collect(thread, "System.gc()");
    }
}
