//! The answers to the compiler's questions. It runs on threads that the collector doesn't know, so it reads objects
//! only while it holds collections off, and keeps each constant in a root.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use carafe_classfile::bytecode::InvokeKind;
use carafe_classfile::flow::Pool as _;
use carafe_classfile::{Kind, descriptor};
use carafe_heap::object::{ShapeKind, array_base};
use carafe_heap::{Ref, map};
use carafe_jit::Intrinsic;
use carafe_jit::profile::Profile;
use carafe_jit::runtime::{Helper, Layout};
use carafe_jit::tables::Reason;
use carafe_jit::vm::*;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::commands;
use super::history::{self, Level};
use super::unloading::Pins;
use super::{layout, library, listing};
use crate::class::resolve::{self, Resolver, Target};
use crate::meta::{Access, Class, ClassFlags, DISPLAY_DEPTH, Field, FieldFlags, Link, Loader, LoaderKind};
use crate::meta::{Method, MethodFlags, P, Polymorphic, Root};
use crate::options::Directive;
use crate::runtime::{mirrors, objects};
use crate::{archive, class, gc, invoke, offset, reflect};

/// The packages of the class library whose final fields nothing changes.
const TRUSTED_PACKAGES: [&[u8]; 8] = [
    b"java/lang",
    b"java/lang/invoke",
    b"java/lang/reflect",
    b"java/lang/foreign",
    b"jdk/internal/reflect",
    b"jdk/internal/foreign",
    b"jdk/internal/foreign/layout",
    b"sun/invoke/util",
];

/// The root that holds the value of each field or element that has been folded, by its object's place and its offset.
static FOLDED: Mutex<FxHashMap<(u32, u32), OwnedRoot>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

type OwnedRoot = (Root, P<Class>);

pub fn forget_unloaded() {
    FOLDED.lock().retain(|_, (_, owner)| !owner.is_unloaded());
}

#[derive(Clone, Copy)]
struct Object {
    placement: Placement,
    class: P<Class>,
    /// The class with which the constant may die.
    owner: P<Class>,
}

impl Object {
    fn get(self) -> Ref {
        match self.placement {
            Placement::Fixed(reference) => Ref(reference),
            Placement::Root(address) => Root::at(address).get(),
        }
    }
}

/// The VM's side of one compilation.
pub struct Oracle {
    objects: RefCell<Vec<Object>>,
    pins: Pins,
    /// If the compilation may wait: the archived callees whose profiles it lacks.
    unprofiled: Option<RefCell<Vec<P<Method>>>>,
}

fn method_of(id: MethodId) -> P<Method> {
    P::at(id.0)
}

fn class_of(id: ClassId) -> P<Class> {
    P::at(id.0)
}

fn id(class: P<Class>) -> ClassId {
    ClassId(class.address())
}

pub fn intrinsic(method: P<Method>) -> Option<Intrinsic> {
    let is_library = method.holder.loader.kind == LoaderKind::Boot;
    let named = || Intrinsic::of(method.holder.name.bytes(), method.name.bytes(), method.descriptor.bytes());
    is_library.then(|| named().or_else(|| library::find(&method).map(Intrinsic::from)))?
}

/// Whether a native has an intrinsic that some calls are compiled without.
pub fn is_worth_a_body(method: P<Method>) -> bool {
    intrinsic(method).is_some_and(Intrinsic::is_sometimes_called)
}

/// The class that a descriptor names, if values are sure to be its instances. The verifier lets anything pass for an
/// interface.
fn declared(loader: P<Loader>, descriptor: &[u8]) -> Option<ClassId> {
    class::find_loaded(loader, descriptor::class_name(descriptor)?)
        .filter(|class| !class.element().is_interface())
        .map(id)
}

fn is_target(field: &Field) -> bool {
    field.name == "target" && field.holder.name == "java/lang/invoke/CallSite"
}

fn is_trusted(field: &Field) -> bool {
    let holder = field.holder;
    let is_library = holder.loader.kind == LoaderKind::Boot;
    let is_rewritten = is_library && holder.name == "java/lang/System" || is_target(field);
    let is_sealed = || {
        holder.flags.intersects(ClassFlags::HIDDEN | ClassFlags::RECORD)
            || is_library && TRUSTED_PACKAGES.contains(&holder.package_name())
            || is_library && holder.name.bytes().ends_with(b"FieldUpdaterImpl")
    };
    field.is_final() && !is_rewritten && (field.is_static() || is_sealed())
}

