//! Continuations and virtual threads.

use carafe_heap::Ref;

use super::Native;
use crate::runtime::{Local, Result};
use crate::thread::{Thread, continuation, unmounted};
use crate::vm::vm;
use crate::{natives, throw};

pub const NATIVES: &[Native] = natives! {
    "jdk/internal/vm/ContinuationSupport" {
        Pure "isSupported0" => |_: &mut Thread| vm().options.switch("VMContinuations") != Some(false),
    }
    "jdk/internal/vm/Continuation" {
        Pure "registerNatives" => nothing,
        Effect "enterSpecial" => |thread: &mut Thread, this: Local, _is_resumed: bool, is_virtual: bool| {
            continuation::enter(thread, this, is_virtual)
        },
        Effect "doYield" => suspend,
        Effect "isPinned0" => |thread: &mut Thread| continuation::pinned(thread).map_or(0, |reason| reason as i32),
        Effect "pin" => |thread: &mut Thread| thread.critical_sections += 1,
        Effect "unpin" => unpin,
        Effect "isEmpty()Z" => |_: &mut Thread, this: Ref| !continuation::has_frames(this),
    }
    "java/lang/VirtualThread" {
        Pure "registerNatives" => nothing,
        Effect "takeVirtualThreadListToUnblock" => unmounted::next_to_unblock,
        // These inform JVMTI and Flight Recorder, neither of which is present.
        Pure "notifyJvmtiStart" => nothing,
        Pure "notifyJvmtiEnd" => nothing,
        Pure "notifyJvmtiMount" => nothing,
        Pure "notifyJvmtiUnmount" => nothing,
        Pure "notifyJvmtiDisableSuspend" => nothing,
        Pure "postPinnedEvent" => nothing,
    }
};

fn nothing(_: &mut Thread) {}

fn suspend(thread: &mut Thread) -> i32 {
    if let Some(reason) = continuation::pinned(thread) {
        return reason as i32;
    }
    continuation::suspend(thread);
    0
}

fn unpin(thread: &mut Thread) -> Result {
    match thread.critical_sections.checked_sub(1) {
        Some(count) => thread.critical_sections = count,
        None if thread.parent.is_null() => {}
        None => throw!(thread, "java/lang/IllegalStateException", "not pinned"),
    }
    Ok(())
}
