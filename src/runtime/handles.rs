//! References that stay valid across collections.

use carafe_heap::Ref;

use crate::meta::{Class, P, Root};
use crate::thread::Thread;

/// The address of a slot that the collector keeps up to date: a handle, a native's argument or a root. The slot may
/// hold null. A handle lasts until the end of the enclosing [`Thread::scope`] or native call.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Local(*const Ref);

impl Local {
    /// The null reference.
    pub const NULL: Local = Local(&Ref::NULL);

    /// The handle that is the slot at `slot`, which the collector must know as a root for as long as it is used.
    #[inline]
    pub fn at(slot: *const Ref) -> Local {
        Local(slot)
    }

    /// The slot's address.
    #[inline]
    pub fn slot(self) -> *const Ref {
        self.0
    }

    /// The object, until the next point at which the collector may run.
    #[inline]
    pub fn get(self) -> Ref {
        // SAFETY: by the type's contract the slot is alive.
        unsafe { self.0.read() }
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.get().is_null()
    }

    /// None for null.
    #[inline]
    pub fn non_null(self) -> Option<Local> {
        (!self.is_null()).then_some(self)
    }

    /// The class of the object, which is not null.
    #[inline]
    pub fn class(self) -> P<Class> {
        Class::of(self.get())
    }

    /// Reads the field at `offset`.
    #[inline]
    pub fn read<T: Copy>(self, offset: u32) -> T {
        self.get().get(offset)
    }

    /// Writes the primitive field at `offset`. [`Thread::store`] writes a reference.
    #[inline]
    pub fn write<T: Copy>(self, offset: u32, value: T) {
        self.get().set(offset, value);
    }
}

impl From<Root> for Local {
    #[inline]
    fn from(root: Root) -> Local {
        Local(root.address() as usize as *const Ref)
    }
}

const CHUNK: usize = 64;

/// A stack of handles, whose slots never move.
#[derive(Default)]
pub struct Handles {
    #[expect(clippy::vec_box, reason = "the slots must not move when the list grows")]
    chunks: Vec<Box<[Ref; CHUNK]>>,
    pub len: usize,
    /// The handles below this mark belong to the callers of the running C function, or to its outer local frames.
    pub floor: usize,
}

impl Handles {
    /// A new handle that holds `object`.
    #[inline]
    pub fn push(&mut self, object: Ref) -> Local {
        if self.len == self.chunks.len() * CHUNK {
            self.grow();
        }
        let slot = &mut self.chunks[self.len / CHUNK][self.len % CHUNK];
        self.len += 1;
        *slot = object;
        Local(slot)
    }

    #[cold]
    fn grow(&mut self) {
        self.chunks.push(Box::new([Ref::NULL; CHUNK]));
    }

    /// A mark to pass to [`Handles::release`].
    #[inline]
    pub fn mark(&self) -> usize {
        self.len
    }

    /// Ends the handles made since `mark`.
    #[inline]
    pub fn release(&mut self, mark: usize) {
        self.len = mark;
    }

    /// What the slot below `mark` holds.
    fn below(&self, mark: usize) -> Option<Ref> {
        mark.checked_sub(1).map(|index| self.chunks[index / CHUNK][index % CHUNK])
    }

    /// Ends the newest handles that hold null, down to the floor.
    pub fn release_nulls(&mut self) {
        while self.len > self.floor && self.below(self.len) == Some(Ref::NULL) {
            self.len -= 1;
        }
    }

    /// Raises the floor to the top. The slot below it keeps the old one, as a reference to no object.
    pub fn push_frame(&mut self) {
        self.push(Ref(self.floor as u32 + 1));
        self.floor = self.len;
    }

    /// Undoes [`Handles::push_frame`], if that has made the floor.
    pub fn pop_frame(&mut self) {
        if let Some(saved) = self.below(self.floor).filter(|&slot| is_floor(slot)) {
            (self.len, self.floor) = (self.floor - 1, saved.0 as usize - 1);
        }
    }

    /// The slots in use.
    pub fn slots(&mut self) -> impl Iterator<Item = &mut Ref> {
        self.chunks.iter_mut().flat_map(|chunk| chunk.iter_mut()).take(self.len).filter(|slot| !is_floor(**slot))
    }
}

fn is_floor(slot: Ref) -> bool {
    (1..carafe_heap::map::ALL.start).contains(&slot.address())
}

impl Thread {
    /// A handle for `object`.
    #[inline]
    pub fn local(&mut self, object: Ref) -> Local {
        if object.is_null() { Local::NULL } else { self.handles.push(object) }
    }

    /// A handle for the reference field of `object` at `offset`.
    #[inline]
    pub fn load(&mut self, object: Local, offset: u32) -> Local {
        self.local(object.read(offset))
    }

    /// Writes the reference field of `object` at `offset`. It never collects.
    #[inline]
    pub fn store(&mut self, object: Ref, offset: u32, value: Ref) {
        self.mutator.store(object, offset, value);
    }

    /// Runs `work`, then ends the handles that it made.
    #[inline]
    pub fn scope<T>(&mut self, work: impl FnOnce(&mut Thread) -> T) -> T {
        let mark = self.handles.mark();
        let result = work(self);
        self.handles.release(mark);
        result
    }
}
