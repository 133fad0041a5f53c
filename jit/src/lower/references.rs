//! Decides where references live while the collector may run.
//!
//! A reference that lives across a frequent call has a *home*: it is stored in its slot once, ahead of all its safepoints,
//! and loaded again at its first use after each call. One that only lives across rare safepoints stays in its register,
//! and visits its slot on the cold path alone.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::Budget;
use crate::bits::Bits;
use crate::ir::{Block, Cfg, Graph, Liveness, Op, Value};

pub struct Plan {
    pub liveness: Liveness,
    /// The slot of each that lives across a safepoint.
    pub slots: Vec<Option<u32>>,
    pub slot_count: u32,
    pub homed: Bits,
    /// For each homed reference that is not stored where it is defined, the block at whose start it is.
    pub deferred: FxHashMap<usize, Block>,
    /// The same by block, and for each block the nearest dominator that has any.
    pub stored_on_entry: SecondaryMap<Block, Vec<usize>>,
    pub last_store: SecondaryMap<Block, Option<Block>>,
    /// What lives across each safepoint.
    pub across: FxHashMap<Value, Bits>,
    /// For each target of a back edge, the homed references that are in registers on entry.
    pub preloaded: FxHashMap<Block, Bits>,
}

/// Whether the safepoint in `op` is on its common path.
pub fn always_calls(op: Op, budget: Budget) -> bool {
    match op {
        Op::New(_) | Op::NewArray(_) | Op::Initialize(_) | Op::Lock => budget == Budget::Quick,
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
        let liveness = Liveness::of(graph, cfg);
        let (slots, homed) = (vec![None; liveness.references.len()], liveness.empty());
        let (slot_count, deferred, stored_on_entry, last_store, across, preloaded) = Default::default();
        let mut plan =
            Plan { liveness, slots, slot_count, homed, deferred, stored_on_entry, last_store, across, preloaded };
        let calling = plan.assign_slots(graph, cfg, budget);
        plan.choose_preloaded(graph, cfg, &calling);
        if budget == Budget::Full && !cfg.is_irreducible {
            plan.defer_stores(graph, cfg);
        }
        plan
    }

    /// Moves the store of a homed reference down to the last block that comes before every need of its slot. The paths
    /// that leave earlier, as the quick cases of most methods do, are spared it.
    fn defer_stores(&mut self, graph: &Graph, cfg: &Cfg) {
        let mut homes: Vec<Option<Block>> = vec![None; self.slots.len()];
        let mut need = |number: usize, block: Block| {
            homes[number] = Some(homes[number].map_or(block, |other| cfg.common_dominator(other, block)));
        };
        // What may be in its slot alone at the end of each block.
        let mut evicted = SecondaryMap::with_default(self.liveness.empty());
        for &block in &cfg.order {
            let mut bits = self.liveness.empty();
            graph[block].preds.iter().for_each(|&pred| bits.union(&evicted[pred]));
            if self.preloaded.contains_key(&block) {
                bits.union(&self.homed);
            }
            bits.intersect(&self.liveness.on_entry[block]);
            bits.iter().for_each(|number| need(number, cfg.dominator(block)));
            graph[block].nodes.iter().filter_map(|node| self.across.get(node)).for_each(|live| bits.union(live));
            bits.intersect(&self.homed);
            bits.iter().for_each(|number| need(number, block));
            evicted[block] = bits;
        }
        for number in self.homed.iter() {
            if let Some(home) = homes[number].filter(|&home| self.liveness.on_entry[home].contains(number)) {
                self.deferred.insert(number, home);
                self.stored_on_entry[home].push(number);
            }
        }
        for &block in &cfg.order[1..] {
            let own = (!self.stored_on_entry[block].is_empty()).then_some(block);
            self.last_store[block] = own.or(self.last_store[cfg.dominator(block)]);
        }
    }

    /// Whether the reference lies in its slot throughout `block`, once it is defined.
    pub fn is_at_home(&self, cfg: &Cfg, number: usize, block: Block) -> bool {
        self.homed.contains(number) && self.deferred.get(&number).is_none_or(|&home| cfg.dominates(home, block))
    }

    /// Gives slots by a linear scan over the blocks' ranks, and returns the blocks that often make a call.
    fn assign_slots(&mut self, graph: &Graph, cfg: &Cfg, budget: Budget) -> SecondaryMap<Block, bool> {
        let mut spans = vec![(u32::MAX, 0); self.liveness.references.len()];
        let (mut across, mut homed, mut crossing) =
            (FxHashMap::default(), self.liveness.empty(), self.liveness.empty());
        let (mut calling, mut start) = (SecondaryMap::new(), 0);
        for &block in &cfg.order {
            let mut touch = |number: usize, at: u32| spans[number] = (spans[number].0.min(at), spans[number].1.max(at));
            let (data, mut live) = (&graph[block], self.liveness.on_exit(graph, block));
            let mut at = start + data.nodes.len() as u32 + 1;
            live.iter().for_each(|number| touch(number, at));
            let (cold, mut is_tried) = (budget == Budget::Full && is_cold(graph, cfg, block), false);
            self.liveness.scan(graph, block, &mut live, |value, live| {
                let op = graph[value].op;
                at -= 1;
                let mentioned = graph[value].args.iter().chain([&value]);
                mentioned.filter_map(|&value| self.liveness.number(value)).for_each(|number| touch(number, at));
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
            let phis = data.phis.iter().filter_map(|&phi| self.liveness.number(phi));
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
    fn choose_preloaded(&mut self, graph: &Graph, cfg: &Cfg, calling: &SecondaryMap<Block, bool>) {
        for &header in cfg.order.iter().filter(|&&block| cfg.back_edges(graph, block).next().is_some()) {
            let mut used = self.liveness.empty();
            let blocks = cfg.headed_by(header).map_or(&[][..], |index| &cfg.loops[index].blocks);
            if !blocks.iter().any(|&block| calling[block] && graph[block].frequency > graph[header].frequency * 0.2) {
                let nodes =
                    blocks.iter().filter(|&&block| !is_cold(graph, cfg, block)).flat_map(|&block| &graph[block].nodes);
                nodes.flat_map(|&node| &graph[node].args).for_each(|&arg| self.liveness.add(arg, &mut used));
                used.intersect(&self.liveness.on_entry[header]);
                used.intersect(&self.homed);
            }
            self.preloaded.insert(header, used);
        }
    }
}
