//! Which registers of an interpreted frame hold references.

use carafe_classfile::bytecode;
use carafe_classfile::flow::{self, Frames, Graph};
use carafe_heap::Ref;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::instr::{self, Decoded, HAS_CALLED};
use crate::meta::{Class, Method, P};
use crate::runtime::frames::Frame;

/// The registers that hold references at one instruction.
struct Map {
    registers: Box<[u16]>,
    /// How many of them are not arguments of the instruction. Those come last.
    kept: usize,
    holder: P<Class>,
}

/// Drops the maps of classes that are being unloaded.
pub fn forget_unloaded() {
    MAPS.lock().retain(|_, map| !map.holder.is_unloaded());
    super::resume::forget_unloaded();
}

/// The answer for each instruction at which a collection has found a frame, by its address.
static MAPS: Mutex<FxHashMap<usize, Map>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// Visits the reference registers of an interpreted frame, but for the arguments that it has passed on.
pub fn visit_roots(frame: &mut Frame, method: P<Method>, visit: &mut dyn FnMut(*mut Ref)) {
    let (slots, pc, has_called) = (Frame::slots(frame), frame.pc & !HAS_CALLED, frame.pc & HAS_CALLED != 0);
    let mut visit_all = |map: &Map| {
        let registers = if has_called { &map.registers[..map.kept] } else { &map.registers };
        registers.iter().for_each(|&at| visit(slots.wrapping_add(at.into()).cast()));
    };
    let mut maps = MAPS.lock();
    if let Some(map) = maps.get(&pc) {
        return visit_all(map);
    }
    let (map, depends_on_frame) = analyse(frame, method, slots);
    visit_all(&map);
    if !depends_on_frame {
        maps.insert(pc, map);
    }
}

fn analyse(frame: &Frame, method: P<Method>, slots: *const u64) -> (Map, bool) {
    let instr = instr::current(frame);
    let stack_start = P::<Decoded>::at(method.slot.decoded.load(std::sync::atomic::Ordering::Acquire)).stack_start;
    method.with_body(|body| {
        let register = |position: usize| match position.checked_sub(body.max_locals.into()) {
            None => Some(position as u16).filter(|&local| local < stack_start),
            Some(slot) => (slot >= 16 || instr.pending >> slot & 1 == 0).then_some(stack_start + slot as u16),
        };
        let holds = |position, address| {
            // SAFETY: the register is one of the frame's.
            register(position).is_some_and(|at| unsafe { slots.add(at.into()).read() } == u64::from(address))
        };
        let graph = Graph::new(body).expect("the method has been decoded");
        let frames = Frames::new(body, &graph).expect("the method has been verified");
        let state = match graph.has_subroutines {
            true => frames.in_context(body, instr.bci.into(), holds),
            false => frames.at(body, instr.bci.into()),
        };
        let state = state.expect("a frame is at a reachable instruction");
        let effect =
            bytecode::decode(body.code, instr.bci.into()).ok().and_then(|(it, _)| flow::effect(&it, body.pool));
        let arguments = state.slots.len() - effect.map_or(0, |effect| effect.pops.into());
        let kept = state.references().filter(|&position| position < arguments).filter_map(register).count();
        (
            Map { registers: state.references().filter_map(register).collect(), kept, holder: method.holder },
            graph.has_subroutines,
        )
    })
}
