//! Decides where references live while the collector may run.
//!
//! A reference that lives across a frequent call has a *home*: it is stored in its slot once, where it is defined, and
//! loaded again at its first use after each call. One that only lives across rare safepoints stays in its register, and
//! visits its slot on the cold path alone.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::Budget;
use crate::bits::Bits;
use crate::ir::{Block, Cfg, Graph, Op, Ty, Value};

pub struct Plan {
    /// The references that are not constants, by number.
    pub references: Vec<Value>,
    pub numbers: SecondaryMap<Value, Option<u32>>,
    /// The slot of each that lives across a safepoint.
    pub slots: Vec<Option<u32>>,
    pub slot_count: u32,
    pub homed: Bits,
    /// What lives across each safepoint.
    pub across: FxHashMap<Value, Bits>,
    /// For each target of a back edge, the homed references that are in registers on entry.
    pub preloaded: FxHashMap<Block, Bits>,
}

/// Whether the safepoint in `op` is on its common path.
pub fn always_calls(op: Op, budget: Budget) -> bool {
    match op {
        Op::New(_) | Op::NewArray(_) | Op::Initialize(_) => budget == Budget::Quick,
        Op::Poll | Op::Tick => false,
        _ => op.is_safepoint(),
    }
}

/// Whether the code of `block` is laid out and planned as rare.
pub fn is_cold(graph: &Graph, cfg: &Cfg, block: Block) -> bool {
    let never_returns = matches!(graph[graph.terminator(block)].op, Op::Exit(_) | Op::Unreachable);
    block != Block::ENTRY && (never_returns || cfg.is_cold(graph, block))
}

impl Plan {
    pub fn new(graph: &Graph, cfg: &Cfg, budget: Budget) -> Plan {
        let values = cfg.order.iter().flat_map(|&block| graph[block].phis.iter().chain(&graph[block].nodes));
        let references: Vec<Value> = values.copied().filter(|&value| graph[value].ty == Ty::Ref).collect();
        let mut numbers = SecondaryMap::with_capacity(graph.nodes.len());
        references.iter().zip(0..).for_each(|(&value, number)| numbers[value] = Some(number));
        let (slots, homed) = (vec![None; references.len()], Bits::new(references.len()));
        let (across, preloaded) = Default::default();
        let mut plan = Plan { references, numbers, slots, slot_count: 0, homed, across, preloaded };
        let live_in = plan.liveness(graph, cfg);
        let calling = plan.assign_slots(graph, cfg, budget, &live_in);
        plan.choose_preloaded(graph, cfg, &live_in, &calling);
        plan
    }

    pub fn empty(&self) -> Bits {
        Bits::new(self.references.len())
    }

    fn add(&self, value: Value, set: &mut Bits) {
        if let Some(number) = self.numbers[value] {
            set.insert(number as usize);
        }
    }

    fn remove(&self, value: Value, set: &mut Bits) {
        if let Some(number) = self.numbers[value] {
            set.remove(number as usize);
        }
    }

    fn live_out(&self, graph: &Graph, block: Block, live_in: &SecondaryMap<Block, Bits>) -> Bits {
        let mut live = self.empty();
        for &succ in &graph[block].succs {
            live.union(&live_in[succ]);
            if !graph[succ].phis.is_empty() {
                let index = graph.pred_index(succ, block);
                graph[succ].phis.iter().for_each(|&phi| self.add(graph[phi].args[index], &mut live));
            }
        }
        live
    }

    /// Turns what lives after `block` into what lives before it, and shows `visit` what lives across each node.
    fn scan(&self, graph: &Graph, block: Block, live: &mut Bits, mut visit: impl FnMut(Value, &Bits)) {
        for &value in graph[block].nodes.iter().rev() {
            self.remove(value, live);
            graph.state_values(graph[value].state, |used| self.add(used, live));
            visit(value, live);
            graph[value].args.iter().for_each(|&arg| self.add(arg, live));
        }
        graph[block].phis.iter().for_each(|&phi| self.remove(phi, live));
    }

