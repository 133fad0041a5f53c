//! The C calling convention of each processor.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub use aarch64::*;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

/// How many floating-point arguments travel in registers.
pub const FLOAT_ARGUMENTS: usize = 8;

/// The registers that take part in a call, by their hardware numbers.
#[derive(Default)]
#[repr(C)]
pub struct Registers {
    pub integers: [u64; 10],
    /// The low halves of the vector registers.
    pub floats: [u64; FLOAT_ARGUMENTS],
}
