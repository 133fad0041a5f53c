//! Turning bytecode into [`Instr`]s.
//!
//! Loading a local variable or a constant makes no instruction: the operand stack is simulated, and whatever uses the value
//! takes it from where it is. A result that is stored next goes straight to its variable.

use std::sync::atomic::Ordering;

use carafe_classfile::Kind;
use carafe_classfile::bytecode::{self, BinaryOp, CodeError, Condition, Instruction, opcode};
use carafe_classfile::flow::{self, Body};

use super::instr::{Decoded, Instr, Op, Switch};
use crate::meta::{Method, P, Slice, Space};
use crate::runtime::frames::Frame;

/// Registers beyond the operand stack, for shuffles and for results that nothing takes.
const TEMPORARIES: usize = 4;

/// The pre-decoded form of a method with bytecode, which is made if there is none.
pub fn decoded(method: P<Method>) -> Result<P<Decoded>, CodeError> {
    if let Some(decoded) = P::from_address(method.slot.decoded.load(Ordering::Acquire)) {
        return Ok(decoded);
    }
    let decoded = method.with_body(|body| {
        let mut decoder = Decoder::new(method, body)?;
        if method.is_synchronized() {
            decoder.emit(Op::Lock, 0, 0, 0, 0);
        }
        decoder.work.extend(body.handlers.iter().map(|handler| (handler.handler.into(), 1)));
        decoder.work.push((0, 0));
        // Type inference does not look at dead code, such as follows a subroutine that never returns.
        let depths = (method.holder.major_version <= 50).then(|| flow::stack_depths(body)).transpose()?;
        let is_live =
            |bci| depths.as_ref().is_none_or(|depths| depths.get(bci).is_some_and(|&at| at != flow::UNREACHED));
        while let Some((bci, depth)) = decoder.work.pop() {
            if decoder.labels[bci as usize].place == 0 && is_live(bci as usize) {
                decoder.run(bci, depth, None)?;
            }
        }
        Ok(decoder.finish(None))
    })?;
    crate::phases::Work::Interpreted.count();
    crate::log!(Aot at Debug, "Interpreting {method}");
    let raced = method.slot.decoded.compare_exchange(0, decoded.address(), Ordering::AcqRel, Ordering::Acquire);
    Ok(raced.map_or_else(P::at, |_| decoded))
}

/// Instructions that go on from any `bci`, with each of `depth` stack slots in its own register, and join `main` at the
/// next label.
pub fn fragment(method: P<Method>, main: &Decoded, bci: u16, depth: usize) -> Result<*const Instr, CodeError> {
    method.with_body(|body| {
        let mut decoder = Decoder::new(method, body)?;
        decoder.run(bci.into(), depth, Some(main))?;
        Ok(decoder.finish(Some(main)).entry())
    })
}

/// Where the value of a slot of the operand stack is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operand {
    Register(u16),
    Constant(u64),
    /// The second slot of a `long` or `double`.
    Nothing,
}

#[derive(Clone, Copy, Default)]
struct Label {
    is_target: bool,
    is_loop: bool,
    /// One more than the position of its instruction, once that has been made.
    place: u32,
}

struct Decoder<'a> {
    method: P<Method>,
    body: &'a Body<'a>,
    /// For each bytecode index.
    labels: Vec<Label>,
    /// The labels yet to be decoded, each with its stack depth.
    work: Vec<(u32, usize)>,
    out: Vec<Instr>,
    /// The positions of the instructions whose `x` is a bytecode index to branch to.
    branches: Vec<usize>,
    switches: Vec<(usize, bytecode::Switch<'a>)>,
    stack: Vec<Operand>,
    stack_start: u16,
    temporary: u16,
    bci: u32,
    /// The index of the next bytecode to decode.
    next: u32,
    /// [`Instr::pending`] for the current bytecode.
    pending: u16,
}