fn field_info(field: P<Field>) -> FieldInfo {
    FieldInfo {
        id: field.address(),
        holder: id(field.holder),
        offset: field.offset,
        kind: field.kind,
        declared: declared(field.holder.loader, field.descriptor.bytes()),
        is_volatile: field.is_volatile(),
        is_final: field.is_final(),
        is_trusted: is_trusted(&field),
        is_set_once: is_trusted(&field)
            || field.is_final()
                && (field.access.contains(Access::SYNTHETIC) || field.holder.name.bytes().starts_with(b"java/util/")),
        is_stable: field.flags.contains(FieldFlags::STABLE),
        is_target: is_target(&field),
    }
}

fn library_field(class: &str, name: &str) -> Option<FieldInfo> {
    Loader::boot().find(class.as_bytes())?.fields.pointers().find(|field| field.name == name).map(field_info)
}

impl Oracle {
    pub fn new(may_wait: bool) -> Oracle {
        Oracle { objects: RefCell::default(), pins: Pins::default(), unprofiled: may_wait.then(RefCell::default) }
    }

    /// The classes that the code may name, and that could be unloaded.
    pub fn classes(&self) -> Vec<P<Class>> {
        self.pins.classes()
    }

    pub fn unprofiled(&self) -> Vec<P<Method>> {
        self.unprofiled.as_ref().map(RefCell::take).unwrap_or_default()
    }

    fn object(&self, id: ObjectId) -> Object {
        self.objects.borrow()[id.0 as usize]
    }

    /// The constant for `value`, which `root` gives a lasting slot if it needs one. Collections are being held off.
    fn intern(&self, value: Ref, owner: P<Class>, root: impl FnOnce() -> Root) -> Constant {
        if value.is_null() {
            return Constant::Bits(Kind::Reference, 0);
        }
        let mut objects = self.objects.borrow_mut();
        let index = objects.iter().position(|object| object.get() == value).unwrap_or_else(|| {
            let moves = map::LIVE.contains(value.address());
            let placement = if moves { Placement::Root(root().address()) } else { Placement::Fixed(value.0) };
            objects.push(Object { placement, class: Class::of(value), owner: self.pins.add(owner) });
            objects.len() - 1
        });
        Constant::Object(ObjectId(index as u32))
    }

    /// The constant in a root that doesn't change. None if that is filled in only at run time.
    fn rooted(&self, root: Root, owner: P<Class>) -> Option<Constant> {
        let _hold = gc::hold();
        (!archive::is_patched(root.address() as usize)).then(|| self.intern(root.get(), owner, || root))
    }

    /// The variable at `offset` in `object`. With `stable`, only if it has been set.
    fn fold(&self, object: Object, offset: u32, kind: Kind, stable: bool) -> Option<Constant> {
        let _hold = gc::hold();
        let address = object.get().non_null()?.address() + offset as usize;
        let bits = Some(objects::read(address, kind))
            .filter(|&bits| (bits != 0 || !stable) && !archive::is_patched(address))?;
        if kind != Kind::Reference {
            return Some(Constant::Bits(kind, bits));
        }
        let (value, Placement::Fixed(place) | Placement::Root(place)) = (Ref(bits as u32), object.placement);
        Some(self.intern(value, object.owner, || {
            let mut folded = FOLDED.lock();
            let known = folded.get(&(place, offset)).filter(|known| (known.0.get(), known.1) == (value, object.owner));
            let root = known.map_or_else(|| object.owner.arena().root(value), |known| known.0);
            folded.insert((place, offset), (root, object.owner));
            root
        }))
    }

    fn linked(&self, link: P<Link>, owner: P<Class>) -> Option<CallSite> {
        let appendix = link.appendix.map_or(Some(None), |root| self.rooted(root, owner).map(Some))?;
        Some(CallSite { method: MethodId(link.target?.address()), appendix, interface: None })
    }
}

