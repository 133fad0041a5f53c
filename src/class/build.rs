//! Turning a parsed class file into metadata.

use std::sync::atomic::{AtomicU32, Ordering};

use carafe_classfile::{self as file, ClassFile, Kind, attribute, descriptor};
use carafe_heap::{Ref, Shape};
use smallvec::SmallVec;

use super::{Definition, dispatch, layout, loaders};
use crate::meta::{
    Access, Arena, AtomicP, Attributes, Class, ClassFlags, ClassState, Constant, DISPLAY_DEPTH, EntrySlot, Field,
    FieldFlags, Loader, LoaderKind, Method, MethodFlags, Module, P, Pool, Slice, Space, Sym, globals, signature_hash,
};
use crate::natives::ClassNatives;

/// The direct supertypes.
pub struct Supers {
    pub class: Option<P<Class>>,
    pub interfaces: SmallVec<P<Class>, 4>,
}

/// The class and message of the error that refuses a class.
pub type Refusal = (&'static str, String);

/// The fields that the VM adds to the JDK's classes: class, name and descriptor.
const INJECTED: &[[&str; 3]] = &[
    ["java/lang/Class", "vmclass", "I"],
    ["java/lang/ClassLoader", "vmloader", "I"],
    ["java/lang/StackFrameInfo", "vmtarget", "I"],
    ["java/lang/Module", "vmmodule", "I"],
    ["java/lang/invoke/MemberName", "vmtarget", "I"],
    ["java/lang/invoke/MemberName", "vmindex", "I"],
    ["jdk/internal/vm/Continuation", "vmslot", "J"],
];

/// A class with no members, of which everything else is yet to be filled in.
pub fn blank(loader: P<Loader>, arena: &Arena, module: P<Module>, name: Sym, superclass: Option<P<Class>>) -> Class {
    Class {
        shape: Shape::default(),
        depth: superclass.map_or(0, |parent| parent.depth + 1),
        flags: ClassFlags::empty(),
        display: superclass.map_or([None; DISPLAY_DEPTH], |parent| parent.display),
        interface_table: 0,
        interface_mask: 0,
        interface_hash: 0,
        component: None,
        mirror: arena.root(Ref::NULL),
        state: arena.put(Space::State, ClassState::default()),
        name,
        superclass,
        loader,
        module,
        arena: P::to(arena),
        access: Access::empty(),
        kind: Kind::Reference,
        major_version: 0,
        minor_version: 0,
        this_index: 0,
        fields_end: 0,
        interfaces: Slice::default(),
        all_interfaces: Slice::default(),
        fields: Slice::default(),
        methods: Slice::default(),
        initializer: None,
        pool: Pool::default(),
        attributes: Attributes::default(),
        file: Slice::default(),
        source: None,
        older: None,
        vtable_len: 0,
    }
}

/// Moves `class` into its arena with `vtable` behind it.
pub fn place(mut class: Class, vtable: &[P<EntrySlot>]) -> P<Class> {
    class.vtable_len = vtable.len() as u32;
    let placed = P::<Class>::at(class.arena().take(Space::Hot, Class::VTABLE_OFFSET + size_of_val(vtable), 8));
    // SAFETY: the memory is fresh, and has room for both.
    unsafe {
        placed.as_ptr().write(class);
        placed.as_ptr().add(1).cast::<P<EntrySlot>>().copy_from_nonoverlapping(vtable.as_ptr(), vtable.len());
    }
    placed
}

/// Builds the class, and lists the inherited methods in whose place it selects others.
pub fn build(
    definition: &Definition,
    file: &ClassFile,
    supers: &Supers,
) -> Result<(P<Class>, Vec<P<Method>>), Refusal> {
    let loader = definition.loader;
    let is_weak = definition.hidden.is_some_and(|hidden| hidden.is_weak);
    let arena = if is_weak { Arena::alone().get() } else { &loader.get().arena };
    let builder = Builder {
        file,
        arena,
        original: definition.bytes,
        copy: arena.copy(Space::Cold, definition.bytes),
        privileged: loader.is_privileged() || definition.hidden.is_some_and(|hidden| hidden.vm_annotations),
    };
    let name = match definition.hidden {
        None => Sym::new(arena, Space::Hot, file.name()),
        Some(_) => {
            let (name, number) =
                (definition.name.unwrap_or(file.name()), globals().hidden_count.fetch_add(1, Ordering::Relaxed));
            let suffix = format!("+0x{:016x}", (u64::from(number) + 1) << 10);
            Sym::new(arena, Space::Hot, &[&name[..name.len().min(0xffff - suffix.len())], suffix.as_bytes()].concat())
        }
    };
    let mut class =
        blank(loader, arena, loaders::module_for(loader, Class::package_of(name.bytes())), name, supers.class);
    class.access = Access::from_bits_retain(file.access);
    (class.major_version, class.minor_version) = (file.version.major, file.version.minor);
    class.this_index = file.this_class;
    class.pool = builder.pool();
    class.attributes = builder.attributes(file.attributes);
    class.file = builder.copy;
    class.source = definition.source_in(arena);
    class.interfaces = arena.copy(Space::Warm, &supers.interfaces);
    class.all_interfaces = all_interfaces(arena, supers);

    // The members are made before the class has its address, which depends on the length of the vtable.
    let placeholder = P::at(class.state.address());
    let mut fields = builder.fields(placeholder, loader);
    layout::lay_out(&mut class, &mut fields);
    class.fields = arena.collect(Space::Warm, fields.into_iter());
    class.methods = builder.methods(placeholder, definition);
    class.initializer = class.methods.pointers().find(|method| method.name == "<clinit>" && method.descriptor == "()V");
    class.flags = flags(&class, definition);
    let tables = dispatch::build(&mut class, placeholder)?;

    let class = place(class, &tables.vtable);
    // SAFETY: no other thread can reach the class or its members yet.
    unsafe {
        class.fields.pointers().for_each(|field| (*field.as_ptr()).holder = class);
        class.methods.pointers().for_each(|method| (*method.as_ptr()).holder = class);
        if !class.is_interface() && usize::from(class.depth) < DISPLAY_DEPTH {
            (*class.as_ptr()).display[usize::from(class.depth)] = Some(class);
        }
    }
    class.pool.resolved[usize::from(class.this_index)].store(class.address(), Ordering::Relaxed);
    class.state.nest_host.store(definition.hidden.map(|hidden| hidden.nest_host.unwrap_or(class)));
    Ok((class, tables.overridden))
}

fn all_interfaces(arena: &Arena, supers: &Supers) -> Slice<P<Class>> {
    let inherited = supers.class.map_or(Slice::default(), |parent| parent.all_interfaces);
    if supers.interfaces.iter().all(|&interface| supers.class.is_some_and(|parent| parent.is_subtype_of(interface))) {
        return inherited;
    }
    let own = supers.interfaces.iter().flat_map(|interface| interface.all_interfaces.all().iter().chain([interface]));
    let mut seen = rustc_hash::FxHashSet::default();
    let all: Vec<_> = inherited.iter().chain(own).copied().filter(|&interface| seen.insert(interface)).collect();
    arena.copy(Space::Warm, &all)
}

fn flags(class: &Class, definition: &Definition) -> ClassFlags {
    let is_boot = |other: &Class, name| other.name == name && other.loader.kind == LoaderKind::Boot;
    let finalizable = match class.methods.iter().find(|m| {
        m.name == "finalize" && m.descriptor == "()V" && !m.access.intersects(Access::STATIC | Access::PRIVATE)
    }) {
        Some(method) => method.code().is_none_or(|code| code.bytes != [file::bytecode::opcode::RETURN]),
        None => class.superclass.is_some_and(|parent| parent.flags.contains(ClassFlags::FINALIZABLE)),
    };
    let has_body = |method: &Method| !method.is_static() && !method.is_abstract();
    [
        (ClassFlags::HIDDEN, definition.hidden.is_some()),
        (ClassFlags::FINALIZABLE, finalizable && !crate::vm::vm().options.disable_finalization),
        (ClassFlags::CLONEABLE, class.all_interfaces.iter().any(|other| is_boot(other, "java/lang/Cloneable"))),
        (ClassFlags::DECLARES_DEFAULTS, class.is_interface() && class.methods.iter().any(has_body)),
        (
            ClassFlags::RECORD,
            class.superclass.is_some_and(|parent| is_boot(&parent, "java/lang/Record"))
                && class.major_version >= 60
                && class.attribute("Record").is_some(),
        ),
        (ClassFlags::TRUSTED, definition.is_trusted()),
        (ClassFlags::FROM_PATH, definition.from_path),
    ]
    .into_iter()
    .filter_map(|(flag, holds)| holds.then_some(flag))
    .collect()
}

struct Builder<'a> {
    file: &'a ClassFile<'a>,
    arena: &'static Arena,
    original: &'a [u8],
    copy: Slice<u8>,
    privileged: bool,
}

