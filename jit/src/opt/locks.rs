//! Lock coarsening: a monitor that is left and at once entered again is kept.

use crate::ir::{Graph, Op, Value};

pub fn coarsen_locks(graph: &mut Graph) {
    for block in graph.blocks.values_mut() {
        let (mut kept, mut released) = (Vec::<Value>::with_capacity(block.nodes.len()), None);
        for &value in &block.nodes {
            let node = &graph.nodes[value];
            match (node.op, released) {
                (Op::Lock, Some(place)) if graph.nodes[kept[place]].args == node.args => {
                    kept.remove(place);
                    released = None;
                    continue;
                }
                (Op::Unlock, _) => released = Some(kept.len()),
                // Nothing between the two may leave or throw, since that would find the monitor held.
                (op, _) if op.is_pure() || op.access().is_some() => {}
                _ => released = None,
            }
            kept.push(value);
        }
        block.nodes = kept;
    }
}
