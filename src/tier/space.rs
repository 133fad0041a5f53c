//! The code space: stubs, then archived code, then what this run compiles.
//!
//! No page is writable and executable through one mapping: new code is written through a second view of its memory.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use carafe_heap::map::{CODE, Span};
use carafe_jit::runtime::Stub;
use carafe_jit::tables::{Hint, Tables};
use carafe_jit::{Compiled, Compiler, Processor};
use parking_lot::Mutex;

use super::layout::LAYOUT;
use super::{arch, faults, profilers, reclaim};
use crate::meta::{Class, Method, P, Pieces, Slice, Space, globals};
use crate::vm::vm;

/// The part of the span that is used. An aarch64 call reaches this far.
const CAPACITY: usize = 128 << 20;
/// How much is written before the writable view's pages are dropped, since they count as resident a second time.
const WINDOW: usize = 256 << 10;
/// This run's code is handed out in units of this many bytes.
const GRANULE: usize = 64;

/// Superseded code is not looked for until this much has been compiled.
const FIRST_SWEEP: usize = 16 << 20;

/// One method's code.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Code {
    pub start: u32,
    pub entry: u32,
    tables: Slice<u32>,
}

impl Code {
    pub fn tables(self) -> Tables<'static> {
        Tables(self.tables.all())
    }

    pub fn method(self) -> P<Method> {
        P::at(self.tables().method(0).0)
    }

    pub fn is_archived(self) -> bool {
        archived().is_some_and(|index| self.start < index.end)
    }

    /// The classes that it names, and that could be unloaded.
    pub fn classes(self) -> &'static [P<Class>] {
        piece_at(self.start as usize).map_or(&[], |piece| piece.classes.all())
    }
}

/// Code of this run. Its tables and its list of classes follow it in memory.
#[repr(C)]
struct Piece {
    code: Code,
    classes: Slice<P<Class>>,
    /// Its granules.
    first: u32,
    end: u32,
}

impl Piece {
    fn size(tables: usize, classes: usize) -> usize {
        size_of::<Piece>() + (tables + classes) * 4
    }
}

/// For each granule, the address of its [`Piece`], or zero.
static OWNERS: [AtomicU32; CAPACITY / GRANULE] = [const { AtomicU32::new(0) }; CAPACITY / GRANULE];

fn owners(start: usize, end: usize) -> &'static [AtomicU32] {
    &OWNERS[(start - CODE.start) / GRANULE..(end - CODE.start) / GRANULE]
}

#[inline]
fn piece_at(address: usize) -> Option<P<Piece>> {
    P::from_address(OWNERS[(address - CODE.start) / GRANULE].load(Ordering::Acquire))
}

/// What an archive knows of its code.
#[repr(C)]
pub struct CodeIndex {
    pub(super) processor: Processor,
    pub(super) stubs: Slice<u32>,
    /// Where each of the methods starts, in ascending order. They stand apart so that a search touches few pages.
    starts: Slice<u32>,
    pub(super) methods: Slice<Code>,
    pub(super) end: u32,
}

pub fn archived() -> Option<&'static CodeIndex> {
    P::from_address(globals().code_index.load(Ordering::Acquire)).map(P::get)
}

struct Writer {
    stubs: Vec<u32>,
    /// The first address that this run writes, and its place in the writable view.
    base: usize,
    view: usize,
    /// Whether freed addresses are used again. An emulator would go on running its translation of the old code.
    reuses: bool,
    /// The first address that has never been used, and the unused parts below it.
    top: usize,
    holes: Pieces,
    pieces: BTreeSet<u32>,
    /// The bytes written through the view since its pages were dropped.
    written: usize,
    /// The bytes that the pieces take, and at how many the next sweep is due.
    used: usize,
    next_sweep: usize,
}

/// Whether code has found no room, and none has been freed since.
static IS_FULL: AtomicBool = AtomicBool::new(false);

pub fn is_full() -> bool {
    IS_FULL.load(Ordering::Relaxed)
}

/// Whether more than half of the room is taken.
pub fn is_tight() -> bool {
    WRITER.lock().as_ref().is_some_and(|writer| writer.used > writer.room() / 2)
}

static WRITER: Mutex<Option<Writer>> = Mutex::new(None);

