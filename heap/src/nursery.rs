//! The nursery collection: copies the young objects that roots and remembered objects reach.
//!
//! A copied object's header is replaced by its new reference and an odd class word. Afterwards every old object either
//! has its barrier bit set and refers to nothing young, or is remembered.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::map::Span;
use crate::memory;
use crate::mutator::{card_byte, is_carded};
use crate::object::{Ref, Shape, ShapeKind, status};
use crate::references::{self, Closure, Referents};
use crate::regions::{Kind, REGION_SIZE, Region, Regions};
use crate::roots::{Roots, Scope};
use crate::scan::{Part, Slot, has_referent};
use crate::sweep::{Holes, Promoter};
use crate::work::{self, Worker};

/// Where the number of collections survived lies in the header, read as one little-endian word.
const AGE_SHIFT: u32 = 32 + 3;
const AGE_MASK: u64 = 0b11 << AGE_SHIFT;
const HEADER_BARRIER: u64 = (status::BARRIER as u64) << 32;
const FORWARDED: u64 = 1;
/// How far from an object the memory lies that is loaded ahead.
const NEARBY: usize = 256;

#[inline(always)]
fn header<'a>(object: Ref) -> &'a AtomicU64 {
    // SAFETY: an object starts with an aligned word, and no thread of the program runs.
    unsafe { AtomicU64::from_ptr(object.field(0)) }
}

#[inline(always)]
fn forwarding_to(object: Ref) -> u64 {
    u64::from(object.0) << 32 | FORWARDED
}

/// Where `object` is now, if it is known to survive.
#[inline]
fn survivor(object: Ref) -> Option<Ref> {
    match Kind::of(object) {
        Kind::Young => Some(header(object).load(Relaxed)).filter(|word| word & FORWARDED != 0).map(forwardee),
        Kind::YoungLarge => None,
        _ => Some(object),
    }
}

#[inline(always)]
fn forwardee(header: u64) -> Ref {
    Ref((header >> 32) as u32)
}

/// The memory into which workers copy.
#[derive(Default)]
pub(crate) struct Destinations {
    pub regions: Regions,
    /// The old regions that have holes worth filling, the emptiest last.
    pub recyclable: Vec<Holes>,
    /// The regions of the nursery, and the first of each young large object.
    pub young: Vec<Region>,
}

/// What a nursery collection is to do.
pub(crate) struct Plan<'a> {
    /// An object that has survived this many collections is promoted.
    pub tenure: u32,
    /// Once this many bytes have been kept young, the rest is promoted.
    pub survivor_limit: usize,
    pub referent_offset: u32,
    pub pinned: &'a [Ref],
    /// Whether to overwrite what is freed, so that a stale reference fails at once.
    pub poison: bool,
}

/// What it did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcome {
    /// The bytes that stay young.
    pub survived: usize,
    /// The bytes copied to the old generation.
    pub promoted: usize,
    /// The bytes that became old where they were.
    pub retained: usize,
}

/// It shares no cache line with another worker's.
#[repr(align(128))]
struct Copier<'a> {
    stack: Vec<Part>,
    /// The entries below this depth have waited long, so their objects have left the caches.
    stale: usize,
    survivors: Span,
    promoter: Promoter,
    /// The plan's tenure, as it stands in a header.
    tenure: u64,
    survivor_limit: usize,
    referents: Referents,
    destinations: &'a Mutex<&'a mut Destinations>,
    remembered: Vec<Part>,
    discovered: Vec<Ref>,
    outcome: Outcome,
}

