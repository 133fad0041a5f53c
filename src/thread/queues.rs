//! The queues of the monitors that threads are waiting for or on. A monitor with no such thread has no queue, so
//! nothing ever has to be deflated.

use super::atomic::{AtomicU8, AtomicU32, Ordering};
use std::collections::VecDeque;
use std::sync::Arc;

use carafe_heap::{Ref, Visit};
use hashbrown::HashTable;
use parking_lot::Mutex;

use super::{Carrier, known_hash};

/// How far a waiting thread has come.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Stage {
    /// In the wait set.
    Waiting,
    /// Queued for the monitor.
    Entering,
    /// In no queue, and due to try for the monitor.
    Woken,
}

/// A thread in a queue.
pub struct Waiter {
    stage: AtomicU8,
    /// The carrier that sleeps; None for a virtual thread that has left its carrier.
    pub carrier: Option<&'static Carrier>,
    /// That virtual thread. It is up to date only while the waiter is in a queue.
    virtual_thread: AtomicU32,
}

impl Waiter {
    pub fn new(stage: Stage, carrier: Option<&'static Carrier>, virtual_thread: Ref) -> Arc<Waiter> {
        Arc::new(Waiter {
            stage: AtomicU8::new(stage as u8),
            carrier,
            virtual_thread: AtomicU32::new(virtual_thread.0),
        })
    }

    pub fn stage(&self) -> Stage {
        [Stage::Waiting, Stage::Entering, Stage::Woken][usize::from(self.stage.load(Ordering::SeqCst))]
    }

    pub fn advance(&self, stage: Stage) {
        self.stage.store(stage as u8, Ordering::SeqCst);
    }

    pub fn virtual_thread(&self) -> Ref {
        Ref(self.virtual_thread.load(Ordering::Relaxed))
    }
}

/// The threads that wait for or on one monitor, each kind in order of arrival.
#[derive(Default)]
pub struct Queues {
    object: Ref,
    /// The threads that want the monitor: those that hold a carrier, then those that need one to go on.
    pub entering: [VecDeque<Arc<Waiter>>; 2],
    pub waiting: VecDeque<Arc<Waiter>>,
}

impl Queues {
    pub fn has_entering(&self) -> bool {
        self.entering.iter().any(|queue| !queue.is_empty())
    }

    /// The queue in which `waiter` waits for the monitor.
    pub fn entering_like(&mut self, waiter: &Waiter) -> &mut VecDeque<Arc<Waiter>> {
        &mut self.entering[usize::from(waiter.carrier.is_none())]
    }
}

const SHARDS: usize = 16;

/// The queues by identity hash. Nothing holds one of these locks across a safepoint.
static TABLE: [Mutex<HashTable<Queues>>; SHARDS] = [const { Mutex::new(HashTable::new()) }; SHARDS];

fn table_hash(object: Ref) -> u64 {
    u64::from(known_hash(object)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32)
}

/// Gives sole access to the queues of `object`, which must have an identity hash.
pub fn with<T>(object: Ref, access: impl FnOnce(&mut Queues) -> T) -> T {
    let mut table = TABLE[known_hash(object) as usize % SHARDS].lock();
    let entry = table.entry(table_hash(object), |queues| queues.object == object, |queues| table_hash(queues.object));
    let mut entry = entry.or_insert_with(|| Queues { object, ..Queues::default() });
    let result = access(entry.get_mut());
    if !entry.get().has_entering() && entry.get().waiting.is_empty() {
        entry.remove();
    }
    result
}

pub fn visit_roots(visit: &mut Visit) {
    for shard in &TABLE {
        for queues in shard.lock().iter_mut() {
            visit(std::slice::from_mut(&mut queues.object));
            for waiter in queues.entering[1].iter().chain(&queues.waiting) {
                let mut slot = [waiter.virtual_thread()];
                visit(&mut slot);
                waiter.virtual_thread.store(slot[0].0, Ordering::Relaxed);
            }
        }
    }
}
