//! The carafe virtual machine. `docs/architecture.md` says which modules may import which.

pub mod agents;
pub mod archive;
pub mod boot;
pub mod class;
pub mod clock;
pub mod gc;
pub mod interp;
pub mod invoke;
pub mod jni;
pub mod launcher;
pub mod log;
pub mod machine;
pub mod meta;
pub mod natives;
pub mod options;
pub mod phases;
pub mod reflect;
pub mod runtime;
pub mod thread;
pub mod tier;
pub mod trace;
pub mod vm;
