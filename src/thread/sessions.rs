//! Closing a shared memory session, whose memory other threads may be accessing.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Carrier, Thread, stop_the_world};
use crate::meta::MethodFlags;
use crate::runtime::Result;
use crate::runtime::frames::{self, JavaFrame};

/// How often the world has been stopped to close a session.
static CLOSURES: AtomicUsize = AtomicUsize::new(0);

/// Waits until each thread has been seen outside every scoped access. Any that it begins later finds the session closed.
pub fn await_accesses(thread: &mut Thread) {
    let is_accessing = |carrier: &Carrier| {
        let scoped = |frame: JavaFrame| match frame.method.flags.contains(MethodFlags::SCOPED) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        carrier.threads().any(|thread| frames::walk(thread, scoped).is_some())
    };
    let mut unseen = Carrier::all();
    unseen.retain(|&carrier| !std::ptr::eq(carrier, thread.carrier));
    while !unseen.is_empty() {
        stop_the_world(thread, |_, _| {
            CLOSURES.fetch_add(1, Relaxed);
            unseen.retain(|carrier| is_accessing(carrier));
        });
    }
}

/// Polls, and tells whether a session was closed meanwhile. A loop that has tested its sessions in advance must leave.
pub fn poll(thread: &mut Thread) -> Result<bool> {
    let before = CLOSURES.load(Relaxed);
    thread.poll().map(|()| CLOSURES.load(Relaxed) != before)
}
