//! Where the VM holds references.

use std::sync::atomic::{AtomicU32, Ordering};

use carafe_heap::map::Span;
use carafe_heap::{Mutator, Reached, Ref, Roots, Scope, Visit};

use super::unloading::Candidates;
use crate::jni;
use crate::meta::{Globals, Space};
use crate::runtime::strings;
use crate::thread::{self, World};

/// A root that belongs to this run alone, and so is not in metadata.
pub struct RunRoot(AtomicU32);

impl RunRoot {
    pub fn get(&self) -> Ref {
        Ref(self.0.load(Ordering::Acquire))
    }

    pub fn set(&self, value: Ref) {
        self.0.store(value.0, Ordering::Release);
    }
}

/// The `ThreadGroup` called "main".
pub static MAIN_GROUP: RunRoot = RunRoot(AtomicU32::new(0));

pub struct VmRoots<'a> {
    world: &'a World,
    units: Candidates,
}

impl<'a> VmRoots<'a> {
    pub fn new(world: &'a World) -> VmRoots<'a> {
        VmRoots { world, units: Candidates::default() }
    }
}

/// The slots in `span`.
pub(super) fn slots<'a>(span: Span) -> &'a mut [Ref] {
    // SAFETY: callers pass the addresses of roots, which nothing else touches during a collection.
    unsafe { std::slice::from_raw_parts_mut(span.start as *mut Ref, span.size() / size_of::<Ref>()) }
}

fn slot<'a>(address: *mut Ref) -> &'a mut [Ref] {
    slots(Span { start: address as usize, end: address as usize + size_of::<Ref>() })
}

impl Roots for VmRoots<'_> {
    fn mutators(&mut self, visit: &mut dyn FnMut(&mut Mutator)) {
        self.world.threads().for_each(|thread| visit(&mut thread.mutator));
    }

    fn strong(&mut self, scope: Scope, visit: &mut Visit) {
        let used = Space::Roots.used();
        let roots = Span { start: used.start + Globals::ANCHOR_SIZE, end: used.end };
        if scope == Scope::Independent {
            self.units = Candidates::new(roots, visit);
            if !self.units.is_empty() {
                self.world.threads().for_each(|thread| thread.visit_classes(visit));
            }
        } else {
            visit(slots(roots));
        }
        visit(slot(MAIN_GROUP.0.as_ptr().cast()));
        thread::visit_roots(self.world, scope, visit);
        jni::visit_roots(&mut |address| visit(slot(address)));
    }

    fn dependent(&mut self, reached: &dyn Reached, visit: &mut Visit) {
        crate::tier::visit_compiled_classes(visit);
        self.units.visit_reached(reached, visit);
        thread::slots::visit_reached(reached, visit);
    }

    fn forget_unreached(&mut self, _: &dyn Reached) {
        thread::slots::forget_unreached();
        std::mem::take(&mut self.units).unload();
    }

    fn weak(&mut self, _: Scope, visit: &mut Visit) {
        let mut keep = |object: &mut Ref| {
            visit(std::slice::from_mut(object));
            !object.is_null()
        };
        strings::sweep_interned(&mut keep);
        jni::sweep_weak(&mut keep);
    }

    fn referent_offset(&mut self) -> u32 {
        super::references::referent_offset()
    }
}
