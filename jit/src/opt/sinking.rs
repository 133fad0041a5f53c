//! Moves each computation down to the block where its uses meet, so that the paths that don't need it are spared it.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Cfg, Graph, Value};

pub fn sink(graph: &mut Graph) {
    let cfg = Cfg::of(graph);
    let mut needed = SecondaryMap::<Value, Option<Block>>::new();
    let need = |needed: &mut SecondaryMap<Value, Option<Block>>, value: Value, block: Block| {
        needed[value] = Some(needed[value].map_or(block, |other| cfg.common_dominator(other, block)));
    };
    for &block in &cfg.order {
        let operands = graph[block].phis.iter().flat_map(|&phi| graph[phi].args.iter().zip(&graph[block].preds));
        operands.for_each(|(&value, &pred)| need(&mut needed, value, pred));
    }
    let mut described = SecondaryMap::<Value, Option<Block>>::new();
    for &block in cfg.order.iter().rev().filter(|_| !cfg.is_irreducible) {
        for index in (0..graph[block].nodes.len()).rev() {
            let (node, mut home) = (graph[block].nodes[index], block);
            if graph[node].op.is_harmless() {
                let uses = [needed[node], described[node]].into_iter().flatten();
                home = uses.reduce(|a, b| cfg.common_dominator(a, b)).unwrap_or(block);
                while home != block && cfg.loop_of(home).is_some_and(|each| !cfg.is_in_loop(block, each)) {
                    home = cfg.dominator(home);
                }
                // What only frame states use is computed by each exit that needs it.
                let args = &graph[node].args;
                if needed[node].is_none() && args.iter().all(|&arg| graph[arg].ty != crate::ir::Ty::Ref) {
                    graph[block].nodes.remove(index);
                    graph[node].is_lazy = true;
                    graph[node].args.iter().for_each(|&arg| need(&mut needed, arg, home));
                    continue;
                }
            }
            if home != block {
                graph[block].nodes.remove(index);
                graph[home].nodes.insert(0, node);
            }
            graph[node].args.iter().for_each(|&arg| need(&mut needed, arg, home));
            graph.state_values(graph[node].state, |value| need(&mut described, value, home));
        }
    }
}
