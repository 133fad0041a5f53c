//! The heap as the VM sees it: allocation, and the state that collections work on.

use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;

use crate::concurrent::Background;
use crate::map::{self, Span};
use crate::memory::{self, HUGE_PAGE};
use crate::nursery::Destinations;
use crate::policy::{FIRST_NURSERY, Limits, Policy};
use crate::regions::{Kind, LARGE_SIZE};
use crate::scan::Part;
use crate::sweep::Promoter;
use crate::{Mutator, Ref, Roots, pause, walk};

/// The sizes of allocation buffers.
const BUFFER_SIZES: (usize, usize) = (2 << 10, 32 << 10);
/// Zeroing more than this is left to the system, which does it only for the pages that are used.
const ZERO_BY_RELEASE: usize = 32 << 20;

/// How a heap is to work.
pub struct Config {
    /// Gives the limits. It is called when they first matter, which in a short run is never.
    pub limits: Box<dyn FnOnce() -> Limits + Send>,
    /// If not zero, collects and verifies the heap after this many allocations.
    pub stress_interval: u64,
    /// Never collects, and gives the whole heap to the first mutator as its buffer: addresses only grow, and
    /// [`Mutator::top`] is the next.
    pub collector_off: bool,
}

/// Why a collection is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// To make room for an object of this size, with as little work as will do.
    Allocate(usize),
    /// To give memory back while the program has little use for it, without a long pause. It may take several.
    Shrink,
    /// To free all that is unreachable, and give the memory back.
    Everything,
    /// As that, and to clear soft references too.
    EverythingSoft,
}

/// What a pause did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectionKind {
    /// It collected the nursery.
    Young,
    /// It also began to mark the old generation beside the program.
    ConcurrentStart,
    /// It also completed that marking, and freed what was dead.
    Remark,
    /// It collected the whole heap.
    Full,
}

/// The report of one pause.
#[derive(Clone, Copy, Debug)]
pub struct Collection {
    pub kind: CollectionKind,
    pub before: Usage,
    pub after: Usage,
    pub duration: Duration,
    /// Whether the object that was asked for fits.
    pub has_room: bool,
}

/// The size of the collected heap, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub young: usize,
    pub old: usize,
    /// What has been taken from the system.
    pub committed: usize,
}

impl Usage {
    /// The bytes of all objects, dead or alive.
    pub fn used(&self) -> usize {
        self.young + self.old
    }
}

/// The collected heap. A process can use one at a time, after [`crate::reserve`].
pub struct Heap {
    limits: LazyLock<Limits, Box<dyn FnOnce() -> Limits + Send>>,
    stress_interval: u64,
    collector_off: bool,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub space: Destinations,
    /// The rest of the nursery's newest region, and whether it is all zeros.
    pub eden: (Span, bool),
    /// The bytes given out since the last collection, and how many may be.
    pub allocated: usize,
    pub budget: usize,
    /// The bytes that the last collection left young.
    pub survived: usize,
    pub old: usize,
    /// The bytes given out before the last collection.
    pub allocated_earlier: u64,
    /// The bytes of regions in use that hold no object and can't be given one, and those that compaction has left so.
    pub waste: usize,
    pub lasting_waste: usize,
    pub promoters: Vec<Promoter>,
    pub remembered: Vec<Part>,
    /// References that have been cleared or are to be finalised, until the VM takes them.
    pub pending: Vec<Ref>,
    pub pinned: Vec<Ref>,
    pub closed: Span,
    pub open: Span,
    pub policy: Policy,
    pub background: Background,
    /// How many pauses have failed to complete the marking in progress.
    pub failed_closings: u32,
    pub allocations: u64,
    pub collections: u64,
}

