//! The monitors that a thread holds.

use carafe_heap::Ref;

/// One entry of a monitor. Compiled code reads it as a single word.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Entry {
    object: Ref,
    /// 1 if the thread held the monitor already, else 0.
    is_recursive: u32,
}

const NO_ENTRY: Entry = Entry { object: Ref::NULL, is_recursive: 0 };
static BELOW_EMPTY: Entry = NO_ENTRY;

/// An entry for each time that the thread has entered a monitor and not left it. It is the only record of who owns a
/// monitor. The entry below the first is readable and names no object.
#[repr(C)]
pub struct LockStack {
    /// The address of the next entry.
    pub top: usize,
    /// The address at which there is no room for it.
    pub end: usize,
    base: usize,
    storage: Vec<Entry>,
}

impl Default for LockStack {
    fn default() -> LockStack {
        let base = (&raw const BELOW_EMPTY).wrapping_add(1) as usize;
        LockStack { top: base, end: base, base, storage: Vec::new() }
    }
}

impl LockStack {
    #[inline]
    pub fn len(&self) -> usize {
        (self.top - self.base) / size_of::<Entry>()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.top == self.base
    }

    #[inline]
    fn entries(&self) -> &[Entry] {
        // SAFETY: that many entries lie at `base`, which is aligned even if there are none.
        unsafe { std::slice::from_raw_parts(self.base as *const Entry, self.len()) }
    }

    #[inline]
    fn entries_mut(&mut self) -> &mut [Entry] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.base as *mut Entry, self.len()) }
    }

    /// The objects, oldest first, each as often as it was entered.
    pub fn objects(&self) -> impl DoubleEndedIterator<Item = Ref> + ExactSizeIterator {
        self.entries().iter().map(|entry| entry.object)
    }

    pub(super) fn objects_mut(&mut self) -> impl Iterator<Item = &mut Ref> {
        self.entries_mut().iter_mut().map(|entry| &mut entry.object)
    }

    /// Whether the thread owns the monitor of `object`.
    #[inline]
    pub fn holds(&self, object: Ref) -> bool {
        self.objects().rev().any(|held| held == object)
    }

    #[inline]
    pub(super) fn push(&mut self, object: Ref, is_recursive: bool) {
        if self.top == self.end {
            self.grow();
        }
        // SAFETY: `top` lies in the storage.
        unsafe { (self.top as *mut Entry).write(Entry { object, is_recursive: is_recursive.into() }) };
        self.top += size_of::<Entry>();
    }

    #[cold]
    fn grow(&mut self) {
        let len = self.len();
        self.storage.resize((self.storage.len() * 2).max(8), NO_ENTRY);
        let range = self.storage[1..].as_mut_ptr_range();
        (self.base, self.end) = (range.start as usize, range.end as usize);
        self.top = self.base + len * size_of::<Entry>();
    }

    /// Removes the newest entry for `object`, and tells whether it was recursive.
    #[inline]
    pub(super) fn remove(&mut self, object: Ref) -> Option<bool> {
        let entries = self.entries_mut();
        let index = entries.iter().rposition(|entry| entry.object == object)?;
        let is_recursive = entries[index].is_recursive != 0;
        if index + 1 < entries.len() {
            entries.copy_within(index + 1.., index);
        }
        self.top -= size_of::<Entry>();
        Some(is_recursive)
    }
}
