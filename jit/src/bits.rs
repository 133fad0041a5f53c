//! A set of small integers.

use std::iter::repeat_n;

use smallvec::SmallVec;

/// A set of the integers below a capacity. Two sets that are combined have the same capacity.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bits(SmallVec<u64, 2>);

impl Bits {
    pub fn new(capacity: usize) -> Bits {
        Bits(repeat_n(0, capacity.div_ceil(64)).collect())
    }

    pub fn contains(&self, bit: usize) -> bool {
        self.0.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 != 0)
    }

    /// Adds `bit`, and tells whether it is new.
    pub fn insert(&mut self, bit: usize) -> bool {
        let new = !self.contains(bit);
        self.0[bit / 64] |= 1 << (bit % 64);
        new
    }

    pub fn remove(&mut self, bit: usize) {
        self.0[bit / 64] &= !(1 << (bit % 64));
    }

    pub fn clear(&mut self) {
        self.0.fill(0);
    }

    pub fn union(&mut self, other: &Bits) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    pub fn intersect(&mut self, other: &Bits) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= other);
    }

    /// The members, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| index * 64 + rest.trailing_zeros() as usize)
        })
    }
}
