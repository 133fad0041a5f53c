//! What the interpreter, compiled code and natives share: handles, objects, strings, exceptions, calls and frames.

mod calls;
pub mod exceptions;
pub mod frames;
mod handles;
pub mod known;
pub mod mirrors;
pub mod objects;
pub mod strings;
mod value;

use std::fmt;
use std::ops::ControlFlow;

pub use calls::{call, call_static, call_virtual, construct};
pub use exceptions::{Result, Thrown};
pub use handles::{Handles, Local};
pub use value::Value;

use crate::thread::Thread;

/// Reports a state that the VM cannot go on from, with the Java stack, and ends the process with status 134.
#[cold]
pub fn fatal(reason: fmt::Arguments) -> ! {
    eprintln!("carafe {}: fatal error: {reason}", env!("CARGO_PKG_VERSION"));
    // Walking the stack may fail in the same way.
    static HAS_FAILED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    if let Some(thread) = Thread::try_current().filter(|_| !HAS_FAILED.swap(true, std::sync::atomic::Ordering::Relaxed))
    {
        let mut left = 64;
        frames::walk(thread, |frame| {
            eprintln!("\tat {frame}");
            left -= 1;
            if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }
    // SAFETY: ending the process is always sound.
    unsafe { libc::_exit(134) }
}
