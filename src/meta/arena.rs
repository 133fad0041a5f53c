//! Allocation of metadata. Each loader has an arena, which takes chunks from the spans.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use carafe_heap::Ref;
use carafe_heap::map::{self, Span};
use parking_lot::Mutex;

use super::recycled::GRAIN;
use super::{P, Root, Slice, globals};

/// One of the spans that hold metadata; [`map`] says what belongs in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Roots,
    State,
    Hot,
    Warm,
    Cold,
    Scratch,
}

impl Space {
    /// Every space, in address order.
    pub const ALL: [Space; 6] = [Space::Roots, Space::State, Space::Hot, Space::Warm, Space::Cold, Space::Scratch];

    /// The addresses reserved for the space.
    pub const fn span(self) -> Span {
        [map::ROOTS, map::STATE, map::HOT, map::WARM, map::COLD, map::SCRATCH][self as usize]
    }

    /// The addresses handed out so far.
    pub fn used(self) -> Span {
        Span { start: self.span().start, end: globals().tops[self as usize].load(Ordering::Acquire) as usize }
    }

    /// Takes zeroed memory that no loader owns.
    pub fn take(self, size: usize, align: usize) -> u32 {
        let place = |top: u32| (top as usize).next_multiple_of(align);
        let advance = |top| Some(place(top) + size).filter(|&end| end <= self.span().end).map(|end| end as u32);
        match globals().tops[self as usize].try_update(Ordering::AcqRel, Ordering::Acquire, advance) {
            Ok(top) => place(top) as u32,
            Err(_) => panic!("the {self:?} metadata space is full"),
        }
    }
}

/// A run of memory that an arena took from a space.
#[repr(C)]
struct Chunk {
    start: u32,
    end: u32,
    next: Option<P<Chunk>>,
}

/// The memory of one loader. A zeroed arena is a permanent one, which allocates straight from the spaces, so that the
/// built-in loaders' metadata lies densely and in order of first use.
#[derive(Default)]
#[repr(C)]
pub struct Arena {
    chunked: bool,
    /// Whether its classes are being unloaded.
    is_condemned: AtomicBool,
    tops: [AtomicU32; 6],
    chunks: [super::AtomicP<Chunk>; 6],
}

static CHUNKS: Mutex<()> = Mutex::new(());

impl Arena {
    /// An arena that keeps track of its memory.
    pub fn chunked() -> Arena {
        Arena { chunked: true, ..Arena::default() }
    }

    /// Takes zeroed memory.
    pub fn take(&self, space: Space, size: usize, align: usize) -> u32 {
        if !self.chunked {
            return space.take(size, align);
        }
        let _lock = CHUNKS.lock();
        let (top, newest) = (&self.tops[space as usize], &self.chunks[space as usize]);
        let mut start = (top.load(Ordering::Relaxed) as usize).next_multiple_of(align);
        let current = newest.load();
        if current.is_none_or(|chunk| start + size > chunk.end as usize) {
            let grown = current.map_or(256, |chunk| ((chunk.end - chunk.start) as usize * 2).min(32 << 10));
            let bytes = grown.max(size).next_multiple_of(GRAIN);
            let first = space.lend(bytes);
            newest.store(Some(Space::Cold.lend_for(Chunk { start: first, end: first + bytes as u32, next: current })));
            start = first as usize;
        }
        top.store((start + size) as u32, Ordering::Relaxed);
        start as u32
    }

    /// A chunked arena that is not part of a loader.
    pub fn alone() -> P<Arena> {
        Space::State.lend_for(Arena::chunked())
    }

    /// Whether its memory can be given back.
    #[inline]
    pub fn is_chunked(&self) -> bool {
        self.chunked
    }

    /// Marks its classes as unloaded, for those who have to forget them before the memory is given back.
    pub fn condemn(&self) {
        self.is_condemned.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_condemned(&self) -> bool {
        self.is_condemned.load(Ordering::Relaxed)
    }

    /// Gives back the memory of a chunked arena.
    pub fn free(&self) {
        for space in Space::ALL {
            while let Some(chunk) = self.chunks[space as usize].load() {
                self.chunks[space as usize].store(chunk.next);
                space.give_back(chunk.start, (chunk.end - chunk.start) as usize);
                Space::Cold.give_back(chunk.address(), size_of::<Chunk>());
            }
        }
    }

    /// Undoes [`Arena::alone`].
    pub fn free_alone(arena: P<Arena>) {
        arena.free();
        Space::State.give_back(arena.address(), size_of::<Arena>());
    }

    /// The memory that a chunked arena has taken from `space`.
    pub fn chunks(&self, space: Space) -> impl Iterator<Item = Span> + use<> {
        let chunks = std::iter::successors(self.chunks[space as usize].load(), |chunk| chunk.next);
        chunks.map(|chunk| Span { start: chunk.start as usize, end: chunk.end as usize })
    }

    /// Moves `value` into the arena.
    pub fn put<T>(&self, space: Space, value: T) -> P<T> {
        let pointer = P::<T>::at(self.take(space, size_of::<T>(), align_of::<T>()));
        // SAFETY: the memory is fresh, aligned and large enough.
        unsafe { pointer.as_ptr().write(value) };
        pointer
    }

    /// Moves `items` into the arena.
    pub fn collect<T>(&self, space: Space, items: impl ExactSizeIterator<Item = T>) -> Slice<T> {
        let len = items.len();
        let slice = self.zeroed::<T>(space, len);
        for (index, item) in items.take(len).enumerate() {
            // SAFETY: the memory is fresh, and holds `len` items.
            unsafe { (slice.address() as usize as *mut T).add(index).write(item) };
        }
        slice
    }

    /// Copies `items` into the arena.
    pub fn copy<T: Copy>(&self, space: Space, items: &[T]) -> Slice<T> {
        let slice = self.zeroed::<T>(space, items.len());
        // SAFETY: the memory is fresh, and holds as many items.
        unsafe { (slice.address() as usize as *mut T).copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        slice
    }

    /// Room for `len` items whose bytes are all zero.
    pub fn zeroed<T>(&self, space: Space, len: usize) -> Slice<T> {
        if len == 0 {
            Slice::default()
        } else {
            Slice::at(self.take(space, size_of::<T>() * len, align_of::<T>()), len)
        }
    }

    /// A new root that holds `value`.
    pub fn root(&self, value: Ref) -> Root {
        Root(self.put(Space::Roots, AtomicU32::new(value.0)))
    }
}
