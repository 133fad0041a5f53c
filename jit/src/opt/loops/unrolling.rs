//! Main loops, which do several iterations of a straight counted loop at once.

use rustc_hash::FxHashMap;

use super::Nest;
use super::counted::Counted;
use crate::ir::*;

/// The most nodes that a main loop gets.
const NODES: usize = 64;

/// For each value of the original loop, the one that stands for it in the current copy.
pub type Copies = FxHashMap<Value, Value>;

impl Nest<'_> {
    pub(super) fn unroll(&mut self, counted: &Counted) {
        let nodes = self.blocks.iter().flat_map(|&block| &self.graph[block].nodes).copied();
        let is_work = |&node: &Value| !matches!(self.graph[node].op, Op::Poll | Op::Jump | Op::Branch(_));
        let nodes: Vec<Value> = nodes.filter(is_work).collect();
        let is_simple = |&node: &Value| {
            let op = self.graph[node].op;
            op.is_pure() || matches!(op, Op::Load(_) | Op::Store(_) | Op::Guard(..) | Op::KeepAlive)
        };
        if !nodes.iter().all(is_simple)
            || self.cfg.is_cold(self.graph, self.preheader)
            || self.vectorise(counted, &nodes)
        {
            return;
        }
        let fits = |&count: &usize| count * nodes.len() <= NODES && self.trips() >= count as f32 * 4.0;
        let Some(count) = [8, 4, 2].into_iter().find(fits) else { return };
        let steps: Vec<_> = nodes.iter().map(|&node| self.element_step(counted, node)).collect();
        let limit = self.main_limit(counted, count);
        let entering = self.entering();
        let leaving = self.add_main_loop(counted, count, limit, &entering, |nest, body, copies| {
            let (mut first_indices, counter) = (Copies::default(), copies[&counted.counter]);
            for round in 0..count as i64 {
                for (&node, step) in nodes.iter().zip(&steps) {
                    let copy = nest.copy(body, node, copies);
                    // The first round's index is in range, so the others are that one plus a displacement.
                    if let (Some(step), Op::Load(access) | Op::Store(access)) = (step, &mut nest.graph[copy].op) {
                        access.offset += (round * step) as i32;
                        nest.graph[copy].args[1] = *first_indices.entry(node).or_insert(nest.graph[copy].args[1]);
                    }
                }
                if round + 1 == count as i64 {
                    nest.copy_poll(counted, body, copies);
                }
                nest.next_iteration(copies);
                copies.insert(counted.counter, nest.advance(body, counter, counted.step * (round + 1)));
            }
        });
        self.set_entering(&leaving);
    }

    /// If the node accesses memory at an index: by how many bytes that moves in each iteration.
    fn element_step(&mut self, counted: &Counted, node: Value) -> Option<i64> {
        let Node { op, ref args, .. } = self.graph[node];
        let (access, index) = (op.access()?, *args.get(1)?);
        let unit = match access.place {
            Place::Elements(_) => access.kind.bytes().into(),
            Place::Any | Place::Native | Place::Arrays if args.len() == 2 + usize::from(op.written().is_some()) => {
                (self.graph[index].ty == Ty::Long && self.is_invariant(args[0])).then_some(1)?
            }
            _ => return None,
        };
        Some(self.linear(counted, index)?.0 * counted.step * unit).filter(|step| step.abs() < 1 << 18)
    }

    pub(super) fn advance(&mut self, block: Block, counter: Value, by: i64) -> Value {
        let by = self.graph.int(by as i32);
        self.graph.compute_in(block, Op::Binary(Binary::Add), Ty::Int, &[counter, by], Default::default())
    }

    /// The operand of a phi of the header along the back edge.
    pub(super) fn next_value(&self, phi: Value) -> Value {
        self.graph[phi].args[1 - self.graph.pred_index(self.header, self.preheader)]
    }

    pub(super) fn next_iteration(&self, copies: &mut Copies) {
        let next = |&phi: &Value| (phi, copies.get(&self.next_value(phi)).copied().unwrap_or(self.next_value(phi)));
        *copies = self.graph[self.header].phis.iter().map(next).collect();
    }

    /// What the header's phis hold on entry.
    pub(super) fn entering(&self) -> Vec<Value> {
        let index = self.graph.pred_index(self.header, self.preheader);
        self.graph[self.header].phis.iter().map(|&phi| self.graph[phi].args[index]).collect()
    }

    pub(super) fn set_entering(&mut self, values: &[Value]) {
        let index = self.graph.pred_index(self.header, self.preheader);
        self.graph[self.header]
            .phis
            .clone()
            .into_iter()
            .zip(values)
            .for_each(|(phi, &value)| self.graph[phi].args[index] = value);
    }

    /// While the counter has not reached this, `count` more iterations are sure to follow.
    pub(super) fn main_limit(&mut self, counted: &Counted, count: usize) -> Value {
        let bound = self.bound(counted);
        let limit = self.binary_with(Binary::Sub, bound, (count as i64 - 1) * counted.step - counted.step.signum());
        let (clamp, end) = if counted.step > 0 { (Binary::Max, i32::MIN) } else { (Binary::Min, i32::MAX) };
        let limit = self.binary_with(clamp, limit, end.into());
        self.compute(Op::Unary(Unary::Convert), Ty::Int, &[limit])
    }

    /// Puts a loop between the preheader and the header, and gives its phis. `fill` writes `count` iterations in its
    /// body, and leaves the next values of the phis in the copies.
    pub(super) fn add_main_loop(
        &mut self,
        counted: &Counted,
        count: usize,
        limit: Value,
        entering: &[Value],
        fill: impl FnOnce(&mut Self, Block, &mut Copies),
    ) -> Vec<Value> {
        let (outside, inside) = (self.graph[self.preheader].frequency, self.graph[self.header].frequency);
        let rounds = (inside / count as f32).max(outside * 1.1);
        let [head, body, exit] = [rounds + outside, rounds, outside].map(|it| self.graph.new_block(it));
        let (index, originals) =
            (self.graph.pred_index(self.header, self.preheader), self.graph[self.header].phis.clone());
        self.graph[self.preheader].succs.clear();
        [(self.preheader, head), (head, body), (head, exit)]
            .into_iter()
            .for_each(|(from, to)| self.graph.link(from, to));
        self.graph.jump(body, head);
        self.graph.jump(exit, self.header);
        self.graph[self.header].preds.swap_remove(index);
        self.preheader = exit;
        for &block in self.blocks {
            self.graph[block].frequency = inside.min(outside * count as f32 / 2.0).max(outside * 1.1);
        }

        let phis: Vec<Value> =
            entering.iter().map(|&value| self.graph.phi(head, self.graph[value].ty, &[value])).collect();
        let mut copies: Copies = originals.iter().copied().zip(phis.iter().copied()).collect();
        let operands =
            if counted.step > 0 { [copies[&counted.counter], limit] } else { [limit, copies[&counted.counter]] };
        let test = Test { check: Check::Less, negated: false };
        let branch =
            self.graph.node(Op::Branch(test), Ty::Void, &operands, self.graph[self.graph.terminator(self.header)].at);
        self.graph[head].nodes.push(branch);
        fill(self, body, &mut copies);
        phis.iter().zip(&originals).for_each(|(&phi, original)| self.graph[phi].args.push(copies[original]));
        phis
    }

    pub(super) fn poll(&self, counted: &Counted) -> Option<Value> {
        self.graph[counted.body].nodes.iter().copied().find(|&node| self.graph[node].op == Op::Poll)
    }

    /// Ends the last iteration in a main loop's `body` with the original's poll.
    pub(super) fn copy_poll(&mut self, counted: &Counted, body: Block, copies: &mut Copies) {
        if let Some(poll) = self.poll(counted) {
            self.copy(body, poll, copies);
        }
    }

    /// Appends a copy of `node` to `block`.
    pub(super) fn copy(&mut self, block: Block, node: Value, copies: &mut Copies) -> Value {
        let mut removed = Copies::default();
        let mut copy = self.graph[node].clone();
        copy.args.iter_mut().for_each(|arg| *arg = copies.get(arg).copied().unwrap_or(*arg));
        copy.state = copy.state.map(|state| self.copy_state(state, copies, &mut removed));
        let copy = self.graph.nodes.push(copy);
        self.graph.append(block, copy);
        copies.insert(node, copy);
        copy
    }

    fn copy_state(&mut self, state: StateId, copies: &Copies, removed: &mut Copies) -> StateId {
        let mut copy = self.graph.states[state].clone();
        copy.caller = copy.caller.map(|caller| self.copy_state(caller, copies, removed));
        copy.values.iter_mut().for_each(|value| *value = self.copy_variable(*value, copies, removed));
        self.graph.states.push(copy)
    }

    fn copy_variable(&mut self, value: Value, copies: &Copies, removed: &mut Copies) -> Value {
        match (copies.get(&value).or(removed.get(&value)), self.graph[value].op) {
            (Some(&copy), _) => copy,
            (None, Op::Removed(_)) => {
                let copy = self.graph.nodes.push(self.graph[value].clone());
                removed.insert(value, copy);
                let fields = self.graph[value].args.clone().into_iter();
                self.graph[copy].args = fields.map(|field| self.copy_variable(field, copies, removed)).collect();
                copy
            }
            _ => value,
        }
    }
}
