//! The one piece of metadata at a known address, from which all the rest is reached.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use carafe_heap::map;
use carafe_heap::object::HEADER_SIZE;

use super::{Arena, AtomicP, Class, Loader, Method, Space, Table};

/// The roots of the metadata. It stands at the start of the `STATE` span, and starts as zeros.
#[repr(C)]
pub struct Globals {
    /// The first free address of each [`Space`].
    pub(super) tops: [AtomicU32; 6],
    /// The permanent arena.
    pub arena: Arena,
    /// The bootstrap loader, which heads the list of all loaders.
    pub boot_loader: AtomicP<Loader>,
    /// The class of each primitive type, by `Kind`.
    pub primitives: [AtomicP<Class>; 14],
    /// How many interfaces have been defined.
    pub interface_count: AtomicU32,
    /// How many hidden classes have been defined.
    pub hidden_count: AtomicU32,
    /// How many modules have been made.
    pub module_count: AtomicU32,
    /// The instances of the signature-polymorphic intrinsics, by name and descriptor.
    pub polymorphic_methods: Table<Method>,
    /// The address and capacity of the archive's table of interned strings.
    pub archived_strings: [AtomicU32; 2],
    /// The address of the archive's own index, or zero.
    pub archive_index: AtomicU32,
    /// The address of what the archive knows of its code, or zero.
    pub code_index: AtomicU32,
    /// The JDK classes and members that the VM names, by the hash of the name: see `runtime::known`.
    pub known: [AtomicU64; 1024],
}

/// The roots of the metadata.
#[inline]
pub fn globals() -> &'static Globals {
    // SAFETY: the span is mapped before any metadata is used, and zeros are a valid `Globals`.
    unsafe { &*(map::STATE.start as *const Globals) }
}

impl Globals {
    /// The bytes at the start of `ROOTS` that are not slots, but the header of the object that `Unsafe` uses as the
    /// base of every static field.
    pub const ANCHOR_SIZE: usize = HEADER_SIZE as usize;

    /// Makes the spaces empty. An archive's spaces are ready as they are mapped.
    pub fn start_empty(&self) {
        for space in Space::ALL {
            let reserved = match space {
                Space::Roots => Globals::ANCHOR_SIZE,
                Space::State => size_of::<Globals>(),
                _ => 0,
            };
            self.tops[space as usize].store((space.span().start + reserved) as u32, Ordering::Release);
        }
    }

    /// Forgets what was allocated in `SCRATCH`, which no archive holds.
    pub fn forget_scratch(&self) {
        self.tops[Space::Scratch as usize].store(map::SCRATCH.start as u32, Ordering::Release);
    }
}
