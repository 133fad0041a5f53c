//! What each thread keeps of the heap: its allocation buffer, and what its write barrier has remembered.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::map::Span;
use crate::memory::{self, CARDS};
use crate::object::{Ref, ShapeKind, status};
use crate::scan::Part;

/// A reference array longer than this is remembered by the card, and keeps its [`status::BARRIER`] bit.
pub const CARDED_LENGTH: u32 = 256;
/// A card is `1 << CARD_SHIFT` bytes of an array, counted from its header.
pub const CARD_SHIFT: u32 = 9;
/// The card of `offset` in `array` is the byte at `CARD_TABLE + (array.0 >> CARD_REF_SHIFT) + (offset >> CARD_SHIFT)`.
/// While that byte is not zero, a store there needs no barrier.
pub const CARD_TABLE: usize = CARDS.start;
/// See [`CARD_TABLE`]. The table has two bytes for a card's worth of heap, so that neighbours never share one.
pub const CARD_REF_SHIFT: u32 = 5;

/// Whoever allocates zeroes the object, and may overwrite this many bytes beyond it.
pub const OVERRUN: usize = 64;

/// Whether stores into `object` are remembered by the card.
#[inline]
pub(crate) fn is_carded(object: Ref) -> bool {
    object.shape().kind == ShapeKind::ReferenceArray && object.length() > CARDED_LENGTH
}

#[inline]
pub(crate) fn card_byte<'a>(array: Ref, card: u32) -> &'a AtomicU8 {
    // SAFETY: the table covers every address that a reference can name.
    unsafe { AtomicU8::from_ptr((CARD_TABLE + (array.0 >> CARD_REF_SHIFT) as usize + card as usize) as *mut u8) }
}

/// One thread's view of the heap.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Mutator {
    /// The next free address of the allocation buffer.
    pub top: usize,
    /// The end of the buffer, less [`OVERRUN`].
    pub end: usize,
    /// The old objects and cards that this thread was the first to write to since the last collection.
    pub(crate) remembered: Vec<Part>,
    /// The bytes of all the buffers that it was given, less what it left unused.
    pub(crate) given: u64,
    /// The size of its newest buffer. Buffers grow as a thread shows that it needs them.
    pub(crate) buffer_size: usize,
}

impl Mutator {
    /// Takes `size` zeroed bytes, a multiple of 8, from the allocation buffer.
    #[inline]
    pub fn try_allocate(&mut self, size: usize) -> Option<usize> {
        self.try_take(size).inspect(|&start| {
            memory::fill(Span { start, end: start + OVERRUN }, 0);
            if size > OVERRUN {
                memory::fill(Span { start: start + OVERRUN, end: start + size }, 0);
            }
        })
    }

    /// As [`Mutator::try_allocate`], for a caller that writes every byte itself.
    #[inline]
    pub fn try_take(&mut self, size: usize) -> Option<usize> {
        let address = self.top;
        (size <= self.end - address).then(|| {
            self.top = address + size;
            address
        })
    }

    /// Makes `span` the allocation buffer.
    pub(crate) fn set_buffer(&mut self, span: Span) {
        self.drop_buffer();
        (self.top, self.end) = (span.start, span.end.saturating_sub(OVERRUN).max(span.start));
        self.given += (self.end - self.top) as u64;
    }

    /// How many bytes the thread has allocated.
    pub fn allocated(&self) -> u64 {
        self.given.saturating_sub(self.end.saturating_sub(self.top) as u64)
    }

    /// Gives up the rest of the allocation buffer.
    pub(crate) fn drop_buffer(&mut self) {
        self.given = self.allocated();
        (self.top, self.end) = (0, 0);
    }

    /// Stores a reference in a field or element.
    #[inline]
    pub fn store(&mut self, object: Ref, offset: u32, value: Ref) {
        self.barrier(object, offset);
        object.set(offset, value);
    }

    /// The write barrier, due before a reference is stored at `offset`, with no collection in between.
    #[inline]
    pub fn barrier(&mut self, object: Ref, offset: u32) {
        if object.status().load(Relaxed) & status::BARRIER != 0 {
            self.remember(object, offset, offset);
        }
    }

    /// The write barrier for `count` consecutive references from `offset`.
    #[inline]
    pub fn barrier_range(&mut self, object: Ref, offset: u32, count: u32) {
        if count != 0 && object.status().load(Relaxed) & status::BARRIER != 0 {
            self.remember(object, offset, offset + (count - 1) * 4);
        }
    }

    #[inline(never)]
    fn remember(&mut self, object: Ref, first: u32, last: u32) {
        if is_carded(object) {
            for card in first >> CARD_SHIFT..=last >> CARD_SHIFT {
                let byte = card_byte(object, card);
                if byte.load(Relaxed) == 0 && byte.swap(1, Relaxed) == 0 {
                    self.remembered.push(Part { object, card });
                }
            }
        } else if object.status().fetch_and(!status::BARRIER, Relaxed) & status::BARRIER != 0 {
            self.remembered.push(Part::whole(object));
        }
    }
}
