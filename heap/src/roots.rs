//! What the collector asks of the VM while the world is stopped.

use crate::{Mutator, Ref};

/// Takes reference slots, which may be null, and updates those whose objects move.
pub type Visit<'a> = dyn FnMut(&mut [Ref]) + 'a;

/// Which roots a pass needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// At least those that hold a young object, dependent or not.
    Young,
    /// All but the dependent roots, which are then asked for with [`Roots::dependent`].
    Independent,
    /// Every one.
    All,
}

/// What marking has found so far.
pub trait Reached {
    /// Whether `object` is known to be alive.
    fn object(&self, object: Ref) -> bool;

    /// Whether an instance of the class with this class word is known to be alive.
    fn instance_of(&self, class_word: u32) -> bool;
}

/// The references that the VM holds outside the heap. One call must not visit a slot twice.
pub trait Roots {
    /// Visits every thread's [`Mutator`].
    fn mutators(&mut self, visit: &mut dyn FnMut(&mut Mutator));

    /// Visits the slots that keep their objects alive.
    fn strong(&mut self, scope: Scope, visit: &mut Visit);

    /// Visits the slots that are roots only while something else is alive, such as those of a suspended stack. It is
    /// called until it visits nothing new, and may leave out what it visited since the last [`Scope::Independent`].
    fn dependent(&mut self, _reached: &dyn Reached, _visit: &mut Visit) {}

    /// Marking is complete. The dependent slots that it didn't reach must never be visited again.
    fn forget_unreached(&mut self, _reached: &dyn Reached) {}

    /// Visits the slots that don't keep their objects alive. `visit` sets those of dead objects to null.
    fn weak(&mut self, _scope: Scope, _visit: &mut Visit) {}

    /// The offset of the referent in a `Reference`.
    fn referent_offset(&mut self) -> u32;
}
