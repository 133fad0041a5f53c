//! The types of the locals and the operand stack, and checked access to them.

use super::types::Type;
use super::{Hierarchy, Verdict, Verifier, reject, reject_because, require};
use crate::Kind;
use crate::bytecode::StackOp;

pub(super) const BAD_OPERAND: &str = "Bad type on operand stack";
const BAD_LOCAL: &str = "Bad local variable type";
pub(super) const NO_SUCH_LOCAL: &str = "Illegal local variable number";
const UNDERFLOW: &str = "Operand stack underflow";

#[derive(Clone, Debug, Default)]
pub(super) struct Frame {
    /// As many as the method has.
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
    /// Whether a constructor has yet to call another on `this`.
    pub constructing: bool,
    /// Set whenever a local is written, so that handlers need checking only then.
    pub locals_changed: bool,
}

impl Frame {
    pub fn replace(&mut self, old: Type, new: Type) {
        self.stack.iter_mut().filter(|slot| **slot == old).for_each(|slot| *slot = new);
        for slot in self.locals.iter_mut().filter(|slot| **slot == old) {
            (*slot, self.locals_changed) = (new, true);
        }
    }
}

impl<H: Hierarchy> Verifier<'_, '_, H> {
    #[cold]
    pub(super) fn mismatch<T>(&self, what: &'static str, found: Type, wanted: &str) -> Verdict<T> {
        reject_because(what, format!("Type {} is not assignable to {wanted}", self.types.show(found)))
    }

    #[inline(always)]
    pub(super) fn assign(&mut self, found: Type, wanted: Type, what: &'static str) -> Verdict {
        if found == wanted { Ok(()) } else { self.widen(found, wanted, what) }
    }

    #[inline(never)]
    fn widen(&mut self, found: Type, wanted: Type, what: &'static str) -> Verdict {
        if self.types.is_assignable(found, wanted)? {
            Ok(())
        } else {
            self.mismatch(what, found, &self.types.show(wanted))
        }
    }

    #[inline]
    pub(super) fn push(&mut self, pushed: Type) -> Verdict {
        pushed.push_onto(&mut self.frame.stack);
        self.check_depth()
    }

    #[inline]
    fn check_depth(&self) -> Verdict {
        require(self.frame.stack.len() <= self.code.max_stack.into(), "Operand stack overflow")
    }

    #[inline]
    pub(super) fn pop_slot(&mut self) -> Verdict<Type> {
        self.frame.stack.pop().map_or_else(|| reject(UNDERFLOW), Ok)
    }

    /// Pops a value that can be assigned to `wanted`, and gives its own type.
    #[inline]
    pub(super) fn pop(&mut self, wanted: Type) -> Verdict<Type> {
        let mut found = self.pop_slot()?;
        if found == Type::HALF {
            found = self.pop_slot()?;
        }
        self.assign(found, wanted, BAD_OPERAND).map(|()| found)
    }

    #[inline]
    pub(super) fn pop_kind(&mut self, kind: Kind) -> Verdict {
        self.pop(if kind == Kind::Reference { self.types.object } else { Type::primitive(kind) }).map(drop)
    }

    /// Pops a reference, initialised or not.
    #[inline]
    pub(super) fn pop_reference(&mut self) -> Verdict<Type> {
        let found = self.pop_slot()?;
        if found.is_reference() { Ok(found) } else { self.mismatch(BAD_OPERAND, found, "reference type") }
    }

    #[inline]
    pub(super) fn local(&self, index: u16) -> Verdict<Type> {
        self.frame.locals.get(usize::from(index)).map_or_else(|| reject(NO_SUCH_LOCAL), |&found| Ok(found))
    }

    /// The type in a local that must be of `kind`.
    #[inline]
    pub(super) fn load(&mut self, kind: Kind, index: u16) -> Verdict<Type> {
        let found = self.local(index)?;
        match kind {
            Kind::Reference if found.is_reference() => Ok(found),
            Kind::Reference => self.mismatch(BAD_LOCAL, found, "reference type"),
            _ => self.assign(found, Type::primitive(kind), BAD_LOCAL).map(|()| found),
        }
    }

    /// Writes a local. A long or double that loses either half is gone whole.
    #[inline]
    pub(super) fn store(&mut self, index: u16, stored: Type) -> Verdict {
        let (locals, first) = (&mut self.frame.locals, usize::from(index));
        let last = first + usize::from(stored.is_wide());
        require(last < locals.len(), NO_SUCH_LOCAL)?;
        if locals[first] == stored {
            return Ok(());
        }
        if locals[first] == Type::HALF {
            locals[first - 1] = Type::TOP;
        }
        if locals[last].is_wide() {
            locals[last + 1] = Type::TOP;
        }
        locals[last] = Type::HALF;
        locals[first] = stored;
        self.frame.locals_changed = true;
        Ok(())
    }

    pub(super) fn shuffle(&mut self, op: StackOp) -> Verdict {
        let (count, pushed) = op.shuffle();
        let stack = &mut self.frame.stack;
        let Some(base) = stack.len().checked_sub(count) else { return reject(UNDERFLOW) };
        let mut popped = [Type::INT; 4];
        popped[..count].copy_from_slice(&stack[base..]);
        // The slots move in two groups, one starting at the bottom and one at the first slot that is pushed back.
        let splits = popped[0] == Type::HALF || pushed.first().is_some_and(|&first| popped[first] == Type::HALF);
        require(!splits && !popped.contains(&Type::TOP), BAD_OPERAND)?;
        stack.truncate(base);
        stack.extend(pushed.iter().map(|&position| popped[position]));
        self.check_depth()
    }
}
