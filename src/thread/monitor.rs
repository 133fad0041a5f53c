//! Monitors (JLS 17.1, 17.2).
//!
//! One bit of an object's status word is the lock, and the owner is the thread whose lock stack holds the object.
//! Another bit tells the owner to wake a queued thread when it unlocks. Waking clears that bit, and the woken thread
//! sets it again if others are left, so a busy monitor's owner keeps to the fast path while one successor gets going.

use super::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::Arc;
use std::time::Duration;

use carafe_heap::Ref;
use carafe_heap::object::status::{INFLATED as QUEUED, THIN as LOCKED};

use super::queues::{self, Stage, Waiter};
use super::{Status, Thread, continuation, identity_hash, known_hash, parking, unmounted};
use crate::runtime::{Local, Result, Thrown};
use crate::{raise, throw};

/// How often a thread tries for a monitor before it sleeps, waiting twice as long each time.
const ATTEMPTS: u32 = 6;

#[inline]
fn try_lock(object: Ref) -> bool {
    object.status().load(Relaxed) & LOCKED == 0 && object.status().fetch_or(LOCKED, Acquire) & LOCKED == 0
}

#[inline]
fn unlock(object: Ref) {
    if object.status().fetch_sub(LOCKED, Release) & QUEUED != 0 {
        wake_successor(object);
    }
}

/// Enters the monitor of `object`, which is not null. Objects may move meanwhile.
#[inline]
pub fn enter(thread: &mut Thread, object: Ref) -> Result {
    if try_lock(object) {
        thread.locks.push(object, false);
    } else if thread.locks.holds(object) {
        thread.locks.push(object, true);
    } else {
        enter_contended(thread, object);
    }
    Ok(())
}

#[cold]
fn enter_contended(thread: &mut Thread, object: Ref) {
    thread.scope(|thread| {
        let object = thread.local(object);
        acquire(thread, object, None);
        thread.locks.push(object.get(), false);
    });
}

/// Leaves the monitor of `object`, which is not null. It collects only if it throws.
#[inline]
pub fn exit(thread: &mut Thread, object: Ref) -> Result {
    match thread.locks.remove(object) {
        Some(false) => unlock(object),
        Some(true) => {}
        None => return Err(not_owner(thread)),
    }
    Ok(())
}

/// Leaves every monitor that the thread has entered, but for the oldest `kept` entries.
pub fn exit_down_to(thread: &mut Thread, kept: usize) {
    for object in thread.locks.objects().skip(kept).rev().collect::<Vec<_>>() {
        let _ = exit(thread, object);
    }
}

#[cold]
fn not_owner(thread: &mut Thread) -> Thrown {
    raise!(thread, "java/lang/IllegalMonitorStateException", "current thread is not owner")
}

fn spin(thread: &mut Thread, object: Local) -> bool {
    (0..ATTEMPTS).any(|attempt| {
        if try_lock(object.get()) {
            return true;
        }
        // Each look takes the cache line from the owner, so looking rarely lets it finish sooner.
        (0..16 << attempt).for_each(|_| std::hint::spin_loop());
        if thread.is_poll_due() {
            thread.answer_poll();
        }
        false
    })
}

/// Takes the lock. `queued` is the thread's place in the queue, if it has one already.
fn acquire(thread: &mut Thread, object: Local, mut queued: Option<Arc<Waiter>>) {
    thread.awaited = object.get();
    let mut is_successor = false;
    loop {
        if let Some(waiter) = queued.take() {
            await_turn(thread, &waiter);
            is_successor = true;
        }
        if spin(thread, object) {
            break;
        }
        let waiter = new_waiter(thread, object.get(), Stage::Entering);
        queues::with(object.get(), |queues| {
            let while_locked = |word: u32| (word & LOCKED != 0).then_some(word | QUEUED);
            if object.get().status().try_update(Relaxed, Relaxed, while_locked).is_ok() {
                let queue = queues.entering_like(&waiter);
                // A thread that has lost a race keeps its place.
                queue.insert(if is_successor { 0 } else { queue.len() }, Arc::clone(&waiter));
                queued = Some(waiter);
            }
        });
    }
    thread.awaited = Ref::NULL;
    if is_successor && queues::with(object.get(), |queues| queues.has_entering()) {
        object.get().status().fetch_or(QUEUED, Relaxed);
    }
}

