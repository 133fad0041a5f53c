//! Checks the heap's invariants on everything that the roots reach.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use crate::map::{self, Span};
use crate::mutator::{CARD_SHIFT, card_byte, is_carded};
use crate::object::{Ref, status};
use crate::regions::{Kind, is_young};
use crate::roots::{Roots, Scope};
use crate::scan::{Part, for_every_slot};

/// A set of objects in one span.
struct Seen {
    span: Span,
    bits: Vec<u64>,
}

impl Seen {
    fn new(span: Span) -> Seen {
        Seen { span, bits: vec![0; span.size().div_ceil(512)] }
    }

    fn insert(&mut self, object: Ref) -> bool {
        let index = (object.address() - self.span.start) / 8;
        let (word, bit) = (&mut self.bits[index / 64], 1 << (index % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }
}

/// Says what is wrong with `object` as the value of a slot.
fn fault(object: Ref, spans: &[Span]) -> Option<&'static str> {
    let address = object.address();
    if !spans.iter().any(|span| span.contains(address)) {
        return Some("it is outside the heap");
    }
    if map::LIVE.contains(address) && matches!(Kind::of(object), Kind::Unused | Kind::Continued) {
        return Some("its region holds no objects");
    }
    let class = object.class_word() as usize;
    (!map::HOT.contains(class) || !class.is_multiple_of(4)).then_some("it has no class")
}

/// Panics unless every reachable reference names an object, and every old object that refers to a young one is
/// remembered. `spans` are those of closed, open and collected objects.
pub(crate) fn verify(when: &str, spans: [Span; 3], roots: &mut dyn Roots, remembered: &[Part], pending: &[Ref]) {
    let referent_offset = roots.referent_offset();
    let remembered: HashSet<Part> = remembered.iter().copied().collect();
    let mut seen = spans.map(Seen::new);
    let mut stack = Vec::new();
    let mut reach = |stack: &mut Vec<Ref>, object: Ref, holder: &dyn Fn() -> String| {
        if object.is_null() || object.address() == map::ROOTS.start {
            return;
        }
        if let Some(fault) = fault(object, &spans) {
            panic!("{when} a collection, {} refers to {:#x}, but {fault}", holder(), object.address());
        }
        if seen.iter_mut().any(|seen| seen.span.contains(object.address()) && seen.insert(object)) {
            stack.push(object);
        }
    };
    let mut visit = |slots: &mut [Ref]| {
        slots.iter().for_each(|slot| reach(&mut stack, *slot, &|| format!("the root at {slot:p}")));
    };
    visit(&mut pending.to_vec());
    roots.strong(Scope::All, &mut visit);
    roots.weak(Scope::All, &mut visit);

    while let Some(object) = stack.pop() {
        let has_barrier = object.status().load(Relaxed) & status::BARRIER != 0;
        for_every_slot(object, referent_offset, |slot| {
            let offset = slot.offset_in(object);
            let holder = || format!("offset {offset} of {:#x}, of class {:#x},", object.address(), object.class_word());
            reach(&mut stack, slot.get(), &holder);
            let card = (offset >> CARD_SHIFT) as u32;
            let is_sound = if map::CLOSED.contains(object.address()) {
                slot.get().address() < map::CLOSED.end
            } else if is_young(object) {
                !has_barrier
            } else if is_carded(object) && card_byte(object, card).load(Relaxed) != 0 {
                remembered.contains(&Part { object, card })
            } else if has_barrier {
                !is_young(slot.get())
            } else {
                remembered.contains(&Part::whole(object))
            };
            assert!(is_sound, "{when} a collection, {} has escaped the write barrier", holder());
        });
    }
}
