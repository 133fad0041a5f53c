//! The Java Native Interface: finding and calling native methods, and the functions that they call back.
//!
//! Native code runs outside the VM, where its thread counts as stopped. Each JNI function enters the VM for its length.

mod adapter;
pub mod arch;
mod arrays;
mod binding;
mod calls;
mod classes;
mod exports;
pub mod foreign;
mod invocation;
pub mod library;
mod outgoing;
mod references;
mod strings;
mod stub_library;
mod table;

use carafe_classfile::Kind;
use carafe_heap::Ref;
use carafe_jit::CFunction;

pub use arrays::new_direct_buffer;
pub use binding::forget_bindings;
pub use calls::allocate;
pub use classes::define_class;
pub use references::{Global, sweep_weak, visit_roots};
pub use table::Environment;

use crate::meta::{Method, P, Polymorphic};
use crate::runtime::frames::{self, Frame};
use crate::runtime::{Local, Result, Thrown, Value};
use crate::thread::Thread;
use outgoing::Arguments;
use references::Object;

/// Calls the C function of the native `method` with the arguments in `slots`, and gives the result as a slot holds it.
pub fn call(thread: &mut Thread, method: P<Method>, slots: *const u64) -> Result<u64> {
    let function = binding::function(thread, method)?;
    references::with_frame(thread, |thread| {
        let mut arguments = Arguments::default();
        arguments.integer(thread.carrier.environment() as u64);
        if method.is_static() {
            arguments.integer(Object::local(thread, method.holder.mirror.get()).bits());
        }
        for (kind, index) in frames::argument_slots(method) {
            let slot = slots.wrapping_add(index);
            // SAFETY: the native's frame holds its arguments.
            let bits = unsafe { slot.read() };
            match kind {
                Kind::Reference => arguments.integer(Object::of(Local::at(slot.cast())).bits()),
                Kind::Float | Kind::Double => arguments.float(bits),
                Kind::Long => arguments.integer(bits),
                _ => arguments.integer(bits as i32 as u64),
            }
        }
        let returns_float = matches!(method.result, Kind::Float | Kind::Double);
        // SAFETY: the library promises that the function has the method's signature.
        let bits = thread.blocking(|| unsafe { arguments.call(function, returns_float) });
        if !thread.exception.is_null() {
            return Err(Thrown);
        }
        Ok(match method.result {
            Kind::Reference => Object::from_bits(bits).handle().get().0.into(),
            kind => primitive(kind, bits).bits(),
        })
    })
}

/// How a wrapper of the native `method` would find its C function, if it may have one.
pub fn wrapped_function(method: P<Method>) -> Option<CFunction> {
    if method.polymorphic == Some(Polymorphic::LinkToNative) {
        return Some(CFunction::Foreign { downcall: foreign::downcall_offset() as i32 });
    }
    let is_plain = method.is_native() && method.native == 0 && !method.is_synchronized();
    let cell = is_plain.then(|| binding::cell(method))??.address();
    Some(CFunction::Jni { cell, mirror: method.is_static().then(|| method.holder.mirror.address()) })
}

/// Hands the running stand-in's work to the JDK's own C function, for a case that is too rare to write again.
#[cold]
pub fn delegate(thread: &mut Thread) -> Result<Value> {
    let frame = frames::records(thread.frame).next().expect("a native has a frame");
    let method = frame.method.expect("a native's frame names it");
    let bits = call(thread, method, Frame::slots(frame))?;
    Ok(Value::from_bits(thread, method.result, bits))
}

/// The value of a primitive `kind` that C left in the low part of `bits`.
fn primitive(kind: Kind, bits: u64) -> Value {
    match kind {
        Kind::Boolean => (bits as u8 != 0).into(),
        Kind::Byte => Value::Int((bits as i8).into()),
        Kind::Char => Value::Int((bits as u16).into()),
        Kind::Short => Value::Int((bits as i16).into()),
        Kind::Int => Value::Int(bits as i32),
        Kind::Long => Value::Long(bits as i64),
        Kind::Float => Value::Float(f32::from_bits(bits as u32)),
        Kind::Double => Value::Double(f64::from_bits(bits)),
        Kind::Void | Kind::Reference => Value::Void,
    }
}

/// The object in `handle`, or a `NullPointerException`.
fn non_null(thread: &mut Thread, handle: Local) -> Result<Ref> {
    handle.non_null().map(Local::get).ok_or_else(|| crate::runtime::exceptions::null_pointer(thread))
}
