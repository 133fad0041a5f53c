//! The memory of continuations.
//!
//! Each has a slot of addresses to itself, with its [`Thread`] in the middle, the native stack below and the
//! interpreter's above. Only so many slots stay resident. The others are *frozen*: the bytes in use are copied out and
//! the pages given back, until the continuation is resumed at the same addresses.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use carafe_heap::{Reached, Ref, Scope, Visit, is_young};
use parking_lot::Mutex;

use super::Thread;
use super::stacks::{self, StackSize};
use crate::gc;
use crate::runtime::frames::Stack;

/// What one page of a page table covers. A slot has such pages to itself, so that they can be freed too.
const TABLE_SPAN: usize = 2 << 20;
/// How many slots are mapped, or frozen, at a time.
const BATCH: usize = 256;
/// How many slots may be resident before any is frozen.
const FIRST_QUOTA: usize = 3072;
/// What a resident slot typically costs, its page table included.
const RESIDENT_SIZE: usize = 12 << 10;

const FREE: u8 = 0;
/// One thread has the slot to itself: it runs, freezes or inspects it.
const CLAIMED: u8 = 1;
const SUSPENDED: u8 = 2;

/// A slot. Its contents belong to whoever has claimed it, or to the collector. Each switch writes to it, so it shares no
/// cache line with the slot that another carrier runs.
#[repr(align(128))]
pub struct Slot {
    addresses: Range<usize>,
    thread: *mut Thread,
    state: AtomicU8,
    /// Whether it has run since freezing last passed it over.
    has_run: AtomicBool,
    contents: UnsafeCell<Contents>,
}

// SAFETY: `state` decides who may touch the contents and the memory.
unsafe impl Sync for Slot {}

#[derive(Default)]
pub struct Contents {
    /// The `Continuation`.
    pub object: Ref,
    /// The native stack's pointer while it is suspended, and that of the thread that entered it while it runs.
    pub other_stack: usize,
    /// Whether it is a virtual thread's.
    pub is_virtual: bool,
    pub is_done: bool,
    frozen: Option<Frozen>,
    /// Whether it is in [`Slots::young`].
    may_hold_young: bool,
    /// Whether the marking in progress has visited it.
    is_traced: bool,
}

struct Frozen {
    bytes: Box<[u8]>,
    /// What its roots hold, in the order in which they are visited; then the classes of its methods.
    references: Box<[Ref]>,
    /// See [`Thread::code_in_use`].
    code: Box<[u32]>,
}

struct Slots {
    all: Vec<&'static Slot>,
    /// The free slots with no pages, lowest last, and those with some.
    cold: Vec<&'static Slot>,
    warm: Vec<&'static Slot>,
    /// The slots that have pages, in the order in which they are considered for freezing.
    resident: VecDeque<&'static Slot>,
    quota: usize,
    /// How many of the slots made resident since the last freezing had been frozen.
    thawed: usize,
    /// The slots that may hold young objects.
    young: Vec<&'static Slot>,
}

/// Nothing holds this lock across a safepoint.
static SLOTS: Mutex<Slots> = Mutex::new(Slots {
    all: Vec::new(),
    cold: Vec::new(),
    warm: Vec::new(),
    resident: VecDeque::new(),
    quota: FIRST_QUOTA,
    thawed: 0,
    young: Vec::new(),
});

