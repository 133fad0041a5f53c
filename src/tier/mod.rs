//! Counting, compiling, and the passage between interpreted and compiled code.
//!
//! A method is interpreted, then runs as quick code that gathers a profile, then as full code. `policy` decides when,
//! `queue` compiles in the background, and `oracle` answers the compiler's questions.

mod arch;
mod archived;
mod calls;
mod commands;
mod exits;
mod faults;
mod helpers;
mod history;
mod layout;
pub mod library;
mod listing;
mod oracle;
mod policy;
pub mod profilers;
mod queue;
mod reclaim;
mod routines;
mod space;
mod unloading;
mod walk;

use std::sync::atomic::Ordering;

pub use arch::program_counter;
pub use archived::{adopt_archive, archived_sizes, compile_for_archive, export_profile, has_run, import_profile};
pub(crate) use calls::{CallShape, call_compiled};
pub use exits::Looped;
pub use layout::Linkage;
pub(crate) use policy::{count_call, count_loop, tick};
pub use reclaim::code_in_use;
pub use unloading::{forget_unloaded, visit_compiled_classes};
pub use walk::{classes_in_use, visit_roots, walk_frames};

use crate::meta::{Method, P};

/// Withdraws the assumption that these methods have no override, before any instance of the new class exists.
pub fn note_overridden(methods: &[P<Method>]) {
    for method in methods.iter().filter(|method| method.slot.overridden.load(Ordering::Relaxed) == 0) {
        method.slot.overridden.store(1, Ordering::Release);
        // Code may read this byte ahead of the receiver, which a race could then make an instance of the new class.
        arch::synchronize();
    }
}
