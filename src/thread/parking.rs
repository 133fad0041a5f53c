//! Parking, sleeping and interrupting platform threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use carafe_heap::Ref;

use super::permit::Permit;
use super::{Carrier, Status, Thread, services};
use crate::meta::{Class, P};
use crate::runtime::Result;
use crate::{offset, throw};

/// How long a thread that has lost the race for a lock leaves its owner alone: less than a sleep would take.
const BACK_OFF: Duration = Duration::from_micros(5);

fn interrupt_flag<'a>(object: Ref) -> &'a AtomicBool {
    // SAFETY: the field is a volatile `boolean`.
    unsafe { AtomicBool::from_ptr(object.field(offset!("java/lang/Thread", "interrupted"))) }
}

/// Whether the carrier has been interrupted. The library mirrors a mounted virtual thread's status there.
pub(super) fn is_interrupted(thread: &Thread) -> bool {
    interrupt_flag(thread.carrier.object()).load(Ordering::SeqCst)
}

/// As [`is_interrupted`], and clears the status.
pub(super) fn take_interrupt(thread: &Thread) -> bool {
    is_interrupted(thread) && interrupt_flag(thread.carrier.object()).swap(false, Ordering::SeqCst)
}

/// None if that is too far off to tell from never.
pub(super) fn deadline_after(timeout: Duration) -> Option<Instant> {
    Instant::now().checked_add(timeout)
}

pub(super) fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

/// Waits for `permit` with the given status.
pub(super) fn doze(thread: &mut Thread, status: Status, permit: &Permit, deadline: Option<Instant>) {
    let carrier = thread.carrier;
    let delays = if status == Status::Blocked { &carrier.blocks } else { &carrier.waits };
    delays.record(|| {
        carrier.set_status(status);
        thread.blocking(|| permit.take(deadline));
    });
    carrier.set_status(Status::Runnable);
}

/// What the `java.lang.Thread` parks for, or null.
pub(super) fn park_blocker(object: Ref) -> Ref {
    object.get(offset!("java/lang/Thread", "parkBlocker"))
}

/// Whether `object` is an instance of the library's class of that name, which need not be loaded.
fn is_a(object: Ref, name: &str) -> bool {
    let is_named = |class: P<Class>| class.name == name && class.loader.is_privileged();
    object.non_null().is_some_and(|object| Class::of(object).ancestry().any(is_named))
}

/// The exclusive owner of `object`, if that is an `AbstractOwnableSynchronizer`; else null.
pub(super) fn synchronizer_owner(object: Ref) -> Ref {
    match is_a(object, "java/util/concurrent/locks/AbstractOwnableSynchronizer") {
        true => object.get(offset!("java/util/concurrent/locks/AbstractOwnableSynchronizer", "exclusiveOwnerThread")),
        false => Ref::NULL,
    }
}

/// A thread that is unparked before it sleeps may find its lock taken again. Were it to try at once, it and the owner would
/// pass the lock's cache line to and fro for every use, and neither would ever sleep. A `StampedLock` names no owner, and
/// always lets others overtake.
fn back_off_if_overtaken(thread: &Thread) {
    let lock = park_blocker(thread.carrier.object());
    if !synchronizer_owner(lock).is_null() || is_a(lock, "java/util/concurrent/locks/StampedLock") {
        let deadline = deadline_after(BACK_OFF);
        while !has_passed(deadline) {
            std::hint::spin_loop();
        }
    }
}

/// `Unsafe.park`. `time` is in milliseconds since the epoch if it is absolute, and else in nanoseconds from now.
pub fn park(thread: &mut Thread, is_absolute: bool, time: i64) {
    let permit = &thread.carrier.park_permit;
    if permit.try_take() {
        return back_off_if_overtaken(thread);
    } else if is_interrupted(thread) || time < 0 {
        return;
    }
    let timeout = if is_absolute {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Duration::from_millis(time as u64).saturating_sub(now)
    } else if time == 0 {
        return doze(thread, Status::Parked, permit, None);
    } else {
        Duration::from_nanos(time as u64)
    };
    doze(thread, Status::TimedParked, permit, deadline_after(timeout));
}

/// `Unsafe.unpark`.
pub fn unpark(object: Ref) {
    if let Some(carrier) = Some(object).filter(|object| !object.is_null()).and_then(Carrier::of) {
        carrier.park_permit.give();
    }
}

/// Wakes a thread whose interrupt status has been set.
pub fn interrupt(object: Ref) {
    if let Some(carrier) = Carrier::of(object) {
        services::rouse_carrier(carrier);
        carrier.park_permit.give();
        carrier.wake_up.give();
    }
}

/// `Thread.sleep`.
pub fn sleep(thread: &mut Thread, nanos: i64) -> Result {
    let Ok(nanos) = u64::try_from(nanos) else {
        throw!(thread, "java/lang/IllegalArgumentException", "nanosecond timeout value out of range");
    };
    let deadline = deadline_after(Duration::from_nanos(nanos));
    loop {
        if take_interrupt(thread) {
            throw!(thread, "java/lang/InterruptedException", "sleep interrupted");
        } else if nanos == 0 {
            thread.blocking(std::thread::yield_now);
            return Ok(());
        } else if has_passed(deadline) {
            return Ok(());
        }
        doze(thread, Status::Sleeping, &thread.carrier.wake_up, deadline);
    }
}
