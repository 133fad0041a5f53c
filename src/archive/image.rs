//! The archived heap: a copy of the reachable objects, each as its owner left it.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use carafe_classfile::Kind;
use carafe_heap::Ref;
use carafe_heap::map::{self, Span};
use carafe_heap::object::{STATUS_OFFSET, status};
use rustc_hash::{FxHashMap, FxHashSet};

use super::recorder::library::{self, Role};
use super::recorder::{Cell, Id, Owner, Recorder, is_jdk, reference_offsets};
use crate::meta::{Class, P, Space, globals};
use crate::runtime::mirrors;
use crate::runtime::strings::{self, Chars, Interned};
use crate::thread::{Thread, identity_hash};
use crate::{class, log, offset};

static PATCHED: OnceLock<FxHashSet<usize>> = OnceLock::new();

/// Whether the archived field at `address` gets its value only at replay, and so is no constant.
pub fn is_patched(address: usize) -> bool {
    PATCHED.get().is_some_and(|patched| patched.contains(&address))
}

/// Copies objects into the closed and open spans.
pub struct Image<'a> {
    pub recorder: &'a mut Recorder,
    thread: &'a mut Thread,
    copies: FxHashMap<Ref, Ref>,
    /// The objects whose copies still hold the assembly's references.
    pending: Vec<Ref>,
    /// The cells of the assembly's objects that replay fills.
    patches: FxHashSet<Cell>,
    pub closed: Span,
    pub open: Span,
    /// The transactions of the JDK that the library's objects need, but that are not settled; and for each,
    /// whether they need the very objects that it made.
    pub required: BTreeMap<Id, bool>,
}

