//! The VM's part of the foreign function API. The library assigns each value its register or stack slot, and this moves
//! the values there.

use std::iter::repeat_n;

use carafe_classfile::Kind;
use carafe_heap::Ref;
use cranelift_codegen::ir::{AbiParam, ArgumentPurpose, InstBuilder, StackSlotData, StackSlotKind, types};
use cranelift_jit::JITModule;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::arch::{self, FLOAT_ARGUMENTS, Registers};
use super::{Global, invocation, outgoing, primitive};
use crate::meta::{Method, P};
use crate::natives::Native;
use crate::natives::system::nothing;
use crate::runtime::{self, Local, Result, exceptions, frames, objects};
use crate::thread::Thread;
use crate::{interp, natives, offset};

pub const NATIVES: &[Native] = natives! {
    "jdk/internal/vm/ForeignLinkerSupport" {
        Pure "isSupported0" => |_: &mut Thread| true,
    }
    "jdk/internal/foreign/abi/NativeEntryPoint" {
        Pure "registerNatives" => nothing,
        Effect "makeDowncallStub" => make_downcall,
        Effect "freeDowncallStub0" => free_downcall,
    }
    "jdk/internal/foreign/abi/UpcallLinker" {
        Pure "registerNatives" => nothing,
        Effect "makeUpcallStub" => make_upcall,
    }
    "jdk/internal/foreign/abi/UpcallStubs" {
        Pure "registerNatives" => nothing,
        Effect "freeUpcallStub0" => free_upcall,
    }
};

/// A `VMStorage`.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// The integer register with this number.
    Integer(usize),
    Float(usize),
    /// This word of the stack arguments.
    Stack(usize),
    Function,
    /// The address at which results go if there are several.
    Results,
    /// The address at which `errno` goes.
    Errno,
    /// The place of the value before, which is the heap object that this is an offset in.
    Offset,
}

impl Place {
    fn all(storages: Ref) -> Vec<Place> {
        objects::elements::<Ref>(storages).iter().map(|&storage| Place::of(storage)).collect()
    }

    fn of(storage: Ref) -> Place {
        if storage.is_null() {
            return Place::Offset;
        }
        let index = storage.get::<u32>(offset!("jdk/internal/foreign/abi/VMStorage", "indexOrOffset")) as usize;
        match storage.get::<u8>(offset!("jdk/internal/foreign/abi/VMStorage", "type")) {
            0 => Place::Integer(index),
            1 => Place::Float(index),
            arch::STACK_STORAGE => Place::Stack(index / 8),
            _ => [Place::Function, Place::Results, Place::Errno][index],
        }
    }

    fn register(self, registers: &mut Registers) -> &mut u64 {
        match self {
            Place::Integer(number) => &mut registers.integers[number],
            Place::Float(number) => &mut registers.floats[number],
            _ => unreachable!("a result is in a register"),
        }
    }
}

/// Each of several results, with the word that it has in their buffer. A vector register takes two.
fn buffered(results: &[Place]) -> impl Iterator<Item = (Place, usize)> {
    results.iter().scan(0, |next, &place| {
        Some((place, std::mem::replace(next, *next + if matches!(place, Place::Float(_)) { 2 } else { 1 })))
    })
}

