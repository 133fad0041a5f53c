//! `jdk.internal.misc.Unsafe`. A variable is an object and an offset, or null and an address.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use carafe_classfile::Kind;
use carafe_heap::Ref;
use carafe_heap::object::array_base;

use super::Native;
use super::system::nothing;
use crate::gc::native_memory;
use crate::meta::{Class, Field, P};
use crate::runtime::objects::static_base;
use crate::runtime::{Local, Result, exceptions, objects, strings};
use crate::thread::Thread;
use crate::{class, jni, natives, reflect, throw};

pub const NATIVES: &[Native] = natives! {
    "jdk/internal/misc/Unsafe" {
        Pure "registerNatives" => nothing,

        Memory "getBoolean" => |thread: &mut Thread, this: Ref, base: Ref, offset: usize| get::<i8>(thread, this, base, offset) != 0,
        Memory "getByte" => get::<i8>,
        Memory "getShort" => get::<i16>,
        Memory "getChar" => get::<u16>,
        Memory "getInt" => get::<u32>,
        Memory "getFloat" => get::<u32>,
        Memory "getLong" => get::<u64>,
        Memory "getDouble" => get::<u64>,
        Memory "getReference" => get::<Ref>,
        Memory "putBoolean" => put::<bool>,
        Memory "putByte" => put::<i8>,
        Memory "putShort" => put::<i16>,
        Memory "putChar" => put::<u16>,
        Memory "putInt" => put::<u32>,
        Memory "putFloat" => put::<u32>,
        Memory "putLong" => put::<u64>,
        Memory "putDouble" => put::<u64>,
        Memory "putReference" => put_reference,

        Memory "getBooleanVolatile" => |thread: &mut Thread, this: Ref, base: Ref, offset: usize| {
            get_volatile::<i8>(thread, this, base, offset) != 0
        },
        Memory "getByteVolatile" => get_volatile::<i8>,
        Memory "getShortVolatile" => get_volatile::<i16>,
        Memory "getCharVolatile" => get_volatile::<u16>,
        Memory "getIntVolatile" => get_volatile::<u32>,
        Memory "getFloatVolatile" => get_volatile::<u32>,
        Memory "getLongVolatile" => get_volatile::<u64>,
        Memory "getDoubleVolatile" => get_volatile::<u64>,
        Memory "getReferenceVolatile" => get_volatile::<u32>,
        Memory "putBooleanVolatile" => put_volatile::<i8>,
        Memory "putByteVolatile" => put_volatile::<i8>,
        Memory "putShortVolatile" => put_volatile::<i16>,
        Memory "putCharVolatile" => put_volatile::<u16>,
        Memory "putIntVolatile" => put_volatile::<u32>,
        Memory "putFloatVolatile" => put_volatile::<u32>,
        Memory "putLongVolatile" => put_volatile::<u64>,
        Memory "putDoubleVolatile" => put_volatile::<u64>,
        Memory "putReferenceVolatile" => |thread: &mut Thread, this: Ref, base: Ref, offset: usize, value: u32| {
            barrier(thread, base, offset);
            put_volatile(thread, this, base, offset, value);
        },

        Memory "compareAndExchangeInt" => exchange_int,
        Memory "compareAndExchangeLong" => exchange_long,
        Memory "compareAndExchangeReference" => exchange_reference,
        Memory "compareAndSetInt" => |thread: &mut Thread, this: Ref, base: Ref, offset: usize, old: u32, new: u32| {
            exchange_int(thread, this, base, offset, old, new) == old
        },
        Memory "compareAndSetLong" => |thread: &mut Thread, this: Ref, base: Ref, offset: usize, old: u64, new: u64| {
            exchange_long(thread, this, base, offset, old, new) == old
        },
        Memory "compareAndSetReference" => |thread: &mut Thread, this: Ref, base: Ref, offset: usize, old: u32, new: u32| {
            exchange_reference(thread, this, base, offset, old, new) == old
        },
        Pure "fullFence" => |_: &mut Thread| fence(SeqCst),

        Memory "setMemory0" => set_memory,
        Memory "copyMemory0" => copy_memory,
        Memory "copySwapMemory0" => copy_swapped,
        Effect "allocateMemory0" => |thread: &mut Thread, this: Ref, size: usize| reallocate(thread, this, 0, size),
        Effect "reallocateMemory0" => reallocate,
        Effect "freeMemory0" => free,

        Pure "objectFieldOffset0" => |thread: &mut Thread, _: Ref, field: Ref| reflected_offset(thread, field, false),
        Pure "staticFieldOffset0" => |thread: &mut Thread, _: Ref, field: Ref| reflected_offset(thread, field, true),
        Pure "staticFieldBase0" => |thread: &mut Thread, _: Ref, field: Ref| {
            reflected_offset(thread, field, true).map(|_| static_base())
        },
        Pure "objectFieldOffset1" => named_offset,
        Pure "arrayBaseOffset0" => |thread: &mut Thread, _: Ref, class: P<Class>| element_shift(thread, class).map(array_base),
        Pure "arrayIndexScale0" => |thread: &mut Thread, _: Ref, class: P<Class>| {
            element_shift(thread, class).map(|shift| 1_i32 << shift)
        },

        Pure "shouldBeInitialized0" => |_: &mut Thread, _: Ref, class: P<Class>| !class.is_initialized(),
        Pure "ensureClassInitialized0" => |thread: &mut Thread, _: Ref, class: P<Class>| class::initialize(thread, class),
        Pure "allocateInstance" => |thread: &mut Thread, _: Ref, class: Option<P<Class>>| match class {
            Some(class) => jni::allocate(thread, class),
            None => Err(exceptions::null_pointer(thread)),
        },
        Pure "throwException" => |thread: &mut Thread, _: Ref, exception: Ref| -> Result {
            Err(if exception.is_null() { exceptions::null_pointer(thread) } else { thread.throw(exception) })
        },
        Pure "defineClass0" => define_class,
        Effect "getUncompressedObject" => |_: &mut Thread, _: Ref, address: usize| {
            Ref::from_address(objects::read(address, Kind::Long) as usize)
        },
        Effect "getLoadAverage0" => load_average,
    }
};