impl<'a> Image<'a> {
    pub fn new(recorder: &'a mut Recorder, thread: &'a mut Thread) -> Image<'a> {
        let patches = recorder.transactions.iter().flat_map(|it| &it.patches).map(|&(cell, _)| cell).collect();
        let [closed, open] = [map::CLOSED, map::OPEN].map(|span| Span { start: span.start, end: span.start });
        Image {
            recorder,
            thread,
            copies: FxHashMap::default(),
            pending: Vec::new(),
            patches,
            closed,
            open,
            required: BTreeMap::new(),
        }
    }

    /// The copy of `object`, if it has been made.
    pub fn find(&self, object: Ref) -> Option<Ref> {
        if object.is_null() || object == crate::runtime::objects::static_base() {
            Some(object)
        } else {
            self.copies.get(&object).copied()
        }
    }

    /// Whether `object` exists only in this process, and so is not for a transaction to have copied.
    pub fn is_transient(&mut self, object: Ref) -> bool {
        self.find(object).is_none() && self.recorder.owner(object) == Owner::Process
    }

    /// Copies `object`, whoever owns it, and all that it reaches.
    pub fn add(&mut self, object: Ref) -> Ref {
        let copy = self.reserve(object);
        while let Some(object) = self.pending.pop() {
            self.fill(object);
        }
        copy
    }

    /// As [`Image::add`], for an object that the library holds.
    pub fn add_shared(&mut self, object: Ref) -> Ref {
        self.require_owner(object, class!("java/lang/Class"));
        self.add(object)
    }

    /// The value that the archive gives a reference `cell` that holds `object`.
    pub fn add_from(&mut self, cell: Cell, object: Ref) -> Ref {
        if self.patches.contains(&cell) && self.is_transient(object) { Ref::NULL } else { self.add(object) }
    }

    fn reserve(&mut self, object: Ref) -> Ref {
        if let Some(copy) = self.find(object) {
            return copy;
        }
        // No collection visits the closed span, so it takes what no program can expect to be freed, and the overflow.
        let is_lasting = match self.recorder.owner(object) {
            Owner::Transaction(id) => is_jdk(self.recorder.transactions[id].class),
            _ => true,
        };
        let is_closed = if Class::of(object) == class!("java/lang/String") && !self.is_patched_text(object) {
            let value: Ref = object.get(offset!("java/lang/String", "value"));
            let value = self.find(value).unwrap_or_else(|| self.copy(value, true));
            map::CLOSED.contains(value.address()) && (is_lasting || strings::is_interned(object))
        } else {
            let is_crowded = self.open.size() + object.size() > map::OPEN.size() / 2;
            (is_lasting || is_crowded) && reference_offsets(object).next().is_none()
        };
        self.copy(object, is_closed)
    }

    fn copy(&mut self, object: Ref, is_closed: bool) -> Ref {
        let (class, size, source) = (Class::of(object), object.size(), self.recorder.archived_address(object));
        let is_text = class == class!("java/lang/String") && !self.is_patched_text(object);
        let (span, limit) = if is_closed { (&mut self.closed, map::CLOSED) } else { (&mut self.open, map::OPEN) };
        let copy = Ref::from_address(span.end);
        span.end += size;
        if span.end > limit.end {
            crate::options::Exit::error("Error: the archived heap is too large.").exit();
        }
        // SAFETY: the spans are mapped, and nothing else in this process uses them.
        unsafe { copy.field::<u8>(0).copy_from_nonoverlapping(source as *const u8, size) };
        // With their hashes in place, objects don't dirty their pages when those are first asked for.
        let hash = identity_hash(self.thread, object);
        copy.set(STATUS_OFFSET, (hash as u32) << status::HASH_SHIFT | if is_closed { 0 } else { status::BARRIER });
        if is_text {
            let hash = Chars::of(object).hash();
            copy.set(offset!("java/lang/String", "hash"), hash);
            copy.set(offset!("java/lang/String", "hashIsZero"), hash == 0);
        } else if class.superclass.is_some() && class.ancestry().any(|class| class.name == "java/lang/Enum") {
            copy.set(offset!("java/lang/Enum", "hash"), hash);
        }
        self.copies.insert(object, copy);
        self.pending.push(object);
        copy
    }

    fn is_patched_text(&self, object: Ref) -> bool {
        self.patches.contains(&Cell { object, offset: offset!("java/lang/String", "value"), kind: Kind::Reference })
    }

    fn fill(&mut self, object: Ref) {
        let (class, copy, owner) = (Class::of(object), self.copies[&object], self.recorder.owner(object));
        let is_shared = !self.recorder.is_committed(owner);
        if is_shared {
            self.require(class, class);
        }
        let is_cache = |offset| {
            let mut fields = class.ancestry().flat_map(|class| class.fields.all());
            fields.any(|field| field.offset == offset && !field.is_static() && library::role(field) == Role::Scratch)
        };
        let is_member = is_shared && class.name.bytes().starts_with(b"java/lang/reflect/");
        for offset in reference_offsets(object) {
            let target: Ref = copy.get(offset);
            let is_left_out = class == class!("java/lang/Class") && !is_kept_in_mirror(offset)
                || is_member && is_cache(offset)
                || self.patches.contains(&Cell { object, offset, kind: Kind::Reference }) && self.is_transient(target);
            if is_shared && !is_left_out && !target.is_null() {
                self.require_owner(target, class);
            }
            copy.set(offset, if is_left_out { Ref::NULL } else { self.reserve(target) });
        }
    }

    /// Has a start initialise `class` of the JDK, if it is not settled.
    pub fn require(&mut self, class: P<Class>, user: P<Class>) {
        if class.is_initialized() || !is_jdk(class) {
            return;
        }
        match self.recorder.by_class.get(&class) {
            Some(&id) => {
                self.required.entry(self.recorder.root(id)).or_insert_with(|| {
                    log!(Aot at Debug, "Each start initialises {class}, for a {user}");
                    false
                });
            }
            None => class::must_initialize_first(class).for_each(|parent| self.require(parent, user)),
        }
    }

    /// The library's objects are visible from the start, so whatever made an object that they hold must have happened.
    fn require_owner(&mut self, object: Ref, holder: P<Class>) {
        if object.is_null()
            || object.size() == 8 && Class::of(object).superclass.is_some()
            || object.shape().is_array()
            || Class::of(object) == class!("java/lang/String")
        {
            return;
        }
        match self.recorder.owner(object) {
            Owner::Transaction(id) => {
                let class = self.recorder.transactions[id].class;
                if is_jdk(class)
                    && !self.recorder.transactions[id].is_settled()
                    && self.required.insert(id, true) != Some(true)
                {
                    log!(Aot at Debug, "Each start replays {class}, whose {} a {holder} keeps", Class::of(object));
                }
            }
            Owner::Process if self.find(object).is_none() => {
                log!(Aot at Trace, "A {holder} keeps a {}", Class::of(object))
            }
            _ => {}
        }
    }

    /// Builds the table of the interned strings that have been copied, and settles which cells are patched.
    pub fn finish(&mut self) {
        let mut interned = Vec::new();
        strings::sweep_interned(|string| {
            interned.extend(self.find(*string).map(|copy| Interned { hash: Chars::of(*string).hash(), string: copy }));
            false
        });
        let mut cells = vec![Interned::default(); (interned.len() * 3 / 2 + 1).next_power_of_two()];
        for entry in interned {
            let mut places = (strings::spread(entry.hash) as usize % cells.len()..).map(|place| place % cells.len());
            let free = places.find(|&place| cells[place].string.is_null());
            cells[free.expect("a third of the cells are free")] = entry;
        }
        let table = globals().arena.copy(Space::Cold, &cells);
        for (word, value) in globals().archived_strings.iter().zip([table.address(), table.len() as u32]) {
            word.store(value, Ordering::Relaxed);
        }
        let address = |cell: &Cell| Some(self.find(cell.object)?.address() + cell.offset as usize);
        let adoptable = self.copies.iter().filter(|&(&object, _)| {
            Class::of(object) == class!("java/lang/Class") && mirrors::class_of(object).loader.is_stand_in()
        });
        let of_mirrors =
            adoptable.flat_map(|(_, copy)| reference_offsets(*copy).map(|at| copy.address() + at as usize));
        PATCHED.get_or_init(|| self.patches.iter().filter_map(address).chain(of_mirrors).collect());
    }
}

/// A mirror's other fields are caches, or are filled on demand.
fn is_kept_in_mirror(offset: u32) -> bool {
    [
        offset!("java/lang/Class", "classLoader"),
        offset!("java/lang/Class", "module"),
        offset!("java/lang/Class", "componentType"),
        offset!("java/lang/Class", "name"),
        offset!("java/lang/Class", "packageName"),
        offset!("java/lang/Class", "classData"),
        offset!("java/lang/Class", "reflectionData"),
    ]
    .contains(&offset)
}
