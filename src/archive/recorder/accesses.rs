//! Recording reads and writes of memory that a transaction did not allocate.

use std::ops::Range;

use carafe_classfile::Kind;
use carafe_heap::Ref;

use super::library::{self, Role};
use super::{Cell, Entry, Id, Owner, Recorder, Status, is_jdk, with};
use crate::meta::{Class, Field, FieldFlags, Loader, P};
use crate::runtime::{Result, objects};
use crate::thread::Thread;

/// Replaying a longer log would gain little over running the initialiser.
const LONGEST_LOG: usize = 20_000;
/// How many calls and loop iterations an initialiser may take.
const STEP_BUDGET: u64 = 400_000_000;

/// When a cell of an archived object stops changing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Constancy {
    Never,
    OnceSet,
    Always,
}

impl Recorder {
    /// The transaction that must record an access to `cell`, and the cell's owner. None if it is the transaction's own.
    fn concerned(&mut self, cell: Cell) -> Option<(Id, Option<Owner>)> {
        let (id, in_library) = self.current()?;
        let owner = self.owner_of_cell(cell);
        let is_applications = match owner {
            Some(Owner::Transaction(other)) if other == id => return None,
            _ if cell.object.is_null() => !is_jdk(self.fields[&cell.offset].holder),
            Some(Owner::Transaction(other)) => !is_jdk(self.transactions[other].class),
            _ => self.transactions[id].bound.contains(&cell.object),
        };
        (is_applications || !in_library).then(|| {
            self.touch(id, owner);
            (id, owner)
        })
    }

    /// Notes that transaction `id` has met something of `owner`'s. If that is still running, the two form a cycle.
    pub(super) fn touch(&mut self, id: Id, owner: Option<Owner>) {
        if let Some(Owner::Transaction(other)) = owner
            && other != id
            && self.transactions[other].status == Status::Running
        {
            let joins = &mut self.transactions[id].joins;
            *joins = Some(joins.map_or(other, |earlier| earlier.min(other)));
        }
    }

    pub(super) fn append(&mut self, thread: &Thread, id: Id, entry: Entry) {
        self.transactions[id].log.push(entry);
        if self.transactions[id].log.len() > LONGEST_LOG {
            self.doom(thread, format_args!("it touches too much of others' state"));
        }
    }

    /// Notes that transaction `id` has reached `target`, and says whether that exists only in this process.
    pub(super) fn reach(&mut self, id: Id, target: Ref) -> bool {
        let owner = self.owner(target);
        self.touch(id, Some(owner));
        // A running transaction may yet fail, or hold the object in a cell that is filled at replay.
        let is_transient = owner != Owner::Library && !self.is_committed(owner);
        if owner == Owner::Process {
            self.transactions[id].bound.insert(target);
        }
        is_transient
    }

    fn is_unreachable(&mut self, thread: &Thread, id: Id, cell: Cell, owner: Option<Owner>) -> bool {
        let is_stray = owner == Some(Owner::Process)
            && !cell.object.is_null()
            && !self.transactions[id].bound.contains(&cell.object);
        if is_stray {
            self.doom(thread, format_args!("it is handed a {} that exists only at run time", Class::of(cell.object)));
        }
        is_stray
    }

    fn read(&mut self, thread: &Thread, cell: Cell, constancy: Constancy) {
        let Some((id, owner)) = self.concerned(cell) else { return };
        if self.is_unreachable(thread, id, cell, owner) {
            return;
        }
        let bits = cell.read();
        let is_transient = cell.target(bits).is_some_and(|target| self.reach(id, target));
        let archived = match owner {
            // A guarded class's initialiser may run after all, and leave other values.
            _ if cell.object.is_null() => {
                let holder = self.fields[&cell.offset].holder;
                let is_fixed = holder.is_initialized() || holder.initializer.is_none();
                is_fixed.then(|| {
                    if owner == Some(Owner::Library) {
                        bits
                    } else {
                        self.statics.get(&cell.offset).copied().unwrap_or(0)
                    }
                })
            }
            Some(owner) if owner == Owner::Library || self.is_committed(owner) => {
                Some(objects::read(self.archived_address(cell.object) + cell.offset as usize, cell.kind))
            }
            _ => None,
        };
        let is_constant =
            archived == Some(bits) && (constancy == Constancy::Always || constancy == Constancy::OnceSet && bits != 0);
        let known = &mut self.transactions[id].known;
        if (is_constant && !is_transient)
            || known.get(&cell).is_some_and(|known| known.is_none_or(|known| known == bits))
        {
            return;
        }
        known.insert(cell, Some(bits));
        self.append(thread, id, Entry::Read(cell, bits));
    }

