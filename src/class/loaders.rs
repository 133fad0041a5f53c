//! The VM's records of loaders and modules, and their ties to the Java objects.

use carafe_heap::Ref;
use parking_lot::Mutex;

use crate::meta::{Arena, AtomicP, Class, Loader, LoaderKind, Module, P, Space, Sym, Table, globals, name_hash};
use crate::offset;

static CREATION: Mutex<()> = Mutex::new(());

fn create(kind: LoaderKind, object: Ref) -> P<Loader> {
    let permanent = &globals().arena;
    let loader = permanent.put(
        Space::State,
        Loader {
            kind,
            is_unloaded: false.into(),
            object: permanent.root(object),
            arena: if kind == LoaderKind::Custom { Arena::chunked() } else { Arena::default() },
            dictionary: Table::default(),
            newest: AtomicP::default(),
            packages: Table::default(),
            modules: Table::default(),
            unnamed_module: AtomicP::default(),
            constraints: Table::default(),
            next: AtomicP::default(),
        },
    );
    loader.unnamed_module.store(Some(Module::create(loader, None)));
    loader
}

/// Makes the bootstrap loader and `java.base`.
pub fn create_boot() {
    let boot = create(LoaderKind::Boot, Ref::NULL);
    globals().boot_loader.store(Some(boot));
    named_module(boot, b"java.base");
}

/// The loader that `object`, a `ClassLoader` or null, stands for.
pub fn of(object: Ref) -> P<Loader> {
    if object.is_null() {
        return Loader::boot();
    }
    let offset = offset!("java/lang/ClassLoader", "vmloader");
    P::from_address(object.get(offset)).unwrap_or_else(|| {
        let _lock = CREATION.lock();
        P::from_address(object.get(offset)).unwrap_or_else(|| adopt(object, offset))
    })
}

fn adopt(object: Ref, offset: u32) -> P<Loader> {
    let class = Class::of(object);
    let kind = match class.name.bytes() {
        _ if class.loader != Loader::boot() => LoaderKind::Custom,
        b"jdk/internal/loader/ClassLoaders$PlatformClassLoader" => LoaderKind::Platform,
        b"jdk/internal/loader/ClassLoaders$AppClassLoader" => LoaderKind::Application,
        _ => LoaderKind::Custom,
    };
    let loader = create(kind, object);
    let module: Ref = object.get(offset!("java/lang/ClassLoader", "unnamedModule"));
    if !module.is_null() {
        bind_module(unnamed_module(loader), module);
    }
    let boot = Loader::boot();
    loader.next.store(boot.next.load());
    boot.next.store(Some(loader));
    std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
    object.set(offset, loader.address());
    loader
}

/// Ties `module` and its `java.lang.Module` to each other.
pub fn bind_module(module: P<Module>, object: Ref) {
    module.object.set(object);
    object.set(offset!("java/lang/Module", "vmmodule"), module.address());
}

pub fn unnamed_module(loader: P<Loader>) -> P<Module> {
    loader.unnamed_module.load().expect("a loader has an unnamed module")
}

/// The module of `loader` called `name`, which is made if there is none.
pub fn named_module(loader: P<Loader>, name: &[u8]) -> P<Module> {
    let matches = |module: P<Module>| module.name.is_some_and(|own| own.bytes() == name);
    loader.modules.find(name_hash(name), matches).unwrap_or_else(|| {
        let arena = &loader.arena;
        let module = Module::create(loader, Some(Sym::new(arena, Space::Warm, name)));
        loader.modules.insert(arena, name_hash(name), module, matches)
    })
}

pub fn java_base() -> P<Module> {
    named_module(Loader::boot(), b"java.base")
}

/// The module in which `loader` defines the classes of `package`.
pub fn module_for(loader: P<Loader>, package: &[u8]) -> P<Module> {
    match loader.package(package) {
        Some(package) => package.module,
        // Until the module system starts, every class comes from `java.base`.
        None if loader.kind == LoaderKind::Boot && java_base().object.get().is_null() => java_base(),
        None => unnamed_module(loader),
    }
}
