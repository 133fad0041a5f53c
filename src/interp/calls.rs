//! Entering a method of any sort: interpreted, compiled, native or intrinsic.

use std::sync::atomic::{AtomicBool, Ordering};

use carafe_heap::Ref;

use super::instr::{Decoded, Instr};
use super::{decode, run};
use crate::class::resolve::spell_method;
use crate::meta::{Class, EntrySlot, Method, MethodFlags, P};
use crate::runtime::frames::{self, Frame, FrameKind};
use crate::runtime::{Result, Thrown, exceptions};
use crate::thread::{Thread, monitor};
use crate::{archive, invoke, jni, natives, raise, tier};

static OBSERVED: AtomicBool = AtomicBool::new(false);

/// Sends every call through [`enter`], where the recorder and profilers see it.
pub fn observe_calls() {
    OBSERVED.store(true, Ordering::Relaxed);
}

/// How a call goes on after [`enter`].
pub enum Entered {
    /// It is over, with this result.
    Returned(u64),
    /// The frame is ready for the loop, but for its kind.
    Interpreted,
}

/// Calls the method of `slot` with these arguments, each as a slot holds it, and gives the result likewise.
#[inline]
pub fn call(thread: &mut Thread, slot: P<EntrySlot>, arguments: impl IntoIterator<Item = u64>) -> Result<u64> {
    if slot.entry.load(Ordering::Relaxed) != EntrySlot::INTERPRETED {
        return tier::call_compiled(thread, slot, arguments);
    }
    let slots = Frame::slots(thread.stack.top as *mut Frame);
    for ((_, position), bits) in frames::argument_slots(slot.method).zip(arguments) {
        // SAFETY: the stack's slack has room for any argument list.
        unsafe { slots.add(position).write(bits) };
    }
    call_in_place(thread, slot)
}

/// As [`call`], when the arguments already lie in the slots of a frame at the top of the interpreter's stack.
pub fn call_in_place(thread: &mut Thread, slot: P<EntrySlot>) -> Result<u64> {
    let frame = thread.stack.top as *mut Frame;
    if exceptions::has_stack(thread) && enter_directly(thread, slot, FrameKind::Outermost).is_some() {
        return run::run(thread, frame, false);
    }
    match enter(thread, slot)? {
        Entered::Returned(bits) => Ok(bits),
        Entered::Interpreted => run_outermost(thread, frame),
    }
}

/// As [`call_in_place`], by a short way that serves most of the VM's own natives. None for any other method.
#[inline(always)]
pub fn call_own_native(thread: &mut Thread, method: P<Method>) -> Option<Result<u64>> {
    let is_plain = method.native != 0 && !method.is_synchronized() && !archive::is_assembling();
    (is_plain && exceptions::has_stack(thread) && thread.stack.top <= thread.stack.limit).then(|| {
        let frame = push_arguments(thread, method);
        frame.kind = FrameKind::Native;
        let outcome = thread.scope(|thread| (natives::by_id(method.native).call)(thread, Frame::slots(frame)));
        pop(thread, frame);
        outcome
    })
}

/// For a native, or the recorder, that stands in for a method with bytecode: runs that bytecode with the native's own arguments.
pub fn call_original(thread: &mut Thread) -> Result<u64> {
    let native = frames::records(thread.frame).next().expect("a native is running");
    let (method, frame) = (native.method.expect("a native has a method"), thread.stack.top as *mut Frame);
    // SAFETY: the stack's slack has room for any argument list.
    unsafe { Frame::slots(frame).copy_from_nonoverlapping(Frame::slots(native), method.argument_slots.into()) };
    // The method must appear once in stack traces.
    let kind = std::mem::replace(&mut native.kind, FrameKind::Arguments);
    let record = push_arguments(thread, method);
    let outcome = prepare(thread, record, method)
        .inspect_err(|_| pop(thread, record))
        .and_then(|()| run_outermost(thread, frame));
    native.kind = kind;
    outcome
}

