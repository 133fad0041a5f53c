//! The passes on loops.

mod counted;
mod hoisting;
mod removal;
mod unrolling;
mod vectors;

use rustc_hash::FxHashSet;

use self::counted::Counted;
use crate::Vm;

use crate::ir::*;
use crate::tables::Reason;

/// One loop, while a pass works on it.
struct Nest<'a> {
    graph: &'a mut Graph,
    vm: &'a dyn Vm,
    cfg: &'a Cfg,
    header: Block,
    blocks: &'a [Block],
    /// The block that leads to the header from outside.
    preheader: Block,
    /// The [`Op::LoopEntry`], if the loop may rely on checks made ahead of it.
    entry: Option<Value>,
    /// The values that are defined in the loop.
    inside: FxHashSet<Value>,
}

/// Shows `pass` each loop, the inner ones first.
fn for_each_loop(graph: &mut Graph, vm: &dyn Vm, mut pass: impl FnMut(&mut Nest, &Loop)) {
    let cfg = Cfg::of(graph);
    for each in cfg.loops.iter().rev().filter(|_| !cfg.is_irreducible) {
        let preheader = cfg.dominator(each.header);
        let inside = each
            .blocks
            .iter()
            .flat_map(|&block| graph[block].phis.iter().chain(&graph[block].nodes))
            .copied()
            .collect();
        let place = graph[preheader].nodes.len().checked_sub(2);
        let place = place.filter(|&place| graph[graph[preheader].nodes[place]].op == Op::LoopEntry);
        let entry = place.map(|place| graph[preheader].nodes.remove(place));
        let (header, blocks) = (each.header, &each.blocks[..]);
        let mut nest = Nest { graph, vm, cfg: &cfg, header, blocks, preheader, entry, inside };
        pass(&mut nest, each);
        nest.entry.into_iter().for_each(|entry| graph.append(preheader, entry));
    }
}

/// Removes the loops that do nothing but count, from the inside out.
pub fn remove_idle_loops(graph: &mut Graph, vm: &dyn Vm) {
    loop {
        let mut has_changed = false;
        for_each_loop(graph, vm, |nest, each| has_changed |= each.is_innermost && nest.remove_if_idle());
        if !has_changed {
            return;
        }
        super::clean(graph);
        super::number_values(graph, vm);
        super::clean(graph);
    }
}

/// Moves out of each loop what does not change in it, and replaces its range checks by one ahead of it.
pub fn hoist(graph: &mut Graph, vm: &dyn Vm) {
    for_each_loop(graph, vm, |nest, each| {
        nest.hoist_invariants();
        nest.narrow_counter();
        nest.order_exit_test();
        if let Some(counted) = Counted::of(nest) {
            nest.remove_range_checks(&counted);
            if each.is_innermost {
                nest.remove_polls(&counted);
            }
        }
    });
}

/// Puts loops that do several iterations at once ahead of each simple counted loop, which is left the remainder.
pub fn unroll(graph: &mut Graph, vm: &dyn Vm) {
    for_each_loop(graph, vm, |nest, each| {
        if let Some(counted) = Counted::of(nest).filter(|it| each.blocks == [each.header, it.body]) {
            nest.unroll(&counted);
        }
    });
}

impl Nest<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        !self.inside.contains(&value)
    }

    /// How many times the header runs for each entry to the loop.
    fn trips(&self) -> f32 {
        self.graph[self.header].frequency / self.graph[self.preheader].frequency.max(f32::MIN_POSITIVE)
    }

    fn runs_each_iteration(&self, block: Block) -> bool {
        self.cfg.back_edges(self.graph, self.header).all(|latch| self.cfg.dominates(block, latch))
    }

    /// Whether a check ahead of the loop may leave for this reason.
    fn may_guess(&self, reason: Reason) -> bool {
        self.entry
            .map(|entry| self.graph[entry].at)
            .is_some_and(|at| !self.vm.has_failed(self.graph.scopes[usize::from(at.scope)].0, at.bci, reason))
    }

    /// Leaves ahead of the loop unless the condition holds.
    fn guess(&mut self, Condition { test, a, b }: Condition, reason: Reason) {
        let Node { at, state, .. } = self.graph[self.entry.expect("the loop may guess")];
        let guard = self.graph.emit_in(self.preheader, Op::Guard(test, Failure::Exit(reason)), Ty::Void, &[a, b], at);
        self.graph[guard].state = state;
    }

    /// Computes ahead of the loop.
    fn compute(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        self.graph.compute_in(self.preheader, op, ty, args, Default::default())
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.compute(Op::Binary(op), self.graph[a].ty, &[a, b])
    }

    fn binary_with(&mut self, op: Binary, a: Value, bits: i64) -> Value {
        let b = self.graph.constant(self.graph[a].ty, bits);
        self.binary(op, a, b)
    }

    fn widen(&mut self, value: Value) -> Value {
        if self.graph[value].ty == Ty::Long {
            value
        } else {
            self.compute(Op::Unary(Unary::Convert), Ty::Long, &[value])
        }
    }
}
