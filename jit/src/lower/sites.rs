//! Follows calls and null checks through Cranelift: a call by its source location, and a null check by its trap code.

use cranelift_codegen::ir::{SourceLoc, StackSlot, TrapCode};
use cranelift_codegen::{MachBufferFinalized, MachExceptionHandler};

use super::emit::UNREACHABLE;
use crate::Bailout;
use crate::ir::Graph;
use crate::tables::{self, Catch, Detail, Location, Position};

/// The largest frame. The stack's limit leaves room for it, since it is checked before the frame is made.
const FRAME_LIMIT: u32 = 24 << 10;

/// The source location of a return. Those below it number calls.
pub const RETURN: u32 = PLAIN - 1;
/// Source locations from this on hold a place in the bytecode. Cranelift keeps 31 bits of a location.
const PLAIN: u32 = 1 << 30;

pub struct Sites {
    /// The part of the frame that holds references, then the values of an exit. Offsets in `calls` are within it.
    pub area: StackSlot,
    calls: Vec<(Position, Detail)>,
    faults: Vec<Position>,
}

impl Sites {
    pub fn new(area: StackSlot) -> Sites {
        Sites { area, calls: Vec::new(), faults: Vec::new() }
    }

    pub(crate) fn call(&mut self, at: Position, detail: Detail) -> SourceLoc {
        self.calls.push((at, detail));
        SourceLoc::new(self.calls.len() as u32 - 1)
    }

    /// The location of code that is no call.
    pub fn plain(at: Position) -> SourceLoc {
        SourceLoc::new(PLAIN | at.word())
    }

    /// The place in the bytecode of each stretch of the function, which starts at offset `body`.
    pub fn positions(&self, buffer: &MachBufferFinalized, body: u32) -> Vec<(u32, Position)> {
        let position = |location: SourceLoc| match location.bits() {
            _ if location.is_default() => None,
            RETURN => None,
            bits @ PLAIN.. => Position::from_word(bits - PLAIN),
            call => Some(self.calls[call as usize].0),
        };
        buffer
            .get_srclocs_sorted()
            .iter()
            .filter_map(|range| Some((body + range.start, position(range.loc.as_abs())?)))
            .collect()
    }

    /// Whether a trap code is left.
    pub fn can_fault(&self) -> bool {
        self.faults.len() + 1 < UNREACHABLE.into()
    }

    pub fn fault(&mut self, at: Position) -> TrapCode {
        self.faults.push(at);
        TrapCode::unwrap_user(self.faults.len() as u8)
    }

    /// The tables of the compiled function, which starts at offset `body` of the method's code.
    pub fn tables(self, graph: &Graph, buffer: &MachBufferFinalized, body: u32) -> Result<Vec<u32>, Bailout> {
        let frame = buffer.frame_layout().expect("a function has a frame");
        if frame.frame_to_fp_offset > FRAME_LIMIT || buffer.total_size() >= 1 << 23 {
            return Err(Bailout("it is too large"));
        }
        let area = frame.frame_to_fp_offset - frame.stackslots[self.area].offset;
        let (ranges, mut sites, mut frame_size) = (buffer.get_srclocs_sorted(), Vec::new(), 0);
        for call in buffer.call_sites() {
            let range = ranges.get(ranges.partition_point(|range| range.end < call.ret_addr));
            let range = range.filter(|range| range.start < call.ret_addr);
            let Some((at, detail)) = range.and_then(|range| self.calls.get(range.loc.as_abs().bits() as usize)) else {
                continue;
            };
            let mut detail = detail.clone();
            rebase(&mut detail, area);
            if let (Detail::Call(catch, _), [MachExceptionHandler::Default(landing)]) =
                (&mut detail, call.exception_handlers)
            {
                *catch = Catch::At(body + landing.as_offset());
                frame_size = call.frame_offset.expect("a call with a handler knows its frame");
            }
            sites.push((body + call.ret_addr, *at, detail));
        }
        for trap in buffer.traps() {
            let at = self.faults.get(usize::from(trap.code.as_raw().get()) - 1);
            sites.extend(at.map(|&at| (body + trap.offset, at, Detail::NullFault)));
        }
        Ok(tables::encode(frame_size, &graph.scopes, sites))
    }
}

/// Turns offsets within the area, which starts `area` bytes below the frame pointer, into distances below that.
fn rebase(detail: &mut Detail, area: u32) {
    match detail {
        Detail::Call(_, offsets) => offsets.iter_mut().for_each(|offset| *offset = area - *offset),
        Detail::Exit(exit) => {
            let fields = exit.objects.iter_mut().flat_map(|object| &mut object.fields).map(|field| &mut field.2);
            for location in exit.frames.iter_mut().flat_map(|frame| &mut frame.values).chain(fields) {
                if let Location::Word(offset) | Location::Wide(offset) | Location::Address(offset) = location {
                    *offset = area - *offset;
                }
            }
        }
        Detail::NullFault => {}
    }
}
