//! Removes unreachable blocks, redundant phis and unused values, and joins blocks that follow each other.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::Aliases;
use crate::bits::Bits;
use crate::ir::{Block, Graph, Op, Value};

pub fn clean(graph: &mut Graph) {
    let blocks = remove_unreachable(graph);
    remove_redundant_phis(graph, &blocks);
    join_blocks(graph, &blocks);
    remove_unused(graph, &blocks);
}

/// Drops what only the passes had a use for.
pub fn finish(graph: &mut Graph) {
    for block in graph.blocks.values_mut() {
        block.nodes.retain(|&node| graph.nodes[node].op != Op::LoopEntry);
    }
}

fn remove_unreachable(graph: &mut Graph) -> Vec<Block> {
    let (mut reached, mut blocks, mut next) = (SecondaryMap::<Block, bool>::new(), vec![Block::ENTRY], 0);
    reached[Block::ENTRY] = true;
    while let Some(&block) = blocks.get(next) {
        blocks.extend(graph[block].succs.iter().filter(|&&succ| !std::mem::replace(&mut reached[succ], true)));
        next += 1;
    }
    for block in graph.blocks.keys().filter(|&block| !reached[block]) {
        for succ in std::mem::take(&mut graph[block]).succs.into_iter().filter(|&succ| reached[succ]) {
            graph.remove_pred(succ, block);
        }
    }
    blocks
}

fn remove_redundant_phis(graph: &mut Graph, blocks: &[Block]) {
    let (mut aliases, mut changed) = (Aliases::default(), true);
    while std::mem::take(&mut changed) {
        for &block in blocks {
            let mut phis = std::mem::take(&mut graph[block].phis);
            phis.retain(|&phi| {
                let sole = aliases.sole_operand(graph, phi);
                changed |= sole.is_some();
                sole.map(|sole| aliases.set(phi, sole)).is_none()
            });
            graph[block].phis = phis;
        }
    }
    aliases.apply(graph);
}

fn join_blocks(graph: &mut Graph, blocks: &[Block]) {
    for &block in blocks {
        while let [next] = graph[block].succs[..]
            && graph[next].preds.len() == 1
            && graph[graph.terminator(block)].op == Op::Jump
        {
            graph.move_successors(next, block);
            let absorbed = std::mem::take(&mut graph[next]);
            graph[block].nodes.pop();
            graph[block].nodes.extend(absorbed.nodes);
        }
    }
}

fn remove_unused(graph: &mut Graph, blocks: &[Block]) {
    let (mut used, mut seen_states) = (Bits::new(graph.nodes.len()), Bits::new(graph.states.len()));
    let nodes = blocks.iter().flat_map(|&block| &graph[block].nodes).copied();
    let mut work: Vec<Value> = nodes.filter(|&node| !graph[node].op.is_removable()).collect();
    while let Some(value) = work.pop() {
        if used.insert(value.index()) {
            work.extend(graph[value].args.iter().filter(|arg| !used.contains(arg.index())));
            let mut next = graph[value].state;
            while let Some(state) = next.filter(|state| seen_states.insert(state.index())) {
                work.extend(graph.states[state].values.iter().filter(|value| !used.contains(value.index())));
                next = graph.states[state].caller;
            }
        }
    }
    for &block in blocks {
        graph[block].phis.retain(|phi| used.contains(phi.index()));
        graph[block].nodes.retain(|node| used.contains(node.index()));
    }
}
