//! Beginning and ending transactions.

use carafe_classfile::{Kind, attribute};
use carafe_heap::Ref;
use rustc_hash::FxHashSet;

use super::{Cell, Entry, Id, Owner, Recorder, Status, Transaction, is_jdk, library, reference_offsets, run_as, with};
use crate::archive::index::Step;
use crate::archive::is_assembling;
use crate::meta::{Class, ClassFlags, Constant, Field, InitState, P};
use crate::runtime::{Result, objects};
use crate::thread::{Thread, monitor};
use crate::{class, offset};

fn statics(class: P<Class>) -> impl Iterator<Item = P<Field>> {
    class.fields.pointers().filter(|field| field.is_static())
}

/// What an active use of `class` does in assembly. Only a settled class ever counts as initialised there, so that every
/// use of any other comes here, and is recorded as a dependency.
pub fn initialize_in_assembly(thread: &mut Thread, class: P<Class>) -> Result {
    if class.init_state() == InitState::Loaded {
        run_as(thread, Owner::Process, |thread| class::link(thread, class))?;
    }
    if class.loader.is_stand_in() {
        return Ok(());
    } else if library::is_library(&class) {
        return initialize_library(thread, class);
    } else if class.initializer.is_none() {
        return initialize_trivial(thread, class);
    }
    if class.init_state() == InitState::Linked {
        run_transaction(thread, class)?;
    }
    with(|recorder| {
        recorder.depend(thread, class);
        recorder.check(thread)
    })
}

fn initialize_library(thread: &mut Thread, class: P<Class>) -> Result {
    if class.init_state() == InitState::Initializing {
        return Ok(());
    }
    class.set_init_state(InitState::Initializing);
    let in_library =
        |thread: &mut Thread| run_as(thread, Owner::Library, |thread| class::run_initializer(thread, class));
    let outcome = run_as(thread, Owner::Process, in_library);
    class.set_init_state(if outcome.is_ok() { InitState::Initialized } else { InitState::Linked });
    outcome
}

/// A class with no initialiser is no transaction: using it is using its supertypes.
fn initialize_trivial(thread: &mut Thread, class: P<Class>) -> Result {
    class::set_constant_values(thread, class)?;
    for field in statics(class).filter(|field| field.attribute("ConstantValue").is_some()) {
        with(|recorder| recorder.statics.insert(field.offset, objects::read_field(Ref::NULL, &field)));
    }
    class::must_initialize_first(class).try_for_each(|parent| class::initialize(thread, parent))?;
    if class::must_initialize_first(class).all(|parent| parent.is_initialized()) {
        class.set_init_state(InitState::Initialized);
    }
    Ok(())
}

fn run_transaction(thread: &mut Thread, class: P<Class>) -> Result {
    let id = with(|recorder| {
        let earlier = recorder.by_class.get(&class).map(|&id| recorder.transactions[id].status.clone());
        let id = recorder.begin(thread, class, recorder.must_finish() && is_jdk(class));
        recorder.by_class.insert(class, id);
        match earlier {
            Some(live @ Status::Live(_)) => recorder.transactions[id].status = live,
            _ if recorder.failed.contains(&class) => recorder.doom(thread, format_args!("it threw in training")),
            _ if library::must_run(&class) => recorder.doom(thread, format_args!("it sets up the built-in loaders")),
            _ => {}
        }
        id
    });
    class.set_init_state(InitState::Initializing);
    let locks = thread.locks.len();
    let outcome = with(|recorder| recorder.check(thread)).and_then(|()| class::run_initializer(thread, class));
    while let Some(object) = thread.locks.objects().skip(locks).last() {
        monitor::exit(thread, object)?;
    }
    with(|recorder| {
        if outcome.is_err() {
            recorder.doom(thread, format_args!("it throws {}", Class::of(thread.exception)));
        }
        let roots = recorder.group(id).flat_map(statics).map(|field| Cell {
            object: Ref::NULL,
            offset: field.offset,
            kind: field.kind,
        });
        recorder.finish(thread, id, roots.collect(), None);
        if outcome.is_err()
            || !recorder.transactions[id].must_finish && matches!(recorder.transactions[id].status, Status::Live(_))
        {
            recorder.roll_back(id);
            recorder.doom(thread, format_args!("it needs {class}, which is live"));
            return if recorder.transactions[id].must_finish { outcome } else { Err(recorder.abandon(thread)) };
        }
        if recorder.transactions[id].status == Status::Committed && recorder.transactions[id].is_settled() {
            class.set_init_state(InitState::Initialized);
        }
        Ok(())
    })
}

