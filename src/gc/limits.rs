//! The heap's limits, from the options and the machine.

use carafe_heap::Limits;

use crate::machine;
use crate::vm::vm;

const MB: u64 = 1 << 20;
/// More workers than this gain little, as they start anew for each pause.
const MOST_WORKERS: usize = 8;

/// The memory of the machine, or of the container.
fn memory() -> u64 {
    // SAFETY: the call has no preconditions.
    let installed = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) }.max(0) as u64 * region::page::size() as u64;
    machine::uses_container_limits()
        .then(machine::memory_limit)
        .flatten()
        .map_or(installed, |limit| limit.min(installed))
}

/// The maximum without `-Xmx`: a quarter of the memory, or half where there is little.
fn default_maximum() -> u64 {
    let options = &vm().options.heap;
    let memory = options.max_ram.unwrap_or_else(memory);
    match options.max_ram_percentage {
        Some(percentage) => (memory as f64 * percentage / 100.0) as u64,
        None => (memory / 4).max((memory / 2).min(126 * MB)),
    }
}

pub fn choose() -> Limits {
    let options = &vm().options;
    let initial = options.heap.initial.unwrap_or(0);
    let maximum = options.heap.maximum.unwrap_or_else(|| default_maximum().max(initial));
    let max_size = (maximum.max(2 * MB).next_multiple_of(2 * MB) as usize).min(Limits::LARGEST_HEAP);
    let workers = match options.number("ParallelGCThreads") {
        Some(count @ 1..) => count as usize,
        _ if options.switch("UseSerialGC") == Some(true) => 1,
        _ => machine::processors().min(MOST_WORKERS),
    };
    let nursery_size = options.heap.young.map(|size| (size.max(MB) as usize).min(max_size / 2).min(1 << 30));
    Limits { max_size, initial_size: initial as usize, nursery_size, workers }
}
