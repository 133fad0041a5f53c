//! The one decoder of bytecode (JVMS 6), shared by the interpreter, the compiler and the verifier.

mod instruction;
pub mod opcode;

pub use instruction::{BinaryOp, Condition, Instruction, InvokeKind, StackOp, Switch};

use crate::Kind;
use crate::reader::Reader;

/// Code that can't be decoded or analysed. It becomes a `VerifyError`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason} at offset {bci}")]
pub struct CodeError {
    pub bci: u32,
    pub reason: &'static str,
}

/// Why an instruction can't be decoded.
struct Malformed(&'static str);

impl From<crate::Error> for Malformed {
    fn from(_: crate::Error) -> Malformed {
        Malformed("Instruction runs past the end of the code")
    }
}

/// The instruction at `bci`, and the index of the next. Its targets lie within the code.
#[inline(always)]
pub fn decode(code: &[u8], bci: u32) -> Result<(Instruction<'_>, u32), CodeError> {
    let mut decoder = Decoder { reader: Reader(code.get(bci as usize..).unwrap_or_default()), bci, length: code.len() };
    match decoder.instruction() {
        Ok(instruction) => Ok((instruction, (code.len() - decoder.reader.0.len()) as u32)),
        Err(Malformed(reason)) => Err(CodeError { bci, reason }),
    }
}

/// Each instruction with its index, in order, up to and including the first error.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = Result<(u32, Instruction<'_>), CodeError>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let bci = std::mem::replace(&mut next, u32::MAX);
        ((bci as usize) < code.len()).then(|| {
            let instruction;
            (instruction, next) = decode(code, bci)?;
            Ok((bci, instruction))
        })
    })
}

/// The order of kinds in every family of opcodes.
const KINDS: [Kind; 8] =
    [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference, Kind::Byte, Kind::Char, Kind::Short];
const CONDITIONS: [Condition; 6] =
    [Condition::Eq, Condition::Ne, Condition::Lt, Condition::Ge, Condition::Gt, Condition::Le];

