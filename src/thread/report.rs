//! The thread dump that `SIGQUIT` prints, in the form that tools for HotSpot's read.

use std::fmt::{self, Write as _};
use std::io::Write as _;

use carafe_heap::Ref;

use super::dump::{self, Snapshot, Wait};
use super::{Carrier, Status, Thread, World, stop_the_world};
use crate::meta::Class;
use crate::offset;
use crate::runtime::frames::JavaFrame;
use crate::runtime::strings;

const STATES: [(Status, &str); 6] = [
    (Status::Sleeping, "TIMED_WAITING (sleeping)"),
    (Status::Waiting, "WAITING (on object monitor)"),
    (Status::TimedWaiting, "TIMED_WAITING (on object monitor)"),
    (Status::Parked, "WAITING (parking)"),
    (Status::TimedParked, "TIMED_WAITING (parking)"),
    (Status::Blocked, "BLOCKED (on object monitor)"),
];

/// Prints every platform thread's stack and locks, and any deadlock, on standard output.
pub fn print(thread: &mut Thread) {
    let mut text = String::new();
    let _ = stop_the_world(thread, |thread, world| write_all(&mut text, thread, world));
    let _ = thread.blocking(|| std::io::stdout().write_all(text.as_bytes()));
}

fn name_of(object: Ref) -> String {
    strings::to_text(object.get(offset!("java/lang/Thread", "name")))
}

fn lock(object: Ref) -> String {
    format!("<{:#018x}> (a {})", object.address(), Class::of(object))
}

fn write_all(out: &mut String, thread: &mut Thread, world: &World) -> fmt::Result {
    writeln!(out, "Full thread dump carafe ({}):\n", env!("CARGO_PKG_VERSION"))?;
    for carrier in world.live_carriers() {
        write_thread(out, carrier, &Snapshot::of(thread, world, carrier, 1024))?;
    }
    let deadlocked = dump::deadlocked(world, true);
    if !deadlocked.is_empty() {
        writeln!(out, "Found one Java-level deadlock:\n=============================")?;
    }
    for carrier in deadlocked {
        let snapshot = Snapshot::of(thread, world, carrier, 0);
        let Some((_, awaited)) = snapshot.awaited else { continue };
        writeln!(out, "\"{}\":\n  waiting to lock {},", name_of(carrier.object()), lock(awaited.get()))?;
        writeln!(out, "  which is held by \"{}\"\n", name_of(snapshot.blocker.get()))?;
    }
    Ok(())
}

fn write_thread(out: &mut String, carrier: &Carrier, snapshot: &Snapshot) -> fmt::Result {
    let object = carrier.object();
    let id: i64 = object.get(offset!("java/lang/Thread", "tid"));
    let daemon = if carrier.is_daemon() { " daemon" } else { "" };
    let state =
        STATES.iter().find(|(status, _)| *status as i32 == snapshot.status).map_or("RUNNABLE", |(_, text)| text);
    writeln!(out, "\"{}\" #{id}{daemon} tid={carrier:018p}\n   java.lang.Thread.State: {state}", name_of(object))?;
    for (depth, frame) in snapshot.stack.frames.iter().enumerate() {
        write_frame(out, frame)?;
        if let Some((wait, awaited)) = snapshot.awaited.filter(|_| depth == 0) {
            let verb = match wait {
                Wait::Permit => "parking to wait for ",
                Wait::Entry => "waiting to lock",
                Wait::Notification => "waiting on",
            };
            writeln!(out, "\t- {verb} {}", lock(awaited.get()))?;
        }
        for (monitor, _) in snapshot.stack.monitors.iter().filter(|(_, place)| *place == Some(depth)) {
            writeln!(out, "\t- locked {}", lock(monitor.get()))?;
        }
    }
    writeln!(out)
}

fn write_frame(out: &mut String, &JavaFrame { method, bci }: &JavaFrame) -> fmt::Result {
    let class = method.holder;
    let file = class.source_file();
    write!(out, "\tat {class}.{}(", method.name)?;
    match (file, method.line_at(bci)) {
        _ if method.is_native() => writeln!(out, "Native Method)"),
        (Some(file), Some(line)) => writeln!(out, "{file}:{line})"),
        (Some(file), None) => writeln!(out, "{file})"),
        (None, _) => writeln!(out, "Unknown Source)"),
    }
}
