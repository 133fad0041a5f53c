//! Local, global and weak references as C sees them.

use carafe_heap::Ref;
use parking_lot::Mutex;

use super::adapter::{Raw, raw};
use crate::runtime::{Handles, Local};
use crate::thread::Thread;

const GLOBAL: usize = 1;
const WEAK: usize = 2;
const TAG: usize = carafe_jit::CFunction::TAG;
const _: () = assert!(TAG == GLOBAL | WEAK);

/// A `jobject`: null, or the address of a slot with a tag that tells a global or weak one.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Object(usize);

raw!(Object);

impl Object {
    /// The local reference that is `handle` itself.
    #[inline]
    pub fn of(handle: Local) -> Object {
        Object(if handle.is_null() { 0 } else { handle.slot() as usize })
    }

    /// A new local reference.
    #[inline]
    pub fn local(thread: &mut Thread, object: Ref) -> Object {
        Object::of(thread.local(object))
    }

    pub fn from_bits(bits: u64) -> Object {
        Object(bits as usize)
    }

    pub fn bits(self) -> u64 {
        self.0 as u64
    }

    /// The slot, as a handle. That of a weak reference may turn null at any collection.
    #[inline]
    pub fn handle(self) -> Local {
        if self.0 == 0 { Local::NULL } else { Local::at((self.0 & !TAG) as *const Ref) }
    }

    pub fn is_weak(self) -> bool {
        self.0 & TAG == WEAK
    }

    fn clear(self) {
        // SAFETY: the slot is alive, and its thread is in the VM, so the collector is not running.
        unsafe { self.handle().slot().cast_mut().write(Ref::NULL) }
    }
}

/// Slots that belong to no thread.
struct Pool {
    slots: Option<Handles>,
    free: Vec<Object>,
}

static POOLS: [Mutex<Pool>; 2] = [const { Mutex::new(Pool { slots: None, free: Vec::new() }) }; 2];

fn new_in_pool(tag: usize, object: Ref) -> Object {
    if object.is_null() {
        return Object::default();
    }
    let mut pool = POOLS[tag - 1].lock();
    let Some(reused) = pool.free.pop() else {
        return Object(pool.slots.get_or_insert_default().push(object).slot() as usize | tag);
    };
    // SAFETY: the slot is free, and the pool is locked.
    unsafe { reused.handle().slot().cast_mut().write(object) };
    reused
}

/// Visits the slot of each global reference.
pub fn visit_roots(visit: &mut dyn FnMut(*mut Ref)) {
    POOLS[GLOBAL - 1].lock().slots.iter_mut().flat_map(Handles::slots).for_each(|slot| visit(slot));
}

/// Shows the collector each weak reference. `keep` updates it, or says that the object is dead.
pub fn sweep_weak(mut keep: impl FnMut(&mut Ref) -> bool) {
    for slot in POOLS[WEAK - 1].lock().slots.iter_mut().flat_map(Handles::slots) {
        if !slot.is_null() && !keep(slot) {
            *slot = Ref::NULL;
        }
    }
}

/// A global reference that Rust owns. It must be dropped inside the VM.
pub struct Global(Object);

impl Global {
    pub fn new(object: Ref) -> Global {
        Global(new_in_pool(GLOBAL, object))
    }

    pub fn handle(&self) -> Local {
        self.0.handle()
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        free(self.0);
    }
}

fn free(reference: Object) {
    if let tag @ (GLOBAL | WEAK) = reference.0 & TAG {
        reference.clear();
        POOLS[tag - 1].lock().free.push(reference);
    }
}

/// Runs native code with a frame of local references of its own.
#[inline]
pub fn with_frame<T>(thread: &mut Thread, work: impl FnOnce(&mut Thread) -> T) -> T {
    let outer = std::mem::replace(&mut thread.handles.floor, thread.handles.len);
    let result = thread.scope(work);
    thread.handles.floor = outer;
    result
}

pub fn push_frame(thread: &mut Thread, capacity: i32) -> Raw<i32> {
    if capacity < 0 {
        return Raw(-1);
    }
    thread.handles.push_frame();
    Raw(0)
}

pub fn pop_frame(thread: &mut Thread, result: Object) -> Raw<Object> {
    let result = result.handle().get();
    thread.handles.pop_frame();
    Raw(Object::local(thread, result))
}

pub fn delete_local(thread: &mut Thread, reference: Object) -> Raw<()> {
    if reference.0 != 0 && reference.0 & TAG == 0 {
        reference.clear();
        thread.handles.release_nulls();
    }
    Raw(())
}

pub fn new_local(_: &mut Thread, object: Local) -> Local {
    object
}

pub fn ensure_capacity(_: &mut Thread, capacity: i32) -> i32 {
    if capacity < 0 { -1 } else { 0 }
}

pub fn new_global(_: &mut Thread, object: Local) -> Object {
    new_in_pool(GLOBAL, object.get())
}

pub fn new_weak(_: &mut Thread, object: Local) -> Object {
    new_in_pool(WEAK, object.get())
}

pub fn delete(_: &mut Thread, reference: Object) {
    free(reference);
}

pub fn is_same(_: &mut Thread, one: Local, other: Local) -> bool {
    one.get() == other.get()
}

/// `GetObjectRefType`: 0 for null, 1 for a local reference, 2 for a global and 3 for a weak one.
pub fn kind(_: &mut Thread, reference: Object) -> i32 {
    if reference.0 == 0 { 0 } else { (reference.0 & TAG) as i32 + 1 }
}