/// What a `NativeEntryPoint` holds the address of.
#[repr(C)]
struct Downcall {
    /// Whether the function's address comes first, and the other arguments and the result lie where C would have their
    /// types. A wrapper reads this.
    is_plain: bool,
    arguments: Vec<Place>,
    results: Vec<Place>,
    stack_words: usize,
    /// Unless it does, nothing collects during the call, so it may be given addresses in the heap.
    leaves_vm: bool,
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn make_downcall(
    _: &mut Thread,
    _type: Ref,
    _abi: Ref,
    arguments: Ref,
    results: Ref,
    _buffered: bool,
    _captured: i32,
    leaves_vm: bool,
) -> usize {
    let arguments = Place::all(arguments);
    let ends = arguments.iter().map(|place| if let Place::Stack(word) = place { word + 1 } else { 0 });
    let stack_words = ends.max().unwrap_or(0).next_multiple_of(2);
    let results = Place::all(results);
    let mut integers = arch::ARGUMENT_REGISTERS.into_iter().map(Place::Integer);
    let mut floats = (0..FLOAT_ARGUMENTS).map(Place::Float);
    let is_next =
        |&place: &Place| Some(place) == if let Place::Float(_) = place { floats.next() } else { integers.next() };
    let is_plain = results.len() <= 1 && arguments[0] == Place::Function && arguments[1..].iter().all(is_next);
    Box::into_raw(Box::new(Downcall { is_plain, arguments, results, stack_words, leaves_vm })) as usize
}

/// Where a `NativeEntryPoint` has the address of its [`Downcall`].
pub(super) fn downcall_offset() -> u32 {
    offset!("jdk/internal/foreign/abi/NativeEntryPoint", "downcallStubAddress")
}

fn free_downcall(_: &mut Thread, downcall: usize) -> bool {
    // SAFETY: the address came from `make_downcall`, and its entry point is unreachable.
    drop(unsafe { Box::from_raw(downcall as *mut Downcall) });
    true
}

/// `MethodHandle.linkToNative`, whose instance for this descriptor is `method`. Its last argument is the entry point.
pub(crate) fn link_to_native(thread: &mut Thread, method: P<Method>, slots: *const u64) -> Result<u64> {
    // SAFETY: the frame holds the arguments, and the entry point among them keeps the downcall alive.
    let slot = |index: usize| unsafe { slots.add(index).read() };
    let entry_point = Ref(slot(usize::from(method.argument_slots) - 1) as u32);
    let address: usize = entry_point.get(downcall_offset());
    // SAFETY: as above.
    let downcall = unsafe { &*(address as *const Downcall) };

    let mut registers = Registers::default();
    let mut stack: SmallVec<u64, 8> = repeat_n(0, downcall.stack_words).collect();
    let (mut function, mut results, mut errno, mut previous) = (0, 0, 0, Place::Offset);
    for ((kind, index), &place) in frames::argument_slots(method).zip(&downcall.arguments) {
        previous = if matches!(place, Place::Offset) { previous } else { place };
        *match previous {
            Place::Stack(word) => &mut stack[word],
            Place::Function => &mut function,
            Place::Results => &mut results,
            Place::Errno => &mut errno,
            register => register.register(&mut registers),
        } += match kind {
            Kind::Reference => Ref(slot(index) as u32).address() as u64,
            Kind::Int => slot(index) as i32 as u64,
            _ => slot(index),
        };
    }
    // SAFETY: the program vouches for the function and its signature, and the library for the two buffers.
    let mut call = || unsafe {
        arch::call_with(&mut registers, function as usize, stack.as_ptr(), stack.len());
        if errno != 0 {
            (errno as *mut i32).write_unaligned(*libc::__errno_location());
        }
    };
    if downcall.leaves_vm {
        super::references::with_frame(thread, |thread| thread.blocking(call))
    } else {
        call()
    }
    if !thread.exception.is_null() {
        return Err(runtime::Thrown);
    } else if let [only] = downcall.results[..] {
        return Ok(primitive(method.result, *only.register(&mut registers)).bits());
    }
    for (place, word) in buffered(&downcall.results) {
        // SAFETY: the library's buffer has room for every result.
        unsafe { (results as *mut u64).add(word).write_unaligned(*place.register(&mut registers)) };
    }
    Ok(0)
}

/// What an upcall stub passes to [`receive`].
struct Upcall {
    /// A method handle whose parameters are all primitive.
    target: Global,
    arguments: Vec<Place>,
    results: Vec<Place>,
}

struct Stub {
    module: JITModule,
    _upcall: Box<Upcall>,
}

// SAFETY: a module is used only under the lock of `STUBS`, and an upcall is only read.
unsafe impl Send for Stub {}

static STUBS: Mutex<FxHashMap<usize, Stub>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

fn make_upcall(_: &mut Thread, target: Ref, _abi: Ref, places: Ref) -> usize {
    let upcall = Box::new(Upcall {
        target: Global::new(target),
        arguments: Place::all(places.get(offset!("jdk/internal/foreign/abi/UpcallLinker$CallRegs", "argRegs"))),
        results: Place::all(places.get(offset!("jdk/internal/foreign/abi/UpcallLinker$CallRegs", "retRegs"))),
    });
    let mut module = outgoing::new_module();
    let address = compile_stub(&mut module, &upcall);
    STUBS.lock().insert(address, Stub { module, _upcall: upcall });
    address
}

fn free_upcall(_: &mut Thread, address: usize) -> bool {
    // SAFETY: the program has closed the stub's arena, and so promises not to call it.
    STUBS.lock().remove(&address).map(|stub| unsafe { stub.module.free_memory() }).is_some()
}

/// A C function that saves every argument register, calls [`receive`], and returns every result register.
fn compile_stub(module: &mut JITModule, upcall: &Upcall) -> usize {
    let integer = |&number: &usize| (types::I64, (std::mem::offset_of!(Registers, integers) + number * 8) as i32);
    let float = |number: usize| (types::F64, (std::mem::offset_of!(Registers, floats) + number * 8) as i32);
    let mut saved: Vec<_> =
        arch::ARGUMENT_REGISTERS.iter().map(integer).chain((0..FLOAT_ARGUMENTS).map(float)).collect();
    let mut restored: Vec<_> =
        arch::RESULT_REGISTERS.iter().map(integer).chain((0..arch::FLOAT_RESULTS).map(float)).collect();
    let is_used =
        |&number: &usize| upcall.arguments.iter().any(|&place| matches!(place, Place::Integer(own) if own == number));
    let indirect = arch::INDIRECT_RESULT_REGISTER.filter(is_used);
    restored.retain(|_| indirect.is_none());

    let results: Vec<_> = restored.iter().map(|&(kind, _)| kind).collect();
    let mut signature = outgoing::signature(module, saved.iter().map(|&(kind, _)| kind), &results);
    if let Some(number) = indirect {
        signature.params.push(AbiParam::special(types::I64, ArgumentPurpose::StructReturn));
        saved.push(integer(&number));
    }
    let callee = outgoing::signature(module, [types::I64; 3], &[]);
    outgoing::compile(module, signature, |builder, parameters| {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, size_of::<Registers>() as u32, 3);
        let slot = builder.create_sized_stack_slot(slot);
        let registers = builder.ins().stack_addr(types::I64, slot, 0);
        let flags = cranelift_codegen::ir::MemFlagsData::trusted();
        for (&value, &(_, offset)) in parameters.iter().zip(&saved) {
            builder.ins().store(flags, value, registers, offset);
        }
        let frame = builder.ins().get_frame_pointer(types::I64);
        let upcall = builder.ins().iconst(types::I64, std::ptr::from_ref(upcall) as i64);
        let function = builder.ins().iconst(types::I64, receive as *const () as i64);
        let callee = builder.import_signature(callee);
        builder.ins().call_indirect(callee, function, &[upcall, registers, frame]);
        let results: Vec<_> =
            restored.iter().map(|&(kind, offset)| builder.ins().load(kind, flags, registers, offset)).collect();
        builder.ins().return_(&results);
    })
}

