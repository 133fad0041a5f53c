//! What kind of value each local variable and stack slot holds.
//!
//! In a subroutine a local may be a reference for one caller and a number for another. So frames that hold different
//! return addresses are not merged, and [`Frames::in_context`] picks among them by the addresses in a real frame.

use smallvec::SmallVec;

use super::{BAD_CONSTANT, BAD_LOCAL, FALLS_OFF, INCONSISTENT_DEPTH, OVERFLOW, UNDERFLOW, UNREACHED};
use super::{Body, Graph, effect};
use crate::Kind;
use crate::bytecode::{CodeError, Instruction};

/// The contents of a local variable or stack slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// Nothing usable: never written, written differently on different paths, or the second slot of a long or double.
    Unusable,
    /// A value of a stack kind.
    Value(Kind),
    /// The bytecode index after the `jsr` that pushed it.
    ReturnAddress(u16),
}

impl Slot {
    pub const REFERENCE: Slot = Slot::Value(Kind::Reference);
}

/// The state before an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The local variables, then the operand stack from the bottom.
    pub slots: Vec<Slot>,
    max_locals: usize,
}

impl Frame {
    pub fn locals(&self) -> &[Slot] {
        &self.slots[..self.max_locals]
    }

    pub fn stack(&self) -> &[Slot] {
        &self.slots[self.max_locals..]
    }

    /// The positions in `slots` that hold references.
    pub fn references(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().enumerate().filter(|&(_, &slot)| slot == Slot::REFERENCE).map(|(position, _)| position)
    }

    fn return_addresses(&self) -> impl Iterator<Item = (usize, u16)> {
        self.slots.iter().enumerate().filter_map(|(position, &slot)| match slot {
            Slot::ReturnAddress(address) => Some((position, address)),
            _ => None,
        })
    }

    fn on_entry(body: &Body<'_>) -> Result<Frame, CodeError> {
        let mut frame = Frame { slots: Vec::new(), max_locals: body.max_locals.into() };
        body.arguments.iter().for_each(|kind| frame.push(kind.on_stack()));
        if frame.slots.len() > frame.max_locals {
            return Err(CodeError { bci: 0, reason: "Arguments can't fit into locals" });
        }
        frame.slots.resize(frame.max_locals, Slot::Unusable);
        Ok(frame)
    }

    fn push(&mut self, kind: Kind) {
        self.slots.extend(&[Slot::Value(kind), Slot::Unusable][..kind.slots().into()]);
    }

    /// Keeps what `other`, which is as deep, agrees with. Says whether anything changed.
    fn merge(&mut self, other: &Frame) -> bool {
        let mut changed = false;
        for (slot, other) in self.slots.iter_mut().zip(&other.slots) {
            if slot != other && *slot != Slot::Unusable {
                (*slot, changed) = (Slot::Unusable, true);
            }
        }
        changed
    }

    /// Becomes the state after `instruction`, which is followed by the one at `next`.
    pub fn step(&mut self, body: &Body<'_>, instruction: &Instruction<'_>, next: u32) -> Result<(), &'static str> {
        let effect = effect(instruction, body.pool).ok_or(BAD_CONSTANT)?;
        let rest = self.max_locals + self.stack().len().checked_sub(effect.pops.into()).ok_or(UNDERFLOW)?;
        match *instruction {
            Instruction::Store(kind, local) => {
                let local = usize::from(local);
                if local + usize::from(kind.slots()) > self.max_locals {
                    return Err(BAD_LOCAL);
                }
                if local > 0 && matches!(self.slots[local - 1], Slot::Value(Kind::Long | Kind::Double)) {
                    self.slots[local - 1] = Slot::Unusable;
                }
                self.slots.copy_within(rest.., local);
                self.slots.truncate(rest);
            }
            Instruction::Load(kind, local) if usize::from(local) + usize::from(kind.slots()) > self.max_locals => {
                return Err(BAD_LOCAL);
            }
            Instruction::Stack(op) => {
                let popped: SmallVec<Slot, 4> = self.slots.drain(rest..).collect();
                self.slots.extend(op.shuffle().1.iter().map(|&position| popped[position]));
            }
            Instruction::Jsr(_) => self.slots.push(Slot::ReturnAddress(next as u16)),
            _ => {
                self.slots.truncate(rest);
                self.push(effect.result);
            }
        }
        if self.stack().len() > body.max_stack.into() { Err(OVERFLOW) } else { Ok(()) }
    }
}

/// The frames at the start of each block.
#[derive(Clone, Debug)]
pub struct Frames<'g> {
    graph: &'g Graph,
    /// For each block, one frame for each set of return addresses with which it is reached.
    entries: Vec<SmallVec<Frame, 1>>,
}

/// How many slots all the frames of a method may have, which bounds the memory that hostile code can demand.
const SLOT_BUDGET: usize = 1 << 26;
/// How many chains of subroutine calls may reach one block.
pub(crate) const CONTEXT_BUDGET: usize = 4096;

struct Solver<'g> {
    frames: Frames<'g>,
    pending: std::collections::BTreeSet<(usize, usize)>,
    slots: usize,
}

