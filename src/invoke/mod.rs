//! Method handles, `invokedynamic` and dynamic constants.
//!
//! The class library does most of the work, by spinning bytecode. The VM resolves the members that it names
//! ([`member_name`]), asks it to link call sites and constants ([`linking`]), and carries out the few
//! signature-polymorphic methods from which all others are built ([`intrinsics`]). The commonest call sites are
//! linked without the library ([`spin`]).

mod intrinsics;
mod linking;
pub mod member_name;
mod spin;
mod types;

pub(crate) use intrinsics::{Dispatched, dispatch, handle_target, intrinsic};
pub use linking::{link_call_site, link_constant, link_polymorphic};
pub use member_name::method_flags;
pub use spin::{accessor, is_entry};
