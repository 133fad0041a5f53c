//! Lowers the SSA form to Cranelift IR.

mod allocation;
mod arithmetic;
mod calls;
mod conditions;
mod division;
mod emit;
mod memory;
mod native;
mod references;
mod sites;
mod stubs;

use carafe_classfile::Kind;
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{self as clif, Function, InstBuilder, StackSlotData, StackSlotKind};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_entity::SecondaryMap;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch, Variable};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::allocation::{OF_THREAD, PREFETCH};
use self::emit::Emitter;
pub use self::native::wrapper;
use self::references::Plan;
pub use self::sites::RETURN;
use self::sites::Sites;
pub use self::stubs::stub;
use crate::bits::Bits;
use crate::ir::{Block, Cfg, Graph, Op, StateId, Ty, Value};
use crate::runtime::{ObjectLayout, REGISTER_ARGUMENTS};
use crate::tables::{Position, Reason};
use crate::vm::Placement;
use crate::{Budget, Request, Vm, arch};

/// What is known at a point of the code.
#[derive(Clone)]
struct Residence {
    /// The homed references that are also in registers.
    loaded: Bits,
    /// The objects that need no barrier: since the last safepoint, they have been allocated or have passed one.
    fresh: SmallVec<Value, 4>,
}

impl Residence {
    fn of(loaded: Bits) -> Residence {
        Residence { loaded, fresh: SmallVec::new() }
    }
}

struct Lowerer<'a> {
    e: Emitter<'a>,
    vm: &'a dyn Vm,
    request: &'a Request,
    graph: &'a Graph,
    cfg: &'a Cfg,
    plan: &'a Plan,
    blocks: SecondaryMap<Block, Option<clif::Block>>,
    values: SecondaryMap<Value, Option<clif::Value>>,
    /// For each reference that has a slot, its latest copy in a register.
    variables: Vec<Option<Variable>>,
    parameters: Vec<clif::Value>,
    result: Option<clif::Type>,
    residence: Residence,
    /// What the predecessors lowered so far agree on.
    entries: SecondaryMap<Block, Option<Residence>>,
    block: Block,
    /// The handler of the node being lowered.
    handler: Option<Block>,
    /// A null check that the next access to its object will make by faulting.
    unchecked: Option<(Value, Position)>,
    /// The indices that have been extended in this block since the last call.
    extended: Vec<(Value, clif::Value)>,
    /// Guards share an exit if they also agree on which references lie in their slots.
    exits: FxHashMap<(StateId, Reason, Option<Block>), clif::Block>,
    epilogue: Option<clif::Block>,
    sites: Sites,
}

fn machine_type(ty: Ty) -> Option<clif::Type> {
    match ty {
        Ty::Int => Some(I32),
        Ty::Long | Ty::Ref => Some(I64),
        Ty::Float => Some(F32),
        Ty::Double => Some(F64),
        Ty::Vector(Kind::Float) => F32.by(4),
        Ty::Vector(Kind::Double) => F64.by(2),
        Ty::Vector(lane) => clif::Type::int_with_byte_size(lane.bytes() as u16)?.by(16 / lane.bytes()),
        Ty::Void => None,
    }
}

/// The type in which a value passes between Java methods.
fn passed_type(ty: Ty) -> Option<clif::Type> {
    machine_type(ty).map(clif::Type::as_int)
}

