//! Signals that Java code handles, and the thread that dispatches them.
//!
//! A thread costs more than a short run can spare, so the dispatcher starts with the program's second thread or else
//! with the first signal. A handler may only start it where the interrupted code holds none of the C library's locks:
//! in our own code, or asleep in a system call. Anywhere else it sets a timer and tries again.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use carafe_heap::map;

use super::futex;
use super::permit::Permit;
use super::{Thread, lifecycle};
use crate::runtime::{Result, call_static, exceptions};
use crate::vm::vm;
use crate::{args, gc, method, throw};

/// What `Signal.handle0` takes and gives for a handler written in Java.
const JAVA_HANDLER: i64 = 2;
const SIGNALS: usize = 65;

/// How often each signal has arrived and not been dispatched.
static ARRIVALS: [AtomicU32; SIGNALS] = [const { AtomicU32::new(0) }; SIGNALS];
static ARRIVED: Permit = Permit::new();
static IS_STARTED: AtomicBool = AtomicBool::new(false);
/// Not zero once the dispatcher is a Java thread, or has failed to become one.
static IS_SETTLED: AtomicU32 = AtomicU32::new(0);

#[rustfmt::skip]
const NAMES: [(&str, c_int); 32] = {
    use libc::*;
    [
        ("HUP", SIGHUP), ("INT", SIGINT), ("QUIT", SIGQUIT), ("ILL", SIGILL), ("TRAP", SIGTRAP), ("ABRT", SIGABRT),
        ("IOT", SIGABRT), ("BUS", SIGBUS), ("FPE", SIGFPE), ("KILL", SIGKILL), ("USR1", SIGUSR1), ("SEGV", SIGSEGV),
        ("USR2", SIGUSR2), ("PIPE", SIGPIPE), ("ALRM", SIGALRM), ("TERM", SIGTERM), ("STKFLT", SIGSTKFLT),
        ("CHLD", SIGCHLD), ("CONT", SIGCONT), ("STOP", SIGSTOP), ("TSTP", SIGTSTP), ("TTIN", SIGTTIN),
        ("TTOU", SIGTTOU), ("URG", SIGURG), ("XCPU", SIGXCPU), ("XFSZ", SIGXFSZ), ("VTALRM", SIGVTALRM),
        ("PROF", SIGPROF), ("WINCH", SIGWINCH), ("IO", SIGIO), ("PWR", SIGPWR), ("SYS", SIGSYS),
    ]
};

/// The number of the signal whose name, without `SIG`, is `name`.
pub fn number(name: &str) -> Option<c_int> {
    NAMES.iter().find(|(own, _)| *own == name).map(|&(_, number)| number)
}

fn is_for_shutdown(signal: c_int) -> bool {
    matches!(signal, libc::SIGHUP | libc::SIGINT | libc::SIGTERM)
}

/// Sets the handler of `signal` if one is given, and returns the one that it had.
fn exchange(signal: c_int, handler: Option<usize>) -> Option<usize> {
    // SAFETY: zeros are a valid `sigaction`, and the handlers are the system's constants, ours, or what Java code was
    // given by an earlier call.
    unsafe {
        let (mut new, mut old): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        new.sa_sigaction = handler.unwrap_or(0);
        new.sa_flags = libc::SA_RESTART | libc::SA_SIGINFO;
        let new = if handler.is_some() { &raw const new } else { std::ptr::null() };
        (libc::sigaction(signal, new, &raw mut old) == 0).then_some(old.sa_sigaction)
    }
}

/// `Signal.handle0`: returns the old handler, or -1 if the signal is the VM's or the system's.
pub fn set_handler(signal: c_int, handler: i64) -> i64 {
    let ours = on_signal as *const () as usize;
    let is_reserved = matches!(signal, libc::SIGFPE | libc::SIGILL | libc::SIGSEGV | libc::SIGQUIT);
    if is_reserved || is_for_shutdown(signal) && vm().options.reduce_signals {
        return -1;
    }
    // A process that was started to ignore a request to end, as by `nohup`, goes on ignoring it.
    if is_for_shutdown(signal) && exchange(signal, None) == Some(libc::SIG_IGN) {
        return libc::SIG_IGN as i64;
    }
    match exchange(signal, Some(if handler == JAVA_HANDLER { ours } else { handler as usize })) {
        Some(old) if old == ours => JAVA_HANDLER,
        Some(old) => old as i64,
        None => -1,
    }
}

/// Has `SIGQUIT` print a thread dump, unless `-Xrs` is given. The main thread's group must exist.
pub fn handle_quit() {
    if !vm().options.reduce_signals {
        exchange(libc::SIGQUIT, Some(on_signal as *const () as usize));
    }
}