    pub(super) fn write(&mut self, thread: &Thread, cell: Cell) {
        let Some((id, owner)) = self.concerned(cell) else { return };
        if owner == Some(Owner::Library) {
            let holder = if cell.object.is_null() { self.fields[&cell.offset].holder } else { Class::of(cell.object) };
            return self.doom(thread, format_args!("it changes the library's {holder}"));
        } else if self.is_unreachable(thread, id, cell, owner) {
            return;
        }
        let transaction = &mut self.transactions[id];
        if transaction.known.insert(cell, None) != Some(None) {
            transaction.undo.push((cell, cell.read()));
            self.append(thread, id, Entry::Write(cell, 0));
        }
    }

    pub(super) fn field(&mut self, thread: &Thread, object: Ref, field: P<Field>, writes: bool) {
        let cell = Cell { object, offset: field.offset, kind: field.kind };
        if field.is_static() {
            self.fields.entry(field.offset).or_insert(field);
        }
        let Some((id, _)) = self.current() else { return };
        let owner = self.owner_of_cell(cell);
        if owner == Some(Owner::Transaction(id)) {
            return;
        }
        let role =
            if owner == Some(Owner::Process) && !field.is_static() { Role::Ordinary } else { library::role(&field) };
        let target = cell.target(cell.read());
        match role {
            Role::Unobservable => {}
            Role::Scratch if target.is_some_and(|target| self.owner(target) != Owner::Transaction(id)) => cell.write(0),
            Role::Scratch => {}
            _ if writes => self.write(thread, cell),
            _ => {
                let is_stable = field.flags.contains(FieldFlags::STABLE);
                if let Some(array) = target.filter(|&target| target.shape().is_array()) {
                    let _ = role == Role::Frozen && self.frozen.insert(array) || is_stable && self.stable.insert(array);
                }
                // A mirror's module is set before any program can look.
                let is_final =
                    field.is_final() && role != Role::Rewritten || field == crate::field!("java/lang/Class", "module");
                self.read(
                    thread,
                    cell,
                    if is_final {
                        Constancy::Always
                    } else if is_stable {
                        Constancy::OnceSet
                    } else {
                        Constancy::Never
                    },
                );
            }
        }
    }

    pub(super) fn elements(&mut self, thread: &Thread, array: Ref, indices: Range<u32>, writes: bool) {
        let (shape, kind) = (array.shape(), Class::of(array).component.expect("an array").kind);
        let cell = |index: u32| Cell { object: array, offset: shape.size + (index << shape.element_shift), kind };
        let Some((_, owner)) = self.concerned(cell(0)) else { return };
        let constancy = match () {
            () if self.frozen.contains(&array) => Constancy::Always,
            () if self.stable.contains(&array) => Constancy::OnceSet,
            () => Constancy::Never,
        };
        let is_archived = owner.is_some_and(|owner| owner == Owner::Library || self.is_committed(owner));
        if constancy == Constancy::Always && is_archived && kind != Kind::Reference && !writes {
            return;
        }
        for index in indices {
            match writes {
                _ if self.current().is_none() => return,
                true => self.write(thread, cell(index)),
                false => self.read(thread, cell(index), constancy),
            }
        }
    }

