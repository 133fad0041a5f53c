//! Resolution of symbolic references (JVMS 5.4.3), and the checks that each instruction adds (6.5).

use std::sync::atomic::Ordering;

use carafe_classfile::bytecode::InvokeKind;
use carafe_classfile::descriptor;

use super::{access, constraints, find_loaded, load, lookup};
use crate::meta::{Class, ClassFlags, Constant, Field, Link, MemberRef, Method, P, Root};
use crate::runtime::{Result, Thrown, strings};
use crate::thread::Thread;
use crate::{invoke, raise};

/// Who resolves. A thread may load classes, run Java and throw. [`Resolver::PASSIVE`], which is for compilers, does none
/// of these: where it would have to, it gives `Err` with nothing pending.
pub struct Resolver<'a>(pub Option<&'a mut Thread>);

impl<'a> From<&'a mut Thread> for Resolver<'a> {
    fn from(thread: &'a mut Thread) -> Self {
        Resolver(Some(thread))
    }
}

impl Resolver<'_> {
    pub const PASSIVE: Resolver<'static> = Resolver(None);

    /// The same resolver, for a nested call.
    pub fn again(&mut self) -> Resolver<'_> {
        Resolver(self.0.as_deref_mut())
    }

    /// The thread, for work that a passive resolver must give up at.
    pub fn thread(&mut self) -> Result<&mut Thread> {
        self.0.as_deref_mut().ok_or(Thrown)
    }
}

macro_rules! refuse {
    ($resolver:expr, $($error:tt)+) => { return Err(raise!($resolver.thread()?, $($error)+)) };
}

const CHANGED: &str = "java/lang/IncompatibleClassChangeError";
const ILLEGAL: &str = "java/lang/IllegalAccessError";

/// Marks an entry of `Pool::resolved` that is the root of an error.
const FAILED: u32 = 1;
/// Marks an entry of `Pool::resolved` that is a `Link`.
const LINKED: u32 = 2;

/// The outcome for a pool entry, which `attempt` gives the first time. A `LinkageError` stands for good, as success does.
#[inline]
pub fn once(
    mut resolver: Resolver,
    holder: P<Class>,
    index: u16,
    attempt: impl FnOnce(Resolver) -> Result<u32>,
) -> Result<u32> {
    let cell = &holder.pool.resolved.all()[usize::from(index)];
    let mut outcome = cell.load(Ordering::Acquire);
    if outcome == 0 {
        let mine = match attempt(resolver.again()) {
            Ok(address) => address,
            Err(Thrown) => failure(resolver.thread()?, holder)?,
        };
        outcome = cell.compare_exchange(0, mine, Ordering::AcqRel, Ordering::Acquire).err().unwrap_or(mine);
    }
    if outcome & FAILED != 0 {
        return Err(resolver.thread()?.throw(Root::at(outcome - FAILED).get()));
    }
    Ok(outcome)
}

#[cold]
fn failure(thread: &mut Thread, holder: P<Class>) -> Result<u32> {
    if !thread.has_thrown("java/lang/LinkageError") || crate::archive::is_assembling() {
        return Err(Thrown);
    }
    Ok(holder.arena().root(thread.catch().get()).address() | FAILED)
}

/// Resolves a `Class` entry.
#[inline]
pub fn class<'a>(resolver: impl Into<Resolver<'a>>, holder: P<Class>, index: u16) -> Result<P<Class>> {
    once(resolver.into(), holder, index, |resolver| resolve_class(resolver, holder, index)).map(P::at)
}

fn resolve_class(mut resolver: Resolver, holder: P<Class>, index: u16) -> Result<u32> {
    let name = holder.pool.utf8(index).bytes();
    let class = match resolver.0.as_deref_mut() {
        Some(thread) => load(thread, holder.loader, name)?,
        None => find_loaded(holder.loader, name).ok_or(Thrown)?,
    };
    if !holder.flags.contains(ClassFlags::TRUSTED) {
        access::check_class(resolver, holder, class)?;
    }
    Ok(class.address())
}

fn member(holder: P<Class>, index: u16) -> MemberRef {
    holder.pool.member(index).expect("verified code names a member")
}

/// Resolves a `Field` entry.
#[inline]
pub fn field<'a>(resolver: impl Into<Resolver<'a>>, holder: P<Class>, index: u16) -> Result<P<Field>> {
    once(resolver.into(), holder, index, |resolver| resolve_field(resolver, holder, index)).map(P::at)
}

