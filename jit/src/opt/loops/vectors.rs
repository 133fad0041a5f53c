//! Vectorises maps and integer reductions over arrays whose elements all have one size.

use carafe_classfile::Kind;
use rustc_hash::FxHashSet;

use super::Nest;
use super::counted::Counted;
use super::unrolling::Copies;
use crate::ir::*;

const VECTOR_BYTES: usize = 16;

/// An access to consecutive elements.
struct Stream {
    array: Value,
    /// What is added to the counter.
    offset: Value,
    place: Place,
    writes: bool,
}

/// How a loop is vectorised.
struct Plan {
    lane: Kind,
    /// The nodes that become operations on vectors. The rest compute indices.
    wide: FxHashSet<Value>,
    /// The pairs of arrays that must differ.
    apart: Vec<[Value; 2]>,
}

impl Nest<'_> {
    /// Tells whether it did so.
    pub(super) fn vectorise(&mut self, counted: &Counted, nodes: &[Value]) -> bool {
        let may_leave = self.poll(counted).is_some_and(|poll| self.graph[poll].state.is_some());
        let Some(plan) = self.plan(counted, nodes).filter(|_| !may_leave) else { return false };
        let lanes = VECTOR_BYTES / plan.lane.bytes() as usize;
        let trips = self.trips() as usize;
        let several = if plan.wide.len() <= 16 { 4 } else { 2 };
        for vectors in [several, 1].into_iter().filter(|&vectors| trips >= vectors * lanes.min(4) * 2) {
            self.add_vector_loop(counted, nodes, &plan, vectors, lanes);
        }
        true
    }

    /// The operation by which a phi gathers a result, and the value that it adds to that.
    fn reduction(&self, phi: Value) -> Option<(Binary, Value)> {
        use Binary::*;
        let next = &self.graph[self.next_value(phi)];
        let Op::Binary(op @ (Add | And | Or | Xor | Min | Max)) = next.op else { return None };
        let own = next.args.iter().position(|&arg| arg == phi).filter(|_| !next.ty.is_float())?;
        Some((op, next.args[1 - own]))
    }

    fn plan(&mut self, counted: &Counted, nodes: &[Value]) -> Option<Plan> {
        let kinds = nodes.iter().filter_map(|&node| self.graph[node].op.access()).map(|access| access.kind);
        let lane =
            kinds.min_by_key(|kind| kind.bytes()).filter(|&kind| kind != Kind::Reference && counted.step == 1)?;
        let sums: Vec<Value> =
            self.graph[self.header].phis.iter().copied().filter(|&phi| phi != counted.counter).collect();
        let (mut wide, mut streams): (FxHashSet<Value>, Vec<Stream>) = (sums.iter().copied().collect(), Vec::new());
        for &node in nodes {
            let Node { op, ty, args, .. } = self.graph[node].clone();
            let data = match op.access() {
                Some(access) => {
                    let is_uniform = access.kind.bytes() == lane.bytes() && Ty::of(access.kind) == Ty::of(lane);
                    let fits = is_uniform && access == Access::element(access.kind) && self.is_invariant(args[0]);
                    let (_, offset) = fits.then(|| self.linear(counted, args[1]))?.filter(|linear| linear.0 == 1)?;
                    streams.push(Stream { array: args[0], offset, place: access.place, writes: ty == Ty::Void });
                    &args[2..]
                }
                None if op.is_harmless() && !args.iter().any(|arg| wide.contains(arg)) => continue,
                None => (ty == Ty::of(lane) && self.has_vector_form(node, lane)).then_some(&args[..])?,
            };
            data.iter().all(|&arg| wide.contains(&arg) || self.is_invariant(arg)).then(|| wide.insert(node))?;
        }
        let uses = |value| nodes.iter().flat_map(|&node| &self.graph[node].args).filter(|&&arg| arg == value).count();
        let is_gathered = |&phi: &Value| {
            lane.bytes() >= 4 && self.reduction(phi).is_some() && (uses(phi), uses(self.next_value(phi))) == (1, 0)
        };
        let mut apart = Vec::new();
        for (store, other) in
            streams.iter().filter(|it| it.writes).flat_map(|it| streams.iter().map(move |other| (it, other)))
        {
            if store.place == other.place && store.offset != other.offset {
                apart.push(Some([store.array, other.array]).filter(|pair| pair[0] != pair[1])?);
            }
        }
        sums.iter().all(is_gathered).then_some(Plan { lane, wide, apart })
    }

    /// In lanes smaller than an `int`, only operations whose low bits depend on low bits alone give Java's result.
    fn has_vector_form(&self, node: Value, lane: Kind) -> bool {
        use Binary::*;
        let (Node { op, args, .. }, is_whole) = (&self.graph[node], lane.bytes() >= 4);
        match *op {
            Op::Binary(Add | Sub | And | Or | Xor) | Op::Unary(Unary::Neg) => true,
            Op::Binary(Mul) => !matches!(lane, Kind::Byte | Kind::Long),
            Op::Binary(Min | Max) => is_whole && lane != Kind::Long,
            Op::Binary(Shl | Shr | Ushr) if is_whole => self.is_invariant(args[1]),
            Op::Binary(Shl) => {
                self.graph.bits(args[1]).is_some_and(|bits| (0..i64::from(lane.bytes()) * 8).contains(&bits))
            }
            Op::Binary(Div) | Op::Unary(Unary::Sqrt) | Op::Fma => Ty::of(lane).is_float(),
            Op::Unary(Unary::Abs) => is_whole,
            Op::Unary(Unary::Narrow(kind)) => kind != Kind::Boolean && kind.bytes() >= lane.bytes(),
            _ => false,
        }
    }

    fn add_vector_loop(&mut self, counted: &Counted, nodes: &[Value], plan: &Plan, vectors: usize, lanes: usize) {
        let (ty, mut limit) = (Ty::Vector(plan.lane), self.main_limit(counted, vectors * lanes));
        for &[a, b] in &plan.apart {
            let never = self.graph.int(i32::MIN);
            limit =
                self.compute(Op::Select(Test { check: Check::Equal, negated: false }), Ty::Int, &[a, b, never, limit]);
        }
        let mut splats = Copies::default();
        for &node in nodes.iter().filter(|node| plan.wide.contains(node)) {
            for (_, arg) in self.data_operands(node).into_iter().filter(|(_, arg)| !plan.wide.contains(arg)) {
                splats.insert(arg, self.compute(Op::Unary(Unary::Splat), ty, &[arg]));
            }
        }
        let (phis, scalars) = (self.graph[self.header].phis.clone(), self.entering());
        let gathering: Vec<_> =
            phis.iter().map(|&phi| self.reduction(phi).filter(|_| phi != counted.counter)).collect();
        let mut entering = scalars.clone();
        for (value, (op, _)) in entering.iter_mut().zip(&gathering).filter_map(|(value, it)| Some((value, (*it)?))) {
            let neutral = if matches!(op, Binary::Add | Binary::Xor) {
                self.graph.constant(Ty::of(plan.lane), 0)
            } else {
                *value
            };
            *value = self.compute(Op::Unary(Unary::Splat), ty, &[neutral]);
        }
        let mut leaving = self.add_main_loop(counted, vectors * lanes, limit, &entering, |nest, body, copies| {
            let counter = copies[&counted.counter];
            // The rounds gather apart from the running result, so that the next iteration waits for one operation only.
            let apart = gathering.iter().enumerate().filter(|_| vectors > 1);
            let running: Vec<_> = apart
                .filter_map(|(at, it)| Some((phis[at], (*it)?.0, copies.insert(phis[at], entering[at])?)))
                .collect();
            for round in 0..vectors {
                for &node in nodes {
                    let copy = nest.copy(body, node, copies);
                    if plan.wide.contains(&node) {
                        copies.insert(node, nest.make_wide(node, copy, ty, round, &splats));
                    }
                }
                nest.next_iteration(copies);
                copies.insert(counted.counter, counter);
            }
            for (phi, op, result) in running {
                let at = nest.graph[nest.next_value(phi)].at;
                copies.insert(phi, nest.graph.emit_in(body, Op::Binary(op), ty, &[result, copies[&phi]], at));
            }
            nest.copy_poll(counted, body, copies);
            copies.insert(counted.counter, nest.advance(body, counter, (vectors * lanes) as i64));
        });
        for (index, (op, _)) in gathering.into_iter().enumerate().filter_map(|(index, it)| Some((index, it?))) {
            let gathered = self.compute(Op::Unary(Unary::Reduce(op)), Ty::of(plan.lane), &[leaving[index]]);
            leaving[index] = self.binary(op, scalars[index], gathered);
        }
        self.set_entering(&leaving);
    }

    /// The operands that become vectors, with their places.
    fn data_operands(&self, node: Value) -> Vec<(usize, Value)> {
        let Node { op, args, .. } = &self.graph[node];
        let end = if matches!(op, Op::Binary(Binary::Shl | Binary::Shr | Binary::Ushr)) { 1 } else { args.len() };
        (if op.access().is_some() { 2 } else { 0 }..end).map(|index| (index, args[index])).collect()
    }

    /// Turns a copy of `node` into its vector form, and gives its value.
    fn make_wide(&mut self, node: Value, copy: Value, ty: Ty, round: usize, splats: &Copies) -> Value {
        for (index, arg) in self.data_operands(node) {
            self.graph[copy].args[index] = splats.get(&arg).copied().unwrap_or(self.graph[copy].args[index]);
        }
        let node = &mut self.graph[copy];
        match &mut node.op {
            Op::Unary(Unary::Narrow(_)) => return node.args[0],
            Op::Load(access) | Op::Store(access) => access.offset += (round * VECTOR_BYTES) as i32,
            _ => {}
        }
        if node.ty != Ty::Void {
            node.ty = ty;
        }
        copy
    }
}