impl carafe_jit::Vm for Oracle {
    fn layout(&self) -> &'static Layout {
        &layout::LAYOUT
    }

    fn method(&self, method: MethodId) -> MethodInfo {
        let method = method_of(method);
        self.pins.add(method.holder);
        let says = |flag, command| method.flags.contains(flag) || commands::applies(command, method);
        let code = method.code().filter(|_| method.runs_bytecode());
        let is_blackhole = method.result == Kind::Void && commands::applies(Directive::Blackhole, method);
        MethodInfo {
            holder: id(method.holder),
            slot: method.slot.address(),
            arguments: method.arguments.all(),
            result: method.result,
            body: code.map(|code| Body {
                bytes: code.bytes,
                max_locals: code.max_locals,
                handlers: code.handlers().collect(),
            }),
            selection: match method.is_statically_bound() || method.polymorphic.is_some() {
                true => Selection::Direct,
                false if method.holder.is_interface() => Selection::Interface(method.index),
                false => Selection::Virtual(method.index),
            },
            is_static: method.is_static(),
            is_abstract: method.is_abstract(),
            is_synchronized: method.is_synchronized(),
            is_constructor: method.is_constructor(),
            is_scoped: method.flags.contains(MethodFlags::SCOPED),
            inlining: if says(MethodFlags::DONT_INLINE, Directive::DontInline)
                || Level::of(method.slot) == Level::Excluded
                || commands::applies(Directive::Exclude, method)
            {
                Inlining::Never
            } else if says(MethodFlags::FORCE_INLINE, Directive::Inline) || invoke::is_entry(&method) {
                Inlining::Always
            } else {
                Inlining::Default
            },
            intrinsic: if is_blackhole { Some(Intrinsic::BLACKHOLE) } else { intrinsic(method) },
            linker: method.polymorphic.and_then(|polymorphic| match polymorphic {
                Polymorphic::InvokeBasic => Some(Linker::Basic),
                Polymorphic::LinkToStatic => Some(Linker::Static),
                Polymorphic::LinkToSpecial => Some(Linker::Special),
                Polymorphic::LinkToVirtual | Polymorphic::LinkToInterface => Some(Linker::Selecting),
                Polymorphic::LinkToNative => None,
            }),
        }
    }

    fn class(&self, class: ClassId) -> ClassInfo {
        let (class, element) = (class_of(class), class_of(class).element());
        let is_plain = !class.is_array() && !class.is_interface() && usize::from(class.depth) < DISPLAY_DEPTH;
        ClassInfo {
            size: class.shape.size,
            display_index: is_plain.then_some(class.depth),
            interface_hash: class.is_interface().then_some(class.interface_hash),
            component: class.component.map(id),
            kind: class.kind,
            is_leaf: element.is_primitive() || element.access.contains(Access::FINAL),
            is_abstract: class.access.intersects(Access::ABSTRACT | Access::INTERFACE),
            is_finalizable: class.flags.contains(ClassFlags::FINALIZABLE),
            is_reference: !class.shape.is_array() && class.shape.kind != ShapeKind::Instance,
            init_byte: (!class.is_initialized() && !class.is_array()).then(|| class.state.address()),
        }
    }

    fn known(&self, class: Known) -> ClassId {
        id(match class {
            Known::Object => class!("java/lang/Object"),
            Known::Class => class!("java/lang/Class"),
            Known::Thread => Loader::boot().find(b"java/lang/Thread").unwrap_or_else(|| class!("java/lang/Object")),
        })
    }

    fn thrown_by(&self, thrower: Helper) -> Option<ClassId> {
        let name = match thrower {
            Helper::ThrowNull => "java/lang/NullPointerException",
            Helper::ThrowIndex => "java/lang/ArrayIndexOutOfBoundsException",
            Helper::ThrowCast => "java/lang/ClassCastException",
            Helper::ThrowStore => "java/lang/ArrayStoreException",
            Helper::ThrowDivide => "java/lang/ArithmeticException",
            _ => return None,
        };
        Loader::boot().find(name.as_bytes()).map(id)
    }

    fn primitive_array(&self, kind: Kind) -> Option<ClassId> {
        Class::primitive(kind).state.array.load().map(id)
    }

    fn known_field(&self, field: KnownField) -> Option<FieldInfo> {
        let (class, name) = match field {
            KnownField::MirrorClass => ("java/lang/Class", "vmclass"),
            KnownField::HandleForm => ("java/lang/invoke/MethodHandle", "form"),
            KnownField::FormEntry => ("java/lang/invoke/LambdaForm", "vmentry"),
            KnownField::MemberTarget => ("java/lang/invoke/MemberName", "vmtarget"),
            KnownField::Referent => ("java/lang/ref/Reference", "referent"),
        };
        library_field(class, name)
    }

    fn instance_fields(&self, class: ClassId) -> Vec<FieldInfo> {
        let fields = class_of(class).ancestry().flat_map(|class| class.fields.pointers());
        fields.filter(|field| !field.is_static()).map(field_info).collect()
    }

    fn box_cache(&self, kind: Kind) -> Option<Constant> {
        let class = match kind {
            Kind::Int => "java/lang/Integer$IntegerCache",
            Kind::Long => "java/lang/Long$LongCache",
            Kind::Short => "java/lang/Short$ShortCache",
            _ => "java/lang/Character$CharacterCache",
        };
        self.field_value(None, &library_field(class, "cache")?)
    }

    fn is_relay(&self, method: MethodId) -> bool {
        crate::trace::is_relay(&method_of(method))
    }

    fn method_name(&self, method: MethodId) -> String {
        listing::name_of(method_of(method))
    }

    fn class_name(&self, class: ClassId) -> String {
        class_of(class).to_string()
    }

    fn class_at(&self, method: MethodId, index: u16) -> Option<ClassId> {
        resolve::class(Resolver::PASSIVE, method_of(method).holder, index).ok().map(id)
    }

    fn caught_class(&self, method: MethodId, index: u16) -> Option<ClassId> {
        self.class_at(method, index).filter(|_| !method_of(method).holder.loader.is_stand_in())
    }

    fn premise(&self, method: MethodId, bci: u16) -> Option<carafe_jit::vm::Premise> {
        let premise = archive::premise(method_of(method), bci)?;
        Some(carafe_jit::vm::Premise { address: premise.address(), byte: premise.is_open.address() })
    }

    fn field_ref(&self, method: MethodId, index: u16, is_static: bool, writes: bool) -> Option<FieldInfo> {
        resolve::field_use(Resolver::PASSIVE, method_of(method), index, is_static, writes).ok().map(field_info)
    }

    fn call_site(&self, method: MethodId, kind: InvokeKind, index: u16) -> Option<CallSite> {
        let holder = method_of(method).holder;
        let (method, interface) = match resolve::call(Resolver::PASSIVE, holder, kind, index).ok()? {
            Target::Static(method) | Target::Direct(method) | Target::Virtual(method) => (method, None),
            Target::Interface { method, referenced } => (method, Some(id(referenced))),
            Target::Linked(link) => return self.linked(link, holder),
        };
        Some(CallSite { method: MethodId(method.address()), appendix: None, interface })
    }

    fn dynamic_site(&self, method: MethodId, bci: u16) -> Option<CallSite> {
        self.linked(method_of(method).link_at(bci)?, method_of(method).holder)
    }

    fn constant_at(&self, method: MethodId, index: u16) -> Option<Constant> {
        let holder = method_of(method).holder;
        let kind = holder.pool.constant_kind(index)?;
        if let Some(bits) = holder.pool.bits(index) {
            return Some(Constant::Bits(kind, bits));
        }
        let root = resolve::constant(Resolver::PASSIVE, holder, index).ok()?;
        if kind == Kind::Reference {
            return self.rooted(root, holder);
        }
        let _hold = gc::hold();
        reflect::boxes::unboxed(root.get().non_null()?).map(|unboxed| Constant::Bits(kind, unboxed.1))
    }

    fn declared_class(&self, method: MethodId, index: Option<usize>) -> Option<ClassId> {
        let method = method_of(method);
        let descriptor = match index.map(|index| index.checked_sub(usize::from(!method.is_static()))) {
            Some(None) => return Some(id(method.holder)),
            Some(Some(index)) => descriptor::parameters(method.descriptor.bytes()).nth(index)?,
            None => descriptor::result(method.descriptor.bytes()),
        };
        declared(method.holder.loader, descriptor)
    }

    fn array_of(&self, class: ClassId) -> Option<ClassId> {
        class_of(class).state.array.load().map(id)
    }

    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool {
        class_of(class).is_subtype_of(class_of(of))
    }

    fn select(&self, class: ClassId, method: MethodId) -> Option<MethodId> {
        Some(MethodId(class_of(class).select(&method_of(method))?.method.address()))
    }

    fn override_byte(&self, method: MethodId) -> Option<u32> {
        let byte = &method_of(method).slot.get().overridden;
        (byte.load(Ordering::Acquire) == 0).then(|| P::to(byte).address())
    }

    fn mirror(&self, class: ClassId) -> Option<Constant> {
        self.rooted(class_of(class).mirror, class_of(class)).filter(|mirror| matches!(mirror, Constant::Object(_)))
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        id(self.object(object).class)
    }

    fn mirrored(&self, object: ObjectId) -> Option<ClassId> {
        let (object, _hold) = (self.object(object), gc::hold());
        object.get().non_null().filter(|_| object.class == class!("java/lang/Class")).map(mirrors::class_of).map(id)
    }

    fn target_of(&self, object: ObjectId) -> Option<MethodId> {
        let (object, _hold) = (self.object(object), gc::hold());
        let mut member = object.get().non_null()?;
        if object.class.name != "java/lang/invoke/MemberName" {
            object.class.ancestry().find(|class| class.name == "java/lang/invoke/MethodHandle")?;
            let form = member.get::<Ref>(offset!("java/lang/invoke/MethodHandle", "form")).non_null()?;
            member = form.get::<Ref>(offset!("java/lang/invoke/LambdaForm", "vmentry")).non_null()?;
        }
        let target = P::<Method>::from_address(member.get(offset!("java/lang/invoke/MemberName", "vmtarget")))?;
        self.pins.add(target.holder);
        Some(MethodId(target.address()))
    }

    fn array_length(&self, array: ObjectId) -> Option<u32> {
        let (array, _hold) = (self.object(array), gc::hold());
        array.get().non_null().filter(|_| array.class.is_array()).map(Ref::length)
    }

    fn field_value(&self, object: Option<ObjectId>, info: &FieldInfo) -> Option<Constant> {
        let field = (info.is_trusted || info.is_stable).then(|| P::<Field>::at(info.id))?;
        if let Some(object) = object.map(|object| self.object(object)) {
            let fits = object.class.is_subtype_of(field.holder);
            return fits.then(|| self.fold(object, field.offset, field.kind, !info.is_trusted))?;
        }
        let address =
            Some(field.offset as usize).filter(|&at| field.holder.is_initialized() && !archive::is_patched(at))?;
        let bits = Some(objects::read(address, field.kind)).filter(|&bits| bits != 0 || info.is_trusted)?;
        match field.kind {
            Kind::Reference => self.rooted(Root::at(field.offset), field.holder),
            kind => Some(Constant::Bits(kind, bits)),
        }
    }

    fn element_value(&self, array: ObjectId, index: u32) -> Option<Constant> {
        let (object, length) = (self.object(array), self.array_length(array)?);
        let (kind, shift) = (object.class.component.filter(|_| index < length)?.kind, object.class.shape.element_shift);
        self.fold(object, array_base(shift).checked_add(index.checked_mul(1 << shift)?)?, kind, true)
    }

    fn place(&self, object: ObjectId) -> Placement {
        self.object(object).placement
    }

    fn profile(&self, method: MethodId) -> Option<Arc<Profile>> {
        history::read(method_of(method), |history| history.profile.clone())
    }

    fn profiled_class(&self, cell: &AtomicU32) -> Option<ClassId> {
        let _hold = gc::hold();
        P::from_address(cell.load(Ordering::Relaxed)).map(|class| id(self.pins.add(class)))
    }

    fn want_profile(&self, method: MethodId) {
        let method = method_of(method);
        if let (Some(unprofiled), Level::ArchivedQuick | Level::ArchivedFull) =
            (&self.unprofiled, Level::of(method.slot))
        {
            unprofiled.borrow_mut().push(method);
        }
    }

    fn is_waiting(&self) -> bool {
        self.unprofiled.as_ref().is_some_and(|unprofiled| !unprofiled.borrow().is_empty())
    }

    fn has_failed(&self, method: MethodId, bci: u16, reason: Reason) -> bool {
        history::read(method_of(method), |history| history.failures.contains(&(bci, reason)).then_some(())).is_some()
    }

    fn optimized_size(&self, method: MethodId) -> Option<u32> {
        history::read(method_of(method), |history| history.optimized_size)
    }
}