fn resolve_field(mut resolver: Resolver, holder: P<Class>, index: u16) -> Result<u32> {
    let MemberRef { class: class_index, name, descriptor, .. } = member(holder, index);
    let referenced = class(resolver.again(), holder, class_index)?;
    let Some(field) = lookup::field(referenced, name.bytes(), descriptor.bytes()) else {
        let kind = descriptor::source_name(descriptor.bytes());
        refuse!(
            resolver,
            "java/lang/NoSuchFieldError",
            "Class {referenced} does not have member field '{kind} {name}'"
        );
    };
    if !holder.flags.contains(ClassFlags::TRUSTED) {
        access::check_field(resolver.again(), holder, referenced, field)?;
        constraints::check_member(resolver, holder, field.holder, name, descriptor)?;
    }
    Ok(field.address())
}

/// Resolves the field of an instruction in `user` that reads or writes it.
pub fn field_use<'a>(
    resolver: impl Into<Resolver<'a>>,
    user: P<Method>,
    index: u16,
    is_static: bool,
    writes: bool,
) -> Result<P<Field>> {
    let (mut resolver, holder) = (resolver.into(), user.holder);
    let field = field(resolver.again(), holder, index)?;
    let (sort, initializer) = if is_static { ("static", "<clinit>") } else { ("non-static", "<init>") };
    if field.is_static() != is_static {
        refuse!(resolver, CHANGED, "Expected {sort} field {field}");
    } else if writes && field.is_final() && field.holder != holder {
        refuse!(
            resolver,
            ILLEGAL,
            "Update to {sort} final field {field} attempted from a different class ({holder}) than the field's declaring class"
        );
    } else if writes && field.is_final() && holder.major_version >= 53 && user.name != initializer {
        refuse!(
            resolver,
            ILLEGAL,
            "Update to {sort} final field {field} attempted from a different method ({}) than the initializer method {initializer} ",
            user.name
        );
    }
    Ok(field)
}

/// A method as error messages spell it: `'void a.B.run(int)'`.
pub fn spell_method(class: P<Class>, name: &dyn std::fmt::Display, signature: &[u8]) -> String {
    let parameters: Vec<_> = descriptor::parameters(signature).map(descriptor::source_name).collect();
    format!("'{} {class}.{name}({})'", descriptor::source_name(descriptor::result(signature)), parameters.join(", "))
}

/// As [`spell_method`], for a method that exists.
pub fn spell(method: P<Method>) -> String {
    spell_method(method.holder, &method.name, method.descriptor.bytes())
}

/// Finds the method of a `Method` or `InterfaceMethod` entry, and the class that the entry names. Nothing is recorded.
pub fn find_method(mut resolver: Resolver, holder: P<Class>, index: u16) -> Result<(P<Method>, P<Class>)> {
    let MemberRef { class: class_index, name, descriptor, interface } = member(holder, index);
    let referenced = class(resolver.again(), holder, class_index)?;
    match (interface, referenced.is_interface()) {
        (true, false) => refuse!(resolver, CHANGED, "Found class {referenced}, but interface was expected"),
        (false, true) => refuse!(resolver, CHANGED, "Found interface {referenced}, but class was expected"),
        _ => {}
    }
    let found = lookup::method(referenced, name.bytes(), descriptor.bytes());
    let Some(method) = found.filter(|method| method.holder == referenced || !method.is_constructor()) else {
        refuse!(resolver, "java/lang/NoSuchMethodError", "{}", spell_method(referenced, &name, descriptor.bytes()));
    };
    if !holder.flags.contains(ClassFlags::TRUSTED) {
        access::check_method(resolver.again(), holder, referenced, method)?;
        constraints::check_member(resolver, holder, method.holder, name, method.descriptor)?;
    }
    Ok((method, referenced))
}

/// What an invocation instruction calls.
#[derive(Clone, Copy)]
pub enum Target {
    /// This method, once its class has been initialised.
    Static(P<Method>),
    /// This method, if the receiver is not null.
    Direct(P<Method>),
    /// What the receiver's vtable has at this method's index.
    Virtual(P<Method>),
    /// What [`Class::select`] gives for `method`, if the receiver is a `referenced`.
    Interface { method: P<Method>, referenced: P<Class> },
    /// A signature-polymorphic call that the library has linked. The receiver must not be null.
    Linked(P<Link>),
}

