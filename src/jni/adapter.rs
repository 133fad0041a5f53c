//! Turns a Rust function that takes the thread into a JNI function that C can call.

use std::ffi::{CStr, c_char};

use carafe_heap::Ref;

use super::references::Object;
use crate::meta::{Class, Field, Method, P};
use crate::runtime::{Local, Result, exceptions, mirrors};
use crate::thread::{Carrier, Thread};

/// A type that a JNI function can take.
pub trait Argument: Sized {
    type C: Copy;

    /// None for a null that the function cannot take, which makes a `NullPointerException`.
    fn from_c(thread: &mut Thread, value: Self::C) -> Option<Self>;
}

/// A type that a JNI function can return.
pub trait Outcome {
    type C;
    /// Whether the function manages handles and the pending exception itself.
    const RAW: bool = false;

    /// What C gets when the function throws.
    fn failure() -> Self::C;
    /// Converts the result, then ends the handles above `mark`.
    fn into_c(self, thread: &mut Thread, mark: usize) -> Self::C;
}

/// Makes types pass as they are. All zeros is what a failure gives.
macro_rules! raw {
    ($($type:ty),+) => {$(
        impl $crate::jni::adapter::Argument for $type {
            type C = $type;

            #[inline]
            fn from_c(_: &mut Thread, value: $type) -> Option<$type> {
                Some(value)
            }
        }

        impl $crate::jni::adapter::Outcome for $type {
            type C = $type;

            fn failure() -> $type {
                Default::default()
            }

            #[inline]
            fn into_c(self, thread: &mut Thread, mark: usize) -> $type {
                thread.handles.release(mark);
                self
            }
        }
    )+};
}

pub(super) use raw;

raw!((), bool, u8, i8, u16, i16, i32, i64, f32, f64, usize);

macro_rules! pointers {
    ($($type:ty),+) => {$(
        impl<T> Argument for $type {
            type C = $type;

            fn from_c(_: &mut Thread, value: $type) -> Option<$type> {
                Some(value)
            }
        }

        impl<T> Outcome for $type {
            type C = usize;

            fn failure() -> usize {
                0
            }

            fn into_c(self, thread: &mut Thread, mark: usize) -> usize {
                (self as usize).into_c(thread, mark)
            }
        }
    )+};
}

pointers!(*const T, *mut T);

impl Argument for Local {
    type C = Object;

    #[inline]
    fn from_c(thread: &mut Thread, value: Object) -> Option<Local> {
        Some(if value.is_weak() { thread.local(value.handle().get()) } else { value.handle() })
    }
}

/// An object that is not null, for a function that cannot collect.
impl Argument for Ref {
    type C = Object;

    #[inline]
    fn from_c(_: &mut Thread, value: Object) -> Option<Ref> {
        value.handle().non_null().map(Local::get)
    }
}

impl Argument for P<Class> {
    type C = Object;

    #[inline]
    fn from_c(thread: &mut Thread, value: Object) -> Option<P<Class>> {
        Ref::from_c(thread, value).map(mirrors::class_of)
    }
}

/// A C string.
impl Argument for &'static [u8] {
    type C = *const c_char;

    fn from_c(_: &mut Thread, value: *const c_char) -> Option<Self> {
        // SAFETY: the caller passes a string that lasts for the call.
        (!value.is_null()).then(|| unsafe { CStr::from_ptr(value) }.to_bytes())
    }
}

impl<T: Argument> Argument for Option<T> {
    type C = T::C;

    fn from_c(thread: &mut Thread, value: T::C) -> Option<Option<T>> {
        Some(T::from_c(thread, value))
    }
}

/// A `jmethodID` or a `jfieldID` is the member's address.
macro_rules! members {
    ($($type:ty),+) => {$(
        impl Argument for P<$type> {
            type C = usize;

            #[inline]
            fn from_c(_: &mut Thread, value: usize) -> Option<Self> {
                P::from_address(value as u32)
            }
        }

        impl Outcome for P<$type> {
            type C = usize;

            fn failure() -> usize {
                0
            }

            fn into_c(self, thread: &mut Thread, mark: usize) -> usize {
                (self.address() as usize).into_c(thread, mark)
            }
        }
    )+};
}

members!(Method, Field);

