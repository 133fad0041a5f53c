//! The first execution of an instruction that has a symbolic operand.

use std::sync::atomic::{AtomicU16, AtomicU32, Ordering};

use carafe_classfile::Kind;
use carafe_classfile::bytecode::{self, Instruction};
use carafe_classfile::flow::Pool as _;
use carafe_heap::Ref;
use smallvec::SmallVec;

use super::instr::{Instr, InterfaceCall, Op};
use crate::class::resolve::{self, Target};
use crate::meta::{Class, ClassFlags, EntrySlot, Field, Method, P, Space};
use crate::runtime::{Result, exceptions, objects};
use crate::thread::Thread;
use crate::{archive, class, invoke, tier};

/// What the loop does after [`link`].
pub enum Next {
    /// Runs the instruction again, which has been rewritten.
    Retry,
    /// Goes on to the next, as this one has been carried out.
    Done,
    /// Makes the call with this callee.
    Call(P<EntrySlot>),
    /// Makes the call through this link.
    CallLinked(P<crate::meta::Link>),
}

/// The registers of a frame.
#[derive(Clone, Copy)]
pub struct Registers(pub *mut u64);

impl Registers {
    #[inline(always)]
    pub fn get(self, register: u16) -> u64 {
        // SAFETY: the decoder names only registers of the frame.
        unsafe { self.0.add(register.into()).read() }
    }

    #[inline(always)]
    pub fn set(self, register: u16, bits: u64) {
        // SAFETY: as above.
        unsafe { self.0.add(register.into()).write(bits) }
    }

    #[inline(always)]
    pub fn object(self, register: u16) -> Ref {
        Ref(self.get(register) as u32)
    }
}

/// Other threads may be running the instruction, and read `x` only once they have seen the new `op`.
fn rewrite(instr: &Instr, op: Op, x: u32) -> Next {
    let instr = P::to(instr).as_ptr();
    // SAFETY: instructions lie in writable memory, and these two fields are read atomically.
    unsafe {
        AtomicU32::from_ptr(&raw mut (*instr).x).store(x, Ordering::Relaxed);
        AtomicU16::from_ptr((&raw mut (*instr).op).cast()).store(op as u16, Ordering::Release);
    }
    Next::Retry
}

/// Lets the call `instr` go straight to compiled code. Whichever method it selects has the shape of the resolved one.
fn note_shape(instr: &Instr, target: Target) -> Target {
    if let Target::Static(method)
    | Target::Direct(method)
    | Target::Virtual(method)
    | Target::Interface { method, .. } = target
    {
        // SAFETY: a call's second instruction is writable, and its first word is read atomically.
        let word = unsafe { AtomicU16::from_ptr(P::to(instr).as_ptr().add(1).cast()) };
        word.store(tier::CallShape::of(&method).0, Ordering::Relaxed);
    }
    target
}

