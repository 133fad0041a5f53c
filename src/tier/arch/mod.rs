//! Entering compiled code, leaving it by an exception, and turning a fault into a call.
//!
//! On both processors a frame pointer points at the caller's, and the return address follows that.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod machine;

pub use machine::{enter, flush, land, program_counter, redirect, relay, synchronize};

use crate::thread::Thread;

/// What a fault in compiled code goes on with, given the frame pointer and the faulting address of code.
pub type FaultHandler = extern "C" fn(&mut Thread, usize, usize) -> !;

/// The type of [`relay`].
pub type Relay = extern "C" fn(&mut &mut dyn FnMut(), extern "C" fn(&mut &mut dyn FnMut()));

/// How many bytes a copy of [`relay`] takes.
pub const RELAY_SIZE: usize = 32;
