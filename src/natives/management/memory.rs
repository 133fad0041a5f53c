//! Memory pools, and collectors.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use carafe_heap::{Collection, CollectionKind, Ref, Usage};
use parking_lot::Mutex;

use super::MILLISECOND;
use crate::jni::Global;
use crate::meta::{Loader, Space};
use crate::natives::Native;

use crate::runtime::{self, Local, Result, objects, strings};
use crate::thread::Thread;
use crate::{args, class, clock, gc, method, natives, offset};

pub const NATIVES: &[Native] = natives! {
    "sun/management/MemoryImpl" {
        Effect "getMemoryPools0" => |thread: &mut Thread| pools(thread, &[YOUNG, OLD, METADATA]),
        Effect "getMemoryManagers0" => |thread: &mut Thread| managers(thread, &[YOUNG, OLD, METADATA]),
        Effect "getMemoryUsage0" => total_usage,
    }
    "sun/management/MemoryManagerImpl" {
        Effect "getMemoryPools0" => |thread: &mut Thread, this: Ref| {
            pools(thread, if manager_of(this) == METADATA { &[METADATA] } else { &[YOUNG, OLD] })
        },
    }
    "sun/management/MemoryPoolImpl" {
        Effect "getMemoryManagers0" => |thread: &mut Thread, this: Ref| {
            managers(thread, if pool_of(this) == METADATA { &[METADATA] } else { &[YOUNG, OLD] })
        },
        Effect "getUsage0" => |thread: &mut Thread, this: Ref| usage(thread, pool_of(this), gc::heap().usage()),
        Effect "getPeakUsage0" => peak_usage,
        Effect "resetPeakUsage0" => |_: &mut Thread, this: Ref| PEAKS[pool_of(this)].store(0, Relaxed),
        Effect "getCollectionUsage0" => usage_after_collection,
    }
    "sun/management/GarbageCollectorImpl" {
        Effect "getCollectionCount" => |_: &mut Thread, this: Ref| latest(manager_of(this)).map_or(0, |pause| pause.number),
        Effect "getCollectionTime" => |_: &mut Thread, this: Ref| {
            latest(manager_of(this)).map_or(0, |pause| pause.total_time / MILLISECOND)
        },
    }

    "sun/rmi/transport/GC" {
        Effect "maxObjectInspectionAge" => |_: &mut Thread| (clock::uptime() - latest(OLD).map_or(0, |pause| pause.end)) / MILLISECOND,
    }

    "com/sun/management/internal/GcInfoBuilder" {
        Pure "getNumGcExtAttributes" => |_: &mut Thread| 1,
        Effect "fillGcAttributeInfo" => describe_attribute,
        Effect "getLastGcInfo0" => |thread: &mut Thread, builder: Local, collector: Ref| {
            latest(manager_of(collector)).map_or(Ok(Local::NULL), |pause| describe(thread, builder, &pause))
        },
    }
};

/// The index of a pool, and of the manager that is chiefly concerned with it.
const YOUNG: usize = 0;
const OLD: usize = 1;
const METADATA: usize = 2;

/// Monitoring tools tell the generations by these words.
const POOLS: [&str; 3] = ["Eden Space", "Old Gen", "Metaspace"];
const MANAGERS: [&str; 3] = ["Young Generation", "Old Generation", "Metaspace Manager"];

#[derive(Clone, Copy)]
pub(super) struct Pause {
    pub collection: Collection,
    cause: &'static str,
    /// Its number among its collector's pauses, from 1, and their time in all.
    number: i64,
    total_time: i64,
    end: i64,
}

static LATEST: Mutex<[Option<Pause>; 2]> = Mutex::new([None; 2]);
static PEAKS: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

/// Records a collection that has just ended.
pub fn note_collection(collection: Collection, cause: &'static str) {
    let collector = if collection.kind == CollectionKind::Full { OLD } else { YOUNG };
    let latest = &mut LATEST.lock()[collector];
    let (number, total_time) = latest.map_or((0, 0), |pause| (pause.number, pause.total_time));
    let total_time = total_time + collection.duration.as_nanos() as i64;
    let pause = *latest.insert(Pause { collection, cause, number: number + 1, total_time, end: clock::uptime() });
    PEAKS[YOUNG].fetch_max(collection.before.young, Relaxed);
    PEAKS[OLD].fetch_max(collection.before.old, Relaxed);
    super::notifier::note_collection(collector, pause);
}

