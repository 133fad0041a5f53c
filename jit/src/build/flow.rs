//! The order in which a method's blocks are parsed, and what its loops assign.
//!
//! The graph has a node for each basic block, and one for each distinct list of handlers, where exceptions meet.

use carafe_classfile::bytecode::Instruction;
use carafe_classfile::flow::{self, Graph, Liveness, LocalSet, Pool};
use carafe_classfile::{Handler, Kind};
use smallvec::SmallVec;

use crate::Bailout;
use crate::bits::Bits;
use crate::vm::Body;

/// Blocks and liveness do not depend on the pool.
struct NoPool;

impl Pool for NoPool {
    fn descriptor(&self, _: u16) -> Option<&[u8]> {
        None
    }

    fn constant_kind(&self, _: u16) -> Option<Kind> {
        None
    }
}

#[derive(Default)]
pub struct FlowNode {
    /// Where the block starts, or a place that the handlers cover.
    pub bci: u16,
    /// Empty for a basic block.
    pub handlers: Vec<Handler>,
    /// The node that takes a basic block's exceptions.
    pub dispatch: Option<usize>,
    /// Its place in reverse postorder.
    pub rank: usize,
    /// For a loop header, the locals that may differ from one iteration to the next.
    pub assigned: Option<Bits>,
    successors: SmallVec<usize, 4>,
}

pub struct Flow {
    pub body: Body,
    pub graph: Graph,
    pub nodes: Vec<FlowNode>,
    /// The reachable nodes in reverse postorder.
    pub order: Vec<usize>,
    /// Some cycle has more than one entry, so a header need not dominate its loop.
    pub is_irreducible: bool,
    /// In code that is entered at a loop: an empty node ahead of the loop. The loops around that one come back to this
    /// node, so that the inner loop has a header to itself.
    pub porch: Option<usize>,
    liveness: Liveness,
}

fn view(body: &Body) -> flow::Body<'_> {
    let Body { bytes, max_locals, handlers } = body;
    flow::Body { code: bytes, handlers, max_locals: *max_locals, max_stack: 0, arguments: &[], pool: &NoPool }
}

impl Flow {
    /// `entry` is the loop at which the code is entered, if it is not at its start.
    pub fn new(body: Body, entry: Option<u16>) -> Result<Flow, Bailout> {
        let graph = Graph::new(&view(&body)).map_err(|_| Bailout("its code is malformed"))?;
        if graph.has_subroutines {
            return Err(Bailout("it has subroutines"));
        }
        let liveness = Liveness::new(&view(&body), &graph);
        let (nodes, order) = Default::default();
        let mut flow = Flow { body, graph, nodes, order, is_irreducible: false, porch: None, liveness };
        flow.add_nodes();
        flow.porch = entry.map(|bci| flow.add_porch(bci));
        flow.sort(flow.entry());
        flow.find_loops();
        Ok(flow)
    }

    fn add_nodes(&mut self) {
        let mut dispatches: Vec<FlowNode> = Vec::new();
        for block in &self.graph.blocks {
            let bci = block.start as u16;
            let covering = self.body.handlers.iter().filter(|handler| handler.covers(block.start));
            let handlers: Vec<Handler> = covering.map(|&handler| Handler { start: 0, end: 0, ..handler }).collect();
            let dispatch = (!handlers.is_empty()).then(|| {
                let index = dispatches.iter().position(|node| node.handlers == handlers).unwrap_or_else(|| {
                    let successors = block.handlers.iter().map(|&index| index as usize).collect();
                    dispatches.push(FlowNode { bci, handlers, successors, ..FlowNode::default() });
                    dispatches.len() - 1
                });
                self.graph.blocks.len() + index
            });
            let successors = block.successors.iter().map(|&index| index as usize).chain(dispatch).collect();
            self.nodes.push(FlowNode { bci, dispatch, successors, ..FlowNode::default() });
        }
        self.nodes.append(&mut dispatches);
    }

    fn add_porch(&mut self, bci: u16) -> usize {
        let (header, porch) = (self.node_at(bci.into()), self.nodes.len());
        let earlier = self.nodes[..header].iter_mut().flat_map(|node| &mut node.successors);
        earlier.filter(|next| **next == header).for_each(|next| *next = porch);
        self.nodes.push(FlowNode { bci, successors: [header].into_iter().collect(), ..FlowNode::default() });
        porch
    }

