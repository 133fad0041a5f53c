//! The accessors of `Unsafe`. A reference in a register is an address, so a null base needs no case of its own.

use carafe_classfile::Kind;

use super::Builder;
use crate::ir::{Access, Atomic, Check, Condition, Op, Order, Place, Ty, Value};
use crate::vm::FieldInfo;

impl Builder<'_> {
    /// The field that a plain access names, as those of method handles and variable handles do.
    fn named_field(&self, kind: Kind, order: Order, base: Value, offset: Value) -> Option<FieldInfo> {
        let known = self.type_of(base);
        let offset =
            u32::try_from(self.graph.bits(offset)?).ok().filter(|_| order == Order::Plain && known.non_null)?;
        let mut fields = self.vm.instance_fields(known.class?).into_iter();
        fields.find(|field| (field.offset, field.kind) == (offset, kind) && !field.is_volatile)
    }

    pub(super) fn unsafe_get(&mut self, kind: Kind, order: Order, base: Value, offset: Value) -> Value {
        if let Some(field) = self.named_field(kind, order, base, offset) {
            return self.read_field(Some(base), &field);
        }
        let value = self.load(Access { kind, offset: 0, place: Place::Any, order }, &[base, offset]);
        if kind != Kind::Boolean {
            return value;
        }
        let is_false = self.is_zero(value);
        self.truth(!is_false)
    }

    /// The operands are the base, the offset and the value.
    pub(super) fn unsafe_put(&mut self, kind: Kind, order: Order, operands: &[Value]) -> Value {
        match self.named_field(kind, order, operands[0], operands[1]) {
            Some(field) => self.write_field(Some(operands[0]), &field, operands[2]),
            None => {
                let place = match self.primitive_elements(operands[0]) {
                    Some(_) if self.type_of(operands[0]).non_null => Place::Arrays,
                    _ if self.graph.bits(operands[0]).is_some() && self.is_scoped() => Place::Native,
                    _ => Place::Any,
                };
                self.emit(Op::Store(Access { kind, offset: 0, place, order }), Ty::Void, operands);
            }
        }
        Value::NONE
    }

    /// The operands are the base, the offset, and the expected and new values.
    pub(super) fn compare_and_set(&mut self, kind: Kind, operands: &[Value]) -> Value {
        let old = self.emit(Op::Atomic(Atomic::Exchange, kind), Ty::of(kind), operands);
        self.truth(Condition::new(Check::Equal, old, operands[2]))
    }
}