#[derive(Clone, Copy)]
struct Decoder<'a> {
    reader: Reader<'a>,
    bci: u32,
    length: usize,
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    fn instruction(&mut self) -> Result<Instruction<'a>, Malformed> {
        use BinaryOp::*;
        use Instruction::*;
        use opcode::*;
        let op = self.reader.u8()?;
        let from = |first: u8| usize::from(op - first);
        Ok(match op {
            NOP => Nop,
            ACONST_NULL => Null,
            ICONST_M1..=ICONST_5 => Int(i32::from(op) - i32::from(ICONST_0)),
            LCONST_0..=LCONST_1 => Long((op - LCONST_0).into()),
            FCONST_0..=FCONST_2 => Float((op - FCONST_0).into()),
            DCONST_0..=DCONST_1 => Double((op - DCONST_0).into()),
            BIPUSH => Int((self.reader.u8()? as i8).into()),
            SIPUSH => Int((self.reader.u16()? as i16).into()),
            LDC => Ldc(self.reader.u8()?.into()),
            LDC_W => Ldc(self.reader.u16()?),
            LDC2_W => Ldc2(self.reader.u16()?),
            ILOAD..=ALOAD => Load(KINDS[from(ILOAD)], self.reader.u8()?.into()),
            ILOAD_0..=ALOAD_3 => Load(KINDS[from(ILOAD_0) / 4], from(ILOAD_0) as u16 % 4),
            IALOAD..=SALOAD => ArrayLoad(KINDS[from(IALOAD)]),
            ISTORE..=ASTORE => Store(KINDS[from(ISTORE)], self.reader.u8()?.into()),
            ISTORE_0..=ASTORE_3 => Store(KINDS[from(ISTORE_0) / 4], from(ISTORE_0) as u16 % 4),
            IASTORE..=SASTORE => ArrayStore(KINDS[from(IASTORE)]),
            POP..=SWAP => {
                use StackOp::*;
                Stack([Pop, Pop2, Dup, DupX1, DupX2, Dup2, Dup2X1, Dup2X2, Swap][from(POP)])
            }
            IADD..=DREM => Binary([Add, Sub, Mul, Div, Rem][from(IADD) / 4], KINDS[from(IADD) % 4]),
            INEG..=DNEG => Negate(KINDS[from(INEG)]),
            ISHL..=LXOR => Binary([Shl, Shr, Ushr, And, Or, Xor][from(ISHL) / 2], KINDS[from(ISHL) % 2]),
            IINC => Increment(self.reader.u8()?.into(), (self.reader.u8()? as i8).into()),
            I2L..=D2F => {
                // Each of the four kinds converts to the other three, in order.
                let (source, other) = (from(I2L) / 3, from(I2L) % 3);
                Convert(KINDS[source], KINDS[other + usize::from(other >= source)])
            }
            I2B..=I2S => Convert(Kind::Int, [Kind::Byte, Kind::Char, Kind::Short][from(I2B)]),
            LCMP => Compare(Kind::Long, 1),
            FCMPL..=DCMPG => Compare([Kind::Float, Kind::Double][from(FCMPL) / 2], [-1, 1][from(FCMPL) % 2]),
            IFEQ..=IFLE => If(CONDITIONS[from(IFEQ)], self.near_target()?),
            IF_ICMPEQ..=IF_ICMPLE => IfCompare(CONDITIONS[from(IF_ICMPEQ)], self.near_target()?),
            IF_ACMPEQ..=IF_ACMPNE => IfSame(CONDITIONS[from(IF_ACMPEQ)], self.near_target()?),
            IFNULL..=IFNONNULL => IfNull(CONDITIONS[from(IFNULL)], self.near_target()?),
            GOTO => Goto(self.near_target()?),
            GOTO_W => Goto(self.far_target()?),
            JSR => Jsr(self.near_target()?),
            JSR_W => Jsr(self.far_target()?),
            RET => Ret(self.reader.u8()?.into()),
            TABLESWITCH | LOOKUPSWITCH => {
                let switch;
                (switch, self.reader) = self.switch(op == TABLESWITCH)?;
                Switch(switch)
            }
            IRETURN..=ARETURN => Return(KINDS[from(IRETURN)]),
            RETURN => Return(Kind::Void),
            GETSTATIC => GetStatic(self.reader.u16()?),
            PUTSTATIC => PutStatic(self.reader.u16()?),
            GETFIELD => GetField(self.reader.u16()?),
            PUTFIELD => PutField(self.reader.u16()?),
            INVOKEVIRTUAL => Invoke(InvokeKind::Virtual, self.reader.u16()?),
            INVOKESPECIAL => Invoke(InvokeKind::Special, self.reader.u16()?),
            INVOKESTATIC => Invoke(InvokeKind::Static, self.reader.u16()?),
            INVOKEINTERFACE => Invoke(InvokeKind::Interface, (self.reader.u32()? >> 16) as u16),
            INVOKEDYNAMIC => InvokeDynamic((self.reader.u32()? >> 16) as u16),
            NEW => New(self.reader.u16()?),
            NEWARRAY => {
                let code = self.reader.u8()?.wrapping_sub(Kind::Boolean as u8);
                NewArray(*Kind::PRIMITIVES.get(usize::from(code)).ok_or(Malformed("Illegal primitive array type"))?)
            }
            ANEWARRAY => NewReferenceArray(self.reader.u16()?),
            MULTIANEWARRAY => NewMultiArray(self.reader.u16()?, self.reader.u8()?),
            ARRAYLENGTH => ArrayLength,
            ATHROW => Throw,
            CHECKCAST => CheckCast(self.reader.u16()?),
            INSTANCEOF => InstanceOf(self.reader.u16()?),
            MONITORENTER => MonitorEnter,
            MONITOREXIT => MonitorExit,
            WIDE => match (self.reader.u8()?, self.reader.u16()?) {
                (op @ ILOAD..=ALOAD, local) => Load(KINDS[usize::from(op - ILOAD)], local),
                (op @ ISTORE..=ASTORE, local) => Store(KINDS[usize::from(op - ISTORE)], local),
                (IINC, local) => Increment(local, self.reader.u16()? as i16),
                (RET, local) => Ret(local),
                _ => return Err(Malformed("Bad wide instruction")),
            },
            _ => return Err(Malformed("Bad instruction")),
        })
    }

    #[inline]
    fn near_target(&mut self) -> Result<u32, Malformed> {
        let offset = self.reader.u16()? as i16;
        self.within(self.bci.wrapping_add_signed(offset.into()))
    }

    #[inline]
    fn far_target(&mut self) -> Result<u32, Malformed> {
        let offset = self.reader.u32()?;
        self.within(self.bci.wrapping_add(offset))
    }

    #[inline]
    fn within(&self, target: u32) -> Result<u32, Malformed> {
        if (target as usize) < self.length { Ok(target) } else { Err(Malformed("Illegal target of jump or branch")) }
    }

    /// Works on a copy of the decoder, so that the original can stay in registers.
    fn switch(mut self, is_table: bool) -> Result<(Switch<'a>, Reader<'a>), Malformed> {
        self.reader.take(3 - self.bci as usize % 4)?;
        let default = self.far_target()?;
        let first = self.reader.u32()? as i32;
        let (low, words) = if is_table {
            let high = self.reader.u32()? as i32;
            if first > high {
                return Err(Malformed("low must be less than or equal to high in tableswitch"));
            }
            (Some(first), high.abs_diff(first) as usize + 1)
        } else {
            (None, 2 * first as u32 as usize)
        };
        let switch = Switch { default, low, bci: self.bci, words: self.reader.take(4 * words)?.as_chunks().0 };
        switch.cases().try_for_each(|(_, target)| self.within(target).map(drop))?;
        Ok((switch, self.reader))
    }
}
