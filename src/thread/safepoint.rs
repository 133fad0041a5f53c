//! Safepoints: stopping every thread where its frames can be read.
//!
//! A carrier that is not running is at a safepoint already. The others are asked through their poll word.

use super::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{FairMutex, FairMutexGuard};

use super::carrier::CARRIERS;
use super::futex;
use super::permit::Permit;
use super::{Carrier, Thread};
use crate::log;
use crate::runtime::Result;

/// Not zero while the world is being stopped or stands still.
pub static STOPPING: AtomicU32 = AtomicU32::new(0);
/// How many carriers are waiting for a stop to end, or have yet to notice that it has.
static HELD: AtomicU32 = AtomicU32::new(0);
/// Given when a carrier reaches the safepoint.
static ARRIVED: Permit = Permit::new();
/// The right to stop the world, and when the last stop ended. Fairness keeps a thread that stops it in a loop
/// from taking every turn.
static TURN: FairMutex<Option<Instant>> = FairMutex::new(None);

/// How often a stop looks at the stragglers before it sleeps between looks.
const SPINS: u32 = 200;
/// How long it sleeps, in case it misses an arrival.
const NAP: Duration = Duration::from_micros(200);

impl Thread {
    /// Whether [`Thread::poll`] has something to do.
    #[inline]
    pub fn is_poll_due(&self) -> bool {
        self.limit.load(Ordering::Relaxed) == usize::MAX
    }

    /// A safepoint: stands still if the world is being stopped. Objects may move.
    #[inline]
    pub fn poll(&mut self) -> Result {
        if self.is_poll_due() {
            self.answer_poll();
            if self.borrowed.any() {
                return self.report_bus_error();
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn answer_poll(&mut self) {
        self.limit.store(if self.borrowed.any() { usize::MAX } else { self.stack_limit }, Ordering::SeqCst);
        if STOPPING.load(Ordering::SeqCst) != 0 {
            self.blocking(|| ());
        }
    }

    /// Moves the limit of the native stack. A request that this overwrites is repeated by whoever made it.
    pub fn set_stack_limit(&mut self, limit: usize) {
        self.stack_limit = limit;
        self.limit.store(limit, Ordering::Relaxed);
    }

    /// Lets collections run. Until [`Thread::enter_vm`], the thread must touch neither the heap nor its own roots.
    #[inline]
    pub fn leave_vm(&mut self) {
        self.carrier.leave_vm();
    }

    /// Waits until no collection runs, and keeps the next from starting unnoticed.
    #[inline]
    pub fn enter_vm(&mut self) {
        self.carrier.enter_vm();
        // The collector may have written to the thread, which the compiler can't know.
        std::hint::black_box(self);
    }

    /// Runs `work`, which may wait for long and must not touch the heap, while collections go on.
    #[inline]
    pub fn blocking<T>(&mut self, work: impl FnOnce() -> T) -> T {
        // Foreign code may call back into Java.
        self.pins += 1;
        std::hint::black_box(&mut *self).leave_vm();
        let result = work();
        self.enter_vm();
        self.pins -= 1;
        result
    }
}

impl Carrier {
    #[inline]
    fn leave_vm(&self) {
        self.is_running.store(false, Ordering::Release);
        if STOPPING.load(Ordering::Relaxed) != 0 {
            ARRIVED.give();
        }
    }

    #[inline]
    pub(super) fn enter_vm(&self) {
        self.is_running.store(true, Ordering::SeqCst);
        if STOPPING.load(Ordering::SeqCst) != 0 {
            self.wait_for_resumption();
        }
    }

    #[cold]
    fn wait_for_resumption(&self) {
        // Native code reads `errno` after the call that it returns from.
        // SAFETY: the C library gives each thread this variable.
        let errno = unsafe { &mut *libc::__errno_location() };
        let saved = *errno;
        HELD.fetch_add(1, Ordering::Relaxed);
        while STOPPING.load(Ordering::SeqCst) != 0 {
            self.leave_vm();
            while STOPPING.load(Ordering::SeqCst) != 0 {
                futex::wait(&STOPPING, 1, None);
            }
            self.is_running.store(true, Ordering::SeqCst);
        }
        HELD.fetch_sub(1, Ordering::Relaxed);
        *errno = saved;
    }
}

/// The right to stop the world, which one thread has at a time. It must not wait for another thread meanwhile.
pub struct Turn(FairMutexGuard<'static, Option<Instant>>);

/// Every carrier, while all but the current one stand still.
pub struct World {
    carriers: Vec<&'static Carrier>,
}

impl World {
    /// The carriers, oldest first.
    pub fn carriers(&self) -> &[&'static Carrier] {
        &self.carriers
    }

    /// The carriers whose `java.lang.Thread` is alive, oldest first.
    pub fn live_carriers(&self) -> impl Iterator<Item = &'static Carrier> {
        self.carriers.iter().copied().filter(|carrier| carrier.is_alive())
    }

    /// Every thread that a carrier runs, the current one included.
    pub fn threads(&self) -> impl Iterator<Item = &'static mut Thread> {
        self.carriers.iter().flat_map(|carrier| carrier.threads())
    }
}

impl Turn {
    /// Waits for the turn. Objects may move meanwhile.
    pub fn take(thread: &mut Thread) -> Turn {
        Turn(TURN.try_lock().unwrap_or_else(|| thread.blocking(|| TURN.lock())))
    }

    /// Stops the world, runs `work`, and lets the world go on.
    pub fn stop<T>(&mut self, thread: &mut Thread, work: impl FnOnce(&mut Thread, &World) -> T) -> T {
        self.let_others_advance();
        let started = Instant::now();
        STOPPING.store(1, Ordering::SeqCst);
        for round in 0.. {
            if !ask_stragglers(thread.carrier) {
                break;
            } else if round < SPINS {
                std::hint::spin_loop();
            } else {
                ARRIVED.take(Some(Instant::now() + NAP));
            }
        }
        let reached = started.elapsed();
        let result = work(std::hint::black_box(&mut *thread), &World { carriers: Carrier::all() });
        std::hint::black_box(thread);
        STOPPING.store(0, Ordering::SeqCst);
        futex::wake_all(&STOPPING);
        *self.0 = Some(Instant::now());
        log!(Safepoint, "Reaching safepoint: {} ns, Total: {} ns", reached.as_nanos(), started.elapsed().as_nanos());
        result
    }

    /// Keeps a thread that stops the world in a loop from starving the others.
    fn let_others_advance(&self) {
        while HELD.load(Ordering::Relaxed) > 0 && self.0.is_some_and(|ended| ended.elapsed() < NAP) {
            std::thread::yield_now();
        }
    }
}

/// Asks each running carrier but `own` to poll. Returns whether there was one.
fn ask_stragglers(own: &Carrier) -> bool {
    let carriers = CARRIERS.lock();
    let mut found = false;
    for &carrier in carriers.iter().filter(|carrier| carrier.is_running.load(Ordering::SeqCst)) {
        let thread = carrier.current.load(Ordering::Acquire);
        if !std::ptr::eq(carrier, own) && !thread.is_null() {
            found = true;
            // SAFETY: a carrier's own thread outlives its place in the list, and a continuation's memory stays mapped.
            unsafe { (*thread).limit.store(usize::MAX, Ordering::Relaxed) };
        }
    }
    found
}

/// Runs `work` while every other thread stands still. Objects may move before it starts.
pub fn stop_the_world<T>(thread: &mut Thread, work: impl FnOnce(&mut Thread, &World) -> T) -> T {
    Turn::take(thread).stop(thread, work)
}
