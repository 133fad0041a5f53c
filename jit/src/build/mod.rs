//! Builds the SSA form from bytecode, inlining and folding as it goes.
//!
//! A method's blocks are parsed in reverse postorder, so every path into a block is known before it is parsed, but for
//! the back edges of loops. Paths that are never taken are never parsed.

mod bytecode;
mod calls;
mod checks;
mod exceptions;
mod flow;
mod inlining;
mod intrinsics;
mod memory;
mod path;
mod premises;
mod strings;
mod switches;
mod threading;
mod unsafe_access;

use std::iter::repeat_n;
use std::rc::Rc;
use std::sync::Arc;

use carafe_classfile::Kind;
use carafe_classfile::bytecode::Instruction;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::flow::Flow;
use self::path::{Fact, Frame, Path};
use crate::ir::{Access, Block, Graph, Op, Place, State, StateId, Ty, Type, Value};
use crate::profile::{self, Profile};
use crate::tables::{Position, Reason};
use crate::vm::{Constant, MethodId, MethodInfo};
use crate::{Bailout, Budget, Request, Vm};

/// The most nodes that a graph may have.
const NODE_LIMIT: usize = 150_000;
/// The most scopes that a graph may have. A source location has 14 bits for the number of one.
const SCOPE_LIMIT: usize = 16_000;

/// Why the current path goes no further.
enum Stop {
    Dead,
    Bailout(Bailout),
}

impl Stop {
    const UNBALANCED: Stop = Stop::Bailout(Bailout("its locks are not balanced"));
    const ILL_TYPED: Stop = Stop::Bailout(Bailout("a variable changes its type"));
}

type Step<T = ()> = Result<T, Stop>;

/// A loop header that has been parsed.
struct Header {
    block: Block,
    locks: u16,
    /// How many scoped accesses came before the loop.
    scoped_accesses: u32,
    /// Each phi with its place among the locals and the stack. Its operands are held back until all are known.
    phis: Vec<(usize, Value, SmallVec<Value, 4>)>,
}

/// A method that is being parsed.
struct Scope {
    method: MethodId,
    info: MethodInfo,
    flow: Rc<Flow>,
    profile: Option<Arc<Profile>>,
    /// How often it is entered.
    frequency: f32,
    /// The current node and instruction.
    node: usize,
    at: Position,
    next_bci: u32,
    /// The stack as the instruction found it, and the frame state made of that.
    stack_before: SmallVec<Value, 8>,
    state: Option<StateId>,
    /// While a callee is parsed: the frame at the call, and the state made of that.
    suspended: Frame,
    suspended_state: Option<StateId>,
    /// The paths that wait at each node, by rank.
    pending: Vec<Vec<Path>>,
    first_pending: usize,
    headers: FxHashMap<usize, Header>,
    returns: Vec<Path>,
    /// The paths on which an exception leaves a synchronized method.
    unwinds: Vec<Path>,
    wrote_final: bool,
}

struct Builder<'a> {
    vm: &'a dyn Vm,
    request: &'a Request,
    graph: Graph,
    path: Path,
    /// The compiled method, then those being inlined.
    scopes: Vec<Scope>,
    flows: FxHashMap<MethodId, Option<Rc<Flow>>>,
    /// The constant arrays whose elements are constants once set.
    stable: FxHashSet<Value>,
    joins: FxHashMap<Block, threading::Join>,
    /// How many bytes of bytecode have been inlined at the builder's discretion.
    inlined: usize,
    /// How many accesses with [`crate::ir::Order::Scoped`] there have been.
    scoped_accesses: u32,
    log: &'a mut Vec<String>,
}

/// Builds the graph of a method. If asked for, a line for each decision on inlining goes to `log`.
pub fn build(vm: &dyn Vm, request: &Request, log: &mut Vec<String>) -> Result<Graph, Bailout> {
    let mut builder = Builder {
        vm,
        request,
        graph: Graph::new(),
        path: Path::entry(),
        scopes: Vec::new(),
        flows: FxHashMap::default(),
        stable: FxHashSet::default(),
        joins: FxHashMap::default(),
        inlined: 0,
        scoped_accesses: 0,
        log,
    };
    match builder.root() {
        Ok(()) | Err(Stop::Dead) => Ok(builder.graph),
        Err(Stop::Bailout(bailout)) => Err(bailout),
    }
}

