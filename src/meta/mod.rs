//! Metadata: `#[repr(C)]` data in arenas at fixed addresses.
//!
//! Nothing here holds a Rust pointer or owns memory, so an archived class and a freshly loaded one are the same type,
//! and an archive is a copy of the spans. What a run writes lives in the `STATE` and `ROOTS` spans, apart from the rest.

mod arena;
mod class;
mod globals;
mod loader;
mod member;
mod pointer;
mod pool;
mod recycled;
mod symbol;
mod table;

pub use arena::{Arena, Space};
pub use class::{Class, ClassFlags, ClassState, DISPLAY_DEPTH, InitState, InterfaceEntry};
pub use globals::{Globals, globals};
pub use loader::{Constraint, Declaration, Loader, LoaderKind, Module, ModuleSet, Package};
pub use member::{Access, Code, EntrySlot, Field, FieldFlags, Handler, Link, Method, MethodFlags, Polymorphic};
pub use pointer::{AtomicP, P, Root, Slice};
pub use pool::{Constant, MemberRef, Pool};
pub use recycled::Pieces;
pub use symbol::{Attributes, Sym, name_hash, signature_hash};
pub use table::Table;
