//! What the VM can do so far, while it starts.

use std::sync::atomic::{AtomicU8, Ordering};

/// How far the start has come.
#[derive(Clone, Copy)]
pub enum Stage {
    /// `java.lang.Class` has been loaded.
    Mirrors = 1,
    /// Exceptions can be made and printed.
    Exceptions,
}

static STAGE: AtomicU8 = AtomicU8::new(0);

pub fn reach(stage: Stage) {
    STAGE.store(stage as u8, Ordering::Relaxed);
}

/// Whether a class gets its mirror as it is defined.
pub fn has_mirrors() -> bool {
    STAGE.load(Ordering::Relaxed) >= Stage::Mirrors as u8
}

/// Whether the VM can make exceptions.
pub fn can_throw() -> bool {
    STAGE.load(Ordering::Relaxed) >= Stage::Exceptions as u8
}
