//! Sweeping: frees the regions in which nothing is marked, and lets promotion fill the holes in the others.

use parking_lot::Mutex;

use crate::bitmap::{self, BLOCK_SIZE};
use crate::map::Span;
use crate::nursery::Destinations;
use crate::regions::{Kind, REGION_SIZE, Region, Regions};

/// A smaller hole is not used.
const SMALLEST_HOLE: usize = 64;
/// An object up to this size moves on to the next hole if it doesn't fit. A bigger one goes to a fresh region.
const HOLE_SKIPPING_SIZE: usize = 128;
const EMPTY: Span = Span { start: 0, end: 0 };

/// How full one old region is.
#[derive(Clone, Copy)]
pub(crate) struct Occupancy {
    pub region: Region,
    pub live: usize,
    /// At least this many bytes lie in holes that promotion can use.
    usable: usize,
    /// At least this many lie in holes so big that what fills them keeps its locality.
    roomy: usize,
}

/// What marking left of the old generation.
#[derive(Default)]
pub(crate) struct Census {
    /// The regions of small objects, in address order.
    pub regions: Vec<Occupancy>,
    pub large: Vec<Region>,
    /// The bytes of all live objects.
    pub live: usize,
}

impl Census {
    /// Frees the regions that hold nothing marked, and counts the others.
    pub fn take(regions: &mut Regions) -> Census {
        let mut census = Census::default();
        for region in regions.all() {
            match region.kind() {
                Kind::OldLarge if bitmap::is_marked(region.first()) => {
                    census.live += region.first().size();
                    census.large.push(region);
                }
                Kind::OldLarge => regions.free(region),
                Kind::Old => match Occupancy::of(region) {
                    Occupancy { live: 0, .. } => regions.free(region),
                    occupancy => {
                        census.live += occupancy.live;
                        census.regions.push(occupancy);
                    }
                },
                _ => {}
            }
        }
        census
    }

    /// The bytes of the regions of small objects.
    pub fn footprint(&self) -> usize {
        self.regions.len() * REGION_SIZE
    }

    /// The free bytes in holes too small to use.
    pub fn unusable(&self) -> usize {
        self.regions.iter().map(|region| REGION_SIZE - region.live - region.usable).sum()
    }

    /// The free bytes in holes too small to keep neighbours together.
    pub fn scattered(&self) -> usize {
        self.regions.iter().map(|region| REGION_SIZE - region.live - region.roomy).sum()
    }

    /// The regions whose holes are worth filling, the emptiest last.
    pub fn recyclable(mut self) -> Vec<Holes> {
        self.regions.retain(|region| region.usable >= REGION_SIZE / 32);
        self.regions.sort_by_key(|region| region.usable);
        self.regions.into_iter().map(|occupancy| Holes::of(occupancy.region)).collect()
    }
}

/// The holes that are left in a region. It has a copy of the region's marks, and so lasts through the next marking.
#[derive(Clone)]
pub(crate) struct Holes {
    rest: Span,
    marks: Box<[u64]>,
}

impl Holes {
    fn of(region: Region) -> Holes {
        Holes { rest: region.span(), marks: bitmap::blocks(region.span()).into() }
    }
}

impl Iterator for Holes {
    type Item = Span;

    fn next(&mut self) -> Option<Span> {
        let block = |address| self.marks[address % REGION_SIZE / BLOCK_SIZE];
        std::iter::from_fn(|| bitmap::next_run(&mut self.rest, false, block)).find(|hole| hole.size() >= SMALLEST_HOLE)
    }
}

impl Occupancy {
    fn of(region: Region) -> Occupancy {
        const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
        let (mut words, mut empty_bytes, mut empty_blocks) = (0, 0, 0);
        for &block in bitmap::blocks(region.span()) {
            words += block.count_ones() as usize;
            empty_bytes += (!(((block & LOW_BITS) + LOW_BITS) | block | LOW_BITS)).count_ones() as usize;
            empty_blocks += usize::from(block == 0);
        }
        Occupancy { region, live: words * 8, usable: empty_bytes * SMALLEST_HOLE, roomy: empty_blocks * BLOCK_SIZE }
    }
}

/// One worker's allocator in the old generation. It is valid until the next sweep.
#[derive(Clone)]
pub(crate) struct Promoter {
    /// The free memory in use.
    hole: Span,
    recycled: Option<Holes>,
    /// The rest of a fresh region.
    overflow: Span,
}

impl Default for Promoter {
    fn default() -> Promoter {
        Promoter { hole: EMPTY, recycled: None, overflow: EMPTY }
    }
}

impl Promoter {
    #[inline(always)]
    pub fn allocate(&mut self, size: usize, destinations: &Mutex<&mut Destinations>) -> usize {
        if size > self.hole.size() {
            return self.allocate_elsewhere(size, destinations);
        }
        bump(&mut self.hole, size)
    }

    #[inline(never)]
    fn allocate_elsewhere(&mut self, size: usize, destinations: &Mutex<&mut Destinations>) -> usize {
        // One hole is given up at most for a bigger object, so that it can't waste many.
        while size <= HOLE_SKIPPING_SIZE || self.hole.size() < HOLE_SKIPPING_SIZE {
            let Some(hole) = self.next_hole(destinations) else { break };
            self.hole = hole;
            if size <= hole.size() {
                return bump(&mut self.hole, size);
            } else if size > HOLE_SKIPPING_SIZE {
                break;
            }
        }
        if size > self.overflow.size() {
            let fresh = destinations.lock().regions.take(Kind::Old).0.span();
            let rest = std::mem::replace(&mut self.overflow, fresh);
            if rest.size() > self.hole.size() {
                self.hole = rest;
            }
        }
        let address = bump(&mut self.overflow, size);
        if size <= HOLE_SKIPPING_SIZE {
            self.hole = std::mem::replace(&mut self.overflow, EMPTY);
        }
        address
    }

    fn next_hole(&mut self, destinations: &Mutex<&mut Destinations>) -> Option<Span> {
        loop {
            if let Some(hole) = self.recycled.as_mut().and_then(Holes::next) {
                return Some(hole);
            }
            self.recycled = Some(destinations.lock().recyclable.pop()?);
        }
    }
}

#[inline(always)]
fn bump(free: &mut Span, size: usize) -> usize {
    free.start += size;
    free.start - size
}
