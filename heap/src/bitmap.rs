//! The mark bitmap. Every word of a live object has its bit set, so the bitmap alone shows the holes between objects
//! and how far compaction moves each. Of a large object only the first word is marked.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::map::Span;
use crate::memory::{self, HUGE_PAGE, MARKS};
use crate::object::Ref;

/// The bytes of heap that one word of the bitmap describes.
pub(crate) const BLOCK_SIZE: usize = 64 * 8;

#[inline(always)]
fn cell<'a>(address: usize) -> &'a AtomicU64 {
    // SAFETY: the bitmap covers every address that a reference can name.
    unsafe { AtomicU64::from_ptr((MARKS.start + address / BLOCK_SIZE * 8) as *mut u64) }
}

/// The bits of the block that holds `address`.
#[inline(always)]
pub(crate) fn block(address: usize) -> u64 {
    cell(address).load(Relaxed)
}

/// The blocks of an aligned span, which nothing may be marking.
pub(crate) fn blocks<'a>(span: Span) -> &'a [u64] {
    // SAFETY: the bitmap covers the span, and the caller rules out writes.
    unsafe { std::slice::from_raw_parts(cell(span.start).as_ptr(), span.size() / BLOCK_SIZE) }
}

#[inline(always)]
pub(crate) fn is_marked(object: Ref) -> bool {
    block(object.address()) >> (object.0 % 64) & 1 != 0
}

/// Starts to load the bits of `object`.
#[inline(always)]
pub(crate) fn prefetch(object: Ref) {
    memory::prefetch(cell(object.address()).as_ptr() as usize);
}

/// Marks `size` bytes from `object`. Returns false if they were marked already.
#[inline(always)]
pub(crate) fn mark<const SHARED: bool>(object: Ref, size: usize) -> bool {
    let set = |address: usize, bits: u64| {
        if SHARED {
            return cell(address).fetch_or(bits, Relaxed);
        }
        let old = block(address);
        cell(address).store(old | bits, Relaxed);
        old
    };
    let low_bits = |count: usize| u64::MAX >> (64 - count.min(64));
    let first = object.0 as usize % 64;
    if set(object.address(), low_bits(size / 8) << first) >> first & 1 != 0 {
        return false;
    }
    let end = object.address() + size;
    let mut address = (object.address() + BLOCK_SIZE) & !(BLOCK_SIZE - 1);
    while address < end {
        set(address, low_bits((end - address) / 8));
        address += BLOCK_SIZE;
    }
    true
}

/// The first address of `span` whose bit is `marked`, or else its end. `block` gives the bits around an address.
#[inline]
fn find(span: Span, marked: bool, block: impl Fn(usize) -> u64) -> usize {
    let flip = if marked { 0 } else { u64::MAX };
    let mut address = span.start;
    while address < span.end {
        let bits = (block(address) ^ flip) >> (address / 8 % 64);
        if bits != 0 {
            return span.end.min(address + bits.trailing_zeros() as usize * 8);
        }
        address = (address + BLOCK_SIZE) & !(BLOCK_SIZE - 1);
    }
    span.end
}

/// Removes the first run of marked or unmarked words from `span`, with what precedes it, and returns it.
#[inline]
pub(crate) fn next_run(span: &mut Span, marked: bool, block: impl Fn(usize) -> u64) -> Option<Span> {
    let start = find(*span, marked, &block);
    span.start = find(Span { start, end: span.end }, !marked, &block);
    (start < span.end).then_some(Span { start, end: span.start })
}

/// Calls `visit` with each marked object that starts in `span`.
#[inline]
pub(crate) fn for_each_object(mut span: Span, mut visit: impl FnMut(Ref)) {
    loop {
        let address = find(span, true, block);
        if address >= span.end {
            return;
        }
        let object = Ref::from_address(address);
        span.start = address + object.size();
        visit(object);
    }
}

fn bits_of(span: Span) -> Span {
    Span { start: cell(span.start).as_ptr() as usize, end: cell(span.end + BLOCK_SIZE - 1).as_ptr() as usize }
}

/// Unmarks everything in the blocks that `span` touches.
pub(crate) fn clear(span: Span) {
    let bits = bits_of(span);
    if bits.size() >= HUGE_PAGE {
        memory::prefer_huge_pages(Span { start: bits.start & !(HUGE_PAGE - 1), end: MARKS.end });
    }
    memory::fill(bits, 0);
}
