//! What compilation and compiled code keep from being unloaded, and what goes with the classes that are.
//!
//! Code doesn't keep the classes that it names alive, except while it is being compiled or has a frame.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;

use carafe_heap::Visit;
use parking_lot::Mutex;

use super::history::{self, Level};
use super::space::{self, Code};
use super::{oracle, policy, queue};
use crate::meta::{Class, EntrySlot, P};

/// The classes that running compilations have met, once for each.
static PINNED: Mutex<Vec<P<Class>>> = Mutex::new(Vec::new());

/// The classes that one compilation has met, and that could be unloaded.
#[derive(Default)]
pub struct Pins(RefCell<Vec<P<Class>>>);

impl Pins {
    /// Keeps `class` loaded. Something else must do that meanwhile, or collections must be held off.
    #[inline]
    pub fn add(&self, class: P<Class>) -> P<Class> {
        if class.can_be_unloaded() && !self.0.borrow().iter().any(|pinned| pinned.arena == class.arena) {
            self.0.borrow_mut().push(class);
            PINNED.lock().push(class);
        }
        class
    }

    pub fn classes(&self) -> Vec<P<Class>> {
        self.0.borrow().clone()
    }
}

impl Drop for Pins {
    fn drop(&mut self) {
        for class in self.0.take() {
            let mut pinned = PINNED.lock();
            let position = pinned.iter().position(|&other| other == class).expect("the class has been pinned");
            pinned.swap_remove(position);
        }
    }
}

/// Visits the mirrors of the classes that compilations need.
pub fn visit_compiled_classes(visit: &mut Visit) {
    let own = queue::running_methods().into_iter().map(|method| method.holder).filter(|class| class.can_be_unloaded());
    own.chain(PINNED.lock().clone()).for_each(|class| visit(&mut [class.mirror.get()]));
}

/// While the world is stopped: drops every profile and piece of code that names a class which
/// [`Class::is_unloaded`]. The memory of those classes is reused afterwards.
pub fn forget_unloaded() {
    super::profilers::forget_unloaded();
    queue::forget_unloaded();
    let is_dead = |code: Code| code.classes().iter().any(|class| class.is_unloaded());
    history::retain(|method, history| {
        if method.holder.is_unloaded() {
            return false;
        }
        if let Some(profile) = &history.profile {
            for row in profile.shape.class_cells().map(|cell| &profile.cells[cell..cell + 2]) {
                if P::<Class>::from_address(row[0].load(Relaxed)).is_some_and(|class| class.is_unloaded()) {
                    row.iter().for_each(|cell| cell.store(0, Relaxed));
                }
            }
        }
        history.profiling.take_if(|code| is_dead(*code));
        history.loops.retain(|entry| !entry.code.is_some_and(is_dead));
        history.exits.clear();
        let slot = method.slot;
        if space::find(slot.entry.load(Relaxed) as usize, &Default::default()).is_some_and(is_dead) {
            history.optimized_size = None;
            history.profiling.map_or(Level::Interpreted, |_| Level::Profiling).set(slot);
            slot.entry.store(history.profiling.map_or(EntrySlot::INTERPRETED, |code| code.entry), Relaxed);
            policy::set_counter(slot, history.profiling.map_or(0, |_| policy::period()));
        }
        true
    });
    space::free(is_dead);
    oracle::forget_unloaded();
}
