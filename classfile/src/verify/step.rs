//! The type rule of each instruction (JVMS 4.10.1.9), apart from where it branches.

use super::frame::BAD_OPERAND;
use super::types::Type;
use super::{Hierarchy, Mode, Verdict, Verifier, require};
use crate::Kind;
use crate::bytecode::Instruction;

impl<H: Hierarchy> Verifier<'_, '_, H> {
    /// Makes the frame that after `instruction`, which is followed by the one at `next`.
    #[inline(always)]
    pub(super) fn step(&mut self, instruction: &Instruction<'_>, next: u32) -> Verdict {
        use Instruction::*;
        let pushed = match *instruction {
            Nop | Goto(_) => return Ok(()),
            Null => Type::NULL,
            Int(_) => Type::INT,
            Long(_) => Type::LONG,
            Float(_) => Type::FLOAT,
            Double(_) => Type::DOUBLE,
            Ldc(index) => self.constant(index, false)?,
            Ldc2(index) => self.constant(index, true)?,
            Load(kind, local) => self.load(kind, local)?,
            Store(Kind::Reference, local) => {
                let is_address = self.frame.stack.last().is_some_and(|top| top.address().is_some());
                let stored = if is_address { self.pop_slot()? } else { self.pop_reference()? };
                return self.store(local, stored);
            }
            Store(kind, local) => return self.pop(Type::primitive(kind)).and_then(|stored| self.store(local, stored)),
            Increment(local, _) => return self.load(Kind::Int, local).map(drop),
            ArrayLoad(kind) => self.pop_element(kind)?,
            ArrayStore(kind) => return self.pop_kind(kind).and_then(|()| self.pop_element(kind).map(drop)),
            Stack(op) => return self.shuffle(op),
            Binary(op, kind) => {
                self.pop_kind(if op.is_shift() { Kind::Int } else { kind })?;
                self.pop(Type::primitive(kind))?
            }
            Negate(kind) => self.pop(Type::primitive(kind))?,
            Convert(from, to) => self.pop_kind(from).map(|()| Type::primitive(to))?,
            Compare(kind, _) => self.pop_kind(kind).and_then(|()| self.pop_kind(kind)).map(|()| Type::INT)?,
            If(..) => return self.pop_kind(Kind::Int),
            IfCompare(..) => return self.pop_kind(Kind::Int).and_then(|()| self.pop_kind(Kind::Int)),
            IfNull(..) | MonitorEnter | MonitorExit => return self.pop_reference().map(drop),
            IfSame(..) => return self.pop_reference().and_then(|_| self.pop_reference().map(drop)),
            Jsr(_) => require(self.mode == Mode::Inference, "Bad instruction").map(|()| Type::return_address(next))?,
            Ret(_) => return require(self.mode == Mode::Inference, "Bad instruction"),
            Switch(switch) => {
                require(switch.cases().is_sorted_by(|a, b| a.0 < b.0), "Bad lookupswitch instruction")?;
                return self.pop_kind(Kind::Int);
            }
            Return(kind) => return self.leave(kind),
            GetStatic(index) => self.field(index)?.1,
            PutStatic(index) => return self.field(index).and_then(|(_, value)| self.pop(value).map(drop)),
            GetField(index) => self.get_field(index)?,
            PutField(index) => return self.put_field(index),
            Invoke(kind, index) => return self.invoke(kind, index),
            InvokeDynamic(index) => return self.invoke_dynamic(index),
            New(index) => {
                require(self.types.of_class(index)?.dimensions() == 0, "Illegal new instruction")?;
                // An object left over from an earlier pass must not be initialised along with this one.
                let fresh = Type::uninitialized(self.bci as u16);
                require(!self.frame.stack.contains(&fresh), "Uninitialized object exists on backwards branch")?;
                self.frame.replace(fresh, Type::TOP);
                fresh
            }
            NewArray(kind) => self.pop_kind(Kind::Int).map(|()| Type::primitives(1, kind))?,
            NewReferenceArray(index) => {
                let element = self.types.of_class(index)?;
                require(
                    element.dimensions() < u8::MAX,
                    "Illegal anewarray instruction, array has more than 255 dimensions",
                )?;
                self.pop_kind(Kind::Int)?;
                element.with_dimensions(element.dimensions() + 1)
            }
            NewMultiArray(index, dimensions) => {
                let array = self.types.of_class(index)?;
                require(
                    (1..=array.dimensions()).contains(&dimensions),
                    "Illegal dimension in multianewarray instruction",
                )?;
                (0..dimensions).try_for_each(|_| self.pop_kind(Kind::Int))?;
                array
            }
            ArrayLength => match self.pop_slot()? {
                array if array == Type::NULL || array.dimensions() > 0 => Type::INT,
                other => return self.mismatch("Bad type on operand stack in arraylength", other, "array type"),
            },
            Throw => {
                let throwable = self.types.named(b"java/lang/Throwable");
                return self.pop(throwable).map(drop);
            }
            CheckCast(index) => self.pop_kind(Kind::Reference).and_then(|()| self.types.of_class(index))?,
            InstanceOf(index) => {
                self.types.of_class(index)?;
                self.pop_kind(Kind::Reference).map(|()| Type::INT)?
            }
        };
        self.push(pushed)
    }

    /// Pops an index and an array of `kind`, and gives the type of its elements.
    fn pop_element(&mut self, kind: Kind) -> Verdict<Type> {
        self.pop_kind(Kind::Int)?;
        match (self.pop_slot()?, kind) {
            (Type::NULL, Kind::Reference) => Ok(Type::NULL),
            (array, Kind::Reference) if array.reference_dimensions() > 0 => {
                Ok(array.with_dimensions(array.dimensions() - 1))
            }
            (Type::NULL, _) => Ok(Type::primitive(kind)),
            (array, Kind::Byte) if array == Type::primitives(1, Kind::Boolean) => Ok(Type::INT),
            (array, _) if array == Type::primitives(1, kind) => Ok(Type::primitive(kind)),
            (other, _) => self.mismatch(BAD_OPERAND, other, &format!("an array of {}", kind.name())),
        }
    }

    fn leave(&mut self, kind: Kind) -> Verdict {
        match (self.result, kind) {
            (None, Kind::Void) => {
                require(!self.frame.constructing, "Constructor must call super() or this() before return")
            }
            (None, _) => super::reject("Method does not expect a return value"),
            (Some(_), Kind::Void) => super::reject("Method expects a return value"),
            (Some(result), _) => {
                let found =
                    if kind == Kind::Reference { self.pop_reference()? } else { self.pop(Type::primitive(kind))? };
                self.assign(found, result, "Bad return type")
            }
        }
    }
}
