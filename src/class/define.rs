//! Deriving a class from a class file (JVMS 5.3.5).

use std::sync::atomic::Ordering;

use carafe_classfile::ClassFile;

use super::build::{Supers, build};
use super::{access, constraints, load, places};
use crate::gc::unloading;
use crate::meta::{Access, Arena, Class, Loader, LoaderKind, Method, P, Space, Sym};
use crate::options::Verify;
use crate::phases::Phase;
use crate::runtime::{Local, Result, exceptions, mirrors};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{agents, archive, log, raise, throw, tier};

/// A request to define a class.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub loader: P<Loader>,
    /// The class file, which must not lie in the heap.
    pub bytes: &'a [u8],
    /// The internal name that the class must have. A hidden class takes this name.
    pub name: Option<&'a [u8]>,
    /// Where the bytes came from, for the log.
    pub source: Option<&'a [u8]>,
    pub protection_domain: Local,
    /// Whether a built-in loader read it from the JDK, the class path or the module path.
    pub from_path: bool,
    pub hidden: Option<Hidden>,
    /// For a class that the VM wrote, which is trusted and extends `Object`: its interfaces.
    pub generated: Option<&'a [P<Class>]>,
}

/// What is particular to the definition of a hidden class.
#[derive(Clone, Copy)]
pub struct Hidden {
    /// The host of the nest that it joins.
    pub nest_host: Option<P<Class>>,
    pub class_data: Local,
    /// Whether the JDK's VM annotations count in it, whatever its loader.
    pub vm_annotations: bool,
    /// Whether it may be unloaded before its loader.
    pub is_weak: bool,
}

impl<'a> Definition<'a> {
    pub fn new(loader: P<Loader>, bytes: &'a [u8]) -> Definition<'a> {
        let protection_domain = Local::NULL;
        Definition {
            loader,
            bytes,
            name: None,
            source: None,
            protection_domain,
            from_path: false,
            hidden: None,
            generated: None,
        }
    }

    /// Whether the class needs neither format checks nor verification.
    pub fn is_trusted(&self) -> bool {
        match vm().options.verify {
            _ if self.generated.is_some() => true,
            Verify::None => true,
            Verify::Remote => self.loader.kind == LoaderKind::Boot || self.is_in_image(),
            Verify::All => false,
        }
    }

    /// A copy of the source, for the class to keep.
    pub fn source_in(&self, arena: &Arena) -> Option<Sym> {
        self.source.map(|source| Sym::new(arena, Space::Cold, &source[..source.len().min(0xffff)]))
    }

    fn is_in_image(&self) -> bool {
        self.from_path && self.source.is_some_and(|source| source.starts_with(b"jrt:/"))
    }
}

/// Defines a class. If another thread has just defined the same class of the bootstrap loader, gives that one.
pub fn define(thread: &mut Thread, definition: Definition) -> Result<P<Class>> {
    exceptions::check_stack(thread)?;
    let _timer = Phase::Loading.enter();

    let changed = if agents::may_transform() { agents::transform(thread, &definition)? } else { None };
    let definition = Definition { bytes: changed.as_deref().unwrap_or(definition.bytes), ..definition };
    let (class, overridden) = match archive::adopt(thread, &definition)? {
        Some(class) => (class, Vec::new()),
        None => derive(thread, &definition).inspect(|_| crate::phases::Work::Parsed.count())?,
    };
    let (loader, name) = (definition.loader, class.name.bytes());
    if !definition.is_trusted() {
        let mut parents = class.superclass.iter().chain(class.interfaces.iter());
        parents.try_for_each(|&parent| access::check_supertype(thread, class, parent))?;
    }
    if crate::runtime::stage::has_mirrors() {
        let class_data = definition.hidden.map_or(Local::NULL, |hidden| hidden.class_data);
        mirrors::create(thread, class, definition.protection_domain, class_data)?;
    }
    tier::note_overridden(&overridden);
    let standing = constraints::record(thread, loader, class, || enlist(class))?;
    if let Some(hidden) = definition.hidden {
        hidden.nest_host.inspect(|host| class.keep_loaded(host));
        if hidden.is_weak {
            // The handle keeps the class until the caller's scope ends.
            thread.local(class.mirror.get());
            unloading::watch(class);
        }
    }
    if standing == class {
        log!(
            ClassLoad,
            "{class} source: {}",
            class.source.map_or("__JVM_DefineClass__".into(), |source| source.text())
        );
    } else if loader.kind != LoaderKind::Boot {
        return Err(duplicate(thread, loader, name));
    }
    Ok(standing)
}

/// The class, and the inherited methods in whose place it selects others.
fn derive(thread: &mut Thread, definition: &Definition) -> Result<(P<Class>, Vec<P<Method>>)> {
    let file = parse(thread, definition)?;
    let (loader, name) = (definition.loader, file.name());
    if definition.hidden.is_none() && loader.kind != LoaderKind::Boot && loader.find(name).is_some() {
        return Err(duplicate(thread, loader, name));
    }
    let supers = load_supers(thread, definition, &file)?;
    unloading::make_room(thread, definition.bytes.len())?;
    build(definition, &file, &supers).map_err(|(error, message)| raise!(thread, error, "{message}"))
}

fn parse<'a>(thread: &mut Thread, definition: &Definition<'a>) -> Result<ClassFile<'a>> {
    let expected = String::from_utf8_lossy(definition.name.unwrap_or(b"<Unknown>"));
    let checked = |file: ClassFile<'a>| if definition.is_trusted() { Ok(file) } else { file.check().map(|()| file) };
    let file = ClassFile::parse(definition.bytes).and_then(checked);
    let file = file.map_err(|error| raise!(thread, error.java_class(), "{}", error.message(&expected)))?;
    let name = String::from_utf8_lossy(file.name());
    if file.version.is_preview() && !vm().options.enable_preview && !definition.is_in_image() {
        throw!(
            thread,
            "java/lang/UnsupportedClassVersionError",
            "Preview features are not enabled for {name} (class file version {}.65535). Try running with '--enable-preview'",
            file.version.major
        );
    } else if definition.hidden.is_none() && definition.name.is_some_and(|expected| expected != file.name()) {
        throw!(thread, "java/lang/NoClassDefFoundError", "{expected} (wrong name: {name})");
    } else if name.starts_with("java/") && !definition.loader.is_privileged() {
        let (package, loader) = (name[..Class::package_of(name.as_bytes()).len()].replace('/', "."), definition.loader);
        let loader = places::loader_name(loader);
        throw!(
            thread,
            "java/lang/SecurityException",
            "Class loader (instance of): {loader} tried to load prohibited package name: {package}"
        );
    }
    Ok(file)
}

