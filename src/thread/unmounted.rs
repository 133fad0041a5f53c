//! Virtual threads that give up their carriers to wait for or on a monitor (JEP 491).
//!
//! The VM sets `VirtualThread.state` and yields; the library then completes the transition. To resume a thread, the VM
//! hands it to the library's unblocker thread, as whoever leaves a monitor can't run Java there.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use carafe_classfile::Kind;
use carafe_heap::{Ref, Visit};
use parking_lot::Mutex;

use super::permit::Permit;
use super::{Status, Thread, continuation, parking};
use crate::offset;
use crate::runtime::objects;

/// The threads to unblock. Nothing holds this lock across a safepoint.
static READY: Mutex<VecDeque<Ref>> = Mutex::new(VecDeque::new());
static MADE_READY: Permit = Permit::new();

/// The value of one of `VirtualThread`'s constants.
macro_rules! state {
    ($name:literal) => {
        Ref::NULL.get::<i32>(offset!("java/lang/VirtualThread", $name))
    };
}

fn state_of<'a>(object: Ref) -> &'a AtomicI32 {
    // SAFETY: the field is a volatile `int`.
    unsafe { AtomicI32::from_ptr(object.field(offset!("java/lang/VirtualThread", "state"))) }
}

pub(super) fn set_notified(object: Ref, value: bool) {
    let address = object.address() + offset!("java/lang/VirtualThread", "notified") as usize;
    objects::write(address, Kind::Boolean, value.into(), true);
}

/// Yields until the thread is unblocked.
pub(super) fn block(thread: &mut Thread) {
    state_of(thread.object).store(state!("BLOCKING"), Ordering::SeqCst);
    continuation::suspend(thread);
}

/// Yields until the thread is interrupted, or notified and unblocked, or the time is up.
pub(super) fn wait(thread: &mut Thread, timeout: Option<Duration>) {
    let millis = timeout.map_or(0, |timeout| timeout.as_millis() as i64);
    thread.object.set(offset!("java/lang/VirtualThread", "timeout"), millis);
    let state = if timeout.is_some() { state!("TIMED_WAITING") } else { state!("WAITING") };
    state_of(thread.object).store(state, Ordering::SeqCst);
    continuation::suspend(thread);
}

/// Whether the thread is in a monitor's wait set.
pub(super) fn is_waiting(object: Ref) -> bool {
    [state!("WAIT"), state!("TIMED_WAIT")].contains(&(state_of(object).load(Ordering::SeqCst) & !state!("SUSPENDED")))
}

/// Turns a waiting thread into a blocked one. If it is still on its way out, the library does so.
pub(super) fn notify(object: Ref) {
    set_notified(object, true);
    let from_waiting = |state| (state == state!("WAIT") || state == state!("TIMED_WAIT")).then(|| state!("BLOCKED"));
    let _ = state_of(object).try_update(Ordering::SeqCst, Ordering::SeqCst, from_waiting);
}

/// Has a blocked thread scheduled.
pub(super) fn unblock(object: Ref) {
    READY.lock().push_back(object);
    MADE_READY.give();
}

/// `VirtualThread.takeVirtualThreadListToUnblock`: waits for a thread, and gives it as a list of one.
pub fn next_to_unblock(thread: &mut Thread) -> Ref {
    loop {
        if let Some(object) = READY.lock().pop_front() {
            object.set(offset!("java/lang/VirtualThread", "onWaitingList"), true);
            return object;
        }
        parking::doze(thread, Status::Runnable, &MADE_READY, None);
    }
}

pub(super) fn visit_roots(visit: &mut Visit) {
    visit(READY.lock().make_contiguous());
}
