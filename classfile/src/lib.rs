//! Class files, descriptors, bytecode and the module image.
//!
//! Everything here borrows from the bytes that it was given, and answers bad input with an error.

#![forbid(unsafe_code)]

pub mod access;
pub mod attribute;
pub mod bytecode;
pub mod check;
mod class;
pub mod descriptor;
mod error;
pub mod flow;
pub mod image;
mod inflate;
mod pool;
mod reader;
pub mod verify;
pub mod write;

pub use attribute::{Attribute, Attributes};
pub use class::{ClassFile, Code, Field, Handler, Method, Version};
pub use descriptor::Kind;
pub use error::{Error, ErrorKind};
pub use inflate::inflate;
pub use pool::{Constant, ConstantPool, MemberRef, ReferenceKind};