impl Solver<'_> {
    fn reach(&mut self, block: usize, frame: &Frame) -> Result<(), &'static str> {
        let entries = &mut self.frames.entries[block];
        if entries.first().is_some_and(|entry| entry.slots.len() != frame.slots.len()) {
            return Err(INCONSISTENT_DEPTH);
        }
        let plain = !self.frames.graph.has_subroutines;
        match entries.iter().position(|entry| plain || entry.return_addresses().eq(frame.return_addresses())) {
            Some(context) if entries[context].merge(frame) => self.pending.insert((block, context)),
            Some(_) => false,
            None => {
                self.slots += frame.slots.len();
                if self.slots > SLOT_BUDGET || entries.len() == CONTEXT_BUDGET {
                    return Err("Method is too complex to analyse");
                }
                entries.push(frame.clone());
                self.pending.insert((block, entries.len() - 1))
            }
        };
        Ok(())
    }

    fn reach_handlers(&mut self, handlers: &[u32], frame: &Frame) -> Result<(), &'static str> {
        if handlers.is_empty() {
            return Ok(());
        }
        let caught = Frame { slots: [frame.locals(), &[Slot::REFERENCE]].concat(), max_locals: frame.max_locals };
        handlers.iter().try_for_each(|&handler| self.reach(handler as usize, &caught))
    }

    fn run(&mut self, body: &Body<'_>, index: usize, mut frame: Frame) -> Result<(), CodeError> {
        let graph = self.frames.graph;
        let block = &graph.blocks[index];
        let (mut locals_changed, mut last) = (true, Instruction::Nop);
        for (bci, instruction, next) in block.instructions(body.code) {
            let fail = |reason| CodeError { bci, reason };
            if locals_changed {
                self.reach_handlers(&block.handlers, &frame).map_err(fail)?;
            }
            frame.step(body, &instruction, next).map_err(fail)?;
            (locals_changed, last) = (matches!(instruction, Instruction::Store(..)), instruction);
        }
        let result = match last {
            Instruction::Ret(local) => match frame.locals().get(usize::from(local)) {
                Some(&Slot::ReturnAddress(address)) if usize::from(address) < body.code.len() => {
                    // An address is used once, and forgetting it lets the callers' frames merge again.
                    let spent = frame.slots.iter_mut().filter(|slot| **slot == Slot::ReturnAddress(address));
                    spent.for_each(|slot| *slot = Slot::Unusable);
                    self.reach(graph.block_at(address.into()), &frame)
                }
                _ => Err("Register does not contain return address"),
            },
            _ if last.falls_through() && block.end as usize == body.code.len() => Err(FALLS_OFF),
            _ => block.successors.iter().try_for_each(|&successor| self.reach(successor as usize, &frame)),
        };
        result.map_err(|reason| CodeError { bci: block.last, reason })
    }
}

impl<'g> Frames<'g> {
    pub fn new(body: &Body<'_>, graph: &'g Graph) -> Result<Frames<'g>, CodeError> {
        let frames = Frames { graph, entries: vec![SmallVec::new(); graph.blocks.len()] };
        let mut solver = Solver { frames, pending: Default::default(), slots: 0 };
        solver.reach(0, &Frame::on_entry(body)?).map_err(|reason| CodeError { bci: 0, reason })?;
        while let Some((block, context)) = solver.pending.pop_first() {
            solver.run(body, block, solver.frames.entries[block][context].clone())?;
        }
        Ok(solver.frames)
    }

    /// The frame before the instruction at `bci`, on whatever path it is reached. `None` in dead code.
    pub fn at(&self, body: &Body<'_>, bci: u32) -> Option<Frame> {
        self.in_context(body, bci, |_, _| true)
    }

    /// The frame before the instruction at `bci` in one activation, where `holds(position, address)` says whether a
    /// slot holds that return address. A collector must use this if the graph has subroutines.
    pub fn in_context(&self, body: &Body<'_>, bci: u32, holds: impl Fn(usize, u16) -> bool) -> Option<Frame> {
        let index = self.graph.block_at(bci);
        let frames = self.entries[index].iter().filter_map(|entry| {
            let mut frame = entry.clone();
            let before = self.graph.blocks[index].instructions(body.code).take_while(|&(at, ..)| at < bci);
            for (_, instruction, next) in before {
                frame.step(body, &instruction, next).ok()?;
            }
            let fits = frame.return_addresses().all(|(position, address)| holds(position, address));
            fits.then_some(frame)
        });
        frames.reduce(|mut merged, frame| {
            merged.merge(&frame);
            merged
        })
    }

    pub(super) fn depths(&self, body: &Body<'_>) -> Vec<u16> {
        let mut depths = vec![UNREACHED; body.code.len()];
        for (block, entries) in self.graph.blocks.iter().zip(&self.entries) {
            let Some(mut depth) = entries.first().map(|entry| entry.stack().len() as u16) else { continue };
            for (bci, instruction, _) in block.instructions(body.code) {
                depths[bci as usize] = depth;
                depth = effect(&instruction, body.pool).map_or(depth, |effect| depth - effect.pops + effect.pushes);
            }
        }
        depths
    }
}