/// The offset of `field` as `Unsafe` takes it.
pub fn field_offset(field: &Field) -> usize {
    field.offset as usize - if field.is_static() { static_base().address() } else { 0 }
}

#[inline]
fn variable<T>(base: Ref, offset: usize) -> *mut T {
    base.address().wrapping_add(offset) as *mut T
}

fn get<T>(_: &mut Thread, _: Ref, base: Ref, offset: usize) -> T {
    // SAFETY: the caller of `Unsafe` vouches for the variable.
    unsafe { variable::<T>(base, offset).read_unaligned() }
}

fn put<T>(_: &mut Thread, _: Ref, base: Ref, offset: usize, value: T) {
    // SAFETY: the caller of `Unsafe` vouches for the variable.
    unsafe { variable::<T>(base, offset).write_unaligned(value) }
}

#[inline]
fn barrier(thread: &mut Thread, base: Ref, offset: usize) {
    if !base.is_null() {
        thread.mutator.barrier(base, offset as u32);
    }
}

fn put_reference(thread: &mut Thread, this: Ref, base: Ref, offset: usize, value: Ref) {
    barrier(thread, base, offset);
    put(thread, this, base, offset, value);
}

/// A type with the width and signedness of a kind.
trait Width: Copy {
    const KIND: Kind;

