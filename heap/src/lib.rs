//! Object layout, allocation, barriers and the collector.

pub mod map;
pub mod object;

pub use object::{Ref, Shape, ShapeKind};
