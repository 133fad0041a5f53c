//! What the compiler asks of the VM. No question loads a class, runs Java code or fails: what is not resolved yet is
//! `None`, and compiles to an exit to the interpreter.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use carafe_classfile::bytecode::InvokeKind;
use carafe_classfile::{Handler, Kind};

use crate::Intrinsic;
use crate::profile::Profile;
use crate::runtime::{Helper, Layout};
use crate::tables::Reason;

/// A method, by the address of its metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodId(pub u32);

/// A class, by the word that heads its instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassId(pub u32);

/// An object that is a constant of one compilation. Equal objects have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId(pub u32);

/// A value that is known at compile time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant {
    /// A primitive, extended as on the operand stack, or the null reference.
    Bits(Kind, u64),
    Object(ObjectId),
}

/// How code comes by a constant object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// It never moves, and this is its compressed reference.
    Fixed(u32),
    /// The slot at this address holds it.
    Root(u32),
}

/// How a virtual call finds the method to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// No other method can be selected.
    Direct,
    /// By this index in the vtable.
    Virtual(u16),
    /// By this index among its interface's methods.
    Interface(u16),
}

/// The signature-polymorphic methods that compiled code carries out itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linker {
    /// `invokeBasic`.
    Basic,
    /// `linkToStatic`.
    Static,
    /// `linkToSpecial`.
    Special,
    /// `linkToVirtual` and `linkToInterface`.
    Selecting,
}

/// What an annotation or a compile command says of inlining a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    Default,
    Always,
    Never,
}

/// The bytecode of a method.
#[derive(Clone, Debug)]
pub struct Body {
    pub bytes: &'static [u8],
    pub max_locals: u16,
    pub handlers: Vec<Handler>,
}

#[derive(Clone, Debug)]
pub struct MethodInfo {
    pub holder: ClassId,
    /// The address of its entry slot.
    pub slot: u32,
    /// The kinds of its arguments, the receiver's included.
    pub arguments: &'static [Kind],
    pub result: Kind,
    /// None if calling it does not run its bytecode.
    pub body: Option<Body>,
    pub selection: Selection,
    pub is_static: bool,
    pub is_abstract: bool,
    pub is_synchronized: bool,
    pub is_constructor: bool,
    /// It accesses memory that another thread may free, and so must test that afresh after each safepoint.
    pub is_scoped: bool,
    pub inlining: Inlining,
    pub intrinsic: Option<Intrinsic>,
    pub linker: Option<Linker>,
}

#[derive(Clone, Copy, Debug)]
pub struct ClassInfo {
    /// An instance's size; for an array, the offset of its elements.
    pub size: u32,
    /// Its place in a subclass's display, if it has one there.
    pub display_index: Option<u16>,
    /// For an interface, where probes for it begin.
    pub interface_hash: Option<u32>,
    /// For an array class, the class of its elements.
    pub component: Option<ClassId>,
    /// What a variable of this type holds.
    pub kind: Kind,
    /// It has no proper subtype.
    pub is_leaf: bool,
    pub is_abstract: bool,
    /// The VM must see each instance being made.
    pub is_finalizable: bool,
    /// The collector treats its instances specially, so they must really exist.
    pub is_reference: bool,
    /// The address of the byte that tells whether it is initialised; None if it is so for good.
    pub init_byte: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct FieldInfo {
    /// Tells it from every other field.
    pub id: u32,
    pub holder: ClassId,
    /// The offset in an instance; for a static field, its address.
    pub offset: u32,
    pub kind: Kind,
    /// The class of which every value is an instance, if one is known.
    pub declared: Option<ClassId>,
    pub is_volatile: bool,
    pub is_final: bool,
    /// It is final, and not even reflection changes it.
    pub is_trusted: bool,
    /// It is final, and beyond the reach of the reflection that programs use to fill in new objects.
    pub is_set_once: bool,
    /// `@Stable`.
    pub is_stable: bool,
    /// It is the target of a call site, which changes seldom.
    pub is_target: bool,
}

/// What a call instruction has been linked to.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    pub method: MethodId,
    /// An argument to pass after those on the stack.
    pub appendix: Option<Constant>,
    /// The interface that the receiver has to implement.
    pub interface: Option<ClassId>,
}

/// Classes that the compiler names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    Object,
    Class,
    Thread,
}

/// Fields of the class library that the compiler reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownField {
    /// The class that a `Class` stands for.
    MirrorClass,
    /// `MethodHandle.form`.
    HandleForm,
    /// `LambdaForm.vmentry`.
    FormEntry,
    /// The method that a `MemberName` stands for.
    MemberTarget,
    /// `Reference.referent`.
    Referent,
}

