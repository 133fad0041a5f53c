//! Verification types (JVMS 4.10.1.2) and how they relate.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Fault, Hierarchy, Verdict, reject};
use crate::{ClassFile, Constant, Kind, descriptor};

/// A class name, by its place in the table of one verification.
type Name = u32;

/// A type in one word, so that comparing two is one instruction: a tag, dimensions, and a name, kind or index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type(u64);

const RETURN_ADDRESS: u8 = 6;
const UNINITIALIZED: u8 = 8;
const CLASS: u8 = 10;
const PRIMITIVES: u8 = 11;

impl Type {
    pub const TOP: Type = Type(0);
    pub const INT: Type = Type(1);
    pub const FLOAT: Type = Type(2);
    /// The second slot of a long or double.
    pub const HALF: Type = Type(3);
    pub const LONG: Type = Type(4);
    pub const DOUBLE: Type = Type(5);
    pub const UNINITIALIZED_THIS: Type = Type(7);
    pub const NULL: Type = Type(9);
    /// The class under verification.
    pub const CURRENT: Type = Type::class(0, 0);

    const fn pack(tag: u8, dimensions: u8, payload: u32) -> Type {
        Type(tag as u64 | (dimensions as u64) << 8 | (payload as u64) << 32)
    }

    /// A class, or an array of it with this many dimensions.
    const fn class(dimensions: u8, name: Name) -> Type {
        Type::pack(CLASS, dimensions, name)
    }

    /// An array of a primitive type with this many dimensions.
    pub fn primitives(dimensions: u8, kind: Kind) -> Type {
        Type::pack(PRIMITIVES, dimensions, kind.letter().into())
    }

    /// The result of the `new` at `bci`.
    pub fn uninitialized(bci: u16) -> Type {
        Type::pack(UNINITIALIZED, 0, bci.into())
    }

    /// What the `jsr` before `bci` pushes.
    pub fn return_address(bci: u32) -> Type {
        Type::pack(RETURN_ADDRESS, 0, bci)
    }

    #[inline]
    fn tag(self) -> u8 {
        self.0 as u8
    }

    #[inline]
    fn payload(self, tag: u8) -> Option<u32> {
        (self.tag() == tag).then_some((self.0 >> 32) as u32)
    }

    /// The name of a class, or of the element class of an array.
    #[inline]
    pub fn name(self) -> Option<Name> {
        self.payload(CLASS)
    }

    /// Where the `new` of an uninitialised object is.
    pub fn creation(self) -> Option<u32> {
        self.payload(UNINITIALIZED)
    }

    pub fn address(self) -> Option<u32> {
        self.payload(RETURN_ADDRESS)
    }

    /// The type of a primitive on the stack.
    #[inline]
    pub fn primitive(kind: Kind) -> Type {
        match kind {
            Kind::Float => Type::FLOAT,
            Kind::Long => Type::LONG,
            Kind::Double => Type::DOUBLE,
            Kind::Reference | Kind::Void => Type::TOP,
            _ => Type::INT,
        }
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Type::LONG | Type::DOUBLE)
    }

    /// Whether it is null or an object whose constructor has been called.
    #[inline]
    pub fn is_object(self) -> bool {
        self.tag() >= Type::NULL.tag()
    }

    #[inline]
    pub fn is_reference(self) -> bool {
        self.tag() >= Type::UNINITIALIZED_THIS.tag()
    }

    #[inline]
    pub fn dimensions(self) -> u8 {
        (self.0 >> 8) as u8
    }

    /// The same element type, with another number of dimensions.
    #[inline]
    pub fn with_dimensions(self, dimensions: u8) -> Type {
        Type(self.0 & !0xff00 | u64::from(dimensions) << 8)
    }

    /// The dimensions whose elements are references.
    pub fn reference_dimensions(self) -> u8 {
        self.dimensions() - u8::from(self.tag() == PRIMITIVES)
    }

    #[inline]
    pub fn push_onto(self, slots: &mut Vec<Type>) {
        slots.push(self);
        if self.is_wide() {
            slots.push(Type::HALF);
        }
    }
}