#[cold]
fn duplicate(thread: &mut Thread, loader: P<Loader>, name: &[u8]) -> crate::runtime::Thrown {
    let earlier = loader.find(name).expect("the name is taken");
    let (loader, place) = (places::loader_name(loader), places::of(earlier));
    raise!(
        thread,
        "java/lang/LinkageError",
        "loader {loader} attempted duplicate class definition for {earlier}. ({place})"
    )
}

fn load_supers(thread: &mut Thread, definition: &Definition, file: &ClassFile) -> Result<Supers> {
    if let Some(interfaces) = definition.generated {
        return Ok(Supers { class: Some(crate::class!("java/lang/Object")), interfaces: interfaces.into() });
    }
    let (loader, name) = (definition.loader, file.name());
    if thread.defining.iter().any(|(other_loader, other)| *other_loader == loader && **other == *name) {
        throw!(thread, "java/lang/ClassCircularityError", "{}", String::from_utf8_lossy(name));
    }
    thread.defining.push((loader, name.into()));
    let mut load = |index| load(thread, loader, file.pool.class_name(index).unwrap_or_default());
    let supers = file.interfaces.iter().map(|&index| load(index)).collect::<Result<_>>().and_then(|interfaces| {
        let class = (file.super_class != 0).then(|| load(file.super_class)).transpose()?;
        Ok(Supers { class, interfaces })
    });
    thread.defining.pop();
    let supers = supers?;

    const CHANGED: &str = "java/lang/IncompatibleClassChangeError";
    let name = || String::from_utf8_lossy(name).replace('/', ".");
    if let Some(parent) = supers.class.filter(|parent| parent.is_interface()) {
        throw!(thread, CHANGED, "class {} has interface {parent} as super class", name());
    } else if let Some(parent) = supers.class.filter(|parent| parent.access.contains(Access::FINAL)) {
        throw!(thread, CHANGED, "class {} cannot inherit from final class {parent}", name());
    } else if let Some(other) = supers.interfaces.iter().find(|interface| !interface.is_interface()) {
        let place = places::of(*other);
        throw!(thread, CHANGED, "class {} can not implement {other}, because it is not an interface ({place})", name());
    }
    Ok(supers)
}

/// Adds the class to those that its loader has defined.
fn enlist(class: P<Class>) {
    let loader = class.loader;
    // SAFETY: no other thread can reach the class yet.
    unsafe { (*class.as_ptr()).older = loader.newest.load() };
    for parent in class.superclass.iter().chain(class.all_interfaces.iter()) {
        // Testing first keeps an archived page clean.
        if parent.state.extended.load(Ordering::Relaxed) == 0 {
            parent.state.extended.store(1, Ordering::Release);
        }
    }
    loader.newest.store(Some(class));
}
