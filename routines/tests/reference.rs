//! Each routine against a plain loop, on seeded inputs, at each width of vectors that the processor has.

use carafe_routines::arrays::{self, Hashed, Sorted};
use carafe_routines::bignum::{self, Limbs};
use carafe_routines::{Level, base64, limit_level, math, text};
use fastrand::Rng;

fn texts(random: &mut Rng, length: usize) {
    let bytes: Vec<u8> = (0..length).map(|_| if random.u8(..) < 4 { 0xe9 } else { random.u8(b'a'..=b'd') }).collect();
    let mut chars = vec![0; length];
    text::inflate(&bytes, &mut chars);
    assert!(chars.iter().copied().eq(bytes.iter().map(|&byte| u16::from(byte))));

    let ascii = bytes.iter().take_while(|byte| byte.is_ascii()).count();
    let mut narrowed = vec![0; length];
    assert_eq!((text::leading_ascii(&bytes), text::compress(&chars, &mut narrowed, 0x7f)), (ascii, ascii));
    assert_eq!(narrowed[..ascii], bytes[..ascii]);

    let first = bytes.iter().position(|&byte| byte == 0xe9);
    assert_eq!((text::find_byte(&bytes, 0xe9), text::find_char(&chars, 0xe9)), (first, first));
    assert_eq!(text::find_last_byte(&bytes, 0xe9), bytes.iter().rposition(|&byte| byte == 0xe9));

    let pattern: Vec<u8> = (0..random.usize(1..6)).map(|_| random.u8(b'a'..=b'd')).collect();
    let wide: Vec<u16> = pattern.iter().map(|&byte| byte.into()).collect();
    let found = [
        text::find_bytes(&bytes, &pattern),
        text::find_chars(&chars, &wide),
        text::find_bytes_in_chars(&chars, &pattern),
    ];
    assert_eq!(found, [bytes.windows(pattern.len()).position(|window| window == pattern); 3]);

    let (mut other, at) = (bytes.clone(), random.usize(..=length));
    other.get_mut(at).into_iter().for_each(|byte| *byte += 2);
    assert_eq!(arrays::mismatch(&bytes, &other), (at < length).then_some(at));
    assert_eq!(text::compare_bytes(&bytes, &other), if at < length { -2 } else { 0 });

    let hash = bytes.iter().fold(7_u32, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    assert_eq!((Hashed::hash(&bytes, 7), Hashed::hash(&chars, 7)), (hash, hash));
}

fn digits(random: &mut Rng, length: usize) {
    let bytes: Vec<u8> = (0..length * 3).map(|_| random.u8(..)).collect();
    let (mut text, mut decoded) = (vec![0; length * 4], vec![0; length * 3]);
    base64::STANDARD.encode(&bytes, &mut text);
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let groups = bytes.as_chunks().0.iter().map(|&[a, b, c]| u32::from_be_bytes([0, a, b, c]));
    assert!(
        groups.flat_map(|group| [18, 12, 6, 0].map(|shift| alphabet[(group >> shift & 63) as usize])).eq(text.clone())
    );

    let at = random.usize(..=text.len());
    text.get_mut(at).into_iter().for_each(|digit| *digit = b'\n');
    let count = base64::STANDARD.decode(&text, &mut decoded);
    assert_eq!(decoded[..count], bytes[..at / 4 * 3]);
}

fn numbers(random: &mut Rng, length: usize) {
    let mut words =
        |count| (0..count).map(|_| if random.bool() { u32::MAX } else { random.u32(..) }).collect::<Vec<_>>();
    let (a, b) = (words(length / 4 + 1), words(length % 9 + 1));
    let mut expected = vec![0; a.len() + b.len()];
    for (place, &factor) in b.iter().enumerate().rev() {
        let mut carry = 0;
        for (word, &other) in expected[place + 1..].iter_mut().zip(&a).rev() {
            let sum = u64::from(other) * u64::from(factor) + u64::from(*word) + carry;
            (*word, carry) = (sum as u32, sum >> 32);
        }
        expected[place] = carry as u32;
    }
    let mut product = vec![0; expected.len()];
    Limbs::new(&a).multiply(&Limbs::new(&b), &mut product);
    assert_eq!(product, expected);

    let mut sum = a.clone();
    let carry = bignum::add_multiple(&mut sum, &a, b[0]);
    assert_eq!((bignum::subtract_multiple(&mut sum, &a, b[0]), sum), (carry, a));

    let mut floats: Vec<f32> = (0..length).map(|_| (random.i8(..) / 32) as f32 * (random.f32() - 0.5)).collect();
    Sorted::sort(&mut floats);
    assert!(floats.is_sorted_by(|a, b| a.total_cmp(b).is_le()));
}

/// The level belongs to the process, so one test goes through them all.
#[test]
fn every_level_agrees_with_a_plain_loop() {
    for level in [Level::Baseline, Level::Avx2, Level::Avx512] {
        limit_level(level);
        let mut random = Rng::with_seed(1);
        for length in (0..300).cycle().take(1200) {
            [texts, digits, numbers].into_iter().for_each(|check| check(&mut random, length));
        }
    }
}

#[test]
fn a_huge_angle_close_to_a_right_one_is_reduced_exactly() {
    // No double is closer to a multiple of π/2 than this one.
    let cosine = math::cos(6381956970095103.0 * 2_f64.powi(797));
    assert!((cosine / -4.687165924254628e-19 - 1.0).abs() < 4e-16, "{cosine:e}");
}
