//! The recorder, which watches initialisers run in assembly.
//!
//! Nothing is collected in assembly, so an object's address tells who allocated it: a transaction, the library, or the
//! process, whose objects exist in no other run.

mod accesses;
mod calls;
mod declared;
pub mod library;
mod transactions;

use std::cell::RefCell;
use std::collections::BTreeSet;

pub use accesses::{observe_elements, observe_field, observe_step};
pub use calls::{observe_call, observe_native};
use carafe_classfile::Kind;
use carafe_heap::Ref;
use rustc_hash::{FxHashMap, FxHashSet};
pub use transactions::{initialize_in_assembly, linking, observe_link};

use super::index::{Source, Step};
use super::is_assembling;
use crate::meta::{Class, Field, P};
use crate::runtime::{Result, Thrown, exceptions, frames, objects, strings};
use crate::thread::Thread;
use crate::{class, offset};

/// A transaction's place in [`Recorder::transactions`].
pub type Id = usize;

/// Who runs, and so who owns what is allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Booting, loading a class, or an initialiser that must finish though it cannot be archived.
    Process,
    /// An entry point or initialiser that [`library`] lists. Its objects are archived as they are at the end.
    Library,
    Transaction(Id),
}

/// A field or element. That of no object is a static field, and `offset` is its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub object: Ref,
    pub offset: u32,
    pub kind: Kind,
}

impl Cell {
    pub fn read(self) -> u64 {
        objects::read(self.object.address() + self.offset as usize, self.kind)
    }

    fn write(self, bits: u64) {
        objects::write(self.object.address() + self.offset as usize, self.kind, bits, false);
    }

    /// The object in `bits`, which are a value of this cell.
    pub fn target(self, bits: u64) -> Option<Ref> {
        (self.kind == Kind::Reference && bits != 0).then_some(Ref(bits as u32))
    }
}

/// A [`Step`] in terms of the assembly's own addresses.
#[derive(Clone, Copy, Debug)]
pub enum Entry {
    Step(Step),
    Read(Cell, u64),
    Write(Cell, u64),
    /// A source other than a place gave this object, or null.
    Obtain(Source, Ref),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    /// It cannot be archived, for this reason.
    Live(String),
    /// It is part of a cycle, and has joined the transaction that began it.
    Merged(Id),
    Committed,
}

pub struct Transaction {
    /// The class that it initialises, or in which it links a call site or constant.
    pub class: P<Class>,
    pub status: Status,
    pub log: Vec<Entry>,
    /// The classes whose initialisers it has absorbed.
    pub members: Vec<P<Class>>,
    /// The cells of its own that hold objects of the process.
    pub patches: Vec<(Cell, Ref)>,
    /// Whether booting or the library needs it to run to the end, archived or not.
    must_finish: bool,
    /// The oldest running transaction whose state it has touched.
    joins: Option<Id>,
    /// Its first entry in [`Recorder::segments`].
    first_segment: usize,
    /// What the log has established of each cell; None if it has a write that awaits its value.
    known: FxHashMap<Cell, Option<u64>>,
    /// The objects of the process that the log has reached.
    bound: FxHashSet<Ref>,
    dependencies: FxHashSet<P<Class>>,
    /// The entries of the log from here on may be writes that await their values.
    synced: usize,
    undo: Vec<(Cell, u64)>,
    steps: u64,
}

/// The objects from one address up to the next segment's.
struct Segment {
    start: usize,
    owner: Owner,
    /// Their bytes when their transaction committed.
    snapshot: Box<[u8]>,
}

#[derive(Default)]
pub struct Recorder {
    scopes: Vec<Owner>,
    segments: Vec<Segment>,
    pub transactions: Vec<Transaction>,
    /// Those that have been committed, in that order.
    pub committed: Vec<Id>,
    /// The latest transaction of each class that has an initialiser, and is not the library's.
    pub by_class: FxHashMap<P<Class>, Id>,
    /// The value of each static field, by address, when its class's transaction committed.
    pub statics: FxHashMap<u32, u64>,
    fields: FxHashMap<u32, P<Field>>,
    /// Objects that count as the library's, whoever allocated them.
    shared: FxHashSet<Ref>,
    /// Arrays that never change, and those whose elements never change once they are not zero.
    frozen: FxHashSet<Ref>,
    stable: FxHashSet<Ref>,
    /// The pool entries whose links must not be archived.
    pub unsettled_links: FxHashSet<(P<Class>, u16)>,
    /// The properties that the library has read.
    pub tuning: BTreeSet<String>,
    /// The properties and variables that were set in training.
    pub set_in_training: FxHashSet<(bool, String)>,
    pub inputs: Vec<carafe_aot::record::Input>,
    /// The classes whose initialisers threw in training, perhaps for want of memory.
    pub failed: FxHashSet<P<Class>>,
    /// The streams on declared files, each with what it reads from until it is closed.
    streams: FxHashMap<Ref, Option<Ref>>,
    /// The classes that transactions found to be missing.
    pub absent: BTreeSet<String>,
    /// The exception that abandons a transaction.
    abandonment: Ref,
}

