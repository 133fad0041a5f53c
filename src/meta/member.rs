//! Fields and methods.

use std::fmt;
use std::sync::atomic::{AtomicU8, AtomicU32};

use bitflags::bitflags;
use carafe_classfile::Kind;
use carafe_classfile::flow::Body;

use super::{Arena, AtomicP, Attributes, Class, P, Root, Slice, Space, Sym};

bitflags! {
    /// The access flags of a class, field or method (JVMS 4.1, 4.5, 4.6).
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct Access: u16 {
        const PUBLIC = 0x1;
        const PRIVATE = 0x2;
        const PROTECTED = 0x4;
        const STATIC = 0x8;
        const FINAL = 0x10;
        const SUPER = 0x20;
        const SYNCHRONIZED = 0x20;
        const VOLATILE = 0x40;
        const BRIDGE = 0x40;
        const TRANSIENT = 0x80;
        const VARARGS = 0x80;
        const NATIVE = 0x100;
        const INTERFACE = 0x200;
        const ABSTRACT = 0x400;
        const STRICT = 0x800;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
    }

    /// What the VM knows of a field beyond its access flags.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct FieldFlags: u8 {
        /// `@Stable`: once it holds something other than zero, it doesn't change.
        const STABLE = 1;
        /// Added by the VM, and invisible to reflection.
        const INJECTED = 1 << 1;
        /// It or its class is `@Contended`: it shares cache lines only with the class's other such fields.
        const CONTENDED = 1 << 2;
    }

    /// What the VM knows of a method beyond its access flags: mostly the JDK's annotations.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct MethodFlags: u16 {
        /// Left out of stack traces.
        const HIDDEN = 1;
        const CALLER_SENSITIVE = 1 << 1;
        const FORCE_INLINE = 1 << 2;
        const DONT_INLINE = 1 << 3;
        /// `@LambdaForm.Compiled`.
        const LAMBDA_FORM = 1 << 4;
        const INTRINSIC_CANDIDATE = 1 << 5;
        const CHANGES_CURRENT_THREAD = 1 << 6;
        /// `@ScopedMemoryAccess.Scoped`.
        const SCOPED = 1 << 7;
        const RESERVED_STACK_ACCESS = 1 << 8;
        /// An abstract stand-in that is selected where default methods conflict.
        const CONFLICT = 1 << 9;
        /// An abstract stand-in that is selected where an interface method's implementation is not public.
        const INACCESSIBLE = 1 << 10;
    }
}

/// A field.
#[repr(C)]
pub struct Field {
    pub holder: P<Class>,
    pub name: Sym,
    pub descriptor: Sym,
    /// The [`signature_hash`](super::signature_hash).
    pub hash: u32,
    /// The offset in an instance; for a static field, its address.
    pub offset: u32,
    pub attributes: Attributes,
    pub access: Access,
    pub kind: Kind,
    pub flags: FieldFlags,
}

impl Field {
    #[inline]
    pub fn is_static(&self) -> bool {
        self.access.contains(Access::STATIC)
    }

    #[inline]
    pub fn is_final(&self) -> bool {
        self.access.contains(Access::FINAL)
    }

    #[inline]
    pub fn is_volatile(&self) -> bool {
        self.access.contains(Access::VOLATILE)
    }

    /// Its place in [`Class::fields`].
    pub fn position(&self) -> usize {
        (P::to(self).address() - self.holder.fields.address()) as usize / size_of::<Field>()
    }

    /// The body of the field's attribute called `name`.
    pub fn attribute(&self, name: &str) -> Option<&'static [u8]> {
        self.attributes.find(&self.holder.pool, name)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.holder, self.name)
    }
}

/// The part of a method that a run writes. Vtables point at these, and a call passes the callee's as its first argument.
#[repr(C)]
pub struct EntrySlot {
    /// The address of the code to call: [`EntrySlot::INTERPRETED`] until the method is compiled.
    pub entry: AtomicU32,
    pub method: P<Method>,
    /// Counts invocations and back edges, for `tier`.
    pub counter: AtomicU32,
    /// The address of the interpreter's pre-decoded form, or zero.
    pub decoded: AtomicU32,
    /// Not zero once a class has been defined that selects another method in this one's place.
    pub overridden: AtomicU8,
    /// For `tier`'s own use.
    pub tier: [AtomicU8; 3],
}

