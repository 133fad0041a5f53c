//! The tables that describe a method's code: one array of words, which holds no pointer and is read in place.
//!
//! | Words | Content |
//! | --- | --- |
//! | 3 | The numbers of sites and of scopes; the distance from the frame pointer down to the stack pointer |
//! | 3 a site | Its offset in the code, in ascending order; its scope and bytecode index; its kind and details |
//! | 2 a scope | Its method; its caller's scope and bytecode index |
//! | the rest | Details, which sites share |

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use carafe_classfile::Kind;
use rustc_hash::FxHashMap;

use crate::runtime::listed;
use crate::vm::{ClassId, MethodId, Placement};

listed! {
    /// Why compiled code leaves for the interpreter.
    Reason {
        /// The instruction had not been resolved.
        Unresolved,
        /// The profile had not seen this branch taken.
        Unreached,
        /// The profile had not seen this class here.
        Class,
        /// The profile had not seen null here.
        Null,
        /// A method that had no override has one now.
        Overridden,
        /// The instruction throws.
        Throws,
        /// The profile had not seen an exception reach this method's handlers.
        Handler,
        /// A check that was moved ahead of its loop failed.
        Hoisted,
        /// An index would have left its range at some point of a loop.
Range,
        /// A loop without a poll was to make many iterations.
        LongLoop,
        /// An intrinsic met a case that it leaves to the method.
        Intrinsic,
        /// A call site has a new target.
        Relinked,
        /// An allocation or an initialiser failed within the range of a handler.
        Failed,
        /// Better code is ready for this loop.
        Promoted,
        /// `-XX:+DeoptimizeALot`.
        Stress,
    }
}

/// A place in the bytecode: a scope, which is the method or one inlined in it, and an index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    pub scope: u16,
    pub bci: u16,
}

impl Position {
    const NONE: u32 = u32::MAX;

    pub(crate) fn word(self) -> u32 {
        u32::from(self.scope) << 16 | u32::from(self.bci)
    }

    #[inline]
    pub(crate) fn from_word(word: u32) -> Option<Position> {
        (word != Position::NONE).then_some(Position { scope: (word >> 16) as u16, bci: word as u16 })
    }
}

/// What becomes of an exception that is raised at a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Catch {
    /// It leaves the frame.
    No,
    /// The code at this offset takes it.
    At(u32),
    /// The call returns, and the code after it finds the exception pending.
    Tested,
}

/// Where a deoptimisation finds a value. Offsets count down from the frame pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Bits(u64),
    Word(u32),
    Wide(u32),
    /// The address of an object lies at this offset.
    Address(u32),
    Constant(Placement),
    /// One of the objects that have to be made.
    Removed(u32),
}

/// An interpreter frame to be built.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameState {
    pub at: Position,
    /// How many monitors its `monitorenter` instructions hold.
    pub locks: u16,
    /// How many of the values are local variables. The next is the object of a synchronized method; then the stack.
    pub locals: u16,
    pub values: Vec<Location>,
}

/// An object whose allocation was removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemovedObject {
    pub class: ClassId,
    /// An array's length. One marks a box that comes from `valueOf`.
    pub length: u32,
    /// How many times it is locked.
    pub locks: u32,
    pub fields: Vec<(u32, Kind, Location)>,
}

/// An exit to the interpreter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    pub reason: Reason,
    /// The innermost frame throws rather than run its instruction: what is on its stack, or else what is pending.
    pub throws: bool,
    /// The outermost first.
    pub frames: Vec<FrameState>,
    pub objects: Vec<RemovedObject>,
}

/// What happens at a site.
#[derive(Clone, Debug)]
pub(crate) enum Detail {
    /// A call, with the offsets of the references that live across it.
    Call(Catch, Vec<u32>),
    /// A memory access that faults if its object is null.
    NullFault,
    Exit(Exit),
}

const CALL: u32 = 0;
const NULL_FAULT: u32 = 1;
const EXIT: u32 = 2;
const HEADER: usize = 3;

