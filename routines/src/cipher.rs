//! Ciphers and authenticators, each going on from a state that the class library keeps.

use aes::cipher::consts::U16;
use aes::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit, KeyIvInit, StreamCipher, StreamCipherSeek};
use polyval::Polyval;
use polyval::hazmat::FieldElement;
use polyval::universal_hash::UniversalHash;

pub type Block = [u8; 16];

/// How many blocks go through the cipher at once.
const BATCH: usize = 64;

/// Encrypts or decrypts blocks in place.
type Transform<'a> = &'a dyn Fn(&mut [Block]);

/// A key of AES.
#[derive(Clone, Copy)]
pub struct Key<'a>(&'a [u8]);

/// Evaluates `$work` with the cipher for the key's size. Expanding a key costs as much as a few blocks.
macro_rules! keyed {
    ($key:expr, [$short:ident, $medium:ident, $long:ident], |$cipher:ident| $work:expr) => {
        match $key.0.len() {
            16 => keyed!($key, $short, $cipher, $work),
            24 => keyed!($key, $medium, $cipher, $work),
            _ => keyed!($key, $long, $cipher, $work),
        }
    };
    ($key:expr, $type:ident, $cipher:ident, $work:expr) => {{
        let $cipher = &aes::$type::new_from_slice($key.0).expect("the key has this size");
        $work
    }};
}

impl<'a> Key<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Key<'a>> {
        matches!(bytes.len(), 16 | 24 | 32).then_some(Key(bytes))
    }

    /// Calls `work` with a function that encrypts blocks.
    fn encrypting(self, work: &mut dyn FnMut(Transform)) {
        keyed!(self, [Aes128Enc, Aes192Enc, Aes256Enc], |cipher| work(&|blocks| cipher.encrypt_blocks(cast(blocks))))
    }

    fn decrypting(self, work: &mut dyn FnMut(Transform)) {
        keyed!(self, [Aes128Dec, Aes192Dec, Aes256Dec], |cipher| work(&|blocks| cipher.decrypt_blocks(cast(blocks))))
    }

    pub fn encrypt(self, blocks: &mut [Block]) {
        self.encrypting(&mut |encrypt| encrypt(blocks));
    }

    pub fn decrypt(self, blocks: &mut [Block]) {
        self.decrypting(&mut |decrypt| decrypt(blocks));
    }

    /// Cipher block chaining. `previous` is the last block of ciphertext, before and after.
    pub fn encrypt_chained(self, blocks: &mut [Block], previous: &mut Block) {
        self.encrypting(&mut |encrypt| {
            for block in blocks.iter_mut() {
                xor(block, previous);
                encrypt(std::slice::from_mut(block));
                *previous = *block;
            }
        });
    }

    pub fn decrypt_chained(self, blocks: &mut [Block], previous: &mut Block) {
        self.decrypting(&mut |decrypt| {
            let mut ciphertext = [*previous; BATCH + 1];
            for batch in blocks.chunks_mut(BATCH) {
                ciphertext[0] = *previous;
                ciphertext[1..=batch.len()].copy_from_slice(batch);
                *previous = ciphertext[batch.len()];
                decrypt(batch);
                widest!(xor(batch.as_flattened_mut(), ciphertext.as_flattened()));
            }
        });
    }

    /// Counter mode. `stream` is the last block of the key stream, of which `used` bytes are spent. Gives that count anew.
    pub fn apply_counter(self, data: &mut [u8], counter: &mut Block, stream: &mut Block, used: usize) -> usize {
        let (head, rest) = data.split_at_mut(data.len().min(16 - used));
        xor(head, &stream[used..]);
        if rest.is_empty() {
            return used + head.len();
        }
        self.encrypting(&mut |encrypt| {
            let mut blocks = [Block::default(); BATCH];
            for batch in rest.chunks_mut(BATCH * 16) {
                let blocks = &mut blocks[..batch.len().div_ceil(16)];
                widest!(count(blocks, counter));
                encrypt(blocks);
                widest!(xor(batch, blocks.as_flattened()));
                *stream = blocks[blocks.len() - 1];
            }
        });
        (rest.len() - 1) % 16 + 1
    }
}

/// Fills the blocks with the counter's next values.
#[inline(always)]
fn count(blocks: &mut [Block], counter: &mut Block) {
    let start = u128::from_be_bytes(*counter);
    if (start as u64).checked_add(blocks.len() as u64).is_some() {
        // Without a carry into the upper half, the loop is vectorised.
        for (step, block) in blocks.iter_mut().enumerate() {
            let halves = [(start >> 64) as u64, start as u64 + step as u64];
            block.copy_from_slice(halves.map(u64::to_be_bytes).as_flattened());
        }
    } else {
        blocks.iter_mut().zip(0..).for_each(|(block, step)| *block = start.wrapping_add(step).to_be_bytes());
    }
    *counter = start.wrapping_add(blocks.len() as u128).to_be_bytes();
}

