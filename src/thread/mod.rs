//! Threads: what Java code executes on, safepoints, monitors and parking.
//!
//! A [`Thread`] is a pair of stacks and all that belongs to their frames. A [`Carrier`] is a platform thread. Each
//! carrier has a `Thread` of its own, and each continuation has another that any carrier may run, so a `&mut Thread`
//! stays valid while a virtual thread moves between carriers.

mod arch;
pub mod bus_errors;
mod carrier;
pub mod continuation;
mod delays;
pub mod dump;
mod futex;
pub mod lifecycle;
mod locks;
pub mod monitor;
pub mod parking;
mod permit;
mod queues;
mod report;
mod safepoint;
pub mod services;
pub mod sessions;
pub mod signals;
pub mod slots;
mod stacks;
pub mod unmounted;

use std::cell::Cell;
// The protocols take their atomics from here, so that `tests/models` can give them others.
use std::sync::atomic::{self, AtomicU32, AtomicUsize, Ordering};

use carafe_heap::object::status;
use carafe_heap::{Mutator, Ref, Scope, Visit};

pub use carrier::{Carrier, Status};
pub use delays::Delays;
pub use lifecycle::run_main;
pub use locks::LockStack;
pub use safepoint::{STOPPING, Turn, World, stop_the_world};
pub use stacks::{EXIT_ROOM, STACK_RESERVE};

use crate::meta::{Class, Loader, P};
use crate::runtime::Handles;
use crate::runtime::frames::{self, Frame, FrameKind, Stack};

/// The state of one Java stack. Compiled code finds it in the pinned register.
#[repr(C)]
pub struct Thread {
    pub mutator: Mutator,
    /// The poll word: [`Thread::stack_limit`], or `usize::MAX` while the thread is asked to call [`Thread::poll`]. So
    /// one comparison with the stack pointer checks for both.
    pub limit: AtomicUsize,
    /// The lowest address that frames of the native stack may use. [`Thread::set_stack_limit`] changes it.
    pub stack_limit: usize,
    /// The newest frame record.
    pub frame: *mut Frame,
    /// While compiled code returns from a loop that it has left: the frame that the interpreter goes on with.
    pub resumed: *mut Frame,
    /// The pending exception.
    pub exception: Ref,
    /// What `Thread.currentThread` gives.
    pub object: Ref,
    /// What `Thread.scopedValueCache` gives.
    pub scoped_value_cache: Ref,
    /// The object whose monitor it is waiting for or on.
    awaited: Ref,
    pub linkage: crate::tier::Linkage,
    /// The interpreter's stack.
    pub stack: Stack,
    pub locks: LockStack,
    /// Whether a `StackOverflowError` is being made.
    pub in_reserve: bool,
    /// Whether an `OutOfMemoryError` is being made.
    pub is_out_of_memory: bool,
    /// Whether it is showing a class file to the agents.
    pub is_transforming: bool,
    /// How many of its frames tie a continuation to its carrier: those of foreign code and of class initialisation.
    pub pins: u32,
    /// How often `Continuation.pin` has been called and not undone.
    pub critical_sections: u32,
    borrowed: bus_errors::Borrowed,
    hash_seed: u32,
    /// The platform thread that runs it.
    pub carrier: &'static Carrier,
    /// In a running continuation, the thread that entered it.
    pub parent: *mut Thread,
    /// For a continuation, its memory.
    slot: Option<&'static slots::Slot>,
    pub handles: Handles,
    /// The classes whose supertypes this thread is loading, by loader and name.
    pub defining: Vec<(P<Loader>, Box<[u8]>)>,
    /// The arguments of a compiled call that don't fit in registers. It comes last, as freezing skips it.
    pub arguments: [u64; 256],
}

thread_local! {
    static CARRIER: Cell<Option<&'static Carrier>> = const { Cell::new(None) };
}

impl Thread {
    fn new(carrier: &'static Carrier, stack_limit: usize, stack: Stack) -> Thread {
        Thread {
            mutator: Mutator::default(),
            limit: AtomicUsize::new(stack_limit),
            stack_limit,
            frame: std::ptr::null_mut(),
            resumed: std::ptr::null_mut(),
            exception: Ref::NULL,
            object: Ref::NULL,
            scoped_value_cache: Ref::NULL,
            awaited: Ref::NULL,
            linkage: Default::default(),
            stack,
            locks: LockStack::default(),
            in_reserve: false,
            is_out_of_memory: false,
            is_transforming: false,
            pins: 0,
            critical_sections: 0,
            borrowed: Default::default(),
            hash_seed: 0,
            carrier,
            parent: std::ptr::null_mut(),
            slot: None,
            handles: Handles::default(),
            defining: Vec::new(),
            arguments: [0; 256],
        }
    }

