//! Linking (JVMS 5.4) and initialisation (5.5).

use std::sync::atomic::Ordering;

use carafe_classfile::attribute;
use carafe_heap::Ref;
use parking_lot::Mutex;

use super::{claims, constraints, resolve, verify};
use crate::meta::{Class, ClassFlags, InitState, P, Root};
use crate::phases::{Phase, Work};
use crate::runtime::{Result, Thrown, call, construct, exceptions, objects, strings};
use crate::thread::Thread;
use crate::{archive, args, log, method, offset, raise};

/// Links `class` and its supertypes.
pub fn link(thread: &mut Thread, class: P<Class>) -> Result {
    if class.init_state() > InitState::Loaded {
        return Ok(());
    }
    exceptions::check_stack(thread)?;
    let _timer = Phase::Loading.enter();
    class.superclass.iter().chain(class.interfaces.iter()).try_for_each(|&parent| link(thread, parent))?;
    if !class.flags.contains(ClassFlags::TRUSTED) {
        thread.scope(|thread| verify::verify(thread, class))?;
        constraints::check_overrides(thread, class)?;
    }
    let (loaded, linked) = (InitState::Loaded as u8, InitState::Linked as u8);
    let _ = class.state.init.compare_exchange(loaded, linked, Ordering::AcqRel, Ordering::Acquire);
    Ok(())
}

/// Each class whose initialisation failed, and the error that later uses give as the cause.
static FAILED: Mutex<Vec<(P<Class>, Root)>> = Mutex::new(Vec::new());

/// Drops what is kept of the classes and loaders that are being unloaded.
pub fn forget_unloaded() {
    FAILED.lock().retain(|(class, _)| !class.is_unloaded());
    super::loaders::unlink_unloaded();
}

/// Initialises `class`, unless that has been done or this thread is doing it.
#[inline]
pub fn initialize(thread: &mut Thread, class: P<Class>) -> Result {
    if class.is_initialized() { Ok(()) } else { thread.scope(|thread| initialize_slowly(thread, class)) }
}

#[inline(never)]
fn initialize_slowly(thread: &mut Thread, class: P<Class>) -> Result {
    if archive::is_assembling() {
        return archive::initialize_in_assembly(thread, class);
    }
    link(thread, class)?;
    if !claims::claim(thread, class) {
        return if class.init_state() == InitState::Failed { Err(failed_earlier(thread, class)) } else { Ok(()) };
    }
    archive::note_initialization(class);
    // Threads that wait for the class keep their carriers, so its initialiser must keep its own.
    thread.pins += 1;
    let replayed = archive::replay(thread, class);
    log!(ClassInit, "{} {class}", if replayed { "Replayed" } else { "Initializing" });
    let outcome = if replayed { Ok(()) } else { run_initializer(thread, class) };
    thread.pins -= 1;
    if outcome.is_err() {
        let cause = remember_failure(thread, class);
        FAILED.lock().push((class, cause));
    }
    let done = if replayed { InitState::Replayed } else { InitState::Initialized };
    claims::release(class, if outcome.is_ok() { done } else { InitState::Failed });
    outcome
}

#[cold]
fn failed_earlier(thread: &mut Thread, class: P<Class>) -> Thrown {
    thread.exception =
        FAILED.lock().iter().find(|failure| failure.0 == class).map_or(Ref::NULL, |failure| failure.1.get());
    let message = Some(format_args!("Could not initialize class {class}"));
    exceptions::wrap(thread, "java/lang/NoClassDefFoundError", message)
}

/// The supertypes that are initialised before `class`, in order.
pub fn must_initialize_first(class: P<Class>) -> impl Iterator<Item = P<Class>> {
    let parent = class.superclass.filter(|_| !class.is_interface());
    let own = parent.map_or(&[][..], |parent| &class.all_interfaces.all()[parent.all_interfaces.len()..]);
    parent
        .into_iter()
        .chain(own.iter().copied().filter(|interface| interface.flags.contains(ClassFlags::DECLARES_DEFAULTS)))
}

/// Sets the static fields that have a `ConstantValue` attribute.
pub fn set_constant_values(thread: &mut Thread, class: P<Class>) -> Result {
    let _timer = Phase::Initialisers.enter();
    for field in class.fields.iter().filter(|field| field.is_static()) {
        let Some(index) = field.attribute("ConstantValue").and_then(|body| attribute::index(body).ok()) else {
            continue;
        };
        let bits = match class.pool.bits(index) {
            Some(bits) => bits,
            None => resolve::constant(&mut *thread, class, index)?.get().0.into(),
        };
        objects::write_field(thread, Ref::NULL, field, bits);
    }
    Ok(())
}

/// Steps 6 to 11 of JVMS 5.5, for a class that this thread has claimed.
pub fn run_initializer(thread: &mut Thread, class: P<Class>) -> Result {
    exceptions::check_stack(thread)?;
    set_constant_values(thread, class)?;
    must_initialize_first(class).try_for_each(|parent| initialize(thread, parent))?;
    let Some(initializer) = class.initializer else { return Ok(()) };
    Work::Initialised.count();
    if call(thread, initializer, &[]).is_ok() {
        return Ok(());
    } else if thread.has_thrown("java/lang/Error") || archive::is_abandoning() {
        return Err(Thrown);
    }
    let cause = thread.catch();
    let constructor = method!(thread, "java/lang/ExceptionInInitializerError", "<init>", "(Ljava/lang/Throwable;)V")?;
    let error = construct(thread, constructor, args![cause])?;
    Err(thread.throw(error.get()))
}

/// Makes the error that describes the pending exception to later users of `class`. It holds text, not the exception, so
/// that it keeps nothing alive.
#[cold]
fn remember_failure(thread: &mut Thread, class: P<Class>) -> Root {
    let thrown = thread.catch();
    let cause: Ref = thrown.read(offset!("java/lang/Throwable", "cause"));
    let is_wrapped = thrown.class().name == "java/lang/ExceptionInInitializerError" && !cause.is_null();
    let original = if is_wrapped { cause } else { thrown.get() };
    let message = exceptions::message(original).map_or(String::new(), |message| format!(": {message}"));
    let name = strings::to_text(thread.object.get(offset!("java/lang/Thread", "name")));
    let kind = Class::of(original);
    raise!(thread, "java/lang/ExceptionInInitializerError", "Exception {kind}{message} [in thread \"{name}\"]");
    let root = class.arena().root(thread.exception);
    thread.throw(thrown.get());
    root
}
