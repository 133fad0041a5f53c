//! Calls between the two conventions: the interpreter's slots, and compiled code's registers.

use std::sync::atomic::Ordering;

use carafe_classfile::Kind;
use carafe_heap::Ref;

use super::arch;
use crate::interp;
use crate::meta::{EntrySlot, Method, P};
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
    run_raw(thread, slot, entry).map(|bits| to_slot(slot.method.result, bits))
}

#[inline(always)]
fn run_raw(thread: &mut Thread, slot: P<EntrySlot>, entry: u32) -> Result<u64> {
    let thread: *mut Thread = thread;
    // SAFETY: callers have put the arguments of the code in the buffer.
    unsafe {
        let bits =
            arch::enter(thread, entry as usize, slot.address() as usize, (&raw const (*thread).arguments).cast());
        if (*thread).exception.is_null() { Ok(bits) } else { Err(Thrown) }
    }
}

/// A method's kinds of arguments and result, in a word that a call site can keep: a bit for each argument that is a
/// reference, below one for the kind of result. Zero stands for a method that doesn't fit.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CallShape(pub u16);

impl CallShape {
    const ARGUMENTS: usize = 8;
    const WORD: u16 = 1 << 8;
    const WIDE: u16 = 1 << 9;
    const REFERENCE: u16 = 1 << 10;

    pub fn of(method: &Method) -> CallShape {
        let kinds = method.arguments.all();
        if kinds.len() != usize::from(method.argument_slots) || kinds.len() > CallShape::ARGUMENTS {
            return CallShape(0);
        }
        let references = kinds.iter().rfold(0, |bits, &kind| bits << 1 | u16::from(kind == Kind::Reference));
        let result = match method.result {
            Kind::Reference => CallShape::REFERENCE,
            Kind::Long | Kind::Double => CallShape::WIDE,
            _ => CallShape::WORD,
        };
        CallShape(references | result)
    }

    #[inline(always)]
    pub fn fits(self) -> bool {
        self.0 != 0
    }

    /// Calls the code at `entry`, which checks the stack, polls and counts for itself. `argument` gives each of `count`
    /// as a slot holds it, and may be asked for any of the first eight.
    #[inline(always)]
    pub fn call(
        self,
        thread: &mut Thread,
        (slot, entry): (P<EntrySlot>, u32),
        count: u16,
        argument: impl Fn(usize) -> u64,
    ) -> Result<u64> {
        // Shifts take the place of branches, which the sites would share and mispredict.
        let shift = |bit: u16| u32::from(self.0 & bit != 0) * Ref(1).address().ilog2();
        let mut pass = |at: usize| thread.arguments[at] = u64::from(argument(at) as u32) << shift(1 << at);
        (0..3).for_each(&mut pass);
        if count > 3 {
            (3..CallShape::ARGUMENTS).for_each(pass);
        }
        let bits = run_raw(thread, slot, entry)? >> shift(CallShape::REFERENCE);
        Ok(bits & u64::MAX >> (u32::from(self.0 & CallShape::WIDE == 0) * 32))
    }
}

/// Calls compiled code, which checks the stack, polls and counts for itself. Each argument is as a slot holds it.
#[inline]
pub fn call_compiled(thread: &mut Thread, slot: P<EntrySlot>, arguments: impl IntoIterator<Item = u64>) -> Result<u64> {
    for ((argument, &kind), bits) in thread.arguments.iter_mut().zip(slot.method.arguments.all()).zip(arguments) {
        *argument = to_register(kind, bits);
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
    let outcome = interp::call_own_native(thread, slot.method).unwrap_or_else(|| interp::call_in_place(thread, slot));
    outcome.map(|bits| to_register(slot.method.result, bits))
}
