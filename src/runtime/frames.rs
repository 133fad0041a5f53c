//! The chain of frame records, through which a thread's Java stack is walked.

use std::fmt;
use std::ops::ControlFlow;

use carafe_classfile::Kind;
use carafe_heap::Ref;

use crate::meta::{Method, P};
use crate::thread::Thread;
use crate::{interp, tier};

/// What a [`Frame`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum FrameKind {
    /// An interpreted method that returns to the interpreted frame before it.
    Interpreted,
    /// An interpreted method that returns to Rust.
    Outermost,
    /// A native method. Its arguments follow.
    Native,
    /// The arguments of a method that has not been entered yet.
    Arguments,
    /// A call out of compiled code. The record lies on the native stack, and `tier` gives its fields their meaning.
    Exit,
}

/// A frame record. On the interpreter's stack, its slots follow it.
#[repr(C)]
pub struct Frame {
    pub previous: *mut Frame,
    /// In an interpreted frame, the current `interp::Instr`, and a mark of the interpreter's above its 32 bits.
    pub pc: usize,
    pub kind: FrameKind,
    pub method: Option<P<Method>>,
    /// The object that a synchronized method has locked. The wrapper of a static native keeps its class here.
    pub locked: Ref,
}

impl Frame {
    /// The slots of a frame on the interpreter's stack.
    #[inline]
    pub fn slots(frame: *mut Frame) -> *mut u64 {
        frame.wrapping_add(1).cast()
    }
}

/// The stack that holds interpreted and native frames. It grows upwards.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Stack {
    /// Where the next frame goes.
    pub top: usize,
    /// The address that `top` may not pass. [`Stack::SLACK`] bytes beyond it are usable too.
    pub limit: usize,
    pub base: usize,
}

impl Stack {
    /// Room for a record and the longest argument list, which are written before the limit is checked.
    pub const SLACK: usize = size_of::<Frame>() + 258 * 8;
}

/// One activation of a Java method.
#[derive(Clone, Copy)]
pub struct JavaFrame {
    pub method: P<Method>,
    /// Zero in a native method.
    pub bci: u16,
}

impl fmt::Display for JavaFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.method.holder, self.method.name)?;
        self.method.line_at(self.bci).map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// The records from `newest` to the oldest. Their thread must be the current one, or stopped.
pub fn records(newest: *mut Frame) -> impl Iterator<Item = &'static mut Frame> {
    let mut next = newest;
    std::iter::from_fn(move || {
        // SAFETY: a record is unlinked before it ends, and its thread isn't running elsewhere.
        let frame = unsafe { next.as_mut() }?;
        next = frame.previous;
        Some(frame)
    })
}

/// Visits the activations of `thread`, newest first, hidden and inlined ones included, until `visit` breaks.
pub fn walk<B>(thread: &Thread, mut visit: impl FnMut(JavaFrame) -> ControlFlow<B>) -> Option<B> {
    let mut outcome = None;
    let _ = walk_from(thread.frame, &mut |frame| visit(frame).map_break(|value| outcome = Some(value)));
    outcome
}

/// As [`walk`], for the chain that begins at `newest`.
pub fn walk_from(newest: *mut Frame, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
    records(newest).try_for_each(|frame| match (frame.kind, frame.method) {
        (FrameKind::Exit, _) => tier::walk_frames(frame, visit),
        (FrameKind::Native, Some(method)) => visit(JavaFrame { method, bci: 0 }),
        (FrameKind::Interpreted | FrameKind::Outermost, Some(method)) => {
            visit(JavaFrame { method, bci: interp::bci_of(frame) })
        }
        _ => ControlFlow::Continue(()),
    })
}

/// Visits every reference slot, null or not, of the chain that begins at `newest`.
pub fn visit_roots(newest: *mut Frame, visit: &mut dyn FnMut(*mut Ref)) {
    for frame in records(newest) {
        let (FrameKind::Interpreted | FrameKind::Outermost | FrameKind::Native | FrameKind::Arguments, Some(method)) =
            (frame.kind, frame.method)
        else {
            tier::visit_roots(frame, visit);
            continue;
        };
        visit(&raw mut frame.locked);
        if matches!(frame.kind, FrameKind::Interpreted | FrameKind::Outermost) {
            interp::visit_roots(frame, method, visit);
        } else {
            let slots = Frame::slots(frame);
            let references = argument_slots(method).filter(|&(kind, _)| kind == Kind::Reference);
            references.for_each(|(_, slot)| visit(slots.wrapping_add(slot).cast()));
        }
    }
}

/// The kind of each of a method's arguments, and the slot that holds it.
#[inline]
pub fn argument_slots(method: P<Method>) -> impl Iterator<Item = (Kind, usize)> {
    method.arguments.all().iter().scan(0, |next, &kind| {
        let slot = *next;
        *next += usize::from(kind.slots());
        Some((kind, slot))
    })
}
