//! The loop.

use std::sync::atomic::{AtomicU16, Ordering, fence};

use carafe_classfile::Kind;
use carafe_heap::object::array_base;
use carafe_routines::math;

use super::calls::{self, Entered};
use super::instr::{self, Decoded, Instr, InterfaceCall, Op, Switch};
use super::link::{self, Next, Registers};
use crate::class::lookup;
use crate::meta::{Class, EntrySlot, Link, Method, P};
use crate::runtime::frames::{Frame, FrameKind};
use crate::runtime::{Result, Thrown, exceptions, objects};
use crate::thread::{Thread, monitor};
use crate::tier;
use crate::tier::Looped;

/// A type that a register can hold.
trait Held: Copy {
    fn from_register(bits: u64) -> Self;
    fn into_register(self) -> u64;
}

macro_rules! held {
    ($($type:ty: |$bits:ident| $from:expr, |$value:ident| $into:expr;)+) => {$(
        impl Held for $type {
            #[inline(always)]
            fn from_register($bits: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn into_register(self) -> u64 {
                let $value = self;
                $into
            }
        }
    )+};
}

held! {
    i8: |bits| bits as i8, |value| u64::from(value as u32);
    u16: |bits| bits as u16, |value| value.into();
    i16: |bits| bits as i16, |value| u64::from(value as u32);
    i32: |bits| bits as i32, |value| u64::from(value as u32);
    u32: |bits| bits as u32, |value| value.into();
    i64: |bits| bits as i64, |value| value as u64;
    u64: |bits| bits, |value| value;
    f32: |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64: |bits| f64::from_bits(bits), |value| value.to_bits();
}

fn method_of(frame: *mut Frame) -> P<Method> {
    // SAFETY: an interpreted frame has a method.
    unsafe { (*frame).method.unwrap_unchecked() }
}

fn decoded_of(frame: *mut Frame) -> P<Decoded> {
    P::at(method_of(frame).slot.decoded.load(Ordering::Relaxed))
}

/// Runs `frame`, the thread's newest, and those that it returns to, until an outermost one ends. With `throws`, it begins
/// by throwing the pending exception.
#[inline(never)]
pub fn run(thread: &mut Thread, mut frame: *mut Frame, throws: bool) -> Result<u64> {
    if throws {
        frame = unwind(thread, frame)?;
    }
    // SAFETY: frames and instructions are as the decoder made them, from verified bytecode: each register is in the frame
    // and holds the type that its instruction expects, and `pc` never leaves the method.
    unsafe {
        let mut pc = (*frame).pc as *const Instr;
        'dispatch: loop {
            let op = std::mem::transmute::<u16, Op>(AtomicU16::from_ptr(pc as *mut u16).load(Ordering::Acquire));
            let (i, registers) = (&*pc, Registers(Frame::slots(frame)));

            macro_rules! get {
                ($register:expr, $type:ty) => {
                    <$type>::from_register(registers.get($register))
                };
            }
            macro_rules! next {
                () => {{
                    pc = pc.add(1);
                    continue 'dispatch;
                }};
                ($value:expr) => {{
                    registers.set(i.d, Held::into_register($value));
                    next!()
                }};
            }
            macro_rules! jump {
                ($address:expr) => {{
                    pc = $address as usize as *const Instr;
                    continue 'dispatch;
                }};
            }
            macro_rules! unary {
                (|$a:ident: $type:ty| $value:expr) => {{
                    let $a = get!(i.a, $type);
                    next!($value)
                }};
            }
            macro_rules! binary {
                ($type:ty, $op:tt) => { next!(get!(i.a, $type) $op get!(i.b, $type)) };
                ($type:ty, $right:ty, $function:expr) => { next!($function(get!(i.a, $type), get!(i.b, $right))) };
            }
            macro_rules! branch {
                ($op:tt $right:expr) => { if get!(i.a, i32) $op $right { jump!(i.x) } else { next!() } };
            }

            'throw: {
                // Evaluates what may collect, walk the stack or throw.
                macro_rules! slow {
                    ($work:expr) => {{
                        (*frame).pc = pc as usize;
                        let Ok(value) = $work else { break 'throw };
                        value
                    }};
                }
                macro_rules! fail {
                    ($thrown:expr) => {{
                        (*frame).pc = pc as usize;
                        let Thrown = $thrown;
                        break 'throw;
                    }};
                }
                macro_rules! object {
                    () => {{
                        let object = registers.object(i.a);
                        if object.is_null() {
                            fail!(exceptions::null_pointer(thread))
                        }
                        object
                    }};
                }
                macro_rules! index {
                    () => {{
                        let (array, index) = (object!(), get!(i.b, u32));
                        if index >= array.length() {
                            fail!(exceptions::index_out_of_bounds(thread, index as i32, array.length()))
                        }
                        (array, index as usize)
                    }};
                }
                macro_rules! element {
                    ($type:ty) => {{
                        let (array, index) = index!();
                        array.field::<$type>(array_base(size_of::<$type>().ilog2() as u8)).add(index)
                    }};
                }
                macro_rules! put {
                    ($place:expr, $type:ty) => {{
                        let place: *mut $type = $place;
                        place.write(get!(i.d, $type));
                        next!()
                    }};
                }
                macro_rules! divide {
                    ($type:ty, $function:ident) => {
                        if get!(i.b, $type) == 0 {
                            fail!(exceptions::division_by_zero(thread))
                        } else {
                            binary!($type, $type, <$type>::$function)
                        }
                    };
                }
                macro_rules! compare {
                    ($type:ty) => {
                        next!(get!(i.a, $type).partial_cmp(&get!(i.b, $type)).map_or(i.x as i32, |order| order as i32))
                    };
                }
                macro_rules! leave {
                    ($bits:expr) => {{
                        let bits = $bits;
                        calls::pop(thread, &*frame);
                        if (*frame).kind == FrameKind::Outermost {
                            return Ok(bits);
                        }
                        frame = (*frame).previous;
                        pc = instr::current(&*frame);
                        Registers(Frame::slots(frame)).set((*pc).d, bits);
                        jump!(pc.add(2))
                    }};
                }
                macro_rules! linked {
                    ($link:expr) => {{
                        let link: P<Link> = $link;
                        if let Some(appendix) = link.appendix {
                            Registers(Frame::slots(thread.stack.top as *mut Frame)).set(i.b, appendix.get().0.into());
                        }
                        link.target.unwrap_unchecked().slot
                    }};
                }

                // Every instruction but a call ends in its arm.
                let slot: P<EntrySlot> = match op {
                    Op::Link => {
                        match slow!(thread.scope(|thread| link::link(thread, method_of(frame), i, registers))) {
                            Next::Retry => continue 'dispatch,
                            Next::Done => next!(),
                            Next::Call(slot) => slot,
                            Next::CallLinked(link) => linked!(link),
                        }
                    }
                    Op::Observe => {
                        slow!(link::observe(thread, &*pc.add(1), registers));
                        next!()
                    }
                    Op::Move => next!(registers.get(i.a)),
                    Op::Const => next!(u64::from(i.b) << 48 | u64::from(i.a) << 32 | u64::from(i.x)),

                    Op::IAdd => binary!(i32, i32, i32::wrapping_add),
                    Op::ISub => binary!(i32, i32, i32::wrapping_sub),
                    Op::IMul => binary!(i32, i32, i32::wrapping_mul),
                    Op::IDiv => divide!(i32, wrapping_div),
                    Op::IRem => divide!(i32, wrapping_rem),
                    Op::IShl => binary!(i32, u32, i32::wrapping_shl),
                    Op::IShr => binary!(i32, u32, i32::wrapping_shr),
                    Op::IUshr => binary!(u32, u32, u32::wrapping_shr),
                    Op::IAnd => binary!(i32, &),
                    Op::IOr => binary!(i32, |),
                    Op::IXor => binary!(i32, ^),
                    Op::LAdd => binary!(i64, i64, i64::wrapping_add),
                    Op::LSub => binary!(i64, i64, i64::wrapping_sub),
                    Op::LMul => binary!(i64, i64, i64::wrapping_mul),
                    Op::LDiv => divide!(i64, wrapping_div),
                    Op::LRem => divide!(i64, wrapping_rem),
                    Op::LShl => binary!(i64, u32, i64::wrapping_shl),
                    Op::LShr => binary!(i64, u32, i64::wrapping_shr),
                    Op::LUshr => binary!(u64, u32, u64::wrapping_shr),
                    Op::LAnd => binary!(i64, &),
                    Op::LOr => binary!(i64, |),
                    Op::LXor => binary!(i64, ^),
                    Op::FAdd => binary!(f32, +),
                    Op::FSub => binary!(f32, -),
                    Op::FMul => binary!(f32, *),
                    Op::FDiv => binary!(f32, /),
                    Op::FRem => binary!(f32, f32, math::float_remainder),
                    Op::DAdd => binary!(f64, +),
                    Op::DSub => binary!(f64, -),
                    Op::DMul => binary!(f64, *),
                    Op::DDiv => binary!(f64, /),
                    Op::DRem => binary!(f64, f64, math::remainder),
                    Op::IAddK => unary!(|a: u32| a.wrapping_add(i.x)),
                    Op::IMulK => unary!(|a: u32| a.wrapping_mul(i.x)),
                    Op::IShlK => unary!(|a: u32| a.wrapping_shl(i.x)),
                    Op::IShrK => unary!(|a: i32| a.wrapping_shr(i.x)),
                    Op::IUshrK => unary!(|a: u32| a.wrapping_shr(i.x)),
                    Op::IAndK => unary!(|a: u32| a & i.x),
                    Op::INeg => unary!(|a: i32| a.wrapping_neg()),
                    Op::LNeg => unary!(|a: i64| a.wrapping_neg()),
                    Op::FNeg => unary!(|a: f32| -a),
                    Op::DNeg => unary!(|a: f64| -a),
                    // Rust's casts saturate, and take NaN to zero, as Java's do.
                    Op::I2L => unary!(|a: i32| i64::from(a)),
                    Op::I2F => unary!(|a: i32| a as f32),
                    Op::I2D => unary!(|a: i32| f64::from(a)),
                    Op::L2I => next!(get!(i.a, i32)),
                    Op::L2F => unary!(|a: i64| a as f32),
                    Op::L2D => unary!(|a: i64| a as f64),
                    Op::F2I => unary!(|a: f32| a as i32),
                    Op::F2L => unary!(|a: f32| a as i64),
                    Op::F2D => unary!(|a: f32| f64::from(a)),
                    Op::D2I => unary!(|a: f64| a as i32),
                    Op::D2L => unary!(|a: f64| a as i64),
                    Op::D2F => unary!(|a: f64| a as f32),
                    Op::I2B => next!(get!(i.a, i8)),
                    Op::I2C => next!(get!(i.a, u16)),
                    Op::I2S => next!(get!(i.a, i16)),
                    Op::LCmp => compare!(i64),
                    Op::FCmp => compare!(f32),
                    Op::DCmp => compare!(f64),

                    Op::IfEq => branch!(== get!(i.b, i32)),
                    Op::IfNe => branch!(!= get!(i.b, i32)),
                    Op::IfLt => branch!(< get!(i.b, i32)),
                    Op::IfGe => branch!(>= get!(i.b, i32)),
                    Op::IfGt => branch!(> get!(i.b, i32)),
                    Op::IfLe => branch!(<= get!(i.b, i32)),
                    Op::IfEqK => branch!(== i32::from(i.b as i16)),
                    Op::IfNeK => branch!(!= i32::from(i.b as i16)),
                    Op::IfLtK => branch!(< i32::from(i.b as i16)),
                    Op::IfGeK => branch!(>= i32::from(i.b as i16)),
                    Op::IfGtK => branch!(> i32::from(i.b as i16)),
                    Op::IfLeK => branch!(<= i32::from(i.b as i16)),
                    Op::Goto => jump!(i.x),
                    Op::Loop => {
                        if !tier::tick(method_of(frame).slot) || thread.is_poll_due() {
                            match slow!(thread.poll().map(|()| tier::count_loop(thread, frame, i.bci, i.a))) {
                                Some(Looped::Finished(Ok(bits))) => leave!(bits),
                                Some(Looped::Resumed) => {
                                    frame = thread.frame;
                                    if thread.exception.is_null() { jump!((*frame).pc) } else { break 'throw }
                                }
                                Some(Looped::Finished(Err(Thrown))) => {
                                    frame = abandon(thread, frame)?;
                                    break 'throw;
                                }
                                None => {}
                            }
                        }
                        next!()
                    }
                    Op::Switch => jump!(P::<Switch>::at(i.x).target(get!(i.a, i32))),
                    Op::Ret => jump!(decoded_of(frame).label(get!(i.a, u16)).expect("a return address is a label")),
                    Op::Return => leave!(registers.get(i.a)),
                    Op::Lock => {
                        slow!(calls::lock(thread, frame));
                        next!()
                    }
                    Op::Unlock => {
                        slow!(calls::unlock(thread, frame));
                        next!()
                    }
                    Op::Fence => {
                        fence(Ordering::Release);
                        next!()
                    }

                    Op::GetByte => next!(object!().get::<i8>(i.x)),
                    Op::GetChar => next!(object!().get::<u16>(i.x)),
                    Op::GetShort => next!(object!().get::<i16>(i.x)),
                    Op::Get32 => next!(object!().get::<u32>(i.x)),
                    Op::Get64 => next!(object!().get::<u64>(i.x)),
                    Op::Put8 => put!(object!().field(i.x), i8),
                    Op::Put16 => put!(object!().field(i.x), u16),
                    Op::Put32 => put!(object!().field(i.x), u32),
                    Op::Put64 => put!(object!().field(i.x), u64),
                    Op::PutRef => {
                        let object = object!();
                        thread.store(object, i.x, registers.object(i.d));
                        next!()
                    }
                    Op::GetStatic32 => next!((i.x as usize as *const u32).read()),
                    Op::GetStatic64 => next!((i.x as usize as *const u64).read()),
                    Op::PutStatic32 => put!(i.x as usize as *mut u32, u32),
                    Op::GetAny | Op::PutAny => {
                        slow!(link::access(thread, P::at(i.x), op == Op::PutAny, i, registers));
                        next!()
                    }

                    Op::LoadByte => next!(element!(i8).read()),
                    Op::LoadChar => next!(element!(u16).read()),
                    Op::LoadShort => next!(element!(i16).read()),
                    Op::Load32 => next!(element!(u32).read()),
                    Op::Load64 => next!(element!(u64).read()),
                    Op::Store8 => {
                        let place = element!(i8);
                        let is_boolean =
                            Class::of(registers.object(i.a)).component.unwrap_unchecked().kind == Kind::Boolean;
                        place.write(get!(i.d, i8) & if is_boolean { 1 } else { -1 });
                        next!()
                    }
                    Op::Store16 => put!(element!(u16), u16),
                    Op::Store32 => put!(element!(u32), u32),
                    Op::Store64 => put!(element!(u64), u64),
                    Op::StoreRef => {
                        let (array, index) = index!();
                        slow!(objects::store_element(thread, array, index, registers.object(i.d)));
                        next!()
                    }

                    Op::New => next!(slow!(objects::allocate_instance(thread, P::at(i.x))).0),
                    Op::NewArray => next!(slow!(objects::allocate_array(thread, P::at(i.x), get!(i.a, i32))).0),
                    Op::CheckCast => {
                        let object = registers.object(i.a);
                        if !object.is_null() && !Class::of(object).is_subtype_of(P::at(i.x)) {
                            fail!(exceptions::class_cast(thread, Class::of(object), P::at(i.x)))
                        }
                        next!()
                    }
                    Op::InstanceOf => {
                        let object = registers.object(i.a);
                        next!(u32::from(!object.is_null() && Class::of(object).is_subtype_of(P::at(i.x))))
                    }
                    Op::ArrayLength => next!(object!().length()),
                    Op::Throw => {
                        let exception = object!();
                        fail!(thread.throw(exception))
                    }
                    Op::MonitorEnter => {
                        let object = object!();
                        slow!(monitor::enter(thread, object));
                        next!()
                    }
                    Op::MonitorExit => {
                        let object = object!();
                        slow!(monitor::exit(thread, object));
                        next!()
                    }

                    Op::CallStatic => P::at(i.x),
                    Op::CallDirect => {
                        object!();
                        P::at(i.x)
                    }
                    Op::CallVirtual => *P::at(object!().class_word() + i.x),
                    Op::CallInterface => {
                        let (class, call) = (Class::of(object!()), P::<InterfaceCall>::at(i.x));
                        match class.select(&call.method) {
                            Some(slot)
                                if call.referenced == call.method.holder && call.method.index != Method::DIRECT =>
                            {
                                slot
                            }
                            Some(slot) if class.is_subtype_of(call.referenced) => slot,
                            _ => slow!(lookup::not_implemented(thread, class, call.referenced)),
                        }
                    }
                    Op::CallHandle => {
                        object!();
                        linked!(P::at(i.x))
                    }
                    Op::CallDynamic => linked!(P::at(i.x)),
                };

                (*frame).pc = pc as usize | instr::HAS_CALLED;
                let (list, entry) = (pc.add(1) as *mut u16, slot.entry.load(Ordering::Acquire));
                if entry != EntrySlot::INTERPRETED
                    && let shape = tier::CallShape(AtomicU16::from_ptr(list).load(Ordering::Relaxed))
                    && shape.fits()
                {
                    let argument = |at| registers.get(if at == 0 { i.a } else { list.add(at).read() });
                    let Ok(bits) = shape.call(thread, (slot, entry), i.b, argument) else { break 'throw };
                    registers.set(i.d, bits);
                    jump!(pc.add(2))
                }
                let callee = thread.stack.top as *mut Frame;
                pass_arguments(pc, registers, Registers(Frame::slots(callee)));
                if let Some(first) = calls::enter_directly(thread, slot, FrameKind::Interpreted) {
                    frame = callee;
                    jump!(first)
                }
                let Ok(entered) = calls::enter(thread, slot) else { break 'throw };
                match entered {
                    Entered::Returned(bits) => {
                        registers.set(i.d, bits);
                        jump!(pc.add(2))
                    }
                    Entered::Interpreted => {
                        frame = callee;
                        (*frame).kind = FrameKind::Interpreted;
                        jump!((*frame).pc)
                    }
                }
            }
            frame = unwind(thread, frame)?;
            pc = (*frame).pc as *const Instr;
        }
    }
}

/// Copies the arguments of the call at `pc`.
#[inline(always)]
fn pass_arguments(pc: *const Instr, from: Registers, to: Registers) {
    // SAFETY: a call has two instructions, and the second is a list of registers.
    let (call, listed) = unsafe { (&*pc, |at: u16| pc.add(1).cast::<u16>().add(at.into()).read()) };
    // Unused entries are zero, so copying a few too many is harmless, and quicker than counting. An appendix is already
    // in the slot after the last, which is kept.
    let after = to.get(call.b);
    to.set(0, from.get(call.a));
    (1..3).for_each(|at| to.set(at, from.get(listed(at))));
    if call.b > 3 {
        match usize::from(call.b) <= Instr::LISTED {
            true => (3..Instr::LISTED as u16).for_each(|at| to.set(at, from.get(listed(at)))),
            false => (3..call.b).for_each(|at| to.set(at, from.get(call.a + at))),
        }
    }
    to.set(call.b, after);
}

/// Pops frames until one handles the pending exception, and gives that one, at its handler.
#[cold]
fn unwind(thread: &mut Thread, mut frame: *mut Frame) -> Result<*mut Frame> {
    loop {
        // SAFETY: the frame is the thread's newest.
        let record = unsafe { &mut *frame };
        if let Some(handler) = exceptions::find_handler(thread, method_of(frame), super::bci_of(record)) {
            let decoded = decoded_of(frame);
            record.pc = decoded.label(handler).expect("a handler is a label") as usize;
            Registers(Frame::slots(frame)).set(decoded.stack_start, std::mem::take(&mut thread.exception).0.into());
            return Ok(frame);
        }
        frame = abandon(thread, frame)?;
    }
}

/// Pops the newest frame, which the pending exception leaves, and gives its caller if that is interpreted.
fn abandon(thread: &mut Thread, frame: *mut Frame) -> Result<*mut Frame> {
    let _ = calls::unlock(thread, frame);
    // SAFETY: the frame is the thread's newest.
    let record = unsafe { &*frame };
    calls::pop(thread, record);
    if record.kind == FrameKind::Outermost { Err(Thrown) } else { Ok(record.previous) }
}
