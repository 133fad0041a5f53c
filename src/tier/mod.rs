//! Counting, compiling, and the passage between interpreted and compiled code.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use carafe_heap::Ref;

use crate::meta::{Class, EntrySlot, Method, P};
use crate::runtime::Result;
use crate::runtime::frames::{Frame, JavaFrame};
use crate::thread::Thread;

/// Counts a call between interpreted methods. False sends it through [`count_call`].
#[inline(always)]
pub fn tick_call(slot: P<EntrySlot>) -> bool {
    let count = slot.counter.load(Ordering::Relaxed).wrapping_add(1);
    slot.counter.store(count, Ordering::Relaxed);
    !count.is_multiple_of(1024)
}

/// Counts an iteration of an interpreted loop. False has [`count_loop`] called.
#[inline(always)]
pub fn tick_loop(slot: P<EntrySlot>) -> bool {
    tick_call(slot)
}

/// Counts any other call of a method that has no code. If it has code on return, that is called.
pub fn count_call(_thread: &mut Thread, slot: P<EntrySlot>) -> Result {
    tick_call(slot);
    Ok(())
}

/// The newest frame is at the head of a loop at `bci`, with `depth` slots on its operand stack. Gives the method's result
/// if compiled code has finished it, with the frame's lock released. An `Err` is thrown in the frame at `bci`.
pub fn count_loop(_thread: &mut Thread, _frame: *mut Frame, _bci: u16, _depth: u16) -> Result<Option<u64>> {
    Ok(None)
}

/// Calls compiled code with the arguments in `slots`, which are not roots.
pub fn call_compiled(_thread: &mut Thread, slot: P<EntrySlot>, _slots: *const u64) -> Result<u64> {
    unreachable!("{} has not been compiled", slot.method)
}

/// Visits the activations between an exit record and the record before it.
pub fn walk_frames(_exit: &Frame, _visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// Visits the references in the frames between an exit record and the record before it.
pub fn visit_roots(_exit: &mut Frame, _visit: &mut dyn FnMut(*mut Ref)) {}

/// Withdraws the assumptions that `class` breaks, before any other thread can see it.
pub fn before_publishing(_thread: &mut Thread, _class: P<Class>, overridden: &[P<Method>]) {
    for method in overridden.iter().filter(|method| method.slot.overridden.load(Ordering::Relaxed) == 0) {
        method.slot.overridden.store(1, Ordering::Release);
    }
}

pub fn has_run(method: P<Method>) -> bool {
    method.slot.decoded.load(Ordering::Relaxed) != 0
}

pub fn export_profile(_method: P<Method>, _number: &dyn Fn(P<Class>) -> Option<u32>) -> Vec<u8> {
    Vec::new()
}

/// While the world is stopped: drops every profile, task and piece of code that names a class which
/// [`Class::is_unloaded`]. The memory of those classes is reused afterwards.
pub fn forget_unloaded() {}
