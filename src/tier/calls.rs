//! Calls between the two conventions: the interpreter's slots, and compiled code's registers.

use std::sync::atomic::Ordering;

use carafe_classfile::Kind;
use carafe_heap::Ref;

use super::arch;
use crate::interp;
use crate::meta::{EntrySlot, P};
use crate::runtime::frames::{self, Frame};
use crate::runtime::{Result, Thrown};
use crate::thread::Thread;

/// What a slot holds, as compiled code has it.
#[inline]
pub fn to_register(kind: Kind, bits: u64) -> u64 {
    if kind == Kind::Reference { Ref(bits as u32).address() as u64 } else { bits }
}

/// What compiled code has, as a slot holds it.
#[inline]
fn to_slot(kind: Kind, bits: u64) -> u64 {
    match kind {
        Kind::Reference => Ref::from_address(bits as usize).0.into(),
        Kind::Long | Kind::Double => bits,
        _ => u64::from(bits as u32),
    }
}

/// Runs the code at `entry` with the arguments in the thread's buffer.
#[inline]
pub fn run(thread: &mut Thread, slot: P<EntrySlot>, entry: u32) -> Result<u64> {
    let thread: *mut Thread = thread;
    // SAFETY: callers have put the arguments of the code in the buffer.
    unsafe {
        let bits =
            arch::enter(thread, entry as usize, slot.address() as usize, (&raw const (*thread).arguments).cast());
        if (*thread).exception.is_null() { Ok(to_slot(slot.method.result, bits)) } else { Err(Thrown) }
    }
}

/// Calls compiled code with the arguments in `slots`, which are not roots.
#[inline]
pub(crate) fn call_compiled(thread: &mut Thread, slot: P<EntrySlot>, slots: *const u64) -> Result<u64> {
    for (argument, (kind, position)) in thread.arguments.iter_mut().zip(frames::argument_slots(slot.method)) {
        // SAFETY: the slots hold the method's arguments.
        *argument = to_register(kind, unsafe { slots.add(position).read() });
    }
    run(thread, slot, slot.entry.load(Ordering::Acquire))
}

/// Calls a method of any sort with the arguments that compiled code has left in the thread's buffer.
#[inline]
pub fn call_from_compiled(thread: &mut Thread, slot: P<EntrySlot>) -> Result<u64> {
    let slots = Frame::slots(thread.stack.top as *mut Frame);
    for (&argument, (kind, position)) in thread.arguments.iter().zip(frames::argument_slots(slot.method)) {
        // SAFETY: the stack's slack has room for any argument list.
        unsafe { slots.add(position).write(to_slot(kind, argument)) };
    }
    interp::call_in_place(thread, slot).map(|bits| to_register(slot.method.result, bits))
}