    fn from_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! widths {
    ($($type:ty => $kind:ident),+) => {$(
        impl Width for $type {
            const KIND: Kind = Kind::$kind;

            fn from_bits(bits: u64) -> $type {
                bits as $type
            }

            fn bits(self) -> u64 {
                self as u64
            }
        }
    )+};
}

widths!(i8 => Byte, i16 => Short, u16 => Char, u32 => Int, u64 => Long);

fn get_volatile<T: Width>(_: &mut Thread, _: Ref, base: Ref, offset: usize) -> T {
    T::from_bits(objects::read(variable::<T>(base, offset) as usize, T::KIND))
}

fn put_volatile<T: Width>(_: &mut Thread, _: Ref, base: Ref, offset: usize, value: T) {
    objects::write(variable::<T>(base, offset) as usize, T::KIND, value.bits(), true);
}

fn exchange_int(_: &mut Thread, _: Ref, base: Ref, offset: usize, old: u32, new: u32) -> u32 {
    // SAFETY: the caller of `Unsafe` vouches for the variable.
    let (Ok(seen) | Err(seen)) =
        unsafe { AtomicU32::from_ptr(variable(base, offset)) }.compare_exchange(old, new, SeqCst, SeqCst);
    seen
}

fn exchange_long(_: &mut Thread, _: Ref, base: Ref, offset: usize, old: u64, new: u64) -> u64 {
    // SAFETY: the caller of `Unsafe` vouches for the variable.
    let (Ok(seen) | Err(seen)) =
        unsafe { AtomicU64::from_ptr(variable(base, offset)) }.compare_exchange(old, new, SeqCst, SeqCst);
    seen
}

fn exchange_reference(thread: &mut Thread, this: Ref, base: Ref, offset: usize, old: u32, new: u32) -> u32 {
    barrier(thread, base, offset);
    exchange_int(thread, this, base, offset, old, new)
}

fn set_memory(_: &mut Thread, _: Ref, base: Ref, offset: usize, size: usize, value: i8) {
    // SAFETY: the caller of `Unsafe` vouches for the bytes.
    unsafe { variable::<u8>(base, offset).write_bytes(value as u8, size) }
}

fn copy_memory(_: &mut Thread, _: Ref, source: Ref, from: usize, target: Ref, to: usize, size: usize) {
    // SAFETY: the caller of `Unsafe` vouches for the bytes.
    unsafe { variable::<u8>(target, to).copy_from(variable(source, from), size) }
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn copy_swapped(
    thread: &mut Thread,
    this: Ref,
    source: Ref,
    from: usize,
    target: Ref,
    to: usize,
    size: usize,
    width: usize,
) {
    copy_memory(thread, this, source, from, target, to, size);
    // SAFETY: the caller of `Unsafe` vouches for the bytes.
    let bytes = unsafe { std::slice::from_raw_parts_mut(variable::<u8>(target, to), size) };
    match width {
        2 => bytes.as_chunks_mut::<2>().0.iter_mut().for_each(|element| element.reverse()),
        4 => bytes.as_chunks_mut::<4>().0.iter_mut().for_each(|element| element.reverse()),
        _ => bytes.as_chunks_mut::<8>().0.iter_mut().for_each(|element| element.reverse()),
    }
}

fn reallocate(thread: &mut Thread, _: Ref, address: usize, size: usize) -> usize {
    // SAFETY: the caller of `Unsafe` vouches for the address.
    unsafe { native_memory::reallocate(thread, address, size) }
}

fn free(_: &mut Thread, _: Ref, address: usize) {
    // SAFETY: the caller of `Unsafe` vouches for the address.
    unsafe { native_memory::free(address) }
}

fn reflected_offset(thread: &mut Thread, field: Ref, is_static: bool) -> Result<usize> {
    let field = reflect::field_of(field);
    if field.is_static() != is_static {
        throw!(thread, "java/lang/IllegalArgumentException");
    }
    Ok(field_offset(&field))
}

fn named_offset(thread: &mut Thread, _: Ref, class: P<Class>, name: Ref) -> Result<usize> {
    let name = strings::to_modified_utf8(name);
    match class.fields.iter().find(|field| field.name.bytes() == name) {
        Some(field) => Ok(field_offset(field)),
        None => throw!(thread, "java/lang/InternalError", "{}", String::from_utf8_lossy(&name)),
    }
}

fn element_shift(thread: &mut Thread, class: P<Class>) -> Result<u8> {
    if !class.is_array() {
        throw!(thread, "java/lang/IllegalArgumentException", "not an array class");
    }
    Ok(class.shape.element_shift)
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn define_class(
    thread: &mut Thread,
    _: Ref,
    name: Local,
    bytes: Local,
    start: i32,
    size: i32,
    loader: Local,
    domain: Local,
) -> Result<Local> {
    jni::define_class(thread, loader, name, bytes, [start, size], domain)
}

fn load_average(_: &mut Thread, _: Ref, averages: Ref, count: i32) -> i32 {
    let averages = objects::elements::<f64>(averages);
    // SAFETY: the array has room for that many.
    unsafe { libc::getloadavg(averages.as_mut_ptr(), count.min(averages.len() as i32)) }
}
