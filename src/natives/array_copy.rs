//! `System.arraycopy`.

use carafe_classfile::Kind;
use carafe_heap::Ref;
use carafe_heap::object::array_base;

use super::Native;
use crate::meta::{Class, P};
use crate::runtime::{Result, Thrown, exceptions, objects};
use crate::thread::Thread;
use crate::{natives, raise};

pub const NATIVES: &[Native] = natives! {
    "java/lang/System" {
        Memory "arraycopy" => array_copy,
    }
};

const STORE: &str = "java/lang/ArrayStoreException";

/// `System.arraycopy`. It collects only if it throws.
#[inline]
pub fn array_copy(thread: &mut Thread, source: Ref, from: i32, target: Ref, to: i32, count: i32) -> Result {
    if source.is_null() || target.is_null() {
        return Err(exceptions::null_pointer(thread));
    }
    let (Some(given), Some(wanted)) = (Class::of(source).component, Class::of(target).component) else {
        return Err(not_an_array(thread, Class::of(source), Class::of(target)));
    };
    if given.kind != wanted.kind {
        let (given, wanted) = (element_name(given), element_name(wanted));
        return Err(raise!(thread, STORE, "arraycopy: type mismatch: can not copy {given}[] into {wanted}[]"));
    }
    if (from | to | count) < 0
        || from as u32 + count as u32 > source.length()
        || to as u32 + count as u32 > target.length()
    {
        return Err(out_of_bounds(thread, given, [(from, source.length()), (to, target.length())], count));
    }
    let (from, to, count) = (from as usize, to as usize, count as usize);
    if given.kind == Kind::Reference {
        if !given.is_subtype_of(wanted) {
            return copy_checked(thread, &objects::elements(source)[from..from + count], given, target, to);
        }
        thread.mutator.barrier_range(target, objects::element_offset(to), count as u32);
    }
    let shift = source.shape().element_shift;
    let element = |array: Ref, index: usize| array.field::<u8>(array_base(shift)).wrapping_add(index << shift);
    // SAFETY: both ranges lie inside their arrays, whose elements are of one size.
    unsafe { element(target, to).copy_from(element(source, from), count << shift) };
    Ok(())
}

/// Copies up to the first element that doesn't fit. The arrays are of different classes, so they don't overlap.
fn copy_checked(thread: &mut Thread, elements: &[Ref], given: P<Class>, target: Ref, to: usize) -> Result {
    let wanted = Class::of(target).component.expect("the target is an array");
    thread.mutator.barrier_range(target, objects::element_offset(to), elements.len() as u32);
    for (&element, place) in elements.iter().zip(&mut objects::elements(target)[to..]) {
        if !element.is_null() && !Class::of(element).is_subtype_of(wanted) {
            return Err(match wanted.is_subtype_of(given) {
                true => raise!(
                    thread,
                    STORE,
                    "arraycopy: element type mismatch: can not cast one of the elements of {given}[] to the type of \
                     the destination array, {wanted}"
                ),
                false => raise!(thread, STORE, "arraycopy: type mismatch: can not copy {given}[] into {wanted}[]"),
            });
        }
        *place = element;
    }
    Ok(())
}

fn element_name(element: P<Class>) -> String {
    if element.is_primitive() { element.to_string() } else { "object array".into() }
}

#[cold]
fn not_an_array(thread: &mut Thread, source: P<Class>, target: P<Class>) -> Thrown {
    let (role, class) = if source.is_array() { ("destination", target) } else { ("source", source) };
    raise!(thread, STORE, "arraycopy: {role} type {class} is not an array")
}

#[cold]
fn out_of_bounds(thread: &mut Thread, element: P<Class>, ranges: [(i32, u32); 2], count: i32) -> Thrown {
    let name = element_name(element);
    let roles = || ["source", "destination"].into_iter().zip(ranges);
    let negative = roles().find(|(_, (start, _))| *start < 0);
    let message = negative
        .map(|(role, (start, length))| format!("{role} index {start} out of bounds for {name}[{length}]"))
        .or_else(|| (count < 0).then(|| format!("length {count} is negative")))
        .or_else(|| {
            let mut ends = roles().map(|(role, (start, length))| (role, start as u32 + count as u32, length));
            let (role, end, length) = ends.find(|(_, end, length)| end > length)?;
            Some(format!("last {role} index {end} out of bounds for {name}[{length}]"))
        });
    raise!(thread, "java/lang/ArrayIndexOutOfBoundsException", "arraycopy: {}", message.unwrap_or_default())
}
