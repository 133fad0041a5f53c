//! Loaders, and the modules and packages that they define.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Arena, AtomicP, Class, P, Root, Space, Sym, Table, globals, name_hash};

/// Which loader a [`Loader`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum LoaderKind {
    Boot,
    Platform,
    Application,
    Custom,
}

/// The VM's side of a class loader.
#[repr(C)]
pub struct Loader {
    pub kind: LoaderKind,
    /// The `ClassLoader`; null for the bootstrap loader.
    pub object: Root,
    pub arena: Arena,
    /// The classes of which this is an initiating loader, by name. Array and hidden classes are not among them.
    pub dictionary: Table<Class>,
    /// The newest class that it defined, which heads the list of all those, hidden ones included.
    pub newest: AtomicP<Class>,
    /// The packages of its named modules, by name.
    pub packages: Table<Package>,
    /// Its named modules, by name.
    pub modules: Table<Module>,
    pub unnamed_module: AtomicP<Module>,
    /// The loading constraints that it is party to, by class name.
    pub constraints: Table<Constraint>,
    /// The next in the list of all loaders.
    pub next: AtomicP<Loader>,
}

impl Loader {
    /// The bootstrap loader.
    #[inline]
    pub fn boot() -> P<Loader> {
        globals().boot_loader.load().expect("the bootstrap loader is made first")
    }

    /// Every loader.
    pub fn all() -> impl Iterator<Item = P<Loader>> {
        std::iter::successors(Some(Loader::boot()), |loader| loader.next.load())
    }

    /// Whether it loads the JDK's own classes, whose VM annotations count and whose natives may be ours.
    pub fn is_privileged(&self) -> bool {
        matches!(self.kind, LoaderKind::Boot | LoaderKind::Platform)
    }

    /// Whether it stands in for a custom loader in an archive's assembly. It has no Java object.
    #[inline]
    pub fn is_stand_in(&self) -> bool {
        self.kind == LoaderKind::Custom && !self.arena.is_chunked()
    }

    /// The class that it has been recorded to load under the internal `name`.
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<P<Class>> {
        self.dictionary.find(name_hash(name), |class| class.name.bytes() == name)
    }

    /// The classes that it defined, newest first. Array classes are not among them.
    pub fn classes(&self) -> impl Iterator<Item = P<Class>> + use<> {
        std::iter::successors(self.newest.load(), |class| class.older)
    }

    /// The package of one of its named modules with the internal `name`.
    pub fn package(&self, name: &[u8]) -> Option<P<Package>> {
        self.packages.find(name_hash(name), |package| package.name.bytes() == name)
    }
}

/// One end of a loading constraint (JVMS 5.3.4).
#[repr(C)]
pub struct Constraint {
    pub name: Sym,
    /// The loader that must agree on the name. None once that has been unloaded.
    pub other: AtomicP<Loader>,
}

/// A run-time module (JVMS 5.3.6).
#[repr(C)]
pub struct Module {
    /// None for an unnamed module.
    pub name: Option<Sym>,
    pub loader: P<Loader>,
    /// The `java.lang.Module`; null for `java.base` until the module system starts.
    pub object: Root,
    /// Tells it from every other module there has been, which its address does not.
    pub number: u32,
    /// Set when a named module is defined.
    pub declaration: AtomicP<Declaration>,
    /// What a named module reads, besides itself and `java.base`.
    pub reads: ModuleSet,
}

impl Module {
    pub fn create(loader: P<Loader>, name: Option<Sym>) -> P<Module> {
        let (object, number) =
            (loader.arena.root(carafe_heap::Ref::NULL), globals().module_count.fetch_add(1, Ordering::Relaxed));
        let module =
            Module { name, loader, object, number, declaration: AtomicP::default(), reads: ModuleSet::default() };
        loader.arena.put(Space::Warm, module)
    }

    pub fn version(&self) -> Option<Sym> {
        self.declaration.load()?.version
    }
}

/// What the class library says of a named module.
#[repr(C)]
pub struct Declaration {
    pub version: Option<Sym>,
    pub location: Option<Sym>,
}

/// A set of modules that only grows. It never looks at its members, so they may have been unloaded.
#[derive(Default)]
#[repr(C)]
pub struct ModuleSet {
    pub everyone: AtomicBool,
    pub all_unnamed: AtomicBool,
    members: Table<Module>,
}

impl ModuleSet {
    #[inline]
    pub fn contains(&self, module: P<Module>) -> bool {
        self.everyone.load(Ordering::Acquire)
            || module.name.is_none() && self.all_unnamed.load(Ordering::Acquire)
            || self.members.find(module.number, |_| true).is_some()
    }

    pub fn insert(&self, arena: &Arena, module: P<Module>) {
        if !self.contains(module) {
            self.members.insert(arena, module.number, module, |_| true);
        }
    }
}

/// A package of a named module.
#[repr(C)]
pub struct Package {
    /// The internal name, with slashes.
    pub name: Sym,
    pub module: P<Module>,
    /// The modules that may use its public classes.
    pub exports: ModuleSet,
}
