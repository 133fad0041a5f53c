//! Finding a class by name (JVMS 5.3).

use carafe_classfile::{Kind, descriptor};
use carafe_heap::Ref;

use super::{Definition, array_of, boot_path, constraints, define, loaders};
use crate::meta::{Class, Loader, LoaderKind, P};
use crate::runtime::{Local, Result, Thrown, call_virtual, exceptions, mirrors, strings};
use crate::thread::{Thread, monitor};
use crate::{args, method, offset, raise};

/// A binary name in internal form.
pub fn internal_name(mut name: Vec<u8>) -> Vec<u8> {
    name.iter_mut().for_each(|byte| *byte = if *byte == b'.' { b'/' } else { *byte });
    name
}

/// The error for a class that no loader has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// `NoClassDefFoundError`, as in resolution.
    Error,
    /// `ClassNotFoundException`, as in `Class.forName`.
    Exception,
}

/// The class or array class that `loader` is known to give for the internal `name`. No Java runs.
pub fn find_loaded(loader: P<Loader>, name: &[u8]) -> Option<P<Class>> {
    let Some(component) = name.strip_prefix(b"[") else {
        return loader.find(name).or_else(|| delegate_of(loader, name)?.find(name));
    };
    let component = match descriptor::class_name(component) {
        Some(name) => find_loaded(loader, name)?,
        None => primitive_named(component)?,
    };
    component.state.array.load()
}

/// What `ClassLoader.findLoadedClass` gives.
pub fn find_recorded(loader: P<Loader>, name: &[u8]) -> Option<P<Class>> {
    if name.starts_with(b"[") { None } else { loader.find(name) }
}

fn primitive_named(descriptor: &[u8]) -> Option<P<Class>> {
    let &[letter] = descriptor else { return None };
    Kind::from_letter(letter).filter(|kind| Kind::PRIMITIVES.contains(kind)).map(Class::primitive)
}

/// The bootstrap loader, if `loader` is a built-in one that is sure to hand `name` to it.
fn delegate_of(loader: P<Loader>, name: &[u8]) -> Option<P<Loader>> {
    let built_in = matches!(loader.kind, LoaderKind::Platform | LoaderKind::Application);
    (built_in && Loader::boot().package(Class::package_of(name)).is_some()).then(Loader::boot)
}

/// The bootstrap loader's class with the internal `name`, loaded if need be.
pub fn find_boot(thread: &mut Thread, name: &[u8]) -> Result<Option<P<Class>>> {
    let loader = Loader::boot();
    if let Some(class) = loader.find(name) {
        return Ok(Some(class));
    }
    let module = loaders::module_for(loader, Class::package_of(name)).name.map(|module| module.bytes());
    let Some(boot_path::Found { bytes, source }) = boot_path::find(module, name) else { return Ok(None) };
    let definition =
        Definition { name: Some(name), source: Some(&source), from_path: true, ..Definition::new(loader, &bytes) };
    define(thread, definition).map(Some)
}

/// Loads the class or array class with the internal `name`, with `loader` as the initiating loader.
#[inline]
pub fn load(thread: &mut Thread, loader: P<Loader>, name: &[u8]) -> Result<P<Class>> {
    load_or(thread, loader, name, Missing::Error)
}

/// Loads the class that a field or return descriptor names, which may be a primitive type.
pub fn load_descriptor(thread: &mut Thread, loader: P<Loader>, text: &[u8]) -> Result<P<Class>> {
    descriptor::class_name(text).map_or_else(|| Ok(Class::primitive(Kind::of(text))), |name| load(thread, loader, name))
}

/// As [`load`], with a choice of error.
pub fn load_or(thread: &mut Thread, loader: P<Loader>, name: &[u8], missing: Missing) -> Result<P<Class>> {
    if let Some(class) = loader.find(name) {
        return Ok(class);
    }
    let found = match name.strip_prefix(b"[") {
        Some(component) => {
            let component = match descriptor::class_name(component) {
                Some(name) => Some(load_or(thread, loader, name, missing)?),
                None => primitive_named(component),
            };
            component.map(|component| array_of(thread, component)).transpose()?
        }
        None if loader.kind == LoaderKind::Boot => find_boot(thread, name)?,
        None if loader.is_stand_in() => crate::archive::load_in_stand_in(thread, loader, name)?,
        None => match thread.scope(|thread| ask(thread, loader, name)) {
            Err(Thrown) if missing == Missing::Error && thread.has_thrown("java/lang/ClassNotFoundException") => {
                let name = String::from_utf8_lossy(name);
                return Err(exceptions::wrap(thread, "java/lang/NoClassDefFoundError", Some(format_args!("{name}"))));
            }
            outcome => outcome?,
        },
    };
    found.ok_or_else(|| {
        let name = simd_cesu8::mutf8::decode_lossy(name);
        match missing {
            Missing::Error => raise!(thread, "java/lang/NoClassDefFoundError", "{name}"),
            Missing::Exception => raise!(thread, "java/lang/ClassNotFoundException", "{name}"),
        }
    })
}

/// Asks a loader other than the bootstrap one for a class, and records it as an initiating loader.
fn ask(thread: &mut Thread, loader: P<Loader>, name: &[u8]) -> Result<Option<P<Class>>> {
    if delegate_of(loader, name).is_some()
        && let Some(class) = find_boot(thread, name)?
    {
        return Ok(Some(class));
    }
    let Some(class) = crate::archive::outside_transaction(thread, |thread| call_load_class(thread, loader, name))?
    else {
        return Ok(None);
    };
    constraints::record(thread, loader, class, || ()).map(Some)
}

fn call_load_class(thread: &mut Thread, loader: P<Loader>, name: &[u8]) -> Result<Option<P<Class>>> {
    let dotted: Vec<u8> = name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
    let dotted = strings::from_modified_utf8(thread, &dotted)?;
    let method = method!(thread, "java/lang/ClassLoader", "loadClass", "(Ljava/lang/String;)Ljava/lang/Class;")?;
    let object = Local::from(loader.object);
    let serial = object.read::<Ref>(offset!("java/lang/ClassLoader", "parallelLockMap")).is_null();
    if serial {
        monitor::enter(thread, object.get())?;
    }
    let outcome = match loader.find(name) {
        Some(class) => Ok(class.into()),
        None => call_virtual(thread, method, args![object, dotted]),
    };
    if serial {
        monitor::exit(thread, object.get())?;
    }
    let class = outcome?.object().non_null().map(|mirror| mirrors::class_of(mirror.get()));
    Ok(class.filter(|class| class.name.bytes() == name))
}
