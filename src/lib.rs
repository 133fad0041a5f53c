//! The carafe virtual machine.

pub mod launcher;
pub mod log;