/// `Signal.raise0`.
pub fn raise(thread: &mut Thread, signal: c_int) -> Result {
    let is_unhandled = is_for_shutdown(signal) && exchange(signal, None) == Some(libc::SIG_IGN);
    if is_unhandled || vm().options.reduce_signals && (is_for_shutdown(signal) || signal == libc::SIGQUIT) {
        throw!(thread, "java/lang/IllegalArgumentException", "Unhandled signal");
    }
    start_dispatcher_early();
    // SAFETY: raising a signal is always sound.
    unsafe { libc::raise(signal) };
    Ok(())
}

/// The signal of the timer with which a handler tries again.
fn retry_signal() -> c_int {
    libc::SIGRTMAX() - 4
}

extern "C" fn on_signal(signal: c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    // SAFETY: the C library gives each thread this variable.
    let errno = unsafe { &mut *libc::__errno_location() };
    let saved = *errno;
    if signal != retry_signal() {
        ARRIVALS[signal as usize].fetch_add(1, Ordering::SeqCst);
        ARRIVED.give();
    }
    // SAFETY: the kernel passes the context of the interrupted code.
    if super::arch::is_outside_c_library(unsafe { &*context }, is_our_code) {
        start_dispatcher_early();
    }
    if !IS_STARTED.load(Ordering::SeqCst) {
        retry_soon();
    }
    *errno = saved;
}

fn is_our_code(address: usize) -> bool {
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    map::CODE.contains(address) || (&raw const __executable_start..&raw const etext).contains(&(address as *const u8))
}

fn retry_soon() {
    static TIMER: AtomicU32 = AtomicU32::new(u32::MAX);
    // SAFETY: zeros are valid for both structures, and the system calls only use the pointers that they are given.
    unsafe {
        if TIMER.load(Ordering::Relaxed) == u32::MAX {
            exchange(retry_signal(), Some(on_signal as *const () as usize));
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, retry_signal());
            libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC, &raw mut event, TIMER.as_ptr());
        }
        let mut time: libc::itimerspec = std::mem::zeroed();
        time.it_value.tv_nsec = 1_000_000;
        libc::syscall(libc::SYS_timer_settime, TIMER.load(Ordering::Relaxed), 0, &raw const time, 0_usize);
    }
}

/// Starts the dispatcher if it hasn't been, so that no handler has to.
pub fn start_dispatcher_early() {
    if gc::is_off() || IS_STARTED.swap(true, Ordering::SeqCst) {
        return;
    }
    // The standard library's threads use thread-locals, which the interrupted code may be changing.
    // SAFETY: the attributes are initialised before they are used, and the function ignores its argument.
    let is_started = unsafe {
        let (mut attributes, mut id) = std::mem::zeroed();
        libc::pthread_attr_init(&raw mut attributes);
        libc::pthread_attr_setstacksize(&raw mut attributes, 1 << 20);
        libc::pthread_create(&raw mut id, &raw const attributes, dispatch, std::ptr::null_mut()) == 0
    };
    IS_STARTED.store(is_started, Ordering::SeqCst);
}

/// Makes sure that the dispatcher is among the threads that a program can list.
pub fn show_dispatcher(thread: &mut Thread) {
    if vm().options.reduce_signals {
        return;
    }
    start_dispatcher_early();
    while IS_STARTED.load(Ordering::SeqCst) && IS_SETTLED.load(Ordering::SeqCst) == 0 {
        thread.blocking(|| futex::wait(&IS_SETTLED, 0, None));
    }
}

extern "C" fn dispatch(_: *mut c_void) -> *mut c_void {
    // A thread that a handler starts inherits the mask under which that runs.
    // SAFETY: the set is emptied before it is used.
    unsafe {
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&raw mut none);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const none, std::ptr::null_mut());
    }
    let thread = lifecycle::attach(Some("Signal Dispatcher"), true, lifecycle::system_group);
    IS_SETTLED.store(1, Ordering::SeqCst);
    futex::wake_all(&IS_SETTLED);
    let Some(thread) = thread else { return std::ptr::null_mut() };
    loop {
        thread.blocking(|| ARRIVED.take(None));
        for (signal, count) in (0..).zip(&ARRIVALS) {
            for _ in 0..count.swap(0, Ordering::SeqCst) {
                thread.scope(|thread| deliver(thread, signal));
            }
        }
    }
}

fn deliver(thread: &mut Thread, signal: c_int) {
    if signal == libc::SIGQUIT {
        return super::report::print(thread);
    }
    let dispatch = method!(thread, "jdk/internal/misc/Signal", "dispatch", "(I)V");
    if dispatch.and_then(|dispatch| call_static(thread, dispatch, args![signal])).is_err() {
        exceptions::report(thread);
    }
}
