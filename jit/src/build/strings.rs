//! Intrinsics on the contents of arrays and strings: the checks are compiled code, and the loop is a routine.

use carafe_classfile::Kind;

use super::intrinsics::Others;
use super::{Builder, Step};
use crate::intrinsic::Text;
use crate::ir::{Access, Binary, Check, Condition, Op, Place, Ty, Unary, Value};
use crate::runtime::{ObjectLayout, Routine};

/// Part of an array, counted in units of `unit` bytes.
#[derive(Clone, Copy)]
struct Range {
    array: Value,
    start: Value,
    unit: u32,
}

impl Builder<'_> {
    /// The kind of the elements of an array of primitives.
    pub(super) fn primitive_elements(&self, array: Value) -> Option<Kind> {
        let component = self.vm.class(self.type_of(array).class?).component?;
        Some(self.vm.class(component).kind).filter(|&kind| kind != Kind::Reference)
    }

    fn scaled(&mut self, count: Value, unit: u32) -> Value {
        let (count, shift) = (self.unary(Unary::ZeroExtend, Ty::Long, count), self.graph.int(unit.ilog2() as i32));
        self.binary(Binary::Shl, count, shift)
    }

    /// Goes on if the array, whose elements have `element` bytes, has `count` units from the range's start.
    fn require_range(&mut self, range: Range, element: u32, count: Value, others: &mut Others) -> Step {
        self.expect_nonzero(range.array, others)?;
        let (length, shift) = (self.length(range.array), self.graph.int((range.unit / element).ilog2() as i32));
        let units = self.binary(Binary::Ushr, length, shift);
        let (units, start, count) = (self.scaled(units, 1), self.scaled(range.start, 1), self.scaled(count, 1));
        let end = self.binary(Binary::Add, start, count);
        self.expect(!Condition::new(Check::Below, units, end), others)
    }

    fn address(&mut self, range: Range) -> Value {
        let (bytes, first) =
            (self.scaled(range.start, range.unit), self.graph.long(ObjectLayout::elements(range.unit)));
        let offset = self.binary(Binary::Add, bytes, first);
        self.emit(Op::Address, Ty::Long, &[range.array, offset])
    }

    pub(super) fn array_copy(&mut self, args: &[Value], others: &mut Others) -> Step<Value> {
        let kind = self.primitive_elements(args[0]).filter(|&kind| self.primitive_elements(args[2]) == Some(kind));
        let Some(unit) = kind.map(Kind::bytes) else {
            let thread = self.emit(Op::Thread, Ty::Long, &[]);
            let done = self.emit(Op::Routine(Routine::ArrayCopy), Ty::Int, &[&[thread], args].concat());
            return self.expect_nonzero(done, others).map(|()| Value::NONE);
        };
        let [from, to] = [0, 2].map(|index| Range { array: args[index], start: args[index + 1], unit });
        self.require_range(from, unit, args[4], others)?;
        self.require_range(to, unit, args[4], others)?;
        let operands = [self.address(to), self.address(from), self.scaled(args[4], unit)];
        Ok(self.emit(Op::Routine(Routine::Move), Ty::Void, &operands))
    }

    pub(super) fn text_routine(&mut self, text: Text, args: &[Value], others: &mut Others) -> Step<Value> {
        let range = |index: usize, unit| Range { array: args[index], start: args[index + 1], unit };
        let char_in_bytes = Access::plain(Kind::Char, ObjectLayout::elements(1), Place::Elements(Kind::Byte));
        Ok(match text {
            // The library checks the index of these two itself.
            Text::GetChar => {
                self.expect_nonzero(args[0], others)?;
                self.load(char_in_bytes, args)
            }
            Text::PutChar => {
                self.expect_nonzero(args[0], others)?;
                self.emit(Op::Store(char_in_bytes), Ty::Void, args)
            }
            Text::Equals => self.equal_bytes(args[0], args[1], others)?,
            Text::Mismatch => {
                let count = self.scaled(args[4], 1);
                let bytes = self.binary(Binary::Shl, count, args[5]);
                let [a, b] = [0, 2].map(|index| self.emit(Op::Address, Ty::Long, &args[index..index + 2]));
                let index = self.emit(Op::Routine(Routine::Mismatch), Ty::Long, &[a, b, bytes]);
                let index = self.binary(Binary::Shr, index, args[5]);
                self.unary(Unary::Convert, Ty::Int, index)
            }
            Text::Hash => {
                self.expect_nonzero(args[0], others)?;
                self.emit(Op::Routine(Routine::Hash), Ty::Int, args)
            }
            Text::CountPositives => {
                self.require_range(range(0, 1), 1, args[2], others)?;
                let operands = [self.address(range(0, 1)), args[2]];
                self.emit(Op::Routine(Routine::CountPositives), Ty::Int, &operands)
            }
            Text::IndexOfByte => {
                let (whole, limit) = (Range { start: self.graph.int(0), ..range(0, 1) }, self.graph.int(256));
                self.require_range(whole, 1, args[3], others)?;
                self.expect(Condition::new(Check::Below, args[1], limit), others)?;
                self.expect(!Condition::new(Check::Below, args[3], args[2]), others)?;
                let operands = [self.address(whole), args[2], args[3], args[1]];
                self.emit(Op::Routine(Routine::IndexOfByte), Ty::Int, &operands)
            }
            Text::Inflate | Text::Compress(_) => {
                let [from, to] =
                    if text == Text::Inflate { [range(0, 1), range(2, 2)] } else { [range(0, 2), range(2, 1)] };
                for range in [from, to] {
                    let element = self.primitive_elements(range.array).map_or(1, Kind::bytes);
                    self.require_range(range, element, args[4], others)?;
                }
                let (from, to) = (self.address(from), self.address(to));
                match text {
                    Text::Compress(greatest) => {
                        let operands = [from, to, args[4], self.graph.int(greatest.into())];
                        self.emit(Op::Routine(Routine::Compress), Ty::Int, &operands)
                    }
                    _ => self.emit(Op::Routine(Routine::Inflate), Ty::Void, &[from, to, args[4]]),
                }
            }
        })
    }

    fn equal_bytes(&mut self, a: Value, b: Value, others: &mut Others) -> Step<Value> {
        self.expect_nonzero(a, others)?;
        self.expect_nonzero(b, others)?;
        let (length, zero, mut paths) = (self.length(a), self.graph.int(0), Vec::new());
        let same_length = Condition::new(Check::Equal, length, self.length(b));
        let outcome = self.require(same_length, 0.5, &mut paths).map(|()| {
            let [a, b] = [a, b].map(|array| self.address(Range { array, start: zero, unit: 1 }));
            let bytes = self.scaled(length, 1);
            let index = self.emit(Op::Routine(Routine::Mismatch), Ty::Long, &[a, b, bytes]);
            let none = Condition::new(Check::Less, index, self.graph.long(0));
            let equal = self.truth(none);
            self.push(equal);
        });
        paths.iter_mut().for_each(|path| path.frame.stack.push(zero));
        self.collect(outcome, &mut paths)?;
        self.join(paths).map(|()| self.pop())
    }
}
