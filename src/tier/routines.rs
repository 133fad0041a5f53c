//! The functions that compiled code calls with no frame record: they neither collect nor throw.
//!
//! Compiled code has checked every range.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use carafe_classfile::Kind;
use carafe_heap::Ref;
use carafe_heap::object::{HEADER_SIZE, ShapeKind, array_base};
use carafe_jit::runtime::Routine;
use carafe_routines::{arrays, math, text};

use super::helpers::Function;
use crate::clock;
use crate::meta::{Class, ClassFlags, P};
use crate::runtime::objects;
use crate::thread::{Thread, monitor};

pub const fn address(routine: Routine) -> Function {
    Function(match routine {
        Routine::Barrier => barrier as _,
        Routine::IsSubtype => is_subtype as _,
        Routine::FloatRemainder => math::float_remainder as _,
        Routine::DoubleRemainder => math::remainder as _,
        Routine::ArrayCopy => array_copy as _,
        Routine::Move => arrays::copy as _,
        Routine::Clone => clone as _,
        Routine::Mismatch => mismatch as _,
        Routine::CountPositives => count_positives as _,
        Routine::IndexOfByte => index_of_byte as _,
        Routine::Inflate => inflate as _,
        Routine::Compress => compress as _,
        Routine::Hash => hash as _,
        Routine::NanoTime => nano_time as _,
        Routine::Wake => wake as _,
        Routine::EnterVm => enter_vm as _,
    })
}

extern "C" fn barrier(thread: &mut Thread, object: usize, offset: usize) {
    thread.mutator.barrier(Ref::from_address(object), offset as u32);
}

extern "C" fn wake(object: usize) {
    monitor::wake_successor(Ref::from_address(object));
}

extern "C" fn enter_vm(thread: &mut Thread) {
    thread.enter_vm();
}

extern "C" fn is_subtype(class: usize, target: usize) -> u32 {
    P::<Class>::at(class as u32).is_subtype_of(P::at(target as u32)).into()
}

extern "C" fn nano_time() -> i64 {
    clock::nanoseconds()
}

extern "C" fn array_copy(thread: &mut Thread, source: usize, from: u32, target: usize, to: u32, count: u32) -> u32 {
    let (source, target) = (Ref::from_address(source), Ref::from_address(target));
    if source.is_null() || target.is_null() {
        return 0;
    }
    let (given, wanted) = (Class::of(source), Class::of(target));
    let fits = |array: Ref, start: u32| u64::from(start) + u64::from(count) <= u64::from(array.length());
    if !(wanted.is_array() && given.is_array() && fits(source, from) && fits(target, to)) {
        return 0;
    }
    if wanted.shape.kind == ShapeKind::ReferenceArray && given.shape.kind == ShapeKind::ReferenceArray {
        let accepts = |element: &Ref| {
            element.is_null() || wanted.component.is_some_and(|it| Class::of(*element).is_subtype_of(it))
        };
        if !given.is_subtype_of(wanted)
            && !objects::elements(source)[from as usize..][..count as usize].iter().all(accepts)
        {
            return 0;
        }
        thread.mutator.barrier_range(target, objects::element_offset(to as usize), count);
    } else if given != wanted {
        return 0;
    }
    let shift = wanted.shape.element_shift;
    let element = |array: Ref, index: u32| array.field::<u8>(array_base(shift)).wrapping_add((index as usize) << shift);
    // SAFETY: both ranges lie inside their arrays, whose elements are of one size.
    unsafe { arrays::copy(element(target, to), element(source, from), (count as usize) << shift) };
    1
}

extern "C" fn clone(thread: &mut Thread, original: usize) -> usize {
    let (original, header) = (Ref::from_address(original), HEADER_SIZE as usize);
    let (class, size) = (Class::of(original), original.size());
    let is_plain = class.flags & (ClassFlags::CLONEABLE | ClassFlags::FINALIZABLE) == ClassFlags::CLONEABLE
        && (class.is_array() || class.shape.kind == ShapeKind::Instance);
    let Some(copy) = is_plain.then(|| thread.mutator.try_take(size)).flatten() else { return 0 };
    // The status word starts as zero.
    Ref::from_address(copy).set(0, u64::from(class.address()));
    // SAFETY: the copy is fresh and as large as the original.
    unsafe { ((copy + header) as *mut u8).copy_from_nonoverlapping(original.field(HEADER_SIZE), size - header) };
    std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
    copy
}

extern "C" fn mismatch(a: *const u8, b: *const u8, count: usize) -> isize {
    // SAFETY: both ranges are readable.
    let (a, b) = unsafe { (from_raw_parts(a, count), from_raw_parts(b, count)) };
    arrays::mismatch(a, b).map_or(-1, |index| index as isize)
}

extern "C" fn count_positives(bytes: *const u8, count: u32) -> u32 {
    // SAFETY: the range is readable.
    text::leading_ascii(unsafe { from_raw_parts(bytes, count as usize) }) as u32
}

extern "C" fn index_of_byte(bytes: *const u8, from: u32, to: u32, byte: i32) -> i32 {
    // SAFETY: the range is readable.
    let bytes = unsafe { from_raw_parts(bytes.add(from as usize), (to - from) as usize) };
    text::find_byte(bytes, byte as u8).map_or(-1, |index| (from as usize + index) as i32)
}

extern "C" fn inflate(bytes: *const u8, chars: *mut u16, count: u32) {
    // SAFETY: the ranges lie in different arrays.
    let (bytes, chars) = unsafe { (from_raw_parts(bytes, count as usize), from_raw_parts_mut(chars, count as usize)) };
    text::inflate(bytes, chars);
}

extern "C" fn compress(chars: *const u16, bytes: *mut u8, count: u32, greatest: u32) -> u32 {
    // SAFETY: the ranges lie in different arrays.
    let (chars, bytes) = unsafe { (from_raw_parts(chars, count as usize), from_raw_parts_mut(bytes, count as usize)) };
    text::compress(chars, bytes, greatest as u16) as u32
}

/// `ArraysSupport.vectorizedHashCode`, where the code of `boolean` stands for unsigned bytes.
extern "C" fn hash(array: usize, from: u32, count: u32, initial: u32, code: u32) -> u32 {
    fn over<T: arrays::Hashed>(array: usize, from: u32, count: u32, initial: u32) -> u32 {
        let first = Ref::from_address(array).field::<T>(array_base(0)).wrapping_add(from as usize);
        // SAFETY: the library has checked the range.
        T::hash(unsafe { from_raw_parts(first, count as usize) }, initial)
    }
    let over = match Kind::PRIMITIVES[(code - Kind::Boolean as u32) as usize] {
        Kind::Boolean => over::<u8>,
        Kind::Byte => over::<i8>,
        Kind::Char => over::<u16>,
        Kind::Short => over::<i16>,
        _ => over::<i32>,
    };
    over(array, from, count, initial)
}
