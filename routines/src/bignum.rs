//! The inner loops of `BigInteger`. Its magnitudes are words of 32 bits, the greatest first; the work is done on limbs of
//! 64 bits, the least first.

use std::iter::repeat_n;

use smallvec::SmallVec;

/// A number, apart from the array that it came from, which may therefore take the result.
pub struct Limbs(SmallVec<u64, 64>);

#[inline(always)]
fn join([high, low]: [u32; 2]) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
fn split(limb: u64) -> [u32; 2] {
    [(limb >> 32) as u32, limb as u32]
}

/// Stores limbs in words, as far as those go.
#[inline(always)]
fn store(words: &mut [u32], mut limb: impl FnMut(usize) -> u64) {
    let (odd, pairs) = words.as_rchunks_mut();
    pairs.iter_mut().rev().enumerate().for_each(|(index, pair)| *pair = split(limb(index)));
    if let [word] = odd {
        *word = limb(pairs.len()) as u32;
    }
}

/// The sum of a column of a long multiplication. Adding up by columns keeps it in three registers.
#[derive(Clone, Copy, Default)]
struct Column(u128, u64);

impl Column {
    #[inline(always)]
    fn add(&mut self, other: Column) {
        let (low, carry) = self.0.overflowing_add(other.0);
        *self = Column(low, self.1 + other.1 + u64::from(carry));
    }

    /// Adds the products of `a` with `b` in reverse.
    #[inline(always)]
    fn add_products(&mut self, a: &[u64], b: &[u64]) {
        a.iter().zip(b.iter().rev()).for_each(|(&a, &b)| self.add(Column(u128::from(a) * u128::from(b), 0)));
    }

    /// Adds the column at `index` of the product of two numbers.
    #[inline(always)]
    fn add_column(&mut self, a: &[u64], b: &[u64], index: usize) {
        let reach = |of: &[u64], other: &[u64]| (index + 1).saturating_sub(other.len())..of.len().min(index + 1);
        let (Some(x), Some(y)) = (a.get(reach(a, b)), b.get(reach(b, a))) else { return };
        if !std::ptr::eq(a, b) {
            return self.add_products(x, y);
        }
        // In a square, every product but the middle one comes twice.
        let (half, mut twice) = (x.len() / 2, Column::default());
        twice.add_products(&x[..half], &x[x.len() - half..]);
        self.add(twice);
        self.add(twice);
        self.add_products(&x[half..x.len() - half], &x[half..x.len() - half]);
    }

    /// Takes the lowest limb, and leaves the carry into the next column.
    #[inline(always)]
    fn finish(&mut self) -> u64 {
        let limb = self.0 as u64;
        *self = Column(self.0 >> 64 | u128::from(self.1) << 64, 0);
        limb
    }
}

impl Limbs {
    #[inline(always)]
    pub fn new(words: &[u32]) -> Limbs {
        let mut limbs = Limbs(SmallVec::new());
        limbs.read(words);
        limbs
    }

    #[inline(never)]
    fn read(&mut self, words: &[u32]) {
        let (odd, pairs) = words.as_rchunks();
        self.0.extend(pairs.iter().rev().map(|&pair| join(pair)));
        self.0.extend(odd.iter().map(|&word| u64::from(word)));
    }

    /// Stores the product, as far as there are words for it.
    pub fn multiply(&self, other: &Limbs, product: &mut [u32]) {
        let (a, b, mut column) = (&self.0[..], &other.0[..], Column::default());
        widest!(store(
            product,
            #[inline(always)]
            |index| {
                column.add_column(a, b, index);
                column.finish()
            }
        ))
    }

    /// Stores Montgomery's product of numbers as long as the modulus. `inverse` is that of the negated modulus, modulo
    /// 2^64, and so the modulus is odd.
    pub fn multiply_modulo(&self, other: &Limbs, modulus: &Limbs, inverse: u64, product: &mut [u32]) {
        let (a, b, modulus, mut column) = (&self.0[..], &other.0[..], &modulus.0[..], Column::default());
        // It holds the multiple of the modulus that clears the lower half, which the upper half replaces limb by limb.
        let mut result: SmallVec<u64, 64> = repeat_n(0, modulus.len()).collect();
        let result = &mut result[..];
        widest!({
            for index in 0..modulus.len() {
                column.add_column(a, b, index);
                column.add_products(&result[..index], &modulus[1..=index]);
                result[index] = (column.0 as u64).wrapping_mul(inverse);
                column.add_products(&result[index..=index], &modulus[..1]);
                column.finish();
            }
            for index in 0..modulus.len() {
                column.add_column(a, b, modulus.len() + index);
                column.add_products(&result[index + 1..], &modulus[index + 1..]);
                result[index] = column.finish();
            }
        });
        if column.0 != 0 || result.iter().rev().ge(modulus.iter().rev()) {
            let mut borrow = false;
            result.iter_mut().zip(modulus).for_each(|(limb, &less)| (*limb, borrow) = limb.borrowing_sub(less, borrow));
        }
        store(product, |index| result[index]);
    }
}

/// Combines `words` with the product of as many others and `factor`, and gives what is carried out. `combine` tells
/// whether it overflowed.
#[inline(always)]
fn accumulate(words: &mut [u32], others: &[u32], factor: u32, combine: fn(u64, u64) -> (u64, bool)) -> u32 {
    let ((odd, pairs), (odd_other, others), mut carry) = (words.as_rchunks_mut(), others.as_rchunks(), 0);
    for (pair, &other) in pairs.iter_mut().zip(others).rev() {
        let (low, high) = join(other).carrying_mul(factor.into(), carry);
        let (limb, overflows) = combine(join(*pair), low);
        (*pair, carry) = (split(limb), high + u64::from(overflows));
    }
    if let ([word], &[other]) = (odd, odd_other) {
        let product = u64::from(other) * u64::from(factor) + carry;
        let (limb, overflows) = combine(join([*word, 0]), product << 32);
        (*word, carry) = (split(limb)[0], (product >> 32) + u64::from(overflows));
    }
    carry as u32
}

/// Adds `others` times `factor` to as many words, and gives the carry.
pub fn add_multiple(words: &mut [u32], others: &[u32], factor: u32) -> u32 {
    accumulate(words, others, factor, u64::overflowing_add)
}

/// Subtracts `others` times `factor` from as many words, and gives the borrow.
pub fn subtract_multiple(words: &mut [u32], others: &[u32], factor: u32) -> u32 {
    accumulate(words, others, factor, u64::overflowing_sub)
}
