//! Finishing in the interpreter what compiled code began.

use carafe_classfile::{bytecode, flow};
use carafe_heap::Ref;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::instr::HAS_CALLED;
use super::{decode, run};
use crate::meta::{Method, P};
use crate::runtime::frames::{Frame, FrameKind};
use crate::runtime::{Result, exceptions};
use crate::thread::{EXIT_ROOM, Thread};

/// The state of one activation, with values as slots hold them. What is dead must be zero or left off the end.
pub struct Resumed<'a> {
    pub method: P<Method>,
    pub bci: u16,
    pub locals: &'a [u64],
    /// The operand stack before the instruction at `bci`. In a caller, the arguments may be left off; where an
    /// exception is thrown, all of it.
    pub stack: &'a [u64],
    /// The object that a synchronized method has locked.
    pub locked: Ref,
}

/// The first instruction of each fragment, by method and bytecode index.
static FRAGMENTS: Mutex<FxHashMap<(P<Method>, u16), usize>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

pub(super) fn forget_unloaded() {
    FRAGMENTS.lock().retain(|(method, _), _| !method.holder.is_unloaded());
}

/// Runs the frames that [`push_frames`] has made, to the end of the outermost. The newest runs its instruction again, or
/// with `throws` has the thread's pending exception thrown there.
pub fn resume(thread: &mut Thread, throws: bool) -> Result<u64> {
    run::run(thread, thread.frame, throws)
}

/// The frame of `method` that ends at the top of the stack.
pub fn newest_frame(thread: &Thread, method: P<Method>) -> *mut Frame {
    (thread.stack.top - decode::decoded(method).expect("the method has run").frame_size as usize) as *mut Frame
}

/// Makes frames of `activations`, outermost first, and that one of `kind`. Each but the last is in the call at its `bci`.
/// Nothing collects before the values are in their frames.
pub fn push_frames(thread: &mut Thread, activations: &[Resumed], kind: FrameKind) -> Result {
    let (first, caller) = (thread.stack.top, thread.frame);
    let limit = thread.stack.limit + if thread.in_reserve { 0 } else { EXIT_ROOM };
    for (position, activation) in activations.iter().enumerate() {
        let Resumed { method, bci, locals, stack, locked } = *activation;
        let main = decode::decoded(method).expect("a method that was compiled can be decoded");
        let frame = thread.stack.top as *mut Frame;
        thread.stack.top += main.frame_size as usize;
        if thread.stack.top > limit {
            (thread.stack.top, thread.frame) = (first, caller);
            return Err(exceptions::stack_overflow(thread));
        }
        let pc = *FRAGMENTS.lock().entry((method, bci)).or_insert_with(|| {
            let depth = method.with_body(|body| flow::stack_depths(body).map(|depths| depths[usize::from(bci)]));
            let fragment: std::result::Result<_, bytecode::CodeError> =
                depth.and_then(|depth| decode::fragment(method, &main, bci, depth.into()));
            fragment.expect("a method that was compiled can be decoded") as usize
        });
        let kind = if position == 0 { kind } else { FrameKind::Interpreted };
        let pc = if position + 1 < activations.len() { pc | HAS_CALLED } else { pc };
        // SAFETY: the frame lies within the stack.
        let registers = unsafe {
            frame.write(Frame { previous: thread.frame, pc, kind, method: Some(method), locked });
            std::slice::from_raw_parts_mut(Frame::slots(frame), (main.frame_size as usize - size_of::<Frame>()) / 8)
        };
        registers.fill(0);
        let (variables, operands) = registers.split_at_mut(main.stack_start.into());
        variables
            .iter_mut()
            .zip(locals)
            .chain(operands.iter_mut().zip(stack))
            .for_each(|(register, &bits)| *register = bits);
        thread.frame = frame;
    }
    Ok(())
}