impl Copier<'_> {
    /// Updates a slot, and returns whether it still holds a young object.
    #[inline(always)]
    fn trace<const SHARED: bool>(&mut self, slot: Slot) -> bool {
        let object = slot.get();
        if Kind::of(object) < Kind::Survivor {
            return false;
        }
        let moved = self.evacuate::<SHARED>(object);
        slot.set(moved);
        Kind::of(moved) == Kind::Survivor
    }

    /// Where a young object is once it has survived.
    #[inline(always)]
    fn evacuate<const SHARED: bool>(&mut self, object: Ref) -> Ref {
        if Kind::of(object) != Kind::Young {
            self.keep_in_place(object);
            return object;
        }
        let word = header(object).load(Relaxed);
        if word & FORWARDED != 0 {
            return forwardee(word);
        }
        // SAFETY: the header was not forwarded when it was read, so its low half is a class word.
        let shape = unsafe { &*(word as u32 as usize as *const Shape) };
        let size = if shape.is_array() { shape.array_size(object.length()) } else { shape.size as usize };
        let stays_young =
            word & AGE_MASK < self.tenure && (size <= self.survivors.size() || self.more_survivor_space());
        let (address, new_word) = if stays_young {
            self.survivors.start += size;
            self.outcome.survived += size;
            (self.survivors.start - size, word + (1 << AGE_SHIFT))
        } else {
            self.outcome.promoted += size;
            (self.promoter.allocate(size, self.destinations), word & !AGE_MASK | HEADER_BARRIER)
        };
        // Neighbours tend to survive together, and in a large nursery they have long left the caches.
        [object.address() - NEARBY, object.address() + NEARBY, address + NEARBY].into_iter().for_each(memory::prefetch);
        let copy = Ref::from_address(address);
        copy_object(object.address(), address, size);
        header(copy).store(new_word, Relaxed);
        if !SHARED {
            header(object).store(forwarding_to(copy), Relaxed);
        } else if let Err(winner) = header(object).compare_exchange(word, forwarding_to(copy), Relaxed, Relaxed) {
            // The copy is left as garbage, which nothing ever parses.
            return forwardee(winner);
        }
        if shape.ref_count != 0 || shape.kind == ShapeKind::ReferenceArray || has_referent(shape) {
            self.stack.push(Part::whole(copy));
            if size <= NEARBY {
                Part::whole(copy).for_each_slot(shape, |slot| memory::prefetch(slot.get().address()));
            }
        }
        copy
    }

    /// Starts to load what the next stale entries will need: first their objects, then the young ones that those hold.
    #[inline(never)]
    fn look_ahead(&mut self) {
        self.stale = self.stack.len();
        let below = |depth| self.stack.iter().nth_back(depth);
        if let Some(far) = below(5) {
            memory::prefetch(far.object.address());
        }
        let Some(near) = below(1).filter(|near| !near.is_whole() || !is_carded(near.object)) else { return };
        // An object mostly lies just after those that it holds. A card has too many slots to go that far for each.
        let lines = if near.is_whole() { 8 } else { 1 };
        near.for_each_slot(near.object.shape(), |slot| {
            if Kind::of(slot.get()) == Kind::Young {
                (0..lines).for_each(|line| memory::prefetch(slot.get().address() - line * 64));
            }
        });
    }

    #[cold]
    fn more_survivor_space(&mut self) -> bool {
        if self.outcome.survived >= self.survivor_limit {
            self.tenure = 0;
            return false;
        }
        let mut destinations = self.destinations.lock();
        let (region, _) = destinations.regions.take(Kind::Survivor);
        destinations.young.push(region);
        self.survivors = region.span();
        true
    }

    #[cold]
    fn keep_in_place(&mut self, object: Ref) {
        if Kind::of(object) == Kind::YoungLarge && Kind::promote_large(object) {
            object.status().fetch_or(status::BARRIER, Relaxed);
            self.outcome.retained += object.size();
            self.stack.push(Part::whole(object));
        }
    }

    /// Deals with the referent, and returns whether it is young and traced.
    #[cold]
    fn trace_referent<const SHARED: bool>(&mut self, reference: Ref) -> bool {
        let slot = self.referents.slot(reference);
        if self.referents.is_strong(reference) {
            return self.trace::<SHARED>(slot);
        }
        if Kind::of(slot.get()) >= Kind::Survivor {
            self.discovered.push(reference);
        }
        false
    }

    /// Remembers an old object that refers to a young one, unless it is remembered already.
    fn remember(&mut self, object: Ref) {
        let word = object.status().load(Relaxed);
        if word & status::BARRIER != 0 {
            object.status().store(word & !status::BARRIER, Relaxed);
            self.remembered.push(Part::whole(object));
        }
    }

    #[inline(always)]
    fn scan_part<const SHARED: bool>(&mut self, part: Part) {
        let object = part.object;
        let shape = object.shape();
        if shape.kind == ShapeKind::ReferenceArray && part.is_whole() && is_carded(object) {
            return self.stack.extend(Part::cards(object));
        }
        let mut has_young = false;
        part.for_each_slot(
            shape,
            #[inline(always)]
            |slot| has_young |= self.trace::<SHARED>(slot),
        );
        if has_referent(shape) {
            has_young |= self.trace_referent::<SHARED>(object);
        }
        if has_young && Kind::of(object) != Kind::Survivor {
            if part.is_whole() {
                self.remember(object);
            } else {
                card_byte(object, part.card).store(1, Relaxed);
                self.remembered.push(part);
            }
        }
    }
}

/// Copies `size` bytes, without a call for the small objects that most are.
#[inline(always)]
fn copy_object(from: usize, to: usize, size: usize) {
    // SAFETY: every range copied lies within both the object and the fresh memory for its copy.
    let copy = |offset: usize, count: usize| unsafe {
        std::ptr::copy_nonoverlapping((from + offset) as *const u8, (to + offset) as *mut u8, count);
    };
    if size > 64 {
        copy(0, size);
    } else if size > 32 {
        copy(0, 32);
        copy(size - 32, 32);
    } else if size > 8 {
        copy(0, 16);
        copy(size - 16, 16);
    }
}

