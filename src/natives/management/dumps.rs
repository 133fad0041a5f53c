//! What management beans and thread dumps learn of threads, and heap dumps.

use carafe_heap::Ref;

use crate::natives::Native;
use crate::runtime::{Local, Result, construct, objects, strings};
use crate::thread::dump::{self, Snapshot, StackDump, Wait};
use crate::thread::{Carrier, Delays, Thread, continuation, signals, stop_the_world};
use crate::{args, class, fill, gc, method, natives, offset, throw, trace};

pub const NATIVES: &[Native] = natives! {
    "sun/management/ThreadImpl" {
        Effect "getThreads" => crate::natives::threads::all_threads,
        Effect "getThreadInfo1" => fill_infos,
        Effect "dumpThreads0" => infos,
        Effect "findMonitorDeadlockedThreads0" => |thread: &mut Thread| deadlocked(thread, false),
        Effect "findDeadlockedThreads0" => |thread: &mut Thread| deadlocked(thread, true),
    }
    "jdk/internal/vm/ThreadSnapshot" {
        Effect "create" => snapshot,
    }
    "com/sun/management/internal/HotSpotDiagnostic" {
        Effect "dumpHeap0" => dump_heap,
    }
};

fn object_array(thread: &mut Thread, items: impl ExactSizeIterator<Item = Local>) -> Result<Local> {
    objects::collect_array(thread, class!("java/lang/Object"), items, |_, item| Ok(item))
}

fn deadlocked(thread: &mut Thread, with_synchronizers: bool) -> Result<Local> {
    let found: Vec<Local> = stop_the_world(thread, |thread, world| {
        dump::deadlocked(world, with_synchronizers).into_iter().map(|carrier| thread.local(carrier.object())).collect()
    });
    if found.is_empty() {
        return Ok(Local::NULL);
    }
    objects::collect_array(thread, class!("java/lang/Thread"), found, |_, object| Ok(object))
}

/// A `ThreadInfo` for each of `ids` that is alive and null for the others; with no `ids`, one for each thread.
fn infos(thread: &mut Thread, ids: Local, with_monitors: bool, with_synchronizers: bool, depth: i32) -> Result<Local> {
    signals::show_dispatcher(thread);
    let mut synchronizers = Vec::new();
    let snapshots: Vec<_> = stop_the_world(thread, |thread, world| {
        if with_synchronizers {
            let mut note = |object, owner| synchronizers.push((thread.local(object), thread.local(owner)));
            dump::for_each_held_synchronizer(world, &mut note);
        }
        let id_of = |carrier: &Carrier| carrier.object().get::<i64>(offset!("java/lang/Thread", "tid"));
        let find = |&id: &i64| world.live_carriers().find(|carrier| id_of(carrier) == id);
        let carriers: Vec<_> = match ids.non_null() {
            Some(ids) => objects::elements(ids.get()).iter().map(find).collect(),
            None => world.live_carriers().map(Some).collect(),
        };
        let mut look = |carrier: &Carrier| {
            let counts = [&carrier.blocks, &carrier.waits].map(Delays::figures);
            (Snapshot::of(thread, world, carrier, usize::try_from(depth).unwrap_or(usize::MAX)), counts)
        };
        carriers.into_iter().map(|carrier| carrier.map(&mut look)).collect()
    });
    let constructor = method!(
        thread,
        "java/lang/management/ThreadInfo",
        "<init>",
        "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;[Ljava/lang/Object;[I\
         [Ljava/lang/Object;)V"
    )?;
    objects::collect_array(thread, constructor.holder, snapshots, |thread, found| {
        let Some((Snapshot { object, status, awaited, blocker, stack }, [blocked, waited])) = found else {
            return Ok(Local::NULL);
        };
        let held = if with_monitors { &stack.monitors[..] } else { &[] };
        let depths: Vec<i32> = held.iter().map(|(_, depth)| depth.map_or(-1, |depth| depth as i32)).collect();
        let depths = objects::new_primitive_array(thread, carafe_classfile::Kind::Int, &depths)?;
        let monitors = object_array(thread, held.iter().map(|&(monitor, _)| monitor))?;
        let owned: Vec<_> = synchronizers.iter().filter(|(_, owner)| owner.get() == object.get()).collect();
        let owned = object_array(thread, owned.into_iter().map(|&(synchronizer, _)| synchronizer))?;
        let (lock, elements) = (awaited.map_or(Local::NULL, |(_, lock)| lock), trace::elements(thread, &stack.frames)?);

        construct(
            thread,
            constructor,
            args![
                object, status, lock, blocker, blocked.0, blocked.1, waited.0, waited.1, elements, monitors, depths,
                owned
            ],
        )
    })
}

