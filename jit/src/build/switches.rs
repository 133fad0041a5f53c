//! `tableswitch` and `lookupswitch`. Keys that the profile has mostly seen are tested for ahead of any table.

use carafe_classfile::bytecode::Switch;

use super::bytecode::CONVINCING;
use super::{Builder, Step, Stop};
use crate::ir::{Check, Condition, Op, Ty, Value};
use crate::tables::Reason;

/// A key is tested for by itself if it takes this share of what the earlier tests leave, and so many at most.
const DOMINANT: f32 = 0.45;
const TESTS: usize = 3;

/// Each distinct target is one edge, and counts in the profile cell of the same number. The default is the last.
struct Edges {
    targets: Vec<u32>,
    /// In ascending order, with their edges.
    keys: Vec<(i32, u32)>,
    counts: Option<Vec<u32>>,
    /// Whether the edges that were never taken are left out.
    prunes: bool,
}

impl Edges {
    fn total(&self) -> f32 {
        self.counts.iter().flatten().map(|&count| count as f32).sum()
    }

    /// Takes out the most frequent edge if it dominates and has one key. Gives the key, the target and the share.
    fn take_dominant(&mut self) -> Option<(i32, u32, f32)> {
        let (total, counts) = (self.total(), self.counts.as_mut()?);
        let edge = (0..counts.len()).max_by_key(|&edge| counts[edge])?;
        let mut places = (0..self.keys.len()).filter(|&place| self.keys[place].1 == edge as u32);
        let (Some(place), None) = (places.next(), places.next()) else { return None };
        let share = Some(counts[edge] as f32 / total).filter(|&share| share >= DOMINANT)?;
        let key = self.keys.remove(place).0;
        counts.remove(edge);
        self.keys.iter_mut().for_each(|(_, other)| *other -= u32::from(*other > edge as u32));
        Some((key, self.targets.remove(edge), share))
    }
}

impl Builder<'_> {
    pub(super) fn switch(&mut self, switch: Switch<'_>) -> Step {
        let key = self.pop();
        if let Some(bits) = self.graph.bits(key) {
            return self
                .goto(switch.cases().find(|case| i64::from(case.0) == bits).map_or(switch.default, |case| case.1));
        }
        let mut edges = self.edges(switch);
        for (bits, target, share) in std::iter::from_fn(|| edges.take_dominant()).take(TESTS).collect::<Vec<_>>() {
            let is_key = Condition::new(Check::Equal, key, self.graph.int(bits));
            if share == 1.0 && edges.prunes {
                self.guess(is_key, Reason::Unreached)?;
                return self.goto(target);
            }
            let mut others = Vec::new();
            let outcome = self.require(is_key, share.min(0.999), &mut others).and_then(|()| self.goto(target));
            self.collect(outcome, &mut Vec::new())?;
            self.join(others)?;
        }
        self.switch_by_table(key, edges)
    }

    fn edges(&mut self, switch: Switch<'_>) -> Edges {
        let mut targets: Vec<u32> = switch.cases().map(|case| case.1).filter(|&to| to != switch.default).collect();
        targets.sort_unstable();
        targets.dedup();
        let mut keys: Vec<_> =
            switch.cases().filter_map(|(key, to)| Some((key, targets.binary_search(&to).ok()? as u32))).collect();
        keys.sort_unstable();
        targets.push(switch.default);
        let edges = Edges { counts: self.edge_counts(targets.len() as u32), targets, keys, prunes: false };
        if edges.counts.is_some() {
            self.observe_frequency(edges.total());
        }
        Edges { prunes: edges.total() >= (CONVINCING * 8) as f32 && self.may_guess(Reason::Unreached), ..edges }
    }

    fn switch_by_table(&mut self, key: Value, edges: Edges) -> Step {
        let (total, Edges { targets, keys, counts, prunes }) = (edges.total(), edges);
        self.graph.switches.push(keys);
        self.emit(Op::Switch(self.graph.switches.len() as u32 - 1), Ty::Void, &[key]);
        let share = |edge: usize| counts.as_ref().filter(|_| total > 0.0).map(|counts| counts[edge] as f32 / total);
        let even = 1.0 / targets.len() as f32;
        let paths: Vec<_> = (0..targets.len()).map(|edge| self.successor(share(edge).unwrap_or(even))).collect();
        for (edge, path) in paths.into_iter().enumerate() {
            self.path = path;
            self.count_edge(edge as u32);
            let is_unseen = prunes && share(edge) == Some(0.0);
            let outcome = if is_unseen { Err(self.exit(Reason::Unreached)) } else { self.goto(targets[edge]) };
            self.collect(outcome, &mut Vec::new())?;
        }
        Err(Stop::Dead)
    }
}
