//! Marking of the old generation and the open archived objects.
//!
//! It ignores young objects, so it can run between nursery collections while the program changes the heap. Each of
//! those hands it the marked objects that were written to. It is complete when it runs dry in a pause that has emptied
//! the nursery and visited the roots.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::map::{HOT, Span};
use crate::memory::{self, CLASSES};
use crate::mutator::is_carded;
use crate::object::{Ref, ShapeKind};
use crate::references::{self, Closure, Referents};
use crate::regions::{Kind, LARGE_SIZE};
use crate::roots::{Reached, Roots, Scope};
use crate::scan::{Part, Slot, has_referent};
use crate::work::{self, Worker};
use crate::{bitmap, map};

/// How many objects are on their way from memory while an earlier one is scanned.
const PREFETCHED: usize = 8;

fn class_byte<'a>(class_word: u32) -> Option<&'a AtomicU8> {
    let address = class_word as usize;
    // SAFETY: the table has a byte for each 64 bytes of the span.
    HOT.contains(address).then(|| unsafe { AtomicU8::from_ptr((CLASSES.start + ((address - HOT.start) >> 6)) as _) })
}

#[inline(always)]
fn is_unreached(object: Ref) -> bool {
    Kind::of(object).is_marked_through() && !bitmap::is_marked(object)
}

struct Marks;

impl Reached for Marks {
    fn object(&self, object: Ref) -> bool {
        !is_unreached(object)
    }

    fn instance_of(&self, class_word: u32) -> bool {
        class_byte(class_word).is_none_or(|byte| byte.load(Relaxed) != 0)
    }
}

/// A whole object on its stack has yet to be marked; a card belongs to a marked array. It shares no cache line with
/// another worker's.
#[repr(align(128))]
struct Marker {
    stack: Vec<Part>,
    discovered: Vec<Ref>,
    referents: Referents,
    /// The bytes that it has marked.
    marked: usize,
}

impl Marker {
    #[inline(always)]
    fn reach(&mut self, object: Ref) {
        if is_unreached(object) {
            self.stack.push(Part::whole(object));
        }
    }

    #[inline(always)]
    fn mark_and_scan<const SHARED: bool>(&mut self, part: Part) {
        let object = part.object;
        if part.is_whole() {
            let size = object.size();
            let marked_size = if size > LARGE_SIZE { 8 } else { size };
            if !bitmap::mark::<SHARED>(object, marked_size) {
                return;
            }
            self.marked += size;
            if let Some(byte) = class_byte(object.class_word()).filter(|byte| byte.load(Relaxed) == 0) {
                byte.store(1, Relaxed);
            }
            if object.shape().kind == ShapeKind::ReferenceArray && is_carded(object) {
                return self.stack.extend(Part::cards(object));
            }
        }
        self.scan_slots(part);
    }

    #[inline(always)]
    fn scan_slots(&mut self, part: Part) {
        let shape = part.object.shape();
        part.for_each_slot(
            shape,
            #[inline(always)]
            |slot: Slot| self.reach(slot.get()),
        );
        if has_referent(shape) {
            let referent = self.referents.slot(part.object).get();
            if self.referents.is_strong(part.object) {
                self.reach(referent);
            } else if is_unreached(referent) {
                self.discovered.push(part.object);
            }
        }
    }
}

impl Worker for Marker {
    fn stack(&mut self) -> &mut Vec<Part> {
        &mut self.stack
    }

    fn scan<const SHARED: bool>(&mut self, count: usize) {
        let mut queue = [Part::whole(Ref::NULL); PREFETCHED];
        let (mut taken, mut done) = (0, 0);
        loop {
            while taken - done < PREFETCHED
                && taken < count
                && let Some(part) = self.stack.pop()
            {
                memory::prefetch(part.object.address());
                bitmap::prefetch(part.object);
                queue[taken % PREFETCHED] = part;
                taken += 1;
            }
            if done == taken {
                return;
            }
            self.mark_and_scan::<SHARED>(queue[done % PREFETCHED]);
            done += 1;
        }
    }
}

