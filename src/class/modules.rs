//! Run-time modules: who reads whom, and who exports what to whom (JVMS 5.3.6).

use std::sync::atomic::Ordering;

use carafe_heap::Ref;

use super::loaders;
use crate::meta::{Class, Declaration, Loader, Module, P, Package, Space, Sym, name_hash};
use crate::runtime::{Local, Result, strings};
use crate::thread::{self, Thread};
use crate::{offset, throw};

/// Whether code in `module` may name the public `class`.
#[inline]
pub fn can_see(module: P<Module>, class: P<Class>) -> bool {
    module == class.module || reads(module, class.module) && is_exported_to(class, module)
}

fn is_base(module: P<Module>) -> bool {
    module.loader == Loader::boot() && module.name.is_some_and(|name| name == "java.base")
}

fn reads(module: P<Module>, other: P<Module>) -> bool {
    module.name.is_none() || is_base(other) || module.reads.contains(other)
}

fn is_exported_to(class: P<Class>, module: P<Module>) -> bool {
    let package = || class.loader.package(class.package_name());
    class.module.name.is_none() || package().is_some_and(|package| package.exports.contains(module))
}

/// Why [`can_see`] says no.
pub fn why_not(thread: &mut Thread, accessor: P<Class>, class: P<Class>) -> String {
    let [from, to] = [accessor.module, class.module].map(|module| match module.name {
        Some(name) => format!("module {name}"),
        None => format!("unnamed module @0x{:08x}", thread::identity_hash(thread, module.object.get())),
    });
    let lack = match reads(accessor.module, class.module) {
        true => format!(
            "{to} does not export {} to {from}",
            String::from_utf8_lossy(class.package_name()).replace('/', ".")
        ),
        false => format!("{from} does not read {to}"),
    };
    format!("class {accessor} (in {from}) cannot access class {class} (in {to}) because {lack}")
}

fn loader_of(object: Local) -> P<Loader> {
    loaders::of(object.read(offset!("java/lang/Module", "loader")))
}

/// The module that a `java.lang.Module` stands for.
pub fn of(thread: &mut Thread, object: Local) -> Result<P<Module>> {
    let Some(object) = object.non_null() else {
        throw!(thread, "java/lang/NullPointerException", "Null module object")
    };
    if let Some(module) = P::from_address(object.read(offset!("java/lang/Module", "vmmodule"))) {
        return Ok(module);
    }
    if !object.read::<Ref>(offset!("java/lang/Module", "name")).is_null() {
        throw!(thread, "java/lang/IllegalArgumentException", "the module has not been defined to the VM");
    }
    Ok(loaders::unnamed_module(loader_of(object)))
}

/// Makes `object` the `java.lang.Module` of `module`, and of the classes that it already has.
pub fn attach(thread: &mut Thread, module: P<Module>, object: Ref) {
    loaders::bind_module(module, object);
    if !is_base(module) {
        return;
    }
    let primitives = crate::meta::globals().primitives.iter().filter_map(|class| class.load());
    let elements = module.loader.classes().chain(primitives).filter(|class| class.module == module);
    for class in elements.flat_map(|class| std::iter::successors(Some(class), |class| class.state.array.load())) {
        thread.store(class.mirror.get(), offset!("java/lang/Class", "module"), object);
    }
}

/// What `Module.defineModule0` is given, besides the module.
pub struct Definition {
    pub is_open: bool,
    pub version: Option<Vec<u8>>,
    pub location: Option<Vec<u8>>,
    /// Internal names.
    pub packages: Vec<Vec<u8>>,
}

/// Defines the named module `object` to its loader.
pub fn define(thread: &mut Thread, object: Local, definition: &Definition) -> Result {
    let name = strings::to_modified_utf8(object.read(offset!("java/lang/Module", "name")));
    let loader = loader_of(object);
    let arena = &loader.get().arena;
    let earlier = loader.modules.find(name_hash(&name), |module| module.name.is_some_and(|own| own.bytes() == name));
    let shown = String::from_utf8_lossy(&name);
    if earlier.is_some_and(|module| module.declaration.load().is_some()) {
        throw!(thread, "java/lang/IllegalStateException", "Module {shown} is already defined");
    }
    check_packages(thread, loader, &shown, &definition.packages)?;

    let symbol = |text: &[u8]| Sym::new(arena, Space::Warm, &text[..text.len().min(u16::MAX.into())]);
    let module = loaders::named_module(loader, &name[..name.len().min(u16::MAX.into())]);
    let (version, location) = (definition.version.as_deref().map(symbol), definition.location.as_deref().map(symbol));
    module.declaration.store(Some(arena.put(Space::Warm, Declaration { version, location })));
    for name in &definition.packages {
        let package = arena.put(Space::Warm, Package { name: symbol(name), module, exports: Default::default() });
        package.exports.everyone.store(definition.is_open, Ordering::Release);
        loader.packages.insert(arena, name_hash(name), package, |other| other.name == package.name);
    }
    attach(thread, module, object.get());
    Ok(())
}

fn check_packages(thread: &mut Thread, loader: P<Loader>, module: &str, packages: &[Vec<u8>]) -> Result {
    // The bootstrap loader's first classes belong to `java.base` before that is defined, so none is in the way.
    let unnamed = loader.classes().take_while(|_| loader != Loader::boot()).filter(|class| class.module.name.is_none());
    let taken: rustc_hash::FxHashSet<&[u8]> = unnamed.map(|class| class.package_name()).collect();
    for package in packages {
        let shown = || String::from_utf8_lossy(package).replace('/', ".");
        if !loader.is_privileged() && (package == b"java" || package.starts_with(b"java/")) {
            throw!(
                thread,
                "java/lang/IllegalArgumentException",
                "Class loader tried to define prohibited package name: {}",
                shown()
            );
        }
        let owner = match loader.package(package).and_then(|package| package.module.name) {
            Some(other) => format!("another module, {other},"),
            None if taken.contains(&package[..]) => "the unnamed module".to_owned(),
            None => continue,
        };
        let message =
            format!("Package {} for module {module} is already in {owner} defined to the class loader", shown());
        throw!(thread, "java/lang/IllegalStateException", "{message}");
    }
    Ok(())
}

/// To whom a package is exported, or whom a module reads.
#[derive(Clone, Copy)]
pub enum Peer {
    Module(P<Module>),
    AllUnnamed,
    Everyone,
}

fn add(set: &crate::meta::ModuleSet, owner: P<Module>, peer: Peer) {
    match peer {
        Peer::Module(module) => set.insert(&owner.loader.arena, module),
        Peer::AllUnnamed => set.all_unnamed.store(true, Ordering::Release),
        Peer::Everyone => set.everyone.store(true, Ordering::Release),
    }
}

/// Lets `module` read `other`.
pub fn add_reads(module: P<Module>, other: Peer) {
    if !matches!(other, Peer::Module(other) if reads(module, other)) {
        add(&module.reads, module, other);
    }
}

/// Exports the package of `module` with the internal `name`.
pub fn add_exports(thread: &mut Thread, module: P<Module>, name: &[u8], to: Peer) -> Result {
    let Some(module_name) = module.name else { return Ok(()) };
    let Some(package) = module.loader.package(name).filter(|package| package.module == module) else {
        let name = String::from_utf8_lossy(name);
        throw!(thread, "java/lang/IllegalArgumentException", "Package {name} not found in module {module_name}");
    };
    add(&package.exports, module, to);
    Ok(())
}
