//! Loading, linking and initialising classes (JVMS 5).

pub mod access;
mod arrays;
pub mod boot_path;
mod build;
mod claims;
pub mod constraints;
mod define;
mod dispatch;
mod init;
mod layout;
mod load;
pub mod loaders;
pub mod lookup;
pub mod modules;
pub mod places;
pub mod resolve;
pub mod search;
mod verify;

pub use arrays::{array_of, define_primitive};
pub use boot_path::image;
pub use claims::{is_claimed_by, release, try_claim};
pub use define::{Definition, Hidden, define};
pub use init::{forget_unloaded, initialize, link, must_initialize_first, run_initializer, set_constant_values};
pub use load::{Missing, find_boot, find_loaded, find_recorded, internal_name, load, load_descriptor, load_or};
pub use lookup::select;
