//! Stack traces, stack walks and callers.

use carafe_heap::Ref;

use super::Native;
use crate::meta::{Class, P};
use crate::runtime::{Local, Result, objects, strings};
use crate::thread::Thread;
use crate::trace::{self, backtrace, null_pointer, walker};
use crate::vm::vm;
use crate::{natives, offset, throw};

pub const NATIVES: &[Native] = natives! {
    "java/lang/Throwable" {
        Effect "fillInStackTrace" => |thread: &mut Thread, this: Local| backtrace::fill(thread, this).map(|()| this),
    }
    "java/lang/NullPointerException" {
        Effect "getExtendedNPEMessage" => explain,
    }
    "java/lang/StackTraceElement" {
        Effect "initStackTraceElements" => describe_all,
        Effect "initStackTraceElement" => |thread: &mut Thread, element: Local, info: Ref| {
            trace::describe(thread, element, walker::frame_of(info))
        },
    }
    "java/lang/StackStreamFactory" {
        Pure "checkStackWalkModes" => |_: &mut Thread| true,
    }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        Effect "callStackWalk" => walker::start,
        Effect "fetchStackFrames" => walker::resume,
        Effect "setContinuation" => |thread: &mut Thread| -> Result {
            throw!(thread, "java/lang/UnsupportedOperationException", "walking another continuation")
        },
    }
    "java/lang/StackFrameInfo" {
        Effect "expandStackFrameInfo" => walker::expand,
        Effect "declaringClass()Ljava/lang/Class;" => |_: &mut Thread, info: Ref| {
            info.get::<Ref>(offset!("java/lang/ClassFrameInfo", "classOrMemberName"))
        },
    }
    "jdk/internal/reflect/Reflection" {
        // Below this native's frame is that of the method whose caller is wanted.
        Pure "getCallerClass" => |thread: &mut Thread| trace::caller(thread, 2, |_| true),
    }
    "jdk/internal/misc/VM" {
        Effect "latestUserDefinedLoader0" => |thread: &mut Thread| {
            trace::caller(thread, 0, |class: P<Class>| !class.loader.is_privileged()).map(|class| class.loader.object)
        },
    }
};

fn explain(thread: &mut Thread, exception: Ref) -> Result<Local> {
    let origin = backtrace::origin(exception)
        .filter(|_| vm().options.switch("ShowCodeDetailsInExceptionMessages") != Some(false));
    origin.and_then(null_pointer::message).map_or(Ok(Local::NULL), |message| strings::new(thread, &message))
}

fn describe_all(thread: &mut Thread, elements: Local, backtrace: Local) -> Result {
    let frames = backtrace::frames(backtrace.get()).into_iter().take(elements.get().length() as usize);
    frames.enumerate().try_for_each(|(index, frame)| {
        thread.scope(|thread| {
            let element = thread.load(elements, objects::element_offset(index));
            trace::describe(thread, element, frame)
        })
    })
}
