//! Measuring and reporting a comparison of modes, and naming generated code for `perf`.

pub mod compare;
pub mod process;
pub mod report;
pub mod symbols;
