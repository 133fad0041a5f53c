//! Shares tracing among threads. They start only once a trace has proved long, so a short pause never pays for them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::scan::Part;

/// How many parts a worker scans between looks at the others.
const SLICE: usize = 512;
/// How many slices one thread does alone, divided by the number of workers. Starting another takes time, and sharing
/// makes each slower.
const SLICES_ALONE: usize = 128;
/// A shorter stack is not worth waking another worker for.
const WORTH_SHARING: usize = 4;

/// One thread's share of a trace.
pub(crate) trait Worker: Send {
    /// The parts that it has yet to scan.
    fn stack(&mut self) -> &mut Vec<Part>;

    /// Scans `count` parts, or until the stack is empty. If `SHARED`, other workers run at the same time.
    fn scan<const SHARED: bool>(&mut self, count: usize);
}

/// Runs `job` for each of `workers`: the first on this thread, the others on their own as far as threads can be had.
pub(crate) fn in_parallel<W: Send>(workers: &mut [W], job: impl Fn(&mut W) + Sync) {
    let Some((first, others)) = workers.split_first_mut() else { return };
    thread::scope(|scope| {
        for worker in others {
            // Every job takes its work from a common pool, so a missing thread only costs time.
            let _ = thread::Builder::new().name("GC Worker".into()).spawn_scoped(scope, || job(worker));
        }
        job(first);
    });
}

/// Scans what is on the first worker's stack and all that it leads to, unless `stop` says otherwise. Returns whether
/// it finished; if not, the rest is on the first worker's stack.
pub(crate) fn drain<W: Worker>(workers: &mut [W], stop: &(dyn Fn() -> bool + Sync)) -> bool {
    for slice in 0.. {
        let alone = workers.len() == 1 || slice < SLICES_ALONE / workers.len();
        let first = &mut workers[0];
        if first.stack().is_empty() {
            return true;
        } else if stop() {
            return false;
        } else if !alone && first.stack().len() >= WORTH_SHARING {
            break;
        }
        first.scan::<false>(SLICE);
    }
    let pool = Pool::default();
    pool.state.lock().packets.push(std::mem::take(workers[0].stack()));
    in_parallel(workers, |worker| pool.serve(worker, stop));
    *workers[0].stack() = pool.state.into_inner().packets.concat();
    workers[0].stack().is_empty()
}

#[derive(Default)]
struct Pool {
    state: Mutex<PoolState>,
    changed: Condvar,
    /// How many more workers wait than there are packets.
    hungry: AtomicUsize,
}

#[derive(Default)]
struct PoolState {
    packets: Vec<Vec<Part>>,
    busy: usize,
    waiting: usize,
    stopped: bool,
}

impl Pool {
    fn serve(&self, worker: &mut impl Worker, stop: &dyn Fn() -> bool) {
        while let Some(packet) = self.take() {
            *worker.stack() = packet;
            while !worker.stack().is_empty() && !stop() {
                worker.scan::<true>(SLICE);
                let stack = worker.stack();
                if stack.len() >= WORTH_SHARING && self.hungry.load(Relaxed) > 0 {
                    // The oldest entries are nearest the roots, and so lead to the most work.
                    self.give(stack.drain(..stack.len() / 2).collect());
                }
            }
            let mut state = self.state.lock();
            state.busy -= 1;
            if !worker.stack().is_empty() {
                state.stopped = true;
                state.packets.push(std::mem::take(worker.stack()));
            }
            if state.busy == 0 {
                self.changed.notify_all();
            }
        }
    }

    fn give(&self, packet: Vec<Part>) {
        let mut state = self.state.lock();
        state.packets.push(packet);
        self.hungry.store(state.waiting.saturating_sub(state.packets.len()), Relaxed);
        self.changed.notify_one();
    }

    fn take(&self) -> Option<Vec<Part>> {
        let mut state = self.state.lock();
        while !state.stopped {
            if let Some(packet) = state.packets.pop() {
                state.busy += 1;
                return Some(packet);
            } else if state.busy == 0 {
                break;
            }
            state.waiting += 1;
            self.hungry.store(state.waiting, Relaxed);
            self.changed.wait(&mut state);
            state.waiting -= 1;
        }
        None
    }
}
