//! Virtual objects where paths meet, and around loops.

use std::iter::repeat_n;

use super::Walk;
use super::objects::{Heap, Status};
use crate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// What one variable holds at the end of each predecessor.
type Tuple = Operands;

/// What a variable must hold at the end of an iteration.
#[derive(Clone, Copy)]
enum Expected {
    /// Anything real, as an operand of this phi.
    Phi(Value),
    /// The virtual object that it held on entry.
    Same(Value),
    /// Any virtual object of this one's shape, that no other variable holds.
    Like(Value),
}

/// What the walk has assumed at the header of a loop.
#[derive(Clone, Default)]
pub struct Header {
    /// The variables, each with the operands that it has along every edge.
    variables: Vec<(Expected, Tuple)>,
    /// The virtual objects, with their locks and fields.
    objects: FxHashMap<Value, (u32, Vec<Expected>)>,
}

impl Walk<'_> {
    fn live_objects(&self, block: Block) -> Vec<Value> {
        let live = self.liveness.on_entry[block].iter().map(|number| self.liveness.references[number]);
        live.map(|value| self.aliases.resolve(value)).filter(|value| self.objects.contains_key(value)).collect()
    }

    fn materialise_at_end(&mut self, block: Block, value: Value) -> Value {
        self.materialise(block, value, self.graph[self.graph.terminator(block)].is_covered)
    }

    fn field_tuples(&self, preds: &[Block], tuple: &Tuple) -> Vec<Tuple> {
        let field = |index| preds.iter().zip(tuple).map(|(&pred, &it)| self.heaps[pred].fields(it)[index]).collect();
        (0..self.heaps[preds[0]].fields(tuple[0]).len()).map(field).collect()
    }

    /// Materialises until each tuple that `roots` lead to is either all real, or all virtual objects that are alike
    /// and that no other tuple has.
    fn reconcile(&mut self, preds: &[Block], roots: &[Tuple]) {
        loop {
            let (mut seen, mut owned, mut conflicts) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
            let mut work = roots.to_vec();
            while let Some(tuple) = work.pop() {
                let form = |index: usize| {
                    self.shape_if_virtual(preds[index], tuple[index]).zip(self.heaps[preds[index]].locks(tuple[index]))
                };
                if (0..preds.len()).all(|index| form(index).is_none()) || !seen.insert(tuple.clone()) {
                    continue;
                }
                let may_meet = |index: usize| {
                    let is_apart = |origin| self.lessons.apart.contains(origin);
                    tuple.iter().all(|&it| it == tuple[0]) || !self.objects[&tuple[index]].origins.iter().any(is_apart)
                };
                let is_alike = (0..preds.len()).all(|index| form(index) == form(0));
                if is_alike && (0..preds.len()).all(|index| may_meet(index) && owned.insert((index, tuple[index]))) {
                    work.extend(self.field_tuples(preds, &tuple));
                } else {
                    conflicts.push(tuple);
                }
            }
            if conflicts.is_empty() {
                return;
            }
            for (&pred, value) in conflicts.into_iter().flat_map(|tuple| preds.iter().zip(tuple)) {
                self.materialise_at_end(pred, value);
            }
        }
    }

    pub(super) fn merge(&mut self, block: Block) {
        let (preds, phis) = (self.graph[block].preds.clone(), std::mem::take(&mut self.graph[block].phis));
        phis.iter().for_each(|&phi| self.aliases.resolve_operands(&mut self.graph, phi));
        let live = self.live_objects(block).into_iter().map(|object| repeat_n(object, preds.len()).collect());
        let roots: Vec<Tuple> = phis.iter().map(|&phi| self.graph[phi].args.clone()).chain(live).collect();
        self.reconcile(&preds, &roots);
        let mut merged = FxHashMap::default();
        for (index, tuple) in roots.iter().enumerate() {
            let phi = phis.get(index).copied();
            let value = self.merge_tuple(block, tuple, phi, &mut merged);
            phi.into_iter().filter(|&phi| phi != value).for_each(|phi| self.aliases.set(phi, value));
        }
    }

    /// The value of a variable after the paths have met. `phi` is used if one is needed.
    fn merge_tuple(
        &mut self,
        block: Block,
        tuple: &Tuple,
        phi: Option<Value>,
        merged: &mut FxHashMap<Tuple, Value>,
    ) -> Value {
        let (first, preds) = (tuple[0], self.graph[block].preds.clone());
        let is_uniform = tuple.iter().all(|&value| value == first);
        if let Some(known) =
            merged.get(tuple).copied().or((is_uniform && !self.objects.contains_key(&first)).then_some(first))
        {
            return known;
        }
        let new_phi = |graph: &mut Graph| graph.node(Op::Phi, graph[first].ty, &[], Default::default());
        let name = if is_uniform { first } else { phi.unwrap_or_else(|| new_phi(&mut self.graph)) };
        merged.insert(tuple.clone(), name);
        let status = if let Some(locks) = self.heaps[preds[0]].locks(first) {
            if !is_uniform {
                let mut origins: Vec<_> = tuple.iter().flat_map(|it| self.objects[it].origins.clone()).collect();
                origins.sort_unstable();
                origins.dedup();
                self.declare(block, name, self.objects[&first].shape.clone(), origins.into());
            }
            let tuples = self.field_tuples(&preds, tuple);
            Status::Virtual {
                fields: tuples.iter().map(|it| self.merge_tuple(block, it, None, merged)).collect(),
                locks,
            }
        } else {
            let reals: Tuple = preds.iter().zip(tuple).map(|(&pred, &value)| self.heaps[pred].real(value)).collect();
            if !is_uniform {
                self.place_phi(block, name, reals);
                return name;
            }
            Status::Real(if reals.iter().all(|&real| real == reals[0]) {
                reals[0]
            } else {
                let phi = new_phi(&mut self.graph);
                self.place_phi(block, phi, reals)
            })
        };
        self.heaps[block].0.push((name, status));
        name
    }

    fn place_phi(&mut self, block: Block, phi: Value, operands: Tuple) -> Value {
        if self.graph[phi].known == Type::default() {
            self.graph[phi].known =
                operands.iter().map(|&it| self.graph[it].known).reduce(Type::meet).unwrap_or_default();
        }
        self.graph[phi].args = operands;
        self.graph[block].phis.push(phi);
        phi
    }

    /// The objects that `roots` lead to at the end of `block`.
    fn reachable(&self, block: Block, mut roots: Vec<Value>) -> Vec<Value> {
        let mut found = Vec::new();
        while let Some(value) = roots.pop() {
            if self.objects.contains_key(&value) && !found.contains(&value) {
                found.push(value);
                roots.extend(self.heaps[block].fields(value));
            }
        }
        found
    }

    fn entry_operands(&self, pred: Block, header: Block) -> Vec<Value> {
        let index = self.graph.pred_index(header, pred);
        self.graph[header].phis.iter().map(|&phi| self.aliases.resolve(self.graph[phi].args[index])).collect()
    }

    /// Materialises what can't stay virtual through the loop: what an earlier walk found, and what a variable that
    /// changes shares with another.
    pub(super) fn prepare_loop(&mut self, pred: Block, header: Block) {
        let (live, operands) = (self.live_objects(header), self.entry_operands(pred, header));
        for object in self.reachable(pred, [&live[..], &operands].concat()) {
            if self.lessons.real_in_loop.contains(&(header, self.objects[&object].origins[0])) {
                self.materialise_at_end(pred, object);
            }
        }
        let lasting = self.reachable(pred, live);
        let (mut work, mut owned) = (operands.iter().map(|&it| (it, true)).collect::<Vec<_>>(), Vec::new());
        while let Some((value, is_variable)) = work.pop() {
            if owned.contains(&value) || is_variable && lasting.contains(&value) {
                self.materialise_at_end(pred, value);
            } else if self.objects.contains_key(&value) && !lasting.contains(&value) {
                owned.push(value);
                work.extend(self.heaps[pred].fields(value).iter().map(|&field| (field, false)));
            }
        }
    }

    pub(super) fn enter_loop(&mut self, block: Block) {
        let pred = self.cfg.dominator(block);
        let (operands, lasting) = (self.entry_operands(pred, block), self.reachable(pred, self.live_objects(block)));
        let (mut header, phis) = (Header::default(), std::mem::take(&mut self.graph[block].phis));
        for &object in &lasting {
            match self.heaps[pred].locks(object) {
                Some(_) => {
                    header
                        .variables
                        .push((Expected::Same(object), repeat_n(object, self.graph[block].preds.len()).collect()));
                    self.assume_object(block, object, object, &lasting, &mut header);
                }
                None => {
                    let real = Status::Real(self.heaps[pred].real(object));
                    self.heaps[block].0.push((object, real));
                }
            }
        }
        for (phi, value) in phis.into_iter().zip(operands) {
            let tuple = self.graph[phi].args.clone();
            let expected = self.assume_variable(block, phi, value, &lasting, &mut header);
            header.variables.push((expected, tuple));
        }
        self.headers.insert(block, header);
    }

    /// Lets `phi` stand for a variable that holds `value` on entry to the loop.
    fn assume_variable(
        &mut self,
        block: Block,
        phi: Value,
        value: Value,
        lasting: &[Value],
        header: &mut Header,
    ) -> Expected {
        let pred = self.cfg.dominator(block);
        let Some(shape) = self.shape_if_virtual(pred, value) else {
            self.graph[phi].args = repeat_n(self.heaps[pred].real(value), self.graph[block].preds.len()).collect();
            self.graph[block].phis.push(phi);
            return Expected::Phi(phi);
        };
        if lasting.contains(&value) {
            return Expected::Same(value);
        }
        self.declare(block, phi, shape, self.objects[&value].origins.clone());
        self.assume_object(block, phi, value, lasting, header);
        Expected::Like(phi)
    }

    /// Lets `name` be virtual in the loop, with the fields that `object` has on entry.
    fn assume_object(&mut self, block: Block, name: Value, object: Value, lasting: &[Value], header: &mut Header) {
        let entry: &Heap = &self.heaps[self.cfg.dominator(block)];
        let (locks, values) = (entry.locks(object).unwrap_or(0), Operands::from(entry.fields(object)));
        let mut assume = |value: Value| {
            let phi = self.graph.node(Op::Phi, self.graph[value].ty, &[], Default::default());
            self.assume_variable(block, phi, value, lasting, header)
        };
        let expected: Vec<Expected> = values.into_iter().map(&mut assume).collect();
        let fields = expected.iter().map(|&(Expected::Phi(it) | Expected::Same(it) | Expected::Like(it))| it).collect();
        self.heaps[block].0.push((name, Status::Virtual { fields, locks }));
        header.objects.insert(name, (locks, expected));
    }

    /// Gives the header's phis their operands from `latch`, and learns from the assumptions that don't hold there.
    pub(super) fn close_loop(&mut self, latch: Block, block: Block) {
        let (header, index) = (self.headers[&block].clone(), self.graph.pred_index(block, latch));
        let variables =
            header.variables.iter().map(|(expected, tuple)| (*expected, self.aliases.resolve(tuple[index])));
        let (mut work, mut matched): (Vec<_>, Vec<(Value, Value)>) = (variables.collect(), Vec::new());
        let mut wrong = Vec::new();
        while let Some((expected, value)) = work.pop() {
            let (name, fits) = match expected {
                Expected::Phi(phi) => {
                    self.graph[phi].args[index] = self.materialise_at_end(latch, value);
                    continue;
                }
                Expected::Same(name) => (name, name == value),
                Expected::Like(name) => {
                    (name, self.shape_if_virtual(latch, value) == Some(self.objects[&name].shape.clone()))
                }
            };
            if matched.contains(&(name, value)) {
                continue;
            }
            // Of two variables that have come to share an object, either may be the one that changes.
            let rival = matched.iter().find(|other| other.1 == value).map(|other| other.0);
            if fits && rival.is_none() {
                matched.push((name, value));
                work.extend(header.objects[&name].1.iter().copied().zip(self.heaps[latch].fields(value).to_vec()));
            } else {
                wrong.push(name);
            }
        }
        let changed =
            matched.iter().filter(|(name, value)| self.heaps[latch].locks(*value) != Some(header.objects[name].0));
        for name in changed.map(|pair| pair.0).chain(wrong) {
            self.lessons.real_in_loop.insert((block, self.objects[&name].origins[0]));
        }
    }
}
