//! Defining the classes of loaders that are not built in, for a run to adopt.
//!
//! A stand-in loader has no Java object, and none of its classes is ever initialised. How it delegates is a guess, which
//! every run checks.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};

use carafe_aot::{ClassFiles, Record, record};
use rustc_hash::FxHashMap;

use crate::archive::adoption::{self, Candidate};
use crate::archive::index::Index;
use crate::class::{self, Definition, constraints, loaders};
use crate::meta::{Class, ClassFlags, Constant, InitState, Loader, LoaderKind, P, Space, Table, globals};
use crate::runtime::Result;
use crate::thread::Thread;

#[derive(Default)]
struct StandIns {
    /// By the number that the record gives each.
    loaders: Vec<(u32, StandIn)>,
    files: ClassFiles,
    /// The classes that the verification of each class has loaded.
    verified_with: FxHashMap<P<Class>, Vec<P<Class>>>,
}

struct StandIn {
    loader: P<Loader>,
    /// The source and hash of each class that its loader defined in training, by name.
    recorded: FxHashMap<Vec<u8>, (String, u64)>,
    sources: Vec<String>,
}

thread_local! {
    static STAND_INS: RefCell<StandIns> = RefCell::default();
}

/// Makes a stand-in for each custom loader of `record`.
pub fn create(record: &Record) {
    STAND_INS.with_borrow_mut(|all| {
        all.files = ClassFiles::new(record.class_path.as_deref());
        for class in &record.classes {
            let record::Loader::Custom { number } = class.loader else { continue };
            let position = all.loaders.iter().position(|known| known.0 == number).unwrap_or_else(|| {
                let loader = loaders::create_stand_in();
                all.loaders.push((number, StandIn { loader, recorded: FxHashMap::default(), sources: Vec::new() }));
                all.loaders.len() - 1
            });
            let stand_in = &mut all.loaders[position].1;
            stand_in.recorded.insert(class.name.clone(), (class.source.clone(), class.hash));
            if !stand_in.sources.contains(&class.source) {
                stand_in.sources.push(class.source.clone());
            }
        }
    });
}

/// The stand-in for the record's loader `number`.
pub fn numbered(number: u32) -> Option<P<Loader>> {
    STAND_INS.with_borrow(|all| all.loaders.iter().find(|known| known.0 == number).map(|known| known.1.loader))
}

/// The first stand-in that `chooses` and that has a file for the class `name`, with that file. Only a file that training
/// saw will do, unless `anticipates`.
fn find_file(name: &[u8], anticipates: bool, chooses: impl Fn(P<Loader>) -> bool) -> Option<(P<Loader>, Vec<u8>)> {
    STAND_INS.with_borrow_mut(|StandIns { loaders, files, .. }| {
        loaders.iter().filter(|known| chooses(known.1.loader)).find_map(|(_, stand_in)| {
            let bytes = match stand_in.recorded.get(name) {
                Some((source, hash)) => files.find(source, name, Some(*hash)),
                None if anticipates => stand_in.sources.iter().find_map(|source| files.find(source, name, None)),
                None => None,
            };
            Some((stand_in.loader, bytes?))
        })
    })
}

/// The class that the stand-in `loader` gives for `name`.
pub fn load(thread: &mut Thread, loader: P<Loader>, name: &[u8]) -> Result<Option<P<Class>>> {
    let mut found = find_file(name, false, |other| other == loader);
    if found.is_none() {
        let application = Loader::all().find(|loader| loader.kind == LoaderKind::Application);
        match class::load(thread, application.expect("the VM has booted"), name) {
            Ok(class) => return Ok(Some(class)),
            Err(_) => _ = thread.catch(),
        }
        found = find_file(name, false, |_| true)
            .or_else(|| find_file(name, true, |other| other == loader))
            .or_else(|| find_file(name, true, |_| true));
    }
    let Some((definer, bytes)) = found else { return Ok(None) };
    let definition = Definition { name: Some(name), from_path: true, ..Definition::new(definer, &bytes) };
    definer.find(name).map_or_else(|| class::define(thread, definition), Ok).map(Some)
}

/// Notes that the verification of `class` has loaded `other`.
pub fn note_verified_with(class: P<Class>, other: P<Class>) {
    STAND_INS.with_borrow_mut(|all| {
        let loaded = all.verified_with.entry(class).or_default();
        if other != class && !loaded.contains(&other) {
            loaded.push(other);
        }
    });
}

/// The classes of all stand-ins, in the order in which they were defined.
pub fn classes() -> Vec<P<Class>> {
    let mut classes: Vec<_> = Loader::all().filter(|loader| loader.is_stand_in()).flat_map(|it| it.classes()).collect();
    classes.sort_by_key(|class| class.address());
    classes
}

/// Keeps the compiler from taking a name in a descriptor for the class that a stand-in gave for it.
pub fn forget_names() {
    for loader in Loader::all().filter(|loader| loader.is_stand_in()) {
        // SAFETY: nothing else runs.
        unsafe { (*loader.as_ptr()).dictionary = Table::default() };
    }
}

/// Makes the stand-ins' classes candidates for adoption, as they were when they had just been defined.
pub fn finish(index: P<Index>) {
    let (arena, classes) = (&globals().arena, classes());
    let links = classes.iter().flat_map(|class| class.methods.all()).flat_map(|method| method.all_links());
    let instances: FxHashMap<_, _> = links.filter_map(|link| Some((link.target?.holder, link.appendix?))).collect();
    let verified_with = STAND_INS.take().verified_with;
    for &class in &classes {
        let loaded = verified_with.get(&class).map_or(&[][..], Vec::as_slice);
        let is_verified = class.init_state() > InitState::Loaded && !class.flags.contains(ClassFlags::TRUSTED);
        let verified_with = is_verified.then(|| arena.copy(Space::Warm, loaded));
        // Whether a run may define a class with preview features is up to its options.
        if let Some(pattern) = adoption::loader_pattern(class, class.loader).filter(|_| class.minor_version != u16::MAX)
        {
            let instance = instances.get(&class).copied();
            let candidate = arena.put(Space::Warm, Candidate { class, pattern, verified_with, instance });
            class.state.candidate.store(candidate.address(), Ordering::Relaxed);
            index.candidates.insert(arena, adoption::key(&class.file), candidate, |_| false);
        }
    }
    classes.into_iter().for_each(unresolve);
    Loader::all().filter(|loader| loader.is_stand_in()).for_each(constraints::forget);
    loaders::unlink_stand_ins();
}

fn unresolve(class: P<Class>) {
    // A run writes these, so they are packed together.
    let resolved = globals().arena.zeroed::<AtomicU32>(Space::State, class.pool.resolved.len());
    for (index, (old, new)) in (0..).zip(class.pool.resolved.iter().zip(resolved.iter())) {
        if index == class.this_index || matches!(class.pool.at(index), Constant::String(_)) {
            new.store(old.load(Ordering::Relaxed), Ordering::Relaxed);
        }
    }
    class.methods.iter().for_each(|method| method.links.store(None));
    class.state.nest_host.store(None);
    class.set_init_state(InitState::Loaded);
    // SAFETY: nothing else runs.
    let class = unsafe { &mut *class.as_ptr() };
    class.pool.resolved = resolved;
    class.flags -= ClassFlags::ARCHIVED | ClassFlags::FROM_PATH;
}
