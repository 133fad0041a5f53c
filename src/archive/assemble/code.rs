//! Choosing, ordering and compiling the archive's methods.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashSet;

use crate::meta::{Class, Loader, Method, P};

/// The methods that have run in this process.
pub fn ran_in_assembly() -> FxHashSet<P<Method>> {
    let methods = Loader::all().flat_map(|loader| loader.classes()).flat_map(|class| class.methods.pointers());
    methods.filter(|method| method.slot.decoded.load(Ordering::Relaxed) != 0).collect()
}

/// Gives the end of the code.
pub fn compile(
    _methods: &[(P<Method>, &[u8])],
    _classes: &[Option<P<Class>>],
    _ran_here: &FxHashSet<P<Method>>,
) -> usize {
    carafe_heap::map::CODE.start
}
