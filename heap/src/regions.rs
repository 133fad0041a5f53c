//! Regions: the unit in which the heap takes memory, classifies it and gives it back.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::map::{LIVE, Span};
use crate::memory::{self, HUGE_PAGE, KINDS};
use crate::object::Ref;

const REGION_SHIFT: u32 = 18;
/// The size of a region, a multiple of every page size.
pub(crate) const REGION_SIZE: usize = 1 << REGION_SHIFT;
/// An object of more bytes than this has regions of its own, and never moves.
pub(crate) const LARGE_SIZE: usize = REGION_SIZE / 2;
/// The regions from this one on prefer huge pages.
const SMALL_PAGE_REGIONS: usize = HUGE_PAGE / REGION_SIZE;

/// What a region holds. The order lets the hot loops classify with one comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub(crate) enum Kind {
    /// Nothing that a collection visits. Null and closed archived objects count as lying here.
    Unused,
    /// The rest of a large object.
    Continued,
    /// Open archived objects.
    Archived,
    Old,
    /// Old objects that the compaction in progress moves.
    Moving,
    OldLarge,
    /// Young objects that the collection in progress has copied.
    Survivor,
    YoungLarge,
    Young,
}

impl Kind {
    #[inline(always)]
    fn cell<'a>(address: usize) -> &'a AtomicU8 {
        // SAFETY: the table has a byte for every address that a reference can name.
        unsafe { AtomicU8::from_ptr((KINDS.start + (address >> REGION_SHIFT)) as *mut u8) }
    }

    /// The kind of the region in which `object` starts.
    #[inline(always)]
    pub fn of(object: Ref) -> Kind {
        // SAFETY: the table starts as zeros, and only kinds are stored in it.
        unsafe { std::mem::transmute::<u8, Kind>(Kind::cell(object.address()).load(Relaxed)) }
    }

    /// Makes this the kind of the regions that `span` touches.
    pub fn assign(self, span: Span) {
        for address in (span.start & !(REGION_SIZE - 1)..span.end).step_by(REGION_SIZE) {
            Kind::cell(address).store(self as u8, Relaxed);
        }
    }

    /// Makes a young large object old. Returns false if another worker was first.
    pub fn promote_large(object: Ref) -> bool {
        Kind::cell(object.address()).swap(Kind::OldLarge as u8, Relaxed) == Kind::YoungLarge as u8
    }

    /// Whether marking follows references into such a region.
    #[inline(always)]
    pub fn is_marked_through(self) -> bool {
        (Kind::Archived..=Kind::OldLarge).contains(&self)
    }
}

/// Whether `object` is in the nursery. A root that holds such an object belongs to [`crate::Scope::Young`].
#[inline]
pub fn is_young(object: Ref) -> bool {
    Kind::of(object) >= Kind::Survivor
}

/// A region, by its place in the collected heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Region(usize);

impl Region {
    pub fn of(object: Ref) -> Region {
        Region((object.address() - LIVE.start) >> REGION_SHIFT)
    }

    pub fn span(self) -> Span {
        span_of(self.0..self.0 + 1)
    }

    /// The object at its start.
    pub fn first(self) -> Ref {
        Ref::from_address(self.span().start)
    }

    pub fn kind(self) -> Kind {
        Kind::of(self.first())
    }

    pub fn set_kind(self, kind: Kind) {
        kind.assign(self.span());
    }
}

fn span_of(regions: Range<usize>) -> Span {
    Span { start: LIVE.start + regions.start * REGION_SIZE, end: LIVE.start + regions.end * REGION_SIZE }
}

/// The allocator of regions. It hands out the lowest first, so that the heap stays dense and reuses warm memory.
pub(crate) struct Regions {
    /// For each region ever used, whether it may hold anything but zeros.
    dirty: Vec<bool>,
    /// How many are in use.
    taken: usize,
    /// The search for a free region starts at this one.
    lowest_free: usize,
    /// No run of this many free regions starts below this one.
    lowest_run: (usize, usize),
}

impl Default for Regions {
    /// Starts at the last region of small pages. A tiny program needs no more, and any other soon gains by huge ones.
    fn default() -> Regions {
        Regions { dirty: Vec::new(), taken: 0, lowest_free: SMALL_PAGE_REGIONS - 1, lowest_run: (0, 0) }
    }
}

