//! What this run has learnt of each method that has been compiled or has failed a guess. None of it is archived.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use carafe_jit::Budget;
use carafe_jit::profile::{Profile, Shape};
use carafe_jit::tables::Reason;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::space::Code;
use crate::meta::{EntrySlot, Method, P, Space};

/// What a method's entry leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Interpreted,
    ArchivedQuick,
    ArchivedFull,
    /// Quick code that fills in the profile.
    Profiling,
    /// The best code that the method will get, unless that fails.
    Final,
    /// It can't or mustn't be compiled.
    Excluded,
}

impl Level {
    #[inline]
    pub fn of(slot: P<EntrySlot>) -> Level {
        use Level::*;
        [Interpreted, ArchivedQuick, ArchivedFull, Profiling, Final, Excluded][usize::from(slot.tier[0].load(Relaxed))]
    }

    pub fn set(self, slot: P<EntrySlot>) {
        slot.tier[0].store(self as u8, Relaxed);
    }
}

/// An entry in the middle of a loop.
pub struct LoopCode {
    pub bci: u16,
    pub budget: Budget,
    /// None while it is being compiled, and if that has failed.
    pub code: Option<Code>,
}

#[derive(Default)]
pub struct History {
    pub profile: Option<Arc<Profile>>,
    /// The quick code to go back to when full code fails.
    pub profiling: Option<Code>,
    /// Whether its present code was there at the last sweep.
    pub has_lasted: bool,
    pub loops: Vec<LoopCode>,
    /// Invocations and back edges since profiling last began, and whether that ever made the method hot.
    pub events: u32,
    pub was_hot: bool,
    /// How often its loops have been found running in code that has been superseded.
    pub lingerings: u32,
    /// The places in this method at which code, its own or a caller's, has had to leave.
    pub failures: Vec<(u16, Reason)>,
    /// How often each piece of its code has had to leave, by address.
    pub exits: Vec<(u32, u32)>,
    pub recompilations: u32,
    /// How often its full compilation has waited for its callees' profiles.
    pub postponements: u32,
    pub optimized_size: Option<u32>,
}

static HISTORIES: Mutex<FxHashMap<P<Method>, History>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// Changes a method's history, under a lock that `change` must not hold for long.
pub fn update<T>(method: P<Method>, change: impl FnOnce(&mut History) -> T) -> T {
    change(HISTORIES.lock().entry(method).or_default())
}

pub fn read<T>(method: P<Method>, look: impl FnOnce(&History) -> Option<T>) -> Option<T> {
    HISTORIES.lock().get(&method).and_then(look)
}

/// Keeps the histories of which `keep` says so.
pub fn retain(mut keep: impl FnMut(P<Method>, &mut History) -> bool) {
    HISTORIES.lock().retain(|&method, history| keep(method, history));
}

/// The method's profile, which is made if it has none.
pub fn profile(method: P<Method>) -> Arc<Profile> {
    read(method, |history| history.profile.clone()).unwrap_or_else(|| {
        let shape = Shape::of(method.code().map_or(&[], |code| code.bytes));
        let cells = method.holder.arena().zeroed(Space::Scratch, shape.cells()).all();
        update(method, |history| history.profile.get_or_insert(Arc::new(Profile { shape, cells })).clone())
    })
}
