//! Soft, weak, final and phantom references, in the order of strength that `java.lang.ref` specifies.

use std::sync::atomic::Ordering::Relaxed;

use crate::object::{Ref, ShapeKind};
use crate::scan::Slot;

/// The status bit of a `FinalReference` that has been made pending. Its referent is a strong field from then on.
const INACTIVE: u32 = 0b10_0000;

/// How one trace treats referents.
#[derive(Clone, Copy, Default)]
pub(crate) struct Referents {
    pub offset: u32,
    pub clear_soft: bool,
}

impl Referents {
    #[inline]
    pub fn slot(self, reference: Ref) -> Slot {
        Slot::of(reference, self.offset)
    }

    /// Whether `reference` keeps its referent alive.
    #[inline]
    pub fn is_strong(self, reference: Ref) -> bool {
        match reference.shape().kind {
            ShapeKind::Soft => !self.clear_soft,
            ShapeKind::Final => reference.status().load(Relaxed) & INACTIVE != 0,
            _ => false,
        }
    }
}

/// A trace that has found all that is strongly reachable.
pub(crate) trait Closure {
    /// The references met since the last call whose referents were not known to be alive.
    fn take_discovered(&mut self) -> Vec<Ref>;

    fn is_alive(&self, object: Ref) -> bool;

    /// Treats the referent of `reference` as a strong field.
    fn keep_referent(&mut self, reference: Ref);

    /// Finds what the kept referents lead to.
    fn complete(&mut self);
}

/// Clears the references whose referents are dead, keeps the objects that are to be finalised, and adds both kinds of
/// reference to `pending`.
pub(crate) fn process(closure: &mut impl Closure, referents: Referents, pending: &mut Vec<Ref>) {
    let mut phantoms = Vec::new();
    let mut discovered = closure.take_discovered();
    while !discovered.is_empty() {
        let mut finals = Vec::new();
        for reference in discovered {
            match reference.shape().kind {
                ShapeKind::Phantom => phantoms.push(reference),
                ShapeKind::Final if !closure.is_alive(referents.slot(reference).get()) => finals.push(reference),
                _ => settle(closure, referents, reference, pending),
            }
        }
        for reference in finals {
            if reference.status().fetch_or(INACTIVE, Relaxed) & INACTIVE == 0 {
                closure.keep_referent(reference);
                pending.push(reference);
            }
        }
        closure.complete();
        discovered = closure.take_discovered();
    }
    for reference in phantoms {
        settle(closure, referents, reference, pending);
    }
}

fn settle(closure: &mut impl Closure, referents: Referents, reference: Ref, pending: &mut Vec<Ref>) {
    let slot = referents.slot(reference);
    if closure.is_alive(slot.get()) {
        closure.keep_referent(reference);
    } else {
        slot.set(Ref::NULL);
        pending.push(reference);
    }
}