/// Links the entry `index` of `holder`'s pool with `link`, of whose result `object` tells what the archive would keep.
/// Only a link that depends on nothing is archived.
pub fn linking<T>(
    thread: &mut Thread,
    holder: P<Class>,
    index: u16,
    link: impl FnOnce(&mut Thread) -> Result<T>,
    object: impl FnOnce(&T) -> Ref,
) -> Result<T> {
    if !is_assembling() {
        return link(thread);
    }
    let id = with(|recorder| {
        let id = recorder.begin(thread, holder, recorder.must_finish() && is_jdk(holder));
        if holder.loader.is_stand_in() && !matches!(holder.pool.at(index), Constant::InvokeDynamic { .. }) {
            recorder.doom(thread, format_args!("its class has no loader yet"));
        } else if !has_plain_bootstrap(holder, index) {
            recorder.doom(thread, format_args!("its bootstrap method is not the JDK's"));
        }
        id
    });
    let outcome = with(|recorder| recorder.check(thread)).and_then(|()| run_as(thread, Owner::Library, link));
    with(|recorder| {
        recorder.finish(thread, id, Vec::new(), outcome.as_ref().ok().map(object));
        let transaction = &recorder.transactions[id];
        if transaction.status != Status::Committed || !transaction.is_settled() {
            crate::log!(Aot at Debug, "Constant {index} of {holder} is linked at run time: {:?} {:?}", transaction.status, transaction.log.first());
            recorder.unsettled_links.insert((holder, index));
        }
    });
    observe_link(thread, holder, index).and(outcome)
}

/// Shows the recorder a use of the linked entry `index` of `holder`'s pool.
pub fn observe_link(thread: &mut Thread, holder: P<Class>, index: u16) -> Result {
    with(|recorder| {
        if recorder.unsettled_links.contains(&(holder, index)) {
            recorder.doom(thread, format_args!("it uses constant {index} of {holder}, which is linked at run time"));
        }
        recorder.check(thread)
    })
}

fn has_plain_bootstrap(holder: P<Class>, index: u16) -> bool {
    let pool = &holder.pool;
    let (Constant::Dynamic { bootstrap, .. } | Constant::InvokeDynamic { bootstrap, .. }) = pool.at(index) else {
        return true;
    };
    let entry =
        attribute::bootstrap_methods(holder.attribute("BootstrapMethods").unwrap_or_default()).nth(bootstrap.into());
    let Some(Constant::MethodHandle { reference, .. }) = entry.map(|entry| pool.at(entry.handle)) else { return false };
    pool.member(reference)
        .is_some_and(|member| library::is_plain_bootstrap(pool.utf8(member.class).bytes(), member.name.bytes()))
}

impl Transaction {
    /// Whether its outcome is the same whenever it runs.
    pub fn is_settled(&self) -> bool {
        self.log.is_empty() && self.patches.is_empty()
    }
}

impl Recorder {
    fn must_finish(&self) -> bool {
        match self.scopes.last() {
            Some(&Owner::Transaction(id)) => self.transactions[id].must_finish,
            other => other.is_some() || self.abandonment.is_null(),
        }
    }

    /// The classes that a transaction initialises.
    pub fn group(&self, id: Id) -> impl Iterator<Item = P<Class>> + use<> {
        let transaction = &self.transactions[id];
        let own = Some(transaction.class).filter(|class| self.by_class.get(class) == Some(&id));
        own.into_iter().chain(transaction.members.clone())
    }

