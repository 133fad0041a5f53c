//! Instructions in normal form: short and wide encodings folded together, and branch targets absolute.

use crate::Kind;

/// One instruction. A lone `u16` is a pool index, except in `Ret`; a `u32` is a bytecode index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction<'a> {
    Nop,
    Null,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// `ldc` and `ldc_w`.
    Ldc(u16),
    /// `ldc2_w`.
    Ldc2(u16),
    Load(Kind, u16),
    /// With `Reference`, this may also store a return address.
    Store(Kind, u16),
    /// `iinc`: the local and the amount.
    Increment(u16, i16),
    /// `Byte` stands for arrays of booleans too.
    ArrayLoad(Kind),
    ArrayStore(Kind),
    Stack(StackOp),
    /// The right operand of a shift is an `Int`, whatever the kind.
    Binary(BinaryOp, Kind),
    Negate(Kind),
    /// From the first kind to the second, which may be `Byte`, `Char` or `Short`.
    Convert(Kind, Kind),
    /// `lcmp`, `fcmp<op>` and `dcmp<op>`, with the result (1 or -1) if an operand is NaN.
    Compare(Kind, i32),
    /// Compares an `Int` with zero.
    If(Condition, u32),
    /// Compares two `Int`s.
    IfCompare(Condition, u32),
    /// Compares a reference with null, by `Eq` or `Ne`.
    IfNull(Condition, u32),
    /// Compares two references, by `Eq` or `Ne`.
    IfSame(Condition, u32),
    Goto(u32),
    Jsr(u32),
    /// Returns to the address in a local.
    Ret(u16),
    Switch(Switch<'a>),
    /// The kind is `Void` for `return`.
    Return(Kind),
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke(InvokeKind, u16),
    InvokeDynamic(u16),
    New(u16),
    /// `newarray`, by element kind.
    NewArray(Kind),
    /// `anewarray`, by element class.
    NewReferenceArray(u16),
    /// `multianewarray`: the array class, and how many lengths are on the stack.
    NewMultiArray(u16, u8),
    ArrayLength,
    Throw,
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

impl Instruction<'_> {
    /// Whether the next instruction can run directly after this one. It does not after `Jsr`.
    #[inline]
    pub fn falls_through(&self) -> bool {
        use Instruction::*;
        !matches!(self, Goto(_) | Jsr(_) | Ret(_) | Switch(_) | Return(_) | Throw)
    }

    /// Calls `visit` with each of [`Instruction::targets`], which costs nothing where the instruction is known.
    #[inline(always)]
    pub fn try_each_target<E>(self, mut visit: impl FnMut(u32) -> Result<(), E>) -> Result<(), E> {
        use Instruction::*;
        match self {
            If(_, to) | IfCompare(_, to) | IfNull(_, to) | IfSame(_, to) | Goto(to) | Jsr(to) => visit(to),
            Switch(switch) => Switch(switch).targets().try_for_each(visit),
            _ => Ok(()),
        }
    }

    /// Every bytecode index that the instruction names as a target.
    pub fn targets(&self) -> impl Iterator<Item = u32> {
        use Instruction::*;
        let (single, switch) = match *self {
            If(_, to) | IfCompare(_, to) | IfNull(_, to) | IfSame(_, to) | Goto(to) | Jsr(to) => (Some(to), None),
            Switch(switch) => (Some(switch.default), Some(switch)),
            _ => (None, None),
        };
        single.into_iter().chain(switch.into_iter().flat_map(|switch| switch.cases()).map(|(_, target)| target))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StackOp {
    Pop,
    Pop2,
    Dup,
    DupX1,
    DupX2,
    Dup2,
    Dup2X1,
    Dup2X2,
    Swap,
}

impl StackOp {
    /// How many slots are popped, and which of those (0 is the deepest) are pushed back, in order.
    pub const fn shuffle(self) -> (usize, &'static [usize]) {
        match self {
            StackOp::Pop => (1, &[]),
            StackOp::Pop2 => (2, &[]),
            StackOp::Dup => (1, &[0, 0]),
            StackOp::DupX1 => (2, &[1, 0, 1]),
            StackOp::DupX2 => (3, &[2, 0, 1, 2]),
            StackOp::Dup2 => (2, &[0, 1, 0, 1]),
            StackOp::Dup2X1 => (3, &[1, 2, 0, 1, 2]),
            StackOp::Dup2X2 => (4, &[2, 3, 0, 1, 2, 3]),
            StackOp::Swap => (2, &[1, 0]),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    pub const fn is_shift(self) -> bool {
        matches!(self, BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Ushr)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
}

/// A view of a `tableswitch` or `lookupswitch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch<'a> {
    pub default: u32,
    /// The first key of a `tableswitch`, whose keys are consecutive; `None` for a `lookupswitch`.
    pub low: Option<i32>,
    pub(super) bci: u32,
    pub(super) words: &'a [[u8; 4]],
}

impl<'a> Switch<'a> {
    /// The pairs of key and target.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, u32)> + Clone + use<'a> {
        let Switch { low, bci, words, .. } = self;
        let word = move |index: usize| i32::from_be_bytes(words[index]);
        let count = if low.is_some() { words.len() } else { words.len() / 2 };
        (0..count).map(move |case| {
            let (key, offset) = match low {
                Some(low) => (low.wrapping_add(case as i32), word(case)),
                None => (word(2 * case), word(2 * case + 1)),
            };
            (key, bci.wrapping_add_signed(offset))
        })
    }
}
