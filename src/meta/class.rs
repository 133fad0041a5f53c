//! Classes, as the interpreter, the collector and compiled code read them.

use std::fmt;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};

use bitflags::bitflags;
use carafe_classfile::descriptor::Kind;
use carafe_heap::{Ref, Shape};

use super::{
    Access, Arena, AtomicP, Attributes, EntrySlot, Field, Loader, Method, Module, P, Pool, Root, Slice, Sym,
    signature_hash,
};

/// How many superclasses a class keeps in its display.
pub const DISPLAY_DEPTH: usize = 8;

bitflags! {
    /// What the VM knows of a class beyond its access flags.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct ClassFlags: u16 {
        const HIDDEN = 1;
        const PRIMITIVE = 1 << 1;
        /// It has a `finalize` method that does something.
        const FINALIZABLE = 1 << 2;
        const CLONEABLE = 1 << 3;
        /// An interface that declares an instance method with a body, and so is initialised with its implementors.
        const DECLARES_DEFAULTS = 1 << 4;
        const RECORD = 1 << 5;
        /// Its bytecode needs no verification.
        const TRUSTED = 1 << 6;
        /// It came from an archive.
        const ARCHIVED = 1 << 7;
        /// A built-in loader read it from the JDK, the class path or the module path.
        const FROM_PATH = 1 << 8;
    }
}

/// How far a class has come (JVMS 5.4, 5.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum InitState {
    Loaded,
    Linked,
    Initializing,
    Failed,
    Initialized,
    /// Initialised with the outcome that the archive holds.
    Replayed,
}

/// The part of a class that a run writes.
#[derive(Default)]
#[repr(C)]
pub struct ClassState {
    /// An [`InitState`]. Compiled code tests this byte.
    pub init: AtomicU8,
    /// Not zero once a subclass, or for an interface an implementor, has been defined.
    pub extended: AtomicU8,
    /// The class of arrays of this one.
    pub array: AtomicP<Class>,
    pub nest_host: AtomicP<Class>,
    /// The address of the archive's log for replaying the initialiser, or zero.
    pub replay: AtomicU32,
    /// For an archived class of a loader that is not built in, the address of what it takes for granted.
    pub candidate: AtomicU32,
}

/// A cell of a class's interface table.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct InterfaceEntry {
    /// None in a free cell, which ends a probe.
    pub interface: Option<P<Class>>,
    /// The address of a `u16` for each of the interface's methods, by [`Method::index`]: its place in the vtable.
    pub vtable_indices: u32,
}

/// A class, interface, array class or primitive type. Its vtable follows it in memory.
#[repr(C)]
pub struct Class {
    pub shape: Shape,
    /// The number of its superclasses; 1 for an interface or array class, 0 for a primitive type.
    pub depth: u16,
    pub flags: ClassFlags,
    /// Its superclasses from `Object` down, then itself unless it is an interface, as far as they fit.
    pub display: [Option<P<Class>>; DISPLAY_DEPTH],
    /// The address of the interface table: a power of two of [`InterfaceEntry`], at most half of them in use.
    pub interface_table: u32,
    /// The table's size in bytes, less that of one entry.
    pub interface_mask: u32,
    /// For an interface, the byte offset, before masking, at which probes for it begin.
    pub interface_hash: u32,
    /// For an array class, the class of its elements.
    pub component: Option<P<Class>>,
    /// The slot that holds its `java.lang.Class`.
    pub mirror: Root,
    pub state: P<ClassState>,
    /// The internal name: `java/lang/String`, `[I` or `int`. A hidden class's ends in `+0x` and a number.
    pub name: Sym,
    pub superclass: Option<P<Class>>,
    /// The defining loader; for an array class, its element's.
    pub loader: P<Loader>,
    pub module: P<Module>,
    /// Its loader's arena; a weak hidden class has its own.
    pub arena: P<Arena>,
    /// The flags of the class file, without regard to `InnerClasses`.
    pub access: Access,
    /// What a variable of this type holds.
    pub kind: Kind,
    pub major_version: u16,
    pub minor_version: u16,
    /// The index in the pool by which the class names itself.
    pub this_index: u16,
    /// The end of the last instance field, where a subclass's begin.
    pub fields_end: u32,
    /// The direct superinterfaces.
    pub interfaces: Slice<P<Class>>,
    /// All superinterfaces, direct or not, each after its own.
    pub all_interfaces: Slice<P<Class>>,
    /// The declared fields in the order of the class file, then those that the VM injects.
    pub fields: Slice<Field>,
    /// The declared methods in the order of the class file.
    pub methods: Slice<Method>,
    pub initializer: Option<P<Method>>,
    pub pool: Pool,
    pub attributes: Attributes,
    /// The bytes that it was defined from.
    pub file: Slice<u8>,
    /// Where the loader said that the bytes came from.
    pub source: Option<Sym>,
    /// The class that its loader defined before it.
    pub older: Option<P<Class>>,
    pub vtable_len: u32,
}

