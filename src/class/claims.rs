//! Which thread initialises a class: steps 1 to 5 and 10 of JVMS 5.5.

use parking_lot::{Condvar, Mutex};

use crate::meta::{Class, InitState, P};
use crate::thread::Thread;

/// Each class that is being initialised, and the address of the thread that is at it.
static RUNNING: Mutex<Vec<(P<Class>, usize)>> = Mutex::new(Vec::new());
static FINISHED: Condvar = Condvar::new();

/// Takes on initialising a linked class, or waits for the thread that has. False if it is not for this thread to do:
/// the class is initialised or erroneous, or the thread is at it already.
pub fn claim(thread: &mut Thread, class: P<Class>) -> bool {
    while !try_claim(thread, class) {
        // A claim that is given up may leave the class linked.
        if class.init_state() > InitState::Initializing || is_claimed_by(thread, class) {
            return false;
        }
        thread.blocking(|| FINISHED.wait_while(&mut RUNNING.lock(), |_| class.init_state() == InitState::Initializing));
    }
    true
}

/// Takes on initialising a linked class, unless that has begun.
pub fn try_claim(thread: &Thread, class: P<Class>) -> bool {
    let mut running = RUNNING.lock();
    let is_free = class.init_state() == InitState::Linked;
    if is_free {
        class.set_init_state(InitState::Initializing);
        running.push((class, thread.id()));
    }
    is_free
}

/// Whether `thread` is initialising `class`.
pub fn is_claimed_by(thread: &Thread, class: P<Class>) -> bool {
    class.init_state() == InitState::Initializing && RUNNING.lock().contains(&(class, thread.id()))
}

/// Ends this thread's claim on `class`, which is left in `state`.
pub fn release(class: P<Class>, state: InitState) {
    let mut running = RUNNING.lock();
    running.retain(|&(other, _)| other != class);
    class.set_init_state(state);
    FINISHED.notify_all();
}