    /// Records an access to the `size` bytes at `offset` in `object`, which may be the base of the static fields.
    pub(super) fn bytes(&mut self, thread: &Thread, object: Ref, offset: u64, size: u64, writes: bool) {
        let class = Class::of(object);
        if object == crate::runtime::objects::static_base() {
            let address = (object.address() as u64 + offset) as u32;
            let mut statics =
                Loader::all().flat_map(|loader| loader.classes()).flat_map(|class| class.fields.pointers());
            match self
                .fields
                .get(&address)
                .copied()
                .or_else(|| statics.find(|field| field.is_static() && field.offset == address))
            {
                Some(field) => self.field(thread, Ref::NULL, field, writes),
                None => self.doom(thread, format_args!("it accesses memory that is no field")),
            }
        } else if class.is_array() {
            let index = |offset: u64| {
                (offset.saturating_sub(class.shape.size.into()) >> class.shape.element_shift)
                    .min(object.length().into()) as u32
            };
            self.elements(
                thread,
                object,
                index(offset)..index(offset + size + (1 << class.shape.element_shift) - 1),
                writes,
            );
        } else {
            let overlaps = |field: &P<Field>| {
                u64::from(field.offset) < offset + size && offset < u64::from(field.offset + field.kind.bytes())
            };
            for field in class
                .ancestry()
                .flat_map(|class| class.fields.pointers())
                .filter(|field| !field.is_static() && overlaps(field))
            {
                self.field(thread, object, field, writes);
            }
        }
    }

    /// Records an access to the whole of `object`, and to a string's characters.
    pub(super) fn whole(&mut self, thread: &Thread, object: Ref, writes: bool) {
        if Class::of(object) == crate::class!("java/lang/String") {
            let (value, coder) =
                (crate::field!("java/lang/String", "value"), crate::field!("java/lang/String", "coder"));
            [value, coder].into_iter().for_each(|field| self.field(thread, object, field, false));
            return self.whole(thread, object.get(value.offset), false);
        }
        self.bytes(thread, object, 0, object.size() as u64, writes);
    }
}

/// Shows the recorder a read or write of a field, of no object if it is static.
pub fn observe_field(thread: &mut Thread, object: Ref, field: P<Field>, writes: bool) -> Result {
    with(|recorder| {
        recorder.field(thread, object, field, writes);
        recorder.check(thread)
    })
}

/// Shows the recorder a read or write of array elements.
pub fn observe_elements(thread: &mut Thread, array: Ref, indices: Range<u32>, writes: bool) -> Result {
    with(|recorder| {
        recorder.elements(thread, array, indices, writes);
        recorder.check(thread)
    })
}

/// Counts a call or a loop's iteration against the current transaction's budget.
pub fn observe_step(thread: &mut Thread) -> Result {
    with(|recorder| {
        if let Some((id, _)) = recorder.current() {
            recorder.transactions[id].steps += 1;
            if recorder.transactions[id].steps > STEP_BUDGET {
                recorder.doom(thread, format_args!("it takes too long"));
            }
        }
        recorder.check(thread)
    })
}

impl Recorder {
    /// The first reason why a transaction is guarded, in words.
    pub fn describe(&self, transaction: &super::Transaction) -> String {
        use crate::archive::index::{Source, Step};
        let place = |cell: Cell| {
            let mut fields = std::iter::once(cell.object)
                .filter(|object| !object.is_null())
                .flat_map(|object| Class::of(object).ancestry())
                .flat_map(|class| class.fields.pointers());
            let field = if cell.object.is_null() {
                self.fields.get(&cell.offset).copied()
            } else {
                fields.find(|field| !field.is_static() && field.offset == cell.offset)
            };
            field.map_or_else(|| format!("an element of a {}", Class::of(cell.object)), |field| field.to_string())
        };
        match transaction.log.first() {
            Some(&Entry::Read(cell, _)) => format!("a read of {}", place(cell)),
            Some(&Entry::Write(cell, _)) => format!("a write of {}", place(cell)),
            Some(&Entry::Obtain(Source::Property(key) | Source::SavedProperty(key), _)) => {
                format!("the property {}", crate::runtime::strings::to_text(key))
            }
            Some(Entry::Obtain(..)) => "the current thread".into(),
            Some(Entry::Step(Step::Input(_, name, _))) => format!("the declared input {name}"),
            Some(Entry::Step(Step::Initialize(class) | Step::Member(class))) => {
                format!("the initialisation of {class}")
            }
            Some(Entry::Step(Step::NoVariable(name))) => format!("the variable {name}"),
            Some(Entry::Step(Step::Assertions(class, _))) => format!("the assertion status of {class}"),
            Some(Entry::Step(Step::SameClassPath)) => "a missing class".into(),
            Some(Entry::Step(Step::Processors(_))) => "the number of processors".into(),
            _ => "an object of the run".into(),
        }
    }
}
