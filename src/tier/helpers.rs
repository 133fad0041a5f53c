//! The functions that compiled code calls when it may collect or throw, and the table through which it finds them.

use carafe_heap::Ref;
use carafe_jit::runtime::{Helper, Library, Routine};
use smallvec::SmallVec;

use super::walk::{Activations, serve};
use super::{calls, exits, library, policy, routines};
use crate::meta::{Class, EntrySlot, P};
use crate::runtime::{Result, Thrown, exceptions, objects};
use crate::thread::{Thread, monitor, sessions};
use crate::{class, raise};

/// The address of a helper or a routine.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Function(pub *const ());

// SAFETY: it points at code.
unsafe impl Sync for Function {}

const COUNT: usize = Library::FIRST + library::COUNT;

pub static FUNCTIONS: [Function; COUNT] = {
    let (mut table, mut index) = ([Function(std::ptr::null()); COUNT], 0);
    while index < COUNT {
        table[index] = match (index.checked_sub(Helper::ALL.len()), index.checked_sub(Library::FIRST)) {
            (None, _) => helper(Helper::ALL[index]),
            (Some(routine), None) => routines::address(Routine::ALL[routine]),
            (_, Some(number)) => library::by_number(number).function,
        };
        index += 1;
    }
    table
};

fn object(bits: u64) -> Ref {
    Ref::from_address(bits as usize)
}

fn class(bits: u64) -> P<Class> {
    P::at(bits as u32)
}

fn made(outcome: Result<Ref>) -> Result<u64> {
    outcome.map(|object| object.address() as u64)
}

const fn helper(helper: Helper) -> Function {
    macro_rules! served {
        (|$thread:ident, $fp:pat_param, $a:pat_param, $b:pat_param| $work:expr) => {{
            extern "C" fn function(thread: &mut Thread, fp: usize, $a: u64, $b: u64) -> u64 {
                let $fp = fp;
                serve(thread, fp, |$thread| $work)
            }
            Function(function as *const ())
        }};
    }
    match helper {
        Helper::Interpret => served!(|thread, _, slot, _| {
            let slot = P::<EntrySlot>::at(slot as u32);
            policy::count_native_call(slot);
            calls::call_from_compiled(thread, slot)
        }),
        Helper::Enter => served!(|thread, _, slot, _| calls::call_from_compiled(thread, P::at(slot as u32))),
        Helper::Deoptimize => served!(|thread, fp, _, _| exits::deoptimize(thread, &caller(fp))),
        Helper::LeaveLoop => served!(|thread, fp, _, _| exits::leave_loop(thread, &caller(fp)).map(|()| 0)),
        Helper::Throw => served!(|thread, _, exception, _| Err(thread.throw(object(exception)))),
        Helper::Unwind => served!(|_thread, _, _, _| Err(Thrown)),
        Helper::ThrowNull => served!(|thread, _, _, _| Err(exceptions::null_pointer(thread))),
        Helper::ThrowIndex => {
            served!(|thread, _, index, length| Err(exceptions::index_out_of_bounds(
                thread,
                index as i32,
                length as u32
            )))
        }
        Helper::ThrowCast => {
            served!(|thread, _, value, to| Err(exceptions::class_cast(thread, Class::of(object(value)), class(to))))
        }
        Helper::ThrowStore => {
            served!(|thread, _, _, value| Err(exceptions::array_store(thread, Class::of(object(value)))))
        }
        Helper::ThrowDivide => served!(|thread, _, _, _| Err(exceptions::division_by_zero(thread))),
        Helper::ThrowIncompatible => served!(|thread, _, receiver, interface| {
            let (receiver, interface) = (Class::of(object(receiver)), class(interface));
            let error = "java/lang/IncompatibleClassChangeError";
            Err(raise!(thread, error, "Class {receiver} does not implement the requested interface {interface}"))
        }),
        Helper::New => {
            served!(|thread, _, of, _| made(thread.scope(|thread| objects::allocate_instance(thread, class(of)))))
        }
        Helper::NewArray => {
            served!(|thread, _, of, length| made(objects::allocate_array(thread, class(of), length as i32)))
        }
        Helper::NewMultiArray => served!(|thread, _, of, dimensions| {
            let lengths: SmallVec<i32, 4> =
                thread.arguments[..dimensions as u8 as usize].iter().map(|&n| n as i32).collect();
            made(thread.scope(|thread| objects::new_multi_array(thread, class(of), &lengths)))
        }),
        Helper::Initialize => {
            served!(|thread, _, of, _| thread.scope(|thread| class::initialize(thread, class(of))).map(|()| 0))
        }
        Helper::Establish => served!(|thread, _, premise, _| {
            thread.scope(|thread| P::<crate::archive::Premise>::at(premise as u32).establish(thread)).map(u64::from)
        }),
        Helper::Poll => served!(|thread, _, _, _| sessions::poll(thread).map(u64::from)),
        Helper::Tick => {
            served!(|thread, fp, _, _| thread.poll().map(|()| policy::count_compiled_loop(thread, &caller(fp)).into()))
        }
        Helper::Lock => served!(|thread, _, locked, _| monitor::enter(thread, object(locked)).map(|()| 0)),
        Helper::Unlock => served!(|thread, _, locked, _| monitor::exit(thread, object(locked)).map(|()| 0)),
    }
}

fn caller(fp: usize) -> super::walk::Activation {
    Activations::above(fp).next().expect("compiled code has called the stub")
}
