//! The meaning of each instruction (JVMS 6.5).

use carafe_classfile::Kind;
use carafe_classfile::bytecode::{self, BinaryOp, Instruction};

use super::{Builder, Step, Stop};
use crate::Bailout;
use crate::ir::{Binary, Check, Condition, Op, Ty, Unary, Value};
use crate::runtime::{Helper, Routine};
use crate::tables::Reason;

/// A branch that was reached this often, and never taken, is left out.
pub const CONVINCING: u32 = 30;

impl Builder<'_> {
    pub(super) fn instruction(&mut self, instruction: Instruction<'_>) -> Step {
        use Instruction::*;
        let method = self.scope().method;
        let result = match instruction {
            Nop => return Ok(()),
            Null => self.graph.null(),
            Int(value) => self.graph.int(value),
            Long(value) => self.graph.long(value),
            Float(value) => self.graph.constant(Ty::Float, value.to_bits().into()),
            Double(value) => self.graph.constant(Ty::Double, value.to_bits() as i64),
            Ldc(index) | Ldc2(index) => {
                let constant = self.resolved(self.vm.constant_at(method, index))?;
                self.constant(constant)
            }
            Load(kind, local) => self.local(kind, local)?,
            Store(_, local) => {
                self.path.frame.locals[usize::from(local)] = self.pop();
                return Ok(());
            }
            Increment(local, amount) => {
                let (value, amount) = (self.local(Kind::Int, local)?, self.graph.int(amount.into()));
                self.path.frame.locals[usize::from(local)] = self.binary(self::Binary::Add, value, amount);
                return Ok(());
            }
            Stack(op) => {
                let (count, order) = op.shuffle();
                let stack = &mut self.path.frame.stack;
                let popped: smallvec::SmallVec<Value, 4> = stack.drain(stack.len() - count..).collect();
                stack.extend(order.iter().map(|&index| popped[index]));
                return Ok(());
            }
            Binary(op, _) => self.arithmetic(op)?,
            Negate(kind) => self.unary_on_stack(Unary::Neg, Ty::of(kind)),
            Convert(_, to @ (Kind::Byte | Kind::Char | Kind::Short)) => self.unary_on_stack(Unary::Narrow(to), Ty::Int),
            Convert(_, to) => self.unary_on_stack(Unary::Convert, Ty::of(to)),
            Compare(_, nan) => {
                let (b, a) = (self.pop(), self.pop());
                self.compute(Op::Compare(nan as i8), Ty::Int, &[a, b])
            }
            If(condition, target) | IfNull(condition, target) => {
                let a = self.pop();
                let zero = self.graph.constant(self.graph[a].ty, 0);
                return self.branch(compare(condition, a, zero), target);
            }
            IfCompare(condition, target) | IfSame(condition, target) => {
                let (b, a) = (self.pop(), self.pop());
                return self.branch(compare(condition, a, b), target);
            }
            Goto(target) => return self.goto(target),
            Jsr(_) | Ret(_) => return Err(Stop::Bailout(Bailout("it has subroutines"))),
            Switch(switch) => return self.switch(switch),
            Return(kind) => return self.return_value(kind),
            GetStatic(index) => self.get_field(index, true)?,
            GetField(index) => self.get_field(index, false)?,
            PutStatic(index) => return self.put_field(index, true),
            PutField(index) => return self.put_field(index, false),
            ArrayLoad(kind) => self.load_element(kind)?,
            ArrayStore(kind) => return self.store_element(kind),
            ArrayLength => {
                let array = self.pop();
                self.check_null(array)?;
                self.length(array)
            }
            Invoke(kind, index) => return self.invoke(self.vm.call_site(method, kind, index), Some(kind)),
            InvokeDynamic(_) => return self.invoke(self.vm.dynamic_site(method, self.scope().at.bci), None),
            New(index) => {
                let class = self.vm.class_at(method, index).filter(|&class| !self.vm.class(class).is_abstract);
                let class = self.resolved(class)?;
                self.new_instance(class)
            }
            NewArray(kind) => {
                let (class, length) = (self.resolved(self.vm.primitive_array(kind))?, self.pop());
                self.new_array(class, length)
            }
            NewReferenceArray(index) => {
                let class = self.resolved(self.vm.class_at(method, index).and_then(|class| self.vm.array_of(class)))?;
                let length = self.pop();
                self.new_array(class, length)
            }
            NewMultiArray(index, dimensions) => {
                let class = self.resolved(self.vm.class_at(method, index))?;
                self.new_multi_array(class, dimensions)
            }
            Throw => {
                let exception = self.pop();
                self.check_null(exception)?;
                return self.throw(exception, self.scopes.len());
            }
            CheckCast(index) => self.cast(index)?,
            InstanceOf(index) => self.instance_of(index)?,
            MonitorEnter | MonitorExit => {
                let object = self.pop();
                self.check_null(object)?;
                let (op, change) = if instruction == MonitorEnter { (Op::Lock, 1) } else { (Op::Unlock, -1) };
                self.path.frame.locks = self.path.frame.locks.checked_add_signed(change).ok_or(Stop::UNBALANCED)?;
                self.emit(op, Ty::Void, &[object])
            }
        };
        self.push(result);
        Ok(())
    }

    fn local(&self, kind: Kind, local: u16) -> Step<Value> {
        let value = self.path.frame.locals[usize::from(local)];
        if self.graph[value].ty == Ty::of(kind) { Ok(value) } else { Err(Stop::ILL_TYPED) }
    }

    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.compute(Op::Binary(op), self.graph[a].ty, &[a, b])
    }

    pub(super) fn unary(&mut self, op: Unary, ty: Ty, value: Value) -> Value {
        self.compute(Op::Unary(op), ty, &[value])
    }

    fn unary_on_stack(&mut self, op: Unary, ty: Ty) -> Value {
        let value = self.pop();
        self.unary(op, ty, value)
    }

    pub(super) fn select(&mut self, condition: Condition, yes: Value, no: Value) -> Value {
        match self.settle(condition) {
            Ok(truth) => [no, yes][usize::from(truth)],
            Err(Condition { test, a, b }) => self.compute(Op::Select(test), self.graph[yes].ty, &[a, b, yes, no]),
        }
    }

    /// The condition as a Java boolean.
    pub(super) fn truth(&mut self, condition: Condition) -> Value {
        let (yes, no) = (self.graph.int(1), self.graph.int(0));
        self.select(condition, yes, no)
    }

    /// The condition that `value` is zero or null.
    pub(super) fn is_zero(&mut self, value: Value) -> Condition {
        Condition::new(Check::Equal, value, self.graph.constant(self.graph[value].ty, 0))
    }

    fn arithmetic(&mut self, op: BinaryOp) -> Step<Value> {
        let (b, a) = (self.pop(), self.pop());
        let ty = self.graph[a].ty;
        let op = match op {
            BinaryOp::Rem if ty.is_float() => {
                let routine = if ty == Ty::Float { Routine::FloatRemainder } else { Routine::DoubleRemainder };
                return Ok(self.emit(Op::Routine(routine), ty, &[a, b]));
            }
            BinaryOp::Add => Binary::Add,
            BinaryOp::Sub => Binary::Sub,
            BinaryOp::Mul => Binary::Mul,
            BinaryOp::Div => Binary::Div,
            BinaryOp::Rem => Binary::Rem,
            BinaryOp::Shl => Binary::Shl,
            BinaryOp::Shr => Binary::Shr,
            BinaryOp::Ushr => Binary::Ushr,
            BinaryOp::And => Binary::And,
            BinaryOp::Or => Binary::Or,
            BinaryOp::Xor => Binary::Xor,
        };
        if matches!(op, Binary::Div | Binary::Rem) && !ty.is_float() {
            let zero = self.is_zero(b);
            self.check(!zero, Helper::ThrowDivide)?;
        }
        Ok(self.binary(op, a, b))
    }

    fn return_value(&mut self, kind: Kind) -> Step {
        let result = (kind != Kind::Void).then(|| self.pop());
        let frame = &mut self.path.frame;
        if frame.locks != 0 {
            return Err(Stop::UNBALANCED);
        }
        frame.stack.clear();
        frame.locals.drain(..frame.locals.len() - 1);
        if let Some(result) = result {
            let result = self.narrow(self.scope().info.result, result);
            self.push(result);
        }
        let path = self.leave();
        self.scope_mut().returns.push(path);
        Err(Stop::Dead)
    }

    /// `value` as a variable of `kind` holds it.
    pub(super) fn narrow(&mut self, kind: Kind, value: Value) -> Value {
        if kind == kind.on_stack() { value } else { self.unary(Unary::Narrow(kind), Ty::Int, value) }
    }

    /// The first profile cell of the current instruction, and the counts in the `edges` cells from there.
    pub(super) fn edge_counts(&self, edges: u32) -> Option<Vec<u32>> {
        let profile = self.profile_to_read()?;
        let first = profile.site(self.scope().at.bci)?;
        Some((0..edges).map(|edge| profile.count(first + edge)).collect::<Vec<_>>())
            .filter(|counts| counts.iter().any(|&count| count != 0))
    }

    /// Lets the profile correct the guess of how often the current block runs, which is crude in a loop.
    pub(super) fn observe_frequency(&mut self, reached: f32) {
        let scope = self.scope();
        if let (Some(profile), false) = (self.profile_to_read(), scope.headers.is_empty()) {
            let frequency = scope.frequency * reached / profile.invocations().max(1) as f32;
            self.graph[self.path.block].frequency = frequency.min(1e12);
        }
    }

    pub(super) fn count_edge(&mut self, edge: u32) {
        if let Some(first) = self.profile_to_write().and_then(|profile| profile.site(self.scope().at.bci)) {
            self.count(first + edge);
        }
    }

    fn branch(&mut self, condition: Condition, target: u32) -> Step {
        let counts = self.edge_counts(2).map(|counts| [counts[0], counts[1]]);
        counts.inspect(|counts| self.observe_frequency(counts[0] as f32 + counts[1] as f32));
        self.thread(condition, &|builder, own| builder.branch_on(own, target, counts, own != condition))
    }

    fn branch_on(&mut self, condition: Condition, target: u32, counts: Option<[u32; 2]>, is_threaded: bool) -> Step {
        let targets = [target, self.scope().next_bci];
        let mut probability = 0.5;
        if let Some([taken, skipped]) = counts {
            probability = (taken as f32 + 0.01) / (taken as f32 + skipped as f32 + 0.02);
            let one_sided = taken.min(skipped) == 0 && taken.max(skipped) >= CONVINCING;
            if one_sided && (is_threaded || self.settle(condition).is_err()) && self.may_guess(Reason::Unreached) {
                self.guess(condition.negate_if(taken == 0), Reason::Unreached)?;
                return self.goto(targets[usize::from(taken == 0)]);
            }
        }
        for (edge, path) in self.split(condition, probability).into_iter().enumerate() {
            if let Some(path) = path {
                self.path = path;
                self.count_edge(edge as u32);
                let outcome = self.goto(targets[edge]);
                self.collect(outcome, &mut Vec::new())?;
            }
        }
        Err(Stop::Dead)
    }
}

fn compare(condition: bytecode::Condition, a: Value, b: Value) -> Condition {
    use bytecode::Condition::*;
    match condition {
        Eq => Condition::new(Check::Equal, a, b),
        Ne => !Condition::new(Check::Equal, a, b),
        Lt => Condition::new(Check::Less, a, b),
        Ge => !Condition::new(Check::Less, a, b),
        Gt => Condition::new(Check::Less, b, a),
        Le => !Condition::new(Check::Less, b, a),
    }
}
