//! Value numbering: folds constants, and removes computations, tests and loads that a dominator has already made.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Aliases;
use crate::Vm;
use crate::ir::*;

/// The most locations whose contents are remembered.
const LOCATIONS: usize = 40;

/// A location, and what it holds.
#[derive(Clone, Copy, PartialEq)]
struct Content {
    access: Access,
    base: Value,
    index: Value,
    value: Value,
}

/// What a loop may write.
#[derive(Default)]
pub struct Effects {
    everything: bool,
    /// Whether a memory session may be closed without the code leaving.
    closes_sessions: bool,
    places: SmallVec<Place, 8>,
}

impl Effects {
    pub fn of(graph: &Graph, blocks: &[Block]) -> Effects {
        let mut effects = Effects::default();
        for &Node { op, state, .. } in blocks.iter().flat_map(|&block| &graph[block].nodes).map(|&node| &graph[node]) {
            let may_stop = op.is_safepoint() || matches!(op, Op::Box(_));
            effects.closes_sessions |= may_stop && !(op == Op::Poll && state.is_some());
            effects.everything |= op.clobbers_memory();
            effects.places.extend(op.written().filter(|place| !effects.places.contains(place)));
        }
        effects
    }

    /// Whether a load gives the same value in each iteration.
    pub fn spares(&self, Access { place, order, .. }: Access) -> bool {
        let is_written = place == Place::Any || self.everything || self.places.iter().any(|it| it.affects(place));
        (order == Order::Plain || order == Order::Scoped && !self.closes_sessions)
            && (place == Place::Fixed || !is_written)
    }
}

/// Each entry holds in the blocks that its block dominates.
type Scoped<K, V> = FxHashMap<K, SmallVec<(Block, V), 2>>;

struct Numbering<'a> {
    graph: &'a mut Graph,
    vm: &'a dyn Vm,
    cfg: &'a Cfg,
    block: Block,
    aliases: Aliases,
    values: Scoped<(Op, Ty, Operands), Value>,
    truths: Scoped<(Check, Value, Value), bool>,
    memory: Vec<Content>,
    /// The block's newest object while no other reference to it can exist, with the fields that are still zero.
    untouched: Option<(Value, Vec<Access>)>,
}

pub fn number_values(graph: &mut Graph, vm: &dyn Vm) {
    let cfg = Cfg::of(graph);
    let (aliases, values, truths, memory, untouched) = Default::default();
    let mut pass = Numbering { graph, vm, cfg: &cfg, block: Block::ENTRY, aliases, values, truths, memory, untouched };
    let mut memories = SecondaryMap::<Block, Vec<Content>>::new();
    for &block in &cfg.order {
        (pass.block, pass.untouched) = (block, None);
        if block != Block::ENTRY && pass.graph[block].preds.is_empty() {
            std::mem::take(&mut pass.graph[block].succs)
                .into_iter()
                .for_each(|succ| pass.graph.remove_pred(succ, block));
            continue;
        }
        pass.merge_memory(&memories);
        let mut phis = std::mem::take(&mut pass.graph[block].phis);
        phis.retain(|&phi| {
            pass.aliases.sole_operand(pass.graph, phi).map(|sole| pass.aliases.set(phi, sole)).is_none()
        });
        pass.graph[block].phis = phis;
        let mut nodes = pass.graph[block].nodes.clone();
        nodes.retain(|&node| pass.visit(node));
        pass.graph[block].nodes = nodes;
        memories[block] = std::mem::take(&mut pass.memory);
    }
    pass.aliases.apply(pass.graph);
}