impl Writer {
    fn open(compiler: &mut Compiler) -> io::Result<Writer> {
        let base = archived().map_or(CODE.start, |index| (index.end as usize).next_multiple_of(region::page::size()));
        let size = CODE.start + CAPACITY - base;
        let anonymous = map_twice(base, size);
        let (reuses, view) = (anonymous.is_ok(), anonymous.or_else(|_| map_file_twice(base, size))?);
        let stubs = archived().map(|index| index.stubs.to_vec()).unwrap_or_default();
        let (holes, pieces) = (Pieces::new(), BTreeSet::new());
        let mut writer =
            Writer { stubs, base, view, reuses, top: base, holes, pieces, written: 0, used: 0, next_sweep: 0 };
        writer.plan_sweep();
        if writer.stubs.is_empty() {
            writer.write_stubs(compiler);
            faults::install_handler();
        }
        Ok(writer)
    }

    fn write_stubs(&mut self, compiler: &mut Compiler) {
        let mut stubs: Vec<_> = Stub::all().map(|stub| (stub, compiler.stub(&LAYOUT, stub))).collect();
        for (_, compiled) in &stubs {
            let address = compiled.place(self.top.next_multiple_of(16) as u32);
            self.stubs.push(address);
            self.top = address as usize + compiled.code.len();
        }
        for ((stub, compiled), address) in stubs.iter_mut().zip(self.stubs.clone()) {
            self.write(compiled, address);
            profilers::announce_stub(*stub, address, address + compiled.code.len() as u32);
        }
        self.top = self.top.next_multiple_of(GRANULE);
    }

    /// How many bytes this run may fill.
    fn room(&self) -> usize {
        let allowed = vm().options.number("ReservedCodeCacheSize").map_or(CAPACITY, |bytes| bytes as usize);
        allowed.min(CODE.start + CAPACITY - self.base)
    }

    /// The next sweep comes when the code has doubled, or has taken half of the room that is left.
    fn plan_sweep(&mut self) {
        let half = (self.room().saturating_sub(self.used) / 2).max(self.room() / 32);
        self.next_sweep = self.used + self.used.max(FIRST_SWEEP).min(half);
    }

    /// Takes fresh addresses.
    fn extend(&mut self, size: usize) -> io::Result<usize> {
        if self.top + size > self.base + self.room() {
            return Err(io::Error::other("the code space is full"));
        }
        self.top += size;
        Ok(self.top - size)
    }

    fn write(&mut self, compiled: &mut Compiled, address: u32) {
        compiled.link(address, &self.stubs);
        let (address, size) = (address as usize, compiled.code.len());
        // SAFETY: the view has room, and nothing runs at these addresses yet.
        unsafe {
            ((self.view + address - self.base) as *mut u8).copy_from_nonoverlapping(compiled.code.as_ptr(), size)
        };
        arch::flush(address, address + size);
        self.written += size;
        if self.written > WINDOW {
            // SAFETY: the memory is shared, so its contents stay.
            unsafe { libc::madvise(self.view as _, self.top - self.base, libc::MADV_DONTNEED) };
            self.written = 0;
        }
    }
}

fn checked(mapped: *mut libc::c_void) -> io::Result<usize> {
    if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(mapped as usize) }
}

/// Maps executable memory at `address`, and gives the address of a writable view of it. The memory is anonymous,
/// since `perf` takes no names for a file from its map.
fn map_twice(address: usize, size: usize) -> io::Result<usize> {
    let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the code span is the VM's own, and this part of it is unused. A size of zero duplicates a shared mapping.
    unsafe {
        let view = checked(libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0))?;
        checked(libc::mremap(view as _, 0, size, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, address))
            .inspect_err(|_| _ = libc::munmap(view as _, size))?;
        region::protect(address as *const u8, size, region::Protection::READ_EXECUTE).map_err(io::Error::other)?;
        Ok(view)
    }
}

/// As [`map_twice`], for emulators that can't duplicate a mapping.
fn map_file_twice(address: usize, size: usize) -> io::Result<usize> {
    // SAFETY: as there; and the descriptor is new, and used only if it is valid.
    unsafe {
        let descriptor = libc::memfd_create(c"carafe-code".as_ptr(), libc::MFD_CLOEXEC);
        let file = (descriptor >= 0).then(|| File::from_raw_fd(descriptor)).ok_or_else(io::Error::last_os_error)?;
        file.set_len(size as u64)?;
        let map = |at: usize, access, flags| checked(libc::mmap(at as _, size, access, flags, descriptor, 0));
        map(address, libc::PROT_READ | libc::PROT_EXEC, libc::MAP_SHARED | libc::MAP_FIXED)?;
        map(0, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED)
    }
}

