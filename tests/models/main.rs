//! Runs the VM's own source for monitors, safepoints and class initialisation under many schedules of a few threads.
//!
//! The modules here stand in for the rest of the VM, and this crate for two others. The scheduler switches threads at
//! every atomic operation and lock, and reports a deadlock. It takes each operation as sequentially consistent.

extern crate self as carafe_heap;
extern crate self as parking_lot;

#[path = "../../src/class/claims.rs"]
mod claims;
mod locks;
mod thread;
mod vm;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use shuttle::scheduler::RandomScheduler;
use shuttle::thread::yield_now;

use self::locks::{Condvar, FairMutex, FairMutexGuard, Mutex};
use self::thread::{Thread, monitor, stop_the_world};
use self::vm::meta::{Class, InitState};
use self::vm::runtime::Local;
use self::vm::{Ref, Visit, meta, object, runtime};

const SCHEDULES: usize = 3000;

/// Runs `work` on each of `count` threads, with what `make` gives them to share. `verify` sees that afterwards.
fn explore<T: Send + Sync + 'static>(count: usize, make: fn() -> T, work: fn(&mut Thread, usize, &T), verify: fn(&T)) {
    // The protocols keep their state in statics.
    static ALONE: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = ALONE.lock();
    shuttle::Runner::new(RandomScheduler::new_from_seed(1, SCHEDULES), Default::default()).run(move || {
        let shared = Arc::new(make());
        let spawn = |index| {
            let shared = Arc::clone(&shared);
            shuttle::thread::spawn(move || thread::run(|thread| work(thread, index, &shared)))
        };
        (0..count).map(spawn).collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap());
        verify(&shared);
    });
}

/// Adds to a counter in two steps, between which any other thread may run.
fn add_slowly(counter: &AtomicU32, amount: i32) {
    let old = counter.load(Relaxed);
    yield_now();
    counter.store(old.wrapping_add_signed(amount), Relaxed);
}

fn guarded_counter() -> (Ref, AtomicU32) {
    (Ref::new(), AtomicU32::new(0))
}

#[test]
fn a_monitor_has_one_owner_and_wakes_each_thread_that_wants_it() {
    let work = |thread: &mut Thread, _, &(object, ref counter): &(Ref, AtomicU32)| {
        for _ in 0..2 {
            (0..2).for_each(|_| monitor::enter(thread, object).unwrap());
            monitor::exit(thread, object).unwrap();
            (0..6).for_each(|_| add_slowly(counter, 1));
            monitor::exit(thread, object).unwrap();
        }
    };
    explore(4, guarded_counter, work, |(object, counter)| {
        assert_eq!((counter.load(Relaxed), object.status().load(Relaxed)), (48, 0));
    });
}

#[test]
fn no_notification_is_lost() {
    let work = |thread: &mut Thread, index, &(object, ref items): &(Ref, AtomicU32)| {
        monitor::enter(thread, object).unwrap();
        if index % 2 == 0 {
            add_slowly(items, 1);
            monitor::notify(thread, object, 1).unwrap();
        } else {
            while items.load(Relaxed) == 0 {
                monitor::wait(thread, Local(object), (index == 1).then_some(Duration::ZERO)).unwrap();
            }
            add_slowly(items, -1);
        }
        monitor::exit(thread, object).unwrap();
    };
    explore(6, guarded_counter, work, |(_, items)| assert_eq!(items.load(Relaxed), 0));
}

#[test]
fn no_thread_runs_while_the_world_is_stopped() {
    let work = |thread: &mut Thread, index, steps: &[AtomicU32; 4]| {
        for _ in 0..2 {
            add_slowly(&steps[index], 1);
            match index {
                0 | 1 => stop_the_world(thread, |_, _| {
                    let look = || steps.each_ref().map(|count| count.load(Relaxed));
                    let before = look();
                    (0..8).for_each(|_| yield_now());
                    assert_eq!(look(), before);
                }),
                2 => thread.blocking(yield_now),
                // It never leaves the VM unasked, until both stoppers are on their second round.
                _ => {
                    while steps[..2].iter().any(|count| count.load(Relaxed) < 2) {
                        thread.poll().unwrap();
                    }
                }
            }
        }
    };
    explore(4, Default::default, work, |steps| assert!(steps.iter().all(|count| count.load(Relaxed) == 2)));
}

#[test]
fn one_thread_initialises_a_class_and_the_others_wait_for_it() {
    let work = |thread: &mut Thread, index, &(class, ref runs): &(&'static Class, AtomicU32)| {
        // A replay claims the classes that it would initialise, and may give them up again.
        if index == 0 && claims::try_claim(thread, class) {
            claims::release(class, InitState::Linked);
        } else if claims::claim(thread, class) {
            assert!(!claims::claim(thread, class));
            stop_the_world(thread, |_, _| add_slowly(runs, 1));
            claims::release(class, InitState::Initialized);
        } else {
            assert_eq!((class.init_state(), runs.load(Relaxed)), (InitState::Initialized, 1));
        }
    };
    explore(4, || (Class::linked(), AtomicU32::new(0)), work, |(_, runs)| assert_eq!(runs.load(Relaxed), 1));
}
