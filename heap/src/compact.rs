//! Compaction: slides the marked objects of sparse regions towards the start of the heap, keeping their order.
//!
//! An object's new place is computed from the bitmap and one table entry for its block, so headers are not touched.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::bitmap::{self, BLOCK_SIZE};
use crate::map::Span;
use crate::memory::{self, DESTINATIONS, HUGE_PAGE};
use crate::object::Ref;
use crate::regions::{Kind, REGION_SIZE, Region, Regions};
use crate::roots::{Roots, Scope};
use crate::scan::for_every_slot;
use crate::sweep::Census;
use crate::work;

/// A region with this many live bytes stays as it is.
const DENSE: usize = REGION_SIZE / 16 * 15;
/// Updating fewer regions than this is not worth another thread.
const REGIONS_PER_WORKER: usize = 16;

fn destination(address: usize) -> *mut Ref {
    (DESTINATIONS.start + address / BLOCK_SIZE * 4) as *mut Ref
}

/// The new place of a marked word in a moving region.
#[inline]
fn moved(object: Ref) -> Ref {
    let before = bitmap::block(object.address()) & !(u64::MAX << (object.0 % 64));
    // SAFETY: the table covers the heap, and nothing writes it after planning.
    Ref(unsafe { destination(object.address()).read() }.0 + before.count_ones())
}

/// What a compaction needs beside the census.
pub(crate) struct Plan<'a> {
    pub open: Span,
    pub pinned: &'a [Ref],
    pub referent_offset: u32,
    pub workers: usize,
    /// Whether dense regions move too.
    pub thorough: bool,
}

/// Compacts the old generation, which must be all there is.
pub(crate) fn compact(plan: &Plan, census: &Census, regions: &mut Regions, roots: &mut dyn Roots, pending: &mut [Ref]) {
    let is_pinned = |region: Region| plan.pinned.iter().any(|object| region.span().contains(object.address()));
    let sparse = census.regions.iter().filter(|occupancy| plan.thorough || occupancy.live < DENSE);
    let sources: Vec<Region> = sparse.map(|occupancy| occupancy.region).filter(|&region| !is_pinned(region)).collect();
    sources.iter().for_each(|region| region.set_kind(Kind::Moving));
    let targets = assign_places(&sources, regions);

    let mut update = |slots: &mut [Ref]| {
        slots.iter_mut().filter(|slot| Kind::of(**slot) == Kind::Moving).for_each(|slot| *slot = moved(*slot));
    };
    update(pending);
    roots.strong(Scope::All, &mut update);
    roots.weak(Scope::All, &mut update);
    update_objects(plan, census);

    for source in &sources {
        let mut rest = source.span();
        while let Some(run) = bitmap::next_run(&mut rest, true, bitmap::block) {
            let to = moved(Ref::from_address(run.start)).address();
            // SAFETY: a run moves down, to memory that is free or whose objects have moved already.
            unsafe { std::ptr::copy(run.start as *const u8, to as *mut u8, run.size()) };
        }
    }
    sources.into_iter().for_each(|region| regions.free(region));
    for region in targets {
        regions.claim(region, Kind::Old);
    }
    let table_end = (destination(regions.extent().end) as usize).next_multiple_of(HUGE_PAGE);
    memory::release(Span { start: DESTINATIONS.start, end: table_end.min(DESTINATIONS.end) });
}

/// Fills in the table, and returns the regions that will hold the objects.
fn assign_places(sources: &[Region], regions: &Regions) -> Vec<Region> {
    let mut candidates = regions.all().filter(|region| matches!(region.kind(), Kind::Unused | Kind::Moving));
    let mut targets = Vec::new();
    let mut free = Span { start: 0, end: 0 };
    for source in sources {
        let mut address = source.span().start;
        // An object may straddle two blocks whose facing bits are both set, so such blocks move together.
        for group in bitmap::blocks(source.span()).chunk_by(|left, right| left >> 63 & right & 1 != 0) {
            if group.iter().map(|block| block.count_ones() as usize * 8).sum::<usize>() > free.size() {
                let target = candidates.next().expect("a group fits in its own region at the latest");
                targets.push(target);
                free = target.span();
            }
            for block in group {
                // SAFETY: the table covers the heap.
                unsafe { destination(address).write(Ref::from_address(free.start)) };
                free.start += block.count_ones() as usize * 8;
                address += BLOCK_SIZE;
            }
        }
    }
    targets
}

fn update_objects(plan: &Plan, census: &Census) {
    let mut spans = vec![plan.open];
    spans.extend(census.large.iter().map(|region| region.span()));
    spans.extend(census.regions.iter().map(|occupancy| occupancy.region.span()));
    let next = AtomicUsize::new(0);
    let workers = plan.workers.min(spans.len().div_ceil(REGIONS_PER_WORKER));
    work::in_parallel(&mut vec![(); workers], |()| {
        while let Some(&span) = spans.get(next.fetch_add(1, Relaxed)) {
            bitmap::for_each_object(span, |object| {
                for_every_slot(object, plan.referent_offset, |slot| {
                    if Kind::of(slot.get()) == Kind::Moving {
                        slot.set(moved(slot.get()));
                    }
                });
            });
        }
    });
}