/// Fills `function`, and returns what is needed to make its tables once it is compiled.
pub fn method(
    vm: &dyn Vm,
    request: &Request,
    graph: &Graph,
    function: &mut Function,
    scratch: &mut FunctionBuilderContext,
    config: TargetFrontendConfig,
) -> Sites {
    let cfg = Cfg::of(graph);
    let plan = Plan::new(graph, &cfg, request.budget);
    let info = vm.method(request.method);
    let arguments = if request.osr.is_some() { &[Kind::Long] } else { info.arguments };
    let passed = arguments.iter().take(REGISTER_ARGUMENTS).filter_map(|&kind| passed_type(Ty::of(kind)));
    let (params, result): (Vec<_>, _) =
        (std::iter::once(I64).chain(passed).collect(), passed_type(Ty::of(info.result)));

    let mut e = Emitter::new(FunctionBuilder::new(function, scratch), vm.layout());
    let parameters = e.begin(emit::signature(arch::JAVA_CALLS, &params, result));
    let area =
        e.builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, plan.slot_count * 8, 3));
    let mut lowerer = Lowerer {
        variables: plan.slots.iter().map(|slot| slot.map(|_| e.builder.declare_var(I64))).collect(),
        e,
        vm,
        request,
        graph,
        cfg: &cfg,
        plan: &plan,
        blocks: SecondaryMap::new(),
        values: SecondaryMap::with_capacity(graph.nodes.len()),
        parameters,
        result,
        residence: Residence::of(plan.liveness.empty()),
        entries: SecondaryMap::new(),
        block: Block::ENTRY,
        handler: None,
        unchecked: None,
        extended: Vec::new(),
        exits: FxHashMap::default(),
        epilogue: None,
        sites: Sites::new(area),
    };
    cfg.order.iter().for_each(|&block| lowerer.lower_block(block));
    if let Some(epilogue) = lowerer.epilogue {
        lowerer.e.enter(epilogue);
        lowerer.leave_here(lowerer.e.builder.block_params(epilogue).first().copied());
    }
    lowerer.e.builder.seal_all_blocks();
    lowerer.e.builder.finalize(config);
    lowerer.sites
}