fn new_waiter(thread: &mut Thread, object: Ref, stage: Stage) -> Arc<Waiter> {
    identity_hash(thread, object);
    match continuation::can_unmount(thread) {
        true => Waiter::new(stage, None, thread.object),
        false => Waiter::new(stage, Some(thread.carrier), Ref::NULL),
    }
}

/// Sleeps until an owner takes `waiter` from the queue.
fn await_turn(thread: &mut Thread, waiter: &Waiter) {
    while waiter.stage() != Stage::Woken {
        match waiter.carrier {
            Some(carrier) => parking::doze(thread, Status::Blocked, &carrier.wake_up, None),
            None => unmounted::block(thread),
        }
    }
}

/// Lets a queued thread try for the monitor of `object`, which has been unlocked.
#[cold]
pub fn wake_successor(object: Ref) {
    let successors = queues::with(object, |queues| {
        object.status().fetch_and(!QUEUED, Relaxed);
        // A virtual successor may wait long for a carrier, so one thread that has its own is woken as well.
        let successors = queues.entering.each_mut().map(|queue| queue.pop_front());
        successors.iter().flatten().for_each(|waiter| waiter.advance(Stage::Woken));
        successors
    });
    for waiter in successors.into_iter().flatten() {
        match waiter.carrier {
            Some(carrier) => carrier.wake_up.give(),
            None => unmounted::unblock(waiter.virtual_thread()),
        }
    }
}

/// `Object.wait`.
pub fn wait(thread: &mut Thread, object: Local, timeout: Option<Duration>) -> Result {
    if !thread.locks.holds(object.get()) {
        return Err(not_owner(thread));
    }
    if parking::take_interrupt(thread) {
        throw!(thread, "java/lang/InterruptedException");
    }
    let waiter = new_waiter(thread, object.get(), Stage::Waiting);
    if waiter.carrier.is_none() {
        unmounted::set_notified(thread.object, false);
    }
    queues::with(object.get(), |queues| queues.waiting.push_back(Arc::clone(&waiter)));
    // The entries stay on the lock stack, where nothing but thread dumps looks until the monitor is taken again.
    thread.awaited = object.get();
    unlock(object.get());

    if let Some(carrier) = waiter.carrier {
        let deadline = timeout.and_then(parking::deadline_after);
        let status = if timeout.is_some() { Status::TimedWaiting } else { Status::Waiting };
        while waiter.stage() == Stage::Waiting && !parking::is_interrupted(thread) && !parking::has_passed(deadline) {
            parking::doze(thread, status, &carrier.wake_up, deadline);
        }
    } else {
        unmounted::wait(thread, timeout);
    }
    let was_notified = waiter.stage() != Stage::Waiting
        || queues::with(object.get(), |queues| {
            let place = queues.waiting.iter().position(|other| Arc::ptr_eq(other, &waiter));
            place.and_then(|place| queues.waiting.remove(place)).is_none()
        });
    acquire(thread, object, was_notified.then_some(waiter));
    // A thread that was both notified and interrupted returns, so that the notification isn't lost (JLS 17.2.4).
    if !was_notified && parking::take_interrupt(thread) {
        throw!(thread, "java/lang/InterruptedException");
    }
    Ok(())
}

/// `Object.notify` and `notifyAll`: moves up to `count` threads from the wait set to the queue for the monitor.
pub fn notify(thread: &mut Thread, object: Ref, count: usize) -> Result {
    if !thread.locks.holds(object) {
        return Err(not_owner(thread));
    }
    // Waiting gives an object its hash.
    if known_hash(object) != 0 {
        queues::with(object, |queues| {
            for _ in 0..count {
                let Some(waiter) = queues.waiting.pop_front() else { break };
                waiter.advance(Stage::Entering);
                match waiter.carrier {
                    Some(carrier) => carrier.set_status(Status::Blocked),
                    None => unmounted::notify(waiter.virtual_thread()),
                }
                queues.entering_like(&waiter).push_back(waiter);
                object.status().fetch_or(QUEUED, Relaxed);
            }
        });
    }
    Ok(())
}
