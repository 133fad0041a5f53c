//! The reservation, and what the collector asks of the operating system.

use std::io;

use crate::map::{ALL, CODE, HOT, Span};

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
/// A byte for each 64 bytes of class metadata, set if marking met an instance of the class there.
pub(crate) const CLASSES: Span = after(KINDS, HOT.size() >> 6);

/// The size of a transparent huge page where pages have 4 KiB, and a multiple of every page size.
pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// Maps every span but [`CODE`], and the collector's side tables, as zeroed memory that costs nothing until touched.
pub fn reserve() -> io::Result<()> {
    map_fixed(Span { start: ALL.start, end: CODE.start })?;
    map_fixed(Span { start: CODE.end, end: CLASSES.end })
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

fn advise(span: Span, advice: libc::c_int) -> bool {
    // SAFETY: callers name only memory of the reservation, and discard only what nothing uses.
    unsafe { libc::madvise(span.start as _, span.size(), advice) == 0 }
}

/// Gives whole pages back to the system. They read as zeros afterwards.
pub(crate) fn release(span: Span) {
    if !advise(span, libc::MADV_DONTNEED) {
        fill(span, 0);
    }
}

/// Asks for huge pages, which make first touches and scattered reads far cheaper.
pub(crate) fn prefer_huge_pages(span: Span) {
    advise(span, libc::MADV_HUGEPAGE);
}

/// Faults in a span with one system call, if the kernel can and pages have 4 KiB.
pub(crate) fn populate(span: Span) {
    advise(Span { start: span.start & !0xfff, ..span }, libc::MADV_POPULATE_WRITE);
}

/// Sets every byte of memory that nothing else uses.
#[inline]
pub(crate) fn fill(span: Span, byte: u8) {
    // SAFETY: callers name only memory of the reservation that they own.
    unsafe { std::ptr::write_bytes(span.start as *mut u8, byte, span.size()) }
}

/// Starts to load the cache line of `address`.
#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}