fn run_outermost(thread: &mut Thread, frame: *mut Frame) -> Result<u64> {
    // SAFETY: the frame has just been pushed.
    unsafe { (*frame).kind = FrameKind::Outermost };
    run::run(thread, frame, false)
}

#[inline]
fn push_arguments(thread: &mut Thread, method: P<Method>) -> &'static mut Frame {
    let frame = thread.stack.top as *mut Frame;
    let record =
        Frame { previous: thread.frame, pc: 0, kind: FrameKind::Arguments, method: Some(method), locked: Ref::NULL };
    thread.frame = frame;
    thread.stack.top = Frame::slots(frame).wrapping_add(method.argument_slots.into()) as usize;
    // SAFETY: the stack's slack has room for the record, which lasts until `pop`.
    unsafe {
        frame.write(record);
        &mut *frame
    }
}

#[inline]
pub(super) fn pop(thread: &mut Thread, frame: &Frame) {
    thread.frame = frame.previous;
    thread.stack.top = std::ptr::from_ref(frame) as usize;
}

/// Makes a frame around the arguments at the top of the stack and gives its first instruction, if the method is to be
/// interpreted and [`enter`] would have nothing else to do.
#[inline(always)]
pub(super) fn enter_directly(thread: &mut Thread, slot: P<EntrySlot>, kind: FrameKind) -> Option<*const Instr> {
    let decoded = P::<Decoded>::from_address(slot.decoded.load(Ordering::Acquire))?;
    let (frame, top) = (thread.stack.top as *mut Frame, thread.stack.top + decoded.direct_size as usize);
    let is_plain = top <= thread.stack.limit
        && slot.entry.load(Ordering::Relaxed) == EntrySlot::INTERPRETED
        && !thread.is_poll_due()
        && !OBSERVED.load(Ordering::Relaxed)
        && tier::tick(slot);
    is_plain.then(|| {
        let (previous, pc, method) = (thread.frame, decoded.entry() as usize, Some(slot.method));
        // SAFETY: the frame lies below the stack's limit.
        unsafe { frame.write(Frame { previous, pc, kind, method, locked: Ref::NULL }) };
        (thread.frame, thread.stack.top) = (frame, top);
        decoded.entry()
    })
}

/// Calls the method of `slot`, whose arguments lie at the top of the interpreter's stack, unless it is to be interpreted.
#[inline(never)]
pub(super) fn enter(thread: &mut Thread, slot: P<EntrySlot>) -> Result<Entered> {
    let frame = push_arguments(thread, slot.method);
    let outcome = dispatch(thread, frame, slot);
    if !matches!(outcome, Ok(Entered::Interpreted)) {
        pop(thread, frame);
    }
    outcome
}

#[inline(always)]
fn dispatch(thread: &mut Thread, frame: &mut Frame, mut slot: P<EntrySlot>) -> Result<Entered> {
    exceptions::check_stack(thread)?;
    if thread.stack.top > thread.stack.limit {
        return Err(exceptions::stack_overflow(thread));
    }
    let slots = Frame::slots(frame);
    while let Some(intrinsic) = slot.method.polymorphic {
        match thread.scope(|thread| invoke::dispatch(thread, slot.method, intrinsic, slots))? {
            invoke::Dispatched::Call(target) => slot = target,
            invoke::Dispatched::Returned(bits) => return Ok(Entered::Returned(bits)),
        }
        frame.method = Some(slot.method);
    }
    let method = slot.method;
    if !method.runs_bytecode() {
        return call_native(thread, frame, method).map(Entered::Returned);
    }
    if archive::is_assembling()
        && let Some(bits) = thread.scope(|thread| archive::observe_call(thread, method, slots))?
    {
        return Ok(Entered::Returned(bits));
    }
    thread.poll()?;
    tier::count_call(thread, slot);
    if slot.entry.load(Ordering::Acquire) != EntrySlot::INTERPRETED {
        // The arguments move to registers before anything can collect.
        pop(thread, frame);
        let previous = frame.previous;
        // SAFETY: the slots hold the method's arguments.
        let arguments = frames::argument_slots(method).map(|(_, position)| unsafe { slots.add(position).read() });
        let outcome = tier::call_compiled(thread, slot, arguments);
        // Another frame may have lain here meanwhile.
        frame.previous = previous;
        return outcome.map(Entered::Returned);
    }
    prepare(thread, frame, method)?;
    if tier::profilers::is_listening() {
        return tier::profilers::in_name_of(method, || run_outermost(thread, frame)).map(Entered::Returned);
    }
    Ok(Entered::Interpreted)
}

