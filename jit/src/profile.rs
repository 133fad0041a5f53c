//! What quick code counts for the full compiler: branches taken, and the classes of receivers.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use carafe_classfile::Kind;
use carafe_classfile::bytecode::{Instruction, InvokeKind, instructions};

use crate::vm::{ClassId, Vm};

/// The cell that counts invocations.
pub(crate) const INVOCATIONS: u32 = 0;
/// The cell that counts the exceptions that reached the method's handlers.
pub(crate) const EXCEPTIONS: u32 = 1;
/// How many classes a site tells apart. Each has a cell for itself and one for its count.
pub(crate) const TYPE_ROWS: u32 = 3;
/// Among a site's cells: the count of the other classes, and that of nulls.
pub(crate) const OTHER_TYPES: u32 = TYPE_ROWS * 2;
pub(crate) const NULLS: u32 = OTHER_TYPES + 1;

/// Where each instruction's counters lie among a method's cells.
#[derive(Debug)]
pub struct Shape {
    /// Bytecode index, first cell, and whether the cells hold classes.
    sites: Vec<(u16, u32, bool)>,
    cells: u32,
}

impl Shape {
    pub fn of(code: &[u8]) -> Shape {
        use Instruction::*;
        let mut shape = Shape { sites: Vec::new(), cells: EXCEPTIONS + 1 };
        for (bci, instruction) in instructions(code).flatten() {
            let (cells, typed) = match instruction {
                If(..) | IfCompare(..) | IfNull(..) | IfSame(..) => (2, false),
                Switch(switch) => (switch.cases().len() as u32 + 1, false),
                Invoke(InvokeKind::Virtual | InvokeKind::Interface, _)
                | CheckCast(_)
                | InstanceOf(_)
                | ArrayStore(Kind::Reference) => (NULLS + 1, true),
                _ => continue,
            };
            shape.sites.push((bci as u16, shape.cells, typed));
            shape.cells += cells;
        }
        shape
    }

    pub(crate) fn has_sites(&self) -> bool {
        !self.sites.is_empty()
    }

    pub(crate) fn has_branches(&self) -> bool {
        self.sites.iter().any(|site| !site.2)
    }

    /// How many cells the method needs.
    pub fn cells(&self) -> usize {
        self.cells as usize
    }

    /// The cells that hold a class, or zero. The cell after each holds its count.
    pub fn class_cells(&self) -> impl Iterator<Item = usize> {
        let typed = self.sites.iter().filter(|site| site.2);
        typed.flat_map(|site| (0..TYPE_ROWS).map(move |row| (site.1 + row * 2) as usize))
    }

    /// The cell that counts the classes without a row, at the site of the class cell `cell`.
    pub fn overflow_cell(&self, cell: usize) -> usize {
        let site = self.sites.partition_point(|site| site.1 as usize <= cell) - 1;
        (self.sites[site].1 + OTHER_TYPES) as usize
    }
}

/// The counters of one method. Code updates them without synchronisation, so they are approximate.
#[derive(Debug)]
pub struct Profile {
    pub shape: Shape,
    /// They lie below 2 GiB.
    pub cells: &'static [AtomicU32],
}

/// The classes seen at one site.
#[derive(Debug, Default)]
pub(crate) struct Types {
    /// The most frequent first.
    pub rows: Vec<(ClassId, u32)>,
    pub others: u32,
    pub nulls: u32,
}

impl Types {
    pub fn total(&self) -> f32 {
        self.rows.iter().map(|row| row.1 as f32).sum::<f32>() + self.others as f32
    }

    /// The one class that was seen.
    pub fn only(&self) -> Option<ClassId> {
        (self.rows.len() == 1 && self.others == 0).then(|| self.rows[0].0)
    }
}

impl Profile {
    pub fn invocations(&self) -> u32 {
        self.count(INVOCATIONS)
    }

    pub(crate) fn count(&self, cell: u32) -> u32 {
        self.cells[cell as usize].load(Relaxed)
    }

    pub(crate) fn address(&self, cell: u32) -> u32 {
        self.cells[cell as usize].as_ptr() as usize as u32
    }

    /// The first cell of the instruction at `bci`.
    pub(crate) fn site(&self, bci: u16) -> Option<u32> {
        let sites = &self.shape.sites;
        sites.binary_search_by_key(&bci, |site| site.0).ok().map(|index| sites[index].1)
    }

    pub(crate) fn types(&self, vm: &dyn Vm, bci: u16) -> Option<Types> {
        let first = self.site(bci)?;
        let row = |cell: u32| Some((vm.profiled_class(&self.cells[cell as usize])?, self.count(cell + 1)));
        let mut rows: Vec<_> = (0..TYPE_ROWS).filter_map(|index| row(first + index * 2)).collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.1));
        Some(Types { rows, others: self.count(first + OTHER_TYPES), nulls: self.count(first + NULLS) })
    }
}
