//! Passing a running method between the interpreter and compiled code.

use carafe_classfile::Kind;
use carafe_heap::Ref;
use carafe_jit::tables::{Exit, FrameState, Location};
use carafe_jit::vm::Placement;

use super::space::Code;
use super::walk::Activation;
use super::{calls, policy};
use crate::interp::{self, Resumed};
use crate::meta::{Class, Method, P, Root};
use crate::reflect;
use crate::runtime::frames::{Frame, FrameKind};
use crate::runtime::{Local, Result, objects};
use crate::thread::{Thread, monitor};

/// Finishes a compiled frame in the interpreter, and gives its result as compiled code would.
pub fn deoptimize(thread: &mut Thread, activation: &Activation) -> Result<u64> {
    let throws = push_frames(thread, activation, FrameKind::Outermost)?;
    interp::resume(thread, throws).map(|bits| calls::to_register(activation.code.method().result, bits))
}

/// Puts the state of code that entered a loop in place of the frame that it took over, for [`enter_loop`] to go on with.
/// Running it from here would deepen the stack with each exit.
pub fn leave_loop(thread: &mut Thread, activation: &Activation) -> Result {
    let (frame, top) = (interp::newest_frame(thread, activation.code.method()), thread.stack.top);
    // SAFETY: the frame has been left as it was, and its place stays this thread's.
    unsafe {
        let header = frame.read();
        thread.stack.top = frame as usize;
        let outcome = push_frames(thread, activation, header.kind);
        (*frame).previous = header.previous;
        match outcome {
            Ok(_) => thread.resumed = thread.frame,
            Err(_) => (*frame, thread.stack.top) = (header, top),
        }
        outcome.map(drop)
    }
}

/// Makes interpreter frames of a compiled one, and tells whether the newest is to throw the pending exception. If there
/// is no memory for them, they end with the error, and leave their monitors.
fn push_frames(thread: &mut Thread, activation: &Activation, kind: FrameKind) -> Result<bool> {
    let exit = activation.site.exit().expect("the site is an exit");
    policy::note_failure(activation, exit.reason);
    let method = |scope| P::<Method>::at(activation.code.tables().method(scope).0);
    let held = |frame: &FrameState| usize::from(frame.locks) + usize::from(method(frame.at.scope).is_synchronized());
    let elided: usize = exit.objects.iter().map(|object| object.locks as usize).sum();
    let older = (thread.locks.len() + elided).saturating_sub(exit.frames.iter().map(held).sum());
    make_frames(thread, activation, &exit, kind).inspect_err(|_| monitor::exit_down_to(thread, older))
}

fn make_frames(thread: &mut Thread, activation: &Activation, exit: &Exit, kind: FrameKind) -> Result<bool> {
    let method = |scope| P::<Method>::at(activation.code.tables().method(scope).0);
    let values = thread.scope(|thread| rebuild(thread, exit, activation.fp))?;
    let frames = exit.frames.iter().zip(&values).map(|(frame, values)| {
        let (locals, rest) = values.split_at(frame.locals.into());
        Resumed {
            method: method(frame.at.scope),
            bci: frame.at.bci,
            locals,
            locked: Ref(rest[0] as u32),
            stack: &rest[1..],
        }
    });
    let frames: Vec<Resumed> = frames.collect();
    if let (true, Some(&[exception])) = (exit.throws, frames.last().map(|frame| frame.stack)) {
        thread.throw(Ref(exception as u32));
    }
    interp::push_frames(thread, &frames, kind).map(|()| exit.throws)
}

/// A value that has been taken from the frame.
#[derive(Clone, Copy)]
enum Saved {
    Bits(u64),
    Object(Local),
    Removed(u32),
}

/// Makes the objects that the compiler removed, and gives the values of each frame as slots hold them.
fn rebuild(thread: &mut Thread, exit: &Exit, fp: usize) -> Result<Vec<Vec<u64>>> {
    // SAFETY: the tables name a slot of the frame, which holds a value of this size.
    let read = |offset: u32, wide: bool| unsafe {
        let address = fp - offset as usize;
        if wide { (address as *const u64).read() } else { (address as *const u32).read().into() }
    };
    let mut save = |location: Location| match location {
        Location::Bits(bits) => Saved::Bits(bits),
        Location::Word(offset) => Saved::Bits(read(offset, false)),
        Location::Wide(offset) => Saved::Bits(read(offset, true)),
        Location::Address(offset) => Saved::Object(thread.local(Ref::from_address(read(offset, true) as usize))),
        Location::Constant(Placement::Fixed(reference)) => Saved::Bits(reference.into()),
        Location::Constant(Placement::Root(address)) => Saved::Object(Root::at(address).into()),
        Location::Removed(index) => Saved::Removed(index),
    };
    let frames: Vec<Vec<Saved>> =
        exit.frames.iter().map(|frame| frame.values.iter().map(|&at| save(at)).collect()).collect();
    let fields: Vec<Saved> = exit.objects.iter().flat_map(|object| &object.fields).map(|field| save(field.2)).collect();

    let (pending, mut made, mut first) = (thread.catch(), Vec::new(), 0);
    for removed in &exit.objects {
        let class = P::<Class>::at(removed.class.0);
        let object = match class.is_array() {
            true => objects::allocate_array(thread, class, removed.length as i32)?,
            false if removed.length == 1 => {
                let value =
                    if let Saved::Bits(bits) = fields[first] { bits } else { unreachable!("a box holds a primitive") };
                reflect::boxes::value_of(thread, removed.fields[0].1, value)?
            }
            false => objects::allocate_instance(thread, class)?,
        };
        (0..removed.locks).try_for_each(|_| monitor::enter(thread, object))?;
        made.push(thread.local(object));
        first += removed.fields.len();
    }
    thread.exception = pending.get();

    let bits = |saved: &Saved| match *saved {
        Saved::Bits(bits) => bits,
        Saved::Object(object) => object.get().0.into(),
        Saved::Removed(index) => made[index as usize].get().0.into(),
    };
    let places = exit
        .objects
        .iter()
        .zip(&made)
        .flat_map(|(removed, object)| removed.fields.iter().map(|field| (object.get(), field)));
    for ((object, &(offset, kind, _)), value) in places.zip(&fields) {
        match kind {
            Kind::Reference => thread.store(object, offset, Ref(bits(value) as u32)),
            _ => objects::write(object.address() + offset as usize, kind, bits(value), false),
        }
    }
    Ok(frames.iter().map(|values| values.iter().map(bits).collect()).collect())
}

/// Has `code` finish the thread's newest frame, which is interpreted and at the head of the loop that the code enters.
pub fn enter_loop(thread: &mut Thread, frame: &mut Frame, code: Code) -> Looped {
    let method = code.method();
    let (slots, count) = (Frame::slots(frame), method.code().map_or(0, |code| usize::from(code.max_locals)));
    // SAFETY: the locals are the frame's first slots, and it has one more, for a result. Its stack is empty.
    unsafe { slots.add(count).write(std::mem::take(&mut frame.locked).0.into()) };
    thread.arguments[0] = slots as u64;
    thread.frame = frame.previous;
    let outcome = calls::run(thread, method.slot, code.entry);
    let resumed = std::mem::take(&mut thread.resumed);
    thread.frame = if resumed.is_null() { frame } else { resumed };
    if resumed.is_null() { Looped::Finished(outcome) } else { Looped::Resumed }
}

/// How compiled code that took over a loop has ended.
pub enum Looped {
    /// It has finished the method, and released its lock.
    Finished(Result<u64>),
    /// The interpreter goes on with the thread's newest frame, and throws there if an exception is pending.
    Resumed,
}