/// Runs an upcall. The stack arguments follow the two words of the stub's `frame` record.
unsafe extern "C" fn receive(upcall: &Upcall, registers: &mut Registers, frame: *const u64) {
    let thread = invocation::attach_until_exit();
    thread.enter_vm();
    let mut buffer = [0_u64; 8];
    let outcome = thread.scope(|thread| {
        let earlier = thread.catch();
        let handle = upcall.target.handle().get();
        let method = crate::invoke::handle_target(handle);
        let arguments = upcall.arguments.iter().zip(&method.arguments[1..]).map(|(&place, &kind)| match place {
            // SAFETY: the caller put an argument there.
            Place::Stack(word) => primitive(kind, unsafe { frame.add(2 + word).read() }).bits(),
            Place::Results => buffer.as_mut_ptr() as u64,
            register => primitive(kind, *register.register(registers)).bits(),
        });
        let bits = interp::call(thread, method.slot, std::iter::once(handle.0.into()).chain(arguments))?;
        thread.exception = Local::get(earlier);
        Result::Ok(if method.result.on_stack() == Kind::Int { bits as i32 as u64 } else { bits })
    });
    match (outcome, &upcall.results[..]) {
        (Ok(bits), [only]) => *only.register(registers) = bits,
        (Ok(_), results) => buffered(results).for_each(|(place, word)| *place.register(registers) = buffer[word]),
        (Err(_), _) => {
            exceptions::report(thread);
            runtime::fatal(format_args!("an upcall threw an exception"))
        }
    }
    thread.leave_vm();
}