impl Heap {
    pub fn new(config: Config) -> Heap {
        let empty = |span: Span| Span { start: span.start, end: span.start };
        let state = State {
            space: Destinations::default(),
            eden: (empty(map::LIVE), true),
            allocated: 0,
            budget: FIRST_NURSERY,
            survived: 0,
            allocated_earlier: 0,
            old: 0,
            waste: 0,
            lasting_waste: 0,
            promoters: Vec::new(),
            remembered: Vec::new(),
            pending: Vec::new(),
            pinned: Vec::new(),
            closed: empty(map::CLOSED),
            open: empty(map::OPEN),
            policy: Policy::new(),
            background: Background::default(),
            failed_closings: 0,
            allocations: 0,
            collections: 0,
        };
        let Config { limits, stress_interval, collector_off } = config;
        Heap { limits: LazyLock::new(limits), stress_interval, collector_off, state: Mutex::new(state) }
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Sets how many percent of the heap should be free after a collection. The nursery always has its room.
    pub fn set_free_shares(&self, shares: RangeInclusive<usize>) {
        self.state.lock().policy.free_shares = shares;
    }

    /// Takes in the objects of a mapped archive. The open ones must have their barrier bit set, and stay alive only
    /// while the roots reach them.
    pub fn adopt_archive(&self, closed: Span, open: Span) {
        let mut state = self.state.lock();
        (state.closed, state.open) = (closed, open);
        Kind::Archived.assign(open);
    }

    /// Takes `size` zeroed bytes that the mutator's buffer doesn't have. None means that a collection is due.
    pub fn allocate(&self, mutator: &mut Mutator, size: usize) -> Option<usize> {
        self.allocate_within(mutator, size, false)
    }

    /// Takes the bytes that a collection has just made room for, even if they are more than the nursery holds.
    pub fn allocate_after_collection(&self, mutator: &mut Mutator, size: usize) -> Option<usize> {
        self.allocate_within(mutator, size, true)
    }

    fn allocate_within(&self, mutator: &mut Mutator, size: usize, forced: bool) -> Option<usize> {
        let mut state = self.state.lock();
        if self.collector_off {
            if std::mem::replace(&mut state.budget, 0) != 0 {
                memory::prefer_huge_pages(map::LIVE);
                mutator.set_buffer(map::LIVE);
            }
            return mutator.try_allocate(size);
        }
        state.allocations += 1;
        let is_stressed = self.stress_interval != 0;
        let is_due = state.allocated + size > state.budget || is_stressed && state.allocations > self.stress_interval;
        if is_due && !forced {
            return None;
        }
        // A big object is taken by itself, which spares what is left of the buffer.
        let is_alone = is_stressed || size > BUFFER_SIZES.1 / 4;
        if !is_alone {
            mutator.buffer_size = (mutator.buffer_size * 2).clamp(BUFFER_SIZES.0, BUFFER_SIZES.1);
        }
        let wanted = if is_alone {
            size
        } else {
            mutator.buffer_size.min(state.budget.saturating_sub(state.allocated) & !7).max(size)
        };
        let (span, dirty) = if size > LARGE_SIZE { state.take_large(size)? } else { state.take_eden(size, wanted) };
        state.allocated += span.size();
        drop(state);

        match dirty {
            Some(dirty) if dirty.size() >= ZERO_BY_RELEASE => memory::release(dirty),
            Some(dirty) if is_alone => memory::fill(dirty, 0),
            Some(_) => memory::fill(Span { start: span.start, end: span.start + size }, 0),
            None if span.size() >= BUFFER_SIZES.1 / 2 && span.end <= map::LIVE.start + HUGE_PAGE => {
                memory::populate(span);
            }
            None => {}
        }
        if !is_alone {
            mutator.set_buffer(Span { start: span.start + size, end: span.end });
        }
        mutator.given += size as u64;
        Some(span.start)
    }

    /// Takes over what a thread that is ending has remembered.
    pub fn retire(&self, mutator: &mut Mutator) {
        mutator.drop_buffer();
        self.state.lock().remembered.append(&mut mutator.remembered);
    }

    /// Keeps an array of primitives where it is until as many calls of [`Heap::unpin`]. It also keeps it alive.
    pub fn pin(&self, array: Ref) {
        self.state.lock().pinned.push(array);
    }

    pub fn unpin(&self, array: Ref) {
        let pinned = &mut self.state.lock().pinned;
        if let Some(index) = pinned.iter().rposition(|&other| other == array) {
            pinned.swap_remove(index);
        }
    }

    /// Gives access to the references that collections have cleared or found finalisable. They are roots until removed.
    pub fn with_pending<T>(&self, access: impl FnOnce(&mut Vec<Ref>) -> T) -> T {
        access(&mut self.state.lock().pending)
    }

    pub fn usage(&self) -> Usage {
        self.state.lock().usage()
    }

    /// How many bytes have been given to threads so far.
    pub fn allocated(&self) -> u64 {
        let state = self.state.lock();
        state.allocated_earlier + state.allocated as u64
    }

    /// How many pauses there have been.
    pub fn collections(&self) -> u64 {
        self.state.lock().collections
    }

    /// Calls `visit` with each object that the roots reach, however weakly. No thread may touch the heap meanwhile.
    pub fn for_each_object(&self, roots: &mut dyn Roots, visit: &mut dyn FnMut(Ref)) {
        let state = self.state.lock();
        walk::walk("in a walk of the heap", state.spans(), roots, &state.pending, visit);
    }

    /// Collects. No thread may touch the heap meanwhile. Does nothing if the collector is off.
    pub fn collect(&self, roots: &mut dyn Roots, goal: Goal) -> Option<Collection> {
        if self.collector_off {
            return None;
        }
        Some(pause::collect(&mut self.state.lock(), roots, *self.limits, goal, self.stress_interval != 0))
    }
}

/// Leaves the reservation as it was found, ready for another heap.
impl Drop for Heap {
    fn drop(&mut self) {
        self.state.get_mut().background.pause();
        memory::release(Span { start: map::LIVE.start, end: memory::CLASSES.end });
    }
}

impl State {
    /// Where closed, open and collected objects lie.
    pub fn spans(&self) -> [Span; 3] {
        [self.closed, self.open, self.space.regions.extent()]
    }

    pub fn usage(&self) -> Usage {
        Usage { young: self.survived + self.allocated, old: self.old, committed: self.space.regions.committed() }
    }

    /// The bytes of the regions in use that hold no object.
    pub fn slack(&self) -> usize {
        self.space.regions.footprint().saturating_sub(self.usage().used())
    }

    /// Takes from `least` to `most` bytes of the nursery. Returns them, and those that need zeroing.
    fn take_eden(&mut self, least: usize, most: usize) -> (Span, Option<Span>) {
        if self.eden.0.size() < least {
            self.allocated += self.eden.0.size();
            let (region, is_zeroed) = self.space.regions.take(Kind::Young);
            self.space.young.push(region);
            self.eden = (region.span(), is_zeroed);
        }
        let (free, is_zeroed) = &mut self.eden;
        // Buffers end at a multiple of their size where they can, so that the next starts a page.
        let aligned_end = (free.start + most) & !(most.min(BUFFER_SIZES.1).next_power_of_two() - 1);
        let end = if aligned_end >= free.start + least { aligned_end } else { free.start + most };
        let span = Span { start: free.start, end: end.min(free.end) };
        free.start = span.end;
        (span, (!*is_zeroed).then_some(span))
    }

    fn take_large(&mut self, size: usize) -> Option<(Span, Option<Span>)> {
        let (region, dirty) = self.space.regions.take_large(size, 1 << 30)?;
        self.space.young.push(region);
        Some((Span { start: region.span().start, end: region.span().start + size }, dirty))
    }
}
