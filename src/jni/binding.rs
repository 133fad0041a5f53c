//! Which C function a native method calls: the one registered for it, or else the one that bears its name.

use std::ffi::CStr;
use std::fmt::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use jni_sys::JNINativeMethod;
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::adapter::Status;
use super::{arrays, library};
use crate::class::resolve::spell_method;
use crate::meta::{Class, Method, P, Space};
use crate::runtime::{self, Result, strings};
use crate::thread::Thread;
use crate::{args, log, method, throw};

/// For each native that has been bound, the cell that holds the address of its function, or zero. Such addresses differ
/// between runs, so they stay out of archives.
static CELLS: RwLock<FxHashMap<P<Method>, P<AtomicUsize>>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

/// The cell of `method`, which lasts as long as its class.
pub fn cell(method: P<Method>) -> Option<P<AtomicUsize>> {
    CELLS.read().get(&method).copied()
}

fn cell_to_write(method: P<Method>) -> P<AtomicUsize> {
    *CELLS.write().entry(method).or_insert_with(|| method.holder.arena().put(Space::Scratch, AtomicUsize::new(0)))
}

/// The address of the C function for `method`.
#[inline]
pub fn function(thread: &mut Thread, method: P<Method>) -> Result<usize> {
    let bound = cell(method).map(|cell| cell.load(Acquire)).filter(|&function| function != 0);
    bound.map_or_else(|| thread.scope(|thread| look_up(thread, method)), Ok)
}

#[cold]
fn look_up(thread: &mut Thread, method: P<Method>) -> Result<usize> {
    for name in names(method) {
        let function = match library::of_base_class(thread, method.holder)? {
            Some(library) => library.symbol(&name),
            None => find_in_loader(thread, method, &name)?,
        };
        if function != 0 {
            log!(JniResolve at Debug, "[Dynamic-linking native method {}.{} ... JNI]", method.holder, method.name);
            return Ok(cell_to_write(method).compare_exchange(0, function, AcqRel, Acquire).err().unwrap_or(function));
        }
    }
    throw!(
        thread,
        "java/lang/UnsatisfiedLinkError",
        "{}",
        spell_method(method.holder, &method.name, method.descriptor.bytes())
    )
}

fn find_in_loader(thread: &mut Thread, method: P<Method>, name: &str) -> Result<usize> {
    let find = method!(
        thread,
        "java/lang/ClassLoader",
        "findNative",
        "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J"
    )?;
    let (name, java_name) = (strings::new(thread, name)?, strings::from_modified_utf8(thread, method.name.bytes())?);
    let arguments = args![method.holder.loader.object, method.holder, name, java_name];
    Ok(runtime::call_static(thread, find, arguments)?.long() as usize)
}

/// The short and the long name of the C function.
pub fn names(method: P<Method>) -> [String; 2] {
    let short = format!("Java_{}_{}", mangle(&method.holder.name.text()), mangle(&method.name.text()));
    let descriptor = method.descriptor.text();
    let long = format!("{short}__{}", mangle(descriptor[1..].split(')').next().unwrap_or_default()));
    [short, long]
}

fn mangle(name: &str) -> String {
    let mut mangled = String::with_capacity(name.len());
    for unit in name.encode_utf16() {
        match u8::try_from(unit) {
            Ok(b'/') => mangled.push('_'),
            Ok(b'_') => mangled.push_str("_1"),
            Ok(b';') => mangled.push_str("_2"),
            Ok(b'[') => mangled.push_str("_3"),
            Ok(plain) if plain.is_ascii_alphanumeric() => mangled.push(plain.into()),
            _ => _ = write!(mangled, "_0{unit:04x}"),
        }
    }
    mangled
}

pub fn register(thread: &mut Thread, class: P<Class>, entries: *const JNINativeMethod, count: i32) -> Result<Status> {
    // SAFETY: the caller passes that many entries.
    for entry in unsafe { arrays::slice(entries, count.max(0) as usize) } {
        // SAFETY: each entry holds two C strings.
        let [name, descriptor] = [entry.name, entry.signature].map(|text| unsafe { CStr::from_ptr(text) });
        let found = class.ancestry().find_map(|holder| holder.declared_method(name.to_bytes(), descriptor.to_bytes()));
        let Some(method) = found.filter(|method| method.is_native()) else {
            let problem =
                if found.is_some() { "is not declared as native" } else { "name or signature does not match" };
            let (name, descriptor) = (name.to_string_lossy(), descriptor.to_string_lossy());
            throw!(thread, "java/lang/NoSuchMethodError", "Method '{class}.{name}{descriptor}' {problem}");
        };
        log!(JniResolve at Debug, "[Registering JNI native method {}.{}]", method.holder, method.name);
        cell_to_write(method).store(entry.fnPtr as usize, Release);
    }
    Ok(Status)
}

pub fn unregister(_: &mut Thread, class: P<Class>) -> Status {
    class.methods.pointers().filter_map(cell).for_each(|cell| cell.store(0, Release));
    Status
}

/// Drops the cells of `class`, before its metadata is reused.
pub fn forget_bindings(class: P<Class>) {
    for method in class.methods.pointers().filter(|method| method.is_native()) {
        CELLS.write().remove(&method);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_mangled_as_the_specification_says() {
        assert_eq!(super::mangle("p/a_b$C"), "p_a_1b_00024C");
        assert_eq!(super::mangle("[Lp/é;"), "_3Lp__000e9_2");
    }
}
