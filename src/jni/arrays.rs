//! The JNI functions for arrays and direct buffers.

use std::ops::Range;

use carafe_heap::Ref;
use carafe_heap::object::array_base;

use super::calls::Java;
use crate::meta::{Class, P};
use crate::runtime::{self, Local, Result, exceptions, objects};
use crate::thread::Thread;
use crate::{args, class, gc, method, offset, throw};

const OUT_OF_BOUNDS: &str = "java/lang/ArrayIndexOutOfBoundsException";

/// The `count` items at `first`, which may be null if there are none.
pub unsafe fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller vouches for the items.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

/// The range of `count` from `start`, or the exception `class` if that doesn't lie within `length`.
pub fn region_of(thread: &mut Thread, class: &str, start: i32, count: i32, length: usize) -> Result<Range<usize>> {
    let end = i64::from(start) + i64::from(count);
    if count < 0 {
        throw!(thread, class, "Length {count} is negative");
    } else if start < 0 || end > length as i64 {
        throw!(thread, class, "Array region {start}..{end} out of bounds for length {length}");
    }
    Ok(start as usize..end as usize)
}

fn tell(flag: *mut u8, value: bool) {
    if !flag.is_null() {
        // SAFETY: the caller passes null or the address of a `jboolean`.
        unsafe { flag.write(value.into()) };
    }
}

/// A copy of `items` in C's heap, with a zero after them.
pub fn copy_out<T: Copy + Default>(thread: &mut Thread, items: &[T], is_copy: *mut u8) -> Result<*mut T> {
    // SAFETY: `malloc` has no precondition.
    let copy = unsafe { libc::malloc(size_of_val(items) + size_of::<T>()) }.cast::<T>();
    if copy.is_null() {
        throw!(thread, "java/lang/OutOfMemoryError", "C heap space");
    }
    // SAFETY: the memory is fresh, and has room for one more than the items.
    unsafe {
        copy.copy_from_nonoverlapping(items.as_ptr(), items.len());
        copy.add(items.len()).write(T::default());
    }
    tell(is_copy, true);
    Ok(copy)
}

pub fn length(_: &mut Thread, array: Ref) -> i32 {
    array.length() as i32
}

fn new_of(thread: &mut Thread, component: P<Class>, length: i32) -> Result<Ref> {
    let class = class::array_of(thread, component)?;
    objects::allocate_array(thread, class, length)
}

pub fn new<T: Java>(thread: &mut Thread, length: i32) -> Result<Ref> {
    new_of(thread, Class::primitive(T::KIND), length)
}

pub fn new_objects(thread: &mut Thread, length: i32, component: P<Class>, initial: Local) -> Result<Ref> {
    class::initialize(thread, component.element())?;
    let array = new_of(thread, component, length)?;
    if !initial.is_null() {
        (0..length as usize).try_for_each(|index| objects::store_element(thread, array, index, initial.get()))?;
    }
    Ok(array)
}

fn check_index(thread: &mut Thread, array: Ref, index: i32) -> Result<usize> {
    match (index as u32) < array.length() {
        true => Ok(index as usize),
        false => Err(exceptions::index_out_of_bounds(thread, index, array.length())),
    }
}

pub fn get_object(thread: &mut Thread, array: Ref, index: i32) -> Result<Ref> {
    check_index(thread, array, index).map(|index| objects::elements(array)[index])
}

pub fn set_object(thread: &mut Thread, array: Ref, index: i32, value: Local) -> Result {
    let index = check_index(thread, array, index)?;
    objects::store_element(thread, array, index, value.get())
}

pub fn elements<T: Java + Default>(thread: &mut Thread, array: Ref, is_copy: *mut u8) -> Result<*mut T> {
    copy_out(thread, objects::elements::<T>(array), is_copy)
}

pub fn release_elements<T: Java>(_: &mut Thread, array: Ref, copy: *mut T, mode: i32) {
    let elements = objects::elements::<T>(array);
    // SAFETY: the copy came from `elements`, for this array.
    unsafe {
        if mode != jni_sys::JNI_ABORT {
            elements.copy_from_slice(slice(copy, elements.len()));
        }
        if mode != jni_sys::JNI_COMMIT {
            libc::free(copy.cast());
        }
    }
}

pub fn get_region<T: Java>(thread: &mut Thread, array: Ref, start: i32, count: i32, buffer: *mut T) -> Result {
    let region =
        &objects::elements::<T>(array)[region_of(thread, OUT_OF_BOUNDS, start, count, array.length() as usize)?];
    // SAFETY: the caller's buffer has room for the region. It may not be aligned, so bytes are copied.
    unsafe { buffer.cast::<u8>().copy_from(region.as_ptr().cast(), size_of_val(region)) };
    Ok(())
}

pub fn set_region<T: Java>(thread: &mut Thread, array: Ref, start: i32, count: i32, buffer: *const T) -> Result {
    let range = region_of(thread, OUT_OF_BOUNDS, start, count, array.length() as usize)?;
    let region = &mut objects::elements::<T>(array)[range];
    // SAFETY: the caller's buffer holds the region. It may not be aligned, so bytes are copied.
    unsafe { region.as_mut_ptr().cast::<u8>().copy_from(buffer.cast(), size_of_val(region)) };
    Ok(())
}

pub fn critical(_: &mut Thread, array: Ref, is_copy: *mut u8) -> *mut u8 {
    gc::pin(array);
    tell(is_copy, false);
    array.field(array_base(array.shape().element_shift))
}

pub fn release_critical(_: &mut Thread, array: Ref) {
    gc::unpin(array);
}

/// A `ByteBuffer` over memory that it does not own.
pub fn new_direct_buffer(thread: &mut Thread, address: usize, capacity: i64) -> Result<Local> {
    let constructor = method!(thread, "java/nio/DirectByteBuffer", "<init>", "(JJ)V")?;
    runtime::construct(thread, constructor, args![address as i64, capacity])
}

fn direct_buffer(thread: &mut Thread, object: Local) -> Option<Ref> {
    let direct = class!(thread, "sun/nio/ch/DirectBuffer").ok()?;
    object.non_null().filter(|object| object.class().is_subtype_of(direct)).map(Local::get)
}

pub fn buffer_address(thread: &mut Thread, buffer: Local) -> usize {
    direct_buffer(thread, buffer).map_or(0, |buffer| buffer.get(offset!("java/nio/Buffer", "address")))
}

pub fn buffer_capacity(thread: &mut Thread, buffer: Local) -> i64 {
    direct_buffer(thread, buffer).map_or(-1, |buffer| buffer.get::<i32>(offset!("java/nio/Buffer", "capacity")).into())
}
