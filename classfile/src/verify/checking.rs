//! Verification by type checking (JVMS 4.10.1): one pass, against the frames that the method declares.

use std::iter::repeat_n;

use smallvec::SmallVec;

use super::stack_map::{Declared, StackMaps};
use super::types::Type;
use super::{Fault, Hierarchy, Verdict, Verifier, reject, reject_because, require};
use crate::attribute;
use crate::bytecode::{Instruction, InvokeKind, decode};

const STARTS_INSTRUCTION: u8 = 1;
const STARTS_TRY: u8 = 2;

impl<H: Hierarchy> Verifier<'_, '_, H> {
    pub(super) fn check_types(&mut self, maps: &mut StackMaps) -> Verdict {
        let code = self.code;
        let arguments = self.enter();
        self.read_stack_maps(maps, arguments)?;
        let caught = self.caught_types()?;
        let mut marks: SmallVec<u8, 512> = repeat_n(0, code.bytes.len()).collect();
        let marks = &mut marks[..];
        code.handlers.iter().for_each(|handler| marks[usize::from(handler.start)] = STARTS_TRY);

        let (mut declared, mut reachable, mut bci) = (maps.frames.iter().peekable(), true, 0);
        while (bci as usize) < code.bytes.len() {
            self.bci = bci;
            match declared.next_if(|frame| frame.bci <= bci) {
                Some(frame) => self.adopt(maps, frame, reachable)?,
                None => require(reachable, "Expecting a stack map frame")?,
            }
            marks[bci as usize] |= STARTS_INSTRUCTION;
            let is_due = std::mem::take(&mut self.frame.locals_changed) || marks[bci as usize] & STARTS_TRY != 0;
            if is_due && !caught.is_empty() {
                self.check_handlers(maps, &caught)?;
            }
            let (instruction, next) = decode(code.bytes, bci)?;
            self.step(&instruction, next)?;
            // A constructor may throw after it has initialised its object, so a handler must accept both states.
            if matches!(instruction, Instruction::Invoke(InvokeKind::Special, _)) && self.frame.locals_changed {
                self.check_handlers(maps, &caught)?;
            }
            instruction.try_each_target(|target| self.check_jump(maps, target, None))?;
            (reachable, bci) = (instruction.falls_through(), next);
        }
        require(!reachable, "Control flow falls through code end")?;
        require(declared.next().is_none(), "StackMapTable error: bad offset")?;

        self.check_offsets(maps, |bci| marks.get(usize::from(bci)).is_none_or(|mark| mark & STARTS_INSTRUCTION != 0))
    }

    /// Checks that the method's tables point only at the `starts` of instructions.
    fn check_offsets(&self, maps: &StackMaps, starts: impl Fn(u16) -> bool) -> Verdict {
        let (class, code) = (self.types.class, self.code);
        let tables =
            code.attributes.into_iter().filter(|table| class.utf8(table.name) == attribute::LOCAL_VARIABLE_TABLE);
        let mut variables = tables.flat_map(|table| attribute::local_variables(table.bytes));
        Err(Box::new(Fault::Format(
            if !code.handlers.iter().all(|at| starts(at.start) && starts(at.end) && starts(at.handler)) {
                "Illegal exception table range"
            } else if !variables
                .all(|variable| starts(variable.start) && starts(variable.start.wrapping_add(variable.length)))
            {
                "Illegal local variable table range"
            } else if !maps.creations.iter().all(|&bci| starts(bci)) {
                "StackMapTable format error: bad offset for Uninitialized"
            } else {
                return Ok(());
            },
        )))
    }

    /// Goes on from the frame that is declared for the current instruction.
    fn adopt(&mut self, maps: &StackMaps, declared: &Declared, falls_into: bool) -> Verdict {
        require(declared.bci == self.bci, "StackMapTable error: bad offset")?;
        if falls_into {
            self.check_frame(maps, declared, None, "Instruction type does not match stack map")?;
        }
        let frame = &mut *self.frame;
        let (given, rest) = frame.locals.split_at_mut(declared.locals.len());
        given.copy_from_slice(&maps.locals[declared.locals.clone()]);
        rest.fill(Type::TOP);
        frame.stack.clear();
        frame.stack.extend_from_slice(&maps.stacks[declared.stack.clone()]);
        (frame.constructing, frame.locals_changed) = (declared.constructing, true);
        Ok(())
    }

    fn check_handlers(&mut self, maps: &StackMaps, caught: &[Type]) -> Verdict {
        let (code, bci) = (self.code, self.bci);
        let mut covering = code.handlers.iter().zip(caught).filter(|(handler, _)| handler.covers(bci));
        covering.try_for_each(|(handler, &caught)| self.check_jump(maps, handler.handler.into(), Some(caught)))
    }

    /// Checks a branch or, if an exception is `caught`, the way to its handler.
    fn check_jump(&mut self, maps: &StackMaps, target: u32, caught: Option<Type>) -> Verdict {
        let Ok(index) = maps.frames.binary_search_by_key(&target, |frame| frame.bci) else {
            let what = if caught.is_some() { "exception handler" } else { "branch target" };
            return reject_because("Expecting a stackmap frame", format!("There is none at {what} {target}"));
        };
        let what = match caught {
            Some(_) => "Stack map does not match the one at exception handler",
            None => "Inconsistent stackmap frames at branch target",
        };
        self.check_frame(maps, &maps.frames[index], caught, what)
    }

    fn check_frame(
        &mut self,
        maps: &StackMaps,
        declared: &Declared,
        caught: Option<Type>,
        what: &'static str,
    ) -> Verdict {
        let stack = &maps.stacks[declared.stack.clone()];
        if stack.len() != caught.map_or(self.frame.stack.len(), |_| 1) {
            return reject_because(what, "Current frame's stack size doesn't match stackmap.".into());
        }
        for (index, &wanted) in maps.locals[declared.locals.clone()].iter().enumerate() {
            if self.frame.locals[index] != wanted {
                self.assign(self.frame.locals[index], wanted, what)?;
            }
        }
        for (index, &wanted) in stack.iter().enumerate() {
            self.assign(caught.unwrap_or_else(|| self.frame.stack[index]), wanted, what)?;
        }
        if self.frame.constructing && !declared.constructing { reject(what) } else { Ok(()) }
    }
}
