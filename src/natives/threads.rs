//! `java.lang.Thread`, monitors, identity hashes, parking and signals.

use std::sync::atomic::AtomicI64;
use std::time::Duration;

use carafe_heap::Ref;

use super::Native;
use crate::runtime::{Local, Result, frames, objects, strings};
use crate::thread::dump::{self, StackDump};
use crate::thread::{self, Carrier, Thread, lifecycle, monitor, parking, signals};
use crate::{class, natives, offset, throw, trace};

pub const NATIVES: &[Native] = natives! {
    "java/lang/Object" {
        Pure "hashCode" => thread::identity_hash,
        Pure "notify" => |thread: &mut Thread, this: Ref| monitor::notify(thread, this, 1),
        Pure "notifyAll" => |thread: &mut Thread, this: Ref| monitor::notify(thread, this, usize::MAX),
        Effect "wait0" => wait,
    }
    "java/lang/System" {
        Pure "identityHashCode" => thread::identity_hash,
    }
    "java/lang/Thread" {
        Pure "registerNatives" => nothing,
        Effect "currentThread" => |thread: &mut Thread| thread.object,
        Effect "currentCarrierThread" => |thread: &mut Thread| thread.carrier.object(),
        Effect "setCurrentThread" => |thread: &mut Thread, _: Ref, current: Ref| thread.object = current,
        Effect "scopedValueCache" => |thread: &mut Thread| thread.scoped_value_cache,
        Effect "setScopedValueCache" => |thread: &mut Thread, cache: Ref| thread.scoped_value_cache = cache,
        // The library searches the stack only after a VM has cleared a thread's bindings, which this one never does.
        Effect "findScopedValueBindings" => |_: &mut Thread| Ref::NULL,
        Pure "ensureMaterializedForStackWalk" => nothing,
        Effect "getNextThreadIdOffset" => |_: &mut Thread| NEXT_THREAD_ID.as_ptr() as usize,
        Effect "start0" => lifecycle::start,
        Effect "yield0" => |thread: &mut Thread| thread.blocking(std::thread::yield_now),
        Effect "sleepNanos0" => parking::sleep,
        Effect "interrupt0" => |_: &mut Thread, this: Ref| parking::interrupt(this),
        Pure "holdsLock" => holds_lock,
        Effect "getThreads" => all_threads,
        Effect "getStackTrace0" => stack_trace,
        Effect "dumpThreads" => stack_traces,
        Effect "setNativeName" => set_native_name,
        Memory "setPriority0" => set_priority,
        // Only Windows has such an event.
        Pure "clearInterruptEvent" => nothing,
    }
    "jdk/internal/misc/Unsafe" {
        Effect "park" => |thread: &mut Thread, _: Ref, is_absolute: bool, time: i64| parking::park(thread, is_absolute, time),
        Effect "unpark" => |_: &mut Thread, _: Ref, target: Ref| parking::unpark(target),
    }
    "jdk/internal/misc/ScopedMemoryAccess" {
        Pure "registerNatives" => nothing,
        Effect "closeScope0" => thread::sessions::await_accesses,
    }
    "jdk/internal/misc/Signal" {
        Pure "findSignal0" => |_: &mut Thread, name: Ref| signals::number(&strings::to_text(name)).unwrap_or(-1),
        Effect "handle0" => |_: &mut Thread, signal: i32, handler: i64| signals::set_handler(signal, handler),
        Effect "raise0" => signals::raise,
    }
};

/// The library counts here. The numbers below are the primordial thread's and those that it reserves.
static NEXT_THREAD_ID: AtomicI64 = AtomicI64::new(4);

fn nothing(_: &mut Thread) {}

fn wait(thread: &mut Thread, this: Local, millis: i64) -> Result {
    monitor::wait(thread, this, (millis > 0).then(|| Duration::from_millis(millis as u64)))
}

fn holds_lock(thread: &mut Thread, object: Ref) -> Result<bool> {
    if object.is_null() {
        throw!(thread, "java/lang/NullPointerException");
    }
    Ok(thread.locks.holds(object))
}

pub(super) fn all_threads(thread: &mut Thread) -> Result<Local> {
    signals::show_dispatcher(thread);
    crate::archive::start_cleaner(thread)?;
    let alive = Carrier::all().into_iter().filter(|carrier| carrier.is_alive());
    let alive: Vec<Local> = alive.map(|carrier| thread.local(carrier.object())).collect();
    objects::collect_array(thread, class!("java/lang/Thread"), alive, |_, object| Ok(object))
}

/// The frames of each thread, all at one moment. A thread that is neither alive nor mounted has none.
fn frames_of(thread: &mut Thread, objects: &[Local]) -> Vec<Option<Vec<frames::JavaFrame>>> {
    const MOST_FRAMES: usize = 1024;
    thread::stop_the_world(thread, |thread, world| {
        let frames = |object: &Local| {
            let (_, target) = dump::locate(world, object.get())?;
            Some(target.map_or(Vec::new(), |target| StackDump::of(thread, target, MOST_FRAMES).frames))
        };
        objects.iter().map(frames).collect()
    })
}

fn stack_trace(thread: &mut Thread, this: Local) -> Result<Local> {
    let frames = frames_of(thread, &[this]).pop().flatten();
    frames.map_or(Ok(Local::NULL), |frames| trace::elements(thread, &frames))
}

fn stack_traces(thread: &mut Thread, array: Local) -> Result<Local> {
    let objects: Vec<Local> = objects::elements(array.get()).iter().map(|&object| thread.local(object)).collect();
    let all = frames_of(thread, &objects);
    let class = class!(thread, "[Ljava/lang/StackTraceElement;")?;
    objects::collect_array(thread, class, all, |thread, frames| {
        frames.map_or(Ok(Local::NULL), |frames| trace::elements(thread, &frames))
    })
}

/// The first system thread keeps its name, which is the process's.
fn set_native_name(thread: &mut Thread, this: Ref, name: Ref) {
    // SAFETY: neither call has preconditions.
    if this == thread.carrier.object() && unsafe { libc::gettid() != libc::getpid() } {
        lifecycle::set_native_name(name);
    }
}

/// Priorities are only recorded, as they are by HotSpot on Linux.
fn set_priority(_: &mut Thread, this: Ref, priority: i32) {
    let holder: Ref = this.get(offset!("java/lang/Thread", "holder"));
    holder.set(offset!("java/lang/Thread$FieldHolder", "priority"), priority);
}
