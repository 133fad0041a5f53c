//! An access to a mapped file that has been truncated is an `InternalError`, thrown soon afterwards, as on HotSpot.
//!
//! The faulting instruction may be anywhere, so it is allowed to finish on a borrowed page of zeros. The thread's next
//! poll puts the file's page back and throws.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering;

use super::Thread;
use crate::runtime::Result;
use crate::throw;

/// The pages that a thread has borrowed, newest first: each one's address, and where the file's page is kept.
/// One instruction can touch four.
#[derive(Default)]
pub struct Borrowed([Option<(usize, usize)>; 4]);

impl Borrowed {
    pub(super) fn any(&self) -> bool {
        self.0[0].is_some()
    }
}

/// Starts to handle the signal. That is due before the program can map a file.
pub fn watch() {
    // SAFETY: zeros are a valid `sigaction`, and the handler makes only system calls.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (on_bus_error as *const () as usize, libc::SA_SIGINFO);
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
    }
}

/// A private mapping cannot be kept aside, and stays zeros.
fn give_back((page, kept): (usize, usize)) {
    let size = region::page::size();
    if kept != libc::MAP_FAILED as usize {
        // SAFETY: this undoes what the handler did.
        unsafe { libc::mremap(kept as _, size, size, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, page) };
    }
}

unsafe extern "C" fn on_bus_error(signal: c_int, information: &libc::siginfo_t, context: *mut c_void) {
    // SAFETY: this signal comes with an address, whose page belongs to a mapping that can no longer be accessed.
    unsafe {
        let (size, address) = (region::page::size(), information.si_addr() as usize);
        let is_mapped_file = information.si_code == libc::BUS_ADRERR && !carafe_heap::map::ALL.contains(address);
        let Some(thread) = Thread::try_current().filter(|_| is_mapped_file) else {
            crate::runtime::crash::on_fault(signal, information, context);
        };
        let page = address & !(size - 1);
        let kept = libc::mremap(page as _, 0, size, libc::MREMAP_MAYMOVE) as usize;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        libc::mmap(page as _, size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        thread.borrowed.0.rotate_right(1);
        thread.borrowed.0[0].replace((page, kept)).into_iter().for_each(give_back);
        thread.limit.store(usize::MAX, Ordering::Relaxed);
    }
}

impl Thread {
    #[cold]
    pub(super) fn report_bus_error(&mut self) -> Result {
        std::mem::take(&mut self.borrowed).0.into_iter().flatten().for_each(give_back);
        throw!(self, "java/lang/InternalError", "a fault occurred in an unsafe memory access operation")
    }
}
