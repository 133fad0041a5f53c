//! Turning what the recorder saw into the logs that a run replays.

use std::sync::atomic::Ordering;

use carafe_classfile::Kind;
use carafe_heap::Ref;
use rustc_hash::FxHashMap;

use super::image::Image;
use super::index::{Content, Log, Object, Place, Source, Step};
use super::recorder::{Cell, Entry, Id, Owner};
use crate::meta::{Class, Space, globals};

/// Writes the log of a committed transaction that is not settled. Gives the archived objects that only it may hold.
pub fn write(image: &mut Image, id: Id) -> Vec<Ref> {
    let transaction = &mut image.recorder.transactions[id];
    let (class, entries, patches) = (transaction.class, transaction.log.clone(), transaction.patches.clone());
    let mut writer = Writer { image, bound: FxHashMap::default(), kept: Vec::new() };
    let mut steps: Vec<Step> = entries.into_iter().map(|entry| writer.step(entry)).collect();
    for (cell, target) in patches {
        // The library may have turned out to hold the object, so that it is archived after all.
        if let Some(&number) = writer.bound.get(&target) {
            steps.push(Step::Write(writer.place(cell), Content::Reference(Object::Bound(number)), Some(class)));
        }
    }
    let arena = &globals().arena;

    let log = |steps| arena.put(Space::Warm, Log { steps }).address();
    class.state.replay.store(log(Some(arena.copy(Space::Warm, &steps))), Ordering::Relaxed);
    writer.image.recorder.transactions[id]
        .members
        .iter()
        .for_each(|member| member.state.replay.store(log(None), Ordering::Relaxed));
    writer.kept
}

struct Writer<'a, 'b> {
    image: &'a mut Image<'b>,
    /// The number of each binding so far.
    bound: FxHashMap<Ref, u32>,
    kept: Vec<Ref>,
}

impl Writer<'_, '_> {
    fn object(&mut self, object: Ref) -> Object {
        self.bound
            .get(&object)
            .map_or_else(|| Object::Archived(self.image.add(object)), |&number| Object::Bound(number))
    }

    fn place(&mut self, cell: Cell) -> Place {
        Place { object: self.object(cell.object), offset: cell.offset }
    }

    fn content(&mut self, kind: Kind, bits: u64) -> Content {
        match kind {
            Kind::Reference => Content::Reference(self.object(Ref(bits as u32))),
            _ => Content::Primitive(kind, [bits as u32, (bits >> 32) as u32]),
        }
    }

    fn guard(&mut self, source: Source, kind: Kind, bits: u64) -> Step {
        let target = Ref(bits as u32);
        if kind != Kind::Reference || self.bound.contains_key(&target) || !self.image.is_transient(target) {
            return Step::Expect(source, self.content(kind, bits));
        }
        self.bound.insert(target, self.bound.len() as u32);
        Step::Bind(source, Class::of(target), if target.shape().is_array() { target.length() } else { 0 })
    }

    fn step(&mut self, entry: Entry) -> Step {
        match entry {
            Entry::Step(step) => step,
            Entry::Read(cell, bits) => {
                let place = self.place(cell);
                self.guard(Source::Place(place), cell.kind, bits)
            }
            Entry::Obtain(source, object) => {
                let source = match source {
                    Source::Property(key) => Source::Property(self.image.add(key)),
                    Source::SavedProperty(key) => Source::SavedProperty(self.image.add(key)),
                    other => other,
                };
                self.guard(source, Kind::Reference, object.0.into())
            }
            Entry::Write(cell, bits) => {
                let content = self.content(cell.kind, bits);
                if let Content::Reference(Object::Archived(object)) = content {
                    self.kept.push(object);
                }
                let owner = match self.image.recorder.owner_of_cell(cell) {
                    Some(Owner::Transaction(owner)) => Some(self.image.recorder.transactions[owner].class),
                    _ => None,
                };
                Step::Write(self.place(cell), content, owner)
            }
        }
    }
}