impl Builder<'_> {
    /// Where `part` of the class file lies in the copy.
    fn copied(&self, part: &[u8]) -> u32 {
        self.copy.address() + (part.as_ptr() as usize - self.original.as_ptr() as usize) as u32
    }

    fn symbol(&self, index: u16) -> Sym {
        Sym::in_class_file(self.copied(self.file.utf8(index)))
    }

    fn attributes(&self, attributes: file::Attributes) -> Attributes {
        if attributes.0.is_empty() { Attributes::default() } else { Attributes::at(self.copied(attributes.0) - 2) }
    }

    fn annotations(&self, attributes: file::Attributes<'_>) -> SmallVec<&[u8], 4> {
        let table = self.privileged.then(|| attributes.find(&self.file.pool, attribute::RUNTIME_VISIBLE_ANNOTATIONS));
        table.flatten().into_iter().flat_map(attribute::annotation_types).map(|index| self.file.utf8(index)).collect()
    }

    fn pool(&self) -> Pool {
        use file::Constant as Parsed;
        let mut high = None;
        let constants = self.file.pool.entries.iter().map(|&entry| match entry {
            Parsed::Unusable => {
                high.take().map_or(Constant::Unused, |bits: u64| Constant::Integer((bits >> 32) as i32))
            }
            Parsed::Utf8(text) => Constant::Utf8(Sym::in_class_file(self.copied(text))),
            Parsed::Integer(value) => Constant::Integer(value),
            Parsed::Float(value) => Constant::Float(value.to_bits()),
            Parsed::Long(value) => Constant::Long(*high.insert(value as u64) as u32),
            Parsed::Double(value) => Constant::Double(*high.insert(value.to_bits()) as u32),
            Parsed::Class { name } => Constant::Class(self.symbol(name)),
            Parsed::String { utf8 } => Constant::String(self.symbol(utf8)),
            Parsed::Field { class, name_and_type } => Constant::Field { class, name_and_type },
            Parsed::Method { class, name_and_type } => Constant::Method { class, name_and_type },
            Parsed::InterfaceMethod { class, name_and_type } => Constant::InterfaceMethod { class, name_and_type },
            Parsed::NameAndType { name, descriptor } => Constant::NameAndType { name, descriptor },
            Parsed::MethodHandle { kind, member } => Constant::MethodHandle { kind: kind as u8, reference: member },
            Parsed::MethodType { descriptor } => Constant::MethodType(self.symbol(descriptor)),
            Parsed::Dynamic { bootstrap, name_and_type } => Constant::Dynamic { bootstrap, name_and_type },
            Parsed::InvokeDynamic { bootstrap, name_and_type } => Constant::InvokeDynamic { bootstrap, name_and_type },
        });
        let constants = self.arena.collect(Space::Cold, constants);
        Pool { constants, resolved: self.arena.zeroed::<AtomicU32>(Space::Cold, constants.len()) }
    }

    fn fields(&self, holder: P<Class>, loader: P<Loader>) -> Vec<Field> {
        let field = |name: Sym, descriptor: Sym, access, attributes, flags| Field {
            holder,
            name,
            descriptor,
            hash: signature_hash(name.bytes(), descriptor.bytes()),
            offset: 0,
            attributes,
            access,
            kind: Kind::of(descriptor.bytes()),
            flags,
        };
        let flags_of = |attributes| self.annotations(attributes).into_iter().map(field_flag).collect::<FieldFlags>();
        let common = flags_of(self.file.attributes) & FieldFlags::CONTENDED;
        let declared = self.file.fields.iter().map(|parsed| {
            let flags = flags_of(parsed.attributes) | common;
            let (access, attributes) = (Access::from_bits_retain(parsed.access), self.attributes(parsed.attributes));
            field(self.symbol(parsed.name), self.symbol(parsed.descriptor), access, attributes, flags)
        });
        let symbol = |text: &str| Sym::new(self.arena, Space::Cold, text.as_bytes());
        let own = |entry: &&[&str; 3]| loader.kind == LoaderKind::Boot && entry[0].as_bytes() == self.file.name();
        let injected = INJECTED.iter().filter(own).map(|[_, name, descriptor]| {
            let flags = FieldFlags::INJECTED | FieldFlags::STABLE;
            field(symbol(name), symbol(descriptor), Access::PRIVATE, Attributes::default(), flags)
        });
        declared.chain(injected).collect()
    }

    fn methods(&self, holder: P<Class>, definition: &Definition) -> Slice<Method> {
        let (arena, count) = (self.arena, self.file.methods.len());
        let natives = if definition.loader.is_privileged() {
            ClassNatives::of(self.file.name())
        } else {
            ClassNatives::default()
        };
        let (methods, slots) =
            (arena.zeroed::<Method>(Space::Warm, count), arena.zeroed::<EntrySlot>(Space::State, count));
        for (position, parsed) in (0..).zip(&self.file.methods) {
            let method = P::<Method>::at(methods.address() + position * size_of::<Method>() as u32);
            let slot = P::<EntrySlot>::at(slots.address() + position * size_of::<EntrySlot>() as u32);
            let (name, descriptor) = (self.file.utf8(parsed.name), self.file.utf8(parsed.descriptor));
            let access = Access::from_bits_retain(parsed.access);
            let receiver = (!access.contains(Access::STATIC)).then_some(Kind::Reference);
            let arguments: SmallVec<Kind, 16> =
                receiver.into_iter().chain(descriptor::parameter_kinds(descriptor)).collect();
            let mut flags: MethodFlags = self.annotations(parsed.attributes).into_iter().map(method_flag).collect();
            if definition.hidden.is_some() {
                flags |= MethodFlags::HIDDEN;
            }
            let value = Method {
                holder,
                slot,
                name: self.symbol(parsed.name),
                descriptor: self.symbol(parsed.descriptor),
                hash: signature_hash(name, descriptor),
                arguments: arena.copy(Space::Warm, &arguments),
                code_attribute: parsed.code.as_ref().map(|code| P::at(self.copied(code.bytes) - 8)),
                attributes: self.attributes(parsed.attributes),
                links: AtomicP::default(),
                access,
                flags,
                index: Method::DIRECT,
                native: natives.find(name, descriptor, access.contains(Access::NATIVE)),
                argument_slots: arguments.iter().map(|kind| kind.slots()).sum(),
                result: descriptor::result_kind(descriptor),
                polymorphic: None,
            };
            // SAFETY: both were taken from the arena just above.
            unsafe {
                method.as_ptr().write(value);
                slot.as_ptr().write(EntrySlot::new(method));
            }
        }
        methods
    }
}

