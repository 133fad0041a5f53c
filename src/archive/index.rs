//! What an archive holds for the VM besides classes, objects and code.

use std::sync::atomic::Ordering;

use carafe_classfile::Kind;
use carafe_heap::Ref;

use crate::meta::{Class, P, Slice, Sym, Table, globals};

/// The archive's own metadata.
#[repr(C)]
pub struct Index {
    /// The classes that have archived instances in the library's caches, but are not settled. A start initialises them.
    /// With each: whether the library holds objects that its initialiser made, so that it must be replayed.
    pub required: Slice<(P<Class>, bool)>,
    /// The classes that a custom loader may adopt, by the key of their files.
    pub candidates: Table<super::adoption::Candidate>,
}

impl Index {
    pub fn get() -> Option<P<Index>> {
        P::from_address(globals().archive_index.load(Ordering::Relaxed))
    }
}

/// The memoised initialisation of a guarded class. Its static fields already hold the outcome.
#[repr(C)]
pub struct Log {
    /// None for a class that was initialised in a cycle that another entered, and is a [`Step::Member`] of that one's log.
    pub steps: Option<Slice<Step>>,
}

/// An object that a step names.
#[derive(Clone, Copy, Debug)]
pub enum Object {
    /// An archived object, or null.
    Archived(Ref),
    /// The object that the log's binding with this number found.
    Bound(u32),
}

/// A field or element. That of no object is a static field, and `offset` is its address.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub object: Object,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Content {
    Primitive(Kind, [u32; 2]),
    Reference(Object),
}

/// Where an object that exists only at run time comes from.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Place(Place),
    CurrentThread,
    /// `System.getProperty`, of an archived string.
    Property(Ref),
    /// `VM.getSavedProperty`.
    SavedProperty(Ref),
}

/// One thing that an initialiser relied on or did, outside what it made itself.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// This class has been initialised, or can be replayed now.
    Initialize(P<Class>),
    /// This class has not been initialised, and is along with the log's own.
    Member(P<Class>),
    /// The source gives this.
    Expect(Source, Content),
    /// The source gives an object of this class and array length, which is neither archived nor bound already.
    Bind(Source, P<Class>, u32),
    /// Stores into a place that belongs to the initialiser of this class, if to any.
    Write(Place, Content, Option<P<Class>>),
    /// This environment variable is not set.
    NoVariable(Sym),
    /// The declared input with this name has a content with this hash.
    Input(carafe_aot::record::InputKind, Sym, [u32; 2]),
    /// No entry has been added to the class path, so a class that was missing still is.
    SameClassPath,
    Processors(u32),
    /// `Class.desiredAssertionStatus`.
    Assertions(P<Class>, bool),
}