fn latest(collector: usize) -> Option<Pause> {
    LATEST.lock()[collector]
}

fn index_in(names: [&str; 3], name: Ref) -> usize {
    let name = strings::to_text(name);
    names.iter().position(|own| *own == name).expect("the VM made the bean")
}

pub(super) fn pool_of(bean: Ref) -> usize {
    index_in(POOLS, bean.get(offset!("sun/management/MemoryPoolImpl", "name")))
}

fn manager_of(bean: Ref) -> usize {
    index_in(MANAGERS, bean.get(offset!("sun/management/MemoryManagerImpl", "name")))
}

/// The one bean with this number, which `make` makes the first time.
fn bean(thread: &mut Thread, number: usize, make: impl FnOnce(&mut Thread) -> Result<Local>) -> Result<Local> {
    static BEANS: [OnceLock<Global>; 6] = [const { OnceLock::new() }; 6];
    let made = if BEANS[number].get().is_some() { Local::NULL } else { make(thread)? };
    Ok(BEANS[number].get_or_init(|| Global::new(made.get())).handle())
}

fn pools(thread: &mut Thread, indices: &[usize]) -> Result<Local> {
    let component = class!(thread, "java/lang/management/MemoryPoolMXBean")?;
    objects::collect_array(thread, component, indices, |thread, &index| {
        bean(thread, index, |thread| {
            let constructor = method!(thread, "sun/management/MemoryPoolImpl", "<init>", "(Ljava/lang/String;ZJJ)V")?;
            let name = strings::new(thread, POOLS[index])?;
            // A threshold of -1 is unsupported: a nursery fills as a matter of course, and metadata is not collected.
            let [usage, collection] =
                [index != YOUNG, index != METADATA].map(|is_supported| i64::from(is_supported) - 1);
            runtime::construct(thread, constructor, args![name, index != METADATA, usage, collection])
        })
    })
}

fn manager(thread: &mut Thread, index: usize) -> Result<Local> {
    bean(thread, POOLS.len() + index, |thread| {
        let class = match index {
            METADATA => class!(thread, "sun/management/MemoryManagerImpl")?,
            _ if Loader::boot().package(b"com/sun/management/internal").is_none() => {
                class!(thread, "sun/management/GarbageCollectorImpl")?
            }
            _ => class!(thread, "com/sun/management/internal/GarbageCollectorExtImpl")?,
        };
        let constructor = class.declared_method(b"<init>", b"(Ljava/lang/String;)V").expect("a manager has a name");
        let name = strings::new(thread, MANAGERS[index])?;
        runtime::construct(thread, constructor, args![name])
    })
}

fn managers(thread: &mut Thread, indices: &[usize]) -> Result<Local> {
    let component = class!(thread, "java/lang/management/MemoryManagerMXBean")?;
    objects::collect_array(thread, component, indices, |thread, &index| manager(thread, index))
}

/// A `MemoryUsage`, whose figures must be in order even if they were read at different moments.
fn new_usage(
    thread: &mut Thread,
    initial: usize,
    used: usize,
    committed: usize,
    limit: Option<usize>,
) -> Result<Local> {
    let constructor = method!(thread, "java/lang/management/MemoryUsage", "<init>", "(JJJJ)V")?;
    let committed = committed.max(used);
    let limit = limit.map_or(-1, |limit| limit.max(committed) as i64);
    runtime::construct(thread, constructor, args![initial as i64, used as i64, committed as i64, limit])
}

/// The bytes that a pool uses and has, and its limit.
pub(super) fn figures(pool: usize, heap: Usage) -> (usize, usize, Option<usize>) {
    match pool {
        YOUNG => (heap.young, heap.committed.saturating_sub(heap.old), None),
        OLD => (heap.old, heap.old, Some(gc::heap().limits().max_size)),
        _ => (Space::ALL.into_iter().map(Space::occupied).sum(), 0, None),
    }
}

pub(super) fn usage(thread: &mut Thread, pool: usize, heap: Usage) -> Result<Local> {
    let (used, committed, limit) = figures(pool, heap);
    PEAKS[pool].fetch_max(used, Relaxed);
    new_usage(thread, 0, used, committed, limit)
}