impl EntrySlot {
    /// The stub at the start of the code space that takes a compiled caller to the interpreter or a native.
    pub const INTERPRETED: u32 = carafe_heap::map::CODE.start as u32;

    /// The slot of a method that has not run.
    pub fn new(method: P<Method>) -> EntrySlot {
        EntrySlot {
            entry: AtomicU32::new(EntrySlot::INTERPRETED),
            method,
            counter: AtomicU32::new(0),
            decoded: AtomicU32::new(0),
            overridden: AtomicU8::new(0),
            tier: Default::default(),
        }
    }
}

/// The signature-polymorphic methods that the VM itself carries out (JVMS 2.9.3).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Polymorphic {
    /// Calls `receiver.form.vmentry` with all the arguments.
    InvokeBasic = 1,
    /// This and the next three call their last argument, a `MemberName`, with the others.
    LinkToVirtual,
    LinkToStatic,
    LinkToSpecial,
    LinkToInterface,
    /// Calls foreign code through its last argument, a `NativeEntryPoint`.
    LinkToNative,
}

/// A method.
#[repr(C)]
pub struct Method {
    pub holder: P<Class>,
    pub slot: P<EntrySlot>,
    pub name: Sym,
    pub descriptor: Sym,
    /// The [`signature_hash`](super::signature_hash).
    pub hash: u32,
    /// The kinds of its arguments, the receiver's included.
    pub arguments: Slice<Kind>,
    /// The body of its `Code` attribute.
    pub code_attribute: Option<P<[u8; 8]>>,
    pub attributes: Attributes,
    /// The newest of its `invokedynamic` sites that has been linked.
    pub links: AtomicP<Link>,
    pub access: Access,
    pub flags: MethodFlags,
    /// Its place in the vtable; for an interface's method, among those that are selected; or [`Method::DIRECT`].
    pub index: u16,
    /// The `natives::NativeId` of the Rust function that stands in for it, or zero.
    pub native: u16,
    /// How many local variables its arguments fill.
    pub argument_slots: u16,
    pub result: Kind,
    /// Set in the instances that are made of an intrinsic for each descriptor.
    pub polymorphic: Option<Polymorphic>,
}

impl Method {
    /// The index of a static or private method or a constructor, for which there is no selection.
    pub const DIRECT: u16 = u16::MAX;

    /// Moves a method that the VM made up into `arena`, and gives it a slot of its own.
    pub fn create(arena: &Arena, method: Method) -> P<Method> {
        let method = arena.put(Space::Warm, method);
        // SAFETY: no other thread can reach the method yet.
        unsafe { (*method.as_ptr()).slot = arena.put(Space::State, EntrySlot::new(method)) };
        method
    }

    /// Calls `analyse` with the method as `flow` takes it. The method must have bytecode.
    pub fn with_body<T>(&self, analyse: impl FnOnce(&Body) -> T) -> T {
        let code = self.code().expect("the method has bytecode");
        let handlers: Vec<Handler> = code.handlers().collect();
        let Code { max_locals, max_stack, bytes, .. } = code;
        let (arguments, pool) = (self.arguments.all(), &self.holder.pool);
        analyse(&Body { code: bytes, handlers: &handlers, max_locals, max_stack, arguments, pool })
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.access.contains(Access::STATIC)
    }

    #[inline]
    pub fn is_abstract(&self) -> bool {
        self.access.contains(Access::ABSTRACT)
    }

    #[inline]
    pub fn is_native(&self) -> bool {
        self.access.contains(Access::NATIVE)
    }

    #[inline]
    pub fn is_synchronized(&self) -> bool {
        self.access.contains(Access::SYNCHRONIZED)
    }

    pub fn is_constructor(&self) -> bool {
        self.name == "<init>"
    }

    /// Whether calling it runs its bytecode, rather than a native or an error.
    #[inline]
    pub fn runs_bytecode(&self) -> bool {
        self.code_attribute.is_some() && self.native == 0
    }