impl Class {
    /// The offset of the vtable, which is an array of 32-bit [`EntrySlot`] addresses.
    pub const VTABLE_OFFSET: usize = size_of::<Class>();

    /// The class of `object`.
    #[inline]
    pub fn of(object: Ref) -> P<Class> {
        P::at(object.class_word())
    }

    /// The class of a primitive type, or of `void`.
    pub fn primitive(kind: Kind) -> P<Class> {
        super::globals().primitives[kind as usize].load().expect("the kind is primitive")
    }

    /// The arena that holds the class.
    pub fn arena(&self) -> &'static Arena {
        self.arena.get()
    }

    /// Whether it may be unloaded. If so, what holds on to its metadata must keep its mirror alive.
    #[inline]
    pub fn can_be_unloaded(&self) -> bool {
        self.arena.is_chunked()
    }

    /// Whether the collection in progress is unloading it.
    #[inline]
    pub fn is_unloaded(&self) -> bool {
        self.arena.is_condemned()
    }

    /// Keeps `other` from being unloaded before this class.
    pub fn keep_loaded(&self, other: &Class) {
        if other.can_be_unloaded() && other.arena != self.arena {
            self.arena.root(other.mirror.get());
        }
    }

    /// The methods that `invokevirtual` selects among.
    #[inline]
    pub fn vtable(&self) -> &'static [P<EntrySlot>] {
        Slice::at(P::to(self).address() + Class::VTABLE_OFFSET as u32, self.vtable_len as usize).all()
    }

    #[inline]
    pub fn init_state(&self) -> InitState {
        use InitState::*;
        [Loaded, Linked, Initializing, Failed, Initialized, Replayed]
            [usize::from(self.state.init.load(Ordering::Acquire))]
    }

    #[inline]
    pub fn set_init_state(&self, state: InitState) {
        self.state.init.store(state as u8, Ordering::Release);
    }

    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.state.init.load(Ordering::Acquire) >= InitState::Initialized as u8
    }

    #[inline]
    pub fn is_interface(&self) -> bool {
        self.access.contains(Access::INTERFACE)
    }

    #[inline]
    pub fn is_array(&self) -> bool {
        self.component.is_some()
    }

    #[inline]
    pub fn is_primitive(&self) -> bool {
        self.flags.contains(ClassFlags::PRIMITIVE)
    }

    #[inline]
    pub fn is_hidden(&self) -> bool {
        self.flags.contains(ClassFlags::HIDDEN)
    }

    /// The class itself, then its superclasses upwards.
    pub fn ancestry(&self) -> impl Iterator<Item = P<Class>> + use<> {
        std::iter::successors(Some(P::to(self)), |class| class.superclass)
    }

    /// The innermost element class of an array class; any other class itself.
    pub fn element(&self) -> P<Class> {
        self.component.map_or(P::to(self), |component| component.element())
    }

    /// The cell of the interface table for `interface`, if this class implements or extends it.
    #[inline]
    pub fn interface_entry(&self, interface: P<Class>) -> Option<&'static InterfaceEntry> {
        let mut offset = interface.interface_hash;
        loop {
            let entry = P::<InterfaceEntry>::at(self.interface_table + (offset & self.interface_mask)).get();
            if entry.interface? == interface {
                return Some(entry);
            }
            offset = offset.wrapping_add(size_of::<InterfaceEntry>() as u32);
        }
    }

    /// Whether a value of this class may be assigned to a variable of class `target` (JVMS 6.5, `checkcast`).
    #[inline]
    pub fn is_subtype_of(&self, target: P<Class>) -> bool {
        P::to(self) == target
            || self.display.get(usize::from(target.depth)) == Some(&Some(target))
            || self.is_distant_subtype_of(target)
    }

    fn is_distant_subtype_of(&self, target: P<Class>) -> bool {
        if target.is_interface() {
            self.interface_entry(target).is_some()
        } else if let Some(wanted) = target.component {
            self.component.is_some_and(|component| component.is_subtype_of(wanted))
        } else {
            usize::from(target.depth) >= DISPLAY_DEPTH
                && self.depth > target.depth
                && self.ancestry().nth(usize::from(self.depth - target.depth)) == Some(target)
        }
    }

    /// The slot of the method that a receiver of this class selects for the resolved `method` (JVMS 5.4.6). None if
    /// the method is an interface's, and the class doesn't implement that.
    #[inline]
    pub fn select(&self, method: &Method) -> Option<P<EntrySlot>> {
        if method.index == Method::DIRECT {
            return Some(method.slot);
        }
        let mut index = method.index;
        if method.holder.is_interface() {
            index = *P::<u16>::at(self.interface_entry(method.holder)?.vtable_indices + u32::from(index) * 2);
        }
        Some(self.vtable()[usize::from(index)])
    }

    /// The method that this class itself declares with that name and descriptor.
    pub fn declared_method(&self, name: &[u8], descriptor: &[u8]) -> Option<P<Method>> {
        let hash = signature_hash(name, descriptor);
        self.methods.pointers().find(|method| method.has_signature(hash, name, descriptor))
    }

    /// The field that this class itself declares with that name and descriptor.
    pub fn declared_field(&self, name: &[u8], descriptor: &[u8]) -> Option<P<Field>> {
        let hash = signature_hash(name, descriptor);
        let matches = |f: &P<Field>| f.hash == hash && f.name.bytes() == name && f.descriptor.bytes() == descriptor;
        self.fields.pointers().find(matches)
    }

    /// The body of the class's attribute called `name`.
    pub fn attribute(&self, name: &str) -> Option<&'static [u8]> {
        self.attributes.find(&self.pool, name)
    }

    /// The name of the file that it was compiled from.
    pub fn source_file(&self) -> Option<Sym> {
        self.pool.text(carafe_classfile::attribute::index(self.attribute("SourceFile")?).ok()?)
    }

    /// The internal name of its package, which for an array class is its element's.
    pub fn package_name(&self) -> &'static [u8] {
        Class::package_of(self.component.map_or(self.name, |component| component.element().name).bytes())
    }

    /// Whether the two are in the same run-time package (JVMS 5.3).
    pub fn shares_package_with(&self, other: &Class) -> bool {
        self.loader == other.loader && self.package_name() == other.package_name()
    }

    /// The name as `Class.getName` gives it, in modified UTF-8.
    pub fn external_name(&self) -> Vec<u8> {
        let mut name: Vec<u8> = self.name.bytes().iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        if self.component.map_or(self.is_hidden(), |component| component.element().is_hidden())
            && let Some(plus) = name.iter().rposition(|&byte| byte == b'+')
        {
            name[plus] = b'/';
        }
        name
    }

    /// The package part of an internal class name.
    pub fn package_of(name: &[u8]) -> &[u8] {
        &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
    }
}

/// The name as `Class.getName` gives it.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&simd_cesu8::mutf8::decode_lossy(&self.external_name()))
    }
}
