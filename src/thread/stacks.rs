//! The sizes and memory of a thread's two stacks.

use std::io;

use memmap2::{MmapMut, MmapOptions};

use crate::runtime::frames::Stack;
use crate::vm::vm;

/// What each stack has beyond its limit for making a `StackOverflowError`.
pub const STACK_RESERVE: usize = 96 << 10;
/// What the interpreter's stack has beyond its limit for the frames of compiled code that leaves. They have begun, so
/// their handlers must get to run.
pub const EXIT_ROOM: usize = 256 << 10;
/// What the native stack has beyond the reserve, for the runtime and for native code, which check no limit.
const NATIVE_SLACK: usize = 160 << 10;
const DEFAULT_SIZE: usize = 1 << 20;
const SMALLEST_SIZE: usize = 128 << 10;
const LARGEST_SIZE: usize = 1 << 30;

/// A stack size as Java programs give it. Each of the two stacks is bigger, so that what fits on HotSpot fits here.
#[derive(Clone, Copy)]
pub struct StackSize(usize);

impl StackSize {
    /// `wanted` bytes; if that is not positive, what `-Xss` says.
    pub fn new(wanted: i64) -> StackSize {
        let given = if wanted > 0 { Some(wanted as u64) } else { vm().options.heap.stack.filter(|&size| size > 0) };
        let size = given.map_or(DEFAULT_SIZE, |size| size as usize);
        StackSize(size.clamp(SMALLEST_SIZE, LARGEST_SIZE).next_multiple_of(64 << 10))
    }

    /// The bytes of the native stack.
    pub fn native(self) -> usize {
        self.0 * 2 + STACK_RESERVE + NATIVE_SLACK
    }

    /// The bytes of the interpreter's stack.
    pub fn interpreter(self) -> usize {
        self.0 * 2 + EXIT_ROOM + STACK_RESERVE + (32 << 10)
    }

    /// Maps an interpreter's stack.
    pub fn map(self) -> io::Result<MmapMut> {
        MmapOptions::new().len(self.interpreter()).stack().no_reserve_swap().map_anon()
    }
}

/// The interpreter's stack in `size` bytes from `base`.
pub fn interpreter_stack(base: usize, size: usize) -> Stack {
    Stack { top: base, limit: base + size - EXIT_ROOM - STACK_RESERVE - Stack::SLACK, base }
}

/// The limit of a native stack whose lowest address is `bottom`.
pub fn native_limit(bottom: usize) -> usize {
    bottom + NATIVE_SLACK + STACK_RESERVE
}

/// An address near the top of the caller's frame.
#[inline(always)]
pub fn here() -> usize {
    let marker = 0_u8;
    std::hint::black_box(&raw const marker) as usize
}

/// How far the process's first stack may certainly grow. Up to a quarter of it holds arguments and the environment.
pub fn primordial_room() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is valid for the call.
    unsafe { libc::getrlimit(libc::RLIMIT_STACK, &raw mut limit) };
    limit.rlim_cur.min(64 << 20) as usize / 4 * 3
}

/// The limit for the current system thread, whose stack someone else has made and which may be small.
pub fn foreign_limit() -> usize {
    let (mut bottom, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are initialised by the first call, and destroyed after their only use.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &raw mut attributes) == 0 {
            libc::pthread_attr_getstack(&raw const attributes, &raw mut bottom, &raw mut size);
            libc::pthread_attr_destroy(&raw mut attributes);
        }
    }
    let bottom = (bottom as usize).max(here().saturating_sub(StackSize::new(0).native()));
    native_limit(bottom).min(bottom + (here() - bottom) / 2)
}
