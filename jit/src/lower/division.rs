//! Division of integers by a constant, as a multiplication (Granlund and Montgomery, 1994).

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::emit::Emitter;

impl Emitter<'_> {
    /// The quotient by a divisor of at least two. `is_natural` says that `dividend` is not negative.
    pub fn divide_by(&mut self, dividend: Value, divisor: i64, is_natural: bool) -> Value {
        let (ty, log) = (self.type_of(dividend), i64::from((divisor - 1).ilog2()) + 1);
        let bits = i64::from(ty.bits());
        let sign = (!is_natural).then(|| self.ins().sshr_imm_u(dividend, bits - 1));
        if divisor.count_ones() == 1 {
            let bias = sign.map(|sign| self.ins().ushr_imm_u(sign, bits - log));
            let biased = bias.map_or(dividend, |bias| self.ins().iadd(dividend, bias));
            return self.ins().sshr_imm_u(biased, log);
        }
        // It has as many bits as the type, the highest of them set.
        let factor = self.long(((1_u128 << (bits + log - 1)) / divisor as u128 + 1) as i64);
        let floor = if ty == I32 {
            let wide = self.ins().sextend(I64, dividend);
            let product = self.ins().imul(wide, factor);
            let shifted = self.ins().sshr_imm_u(product, bits + log - 1);
            self.ins().ireduce(I32, shifted)
        } else {
            let high = self.ins().smulhi(dividend, factor);
            let high = self.ins().iadd(high, dividend);
            self.ins().sshr_imm_u(high, log - 1)
        };
        sign.map_or(floor, |sign| self.ins().isub(floor, sign))
    }

    /// The product with a constant.
    pub fn multiply_by(&mut self, value: Value, factor: i64) -> Value {
        let shifted = |e: &mut Self, power: i64| e.ins().ishl_imm_u(value, i64::from(power.trailing_zeros()));
        match factor {
            2.. if factor.count_ones() == 1 => shifted(self, factor),
            3 | 5 | 9 => {
                let most = shifted(self, factor - 1);
                self.ins().iadd(value, most)
            }
            7 | 15 | 31 => {
                let more = shifted(self, factor + 1);
                self.ins().isub(more, value)
            }
            _ => self.ins().imul_imm_s(value, factor),
        }
    }
}
