//! Platform threads, and the list of them.

use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicU64, Ordering};

use carafe_heap::{Ref, Visit};
use parking_lot::Mutex;

use super::permit::Permit;
use super::{Delays, Thread};
use crate::offset;

/// What `Thread.getState` is derived from. The values are JVMTI's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    New = 0,
    Terminated = 0x2,
    Runnable = 0x5,
    Sleeping = 0xe1,
    Waiting = 0x191,
    TimedWaiting = 0x1a1,
    Parked = 0x291,
    TimedParked = 0x2a1,
    Blocked = 0x401,
}

/// A platform thread. `Thread.eetop` holds its address.
///
/// Carriers are reused and never freed, so waking one that has just ended is only a spurious wake-up of another.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Carrier {
    /// It comes first, so that a `JNIEnv` leads to its carrier.
    environment: crate::jni::Environment,
    /// The `java.lang.Thread`.
    object: AtomicU32,
    /// Whether it may be touching the heap. If not, it is at a safepoint.
    pub(super) is_running: AtomicBool,
    /// The innermost thread that it runs; null until it has a system thread.
    pub(super) current: AtomicPtr<Thread>,
    /// The permit of `Unsafe.park`.
    pub(super) park_permit: Permit,
    /// What it waits for in monitors and in `Thread.sleep`.
    pub(super) wake_up: Permit,
    /// Its `pthread_t`, or zero.
    pub system_thread: AtomicU64,
    /// Its delays in entering monitors.
    pub blocks: Delays,
    /// Its delays in waiting, parking and sleeping.
    pub waits: Delays,
}

/// The live carriers, oldest first. Nothing holds this lock across a safepoint.
pub(super) static CARRIERS: Mutex<Vec<&'static Carrier>> = Mutex::new(Vec::new());
static SPARE: Mutex<Vec<&'static Carrier>> = Mutex::new(Vec::new());

const _: () = assert!(std::mem::offset_of!(Carrier, environment) == 0);

impl Carrier {
    pub const OBJECT_OFFSET: usize = std::mem::offset_of!(Carrier, object);

    pub const RUNNING_OFFSET: usize = std::mem::offset_of!(Carrier, is_running);

    /// Its `JNIEnv *`.
    pub fn environment(&self) -> usize {
        &raw const self.environment as usize
    }

    /// Adds a carrier with no system thread to the list.
    pub(super) fn register(object: Ref) -> &'static Carrier {
        let carrier = SPARE.lock().pop().unwrap_or_else(|| Box::leak(Box::default()));
        carrier.park_permit.try_take();
        carrier.set_object(object);
        CARRIERS.lock().push(carrier);
        carrier
    }

    /// Takes it off the list, after which the collector ignores it.
    pub(super) fn unregister(&'static self) {
        let mut carriers = CARRIERS.lock();
        carriers.retain(|&other| !std::ptr::eq(other, self));
        self.current.store(std::ptr::null_mut(), Ordering::Relaxed);
        self.system_thread.store(0, Ordering::Relaxed);
        [&self.blocks, &self.waits].into_iter().for_each(Delays::reset);
        self.is_running.store(false, Ordering::Release);
        SPARE.lock().push(self);
    }

    /// The live carriers, oldest first.
    pub fn all() -> Vec<&'static Carrier> {
        CARRIERS.lock().clone()
    }

    /// The carrier of a `java.lang.Thread` that is a live platform thread.
    pub fn of(object: Ref) -> Option<&'static Carrier> {
        // SAFETY: the field is aligned and only accessed atomically; it holds zero or the address of a carrier.
        unsafe {
            AtomicPtr::<Carrier>::from_ptr(object.field(offset!("java/lang/Thread", "eetop")))
                .load(Ordering::SeqCst)
                .as_ref()
        }
    }

    /// Its `java.lang.Thread`, which is null while that is being made.
    #[inline]
    pub fn object(&self) -> Ref {
        Ref(self.object.load(Ordering::Relaxed))
    }

    pub(super) fn set_object(&self, object: Ref) {
        self.object.store(object.0, Ordering::Relaxed);
    }

    /// The object whose monitor it is blocked on or waiting on, or null. It must be stopped.
    pub fn awaited(&self) -> Ref {
        self.threads().next().map_or(Ref::NULL, |thread| thread.awaited)
    }

    /// The threads that it runs, innermost first. It must be the current carrier, or stopped.
    pub fn threads(&self) -> impl Iterator<Item = &'static mut Thread> + use<> {
        let mut next = self.current.load(Ordering::Acquire);
        std::iter::from_fn(move || {
            // SAFETY: a thread is unlinked before it ends, and by the contract isn't running elsewhere.
            let thread = unsafe { next.as_mut() }?;
            next = thread.parent;
            Some(thread)
        })
    }

    /// The `Thread.FieldHolder`, unless the thread's constructor has yet to make it.
    fn holder(&self) -> Option<Ref> {
        let object = Some(self.object()).filter(|object| !object.is_null())?;
        Some(object.get::<Ref>(offset!("java/lang/Thread", "holder"))).filter(|holder| !holder.is_null())
    }

    /// Whether its `java.lang.Thread` has been made, and hasn't terminated.
    pub fn is_alive(&self) -> bool {
        !self.object().is_null() && Carrier::of(self.object()).is_some()
    }

    pub fn is_daemon(&self) -> bool {
        self.holder().is_none_or(|holder| holder.get(offset!("java/lang/Thread$FieldHolder", "daemon")))
    }

    /// The stack size that the thread's constructor was given, or zero.
    pub(super) fn wanted_stack_size(&self) -> i64 {
        self.holder().map_or(0, |holder| holder.get(offset!("java/lang/Thread$FieldHolder", "stackSize")))
    }

    fn status_word(&self) -> Option<&AtomicI32> {
        let offset = || offset!("java/lang/Thread$FieldHolder", "threadStatus");
        // SAFETY: the field is a volatile `int`.
        self.holder().map(|holder| unsafe { AtomicI32::from_ptr(holder.field(offset())) })
    }

    /// Its [`Status`], as a number.
    pub fn status(&self) -> i32 {
        self.status_word().map_or(Status::Runnable as i32, |word| word.load(Ordering::Acquire))
    }

    pub(super) fn set_status(&self, status: Status) {
        if let Some(word) = self.status_word() {
            word.store(status as i32, Ordering::Release);
        }
    }

    pub(super) fn visit_roots(&self, visit: &mut Visit) {
        let mut slot = [self.object()];
        visit(&mut slot);
        self.set_object(slot[0]);
        self.threads().for_each(|thread| thread.visit_roots(visit));
    }
}