    /// The thread that this system thread is running, if it is attached.
    // Inlining could keep the address of the thread-local across a change of carrier.
    #[inline(never)]
    pub fn try_current() -> Option<&'static mut Thread> {
        CARRIER.get()?.threads().next()
    }

    /// The thread that this system thread is running.
    pub fn current() -> &'static mut Thread {
        Thread::try_current().expect("the system thread is attached")
    }

    /// A number that no other thread has while this one lives.
    #[inline]
    pub fn id(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    /// Visits the references that its fields and frames hold.
    pub fn visit_roots(&mut self, visit: &mut Visit) {
        let mut visit_one = |slot: &mut Ref| visit(std::slice::from_mut(slot));
        let fields = [&mut self.exception, &mut self.object, &mut self.scoped_value_cache, &mut self.awaited];
        fields.into_iter().for_each(&mut visit_one);
        self.handles.slots().for_each(&mut visit_one);
        self.locks.objects_mut().for_each(&mut visit_one);
        // SAFETY: the thread is stopped or current, and each address is that of a slot of one of its frames.
        frames::visit_roots(self.frame, &mut |slot| visit_one(unsafe { &mut *slot }));
    }

    /// Shows `visit` the mirror of each class that could be unloaded, and whose method it is running.
    pub fn visit_classes(&self, visit: &mut Visit) {
        let mut visit_class = |class: P<Class>| {
            if class.can_be_unloaded() {
                visit(&mut [class.mirror.get()]);
            }
        };
        for record in frames::records(self.frame) {
            match record.kind {
                FrameKind::Exit => crate::tier::classes_in_use(record).for_each(&mut visit_class),
                _ => record.method.into_iter().for_each(|method| visit_class(method.holder)),
            }
        }
    }

    /// Where the code of each of its compiled frames starts.
    fn code_in_use(&self) -> impl Iterator<Item = u32> + use<> {
        crate::tier::code_in_use(self.frame).map(|code| code.start)
    }

    fn next_hash(&mut self) -> u32 {
        static SEEDS: AtomicU32 = AtomicU32::new(0x2545_f491);
        loop {
            let mut seed = self.hash_seed;
            if seed == 0 {
                seed = SEEDS.fetch_add(0x9e37_79b9, Ordering::Relaxed);
            }
            seed ^= seed << 13;
            seed ^= seed >> 17;
            seed ^= seed << 5;
            self.hash_seed = seed;
            if seed >> status::HASH_SHIFT != 0 {
                return seed >> status::HASH_SHIFT;
            }
        }
    }
}

/// `System.identityHashCode`. It never collects.
#[inline]
pub fn identity_hash(thread: &mut Thread, object: Ref) -> i32 {
    if object.is_null() {
        return 0;
    }
    match known_hash(object) {
        0 => assign_hash(thread, object) as i32,
        hash => hash as i32,
    }
}

/// The identity hash, or zero if it has never been asked for.
#[inline]
fn known_hash(object: Ref) -> u32 {
    object.status().load(Ordering::Relaxed) >> status::HASH_SHIFT
}

fn assign_hash(thread: &mut Thread, object: Ref) -> u32 {
    let hash = thread.next_hash();
    let with_hash = |word: u32| (word >> status::HASH_SHIFT == 0).then_some(word | hash << status::HASH_SHIFT);
    match object.status().try_update(Ordering::Relaxed, Ordering::Relaxed, with_hash) {
        Ok(_) => hash,
        Err(word) => word >> status::HASH_SHIFT,
    }
}

/// Where each piece of code starts that a frame of any thread or continuation runs.
pub fn code_in_use(world: &World) -> Vec<u32> {
    let mut starts = slots::code_in_use();
    starts.extend(world.threads().flat_map(|thread| thread.code_in_use()));
    starts
}

/// Visits the references that threads, carriers, monitors and continuations hold.
pub fn visit_roots(world: &World, scope: Scope, visit: &mut Visit) {
    world.carriers().iter().for_each(|carrier| carrier.visit_roots(visit));
    queues::visit_roots(visit);
    unmounted::visit_roots(visit);
    slots::visit_roots(scope, visit);
}
