//! Verification types (JVMS 4.10.1.2) and how they relate.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Fault, Hierarchy, Verdict, reject};
use crate::{ClassFile, Constant, Kind, descriptor};

/// A class name, by its place in the table of one verification.
type Name = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The second slot of a long or double.
    Half,
    /// The bytecode index after the `jsr` that pushed it.
    ReturnAddress(u16),
    UninitializedThis,
    /// The result of the `new` at this bytecode index.
    Uninitialized(u16),
    Null,
    /// A class, or an array of it with this many dimensions.
    Class(u8, Name),
    /// An array of a primitive type with this many dimensions.
    Primitives(u8, Kind),
}

impl Type {
    /// The class under verification.
    pub const CURRENT: Type = Type::Class(0, 0);

    /// The type of a primitive on the stack.
    #[inline]
    pub fn primitive(kind: Kind) -> Type {
        match kind {
            Kind::Float => Type::Float,
            Kind::Long => Type::Long,
            Kind::Double => Type::Double,
            Kind::Reference | Kind::Void => Type::Top,
            _ => Type::Int,
        }
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Type::Long | Type::Double)
    }

    /// Whether it is null or an object whose constructor has been called.
    #[inline]
    pub fn is_object(self) -> bool {
        matches!(self, Type::Null | Type::Class(..) | Type::Primitives(..))
    }

    #[inline]
    pub fn is_reference(self) -> bool {
        self.is_object() || matches!(self, Type::UninitializedThis | Type::Uninitialized(_))
    }

    #[inline]
    pub fn dimensions(self) -> u8 {
        match self {
            Type::Class(dimensions, _) | Type::Primitives(dimensions, _) => dimensions,
            _ => 0,
        }
    }

    /// The same element type, with another number of dimensions.
    pub fn with_dimensions(self, dimensions: u8) -> Type {
        match self {
            Type::Class(_, name) => Type::Class(dimensions, name),
            Type::Primitives(_, kind) => Type::Primitives(dimensions, kind),
            other => other,
        }
    }

    /// The dimensions whose elements are references.
    pub fn reference_dimensions(self) -> u8 {
        self.dimensions() - u8::from(matches!(self, Type::Primitives(..)))
    }

    #[inline]
    pub fn push_onto(self, slots: &mut Vec<Type>) {
        slots.push(self);
        if self.is_wide() {
            slots.push(Type::Half);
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
            object: Type::Top,
            names: Vec::with_capacity(expected),
            by_name: FxHashMap::with_capacity_and_hasher(expected, Default::default()),
            converted: vec![0; class.pool.entries.len()],
            signatures: Vec::with_capacity(2 * expected),
            parameters: Vec::with_capacity(2 * expected),
        };
        types.intern(class.name());
        types.names[0].1 = Some(hierarchy.current());
        types.object = types.named(b"java/lang/Object");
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
        Type::Class(0, self.intern(name))
    }

    fn of_descriptor(&mut self, field: &'a [u8]) -> Type {
        let dimensions = field.iter().take_while(|&&byte| byte == b'[').count();
        match (&field[dimensions..], dimensions as u8) {
            ([b'L', name @ .., b';'], dimensions) => Type::Class(dimensions, self.intern(name)),
            (element, 0) => Type::primitive(Kind::of(element)),
            (element, dimensions) => Type::Primitives(dimensions, Kind::of(element)),
        }
    }

    #[inline]
    fn convert(&mut self, index: u16, make: impl FnOnce(&mut Self) -> Option<Type>) -> Signature {
        if self.converted[usize::from(index)] == 0 {
            let first = self.parameters.len() as u32;
            let result = make(self);
            self.signatures.push(Signature { first, count: self.parameters.len() as u32 - first, result });
            self.converted[usize::from(index)] = self.signatures.len() as u16;
        }
        self.signatures[usize::from(self.converted[usize::from(index)]) - 1]
    }

    /// The type that a `Class` entry names.
    pub fn of_class(&mut self, index: u16) -> Verdict<Type> {
        let Constant::Class { name } = self.class.pool.get(index) else { return reject(super::members::BAD_CONSTANT) };
        let converted = self.convert(index, |types| match types.class.utf8(name) {
            array @ [b'[', ..] => Some(types.of_descriptor(array)),
            name => Some(types.named(name)),
        });
        Ok(converted.result.unwrap_or(Type::Top))
    }

    /// The field or method descriptor in the `Utf8` entry at `index`.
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
        if from == to || to == Type::Top { Ok(true) } else { self.is_widening(from, to) }
    }

    fn is_widening(&mut self, from: Type, to: Type) -> Verdict<bool> {
        if from == Type::Null {
            return Ok(to.is_object());
        }
        let Type::Class(depth, target) = to else { return Ok(false) };
        match from {
            _ if !from.is_object() || from.reference_dimensions() < depth => Ok(false),
            _ if to.with_dimensions(0) == self.object => Ok(true),
            Type::Class(dimensions, source) if dimensions == depth => {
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
        Ok(match (old, new) {
            _ if old == new => old,
            _ if !old.is_object() || !new.is_object() => Type::Top,
            (Type::Null, other) | (other, Type::Null) => other,
            (Type::Class(depth, first), Type::Class(dimensions, second))
                if depth == dimensions && [old, new].iter().all(|side| side.with_dimensions(0) != self.object) =>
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
        Type::Class(0, name)
    }

    /// The type as a message shows it.
    pub fn show(&self, shown: Type) -> String {
        let brackets = "[".repeat(shown.dimensions().into());
        match shown {
            Type::Top => "top".into(),
            Type::Int => "integer".into(),
            Type::Float => "float".into(),
            Type::Long => "long".into(),
            Type::Double => "double".into(),
            Type::Half => "second half of a long or double".into(),
            Type::ReturnAddress(_) => "returnAddress".into(),
            Type::UninitializedThis => "uninitializedThis".into(),
            Type::Uninitialized(bci) => format!("uninitialized {bci}"),
            Type::Null => "null".into(),
            Type::Class(0, name) => format!("'{}'", String::from_utf8_lossy(self.name(name))),
            Type::Class(_, name) => format!("'{brackets}L{};'", String::from_utf8_lossy(self.name(name))),
            Type::Primitives(_, kind) => format!("'{brackets}{}'", char::from(kind.letter())),
        }
    }
}
