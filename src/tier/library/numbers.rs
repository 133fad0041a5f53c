//! `Math`, and the inner loops of `BigInteger`.

use carafe_heap::Ref;
use carafe_routines::bignum::{self, Limbs};
use carafe_routines::math;

use super::{Substitute, all, part};

pub const TABLE: &[Substitute] = substitutes! {
    "java/lang/Math" {
        Reads "sin(D)D" => |x: f64| math::sin(x),
        Reads "cos(D)D" => |x: f64| math::cos(x),
        Reads "tan(D)D" => |x: f64| math::tan(x),
        Reads "exp(D)D" => |x: f64| math::exp(x),
        Reads "log(D)D" => |x: f64| math::log(x),
        Reads "pow(DD)D" => |x: f64, y: f64| math::pow(x, y),
    }
    "java/math/BigInteger" {
        Writes "implMultiplyToLen([II[II[I)[I" => |x: Ref, x_size: u32, y: Ref, y_size: u32, product: Ref| {
            let (x, y) = (limbs(x, x_size)?, limbs(y, y_size)?);
            x.multiply(&y, part(product, 0, x_size + y_size)?);
            Some(product)
        },
        Writes "implSquareToLen([II[II)[I" => |x: Ref, size: u32, product: Ref, product_size: u32| {
            let x = limbs(x, size)?;
            x.multiply(&x, part(product, 0, product_size).filter(|it| it.len() == size as usize * 2)?);
            Some(product)
        },
        Writes "implMontgomeryMultiply([I[I[IIJ[I)[I" => |a: Ref, b: Ref, modulus: Ref, size: u32, inverse: u64, product: Ref| {
            limbs(a, size)?.multiply_modulo(&limbs(b, size)?, &limbs(modulus, size)?, inverse, part(product, 0, size)?);
            Some(product)
        },
        Writes "implMontgomerySquare([I[IIJ[I)[I" => |a: Ref, modulus: Ref, size: u32, inverse: u64, product: Ref| {
            let a = limbs(a, size)?;
            a.multiply_modulo(&a, &limbs(modulus, size)?, inverse, part(product, 0, size)?);
            Some(product)
        },
        Writes "implMulAdd([I[IIII)I" => |sum: Ref, other: Ref, from_end: u32, size: u32, factor: u32| {
            let start = (all::<u32>(sum)?.len() as u32).checked_sub(from_end)?.checked_sub(size).filter(|_| sum != other)?;
            Some(bignum::add_multiple(part(sum, start, size)?, part(other, 0, size)?, factor))
        },
    }
    "java/math/MutableBigInteger" {
        Writes "mulsub([I[IIII)I" => |_this: Ref, rest: Ref, divisor: Ref, factor: u32, size: u32, before: u32| {
            let rest = part(rest, before.wrapping_add(1), size).filter(|_| rest != divisor)?;
            Some(bignum::subtract_multiple(rest, part(divisor, 0, size)?, factor))
        },
    }
};

#[inline(always)]
fn limbs(magnitude: Ref, size: u32) -> Option<Limbs> {
    part(magnitude, 0, size).filter(|words| !words.is_empty()).map(|words| Limbs::new(words))
}