fn map(address: usize, size: usize) -> Option<usize> {
    let fixed = if address == 0 { 0 } else { libc::MAP_FIXED };
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK | fixed;
    // SAFETY: it maps fresh addresses, or replaces slots whose contents nothing needs.
    let mapped = unsafe { libc::mmap(address as _, size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    if mapped == libc::MAP_FAILED {
        return None;
    }
    // SAFETY: the advice changes no contents.
    unsafe { libc::madvise(mapped, size, libc::MADV_NOHUGEPAGE) };
    Some(mapped as usize)
}

impl Slots {
    fn grow(&mut self) -> Option<()> {
        // Slots differ in their middle's page, so that they don't compete for one set of the translation cache.
        const COLOURS: usize = 64;
        const STEP: usize = 8 << 10;
        let stack = StackSize::new(0);
        let middle = stack.native().next_multiple_of(STEP) + (3 << 10);
        let size = (middle + COLOURS * STEP + size_of::<Thread>() + stack.interpreter()).next_multiple_of(TABLE_SPAN);
        let first = map(0, size * BATCH + TABLE_SPAN)?.next_multiple_of(TABLE_SPAN);
        let slots = (0..BATCH).rev().map(|index| Slot {
            addresses: first + index * size..first + (index + 1) * size,
            thread: (first + index * size + middle + index % COLOURS * STEP) as *mut Thread,
            state: AtomicU8::new(FREE),
            has_run: AtomicBool::new(false),
            contents: UnsafeCell::default(),
        });
        let slots: &'static [Slot] = slots.collect::<Vec<_>>().leak();
        self.cold.extend(slots);
        self.all.extend(slots);
        Some(())
    }

    /// Gives back the pages of the free slots.
    fn cool(&mut self) {
        self.resident.retain(|slot| slot.state.load(Ordering::Relaxed) != FREE);
        discard(&mut self.warm);
        self.cold.extend(self.warm.drain(..).rev());
    }

    /// Claims the slots that are to lose their pages, if too many have some.
    fn choose_victims(&mut self) -> Vec<&'static Slot> {
        let mut victims = Vec::new();
        if self.resident.len() > self.quota && self.warm.len() >= BATCH {
            self.cool();
        }
        if self.resident.len() <= self.quota {
            return victims;
        }
        // Slots that keep coming back are worth their memory, up to a share of what the heap may take.
        if std::mem::take(&mut self.thawed) > BATCH / 2 {
            self.quota =
                (self.quota + BATCH / 8).min(FIRST_QUOTA.max(gc::heap().limits().max_size / 8 / RESIDENT_SIZE));
        }
        for _ in 0..self.resident.len() * 2 {
            let Some(slot) = self.resident.pop_front() else { break };
            if !slot.has_run.swap(false, Ordering::Relaxed) && slot.try_claim() {
                victims.push(slot);
                if victims.len() == BATCH {
                    break;
                }
            } else {
                self.resident.push_back(slot);
            }
        }
        victims
    }
}

/// Freezes claimed slots, and gives up the claims.
fn freeze_all(mut victims: Vec<&'static Slot>) {
    victims.iter().for_each(|slot| slot.freeze());
    discard(&mut victims);
    victims.iter().for_each(|slot| slot.release());
}

/// Gives back the pages of `slots`, which it sorts by address.
fn discard(slots: &mut [&'static Slot]) {
    slots.sort_unstable_by_key(|slot| slot.addresses.start);
    for run in slots.chunk_by(|low, high| low.addresses.end == high.addresses.start) {
        // Unlike discarding the pages, mapping anew frees their page tables on every kernel.
        let (start, end) = (run[0].addresses.start, run[run.len() - 1].addresses.end);
        map(start, end - start).expect("a mapping can be replaced by its like");
    }
}

impl Slot {
    /// Claims a free slot for the continuation `object`. None if there are no addresses left.
    pub fn allocate(object: Ref) -> Option<&'static Slot> {
        let mut slots = SLOTS.lock();
        let slot = match slots.warm.pop() {
            Some(slot) => slot,
            None => {
                let slot = slots.cold.pop().or_else(|| slots.grow().and_then(|()| slots.cold.pop()))?;
                slots.resident.push_back(slot);
                slot
            }
        };
        slot.state.store(CLAIMED, Ordering::Relaxed);
        let contents = slot.contents();
        *contents = Contents { object, may_hold_young: contents.may_hold_young, ..Contents::default() };
        let victims = slots.choose_victims();
        drop(slots);
        freeze_all(victims);
        slot.note_run();
        Some(slot)
    }

    /// Frees a claimed slot whose thread has been dropped.
    pub fn free(&'static self) {
        let mut slots = SLOTS.lock();
        self.state.store(FREE, Ordering::Relaxed);
        slots.warm.push(self);
        if slots.warm.len() > slots.quota {
            slots.cool();
        }
    }

    /// What the claimant knows of the continuation.
    #[expect(clippy::mut_from_ref, reason = "a claim gives sole access")]
    pub fn contents(&self) -> &mut Contents {
        // SAFETY: only the claimant or the collector calls this, and neither keeps the result across a safepoint.
        unsafe { &mut *self.contents.get() }
    }

    /// Where its thread lies, which is also the top of its native stack.
    pub fn thread(&self) -> *mut Thread {
        self.thread
    }

    /// The limit of its native stack, and its interpreter's stack.
    pub fn stacks(&self) -> (usize, Stack) {
        let (size, base) = (StackSize::new(0), self.thread.wrapping_add(1) as usize);
        (
            stacks::native_limit(self.thread as usize - size.native()),
            stacks::interpreter_stack(base, size.interpreter()),
        )
    }

    fn try_claim(&self) -> bool {
        self.state.compare_exchange(SUSPENDED, CLAIMED, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    /// Claims a suspended slot, and makes it resident. Another claim on it is brief and spans no safepoint.
    #[inline]
    pub fn claim(&'static self) {
        while !self.try_claim() {
            std::thread::yield_now();
        }
        if self.contents().frozen.is_some() {
            self.thaw();
        }
        self.note_run();
    }

    /// Gives up the claim on a suspended slot.
    #[inline]
    pub fn release(&self) {
        self.state.store(SUSPENDED, Ordering::Release);
    }

    #[inline]
    fn note_run(&'static self) {
        self.has_run.store(true, Ordering::Relaxed);
        if !std::mem::replace(&mut self.contents().may_hold_young, true) {
            SLOTS.lock().young.push(self);
        }
    }

    /// The bytes in use, which are all but the thread's argument buffer, given the size of the interpreter's part.
    #[expect(clippy::mut_from_ref, reason = "the bytes lie outside the slot's own value")]
    fn parts(&self, interpreter_size: usize) -> [&mut [u8]; 2] {
        let (head_end, base) = (self.thread as usize + offset_of!(Thread, arguments), self.thread.wrapping_add(1));
        let native = self.contents().other_stack;
        // SAFETY: the slot is claimed and suspended, and both parts lie in it.
        unsafe {
            [(native as *mut u8, head_end - native), (base.cast(), interpreter_size)]
                .map(|(start, size)| std::slice::from_raw_parts_mut(start, size))
        }
    }

    fn freeze(&self) {
        // SAFETY: the slot is claimed and resident.
        let thread = unsafe { &mut *self.thread };
        let mut references = Vec::new();
        thread.visit_roots(&mut |slots| references.extend(slots.iter().filter(|slot| !slot.is_null())));
        thread.visit_classes(&mut |mirror| {
            references.extend(Some(mirror[0]).filter(|new| references.last() != Some(new)))
        });
        let bytes = self.parts(thread.stack.top - thread.stack.base).concat().into();
        self.contents().frozen =
            Some(Frozen { bytes, references: references.into(), code: thread.code_in_use().collect() });
    }

    #[cold]
    fn thaw(&'static self) {
        self.restore();
        let mut slots = SLOTS.lock();
        slots.thawed += 1;
        let victims = slots.choose_victims();
        slots.resident.push_back(self);
        drop(slots);
        freeze_all(victims);
    }

    fn restore(&self) {
        let Some(Frozen { bytes, references, .. }) = self.contents().frozen.take() else { return };
        let (lower, upper) = bytes.split_at(self.parts(0)[0].len());
        let [native, interpreter] = self.parts(upper.len());
        native.copy_from_slice(lower);
        interpreter.copy_from_slice(upper);
        let mut references = references.iter();
        // SAFETY: the thread is as it was.
        unsafe { &mut *self.thread }.visit_roots(&mut |slots| {
            for slot in slots.iter_mut().filter(|slot| !slot.is_null()) {
                *slot = *references.next().expect("the roots are those that were frozen");
            }
        });
    }

    /// While the world is stopped, a claimed slot is running, and so its carrier visits its frames.
    fn visit_roots(&self, visit: &mut Visit) {
        let (contents, state) = (self.contents(), self.state.load(Ordering::Relaxed));
        if state != FREE {
            visit(std::slice::from_mut(&mut contents.object));
        }
        match &mut contents.frozen {
            Some(frozen) => visit(&mut frozen.references),
            // SAFETY: a suspended slot that isn't frozen holds a thread.
            None if state == SUSPENDED => unsafe { &mut *self.thread }.visit_roots(visit),
            None => {}
        }
    }
}

/// Visits the roots of continuations. A suspended one's depend on its `Continuation`.
pub fn visit_roots(scope: Scope, visit: &mut Visit) {
    let mut slots = SLOTS.lock();
    match scope {
        Scope::Young => slots.young.retain(|slot| {
            let mut holds_young = slot.state.load(Ordering::Relaxed) == CLAIMED;
            slot.visit_roots(&mut |references| {
                visit(references);
                holds_young = holds_young || references.iter().copied().any(is_young);
            });
            slot.contents().may_hold_young = holds_young;
            holds_young
        }),
        Scope::Independent => slots.all.iter().for_each(|slot| slot.contents().is_traced = false),
        Scope::All => slots.all.iter().for_each(|slot| slot.visit_roots(visit)),
    }
}

/// Visits the roots of the continuations that marking has reached since the last call.
pub fn visit_reached(reached: &dyn Reached, visit: &mut Visit) {
    for slot in SLOTS.lock().all.iter().filter(|slot| slot.state.load(Ordering::Relaxed) != FREE) {
        if !slot.contents().is_traced && reached.object(slot.contents().object) {
            slot.contents().is_traced = true;
            slot.visit_roots(visit);
            if slot.contents().frozen.is_none() {
                // SAFETY: a slot that is neither free nor frozen holds a thread.
                unsafe { &*slot.thread }.visit_classes(visit);
            }
        }
    }
}

/// While the world is stopped: where the code starts that the frames of suspended continuations run.
pub fn code_in_use() -> Vec<u32> {
    let mut starts = Vec::new();
    for slot in SLOTS.lock().all.iter().filter(|slot| slot.state.load(Ordering::Relaxed) == SUSPENDED) {
        match &slot.contents().frozen {
            Some(frozen) => starts.extend_from_slice(&frozen.code),
            // SAFETY: a suspended slot that isn't frozen holds a thread.
            None => starts.extend(unsafe { &*slot.thread }.code_in_use()),
        }
    }
    starts
}

/// Frees the slots of continuations that can never be resumed.
pub fn forget_unreached() {
    let slots = &mut *SLOTS.lock();
    for &slot in &slots.all {
        if slot.state.load(Ordering::Relaxed) == SUSPENDED && !slot.contents().is_traced {
            if slot.contents().frozen.is_some() {
                slot.restore();
                slots.resident.push_back(slot);
            }
            // SAFETY: nothing refers to the thread any more.
            unsafe { slot.thread.drop_in_place() };
            slot.state.store(FREE, Ordering::Relaxed);
            slots.warm.push(slot);
        }
    }
}
