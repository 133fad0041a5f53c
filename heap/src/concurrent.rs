//! The thread that marks while the program runs. It stands still during pauses.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::mark::Marking;

#[derive(Default)]
struct Shared {
    marking: Mutex<Option<Marking>>,
    resumed: Condvar,
    paused: AtomicBool,
    ended: AtomicBool,
}

/// The marking thread, which starts when it is first given work.
#[derive(Default)]
pub(crate) struct Background {
    shared: Option<Arc<Shared>>,
}

impl Background {
    /// Stops the thread, and takes back the marking that it was given.
    pub fn pause(&mut self) -> Option<Marking> {
        let shared = self.shared.as_ref()?;
        shared.paused.store(true, Relaxed);
        shared.marking.lock().take()
    }

    /// Lets `workers` threads go on with `marking`. If no thread can be had, pauses will do the work.
    pub fn resume(&mut self, marking: Marking, workers: usize) {
        let shared = self.shared.get_or_insert_with(|| {
            let shared = Arc::<Shared>::default();
            let theirs = Arc::clone(&shared);
            let _ = thread::Builder::new().name("GC Marker".into()).spawn(move || run(&theirs, workers));
            shared
        });
        shared.paused.store(false, Relaxed);
        *shared.marking.lock() = Some(marking);
        shared.resumed.notify_one();
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.pause();
        if let Some(shared) = &self.shared {
            let _lock = shared.marking.lock();
            shared.ended.store(true, Relaxed);
            shared.resumed.notify_one();
        }
    }
}

fn run(shared: &Shared, workers: usize) {
    let mut marking = shared.marking.lock();
    while !shared.ended.load(Relaxed) {
        if let Some(marking) = marking.as_mut() {
            marking.advance(workers, &|| shared.paused.load(Relaxed));
        }
        shared.resumed.wait(&mut marking);
    }
}
