//! The compiler: bytecode and a profile in, machine code and its tables out.
//!
//! It has an SSA form of its own above Cranelift's, in which the work that needs to know Java is done. [`Compiler`]
//! lists the passes. Everything that it learns of the running program comes through [`Vm`].

#![forbid(unsafe_code)]

mod arch;
mod bits;
mod build;
mod intrinsic;
mod ir;
mod lower;
mod opt;
mod pipeline;
pub mod profile;
pub mod runtime;
pub mod tables;
pub mod vm;

pub use arch::Processor;
pub use intrinsic::Intrinsic;
pub use pipeline::{Bailout, Budget, CFunction, Compiled, Compiler, LoopEntry, NativeCall, Request};
pub use vm::Vm;