fn field_flag(annotation: &[u8]) -> FieldFlags {
    match annotation {
        b"Ljdk/internal/vm/annotation/Stable;" => FieldFlags::STABLE,
        b"Ljdk/internal/vm/annotation/Contended;" => FieldFlags::CONTENDED,
        _ => FieldFlags::empty(),
    }
}

fn method_flag(annotation: &[u8]) -> MethodFlags {
    match annotation {
        b"Ljdk/internal/vm/annotation/Hidden;" => MethodFlags::HIDDEN,
        b"Ljdk/internal/reflect/CallerSensitive;" => MethodFlags::CALLER_SENSITIVE,
        b"Ljdk/internal/vm/annotation/ForceInline;" => MethodFlags::FORCE_INLINE,
        b"Ljdk/internal/vm/annotation/DontInline;" => MethodFlags::DONT_INLINE,
        b"Ljava/lang/invoke/LambdaForm$Compiled;" => MethodFlags::LAMBDA_FORM,
        b"Ljdk/internal/vm/annotation/IntrinsicCandidate;" => MethodFlags::INTRINSIC_CANDIDATE,
        b"Ljdk/internal/vm/annotation/ChangesCurrentThread;" => MethodFlags::CHANGES_CURRENT_THREAD,
        b"Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => MethodFlags::SCOPED,
        b"Ljdk/internal/vm/annotation/ReservedStackAccess;" => MethodFlags::RESERVED_STACK_ACCESS,
        _ => MethodFlags::empty(),
    }
}
