//! Throwing and catching from Rust.

use std::fmt;

use carafe_heap::Ref;

use super::{Local, Value, call_virtual, construct, fatal, strings};
use crate::meta::{Class, Loader, Method, P};
use crate::thread::{EXIT_ROOM, STACK_RESERVE, Thread};
use crate::{args, class, method, offset};

/// Says that the thread has a pending exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thrown;

/// The outcome of what may throw a Java exception.
pub type Result<T = ()> = std::result::Result<T, Thrown>;

/// Throws a new exception of a class of the bootstrap loader, and returns from the function:
/// `throw!(thread, "java/lang/InternalError", "bad index {index}")`. The message is optional.
#[macro_export]
macro_rules! throw {
    ($($argument:tt)+) => { return Err($crate::raise!($($argument)+)) };
}

/// As [`throw!`], but gives the [`Thrown`] and doesn't return.
#[macro_export]
macro_rules! raise {
    ($thread:expr, $class:expr) => { $crate::runtime::exceptions::raise($thread, $class, None) };
    ($thread:expr, $class:expr, $($message:tt)+) => {
        $crate::runtime::exceptions::raise($thread, $class, Some(format_args!($($message)+)))
    };
}

impl Thread {
    /// Makes `exception` pending.
    #[inline]
    pub fn throw(&mut self, exception: Ref) -> Thrown {
        self.exception = exception;
        Thrown
    }

    /// Takes the pending exception.
    pub fn catch(&mut self) -> Local {
        let exception = std::mem::take(&mut self.exception);
        self.local(exception)
    }

    /// Whether the pending exception is an instance of the bootstrap loader's class `name`.
    pub fn has_thrown(&self, name: &str) -> bool {
        !self.exception.is_null()
            && Class::of(self.exception).ancestry().any(|class| class.name == name && class.loader == Loader::boot())
    }
}

/// Makes an exception of the bootstrap loader's class `name`.
pub fn make(thread: &mut Thread, name: &str, message: Option<fmt::Arguments>) -> Result<Local> {
    if !crate::runtime::stage::can_throw() {
        fatal(format_args!("{name} while the VM was starting: {}", message.unwrap_or(format_args!(""))));
    }
    let class = class::load(thread, Loader::boot(), name.as_bytes())?;
    let constructor = |descriptor: &[u8]| class.declared_method(b"<init>", descriptor).expect("a usual constructor");
    match message {
        None => construct(thread, constructor(b"()V"), &[]),
        Some(message) => {
            let message = strings::new(thread, &message.to_string())?;
            construct(thread, constructor(b"(Ljava/lang/String;)V"), args![message])
        }
    }
}

/// Throws a new exception of the bootstrap loader's class `name`, or whatever making it throws.
#[cold]
#[inline(never)]
pub fn raise(thread: &mut Thread, name: &str, message: Option<fmt::Arguments>) -> Thrown {
    thread.exception = Ref::NULL;
    thread.scope(|thread| make(thread, name, message).map_or(Thrown, |exception| thread.throw(exception.get())))
}

/// Throws a new exception whose cause is the pending one.
#[cold]
pub fn wrap(thread: &mut Thread, name: &str, message: Option<fmt::Arguments>) -> Thrown {
    let cause = thread.catch();
    let Ok(exception) = make(thread, name, message) else { return Thrown };
    thread.store(exception.get(), offset!("java/lang/Throwable", "cause"), cause.get());
    thread.throw(exception.get())
}

/// The message that `exception` was made with.
pub fn message(exception: Ref) -> Option<String> {
    let message: Ref = exception.get(offset!("java/lang/Throwable", "detailMessage"));
    (!message.is_null()).then(|| strings::to_text(message))
}

/// Prints the pending exception's stack trace on `System.err`, or as much as can be printed, and clears it.
pub fn report(thread: &mut Thread) {
    let exception = thread.catch();
    let print = |thread: &mut Thread| -> Result<Value> {
        let method = method!(thread, "java/lang/Throwable", "printStackTrace", "()V")?;
        call_virtual(thread, method, args![exception])
    };
    if print(thread).is_err() {
        thread.exception = Ref::NULL;
        let cause = |&exception: &Ref| {
            let cause: Ref = exception.get(offset!("java/lang/Throwable", "cause"));
            (!cause.is_null() && cause != exception).then_some(cause)
        };
        for exception in std::iter::successors(Some(exception.get()), cause).take(16) {
            eprintln!("{}: {}", Class::of(exception), message(exception).unwrap_or_default());
        }
    }
}

/// The bytecode index of the handler in `method` for the pending exception, thrown at `bci`. If a handler's class can't
/// be resolved, that error takes the exception's place.
pub fn find_handler(thread: &mut Thread, method: P<Method>, bci: u16) -> Option<u16> {
    let mut handlers = method.code()?.handlers().filter(|handler| handler.covers(bci.into())).peekable();
    if handlers.peek().is_none() || crate::archive::is_abandoning() {
        return None;
    }
    thread.scope(|thread| {
        let mut exception = thread.catch();
        let found = handlers.find(|handler| {
            handler.catch_type == 0
                || match class::resolve::class(&mut *thread, method.holder, handler.catch_type) {
                    Ok(class) => exception.class().is_subtype_of(class),
                    Err(Thrown) => {
                        exception = thread.catch();
                        false
                    }
                }
        });
        thread.throw(exception.get());
        found.map(|handler| handler.handler)
    })
}

#[cold]
pub fn null_pointer(thread: &mut Thread) -> Thrown {
    raise!(thread, "java/lang/NullPointerException")
}

#[cold]
pub fn division_by_zero(thread: &mut Thread) -> Thrown {
    raise!(thread, "java/lang/ArithmeticException", "/ by zero")
}

#[cold]
pub fn index_out_of_bounds(thread: &mut Thread, index: i32, length: u32) -> Thrown {
    raise!(thread, "java/lang/ArrayIndexOutOfBoundsException", "Index {index} out of bounds for length {length}")
}

#[cold]
pub fn array_store(thread: &mut Thread, value: P<Class>) -> Thrown {
    raise!(thread, "java/lang/ArrayStoreException", "{value}")
}

#[cold]
pub fn class_cast(thread: &mut Thread, from: P<Class>, to: P<Class>) -> Thrown {
    let places = class::places::of_both(from, to);
    raise!(thread, "java/lang/ClassCastException", "class {from} cannot be cast to class {to} ({places})")
}

/// Throws `StackOverflowError`, using the reserve at the end of each stack to make it.
#[cold]
pub fn stack_overflow(thread: &mut Thread) -> Thrown {
    if std::mem::replace(&mut thread.in_reserve, true) {
        fatal(format_args!("the stack overflowed while a StackOverflowError was being made"));
    }
    thread.set_stack_limit(thread.stack_limit - STACK_RESERVE);
    let limit = thread.stack.limit;
    thread.stack.limit = thread.stack.top.clamp(limit, limit + EXIT_ROOM) + STACK_RESERVE;
    let thrown = raise!(thread, "java/lang/StackOverflowError");
    thread.set_stack_limit(thread.stack_limit + STACK_RESERVE);
    thread.stack.limit = limit;
    thread.in_reserve = false;
    thrown
}

/// Throws `StackOverflowError` if the native stack is used up.
#[inline]
pub fn check_stack(thread: &mut Thread) -> Result {
    if has_stack(thread) { Ok(()) } else { Err(stack_overflow(thread)) }
}

/// Whether the native stack has not been used up.
#[inline]
pub fn has_stack(thread: &Thread) -> bool {
    let here = 0_u8;
    &raw const here as usize >= thread.stack_limit
}
