//! Routines in AVX-512. A masked access touches no byte outside its mask, so the end of a slice needs no loop of its own.

use std::arch::x86_64::*;

use super::Level;
use crate::arrays::POWERS;

pub fn level() -> Level {
    macro_rules! all {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    if !all!("avx2", "bmi1", "bmi2", "lzcnt", "popcnt") {
        Level::Baseline
    } else if all!("avx512bw", "avx512vl", "avx512dq", "avx512vbmi") {
        Level::Avx512
    } else {
        Level::Avx2
    }
}

#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
pub fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}

macro_rules! avx512 {
    ($($function:item)*) => {
        $(#[target_feature(enable = "avx512bw,avx512vl,avx512dq,avx512vbmi,bmi1,bmi2,lzcnt,popcnt")] $function)*
    };
}

avx512! {
    pub fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    /// The mask of the first `count` lanes, or of all.
    #[inline]
    fn first(count: usize) -> u64 {
        _bzhi_u64(u64::MAX, count.min(64) as u32)
    }

    /// As many of the units, of one or two bytes, as fit in a vector. Other lanes are zero.
    #[inline]
    fn load<T>(units: &[T]) -> __m512i {
        // SAFETY: the mask covers only the slice.
        unsafe { _mm512_maskz_loadu_epi8(first(size_of_val(units)), units.as_ptr().cast()) }
    }

    #[inline]
    fn store<T>(units: &mut [T], vector: __m512i) {
        // SAFETY: the mask covers only the slice.
        unsafe { _mm512_mask_storeu_epi8(units.as_mut_ptr().cast(), first(size_of_val(units)), vector) }
    }

    /// Which of the leading units equal `wanted`.
    #[inline]
    fn matching<T>(units: &[T], wanted: u16) -> u64 {
        first(units.len())
            & match size_of::<T>() {
                1 => _mm512_cmpeq_epi8_mask(load(units), _mm512_set1_epi8(wanted as i8)),
                _ => _mm512_cmpeq_epi16_mask(load(units), _mm512_set1_epi16(wanted as i16)).into(),
            }
    }

    /// The first lane that `test` marks, given the index of each vector of `lanes` in turn.
    #[inline]
    fn search(count: usize, lanes: usize, test: impl Fn(usize) -> u64) -> Option<usize> {
        let mut at = 0;
        while at < count {
            match test(at) {
                0 => at += lanes,
                found => return Some(at + found.trailing_zeros() as usize),
            }
        }
        None
    }

    /// # Safety
    /// As [`std::ptr::copy`].
    pub unsafe fn copy(to: *mut u8, from: *const u8, count: usize) {
        // SAFETY: the mask covers only the two ranges.
        unsafe {
            if count > 32 {
                return to.copy_from(from, count);
            }
            let mask = _bzhi_u32(u32::MAX, count as u32);
            _mm256_mask_storeu_epi8(to.cast(), mask, _mm256_maskz_loadu_epi8(mask, from.cast()));
        }
    }

    pub fn mismatch(a: &[u8], b: &[u8]) -> Option<usize> {
        let count = a.len().min(b.len());
        let (a, b) = (&a[..count], &b[..count]);
        let (blocks, others) = (a.as_chunks::<128>().0, b.as_chunks::<128>().0);
        let differ = |a: &[u8], b: &[u8]| _mm512_cmpneq_epi8_mask(load(a), load(b));
        let mut equal = 0;
        while equal < blocks.len() && differ(&blocks[equal], &others[equal]) | differ(&blocks[equal][64..], &others[equal][64..]) == 0 {
            equal += 1;
        }
        let (a, b) = (&a[equal * 128..], &b[equal * 128..]);
        search(a.len(), 64, |at| differ(&a[at..], &b[at..])).map(|at| equal * 128 + at)
    }

    pub fn find<T>(units: &[T], wanted: u16) -> Option<usize> {
        search(units.len(), 64 / size_of::<T>(), |at| matching(&units[at..], wanted))
    }

    pub fn find_last(mut bytes: &[u8], wanted: u8) -> Option<usize> {
        while !bytes.is_empty() {
            let last;
            (bytes, last) = bytes.split_at(bytes.len().saturating_sub(64));
            if let Some(lane) = matching(last, wanted.into()).checked_ilog2() {
                return Some(bytes.len() + lane as usize);
            }
        }
        None
    }

    /// Compares the rest of the pattern only where both its ends match.
    pub fn find_all<T: Copy + Into<u16>, U: Copy + Into<u16>>(text: &[T], pattern: &[U]) -> Option<usize> {
        let (Some(&head), Some(&tail)) = (pattern.first(), pattern.last()) else { return Some(0) };
        let ends = text.get(pattern.len() - 1..)?;
        search(ends.len(), 64 / size_of::<T>(), |at| {
            let mut candidates = matching(&text[at..], head.into()) & matching(&ends[at..], tail.into());
            while candidates != 0 {
                let rest = &text[at + candidates.trailing_zeros() as usize..];
                let is_match = match size_of::<T>() == size_of::<U>() && size_of_val(pattern) <= 64 {
                    true => _mm512_cmpneq_epi8_mask(load(&rest[..pattern.len()]), load(pattern)) == 0,
                    false => rest.iter().zip(pattern).all(|(&a, &b)| a.into() == b.into()),
                };
                if is_match {
                    break;
                }
                candidates &= candidates - 1;
            }
            candidates
        })
    }

    pub fn leading_ascii(bytes: &[u8]) -> usize {
        search(bytes.len(), 64, |at| _mm512_movepi8_mask(load(&bytes[at..]))).unwrap_or(bytes.len())
    }

    pub fn inflate(bytes: &[u8], chars: &mut [u16]) {
        for (bytes, chars) in bytes.chunks(32).zip(chars.chunks_mut(32)) {
            store(chars, _mm512_cvtepu8_epi16(_mm512_castsi512_si256(load(bytes))));
        }
    }

    pub fn compress(chars: &[u16], bytes: &mut [u8], greatest: u16) -> usize {
        let mut done = 0;
        for (chars, bytes) in chars.chunks(32).zip(bytes.chunks_mut(32)) {
            let vector = load(chars);
            let fitting = _mm512_cmpgt_epu16_mask(vector, _mm512_set1_epi16(greatest as i16)).trailing_zeros() as usize;
            let count = fitting.min(bytes.len());
            store(&mut bytes[..count], _mm512_castsi256_si512(_mm512_cvtepi16_epi8(vector)));
            done += count;
            if count < 32 {
                break;
            }
        }
        done
    }

    /// The polynomial hash of fewer than 64 items.
    pub fn hash_few<T: TryFrom<i8>>(items: &[T], initial: u32) -> u32 {
        let (is_signed, powers) = (T::try_from(-1).is_ok(), &POWERS[64 - items.len()..]);
        let mut sums = _mm512_setzero_si512();
        for (items, powers) in items.chunks(16).zip(powers[1..].chunks(16)) {
            let vector = load(items);
            let widened = match (size_of::<T>(), is_signed) {
                (1, true) => _mm512_cvtepi8_epi32(_mm512_castsi512_si128(vector)),
                (1, false) => _mm512_cvtepu8_epi32(_mm512_castsi512_si128(vector)),
                (2, true) => _mm512_cvtepi16_epi32(_mm512_castsi512_si256(vector)),
                (2, false) => _mm512_cvtepu16_epi32(_mm512_castsi512_si256(vector)),
                _ => vector,
            };
            sums = _mm512_add_epi32(sums, _mm512_mullo_epi32(widened, load(powers)));
        }
        initial.wrapping_mul(powers[0]).wrapping_add(_mm512_reduce_add_epi32(sums) as u32)
    }

    /// Encodes groups of three bytes.
    pub fn encode_base64(bytes: &[u8], text: &mut [u8], alphabet: &[u8; 64]) {
        // Each group is spread over four bytes, in an order that leaves its four fields of six bits whole.
        const SPREAD: [u8; 64] = lanes([1, 0, 2, 1], 3);
        let (spread, fields, alphabet) = (load(&SPREAD), _mm512_set1_epi64(0x3036_242a_1016_040a), load(alphabet));
        let encode = |bytes| _mm512_permutexvar_epi8(_mm512_multishift_epi64_epi8(fields, _mm512_permutexvar_epi8(spread, bytes)), alphabet);
        let mut done = 0;
        while let (Some(bytes), Some(text)) = (bytes[done * 3..].first_chunk::<64>(), text[done * 4..].first_chunk_mut::<64>()) {
            store(text, encode(load(bytes)));
            done += 16;
        }
        for (bytes, text) in bytes[done * 3..].chunks(48).zip(text[done * 4..].chunks_mut(64)) {
            store(text, encode(load(bytes)));
        }
    }

    /// Decodes the leading groups of four digits, and counts the bytes. `values` is negative for what is no digit.
    pub fn decode_base64(text: &[u8], bytes: &mut [u8], values: &[i8; 128]) -> usize {
        const GATHER: [u8; 64] = lanes([2, 1, 0], 4);
        let (low, high, gather) = (load(&values[..64]), load(&values[64..]), load(&GATHER));
        let decode = |text| {
            let digits = _mm512_permutex2var_epi8(low, text, high);
            let pairs = _mm512_maddubs_epi16(digits, _mm512_set1_epi16(0x0140));
            let groups = _mm512_madd_epi16(pairs, _mm512_set1_epi32(0x0001_1000));
            (_mm512_permutexvar_epi8(gather, groups), _mm512_movepi8_mask(_mm512_or_si512(digits, text)))
        };
        let mut done = 0;
        for (text, bytes) in text.as_chunks::<64>().0.iter().zip(bytes.as_chunks_mut::<48>().0) {
            let (decoded, 0) = decode(load(text)) else { break };
            store(bytes, decoded);
            done += 16;
        }
        // The lanes beyond the text are zero, which is no digit.
        let (decoded, others) = decode(load(&text[done * 4..]));
        let count = (others.trailing_zeros() as usize / 4).min(bytes.len() / 3 - done);
        store(&mut bytes[done * 3..][..count * 3], decoded);
        (done + count) * 3
    }
}

/// The permutation that takes these lanes from each group of `stride`.
const fn lanes<const N: usize>(taken: [u8; N], stride: usize) -> [u8; 64] {
    let (mut lanes, mut lane) = ([0; 64], 0);
    while lane < 64 {
        lanes[lane] = (lane / N * stride) as u8 + taken[lane % N];
        lane += 1;
    }
    lanes
}
