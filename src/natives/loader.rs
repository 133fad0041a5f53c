//! `java.lang.ClassLoader`, and the module image as the class library reads it.

use carafe_classfile::Kind;
use carafe_heap::Ref;

use super::Native;
use crate::class::{Definition, Hidden, loaders, search};
use crate::meta::{Class, LoaderKind, P};
use crate::runtime::locale;
use crate::runtime::{Local, Result, exceptions, objects, strings};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{class, fill, jni, natives, offset, reflect, throw};

pub const NATIVES: &[Native] = natives! {
    "java/lang/ClassLoader" {
        Pure "registerNatives" => |_: &mut Thread| (),
        Effect "defineClass0" => define_for_lookup,
        Effect "defineClass1" => define_from_array,
        Effect "defineClass2" => define_from_buffer,
        Pure "findBootstrapClass" => |thread: &mut Thread, name: Ref| {
            internal_name(name).filter(|name| !name.starts_with(b"[")).map_or(Ok(None), |name| class::find_boot(thread, &name))
        },
        Effect "findLoadedClass0" => |_: &mut Thread, loader: Ref, name: Ref| {
            class::find_recorded(loaders::of(loader), &internal_name(name)?)
        },
        Effect "retrieveDirectives" => assertion_directives,
    }
    "jdk/internal/loader/BuiltinClassLoader" {
        Effect "findClassOnClassPathOrNull(Ljava/lang/String;)Ljava/lang/Class;" => |thread: &mut Thread, this: Local, name: Ref| {
            find_on_class_path(thread, this, offset!("jdk/internal/loader/BuiltinClassLoader", "ucp"), name)
        },
        Effect "findClassInModuleOrNull(Ljdk/internal/loader/BuiltinClassLoader$LoadedModule;Ljava/lang/String;)Ljava/lang/Class;" =>
            |thread: &mut Thread, this: Ref, _: Ref, name: Ref| {
                search::in_module(thread, loaders::of(this), &name_to_search(name))
            },
    }
    "java/net/URLClassLoader" {
        Effect "findClass(Ljava/lang/String;)Ljava/lang/Class;" => |thread: &mut Thread, this: Local, name: Ref| {
            find_on_class_path(thread, this, offset!("java/net/URLClassLoader", "ucp"), name)
        },
    }
    "jdk/internal/jimage/NativeImageBuffer" {
        // All that it does is load `libjimage`.
        Pure "<clinit>()V" => |_: &mut Thread| (),
        Effect "getNativeMap" => image_buffer,
    }
};

const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG_LOADER_LINK: i32 = 4;
const ACCESS_VM_ANNOTATIONS: i32 = 8;

fn internal_name(name: Ref) -> Option<Vec<u8>> {
    (!name.is_null()).then(|| class::internal_name(strings::to_modified_utf8(name)))
}

/// The internal form of a binary name; for anything else, a name that is never found.
fn name_to_search(name: Ref) -> Vec<u8> {
    let name = (!name.is_null()).then(|| strings::to_modified_utf8(name)).filter(|name| !name.contains(&b'/'));
    name.map_or(b"/".into(), class::internal_name)
}

fn find_on_class_path(thread: &mut Thread, loader: Local, field: u32, name: Ref) -> Result<Ref> {
    let path = thread.load(loader, field);
    search::on_class_path(thread, loaders::of(loader.get()), path, &name_to_search(name))
}

fn copy_of(thread: &mut Thread, array: Local, offset: i32, length: i32) -> Result<Vec<u8>> {
    let array = array.non_null().ok_or_else(|| exceptions::null_pointer(thread))?;
    let rest = objects::elements::<u8>(array.get()).get(offset as usize..);
    match rest.and_then(|rest| rest.get(..length as usize)) {
        Some(bytes) => Ok(bytes.to_vec()),
        None => throw!(thread, "java/lang/ArrayIndexOutOfBoundsException"),
    }
}

