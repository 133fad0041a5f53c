//! The compression of jars and module images.

use zlib_rs::{Inflate, InflateFlush, Status};

/// No deflated stream expands by more than this.
const MAX_RATIO: usize = 1032;
/// The decoder is quickest while it has room for a longest match.
const SLACK: usize = 300;

/// The `size` bytes that `data` is the deflated form of, which has a zlib header if it is `wrapped`.
pub fn inflate(data: &[u8], size: usize, wrapped: bool) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size.min(data.len().saturating_mul(MAX_RATIO)) + SLACK];
    let mut decoder = Inflate::new(wrapped, 15);
    let status = decoder.decompress(data, &mut bytes, InflateFlush::Finish).ok()?;
    bytes.truncate(size);
    (status == Status::StreamEnd && decoder.total_out() == size as u64).then_some(bytes)
}
