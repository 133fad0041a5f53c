//! The stack as a `Throwable` keeps it until someone asks for its trace.
//!
//! A backtrace is a `long[]` of methods and bytecode indices. If any of the methods could be unloaded, it is instead an
//! `Object[]` of that array and their loaders.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use carafe_classfile::Kind;
use carafe_heap::{Ref, ShapeKind};
use smallvec::SmallVec;

use crate::meta::P;
use crate::runtime::frames::{self, JavaFrame};
use crate::runtime::{Local, Result, objects};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{class, fill, offset};

/// Set in the first entry if the exception came from a hidden frame above it.
const BELOW_HIDDEN: u64 = 1 << 16;

struct Limits {
    depth: usize,
    show_hidden: bool,
}

static LIMITS: LazyLock<Limits> = LazyLock::new(|| {
    let options = &vm().options;
    let depth = match options.number("MaxJavaStackTraceDepth") {
        _ if options.switch("StackTraceInThrowable") == Some(false) => 0,
        Some(0) => usize::MAX,
        given => given.unwrap_or(1024) as usize,
    };
    Limits { depth, show_hidden: options.switch("ShowHiddenFrames") == Some(true) }
});

/// Records the thread's stack in `throwable`, less the frames that are making it.
pub fn fill(thread: &mut Thread, throwable: Local) -> Result {
    let (class, limits) = (throwable.class(), &*LIMITS);
    let (mut entries, mut loaders) = (SmallVec::<u64, 64>::new(), SmallVec::<Local, 4>::new());
    let mut making: &[&str] = &["fillInStackTrace", "<init>"];
    let mut below_hidden = 0;
    frames::walk(thread, |JavaFrame { method, bci }| {
        while let [name, rest @ ..] = making {
            if method.name == *name && class.is_subtype_of(method.holder) {
                return ControlFlow::Continue(());
            }
            making = rest;
        }
        if entries.len() == limits.depth {
            return ControlFlow::Break(());
        }
        if super::is_hidden(&method) && !limits.show_hidden {
            below_hidden = if entries.is_empty() { BELOW_HIDDEN } else { 0 };
            return ControlFlow::Continue(());
        }
        entries.push(u64::from(method.address()) << 32 | std::mem::take(&mut below_hidden) | u64::from(bci));
        let keeper = if method.holder.is_hidden() { method.holder.mirror } else { method.holder.loader.object };
        let loader = Local::from(keeper);
        if method.holder.can_be_unloaded() && !loaders.iter().any(|kept| kept.slot() == loader.slot()) {
            loaders.push(loader);
        }
        ControlFlow::Continue(())
    });
    let mut backtrace = objects::new_primitive_array(thread, Kind::Long, &entries)?;
    if !loaders.is_empty() {
        loaders.insert(0, backtrace);
        backtrace = objects::collect_array(thread, class!("java/lang/Object"), loaders, |_, kept| Ok(kept))?;
    }
    fill!(thread, throwable, "java/lang/Throwable" { "backtrace": backtrace });
    throwable.write(offset!("java/lang/Throwable", "depth"), entries.len() as i32);
    Ok(())
}

fn entries<'a>(backtrace: Ref) -> &'a [u64] {
    match backtrace {
        _ if backtrace.is_null() => &[],
        _ if backtrace.shape().kind == ShapeKind::ReferenceArray => entries(objects::elements(backtrace)[0]),
        _ => objects::elements(backtrace),
    }
}

fn frame(entry: u64) -> JavaFrame {
    JavaFrame { method: P::at((entry >> 32) as u32), bci: entry as u16 }
}

/// The frames of a backtrace, newest first.
pub fn frames(backtrace: Ref) -> Vec<JavaFrame> {
    entries(backtrace).iter().copied().map(frame).collect()
}

/// The frame in which `throwable` arose, unless that is hidden.
pub fn origin(throwable: Ref) -> Option<JavaFrame> {
    let first = *entries(throwable.get(offset!("java/lang/Throwable", "backtrace"))).first()?;
    (first & BELOW_HIDDEN == 0).then(|| frame(first))
}