fn define(
    thread: &mut Thread,
    loader: Local,
    name: Local,
    bytes: &[u8],
    domain: Local,
    source: Local,
) -> Result<P<Class>> {
    let (loader, name) = (loaders::of(loader.get()), internal_name(name.get()));
    let source = source.non_null().map(|source| strings::to_modified_utf8(source.get()));
    let definition = Definition {
        name: name.as_deref(),
        source: source.as_deref(),
        protection_domain: domain,
        from_path: loader.kind != LoaderKind::Custom && source.as_ref().is_some_and(|source| source.contains(&b':')),
        ..Definition::new(loader, bytes)
    };
    class::define(thread, definition)
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn define_from_array(
    thread: &mut Thread,
    loader: Local,
    name: Local,
    array: Local,
    offset: i32,
    length: i32,
    domain: Local,
    source: Local,
) -> Result<P<Class>> {
    let bytes = copy_of(thread, array, offset, length)?;
    define(thread, loader, name, &bytes, domain, source)
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn define_from_buffer(
    thread: &mut Thread,
    loader: Local,
    name: Local,
    buffer: Local,
    offset: u32,
    length: u32,
    domain: Local,
    source: Local,
) -> Result<P<Class>> {
    let address = buffer.read::<usize>(offset!("java/nio/Buffer", "address")) + offset as usize;
    // SAFETY: the library passes a direct buffer, with its position and what remains of it. Java code could change the
    // bytes after they have been checked, hence the copy.
    let bytes = unsafe { std::slice::from_raw_parts(address as *const u8, length as usize) }.to_vec();
    define(thread, loader, name, &bytes, domain, source)
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn define_for_lookup(
    thread: &mut Thread,
    _loader: Local,
    lookup: P<Class>,
    name: Local,
    array: Local,
    offset: i32,
    length: i32,
    domain: Local,
    initialize: bool,
    flags: i32,
    class_data: Local,
) -> Result<P<Class>> {
    let (bytes, name) = (copy_of(thread, array, offset, length)?, internal_name(name.get()));
    let nest_host = (flags & NESTMATE != 0).then(|| class::access::nest_host(&mut *thread, lookup)).transpose()?;
    let hidden = Hidden {
        nest_host,
        class_data,
        is_weak: flags & STRONG_LOADER_LINK == 0 && !crate::archive::is_assembling(),
        vm_annotations: flags & ACCESS_VM_ANNOTATIONS != 0,
    };
    let definition = Definition {
        name: name.as_deref(),
        source: Some(lookup.name.bytes()),
        protection_domain: domain,
        hidden: (flags & HIDDEN != 0).then_some(hidden),
        ..Definition::new(lookup.loader, &bytes)
    };
    let defined = class::define(thread, definition)?;
    if initialize { class::initialize(thread, defined) } else { class::link(thread, defined) }.map(|()| defined)
}

fn assertion_directives(thread: &mut Thread) -> Result<Local> {
    let assertions = &vm().options.assertions;
    let class = class!(thread, "java/lang/AssertionStatusDirectives")?;
    let directives = objects::new_instance(thread, class)?;
    let names = |thread: &mut Thread, rules: &[(String, bool)]| {
        reflect::strings_of(thread, &rules.iter().map(|(name, _)| name).collect::<Vec<_>>())
    };
    let states = |thread: &mut Thread, rules: &[(String, bool)]| {
        objects::new_primitive_array(thread, Kind::Boolean, &rules.iter().map(|rule| rule.1).collect::<Vec<_>>())
    };
    fill!(thread, directives, "java/lang/AssertionStatusDirectives" {
        "classes": names(thread, &assertions.classes)?,
        "classEnabled": states(thread, &assertions.classes)?,
        "packages": names(thread, &assertions.packages)?,
        "packageEnabled": states(thread, &assertions.packages)?,
    });
    directives.write(offset!("java/lang/AssertionStatusDirectives", "deflt"), assertions.user);
    Ok(directives)
}

/// A direct buffer over the VM's own mapping, if `path` is that of the running JDK's image.
fn image_buffer(thread: &mut Thread, path: Local) -> Result<Local> {
    if locale::encode(thread, path)?.as_bytes() != vm().jdk.modules().as_os_str().as_encoded_bytes() {
        return Ok(Local::NULL);
    }
    let bytes = class::image().bytes();
    jni::new_direct_buffer(thread, bytes.as_ptr() as usize, bytes.len() as i64)
}
