//! `jdk.internal.vm.Continuation`: entering one is a switch to its stacks, and yielding is a switch back.

use std::sync::atomic::Ordering;

use carafe_heap::Ref;

use super::slots::Slot;
use super::{Thread, arch};
use crate::runtime::{Local, Result, Thrown, call};
use crate::{args, method, offset, throw};

/// Why a continuation can't yield. The values are the library's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
}

fn slot_of(continuation: Ref) -> Option<&'static Slot> {
    // SAFETY: the field holds null or the address of a slot, and slots are never freed.
    unsafe { continuation.get::<*const Slot>(offset!("jdk/internal/vm/Continuation", "vmslot")).as_ref() }
}

fn set_slot(continuation: Ref, slot: *const Slot) {
    continuation.set(offset!("jdk/internal/vm/Continuation", "vmslot"), slot);
}

/// Whether the continuation has frames.
pub fn has_frames(continuation: Ref) -> bool {
    slot_of(continuation).is_some()
}

/// `Continuation.enterSpecial`: runs the continuation until it yields or ends. It is inlined, as [`suspend`] is, so that
/// both sides switch at the same depth of calls.
#[inline(always)]
pub fn enter(thread: &mut Thread, continuation: Local, is_virtual: bool) -> Result {
    let slot = match slot_of(continuation.get()) {
        Some(slot) => {
            slot.claim();
            slot
        }
        None => create(thread, continuation.get(), is_virtual)?,
    };
    // SAFETY: the slot is claimed, and holds a thread.
    let child = unsafe { &mut *slot.thread() };
    (child.carrier, child.parent, child.object) = (thread.carrier, &raw mut *thread, thread.object);
    hand_over(thread, child);
    switch(slot, thread);
    let child = std::hint::black_box(child);
    hand_over(child, thread);
    child.parent = std::ptr::null_mut();
    if !slot.contents().is_done {
        slot.release();
        return Ok(());
    }
    thread.exception = child.exception;
    set_slot(continuation.get(), std::ptr::null());
    // SAFETY: the thread has no frames left, and nothing refers to it.
    unsafe { slot.thread().drop_in_place() };
    slot.free();
    if thread.exception.is_null() { Ok(()) } else { Err(Thrown) }
}

/// Moves what belongs to the carrier from one of its threads to the one that it runs next.
#[inline]
fn hand_over(from: &mut Thread, to: &mut Thread) {
    std::mem::swap(&mut from.mutator, &mut to.mutator);
    to.scoped_value_cache = std::mem::take(&mut from.scoped_value_cache);
    to.carrier.current.store(to, Ordering::Release);
}

/// Goes on in the slot's other stack. `thread` is the one that stops here.
#[inline(always)]
fn switch(slot: &Slot, thread: &mut Thread) {
    let other = &raw mut slot.contents().other_stack;
    // Others write to the thread meanwhile, which the compiler can only allow for if its address has escaped.
    std::hint::black_box(thread);
    // SAFETY: the field holds the stack pointer of the side that isn't running.
    unsafe { arch::switch(other, *other) };
}

#[inline(never)]
fn create(thread: &mut Thread, continuation: Ref, is_virtual: bool) -> Result<&'static Slot> {
    let Some(slot) = Slot::allocate(continuation) else {
        throw!(thread, "java/lang/OutOfMemoryError", "no addresses are left for the stack of a virtual thread");
    };
    set_slot(continuation, slot);
    let (stack_limit, stack) = slot.stacks();
    // SAFETY: the slot is claimed and empty, and its thread is aligned to 16.
    let other_stack = unsafe {
        slot.thread().write(Thread { slot: Some(slot), ..Thread::new(thread.carrier, stack_limit, stack) });
        arch::prepare(slot.thread() as usize, run, slot.thread() as usize)
    };
    let contents = slot.contents();
    (contents.other_stack, contents.is_virtual) = (other_stack, is_virtual);
    Ok(slot)
}

/// The first frame of a continuation's native stack.
extern "C" fn run(thread: usize) -> ! {
    // SAFETY: `create` passes the address of the slot's thread.
    let thread = unsafe { &mut *(thread as *mut Thread) };
    let slot = thread.slot.expect("the thread is a continuation's");
    // An exception stays pending for `enter`.
    let _ = method!(thread, "jdk/internal/vm/Continuation", "enter", "(Ljdk/internal/vm/Continuation;Z)V")
        .and_then(|enter| call(thread, enter, args![Local::at(&raw const slot.contents().object), false]));
    slot.contents().is_done = true;
    switch(slot, thread);
    unreachable!("a continuation that is done is never entered")
}

/// Why the current continuation can't yield, if it can't.
#[inline]
pub fn pinned(thread: &Thread) -> Option<Pinned> {
    match (thread.critical_sections, thread.pins) {
        (0, 0) => None,
        (0, _) => Some(Pinned::Native),
        _ => Some(Pinned::CriticalSection),
    }
}

/// Whether the thread is a virtual thread that can leave its carrier now. Scheduling it again takes memory, which it
/// may be the only one to free.
pub(super) fn can_unmount(thread: &Thread) -> bool {
    thread.slot.is_some_and(|slot| slot.contents().is_virtual) && pinned(thread).is_none() && !crate::gc::is_exhausted()
}

/// Yields the current continuation, which isn't pinned. Objects may move before it returns, maybe on another carrier.
#[inline(always)]
pub fn suspend(thread: &mut Thread) {
    switch(thread.slot.expect("a continuation is running"), thread);
}

/// Shows the thread of a continuation that the caller keeps from running, if it has frames. `look` must not collect.
pub fn inspect<T>(continuation: Ref, look: impl FnOnce(&Thread) -> T) -> Option<T> {
    let slot = slot_of(continuation)?;
    slot.claim();
    // SAFETY: the slot is claimed, and holds a thread.
    let result = look(unsafe { &*slot.thread() });
    slot.release();
    Some(result)
}
