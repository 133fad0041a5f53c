//! Making objects, and reading and writing fields and elements of any kind.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering, fence};

use carafe_classfile::Kind;
use carafe_heap::object::{HEADER_SIZE, LENGTH_OFFSET, array_base};
use carafe_heap::{Ref, ShapeKind};

use super::{Local, Result, exceptions};
use crate::meta::{Access, Class, ClassFlags, P};
use crate::thread::Thread;
use crate::{class, gc, throw};

/// The longest array, as on HotSpot.
pub const MAX_ARRAY_LENGTH: i32 = i32::MAX - 2;

#[inline]
fn allocate(thread: &mut Thread, class: P<Class>, size: usize) -> Result<Ref> {
    let address = match thread.mutator.try_allocate(size) {
        Some(address) => address,
        None => return gc::allocate(thread, class, size),
    };
    let object = Ref::from_address(address);
    object.set(0, class.address());
    Ok(object)
}

/// A zeroed instance of `class`, whatever the state of the class.
#[inline]
pub fn allocate_instance(thread: &mut Thread, class: P<Class>) -> Result<Ref> {
    let object = allocate(thread, class, class.shape.size as usize)?;
    // A thread that gets the object through a race must see its header.
    fence(Ordering::Release);
    if class.flags.contains(ClassFlags::FINALIZABLE) { gc::register_finalizer(thread, object) } else { Ok(object) }
}

/// A zeroed array of the array class `class`.
#[inline]
pub fn allocate_array(thread: &mut Thread, class: P<Class>, length: i32) -> Result<Ref> {
    if length < 0 {
        throw!(thread, "java/lang/NegativeArraySizeException", "{length}");
    } else if length > MAX_ARRAY_LENGTH {
        throw!(thread, "java/lang/OutOfMemoryError", "Requested array size exceeds VM limit");
    }
    let array = allocate(thread, class, class.shape.array_size(length as u32))?;
    array.set(LENGTH_OFFSET, length);
    // Likewise, and its length.
    fence(Ordering::Release);
    Ok(array)
}

/// What `new` does: checks that `class` can be instantiated, initialises it and makes an instance.
pub fn new_instance(thread: &mut Thread, class: P<Class>) -> Result<Local> {
    if class.access.intersects(Access::ABSTRACT | Access::INTERFACE) {
        throw!(thread, "java/lang/InstantiationError", "{class}");
    }
    class::initialize(thread, class)?;
    allocate_instance(thread, class).map(|object| thread.local(object))
}

/// A zeroed array whose elements are of class `component`.
pub fn new_array(thread: &mut Thread, component: P<Class>, length: usize) -> Result<Local> {
    let class = class::array_of(thread, component)?;
    allocate_array(thread, class, i32::try_from(length).unwrap_or(i32::MAX)).map(|array| thread.local(array))
}

/// An array of primitives of `kind`, which have the size of a `T`.
pub fn new_primitive_array<T: Copy>(thread: &mut Thread, kind: Kind, items: &[T]) -> Result<Local> {
    let array = new_array(thread, Class::primitive(kind), items.len())?;
    elements(array.get()).copy_from_slice(items);
    Ok(array)
}

/// An array of `component` that holds what `make` gives for each of `items`. Each call has a scope of its own.
pub fn collect_array<T>(
    thread: &mut Thread,
    component: P<Class>,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    mut make: impl FnMut(&mut Thread, T) -> Result<Local>,
) -> Result<Local> {
    let items = items.into_iter();
    let array = new_array(thread, component, items.len())?;
    for (index, item) in items.enumerate() {
        let element = thread.scope(|thread| make(thread, item).map(Local::get))?;
        thread.store(array.get(), element_offset(index), element);
    }
    Ok(array)
}

/// What `multianewarray` does.
pub fn new_multi_array(thread: &mut Thread, class: P<Class>, lengths: &[i32]) -> Result<Ref> {
    if let Some(length) = lengths.iter().find(|&&length| length < 0) {
        throw!(thread, "java/lang/NegativeArraySizeException", "{length}");
    }
    let (&[length, ref inner @ ..], Some(component)) = (lengths, class.component) else {
        unreachable!("an array class with enough dimensions")
    };
    if inner.is_empty() {
        return allocate_array(thread, class, length);
    }
    let row = |thread: &mut Thread, _| new_multi_array(thread, component, inner).map(|row| thread.local(row));
    thread.scope(|thread| collect_array(thread, component, 0..length, row).map(Local::get))
}

