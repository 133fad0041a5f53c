//! `java.lang.Module`, and what the bootstrap loader knows of modules and packages.

use carafe_heap::Ref;

use super::Native;
use crate::class::modules::{self, Definition, Peer};
use crate::meta::{Class, Loader, P};
use crate::runtime::{Local, Result, exceptions, objects, strings};
use crate::thread::Thread;
use crate::{class, natives, reflect};

pub const NATIVES: &[Native] = natives! {
    "java/lang/Module" {
        Effect "defineModule0" => define,
        Effect "addReads0" => |thread: &mut Thread, from: Local, to: Local| -> Result {
            let to = if to.is_null() { Peer::AllUnnamed } else { Peer::Module(modules::of(thread, to)?) };
            modules::of(thread, from).map(|from| modules::add_reads(from, to))
        },
        Effect "addExports0" => |thread: &mut Thread, from: Local, package: Local, to: Local| {
            modules::of(thread, to).and_then(|to| export(thread, from, package, Peer::Module(to)))
        },
        Effect "addExportsToAll0" => |thread: &mut Thread, from: Local, package: Local| {
            export(thread, from, package, Peer::Everyone)
        },
        Effect "addExportsToAllUnnamed0" => |thread: &mut Thread, from: Local, package: Local| {
            export(thread, from, package, Peer::AllUnnamed)
        },
    }
    "jdk/internal/loader/BootLoader" {
        Effect "setBootLoaderUnnamedModule0" => |thread: &mut Thread, object: Local| {
            modules::of(thread, object).map(|module| modules::attach(thread, module, object.get()))
        },
        Effect "getSystemPackageNames" => package_names,
        Pure "getSystemPackageLocation" => package_location,
    }
};

fn text(string: Ref) -> Option<Vec<u8>> {
    (!string.is_null()).then(|| strings::to_modified_utf8(string))
}

fn define(thread: &mut Thread, module: Local, is_open: bool, version: Ref, location: Ref, packages: Ref) -> Result {
    let packages: &[Ref] = if packages.is_null() { &[] } else { objects::elements(packages) };
    let packages = packages.iter().filter_map(|&package| text(package)).map(class::internal_name).collect();
    modules::define(thread, module, &Definition { is_open, version: text(version), location: text(location), packages })
}

fn export(thread: &mut Thread, from: Local, package: Local, to: Peer) -> Result {
    let package = text(package.get()).ok_or_else(|| exceptions::null_pointer(thread))?;
    let from = modules::of(thread, from)?;
    modules::add_exports(thread, from, &class::internal_name(package), to)
}

/// The package of each class of the bootstrap loader, and where it was found. A class made at run time has no such place.
fn located_packages() -> impl Iterator<Item = (&'static [u8], &'static [u8])> {
    let located = |class: P<Class>| {
        let location = class.module.declaration.load().map_or(class.source, |own| own.location)?;
        Some((class.package_name(), location.bytes()))
    };
    Loader::boot().classes().filter_map(located).filter(|(name, _)| !name.is_empty())
}

fn package_names(thread: &mut Thread) -> Result<Local> {
    let mut names: Vec<&[u8]> = located_packages().map(|(name, _)| name).collect();
    names.sort_unstable();
    names.dedup();
    reflect::strings_of(thread, &names)
}

/// Where the bootstrap loader found a package's classes, if it has loaded any.
fn package_location(thread: &mut Thread, name: Ref) -> Result<Option<Local>> {
    let name = text(name).unwrap_or_default();
    let found = located_packages().find(|(own, _)| *own == name);
    found.map(|(_, location)| strings::from_modified_utf8(thread, location)).transpose()
}
