//! Control flow and data flow of one method: what an interpreter, a collector and a compiler need to know of it.
//!
//! Each analysis is made apart, so that a user pays only for what it asks: [`stack_depths`] is one quick pass,
//! [`Graph`] has the basic blocks, [`Frames`] what each slot holds, and [`Liveness`] which locals will be read.
//! None panics on code that would not verify, but only verified code is sure to get a meaningful answer.

mod effect;
mod frames;
mod graph;
mod liveness;

pub use effect::{Effect, effect};
pub(crate) use frames::CONTEXT_BUDGET;
pub use frames::{Frame, Frames, Slot};
pub use graph::{Block, Graph};
pub use liveness::{Liveness, LocalSet};

use crate::bytecode::{CodeError, Instruction, decode};
use crate::{Constant, ConstantPool, Handler, Kind};

/// What the analyses ask of a constant pool.
pub trait Pool {
    /// The descriptor of a `Field`, `Method`, `InterfaceMethod` or `InvokeDynamic` entry.
    fn descriptor(&self, index: u16) -> Option<&[u8]>;
    /// The kind of value that `ldc` makes of an entry.
    fn constant_kind(&self, index: u16) -> Option<Kind>;
}

impl Pool for ConstantPool<'_> {
    fn descriptor(&self, index: u16) -> Option<&[u8]> {
        match self.get(index) {
            Constant::Field { name_and_type, .. }
            | Constant::Method { name_and_type, .. }
            | Constant::InterfaceMethod { name_and_type, .. }
            | Constant::Dynamic { name_and_type, .. }
            | Constant::InvokeDynamic { name_and_type, .. } => Some(self.name_and_type(name_and_type).ok()?.1),
            _ => None,
        }
    }

    fn constant_kind(&self, index: u16) -> Option<Kind> {
        Some(match self.get(index) {
            Constant::Integer(_) => Kind::Int,
            Constant::Float(_) => Kind::Float,
            Constant::Long(_) => Kind::Long,
            Constant::Double(_) => Kind::Double,
            Constant::Class { .. }
            | Constant::String { .. }
            | Constant::MethodHandle { .. }
            | Constant::MethodType { .. } => Kind::Reference,
            Constant::Dynamic { .. } => Kind::of(self.descriptor(index)?),
            _ => return None,
        })
    }
}

/// The method to analyse.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub code: &'a [u8],
    pub handlers: &'a [Handler],
    pub max_locals: u16,
    pub max_stack: u16,
    /// The kinds of the arguments, the receiver's included.
    pub arguments: &'a [Kind],
    pub pool: &'a dyn Pool,
}

/// The depth that [`stack_depths`] gives to dead code and to the middle of an instruction.
pub const UNREACHED: u16 = u16::MAX;

/// For each bytecode index, how many slots are on the operand stack before that instruction.
///
/// The instruction after a `jsr` has the depth with which the subroutine returns.
pub fn stack_depths(body: &Body<'_>) -> Result<Vec<u16>, CodeError> {
    let mut depths = vec![UNREACHED; body.code.len()];
    let mut pending = vec![(0, 0)];
    let mut waiting: Vec<&Handler> = body.handlers.iter().collect();
    while let Some((mut bci, mut depth)) = pending.pop().or_else(|| {
        // A handler is live once something that it covers is.
        let reached = |covered: &[u16]| covered.iter().any(|&depth| depth != UNREACHED);
        let live = waiting.extract_if(.., |at| depths.get(at.start.into()..at.end.into()).is_some_and(reached));
        pending.extend(live.map(|handler| (handler.handler.into(), 1)));
        pending.pop()
    }) {
        loop {
            let fail = |reason| CodeError { bci, reason };
            let Some(known) = depths.get_mut(bci as usize) else {
                return Err(fail(FALLS_OFF));
            };
            match std::mem::replace(known, depth) {
                UNREACHED => {}
                earlier if earlier == depth => break,
                _ => return Err(fail(INCONSISTENT_DEPTH)),
            }
            let (instruction, next) = decode(body.code, bci)?;
            if let Instruction::Jsr(_) = instruction {
                return Ok(Frames::new(body, &Graph::new(body)?)?.depths(body));
            }
            let Effect { pops, pushes, .. } = effect(&instruction, body.pool).ok_or(fail(BAD_CONSTANT))?;
            let rest = depth.checked_sub(pops).ok_or(fail(UNDERFLOW))?;
            depth = rest.checked_add(pushes).filter(|&depth| depth <= body.max_stack).ok_or(fail(OVERFLOW))?;
            instruction.try_each_target(|target| {
                pending.push((target, depth));
                Ok(())
            })?;
            if !instruction.falls_through() {
                break;
            }
            bci = next;
        }
    }
    Ok(depths)
}

const FALLS_OFF: &str = "Control flow falls through code end";
const INCONSISTENT_DEPTH: &str = "Inconsistent stack height";
const BAD_CONSTANT: &str = "Illegal type at constant pool entry";
const UNDERFLOW: &str = "Operand stack underflow";
const OVERFLOW: &str = "Operand stack overflow";
const BAD_LOCAL: &str = "Illegal local variable number";
