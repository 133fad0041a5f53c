//! The report with which the process ends when the VM, or native code that it runs, has failed.

use std::backtrace::Backtrace;
use std::ffi::{CStr, c_int, c_void};
use std::fmt;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use super::frames;
use crate::thread::Thread;

const MOST_FRAMES: usize = 64;

/// Has panics and the faults of instructions reported.
pub fn watch() {
    std::panic::set_hook(Box::new(|panic| fatal(format_args!("{panic}"))));
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
        // SAFETY: zeros are a valid action, and the handler has the form that `SA_SIGINFO` asks for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_fault as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// The handler of a fault that nothing else explains.
pub extern "C" fn on_fault(signal: c_int, information: &libc::siginfo_t, context: *mut c_void) -> ! {
    let name = match signal {
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGBUS => "SIGBUS",
        libc::SIGILL => "SIGILL",
        _ => "SIGFPE",
    };
    // SAFETY: these signals come with an address, and the kernel passes the interrupted context.
    let (address, context) = unsafe { (information.si_addr() as usize, &*context.cast()) };
    let pc = crate::tier::program_counter(context);
    fatal(format_args!("{name} at address {address:#x}, from {pc:#x}{}", exported_name(pc).unwrap_or_default()))
}

/// The library that holds `pc`, and the function if that is exported.
fn exported_name(pc: usize) -> Option<String> {
    // SAFETY: `dladdr` takes any address, and gives null or strings that last while the library is open.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(pc as _, &mut found) != 0).then_some(())?;
        let names = [found.dli_sname, found.dli_fname].into_iter().filter(|name| !name.is_null());
        Some(names.map(|name| format!(" in {}", CStr::from_ptr(name).to_string_lossy())).collect())
    }
}

/// Reports a state that the VM cannot go on from, and ends the process with status 134.
#[cold]
pub fn fatal(reason: fmt::Arguments) -> ! {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    eprintln!("carafe {}: fatal error: {reason}", env!("CARGO_PKG_VERSION"));
    // Walking the stacks may fail in the same way.
    if !HAS_FAILED.swap(true, Ordering::Relaxed) {
        print_details();
    }
    // SAFETY: ending the process is always sound.
    unsafe { libc::_exit(134) }
}

fn print_details() {
    if let Some(vm) = crate::vm::installed() {
        eprintln!("JDK {} in {}", vm.jdk.runtime_version, vm.jdk.home.display());
        eprintln!("Flags: {:?}", vm.options.vm_arguments);
    }
    if let Some(thread) = Thread::try_current() {
        eprintln!("Java stack:");
        let mut left = MOST_FRAMES;
        frames::walk(thread, |frame| {
            eprintln!("\tat {frame}");
            left -= 1;
            if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }
    eprintln!("Native stack:");
    Backtrace::force_capture().to_string().lines().take(MOST_FRAMES).for_each(|line| eprintln!("{line}"));
}