/// A descriptor as types. A field's has its type as the result.
#[derive(Clone, Copy)]
pub(super) struct Signature {
    first: u32,
    count: u32,
    pub result: Option<Type>,
}

impl Signature {
    /// What to give to [`Types::parameter`].
    pub fn parameters(self) -> Range<u32> {
        self.first..self.first + self.count
    }
}

/// The names and descriptors of one class, each converted once.
pub(super) struct Types<'a, H: Hierarchy> {
    pub class: &'a ClassFile<'a>,
    pub hierarchy: &'a H,
    pub object: Type,
    pub string: Type,
    names: Vec<(&'a [u8], Option<H::Class>)>,
    by_name: FxHashMap<&'a [u8], Name>,
    /// For each `Class` entry and each descriptor in the pool, its place in `signatures` plus one.
    converted: Vec<u16>,
    signatures: Vec<Signature>,
    parameters: Vec<Type>,
}

impl<'a, H: Hierarchy> Types<'a, H> {
    pub fn new(class: &'a ClassFile<'a>, hierarchy: &'a H) -> Types<'a, H> {
        let expected = class.pool.entries.len() / 8;
        let mut types = Types {
            class,
            hierarchy,
            object: Type::TOP,
            string: Type::TOP,
            names: Vec::with_capacity(expected),
            by_name: FxHashMap::with_capacity_and_hasher(expected, Default::default()),
            converted: vec![0; class.pool.entries.len()],
            signatures: Vec::with_capacity(2 * expected),
            parameters: Vec::with_capacity(2 * expected),
        };
        types.intern(class.name());
        types.names[0].1 = Some(hierarchy.current());
        types.object = types.named(b"java/lang/Object");
        types.string = types.named(b"java/lang/String");
        types
    }

    fn intern(&mut self, name: &'a [u8]) -> Name {
        *self.by_name.entry(name).or_insert_with(|| {
            self.names.push((name, None));
            self.names.len() as Name - 1
        })
    }

    /// The class called `name`, which is not an array.
    pub fn named(&mut self, name: &'a [u8]) -> Type {
        Type::class(0, self.intern(name))
    }

    fn of_descriptor(&mut self, field: &'a [u8]) -> Type {
        let dimensions = field.iter().take_while(|&&byte| byte == b'[').count();
        match (&field[dimensions..], dimensions as u8) {
            ([b'L', name @ .., b';'], dimensions) => Type::class(dimensions, self.intern(name)),
            (element, 0) => Type::primitive(Kind::of(element)),
            (element, dimensions) => Type::primitives(dimensions, Kind::of(element)),
        }
    }

    #[inline(always)]
    fn convert(&mut self, index: u16, make: impl FnOnce(&mut Self) -> Option<Type>) -> Signature {
        match self.converted[usize::from(index)] {
            0 => self.convert_first(index, make),
            place => self.signatures[usize::from(place) - 1],
        }
    }

    #[inline(never)]
    fn convert_first(&mut self, index: u16, make: impl FnOnce(&mut Self) -> Option<Type>) -> Signature {
        let (first, result) = (self.parameters.len() as u32, make(self));
        let signature = Signature { first, count: self.parameters.len() as u32 - first, result };
        self.signatures.push(signature);
        self.converted[usize::from(index)] = self.signatures.len() as u16;
        signature
    }

    /// The type that a `Class` entry names.
    #[inline]
    pub fn of_class(&mut self, index: u16) -> Verdict<Type> {
        let Constant::Class { name } = self.class.pool.get(index) else { return reject(super::members::BAD_CONSTANT) };
        let converted = self.convert(index, |types| match types.class.utf8(name) {
            array @ [b'[', ..] => Some(types.of_descriptor(array)),
            name => Some(types.named(name)),
        });
        Ok(converted.result.unwrap_or(Type::TOP))
    }

    /// The field or method descriptor in the `Utf8` entry at `index`.
    #[inline]
    pub fn signature(&mut self, index: u16) -> Signature {
        self.convert(index, |types| {
            let mut text = types.class.utf8(index);
            if text.starts_with(b"(") {
                text = &text[1..];
                for parameter in descriptor::parameters(types.class.utf8(index)) {
                    let converted = types.of_descriptor(parameter);
                    types.parameters.push(converted);
                    text = &text[parameter.len()..];
                }
                text = text.get(1..)?;
            }
            (text != b"V").then(|| types.of_descriptor(text))
        })
    }

    #[inline]
    pub fn parameter(&self, index: u32) -> Type {
        self.parameters[index as usize]
    }

    pub fn name(&self, name: Name) -> &'a [u8] {
        self.names[name as usize].0
    }