impl Builder<'_> {
    fn root(&mut self) -> Step {
        let method = self.request.method;
        let info = self.vm.method(method);
        let Some(body) = info.body.clone() else {
            self.graph.scopes.push((method, None));
            let arguments = self.parameters(&info);
            self.native_root(method, &info, &arguments)?;
            return self.finish(&info);
        };
        let entry = self.request.osr.as_ref().map(|osr| osr.bci);
        let flow = Rc::new(Flow::new(body, entry).map_err(Stop::Bailout)?);
        if self.request.osr.is_some() {
            self.open_scope(method, info.clone(), flow);
            self.enter_loop();
        } else {
            let arguments = self.parameters(&info);
            self.open_scope(method, info.clone(), flow);
            self.enter_method(&arguments);
        }
        self.parse_scope()?;
        self.finish(&info)
    }

    fn finish(&mut self, info: &MethodInfo) -> Step {
        let result: SmallVec<Value, 1> = (info.result != Kind::Void).then(|| self.pop()).into_iter().collect();
        self.emit(Op::Return, Ty::Void, &result);
        Ok(())
    }

    fn parameters(&mut self, info: &MethodInfo) -> Vec<Value> {
        let parameter = |(index, &kind): (usize, &Kind)| {
            let value = self.emit(Op::Param(index as u16), Ty::of(kind), &[]);
            if kind == Kind::Reference {
                self.graph[value].known = self.parameter_type(info, index);
            }
            value
        };
        info.arguments.iter().enumerate().map(parameter).collect()
    }

    fn parameter_type(&self, info: &MethodInfo, index: usize) -> Type {
        let declared = self.instance_type(self.vm.declared_class(self.request.method, Some(index)));
        Type { non_null: index == 0 && !info.is_static, ..declared }
    }

    fn open_scope(&mut self, method: MethodId, info: MethodInfo, flow: Rc<Flow>) {
        let at = Position { scope: self.graph.scopes.len() as u16, bci: flow.nodes[flow.entry()].bci };
        self.graph.scopes.push((method, self.scopes.last().map(|caller| caller.at)));
        let profiled = self.request.budget == Budget::Full || self.request.profiles && self.scopes.is_empty();
        let locals = repeat_n(Value::NONE, usize::from(flow.body.max_locals) + 1).collect();
        let suspended = std::mem::replace(&mut self.path.frame, Frame { locals, ..Frame::default() });
        if let Some(caller) = self.scopes.last_mut() {
            (caller.suspended, caller.suspended_state) = (suspended, None);
        }
        self.scopes.push(Scope {
            method,
            info,
            profile: profiled.then(|| self.vm.profile(method)).flatten(),
            frequency: self.frequency(),
            node: flow.entry(),
            at,
            next_bci: 0,
            stack_before: SmallVec::new(),
            state: None,
            suspended: Frame::default(),
            suspended_state: None,
            pending: vec![Vec::new(); flow.order.len()],
            first_pending: 0,
            headers: FxHashMap::default(),
            returns: Vec::new(),
            unwinds: Vec::new(),
            wrote_final: false,
            flow,
        });
    }

    fn enter_method(&mut self, arguments: &[Value]) {
        let mut slot = 0;
        for &argument in arguments {
            self.path.frame.locals[slot] = argument;
            slot += 1 + usize::from(self.graph[argument].ty.is_wide());
        }
        self.count(profile::INVOCATIONS);
        let MethodInfo { holder, is_static, is_synchronized, is_constructor, .. } = self.scope().info;
        if (is_static || is_constructor) && self.vm.class(holder).init_byte.is_some() {
            self.path.learn(Fact::Initialized(holder));
        }
        if is_synchronized {
            let object = if is_static { self.mirror_for(holder) } else { arguments[0] };
            self.emit(Op::Lock, Ty::Void, &[object]);
            *self.path.frame.locals.last_mut().expect("there is a slot for the lock") = object;
        }
    }

    /// Takes the variables over from the interpreter, which passes the address of a copy.
    fn enter_loop(&mut self) {
        let Some(osr) = &self.request.osr else { return };
        let (flow, info, node) = (self.scope().flow.clone(), self.scope().info.clone(), self.scope().node);
        let buffer = self.emit(Op::Param(0), Ty::Long, &[]);
        let lock = info.is_synchronized.then_some(Kind::Reference);
        for (slot, kind) in osr.locals.iter().chain([&lock]).enumerate().filter(|local| flow.is_live(node, local.0)) {
            if let Some(kind) = *kind {
                self.path.frame.locals[slot] = self.load(Access::plain(kind, slot as i32 * 8, Place::Any), &[buffer]);
            }
        }
        let mut slot = 0;
        for (index, &kind) in info.arguments.iter().enumerate() {
            let value = self.path.frame.locals[slot];
            if kind == Kind::Reference && value != Value::NONE && !flow.assigns(slot) {
                self.graph[value].known = self.parameter_type(&info, index);
            }
            slot += usize::from(kind.slots());
        }
        if info.is_static {
            self.path.learn(Fact::Initialized(info.holder));
        }
        self.path.frame.locks = flow.locks_at(flow.node_at(osr.bci.into()));
    }

    /// Parses the innermost scope and closes it. The path goes on in the caller's frame, with the result pushed.
    fn parse_scope(&mut self) -> Step {
        let entered = self.goto_node(self.scopes.len() - 1, self.scope().node);
        self.collect(entered, &mut Vec::new())?;
        while let Some((node, paths)) = self.next_pending() {
            if let Err(Stop::Bailout(bailout)) = self.parse_node(node, paths) {
                return Err(Stop::Bailout(bailout));
            }
            if self.graph.nodes.len() > NODE_LIMIT || self.graph.scopes.len() > SCOPE_LIMIT {
                return Err(Stop::Bailout(Bailout("it is too large")));
            }
        }
        let unwound = self.unwind_synchronized();
        self.collect(unwound, &mut Vec::new())?;

        let returns = std::mem::take(&mut self.scope_mut().returns);
        let returned = self.join(returns);
        if returned.is_ok() {
            self.unlock_method();
        }
        let scope = self.scopes.pop().expect("a scope is open");
        for (_, phi, operands) in scope.headers.into_values().flat_map(|header| header.phis) {
            self.graph[phi].args = operands;
        }
        returned?;
        if scope.wrote_final {
            self.emit(Op::Publish, Ty::Void, &[]);
        }
        if let Some(caller) = self.scopes.last_mut() {
            let callee = std::mem::replace(&mut self.path.frame, std::mem::take(&mut caller.suspended));
            self.path.frame.stack.extend(callee.stack);
        }
        Ok(())
    }

    fn unlock_method(&mut self) {
        if let (true, Some(&object)) = (self.scope().info.is_synchronized, self.path.frame.locals.last()) {
            self.emit(Op::Unlock, Ty::Void, &[object]);
        }
    }

    fn next_pending(&mut self) -> Option<(usize, Vec<Path>)> {
        let scope = self.scope_mut();
        scope.first_pending += scope.pending[scope.first_pending..].iter().position(|paths| !paths.is_empty())?;
        Some((scope.flow.order[scope.first_pending], std::mem::take(&mut scope.pending[scope.first_pending])))
    }

    fn parse_node(&mut self, node: usize, paths: Vec<Path>) -> Step {
        self.join(paths)?;
        let flow = self.scope().flow.clone();
        self.scope_mut().node = node;
        self.begin_instruction(flow.nodes[node].bci.into(), 0);
        if flow.nodes[node].assigned.is_some() {
            self.open_loop(&flow, node)?;
        }
        if flow.porch == Some(node) {
            return self.goto_node(self.scopes.len() - 1, flow.node_at(flow.nodes[node].bci.into()));
        }
        let Some(block) = flow.graph.blocks.get(node) else { return self.dispatch_exception(&flow, node) };
        for (bci, instruction, next) in block.instructions(flow.body.bytes) {
            self.begin_instruction(bci, next);
            if self.request.stresses_exits && matches!(instruction, Instruction::Invoke(..) | Instruction::Return(_)) {
                self.exit_at_times()?;
            }
            self.establish(instruction)?;
            self.instruction(instruction)?;
        }
        self.goto(block.end)
    }

    fn begin_instruction(&mut self, bci: u32, next_bci: u32) {
        let scope = self.scopes.last_mut().expect("a scope is open");
        (scope.at.bci, scope.next_bci, scope.state) = (bci as u16, next_bci, None);
        scope.stack_before.clone_from(&self.path.frame.stack);
    }

    /// How often the profile has seen the branch that ends `node`, if one does.
    fn times_tested(&self, flow: &Flow, node: usize) -> Option<f32> {
        use Instruction::{If, IfCompare, IfNull, IfSame};
        let profile = self.profile_to_read()?;
        let (bci, last, _) = flow.graph.blocks.get(node)?.instructions(flow.body.bytes).last()?;
        let first = profile.site(bci as u16)?;
        matches!(last, If(..) | IfCompare(..) | IfNull(..) | IfSame(..))
            .then(|| profile.count(first) as f32 + profile.count(first + 1) as f32)
    }

    fn open_loop(&mut self, flow: &Flow, node: usize) -> Step {
        let tested = self.times_tested(flow, node);
        // A later loop can make a method hot while this one has only been interpreted. Compiled blind, it would stay slow.
        if tested == Some(0.0) && self.scopes.len() == 1 && !flow.is_irreducible && self.may_guess(Reason::Unreached) {
            return Err(self.exit(Reason::Unreached));
        }
        if self.may_guess(Reason::Hoisted) && flow.nodes[node].handlers.is_empty() && !flow.is_irreducible {
            self.emit_with_state(Op::LoopEntry, Ty::Void, &[]);
        }
        let block = self.graph.new_block(self.frequency() * 10.0);
        self.jump(self.path.block, block);
        self.path.block = block;
        self.path.forget_fields(None);
        if flow.is_irreducible {
            self.path.facts.clear();
        }
        let Frame { locals, stack, locks } = &mut self.path.frame;
        let (count, mut phis) = (locals.len(), Vec::new());
        for (slot, value) in locals.iter_mut().chain(stack).enumerate() {
            let assigned = flow.nodes[node].assigned.as_ref().is_some_and(|assigned| assigned.contains(slot));
            if *value != Value::NONE && (assigned || slot >= count || flow.is_irreducible) {
                let phi = self.graph.phi(block, self.graph[*value].ty, &[]);
                phis.push((slot, phi, SmallVec::from([std::mem::replace(value, phi)])));
            }
        }
        let header = Header { block, locks: *locks, scoped_accesses: self.scoped_accesses, phis };
        self.scope_mut().headers.insert(node, header);
        // The calls ahead of the test, such as `hasNext`, run as often as it does.
        tested.filter(|&tested| tested > 0.0).inspect(|&tested| self.observe_frequency(tested));
        Ok(())
    }

    /// Ends the current path with a jump to the instruction at `bci`.
    fn goto(&mut self, bci: u32) -> Step {
        let (depth, node) = (self.scopes.len() - 1, self.scope().flow.target(self.scope().node, bci));
        if let Some(header) = self.scope().headers.get(&node) {
            let is_scoped = header.scoped_accesses != self.scoped_accesses && self.request.budget == Budget::Full;
            let state = (self.request.counts_loops || is_scoped).then(|| self.state_at(node));
            let poll = self.emit(if self.request.counts_loops { Op::Tick } else { Op::Poll }, Ty::Void, &[]);
            if state.is_some() {
                (self.graph[poll].state, self.graph[poll].at.bci) = (state, bci as u16);
            }
        }
        self.goto_node(depth, node)
    }

    /// Ends the current path, whose frame is that of the scope at `depth`, with a jump to one of its nodes.
    fn goto_node(&mut self, depth: usize, node: usize) -> Step {
        let mut path = self.leave();
        let scope = &mut self.scopes[depth];
        if let Some(header) = scope.headers.get_mut(&node) {
            let Frame { locals, stack, locks } = &path.frame;
            if *locks != header.locks {
                return Err(Stop::UNBALANCED);
            }
            for (slot, phi, operands) in &mut header.phis {
                let value = locals.get(*slot).or_else(|| stack.get(*slot - locals.len())).copied();
                operands
                    .push(value.filter(|&value| self.graph[value].ty == self.graph[*phi].ty).ok_or(Stop::ILL_TYPED)?);
            }
            let block = header.block;
            self.jump(path.block, block);
        } else {
            let dead = path.frame.locals.iter_mut().enumerate().filter(|local| !scope.flow.is_live(node, local.0));
            dead.for_each(|(_, value)| *value = Value::NONE);
            let rank = scope.flow.nodes[node].rank;
            scope.pending[rank].push(path);
            scope.first_pending = scope.first_pending.min(rank);
        }
        Err(Stop::Dead)
    }

    fn scope(&self) -> &Scope {
        self.scopes.last().expect("a scope is open")
    }

    fn scope_mut(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a scope is open")
    }

    fn emit(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        let at = self.scopes.last().map(|scope| scope.at).unwrap_or_default();
        let value = self.graph.node(op, ty, args, at);
        self.graph[value].is_covered = self.is_covered();
        self.graph[self.path.block].nodes.push(value);
        if op.clobbers_memory() {
            self.path.forget_fields(None);
        }
        value
    }

    /// A jump may lie on either side of a handler's boundary, so it counts as covered if there is any.
    fn jump(&mut self, from: Block, to: Block) {
        let may_catch = |scope: &Scope| scope.info.is_synchronized || !scope.flow.body.handlers.is_empty();
        let jump = self.graph.jump(from, to);
        self.graph[jump].is_covered = self.scopes.iter().any(may_catch);
    }

    /// Emits a node that may leave for the interpreter, to run the current instruction again.
    fn emit_with_state(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        let state = self.state_before();
        let value = self.emit(op, ty, args);
        self.graph[value].state = Some(state);
        value
    }

    /// The value of a pure operation.
    fn compute(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        self.graph.fold(op, ty, args).unwrap_or_else(|| self.emit(op, ty, args))
    }

    fn constant(&mut self, constant: Constant) -> Value {
        match constant {
            Constant::Bits(kind, bits) => self.graph.constant(Ty::of(kind), bits as i64),
            Constant::Object(object) => self.graph.object(object, self.vm.class_of(object)),
        }
    }

    /// Increments a cell of the profile, if this code is to gather one.
    fn count(&mut self, cell: u32) {
        if let Some(address) = self.profile_to_write().map(|profile| profile.address(cell)) {
            self.emit(Op::Count(address), Ty::Void, &[]);
        }
    }

    fn profile_to_write(&self) -> Option<&Profile> {
        self.scope().profile.as_deref().filter(|_| self.request.budget == Budget::Quick)
    }

    fn profile_to_read(&self) -> Option<&Profile> {
        self.scopes.last()?.profile.as_deref().filter(|_| self.request.budget == Budget::Full)
    }

    /// The frame state ahead of the current instruction.
    fn state_before(&mut self) -> StateId {
        if let Some(state) = self.scope().state {
            return state;
        }
        let frame = Frame { stack: self.scope().stack_before.clone(), ..self.path.frame.clone() };
        let state = self.state_of(self.scopes.len() - 1, &frame);
        *self.scope_mut().state.insert(state)
    }

    /// The state of the scope at `depth` at its current instruction.
    fn state_of(&mut self, depth: usize, frame: &Frame) -> StateId {
        let Scope { flow, at, .. } = &self.scopes[depth];
        let (live, last) = (flow.live_at(at.bci), flow.body.max_locals.into());
        self.new_state(depth, *at, frame, |local| live.contains(local) || local == last)
    }

    /// The state of the current frame on entering `node`.
    fn state_at(&mut self, node: usize) -> StateId {
        let (flow, frame) = (self.scope().flow.clone(), self.path.frame.clone());
        let at = Position { bci: flow.nodes[node].bci, ..self.scope().at };
        self.new_state(self.scopes.len() - 1, at, &frame, |local| flow.is_live(node, local))
    }

    fn new_state(&mut self, depth: usize, at: Position, frame: &Frame, is_live: impl Fn(usize) -> bool) -> StateId {
        let caller = depth.checked_sub(1).map(|depth| {
            let state = self.scopes[depth].suspended_state;
            let state = state.unwrap_or_else(|| self.state_of(depth, &self.scopes[depth].suspended.clone()));
            *self.scopes[depth].suspended_state.insert(state)
        });
        let locals =
            frame.locals.iter().enumerate().map(|(slot, &value)| if is_live(slot) { value } else { Value::NONE });
        let values = locals.chain(frame.stack.iter().copied()).collect();
        let (locks, locals) = (frame.locks, frame.locals.len() as u16 - 1);
        self.graph.states.push(State { at, caller, throws: false, locks, locals, values })
    }
}