/// Writes the tables.
pub(crate) fn encode(
    frame_size: u32,
    scopes: &[(MethodId, Option<Position>)],
    mut sites: Vec<(u32, Position, Detail)>,
) -> Vec<u32> {
    sites.sort_by_key(|site| site.0);
    let mut words = vec![sites.len() as u32, scopes.len() as u32, frame_size];
    let (mut details, mut shared) = (Vec::new(), FxHashMap::default());
    let first_detail = HEADER + sites.len() * 3 + scopes.len() * 2;
    for (offset, position, detail) in &sites {
        let (kind, encoded) = match detail {
            Detail::Call(catch, references) => (CALL, encode_call(*catch, references)),
            Detail::NullFault => (NULL_FAULT, Vec::new()),
            Detail::Exit(exit) => (EXIT, encode_exit(exit)),
        };
        let index = *shared.entry(encoded).or_insert_with_key(|encoded| {
            details.extend_from_slice(encoded);
            first_detail + details.len() - encoded.len()
        });
        words.extend([*offset, position.word(), (index as u32) << 2 | kind]);
    }
    words.extend(scopes.iter().flat_map(|(method, caller)| [method.0, caller.map_or(Position::NONE, Position::word)]));
    words.extend(details);
    words
}

/// The catch and the number of words of a bitmap, which has a bit for each eight bytes below the frame pointer.
fn encode_call(catch: Catch, references: &[u32]) -> Vec<u32> {
    let length = references.iter().max().map_or(0, |offset| offset / 8 / 32 + 1);
    let catch = match catch {
        Catch::No => 0,
        Catch::Tested => 1,
        Catch::At(offset) => offset + 2,
    };
    let mut words = vec![0; 1 + length as usize];
    words[0] = catch << 8 | length;
    references.iter().for_each(|offset| words[1 + (offset / 8 / 32) as usize] |= 1 << (offset / 8 % 32));
    words
}

fn encode_exit(exit: &Exit) -> Vec<u32> {
    let counts = (exit.objects.len() as u32) << 16 | (exit.frames.len() as u32) << 8;
    let mut words = vec![counts | u32::from(exit.throws) << 7 | exit.reason as u32];
    for frame in &exit.frames {
        let zero = |value: &&Location| **value == Location::Bits(0);
        words.extend([frame.at.word(), u32::from(frame.locks) << 16 | u32::from(frame.locals)]);
        words.push(frame.values.len() as u32);
        for run in frame.values.chunk_by(|a, b| zero(&a) && zero(&b)) {
            if zero(&&run[0]) { words.push((run.len() as u32) << 3) } else { encode_location(run[0], &mut words) }
        }
    }
    for object in &exit.objects {
        words.extend([object.class.0, object.length, object.locks << 16 | object.fields.len() as u32]);
        for &(offset, kind, value) in &object.fields {
            words.push(offset << 8 | u32::from(kind.letter()));
            encode_location(value, &mut words);
        }
    }
    words
}

/// The low three bits are a tag, of which zero is kept for a run of zeros.
fn encode_location(location: Location, words: &mut Vec<u32>) {
    match location {
        Location::Word(offset) => words.push(offset << 3 | 1),
        Location::Wide(offset) => words.push(offset << 3 | 2),
        Location::Address(offset) => words.push(offset << 3 | 3),
        Location::Removed(index) => words.push(index << 3 | 4),
        Location::Bits(bits) if bits < 1 << 29 => words.push((bits as u32) << 3 | 5),
        Location::Bits(bits) => words.extend([6, bits as u32, (bits >> 32) as u32]),
        Location::Constant(Placement::Fixed(reference)) => words.extend([7, reference]),
        Location::Constant(Placement::Root(address)) => words.extend([15, address]),
    }
}

/// A view of the tables of one method's code.
#[derive(Clone, Copy)]
pub struct Tables<'a>(pub &'a [u32]);

/// A return address, or an instruction that may fault.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    tables: Tables<'a>,
    words: &'a [u32; 3],
}

