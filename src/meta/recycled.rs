//! Metadata memory that comes back when classes are unloaded, and is handed out again.

use std::collections::{BTreeMap, BTreeSet};

use carafe_heap::map::Span;
use parking_lot::Mutex;

use super::{P, Space};

/// Every piece starts and ends at a multiple of this.
pub const GRAIN: usize = 16;

/// The free pieces of a span, which are never adjacent. Those of a space are zeroed.
#[derive(Default)]
pub struct Pieces {
    ends: BTreeMap<usize, usize>,
    /// Each piece's size and start.
    by_size: BTreeSet<(usize, usize)>,
    free: usize,
    /// The bytes that have been handed out and not given back.
    lent: usize,
    archived: usize,
}

static PIECES: Mutex<[Pieces; 6]> = Mutex::new([const { Pieces::new() }; 6]);

impl Pieces {
    pub const fn new() -> Pieces {
        Pieces { ends: BTreeMap::new(), by_size: BTreeSet::new(), free: 0, lent: 0, archived: 0 }
    }

    fn insert(&mut self, start: usize, end: usize) {
        self.ends.insert(start, end);
        self.by_size.insert((end - start, start));
        self.free += end - start;
    }

    /// Removes the piece at `start`, and returns its end.
    fn remove(&mut self, start: usize) -> Option<usize> {
        let end = self.ends.remove(&start)?;
        self.by_size.remove(&(end - start, start));
        self.free -= end - start;
        Some(end)
    }

    pub fn take(&mut self, size: usize) -> Option<usize> {
        let &(_, start) = self.by_size.range((size, 0)..).next()?;
        let end = self.remove(start)?;
        if start + size < end {
            self.insert(start + size, end);
        }
        Some(start)
    }

    pub fn give(&mut self, Span { mut start, end }: Span) {
        if let Some((&before, _)) = self.ends.range(..start).next_back().filter(|&(_, &its_end)| its_end == start) {
            self.remove(before);
            start = before;
        }
        let end = self.remove(end).unwrap_or(end);
        self.insert(start, end);
    }
}

impl Space {
    /// Takes zeroed memory that [`Space::give_back`] may return.
    pub fn lend(self, size: usize) -> u32 {
        let (pieces, size) = (&mut PIECES.lock()[self as usize], size.next_multiple_of(GRAIN));
        pieces.lent += size;
        pieces.take(size).map_or_else(|| self.take(size, GRAIN), |start| start as u32)
    }

    /// Moves `value` into lent memory.
    pub fn lend_for<T>(self, value: T) -> P<T> {
        let pointer = P::<T>::at(self.lend(size_of::<T>()));
        // SAFETY: the memory is fresh, aligned and large enough.
        unsafe { pointer.as_ptr().write(value) };
        pointer
    }

    /// Takes back what [`Space::lend`] gave. Nothing may refer to it any more.
    pub fn give_back(self, start: u32, size: usize) {
        let (start, size) = (start as usize, size.next_multiple_of(GRAIN));
        // SAFETY: the caller gives up the memory.
        unsafe { std::ptr::write_bytes(start as *mut u8, 0, size) };
        let pieces = &mut PIECES.lock()[self as usize];
        pieces.lent -= size;
        pieces.give(Span { start, end: start + size });
    }

    /// Notes that all the metadata so far is an archive's.
    pub fn note_archived() {
        Space::ALL.into_iter().for_each(|space| PIECES.lock()[space as usize].archived = space.used().size());
    }

    /// The bytes of the space that hold this run's metadata.
    pub fn occupied(self) -> usize {
        let pieces = &PIECES.lock()[self as usize];
        self.used().size() - pieces.free - pieces.archived
    }

    /// The bytes of all spaces that unloading could free.
    pub fn all_lent() -> usize {
        PIECES.lock().iter().map(|pieces| pieces.lent).sum()
    }

    /// Whether the spaces have room for a class file of `size` bytes, and for what running it may add.
    pub fn can_hold_class(size: usize) -> bool {
        let needed = (4 << 20) + size * 16;
        Space::ALL.into_iter().all(|space| {
            let largest = || PIECES.lock()[space as usize].by_size.last().map_or(0, |&(size, _)| size);
            space.span().end - space.used().end > needed
                || space.span().end - space.used().end > 2 << 20 && largest() > needed
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_join_and_the_best_fit_is_split() {
        let mut pieces = Pieces { ends: BTreeMap::new(), by_size: BTreeSet::new(), free: 0, lent: 0, archived: 0 };
        for (start, end) in [(0, 16), (32, 48), (16, 32), (64, 96)] {
            pieces.give(Span { start, end });
        }
        assert_eq!([16, 48, 32, 16].map(|size| pieces.take(size)), [Some(64), Some(0), None, Some(80)]);
        assert_eq!(pieces.free, 0);
    }
}