/// Resolves the operand of `instr`. An instruction is rewritten only once it has nothing left to check, so one that
/// needs a class that is still being initialised comes here each time.
pub fn link(thread: &mut Thread, method: P<Method>, instr: &Instr, registers: Registers) -> Result<Next> {
    use Instruction::*;
    let holder = method.holder;
    let code = method.code().expect("an interpreted method has bytecode").bytes;
    let (instruction, _) = bytecode::decode(code, instr.bci.into()).expect("the method has been decoded");
    let done = |bits: u64| {
        registers.set(instr.d, bits);
        Next::Done
    };
    Ok(match instruction {
        Ldc(index) | Ldc2(index) => {
            let root = resolve::constant(&mut *thread, holder, index)?;
            match holder.pool.constant_kind(index) {
                Some(Kind::Reference) if archive::is_assembling() => {
                    archive::observe_link(thread, holder, index)?;
                    done(root.get().0.into())
                }
                Some(Kind::Reference) => rewrite(instr, Op::GetStatic32, root.address()),
                _ => {
                    done(crate::reflect::boxes::unboxed(root.get()).expect("the library boxes a primitive constant").1)
                }
            }
        }
        GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index) => {
            let (is_static, writes) =
                (matches!(instruction, GetStatic(_) | PutStatic(_)), matches!(instruction, PutStatic(_) | PutField(_)));
            let field = resolve::field_use(&mut *thread, method, index, is_static, writes)?;
            if is_static {
                class::initialize(thread, field.holder)?;
            }
            if !archive::is_assembling() && (!is_static || field.holder.is_initialized()) {
                let (op, x) = field_op(field, writes);
                return Ok(rewrite(instr, op, x));
            }
            access(thread, field, writes, instr, registers)?
        }
        Invoke(kind, index) => match note_shape(instr, resolve::call(&mut *thread, holder, kind, index)?) {
            Target::Static(callee) => {
                class::initialize(thread, callee.holder)?;
                match callee.holder.is_initialized() {
                    true => rewrite(instr, Op::CallStatic, callee.slot.address()),
                    false => Next::Call(callee.slot),
                }
            }
            Target::Direct(callee) => rewrite(instr, Op::CallDirect, callee.slot.address()),
            Target::Virtual(callee) => {
                rewrite(instr, Op::CallVirtual, Class::VTABLE_OFFSET as u32 + u32::from(callee.index) * 4)
            }
            Target::Interface { method, referenced } => rewrite(
                instr,
                Op::CallInterface,
                holder.arena().put(Space::Scratch, InterfaceCall { method, referenced }).address(),
            ),
            Target::Linked(link) => rewrite(instr, Op::CallHandle, link.address()),
        },
        InvokeDynamic(index) => {
            let link = invoke::link_call_site(thread, method, instr.bci, index)?;
            if archive::is_assembling() {
                archive::observe_link(thread, holder, index)?;
                Next::CallLinked(link)
            } else {
                rewrite(instr, Op::CallDynamic, link.address())
            }
        }
        New(index) => {
            let class = resolve::class(&mut *thread, holder, index)?;
            let object = objects::new_instance(thread, class)?;
            if class.is_initialized() && !class.flags.contains(ClassFlags::FINALIZABLE) {
                rewrite(instr, Op::New, class.address());
            }
            done(object.get().0.into())
        }
        NewArray(kind) => rewrite(instr, Op::NewArray, class::array_of(thread, Class::primitive(kind))?.address()),
        NewReferenceArray(index) => {
            let component = resolve::class(&mut *thread, holder, index)?;
            rewrite(instr, Op::NewArray, class::array_of(thread, component)?.address())
        }
        NewMultiArray(index, count) => {
            let class = resolve::class(&mut *thread, holder, index)?;
            let lengths: SmallVec<i32, 4> =
                (0..count.into()).map(|at: u16| registers.get(instr.a + at) as i32).collect();
            done(objects::new_multi_array(thread, class, &lengths)?.0.into())
        }
        // Null passes without resolving the class.
        CheckCast(_) if registers.object(instr.a).is_null() => Next::Done,
        InstanceOf(_) if registers.object(instr.a).is_null() => done(0),
        CheckCast(index) => rewrite(instr, Op::CheckCast, resolve::class(thread, holder, index)?.address()),
        InstanceOf(index) => rewrite(instr, Op::InstanceOf, resolve::class(thread, holder, index)?.address()),
        other => unreachable!("{other:?} has no symbolic operand"),
    })
}

fn field_op(field: P<Field>, writes: bool) -> (Op, u32) {
    let op = match (field.is_static(), writes, field.kind, field.kind.bytes()) {
        // On x86-64 every load is ordered enough for a volatile field.
        _ if field.is_volatile() && (writes || cfg!(not(target_arch = "x86_64"))) => None,
        (true, false, _, 4) => Some(Op::GetStatic32),
        (true, false, _, 8) => Some(Op::GetStatic64),
        (true, true, _, 4) => Some(Op::PutStatic32),
        (true, ..) | (_, true, Kind::Boolean, _) => None,
        (_, false, Kind::Char, _) => Some(Op::GetChar),
        (_, false, _, size) => Some([Op::GetByte, Op::GetShort, Op::Get32, Op::Get64][size.ilog2() as usize]),
        (_, true, Kind::Reference, _) => Some(Op::PutRef),
        (_, true, _, size) => Some([Op::Put8, Op::Put16, Op::Put32, Op::Put64][size.ilog2() as usize]),
    };
    op.map_or((if writes { Op::PutAny } else { Op::GetAny }, field.address()), |op| (op, field.offset))
}

/// Carries out an instruction that reads or writes `field`.
#[inline]
pub fn access(thread: &mut Thread, field: P<Field>, writes: bool, instr: &Instr, registers: Registers) -> Result<Next> {
    let object = if field.is_static() { Ref::NULL } else { registers.object(instr.a) };
    if object.is_null() && !field.is_static() {
        return Err(exceptions::null_pointer(thread));
    }
    if archive::is_assembling() {
        archive::observe_field(thread, object, field, writes)?;
    }
    match writes {
        true => objects::write_field(thread, object, &field, registers.get(instr.d)),
        false => registers.set(instr.d, objects::read_field(object, &field)),
    }
    Ok(Next::Done)
}

/// Shows the recorder the iteration that `instr` is about to begin, or its array access if that will succeed.
pub fn observe(thread: &mut Thread, instr: &Instr, registers: Registers) -> Result {
    if instr.op == Op::Loop {
        return archive::observe_step(thread);
    }
    let (array, index) = (registers.object(instr.a), registers.get(instr.b) as u32);
    let writes = matches!(instr.op, Op::Store8 | Op::Store16 | Op::Store32 | Op::Store64 | Op::StoreRef);
    if array.is_null() || index >= array.length() {
        Ok(())
    } else {
        archive::observe_elements(thread, array, index..index + 1, writes)
    }
}
