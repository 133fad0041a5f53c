//! Loops whose counter goes by a fixed step to a fixed limit: their range checks and their polls.

use super::Nest;
use crate::ir::*;
use crate::tables::Reason;

/// The largest step, and the largest factor of a counter in an index. Their products with an `int` fit in a `long`.
const FACTOR: i64 = 1 << 16;
/// A loop that makes no more iterations than this needs no poll.
const SHORT: i64 = 1 << 14;

/// A loop that goes on while `counter + ahead` has not passed, or reached, `limit`.
pub struct Counted {
    pub counter: Value,
    pub step: i64,
    /// The block that follows the test.
    pub body: Block,
    start: Value,
    ahead: i64,
    limit: Value,
    is_strict: bool,
}

/// `value` as another plus a constant.
fn split_constant(graph: &Graph, value: Value) -> (Value, i64) {
    let args = &graph[value].args;
    let constant = |sign: i64| Some((args[0], sign * i64::from(i32::try_from(graph.bits(args[1])?).ok()?)));
    let split = match graph[value].op {
        Op::Binary(Binary::Add) => constant(1),
        Op::Binary(Binary::Sub) => constant(-1),
        _ => None,
    };
    split.map_or((value, 0), |(rest, constant)| {
        let (base, more) = split_constant(graph, rest);
        (base, more + constant)
    })
}

impl Counted {
    pub(super) fn of(nest: &Nest) -> Option<Counted> {
        nest.blocks.iter().find_map(|&block| Counted::tested_in(nest, block, Ty::Int))
    }

    /// Whether it goes on while `counter < limit`, and counts by ones.
    fn is_usual(&self) -> bool {
        self.step == 1 && !self.may_wrap()
    }

    /// Whether the counter could pass the end of its type without failing the test.
    pub(super) fn may_wrap(&self) -> bool {
        (self.step.abs(), self.ahead, self.is_strict) != (1, 0, true)
    }

    fn tested_in(nest: &Nest, block: Block, ty: Ty) -> Option<Counted> {
        let graph = &*nest.graph;
        let (index, condition) = (nest.cfg.headed_by(nest.header)?, graph.condition(graph.terminator(block))?);
        let stays = [0, 1].map(|edge| nest.cfg.is_in_loop(graph[block].succs[edge], index));
        let Condition { test, a, b } = condition.negate_if(stays[1]);
        if stays[0] == stays[1] || test.check != Check::Less || graph[a].ty != ty {
            return None;
        }
        let (tested, limit) = if nest.is_invariant(b) { (a, b) } else { (b, a) };
        let (counter, ahead) = split_constant(graph, tested);
        if !nest.is_invariant(limit) || !graph[nest.header].phis.contains(&counter) || !nest.runs_each_iteration(block)
        {
            return None;
        }
        let operand = |pred| graph[counter].args[graph.pred_index(nest.header, pred)];
        let mut steps = nest.cfg.back_edges(graph, nest.header).map(|latch| split_constant(graph, operand(latch)));
        let (_, step) = steps.next().filter(|&first| first.0 == counter && steps.all(|other| other == first))?;
        let direction = if (tested == a) != test.negated { 1 } else { -1 };
        let (body, start) = (graph[block].succs[usize::from(stays[1])], operand(nest.preheader));
        ((1..FACTOR).contains(&(step * direction)) && (0..FACTOR).contains(&(ahead * direction))).then_some(Counted {
            counter,
            step,
            body,
            start,
            ahead,
            limit,
            is_strict: !test.negated,
        })
    }
}

