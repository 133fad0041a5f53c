//! The order of blocks, their dominators and their loops.

use cranelift_entity::SecondaryMap;

use super::{Block, Graph};

/// A natural loop.
#[derive(Debug)]
pub struct Loop {
    pub header: Block,
    /// Those of inner loops included, in reverse postorder.
    pub blocks: Vec<Block>,
    pub parent: Option<usize>,
    pub is_innermost: bool,
}

/// The structure of a graph's reachable blocks.
pub struct Cfg {
    /// In reverse postorder.
    pub order: Vec<Block>,
    /// Outer loops come before inner ones.
    pub loops: Vec<Loop>,
    /// Some cycle has more than one entry.
    pub is_irreducible: bool,
    rank: SecondaryMap<Block, u32>,
    dominator: SecondaryMap<Block, Block>,
    /// The numbers of the blocks that it dominates, in a preorder of the dominator tree.
    dominated: SecondaryMap<Block, (u32, u32)>,
    innermost: SecondaryMap<Block, Option<u32>>,
}

impl Cfg {
    pub fn of(graph: &Graph) -> Cfg {
        let mut cfg = Cfg {
            order: reverse_postorder(graph),
            loops: Vec::new(),
            is_irreducible: false,
            rank: SecondaryMap::with_default(u32::MAX),
            dominator: SecondaryMap::with_default(Block::ENTRY),
            dominated: SecondaryMap::new(),
            innermost: SecondaryMap::new(),
        };
        for (rank, &block) in cfg.order.iter().enumerate() {
            cfg.rank[block] = rank as u32;
        }
        cfg.find_dominators(graph);
        cfg.number_dominator_tree();
        cfg.find_loops(graph);
        cfg
    }

    fn find_dominators(&mut self, graph: &Graph) {
        for pass in 0.. {
            let mut changed = false;
            for index in 1..self.order.len() {
                let block = self.order[index];
                let known = |pred: &Block| self.rank[*pred] < if pass == 0 { index as u32 } else { u32::MAX };
                let preds = graph[block].preds.iter().copied().filter(known);
                let dominator = preds.reduce(|a, b| self.common_dominator(a, b)).unwrap_or(Block::ENTRY);
                changed |= std::mem::replace(&mut self.dominator[block], dominator) != dominator;
            }
            if !changed && pass > 0 {
                break;
            }
        }
    }

    fn number_dominator_tree(&mut self) {
        let mut sizes = SecondaryMap::<Block, u32>::with_default(1);
        for &block in self.order[1..].iter().rev() {
            let size = sizes[block];
            sizes[self.dominator[block]] += size;
        }
        self.dominated[Block::ENTRY] = (0, 1);
        for &block in &self.order[1..] {
            let first = self.dominated[self.dominator[block]].1;
            self.dominated[self.dominator[block]].1 += sizes[block];
            self.dominated[block] = (first, first + 1);
        }
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            if self.rank[a] > self.rank[b] { a = self.dominator[a] } else { b = self.dominator[b] }
        }
        a
    }

    fn find_loops(&mut self, graph: &Graph) {
        for index in 0..self.order.len() {
            let header = self.order[index];
            let mut work: Vec<Block> = self.back_edges(graph, header).collect();
            if work.is_empty() {
                continue;
            }
            if !work.iter().all(|&latch| self.dominates(header, latch)) {
                self.is_irreducible = true;
                continue;
            }
            self.is_irreducible |= graph[header].preds.len() > work.len() + 1;
            let number = Some(self.loops.len() as u32);
            let parent = std::mem::replace(&mut self.innermost[header], number).map(|parent| parent as usize);
            let mut blocks = vec![header];
            while let Some(block) = work.pop() {
                if self.is_reachable(block) && std::mem::replace(&mut self.innermost[block], number) != number {
                    blocks.push(block);
                    work.extend(&graph[block].preds);
                }
            }
            blocks.sort_by_key(|&block| self.rank[block]);
            if let Some(parent) = parent {
                self.loops[parent].is_innermost = false;
            }
            self.loops.push(Loop { header, blocks, parent, is_innermost: true });
        }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank[block] != u32::MAX
    }

    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block]
    }

    /// The immediate dominator. That of a loop's header is the one block that leads to it from outside.
    pub fn dominator(&self, block: Block) -> Block {
        self.dominator[block]
    }

    pub fn dominates(&self, a: Block, b: Block) -> bool {
        (self.dominated[a].0..self.dominated[a].1).contains(&self.dominated[b].0)
    }

    /// The predecessors that do not come before `block`.
    pub fn back_edges<'a>(&'a self, graph: &'a Graph, block: Block) -> impl Iterator<Item = Block> + 'a {
        let later = move |pred: &Block| self.is_reachable(*pred) && self.rank[*pred] >= self.rank[block];
        graph[block].preds.iter().copied().filter(later)
    }

    /// The innermost loop that holds `block`.
    pub fn loop_of(&self, block: Block) -> Option<usize> {
        self.innermost[block].map(|index| index as usize)
    }

    /// The loop that `block` is the header of.
    pub fn headed_by(&self, block: Block) -> Option<usize> {
        self.loop_of(block).filter(|&index| self.loops[index].header == block)
    }

    pub fn is_in_loop(&self, block: Block, index: usize) -> bool {
        std::iter::successors(self.loop_of(block), |&inner| self.loops[inner].parent).any(|outer| outer == index)
    }

    /// Whether `block` runs seldom, compared with its loop or the method.
    pub fn is_cold(&self, graph: &Graph, block: Block) -> bool {
        let header = self.loop_of(block).map_or(Block::ENTRY, |index| self.loops[index].header);
        graph[block].frequency < graph[header].frequency * 0.005 || graph[block].frequency < 0.0005
    }
}

/// The likeliest successor of a block comes soonest after it.
fn reverse_postorder(graph: &Graph) -> Vec<Block> {
    let mut order = Vec::with_capacity(graph.blocks.len());
    let mut seen = SecondaryMap::<Block, bool>::with_capacity(graph.blocks.len());
    let mut stack = vec![(Block::ENTRY, 0)];
    while let Some((block, visited)) = stack.pop() {
        let succs = &graph[block].succs;
        if visited == succs.len() {
            order.push(block);
            continue;
        }
        stack.push((block, visited + 1));
        let swapped = succs.len() == 2 && graph[succs[0]].frequency >= graph[succs[1]].frequency;
        let next = succs[if swapped { 1 - visited } else { visited }];
        if !std::mem::replace(&mut seen[next], true) {
            stack.push((next, 0));
        }
    }
    order.reverse();
    order
}
