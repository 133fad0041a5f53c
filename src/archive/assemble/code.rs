//! Choosing, ordering and compiling the archive's methods.

use carafe_heap::map::{CODE, Span};

use super::preload;
use crate::meta::{Class, Loader, Method, P};
use crate::{log, tier};

/// Compiles the methods that ran in training, each with its profile, and those that the library has spun for them.
pub fn compile(methods: &[(P<Method>, &[u8])], classes: &[Option<P<Class>>]) -> Span {
    for &(method, profile) in methods.iter().filter(|(_, profile)| !profile.is_empty()) {
        tier::import_profile(method, profile, &|number| *classes.get(number as usize)?);
    }
    let spun = Loader::all().flat_map(|loader| loader.classes()).filter(|&class| preload::is_spun(class));
    let all = methods.iter().map(|&(method, _)| method).chain(spun.flat_map(|class| class.methods.pointers()));
    let may_run = |method: &P<Method>| Some(*method) != method.holder.initializer || !method.holder.is_initialized();
    tier::compile_for_archive(&all.filter(may_run).collect::<Vec<_>>()).unwrap_or_else(|why| {
        log!(Aot, "The archive gets no code: {why}");
        Span { start: CODE.start, end: CODE.start }
    })
}