impl Regions {
    /// The regions that have ever been used, in address order.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Region> + use<> {
        (0..self.dirty.len()).map(Region)
    }

    /// The addresses that have ever been used.
    pub fn extent(&self) -> Span {
        span_of(0..self.dirty.len())
    }

    /// The bytes that may be resident.
    pub fn committed(&self) -> usize {
        self.dirty.iter().filter(|&&dirty| dirty).count() * REGION_SIZE
    }

    /// The bytes of the regions in use.
    pub fn footprint(&self) -> usize {
        self.taken * REGION_SIZE
    }

    fn is_free(&self, index: usize) -> bool {
        index >= self.dirty.len() || Region(index).kind() == Kind::Unused
    }

    /// Marks the regions as used, and returns the smallest span that covers those that need zeroing.
    fn occupy(&mut self, regions: Range<usize>) -> Option<Span> {
        if self.dirty.len() <= SMALL_PAGE_REGIONS && regions.end > SMALL_PAGE_REGIONS {
            memory::prefer_huge_pages(Span { start: LIVE.start + HUGE_PAGE, end: LIVE.end });
        }
        self.taken += regions.len();
        self.dirty.resize(self.dirty.len().max(regions.end), false);
        let first = regions.clone().find(|&index| self.dirty[index]);
        let last = regions.clone().rfind(|&index| self.dirty[index]);
        self.dirty[regions].fill(true);
        Some(span_of(first?..last? + 1))
    }

    /// Takes a free region, and tells whether it is all zeros.
    pub fn take(&mut self, kind: Kind) -> (Region, bool) {
        while !self.is_free(self.lowest_free) {
            self.lowest_free += 1;
        }
        let region = Region(self.lowest_free);
        assert!(region.span().end <= LIVE.end, "the heap's address space is exhausted");
        (region, self.claim(region, kind))
    }

    /// Takes this region, and tells whether it is all zeros.
    pub fn claim(&mut self, region: Region, kind: Kind) -> bool {
        let zeroed = self.occupy(region.0..region.0 + 1).is_none();
        region.set_kind(kind);
        zeroed
    }

    /// Takes regions for a young object of `size` bytes, leaving `spare` bytes of addresses above them. Returns the
    /// first, and the part of the object that needs zeroing.
    pub fn take_large(&mut self, size: usize, spare: usize) -> Option<(Region, Option<Span>)> {
        let count = size.div_ceil(REGION_SIZE);
        let (known_count, known_start) = self.lowest_run;
        let mut start = self.lowest_free.max(if count >= known_count { known_start } else { 0 });
        while let Some(used) = (start..start + count).rfind(|&index| !self.is_free(index)) {
            start = used + 1;
        }
        let span = span_of(start..start + count);
        if span.end + spare > LIVE.end {
            return None;
        }
        self.lowest_run = (count, start + count);
        let dirty = self.occupy(start..start + count);
        Kind::Continued.assign(span);
        Region(start).set_kind(Kind::YoungLarge);
        Some((Region(start), dirty.map(|dirty| Span { start: dirty.start, end: dirty.end.min(span.start + size) })))
    }

    /// Frees a region, and the rest of the large object that starts there.
    pub fn free(&mut self, region: Region) {
        let rest = (region.0 + 1..self.dirty.len()).take_while(|&index| Region(index).kind() == Kind::Continued);
        let count = 1 + rest.count();
        Kind::Unused.assign(span_of(region.0..region.0 + count));
        self.taken -= count;
        self.lowest_free = self.lowest_free.min(region.0);
        self.lowest_run = (0, 0);
    }

    /// Gives free memory back to the system, but for the lowest `keep` bytes. It goes by whole huge pages.
    pub fn release_beyond(&mut self, keep: usize) {
        const GROUP: usize = HUGE_PAGE / REGION_SIZE;
        let mut kept = 0;
        let mut runs: Vec<Range<usize>> = Vec::new();
        for start in (0..self.dirty.len()).step_by(GROUP) {
            let group = start..(start + GROUP).min(self.dirty.len());
            let free = group.clone().filter(|&index| self.is_free(index)).count();
            if kept < keep || free < group.len() {
                kept += free * REGION_SIZE;
            } else if self.dirty[group.clone()].contains(&true) {
                self.dirty[group].fill(false);
                match runs.last_mut() {
                    Some(run) if run.end == start => run.end += GROUP,
                    _ => runs.push(start..start + GROUP),
                }
            }
        }
        runs.into_iter().map(span_of).for_each(memory::release);
    }
}
