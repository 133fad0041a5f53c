//! Basic blocks.

use smallvec::SmallVec;

use super::Body;
use crate::bytecode::{CodeError, Instruction, decode};

/// The instructions in `start..end`. Control enters only at the first, and the same handlers cover them all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub start: u32,
    pub end: u32,
    /// The index of the last instruction.
    pub last: u32,
    /// The blocks that may run next, each once, in bytecode order. After `ret`, every block that follows a `jsr`.
    pub successors: SmallVec<u32, 4>,
    /// The blocks of the handlers that cover this one, each once, in bytecode order.
    pub handlers: SmallVec<u32, 4>,
}

impl Block {
    /// Its instructions, each with its index and that of the next. `code` is what the graph was made from.
    pub fn instructions<'a>(&self, code: &'a [u8]) -> impl Iterator<Item = (u32, Instruction<'a>, u32)> + use<'a> {
        let (mut next, end) = (self.start, self.end);
        std::iter::from_fn(move || {
            let bci = Some(next).filter(|&bci| bci < end)?;
            let instruction;
            (instruction, next) = decode(code, bci).ok()?;
            Some((bci, instruction, next))
        })
    }
}

/// A method's blocks in bytecode order, dead ones included.
#[derive(Clone, Debug)]
pub struct Graph {
    pub blocks: Vec<Block>,
    /// Whether the method has a `jsr` or `ret`.
    pub has_subroutines: bool,
}

const INSTRUCTION: u8 = 1;
const LEADER: u8 = 2;

impl Graph {
    pub fn new(body: &Body<'_>) -> Result<Graph, CodeError> {
        let length = body.code.len() as u32;
        let mut marks = vec![0; body.code.len() + 1];
        let (mut bci, mut return_points, mut has_subroutines) = (0, Vec::new(), false);
        while bci < length {
            let (instruction, next) = decode(body.code, bci)?;
            marks[bci as usize] |= INSTRUCTION;
            let mut ends_block = !instruction.falls_through();
            instruction.targets().for_each(|target| {
                marks[target as usize] |= LEADER;
                ends_block = true;
            });
            marks[next as usize] |= if ends_block { LEADER } else { 0 };
            has_subroutines |= matches!(instruction, Instruction::Jsr(_) | Instruction::Ret(_));
            if matches!(instruction, Instruction::Jsr(_)) && next < length {
                return_points.push(next);
            }
            bci = next;
        }
        marks[body.code.len()] = INSTRUCTION | LEADER;
        for edge in body.handlers.iter().flat_map(|handler| [handler.start, handler.end, handler.handler]) {
            let outside = CodeError { bci: edge.into(), reason: "Illegal exception table range" };
            *marks.get_mut(usize::from(edge)).ok_or(outside)? |= LEADER;
        }

        let mut graph = Graph { blocks: split(&marks)?, has_subroutines };
        for index in 0..graph.blocks.len() {
            let Block { start, end, last, .. } = graph.blocks[index];
            let instruction = decode(body.code, last)?.0;
            let next = (instruction.falls_through() && end < length).then_some(end);
            let returns = if let Instruction::Ret(_) = instruction { &return_points[..] } else { &[] };
            let successors = graph.blocks_at(instruction.targets().chain(next).chain(returns.iter().copied()));
            let covering = body.handlers.iter().filter(|handler| handler.covers(start));
            graph.blocks[index].handlers = graph.blocks_at(covering.map(|handler| handler.handler.into()));
            graph.blocks[index].successors = successors;
        }
        Ok(graph)
    }

    /// The index of the block that holds the instruction at `bci`.
    pub fn block_at(&self, bci: u32) -> usize {
        self.blocks.partition_point(|block| block.start <= bci).saturating_sub(1)
    }

    fn blocks_at(&self, bcis: impl Iterator<Item = u32>) -> SmallVec<u32, 4> {
        let mut blocks: SmallVec<u32, 4> = bcis.map(|bci| self.block_at(bci) as u32).collect();
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    }
}

fn split(marks: &[u8]) -> Result<Vec<Block>, CodeError> {
    let (mut blocks, mut start, mut last) = (Vec::new(), 0, 0);
    for (bci, &mark) in (0..).zip(marks).skip(1) {
        if mark == LEADER {
            return Err(CodeError { bci, reason: "Illegal target of jump or branch" });
        }
        if mark & LEADER != 0 {
            blocks.push(Block { start, end: bci, last, successors: SmallVec::new(), handlers: SmallVec::new() });
            start = bci;
        }
        if mark & INSTRUCTION != 0 {
            last = bci;
        }
    }
    if blocks.is_empty() { Err(CodeError { bci: 0, reason: super::FALLS_OFF }) } else { Ok(blocks) }
}
