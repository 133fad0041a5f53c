//! The VM's records of loaders and modules, and their ties to the Java objects.

use carafe_heap::Ref;
use parking_lot::Mutex;

use crate::meta::{
    Arena, AtomicP, Class, ClassFlags, Loader, LoaderKind, Module, P, Space, Sym, Table, globals, name_hash,
};
use crate::runtime::{Result, call_static};
use crate::thread::Thread;
use crate::{method, offset};

static CREATION: Mutex<()> = Mutex::new(());

fn create(kind: LoaderKind, object: Ref) -> P<Loader> {
    let can_be_unloaded = kind == LoaderKind::Custom && !object.is_null();
    let arena = if can_be_unloaded { Arena::chunked() } else { Arena::default() };
    let place = |loader| match can_be_unloaded {
        true => Space::State.lend_for(loader),
        false => globals().arena.put(Space::State, loader),
    };
    let loader = place(Loader {
        kind,
        object: arena.root(object),
        arena,
        dictionary: Table::default(),
        newest: AtomicP::default(),
        packages: Table::default(),
        modules: Table::default(),
        unnamed_module: AtomicP::default(),
        constraints: Table::default(),
        next: AtomicP::default(),
    });
    loader.unnamed_module.store(Some(Module::create(loader, None)));
    loader
}

/// Makes a loader in which assembly defines the classes of a custom one.
pub fn create_stand_in() -> P<Loader> {
    let (boot, loader) = (Loader::boot(), create(LoaderKind::Custom, Ref::NULL));
    loader.next.store(boot.next.load());
    boot.next.store(Some(loader));
    loader
}

/// Takes the stand-ins off the list of loaders.
pub fn unlink_stand_ins() {
    let kept: Vec<_> = Loader::all().filter(|loader| !loader.is_stand_in()).collect();
    kept.into_iter().rev().fold(None, |next, loader| {
        loader.next.store(next);
        Some(loader)
    });
}

/// Takes unloaded loaders and classes off the lists of them.
pub(super) fn unlink_unloaded() {
    for loader in std::iter::successors(Some(Loader::boot()), |loader| next_loaded(*loader)) {
        if next_loaded(loader) != loader.next.load() {
            loader.next.store(next_loaded(loader));
        }
        // Weak hidden classes are never archived, and an archived class's elders are all archived.
        let mut classes =
            loader.classes().take_while(|class| !class.flags.contains(ClassFlags::ARCHIVED)).collect::<Vec<_>>();
        let mut older = classes.last().and_then(|class| class.older);
        if classes.iter().any(|class| class.is_unloaded()) {
            classes.retain(|class| !class.is_unloaded());
            for &class in classes.iter().rev() {
                // SAFETY: the world is stopped.
                unsafe { (*class.as_ptr()).older = older.replace(class) };
            }
            loader.newest.store(older);
        }
    }
}

fn next_loaded(loader: P<Loader>) -> Option<P<Loader>> {
    std::iter::successors(loader.next.load(), |next| next.next.load()).find(|next| !next.arena.is_condemned())
}

/// Gives back the memory of a custom loader that has been unloaded.
pub fn free(loader: P<Loader>) {
    loader.arena.free();
    Space::State.give_back(loader.address(), size_of::<Loader>());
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

/// The system class loader.
pub fn system(thread: &mut Thread) -> Result<P<Loader>> {
    let get = method!(thread, "java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;")?;
    Ok(of(call_static(thread, get, &[])?.object().get()))
}
