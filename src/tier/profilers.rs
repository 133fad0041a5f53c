//! Naming compiled code and interpreted methods for `perf`.
//!
//! An interpreted method has no code to name. So while a profiler listens, each is run through its own copy of a few
//! instructions, whose frame stands for the method on the native stack.

use std::fmt;
use std::io::Write;
use std::ops::Range;
use std::sync::OnceLock;

use carafe_jit::runtime::Stub;
use carafe_jit::tables::Position;
use carafe_perf::symbols::{Line, Symbols};
use memmap2::MmapMut;
use parking_lot::{Mutex, RwLock};
use region::Protection;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::arch;
use super::space::{Code, CodeIndex};
use crate::interp;
use crate::meta::{Method, P};
use crate::vm::vm;

static SYMBOLS: OnceLock<Mutex<Symbols>> = OnceLock::new();

/// Opens the files that `-XX:+PerfMap` and `-XX:+JitDump` ask for.
pub fn start() {
    let options = &vm().options.tier;
    if options.perf_map || options.jit_dump {
        match Symbols::create(options.perf_map, options.jit_dump) {
            Ok(symbols) => _ = SYMBOLS.set(Mutex::new(symbols)),
            Err(why) => _ = writeln!(std::io::stderr(), "carafe: cannot write {why}"),
        }
        interp::observe_calls();
    }
}

/// Whether a profiler is told of code.
#[inline]
pub fn is_listening() -> bool {
    SYMBOLS.get().is_some()
}

fn bytes(place: Range<usize>) -> &'static [u8] {
    // SAFETY: callers name code, which is mapped and readable.
    unsafe { std::slice::from_raw_parts(place.start as *const u8, place.len()) }
}

/// Names the code that lies at `place`.
pub fn announce(name: fmt::Arguments, place: Range<usize>, lines: impl FnOnce() -> Vec<Line>) {
    if let Some(symbols) = SYMBOLS.get() {
        let _ = symbols.lock().add(&name.to_string(), bytes(place), lines);
    }
}

pub(super) fn announce_stub(stub: Stub, start: u32, end: u32) {
    announce(format_args!("stub {stub:?}"), start as usize..end as usize, Vec::new);
}

/// `positions` says from which offset on the code stands for each place in the bytecode.
pub(super) fn announce_method(code: Code, end: u32, sort: &str, positions: impl Iterator<Item = (u32, Position)>) {
    let line = |(offset, at): (u32, Position)| {
        let method = P::<Method>::at(code.tables().method(at.scope).0);
        let (package, file) = (String::from_utf8_lossy(method.holder.package_name()), method.holder.source_file()?);
        let file = if package.is_empty() { file.to_string() } else { format!("{package}/{file}") };
        Some(Line { offset, file, number: method.line_at(at.bci)?.into() })
    };
    let (method, place) = (code.method(), code.start as usize..end as usize);
    announce(format_args!("{}::{} [{sort}]", method.holder, method.name), place, || {
        positions.filter_map(line).collect()
    });
}

/// Names the code of an archive. None of it may have run yet.
pub(super) fn announce_archive(index: &CodeIndex) {
    move_to_anonymous_memory(carafe_heap::map::CODE.start..index.end as usize);
    let starts = index.stubs.iter().copied().chain(index.methods.iter().map(|code| code.start));
    let mut ends = starts.skip(1).chain([index.end]);
    for ((stub, &start), end) in Stub::all().zip(index.stubs.all()).zip(&mut ends) {
        announce_stub(stub, start, end);
    }
    for (&code, end) in index.methods.iter().zip(ends) {
        announce_method(code, end, "archived", code.tables().stretches());
    }
}

/// For an address in a mapped file, `perf` looks for names in that file alone.
fn move_to_anonymous_memory(place: Range<usize>) {
    let (copy, start, size) = (bytes(place.clone()).to_vec(), place.start as *mut u8, place.len());
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the pages hold only this code, which nothing runs yet, and they get the same bytes again.
    unsafe {
        let mapped = libc::mmap(start.cast(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        assert!(mapped == start.cast(), "there is no memory for the archive's code");
        start.copy_from_nonoverlapping(copy.as_ptr(), size);
        region::protect(start, size, Protection::READ_EXECUTE).expect("code can be made executable");
    }
    arch::flush(place.start, place.end);
}

/// The copies of [`arch::relay`].
struct Relays {
    named: FxHashMap<P<Method>, usize>,
    unused: Range<usize>,
}

static RELAYS: RwLock<Relays> = RwLock::new(Relays { named: FxHashMap::with_hasher(FxBuildHasher), unused: 0..0 });

#[cold]
fn new_relay(method: P<Method>) -> usize {
    let Relays { named, unused } = &mut *RELAYS.write();
    if unused.start == unused.end {
        let (original, mut block) =
            (arch::relay as *const () as usize, MmapMut::map_anon(64 << 10).expect("there is memory"));
        block
            .chunks_mut(arch::RELAY_SIZE)
            .for_each(|copy| copy.copy_from_slice(bytes(original..original + arch::RELAY_SIZE)));
        let block = Box::leak(Box::new(block.make_exec().expect("code can be made executable"))).as_ptr_range();
        *unused = block.start as usize..block.end as usize;
        arch::flush(unused.start, unused.end);
    }
    let relay = unused.start;
    unused.start += arch::RELAY_SIZE;
    announce(format_args!("{}::{} [interpreted]", method.holder, method.name), relay..unused.start, Vec::new);
    named.insert(method, relay);
    relay
}

/// Does `work` below a native frame that bears the name of `method`.
#[cold]
pub fn in_name_of<T>(method: P<Method>, mut work: impl FnMut() -> T) -> T {
    extern "C" fn call(work: &mut &mut dyn FnMut()) {
        work();
    }
    let known = RELAYS.read().named.get(&method).copied();
    // SAFETY: the address is that of a copy of `relay`, whose instructions work anywhere.
    let relay = unsafe { std::mem::transmute::<usize, arch::Relay>(known.unwrap_or_else(|| new_relay(method))) };
    let mut outcome = None;
    let mut erased: &mut dyn FnMut() = &mut || outcome = Some(work());
    relay(&mut erased, call);
    outcome.expect("the relay has made its call")
}

pub(super) fn forget_unloaded() {
    RELAYS.write().named.retain(|method, _| !method.holder.is_unloaded());
}
