//! The class library's view of the archive, and the methods that an archive needs done differently.

use std::hash::{BuildHasher, RandomState};

use carafe_heap::Ref;

use super::Native;
use super::system::nothing;
use crate::archive::{self, provenance};
use crate::meta::{Access, Class, MethodFlags, P};
use crate::runtime::{Local, Result, call_static};
use crate::thread::Thread;
use crate::{class, interp, natives, offset};

pub const NATIVES: &[Native] = natives! {
    // The holders of the boot layer and the loaders are archived whole, so the library need not know.
    "jdk/internal/misc/CDS" {
        Pure "getCDSConfigStatus" => |_: &mut Thread| 0,
        Pure "initializeFromArchive" => nothing,
        Pure "defineArchivedModules" => nothing,
        Pure "getRandomSeedForDumping" => seed,
    }
    "java/lang/Class" {
        Effect "getProtectionDomain()Ljava/security/ProtectionDomain;" => with_provenance,
        Pure "getEnumConstantsShared()[Ljava/lang/Object;" => enum_constants,
    }
    "jdk/internal/reflect/Reflection" {
        Pure "isCallerSensitive(Ljava/lang/reflect/Method;)Z" => is_caller_sensitive,
    }
    "java/lang/ClassLoader" {
        Effect "definePackage(Ljava/lang/Class;)Ljava/lang/Package;" => define_package,
    }
};

/// The salt of immutable sets, which only affects the order of iteration, is fixed for each archive. Zero has it taken
/// from the clock.
fn seed(_: &mut Thread) -> u64 {
    if archive::is_assembling() { RandomState::new().hash_one(0) | 1 } else { 0 }
}

/// The result of the method's own bytecode.
fn original(thread: &mut Thread) -> Result<Ref> {
    interp::call_original(thread).map(|bits| Ref(bits as u32))
}

fn with_provenance(thread: &mut Thread, class: P<Class>) -> Result<Ref> {
    provenance::establish(thread, class)?;
    original(thread)
}

fn define_package(thread: &mut Thread, _loader: Local, class: Option<P<Class>>) -> Result<Ref> {
    class.filter(|class| class.module.name.is_none()).map_or(Ok(()), |class| provenance::establish(thread, class))?;
    original(thread)
}

/// Calls `values` directly, where the library would by reflection. An initialiser that is being recorded gets an array of
/// its own.
fn enum_constants(thread: &mut Thread, class: P<Class>) -> Result<Ref> {
    let field = offset!("java/lang/Class", "enumConstants");
    let cached: Ref = class.mirror.get().get(field);
    if !cached.is_null() && !archive::is_assembling() {
        return Ok(cached);
    }
    let is_enum = class.access.contains(Access::ENUM) && class.superclass == Some(class!(thread, "java/lang/Enum")?);
    let values = class.declared_method(b"values", &[b"()[L", class.name.bytes(), b";"].concat());
    let Some(values) = values.filter(|values| is_enum && values.access.contains(Access::PUBLIC | Access::STATIC))
    else {
        return original(thread);
    };
    class::initialize(thread, class)?;
    // The library gives null for an enum whose constants are still being made.
    let Ok(constants) = call_static(thread, values, &[]) else {
        return if thread.has_thrown("java/lang/Exception") && !thread.catch().is_null() {
            Ok(Ref::NULL)
        } else {
            Err(crate::runtime::Thrown)
        };
    };
    if !archive::is_assembling() {
        thread.store(class.mirror.get(), field, constants.object().get());
    }
    Ok(constants.object().get())
}

/// The library would parse the method's annotations, which makes proxy classes.
fn is_caller_sensitive(_: &mut Thread, method: Ref) -> bool {
    crate::reflect::method_of(method).flags.contains(MethodFlags::CALLER_SENSITIVE)
}
