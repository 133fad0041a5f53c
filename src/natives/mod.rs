//! Methods that Rust functions carry out.
//!
//! Each file has a table, made with [`natives!`], and the functions that it names. A function takes the thread, then
//! the method's arguments (the receiver first) as [`Argument`]s, and returns an [`Outcome`]. A native method that no
//! table has is looked up through JNI.

mod adapter;
mod array;
mod array_copy;
mod cds;
mod class;
pub mod clock;
mod constant_pool;
mod continuations;
mod files;
mod invoke;
mod libraries;
mod loader;
pub mod management;
mod math;
mod module;
mod nio;
mod object;
mod properties;
mod references;
mod reflection;
pub mod system;
mod threads;
mod trace;
mod unsafe_access;
mod zip;

use std::sync::LazyLock;

pub use adapter::{Argument, NativeFn, Outcome};
use rustc_hash::FxHashMap;

use crate::runtime::Result;
use crate::thread::Thread;

/// Every table. One line each, so that additions don't conflict.
#[rustfmt::skip]
static TABLES: &[&[Native]] = &[
    array::NATIVES,
    array_copy::NATIVES,
    cds::NATIVES,
    class::NATIVES,
    clock::NATIVES,
    constant_pool::NATIVES,
    continuations::NATIVES,
    crate::agents::NATIVES,
    crate::jni::foreign::NATIVES,
    files::NATIVES,
    invoke::NATIVES,
    libraries::NATIVES,
    management::NATIVES,
    management::dumps::NATIVES,
    management::flags::NATIVES,
    management::memory::NATIVES,
    management::notifier::NATIVES,
    management::threads::NATIVES,
    loader::NATIVES,
    math::NATIVES,
    module::NATIVES,
    nio::NATIVES,
    object::NATIVES,
    properties::NATIVES,
    references::NATIVES,
    reflection::NATIVES,
    system::NATIVES,
    threads::NATIVES,
    trace::NATIVES,
    unsafe_access::NATIVES,
    zip::NATIVES,
];

/// What a native may do, which decides whether an initialiser that calls it can be archived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Its result depends only on its arguments, on what never changes and on class metadata. It may allocate, throw,
    /// load and initialise classes, and call Java.
    Pure,
    /// It sets up state outside the heap that depends on nothing, as `initIDs` does, and may be called again.
    Binds,
    /// It reads or writes objects that it is given, as `arraycopy` and `Unsafe`'s accessors do.
    Memory,
    /// Anything else.
    Effect,
}

/// A Rust function that stands in for a method of a class of the bootstrap or platform loader.
pub struct Native {
    /// The class's internal name.
    pub class: &'static str,
    /// A name, which matches every `native` method of that name; or a name and descriptor, which matches one method,
    /// whether it is `native` or not.
    pub method: &'static str,
    pub effect: Effect,
    /// Takes the slots that hold the arguments, and gives the result as a slot holds it.
    pub call: fn(&mut Thread, *const u64) -> Result<u64>,
}

/// Makes a table of natives.
///
/// ```text
/// pub const NATIVES: &[Native] = natives! {
///     "java/lang/Object" {
///         Pure "getClass" => |_: &mut Thread, this: Local| this.class(),
///         Effect "wait0(J)V" => wait,
///     }
/// };
/// ```
#[macro_export]
macro_rules! natives {
    ($($class:literal { $($effect:ident $method:expr => $function:expr),* $(,)? })*) => {
        &[$($($crate::natives::Native {
            class: $class,
            method: $method,
            effect: $crate::natives::Effect::$effect,
            call: |thread, slots| $crate::natives::NativeFn::call(&$function, thread, slots),
        },)*)*]
    };
}

const INDEX_BITS: u32 = 9;

/// The native with the number `id`, which is what `Method::native` holds.
#[inline]
pub fn by_id(id: u16) -> &'static Native {
    &TABLES[usize::from(id >> INDEX_BITS) - 1][usize::from(id) % (1 << INDEX_BITS)]
}

static BY_CLASS: LazyLock<FxHashMap<&[u8], Vec<u16>>> = LazyLock::new(|| {
    let mut ids = FxHashMap::<_, Vec<_>>::default();
    for (number, table) in (1..).zip(TABLES) {
        assert!(table.len() <= 1 << INDEX_BITS);
        for (index, native) in (0..).zip(*table) {
            ids.entry(native.class.as_bytes()).or_default().push(number << INDEX_BITS | index);
        }
    }
    ids
});

/// The natives of one class.
#[derive(Clone, Copy, Default)]
pub struct ClassNatives(&'static [u16]);

impl ClassNatives {
    /// The natives of the JDK's class with this internal name.
    pub fn of(class: &[u8]) -> ClassNatives {
        ClassNatives(BY_CLASS.get(class).map_or(&[], Vec::as_slice))
    }

    /// The number of the native for a method, or zero.
    pub fn find(self, name: &[u8], descriptor: &[u8], is_native: bool) -> u16 {
        let rest = |id: u16| by_id(id).method.as_bytes().strip_prefix(name);
        let with = |wanted: &[u8]| self.0.iter().copied().find(|&id| rest(id) == Some(wanted));
        with(descriptor).or_else(|| is_native.then(|| with(b"")).flatten()).unwrap_or(0)
    }
}
