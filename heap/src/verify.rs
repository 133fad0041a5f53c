//! Checks the heap's invariants on everything that the roots reach.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use crate::heap::State;
use crate::map;
use crate::mutator::{CARD_SHIFT, card_byte, is_carded};
use crate::object::status;
use crate::regions::is_young;
use crate::roots::Roots;
use crate::scan::{Part, for_every_slot};
use crate::walk::{describe, walk};

/// Panics unless every reachable reference names an object, and every old object that refers to a young one is
/// remembered.
pub(crate) fn verify(when: &str, state: &State, roots: &mut dyn Roots) {
    let referent_offset = roots.referent_offset();
    let remembered: HashSet<Part> = state.remembered.iter().copied().collect();
    walk(when, state.spans(), roots, &state.pending, &mut |object| {
        let has_barrier = object.status().load(Relaxed) & status::BARRIER != 0;
        for_every_slot(object, referent_offset, |slot| {
            let offset = slot.offset_in(object);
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
            assert!(is_sound, "{when}, {} has escaped the write barrier", describe(object, offset));
        });
    });
}
