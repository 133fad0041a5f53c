//! How often each block runs, from the probabilities of the branches. The builder can only guess this in loops.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Cfg, Graph};

/// The iterations that a loop is taken to make if it has never been left.
const ENDLESS: f32 = 100_000.0;

pub fn estimate_frequencies(graph: &mut Graph) {
    let cfg = Cfg::of(graph);
    if cfg.is_irreducible {
        return;
    }
    let mut trips = SecondaryMap::<Block, f32>::with_default(1.0);
    for each in cfg.loops.iter().rev() {
        propagate(graph, &cfg, &each.blocks, &trips);
        let again: f32 = cfg.back_edges(graph, each.header).map(|latch| graph[latch].frequency).sum();
        trips[each.header] = 1.0 / (1.0 - again).max(1.0 / ENDLESS);
    }
    propagate(graph, &cfg, &cfg.order, &trips);
}

/// Sets the frequencies of `blocks` for one run of the first.
fn propagate(graph: &mut Graph, cfg: &Cfg, blocks: &[Block], trips: &SecondaryMap<Block, f32>) {
    graph[blocks[0]].frequency = 1.0;
    for &block in &blocks[1..] {
        let along = |&pred: &Block| match graph[pred].succs[..] {
            [_] => graph[pred].frequency,
            _ => graph[pred].frequency * graph[block].share,
        };
        let entered: f32 = graph[block].preds.iter().filter(|&&pred| cfg.rank(pred) < cfg.rank(block)).map(along).sum();
        graph[block].frequency = (entered * trips[block]).min(1e15);
    }
}