fn peak_usage(thread: &mut Thread, bean: Ref) -> Result<Local> {
    let pool = pool_of(bean);
    let (used, committed, limit) = figures(pool, gc::heap().usage());
    new_usage(thread, 0, PEAKS[pool].fetch_max(used, Relaxed).max(used), committed, limit)
}

fn usage_after_collection(thread: &mut Thread, bean: Ref) -> Result<Local> {
    let pool @ (YOUNG | OLD) = pool_of(bean) else { return Ok(Local::NULL) };
    let last = [YOUNG, OLD].into_iter().filter_map(latest).max_by_key(|pause| pause.end);
    let (used, committed, limit) = figures(pool, last.map_or_else(Usage::default, |pause| pause.collection.after));
    new_usage(thread, 0, used, committed, limit)
}

fn total_usage(thread: &mut Thread, _: Ref, of_heap: bool) -> Result<Local> {
    let (heap, limits) = (gc::heap().usage(), gc::heap().limits());
    match of_heap {
        true => new_usage(thread, limits.initial_size, heap.used(), gc::total_memory(), Some(limits.max_size)),
        false => usage(thread, METADATA, heap),
    }
}

/// The `GcInfo` of a pause.
fn describe(thread: &mut Thread, builder: Local, pause: &Pause) -> Result<Local> {
    let constructor = method!(
        thread,
        "com/sun/management/GcInfo",
        "<init>",
        "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
         [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V"
    )?;
    let component = class!(thread, "java/lang/management/MemoryUsage")?;
    let mut usages = |heap| {
        objects::collect_array(thread, component, 0..POOLS.len(), |thread, pool| {
            let (used, committed, limit) = figures(pool, heap);
            new_usage(thread, 0, used, committed, limit)
        })
    };
    let (before, after) = (usages(pause.collection.before)?, usages(pause.collection.after)?);
    let extras =
        objects::collect_array(thread, class!("java/lang/Object"), [gc::heap().limits().workers], |thread, count| {
            let boxed = crate::reflect::boxes::value_of(thread, carafe_classfile::Kind::Int, count as u64)?;
            Ok(thread.local(boxed))
        })?;
    let [start, end] =
        [pause.end - pause.collection.duration.as_nanos() as i64, pause.end].map(|time| time / MILLISECOND);
    runtime::construct(thread, constructor, args![builder, pause.number, start, end, before, after, extras])
}

/// Names the one attribute that a `GcInfo` has beyond the standard ones.
fn describe_attribute(thread: &mut Thread, _: Ref, _: Ref, _: i32, names: Local, types: Local, texts: Local) -> Result {
    objects::elements::<u16>(types.get())[0] = b'I'.into();
    [(names, "GcThreadCount"), (texts, "The most threads that collect at once")].into_iter().try_for_each(
        |(array, text)| {
            let text = strings::new(thread, text)?;
            objects::store_element(thread, array.get(), 0, text.get())
        },
    )
}

/// Tells a collector's listeners of a pause.
pub(super) fn notify(thread: &mut Thread, collector: usize, pause: &Pause) -> Result {
    let bean = manager(thread, collector)?;
    if bean.class().name != "com/sun/management/internal/GarbageCollectorExtImpl" {
        return Ok(());
    }
    let builder = method!(
        thread,
        "com/sun/management/internal/GarbageCollectorExtImpl",
        "getGcInfoBuilder",
        "()Lcom/sun/management/internal/GcInfoBuilder;"
    )?;
    let builder = runtime::call(thread, builder, args![bean])?.object();
    let information = describe(thread, builder, pause)?;
    let send = method!(
        thread,
        "com/sun/management/internal/GarbageCollectorExtImpl",
        "createGCNotification",
        "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V"
    )?;
    let name = strings::new(thread, MANAGERS[collector])?;
    let action = strings::new(thread, if collector == OLD { "end of major GC" } else { "end of minor GC" })?;
    let (cause, now) = (strings::new(thread, pause.cause)?, crate::clock::milliseconds());
    runtime::call(thread, send, args![bean, now, name, action, cause, information]).map(drop)
}