/// That an operand resolves at run time as it did for the compiler.
#[derive(Clone, Copy)]
pub struct Premise {
    /// What [`Helper::Establish`] takes.
    pub address: u32,
    /// The address of a byte that is zero once the premise is known to hold.
    pub byte: u32,
}

/// The running program, as one compilation sees it.
pub trait Vm {
    fn layout(&self) -> &'static Layout;
    fn method(&self, method: MethodId) -> MethodInfo;
    fn class(&self, class: ClassId) -> ClassInfo;
    fn known(&self, class: Known) -> ClassId;
    /// The class of the exception that a helper throws.
    fn thrown_by(&self, thrower: Helper) -> Option<ClassId>;
    fn primitive_array(&self, kind: Kind) -> Option<ClassId>;
    fn known_field(&self, field: KnownField) -> Option<FieldInfo>;
    /// Those that it inherits included.
    fn instance_fields(&self, class: ClassId) -> Vec<FieldInfo>;
    /// The array of the boxes that `valueOf` shares.
    fn box_cache(&self, kind: Kind) -> Option<Constant>;
    /// Whether the method only passes on a call, and so is nobody's caller.
    fn is_relay(&self, method: MethodId) -> bool;
    fn method_name(&self, method: MethodId) -> String;
    fn class_name(&self, class: ClassId) -> String;

    /// The class at `index` in the pool of `method`'s class.
    fn class_at(&self, method: MethodId, index: u16) -> Option<ClassId>;
    /// As [`Vm::class_at`], for a handler, before which no premise is tested.
    fn caught_class(&self, method: MethodId, index: u16) -> Option<ClassId>;
    /// What code must establish before it relies on the operand of the instruction at `bci`.
    fn premise(&self, method: MethodId, bci: u16) -> Option<Premise>;
    /// The field at `index`, if `method` may access it in this way.
    fn field_ref(&self, method: MethodId, index: u16, is_static: bool, writes: bool) -> Option<FieldInfo>;
    /// The target of an invoke instruction of `method`.
    fn call_site(&self, method: MethodId, kind: InvokeKind, index: u16) -> Option<CallSite>;
    /// The target of the `invokedynamic` at `bci`.
    fn dynamic_site(&self, method: MethodId, bci: u16) -> Option<CallSite>;
    /// What `ldc` pushes.
    fn constant_at(&self, method: MethodId, index: u16) -> Option<Constant>;
    /// The class of which the argument at `index`, or else the result, is sure to be an instance.
    fn declared_class(&self, method: MethodId, index: Option<usize>) -> Option<ClassId>;

    fn array_of(&self, class: ClassId) -> Option<ClassId>;
    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool;
    /// The method that a receiver of `class` selects.
    fn select(&self, class: ClassId, method: MethodId) -> Option<MethodId>;
    /// If no class overrides `method`, the address of a byte that stays zero until one does.
    fn override_byte(&self, method: MethodId) -> Option<u32>;

    fn mirror(&self, class: ClassId) -> Option<Constant>;
    fn class_of(&self, object: ObjectId) -> ClassId;
    /// The class that a `Class` stands for.
    fn mirrored(&self, object: ObjectId) -> Option<ClassId>;
    /// The method that a `MemberName` stands for, or that `invokeBasic` calls for a `MethodHandle`.
    fn target_of(&self, object: ObjectId) -> Option<MethodId>;
    fn array_length(&self, array: ObjectId) -> Option<u32>;
    /// The value of a final or stable field of `object`, or of a static one, if it may be taken for a constant.
    fn field_value(&self, object: Option<ObjectId>, field: &FieldInfo) -> Option<Constant>;
    /// The value of an element of a stable array, if it may be taken for a constant.
    fn element_value(&self, array: ObjectId, index: u32) -> Option<Constant>;
    /// Where the finished code finds `object`.
    fn place(&self, object: ObjectId) -> Placement;

    fn profile(&self, method: MethodId) -> Option<Arc<Profile>>;
    /// The class in a cell of a profile. From then on it stays loaded.
    fn profiled_class(&self, cell: &AtomicU32) -> Option<ClassId>;
    /// Says that the code would be better if this callee had a profile.
    fn want_profile(&self, method: MethodId);
    /// Whether the compilation is to be given up, and made again once the wanted profiles exist.
    fn is_waiting(&self) -> bool;
    /// Whether compiled code has had to leave at this place for this reason.
    fn has_failed(&self, method: MethodId, bci: u16, reason: Reason) -> bool;
    /// The size of the fully optimised code that the method has now.
    fn optimized_size(&self, method: MethodId) -> Option<u32>;
}
