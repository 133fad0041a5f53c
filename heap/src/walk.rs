//! A plain walk over the reachable objects, which changes nothing. The verifier and heap dumps use it.

use crate::map::{self, Span};
use crate::object::Ref;
use crate::regions::Kind;
use crate::roots::{Roots, Scope};
use crate::scan::for_every_slot;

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

/// Names a field for a message.
pub(crate) fn describe(object: Ref, offset: usize) -> String {
    format!("offset {offset} of {:#x}, of class {:#x},", object.address(), object.class_word())
}

/// Calls `visit` once with each object that `roots` or `pending` reach, however weakly. `spans` are those of closed,
/// open and collected objects. Panics, saying `when`, at a reference that names no object.
pub(crate) fn walk(when: &str, spans: [Span; 3], roots: &mut dyn Roots, pending: &[Ref], visit: &mut dyn FnMut(Ref)) {
    let referent_offset = roots.referent_offset();
    let mut seen = spans.map(Seen::new);
    let mut stack = Vec::new();
    let mut reach = |stack: &mut Vec<Ref>, object: Ref, holder: &dyn Fn() -> String| {
        // The anchor of static fields is the one object outside the heap.
        if object.is_null() || object.address() == map::ROOTS.start {
            return;
        }
        if let Some(fault) = fault(object, &spans) {
            panic!("{when}, {} refers to {:#x}, but {fault}", holder(), object.address());
        }
        if seen.iter_mut().any(|seen| seen.span.contains(object.address()) && seen.insert(object)) {
            stack.push(object);
        }
    };
    let mut reach_all = |slots: &mut [Ref]| {
        slots.iter().for_each(|slot| reach(&mut stack, *slot, &|| format!("the root at {slot:p}")));
    };
    reach_all(&mut pending.to_vec());
    roots.strong(Scope::All, &mut reach_all);
    roots.weak(Scope::All, &mut reach_all);
    while let Some(object) = stack.pop() {
        for_every_slot(object, referent_offset, |slot| {
            reach(&mut stack, slot.get(), &|| describe(object, slot.offset_in(object)));
        });
        visit(object);
    }
}