impl Worker for Copier<'_> {
    fn stack(&mut self) -> &mut Vec<Part> {
        &mut self.stack
    }

    fn scan<const SHARED: bool>(&mut self, count: usize) {
        for _ in 0..count {
            let Some(part) = self.stack.pop() else { return };
            if self.stack.len() < self.stale {
                self.look_ahead();
            }
            self.scan_part::<SHARED>(part);
        }
    }
}

impl Closure for Vec<Copier<'_>> {
    fn take_discovered(&mut self) -> Vec<Ref> {
        self.iter_mut().flat_map(|copier| copier.discovered.drain(..)).collect()
    }

    fn is_alive(&self, object: Ref) -> bool {
        survivor(object).is_some()
    }

    fn keep_referent(&mut self, reference: Ref) {
        let copier = &mut self[0];
        if copier.trace::<false>(copier.referents.slot(reference)) {
            copier.remember(reference);
        }
    }

    fn complete(&mut self) {
        work::drain(self, &|| false);
    }
}

/// Collects the nursery with a worker for each of `promoters`. `remembered` and `pending` are roots, and are brought
/// up to date.
pub(crate) fn collect(
    plan: &Plan,
    roots: &mut dyn Roots,
    destinations: &mut Destinations,
    promoters: &mut Vec<Promoter>,
    remembered: &mut Vec<Part>,
    pending: &mut Vec<Ref>,
) -> Outcome {
    let condemned = std::mem::take(&mut destinations.young);
    let pinned = pin_in_place(plan.pinned);
    // Scanning remembers again whatever still needs it.
    for part in remembered.iter() {
        if part.is_whole() {
            part.object.status().store(part.object.status().load(Relaxed) | status::BARRIER, Relaxed);
        } else {
            card_byte(part.object, part.card).store(0, Relaxed);
        }
    }

    let referents = Referents { offset: plan.referent_offset, clear_soft: false };
    let shared = Mutex::new(&mut *destinations);
    let survivor_limit = plan.survivor_limit;
    let new_copier = |promoter| Copier {
        stack: Vec::new(),
        stale: usize::MAX,
        survivors: Span { start: 0, end: 0 },
        promoter,
        tenure: u64::from(plan.tenure) << AGE_SHIFT,
        survivor_limit,
        referents,
        destinations: &shared,
        remembered: Vec::new(),
        discovered: Vec::new(),
        outcome: Outcome::default(),
    };
    let mut copiers: Vec<Copier> = promoters.drain(..).map(new_copier).collect();
    let first = &mut copiers[0];
    first.stack = std::mem::take(remembered);
    let mut visit = |slots: &mut [Ref]| {
        for slot in slots.iter_mut().filter(|slot| Kind::of(**slot) >= Kind::Survivor) {
            *slot = first.evacuate::<false>(*slot);
        }
    };
    visit(pending);
    visit(&mut plan.pinned.to_vec());
    roots.strong(Scope::Young, &mut visit);
    copiers.complete();
    references::process(&mut copiers, referents, pending);
    roots.weak(Scope::Young, &mut |slots| {
        for slot in slots.iter_mut().filter(|slot| Kind::of(**slot) >= Kind::Survivor) {
            *slot = survivor(*slot).unwrap_or(Ref::NULL);
        }
    });

    let mut outcome = Outcome::default();
    for mut copier in copiers {
        outcome.survived += copier.outcome.survived;
        outcome.promoted += copier.outcome.promoted;
        outcome.retained += copier.outcome.retained;
        remembered.append(&mut copier.remembered);
        promoters.push(copier.promoter);
    }
    for (object, word) in pinned {
        header(object).store(word & !AGE_MASK | HEADER_BARRIER, Relaxed);
        Region::of(object).set_kind(Kind::Old);
        outcome.retained += REGION_SIZE;
    }
    for region in condemned.into_iter().filter(|region| region.kind() >= Kind::Survivor) {
        if plan.poison {
            memory::fill(region.span(), 0xDB);
        }
        destinations.regions.free(region);
    }
    destinations.young.iter().for_each(|region| region.set_kind(Kind::Young));
    outcome
}

/// Forwards the small young objects among `pinned` to themselves, and returns them with their headers.
fn pin_in_place(pinned: &[Ref]) -> Vec<(Ref, u64)> {
    let young = pinned.iter().filter(|&&object| Kind::of(object) == Kind::Young);
    let headers = young.map(|&object| (object, header(object).swap(forwarding_to(object), Relaxed)));
    headers.filter(|(_, word)| word & FORWARDED == 0).collect()
}
