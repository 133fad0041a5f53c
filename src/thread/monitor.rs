//! Monitors.

use carafe_heap::Ref;

use super::Thread;
use crate::runtime::Result;

/// Locks `object`, which is not null. It may collect.
pub fn enter(_thread: &mut Thread, _object: Ref) -> Result {
    Ok(())
}

/// Unlocks `object`, which is not null. Unless it throws, it doesn't collect, and leaves a pending exception alone.
pub fn exit(_thread: &mut Thread, _object: Ref) -> Result {
    Ok(())
}
