//! Constant folding and algebraic identities, for the builder and the passes alike.

use carafe_classfile::Kind;

use super::{Binary, Check, Condition, Graph, Node, Null, Op, Ty, Type, Unary, Value};
use crate::Vm;

impl Graph {
    /// An existing value that equals the pure operation.
    pub fn fold(&mut self, op: Op, ty: Ty, args: &[Value]) -> Option<Value> {
        match op {
            Op::Binary(binary) if matches!(ty, Ty::Int | Ty::Long) => self.fold_binary(binary, ty, args[0], args[1]),
            Op::Binary(binary) if ty == Ty::Double => {
                let [a, b] = [self.bits(args[0])?, self.bits(args[1])?].map(|bits| f64::from_bits(bits as u64));
                let result = match binary {
                    Binary::Add => a + b,
                    Binary::Sub => a - b,
                    Binary::Mul => a * b,
                    Binary::Div => a / b,
                    _ => return None,
                };
                Some(self.constant(ty, result.to_bits() as i64))
            }
            Op::Unary(unary) => self.fold_unary(unary, ty, args[0]),
            Op::Compare(_) if self[args[0]].ty == Ty::Long => {
                let order = self.bits(args[0])?.cmp(&self.bits(args[1])?);
                Some(self.int(order as i32))
            }
            Op::Select(_) => (args[2] == args[3]).then_some(args[2]),
            Op::ClassOf => self[args[0]].known.exact_class().map(|class| self.long(class.0)),
            Op::Length => matches!(self[args[0]].op, Op::NewArray(_)).then(|| self[args[0]].args[0]),
            _ => None,
        }
    }

    /// Puts an integer operation in its usual form: a constant comes last, is added rather than subtracted, and is
    /// combined with that of a like operation before it. A mask ignores a term that has none of its bits.
    pub fn normalize(&mut self, value: Value) {
        use Binary::*;
        let (Op::Binary(mut op), ty @ (Ty::Int | Ty::Long)) = (self[value].op, self[value].ty) else { return };
        let (mut a, mut b) = (self[value].args[0], self[value].args[1]);
        let commutes = matches!(op, Add | Mul | And | Or | Xor | Min | Max);
        if commutes && self.bits(a).is_some() {
            (a, b) = (b, a);
        } else if let (Sub, Some(bits)) = (op, self.bits(b)) {
            (op, b) = (Add, self.constant(ty, bits.wrapping_neg()));
        }
        if let (And, Some(mask @ 0..), Op::Binary(Add)) = (op, self.bits(b), self[a].op) {
            let terms = [self[a].args[0], self[a].args[1]];
            a = (0..2).find(|&index| mask >> self.low_zeros(terms[index]) == 0).map_or(a, |index| terms[1 - index]);
        }
        if matches!(op, Add | Mul | And | Or | Xor) && self[a].op == Op::Binary(op) && self.bits(b).is_some() {
            let (inner, constant) = (self[a].args[0], self[a].args[1]);
            (a, b) =
                self.bits(constant).and_then(|_| self.fold_binary(op, ty, constant, b)).map_or((a, b), |b| (inner, b));
        }
        (self[value].op, self[value].args) = (Op::Binary(op), [a, b][..].into());
    }

    /// How many of an integer's lowest bits are sure to be zero.
    fn low_zeros(&self, value: Value) -> u32 {
        let Node { op, args, .. } = &self[value];
        match (*op, args.get(1).and_then(|&operand| self.bits(operand))) {
            (Op::Binary(Binary::Shl), Some(shift)) => shift as u32 % 32,
            (Op::Binary(Binary::Mul), Some(factor)) => factor.trailing_zeros() % 32,
            _ => 0,
        }
    }

    fn fold_binary(&mut self, op: Binary, ty: Ty, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        let width = if ty == Ty::Long { 64 } else { 32 };
        let bits = match (op, self.bits(a), self.bits(b)) {
            (_, Some(x), Some(y)) => match op {
                Add => x.wrapping_add(y),
                Sub => x.wrapping_sub(y),
                Mul => x.wrapping_mul(y),
                Div if y != 0 => x.wrapping_div(y),
                Rem if y != 0 => x.wrapping_rem(y),
                Shl => x << (y & (width - 1)),
                Shr => x >> (y & (width - 1)),
                Ushr => ((x as u64 & u64::MAX >> (64 - width)) >> (y & (width - 1))) as i64,
                And => x & y,
                Or => x | y,
                Xor => x ^ y,
                Min => x.min(y),
                Max => x.max(y),
                _ => return None,
            },
            (Add | Sub | Or | Xor | Shl | Shr | Ushr, _, Some(0)) | (Mul | Div, _, Some(1)) => return Some(a),
            (Add | Or | Xor, Some(0), _) | (Mul, Some(1), _) => return Some(b),
            (Mul | And, _, Some(0)) | (Mul | And, Some(0), _) => 0,
            (And, _, Some(-1)) => return Some(a),
            (And, _, Some(mask)) if ty == Ty::Int && mask & (mask + 1) == 0 && self.lies_in(a, 0, mask) => {
                return Some(a);
            }
            (Sub | Xor, ..) if a == b => 0,
            (Sub, ..) if self[a].op == Op::Binary(Add) && self[a].args[1] == b => return Some(self[a].args[0]),
            (Sub, ..) if self[a].op == Op::Binary(Add) && self[a].args[0] == b => return Some(self[a].args[1]),
            (And | Or | Min | Max, ..) if a == b => return Some(a),
            _ => return None,
        };
        Some(self.constant(ty, bits))
    }