    /// The first node.
    pub fn entry(&self) -> usize {
        self.porch.unwrap_or(0)
    }

    /// The node that a jump from the node `from` to `bci` leads to.
    pub fn target(&self, from: usize, bci: u32) -> usize {
        let node = self.node_at(bci);
        self.porch.filter(|&porch| self.nodes[porch].successors[0] == node && from < node).unwrap_or(node)
    }

    fn sort(&mut self, entry: usize) {
        let mut seen = Bits::new(self.nodes.len());
        seen.insert(entry);
        let mut stack = vec![(entry, self.nodes[entry].successors.len())];
        while let Some((node, left)) = stack.pop() {
            if left == 0 {
                self.order.push(node);
                continue;
            }
            stack.push((node, left - 1));
            let next = self.nodes[node].successors[left - 1];
            if seen.insert(next) {
                stack.push((next, self.nodes[next].successors.len()));
            }
        }
        self.order.reverse();
        self.order.iter().enumerate().for_each(|(rank, &node)| self.nodes[node].rank = rank);
    }

    fn find_loops(&mut self) {
        let edges =
            || self.order.iter().flat_map(|&from| self.nodes[from].successors.iter().map(move |&to| (from, to)));
        let back: Vec<_> = edges().filter(|&(from, to)| self.nodes[to].rank <= self.nodes[from].rank).collect();
        if back.is_empty() {
            return;
        }
        let mut preds = vec![SmallVec::<usize, 4>::new(); self.nodes.len()];
        edges().for_each(|(from, to)| preds[to].push(from));
        let locals = usize::from(self.body.max_locals) + 1;
        for &(latch, header) in &back {
            let mut assigned = self.nodes[header].assigned.take().unwrap_or_else(|| Bits::new(locals + 1));
            let (mut seen, mut work) = (Bits::new(self.nodes.len()), vec![latch, header]);
            while let Some(node) = work.pop() {
                if self.nodes[node].rank < self.nodes[header].rank {
                    self.is_irreducible = true;
                } else if seen.insert(node) {
                    self.add_assigned(node, &mut assigned);
                    work.extend(preds[node].iter().filter(|_| node != header));
                }
            }
            self.nodes[header].assigned = Some(assigned);
        }
    }

    fn add_assigned(&self, node: usize, assigned: &mut Bits) {
        for (_, instruction, _) in
            self.graph.blocks.get(node).iter().flat_map(|block| block.instructions(self.body.bytes))
        {
            if let Instruction::Store(_, local) | Instruction::Increment(local, _) = instruction {
                assigned.insert(local.into());
            }
        }
    }

    /// Whether any instruction of the method assigns `local`.
    pub fn assigns(&self, local: usize) -> bool {
        let mut assigned = Bits::new(usize::from(self.body.max_locals) + 1);
        (0..self.graph.blocks.len()).for_each(|node| self.add_assigned(node, &mut assigned));
        assigned.contains(local)
    }

    /// How many monitors the method's own instructions hold on entering the block `target`, if they are balanced.
    pub fn locks_at(&self, target: usize) -> u16 {
        let (mut seen, mut work) = (Bits::new(self.nodes.len()), vec![(0, 0_u16)]);
        while let Some((index, locks)) = work.pop() {
            if index == target {
                return locks;
            }
            if seen.insert(index) {
                let block = &self.graph.blocks[index];
                let after =
                    block.instructions(self.body.bytes).fold(locks, |locks, (_, instruction, _)| match instruction {
                        Instruction::MonitorEnter => locks + 1,
                        Instruction::MonitorExit => locks.saturating_sub(1),
                        _ => locks,
                    });
                work.extend(block.handlers.iter().map(|&handler| (handler as usize, locks)));
                work.extend(block.successors.iter().map(|&next| (next as usize, after)));
            }
        }
        0
    }

    pub fn node_at(&self, bci: u32) -> usize {
        self.graph.block_at(bci)
    }

    /// Whether `local` may be read after entering `node`. The slot after the last local always counts as live.
    pub fn is_live(&self, node: usize, local: usize) -> bool {
        let live = |&block: &usize| self.liveness.on_entry(block).contains(local);
        local == self.body.max_locals.into()
            || if node < self.graph.blocks.len() { live(&node) } else { self.nodes[node].successors.iter().any(live) }
    }

    pub fn live_at(&self, bci: u16) -> LocalSet {
        self.liveness.at(&view(&self.body), &self.graph, bci.into())
    }
}
