//! `StackWalker`: Java asks for frames in batches, from within a callback that keeps them on the stack.

use std::ops::ControlFlow;

use carafe_heap::Ref;

use crate::meta::{Loader, Method, P};
use crate::runtime::frames::{self, Frame, JavaFrame};
use crate::runtime::{Local, Result, call, objects, strings};
use crate::thread::Thread;
use crate::{args, fill, invoke, method, offset, throw};

const CLASS_INFO_ONLY: i32 = 0x2;
const SHOW_HIDDEN_FRAMES: i32 = 0x20;
const FILL_LIVE_STACK_FRAMES: i32 = 0x100;

/// The bits of `ClassFrameInfo.flags` that describe the method.
const METHOD_FLAGS: i32 = 0x00ff_ffff;

/// A walk in progress. Java holds its address, which it calls the anchor.
struct Walk {
    newest: *mut Frame,
    mode: i32,
    /// The newest frames. Most walks end early, so the rest are found only when they are asked for.
    found: Vec<JavaFrame>,
    complete: bool,
    next: usize,
}

fn belongs_to_walker(method: &Method) -> bool {
    let walks = |name: crate::meta::Sym| name == "java/lang/StackStreamFactory$AbstractStackWalker";
    method.holder.loader == Loader::boot()
        && (method.holder.name == "java/lang/StackWalker"
            || method.holder.ancestry().take(2).any(|class| walks(class.name)))
}

impl Walk {
    fn find(&mut self, count: usize) {
        self.found.clear();
        let mut started = false;
        let outcome = frames::walk_from(self.newest, &mut |frame| {
            started = started || !belongs_to_walker(&frame.method);
            if started && (self.mode & SHOW_HIDDEN_FRAMES != 0 || !super::is_hidden(&frame.method)) {
                self.found.push(frame);
            }
            if self.found.len() == count { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        self.complete = outcome.is_continue();
    }

    /// Describes the next frames in `buffer[start..end]`, and says how many there were.
    fn fill(&mut self, thread: &mut Thread, buffer: Ref, start: i32, end: i32) -> i32 {
        let infos: &[Ref] = objects::elements(buffer).get(start as usize..end as usize).unwrap_or_default();
        if !self.complete && self.found.len() < self.next + infos.len() {
            self.find(4 * self.next + infos.len());
        }
        let batch = infos.iter().zip(&self.found[self.next..]);
        let count = batch.len();
        for (&info, &JavaFrame { method, bci }) in batch {
            let flags = offset!("java/lang/ClassFrameInfo", "flags");
            info.set(flags, info.get::<i32>(flags) & !METHOD_FLAGS | invoke::method_flags(&method));
            thread.store(info, offset!("java/lang/ClassFrameInfo", "classOrMemberName"), method.holder.mirror.get());
            if self.mode & CLASS_INFO_ONLY == 0 {
                info.set(offset!("java/lang/StackFrameInfo", "vmtarget"), method.address());
                info.set(offset!("java/lang/StackFrameInfo", "bci"), i32::from(bci));
            }
        }
        self.next += count;
        count as i32
    }
}

/// `AbstractStackWalker.callStackWalk`.
#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
pub fn start(
    thread: &mut Thread,
    walker: Local,
    mode: i32,
    skipped: i32,
    _scope: Local,
    continuation: Local,
    end: i32,
    start: i32,
    buffer: Local,
) -> Result<Local> {
    if mode & FILL_LIVE_STACK_FRAMES != 0 {
        throw!(thread, "java/lang/UnsupportedOperationException", "walking live frames");
    }
    let mut walk = Walk { newest: thread.frame, mode, found: Vec::new(), complete: false, next: 0 };
    if !continuation.is_null() {
        // A suspended stack may be frozen between batches, so its frames are all found now.
        walk.complete = true;
        crate::thread::continuation::inspect(continuation.get(), |suspended| {
            walk.newest = suspended.frame;
            walk.find(usize::MAX);
        });
    }
    let count = walk.fill(thread, buffer.get(), start, end);
    let consume = method!(
        thread,
        "java/lang/StackStreamFactory$AbstractStackWalker",
        "doStackWalk",
        "(JIIII)Ljava/lang/Object;"
    )?;
    Ok(call(thread, consume, args![walker, &raw mut walk as i64, skipped, count, start, start + count])?.object())
}

/// `AbstractStackWalker.fetchStackFrames`.
#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
pub fn resume(
    thread: &mut Thread,
    _: Ref,
    _mode: i32,
    anchor: usize,
    _last: i32,
    end: i32,
    start: i32,
    buffer: Ref,
) -> i32 {
    // SAFETY: the class library uses an anchor only on its own thread, and only until `doStackWalk` returns.
    unsafe { &mut *(anchor as *mut Walk) }.fill(thread, buffer, start, end)
}

/// The frame that a `StackFrameInfo` describes.
pub fn frame_of(info: Ref) -> JavaFrame {
    let bci: i32 = info.get(offset!("java/lang/StackFrameInfo", "bci"));
    JavaFrame { method: P::at(info.get(offset!("java/lang/StackFrameInfo", "vmtarget"))), bci: bci as u16 }
}

/// `StackFrameInfo.expandStackFrameInfo`.
pub fn expand(thread: &mut Thread, info: Local) -> Result {
    let method = frame_of(info.get()).method;
    fill!(thread, info, "java/lang/StackFrameInfo" { "name": strings::intern_modified_utf8(thread, method.name.bytes())? });
    if info.read::<Ref>(offset!("java/lang/StackFrameInfo", "type")).is_null() {
        let descriptor = strings::from_modified_utf8(thread, method.descriptor.bytes())?;
        fill!(thread, info, "java/lang/StackFrameInfo" { "type": descriptor });
    }
    Ok(())
}
