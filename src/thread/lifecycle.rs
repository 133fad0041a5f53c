//! Starting, attaching and ending threads, and waiting for the last that is not a daemon.

use std::ffi::CString;
use std::io;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use carafe_classfile::Kind;
use carafe_heap::Ref;
use memmap2::MmapMut;

use super::stacks::{self, StackSize};
use super::{CARRIER, Carrier, Status, Thread, futex, monitor, services, signals};
use crate::runtime::{Local, Result, call, call_static, call_virtual, construct, exceptions, fatal, objects, strings};
use crate::{args, gc, method, offset, throw};

/// The bytes that threads which have ended allocated.
pub static ALLOCATED_BY_ENDED: AtomicU64 = AtomicU64::new(0);

/// How many live threads are not daemons.
static NON_DAEMONS: AtomicU32 = AtomicU32::new(0);
/// How many platform threads have been started.
pub static STARTED: AtomicU64 = AtomicU64::new(0);
/// The most platform threads that have been alive at once.
pub static PEAK: AtomicU64 = AtomicU64::new(0);

/// A carrier's own thread, with the memory of its interpreter's stack.
#[repr(C)]
struct Owned {
    thread: Thread,
    memory: MmapMut,
}

/// Makes the current system thread the one that runs `carrier`, and enters the VM.
#[expect(clippy::mut_from_ref, reason = "the thread lies in `memory`")]
fn occupy(carrier: &'static Carrier, stack_limit: usize, mut memory: MmapMut) -> &'static mut Thread {
    let stack = stacks::interpreter_stack(memory.as_mut_ptr() as usize, memory.len());
    let thread = &mut Box::leak(Box::new(Owned { thread: Thread::new(carrier, stack_limit, stack), memory })).thread;
    // SAFETY: the call has no preconditions.
    carrier.system_thread.store(unsafe { libc::pthread_self() }, Ordering::Relaxed);
    carrier.current.store(thread, Ordering::Release);
    CARRIER.set(Some(carrier));
    thread.enter_vm();
    thread.object = carrier.object();
    thread
}

/// Undoes [`occupy`]. The thread must not be used again.
fn vacate(thread: &mut Thread) {
    gc::heap().retire(&mut thread.mutator);
    CARRIER.set(None);
    thread.carrier.unregister();
    // SAFETY: `occupy` leaked this box, and nothing can reach the thread any more.
    drop(unsafe { Box::from_raw(std::ptr::from_mut(thread).cast::<Owned>()) });
}

/// Runs `work` on the first Java thread, which has no `java.lang.Thread` yet. That is this system thread if its stack
/// is big enough.
pub fn run_main<T: Send>(work: impl FnOnce(&mut Thread) -> T + Send) -> T {
    let size = StackSize::new(0);
    let failed = |error: io::Error| -> ! { fatal(format_args!("the main thread's stack can't be made: {error}")) };
    let memory = size.map().unwrap_or_else(|error| failed(error));
    let run = move || {
        let thread = occupy(Carrier::register(Ref::NULL), stacks::native_limit(stacks::here() - size.native()), memory);
        let result = work(thread);
        thread.leave_vm();
        result
    };
    if stacks::primordial_room() >= size.native() {
        return run();
    }
    std::thread::scope(|scope| {
        let main = builder(size).spawn_scoped(scope, run).unwrap_or_else(|error| failed(error));
        main.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn builder(size: StackSize) -> std::thread::Builder {
    // The C library takes the thread's own variables from the same memory.
    std::thread::Builder::new().stack_size(size.native() + (64 << 10))
}

/// Makes the system and main thread groups, and the main thread's `java.lang.Thread`.
pub fn create_main_objects(thread: &mut Thread) -> Result {
    thread.scope(|thread| {
        let constructor = method!(thread, "java/lang/ThreadGroup", "<init>", "()V")?;
        let system = construct(thread, constructor, &[])?;
        let name = strings::new(thread, "main")?;
        let constructor =
            method!(thread, "java/lang/ThreadGroup", "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;IZ)V")?;
        let main = construct(thread, constructor, args![system, name, 10, false])?;
        gc::MAIN_GROUP.set(main.get());
        give_object(thread, main, name, false).inspect(|()| signals::handle_quit())
    })
}

/// The group above all others.
pub fn system_group(thread: &mut Thread) -> Local {
    thread.local(gc::MAIN_GROUP.get().get(offset!("java/lang/ThreadGroup", "parent")))
}

/// Makes the `java.lang.Thread` of a thread that is running already.
fn give_object(thread: &mut Thread, group: Local, name: Local, is_daemon: bool) -> Result {
    let constructor = method!(
        thread,
        "java/lang/Thread",
        "<init>",
        "(Ljava/lang/ThreadGroup;Ljava/lang/String;ILjava/lang/Runnable;J)V"
    )?;
    let object = objects::new_instance(thread, constructor.holder)?;
    thread.object = object.get();
    thread.carrier.set_object(object.get());
    call(thread, constructor, args![object, group, name, 0, Local::NULL, 0_i64])?;
    let holder: Ref = object.read(offset!("java/lang/Thread", "holder"));
    holder.set(offset!("java/lang/Thread$FieldHolder", "daemon"), is_daemon);
    bring_to_life(thread.carrier);
    Ok(())
}

fn set_alive(carrier: &Carrier, is_alive: bool) {
    let address = carrier.object().address() + offset!("java/lang/Thread", "eetop") as usize;
    objects::write(address, Kind::Long, if is_alive { std::ptr::from_ref(carrier) as u64 } else { 0 }, true);
}

fn bring_to_life(carrier: &Carrier) {
    carrier.set_status(Status::Runnable);
    set_alive(carrier, true);
    if !carrier.is_daemon() {
        NON_DAEMONS.fetch_add(1, Ordering::SeqCst);
    }
    STARTED.fetch_add(1, Ordering::Relaxed);
    PEAK.fetch_max(super::carrier::CARRIERS.lock().len() as u64, Ordering::Relaxed);
}

fn count_out(carrier: &Carrier) {
    if !carrier.is_daemon() && NON_DAEMONS.fetch_sub(1, Ordering::SeqCst) == 2 {
        futex::wake_all(&NON_DAEMONS);
    }
}

/// `Thread.start0`.
pub fn start(thread: &mut Thread, object: Local) -> Result {
    if Carrier::of(object.get()).is_some() {
        throw!(thread, "java/lang/IllegalThreadStateException");
    }
    let carrier = Carrier::register(object.get());
    bring_to_life(carrier);
    if services::defer(carrier) || spawn(carrier).is_ok() {
        return Ok(());
    }
    set_alive(carrier, false);
    carrier.set_status(Status::New);
    count_out(carrier);
    carrier.unregister();
    throw!(
        thread,
        "java/lang/OutOfMemoryError",
        "unable to create native thread: possibly out of memory or process/resource limits reached"
    );
}

/// Gives a registered carrier its system thread.
pub(super) fn spawn(carrier: &'static Carrier) -> io::Result<()> {
    signals::start_dispatcher_early();
    let size = StackSize::new(carrier.wanted_stack_size());
    let memory = size.map()?;
    let run = move || {
        let thread = occupy(carrier, stacks::native_limit(stacks::here() - size.native()), memory);
        set_native_name(thread.object.get(offset!("java/lang/Thread", "name")));
        let _ = thread.scope(|thread| {
            let (run, object) = (method!(thread, "java/lang/Thread", "run", "()V")?, thread.local(thread.object));
            call_virtual(thread, run, args![object])
        });
        detach(thread);
    };
    builder(size).spawn(run).map(drop)
}

/// Names the current system thread after a Java string, as far as the system keeps names.
pub fn set_native_name(name: Ref) {
    if let Ok(name) = CString::new(strings::to_text(name)) {
        // SAFETY: the name ends in a zero, and the call reads no further.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }
}

/// Makes the current system thread a Java thread, and enters the VM. `group` gives its group, or null for the main one.
pub fn attach(
    name: Option<&str>,
    is_daemon: bool,
    group: impl FnOnce(&mut Thread) -> Local,
) -> Option<&'static mut Thread> {
    let memory = StackSize::new(0).map().ok()?;
    let thread = occupy(Carrier::register(Ref::NULL), stacks::foreign_limit(), memory);
    let made = thread.scope(|thread| {
        let group = group(thread).non_null().unwrap_or_else(|| thread.local(gc::MAIN_GROUP.get()));
        let name = name.map_or(Ok(Local::NULL), |name| strings::new(thread, name))?;
        give_object(thread, group, name, is_daemon)
    });
    if made.is_err() {
        vacate(thread);
        return None;
    }
    Some(thread)
}

/// Ends the current thread, which must be in the VM with no Java frames, and must not be used again. A pending
/// exception goes to its handler.
pub fn detach(thread: &mut Thread) {
    terminate(thread);
    ALLOCATED_BY_ENDED.fetch_add(thread.mutator.allocated(), Ordering::Relaxed);
    count_out(thread.carrier);
    vacate(thread);
}

/// Does all that Java code can see of a thread's end.
fn terminate(thread: &mut Thread) {
    thread.scope(|thread| {
        let object = thread.local(thread.object);
        if let Some(exception) = thread.catch().non_null() {
            dispatch_uncaught(thread, object, exception);
        }
        let _ = method!(thread, "java/lang/Thread", "exit", "()V").and_then(|exit| call(thread, exit, args![object]));
        thread.exception = Ref::NULL;
        let _ = monitor::enter(thread, object.get());
        thread.carrier.set_status(Status::Terminated);
        set_alive(thread.carrier, false);
        let _ = monitor::notify(thread, object.get(), usize::MAX);
        // This also leaves what native code entered and never left.
        monitor::exit_down_to(thread, 0);
    });
}

fn dispatch_uncaught(thread: &mut Thread, object: Local, exception: Local) {
    let dispatch = method!(thread, "java/lang/Thread", "dispatchUncaughtException", "(Ljava/lang/Throwable;)V");
    if dispatch.and_then(|dispatch| call(thread, dispatch, args![object, exception])).is_err() {
        let class = thread.catch().class();
        let name = strings::to_text(object.read(offset!("java/lang/Thread", "name")));
        eprintln!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
    }
}

/// Ends the main thread, giving a pending exception to its handler; waits until only daemons are left; and runs the
/// shutdown hooks.
pub fn finish_main(thread: &mut Thread) {
    terminate(thread);
    let take_over = |thread: &mut Thread| -> Result {
        let (group, name) = (thread.local(gc::MAIN_GROUP.get()), strings::new(thread, "DestroyJavaVM")?);
        give_object(thread, group, name, false)?;
        // That thread takes the main one's place in the count.
        NON_DAEMONS.fetch_sub(1, Ordering::SeqCst);
        Ok(())
    };
    if thread.scope(take_over).is_err() {
        exceptions::report(thread);
    }
    while let count @ 2.. = NON_DAEMONS.load(Ordering::SeqCst)
        && !gc::is_off()
    {
        thread.blocking(|| futex::wait(&NON_DAEMONS, count, None));
    }
    let shutdown = method!(thread, "java/lang/Shutdown", "shutdown", "()V");
    if shutdown.and_then(|shutdown| call_static(thread, shutdown, &[])).is_err() {
        exceptions::report(thread);
    }
}

/// Ends the process. Shutdown hooks have run, if they are to.
pub fn halt(thread: &mut Thread, status: i32) -> ! {
    crate::phases::report();
    crate::archive::finish_training(thread);
    std::process::exit(status)
}
