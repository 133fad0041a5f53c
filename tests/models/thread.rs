//! The VM's protocols for threads, around platform threads that run no Java and are never interrupted.

#![expect(dead_code, reason = "the protocols' files have more in them than the models use")]

#[path = "../../src/thread/locks.rs"]
mod locks;
#[path = "../../src/thread/monitor.rs"]
pub mod monitor;
#[path = "../../src/thread/permit.rs"]
mod permit;
#[path = "../../src/thread/queues.rs"]
mod queues;
#[path = "../../src/thread/safepoint.rs"]
mod safepoint;

use shuttle::sync::atomic::{self, AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};

pub use self::safepoint::stop_the_world;
use crate::Ref;
use crate::runtime::{Local, Result};

#[derive(Clone, Copy)]
enum Status {
    Blocked,
    Waiting,
    TimedWaiting,
}

#[derive(Default)]
pub struct Carrier {
    is_running: AtomicBool,
    current: AtomicPtr<Thread>,
    wake_up: permit::Permit,
}

pub struct Thread {
    carrier: &'static Carrier,
    limit: AtomicUsize,
    stack_limit: usize,
    pins: u32,
    borrowed: Nothing,
    locks: locks::LockStack,
    object: Ref,
    awaited: Ref,
}

#[derive(Default)]
struct Nothing;

/// Attaches the current thread, and has it do `work` inside the VM.
pub fn run(work: impl FnOnce(&mut Thread)) {
    let carrier: &Carrier = Box::leak(Box::default());
    let (limit, stack_limit, pins, borrowed, locks, object, awaited) = Default::default();
    let thread = &mut Thread { carrier, limit, stack_limit, pins, borrowed, locks, object, awaited };
    carrier::CARRIERS.lock().push(carrier);
    carrier.current.store(thread, SeqCst);
    thread.enter_vm();
    work(thread);
    carrier::CARRIERS.lock().retain(|&other| !std::ptr::eq(other, carrier));
}

impl Carrier {
    fn all() -> Vec<&'static Carrier> {
        carrier::CARRIERS.lock().clone()
    }

    fn is_alive(&self) -> bool {
        true
    }

    fn threads(&self) -> Option<&'static mut Thread> {
        None
    }

    fn set_status(&self, _: Status) {}
}

impl Thread {
    pub fn id(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    fn scope(&mut self, work: impl FnOnce(&mut Thread)) {
        work(self);
    }

    fn local(&self, object: Ref) -> Local {
        Local(object)
    }

    fn report_bus_error(&self) -> Result {
        unreachable!()
    }
}

impl Nothing {
    fn any(&self) -> bool {
        false
    }
}

fn known_hash(object: Ref) -> u32 {
    object.0
}

fn identity_hash(_: &mut Thread, _: Ref) {}

mod carrier {
    pub static CARRIERS: crate::Mutex<Vec<&'static super::Carrier>> = crate::Mutex::new(Vec::new());
}

/// A thread that sleeps without a timeout wakes only if its own word is named, so a lost wake-up is a deadlock.
mod futex {
    use super::atomic::{AtomicU32, Ordering::SeqCst};

    static SLEEPERS: crate::Mutex<Vec<(usize, shuttle::thread::ThreadId)>> = crate::Mutex::new(Vec::new());
    static WOKEN: crate::Condvar = crate::Condvar::new();

    pub fn wait(word: &AtomicU32, expected: u32, timeout: Option<std::time::Duration>) {
        let (mut sleepers, own) = (SLEEPERS.lock(), (std::ptr::from_ref(word).addr(), shuttle::thread::current().id()));
        if timeout.is_none() && word.load(SeqCst) == expected {
            sleepers.push(own);
            WOKEN.wait_while(&mut sleepers, |sleepers| sleepers.contains(&own));
        }
    }

    pub fn wake_all(word: &AtomicU32) {
        SLEEPERS.lock().retain(|sleeper| sleeper.0 != std::ptr::from_ref(word).addr());
        WOKEN.notify_all();
    }
}

mod parking {
    use std::time::{Duration, Instant};

    use super::permit::Permit;
    use super::{Status, Thread};

    pub fn doze(thread: &mut Thread, _: Status, permit: &Permit, deadline: Option<Instant>) {
        thread.blocking(|| permit.take(deadline));
    }

    /// Every timeout is up at once, but the scheduler may let any time pass before the thread goes on.
    pub fn deadline_after(_: Duration) -> Option<Instant> {
        Some(Instant::now())
    }

    pub fn has_passed(deadline: Option<Instant>) -> bool {
        deadline.is_some()
    }

    pub fn is_interrupted(_: &Thread) -> bool {
        false
    }

    pub use is_interrupted as take_interrupt;
}

mod continuation {
    pub use super::parking::is_interrupted as can_unmount;
}

mod unmounted {
    use super::{Ref, Thread};

    pub fn block(_: &mut Thread) {
        unreachable!()
    }

    pub fn wait(_: &mut Thread, _: Option<std::time::Duration>) {
        unreachable!()
    }

    pub fn set_notified(_: Ref, _: bool) {
        unreachable!()
    }

    pub fn unblock(_: Ref) {
        unreachable!()
    }

    pub use unblock as notify;
}