/// The pre-decoded form of `method`.
pub(super) fn decoded(thread: &mut Thread, method: P<Method>) -> Result<P<Decoded>> {
    decode::decoded(method).map_err(|error| raise!(thread, "java/lang/VerifyError", "{error} in {method}"))
}

/// Grows a record of arguments into an interpreted frame.
fn prepare(thread: &mut Thread, frame: &mut Frame, method: P<Method>) -> Result {
    let decoded = decoded(thread, method)?;
    let top = std::ptr::from_mut(frame) as usize + decoded.frame_size as usize;
    if top > thread.stack.limit {
        return Err(exceptions::stack_overflow(thread));
    }
    thread.stack.top = top;
    frame.pc = decoded.entry() as usize;
    Ok(())
}

/// Takes the lock of the synchronized method that `frame` is about to run.
pub(super) fn lock(thread: &mut Thread, frame: *mut Frame) -> Result {
    // SAFETY: the frame is the newest, and its first slot holds any receiver.
    unsafe {
        let method = (*frame).method.unwrap_unchecked();
        let object =
            || if method.is_static() { method.holder.mirror.get() } else { Ref(Frame::slots(frame).read() as u32) };
        monitor::enter(thread, object())?;
        (*frame).locked = object();
    }
    Ok(())
}

/// Releases the lock of a synchronized method, if it holds one.
pub(super) fn unlock(thread: &mut Thread, frame: *mut Frame) -> Result {
    // SAFETY: the frame is the newest.
    let object = unsafe { std::mem::take(&mut (*frame).locked) };
    if object.is_null() { Ok(()) } else { monitor::exit(thread, object) }
}

#[inline(always)]
fn call_native(thread: &mut Thread, frame: &mut Frame, method: P<Method>) -> Result<u64> {
    let slots = Frame::slots(frame);
    if method.is_abstract() {
        // SAFETY: an abstract method has a receiver.
        return Err(abstract_call(thread, method, Class::of(Ref(unsafe { slots.read() } as u32))));
    }
    frame.kind = FrameKind::Native;
    if method.is_synchronized() {
        lock(thread, frame)?;
    }
    let run = |thread: &mut Thread| match method.native {
        0 => jni::call(thread, method, slots),
        id => (natives::by_id(id).call)(thread, slots),
    };
    let mut outcome = thread.scope(|thread| match archive::is_assembling() {
        false => run(thread),
        true => archive::observe_native(thread, method, slots, &run),
    });
    if method.is_synchronized() {
        outcome = unlock(thread, frame).and(outcome);
    }
    outcome
}

#[cold]
fn abstract_call(thread: &mut Thread, method: P<Method>, receiver: P<Class>) -> Thrown {
    let (name, descriptor) = (method.name, method.descriptor.bytes());
    if method.flags.contains(MethodFlags::CONFLICT) {
        raise!(thread, "java/lang/IncompatibleClassChangeError", "Conflicting default methods: {receiver}.{name}")
    } else if method.flags.contains(MethodFlags::INACCESSIBLE) {
        raise!(thread, "java/lang/IllegalAccessError", "{}", spell_method(receiver, &name, descriptor))
    } else {
        let (spelled, holder) = (spell_method(method.holder, &name, descriptor), method.holder);
        let (spelled, sort) = (
            spelled[1..].replacen(&format!("{holder}.{name}("), &format!("{name}("), 1),
            if holder.is_interface() { "interface" } else { "abstract class" },
        );
        raise!(
            thread,
            "java/lang/AbstractMethodError",
            "Receiver class {receiver} does not define or inherit an implementation of the resolved method 'abstract {spelled} of {sort} {holder}."
        )
    }
}
