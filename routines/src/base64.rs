//! Base64 in whole groups of three bytes and four digits. Padding and line breaks are left to the caller.

use std::mem::MaybeUninit;

use base64_simd::{AsOut, Base64, STANDARD_NO_PAD, URL_SAFE_NO_PAD};

/// How many groups are decoded at a time.
const STEP: usize = 256;

/// One of the alphabets of RFC 4648.
pub struct Alphabet {
    #[cfg(target_arch = "x86_64")]
    digits: [u8; 64],
    /// The value of each ASCII character, or -1.
    values: [i8; 128],
    codec: Base64,
}

pub static STANDARD: Alphabet = Alphabet::ending(*b"+/", STANDARD_NO_PAD);
pub static URL_SAFE: Alphabet = Alphabet::ending(*b"-_", URL_SAFE_NO_PAD);

impl Alphabet {
    const fn ending(last: [u8; 2], codec: Base64) -> Alphabet {
        let mut digits = *b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789..";
        [digits[62], digits[63]] = last;
        let (mut values, mut value) = ([-1; 128], 0);
        while value < 64 {
            values[digits[value] as usize] = value as i8;
            value += 1;
        }
        Alphabet {
            #[cfg(target_arch = "x86_64")]
            digits,
            values,
            codec,
        }
    }

    /// Encodes whole groups into text of the matching length.
    pub fn encode(&self, bytes: &[u8], text: &mut [u8]) {
        masked!(encode_base64(bytes, text, &self.digits));
        let _ = self.codec.encode(bytes, text.as_out());
    }

    /// Decodes up to the first group that has anything but digits or that doesn't fit, and counts the bytes.
    pub fn decode(&self, text: &[u8], bytes: &mut [u8]) -> usize {
        masked!(decode_base64(text, bytes, &self.values));
        let is_digit = |&char: &u8| self.values.get(usize::from(char)).is_some_and(|&value| value >= 0);
        let text = &text[..(text.len() / 4).min(bytes.len() / 3) * 4];
        let text = if text.ends_with(b"=") { &text[..text.len() - 4] } else { text };
        // The decoder would write past a fault, so it gets a buffer of its own. It stops soon after the fault.
        let (mut buffer, mut done) = ([MaybeUninit::uninit(); STEP * 3], 0);
        for step in text.chunks(STEP * 4) {
            let Ok(decoded) = self.codec.decode(step, buffer[..].as_out()) else { break };
            bytes[done * 3..][..decoded.len()].copy_from_slice(decoded);
            done += step.len() / 4;
        }
        let rest = &text[done * 4..];
        let groups = rest.iter().take_while(|char| is_digit(char)).count() / 4;
        done * 3 + self.codec.decode(&rest[..groups * 4], bytes[done * 3..].as_out()).map_or(0, |bytes| bytes.len())
    }
}