impl Nest<'_> {
    /// Has a loop count with an `int` in place of a `long`, behind a check that its start and its limit are small.
    pub(super) fn narrow_counter(&mut self) {
        let found = self.blocks.iter().find_map(|&block| Counted::tested_in(self, block, Ty::Long));
        let Some(counted) = found.filter(|_| self.may_guess(Reason::Range) && self.trips() >= 3.0) else { return };
        let [start, limit] = [counted.start, counted.limit].map(|value| {
            let (raised, range) = (self.binary_with(Binary::Add, value, 1 << 30), self.graph.long(1_i64 << 31));
            self.guess(Condition::new(Check::Below, raised, range), Reason::Range);
            self.compute(Op::Unary(Unary::Convert), Ty::Int, &[value])
        });
        let (counter, block) = (self.graph.phi(self.header, Ty::Int, &[]), self.graph[counted.body].preds[0]);
        let advance = |nest: &mut Self, block, by| {
            let sum = nest.advance(block, counter, by);
            nest.inside.extend(&[counter, sum]);
            sum
        };
        for pred in self.graph[self.header].preds.clone() {
            let value = if pred == self.preheader { start } else { advance(self, pred, counted.step) };
            self.graph[counter].args.push(value);
        }
        let (branch, tested) = (self.graph.terminator(block), advance(self, block, counted.ahead));
        let narrow = |operand| if operand == counted.limit { limit } else { tested };
        self.graph[branch].args = self.graph[branch].args.iter().copied().map(narrow).collect();
        self.graph[self.header].phis.retain(|&phi| phi != counted.counter);
        self.graph[self.header].nodes.insert(0, counted.counter);
        (self.graph[counted.counter].op, self.graph[counted.counter].args) =
            (Op::Unary(Unary::Convert), [counter][..].into());
    }

    /// Turns `counter != limit`, as iterators have it, into `counter < limit` behind a check that it starts no higher.
    pub(super) fn order_exit_test(&mut self) {
        let branch = self.graph.terminator(self.header);
        let Some(original) = self.graph.condition(branch).filter(|it| it.test.check == Check::Equal) else { return };
        let (counter, limit) =
            if self.is_invariant(original.b) { (original.a, original.b) } else { (original.b, original.a) };
        self.graph.set_condition(branch, Condition::new(Check::Less, counter, limit).negate_if(!original.test.negated));
        let counted = Counted::tested_in(self, self.header, Ty::Int).filter(Counted::is_usual);
        match counted.filter(|_| self.may_guess(Reason::Range)) {
            Some(counted) => self.guess(!Condition::new(Check::Less, limit, counted.start), Reason::Range),
            None => self.graph.set_condition(branch, original),
        }
    }

    /// As a `Long`, the furthest value of the counter that passes the test.
    pub(super) fn bound(&mut self, counted: &Counted) -> Value {
        let limit = self.widen(counted.limit);
        self.binary_with(Binary::Sub, limit, counted.ahead + counted.step.signum() * i64::from(counted.is_strict))
    }

    /// How far `to` lies beyond `from` in the direction of counting.
    fn distance(&mut self, counted: &Counted, from: Value, to: Value) -> Value {
        if counted.step > 0 { self.binary(Binary::Sub, to, from) } else { self.binary(Binary::Sub, from, to) }
    }

    /// As a `Long`, how often the test passes, unless the counter wraps around.
    pub(super) fn trip_count(&mut self, counted: &Counted) -> Value {
        let (first, bound, stride) = (self.widen(counted.start), self.bound(counted), counted.step.abs());
        let span = self.distance(counted, first, bound);
        let span = self.binary_with(Binary::Add, span, stride);
        let span = self.binary_with(Binary::Max, span, 0);
        self.binary_with(Binary::Div, span, stride)
    }

    /// `value` as a factor of the counter, plus an invariant.
    pub(super) fn linear(&mut self, counted: &Counted, value: Value) -> Option<(i64, Value)> {
        self.linear_within(counted, value, 6)
    }

    fn linear_within(&mut self, counted: &Counted, value: Value, depth: u32) -> Option<(i64, Value)> {
        if value == counted.counter || self.is_invariant(value) {
            return Some(if value == counted.counter { (1, self.graph.int(0)) } else { (0, value) });
        }
        let Node { op, ty, args, .. } = self.graph[value].clone();
        let is_widened = |it: Value| {
            (self.graph[it].op, self.graph[it].ty) == (Op::Unary(Unary::Convert), Ty::Long)
                && self.graph[it].args[0] == counted.counter
        };
        if is_widened(value) || (op, ty) == (Op::Unary(Unary::Convert), Ty::Int) && is_widened(args[0]) {
            return Some((1, self.graph.constant(ty, 0)));
        }
        let Op::Binary(op) = op else { return None };
        let [a, b] = [0, 1].map(|index| self.linear_within(counted, args[index], depth.checked_sub(1)?));
        let (a, b) = (a?, b?);
        let factor = match op {
            Binary::Add => a.0 + b.0,
            Binary::Sub => a.0 - b.0,
            Binary::Mul if b.0 == 0 => a.0.checked_mul(self.graph.bits(b.1)?)?,
            Binary::Mul if a.0 == 0 => b.0.checked_mul(self.graph.bits(a.1)?)?,
            Binary::Shl if b.0 == 0 => a.0 << self.graph.bits(b.1).filter(|shift| (0..32).contains(shift))?,
            _ => return None,
        };
        (1 - FACTOR..FACTOR).contains(&factor).then(|| (factor, self.binary(op, a.1, b.1)))
    }

    /// The changing value that a guard tests, and the least and the greatest that pass, as `Long`s.
    fn passing(&mut self, guard: Value) -> Option<(Value, Value, Value)> {
        let Condition { test, a, b } = self.graph.condition(guard)?;
        if self.graph[a].ty != Ty::Int && (self.graph[a].ty, test.check) != (Ty::Long, Check::Below) {
            return None;
        }
        let (tested, limit) = if self.is_invariant(b) { (a, b) } else { (b, a) };
        let limit = Some(limit).filter(|&limit| self.is_invariant(limit)).map(|limit| self.widen(limit))?;
        let [least, zero, greatest] = [i32::MIN, 0, i32::MAX].map(|bits| self.graph.long(bits));
        Some(match (test.check, tested == a, test.negated) {
            (Check::Below, true, false) => (a, zero, self.binary_with(Binary::Sub, limit, 1)),
            (Check::Less, true, false) => (a, least, self.binary_with(Binary::Sub, limit, 1)),
            (Check::Less, true, true) => (a, limit, greatest),
            (Check::Less, false, false) => (b, self.binary_with(Binary::Add, limit, 1), greatest),
            (Check::Less, false, true) => (b, least, limit),
            _ => return None,
        })
    }

    /// Whether the guard is `0 <= counter < limit`, in a loop that counts up to that limit by ones from zero or more.
    fn is_implied(&self, counted: &Counted, guard: Value) -> bool {
        counted.is_usual()
            && self.graph.condition(guard) == Some(Condition::new(Check::Below, counted.counter, counted.limit))
            && self.graph.range(counted.start).0 >= 0
    }

    /// Has one check ahead of the loop show that its linear checks pass in the first iteration and in the last.
    pub(super) fn remove_range_checks(&mut self, counted: &Counted) {
        let may_guess = self.may_guess(Reason::Range) && self.trips() >= 3.0;
        let (first, bound) = (self.widen(counted.start), self.bound(counted));
        let span = self.distance(counted, first, bound);
        let excess = if counted.step.abs() == 1 {
            self.graph.long(0)
        } else {
            self.binary_with(Binary::Rem, span, counted.step)
        };
        let last = self.binary(if counted.step > 0 { Binary::Sub } else { Binary::Add }, bound, excess);
        let mut margins = Vec::new();
        for &block in self.blocks.iter().filter(|&&block| self.cfg.dominates(counted.body, block)) {
            let is_sure = may_guess && self.runs_each_iteration(block);
            let mut nodes = self.graph[block].nodes.clone();
            nodes.retain(|&node| {
                let mut predict = |nest: &mut Self| {
                    let (tested, least, greatest) = nest.passing(node)?;
                    let (factor, offset) = nest.linear(counted, tested)?;
                    let offset = nest.widen(offset);
                    let ends = if factor * counted.step > 0 { [first, last] } else { [last, first] };
                    let [low, high] = ends.map(|end| {
                        let scaled = nest.binary_with(Binary::Mul, end, factor);
                        nest.binary(Binary::Add, scaled, offset)
                    });
                    margins.extend([nest.binary(Binary::Sub, low, least), nest.binary(Binary::Sub, greatest, high)]);
                    // Arithmetic on an index that is a `long` may wrap around.
                    if nest.graph[tested].ty == Ty::Long {
                        margins.extend([high, greatest]);
                    }
                    Some(())
                };
                !matches!(self.graph[node].op, Op::Guard(..))
                    || !(self.is_implied(counted, node) || is_sure && predict(self).is_some())
            });
            self.graph[block].nodes = nodes;
        }
        if let Some(margins) = margins.into_iter().reduce(|a, b| self.binary(Binary::Or, a, b)) {
            let runs = self.binary_with(Binary::Xor, span, -1);
            let margins = self.binary(Binary::And, margins, runs);
            self.guess_natural(counted, margins, Reason::Range);
        }
    }

    /// Leaves ahead of the loop if `margin` is negative, or if the counter could wrap around.
    pub(super) fn guess_natural(&mut self, counted: &Counted, mut margin: Value, reason: Reason) {
        if counted.may_wrap() {
            let end = i64::from(if counted.step > 0 { i32::MAX } else { i32::MIN }) - counted.ahead - counted.step;
            for value in [self.widen(counted.start), self.bound(counted)] {
                let end = self.graph.long(end);
                let room = self.distance(counted, value, end);
                margin = self.binary(Binary::Or, margin, room);
            }
        }
        let zero = self.graph.long(0);
        self.guess(!Condition::new(Check::Less, margin, zero), reason);
    }

    /// A loop that has been short goes without polls, behind a check that it still is.
    pub(super) fn remove_polls(&mut self, counted: &Counted) {
        if !self.may_guess(Reason::LongLoop) || !(2.0..SHORT as f32 / 4.0).contains(&self.trips()) {
            return;
        }
        let (first, bound, most) = (self.widen(counted.start), self.bound(counted), SHORT * counted.step.abs());
        let (span, most) = (self.distance(counted, first, bound), self.graph.long(most));
        let margin = self.binary(Binary::Sub, most, span);
        self.guess_natural(counted, margin, Reason::LongLoop);
        for &block in self.blocks {
            self.graph.blocks[block].nodes.retain(|&node| self.graph.nodes[node].op != Op::Poll);
        }
    }
}