/// What `Object.clone` does.
pub fn clone(thread: &mut Thread, original: Local) -> Result<Ref> {
    let class = original.class();
    // The collector could miss the copy's referent, so references are never cloned.
    let is_reference = !class.shape.is_array() && class.shape.kind != ShapeKind::Instance;
    if !class.flags.contains(ClassFlags::CLONEABLE) || is_reference {
        throw!(thread, "java/lang/CloneNotSupportedException", "{class}");
    }
    let copy = match class.is_array() {
        true => allocate_array(thread, class, original.get().length() as i32)?,
        false => allocate_instance(thread, class)?,
    };
    if class.shape.kind == ShapeKind::ReferenceArray {
        thread.mutator.barrier_range(copy, element_offset(0), copy.length());
    } else if let Some(&offset) = class.shape.ref_offsets().first() {
        thread.mutator.barrier(copy, offset);
    }
    let words = (copy.size() - HEADER_SIZE as usize) / 8;
    // SAFETY: the two objects are distinct and of one size.
    unsafe { copy.field::<u64>(HEADER_SIZE).copy_from_nonoverlapping(original.get().field(HEADER_SIZE), words) };
    fence(Ordering::Release);
    Ok(copy)
}

/// The elements of `array`, which are `T`s, until the next point at which the collector may run. Writing a reference
/// through the slice skips the barrier.
#[inline]
pub fn elements<'a, T>(array: Ref) -> &'a mut [T] {
    debug_assert_eq!(size_of::<T>(), 1 << array.shape().element_shift);
    let first = array.field(array_base(size_of::<T>().ilog2() as u8));
    // SAFETY: the array holds that many elements of this size.
    unsafe { std::slice::from_raw_parts_mut(first, array.length() as usize) }
}

/// The offset of an element of an array of references.
#[inline]
pub fn element_offset(index: usize) -> u32 {
    array_base(2) + index as u32 * 4
}

/// What `aastore` does once the index has been checked.
#[inline]
pub fn store_element(thread: &mut Thread, array: Ref, index: usize, value: Ref) -> Result {
    if !value.is_null() && Class::of(array).component.is_some_and(|wanted| !Class::of(value).is_subtype_of(wanted)) {
        return Err(exceptions::array_store(thread, Class::of(value)));
    }
    thread.store(array, element_offset(index), value);
    Ok(())
}

/// Reads the variable of `kind` at `address` as a volatile one, and gives it as a slot holds it.
#[inline]
pub fn read(address: usize, kind: Kind) -> u64 {
    let order = Ordering::SeqCst;
    // SAFETY: callers pass the address of a variable of this kind, which is aligned.
    unsafe {
        match kind {
            Kind::Boolean | Kind::Byte => (AtomicU8::from_ptr(address as _).load(order) as i8 as u32).into(),
            Kind::Char => AtomicU16::from_ptr(address as _).load(order).into(),
            Kind::Short => (AtomicU16::from_ptr(address as _).load(order) as i16 as u32).into(),
            Kind::Long | Kind::Double => AtomicU64::from_ptr(address as _).load(order),
            _ => AtomicU32::from_ptr(address as _).load(order).into(),
        }
    }
}

/// Writes what a slot holds to the variable of `kind` at `address`, with no write barrier.
#[inline]
pub fn write(address: usize, kind: Kind, bits: u64, volatile: bool) {
    let order = if volatile { Ordering::SeqCst } else { Ordering::Relaxed };
    // SAFETY: callers pass the address of a variable of this kind, which is aligned.
    unsafe {
        match kind {
            Kind::Boolean => AtomicU8::from_ptr(address as _).store(bits as u8 & 1, order),
            Kind::Byte => AtomicU8::from_ptr(address as _).store(bits as u8, order),
            Kind::Char | Kind::Short => AtomicU16::from_ptr(address as _).store(bits as u16, order),
            Kind::Long | Kind::Double => AtomicU64::from_ptr(address as _).store(bits, order),
            _ => AtomicU32::from_ptr(address as _).store(bits as u32, order),
        }
    }
}

/// Reads `field` of `object`, which is null for a static field.
#[inline]
pub fn read_field(object: Ref, field: &crate::meta::Field) -> u64 {
    read(object.address() + field.offset as usize, field.kind)
}

/// Writes `field` of `object`, which is null for a static field.
#[inline]
pub fn write_field(thread: &mut Thread, object: Ref, field: &crate::meta::Field, bits: u64) {
    if field.kind == Kind::Reference && !object.is_null() {
        thread.mutator.barrier(object, field.offset);
    }
    write(object.address() + field.offset as usize, field.kind, bits, field.is_volatile());
}

/// The object that `Unsafe` takes as the base of every static field, whose offset is its address less this one's.
pub const fn static_base() -> Ref {
    Ref::from_address(carafe_heap::map::ROOTS.start)
}
