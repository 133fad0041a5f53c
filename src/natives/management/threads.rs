//! The counts, processor times and allocation of threads.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use carafe_heap::Ref;

use crate::clock;
use crate::natives::Native;
use crate::runtime::{Local, objects};
use crate::thread::{Carrier, Delays, Thread, lifecycle, stop_the_world};
use crate::{natives, offset};

static TIMES_ENABLED: AtomicBool = AtomicBool::new(true);
static ALLOCATION_ENABLED: AtomicBool = AtomicBool::new(true);

pub const NATIVES: &[Native] = natives! {
    "sun/management/VMManagementImpl" {
        Effect "isThreadCpuTimeEnabled" => |_: &mut Thread| TIMES_ENABLED.load(Relaxed),
        Effect "isThreadAllocatedMemoryEnabled" => |_: &mut Thread| ALLOCATION_ENABLED.load(Relaxed),
        Effect "isThreadContentionMonitoringEnabled" => |_: &mut Thread| Delays::are_timed(),
        Effect "getTotalThreadCount" => |_: &mut Thread| lifecycle::STARTED.load(Relaxed),
        Effect "getLiveThreadCount" => |_: &mut Thread| Carrier::all().len() as i32,
        Effect "getPeakThreadCount" => |_: &mut Thread| lifecycle::PEAK.load(Relaxed) as i32,
        Effect "getDaemonThreadCount" => |_: &mut Thread| Carrier::all().iter().filter(|carrier| carrier.is_daemon()).count() as i32,
    }
    "sun/management/ThreadImpl" {
        Effect "resetPeakThreadCount0" => |_: &mut Thread| lifecycle::PEAK.store(Carrier::all().len() as u64, Relaxed),
        Effect "setThreadContentionMonitoringEnabled0" => |_: &mut Thread, on: bool| Delays::set_timed(on),
        // The library resets only every thread's times, when it turns the monitoring on.
        Effect "resetContentionTimes0" => |_: &mut Thread| {
            Carrier::all().into_iter().flat_map(|carrier| [&carrier.blocks, &carrier.waits]).for_each(Delays::reset_time)
        },
        Effect "setThreadCpuTimeEnabled0" => |_: &mut Thread, on: bool| TIMES_ENABLED.store(on, Relaxed),
        Effect "setThreadAllocatedMemoryEnabled0" => |_: &mut Thread, on: bool| ALLOCATION_ENABLED.store(on, Relaxed),
        Effect "getThreadTotalCpuTime0" => |thread: &mut Thread, id: i64| one(thread, id, total_time),
        Effect "getThreadUserCpuTime0" => |thread: &mut Thread, id: i64| one(thread, id, user_time),
        Effect "getThreadAllocatedMemory0" => |thread: &mut Thread, id: i64| one(thread, id, allocated),
        Effect "getThreadTotalCpuTime1" => |thread: &mut Thread, ids: Local, out: Local| many(thread, ids, out, total_time),
        Effect "getThreadUserCpuTime1" => |thread: &mut Thread, ids: Local, out: Local| many(thread, ids, out, user_time),
        Effect "getThreadAllocatedMemory1" => |thread: &mut Thread, ids: Local, out: Local| many(thread, ids, out, allocated),
        Effect "getTotalThreadAllocatedMemory" => |thread: &mut Thread| stop_the_world(thread, |_, world| {
            world.carriers().iter().map(|carrier| allocated(carrier)).sum::<i64>() + lifecycle::ALLOCATED_BY_ENDED.load(Relaxed) as i64
        }),
    }
};

/// Reads a figure of a carrier that is the current one, or stopped.
type Figure = fn(&Carrier) -> i64;

fn of_id(id: i64, figure: Figure) -> i64 {
    let has_id = |object: Ref| !object.is_null() && object.get::<i64>(offset!("java/lang/Thread", "tid")) == id;
    Carrier::all().into_iter().find(|carrier| has_id(carrier.object())).map_or(-1, figure)
}

/// Zero names the current thread, and one that is not alive gives -1.
fn one(thread: &mut Thread, id: i64, figure: Figure) -> i64 {
    if id == 0 { figure(thread.carrier) } else { stop_the_world(thread, |_, _| of_id(id, figure)) }
}

fn many(thread: &mut Thread, ids: Local, out: Local, figure: Figure) {
    stop_the_world(thread, |_, _| {
        for (&id, out) in objects::elements::<i64>(ids.get()).iter().zip(objects::elements(out.get())) {
            *out = of_id(id, figure);
        }
    });
}

fn allocated(carrier: &Carrier) -> i64 {
    carrier.threads().map(|thread| thread.mutator.allocated() as i64).sum()
}

/// A thread that has no system thread yet has used no time.
fn time(carrier: &Carrier, choose: fn(libc::clockid_t) -> libc::clockid_t) -> i64 {
    let (system_thread, mut id) = (carrier.system_thread.load(Relaxed), 0);
    // SAFETY: a system thread outlives its carrier's registration.
    if system_thread == 0 || unsafe { libc::pthread_getcpuclockid(system_thread, &mut id) } != 0 {
        return 0;
    }
    clock::read(choose(id)).map_or(-1, |time| time.as_nanos() as i64)
}

fn total_time(carrier: &Carrier) -> i64 {
    time(carrier, |clock| clock)
}

/// The low two bits of a Linux clock's number say which of the thread's times it reads. This one is sampled at the
/// timer's ticks, so it can run ahead of the total.
fn user_time(carrier: &Carrier) -> i64 {
    time(carrier, |clock| clock & !3 | 1).min(total_time(carrier))
}
