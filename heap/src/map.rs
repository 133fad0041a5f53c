//! The address map. Everything that an archive holds sits at these fixed addresses, so restoring it is `mmap` alone.
//!
//! Metadata lies below 2 GiB, where an address fits an instruction's immediate; code lies below 4 GiB, so an entry
//! point is 32 bits; objects lie below 32 GiB, so a reference is an address divided by 8. The map starts above the
//! gigabyte in which Linux may place the `brk` heap of a position-dependent executable.

/// A range of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first address.
    pub start: usize,
    /// The address after the last.
    pub end: usize,
}

impl Span {
    const fn then(self, megabytes: usize) -> Span {
        Span { start: self.end, end: self.end + (megabytes << 20) }
    }

    /// Whether `address` lies in the span.
    #[inline]
    pub const fn contains(self, address: usize) -> bool {
        address.wrapping_sub(self.start) < self.size()
    }

    /// The number of bytes in the span.
    #[inline]
    pub const fn size(self) -> usize {
        self.end - self.start
    }
}

const ORIGIN: Span = Span { start: 0x4800_0000, end: 0x4800_0000 };

/// Reference slots outside the heap: static fields, mirrors and resolved constants.
pub const ROOTS: Span = ORIGIN.then(32);
/// Metadata that a run writes: initialisation states, entry slots, counters and primitive static fields.
pub const STATE: Span = ROOTS.then(96);
/// Metadata that compiled code reads: classes and their dispatch tables.
pub const HOT: Span = STATE.then(96);
/// Metadata that the runtime reads: methods and fields.
pub const WARM: Span = HOT.then(160);
/// Metadata that only linking, interpreting and reflection read: class files and constant pools.
pub const COLD: Span = WARM.then(512);
/// Metadata that is never archived: pre-decoded methods and profiles.
pub const SCRATCH: Span = COLD.then(256);
/// Stubs, then archived code, then code compiled in this run.
pub const CODE: Span = SCRATCH.then(384);
/// Archived objects whose references cannot change and stay inside this span. No collection visits them.
pub const CLOSED: Span = CODE.then(2432);
/// The other archived objects. They never move, and may refer to any object.
pub const OPEN: Span = CLOSED.then(1024);
/// The collected heap.
pub const LIVE: Span = Span { start: OPEN.end, end: 32 << 30 };
/// The whole reservation.
pub const ALL: Span = Span { start: ROOTS.start, end: LIVE.end };

const _: () = assert!(COLD.end <= 1 << 31 && CODE.end <= 1 << 32);