impl Numbering<'_> {
    fn merge_memory(&mut self, memories: &SecondaryMap<Block, Vec<Content>>) {
        let (cfg, block) = (self.cfg, self.block);
        let mut earlier = self.graph[block].preds.iter().filter(|&&pred| cfg.rank(pred) < cfg.rank(block));
        self.memory = earlier.next().map(|&pred| memories[pred].clone()).unwrap_or_default();
        earlier.for_each(|&pred| self.memory.retain(|content| memories[pred].contains(content)));
        if !self.memory.is_empty() && cfg.back_edges(self.graph, block).next().is_some() {
            let effects = cfg.headed_by(block).map(|index| Effects::of(self.graph, &cfg.loops[index].blocks));
            self.memory.retain(|content| effects.as_ref().is_some_and(|effects| effects.spares(content.access)));
        }
    }

    /// Tells whether the node stays.
    fn visit(&mut self, value: Value) -> bool {
        self.aliases.resolve_operands(self.graph, value);
        let op = self.graph[value].op;
        if op.clobbers_memory() {
            self.untouched = None;
            self.memory.clear();
        } else if op.written() == Some(Place::Arrays) {
            self.memory.retain(|content| !Place::Arrays.affects(content.access.place));
        }
        let same = match (op, self.graph.condition(value)) {
            (_, Some(condition)) => {
                self.untouched = self.untouched.take().filter(|_| self.graph[value].ty != Ty::Ref);
                return self.visit_test(value, condition);
            }
            (Op::Switch(keys), _) => {
                if let Some(key) = self.graph.bits(self.graph[value].args[0]) {
                    let case = self.graph.switches[keys as usize].iter().find(|case| i64::from(case.0) == key);
                    let index = case.map_or(self.graph[self.block].succs.len() - 1, |case| case.1 as usize);
                    self.graph.keep_successor(self.block, index);
                }
                None
            }
            _ if op.is_pure() => self.number(value),
            (Op::New(class), _) => {
                self.untouched = Some((value, self.vm.instance_fields(class).iter().map(Access::of_field).collect()));
                None
            }
            (Op::Load(access), _) => self.load(value, access),
            (Op::Store(access), _) => return self.store(value, access),
            _ => None,
        };
        same.map(|same| self.aliases.set(value, same)).is_none()
    }

    fn number(&mut self, value: Value) -> Option<Value> {
        self.graph.normalize(value);
        let Node { op, ty, args, .. } = self.graph[value].clone();
        self.graph.fold(op, ty, &args).or_else(|| {
            let candidates = self.values.entry((op, ty, args)).or_default();
            let found = candidates.iter().rev().find(|candidate| self.cfg.dominates(candidate.0, self.block));
            found.map(|found| found.1).or_else(|| {
                candidates.push((self.block, value));
                None
            })
        })
    }

    fn visit_test(&mut self, value: Value, condition: Condition) -> bool {
        let mut condition = self.graph.simplify(condition);
        if matches!(condition.test.check, Check::Instance(_)) && self.type_of(condition.a).non_null {
            condition.test.check = Check::Instance(Null::Impossible);
        }
        self.graph.set_condition(value, condition);
        match (self.graph[value].op, self.truth(condition)) {
            (Op::Guard(..), Some(true)) => return false,
            (Op::Guard(..), _) => self.learn(self.block, condition),
            (Op::Branch(_), Some(truth)) => self.graph.keep_successor(self.block, usize::from(!truth)),
            (Op::Branch(_), None) => {
                self.learn(self.graph[self.block].succs[0], condition);
                self.learn(self.graph[self.block].succs[1], !condition);
            }
            (_, truth) => {
                let same =
                    truth.map(|truth| self.graph[value].args[3 - usize::from(truth)]).or_else(|| self.number(value));
                return same.map(|same| self.aliases.set(value, same)).is_none();
            }
        }
        true
    }

    fn recall(&self, check: Check, a: Value, b: Value) -> Option<bool> {
        let known = self.truths.get(&(check, a, b))?;
        known.iter().rev().find(|known| self.cfg.dominates(known.0, self.block)).map(|known| known.1)
    }

    fn type_of(&self, value: Value) -> Type {
        let known = self.graph[value].known;
        Type { non_null: known.non_null || self.recall(Check::Equal, value, Value::NONE) == Some(false), ..known }
    }

    /// A test against null is filed under no second operand.
    fn key(&self, Condition { test, a, b }: Condition) -> (Check, Value, Value) {
        let is_null_test = test.check == Check::Equal && self.graph[b].ty == Ty::Ref && self.graph.bits(b).is_some();
        (test.check, a, if is_null_test { Value::NONE } else { b })
    }

    fn truth(&mut self, condition: Condition) -> Option<bool> {
        self.graph.decide(self.vm, condition, |value| self.type_of(value)).or_else(|| {
            let (check, a, b) = self.key(condition);
            let zero = self.graph.int(0);
            let implied = || match check {
                Check::Below if self.graph[a].ty == Ty::Int => {
                    let is_natural = self.graph.range(a).0 >= 0 || self.recall(Check::Less, a, zero) == Some(false);
                    self.recall(Check::Less, a, b).filter(|&less| less && is_natural)
                }
                Check::Less => self.recall(Check::Less, b, a).filter(|&greater| greater).map(|_| false),
                Check::Instance(Null::Impossible) => self.recall(Check::Instance(Null::Passes), a, b),
                _ => None,
            };
            self.recall(check, a, b).or_else(implied).map(|truth| truth != condition.test.negated)
        })
    }

    fn learn(&mut self, block: Block, condition: Condition) {
        let ((check, a, b), truth, zero) = (self.key(condition), !condition.test.negated, self.graph.int(0));
        let is_index = check == Check::Below && self.graph[b].ty == Ty::Int && self.graph.range(b).0 >= 0;
        let mut note = |key, truth| self.truths.entry(key).or_default().push((block, truth));
        note((check, a, b), truth);
        match check {
            Check::Instance(Null::Fails) if truth => {
                note((Check::Equal, a, Value::NONE), false);
                note((Check::Instance(Null::Impossible), a, b), true);
            }
            Check::Below if truth && is_index => {
                note((Check::Less, a, b), true);
                note((Check::Less, a, zero), false);
            }
            _ => {}
        }
    }

    /// The location that a load or store names, with `value` in it. None if its contents can't be remembered.
    fn content(&self, access: Access, operands: &[Value], value: Value) -> Option<Content> {
        let index = operands.get(1).copied().unwrap_or_default();
        (access.order == Order::Plain && access.place != Place::Any).then(|| Content {
            access,
            base: operands[0],
            index,
            value,
        })
    }

    fn remember(&mut self, content: Content) {
        if self.memory.len() == LOCATIONS {
            self.memory.remove(0);
        }
        self.memory.push(content);
    }

    fn load(&mut self, value: Value, access: Access) -> Option<Value> {
        let wanted = self.content(access, &self.graph[value].args, value)?;
        let found =
            self.memory.iter().find(|&&content| Content { value, ..content } == wanted).map(|found| found.value);
        if found.is_none() {
            self.remember(wanted);
        }
        found
    }

    /// Tells whether the store stays.
    fn store(&mut self, store: Value, access: Access) -> bool {
        let args = self.graph[store].args.clone();
        let (&value, operands) = args.split_last().expect("a store has a value");
        if let Some((_, zeroed)) = self.untouched.as_mut().filter(|it| it.0 == operands[0])
            && let Some(index) = zeroed.iter().position(|&field| field == access)
        {
            if self.graph.bits(value) == Some(0) {
                return false;
            }
            zeroed.swap_remove(index);
        } else if self.untouched.as_ref().is_some_and(|it| it.0 == value || access.order != Order::Plain) {
            self.untouched = None;
        }
        let graph = &*self.graph;
        let is_new = |value: Value| matches!(graph[value].op, Op::New(_) | Op::NewArray(_));
        let is_apart = |content: &Content| {
            let indices = operands.get(1).and_then(|&index| graph.bits(index)).zip(graph.bits(content.index));
            content.base != operands[0] && is_new(content.base) && is_new(operands[0])
                || content.access == access && indices.is_some_and(|(a, b)| a != b)
        };
        self.memory.retain(|content| content.access.place != access.place || is_apart(content));
        let is_whole = access.kind == access.kind.on_stack();
        if (is_whole || self.graph.fold(Op::Unary(Unary::Narrow(access.kind)), Ty::Int, &[value]) == Some(value))
            && let Some(content) = self.content(access, operands, value)
        {
            self.remember(content);
        }
        true
    }
}
