//! The scheduler's locks, in the form that `parking_lot` has.

use std::ops::{Deref, DerefMut};

pub struct Mutex<T>(shuttle::sync::Mutex<T>);

/// It is empty while its thread waits.
pub struct MutexGuard<'a, T>(Option<shuttle::sync::MutexGuard<'a, T>>);

/// The scheduler tries every order of waiters, the fair one too.
pub use {Mutex as FairMutex, MutexGuard as FairMutexGuard};

pub struct Condvar(shuttle::sync::Condvar);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Mutex<T> {
        Mutex(shuttle::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard(Some(self.0.lock().unwrap()))
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        Some(MutexGuard(Some(self.0.try_lock().ok()?)))
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

impl Condvar {
    pub const fn new() -> Condvar {
        Condvar(shuttle::sync::Condvar::new())
    }

    pub fn wait_while<T>(&self, guard: &mut MutexGuard<'_, T>, condition: impl FnMut(&mut T) -> bool) {
        guard.0 = Some(self.0.wait_while(guard.0.take().unwrap(), condition).unwrap());
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}
