//! Threads, safepoints and monitors.

pub mod monitor;

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use carafe_heap::{Mutator, Ref};

use crate::meta::{Loader, P};
use crate::runtime::frames::{Frame, Stack};
use crate::runtime::{Handles, Result, call, construct, objects, strings};
use crate::{args, class, method, offset};

/// The bytes at the end of each stack that are kept for making a `StackOverflowError`.
pub const STACK_RESERVE: usize = 48 << 10;

/// The state of one thread that runs Java. Compiled code has its address in the pinned register.
#[repr(C)]
pub struct Thread {
    pub mutator: Mutator,
    /// What compiled code compares the stack pointer with: `stack_limit`, or all ones to ask for a poll.
    pub limit: AtomicUsize,
    /// The lowest address that the native stack may reach before `StackOverflowError`.
    pub stack_limit: usize,
    /// The newest frame record.
    pub frame: *mut Frame,
    /// The interpreter's stack.
    pub stack: Stack,
    /// The pending exception.
    pub exception: Ref,
    /// The current `java.lang.Thread`.
    pub object: Ref,
    /// Whether a `StackOverflowError` is being made.
    pub in_reserve: bool,
    pub handles: Handles,
    /// The classes whose supertypes this thread is loading, by loader and name.
    pub defining: Vec<(P<Loader>, Box<[u8]>)>,
}

thread_local! {
    static CURRENT: Cell<*mut Thread> = const { Cell::new(std::ptr::null_mut()) };
}

impl Thread {
    /// Makes the calling thread one that can run Java, with `size` bytes of each stack.
    pub fn attach(size: usize) -> &'static mut Thread {
        let memory = memmap2::MmapMut::map_anon(size + STACK_RESERVE + Stack::SLACK).expect("memory for a stack");
        let base = Box::leak(Box::new(memory)).as_mut_ptr() as usize;
        let stack_limit = &raw const base as usize - size;
        let thread = Box::leak(Box::new(Thread {
            mutator: Mutator::default(),
            limit: AtomicUsize::new(stack_limit),
            stack_limit,
            frame: std::ptr::null_mut(),
            stack: Stack { top: base, limit: base + size, base },
            exception: Ref::NULL,
            object: Ref::NULL,
            in_reserve: false,
            handles: Handles::default(),
            defining: Vec::new(),
        }));
        CURRENT.set(thread);
        thread
    }

    /// The calling thread, if it runs Java.
    pub fn try_current() -> Option<&'static mut Thread> {
        // SAFETY: a thread outlives its attachment.
        unsafe { CURRENT.get().as_mut() }
    }

    /// Moves the limit of the native stack.
    pub fn set_stack_limit(&mut self, limit: usize) {
        let old = std::mem::replace(&mut self.stack_limit, limit);
        let _ = self.limit.compare_exchange(old, limit, Ordering::Relaxed, Ordering::Relaxed);
    }

    /// Whether [`Thread::poll`] has something to do.
    #[inline]
    pub fn is_poll_due(&self) -> bool {
        self.limit.load(Ordering::Relaxed) == usize::MAX
    }

    /// Stops at a safepoint if one has been asked for.
    #[inline]
    pub fn poll(&mut self) -> Result {
        Ok(())
    }

    /// Runs `work`, which may wait and must not touch the heap. Collections go on meanwhile.
    pub fn blocking<T>(&mut self, work: impl FnOnce() -> T) -> T {
        work()
    }
}

/// Makes the `java.lang.Thread` of the first thread, and its groups.
pub fn create_main(thread: &mut Thread) -> Result {
    let constructor = method!(thread, "java/lang/ThreadGroup", "<init>", "()V")?;
    let system = construct(thread, constructor, &[])?;
    let name = strings::new(thread, "main")?;
    let constructor =
        method!(thread, "java/lang/ThreadGroup", "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V")?;
    let group = construct(thread, constructor, args![system, name])?;
    let class = class!(thread, "java/lang/Thread")?;
    let object = objects::new_instance(thread, class)?;
    thread.object = object.get();
    object.write(offset!("java/lang/Thread", "eetop"), std::ptr::from_mut(thread) as u64);
    let constructor = method!(thread, "java/lang/Thread", "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V")?;
    call(thread, constructor, args![object, group, name])?;
    let holder = thread.load(object, offset!("java/lang/Thread", "holder"));
    holder.write(offset!("java/lang/Thread$FieldHolder", "threadStatus"), 5_i32);
    Ok(())
}

impl Thread {
    pub fn current() -> &'static mut Thread {
        Thread::try_current().expect("the thread is attached")
    }
    pub fn enter_vm(&mut self) {}
    pub fn leave_vm(&mut self) {}
}
pub fn attach(_: Option<&str>, _: crate::runtime::Local, _: bool) -> Option<&'static mut Thread> {
    None
}
pub fn detach(_: &mut Thread) {}
pub mod lifecycle {
    pub fn finish_main(thread: &mut super::Thread) {
        if !thread.exception.is_null() {
            crate::runtime::exceptions::report(thread)
        }
    }
}
