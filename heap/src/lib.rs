//! Object layout, allocation, barriers and the collector.
//!
//! The heap is a set of regions. Threads allocate in the *nursery*, whose survivors are copied out; what keeps
//! surviving is promoted to the *old generation*. That is marked, beside the program if it is large, and then swept or
//! compacted. The crate knows objects by their [`Shape`], and the rest of the VM through [`Roots`].

mod bitmap;
mod compact;
mod concurrent;
mod heap;
pub mod map;
mod mark;
mod memory;
pub mod mutator;
mod nursery;
pub mod object;
mod pause;
mod policy;
mod references;
mod regions;
mod roots;
mod scan;
mod sweep;
mod verify;
mod walk;
mod work;

pub use heap::{Collection, CollectionKind, Config, Goal, Heap, Usage};
pub use memory::reserve;
pub use mutator::Mutator;
pub use object::{Ref, Shape, ShapeKind};
pub use policy::Limits;
pub use regions::is_young;
pub use roots::{Reached, Roots, Scope, Visit};
