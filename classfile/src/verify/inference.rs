//! Verification by type inference (JVMS 4.10.2), for class files that have no stack maps.
//!
//! A subroutine is analysed once for each chain of calls that reaches it: as in [`crate::flow::Frames`], frames that
//! hold different return addresses are not merged.

use std::collections::BTreeSet;

use super::frame::Frame;
use super::types::Type;
use super::{Hierarchy, TOO_COMPLEX, TYPE_BUDGET, Verdict, Verifier, reject, require};
use crate::bytecode::{Instruction, InvokeKind};
use crate::flow::{Block, Body, CONTEXT_BUDGET, Graph};

struct Solution<'g> {
    graph: &'g Graph,
    /// For each block, a frame for each set of return addresses.
    entries: Vec<Vec<Frame>>,
    pending: BTreeSet<(usize, usize)>,
    caught: Vec<Type>,
    size: usize,
}

fn return_addresses(frame: &Frame) -> impl Iterator<Item = (usize, &Type)> {
    frame.locals.iter().chain(&frame.stack).enumerate().filter(|(_, slot)| slot.address().is_some())
}

impl<H: Hierarchy> Verifier<'_, '_, H> {
    pub(super) fn infer_types(&mut self) -> Verdict {
        let (code, pool) = (self.code, &self.types.class.pool);
        let (max_locals, max_stack) = (code.max_locals, code.max_stack);
        let body = Body { code: code.bytes, handlers: &code.handlers, max_locals, max_stack, arguments: &[], pool };
        let graph = &Graph::new(&body).inspect_err(|error| self.bci = error.bci)?;
        graph.blocks.iter().try_for_each(|block| self.check_operands(block))?;
        let (entries, caught) = (vec![Vec::new(); graph.blocks.len()], self.caught_types()?);
        let solution = &mut Solution { graph, entries, pending: BTreeSet::new(), caught, size: 0 };
        self.enter();
        self.reach(solution, 0)?;
        while let Some((block, context)) = solution.pending.pop_first() {
            self.frame.clone_from(&solution.entries[block][context]);
            self.infer_block(solution, &graph.blocks[block])?;
        }
        Ok(())
    }

    /// The static constraints (JVMS 4.9.1), which hold in dead code too.
    fn check_operands(&mut self, block: &Block) -> Verdict {
        for (bci, instruction, _) in block.instructions(self.code.bytes) {
            self.bci = bci;
            let end = match instruction {
                Instruction::Load(kind, local) | Instruction::Store(kind, local) => {
                    u32::from(local) + u32::from(kind.slots())
                }
                Instruction::Increment(local, _) | Instruction::Ret(local) => u32::from(local) + 1,
                Instruction::Switch(_) => {
                    let padding = &self.code.bytes[bci as usize + 1..(bci as usize + 1).next_multiple_of(4)];
                    require(padding.iter().all(|&byte| byte == 0), "Non zero padding bytes in switch")?;
                    continue;
                }
                _ => continue,
            };
            require(end <= self.code.max_locals.into(), super::frame::NO_SUCH_LOCAL)?;
        }
        Ok(())
    }

    fn infer_block(&mut self, solution: &mut Solution<'_>, block: &Block) -> Verdict {
        let mut last = Instruction::Nop;
        self.frame.locals_changed = true;
        for (bci, instruction, next) in block.instructions(self.code.bytes) {
            self.bci = bci;
            if std::mem::take(&mut self.frame.locals_changed) {
                self.reach_handlers(solution, block)?;
            }
            self.step(&instruction, next)?;
            if matches!(instruction, Instruction::Invoke(InvokeKind::Special, _)) && self.frame.locals_changed {
                self.reach_handlers(solution, block)?;
            }
            last = instruction;
        }
        let goes_on = |bci: u32| require((bci as usize) < self.code.bytes.len(), "Falling off the end of the code");
        if let Instruction::Ret(local) = last {
            let spent = self.local(local)?;
            let Some(address) = spent.address() else {
                return reject("Register does not contain return address");
            };
            goes_on(address)?;
            self.frame.replace(spent, Type::TOP);
            return self.reach(solution, solution.graph.block_at(address));
        }
        if last.falls_through() {
            goes_on(block.end)?;
        }
        block.successors.iter().try_for_each(|&successor| self.reach(solution, successor as usize))
    }

    fn reach_handlers(&mut self, solution: &mut Solution<'_>, block: &Block) -> Verdict {
        if block.handlers.is_empty() {
            return Ok(());
        }
        require(self.code.max_stack > 0, "Operand stack overflow")?;
        let (code, stack) = (self.code, std::mem::replace(&mut self.frame.stack, vec![Type::TOP]));
        for (index, handler) in code.handlers.iter().enumerate().filter(|(_, handler)| handler.covers(block.start)) {
            self.frame.stack[0] = solution.caught[index];
            self.reach(solution, solution.graph.block_at(handler.handler.into()))?;
        }
        self.frame.stack = stack;
        Ok(())
    }

    /// Merges the current frame into that at the start of `block`.
    fn reach(&mut self, solution: &mut Solution<'_>, block: usize) -> Verdict {
        let (frame, entries) = (&*self.frame, &mut solution.entries[block]);
        require(
            entries.first().is_none_or(|entry| entry.stack.len() == frame.stack.len()),
            "Inconsistent stack height",
        )?;
        let plain = !solution.graph.has_subroutines;
        let same_calls = |entry: &Frame| plain || return_addresses(entry).eq(return_addresses(frame));
        let Some(context) = entries.iter().position(same_calls) else {
            solution.size += frame.locals.len() + frame.stack.len();
            require(solution.size <= TYPE_BUDGET && entries.len() < CONTEXT_BUDGET, TOO_COMPLEX)?;
            solution.pending.insert((block, entries.len()));
            entries.push(frame.clone());
            return Ok(());
        };
        let entry = &mut entries[context];
        let mut changed = frame.constructing && !std::mem::replace(&mut entry.constructing, true);
        for (old, &new) in entry.stack.iter_mut().zip(&frame.stack).chain(entry.locals.iter_mut().zip(&frame.locals)) {
            let merged = self.types.merge(*old, new)?;
            changed |= std::mem::replace(old, merged) != merged;
        }
        require(!entry.stack.contains(&Type::TOP), "Mismatched stack types")?;
        // A long and a double agree in their second halves only.
        for index in 1..entry.locals.len() {
            if entry.locals[index] == Type::HALF && !entry.locals[index - 1].is_wide() {
                entry.locals[index] = Type::TOP;
            }
        }
        if changed {
            solution.pending.insert((block, context));
        }
        Ok(())
    }
}
