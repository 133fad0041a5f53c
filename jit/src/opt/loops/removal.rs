//! Replaces a loop that only counts by the values with which it would end.

use super::Nest;
use super::counted::Counted;
use crate::ir::*;
use crate::tables::Reason;

impl Nest<'_> {
    /// Tells whether the loop is gone.
    pub(super) fn remove_if_idle(&mut self) -> bool {
        let is_idle = |&node: &Value| {
            let op = self.graph[node].op;
            op.is_harmless() || matches!(op, Op::Poll | Op::Jump)
        };
        let mut others = self.blocks.iter().flat_map(|&block| &self.graph[block].nodes).filter(|node| !is_idle(node));
        let (Some(&test), None) = (others.next(), others.next()) else { return false };
        let Some(counted) = Counted::of(self).filter(|_| self.graph[self.header].preds.len() == 2) else {
            return false;
        };
        let phis = self.graph[self.header].phis.clone();
        let Some(steps) = phis.iter().map(|&phi| self.increment(phi)).collect::<Option<Vec<_>>>() else { return false };
        if counted.may_wrap() {
            if !self.may_guess(Reason::LongLoop) {
                return false;
            }
            let margin = self.graph.long(0);
            self.guess_natural(&counted, margin, Reason::LongLoop);
        }
        let (trips, starts) = (self.trip_count(&counted), self.entering());
        let end = |(start, (op, step)): (Value, (Binary, Value))| {
            let is_wide = self.graph[start].ty == Ty::Long;
            let trips = if is_wide { trips } else { self.compute(Op::Unary(Unary::Convert), Ty::Int, &[trips]) };
            let change = self.binary(Binary::Mul, trips, step);
            self.binary(op, start, change)
        };
        let ends: Vec<Value> = starts.into_iter().zip(steps).map(end).collect();
        self.set_entering(&ends);
        let block = self.graph[counted.body].preds[0];
        debug_assert_eq!(self.graph.terminator(block), test);
        self.graph.keep_successor(block, usize::from(self.graph[block].succs[0] == counted.body));
        self.graph[self.header].frequency = self.graph[self.preheader].frequency;
        self.entry = None;
        true
    }

    /// The invariant that each iteration adds to an integer phi, or subtracts from it.
    fn increment(&self, phi: Value) -> Option<(Binary, Value)> {
        let next = &self.graph[self.next_value(phi)];
        let (op, step) = match (next.op, &next.args[..]) {
            (Op::Binary(op @ (Binary::Add | Binary::Sub)), &[a, step]) if a == phi => (op, step),
            (Op::Binary(Binary::Add), &[step, b]) if b == phi => (Binary::Add, step),
            _ => return None,
        };
        (self.is_invariant(step) && !next.ty.is_float()).then_some((op, step))
    }
}
