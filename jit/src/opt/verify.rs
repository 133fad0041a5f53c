//! Checks the invariants of the SSA form. Debug builds do so after every pass.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Cfg, Graph, Op, Value};

pub fn verify(graph: &Graph) -> Result<(), String> {
    let cfg = Cfg::of(graph);
    let mut places = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    for &block in &cfg.order {
        let phis = graph[block].phis.iter().map(|&phi| (phi, 0));
        for (value, index) in phis.chain(graph[block].nodes.iter().copied().zip(1..)) {
            if places[value].replace((block, index)).is_some() {
                return Err(format!("{:?} is placed twice", graph[value].op));
            }
        }
    }
    let is_available = |value: Value, block: Block, index: usize| match places[value] {
        Some((home, at)) if home == block => at < index,
        Some((home, _)) => cfg.dominates(home, block),
        None => graph[value].op.is_constant() || graph[value].is_lazy,
    };
    for &block in &cfg.order {
        let (data, rank) = (&graph[block], cfg.rank(block));
        let fault = |text: &str| Err(format!("in b{rank}, {text}"));
        if data.succs.iter().any(|&succ| !graph[succ].preds.contains(&block)) {
            return fault("an edge has one end");
        }
        if data.succs.len() > 1 && data.succs.iter().any(|&succ| graph[succ].preds.len() > 1) {
            return fault("an edge is critical");
        }
        let successors = match graph[graph.terminator(block)].op {
            Op::Return | Op::Exit(_) | Op::Unreachable => 0,
            Op::Jump => 1,
            Op::Branch(_) | Op::Try => 2,
            Op::Switch(_) => data.succs.len(),
            _ => return fault("the last node is not a terminator"),
        };
        if successors != data.succs.len() {
            return fault("the terminator does not fit the successors");
        }
        for node in data.phis.iter().map(|&phi| &graph[phi]) {
            let fits =
                |(&arg, &pred): (&Value, &Block)| graph[arg].ty == node.ty && is_available(arg, pred, usize::MAX);
            if node.args.len() != data.preds.len() || !node.args.iter().zip(&data.preds).all(fits) {
                return fault("a phi does not fit the predecessors");
            }
        }
        for (&value, index) in data.nodes.iter().zip(1..) {
            let mut available = graph[value].args.iter().all(|&arg| is_available(arg, block, index));
            graph.state_values(graph[value].state, |used| available &= is_available(used, block, index));
            if !available {
                return fault(&format!("{:?} uses a value that does not dominate it", graph[value].op));
            }
        }
    }
    Ok(())
}
