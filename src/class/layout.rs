//! Where fields lie.

use std::cmp::Reverse;

use carafe_classfile::Kind;
use carafe_heap::object::HEADER_SIZE;
use carafe_heap::{Shape, ShapeKind};

use crate::meta::{Class, Field, FieldFlags, LoaderKind, Slice, Space};

/// The bytes on either side of contended fields. Processors fetch cache lines in pairs.
const PADDING: u32 = 128;

/// Gives each field its offset or address, and the class its shape.
pub fn lay_out(class: &mut Class, fields: &mut [Field]) {
    let (arena, inherited) = (class.arena(), class.superclass.map_or(Shape::default(), |parent| parent.shape));
    let is_boot = class.loader.kind == LoaderKind::Boot;
    let mut instance = Vec::new();
    for field in fields {
        match (field.is_static(), field.kind, field.kind.bytes() as usize) {
            (true, Kind::Reference, size) => field.offset = arena.take(Space::Roots, size, size),
            (true, _, size) => field.offset = arena.take(Space::State, size, size.max(1)),
            (false, ..) => instance.push(field),
        }
    }

    // The largest go first, and smaller ones fill the gap that aligning the first leaves.
    let is_contended = |field: &Field| field.flags.contains(FieldFlags::CONTENDED);
    instance.sort_by_key(|field| (is_contended(field), Reverse(field.kind.bytes()), field.kind != Kind::Reference));
    let mut end = class.superclass.map_or(HEADER_SIZE, |parent| parent.fields_end);
    let mut gap = end..end.next_multiple_of(instance.first().map_or(1, |field| field.kind.bytes().max(1)));
    let mut references = inherited.ref_offsets().to_vec();
    let mut padding = 0;
    for field in instance {
        let size = field.kind.bytes().max(1);
        if is_contended(field) && padding == 0 {
            (end, gap, padding) = (end + PADDING, end..end, PADDING);
        }
        if gap.end.saturating_sub(size) >= gap.start {
            gap.end -= size;
            field.offset = gap.end;
        } else {
            field.offset = end.next_multiple_of(size);
            end = field.offset + size;
        }
        let is_referent = is_boot && field.name == "referent" && class.name == "java/lang/ref/Reference";
        if field.kind == Kind::Reference && !is_referent {
            references.push(field.offset);
        }
    }

    end += padding;
    class.fields_end = end;
    let references: Slice<u32> = match references.len() == usize::from(inherited.ref_count) {
        true => Slice::of(inherited.ref_offsets()),
        false => arena.copy(Space::Hot, &references),
    };
    let kind = match class.name.bytes() {
        _ if !is_boot => inherited.kind,
        b"java/lang/ref/SoftReference" => ShapeKind::Soft,
        b"java/lang/ref/WeakReference" => ShapeKind::Weak,
        b"java/lang/ref/FinalReference" => ShapeKind::Final,
        b"java/lang/ref/PhantomReference" => ShapeKind::Phantom,
        _ => inherited.kind,
    };
    let (ref_offsets, ref_count) = (references.address(), references.len() as _);
    class.shape = Shape { size: end.next_multiple_of(8), ref_offsets, ref_count, kind, element_shift: 0 };
}
