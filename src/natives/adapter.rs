//! Conversions between slots and the types that natives take and return.

use carafe_heap::Ref;

use crate::meta::{Class, P, Root};
use crate::runtime::{Local, Result, Value, mirrors};
use crate::thread::Thread;

/// A type that a native can take.
pub trait Argument {
    /// How many slots it fills.
    const SLOTS: usize = 1;

    /// Reads it from `slot`, which holds `bits`.
    fn read(slot: *const u64, bits: u64) -> Self;
}

macro_rules! arguments {
    ($($(#[$doc:meta])* $type:ty, $slots:literal => |$slot:pat_param, $bits:pat_param| $value:expr;)+) => {$(
        $(#[$doc])*
        impl Argument for $type {
            const SLOTS: usize = $slots;

            #[inline]
            fn read($slot: *const u64, $bits: u64) -> Self {
                $value
            }
        }
    )+};
}

arguments! {
    bool, 1 => |_, bits| bits as u8 != 0;
    i8, 1 => |_, bits| bits as i8;
    i16, 1 => |_, bits| bits as i16;
    u16, 1 => |_, bits| bits as u16;
    i32, 1 => |_, bits| bits as i32;
    u32, 1 => |_, bits| bits as u32;
    i64, 2 => |_, bits| bits as i64;
    u64, 2 => |_, bits| bits;
    usize, 2 => |_, bits| bits as usize;
    f32, 1 => |_, bits| f32::from_bits(bits as u32);
    f64, 2 => |_, bits| f64::from_bits(bits);
    Local, 1 => |slot, _| Local::at(slot.cast());
    /// For a native that cannot collect.
    Ref, 1 => |_, bits| Ref(bits as u32);
    /// A `java.lang.Class` that cannot be null, such as a receiver.
    P<Class>, 1 => |_, bits| mirrors::class_of(Ref(bits as u32));
    Option<P<Class>>, 1 => |_, bits| (bits as u32 != 0).then(|| mirrors::class_of(Ref(bits as u32)));
}

/// A type that a native can return.
pub trait Outcome {
    /// The result as a slot holds it.
    fn into_bits(self) -> Result<u64>;
}

macro_rules! outcomes {
    ($($type:ty => |$value:pat_param| $bits:expr;)+) => {$(
        impl Outcome for $type {
            #[inline]
            fn into_bits(self) -> Result<u64> {
                let $value = self;
                Ok($bits)
            }
        }
    )+};
}

outcomes! {
    () => |()| 0;
    bool => |value| value.into();
    i8 => |value| (value as u32).into();
    i16 => |value| (value as u32).into();
    u16 => |value| value.into();
    i32 => |value| (value as u32).into();
    u32 => |value| value.into();
    i64 => |value| value as u64;
    u64 => |value| value;
    usize => |value| value as u64;
    f32 => |value| value.to_bits().into();
    f64 => |value| value.to_bits();
    Ref => |object| object.0.into();
    Local => |object| object.get().0.into();
    Root => |root| root.get().0.into();
    P<Class> => |class| class.mirror.get().0.into();
    Value => |value| value.bits();
}

/// None is null.
impl<T: Outcome> Outcome for Option<T> {
    #[inline]
    fn into_bits(self) -> Result<u64> {
        self.map_or(Ok(0), T::into_bits)
    }
}

impl<T: Outcome> Outcome for Result<T> {
    #[inline]
    fn into_bits(self) -> Result<u64> {
        self?.into_bits()
    }
}

/// A function that can stand in for a method. It may leave out trailing arguments.
pub trait NativeFn<Arguments> {
    /// Calls it with the arguments in `slots`.
    fn call(&self, thread: &mut Thread, slots: *const u64) -> Result<u64>;
}

#[inline]
fn next<T: Argument>(slots: &mut *const u64) -> T {
    let slot = std::mem::replace(slots, slots.wrapping_add(T::SLOTS));
    // SAFETY: the native's frame holds its arguments.
    T::read(slot, unsafe { slot.read() })
}

macro_rules! arities {
    () => { arities!(@one); };
    ($first:ident $($rest:ident)*) => {
        arities!(@one $first $($rest)*);
        arities!($($rest)*);
    };
    (@one $($type:ident)*) => {
        impl<Function, Out: Outcome, $($type: Argument),*> NativeFn<($($type,)*)> for Function
        where
            Function: Fn(&mut Thread, $($type),*) -> Out,
        {
            #[inline]
            fn call(&self, thread: &mut Thread, mut _slots: *const u64) -> Result<u64> {
                self(thread, $(next::<$type>(&mut _slots)),*).into_bits()
            }
        }
    };
}

arities!(A B C D E F G H I J K);
