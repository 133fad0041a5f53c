//! The passes. Each leaves the graph for [`clean`] to tidy.

mod boxes;
mod clean;
mod escape;
mod frequencies;
mod locks;
mod loops;
mod numbering;
mod selects;
mod sinking;
mod verify;

pub use boxes::expand_boxes;
pub use clean::{clean, finish};
pub use escape::remove_allocations;
pub use frequencies::estimate_frequencies;
pub use locks::coarsen_locks;
pub use loops::{hoist, remove_idle_loops, unroll};
pub use numbering::number_values;
pub use selects::convert_branches;
pub use sinking::sink;
pub use verify::verify;

use cranelift_entity::SecondaryMap;

use crate::ir::{Graph, Value};

/// Values that are to be replaced by others.
#[derive(Default)]
struct Aliases {
    targets: SecondaryMap<Value, Value>,
    any: bool,
}

impl Aliases {
    fn set(&mut self, value: Value, target: Value) {
        self.targets[value] = target;
        self.any = true;
    }

    fn resolve(&self, mut value: Value) -> Value {
        while self.targets[value] != Value::NONE {
            value = self.targets[value];
        }
        value
    }

    fn resolve_operands(&self, graph: &mut Graph, value: Value) {
        graph[value].args.iter_mut().for_each(|arg| *arg = self.resolve(*arg));
    }

    /// The one value that a phi has, if it has no other but itself.
    fn sole_operand(&self, graph: &Graph, phi: Value) -> Option<Value> {
        let mut operands = graph[phi].args.iter().map(|&arg| self.resolve(arg)).filter(|&arg| arg != phi);
        operands.next().filter(|&first| operands.all(|other| other == first))
    }

    /// Makes the replacements throughout the graph.
    fn apply(&self, graph: &mut Graph) {
        if self.any {
            let operands = graph.nodes.values_mut().flat_map(|node| &mut node.args);
            let variables = graph.states.values_mut().flat_map(|state| &mut state.values);
            operands.chain(variables).for_each(|value| *value = self.resolve(*value));
        }
    }
}
