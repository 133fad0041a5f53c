//! The Java Native Interface.

use crate::meta::{Method, P};
use crate::runtime::Result;
use crate::thread::Thread;
use crate::throw;

/// Finds and calls the C function of a native method, whose arguments are in `slots`, which are roots.
pub fn call(thread: &mut Thread, method: P<Method>, _slots: *const u64) -> Result<u64> {
    throw!(thread, "java/lang/UnsatisfiedLinkError", "{method}")
}