fn fill_infos(thread: &mut Thread, ids: Local, depth: i32, out: Local) -> Result {
    let infos = infos(thread, ids, false, false, depth)?;
    let infos = objects::elements::<Ref>(infos.get()).iter().take(out.get().length() as usize);
    infos.enumerate().try_for_each(|(index, &info)| objects::store_element(thread, out.get(), index, info))
}

/// `ThreadSnapshot.create`. Gives null for a thread that has ended.
fn snapshot(thread: &mut Thread, object: Local) -> Result<Local> {
    let found = stop_the_world(thread, |thread, world| match dump::locate(world, object.get()) {
        Some((carrier, target)) => {
            let stack = target.map(|target| StackDump::of(thread, target, usize::MAX)).unwrap_or_default();
            let is_innermost = carrier.threads().next().is_none_or(|innermost| innermost.object == object.get());
            let awaited = dump::awaited(carrier, object.get()).filter(|_| is_innermost);
            let mount = if carrier.object() == object.get() { Ref::NULL } else { carrier.object() };
            Some((stack, awaited.map(|(wait, lock)| (wait, thread.local(lock))), thread.local(mount)))
        }
        None if object.class().name == "java/lang/VirtualThread" => {
            let looked = continuation::inspect(object.read(offset!("java/lang/VirtualThread", "cont")), |target| {
                let awaited = dump::awaited_unmounted(target).map(|(wait, lock)| (wait, thread.local(lock)));
                (StackDump::of(thread, target, usize::MAX), awaited, Local::NULL)
            });
            Some(looked.unwrap_or((StackDump::default(), None, Local::NULL)))
        }
        None => None,
    });
    let Some((stack, awaited, carrier)) = found else { return Ok(Local::NULL) };
    let status = status_of(thread, object, awaited.map(|(wait, _)| wait))?;
    let class = class!(thread, "jdk/internal/vm/ThreadSnapshot")?;
    let lock_class = class!(thread, "jdk/internal/vm/ThreadSnapshot$ThreadLock")?;
    let snapshot = objects::new_instance(thread, class)?;
    snapshot.write(offset!("jdk/internal/vm/ThreadSnapshot", "threadStatus"), status);
    let ordinal = awaited.map_or(0, |(wait, _)| wait as i32);
    snapshot.write(offset!("jdk/internal/vm/ThreadSnapshot", "blockerTypeOrdinal"), ordinal);
    fill!(thread, snapshot, "jdk/internal/vm/ThreadSnapshot" {
        "name": thread.load(object, offset!("java/lang/Thread", "name")),
        "carrierThread": carrier,
        "blockerObject": awaited.map_or(Local::NULL, |(_, lock)| lock),
        "stackTrace": trace::elements(thread, &stack.frames)?,
        "locks": objects::collect_array(thread, lock_class, stack.monitors, |thread, (monitor, depth)| {
            let lock = objects::new_instance(thread, lock_class)?;
            lock.write(offset!("jdk/internal/vm/ThreadSnapshot$ThreadLock", "depth"), depth.unwrap_or(0) as i32);
            fill!(thread, lock, "jdk/internal/vm/ThreadSnapshot$ThreadLock" { "obj": monitor });
            Ok(lock)
        })?,
    });
    Ok(snapshot)
}

/// The status that matches `Thread.getState`, unless the thread was seen to be blocked.
fn status_of(thread: &mut Thread, object: Local, wait: Option<Wait>) -> Result<i32> {
    use crate::thread::Status::{Blocked, New, Runnable, Terminated, TimedWaiting, Waiting};
    let get_state = method!(thread, "java/lang/Thread", "threadState", "()Ljava/lang/Thread$State;")?;
    let state = crate::runtime::call_virtual(thread, get_state, args![object])?.object();
    let ordinal: u32 = state.read(offset!("java/lang/Enum", "ordinal"));
    let status = [New, Runnable, Blocked, Waiting, TimedWaiting, Terminated][ordinal as usize];
    Ok(if wait == Some(Wait::Entry) { Blocked } else { status } as i32)
}

fn dump_heap(thread: &mut Thread, _: Ref, path: Ref, only_live: bool) -> Result {
    let path = strings::to_text(path);
    if only_live {
        gc::collect(thread, "Heap Dump Initiated GC");
    }
    match gc::hprof::dump(thread, path.as_ref()) {
        Ok(()) => Ok(()),
        Err(error) => throw!(thread, "java/io/IOException", "{path}: {error}"),
    }
}
