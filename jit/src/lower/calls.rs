//! Calls, safepoints and exits to the interpreter.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self as clif, BlockArg, BlockCall, ExceptionTableData, ExceptionTableItem, InstBuilder};

use cranelift_codegen::isa::CallConv;
use smallvec::SmallVec;

use super::emit::{TRUSTED, convention};
use super::references::{always_calls, is_cold};
use super::{Lowerer, Residence, machine_type, passed_type};
use crate::arch::JAVA_CALLS;
use crate::ir::{Op, StateId, Ty, Value};
use crate::runtime::{Fast, Helper, REGISTER_ARGUMENTS, Stub};
use crate::tables::{Catch, Detail, Exit, FrameState, Location, Position, Reason, RemovedObject};
use crate::vm::ClassId;

#[derive(Clone, Copy)]
enum Callee {
    Stub(Stub),
    /// The address of a Java method's code.
    Entry(clif::Value),
}

impl Lowerer<'_> {
    /// Lowers a node that is a call, or has one on its slow path.
    pub(super) fn call(&mut self, value: Value) -> Option<clif::Value> {
        let node = &self.graph[value];
        if node.op.is_call() {
            return self.call_java(value);
        }
        let (mut args, ty) = (self.get_all(&node.args), machine_type(node.ty));
        if let Op::New(class) | Op::NewArray(class) | Op::Initialize(class) = node.op {
            if !self.is_quick() {
                return self.inline_fast_path(value, class, args.first().copied());
            }
            args.insert(0, self.e.long(class.0));
        }
        let stub = match node.op {
            Op::Routine(routine) => return self.e.call_routine(routine, &args, ty),
            Op::Library(routine) => return self.e.call_function(routine.index(), &args, ty),
            Op::Exception(thrower, class) => return self.exception(value, thrower, class, &args),
            Op::ProfileType(cells) => {
                let cells = self.e.long(cells);
                return self.e.call_stub(Stub::Fast(Fast::ProfileType), &[cells, args[0]], None);
            }
            Op::Lock | Op::Unlock if self.is_worth_space() => {
                return self.inline_monitor(value, args[0]);
            }
            Op::Unlock => return self.call_without_references(Stub::Fast(Fast::Unlock), &args, node.at, Catch::No),
            Op::Poll | Op::Tick => return self.poll(value),
            Op::New(_) => Stub::Fast(Fast::New),
            Op::NewArray(_) | Op::Helper(Helper::NewArray) => Stub::Fast(Fast::NewArray),
            Op::Initialize(_) => Stub::Fast(Fast::Initialize),
            Op::Lock => Stub::Fast(Fast::Lock),
            Op::Helper(helper) => Stub::Call(helper),
            op => unreachable!("{op:?} is no call"),
        };
        let result = self.safepoint(value, Callee::Stub(stub), &args, ty);
        self.residence.fresh.extend(matches!(node.op, Op::New(_) | Op::NewArray(_)).then_some(value));
        result
    }

    /// Whether the current block does the work of a stub itself.
    fn is_worth_space(&self) -> bool {
        !self.is_quick() && !is_cold(self.graph, self.cfg, self.block)
    }

    /// Has `thrower` leave its exception pending, and takes it. Any other that comes of that goes to the interpreter.
    fn exception(
        &mut self,
        value: Value,
        thrower: Helper,
        class: ClassId,
        args: &[clif::Value],
    ) -> Option<clif::Value> {
        self.safepoint(value, Callee::Stub(Stub::Call(thrower)), args, None);
        let pending = self.e.thread_field(I32, self.e.layout.thread.exception);
        let exception = self.e.decompress(pending);
        let found = self.e.load(I32, exception, 0);
        let differs = self.e.ins().icmp_imm_u(IntCC::NotEqual, found, i64::from(class.0));
        self.exit_if(differs, self.graph[value].state?, Reason::Failed);
        let (null, thread) = (self.e.int(0), self.e.thread());
        self.e.store(null, thread, self.e.layout.thread.exception);
        Some(exception)
    }

    fn call_java(&mut self, value: Value) -> Option<clif::Value> {
        let node = &self.graph[value];
        let selects = self.is_worth_space();
        let (first, arguments) = match node.op {
            Op::CallInterface(interface, index) if selects => {
                (self.select_slot(value, interface, index), &node.args[..])
            }
            Op::CallInterface(interface, index) => {
                (self.e.long(i64::from(index) << 32 | i64::from(interface.0)), &node.args[..])
            }
            _ => (self.get(node.args[0]), &node.args[1..]),
        };
        for (index, &argument) in arguments.iter().enumerate().skip(REGISTER_ARGUMENTS) {
            let (argument, thread) = (self.get(argument), self.e.thread());
            self.e.store(argument, thread, self.e.layout.thread.arguments + index as i32 * 8);
        }
        let passed = arguments.iter().take(REGISTER_ARGUMENTS).map(|&argument| self.get_passed(argument));
        let args: SmallVec<clif::Value, 8> = std::iter::once(first).chain(passed).collect();
        let callee = match node.op {
            Op::Call => Callee::Entry(self.e.pointer(first, self.e.layout.slot_entry)),
            Op::CallVm => Callee::Stub(Stub::Call(Helper::Interpret)),
            _ if selects => Callee::Entry(self.e.pointer(first, self.e.layout.slot_entry)),
            _ => Callee::Stub(Stub::Fast(Fast::Interface)),
        };
        let result = self.safepoint(value, callee, &args, passed_type(node.ty))?;
        Some(self.e.recast(result, machine_type(node.ty)?))
    }

    /// The entry slot of the method that an interface call selects.
    fn select_slot(&mut self, call: Value, interface: ClassId, index: u16) -> clif::Value {
        let (receiver, missing, found) = (self.get(self.graph[call].args[0]), self.e.cold_block(), self.e.block());
        let hash = self.vm.class(interface).interface_hash.expect("an interface has a hash");
        let [interface, hash, index] = [interface.0, hash, index.into()].map(|bits| self.e.long(bits));
        let slot = self.e.interface_slot(receiver, [interface, hash, index], missing);
        self.e.jump(found, &[]);
        self.e.enter(missing);
        let (residence, handler) = (self.residence.clone(), self.handler);
        self.safepoint(call, Callee::Stub(Stub::Call(Helper::ThrowIncompatible)), &[receiver, interface], None);
        (self.residence, self.handler) = (residence, handler);
        self.e.unreachable();
        self.e.enter(found);
        slot
    }

    /// Allocates, or tests that a class is initialised, with a call only where that fails.
    fn inline_fast_path(&mut self, value: Value, class: ClassId, length: Option<clif::Value>) -> Option<clif::Value> {
        // The class may have been initialised since the graph was built.
        let init_byte =
            if let Op::Initialize(_) = self.graph[value].op { Some(self.vm.class(class).init_byte?) } else { None };
        let (slow, done) = (self.e.cold_block(), self.e.block());
        let (helper, object) = if let Some(address) = init_byte {
            let address = self.e.long(address);
            let (state, ready) = (self.e.ins().atomic_load(I8, TRUSTED, address), self.e.layout.class.initialized);
            let is_ready = self.e.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, state, i64::from(ready));
            self.e.leave_if(is_ready, false, slow);
            (Helper::Initialize, None)
        } else {
            let (contents, word) = (self.contents(value, class, length, slow), self.e.long(class.0));
            (
                if length.is_some() { Helper::NewArray } else { Helper::New },
                Some(self.e.allocate(word, contents, length, slow)),
            )
        };
        let result = object.map(|_| self.e.builder.append_block_param(done, I64));
        self.e.jump(done, object.as_slice());

        self.e.enter(slow);
        let args = [&[self.e.long(class.0)], length.as_slice()].concat();
        self.safepoint(value, Callee::Stub(Stub::Preserving(helper)), &args, None);
        let made = object.map(|_| self.e.thread_field(I64, self.e.layout.thread.result));
        self.e.jump(done, made.as_slice());
        self.e.enter(done);
        self.residence.fresh.extend(object.map(|_| value));
        result
    }

    /// Enters or leaves a monitor, with a call only where another thread has a part in it.
    fn inline_monitor(&mut self, value: Value, object: clif::Value) -> Option<clif::Value> {
        let (node, slow, done) = (&self.graph[value], self.e.cold_block(), self.e.block());
        if node.op == Op::Lock {
            self.e.lock(object, slow)
        } else {
            self.e.unlock(object, slow)
        }
        self.e.jump(done, &[]);
        self.e.enter(slow);
        if node.op == Op::Lock {
            self.safepoint(value, Callee::Stub(Stub::Preserving(Helper::Lock)), &[object], None);
        } else {
            self.call_without_references(Stub::Preserving(Helper::Unlock), &[object], node.at, Catch::No);
        }
        self.e.jump(done, &[]);
        self.e.enter(done);
        None
    }

    /// The safepoint of a back edge. Code that counts gets there often enough by exhausting its counter.
    fn poll(&mut self, value: Value) -> Option<clif::Value> {
        let (node, layout, slow, done) = (&self.graph[value], self.e.layout, self.e.cold_block(), self.e.block());
        let (helper, is_due) = if node.op == Op::Tick {
            let slot = self.e.long(self.vm.method(self.request.method).slot);
            let left = self.e.bump(slot, layout.slot_counter, -1);
            (Helper::Tick, self.e.ins().icmp_imm_s(IntCC::SignedLessThan, left, 0))
        } else {
            let limit = self.e.thread_field(I32, layout.thread.limit + 4);
            (Helper::Poll, self.e.ins().icmp_imm_s(IntCC::SignedLessThan, limit, 0))
        };
        self.e.branch(is_due, slow, done);
        self.e.enter(slow);
        self.safepoint(value, Callee::Stub(Stub::Preserving(helper)), &[], None);
        if let Some(state) = node.state {
            let reason = if node.op == Op::Tick { Reason::Promoted } else { Reason::Failed };
            self.exit_if_set(layout.thread.result, state, reason);
        }
        self.e.jump(done, &[]);
        self.e.enter(done);
        None
    }

    fn exit_if_set(&mut self, thread_field: i32, state: StateId, reason: Reason) {
        let flag = self.e.thread_field(I32, thread_field);
        self.exit_if(flag, state, reason);
    }

    fn exit_if(&mut self, flag: clif::Value, state: StateId, reason: Reason) {
        let (exit, next) = (self.e.cold_block(), self.e.block());
        self.e.branch(flag, exit, next);
        self.e.enter(exit);
        self.exit(state, reason);
        self.e.enter(next);
    }

    /// Makes a call in which the collector may move the references that live across `value`.
    fn safepoint(
        &mut self,
        value: Value,
        callee: Callee,
        args: &[clif::Value],
        ty: Option<clif::Type>,
    ) -> Option<clif::Value> {
        let (node, plan) = (&self.graph[value], self.plan);
        let live = &plan.across[&value];
        let visiting = || live.iter().filter(|&number| !plan.homed.contains(number));
        for number in visiting() {
            let reference = self.get(plan.liveness.references[number]);
            self.spill(number, reference);
        }
        let tested = node.state.filter(|_| !matches!(node.op, Op::Tick | Op::Poll));
        let catch = if tested.is_some() { Catch::Tested } else { Catch::No };
        let offsets = live.iter().map(|number| self.slot_offset(number) as u32).collect();
        let result = self.call_at(node.at, Detail::Call(catch, offsets), callee, args, ty);

        // A rare path restores what the common one has in registers, so that they agree where they meet.
        let is_rare = !always_calls(node.op, self.request.budget) || is_cold(self.graph, self.cfg, self.block);
        if is_rare && !self.is_quick() {
            self.residence.loaded.intersect(live)
        } else {
            self.residence.loaded.clear()
        }
        self.residence.fresh.clear();
        visiting().chain(self.residence.loaded.clone().iter()).for_each(|number| self.reload(number));
        if let Some(state) = tested.filter(|_| !matches!(node.op, Op::Exception(..))) {
            self.exit_if_set(self.e.layout.thread.exception, state, Reason::Failed);
        }
        result
    }

    /// Calls a stub that collects only if the frame is not going to go on.
    pub(super) fn call_without_references(
        &mut self,
        stub: Stub,
        args: &[clif::Value],
        at: Position,
        catch: Catch,
    ) -> Option<clif::Value> {
        self.call_at(at, Detail::Call(catch, Vec::new()), Callee::Stub(stub), args, None)
    }

    fn call_at(
        &mut self,
        at: Position,
        detail: Detail,
        callee: Callee,
        args: &[clif::Value],
        ty: Option<clif::Type>,
    ) -> Option<clif::Value> {
        let convention = match callee {
            // Only this convention passes an exception, and with a handler it preserves no register either.
            _ if self.handler.is_some() => CallConv::Tail,
            Callee::Entry(_) | Callee::Stub(Stub::Fast(Fast::Interface)) => JAVA_CALLS,
            Callee::Stub(stub) => convention(stub),
        };
        let signature = self.e.signature_for(convention, args, ty);
        let edges = self.handler.take().map(|handler| self.exception_table(handler, signature, ty));
        self.e.builder.set_srcloc(self.sites.call(at, detail));
        let call = match (callee, edges) {
            (Callee::Entry(entry), None) => self.e.ins().call_indirect(signature, entry, args),
            (Callee::Entry(entry), Some((table, _))) => self.e.ins().try_call_indirect(entry, args, table),
            (Callee::Stub(stub), _) => {
                let function = self.e.import(stub, signature);
                match edges {
                    Some((table, _)) => self.e.ins().try_call(function, args, table),
                    None => self.e.ins().call(function, args),
                }
            }
        };
        self.e.builder.set_srcloc(clif::SourceLoc::default());
        let Some((_, returned)) = edges else { return self.e.result(call) };
        self.e.enter(returned);
        self.e.builder.block_params(returned).first().copied()
    }

    /// The edges of a call that `handler` covers, and the block that it returns to.
    fn exception_table(
        &mut self,
        handler: crate::ir::Block,
        signature: clif::SigRef,
        ty: Option<clif::Type>,
    ) -> (clif::ExceptionTable, clif::Block) {
        let (returned, landing) = (self.e.block(), self.target(handler));
        let result = ty.map(|ty| self.e.builder.append_block_param(returned, ty)).map(|_| BlockArg::TryCallRet(0));
        if self.entries[handler].replace(Residence::of(self.plan.liveness.empty())).is_none() {
            self.e.builder.append_block_param(landing, I64);
        }
        let dfg = &mut self.e.builder.func.dfg;
        let normal = BlockCall::new(returned, result, &mut dfg.value_lists);
        let caught =
            ExceptionTableItem::Default(BlockCall::new(landing, [BlockArg::TryCallExn(0)], &mut dfg.value_lists));
        (dfg.exception_tables.push(ExceptionTableData::new(signature, normal, [caught])), returned)
    }

    /// Ends the block by having the interpreter finish the method, and returning what that returns.
    pub(super) fn exit(&mut self, state: StateId, reason: Reason) {
        let graph = self.graph;
        let mut places = Places { known: Vec::new(), removed: Vec::new(), next: self.plan.slot_count * 8 };
        let mut frames = Vec::new();
        for frame in graph.state_chain(Some(state)) {
            let values = frame.values.iter().map(|&value| self.location(value, &mut places)).collect();
            frames.insert(0, FrameState { at: frame.at, locks: frame.locks, locals: frame.locals, values });
        }
        let mut objects = Vec::new();
        while let Some(&(object, index)) = places.removed.get(objects.len()) {
            let shape = &graph.removed[index as usize];
            let fields = shape.fields.iter().zip(&graph[object].args);
            let fields =
                fields.map(|(&(offset, kind), &value)| (offset as u32, kind, self.location(value, &mut places)));
            objects.push(RemovedObject {
                class: shape.class,
                length: shape.length,
                locks: shape.locks,
                fields: fields.collect(),
            });
        }
        let area = &mut self.e.builder.func.sized_stack_slots[self.sites.area];
        area.size = area.size.max(places.next.next_multiple_of(8));
        let exit = Exit { reason, throws: graph.states[state].throws, frames, objects };
        let stub =
            Callee::Stub(Stub::Call(if self.request.osr.is_some() { Helper::LeaveLoop } else { Helper::Deoptimize }));
        let result = self.call_at(graph.states[state].at, Detail::Exit(exit), stub, &[], self.result);
        self.leave_with(result);
    }

    /// Where an exit finds `value`, which is stored in the frame unless it lies there already.
    fn location(&mut self, value: Value, places: &mut Places) -> Location {
        if let Some(known) = places.known.iter().find(|known| known.0 == value) {
            return known.1;
        }
        let node = &self.graph[value];
        let home =
            self.plan.liveness.number(value).filter(|&number| self.plan.is_at_home(self.cfg, number, self.block));
        let location = match (node.op, home) {
            (Op::Const(bits), _) => {
                return Location::Bits(if node.ty.is_wide() { bits as u64 } else { u64::from(bits as u32) });
            }
            (Op::Object(object), _) => Location::Constant(self.vm.place(object)),
            (Op::Removed(index), _) => {
                places.removed.push((value, index));
                Location::Removed(places.removed.len() as u32 - 1)
            }
            (_, Some(number)) => Location::Address(self.slot_offset(number) as u32),
            _ => {
                let (stored, area) = (self.get(value), self.sites.area);
                let bytes = self.e.type_of(stored).bytes();
                let offset = places.next.next_multiple_of(bytes);
                places.next = offset + bytes;
                self.e.ins().stack_store(I64, stored, area, offset as i32);
                match node.ty {
                    Ty::Ref => Location::Address(offset),
                    ty if ty.is_wide() => Location::Wide(offset),
                    _ => Location::Word(offset),
                }
            }
        };
        places.known.push((value, location));
        location
    }
}

/// The values that one exit has placed so far.
struct Places {
    known: Vec<(Value, Location)>,
    removed: Vec<(Value, u32)>,
    /// The next free offset in the frame's area.
    next: u32,
}
