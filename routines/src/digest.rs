//! The compression functions of message digests, and checksums.

pub use crc32c::crc32c_append as crc32c;
pub use md5::block_api::compress as md5;
pub use sha1::block_api::compress as sha1;
pub use sha2::block_api::{compress256 as sha256, compress512 as sha512};

/// The permutation of SHA-3.
pub fn keccak(state: &mut [u64; 25]) {
    keccak::Keccak::new().with_f1600(|permute| permute(state));
}
