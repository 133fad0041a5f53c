//! 32-bit pointers into the metadata spans.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};

use carafe_heap::Ref;

/// A pointer to metadata. It is valid for as long as the loader whose arena holds the target.
#[repr(transparent)]
pub struct P<T>(NonZeroU32, PhantomData<fn() -> T>);

impl<T> P<T> {
    /// The pointer with this address, which must be zero or have come from [`P::address`].
    #[inline]
    pub fn from_address(address: u32) -> Option<P<T>> {
        NonZeroU32::new(address).map(|address| P(address, PhantomData))
    }

    /// The pointer with this address, which must have come from [`P::address`].
    #[inline]
    pub fn at(address: u32) -> P<T> {
        debug_assert!(address != 0);
        // SAFETY: the address of metadata is never zero.
        P(unsafe { NonZeroU32::new_unchecked(address) }, PhantomData)
    }

    /// The pointer to `target`, which lies in an arena.
    #[inline]
    pub fn to(target: &T) -> P<T> {
        P::at(std::ptr::from_ref(target) as usize as u32)
    }

    /// The target's address.
    #[inline]
    pub fn address(self) -> u32 {
        self.0.get()
    }

    /// The target, free of the pointer's own lifetime.
    #[inline]
    pub fn get(self) -> &'static T {
        // SAFETY: arenas hand out initialised, aligned memory that outlives every pointer to it.
        unsafe { &*self.as_ptr() }
    }

    /// The target, for its maker to finish before any other thread can see it.
    #[inline]
    pub fn as_ptr(self) -> *mut T {
        self.address() as usize as *mut T
    }
}

impl<T: 'static> Deref for P<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.get()
    }
}

impl<T> Clone for P<T> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for P<T> {}

impl<T> PartialEq for P<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for P<T> {}

impl<T> Hash for P<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T: fmt::Display + 'static> fmt::Display for P<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl<T> fmt::Debug for P<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// A pointer that one thread publishes and others read.
#[repr(transparent)]
pub struct AtomicP<T>(AtomicU32, PhantomData<fn() -> T>);

impl<T> AtomicP<T> {
    /// A cell that holds `value`.
    pub fn new(value: Option<P<T>>) -> Self {
        AtomicP(AtomicU32::new(value.map_or(0, P::address)), PhantomData)
    }

    /// The published pointer.
    #[inline]
    pub fn load(&self) -> Option<P<T>> {
        P::from_address(self.0.load(Ordering::Acquire))
    }

    /// Publishes `value`.
    #[inline]
    pub fn store(&self, value: Option<P<T>>) {
        self.0.store(value.map_or(0, P::address), Ordering::Release);
    }

    /// Publishes `value` unless another was published first, and returns the one that stands.
    pub fn publish(&self, value: P<T>) -> P<T> {
        self.0.compare_exchange(0, value.address(), Ordering::AcqRel, Ordering::Acquire).map_or_else(P::at, |_| value)
    }
}

impl<T> Default for AtomicP<T> {
    fn default() -> Self {
        AtomicP::new(None)
    }
}

/// An array in an arena.
#[repr(C)]
pub struct Slice<T> {
    address: u32,
    len: u32,
    item: PhantomData<fn() -> T>,
}

impl<T> Slice<T> {
    /// The slice of `items`, which lie in an arena.
    pub fn of(items: &[T]) -> Slice<T> {
        if items.is_empty() { Slice::default() } else { Slice::at(items.as_ptr() as usize as u32, items.len()) }
    }

    /// The slice of the `len` items at `address`.
    pub fn at(address: u32, len: usize) -> Slice<T> {
        Slice { address, len: len as u32, item: PhantomData }
    }

    /// The address of the first item.
    #[inline]
    pub fn address(self) -> u32 {
        self.address
    }

    /// The items, free of the slice's own lifetime.
    #[inline]
    pub fn all(self) -> &'static [T] {
        // SAFETY: the address is aligned and not zero, and `len` initialised items lie there.
        unsafe { std::slice::from_raw_parts(self.address as usize as *const T, self.len as usize) }
    }

    /// A pointer to each item.
    pub fn pointers(self) -> impl DoubleEndedIterator<Item = P<T>> + ExactSizeIterator + Clone
    where
        T: 'static,
    {
        self.all().iter().map(P::to)
    }
}

impl<T> Default for Slice<T> {
    fn default() -> Self {
        Slice::at(align_of::<T>() as u32, 0)
    }
}

impl<T: 'static> Deref for Slice<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.all()
    }
}

impl<T> Clone for Slice<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<T> {}

/// A reference slot in the `ROOTS` span, which the collector keeps up to date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Root(pub P<AtomicU32>);

impl Root {
    /// The slot at this address.
    #[inline]
    pub fn at(address: u32) -> Root {
        Root(P::at(address))
    }

    /// The slot's address.
    #[inline]
    pub fn address(self) -> u32 {
        self.0.address()
    }

    /// The reference in the slot.
    #[inline]
    pub fn get(self) -> Ref {
        Ref(self.0.load(Ordering::Acquire))
    }

    /// Puts a reference in the slot.
    #[inline]
    pub fn set(self, value: Ref) {
        self.0.store(value.0, Ordering::Release);
    }
}
