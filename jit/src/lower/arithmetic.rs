//! Arithmetic and conversions.

use carafe_classfile::Kind;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8, I16, I32};
use cranelift_codegen::ir::{InstBuilder, Type, Value};

use super::Lowerer;
use crate::ir::{Binary, Node, Op, Ty, Unary};

impl Lowerer<'_> {
    pub(super) fn arithmetic(&mut self, node: &Node, ty: Type) -> Value {
        let args = self.get_all(&node.args);
        let constant =
            node.args.last().and_then(|&last| self.graph.bits(last)).filter(|&bits| ty.is_int() && bits >= 2);
        match node.op {
            Op::Binary(Binary::Mul) if let Some(factor) = constant => self.e.multiply_by(args[0], factor),
            Op::Binary(op @ (Binary::Div | Binary::Rem)) if let Some(divisor) = constant => {
                let is_natural = node.ty == Ty::Int && self.graph.range(node.args[0]).0 >= 0;
                let quotient = self.e.divide_by(args[0], divisor, is_natural);
                let whole = (op == Binary::Rem).then(|| self.e.multiply_by(quotient, divisor));
                whole.map_or(quotient, |whole| self.e.ins().isub(args[0], whole))
            }
            Op::Binary(Binary::Div) if ty.is_int() && self.may_be_minus_one(node.args[1]) => {
                self.divide(args[0], args[1])
            }
            Op::Binary(op) if ty.lane_type().is_int() => self.integer(op, args[0], args[1]),
            Op::Binary(op) => self.float(op, args[0], args[1]),
            Op::Unary(op) => self.unary(op, args[0], ty),
            Op::Compare(nan) => self.compare(args[0], args[1], nan),
            _ => self.e.ins().fma(args[0], args[1], args[2]),
        }
    }

    fn may_be_minus_one(&self, value: crate::ir::Value) -> bool {
        let (low, high) = self.graph.range(value);
        if self.graph[value].ty == Ty::Int {
            (low..=high).contains(&-1)
        } else {
            self.graph.bits(value).is_none_or(|bits| bits == -1)
        }
    }

    /// Dividing the least integer by -1 wraps in Java, and traps in Cranelift.
    fn divide(&mut self, a: Value, b: Value) -> Value {
        let (negate, (done, quotient)) = (self.e.cold_block(), self.e.block_with(self.e.type_of(a)));
        let is_minus_one = self.e.ins().icmp_imm_s(IntCC::Equal, b, -1);
        self.e.leave_if(is_minus_one, true, negate);
        let divided = self.e.ins().sdiv(a, b);
        self.e.jump(done, &[divided]);
        self.e.enter(negate);
        let negated = self.e.ins().ineg(a);
        self.e.jump(done, &[negated]);
        self.e.enter(done);
        quotient
    }

    fn integer(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ins = self.e.ins();
        match op {
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::Div => ins.sdiv(a, b),
            Binary::Rem => ins.srem(a, b),
            Binary::UnsignedDiv => ins.udiv(a, b),
            Binary::UnsignedRem => ins.urem(a, b),
            Binary::Shl => ins.ishl(a, b),
            Binary::Shr => ins.sshr(a, b),
            Binary::Ushr => ins.ushr(a, b),
            Binary::RotateLeft => ins.rotl(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Min => ins.smin(a, b),
            Binary::Max => ins.smax(a, b),
            Binary::MulHigh => ins.smulhi(a, b),
            Binary::UnsignedMulHigh => ins.umulhi(a, b),
        }
    }

    fn float(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ins = self.e.ins();
        match op {
            Binary::Add => ins.fadd(a, b),
            Binary::Sub => ins.fsub(a, b),
            Binary::Mul => ins.fmul(a, b),
            Binary::Div => ins.fdiv(a, b),
            Binary::Min => ins.fmin(a, b),
            Binary::Max => ins.fmax(a, b),
            _ => unreachable!("{op:?} takes integers"),
        }
    }

    fn unary(&mut self, op: Unary, a: Value, ty: Type) -> Value {
        let from = self.e.type_of(a);
        let ins = self.e.ins();
        match op {
            Unary::Neg if ty.lane_type().is_int() => ins.ineg(a),
            Unary::Neg => ins.fneg(a),
            Unary::Abs if ty.lane_type().is_int() => ins.iabs(a),
            Unary::Abs => ins.fabs(a),
            Unary::Sqrt => ins.sqrt(a),
            Unary::Floor => ins.floor(a),
            Unary::Ceil => ins.ceil(a),
            Unary::Rint => ins.nearest(a),
            Unary::LeadingZeros => ins.clz(a),
            Unary::TrailingZeros => ins.ctz(a),
            Unary::BitCount => ins.popcnt(a),
            Unary::ReverseBytes => ins.bswap(a),
            Unary::ZeroExtend => ins.uextend(ty, a),
            Unary::Bits => self.e.recast(a, ty),
            Unary::Splat => {
                let lane = if ty.lane_type() == from { a } else { ins.ireduce(ty.lane_type(), a) };
                self.e.ins().splat(ty, lane)
            }
            Unary::Reduce(op) => {
                let lanes: Vec<_> =
                    (0..from.lane_count()).map(|lane| self.e.ins().extractlane(a, lane as u8)).collect();
                lanes.into_iter().reduce(|a, b| self.integer(op, a, b)).expect("a vector has lanes")
            }
            Unary::Convert => match (from.is_int(), ty.is_int(), ty.bits() > from.bits()) {
                (true, true, true) => ins.sextend(ty, a),
                (true, true, false) => ins.ireduce(ty, a),
                (true, false, _) => ins.fcvt_from_sint(ty, a),
                (false, true, _) => ins.fcvt_to_sint_sat(ty, a),
                (false, false, true) => ins.fpromote(ty, a),
                (false, false, false) => ins.fdemote(ty, a),
            },
            Unary::Narrow(Kind::Boolean) => ins.band_imm_u(a, 1),
            Unary::Narrow(kind) => {
                let narrow = ins.ireduce(if kind == Kind::Byte { I8 } else { I16 }, a);
                self.widen(kind, narrow)
            }
        }
    }

    /// Extends a value of `kind`, as memory holds it, to the type that it has on the operand stack.
    pub(super) fn widen(&mut self, kind: Kind, value: Value) -> Value {
        match kind {
            Kind::Boolean | Kind::Char => self.e.ins().uextend(I32, value),
            Kind::Byte | Kind::Short => self.e.ins().sextend(I32, value),
            Kind::Reference => self.e.decompress(value),
            _ => self.e.recast(value, super::machine_type(Ty::of(kind)).unwrap_or(I32)),
        }
    }

    fn compare(&mut self, a: Value, b: Value, nan: i8) -> Value {
        let [above, below] =
            [(a, b, nan > 0), (b, a, nan < 0)].map(|(a, b, or_unordered)| match self.e.type_of(a).is_int() {
                true => self.e.ins().icmp(IntCC::SignedGreaterThan, a, b),
                false if or_unordered => self.e.ins().fcmp(FloatCC::UnorderedOrGreaterThan, a, b),
                false => self.e.ins().fcmp(FloatCC::GreaterThan, a, b),
            });
        let order = self.e.ins().isub(above, below);
        self.e.ins().sextend(I32, order)
    }
}