fn with_writer<T>(compiler: &mut Compiler, work: impl FnOnce(&mut Writer) -> io::Result<T>) -> io::Result<T> {
    match &mut *WRITER.lock() {
        Some(writer) => work(writer),
        empty => work(empty.insert(Writer::open(compiler)?)),
    }
}

/// Gives an address to code that names `classes`. It fails if the code space is full or can't be made.
pub fn install(compiler: &mut Compiler, compiled: &mut Compiled, classes: &[P<Class>]) -> io::Result<Code> {
    with_writer(compiler, |writer| {
        let size = (compiled.place(0) as usize + compiled.code.len()).next_multiple_of(GRANULE);
        let first = writer.holes.take(size).map_or_else(|| writer.extend(size), Ok);
        if first.is_err() || writer.used + size > writer.next_sweep {
            IS_FULL.store(first.is_err(), Ordering::Relaxed);
            reclaim::request();
        }
        let first = first? as u32;
        writer.used += size;
        let (start, words) = (compiled.place(first), compiled.tables.len());
        writer.write(compiled, start);

        let piece = P::<Piece>::at(Space::Scratch.lend(Piece::size(words, classes.len())));
        let tables = Slice::<u32>::at(piece.address() + Piece::size(0, 0) as u32, words);
        let listed = Slice::<P<Class>>::at(piece.address() + Piece::size(words, 0) as u32, classes.len());
        let code = Code { start, entry: start + compiled.entry, tables };
        // SAFETY: the memory is fresh, and has room for all three.
        unsafe {
            (tables.address() as usize as *mut u32).copy_from_nonoverlapping(compiled.tables.as_ptr(), words);
            (listed.address() as usize as *mut P<Class>).copy_from_nonoverlapping(classes.as_ptr(), classes.len());
            piece.as_ptr().write(Piece { code, classes: listed, first, end: first + size as u32 });
        }
        let granules = owners(first as usize, first as usize + size);
        granules.iter().for_each(|owner| owner.store(piece.address(), Ordering::Release));
        writer.pieces.insert(piece.address());
        Ok(code)
    })
}

/// Frees each piece of this run's code of which `is_dead` says that nothing runs it or leads to it any more.
pub fn free(mut is_dead: impl FnMut(Code) -> bool) {
    let Some(writer) = &mut *WRITER.lock() else { return };
    let before = writer.used;
    let Writer { pieces, holes, used, reuses, .. } = writer;
    for piece in pieces.extract_if(.., |&piece| is_dead(P::<Piece>::at(piece).code)).map(P::<Piece>::at) {
        let span = Span { start: piece.first as usize, end: piece.end as usize };
        owners(span.start, span.end).iter().for_each(|owner| owner.store(0, Ordering::Relaxed));
        if *reuses {
            *used -= span.end - span.start;
            IS_FULL.store(false, Ordering::Relaxed);
            holes.give(span);
        }
        Space::Scratch.give_back(piece.address(), Piece::size(piece.code.tables.len(), piece.classes.len()));
    }
    writer.plan_sweep();
    crate::log!(CodeCache, "freed {} bytes of code, and kept {}", before - writer.used, writer.used);
}

/// Lays code out densely for an archive, and describes it in metadata.
pub fn pack(compiler: &mut Compiler, all: &mut [Compiled]) -> io::Result<&'static CodeIndex> {
    let arena = &globals().arena;
    with_writer(compiler, |writer| {
        let mut methods = Vec::new();
        for compiled in all {
            let start = compiled.place(writer.top as u32);
            writer.extend(start as usize + compiled.code.len() - writer.top)?;
            writer.write(compiled, start);
            let tables = arena.copy(Space::Cold, &compiled.tables);
            methods.push(Code { start, entry: start + compiled.entry, tables });
        }
        let index = CodeIndex {
            processor: Processor::host(),
            stubs: arena.copy(Space::Cold, &writer.stubs),
            starts: arena.collect(Space::Cold, methods.iter().map(|code| code.start)),
            methods: arena.copy(Space::Cold, &methods),
            end: writer.top as u32,
        };
        let index = arena.put(Space::State, index);
        globals().code_index.store(index.address(), Ordering::Release);
        Ok(index.get())
    })
}

/// The code that holds an address of the code span. None for a stub.
#[inline]
pub fn find(pc: usize, hint: &Hint) -> Option<Code> {
    match archived() {
        Some(index) if pc < index.end as usize => {
            Some(index.methods[hint.partition_point(&index.starts, |&start| start as usize <= pc).checked_sub(1)?])
        }
        _ => piece_at(pc).map(|piece| piece.code),
    }
}
