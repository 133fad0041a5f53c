//! The pre-decoded form of a method.

use crate::meta::{Class, Method, P, Slice};
use crate::runtime::frames::Frame;

/// What an [`Instr`] does. Unless a comment says otherwise, it computes register `d` from registers `a` and `b`; with `K`
/// in its name, from `a` and the constant `x`. A branch goes to the instruction at the address `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
#[rustfmt::skip]
pub enum Op {
    /// Has the bytecode at `bci` resolved, and this instruction rewritten or carried out, by `link`.
    Link,
    /// Shows the archive's recorder the loop or array access that follows.
    Observe,
    Move,
    /// The constant's high half is in `a` and `b`, and its low half in `x`.
    Const,
    IAdd, ISub, IMul, IDiv, IRem, IShl, IShr, IUshr, IAnd, IOr, IXor,
    LAdd, LSub, LMul, LDiv, LRem, LShl, LShr, LUshr, LAnd, LOr, LXor,
    FAdd, FSub, FMul, FDiv, FRem,
    DAdd, DSub, DMul, DDiv, DRem,
    IAddK, IMulK, IShlK, IShrK, IUshrK, IAndK,
    INeg, LNeg, FNeg, DNeg,
    I2L, I2F, I2D, L2I, L2F, L2D, F2I, F2L, F2D, D2I, D2L, D2F, I2B, I2C, I2S,
    /// `x` is the result for NaN.
    LCmp, FCmp, DCmp,
    IfEq, IfNe, IfLt, IfGe, IfGt, IfLe,
    /// `b` is a signed constant.
    IfEqK, IfNeK, IfLtK, IfGeK, IfGtK, IfLeK,
    Goto,
    /// Stands where a backward branch lands, to count and to poll. `a` is the depth of the operand stack.
    Loop,
    /// `x` is the address of a [`Switch`].
    Switch,
    /// Goes to the bytecode index in `a`.
    Ret,
    Return,
    /// Locks and unlocks for a synchronized method.
    Lock, Unlock,
    /// Keeps a constructor's stores before those that publish the object.
    Fence,
    /// The field at offset `x` of `a`, to or from `d`.
    GetByte, GetChar, GetShort, Get32, Get64, Put8, Put16, Put32, Put64, PutRef,
    /// The variable at the address `x`, to or from `d`.
    GetStatic32, GetStatic64, PutStatic32,
    /// The field whose address is `x`, whatever its kind and flags.
    GetAny, PutAny,
    /// Element `b` of `a`, to or from `d`.
    LoadByte, LoadChar, LoadShort, Load32, Load64, Store8, Store16, Store32, Store64, StoreRef,
    /// `x` is the class.
    New, NewArray, CheckCast, InstanceOf,
    ArrayLength, Throw, MonitorEnter, MonitorExit,
    /// A call takes two instructions. It passes `b` slots, of which the first is `a`. If there are no more than
    /// [`Instr::LISTED`], the second instruction is a list of their registers; otherwise they are consecutive.
    /// Since `a` has the first register, the list begins with the call's `CallShape` instead, once that is linked.
    /// Here `x` is the callee's slot.
    CallStatic, CallDirect,
    /// `x` is the offset in the class of the vtable entry.
    CallVirtual,
    /// `x` is the address of an [`InterfaceCall`].
    CallInterface,
    /// `x` is the address of a `Link`. The first checks the receiver.
    CallHandle, CallDynamic,
}

/// One instruction.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub struct Instr {
    pub op: Op,
    pub d: u16,
    pub a: u16,
    pub b: u16,
    pub x: u32,
    /// The bytecode that it came from.
    pub bci: u16,
    /// A bit for each slot of the operand stack whose register doesn't hold its value, which is still in another.
    pub pending: u16,
}

impl Instr {
    /// How many registers fit in the second half of a call.
    pub const LISTED: usize = 8;
}

/// The operands of an interface call.
#[repr(C)]
pub struct InterfaceCall {
    pub method: P<Method>,
    /// The interface that the instruction names.
    pub referenced: P<Class>,
}

/// The operands of a switch.
#[repr(C)]
pub struct Switch {
    /// Each key, in ascending order, and the address to go to.
    pub cases: Slice<(i32, u32)>,
    pub default: u32,
}

impl Switch {
    #[inline]
    pub fn target(&self, key: i32) -> u32 {
        let guess = self.cases.first().and_then(|&(low, _)| self.cases.get(key.wrapping_sub(low) as u32 as usize));
        match guess {
            Some(&(found, target)) if found == key => target,
            _ => self.cases.binary_search_by_key(&key, |&(key, _)| key).map_or(self.default, |at| self.cases[at].1),
        }
    }
}

/// A method's instructions follow this.
#[repr(C, align(16))]
pub struct Decoded {
    /// The bytes that a frame takes, with its record.
    pub frame_size: u32,
    /// The same; but for a method that a native stands in for, more than any stack has, so that no call enters it directly.
    pub direct_size: u32,
    /// Each bytecode index that a branch or handler leads to, in ascending order, and the address of its instruction.
    pub labels: Slice<(u16, u32)>,
    /// The register of the operand stack's first slot.
    pub stack_start: u16,
}

impl Decoded {
    /// The first instruction.
    #[inline]
    pub fn entry(&self) -> *const Instr {
        std::ptr::from_ref(self).wrapping_add(1).cast()
    }

    /// The instruction for the bytecode index of a label. There, every slot of the stack is in its own register.
    pub fn label(&self, bci: u16) -> Option<*const Instr> {
        let at = self.labels.binary_search_by_key(&bci, |&(bci, _)| bci).ok()?;
        Some(self.labels[at].1 as usize as *const Instr)
    }
}

/// Marks the `pc` of a frame whose call has passed its arguments on. They are the callee's to keep or drop, or a walk along
/// a lazy list would keep the list's head.
pub const HAS_CALLED: usize = 1 << 32;

/// The instruction that an interpreted frame is at.
#[inline]
pub fn current(frame: &Frame) -> &'static Instr {
    P::<Instr>::at(frame.pc as u32).get()
}

/// The bytecode index that an interpreted frame is at.
pub fn bci_of(frame: &Frame) -> u16 {
    current(frame).bci
}
