//! `java.lang.invoke.MemberName`. Once it is resolved, its injected `vmtarget` is the address of a field or method.

use carafe_classfile::ReferenceKind;
use carafe_heap::Ref;

use super::{intrinsic, types};
use crate::class::{access, constraints, lookup, resolve};
use crate::meta::{Class, Field, Method, MethodFlags, P};
use crate::runtime::{Local, Result, Thrown, mirrors, objects, strings};
use crate::thread::Thread;
use crate::{class, fill, offset, reflect, throw, trace};

const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
const HIDDEN_MEMBER: i32 = 0x40_0000;
const KIND_SHIFT: u32 = 24;

/// `Lookup.UNCONDITIONAL`, the mode of the public lookup, whose class says nothing of the caller's loader.
const UNCONDITIONAL: i32 = 0x20;

const CHANGED: &str = "java/lang/IncompatibleClassChangeError";

#[inline]
fn target(member: Ref) -> u32 {
    member.get(offset!("java/lang/invoke/MemberName", "vmtarget"))
}

/// The method of a resolved `MemberName`.
#[inline]
pub fn target_method(member: Ref) -> P<Method> {
    P::at(target(member))
}

/// The field of a `MemberName`, if it has been resolved to one.
pub fn target_field(member: Ref) -> Option<P<Field>> {
    P::from_address(target(member)).filter(|_| flags(member) & IS_FIELD != 0)
}

fn flags(member: Ref) -> i32 {
    member.get(offset!("java/lang/invoke/MemberName", "flags"))
}

/// The kind of reference that a `MemberName` is.
pub fn kind(member: Ref) -> Option<ReferenceKind> {
    ReferenceKind::from_code((flags(member) >> KIND_SHIFT) as u8 & 0xf)
}

/// The flags of a `MemberName` for `method`, apart from the kind of reference.
pub fn method_flags(method: &Method) -> i32 {
    let when = |holds: bool, flag: i32| if holds { flag } else { 0 };
    i32::from(method.access.bits())
        | if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD }
        | when(method.flags.contains(MethodFlags::CALLER_SENSITIVE), CALLER_SENSITIVE)
        | when(trace::is_hidden(method), HIDDEN_MEMBER)
}

fn bind(thread: &mut Thread, member: Local, holder: P<Class>, target: u32, flags: i32, kind: ReferenceKind) {
    member.write(offset!("java/lang/invoke/MemberName", "flags"), flags | (kind as i32) << KIND_SHIFT);
    member.write(offset!("java/lang/invoke/MemberName", "vmtarget"), target);
    fill!(thread, member, "java/lang/invoke/MemberName" { "clazz": holder.mirror });
}

fn bind_field(thread: &mut Thread, member: Local, field: P<Field>, writes: bool) {
    use ReferenceKind::{GetField, GetStatic, PutField, PutStatic};
    let kind = [[GetField, GetStatic], [PutField, PutStatic]][usize::from(writes)][usize::from(field.is_static())];
    let trusted = if reflect::is_trusted_final(&field) { TRUSTED_FINAL } else { 0 };
    bind(thread, member, field.holder, field.address(), i32::from(field.access.bits()) | IS_FIELD | trusted, kind);
}

/// Makes `member` stand for a call of `method`, which was found in `named`, with selection if it is `virtual_call`.
fn bind_method(thread: &mut Thread, member: Local, named: P<Class>, method: P<Method>, virtual_call: bool) {
    let (holder, kind) = match method.holder {
        holder if method.is_static() => (holder, ReferenceKind::InvokeStatic),
        holder if !virtual_call || method.is_statically_bound() => (holder, ReferenceKind::InvokeSpecial),
        holder if !holder.is_interface() => (holder, ReferenceKind::InvokeVirtual),
        holder if named.is_interface() => (holder, ReferenceKind::InvokeInterface),
        // An interface's method that a class inherits counts as that class's.
        _ => (named, ReferenceKind::InvokeVirtual),
    };
    bind(thread, member, holder, method.address(), method_flags(&method), kind);
}

/// A new, resolved `MemberName` for the static `method`, whose `MethodType` is `kind`.
pub fn of_static(thread: &mut Thread, method: P<Method>, kind: Local) -> Result<Local> {
    let class = class!(thread, "java/lang/invoke/MemberName")?;
    let member = objects::new_instance(thread, class)?;
    fill!(thread, member, "java/lang/invoke/MemberName" {
        "name": strings::intern_modified_utf8(thread, method.name.bytes())?,
        "type": kind,
    });
    bind_method(thread, member, method.holder, method, false);
    Ok(member)
}

/// `MethodHandleNatives.init`: resolves `member` to what a `Field`, `Method` or `Constructor` stands for.
pub fn init(thread: &mut Thread, member: Local, reflected: Ref) {
    if Class::of(reflected).name == "java/lang/reflect/Field" {
        return bind_field(thread, member, reflect::field_of(reflected), false);
    }
    let method = reflect::method_of(reflected);
    if !lookup::is_signature_polymorphic(&method) {
        bind_method(thread, member, method.holder, method, true);
    }
}

