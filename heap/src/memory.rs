//! The reservation, and what the collector asks of the operating system.

use std::io;

use crate::map::{ALL, CODE, Span};

const fn after(span: Span, size: usize) -> Span {
    Span { start: span.end, end: span.end + size }
}

/// A byte for each card of a long reference array.
pub(crate) const CARDS: Span = after(ALL, ALL.end >> 8);
/// A bit for each word of the heap.
pub(crate) const MARKS: Span = after(CARDS, ALL.end >> 6);
/// For each 64 words of the heap, where compaction puts the first live one.
pub(crate) const DESTINATIONS: Span = after(MARKS, ALL.end >> 7);
/// A byte for each region.
pub(crate) const KINDS: Span = after(DESTINATIONS, 1 << 20);

/// Maps every span but [`CODE`], and the collector's side tables, as zeroed memory that costs nothing until touched.
pub fn reserve() -> io::Result<()> {
    map_fixed(Span { start: ALL.start, end: CODE.start })?;
    map_fixed(Span { start: CODE.end, end: KINDS.end })
}

fn map_fixed(span: Span) -> io::Result<()> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: the flags forbid replacing an existing mapping.
    let address = unsafe { libc::mmap(span.start as _, span.size(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    if address == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // Kernels before 4.17 take the address as a hint.
    if address as usize != span.start {
        return Err(io::ErrorKind::AddrInUse.into());
    }
    Ok(())
}
