//! Null checks that are made by touching the object: a fault in compiled code becomes a `NullPointerException`.

use std::sync::OnceLock;

use carafe_heap::map::CODE;
use carafe_jit::tables::Reason;
use libc::{c_int, c_void, sigaction, siginfo_t, ucontext_t};

use super::walk::{self, Activations, FAULT, Link};
use super::{arch, policy};
use crate::runtime::exceptions;
use crate::thread::Thread;

/// The action that faults elsewhere get.
static PREVIOUS: OnceLock<sigaction> = OnceLock::new();

pub fn install_handler() {
    // SAFETY: zeros are a valid action, and the handler has the form that `SA_SIGINFO` asks for.
    PREVIOUS.get_or_init(|| unsafe {
        let (mut action, mut previous): (sigaction, sigaction) = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        sigaction(libc::SIGSEGV, &action, &mut previous);
        previous
    });
}

extern "C" fn on_fault(signal: c_int, _: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted context.
    let context = unsafe { &mut *context.cast::<ucontext_t>() };
    if CODE.contains(arch::program_counter(context)) {
        arch::redirect(context, throw_null);
    } else if let Some(previous) = PREVIOUS.get() {
        // SAFETY: the action came from the kernel. The instruction faults again, and gets that.
        unsafe { sigaction(signal, previous, std::ptr::null_mut()) };
    }
}

extern "C" fn throw_null(thread: &mut Thread, fp: usize, pc: usize) -> ! {
    let link = Link { fp, pc: pc | FAULT };
    let above = std::hint::black_box(&raw const link) as usize;
    walk::serve(thread, above, |thread| {
        let activation = Activations::above(above).next().expect("a stub does not fault");
        policy::note_failure(&activation, Reason::Throws);
        Err(exceptions::null_pointer(thread))
    });
    unreachable!("no code tests for this exception")
}
