//! A shortcut through the class library's search of a class path or the JDK's image.
//!
//! The library decides everything: which jars are on the path and in what order, and what a package and its protection
//! domain are. It defines the first class of each package of each jar. That class then serves as a *precedent* for the
//! rest, which are found through one index and read here. Signed jars, versioned entries, other kinds of URL and
//! every failure are left to the library.

mod jar;
mod path;

use carafe_heap::Ref;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Definition, boot_path, define};
use crate::meta::{Class, ClassFlags, Loader, P};
use crate::runtime::{Local, Result, mirrors};
use crate::thread::Thread;
use crate::{archive, interp, offset};
use path::{ClassPath, Place};

/// What is known of one loader's search.
#[derive(Default)]
struct Search {
    path: ClassPath,
    /// By the number of the path's element, or [`IMAGE`], and the package.
    precedents: FxHashMap<(u32, &'static [u8]), P<Class>>,
}

const IMAGE: u32 = u32::MAX;

static SEARCHES: Mutex<FxHashMap<P<Loader>, Search>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// Drops what is known of a loader that is being unloaded.
pub fn forget(loader: P<Loader>) {
    SEARCHES.lock().remove(&loader);
}

fn precedent(search: &Search, element: u32, name: &[u8]) -> Option<P<Class>> {
    let precedents: &FxHashMap<(u32, &[u8]), P<Class>> = &search.precedents;
    precedents.get(&(element, Class::package_of(name))).copied()
}

fn protection_domain(class: P<Class>) -> Ref {
    class.mirror.get().get(offset!("java/lang/Class", "protectionDomain"))
}

fn define_like(thread: &mut Thread, precedent: P<Class>, name: &[u8], bytes: &[u8]) -> Result<Ref> {
    let definition = Definition {
        name: Some(name),
        source: precedent.source.map(|source| source.bytes()),
        protection_domain: thread.local(protection_domain(precedent)),
        from_path: precedent.flags.contains(ClassFlags::FROM_PATH),
        ..Definition::new(precedent.loader, bytes)
    };
    define(thread, definition).map(|class| class.mirror.get())
}

/// Runs the method that the native stands in for. If that defines a class, which `element` says it took from there,
/// the class becomes a precedent.
fn ask_library(
    thread: &mut Thread,
    loader: P<Loader>,
    element: impl FnOnce(&mut Search) -> Option<u32>,
) -> Result<Ref> {
    let mirror = Ref(interp::call_original(thread)? as u32);
    let class = (!mirror.is_null()).then(|| mirrors::class_of(mirror));
    if let Some(class) = class.filter(|&class| class.loader == loader && !protection_domain(class).is_null())
        && !archive::is_assembling()
    {
        let mut searches = SEARCHES.lock();
        let search = searches.entry(loader).or_default();
        element(search).map(|element| search.precedents.insert((element, class.package_name()), class));
    }
    Ok(mirror)
}

/// Stands in for a method that finds and defines the class `name` on the `URLClassPath` `path`.
pub fn on_class_path(thread: &mut Thread, loader: P<Loader>, path: Local, name: &[u8]) -> Result<Ref> {
    let found: Option<(P<Class>, Place)> = SEARCHES.lock().get_mut(&loader).and_then(|search| {
        let (element, place) = search.path.find(path.get(), name)?;
        Some((precedent(search, element, name)?, place))
    });
    match found.and_then(|(precedent, place)| Some((precedent, place.read(name)?))) {
        Some((precedent, bytes)) => define_like(thread, precedent, name, &bytes),
        None => ask_library(thread, loader, |search| Some(search.path.find(path.get(), name)?.0)),
    }
}

/// Stands in for a method that defines the class `name` of a module in the boot layer.
pub fn in_module(thread: &mut Thread, loader: P<Loader>, name: &[u8]) -> Result<Ref> {
    let module = loader.package(Class::package_of(name)).map(|package| package.module);
    let location = module.and_then(|module| module.declaration.load()?.location);
    let module = location.and_then(|location| location.bytes().strip_prefix(b"jrt:/"));
    let module = module.filter(|module| !boot_path::is_patched(module));
    let known = module.and_then(|_| precedent(SEARCHES.lock().get(&loader)?, IMAGE, name));
    match known.and_then(|precedent| Some((precedent, boot_path::find(module, name)?))) {
        Some((precedent, found)) => define_like(thread, precedent, name, &found.bytes),
        None => ask_library(thread, loader, |_| module.map(|_| IMAGE)),
    }
}
