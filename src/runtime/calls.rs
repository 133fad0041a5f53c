//! Calls from Rust into Java.

use super::{Local, Result, Value, objects};
use crate::meta::{Class, Method, P};
use crate::thread::Thread;
use crate::{class, interp, throw};

/// Calls exactly `method`. The receiver, if there is one, is the first argument.
pub fn call(thread: &mut Thread, method: P<Method>, arguments: &[Value]) -> Result<Value> {
    assert_eq!(arguments.len(), method.arguments.len(), "the arguments of {method}");
    let bits = interp::call(thread, method.slot, arguments.iter().map(|argument| argument.bits()))?;
    Ok(Value::from_bits(thread, method.result, bits))
}

/// Initialises the class of a static `method`, and calls it.
pub fn call_static(thread: &mut Thread, method: P<Method>, arguments: &[Value]) -> Result<Value> {
    class::initialize(thread, method.holder)?;
    call(thread, method, arguments)
}

/// Calls the method that the first argument selects for `method`.
pub fn call_virtual(thread: &mut Thread, method: P<Method>, arguments: &[Value]) -> Result<Value> {
    let Some(receiver) = arguments[0].object().non_null() else { throw!(thread, "java/lang/NullPointerException") };
    let slot = class::select(thread, receiver.class(), method)?;
    call(thread, slot.method, arguments)
}

/// Makes an instance of the class of `constructor`, and calls that on it.
pub fn construct(thread: &mut Thread, constructor: P<Method>, arguments: &[Value]) -> Result<Local> {
    let class: P<Class> = constructor.holder;
    let object = objects::new_instance(thread, class)?;
    let all: smallvec::SmallVec<Value, 8> = std::iter::once(object.into()).chain(arguments.iter().copied()).collect();
    call(thread, constructor, &all)?;
    Ok(object)
}