impl<'a> Decoder<'a> {
    fn new(method: P<Method>, body: &'a Body<'a>) -> Result<Decoder<'a>, CodeError> {
        let mut labels = vec![Label::default(); body.code.len() + 1];
        let mut locals = usize::from(method.argument_slots);
        let mut bci = 0;
        while (bci as usize) < body.code.len() {
            let (instruction, next) = bytecode::decode(body.code, bci)?;
            match instruction {
                Instruction::Load(kind, local) | Instruction::Store(kind, local) => {
                    locals = locals.max(usize::from(local) + usize::from(kind.slots()));
                }
                Instruction::Jsr(_) => labels[next as usize].is_target = true,
                _ => {}
            }
            instruction.try_each_target(|target| {
                labels[target as usize].is_target = true;
                labels[target as usize].is_loop |= target <= bci;
                Ok(())
            })?;
            bci = next;
        }
        body.handlers.iter().for_each(|handler| labels[usize::from(handler.handler)].is_target = true);
        // A class file may declare far more than it uses, and registers are numbered with 16 bits.
        let depth = usize::from(body.max_stack).min(body.code.len() * 2 + 1);
        let temporary = u16::try_from(locals + depth + TEMPORARIES)
            .map_err(|_| CodeError { bci: 0, reason: "More than 65,531 local variables and stack slots" })?;
        Ok(Decoder {
            method,
            body,
            labels,
            work: Vec::new(),
            out: Vec::with_capacity(body.code.len() / 2 + 4),
            branches: Vec::new(),
            switches: Vec::new(),
            stack: Vec::new(),
            stack_start: locals as u16,
            temporary: temporary - TEMPORARIES as u16,
            bci: 0,
            next: 0,
            pending: 0,
        })
    }

    /// Decodes from `start` until control leaves, or reaches a label that has been decoded.
    fn run(&mut self, start: u32, depth: usize, main: Option<&Decoded>) -> Result<(), CodeError> {
        self.stack = (0..depth).map(|slot| Operand::Register(self.home(slot))).collect();
        self.next = start;
        loop {
            self.bci = self.next;
            let label = self.labels[self.bci as usize];
            if label.is_target && (main.is_none() || self.bci != start) {
                self.settle_all();
                self.pending = 0;
                if label.place != 0 || main.is_some() {
                    self.branch(Op::Goto, 0, 0, self.bci);
                    return Ok(());
                }
                self.labels[self.bci as usize].place = self.out.len() as u32 + 1;
                if label.is_loop {
                    self.observe([]);
                    self.emit(Op::Loop, 0, self.stack.len() as u16, 0, 0);
                }
            }
            let instruction;
            (instruction, self.next) = bytecode::decode(self.body.code, self.bci)?;
            let fail = |reason| CodeError { bci: self.bci, reason };
            let effect =
                flow::effect(&instruction, self.body.pool).ok_or(fail("Illegal type at constant pool entry"))?;
            let rest = self.stack.len().checked_sub(effect.pops.into()).ok_or(fail("Operand stack underflow"))?;
            if rest + usize::from(effect.pushes) > usize::from(self.temporary - self.stack_start) {
                return Err(fail("Operand stack overflow"));
            }
            self.translate(instruction, rest, effect.pushes);
            if !instruction.falls_through() {
                return Ok(());
            }
        }
    }

    /// Translates one bytecode, which leaves `rest` slots of the stack alone and then pushes `pushes`.
    fn translate(&mut self, instruction: Instruction<'a>, rest: usize, pushes: u16) {
        use Instruction::*;
        let top = self.stack.len().wrapping_sub(1);
        match instruction {
            Nop => {}
            Null => self.push(Operand::Constant(0), 1),
            Int(value) => self.push(Operand::Constant(u64::from(value as u32)), 1),
            Long(value) => self.push(Operand::Constant(value as u64), 2),
            Float(value) => self.push(Operand::Constant(value.to_bits().into()), 1),
            Double(value) => self.push(Operand::Constant(value.to_bits()), 2),
            Ldc(index) | Ldc2(index) => match self.method.holder.pool.bits(index) {
                Some(bits) => self.push(Operand::Constant(bits), pushes),
                None => self.compute(Op::Link, [], rest, pushes, 0),
            },
            Load(_, local) => self.push(Operand::Register(local), pushes),
            Store(kind, local) => {
                let value = self.stack[rest];
                self.stack.truncate(rest);
                (0..kind.slots()).for_each(|half| self.settle_aliases(local + half));
                self.copy(local, value);
            }
            Increment(local, amount) => {
                self.settle_aliases(local);
                self.emit(Op::IAddK, local, local, 0, i32::from(amount) as u32);
            }
            ArrayLoad(kind) => {
                self.observe([rest, rest + 1]);
                self.compute(array_ops(kind).0, [rest, rest + 1], rest, pushes, 0);
            }
            ArrayStore(kind) => {
                self.observe([rest, rest + 1, rest + 2]);
                let [a, b, d] = self.operands([rest, rest + 1, rest + 2], rest);
                self.emit(array_ops(kind).1, d, a, b, 0);
            }
            Stack(op) => self.shuffle(rest, op.shuffle().1),
            Binary(op, kind) => self.binary(op, kind, rest, pushes),
            Negate(kind) => {
                self.compute([Op::INeg, Op::LNeg, Op::FNeg, Op::DNeg][order(kind)], [rest], rest, pushes, 0)
            }
            Convert(from, to) => self.compute(conversion(from, to), [rest], rest, pushes, 0),
            Compare(kind, nan) => {
                let op = [Op::LCmp, Op::FCmp, Op::DCmp][order(kind) - 1];
                self.compute(op, [rest, rest + usize::from(kind.slots())], rest, 1, nan as u32);
            }
            If(condition, target) | IfNull(condition, target) => self.test(condition, rest, Some(0), target),
            IfCompare(condition, target) | IfSame(condition, target) => {
                let small = self.constant(top).and_then(|value| i16::try_from(value).ok());
                self.test(condition, rest, small, target);
            }
            Goto(target) => self.branch(Op::Goto, 0, 0, target),
            Jsr(target) => {
                self.work.push((self.next, rest));
                self.push(Operand::Constant(self.next.into()), 1);
                self.branch(Op::Goto, 0, 0, target);
            }
            Ret(local) => {
                self.settle_all();
                self.emit(Op::Ret, 0, local, 0, 0);
            }
            Switch(switch) => {
                let [key] = self.operands([rest], rest);
                self.settle_all();
                self.work.extend(instruction.targets().map(|target| (target, rest)));
                self.switches.push((self.out.len(), switch));
                self.emit(Op::Switch, 0, key, 0, 0);
            }
            Return(kind) => self.leave(kind, rest),
            GetStatic(_) | New(_) => self.compute(Op::Link, [], rest, pushes, 0),
            GetField(_) | NewArray(_) | NewReferenceArray(_) | InstanceOf(_) => {
                self.compute(Op::Link, [rest], rest, pushes, 0)
            }
            PutStatic(_) => {
                let [d] = self.operands([rest], rest);
                self.emit(Op::Link, d, 0, 0, 0);
            }
            PutField(_) => {
                let [a, d] = self.operands([rest, rest + 1], rest);
                self.emit(Op::Link, d, a, 0, 0);
            }
            Invoke(..) | InvokeDynamic(_) => self.call(rest, pushes),
            NewMultiArray(..) => {
                (rest..=top).for_each(|slot| self.settle(slot));
                self.compute(Op::Link, [rest], rest, 1, 0);
            }
            ArrayLength => self.compute(Op::ArrayLength, [rest], rest, 1, 0),
            CheckCast(_) => {
                let [a] = self.operands([top], top + 1);
                self.emit(Op::Link, 0, a, 0, 0);
            }
            Throw => self.compute(Op::Throw, [rest], rest, 0, 0),
            MonitorEnter => self.compute(Op::MonitorEnter, [rest], rest, 0, 0),
            MonitorExit => self.compute(Op::MonitorExit, [rest], rest, 0, 0),
        }
    }

    fn emit(&mut self, op: Op, d: u16, a: u16, b: u16, x: u32) {
        self.out.push(Instr { op, d, a, b, x, bci: self.bci as u16, pending: self.pending });
    }

    fn home(&self, slot: usize) -> u16 {
        self.stack_start + slot as u16
    }

    fn push(&mut self, value: Operand, slots: u16) {
        self.stack.push(value);
        if self.stack.len() > u16::BITS as usize {
            self.settle(self.stack.len() - 1);
        }
        if slots == 2 {
            self.stack.push(Operand::Nothing);
        }
    }

    fn constant(&self, slot: usize) -> Option<i32> {
        if let Operand::Constant(bits) = self.stack[slot] { Some(bits as i32) } else { None }
    }

    fn copy(&mut self, register: u16, value: Operand) {
        match value {
            Operand::Register(source) if source != register => self.emit(Op::Move, register, source, 0, 0),
            Operand::Constant(bits) => {
                self.emit(Op::Const, register, (bits >> 32) as u16, (bits >> 48) as u16, bits as u32)
            }
            _ => {}
        }
    }

    /// Puts the value of a stack slot in the slot's own register.
    fn settle(&mut self, slot: usize) {
        if self.stack[slot] != Operand::Nothing {
            let value = std::mem::replace(&mut self.stack[slot], Operand::Register(self.stack_start + slot as u16));
            self.copy(self.home(slot), value);
        }
    }

    fn settle_all(&mut self) {
        (0..self.stack.len().min(u16::BITS as usize)).for_each(|slot| self.settle(slot));
    }

    /// Settles the slots whose value is in `local`, which is about to change.
    fn settle_aliases(&mut self, local: u16) {
        for slot in 0..self.stack.len().min(u16::BITS as usize) {
            if self.stack[slot] == Operand::Register(local) {
                self.settle(slot);
            }
        }
    }

    fn register(&mut self, slot: usize) -> u16 {
        if let Operand::Constant(_) = self.stack[slot] {
            self.settle(slot);
        }
        if let Operand::Register(register) = self.stack[slot] { register } else { self.home(slot) }
    }

    /// The registers that hold `slots`. Notes which slots are pending, then pops all but `rest`.
    fn operands<const N: usize>(&mut self, slots: [usize; N], rest: usize) -> [u16; N] {
        let registers = slots.map(|slot| self.register(slot));
        let is_away = |slot: usize| self.stack[slot] != Operand::Register(self.home(slot));
        self.pending =
            (0..self.stack.len().min(u16::BITS as usize)).fold(0, |mask, slot| mask | u16::from(is_away(slot)) << slot);
        self.stack.truncate(rest);
        registers
    }

    /// Pushes a result, and gives the register for it. If it is stored next, that is the variable.
    fn result(&mut self, pushes: u16) -> u16 {
        if pushes == 0 {
            return self.temporary;
        }
        if !self.labels[self.next as usize].is_target
            && matches!(self.body.code.get(self.next as usize), Some(opcode::ISTORE..opcode::IASTORE | &opcode::WIDE))
            && let Ok((Instruction::Store(kind, local), after)) = bytecode::decode(self.body.code, self.next)
            && kind.slots() == pushes
            && (0..pushes).all(|half| {
                !self.stack.iter().take(u16::BITS as usize).any(|&at| at == Operand::Register(local + half))
            })
        {
            self.next = after;
            return local;
        }
        let home = self.home(self.stack.len());
        self.push(Operand::Register(home), pushes);
        home
    }

    fn compute<const N: usize>(&mut self, op: Op, slots: [usize; N], rest: usize, pushes: u16, x: u32) {
        let registers = self.operands(slots, rest);
        let (d, operand) = (self.result(pushes), |index| registers.get(index).copied().unwrap_or(0));
        self.emit(op, d, operand(0), operand(1), x);
    }

    fn observe<const N: usize>(&mut self, slots: [usize; N]) {
        if crate::archive::is_assembling() {
            self.operands(slots, self.stack.len());
            self.emit(Op::Observe, 0, 0, 0, 0);
        }
    }

    fn shuffle(&mut self, rest: usize, picks: &[usize]) {
        let popped = self.stack.len() - rest;
        if picks.is_empty() {
            return self.stack.truncate(rest);
        } else if picks[..popped].iter().copied().eq(0..popped) {
            // A copy may name the original's register, which lies lower and so outlives it.
            return picks[popped..].iter().for_each(|&pick| self.push(self.stack[rest + pick], 1));
        }
        let mut values = self.stack.split_off(rest);
        for (temporary, value) in (self.temporary..).zip(&mut values) {
            if matches!(*value, Operand::Register(register) if register >= self.home(rest)) {
                self.copy(temporary, std::mem::replace(value, Operand::Register(temporary)));
            }
        }
        for &pick in picks {
            self.push(values[pick], 1);
            self.settle(self.stack.len() - 1);
        }
    }

    fn binary(&mut self, op: BinaryOp, kind: Kind, rest: usize, pushes: u16) {
        use Op::*;
        let right = rest + usize::from(kind.slots());
        let with_constant = self.constant(right).filter(|_| kind == Kind::Int).and_then(|value| match op {
            BinaryOp::Add => Some((IAddK, value)),
            BinaryOp::Sub => Some((IAddK, value.wrapping_neg())),
            BinaryOp::Mul => Some((IMulK, value)),
            BinaryOp::Shl => Some((IShlK, value)),
            BinaryOp::Shr => Some((IShrK, value)),
            BinaryOp::Ushr => Some((IUshrK, value)),
            BinaryOp::And => Some((IAndK, value)),
            _ => None,
        });
        const OPS: [&[Op]; 4] = [
            &[IAdd, ISub, IMul, IDiv, IRem, IShl, IShr, IUshr, IAnd, IOr, IXor],
            &[LAdd, LSub, LMul, LDiv, LRem, LShl, LShr, LUshr, LAnd, LOr, LXor],
            &[FAdd, FSub, FMul, FDiv, FRem],
            &[DAdd, DSub, DMul, DDiv, DRem],
        ];
        match with_constant {
            Some((op, value)) => self.compute(op, [rest], rest, 1, value as u32),
            None => self.compute(OPS[order(kind)][op as usize], [rest, right], rest, pushes, 0),
        }
    }

    /// A branch that compares the slot at `rest` with `constant`, or else with the next slot.
    fn test(&mut self, condition: Condition, rest: usize, constant: Option<i16>, target: u32) {
        use Op::*;
        let (ops, [a, b]) = match constant {
            Some(value) => ([IfEqK, IfNeK, IfLtK, IfGeK, IfGtK, IfLeK], [self.operands([rest], rest)[0], value as u16]),
            None => ([IfEq, IfNe, IfLt, IfGe, IfGt, IfLe], self.operands([rest, rest + 1], rest)),
        };
        self.branch(ops[condition as usize], a, b, target);
    }

    fn branch(&mut self, op: Op, a: u16, b: u16, target: u32) {
        self.settle_all();
        self.work.push((target, self.stack.len()));
        self.branches.push(self.out.len());
        self.emit(op, 0, a, b, target);
    }

    fn leave(&mut self, kind: Kind, rest: usize) {
        let mut value = if kind == Kind::Void { self.temporary } else { self.register(rest) };
        self.operands([], rest);
        if self.method.is_synchronized() {
            self.emit(Op::Unlock, 0, 0, 0, 0);
        }
        if cfg!(not(target_arch = "x86_64")) && self.method.is_constructor() {
            self.emit(Op::Fence, 0, 0, 0, 0);
        }
        // The JDK's compiler never returns a value outside the declared type.
        let declared = self.method.result;
        if declared.on_stack() != declared && !self.method.holder.flags.contains(crate::meta::ClassFlags::TRUSTED) {
            let op = if declared == Kind::Boolean { Op::IAndK } else { conversion(Kind::Int, declared) };
            self.emit(op, self.temporary, value, 0, 1);
            value = self.temporary;
        }
        self.emit(Op::Return, 0, value, 0, 0);
    }

    fn call(&mut self, rest: usize, pushes: u16) {
        let count = self.stack.len() - rest;
        let mut list = [0; Instr::LISTED];
        if count > Instr::LISTED {
            (rest..rest + count).for_each(|slot| self.settle(slot));
        }
        (rest..rest + count).zip(&mut list).for_each(|(slot, register)| *register = self.register(slot));
        self.operands([], rest);
        let d = self.result(pushes);
        self.emit(Op::Link, d, list[0], count as u16, 0);
        // `Op::Link` is zero, as is the shape of a call that has not been linked.
        let [_, d, a, b, low, high, bci, pending] = list;
        self.out.push(Instr { op: Op::Link, d, a, b, x: u32::from(high) << 16 | u32::from(low), bci, pending });
    }

    /// Moves the instructions into the arena, with addresses for their branches.
    fn finish(mut self, main: Option<&Decoded>) -> P<Decoded> {
        let arena = self.method.holder.arena();
        let decoded =
            P::<Decoded>::at(arena.take(Space::Scratch, size_of::<Decoded>() + size_of_val(&self.out[..]), 16));
        let first = decoded.address() + size_of::<Decoded>() as u32;
        let address = |bci: u32| match main {
            Some(main) => main.label(bci as u16).expect("a reachable label has been decoded") as usize as u32,
            None => first + (self.labels[bci as usize].place - 1) * size_of::<Instr>() as u32,
        };
        for &position in &self.branches {
            self.out[position].x = address(self.out[position].x);
        }
        for &(position, switch) in &self.switches {
            let cases = arena.collect(Space::Scratch, switch.cases().map(|(key, target)| (key, address(target))));
            self.out[position].x =
                arena.put(Space::Scratch, Switch { cases, default: address(switch.default) }).address();
        }
        let placed = (0..).zip(&self.labels).filter(|(_, label)| label.place != 0);
        let labels: Vec<_> = placed.map(|(bci, _)| (bci as u16, address(bci))).collect();
        let labels: Slice<_> = arena.copy(Space::Scratch, &labels);
        let frame_size = (size_of::<Frame>() + (usize::from(self.temporary) + TEMPORARIES) * 8) as u32;
        let direct_size = if self.method.native == 0 { frame_size } else { u32::MAX };
        // SAFETY: the memory is fresh, and has room for the header and the instructions.
        unsafe {
            decoded.as_ptr().write(Decoded { frame_size, direct_size, labels, stack_start: self.stack_start });
            (first as usize as *mut Instr).copy_from_nonoverlapping(self.out.as_ptr(), self.out.len());
        }
        decoded
    }
}

/// The place of a numeric kind in each family of operations.
fn order(kind: Kind) -> usize {
    match kind {
        Kind::Long => 1,
        Kind::Float => 2,
        Kind::Double => 3,
        _ => 0,
    }
}

fn array_ops(kind: Kind) -> (Op, Op) {
    match kind {
        Kind::Byte => (Op::LoadByte, Op::Store8),
        Kind::Char => (Op::LoadChar, Op::Store16),
        Kind::Short => (Op::LoadShort, Op::Store16),
        Kind::Long | Kind::Double => (Op::Load64, Op::Store64),
        Kind::Reference => (Op::Load32, Op::StoreRef),
        _ => (Op::Load32, Op::Store32),
    }
}

fn conversion(from: Kind, to: Kind) -> Op {
    use Op::*;
    match to {
        Kind::Byte => I2B,
        Kind::Char => I2C,
        Kind::Short => I2S,
        _ => [[Move, I2L, I2F, I2D], [L2I, Move, L2F, L2D], [F2I, F2L, Move, F2D], [D2I, D2L, D2F, Move]][order(from)]
            [order(to)],
    }
}
