//! Unloading classes (JLS 12.7): those of a custom loader together, and a weak hidden class by itself.
//!
//! Each such unit has an arena, whose roots count only while the unit is alive: while its loader or mirror, an
//! instance of one of its classes or a frame of one of their methods is, or a live loader has been given one of them.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use carafe_heap::map::Span;
use carafe_heap::{Reached, Ref, Visit};
use parking_lot::Mutex;

use super::roots::slots;
use crate::class::{self, loaders};
use crate::meta::{Arena, Class, Loader, LoaderKind, P, Space};
use crate::runtime::Result;
use crate::thread::Thread;
use crate::vm::vm;
use crate::{interp, invoke, jni, log, tier};

/// Metadata that could be unloaded causes no collection until it has this many bytes.
const FIRST_THRESHOLD: usize = 32 << 20;
static THRESHOLD: AtomicUsize = AtomicUsize::new(FIRST_THRESHOLD);

/// How many classes have been unloaded.
pub static UNLOADED_CLASSES: AtomicU64 = AtomicU64::new(0);
/// The hidden classes that have arenas of their own.
static WEAK_CLASSES: Mutex<Vec<P<Class>>> = Mutex::new(Vec::new());

/// Lets a hidden class that has an arena of its own be unloaded.
pub fn watch(class: P<Class>) {
    WEAK_CLASSES.lock().push(class);
}

/// Makes sure that there is room for a class file of `size` bytes, collecting if that may help.
pub fn make_room(thread: &mut Thread, size: usize) -> Result {
    let limit = vm().options.number("MaxMetaspaceSize");
    let is_within = |limit: u64| Space::ALL.map(Space::occupied).iter().sum::<usize>() + size <= limit as usize;
    let fits = || Space::can_hold_class(size) && limit.is_none_or(is_within);
    if !fits() || Space::all_lent() > THRESHOLD.load(Ordering::Relaxed) {
        super::collect(thread, "Metadata GC Threshold");
        if !fits() {
            super::collect_soft_references_too(thread, "Metadata GC Clear Soft References");
        }
    }
    // The error's own classes are allowed beyond the limit.
    if fits() || thread.is_out_of_memory { Ok(()) } else { Err(super::exhaustion::raise(thread, "Metaspace")) }
}

#[derive(Clone, Copy)]
enum Unit {
    Loader(P<Loader>),
    Class(P<Class>),
}

impl Unit {
    fn arena(self) -> &'static Arena {
        match self {
            Unit::Loader(loader) => &loader.get().arena,
            Unit::Class(class) => class.arena(),
        }
    }

    /// Its classes, but for array classes.
    fn classes(self) -> impl Iterator<Item = P<Class>> {
        let (own, defined) = match self {
            Unit::Loader(loader) => (None, Some(loader.classes())),
            Unit::Class(class) => (Some(class), None),
        };
        own.into_iter()
            .chain(defined.into_iter().flatten().filter(move |class| std::ptr::eq(class.arena(), self.arena())))
    }

    fn is_reached(self, reached: &dyn Reached) -> bool {
        let keeper = match self {
            Unit::Loader(loader) => loader.object,
            Unit::Class(class) => class.mirror,
        };
        let with_arrays = |class| std::iter::successors(Some(class), |class: &P<Class>| class.state.array.load());
        reached.object(keeper.get())
            || self.classes().flat_map(with_arrays).any(|class| reached.instance_of(class.address()))
    }
}

/// The units that marking has not found alive.
#[derive(Default)]
pub struct Candidates(Vec<Unit>);

impl Candidates {
    /// Starts with every unit, and visits the slots of `roots` that belong to none of them.
    pub fn new(roots: Span, visit: &mut Visit) -> Candidates {
        let mut units: Vec<_> =
            Loader::all().filter(|loader| loader.kind == LoaderKind::Custom).map(Unit::Loader).collect();
        units.extend(WEAK_CLASSES.lock().iter().copied().map(Unit::Class));
        let mut dependent: Vec<Span> = units.iter().flat_map(|unit| unit.arena().chunks(Space::Roots)).collect();
        dependent.sort_unstable_by_key(|span| span.start);
        let mut start = roots.start;
        for span in dependent {
            visit(slots(Span { start, end: span.start }));
            start = span.end;
        }
        visit(slots(Span { start, end: roots.end }));
        Candidates(units)
    }

    /// Visits the roots of the candidates that have turned out to be alive.
    pub fn visit_reached(&mut self, reached: &dyn Reached, visit: &mut Visit) {
        for unit in self.0.extract_if(.., |unit| unit.is_reached(reached)) {
            unit.arena().chunks(Space::Roots).for_each(|span| visit(slots(span)));
            if let Unit::Loader(loader) = unit {
                let definers = loader.dictionary.iter().map(|class| class.loader).filter(|&definer| definer != loader);
                definers.for_each(|definer| visit(&mut [definer.object.get()]));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Unloads those that are left.
    pub fn unload(self) {
        if !self.is_empty() {
            self.forget();
            self.free();
        }
        THRESHOLD.store(FIRST_THRESHOLD.max(Space::all_lent() * 2), Ordering::Relaxed);
    }

    /// Removes every way of reaching the units.
    fn forget(&self) {
        self.0.iter().for_each(|unit| unit.arena().condemn());
        for &unit in &self.0 {
            unit.arena().chunks(Space::Roots).for_each(|span| slots(span).fill(Ref::NULL));
            for class in unit.classes() {
                log!(ClassUnload, "unloading class {class}");
                UNLOADED_CLASSES.fetch_add(1, Ordering::Relaxed);
                jni::forget_bindings(class);
            }
            if let Unit::Loader(loader) = unit {
                class::constraints::forget(loader);
                class::search::forget(loader);
            }
        }
        WEAK_CLASSES.lock().retain(|class| !class.is_unloaded());
        class::forget_unloaded();
        interp::forget_unloaded();
        invoke::accessor::forget_unloaded();
        tier::forget_unloaded();
    }

    fn free(&self) {
        for &unit in &self.0 {
            match unit {
                Unit::Loader(loader) => loaders::free(loader),
                Unit::Class(class) => Arena::free_alone(class.arena),
            }
        }
    }
}