/// One marking, from the clearing of the bitmap to the clearing of dead references.
pub(crate) struct Marking {
    markers: Vec<Marker>,
    /// Marked parts that were written to, and have yet to be scanned again.
    changed: Vec<Part>,
}

impl Marking {
    /// Starts with nothing marked in `spans`, which must cover every old and open object.
    pub fn new(spans: [Span; 2], referents: Referents, workers: usize) -> Marking {
        spans.into_iter().for_each(bitmap::clear);
        memory::release(CLASSES);
        let markers =
            (0..workers).map(|_| Marker { stack: Vec::new(), discovered: Vec::new(), referents, marked: 0 }).collect();
        Marking { markers, changed: Vec::new() }
    }

    fn visit(&mut self, slots: &[Ref]) {
        slots.iter().for_each(|&object| self.markers[0].reach(object));
    }

    /// Takes in the roots as they are now.
    pub fn add_roots(&mut self, roots: &mut dyn Roots, pending: &[Ref]) {
        self.visit(pending);
        roots.strong(Scope::Independent, &mut |slots| self.visit(slots));
    }

    /// Takes in what the write barrier has remembered.
    pub fn add_changes(&mut self, remembered: &[Part]) {
        let is_marked = |part: &&Part| part.object.address() >= map::OPEN.start && bitmap::is_marked(part.object);
        self.changed.extend(remembered.iter().filter(is_marked));
    }

    /// The bytes of the objects marked so far.
    pub fn marked(&self) -> usize {
        self.markers.iter().map(|marker| marker.marked).sum()
    }

    /// Whether there is nothing to do until more is taken in.
    pub fn is_dry(&self) -> bool {
        self.changed.is_empty() && self.markers[0].stack.is_empty()
    }

    /// Marks with up to `workers` threads until it is dry or `stop` says so. Returns whether it is dry.
    pub fn advance(&mut self, workers: usize, stop: &(dyn Fn() -> bool + Sync)) -> bool {
        while !self.changed.is_empty() && !stop() {
            let rest = self.changed.len().saturating_sub(256);
            self.changed.drain(rest..).for_each(|part| self.markers[0].scan_slots(part));
        }
        let workers = workers.min(self.markers.len());
        work::drain(&mut self.markers[..workers], stop) && self.changed.is_empty()
    }

    /// Marks until it is dry with the dependent roots included, or `stop` says so. Returns whether it is dry.
    pub fn close(&mut self, roots: &mut dyn Roots, stop: &(dyn Fn() -> bool + Sync)) -> bool {
        while self.advance(usize::MAX, stop) {
            roots.dependent(&Marks, &mut |slots| self.visit(slots));
            if self.is_dry() {
                return true;
            }
        }
        false
    }

    /// Once it is closed: deals with references and weak roots. The bitmap then shows what is alive.
    pub fn finish(mut self, roots: &mut dyn Roots, pending: &mut Vec<Ref>) {
        let referents = self.markers[0].referents;
        references::process(&mut Finishing { marking: &mut self, roots }, referents, pending);
        roots.weak(Scope::All, &mut |slots| {
            slots.iter_mut().filter(|slot| is_unreached(**slot)).for_each(|slot| *slot = Ref::NULL);
        });
        roots.forget_unreached(&Marks);
    }
}

struct Finishing<'a> {
    marking: &'a mut Marking,
    roots: &'a mut dyn Roots,
}

impl Closure for Finishing<'_> {
    fn take_discovered(&mut self) -> Vec<Ref> {
        self.marking.markers.iter_mut().flat_map(|marker| marker.discovered.drain(..)).collect()
    }

    fn is_alive(&self, object: Ref) -> bool {
        !is_unreached(object)
    }

    fn keep_referent(&mut self, reference: Ref) {
        let marker = &mut self.marking.markers[0];
        marker.reach(marker.referents.slot(reference).get());
    }

    fn complete(&mut self) {
        self.marking.close(self.roots, &|| false);
    }
}
