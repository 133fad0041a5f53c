//! Choosing code by what the processor has.

#[cfg(target_arch = "x86_64")]
pub mod x86_64;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// How wide the processor's vectors are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Level {
    /// What every processor of the architecture has.
    Baseline = 1,
    /// x86-64-v3.
    Avx2,
    /// AVX-512 with masks for bytes, on the processors that it doesn't slow down.
    Avx512,
}

/// Zero until the first routine asks, so a run that calls none never examines the processor.
static LEVEL: AtomicU8 = AtomicU8::new(0);

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn has(level: Level) -> bool {
    let known = LEVEL.load(Relaxed);
    known >= level as u8 || known == 0 && limit_level(Level::Avx512) >= level
}

/// Has the routines use no more than `greatest`, and tells what they will use.
#[cold]
pub fn limit_level(greatest: Level) -> Level {
    #[cfg(target_arch = "x86_64")]
    let level = x86_64::level().min(greatest);
    #[cfg(not(target_arch = "x86_64"))]
    let level = Level::Baseline.min(greatest);
    LEVEL.store(level as u8, Relaxed);
    level
}

/// Returns the result of a function of [`x86_64`], if the processor can run it. Its masks spare it the branches on
/// length, which short strings keep mispredicting.
macro_rules! masked {
    ($function:ident($($argument:expr),*)) => {
        #[cfg(target_arch = "x86_64")]
        if $crate::arch::has($crate::Level::Avx512) {
            // SAFETY: the processor has the instructions.
            return unsafe { $crate::arch::x86_64::$function($($argument),*) };
        }
    };
}

/// Evaluates an expression as compiled for the widest vectors that the processor has. What it calls must be inlined.
macro_rules! widest {
    ($work:expr) => {
        $crate::arch::widest(
            #[inline(always)]
            || $work,
        )
    };
}

#[inline(always)]
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if has(Level::Avx2) {
        // SAFETY: the processor has the instructions.
        return unsafe { if has(Level::Avx512) { x86_64::with_avx512(work) } else { x86_64::with_avx2(work) } };
    }
    apart(work)
}

/// Keeps `work` out of a caller that mostly takes another way, and so need not save registers.
#[inline(never)]
pub fn apart<T>(work: impl FnOnce() -> T) -> T {
    work()
}