    fn fold_unary(&mut self, op: Unary, ty: Ty, a: Value) -> Option<Value> {
        let from = self[a].ty;
        let Some(x) = self.bits(a) else {
            return match (op, self[a].op) {
                (Unary::Narrow(kind), _) => self.lies_in(a, range_of(kind).0, range_of(kind).1).then_some(a),
                (Unary::Neg, Op::Unary(Unary::Neg)) | (Unary::Bits, Op::Unary(Unary::Bits)) => Some(self[a].args[0]),
                (Unary::Convert, Op::Unary(Unary::Convert | Unary::ZeroExtend))
                    if (from, ty) == (Ty::Long, Ty::Int) =>
                {
                    Some(self[a].args[0]).filter(|&source| self[source].ty == Ty::Int)
                }
                _ => None,
            };
        };
        let bits = match (op, from, ty) {
            (Unary::Neg, Ty::Int | Ty::Long, _) => x.wrapping_neg(),
            (Unary::Convert, Ty::Int | Ty::Long, Ty::Int | Ty::Long) | (Unary::Bits, ..) => x,
            (Unary::Convert, Ty::Int | Ty::Long, Ty::Double) => (x as f64).to_bits() as i64,
            (Unary::Convert, Ty::Int | Ty::Long, Ty::Float) => (x as f32).to_bits().into(),
            (Unary::ZeroExtend, ..) => (x as u32).into(),
            (Unary::LeadingZeros, Ty::Int, _) => (x as u32).leading_zeros().into(),
            (Unary::TrailingZeros, Ty::Int, _) => (x as u32).trailing_zeros().into(),
            (Unary::Narrow(Kind::Byte), ..) => (x as i8).into(),
            (Unary::Narrow(Kind::Short), ..) => (x as i16).into(),
            (Unary::Narrow(Kind::Char), ..) => (x as u16).into(),
            (Unary::Narrow(Kind::Boolean), ..) => x & 1,
            _ => return None,
        };
        Some(self.constant(ty, bits))
    }

    fn lies_in(&self, value: Value, low: i64, high: i64) -> bool {
        let range = self.range(value);
        low <= range.0 && range.1 <= high
    }

    /// The least and the greatest value that an `Int` can have, by its definition.
    pub fn range(&self, value: Value) -> (i64, i64) {
        self.range_within(value, 4)
    }

    fn range_within(&self, value: Value, depth: u32) -> (i64, i64) {
        let (node, any) = (&self[value], range_of(Kind::Int));
        let operand = |index: usize| if depth == 0 { any } else { self.range_within(node.args[index], depth - 1) };
        let hull = |a: (i64, i64), b: (i64, i64)| (a.0.min(b.0), a.1.max(b.1));
        let range = match node.op {
            Op::Const(bits) => (bits, bits),
            Op::Length => (0, any.1),
            _ if node.is_boolean => (0, 1),
            Op::Compare(_) => (-1, 1),
            Op::Load(access) if (access.kind, access.place) == (Kind::Boolean, super::Place::Any) => (0, 255),
            Op::Load(super::Access { kind, .. }) | Op::Unary(Unary::Narrow(kind)) => range_of(kind),
            Op::Select(_) => hull(operand(2), operand(3)),
            Op::Phi if node.args.len() <= 3 => (0..node.args.len()).map(operand).reduce(hull).unwrap_or(any),
            Op::Binary(binary) => {
                let (a, b) = (operand(0), operand(1));
                let shift = (b.0 == b.1).then_some(b.0 & 31);
                match (binary, shift) {
                    (Binary::Add, _) => (a.0 + b.0, a.1 + b.1),
                    (Binary::Sub, _) => (a.0 - b.1, a.1 - b.0),
                    (Binary::And, _) if a.0 >= 0 && b.0 >= 0 => (0, a.1.min(b.1)),
                    (Binary::And, _) if a.0 >= 0 || b.0 >= 0 => (0, if a.0 >= 0 { a.1 } else { b.1 }),
                    (Binary::Shr, Some(shift)) => (a.0 >> shift, a.1 >> shift),
                    (Binary::Ushr, Some(shift)) if a.0 >= 0 => (a.0 >> shift, a.1 >> shift),
                    (Binary::Ushr, Some(shift)) => (0, i64::from(u32::MAX) >> shift),
                    (Binary::Rem, _) if b.0 > 0 => (if a.0 >= 0 { 0 } else { 1 - b.1 }, b.1 - 1),
                    (Binary::Min, _) => (a.0.min(b.0), a.1.min(b.1)),
                    (Binary::Max, _) => (a.0.max(b.0), a.1.max(b.1)),
                    _ => any,
                }
            }
            _ => any,
        };
        if any.0 <= range.0 && range.1 <= any.1 { range } else { any }
    }

