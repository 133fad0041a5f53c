//! What other threads are doing: their stacks, the monitors that they hold and want, and cycles among them.

use std::ops::ControlFlow;

use carafe_heap::Ref;

use super::parking::{park_blocker, synchronizer_owner};
use super::{Carrier, Status, Thread, World, unmounted};
use crate::runtime::Local;
use crate::runtime::frames::{self, JavaFrame};
use crate::{gc, trace};

const MONITOREXIT: u8 = 0xc3;

/// A thread's stack, as traces show it.
#[derive(Default)]
pub struct StackDump {
    /// Newest first, without hidden frames.
    pub frames: Vec<JavaFrame>,
    /// The monitors that it holds, newest first, each with the index of the frame that entered it if that is known.
    pub monitors: Vec<(Local, Option<usize>)>,
}

impl StackDump {
    /// Looks at `target`, which is stopped or is `thread`.
    pub(crate) fn of(thread: &mut Thread, target: *const Thread, most_frames: usize) -> StackDump {
        // SAFETY: the caller keeps the target from running.
        let target = unsafe { &*target };
        let (newest, released, mut held) = (target.frame, target.awaited, target.locks.objects().collect::<Vec<_>>());
        let (mut frames, mut monitors) = (Vec::new(), Vec::new());
        let _ = frames::walk_from(newest, &mut |frame| {
            let place = (frames.len() < most_frames).then_some(frames.len());
            monitors.extend((0..monitors_held(frame)).map_while(|_| held.pop()).map(|object| (object, place)));
            if place.is_some() && !trace::is_hidden(&frame.method) {
                frames.push(frame);
            }
            ControlFlow::Continue(())
        });
        monitors.extend(held.into_iter().rev().map(|object| (object, None)));
        monitors.retain(|&(object, _)| object != released);
        let place = |place: Option<usize>| place.filter(|&place| place < frames.len());
        let monitors = monitors.into_iter().map(|(object, at)| (thread.local(object), place(at))).collect();
        StackDump { frames, monitors }
    }
}

/// How many monitors `frame` holds. Compilers guard each `synchronized` block with a handler that leaves its monitor.
fn monitors_held(JavaFrame { method, bci }: JavaFrame) -> usize {
    let in_blocks = method.code().map_or(0, |code| {
        let leaves_monitor = |&start: &u16| code.bytes[start.into()..].iter().take(5).any(|&byte| byte == MONITOREXIT);
        let guards = code.handlers().filter(|handler| handler.catch_type == 0 && handler.covers(bci.into()));
        guards.map(|handler| handler.handler).filter(leaves_monitor).count()
    });
    in_blocks + usize::from(method.is_synchronized())
}

/// A platform thread at one moment.
pub struct Snapshot {
    pub object: Local,
    /// Its [`Status`], as a number.
    pub status: i32,
    pub awaited: Option<(Wait, Local)>,
    /// The thread that has what it waits for, or null.
    pub blocker: Local,
    pub stack: StackDump,
}

impl Snapshot {
    pub fn of(thread: &mut Thread, world: &World, carrier: &Carrier, most_frames: usize) -> Snapshot {
        Snapshot {
            object: thread.local(carrier.object()),
            status: carrier.status(),
            awaited: awaited(carrier, carrier.object()).map(|(wait, object)| (wait, thread.local(object))),
            blocker: thread.local(blocker(world, carrier, true).map_or(Ref::NULL, Carrier::object)),
            stack: carrier.threads().last().map(|own| StackDump::of(thread, own, most_frames)).unwrap_or_default(),
        }
    }
}

/// What a thread waits for, in the order of `ThreadSnapshot.BlockerLockType`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// To be unparked; the object is its blocker.
    Permit,
    /// To enter the monitor.
    Entry,
    /// To be notified.
    Notification,
}

/// What the `java.lang.Thread` `object`, which `carrier` runs, is waiting for. The world must be stopped.
pub fn awaited(carrier: &Carrier, object: Ref) -> Option<(Wait, Ref)> {
    let is = |statuses: &[Status]| statuses.iter().any(|&status| carrier.status() == status as i32);
    let (wait, object) = if is(&[Status::Blocked]) {
        (Wait::Entry, carrier.awaited())
    } else if is(&[Status::Parked, Status::TimedParked]) {
        (Wait::Permit, park_blocker(object))
    } else {
        (Wait::Notification, carrier.awaited())
    };
    (!object.is_null()).then_some((wait, object))
}

/// What a virtual thread that has left its carrier is waiting for.
pub fn awaited_unmounted(target: &Thread) -> Option<(Wait, Ref)> {
    let (wait, object) = match target.awaited {
        Ref::NULL => (Wait::Permit, park_blocker(target.object)),
        monitor if unmounted::is_waiting(target.object) => (Wait::Notification, monitor),
        monitor => (Wait::Entry, monitor),
    };
    (!object.is_null()).then_some((wait, object))
}

/// Calls `visit` with each reachable `AbstractOwnableSynchronizer` that a thread owns, and with that thread.
pub fn for_each_held_synchronizer(world: &World, visit: &mut dyn FnMut(Ref, Ref)) {
    gc::for_each_object(world, &mut |object| match synchronizer_owner(object) {
        Ref::NULL => {}
        owner => visit(object, owner),
    });
}

/// The platform thread that has what `carrier` is waiting for.
fn blocker(world: &World, carrier: &Carrier, with_synchronizers: bool) -> Option<&'static Carrier> {
    match awaited(carrier, carrier.object())? {
        (Wait::Permit, object) => Some(synchronizer_owner(object))
            .filter(|owner| with_synchronizers && !owner.is_null())
            .and_then(Carrier::of),
        (_, object) => world
            .carriers()
            .iter()
            .copied()
            .find(|other| other.awaited() != object && other.threads().any(|thread| thread.locks.holds(object))),
    }
}

/// The platform threads that wait for each other in a cycle.
pub fn deadlocked(world: &World, with_synchronizers: bool) -> Vec<&'static Carrier> {
    let carriers = world.carriers();
    let successor = |carrier: &&Carrier| {
        awaited(carrier, carrier.object()).filter(|&(wait, _)| wait != Wait::Notification)?;
        let blocker = blocker(world, carrier, with_synchronizers)?;
        carriers.iter().position(|&other| std::ptr::eq(other, blocker))
    };
    let successors: Vec<Option<usize>> = carriers.iter().map(successor).collect();
    let is_in_cycle = |&start: &usize| {
        std::iter::successors(successors[start], |&next| successors[next])
            .take(carriers.len())
            .any(|next| next == start)
    };
    (0..carriers.len()).filter(is_in_cycle).map(|index| carriers[index]).collect()
}

/// The carrier that runs the `java.lang.Thread` `object`, and the stack that is its own. That is missing if the
/// thread has no system thread yet. The world must be stopped.
pub fn locate(world: &World, object: Ref) -> Option<(&'static Carrier, Option<&'static Thread>)> {
    if let Some(carrier) = Carrier::of(object) {
        return Some((carrier, carrier.threads().last().map(|thread| &*thread)));
    }
    let mounted = world.threads().find(|thread| thread.object == object && !thread.parent.is_null())?;
    Some((mounted.carrier, Some(mounted)))
}
