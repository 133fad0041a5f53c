//! What each instruction does to the operand stack.

use super::Pool;
use crate::bytecode::{Instruction, InvokeKind};
use crate::{Kind, descriptor};

/// An instruction's use of the operand stack, in slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effect {
    pub pops: u16,
    pub pushes: u16,
    /// The stack kind of the value pushed. `Void` if there is none, and for `Jsr` and `Stack`.
    pub result: Kind,
}

/// The effect of `instruction`, or `None` if it names an unsuitable constant.
#[inline(always)]
pub fn effect(instruction: &Instruction<'_>, pool: &dyn Pool) -> Option<Effect> {
    use Instruction::*;
    let field = |index| pool.descriptor(index).map(Kind::of);
    let call = |index, receiver: bool| {
        let method = pool.descriptor(index)?;
        let slots = descriptor::parameter_slots(method) + u32::from(receiver);
        Some((u16::try_from(slots).ok()?, descriptor::result_kind(method)))
    };
    let (pops, result) = match *instruction {
        Nop | Increment(..) | Goto(_) | Ret(_) => (0, Kind::Void),
        Null | New(_) => (0, Kind::Reference),
        Int(_) => (0, Kind::Int),
        Long(_) => (0, Kind::Long),
        Float(_) => (0, Kind::Float),
        Double(_) => (0, Kind::Double),
        Ldc(index) | Ldc2(index) => (0, pool.constant_kind(index)?),
        Load(kind, _) => (0, kind),
        Store(kind, _) | Return(kind) => (kind.slots(), Kind::Void),
        ArrayLoad(kind) => (2, kind),
        ArrayStore(kind) => (2 + kind.slots(), Kind::Void),
        Stack(op) => {
            let (pops, pushed) = op.shuffle();
            return Some(Effect { pops: pops as u16, pushes: pushed.len() as u16, result: Kind::Void });
        }
        Jsr(_) => return Some(Effect { pops: 0, pushes: 1, result: Kind::Void }),
        Binary(op, kind) => (kind.slots() + if op.is_shift() { 1 } else { kind.slots() }, kind),
        Negate(kind) => (kind.slots(), kind),
        Convert(from, to) => (from.slots(), to),
        Compare(kind, _) => (2 * kind.slots(), Kind::Int),
        If(..) | IfNull(..) | Switch(_) | Throw | MonitorEnter | MonitorExit => (1, Kind::Void),
        IfCompare(..) | IfSame(..) => (2, Kind::Void),
        GetStatic(index) => (0, field(index)?),
        PutStatic(index) => (field(index)?.slots(), Kind::Void),
        GetField(index) => (1, field(index)?),
        PutField(index) => (1 + field(index)?.slots(), Kind::Void),
        Invoke(kind, index) => call(index, kind != InvokeKind::Static)?,
        InvokeDynamic(index) => call(index, false)?,
        NewArray(_) | NewReferenceArray(_) | CheckCast(_) => (1, Kind::Reference),
        NewMultiArray(_, dimensions) => (dimensions.into(), Kind::Reference),
        ArrayLength | InstanceOf(_) => (1, Kind::Int),
    };
    Some(Effect { pops, pushes: result.slots(), result: result.on_stack() })
}