    fn begin(&mut self, thread: &Thread, class: P<Class>, must_finish: bool) -> Id {
        let id = self.transactions.len();
        self.transactions.push(Transaction {
            class,
            status: Status::Running,
            log: Vec::new(),
            members: Vec::new(),
            patches: Vec::new(),
            must_finish,
            joins: None,
            first_segment: self.segments.len(),
            known: Default::default(),
            bound: Default::default(),
            dependencies: Default::default(),
            synced: 0,
            undo: Vec::new(),
            steps: 0,
        });
        self.enter(thread, Owner::Transaction(id));
        id
    }

    /// Records that the current transaction actively uses `class`, whose initialisation has begun.
    fn depend(&mut self, thread: &Thread, class: P<Class>) {
        let Some((id, in_library)) = self.current() else { return };
        if class.is_initialized() || library::is_library(&class) || in_library && is_jdk(class) {
            return;
        } else if class.initializer.is_none() {
            return class::must_initialize_first(class).for_each(|parent| self.depend(thread, parent));
        }
        let owner = self.owner_of_statics(class);
        self.touch(id, owner);
        let is_running =
            matches!(owner, Some(Owner::Transaction(other)) if self.transactions[other].status == Status::Running);
        if !is_running && self.transactions[id].dependencies.insert(class) {
            // At run time it may write other things than it did here, or have done so earlier.
            self.sync();
            self.transactions[id].known.clear();
            self.append(thread, id, Entry::Step(Step::Initialize(class)));
        }
    }

    /// Ends the current transaction, which leaves its outcome in the static fields `roots`, or in `result`.
    fn finish(&mut self, thread: &Thread, id: Id, roots: Vec<Cell>, result: Option<Ref>) {
        self.sync();
        if self.transactions[id].status == Status::Running && self.transactions[id].joins.is_none() {
            self.drop_own_accesses(id);
            self.vet(thread, id, roots, result);
        }
        let beneath = self.scopes.iter().rev().nth(1).copied();
        let parent = beneath
            .map(|scope| self.effective(scope))
            .filter(|_| self.by_class.get(&self.transactions[id].class) == Some(&id));
        match (self.transactions[id].joins, parent) {
            _ if self.transactions[id].status != Status::Running => {}
            (Some(oldest), Some(Owner::Transaction(parent))) => self.merge(id, parent, oldest),
            (Some(oldest), _) => {
                let oldest = self.transactions[oldest].class;
                self.doom(thread, format_args!("it is in a cycle with {oldest}"));
            }
            (None, _) => self.commit(thread, id),
        }
        self.leave(thread);
        let transaction = &mut self.transactions[id];
        (transaction.known, transaction.bound, transaction.dependencies) = Default::default();
    }

    fn merge(&mut self, id: Id, parent: Id, oldest: Id) {
        let [child, outer] =
            self.transactions.get_disjoint_mut([id, parent]).expect("a transaction is not its own parent");
        child.status = Status::Merged(parent);
        outer.log.push(Entry::Step(Step::Member(child.class)));
        outer.log.append(&mut child.log);
        outer.synced = outer.log.len();
        outer.known.clear();
        outer.members.extend(std::iter::once(child.class).chain(child.members.drain(..)));
        outer.bound.extend(child.bound.drain());
        outer.undo.append(&mut child.undo);
        self.touch(parent, Some(Owner::Transaction(oldest)));
    }

    /// Drops what the members of a cycle recorded of each other.
    fn drop_own_accesses(&mut self, id: Id) {
        let mut log = std::mem::take(&mut self.transactions[id].log);
        log.retain(|entry| !matches!(*entry, Entry::Read(cell, _) | Entry::Write(cell, _) if self.owner_of_cell(cell) == Some(Owner::Transaction(id))));
        self.transactions[id].synced = log.len();
        self.transactions[id].log = log;
    }