    /// The same condition, on the values that a comparison or a boolean came from, with a constant on the right.
    pub fn simplify(&mut self, condition: Condition) -> Condition {
        let Condition { test, mut a, mut b } = condition;
        if test.check == Check::Equal && (self[a].op.is_constant(), a) > (self[b].op.is_constant(), b) {
            (a, b) = (b, a);
        }
        let constants =
            |graph: &Graph, select: Value| (graph.bits(graph[select].args[2]), graph.bits(graph[select].args[3]));
        let simpler = match (test.check, self[a].op, self[b].op) {
            (Check::Equal, Op::Select(_), Op::Const(bits)) => match (constants(self, a), self.condition(a)) {
                ((Some(x), Some(y)), Some(inner)) if (x == bits) != (y == bits) => Some(inner.negate_if(y == bits)),
                _ => None,
            },
            (Check::Equal, Op::Compare(_), Op::Const(0)) => {
                let (x, y) = (self[a].args[0], self[a].args[1]);
                Some(Condition::new(if self[x].ty.is_float() { Check::FloatEqual } else { Check::Equal }, x, y))
            }
            (Check::Less, Op::Compare(nan), Op::Const(0)) => Some(self.less(self[a].args[0], self[a].args[1], nan < 0)),
            (Check::Less, Op::Const(0), Op::Compare(nan)) => Some(self.less(self[b].args[1], self[b].args[0], nan > 0)),
            _ => None,
        };
        simpler.map_or(Condition { test, a, b }, |simpler| self.simplify(simpler.negate_if(test.negated)))
    }

    fn less(&self, a: Value, b: Value, or_unordered: bool) -> Condition {
        match (self[a].ty.is_float(), or_unordered) {
            (false, _) => Condition::new(Check::Less, a, b),
            (true, false) => Condition::new(Check::FloatLess, a, b),
            (true, true) => !Condition::new(Check::FloatLessOrEqual, b, a),
        }
    }

    /// The truth of a simplified condition, if its operands and their types settle it.
    pub fn decide(&self, vm: &dyn Vm, condition: Condition, type_of: impl Fn(Value) -> Type) -> Option<bool> {
        let Condition { test, a, b } = condition;
        let (x, y) = (self.bits(a), self.bits(b));
        let truth = match test.check {
            Check::Equal if a == b => true,
            Check::Less | Check::Below if a == b => false,
            Check::Equal if self[a].op.is_constant() && self[b].op.is_constant() => false,
            Check::Equal if self[a].ty == Ty::Ref => {
                let (left, right) = (type_of(a), type_of(b));
                let differ =
                    left.exact && right.exact && left.class != right.class && (left.non_null || right.non_null);
                (differ || y.is_some() && left.non_null).then_some(false)?
            }
            Check::Equal | Check::Less | Check::Below if self[a].ty == Ty::Int => {
                let (left, right) = (self.range(a), self.range(b));
                match test.check {
                    Check::Equal => (left.1 < right.0 || right.1 < left.0).then_some(false)?,
                    Check::Below if left.0 < 0 || right.0 < 0 => (x? as u32) < y? as u32,
                    _ if left.1 < right.0 => true,
                    _ => (left.0 >= right.1).then_some(false)?,
                }
            }
            Check::Less => x? < y?,
            Check::Below => (x? as u64) < y? as u64,
            Check::Instance(null) if x.is_some() => null == Null::Passes,
            Check::Instance(null) => {
                let known = type_of(a);
                let (class, target) =
                    (known.class.unwrap_or_else(|| vm.known(crate::vm::Known::Object)), self.class_id(b)?);
                let is_class =
                    |class| Some(vm.class(class)).is_some_and(|c| c.interface_hash.is_none() && c.component.is_none());
                let truth = vm.is_subtype(class, target);
                let settled =
                    truth || known.exact || is_class(class) && is_class(target) && !vm.is_subtype(target, class);
                let null_agrees = known.non_null || null == Null::Impossible || truth == (null == Null::Passes);
                (settled && null_agrees).then_some(truth)?
            }
            Check::Subtype if a == b => true,
            Check::Subtype => vm.is_subtype(self.class_id(a)?, self.class_id(b)?),
            Check::Storable => y.map(|_| true)?,
            _ => return None,
        };
        Some(truth != test.negated)
    }
}

fn range_of(kind: Kind) -> (i64, i64) {
    match kind {
        Kind::Boolean => (0, 1),
        Kind::Byte => (-128, 127),
        Kind::Char => (0, 65535),
        Kind::Short => (-32768, 32767),
        _ => (i32::MIN.into(), i32::MAX.into()),
    }
}