/// Where a search last ended. Any value is safe, so searches may share one.
#[derive(Default)]
pub struct Hint(AtomicU32);

impl Hint {
    pub const fn new() -> Hint {
        Hint(AtomicU32::new(0))
    }

    /// As the slice's method.
    #[inline]
    pub fn partition_point<T>(&self, items: &[T], is_before: impl Fn(&T) -> bool) -> usize {
        let guess = self.0.load(Relaxed) as usize;
        if items.get(guess).is_some_and(|item| !is_before(item)) && (guess == 0 || is_before(&items[guess - 1])) {
            return guess;
        }
        let point = items.partition_point(is_before);
        self.0.store(point as u32, Relaxed);
        point
    }
}

impl<'a> Tables<'a> {
    #[inline]
    fn sites(self) -> &'a [[u32; 3]] {
        self.0[HEADER..][..self.0[0] as usize * 3].as_chunks().0
    }

    #[inline]
    fn scopes(self) -> &'a [[u32; 2]] {
        self.0[HEADER + self.0[0] as usize * 3..][..self.0[1] as usize * 2].as_chunks().0
    }

    /// The distance from the frame pointer down to the stack pointer.
    #[inline]
    pub fn frame_size(self) -> u32 {
        self.0[2]
    }

    /// The method of a scope. The compiled method's own is the first.
    #[inline]
    pub fn method(self, scope: u16) -> MethodId {
        MethodId(self.scopes()[usize::from(scope)][0])
    }

    /// The code up to each site, as its first offset and the site's place in the bytecode.
    pub fn stretches(self) -> impl Iterator<Item = (u32, Position)> + 'a {
        let starts = std::iter::once(0).chain(self.sites().iter().map(|site| site[0]));
        starts.zip(self.sites()).filter_map(|(start, site)| Some((start, Position::from_word(site[1])?)))
    }

    /// The call that returns to `offset`, or with `fault` the instruction there.
    /// `hint` keeps the place of the answer for the next search.
    #[inline]
    pub fn site(self, offset: u32, fault: bool, hint: &Hint) -> Option<Site<'a>> {
        let sites = self.sites();
        let here =
            sites[hint.partition_point(sites, |site| site[0] < offset)..].iter().take_while(|site| site[0] == offset);
        here.map(|words| Site { tables: self, words }).find(|site| (site.kind() == NULL_FAULT) == fault)
    }
}

impl<'a> Site<'a> {
    #[inline]
    fn kind(self) -> u32 {
        self.words[2] & 3
    }

    #[inline]
    fn details(self) -> &'a [u32] {
        &self.tables.0[(self.words[2] >> 2) as usize..]
    }

    /// Whether the interpreter has taken over the frame.
    #[inline]
    pub fn is_exit(self) -> bool {
        self.kind() == EXIT
    }

    /// The methods that are running here and their bytecode indices, the innermost first.
    #[inline]
    pub fn frames(self) -> impl Iterator<Item = (MethodId, u16)> + 'a {
        let tables = self.tables;
        let caller = move |at: &Position| Position::from_word(tables.scopes()[usize::from(at.scope)][1]);
        std::iter::successors(Position::from_word(self.words[1]), caller)
            .map(move |at| (tables.method(at.scope), at.bci))
    }

    #[inline]
    pub fn catch(self) -> Catch {
        match if self.kind() == CALL { self.details()[0] >> 8 } else { 0 } {
            0 => Catch::No,
            1 => Catch::Tested,
            offset => Catch::At(offset - 2),
        }
    }

    /// Calls `visit` with the distance below the frame pointer of each address of an object.
    #[inline]
    pub fn references(self, mut visit: impl FnMut(usize)) {
        if self.kind() != CALL {
            return;
        }
        let details = self.details();
        for (index, &word) in details[1..][..(details[0] & 0xff) as usize].iter().enumerate() {
            let mut rest = word;
            while rest != 0 {
                visit((index * 32 + rest.trailing_zeros() as usize) * 8);
                rest &= rest - 1;
            }
        }
    }

    /// The exit that this site is.
    pub fn exit(self) -> Option<Exit> {
        self.is_exit().then(|| Reader(self.details().iter()).exit())
    }
}

