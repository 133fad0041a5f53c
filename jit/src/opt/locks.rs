//! Lock coarsening: a monitor that is left and at once entered again is kept, and one that is held isn't entered again.

use crate::ir::{Graph, Node, Op, Value};

pub fn coarsen_locks(graph: &mut Graph) {
    for block in graph.blocks.values_mut() {
        let (mut kept, mut held) = (Vec::<Value>::with_capacity(block.nodes.len()), Vec::new());
        // The place of the last `Unlock`, or `Lock` of a held monitor. Nothing between that and its opposite may leave or
        // throw, since that would find the monitor entered too often or too seldom.
        let mut open: Option<usize> = None;
        for &value in &block.nodes {
            let Node { op, args, .. } = &graph.nodes[value];
            if matches!(op, Op::Lock | Op::Unlock) {
                let entry = held.iter().rposition(|&object| object == args[0]);
                match (op, entry) {
                    (Op::Lock, _) => held.push(args[0]),
                    (_, Some(entry)) => _ = held.remove(entry),
                    // It may be any of them under another name.
                    (_, None) => held.clear(),
                }
                let undoes =
                    |&place: &usize| graph.nodes[kept[place]].op != *op && graph.nodes[kept[place]].args == *args;
                if let Some(place) = open.take().filter(undoes) {
                    kept.remove(place);
                    continue;
                }
                open = (*op == Op::Unlock || entry.is_some()).then_some(kept.len());
            } else if !op.is_pure() && op.access().is_none() {
                open = None;
            }
            kept.push(value);
        }
        block.nodes = kept;
    }
}
