//! The interpreter.
//!
//! At a method's first call, `decode` turns its bytecode into instructions that name registers: the local variables, then
//! the operand stack's slots. An instruction with a symbolic operand starts as [`Op::Link`], and `link` rewrites it at its
//! first execution. `run` is the loop, in which a call between interpreted methods stays.

mod calls;
mod decode;
mod instr;
mod link;
mod maps;
mod resume;
mod run;

pub use calls::{call, call_in_place, call_original, call_own_native, observe_calls};
pub use instr::{Decoded, Instr, Op, bci_of};
pub use maps::{forget_unloaded, visit_roots};
pub use resume::{Resumed, newest_frame, push_frames, resume};
