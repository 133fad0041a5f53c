//! The JDK's classes and members that the VM names. Each is looked up once, and then found in metadata, so an archive
//! holds the answers.

use std::sync::atomic::Ordering;

use super::{Result, fatal};
use crate::class;
use crate::meta::{Class, Field, Loader, Method, P, globals};
use crate::thread::Thread;

/// The class of the bootstrap loader with this internal name, loaded if need be: `class!(thread, "[B")?`. Without a
/// thread, the class must have been loaded.
#[macro_export]
macro_rules! class {
    ($name:literal) => {
        $crate::runtime::known::loaded_class(const { $crate::runtime::known::key($name) }, $name)
    };
    ($thread:expr, $name:literal) => {
        $crate::runtime::known::class($thread, const { $crate::runtime::known::key($name) }, $name)
    };
}

/// The field that a loaded class of the bootstrap loader declares: `field!("java/lang/String", "value")`.
#[macro_export]
macro_rules! field {
    ($class:literal, $name:literal) => {
        $crate::runtime::known::field(const { $crate::runtime::known::key(concat!($class, ".", $name)) }, $class, $name)
    };
}

/// The offset of a [`field!`]; for a static one, its address.
#[macro_export]
macro_rules! offset {
    ($class:literal, $name:literal) => {
        $crate::runtime::known::offset(
            const { $crate::runtime::known::key(concat!($class, ":", $name)) },
            $class,
            $name,
        )
    };
}

/// The method that a class of the bootstrap loader declares: `method!(thread, "java/lang/Thread", "run", "()V")?`.
#[macro_export]
macro_rules! method {
    ($thread:expr, $class:literal, $name:literal, $descriptor:literal) => {
        $crate::runtime::known::method(
            $thread,
            const { $crate::runtime::known::key(concat!($class, ".", $name, $descriptor)) },
            &[$class, $name, $descriptor],
        )
    };
}

/// The key of a name in the table: its FNV-1a hash, never zero.
pub const fn key(name: &str) -> u32 {
    let (mut hash, mut index) = (0x811c_9dc5_u32, 0);
    while index < name.len() {
        hash = (hash ^ name.as_bytes()[index] as u32).wrapping_mul(0x0100_0193);
        index += 1;
    }
    hash | 1 << 31
}

#[inline]
fn cached(key: u32) -> Option<u32> {
    let table = &globals().known;
    let mut index = key as usize;
    loop {
        let entry = table[index % table.len()].load(Ordering::Acquire);
        if (entry >> 32) as u32 == key {
            return Some(entry as u32);
        } else if entry == 0 {
            return None;
        }
        index += 1;
    }
}

fn remember(key: u32, value: u32) -> u32 {
    let (table, entry) = (&globals().known, u64::from(key) << 32 | u64::from(value));
    let mut cells = (0..table.len()).map(|step| &table[(key as usize + step) % table.len()]);
    let taken = cells.any(|cell| match cell.compare_exchange(0, entry, Ordering::AcqRel, Ordering::Acquire) {
        Ok(_) => true,
        Err(other) => other == entry,
    });
    assert!(taken, "the table of known names is full");
    value
}

#[cold]
fn find_class(name: &str) -> P<Class> {
    class::find_loaded(Loader::boot(), name.as_bytes()).unwrap_or_else(|| panic!("{name} has not been loaded"))
}

#[cold]
fn find_field(class: &str, name: &str) -> P<Field> {
    let field = find_class(class).fields.pointers().find(|field| field.name == name);
    field.unwrap_or_else(|| fatal(format_args!("this JDK's {class} has no field {name}")))
}

#[doc(hidden)]
#[inline]
pub fn loaded_class(key: u32, name: &str) -> P<Class> {
    P::at(cached(key).unwrap_or_else(|| remember(key, find_class(name).address())))
}

#[doc(hidden)]
#[inline]
pub fn class(thread: &mut Thread, key: u32, name: &str) -> Result<P<Class>> {
    match cached(key) {
        Some(address) => Ok(P::at(address)),
        None => Ok(P::at(remember(key, class::load(thread, Loader::boot(), name.as_bytes())?.address()))),
    }
}

#[doc(hidden)]
#[inline]
pub fn field(key: u32, class: &str, name: &str) -> P<Field> {
    P::at(cached(key).unwrap_or_else(|| remember(key, find_field(class, name).address())))
}

#[doc(hidden)]
#[inline]
pub fn offset(key: u32, class: &str, name: &str) -> u32 {
    cached(key).unwrap_or_else(|| remember(key, find_field(class, name).offset))
}

#[doc(hidden)]
pub fn method(thread: &mut Thread, key: u32, [class, name, descriptor]: &[&str; 3]) -> Result<P<Method>> {
    if let Some(address) = cached(key) {
        return Ok(P::at(address));
    }
    let holder = class::load(thread, Loader::boot(), class.as_bytes())?;
    let method = holder.declared_method(name.as_bytes(), descriptor.as_bytes());
    let method = method.unwrap_or_else(|| fatal(format_args!("this JDK's {class} has no method {name}{descriptor}")));
    Ok(P::at(remember(key, method.address())))
}
