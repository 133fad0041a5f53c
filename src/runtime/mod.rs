//! What the interpreter, compiled code and natives share: handles, objects, strings, exceptions, calls and frames.

mod calls;
pub mod crash;
pub mod exceptions;
pub mod frames;
mod handles;
pub mod known;
pub mod locale;
pub mod mirrors;
pub mod objects;
pub mod stage;
pub mod strings;
mod value;

pub use calls::{call, call_static, call_virtual, construct};
pub use crash::fatal;
pub use exceptions::{Result, Thrown};
pub use handles::{Handles, Local};
pub use value::Value;
