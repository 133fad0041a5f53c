//! Which local variables may be read before they are next written.

use std::iter::repeat_n;

use smallvec::SmallVec;

use super::{Block, Body, Graph};
use crate::bytecode::Instruction;

/// A set of local variables. A long or double is known by its first slot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalSet(SmallVec<u64, 2>);

impl LocalSet {
    fn empty(max_locals: u16) -> LocalSet {
        LocalSet(repeat_n(0, usize::from(max_locals).div_ceil(64)).collect())
    }

    #[inline]
    pub fn contains(&self, local: usize) -> bool {
        self.0.get(local / 64).is_some_and(|word| word >> (local % 64) & 1 != 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..64 * self.0.len()).filter(|&local| self.contains(local))
    }

    fn set(&mut self, local: usize, value: bool) {
        if let Some(word) = self.0.get_mut(local / 64) {
            *word = *word & !(1 << (local % 64)) | u64::from(value) << (local % 64);
        }
    }

    fn add_all(&mut self, other: &LocalSet) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }
}

/// The locals that a run of instructions reads before writing, and those that it writes.
struct Uses {
    read: LocalSet,
    written: LocalSet,
}

impl Uses {
    fn of(body: &Body<'_>, block: &Block, from: u32) -> Uses {
        let (mut read, mut written) = (LocalSet::empty(body.max_locals), LocalSet::empty(body.max_locals));
        for (_, instruction, _) in block.instructions(body.code).skip_while(|&(bci, ..)| bci < from) {
            match instruction {
                Instruction::Load(_, local) | Instruction::Increment(local, _) | Instruction::Ret(local)
                    if !written.contains(local.into()) =>
                {
                    read.set(local.into(), true)
                }
                Instruction::Store(kind, local) => {
                    (0..kind.slots().into()).for_each(|half| written.set(usize::from(local) + half, true))
                }
                _ => {}
            }
        }
        Uses { read, written }
    }
}

/// The live locals at the start of each block. What a handler reads is live throughout the blocks that it covers.
#[derive(Clone, Debug)]
pub struct Liveness {
    entries: Vec<LocalSet>,
}

impl Liveness {
    pub fn new(body: &Body<'_>, graph: &Graph) -> Liveness {
        let uses: Vec<Uses> = graph.blocks.iter().map(|block| Uses::of(body, block, block.start)).collect();
        let mut liveness = Liveness { entries: uses.iter().map(|uses| uses.read.clone()).collect() };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (index, block) in graph.blocks.iter().enumerate().rev() {
                let live = liveness.before(body, block, &uses[index]);
                changed |= live != liveness.entries[index];
                liveness.entries[index] = live;
            }
        }
        liveness
    }

    fn before(&self, body: &Body<'_>, block: &Block, uses: &Uses) -> LocalSet {
        let mut live = LocalSet::empty(body.max_locals);
        block.successors.iter().for_each(|&next| live.add_all(&self.entries[next as usize]));
        live.0.iter_mut().zip(&uses.written.0).for_each(|(word, written)| *word &= !written);
        block.handlers.iter().for_each(|&handler| live.add_all(&self.entries[handler as usize]));
        live.add_all(&uses.read);
        live
    }

    /// The live locals at the start of the block with this index.
    pub fn on_entry(&self, block: usize) -> &LocalSet {
        &self.entries[block]
    }

    /// The live locals before the instruction at `bci`.
    pub fn at(&self, body: &Body<'_>, graph: &Graph, bci: u32) -> LocalSet {
        let block = &graph.blocks[graph.block_at(bci)];
        self.before(body, block, &Uses::of(body, block, bci))
    }
}
