//! Starting the VM and the class library.

use carafe_classfile::Kind;
use carafe_heap::Ref;

use crate::class::{self, loaders};
use crate::meta::{Loader, globals};
use crate::options::Exit;
use crate::runtime::stage::{Stage, reach};
use crate::runtime::{Local, Result, Thrown, call_static, exceptions, mirrors, objects};
use crate::thread::{Thread, lifecycle};
use crate::{archive, args, field, gc, method};

/// Starts the VM on the first thread, which becomes `main`.
pub fn start(thread: &mut Thread) -> std::result::Result<(), Exit> {
    carafe_heap::reserve()
        .map_err(|error| Exit::during_initialization(format_args!("Could not reserve address space: {error}")))?;
    gc::init(archive::is_assembling());
    let is_mapped = archive::map()?;
    let world = |thread: &mut Thread| if is_mapped { Ok(()) } else { create_world(thread) };
    match thread.scope(|thread| world(thread).and_then(|()| start_library(thread))) {
        Ok(true) => Ok(()),
        Ok(false) => std::process::exit(1),
        Err(Thrown) => {
            eprintln!("Error occurred during initialization of VM");
            exceptions::report(thread);
            std::process::exit(1)
        }
    }
}

/// Makes the classes without which no other can be defined.
fn create_world(thread: &mut Thread) -> Result {
    globals().start_empty();
    loaders::create_boot();
    crate::class!(thread, "java/lang/Class")?;
    crate::class!(thread, "java/lang/Thread")?;
    crate::class!(thread, "java/lang/ref/Reference")?;
    reach(Stage::Mirrors);
    Loader::boot().classes().try_for_each(|class| mirrors::create(thread, class, Local::NULL, Local::NULL))?;
    Kind::PRIMITIVES.into_iter().chain([Kind::Void]).try_for_each(|kind| class::define_primitive(thread, kind))?;
    crate::class!(thread, "java/lang/String")?;
    crate::class!(thread, "java/lang/ClassLoader")?;
    crate::class!(thread, "java/lang/Module")?;
    crate::class!(thread, "java/lang/Throwable")?;
    objects::static_base().set(0, crate::class!("java/lang/Object").address());
    Ok(())
}

fn initialize(thread: &mut Thread, names: &[&str]) -> Result {
    names.iter().try_for_each(|name| {
        let class = class::load(thread, Loader::boot(), name.as_bytes())?;
        class::initialize(thread, class)
    })
}

/// Runs the library's three phases. False means that the module system has reported a failure.
fn start_library(thread: &mut Thread) -> Result<bool> {
    reach(Stage::Mirrors);
    initialize(
        thread,
        &["java/lang/String", "java/lang/System", "java/lang/Class", "jdk/internal/misc/UnsafeConstants"],
    )?;
    describe_machine(thread);
    lifecycle::create_main_objects(thread)?;
    reach(Stage::Exceptions);
    initialize(thread, &["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"])?;
    let phase = method!(thread, "java/lang/System", "initPhase1", "()V")?;
    call_static(thread, phase, &[])?;
    archive::after_first_phase(thread)?;
    // These must not need initialising when the stack or the heap has run out.
    initialize(thread, &["java/lang/StackOverflowError", "java/lang/OutOfMemoryError"])?;
    // Reflection refuses to read fields until this has run.
    initialize(thread, &["java/lang/invoke/MethodHandleNatives"])?;
    let phase = method!(thread, "java/lang/System", "initPhase2", "(ZZ)I")?;
    if call_static(thread, phase, args![false, false])?.int() != 0 {
        return Ok(false);
    }
    archive::after_modules(thread)?;
    let phase = method!(thread, "java/lang/System", "initPhase3", "()V")?;
    call_static(thread, phase, &[])?;
    Ok(true)
}

fn describe_machine(thread: &mut Thread) {
    for (field, value) in [
        (field!("jdk/internal/misc/UnsafeConstants", "ADDRESS_SIZE0"), size_of::<usize>()),
        (field!("jdk/internal/misc/UnsafeConstants", "PAGE_SIZE"), region::page::size()),
        (field!("jdk/internal/misc/UnsafeConstants", "UNALIGNED_ACCESS"), 1),
    ] {
        objects::write_field(thread, Ref::NULL, &field, value as u64);
    }
}