thread_local! {
    static RECORDER: RefCell<Recorder> = RefCell::default();
}

/// Gives `work` the recorder. No Java may run meanwhile.
pub fn with<T>(work: impl FnOnce(&mut Recorder) -> T) -> T {
    RECORDER.with_borrow_mut(work)
}

/// Whether `class` is the JDK's own. No application can reach into those.
pub fn is_jdk(class: P<Class>) -> bool {
    class.loader.is_privileged()
}

impl Recorder {
    /// The transaction that `id` has become part of.
    pub fn root(&self, mut id: Id) -> Id {
        while let Status::Merged(parent) = self.transactions[id].status {
            id = parent;
        }
        id
    }

    fn effective(&self, owner: Owner) -> Owner {
        let Owner::Transaction(id) = owner else { return owner };
        let id = self.root(id);
        if matches!(self.transactions[id].status, Status::Live(_)) { Owner::Process } else { Owner::Transaction(id) }
    }

    fn segment(&self, object: Ref) -> Option<&Segment> {
        self.segments[..self.segments.partition_point(|segment| segment.start <= object.address())].last()
    }

    /// Whose `object` is.
    pub fn owner(&mut self, object: Ref) -> Owner {
        let class = Class::of(object);
        if class == class!("java/lang/Class")
            || self.shared.contains(&object)
            || object == crate::runtime::objects::static_base()
        {
            return Owner::Library;
        }
        let owner = self.segment(object).map_or(Owner::Process, |segment| self.effective(segment.owner));
        // An interned string is the same in every run, whoever was first to ask for it.
        let may_vanish =
            !matches!(owner, Owner::Library) && !self.is_committed(owner) && Some(owner) != self.scopes.last().copied();
        if may_vanish && class == class!("java/lang/String") && strings::is_interned(object) {
            self.shared.extend([object, object.get(offset!("java/lang/String", "value"))]);
            return Owner::Library;
        }
        owner
    }

    pub fn is_committed(&self, owner: Owner) -> bool {
        matches!(owner, Owner::Transaction(id) if self.transactions[id].status == Status::Committed)
    }

    /// Whose the static fields of `class` are. Those of a class with no initialiser are nobody's.
    fn owner_of_statics(&self, class: P<Class>) -> Option<Owner> {
        match self.by_class.get(&class) {
            Some(&id) => Some(self.effective(Owner::Transaction(id))),
            None => library::is_library(&class).then_some(Owner::Library),
        }
    }

    /// Whose `cell` is.
    pub fn owner_of_cell(&mut self, cell: Cell) -> Option<Owner> {
        if cell.object.is_null() {
            self.owner_of_statics(self.fields[&cell.offset].holder)
        } else {
            Some(self.owner(cell.object))
        }
    }

    /// The address of the bytes that the archive gets for `object`.
    pub fn archived_address(&self, object: Ref) -> usize {
        match self.segment(object).filter(|segment| !segment.snapshot.is_empty() && !self.shared.contains(&object)) {
            Some(segment) if Class::of(object) != class!("java/lang/Class") => {
                segment.snapshot.as_ptr() as usize + (object.address() - segment.start)
            }
            _ => object.address(),
        }
    }

    /// Makes `object` the library's.
    pub fn share(&mut self, object: Ref) -> bool {
        self.shared.insert(object)
    }

    /// The transaction that is being recorded, and whether the library is at work for it.
    fn current(&self) -> Option<(Id, bool)> {
        let scope = *self.scopes.iter().rev().find(|&&scope| scope != Owner::Library)?;
        let Owner::Transaction(id) = self.effective(scope) else { return None };
        Some((id, self.scopes.last() == Some(&Owner::Library)))
    }

    fn switch(&mut self, thread: &Thread) {
        let (start, owner) = (thread.mutator.top, self.scopes.last().copied().unwrap_or(Owner::Process));
        self.segments.push(Segment { start, owner, snapshot: Box::default() });
    }

