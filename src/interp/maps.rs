//! Which registers of an interpreted frame hold references.

use carafe_classfile::flow::{Frames, Graph};
use carafe_heap::Ref;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::instr::{self, Decoded};
use crate::meta::{Method, P};
use crate::runtime::frames::Frame;

/// The answer for each instruction at which a collection has found a frame, by its address.
static MAPS: Mutex<FxHashMap<usize, Box<[u16]>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// Visits the reference registers of an interpreted frame.
pub fn visit_roots(frame: &mut Frame, method: P<Method>, visit: &mut dyn FnMut(*mut Ref)) {
    let slots = Frame::slots(frame);
    let mut visit_all =
        |registers: &[u16]| registers.iter().for_each(|&at| visit(slots.wrapping_add(at.into()).cast()));
    let mut maps = MAPS.lock();
    if let Some(registers) = maps.get(&frame.pc) {
        return visit_all(registers);
    }
    let (registers, depends_on_frame) = analyse(frame, method, slots);
    visit_all(&registers);
    if !depends_on_frame {
        maps.insert(frame.pc, registers);
    }
}

fn analyse(frame: &Frame, method: P<Method>, slots: *const u64) -> (Box<[u16]>, bool) {
    let instr = instr::current(frame);
    let stack_start = P::<Decoded>::at(method.slot.decoded.load(std::sync::atomic::Ordering::Acquire)).stack_start;
    method.with_body(|body| {
        let register = |position: usize| match position.checked_sub(body.max_locals.into()) {
            None => Some(position as u16).filter(|&local| local < stack_start),
            Some(slot) => (slot >= 16 || instr.pending >> slot & 1 == 0).then_some(stack_start + slot as u16),
        };
        // SAFETY: the register is one of the frame's.
        let holds = |position, address| {
            register(position).is_some_and(|at| unsafe { slots.add(at.into()).read() } == u64::from(address))
        };
        let graph = Graph::new(body).expect("the method has been decoded");
        let frames = Frames::new(body, &graph).expect("the method has been verified");
        let state = match graph.has_subroutines {
            true => frames.in_context(body, instr.bci.into(), holds),
            false => frames.at(body, instr.bci.into()),
        };
        let state = state.expect("a frame is at a reachable instruction");
        (state.references().filter_map(register).collect(), graph.has_subroutines)
    })
}
