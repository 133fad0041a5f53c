//! Loading native libraries.

use carafe_heap::Ref;

use super::Native;
use super::system::nothing;
use crate::jni::library::{self, Library};
use crate::runtime::locale;
use crate::runtime::strings::{self, Chars};
use crate::runtime::{Local, Result, exceptions};
use crate::thread::Thread;
use crate::{natives, offset, throw};

pub const NATIVES: &[Native] = natives! {
    "java/lang/System" {
        Pure "mapLibraryName" => file_name,
    }
    // It is asked only for the libraries of `java.base`, which `jni::library` opens when they are first called.
    "jdk/internal/loader/BootLoader" {
        Pure "loadLibrary(Ljava/lang/String;)V" => nothing,
    }
    "java/lang/ProcessImpl" {
        Pure "init" => nothing,
    }
    "jdk/internal/loader/NativeLibraries" {
        // No library is linked into the executable.
        Pure "findBuiltinLib" => |_: &mut Thread| Ref::NULL,
        Effect "load" => load,
        Effect "unload" => unload,
    }
    "jdk/internal/loader/NativeLibrary" {
        Effect "findEntry0" => |_: &mut Thread, handle: usize, name: Ref| Library(handle).symbol(&strings::to_text(name)),
    }
    "jdk/internal/loader/RawNativeLibraries" {
        Effect "load0" => load_raw,
        Effect "unload0" => |thread: &mut Thread, _name: Ref, handle: usize| Library(handle).close(thread),
    }
    // The VM has the image mapped already, and `libjimage` would bring in the C++ library.
};

fn file_name(thread: &mut Thread, name: Ref) -> Result<Local> {
    if name.is_null() {
        return Err(exceptions::null_pointer(thread));
    }
    let units: Vec<u16> = "lib".encode_utf16().chain(Chars::of(name).units()).chain(".so".encode_utf16()).collect();
    if units.len() > 246 {
        throw!(thread, "java/lang/IllegalArgumentException", "name too long");
    }
    strings::from_utf16(thread, &units)
}

fn load(thread: &mut Thread, holder: Local, name: Local, _built_in: bool, must_open: bool) -> Result<bool> {
    let (path, name) = (locale::encode(thread, name)?, strings::to_text(name.get()));
    library::prepare_dependencies(thread, path.as_bytes())?;
    let library = match Library::open(thread, &path)? {
        Ok(library) => library,
        Err(message) if must_open => throw!(thread, "java/lang/UnsatisfiedLinkError", "{name}: {message}"),
        Err(_) => return Ok(false),
    };
    let version = library.on_load(thread, &name).inspect_err(|_| library.close(thread))?;
    holder.write(offset!("jdk/internal/loader/NativeLibraries$NativeLibraryImpl", "jniVersion"), version);
    holder.write(offset!("jdk/internal/loader/NativeLibraries$NativeLibraryImpl", "handle"), library.0);
    Ok(true)
}

fn unload(thread: &mut Thread, _name: Ref, _built_in: bool, handle: usize) -> Result {
    let outcome = Library(handle).on_unload(thread);
    Library(handle).close(thread);
    outcome
}

fn load_raw(thread: &mut Thread, holder: Local, name: Local) -> Result<bool> {
    let path = locale::encode(thread, name)?;
    let Ok(library) = Library::open(thread, &path)? else { return Ok(false) };
    holder.write(offset!("jdk/internal/loader/RawNativeLibraries$RawNativeLibraryImpl", "handle"), library.0);
    Ok(true)
}
