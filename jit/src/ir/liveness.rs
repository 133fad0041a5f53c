//! Which references are still needed at each point of a graph.

use cranelift_entity::SecondaryMap;

use super::{Block, Cfg, Graph, Ty, Value};
use crate::bits::Bits;

/// Its sets hold references by their numbers.
pub struct Liveness {
    /// The references that are not constants, by number.
    pub references: Vec<Value>,
    numbers: SecondaryMap<Value, Option<u32>>,
    /// What lives on entry to each block, less its phis.
    pub on_entry: SecondaryMap<Block, Bits>,
}

impl Liveness {
    pub fn of(graph: &Graph, cfg: &Cfg) -> Liveness {
        let values = cfg.order.iter().flat_map(|&block| graph[block].phis.iter().chain(&graph[block].nodes));
        let references: Vec<Value> = values.copied().filter(|&value| graph[value].ty == Ty::Ref).collect();
        let mut numbers = SecondaryMap::with_capacity(graph.nodes.len());
        references.iter().zip(0..).for_each(|(&value, number)| numbers[value] = Some(number));
        let on_entry = SecondaryMap::with_default(Bits::new(references.len()));
        let mut liveness = Liveness { references, numbers, on_entry };
        let has_cycles = cfg.is_irreducible || !cfg.loops.is_empty();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in cfg.order.iter().rev() {
                let mut live = liveness.on_exit(graph, block);
                liveness.scan(graph, block, &mut live, |_, _| ());
                changed |= has_cycles && live != liveness.on_entry[block];
                liveness.on_entry[block] = live;
            }
        }
        liveness
    }

    pub fn empty(&self) -> Bits {
        Bits::new(self.references.len())
    }

    pub fn number(&self, value: Value) -> Option<usize> {
        self.numbers[value].map(|number| number as usize)
    }

    pub fn add(&self, value: Value, set: &mut Bits) {
        if let Some(number) = self.number(value) {
            set.insert(number);
        }
    }

    fn remove(&self, value: Value, set: &mut Bits) {
        if let Some(number) = self.number(value) {
            set.remove(number);
        }
    }

    pub fn on_exit(&self, graph: &Graph, block: Block) -> Bits {
        let mut live = self.empty();
        for &succ in &graph[block].succs {
            live.union(&self.on_entry[succ]);
            if !graph[succ].phis.is_empty() {
                let index = graph.pred_index(succ, block);
                graph[succ].phis.iter().for_each(|&phi| self.add(graph[phi].args[index], &mut live));
            }
        }
        live
    }

    /// Turns what lives after `block` into what lives before it, and shows `visit` what lives across each node.
    pub fn scan(&self, graph: &Graph, block: Block, live: &mut Bits, mut visit: impl FnMut(Value, &Bits)) {
        for &value in graph[block].nodes.iter().rev() {
            self.remove(value, live);
            graph.state_values(graph[value].state, |used| self.add(used, live));
            visit(value, live);
            graph[value].args.iter().for_each(|&arg| self.add(arg, live));
        }
        graph[block].phis.iter().for_each(|&phi| self.remove(phi, live));
    }
}