/// `MethodHandleNatives.expand`: fills in the name and type of a resolved member.
pub fn expand(thread: &mut Thread, member: Local) -> Result {
    let (name, kind) = match (target_field(member.get()), P::<Method>::from_address(target(member.get()))) {
        (Some(field), _) => {
            (field.name, class::load_descriptor(thread, field.holder.loader, field.descriptor.bytes())?.mirror.into())
        }
        (_, Some(method)) => (method.name, strings::from_modified_utf8(thread, method.descriptor.bytes())?),
        _ => throw!(thread, "java/lang/InternalError", "nothing to expand"),
    };
    let name = strings::intern_modified_utf8(thread, name.bytes())?;
    for (offset, value) in
        [(offset!("java/lang/invoke/MemberName", "name"), name), (offset!("java/lang/invoke/MemberName", "type"), kind)]
    {
        if member.read::<Ref>(offset).is_null() {
            thread.store(member.get(), offset, value.get());
        }
    }
    Ok(())
}

/// A symbolic reference that a `MemberName` holds.
struct Request {
    kind: ReferenceKind,
    named: P<Class>,
    name: Vec<u8>,
    descriptor: Vec<u8>,
    /// The class whose access is checked, if any.
    caller: Option<P<Class>>,
    constrains: bool,
}

impl Request {
    fn of(member: Ref, caller: Option<P<Class>>, mode: i32) -> Option<Request> {
        let read = |offset| Some(member.get::<Ref>(offset)).filter(|object| !object.is_null());
        Some(Request {
            kind: kind(member)?,
            named: mirrors::class_of(read(offset!("java/lang/invoke/MemberName", "clazz"))?),
            name: strings::to_modified_utf8(read(offset!("java/lang/invoke/MemberName", "name"))?),
            descriptor: types::descriptor_of(read(offset!("java/lang/invoke/MemberName", "type"))?)?,
            caller,
            constrains: mode & UNCONDITIONAL == 0,
        })
    }

    fn find_method(&self) -> Option<P<Method>> {
        let found = lookup::method(self.named, &self.name, &self.descriptor)?;
        match found.name.bytes() {
            // The library expands the other signature-polymorphic methods by itself.
            _ if lookup::is_signature_polymorphic(&found) => intrinsic(found, &self.descriptor),
            b"<init>" => (found.holder == self.named).then_some(found),
            b"<clinit>" => None,
            _ => Some(found),
        }
    }

    fn resolve_field(&self, thread: &mut Thread, member: Local, field: P<Field>) -> Result {
        if let Some(caller) = self.caller.filter(|_| self.constrains) {
            constraints::check_member(&mut *thread, caller, field.holder, field.name, field.descriptor)?;
        }
        bind_field(thread, member, field, matches!(self.kind, ReferenceKind::PutField | ReferenceKind::PutStatic));
        Ok(())
    }

    fn resolve_method(&self, thread: &mut Thread, member: Local, method: P<Method>) -> Result {
        use ReferenceKind::{InvokeInterface, InvokeSpecial, InvokeStatic, InvokeVirtual};
        let Request { kind, named, caller, .. } = *self;
        match (kind, named.is_interface()) {
            (InvokeInterface, false) => throw!(thread, CHANGED, "Found class {named}, but interface was expected"),
            (InvokeVirtual, true) => throw!(thread, CHANGED, "Found interface {named}, but class was expected"),
            _ => {}
        }
        if let Some(caller) = caller {
            access::check_method(&mut *thread, caller, named, method)?;
            if self.constrains {
                constraints::check_member(&mut *thread, caller, method.holder, method.name, method.descriptor)?;
            }
        }
        if method.is_static() != (kind == InvokeStatic) {
            let expected = if kind == InvokeStatic { "static" } else { "instance not static" };
            throw!(thread, CHANGED, "Expected {expected} method {}", resolve::spell(method));
        } else if kind == InvokeSpecial && method.is_abstract() {
            throw!(thread, "java/lang/AbstractMethodError", "{}", resolve::spell(method));
        }
        bind_method(thread, member, named, method, matches!(kind, InvokeVirtual | InvokeInterface));
        Ok(())
    }

    /// False if there is no such member.
    fn resolve(&self, thread: &mut Thread, member: Local) -> Result<bool> {
        class::link(thread, self.named)?;
        if self.kind.is_field() {
            let field = lookup::field(self.named, &self.name, &self.descriptor);
            field.map_or(Ok(false), |field| self.resolve_field(thread, member, field).map(|()| true))
        } else {
            self.find_method().map_or(Ok(false), |method| self.resolve_method(thread, member, method).map(|()| true))
        }
    }
}

/// `MethodHandleNatives.resolve`. If it is `speculative`, null stands for a linkage error.
pub fn resolve(
    thread: &mut Thread,
    member: Local,
    caller: Option<P<Class>>,
    mode: i32,
    speculative: bool,
) -> Result<Local> {
    if target(member.get()) != 0 {
        return Ok(member);
    }
    let Some(request) = Request::of(member.get(), caller, mode) else {
        throw!(thread, "java/lang/IllegalArgumentException", "nothing to resolve");
    };
    let name = || String::from_utf8_lossy(&request.name);
    match request.resolve(thread, member) {
        Ok(true) => Ok(member),
        Ok(false) if speculative => Ok(Local::NULL),
        Ok(false) if request.kind.is_field() => throw!(thread, "java/lang/NoSuchFieldError", "{}", name()),
        Ok(false) => {
            let spelled = resolve::spell_method(request.named, &name(), &request.descriptor);
            throw!(thread, "java/lang/NoSuchMethodError", "{spelled}")
        }
        Err(Thrown) if speculative && thread.has_thrown("java/lang/LinkageError") => {
            thread.catch();
            Ok(Local::NULL)
        }
        Err(Thrown) => Err(Thrown),
    }
}
