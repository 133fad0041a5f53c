//! The unit of tracing, and the slots in it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::mutator::CARD_SHIFT;
use crate::object::{Ref, Shape, ShapeKind, array_base};

/// A whole object, or one card of a long reference array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, align(8))]
pub(crate) struct Part {
    pub object: Ref,
    pub card: u32,
}

impl Part {
    const WHOLE: u32 = u32::MAX;

    #[inline]
    pub fn whole(object: Ref) -> Part {
        Part { object, card: Part::WHOLE }
    }

    #[inline]
    pub fn is_whole(self) -> bool {
        self.card == Part::WHOLE
    }

    /// Every card of `array`, last first, so that a stack yields them in order.
    pub fn cards(array: Ref) -> impl Iterator<Item = Part> {
        (0..array.size().div_ceil(1 << CARD_SHIFT) as u32).rev().map(move |card| Part { object: array, card })
    }

    /// Calls `visit` with each strong slot, last first: a stack then yields the objects in the order of the fields.
    #[inline(always)]
    pub fn for_each_slot(self, shape: &Shape, mut visit: impl FnMut(Slot)) {
        let address = self.object.address();
        if shape.kind == ShapeKind::ReferenceArray {
            let mut start = array_base(2) as usize;
            let mut end = start + self.object.length() as usize * 4;
            if !self.is_whole() {
                start = start.max((self.card as usize) << CARD_SHIFT);
                end = end.min((self.card as usize + 1) << CARD_SHIFT);
            }
            while end > start {
                end -= 4;
                visit(Slot(address + end));
            }
        } else {
            for &offset in shape.ref_offsets().iter().rev() {
                visit(Slot(address + offset as usize));
            }
        }
    }
}

/// The address of a reference in a live object. The program may write it while marking reads it.
#[derive(Clone, Copy)]
pub(crate) struct Slot(usize);

impl Slot {
    #[inline]
    pub fn of(object: Ref, offset: u32) -> Slot {
        Slot(object.address() + offset as usize)
    }

    /// Its offset in `object`.
    pub fn offset_in(self, object: Ref) -> usize {
        self.0 - object.address()
    }

    #[inline(always)]
    fn cell<'a>(self) -> &'a AtomicU32 {
        // SAFETY: a slot is only made from an object and the offset of one of its references.
        unsafe { AtomicU32::from_ptr(self.0 as *mut u32) }
    }

    #[inline(always)]
    pub fn get(self) -> Ref {
        Ref(self.cell().load(Relaxed))
    }

    #[inline(always)]
    pub fn set(self, value: Ref) {
        self.cell().store(value.0, Relaxed);
    }
}

/// Whether the instances of `shape` have a referent.
#[inline(always)]
pub(crate) fn has_referent(shape: &Shape) -> bool {
    matches!(shape.kind, ShapeKind::Soft | ShapeKind::Weak | ShapeKind::Final | ShapeKind::Phantom)
}

/// Calls `visit` with every slot of `object`, a referent included.
#[inline]
pub(crate) fn for_every_slot(object: Ref, referent_offset: u32, mut visit: impl FnMut(Slot)) {
    let shape = object.shape();
    Part::whole(object).for_each_slot(shape, &mut visit);
    if has_referent(shape) {
        visit(Slot::of(object, referent_offset));
    }
}
