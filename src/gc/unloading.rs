//! Unloading the classes of custom loaders (JLS 12.7).
//!
//! The roots in such a loader's metadata count only while the loader is alive: while its object, an instance of one
//! of its classes or a frame of one of their methods is, or another live loader has been given one of its classes.

use std::sync::atomic::Ordering;

use carafe_heap::map::Span;
use carafe_heap::{Reached, Ref, Visit};

use super::roots::slots;
use crate::class::constraints;
use crate::meta::{Class, Loader, LoaderKind, P, Space};
use crate::natives::management::UNLOADED_CLASSES;
use crate::{jni, log};

/// The custom loaders that marking has not found alive.
#[derive(Default)]
pub struct Candidates(Vec<P<Loader>>);

fn roots_of(loader: P<Loader>) -> impl Iterator<Item = Span> {
    let object = loader.object.address() as usize;
    loader.get().arena.chunks(Space::Roots).chain([Span { start: object, end: object + size_of::<Ref>() }])
}

fn is_reached(loader: P<Loader>, reached: &dyn Reached) -> bool {
    let with_arrays = |class| std::iter::successors(Some(class), |class: &P<Class>| class.state.array.load());
    reached.object(loader.object.get())
        || loader.classes().flat_map(with_arrays).any(|class| reached.instance_of(class.address()))
}

impl Candidates {
    /// Starts with every custom loader, and visits the slots of `roots` that belong to none of them.
    pub fn new(roots: Span, visit: &mut Visit) -> Candidates {
        let loaders: Vec<_> = Loader::all().filter(|loader| loader.kind == LoaderKind::Custom).collect();
        let mut dependent: Vec<Span> = loaders.iter().copied().flat_map(roots_of).collect();
        dependent.sort_unstable_by_key(|span| span.start);
        let mut start = roots.start;
        for span in dependent {
            visit(slots(Span { start, end: span.start }));
            start = span.end;
        }
        visit(slots(Span { start, end: roots.end }));
        Candidates(loaders)
    }

    /// Visits the roots of the candidates that have turned out to be alive.
    pub fn visit_reached(&mut self, reached: &dyn Reached, visit: &mut Visit) {
        for loader in self.0.extract_if(.., |&mut loader| is_reached(loader, reached)) {
            roots_of(loader).for_each(|span| visit(slots(span)));
            let definers = loader.dictionary.iter().map(|class| class.loader).filter(|&definer| definer != loader);
            definers.for_each(|definer| visit(&mut [definer.object.get()]));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Unloads those that are left.
    pub fn unload(self) {
        for &loader in &self.0 {
            loader.is_unloaded.store(true, Ordering::Release);
            for class in loader.classes() {
                log!(ClassUnload, "unloading class {class}");
                UNLOADED_CLASSES.fetch_add(1, Ordering::Relaxed);
                jni::forget_bindings(class);
            }
            constraints::forget(loader);
            crate::class::search::forget(loader);
            roots_of(loader).for_each(|span| slots(span).fill(Ref::NULL));
        }
        for loader in Loader::all() {
            let mut rest = std::iter::successors(loader.next.load(), |next| next.next.load());
            let next = rest.find(|next| !next.is_unloaded.load(Ordering::Relaxed));
            if next != loader.next.load() {
                loader.next.store(next);
            }
        }
    }
}