impl Lowerer<'_> {
    fn is_quick(&self) -> bool {
        self.request.budget == Budget::Quick
    }

    /// The Cranelift block of `block`, whose parameters are its phis or the exception that it catches.
    fn target(&mut self, block: Block) -> clif::Block {
        *self.blocks[block].get_or_insert_with(|| {
            let is_cold = references::is_cold(self.graph, self.cfg, block);
            let target = if is_cold { self.e.cold_block() } else { self.e.block() };
            for ty in self.graph[block].phis.iter().filter_map(|&phi| machine_type(self.graph[phi].ty)) {
                self.e.builder.append_block_param(target, ty);
            }
            target
        })
    }

    /// Notes that control goes to `block` from here.
    fn edge(&mut self, block: Block) -> clif::Block {
        let entry = self.entries[block].get_or_insert_with(|| self.residence.clone());
        entry.loaded.intersect(&self.residence.loaded);
        entry.fresh.retain(|object| self.residence.fresh.contains(object));
        self.target(block)
    }

    fn lower_block(&mut self, block: Block) {
        let data = &self.graph[block];
        self.block = block;
        if block != Block::ENTRY {
            let target = self.target(block);
            self.residence = self.entries[block].take().expect("a predecessor comes first");
            self.e.builder.switch_to_block(target);
            match self.plan.preloaded.get(&block) {
                Some(preloaded) => self.residence = Residence::of(preloaded.clone()),
                None => self.e.builder.seal_block(target),
            }
            for (index, &phi) in data.phis.iter().enumerate() {
                self.define(phi, self.e.builder.block_params(target)[index]);
            }
            for &number in &self.plan.stored_on_entry[block] {
                let reference = self.get(self.plan.liveness.references[number]);
                self.spill(number, reference);
            }
        }
        let is_tried = self.graph[self.graph.terminator(block)].op == Op::Try;
        for (index, &value) in data.nodes.iter().enumerate() {
            self.handler = (is_tried && index + 2 == data.nodes.len()).then(|| data.succs[1]);
            if self.request.keeps_positions {
                self.e.builder.set_srcloc(Sites::plain(self.graph[value].at));
            }
            if index == 0 || self.graph[value].op.is_safepoint() {
                self.extended.clear();
            }
            self.settle_null_check(value);
            if let Some(result) = self.lower_node(value) {
                self.define(value, result);
            }
        }
    }

    fn define(&mut self, value: Value, result: clif::Value) {
        self.values[value] = Some(result);
        let Some(number) = self.plan.liveness.number(value) else { return };
        if let Some(variable) = self.variables[number] {
            self.e.builder.def_var(variable, result);
        }
        if self.plan.homed.contains(number) {
            if !self.plan.deferred.contains_key(&number) {
                self.spill(number, result);
            }
            self.residence.loaded.insert(number);
        }
    }

    fn slot_offset(&self, number: usize) -> i32 {
        self.plan.slots[number].expect("the reference has a slot") as i32 * 8
    }

    fn spill(&mut self, number: usize, value: clif::Value) {
        let (area, offset) = (self.sites.area, self.slot_offset(number));
        self.e.ins().stack_store(I64, value, area, offset);
    }

    fn reload(&mut self, number: usize) {
        let (area, offset) = (self.sites.area, self.slot_offset(number));
        let value = self.e.ins().stack_load(I64, I64, area, offset);
        self.e.builder.def_var(self.variables[number].expect("the reference has a slot"), value);
    }

    /// The value in a register. Unless it is a constant, this must not be asked for on just one side of a branch.
    fn get(&mut self, value: Value) -> clif::Value {
        match (self.graph[value].op, self.graph[value].ty) {
            (Op::Const(bits), Ty::Int) => self.e.int(bits as u32),
            (Op::Const(bits), Ty::Float) => self.e.ins().f32const(f32::from_bits(bits as u32)),
            (Op::Const(bits), Ty::Double) => self.e.ins().f64const(f64::from_bits(bits as u64)),
            (Op::Const(bits), _) => self.e.long(bits),
            (Op::Object(object), _) => match self.vm.place(object) {
                Placement::Fixed(reference) => self.e.long(i64::from(reference) << ObjectLayout::SHIFT),
                Placement::Root(address) => {
                    let address = self.e.long(address);
                    self.e.reference(address, 0)
                }
            },
            (Op::Thread, _) => self.e.thread(),
            _ if self.graph[value].is_lazy => self.lower_node(value).expect("a computation has a value"),
            _ => match self.plan.liveness.number(value).and_then(|number| Some((number, self.variables[number]?))) {
                Some((number, variable)) => {
                    if self.plan.homed.contains(number) && self.residence.loaded.insert(number) {
                        self.reload(number);
                    }
                    self.e.builder.use_var(variable)
                }
                None => self.values[value].expect("a value is defined before it is used"),
            },
        }
    }

    /// A reference as memory holds it.
    fn get_compressed(&mut self, value: Value) -> clif::Value {
        match self.graph.object_id(value).map(|object| self.vm.place(object)) {
            Some(Placement::Fixed(reference)) => self.e.int(reference),
            Some(Placement::Root(address)) => {
                let address = self.e.long(address);
                self.e.load(I32, address, 0)
            }
            None if self.graph.bits(value).is_some() => self.e.int(0),
            None => {
                let address = self.get(value);
                self.e.compress(address)
            }
        }
    }

    fn get_all(&mut self, values: &[Value]) -> SmallVec<clif::Value, 8> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    /// The value as it passes between Java methods.
    fn get_passed(&mut self, value: Value) -> clif::Value {
        let value = self.get(value);
        self.e.recast(value, self.e.type_of(value).as_int())
    }

    fn lower_node(&mut self, value: Value) -> Option<clif::Value> {
        let node = &self.graph[value];
        let ty = machine_type(node.ty);
        match node.op {
            Op::Param(index) => {
                let passed = self.parameters.get(usize::from(index) + 1).copied();
                let offset = self.e.layout.thread.arguments + i32::from(index) * 8;
                let passed = passed.or_else(|| Some(self.e.thread_field(ty?, offset)))?;
                return Some(self.e.recast(passed, ty?));
            }
            Op::Caught => return self.blocks[self.block].map(|block| self.e.builder.block_params(block)[0]),
            Op::Binary(_) | Op::Unary(_) | Op::Fma | Op::Compare(_) => return Some(self.arithmetic(node, ty?)),
            Op::Select(_) => return Some(self.select(value)),
            Op::ClassOf | Op::Length | Op::Load(_) | Op::Pointer(_) | Op::Address => return Some(self.read(node)),
            Op::Store(access) => self.store(access, &node.args),
            Op::Atomic(op, kind) => return Some(self.atomic(op, kind, &node.args)),
            Op::Fence(fence) => self.fence(fence),
            Op::Publish => self.e.publish(),
            Op::Count(address) => {
                let address = self.e.long(address);
                self.e.bump(address, 0, 1);
            }
            Op::Guard(_, failure) => self.guard(value, failure),
            Op::Jump | Op::Try => self.jump(self.graph[self.block].succs[0]),
            Op::Branch(_) => {
                let test = self.prepare(value);
                let succs = &self.graph[self.block].succs;
                let [yes, no] = [0, 1].map(|index| self.edge(succs[index]));
                self.branch_on(test, yes, no, self.cfg.rank(succs[0]) < self.cfg.rank(succs[1]));
            }
            Op::Switch(keys) => self.switch(node.args[0], &self.graph.switches[keys as usize]),
            Op::Return => {
                let result = node.args.first().map(|&result| self.get_passed(result));
                if self.is_quick() { self.leave_with(result) } else { self.leave_here(result) }
            }
            Op::Exit(reason) => self.exit(node.state?, reason),
            Op::Unreachable => self.e.unreachable(),
            Op::Const(_) | Op::Object(_) | Op::Removed(_) | Op::Phi | Op::Thread | Op::KeepAlive | Op::LoopEntry => {}
            _ => return self.call(value),
        }
        None
    }

    /// Returns by an epilogue of its own.
    fn leave_here(&mut self, result: Option<clif::Value>) {
        self.e.builder.set_srcloc(clif::SourceLoc::new(RETURN));
        self.e.ins().return_(result.as_slice());
        self.e.builder.set_srcloc(clif::SourceLoc::default());
    }

    /// Returns by the function's shared epilogue.
    fn leave_with(&mut self, result: Option<clif::Value>) {
        let epilogue = *self.epilogue.get_or_insert_with(|| {
            let block = if self.request.budget == Budget::Quick { self.e.block() } else { self.e.cold_block() };
            self.e.builder.append_block_params_for_function_returns(block);
            block
        });
        self.e.jump(epilogue, result.as_slice());
    }

    fn jump(&mut self, to: Block) {
        let (graph, plan) = (self.graph, self.plan);
        for number in plan.preloaded.get(&to).iter().flat_map(|preloaded| preloaded.iter()) {
            self.get(plan.liveness.references[number]);
        }
        let index = graph.pred_index(to, self.block);
        let args: SmallVec<_, 8> = graph[to].phis.iter().map(|&phi| self.get(graph[phi].args[index])).collect();
        let target = self.edge(to);
        self.e.jump(target, &args);
    }

    fn switch(&mut self, key: Value, cases: &[(i32, u32)]) {
        let key = self.get(key);
        let targets: Vec<_> = self.graph[self.block].succs.iter().map(|&succ| self.edge(succ)).collect();
        let (mut switch, default) = (Switch::new(), targets[targets.len() - 1]);
        for (index, &(value, target)) in cases.iter().enumerate() {
            switch.set_entry((value as u32).into(), targets[target as usize]);
            // Filling small gaps lets neighbouring runs of keys share a table.
            let next =
                cases.get(index + 1).map(|next| next.0).filter(|&next| next.abs_diff(value) <= 8 && cases.len() > 3);
            for missing in next.into_iter().flat_map(|next| value + 1..next) {
                switch.set_entry((missing as u32).into(), default);
            }
        }
        switch.emit(&mut self.e.builder, key, default);
    }
}
