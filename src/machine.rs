//! What the machine, or the container, gives this process.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::vm::vm;

/// How many processors this process may use: those that it may run on, within its control group's quota.
pub fn processors() -> usize {
    static QUOTA: LazyLock<Option<usize>> = LazyLock::new(quota);
    let options = &vm().options;
    if let Some(count) = options.number("ActiveProcessorCount").filter(|&count| count > 0) {
        return count.min(i32::MAX as u64) as usize;
    }
    // SAFETY: zeros are an empty set, and the call writes no more than its size.
    let allowed = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        match libc::sched_getaffinity(0, size_of_val(&set), &mut set) {
            0 => libc::CPU_COUNT(&set) as usize,
            _ => libc::sysconf(libc::_SC_NPROCESSORS_ONLN).max(1) as usize,
        }
    };
    if allowed == 1 || !uses_container_limits() {
        allowed
    } else {
        QUOTA.map_or(allowed, |quota| quota.clamp(1, allowed))
    }
}

/// Whether the control group's limits count (`-XX:+UseContainerSupport`).
pub fn uses_container_limits() -> bool {
    vm().options.switch("UseContainerSupport") != Some(false)
}

/// Reads a small file of the kernel's in three system calls.
fn read_small(path: &Path) -> Option<String> {
    let mut buffer = [0; 2048];
    let size = std::fs::File::open(path).ok()?.read(&mut buffer).ok()?;
    Some(String::from_utf8_lossy(&buffer[..size]).into_owned())
}

/// The folders of this process's control group for `controller` and of those above it, and whether they are of
/// version 2.
fn control_groups(controller: &str) -> Option<(Vec<PathBuf>, bool)> {
    static MEMBERSHIP: LazyLock<Option<String>> = LazyLock::new(|| read_small("/proc/self/cgroup".as_ref()));
    let membership = MEMBERSHIP.as_ref()?;
    let groups = || membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let own = groups().find(|(controllers, _)| controllers.split(',').any(|own| own == controller));
    let (controllers, group) = own.or_else(|| groups().find(|(controllers, _)| controllers.is_empty()))?;
    let root = Path::new("/sys/fs/cgroup").join(controllers);
    let folders = Path::new(group.trim_start_matches('/')).ancestors().map(|group| root.join(group));
    Some((folders.collect(), controllers.is_empty()))
}

/// The processors' worth of time that the control group may use, rounded up.
pub fn quota() -> Option<usize> {
    let (folders, unified) = control_groups("cpu")?;
    let limit = |folder: &PathBuf| {
        let read = |name| read_small(&folder.join(name));
        let text = if unified {
            read("cpu.max")?
        } else {
            read("cpu.cfs_quota_us").filter(|quota| !quota.starts_with('-'))? + &read("cpu.cfs_period_us")?
        };
        let mut numbers = text.split_ascii_whitespace().map(|number| number.parse::<usize>().ok());
        Some(numbers.next()??.div_ceil(numbers.next()??.max(1)))
    };
    folders.iter().filter_map(limit).min()
}

/// The bytes of memory that the control group may use.
pub fn memory_limit() -> Option<u64> {
    let (folders, unified) = control_groups("memory")?;
    let name = if unified { "memory.max" } else { "memory.limit_in_bytes" };
    let limits = folders.iter().filter_map(|folder| read_small(&folder.join(name))?.trim().parse::<u64>().ok());
    limits.filter(|&limit| limit < 1 << 62).min()
}
