//! The thread that tells listeners of collections, and of pools that have crossed their thresholds.

use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use carafe_heap::{Ref, Usage};
use parking_lot::Mutex;

use super::memory::{self, Pause};
use crate::jni::Global;
use crate::natives::Native;
use crate::natives::system::nothing;
use crate::runtime::{self, Local, Result};
use crate::thread::{Thread, lifecycle};
use crate::{args, gc, method, natives, offset};

pub const NATIVES: &[Native] = natives! {
    "com/sun/management/internal/GarbageCollectorExtImpl" {
        Effect "setNotificationEnabled" => |_: &mut Thread| _ = EVENTS.get_or_init(start),
    }
    // The thread reads the thresholds and the sensors from the bean.
    "sun/management/MemoryPoolImpl" {
        Effect "setPoolUsageSensor" => watch,
        Effect "setPoolCollectionSensor" => watch,
        Pure "setUsageThreshold0" => nothing,
        Pure "setCollectionThreshold0" => nothing,
    }
};

/// How often the pools that have thresholds are looked at between collections.
const INTERVAL: Duration = Duration::from_millis(20);

/// A collection, by its collector; or only a reason to look at the pools.
type Event = Option<(usize, Pause)>;

static EVENTS: OnceLock<mpsc::SyncSender<Event>> = OnceLock::new();
static WATCHED: Mutex<Vec<&'static Global>> = Mutex::new(Vec::new());

pub(super) fn note_collection(collector: usize, pause: Pause) {
    // A listener that falls far behind misses notifications, as the specification of JMX allows.
    EVENTS.get().inspect(|events| _ = events.try_send(Some((collector, pause))));
}

fn watch(_: &mut Thread, pool: Ref) {
    let mut watched = WATCHED.lock();
    if !watched.iter().any(|known| known.handle().get() == pool) {
        watched.push(Box::leak(Box::new(Global::new(pool))));
    }
    let _ = EVENTS.get_or_init(start).try_send(None);
}

fn start() -> mpsc::SyncSender<Event> {
    let (sender, events) = mpsc::sync_channel(1024);
    std::thread::spawn(move || {
        let Some(thread) = lifecycle::attach(Some("Notification Thread"), true, lifecycle::system_group) else {
            return;
        };
        loop {
            let timeout = if WATCHED.lock().is_empty() { Duration::MAX } else { INTERVAL };
            let event = thread.blocking(|| events.recv_timeout(timeout)).ok().flatten();
            if thread.scope(|thread| serve(thread, event)).is_err() {
                thread.exception = Ref::NULL;
            }
        }
    });
    sender
}

fn serve(thread: &mut Thread, event: Event) -> Result {
    let watched = WATCHED.lock().clone();
    for pool in watched.into_iter().map(Global::handle) {
        let threshold = pool.read(offset!("sun/management/MemoryPoolImpl", "usageThreshold"));
        let sensor = thread.load(pool, offset!("sun/management/MemoryPoolImpl", "usageSensor"));
        let is_on: bool = sensor.read(offset!("sun/management/Sensor", "on"));
        sense(thread, pool, sensor, threshold, gc::heap().usage(), !is_on)?;
        if let Some((_, pause)) = event {
            let threshold = pool.read(offset!("sun/management/MemoryPoolImpl", "collectionThreshold"));
            let sensor = thread.load(pool, offset!("sun/management/MemoryPoolImpl", "gcSensor"));
            sense(thread, pool, sensor, threshold, pause.collection.after, true)?;
        }
    }
    event.map_or(Ok(()), |(collector, pause)| memory::notify(thread, collector, &pause))
}

/// Clears `sensor` while the pool is below `threshold`, and otherwise triggers it if this counts as a crossing.
fn sense(thread: &mut Thread, pool: Local, sensor: Local, threshold: i64, heap: Usage, is_crossing: bool) -> Result {
    let pool = memory::pool_of(pool.get());
    if threshold <= 0 || memory::figures(pool, heap).0 < threshold as usize {
        if sensor.read(offset!("sun/management/Sensor", "on")) {
            let clear = method!(thread, "sun/management/Sensor", "clear", "()V")?;
            runtime::call(thread, clear, args![sensor])?;
        }
    } else if is_crossing {
        let trigger = method!(thread, "sun/management/Sensor", "trigger", "(ILjava/lang/management/MemoryUsage;)V")?;
        let usage = memory::usage(thread, pool, heap)?;
        runtime::call(thread, trigger, args![sensor, 1, usage])?;
    }
    Ok(())
}