struct Reader<'a>(std::slice::Iter<'a, u32>);

impl Reader<'_> {
    fn word(&mut self) -> u32 {
        *self.0.next().expect("the tables are whole")
    }

    fn exit(&mut self) -> Exit {
        let head = self.word();
        Exit {
            reason: Reason::ALL[(head & 0x7f) as usize],
            throws: head & 0x80 != 0,
            frames: (0..head >> 8 & 0xff).map(|_| self.frame()).collect(),
            objects: (0..head >> 16).map(|_| self.object()).collect(),
        }
    }

    fn frame(&mut self) -> FrameState {
        let (at, counts, length) = (self.word(), self.word(), self.word() as usize);
        let mut values = Vec::with_capacity(length);
        while values.len() < length {
            match self.word() {
                run if run & 7 == 0 => values.resize(values.len() + (run >> 3) as usize, Location::Bits(0)),
                word => values.push(self.location(word)),
            }
        }
        FrameState {
            at: Position::from_word(at).unwrap_or_default(),
            locks: (counts >> 16) as u16,
            locals: counts as u16,
            values,
        }
    }

    fn object(&mut self) -> RemovedObject {
        let (class, length, counts) = (ClassId(self.word()), self.word(), self.word());
        let field = |_| {
            let (place, word) = (self.word(), self.word());
            (place >> 8, Kind::of(&[place as u8]), self.location(word))
        };
        RemovedObject { class, length, locks: counts >> 16, fields: (0..counts & 0xffff).map(field).collect() }
    }

    fn location(&mut self, word: u32) -> Location {
        match (word & 7, word >> 3) {
            (1, offset) => Location::Word(offset),
            (2, offset) => Location::Wide(offset),
            (3, offset) => Location::Address(offset),
            (4, index) => Location::Removed(index),
            (5, bits) => Location::Bits(bits.into()),
            (6, _) => Location::Bits(u64::from(self.word()) | u64::from(self.word()) << 32),
            (_, 0) => Location::Constant(Placement::Fixed(self.word())),
            _ => Location::Constant(Placement::Root(self.word())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sites_read_back_as_they_were_written() {
        let inner = Position { scope: 1, bci: 7 };
        let values = vec![
            Location::Bits(0),
            Location::Bits(0),
            Location::Bits(u64::MAX),
            Location::Word(24),
            Location::Removed(0),
            Location::Constant(Placement::Root(0x4800_0010)),
            Location::Constant(Placement::Fixed(0x2000_0000)),
        ];
        let object =
            RemovedObject { class: ClassId(64), length: 0, locks: 1, fields: vec![(8, Kind::Long, Location::Bits(0))] };
        let frames = vec![FrameState { at: inner, locks: 2, locals: 4, values }];
        let exit = Exit { reason: Reason::Class, throws: true, frames, objects: vec![object] };
        let scopes = [(MethodId(100), None), (MethodId(200), Some(Position { scope: 0, bci: 3 }))];
        let sites = vec![
            (40, inner, Detail::Exit(exit.clone())),
            (10, inner, Detail::NullFault),
            (10, Position::default(), Detail::Call(Catch::At(90), vec![16, 800])),
        ];
        let words = encode(48, &scopes, sites);
        let tables = Tables(&words);

        let call = tables.site(10, false, &Hint::new()).unwrap();
        let mut references = Vec::new();
        call.references(|offset| references.push(offset));
        assert_eq!((call.catch(), references), (Catch::At(90), vec![16, 800]));
        let frames: Vec<_> = tables.site(10, true, &Hint::new()).unwrap().frames().collect();
        assert_eq!(frames, [(MethodId(200), 7), (MethodId(100), 3)]);
        assert_eq!(tables.site(40, false, &Hint::new()).unwrap().exit(), Some(exit));
        assert!(tables.site(11, false, &Hint::new()).is_none());
    }
}
