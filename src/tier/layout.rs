//! The VM's data as compiled code sees it.

use std::mem::offset_of;

use carafe_heap::object::status;
use carafe_heap::{Mutator, Shape, mutator};
use carafe_jit::runtime::{ClassLayout, FrameLayout, Layout, ObjectLayout, ThreadLayout};

use super::helpers::{FUNCTIONS, Function};
use crate::meta::{Class, ClassState, DISPLAY_DEPTH, EntrySlot, InitState, Method};
use crate::runtime::Handles;
use crate::runtime::frames::{Frame, FrameKind};
use crate::thread::{Carrier, LockStack, Thread};

/// The part of a thread that only compiled code uses.
#[repr(C)]
pub struct Linkage {
    functions: &'static Function,
    result: u64,
}

impl Default for Linkage {
    fn default() -> Linkage {
        Linkage { functions: &FUNCTIONS[0], result: 0 }
    }
}

macro_rules! at {
    ($($type:ty => $field:ident),+) => { (0 $(+ offset_of!($type, $field))+) as i32 };
}

pub static LAYOUT: Layout = Layout {
    thread: ThreadLayout {
        top: at!(Thread => mutator, Mutator => top),
        end: at!(Thread => mutator, Mutator => end),
        limit: at!(Thread => limit),
        exception: at!(Thread => exception),
        arguments: at!(Thread => arguments),
        functions: at!(Thread => linkage, Linkage => functions),
        result: at!(Thread => linkage, Linkage => result),
        current: at!(Thread => object),
        scoped_values: at!(Thread => scoped_value_cache),
        carrier: at!(Thread => carrier),
        carrier_object: Carrier::OBJECT_OFFSET as i32,
        carrier_running: Carrier::RUNNING_OFFSET as i32,
        frame: at!(Thread => frame),
        pins: at!(Thread => pins),
        handles: at!(Thread => handles, Handles => len),
        handle_floor: at!(Thread => handles, Handles => floor),
        lock_top: at!(Thread => locks, LockStack => top),
        lock_end: at!(Thread => locks, LockStack => end),
    },
    class: ClassLayout {
        size: at!(Class => shape, Shape => size),
        element_shift: at!(Class => shape, Shape => element_shift),
        depth: at!(Class => depth),
        display: at!(Class => display),
        display_depth: DISPLAY_DEPTH as u32,
        interface_table: at!(Class => interface_table),
        interface_mask: at!(Class => interface_mask),
        interface_hash: at!(Class => interface_hash),
        component: at!(Class => component),
        mirror: at!(Class => mirror),
        state: at!(Class => state),
        initialized: InitState::Initialized as u8,
        state_array: at!(ClassState => array),
        vtable: Class::VTABLE_OFFSET as i32,
    },
    object: ObjectLayout {
        overrun: mutator::OVERRUN as u32,
        barrier_bit: status::BARRIER,
        locked_bit: status::THIN,
        queued_bit: status::INFLATED,
        hash_shift: status::HASH_SHIFT,
        carded_length: mutator::CARDED_LENGTH,
        card_table: mutator::CARD_TABLE as u64,
        card_shift: mutator::CARD_SHIFT,
        card_reference_shift: mutator::CARD_REF_SHIFT,
    },
    frame: FrameLayout {
        size: size_of::<Frame>() as i32,
        previous: at!(Frame => previous),
        pc: at!(Frame => pc),
        kind: at!(Frame => kind),
        method: at!(Frame => method),
        object: at!(Frame => locked),
        exit_kind: FrameKind::Exit as u32,
        native_kind: FrameKind::Native as u32,
    },
    slot_entry: at!(EntrySlot => entry),
    slot_counter: at!(EntrySlot => counter),
    method_slot: at!(Method => slot),
};

const _: () = assert!(offset_of!(ClassState, init) == 0);