    fn enter(&mut self, thread: &Thread, owner: Owner) {
        if owner != Owner::Library {
            self.sync();
        }
        self.scopes.push(owner);
        self.switch(thread);
    }

    fn leave(&mut self, thread: &Thread) {
        self.scopes.pop();
        self.switch(thread);
    }

    /// Gives the current transaction's writes the values that their cells hold now.
    fn sync(&mut self) {
        let Some((id, _)) = self.current() else { return };
        let transaction = &mut self.transactions[id];
        for entry in &mut transaction.log[transaction.synced..] {
            if let Entry::Write(cell, bits) = entry {
                *bits = cell.read();
                transaction.known.insert(*cell, Some(*bits));
            }
        }
        transaction.synced = transaction.log.len();
    }

    /// Rules out archiving the current transaction.
    fn doom(&mut self, thread: &Thread, reason: std::fmt::Arguments) {
        let Some((id, _)) = self.current() else { return };
        let mut text = reason.to_string();
        frames::walk(thread, |frame| {
            text += &format!("\n\tat {frame}");
            if frame.method.name == "<clinit>" || text.len() > 2000 {
                std::ops::ControlFlow::Break(())
            } else {
                std::ops::ControlFlow::Continue(())
            }
        });
        self.transactions[id].status = Status::Live(text);
    }

    /// If the pending exception says that a class is missing, has the current transaction rely on that.
    fn note_absence(&mut self, thread: &Thread) -> bool {
        let is_missing = thread.has_thrown("java/lang/ClassNotFoundException");
        let (Some((id, false)), Some(name)) =
            (self.current(), exceptions::message(thread.exception).filter(|_| is_missing))
        else {
            return false;
        };
        self.absent.insert(name.replace('.', "/"));
        self.append(thread, id, Entry::Step(Step::SameClassPath));
        true
    }

    fn is_abandoning(&self) -> bool {
        let Some(&Owner::Transaction(id)) = self.scopes.last() else { return false };
        matches!(&self.transactions[id], Transaction { status: Status::Live(_), must_finish: false, .. })
    }

    /// Throws, if the current transaction is to be abandoned.
    fn check(&self, thread: &mut Thread) -> Result {
        if self.is_abandoning() { Err(self.abandon(thread)) } else { Ok(()) }
    }

    fn abandon(&self, thread: &mut Thread) -> Thrown {
        thread.throw(self.abandonment)
    }
}

/// Makes the exception that abandons transactions. Until then, every one must finish.
pub fn allow_abandoning(thread: &mut Thread) -> Result {
    let error = outside_transaction(thread, |thread| exceptions::make(thread, "java/lang/InternalError", None))?;
    with(|recorder| recorder.abandonment = error.get());
    Ok(())
}

/// Whether the thread is leaving a transaction that cannot be archived, before it has any effect. No handler may run.
pub fn is_abandoning() -> bool {
    is_assembling() && with(|recorder| recorder.is_abandoning())
}

/// Runs `work` on behalf of `owner`.
pub fn run_as<T>(thread: &mut Thread, owner: Owner, work: impl FnOnce(&mut Thread) -> Result<T>) -> Result<T> {
    with(|recorder| recorder.enter(thread, owner));
    let outcome = work(thread);
    with(|recorder| {
        recorder.leave(thread);
        let is_surprise = outcome.is_err() && !(owner == Owner::Process && recorder.note_absence(thread));
        if is_surprise && recorder.scopes.last() != Some(&Owner::Library) {
            // With other options, it might have succeeded.
            recorder.doom(thread, format_args!("it meets {}", Class::of(thread.exception)));
        }
        recorder.check(thread)
    })?;
    outcome
}

/// Runs `work`, such as loading a class, whose success is all that a transaction learns of it.
pub fn outside_transaction<T>(thread: &mut Thread, work: impl FnOnce(&mut Thread) -> Result<T>) -> Result<T> {
    if is_assembling() { run_as(thread, Owner::Process, work) } else { work(thread) }
}

/// The offsets of the references in `object`, a referent included.
pub fn reference_offsets(object: Ref) -> impl Iterator<Item = u32> {
    use carafe_heap::ShapeKind::{Instance, PrimitiveArray, ReferenceArray};
    let shape = object.shape();
    let elements =
        (0..if shape.kind == ReferenceArray { object.length() as usize } else { 0 }).map(objects::element_offset);
    let is_reference = !matches!(shape.kind, Instance | PrimitiveArray | ReferenceArray);
    let referent = is_reference.then(|| offset!("java/lang/ref/Reference", "referent"));
    shape.ref_offsets().iter().copied().chain(elements).chain(referent)
}