    fn load(&mut self, name: Name) -> Verdict<H::Class> {
        let (name, loaded) = &mut self.names[name as usize];
        if loaded.is_none() {
            *loaded = self.hierarchy.load(name);
        }
        loaded.ok_or_else(|| Box::new(Fault::Loading))
    }

    /// `class`, then its superclasses upwards.
    pub fn ancestry(&self, class: H::Class) -> impl Iterator<Item = H::Class> + use<'a, H> {
        let hierarchy = self.hierarchy;
        std::iter::successors(Some(class), move |&class| hierarchy.superclass(class))
    }

    #[inline]
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Verdict<bool> {
        if from == to || to == Type::TOP { Ok(true) } else { self.is_widening(from, to) }
    }

    fn is_widening(&mut self, from: Type, to: Type) -> Verdict<bool> {
        if from == Type::NULL {
            return Ok(to.is_object());
        }
        let (depth, Some(target)) = (to.dimensions(), to.name()) else { return Ok(false) };
        match from.name() {
            _ if !from.is_object() || from.reference_dimensions() < depth => Ok(false),
            _ if to.with_dimensions(0) == self.object => Ok(true),
            Some(source) if from.dimensions() == depth => {
                let target = self.load(target)?;
                if self.hierarchy.is_interface(target) {
                    return Ok(true);
                }
                let source = self.load(source)?;
                Ok(self.ancestry(source).any(|class| class == target))
            }
            _ => Ok(matches!(self.name(target), b"java/lang/Cloneable" | b"java/io/Serializable")),
        }
    }

    /// The most specific type to which both can be assigned (JVMS 4.10.2.2).
    pub fn merge(&mut self, old: Type, new: Type) -> Verdict<Type> {
        let depth = old.dimensions();
        Ok(match (old.name(), new.name()) {
            _ if old == new => old,
            _ if !old.is_object() || !new.is_object() => Type::TOP,
            _ if old == Type::NULL => new,
            _ if new == Type::NULL => old,
            (Some(first), Some(second))
                if depth == new.dimensions()
                    && [old, new].iter().all(|side| side.with_dimensions(0) != self.object) =>
            {
                let (first, second) = (self.load(first)?, self.load(second)?);
                let shared = self.ancestry(first).find(|&class| self.ancestry(second).any(|other| other == class));
                shared.map_or(self.object, |class| self.loaded(class)).with_dimensions(depth)
            }
            _ => self.object.with_dimensions(old.reference_dimensions().min(new.reference_dimensions())),
        })
    }

    fn loaded(&mut self, class: H::Class) -> Type {
        if class == self.hierarchy.current() {
            return Type::CURRENT;
        }
        let name = self.intern(self.hierarchy.name(class));
        self.names[name as usize].1.get_or_insert(class);
        Type::class(0, name)
    }

    /// The type as a message shows it.
    pub fn show(&self, shown: Type) -> String {
        let brackets = "[".repeat(shown.dimensions().into());
        let payload = (shown.0 >> 32) as u32;
        match shown.tag() {
            UNINITIALIZED => format!("uninitialized {payload}"),
            CLASS if brackets.is_empty() => format!("'{}'", String::from_utf8_lossy(self.name(payload))),
            CLASS => format!("'{brackets}L{};'", String::from_utf8_lossy(self.name(payload))),
            PRIMITIVES => format!("'{brackets}{}'", char::from(payload as u8)),
            tag => {
                let names =
                    ["top", "integer", "float", "second half", "long", "double", "returnAddress", "uninitializedThis"];
                names.get(usize::from(tag)).copied().unwrap_or("null").into()
            }
        }
    }
}
