//! The checks that the JVMS demands, and the guesses that the profile allows.

use super::{Builder, Fact, Step, Stop};
use crate::Budget;
use crate::ir::{Binary, Check, Condition, Failure, Null, Op, Ty, Value};
use crate::profile::Types;
use crate::runtime::{Helper, Routine};
use crate::tables::Reason;
use crate::vm::ClassId;

impl Builder<'_> {
    /// Ends the path with an exit to the interpreter, which runs the current instruction.
    pub(super) fn exit(&mut self, reason: Reason) -> Stop {
        self.emit_with_state(Op::Exit(reason), Ty::Void, &[]);
        self.graph[self.path.block].frequency *= if self.path.block == crate::ir::Block::ENTRY { 1.0 } else { 0.001 };
        Stop::Dead
    }

    pub(super) fn resolved<T>(&mut self, resolution: Option<T>) -> Step<T> {
        resolution.ok_or_else(|| self.exit(Reason::Unresolved))
    }

    pub(super) fn has_failed(&self, reason: Reason) -> bool {
        self.scopes.last().is_none_or(|scope| self.vm.has_failed(scope.method, scope.at.bci, reason))
    }

    /// Whether code here may rely on the profile in this way.
    pub(super) fn may_guess(&self, reason: Reason) -> bool {
        self.request.budget == Budget::Full && self.request.speculates && !self.has_failed(reason)
    }

    /// Goes on if the condition is true, and otherwise leaves for the interpreter.
    pub(super) fn guess(&mut self, condition: Condition, reason: Reason) -> Step {
        match self.settle(condition) {
            Ok(true) => {}
            Ok(false) => return Err(self.exit(reason)),
            Err(condition @ Condition { test, a, b }) => {
                self.emit_with_state(Op::Guard(test, Failure::Exit(reason)), Ty::Void, &[a, b]);
                self.assume(condition);
            }
        }
        Ok(())
    }

    /// Goes on if the condition is true, and otherwise has `thrower` throw, given the condition's operands.
    pub(super) fn check(&mut self, condition: Condition, thrower: Helper) -> Step {
        let Err(settled) = self.settle(condition).and_then(|truth| if truth { Ok(()) } else { Err(condition) }) else {
            return Ok(());
        };
        // A null check that has failed is made explicit, since a fault costs far more than a branch.
        let has_failed = !self.scopes.is_empty() && self.has_failed(Reason::Throws);
        if has_failed {
            let [passes, fails] = self.split(settled, 0.999);
            if let Some(path) = fails {
                self.path = path;
                let outcome = self.throw_with(thrower, &[condition.a, condition.b]);
                self.collect(outcome, &mut Vec::new())?;
            }
            self.path = passes.ok_or(Stop::Dead)?;
        } else if self.is_covered() {
            self.guess(settled, Reason::Throws)?;
        } else {
            self.emit(Op::Guard(settled.test, Failure::Throw(thrower)), Ty::Void, &[settled.a, settled.b]);
            self.assume(settled);
        }
        Ok(())
    }

    /// Leaves for no reason once in a while, so that frame states are put to the test.
    pub(super) fn exit_at_times(&mut self) -> Step {
        let (time, mask) = (self.emit(Op::Routine(Routine::NanoTime), Ty::Long, &[]), self.graph.long(0x3f0));
        let bits = self.binary(Binary::And, time, mask);
        let is_due = self.is_zero(bits);
        self.guess(!is_due, Reason::Stress)
    }

    pub(super) fn check_null(&mut self, object: Value) -> Step {
        let is_null = self.is_zero(object);
        if self.graph.bits(object).is_some() {
            return self.throw_with(Helper::ThrowNull, &[]);
        }
        self.check(!is_null, Helper::ThrowNull)
    }

    pub(super) fn initialize(&mut self, class: ClassId) {
        if self.vm.class(class).init_byte.is_some() && !self.path.facts.contains(&Fact::Initialized(class)) {
            self.emit_fallible(Op::Initialize(class), Ty::Void, &[]);
            self.path.learn(Fact::Initialized(class));
        }
    }

    /// The class of an object that is not null.
    pub(super) fn class_of(&mut self, object: Value) -> Value {
        match self.type_of(object).exact_class() {
            Some(class) => self.graph.long(class.0),
            None => self.emit(Op::ClassOf, Ty::Long, &[object]),
        }
    }

    pub(super) fn has_class(&mut self, object: Value, class: ClassId) -> Condition {
        Condition::new(Check::Equal, self.class_of(object), self.graph.long(class.0))
    }

    pub(super) fn is_instance(&mut self, object: Value, class: ClassId, null: Null) -> Condition {
        Condition::new(Check::Instance(null), object, self.graph.long(class.0))
    }

    /// Has quick code record the class of `object` here. For full code, gives what was recorded.
    pub(super) fn profile_type(&mut self, object: Value) -> Option<Types> {
        let bci = self.scopes.last()?.at.bci;
        if let Some(address) = self.profile_to_write().and_then(|profile| Some(profile.address(profile.site(bci)?))) {
            self.emit(Op::ProfileType(address), Ty::Void, &[object]);
        }
        self.profile_to_read()?.types(self.vm, bci)
    }

    /// Whether an object of what is known of `object` can be of exactly `class`.
    pub(super) fn may_have_class(&self, object: Value, class: ClassId) -> bool {
        let known = self.type_of(object);
        known.class.is_none_or(|bound| if known.exact { bound == class } else { self.vm.is_subtype(class, bound) })
    }

    /// Before a test against `target`, guesses from the profile whatever makes that cheaper or settles it.
    fn guess_type(&mut self, object: Value, target: ClassId, null: Null) -> Step {
        let test = self.is_instance(object, target, null);
        if self.settle(test).is_ok() {
            return Ok(());
        }
        let Some(types) = self.profile_type(object) else { return Ok(()) };
        if types.nulls == 0 && types.total() > 0.0 && self.may_guess(Reason::Null) {
            let info = self.vm.class(target);
            let is_costly = info.display_index.is_none() && !info.is_leaf;
            let only = types.only().filter(|&class| is_costly && self.may_have_class(object, class));
            if let Some(class) = only.filter(|_| self.may_guess(Reason::Class)) {
                let is_null = self.is_zero(object);
                self.guess(!is_null, Reason::Null)?;
                let has_class = self.has_class(object, class);
                self.guess(has_class, Reason::Class)?;
            }
        }
        Ok(())
    }

    /// The class that a type test names. Null needs none, so code goes on for null while that is unresolved.
    fn tested_class(&mut self, object: Value, index: u16) -> Step<Option<ClassId>> {
        let class = self.vm.class_at(self.scope().method, index);
        if class.is_none() {
            let is_null = self.is_zero(object);
            self.guess(is_null, Reason::Unresolved)?;
        }
        Ok(class)
    }

    pub(super) fn cast(&mut self, index: u16) -> Step<Value> {
        let object = self.pop();
        let Some(class) = self.tested_class(object, index)? else { return Ok(self.graph.null()) };
        self.guess_type(object, class, Null::Passes)?;
        let is_instance = self.is_instance(object, class, Null::Passes);
        self.check(is_instance, Helper::ThrowCast)?;
        Ok(object)
    }

    pub(super) fn instance_of(&mut self, index: u16) -> Step<Value> {
        let object = self.pop();
        let Some(class) = self.tested_class(object, index)? else { return Ok(self.graph.int(0)) };
        self.guess_type(object, class, Null::Fails)?;
        let is_instance = self.is_instance(object, class, Null::Fails);
        Ok(self.truth(is_instance))
    }
}
