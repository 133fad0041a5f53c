//! If-conversion: a branch that is hard to predict, around a few cheap operations, becomes selections.

use crate::ir::*;

/// The most operations that are computed in vain, and the most selections that replace one branch.
const WASTE: usize = 4;
const SELECTIONS: usize = 3;
/// A branch whose rarer side has a smaller share is taken to be predictable.
const UNPREDICTABLE: f32 = 0.15;

pub fn convert_branches(graph: &mut Graph) {
    for block in Cfg::of(graph).order.into_iter().rev() {
        convert(graph, block);
    }
}

fn convert(graph: &mut Graph, block: Block) -> Option<()> {
    let branch = graph.terminator(block);
    let (Condition { test, a, b }, &[yes, no]) = (graph.condition(branch)?, &graph[block].succs[..]) else {
        return None;
    };
    let (&[join], true) = (&graph[yes].succs[..], graph[yes].succs == graph[no].succs) else { return None };
    let work: Vec<Value> =
        [yes, no].iter().flat_map(|&arm| graph[arm].nodes.split_last()).flat_map(|it| it.1).copied().collect();
    let [left, right] = [yes, no].map(|arm| graph.pred_index(join, arm));
    let phis: Vec<Value> =
        graph[join].phis.iter().copied().filter(|&phi| graph[phi].args[left] != graph[phi].args[right]).collect();
    let is_cheap = |&node: &Value| graph[node].op.is_harmless();
    let is_constant = |&phi: &Value| [left, right].iter().all(|&index| graph.bits(graph[phi].args[index]).is_some());
    let is_free = work.is_empty() && phis.len() <= 1 && phis.iter().all(is_constant);
    let is_worthwhile = is_free || graph[yes].share.min(graph[no].share) >= UNPREDICTABLE && test.check.is_simple();
    // Cranelift selects floating-point values by a branch.
    let has_floats = phis.iter().any(|&phi| graph[phi].ty.is_float());
    if !is_worthwhile || has_floats || work.len() > WASTE || phis.len() > SELECTIONS || !work.iter().all(is_cheap) {
        return None;
    }
    for arm in [yes, no] {
        let nodes = &mut graph[arm].nodes;
        nodes.drain(..nodes.len() - 1);
    }
    work.into_iter().for_each(|node| graph.append(block, node));
    for phi in phis {
        let Node { ty, known, ref args, .. } = graph[phi];
        let select = graph.emit_in(block, Op::Select(test), ty, &[a, b, args[left], args[right]], graph[branch].at);
        (graph[select].known, graph[phi].args[left]) = (known, select);
    }
    graph.keep_successor(block, 0);
    graph[yes].frequency = graph[block].frequency;
    Some(())
}