/// Resolves what an invocation instruction in `holder` calls.
pub fn call<'a>(resolver: impl Into<Resolver<'a>>, holder: P<Class>, kind: InvokeKind, index: u16) -> Result<Target> {
    let mut resolver = resolver.into();
    let outcome = once(resolver.again(), holder, index, |resolver| resolve_method(resolver, holder, index))?;
    if outcome & LINKED != 0 {
        if kind == InvokeKind::Static {
            refuse!(resolver, CHANGED, "Expected static method {}", member(holder, index).name);
        }
        return Ok(Target::Linked(P::at(outcome - LINKED)));
    }
    let method = P::<Method>::at(outcome);
    let mut referenced = || class(resolver.again(), holder, member(holder, index).class);
    Ok(match (kind, method.is_static()) {
        (InvokeKind::Static, true) => Target::Static(method),
        (InvokeKind::Static, false) => refuse!(resolver, CHANGED, "Expected static method {}", spell(method)),
        (_, true) => refuse!(resolver, CHANGED, "Expected instance not static method {}", spell(method)),
        (InvokeKind::Special, _) if method.index == Method::DIRECT => Target::Direct(method),
        (InvokeKind::Special, _) => Target::Direct(select_special(holder, referenced()?, method)),
        (InvokeKind::Virtual, _) if method.is_statically_bound() => Target::Direct(method),
        (InvokeKind::Virtual, _) if !method.holder.is_interface() => Target::Virtual(method),
        (InvokeKind::Virtual, _) => Target::Interface { method, referenced: method.holder },
        (InvokeKind::Interface, _) => Target::Interface { method, referenced: referenced()? },
    })
}

fn resolve_method(mut resolver: Resolver, holder: P<Class>, index: u16) -> Result<u32> {
    let (method, _) = find_method(resolver.again(), holder, index)?;
    if !lookup::is_signature_polymorphic(&method) {
        return Ok(method.address());
    }
    match invoke::intrinsic(method, member(holder, index).descriptor.bytes()) {
        Some(intrinsic) => Ok(intrinsic.address()),
        None => {
            let link = |thread: &mut Thread| invoke::link_polymorphic(thread, holder, index, method);
            Ok(crate::archive::linking(resolver.thread()?, holder, index, link, |link| link.appended())?.address()
                | LINKED)
        }
    }
}

/// The method that `invokespecial` in `holder` calls for the resolved `method` of `referenced`.
pub fn select_special(holder: P<Class>, referenced: P<Class>, method: P<Method>) -> P<Method> {
    let is_super_call = !referenced.is_interface() && referenced != holder && holder.is_subtype_of(referenced);
    let start = holder.superclass.filter(|_| is_super_call).unwrap_or(referenced);
    let (name, descriptor) = (method.name.bytes(), method.descriptor.bytes());
    let declared = |class: P<Class>| class.declared_method(name, descriptor).filter(|found| !found.is_static());
    match start.is_interface() {
        true => method,
        false => start.ancestry().find_map(declared).or_else(|| Some(start.select(&method)?.method)).unwrap_or(method),
    }
}

/// The root that holds what `ldc` makes of an entry that is not a number. A dynamic constant of a primitive type is boxed.
#[inline]
pub fn constant<'a>(resolver: impl Into<Resolver<'a>>, holder: P<Class>, index: u16) -> Result<Root> {
    let entry = holder.pool.at(index);
    if let Constant::Class(_) = entry {
        return Ok(class(resolver, holder, index)?.mirror);
    }
    let attempt = |mut resolver: Resolver| {
        resolver.thread()?.scope(|thread| {
            let object = match entry {
                Constant::String(text) => strings::intern_modified_utf8(thread, text.bytes())?,
                _ => {
                    let link = |thread: &mut Thread| invoke::link_constant(thread, holder, index);
                    crate::archive::linking(thread, holder, index, link, |object| object.get())?
                }
            };
            Ok(holder.arena().root(object.get()).address())
        })
    };
    once(resolver.into(), holder, index, attempt).map(Root::at)
}

/// The roots that the resolved entries of the pool of `holder` own.
pub fn roots(holder: P<Class>) -> impl Iterator<Item = Root> {
    let entries = holder.pool.constants.all().iter().zip(holder.pool.resolved.all());
    entries.filter_map(|(constant, outcome)| match (constant, outcome.load(Ordering::Acquire)) {
        (_, 0) => None,
        (_, outcome) if outcome & FAILED != 0 => Some(Root::at(outcome - FAILED)),
        (_, outcome) if outcome & LINKED != 0 => P::<Link>::at(outcome - LINKED).appendix,
        (
            Constant::Class(_) | Constant::Field { .. } | Constant::Method { .. } | Constant::InterfaceMethod { .. },
            _,
        ) => None,
        (_, outcome) => Some(Root::at(outcome)),
    })
}