fn cast(blocks: &mut [Block]) -> &mut [Array<u8, U16>] {
    Array::cast_slice_from_core_mut(blocks)
}

#[inline(always)]
fn xor(data: &mut [u8], mask: &[u8]) {
    data.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
}

/// Takes blocks into the hash of GCM. The state and the key have their upper halves first.
///
/// It is POLYVAL of the reversed blocks (RFC 8452). The `ghash` crate takes longer to reverse them than to hash them.
pub fn ghash(state: &mut [u64; 2], key: &[u64; 2], blocks: &[Block]) {
    if blocks.is_empty() {
        return;
    }
    let bytes = |[high, low]: [u64; 2]| (u128::from(high) << 64 | u128::from(low)).to_le_bytes();
    let mut hash = Polyval::new(&FieldElement::from(bytes(*key)).mulx().into());
    let (mut start, mut reversed) = (bytes(*state), [Block::default(); BATCH]);
    for batch in blocks.chunks(BATCH) {
        let reversed = &mut reversed[..batch.len()];
        widest!(reverse(reversed, batch));
        xor(&mut reversed[0], &std::mem::take(&mut start));
        hash.update(cast(reversed));
    }
    let sum = u128::from_le_bytes(hash.finalize().into());
    *state = [(sum >> 64) as u64, sum as u64];
}

#[inline(always)]
fn reverse(reversed: &mut [Block], blocks: &[Block]) {
    reversed.iter_mut().zip(blocks).for_each(|(to, &from)| *to = u128::from_be_bytes(from).to_le_bytes());
}

/// Fills `stream` with ChaCha20's blocks from `state` on, unless its counter would overflow.
pub fn chacha20(state: &[u32; 16], stream: &mut [u8]) -> Option<()> {
    state[12].checked_add(u32::try_from(stream.len().div_ceil(64)).ok()?)?;
    let words = state.map(u32::to_le_bytes);
    let mut cipher =
        chacha20::ChaCha20::new_from_slices(words[4..12].as_flattened(), words[13..].as_flattened()).ok()?;
    cipher.try_seek(u64::from(state[12]) * 64).ok()?;
    cipher.try_write_keystream(stream).ok()
}

/// Takes blocks into Poly1305's sum. That and the key are numbers in signed limbs of 26 bits, the least first.
pub fn poly1305(sum: &mut [i64; 5], key: &[i64; 5], blocks: &[Block]) -> Option<()> {
    const CLAMP: u128 = 0x0fff_fffc_0fff_fffc_0fff_fffc_0fff_ffff;
    const MASK: i64 = (1 << 26) - 1;
    let joined = |limbs: &[i64]| limbs.iter().rfold(0_i128, |number, &limb| (number << 26).wrapping_add(limb.into()));
    let key = joined(key) as u128;
    if key & !CLAMP != 0 || sum.iter().any(|limb| limb.unsigned_abs() >= 1 << 28) {
        return None;
    }
    // Eight times the modulus, 2^130 - 5, makes the sum positive. `top` counts 2^128.
    let lower = joined(&sum[..4]) - 40;
    let upper = sum[4] + (8 << 26) + (lower >> 104) as i64;
    let (mut low, mut top) = (lower as u128 & ((1 << 104) - 1) | (upper as u128) << 104, upper as u64 >> 24);
    let fold = |low: u128, top: u64| {
        let (low, carry) = low.overflowing_add(u128::from(top >> 2) * 5);
        (low, (top & 3) + u64::from(carry))
    };
    (low, top) = fold(low, top);
    // The key's upper half is a multiple of four, so its products above 2^128 fold exactly.
    let (r0, r1, times) = (key as u64, (key >> 64) as u64, |a: u64, b: u64| u128::from(a) * u128::from(b));
    let folded = (r1 >> 2) * 5;
    for &block in blocks {
        let (added, carry) = low.overflowing_add(u128::from_le_bytes(block));
        let (h0, h1, h2) = (added as u64, (added >> 64) as u64, top + 1 + u64::from(carry));
        let first = times(h0, r0) + times(h1, folded);
        let second = times(h0, r1) + times(h1, r0) + u128::from(h2 * folded) + (first >> 64);
        (low, top) = fold(second << 64 | u128::from(first as u64), h2 * r0 + (second >> 64) as u64);
    }
    *sum = std::array::from_fn(|limb| (low >> (limb * 26)) as i64 & MASK);
    sum[4] += (top as i64) << 24;
    Some(())
}