macro_rules! objects {
    ($($type:ty => |$value:ident| $object:expr,)+) => {$(
        impl Outcome for $type {
            type C = Object;

            fn failure() -> Object {
                Object::default()
            }

            #[inline]
            fn into_c(self, thread: &mut Thread, mark: usize) -> Object {
                let $value = self;
                let object = $object;
                thread.handles.release(mark);
                Object::local(thread, object)
            }
        }
    )+};
}

objects! {
    Ref => |object| object,
    Local => |handle| handle.get(),
    P<Class> => |class| class.mirror.get(),
}

impl<T: Outcome> Outcome for Option<T> {
    type C = T::C;

    fn failure() -> T::C {
        T::failure()
    }

    #[inline]
    fn into_c(self, thread: &mut Thread, mark: usize) -> T::C {
        match self {
            Some(value) => value.into_c(thread, mark),
            None => {
                thread.handles.release(mark);
                T::failure()
            }
        }
    }
}

impl<T: Outcome> Outcome for Result<T> {
    type C = T::C;

    fn failure() -> T::C {
        T::failure()
    }

    #[inline]
    fn into_c(self, thread: &mut Thread, mark: usize) -> T::C {
        self.ok().into_c(thread, mark)
    }
}

/// The result of a function that answers 0 or `JNI_ERR`.
pub struct Status;

impl Outcome for Status {
    type C = i32;

    fn failure() -> i32 {
        jni_sys::JNI_ERR
    }

    fn into_c(self, thread: &mut Thread, mark: usize) -> i32 {
        jni_sys::JNI_OK.into_c(thread, mark)
    }
}

/// The result of a function that works on the handles or the pending exception themselves.
pub struct Raw<T>(pub T);

impl<T: Default> Outcome for Raw<T> {
    type C = T;
    const RAW: bool = true;

    fn failure() -> T {
        T::default()
    }

    fn into_c(self, _: &mut Thread, _: usize) -> T {
        self.0
    }
}

/// Runs `work` inside the VM, from native code. An exception that was pending stays so, unless `work` throws another.
#[inline]
pub fn enter<Out: Outcome>(thread: &mut Thread, work: impl FnOnce(&mut Thread) -> Option<Out>) -> Out::C {
    thread.enter_vm();
    let mark = thread.handles.mark();
    let earlier = if Out::RAW || thread.exception.is_null() { Local::NULL } else { thread.catch() };
    let outcome = work(thread);
    if outcome.is_none() {
        exceptions::null_pointer(thread);
    } else if !Out::RAW && thread.exception.is_null() {
        thread.exception = earlier.get();
    }
    let result = outcome.into_c(thread, mark);
    thread.leave_vm();
    result
}

/// A function, which captures nothing, that has a JNI function made from it.
pub trait Function<Arguments>: Copy {
    const ENTRY: *const ();
}

/// The JNI function that enters the VM and calls `function`.
pub const fn entry<F: Function<Arguments>, Arguments>(_function: F) -> *const () {
    assert!(size_of::<F>() == 0);
    F::ENTRY
}

macro_rules! arities {
    () => { arities!(@one); };
    ($first:ident $name:ident $($rest:ident)*) => {
        arities!(@one $first $name $($rest)*);
        arities!($($rest)*);
    };
    (@one $($type:ident $name:ident)*) => {
        impl<F: Copy + Fn(&mut Thread, $($type),*) -> Out, Out: Outcome, $($type: Argument),*> Function<($($type,)*)> for F {
            const ENTRY: *const () = {
                extern "C" fn from_c<F: Fn(&mut Thread, $($type),*) -> Out, Out: Outcome, $($type: Argument),*>(
                    environment: &Carrier,
                    $($name: $type::C),*
                ) -> Out::C {
                    // SAFETY: `entry` was given a value of this type, which has no bytes.
                    let function: F = unsafe { std::mem::zeroed() };
                    let thread = environment.threads().next().expect("the environment is that of an attached thread");
                    enter(thread, |thread| {
                        $(let $name = $type::from_c(thread, $name)?;)*
                        Some(function(thread, $($name),*))
                    })
                }
                from_c::<F, Out, $($type),*> as *const ()
            };
        }
    };
}

arities!(A a B b C c D d);
