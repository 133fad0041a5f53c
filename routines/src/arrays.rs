//! Copying, comparing, hashing, filling and sorting arrays.

use crate::arch::apart;

/// The powers of 31, from the 64th down to one.
pub(crate) const POWERS: [u32; 65] = {
    let (mut powers, mut index) = ([1_u32; 65], 64);
    while index > 0 {
        powers[index - 1] = powers[index].wrapping_mul(31);
        index -= 1;
    }
    powers
};

/// `memmove`, made for the few bytes that most copies have.
///
/// # Safety
/// As [`std::ptr::copy`].
pub unsafe extern "C" fn copy(to: *mut u8, from: *const u8, count: usize) {
    masked!(copy(to, from, count));
    // SAFETY: the caller vouches for the ranges.
    unsafe { to.copy_from(from, count) }
}

/// The first index at which both slices have bytes that differ.
pub fn mismatch(a: &[u8], b: &[u8]) -> Option<usize> {
    masked!(mismatch(a, b));
    let count = a.len().min(b.len());
    let (a, b) = (&a[..count], &b[..count]);
    let Some(last) = count.checked_sub(8) else { return a.iter().zip(b).position(|(a, b)| a != b) };
    let blocks = a.as_chunks::<32>().0.iter().zip(b.as_chunks().0);
    let equal = if count < 64 { 0 } else { widest!(blocks.take_while(|(a, b)| a == b).count() * 32) };
    let word = |bytes: &[u8], at: usize| u64::from_le_bytes(*bytes[at..].first_chunk().expect("a word is left"));
    let mut at = equal.min(last);
    loop {
        match word(a, at) ^ word(b, at) {
            0 if at == last => return None,
            0 => at = (at + 8).min(last),
            difference => return Some(at + difference.trailing_zeros() as usize / 8),
        }
    }
}

#[inline(always)]
fn hash<T: Copy + Into<i32> + TryFrom<i8>>(items: &[T], mut hash: u32) -> u32 {
    let (blocks, rest) = items.as_chunks::<64>();
    if !blocks.is_empty() {
        hash = widest!({
            // Each lane hashes every 64th item.
            let mut lanes = [0_u32; 64];
            lanes[63] = hash;
            for block in blocks {
                for (lane, &item) in lanes.iter_mut().zip(block) {
                    *lane = lane.wrapping_mul(POWERS[0]).wrapping_add(item.into() as u32);
                }
            }
            lanes.iter().zip(&POWERS[1..]).fold(0_u32, |sum, (lane, &power)| sum.wrapping_add(lane.wrapping_mul(power)))
        });
    }
    masked!(hash_few(rest, hash));
    apart(|| {
        let (quads, rest) = rest.as_chunks::<4>();
        let add = |hash: u32, &item: &T| hash.wrapping_mul(31).wrapping_add(item.into() as u32);
        let add_quad = |hash: u32, quad: &[T; 4]| hash.wrapping_mul(POWERS[60]).wrapping_add(quad.iter().fold(0, add));
        rest.iter().fold(quads.iter().fold(hash, add_quad), add)
    })
}

/// An element that `Arrays.hashCode` takes as it is.
pub trait Hashed: Sized {
    /// Multiplies by 31 and adds, for each item.
    fn hash(items: &[Self], initial: u32) -> u32;
}

/// An element that `Arrays.fill` stores, by its bits.
pub trait Filled: Sized {
    fn fill(items: &mut [Self], value: Self);
}

/// An element that `Arrays.sort` sorts by comparing. A negative zero comes before a positive one.
pub trait Sorted: Sized {
    fn sort(items: &mut [Self]);
}

/// Compiles a method here for each type, so that it is optimised in any build.
macro_rules! each {
    ($trait:ident for $($type:ty),* => $method:item) => {
        $(impl $trait for $type { #[inline(never)] $method })*
    };
}

each!(Hashed for u8, i8, u16, i16, i32 => fn hash(items: &[Self], initial: u32) -> u32 { hash(items, initial) });
each!(Filled for u8, u16, u32, u64 => fn fill(items: &mut [Self], value: Self) { widest!(items.fill(value)) });
each!(Sorted for i32, i64 => fn sort(items: &mut [Self]) { items.sort_unstable() });

macro_rules! sorted_by_bits {
    ($($float:ty => $integer:ty),*) => {$(
        impl Sorted for $float {
            fn sort(items: &mut [Self]) {
                // SAFETY: any bits are valid in both types, whose size and alignment are the same.
                let keys = unsafe { std::slice::from_raw_parts_mut(items.as_mut_ptr().cast::<$integer>(), items.len()) };
                // With the magnitudes of the negative ones inverted, the bits are in the order of the numbers.
                let invert = |keys: &mut [$integer]| {
                    keys.iter_mut().for_each(|key| *key ^= *key >> (<$integer>::BITS - 1) & <$integer>::MAX)
                };
                invert(keys);
                Sorted::sort(keys);
                invert(keys);
            }
        }
    )*};
}

sorted_by_bits!(f32 => i32, f64 => i64);
