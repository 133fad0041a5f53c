//! Object layout, allocation, barriers and the collector.

pub mod map;
mod memory;
pub mod mutator;
pub mod object;

pub use memory::reserve;
pub use mutator::Mutator;
pub use object::{Ref, Shape, ShapeKind};
