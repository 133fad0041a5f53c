//! How much of the archive each jar, folder or module accounts for.

use std::collections::BTreeMap;

use crate::meta::{Class, Loader, P};
use crate::tier;

/// A line for each source: its classes, the bytes of their files and of their code, and its name, with tabs between.
pub fn report() -> String {
    let name = |class: P<Class>| {
        class
            .source
            .filter(|_| !super::preload::is_spun(class))
            .map_or("generated".into(), |source| source.to_string().replace('\n', " "))
    };
    let mut totals = BTreeMap::<String, [usize; 3]>::new();
    for class in Loader::all().flat_map(|loader| loader.classes()).filter(|class| !class.is_array()) {
        let [classes, bytes, _] = totals.entry(name(class)).or_default();
        (*classes, *bytes) = (*classes + 1, *bytes + class.file.len());
    }
    tier::archived_sizes().for_each(|(method, size)| totals.entry(name(method.holder)).or_default()[2] += size);
    totals.iter().map(|(name, [classes, bytes, code])| format!("{classes}\t{bytes}\t{code}\t{name}\n")).collect()
}
