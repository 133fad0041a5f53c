//! The loops that stand in for the Java class library's hottest methods. They work on slices, and know nothing of the VM.
//!
//! Cranelift's vectors have 128 bits, and it has no instructions for ciphers or digests. These functions use what the
//! processor has, and give the same results on any.

#[macro_use]
mod arch;

pub mod arrays;
pub mod base64;
pub mod bignum;
pub mod cipher;
pub mod digest;
pub mod math;
pub mod text;

pub use arch::{Level, limit_level};
