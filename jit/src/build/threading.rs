//! Jump threading: where paths meet only to be told apart again by a test of their phi, each takes the test alone.

use super::path::Fact;
use super::{Builder, Step, Stop};
use crate::ir::{Condition, Value};

/// What the builder keeps of a join, so that it can be undone.
pub struct Join {
    /// What was known on each path.
    pub facts: Vec<Vec<Fact>>,
    /// How many scopes had been opened. The callers of a later one may hold the join's phis.
    pub scopes: usize,
}

impl Builder<'_> {
    /// Whether the current block is a join that has done nothing yet, and some path into it settles the condition.
    fn is_worth_threading(&self, condition: Condition) -> bool {
        let (block, operands) = (&self.graph[self.path.block], &self.graph[condition.a].args);
        let is_settled = |&operand: &Value| self.graph[operand].op.is_constant() || self.graph[operand].known.non_null;
        self.joins.get(&self.path.block).is_some_and(|join| join.scopes == self.graph.scopes.len())
            && block.nodes.is_empty()
            && block.phis.contains(&condition.a)
            && self.graph[condition.b].op.is_constant()
            && operands.iter().any(is_settled)
    }

    /// Has `test` end the current path, or else each of those that met at its start.
    pub(super) fn thread(&mut self, condition: Condition, test: &impl Fn(&mut Self, Condition) -> Step) -> Step {
        if !self.is_worth_threading(condition) {
            return test(self, condition);
        }
        let (joined, stack) = (self.leave(), self.scope().stack_before.clone());
        let (block, join) = (std::mem::take(&mut self.graph[joined.block]), self.joins.remove(&joined.block));
        let total: f32 = block.preds.iter().map(|&pred| self.graph[pred].frequency).sum();
        for (index, (&pred, facts)) in block.preds.iter().zip(join.into_iter().flat_map(|join| join.facts)).enumerate()
        {
            self.graph[pred].nodes.pop();
            self.graph[pred].succs.clear();
            self.graph[pred].frequency *= block.frequency / total.max(f32::MIN_POSITIVE);
            let own = |value: Value| if block.phis.contains(&value) { self.graph[value].args[index] } else { value };
            let mut frame = joined.frame.clone();
            frame.locals.iter_mut().chain(&mut frame.stack).for_each(|value| *value = own(*value));
            let (condition, stack) =
                (Condition { a: own(condition.a), ..condition }, stack.iter().copied().map(own).collect());
            self.path = super::Path { block: pred, frame, facts };
            (self.scope_mut().stack_before, self.scope_mut().state) = (stack, None);
            let outcome = self.thread(condition, test);
            self.collect(outcome, &mut Vec::new())?;
        }
        Err(Stop::Dead)
    }
}