    /// Checks that what the transaction leaves behind can be archived, and finds the cells that replay must fill.
    fn vet(&mut self, thread: &Thread, id: Id, roots: Vec<Cell>, result: Option<Ref>) {
        let start = self.segments[self.transactions[id].first_segment].start;
        let written = self.transactions[id].log.iter().filter_map(|entry| match *entry {
            Entry::Write(cell, bits) => cell.target(bits),
            _ => None,
        });
        // Each object, the cell of the transaction's own that holds it, and whether the library does.
        let mut pending: Vec<(Ref, Option<Cell>, bool)> = written.map(|object| (object, None, false)).collect();
        pending.extend(result.filter(|object| !object.is_null()).map(|object| (object, None, true)));
        pending.extend(roots.into_iter().filter_map(|cell| Some((cell.target(cell.read())?, Some(cell), false))));
        let (mut seen, mut classes) = (FxHashSet::default(), FxHashSet::default());
        while let Some((object, holder, in_library)) = pending.pop() {
            let (class, owner) = (Class::of(object), self.owner(object));
            let is_text = class == class!("java/lang/String");
            let problem = match owner {
                Owner::Process if in_library => (!is_text).then_some("the library holds"),
                Owner::Process if !self.transactions[id].bound.contains(&object) => Some("it is handed"),
                Owner::Process => {
                    self.transactions[id].patches.extend(holder.map(|cell| (cell, object)));
                    None
                }
                Owner::Transaction(other) if other != id => {
                    self.touch(id, Some(owner));
                    let other = &self.transactions[other];
                    (result.is_some() && !is_text && !is_jdk(other.class) && !other.is_settled()).then_some("it holds")
                }
                _ if object.address() < start || class == class!("java/lang/Class") || !seen.insert(object) => None,
                _ if is_tied_to_process(object) || self.streams.contains_key(&object) => Some("it keeps"),
                _ => {
                    let is_shared = owner == Owner::Library;
                    if !is_shared || !is_jdk(class) {
                        classes.insert(class);
                    }
                    let cells = reference_offsets(object).map(|offset| Cell { object, offset, kind: Kind::Reference });
                    pending.extend(cells.filter_map(|cell| Some((cell.target(cell.read())?, Some(cell), is_shared))));
                    None
                }
            };
            if let Some(verb) = problem {
                return self.doom(thread, format_args!("{verb} a {class} that exists only at run time"));
            }
        }
        // Compiled code takes an instance as proof that its class has been initialised.
        let mut classes: Vec<_> = classes.into_iter().collect();
        classes.sort_by_key(|class| class.address());
        classes.into_iter().for_each(|class| self.depend(thread, class));
    }

    fn commit(&mut self, thread: &Thread, id: Id) {
        for position in self.transactions[id].first_segment..self.segments.len() {
            if self.effective(self.segments[position].owner) == Owner::Transaction(id) {
                let start = self.segments[position].start.max(carafe_heap::map::LIVE.start);
                let end = self.segments.get(position + 1).map_or(thread.mutator.top, |next| next.start).max(start);
                self.segments[position].start = start;
                // SAFETY: the range has been allocated, and nothing else runs.
                self.segments[position].snapshot =
                    unsafe { std::slice::from_raw_parts(start as *const u8, end - start) }.into();
            }
        }
        let values =
            self.group(id).flat_map(statics).map(|field| (field.offset, objects::read_field(Ref::NULL, &field)));
        self.statics.extend(values);
        self.committed.push(id);
        self.transactions[id].status = Status::Committed;
        self.transactions[id].undo = Vec::new();
    }

    /// Undoes a transaction's writes. The guards of later ones are sound even where this is not exact.
    fn roll_back(&mut self, id: Id) {
        std::mem::take(&mut self.transactions[id].undo).into_iter().rev().for_each(|(cell, bits)| cell.write(bits));
        for class in self.group(id) {
            statics(class).for_each(|field| objects::write(field.offset as usize, field.kind, 0, false));
            class.set_init_state(InitState::Linked);
        }
    }
}

/// Whether the VM keeps something for `object` that no archive holds.
fn is_tied_to_process(object: Ref) -> bool {
    let class = Class::of(object);
    let is = |other| class.is_subtype_of(other);
    class.flags.contains(ClassFlags::FINALIZABLE)
        || is(class!("java/lang/Thread"))
        || is(class!("java/lang/ClassLoader"))
        || is(class!("java/lang/Throwable"))
            && !object.get::<Ref>(offset!("java/lang/Throwable", "backtrace")).is_null()
}
