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

/// How many bytes of an allocation buffer are zeroed at a time.
const STRETCH: usize = 2 << 10;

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
    /// The end of the part of the buffer that has been zeroed.
    pub end: usize,
    /// The end of the buffer.
    pub(crate) limit: usize,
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
        let address = self.top;
        (size <= self.end - address || self.zero_ahead(size)).then(|| {
            self.top = address + size;
            address
        })
    }

    /// Zeroes the next stretch of the buffer, if that makes room for `size` bytes, and starts to load the one after.
    ///
    /// A nursery is larger than the caches. Zeroing it in short stretches leaves the program's data in the first-level
    /// cache, and lets the loads overlap with its work.
    #[inline(never)]
    fn zero_ahead(&mut self, size: usize) -> bool {
        if size > self.limit - self.top {
            return false;
        }
        let end = (self.top + size).next_multiple_of(STRETCH).min(self.limit);
        memory::fill(Span { start: self.end, end }, 0);
        (end..end + STRETCH).step_by(64).for_each(memory::prefetch);
        self.end = end;
        true
    }

    /// How many bytes the thread has allocated.
    pub fn allocated(&self) -> u64 {
        self.given.saturating_sub(self.limit.saturating_sub(self.top) as u64)
    }

    /// Gives up the rest of the allocation buffer.
    pub(crate) fn drop_buffer(&mut self) {
        self.given = self.allocated();
        (self.top, self.end, self.limit) = (0, 0, 0);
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
