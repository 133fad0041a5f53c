//! What a program can learn of a stack: traces, callers, and why a reference was null.

pub mod backtrace;
pub mod null_pointer;
pub mod walker;

use std::ops::ControlFlow;

use crate::meta::{Class, Loader, Method, MethodFlags, P};
use crate::runtime::frames::{self, JavaFrame};
use crate::runtime::{Local, Result, objects, strings};
use crate::thread::Thread;
use crate::{class, fill, offset, reflect};

/// The line number of a native method, and of a method that has none.
const NATIVE_LINE: i32 = -2;
const UNKNOWN_LINE: i32 = -1;

/// Whether stack traces leave the method out.
#[inline]
pub fn is_hidden(method: &Method) -> bool {
    method.flags.contains(MethodFlags::HIDDEN) || method.holder.is_hidden() || method.polymorphic.is_some()
}

/// Whether the method only passes on a call made through reflection or a method handle.
pub fn is_relay(method: &Method) -> bool {
    let holder = method.holder;
    method.flags.contains(MethodFlags::LAMBDA_FORM)
        || method.polymorphic.is_some()
        || holder.loader == Loader::boot()
            && (holder.name == "java/lang/reflect/Method" && method.name == "invoke"
                || holder.ancestry().any(|class| class.name == "jdk/internal/reflect/MethodAccessorImpl"))
}

/// The class of the first method, below the newest `skipped`, that is no relay and that `wanted` accepts.
pub fn caller(thread: &Thread, mut skipped: usize, wanted: impl Fn(P<Class>) -> bool) -> Option<P<Class>> {
    frames::walk(thread, |JavaFrame { method, .. }| {
        if skipped > 0 {
            skipped -= 1;
        } else if !is_relay(&method) && wanted(method.holder) {
            return ControlFlow::Break(method.holder);
        }
        ControlFlow::Continue(())
    })
}

/// Makes the `StackTraceElement` `element` describe `frame`.
pub fn describe(thread: &mut Thread, element: Local, frame: JavaFrame) -> Result {
    let (method, class) = (frame.method, frame.method.holder);
    let line = if method.is_native() { NATIVE_LINE } else { method.line_at(frame.bci).map_or(UNKNOWN_LINE, i32::from) };
    element.write(offset!("java/lang/StackTraceElement", "lineNumber"), line);
    let mut intern = |text: Option<crate::meta::Sym>| {
        text.map_or(Ok(Local::NULL), |text| strings::intern_modified_utf8(thread, text.bytes()))
    };
    let (name, module, version) =
        (intern(Some(method.name))?, intern(class.module.name)?, intern(class.module.version())?);
    let loader = Local::from(class.loader.object).non_null();
    fill!(thread, element, "java/lang/StackTraceElement" {
        "declaringClassObject": class.mirror,
        "declaringClass": reflect::name_of(thread, class)?,
        "methodName": name,
        "moduleName": module,
        "moduleVersion": version,
        "fileName": reflect::text_of(thread, class, class.attribute("SourceFile"))?,
        "classLoaderName": loader.map_or(Local::NULL, |loader| thread.load(loader, offset!("java/lang/ClassLoader", "name"))),
    });
    Ok(())
}

/// A `StackTraceElement[]` that describes `frames`.
pub fn elements(thread: &mut Thread, frames: &[JavaFrame]) -> Result<Local> {
    let class = class!(thread, "java/lang/StackTraceElement")?;
    objects::collect_array(thread, class, frames, |thread, &frame| {
        let element = objects::new_instance(thread, class)?;
        describe(thread, element, frame).map(|()| element)
    })
}
