//! Loading, linking and initialising classes (JVMS 5).

mod access;
mod arrays;
mod build;
mod define;
mod dispatch;
mod init;
mod layout;
mod load;
pub mod loaders;
pub mod lookup;
pub mod places;
pub mod resolve;

pub use access::{can_access_class, can_access_member, nest_host};
pub use arrays::{array_of, define_primitive};
pub use define::{Definition, Hidden, define};
pub use init::{initialize, link, must_initialize_first, run_initializer};
pub use load::{Missing, find_boot, find_loaded, image, load, load_descriptor, load_or};
pub use lookup::select;
