//! Method handles, `invokedynamic` and dynamic constants.

use crate::meta::{Class, EntrySlot, Link, Method, P, Polymorphic};
use crate::runtime::{Local, Result};
use crate::thread::Thread;
use crate::throw;

/// What a signature-polymorphic intrinsic comes to.
pub enum Dispatched {
    /// A call of this method with the same slots, of which it may use fewer.
    Call(P<EntrySlot>),
    Returned(u64),
}

/// The instance for `descriptor` of a signature-polymorphic method, if the VM itself carries that out.
pub fn intrinsic(_generic: P<Method>, _descriptor: &[u8]) -> Option<P<Method>> {
    None
}

/// Carries out an instance of an intrinsic, whose arguments are in `slots`, which are roots.
pub fn dispatch(
    thread: &mut Thread,
    method: P<Method>,
    _intrinsic: Polymorphic,
    _slots: *mut u64,
) -> Result<Dispatched> {
    throw!(thread, "java/lang/InternalError", "{method} is not implemented")
}

/// Links the pool entry of a call of any other signature-polymorphic method.
pub fn link_polymorphic(thread: &mut Thread, _holder: P<Class>, _index: u16, generic: P<Method>) -> Result<P<Link>> {
    throw!(thread, "java/lang/InternalError", "{generic} is not implemented")
}

/// The link, with a target, of the `invokedynamic` at `bci`, which is made if there is none.
pub fn link_call_site(thread: &mut Thread, _method: P<Method>, _bci: u16, _index: u16) -> Result<P<Link>> {
    throw!(thread, "java/lang/InternalError", "invokedynamic is not implemented")
}

/// The value of a `MethodHandle`, `MethodType` or `Dynamic` entry, boxed if it is primitive.
pub fn link_constant(thread: &mut Thread, _holder: P<Class>, _index: u16) -> Result<Local> {
    throw!(thread, "java/lang/InternalError", "dynamic constants are not implemented")
}