    /// Whether a virtual call that resolves to it can select no other.
    #[inline]
    pub fn is_statically_bound(&self) -> bool {
        self.index == Method::DIRECT || (self.access | self.holder.access).contains(Access::FINAL)
    }

    #[inline]
    pub fn has_signature(&self, hash: u32, name: &[u8], descriptor: &[u8]) -> bool {
        self.hash == hash && self.name.bytes() == name && self.descriptor.bytes() == descriptor
    }

    #[inline]
    pub fn has_signature_of(&self, other: &Method) -> bool {
        self.hash == other.hash && self.name == other.name && self.descriptor == other.descriptor
    }

    /// Its place in [`Class::methods`], unless the VM made it up.
    pub fn position(&self) -> Option<usize> {
        let offset = P::to(self).address().checked_sub(self.holder.methods.address())?;
        Some(offset as usize / size_of::<Method>()).filter(|&position| position < self.holder.methods.len())
    }

    /// The body of the method's attribute called `name`.
    pub fn attribute(&self, name: &str) -> Option<&'static [u8]> {
        self.attributes.find(&self.holder.pool, name)
    }

    /// Its `Code` attribute.
    pub fn code(&self) -> Option<Code> {
        let start = self.code_attribute?;
        let [s0, s1, l0, l1, length @ ..] = *start;
        let length = u32::from_be_bytes(length);
        let table = start.address() + 8 + length;
        let handlers = usize::from(u16::from_be_bytes(*P::at(table)));
        Some(Code {
            max_stack: u16::from_be_bytes([s0, s1]),
            max_locals: u16::from_be_bytes([l0, l1]),
            bytes: Slice::at(start.address() + 8, length as usize).all(),
            handlers: Slice::at(table + 2, handlers).all(),
            attributes: Attributes::at(table + 2 + handlers as u32 * 8),
        })
    }

    /// The source line of the instruction at `bci`.
    pub fn line_at(&self, bci: u16) -> Option<u16> {
        let tables = self.code()?.attributes.named(&self.holder.pool, "LineNumberTable");
        let entries = tables.flat_map(|table| table.get(2..).unwrap_or_default().as_chunks().0);
        let lines = entries.map(|&[a, b, c, d]| (u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])));
        lines.filter(|&(start, _)| start <= bci).max_by_key(|&(start, _)| start).map(|(_, line)| line)
    }

    /// The outcome of linking the `invokedynamic` at `bci`.
    pub fn link_at(&self, bci: u16) -> Option<P<Link>> {
        self.all_links().find(|link| link.bci == bci)
    }

    /// The outcomes of linking its `invokedynamic` instructions.
    pub fn all_links(&self) -> impl Iterator<Item = P<Link>> + use<> {
        std::iter::successors(self.links.load(), |link| link.next)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}{}", self.holder, self.name, self.descriptor)
    }
}

/// A view of a `Code` attribute (JVMS 4.7.3).
#[derive(Clone, Copy)]
pub struct Code {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytes: &'static [u8],
    handlers: &'static [[u8; 8]],
    pub attributes: Attributes,
}

pub use carafe_classfile::Handler;

impl Code {
    /// The exception table, in order.
    pub fn handlers(&self) -> impl ExactSizeIterator<Item = Handler> + use<> {
        self.handlers.iter().map(|entry| {
            let word = |index: usize| u16::from_be_bytes([entry[index * 2], entry[index * 2 + 1]]);
            Handler { start: word(0), end: word(1), handler: word(2), catch_type: word(3) }
        })
    }
}

/// What an `invokedynamic` or a signature-polymorphic call was linked to.
#[repr(C)]
pub struct Link {
    /// The static method to call with the site's arguments, then the appendix. None if linking failed.
    pub target: Option<P<Method>>,
    /// The extra last argument, if the target takes one; the error, if linking failed.
    pub appendix: Option<Root>,
    /// For an `invokedynamic`: where it is, and the link of its method that was made before this.
    pub bci: u16,
    pub next: Option<P<Link>>,
}

impl Link {
    /// The appendix, or null.
    pub fn appended(&self) -> carafe_heap::Ref {
        self.appendix.map_or(carafe_heap::Ref::NULL, Root::get)
    }
}
