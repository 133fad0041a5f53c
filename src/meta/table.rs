//! A hash table in an arena, which readers use without a lock.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use parking_lot::Mutex;

use super::{Arena, AtomicP, P, Slice, Space};

/// A set of pointers, each under a hash that the caller computes. Zeros are an empty table. Entries are never removed.
#[repr(C)]
pub struct Table<T> {
    /// Each cell is zero, or a hash above a pointer. A full array is replaced, and stays valid for its readers.
    cells: AtomicP<Slice<AtomicU64>>,
    len: AtomicU32,
    item: PhantomData<fn() -> T>,
}

static WRITER: Mutex<()> = Mutex::new(());

fn probe(cells: &[AtomicU64], hash: u32) -> impl Iterator<Item = &AtomicU64> {
    (0..cells.len()).map(move |step| &cells[(hash as usize + step) & (cells.len() - 1)])
}

fn place(cells: &[AtomicU64], entry: u64) {
    let free = probe(cells, (entry >> 32) as u32).find(|cell| cell.load(Ordering::Relaxed) == 0);
    free.expect("a table is never full").store(entry, Ordering::Release);
}

impl<T: 'static> Table<T> {
    fn cells(&self) -> &'static [AtomicU64] {
        self.cells.load().map_or(&[], |cells| cells.all())
    }

    /// The entry under `hash` that `matches` accepts.
    #[inline]
    pub fn find(&self, hash: u32, matches: impl Fn(P<T>) -> bool) -> Option<P<T>> {
        self.under(hash).find(|&item| matches(item))
    }

    /// The entries under `hash`.
    #[inline]
    pub fn under(&self, hash: u32) -> impl Iterator<Item = P<T>> + use<T> {
        probe(self.cells(), hash)
            .map(|cell| cell.load(Ordering::Acquire))
            .take_while(|&entry| entry != 0)
            .filter(move |&entry| (entry >> 32) as u32 == hash)
            .map(|entry| P::at(entry as u32))
    }

    /// Adds `item` unless an entry that `matches` accepts is there already, and returns the one that stands.
    pub fn insert(&self, arena: &Arena, hash: u32, item: P<T>, matches: impl Fn(P<T>) -> bool) -> P<T> {
        let _lock = WRITER.lock();
        if let Some(earlier) = self.find(hash, matches) {
            return earlier;
        }
        let old = self.cells();
        if (self.len.fetch_add(1, Ordering::Relaxed) as usize + 1) * 3 > old.len() * 2 {
            let grown = arena.zeroed::<AtomicU64>(Space::Hot, (old.len() * 4).max(4));
            old.iter().map(|cell| cell.load(Ordering::Relaxed)).filter(|&e| e != 0).for_each(|e| place(&grown, e));
            self.cells.store(Some(arena.put(Space::Hot, grown)));
        }
        place(self.cells(), u64::from(hash) << 32 | u64::from(item.address()));
        item
    }

    pub fn is_empty(&self) -> bool {
        self.cells.load().is_none()
    }

    /// Every entry, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = P<T>> + use<T> {
        self.cells().iter().filter_map(|cell| P::from_address(cell.load(Ordering::Acquire) as u32))
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { cells: AtomicP::default(), len: AtomicU32::new(0), item: PhantomData }
    }
}