    fn liveness(&self, graph: &Graph, cfg: &Cfg) -> SecondaryMap<Block, Bits> {
        let mut live_in = SecondaryMap::with_default(self.empty());
        let has_cycles = cfg.is_irreducible || !cfg.loops.is_empty();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in cfg.order.iter().rev() {
                let mut live = self.live_out(graph, block, &live_in);
                self.scan(graph, block, &mut live, |_, _| ());
                changed |= has_cycles && live != live_in[block];
                live_in[block] = live;
            }
        }
        live_in
    }

    /// Gives slots by a linear scan over the blocks' ranks, and returns the blocks that often make a call.
    fn assign_slots(
        &mut self,
        graph: &Graph,
        cfg: &Cfg,
        budget: Budget,
        live_in: &SecondaryMap<Block, Bits>,
    ) -> SecondaryMap<Block, bool> {
        let mut spans = vec![(u32::MAX, 0); self.references.len()];
        let (mut across, mut homed, mut crossing) = (FxHashMap::default(), self.empty(), self.empty());
        let (mut calling, mut start) = (SecondaryMap::new(), 0);
        for &block in &cfg.order {
            let mut touch = |number: usize, at: u32| spans[number] = (spans[number].0.min(at), spans[number].1.max(at));
            let (data, mut live) = (&graph[block], self.live_out(graph, block, live_in));
            let mut at = start + data.nodes.len() as u32 + 1;
            live.iter().for_each(|number| touch(number, at));
            let (cold, mut is_tried) = (budget == Budget::Full && is_cold(graph, cfg, block), false);
            self.scan(graph, block, &mut live, |value, live| {
                let op = graph[value].op;
                at -= 1;
                let mentioned = graph[value].args.iter().chain([&value]);
                mentioned.filter_map(|&value| self.numbers[value]).for_each(|number| touch(number as usize, at));
                if op.is_safepoint() || graph[value].state.is_some() {
                    live.iter().for_each(|number| touch(number, at));
                }
                if op.is_safepoint() {
                    let is_frequent = always_calls(op, budget) && !cold;
                    calling[block] |= is_frequent;
                    if is_frequent || is_tried {
                        homed.union(live);
                    }
                    crossing.union(live);
                    across.insert(value, live.clone());
                }
                is_tried = op == Op::Try;
            });
            let phis = data.phis.iter().filter_map(|&phi| self.numbers[phi]).map(|number| number as usize);
            live.iter().chain(phis).for_each(|number| touch(number, start));
            start += data.nodes.len() as u32 + 2;
        }
        let mut order: Vec<usize> = crossing.iter().collect();
        order.sort_by_key(|&number| spans[number].0);
        let mut ends: Vec<u32> = Vec::new();
        for number in order {
            let slot = ends.iter().position(|&end| end < spans[number].0).unwrap_or(ends.len());
            ends.resize(ends.len().max(slot + 1), 0);
            ends[slot] = spans[number].1;
            self.slots[number] = Some(slot as u32);
        }
        (self.across, self.homed, self.slot_count) = (across, homed, ends.len() as u32);
        calling
    }

    /// A loop whose every iteration makes a call keeps nothing in registers. Any other keeps all that it uses.
    fn choose_preloaded(
        &mut self,
        graph: &Graph,
        cfg: &Cfg,
        live_in: &SecondaryMap<Block, Bits>,
        calling: &SecondaryMap<Block, bool>,
    ) {
        for &header in cfg.order.iter().filter(|&&block| cfg.back_edges(graph, block).next().is_some()) {
            let mut used = self.empty();
            let blocks = cfg.headed_by(header).map_or(&[][..], |index| &cfg.loops[index].blocks);
            if !blocks.iter().any(|&block| calling[block] && graph[block].frequency > graph[header].frequency * 0.2) {
                let nodes =
                    blocks.iter().filter(|&&block| !is_cold(graph, cfg, block)).flat_map(|&block| &graph[block].nodes);
                nodes.flat_map(|&node| &graph[node].args).for_each(|&arg| self.add(arg, &mut used));
                used.intersect(&live_in[header]);
                used.intersect(&self.homed);
            }
            self.preloaded.insert(header, used);
        }
    }
}
