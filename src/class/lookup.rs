//! Finding fields and methods by name (JVMS 5.4.3.2 to 5.4.3.4), and selecting methods (5.4.6).

use smallvec::SmallVec;

use crate::meta::{Access, Class, EntrySlot, Field, FieldFlags, LoaderKind, Method, P};
use crate::runtime::Result;
use crate::thread::Thread;
use crate::throw;

/// Field lookup (JVMS 5.4.3.2).
pub fn field(class: P<Class>, name: &[u8], descriptor: &[u8]) -> Option<P<Field>> {
    fn in_interfaces(class: P<Class>, name: &[u8], descriptor: &[u8]) -> Option<P<Field>> {
        let search = |&other: &P<Class>| {
            other.declared_field(name, descriptor).or_else(|| in_interfaces(other, name, descriptor))
        };
        class.interfaces.iter().find_map(search)
    }
    let found = class
        .ancestry()
        .find_map(|class| class.declared_field(name, descriptor).or_else(|| in_interfaces(class, name, descriptor)));
    found.filter(|field| !field.flags.contains(FieldFlags::INJECTED))
}

/// Whether `method` is declared signature polymorphic (JVMS 2.9.3).
pub fn is_signature_polymorphic(method: &Method) -> bool {
    method.access.contains(Access::NATIVE | Access::VARARGS) && has_polymorphic_methods(method.holder)
}

fn has_polymorphic_methods(class: P<Class>) -> bool {
    class.loader.kind == LoaderKind::Boot
        && (class.name == "java/lang/invoke/MethodHandle" || class.name == "java/lang/invoke/VarHandle")
}

/// Method lookup, in a class (JVMS 5.4.3.3) or an interface (5.4.3.4).
pub fn method(class: P<Class>, name: &[u8], descriptor: &[u8]) -> Option<P<Method>> {
    let declared = |holder: P<Class>| {
        let polymorphic = |method: &P<Method>| method.name.bytes() == name && is_signature_polymorphic(method);
        let generic = has_polymorphic_methods(holder).then(|| holder.methods.pointers().find(polymorphic));
        generic.flatten().or_else(|| holder.declared_method(name, descriptor)).filter(|method| {
            holder == class || !class.is_interface() || method.access.contains(Access::PUBLIC) && !method.is_static()
        })
    };
    class.ancestry().find_map(declared).or_else(|| {
        most_specific(&class.all_interfaces, name, descriptor)
            .map(|(Specific::One(found) | Specific::Conflict(found))| found)
    })
}

/// The outcome of a search among superinterfaces.
pub enum Specific {
    /// The one maximally specific method that has a body, or else an abstract one.
    One(P<Method>),
    /// One of several maximally specific methods that have bodies.
    Conflict(P<Method>),
}

/// Chooses among the maximally specific methods of `interfaces` (JVMS 5.4.3.3).
pub fn most_specific(interfaces: &[P<Class>], name: &[u8], descriptor: &[u8]) -> Option<Specific> {
    let declared = interfaces.iter().filter_map(|interface| interface.declared_method(name, descriptor));
    let all: SmallVec<P<Method>, 8> = declared.filter(|method| method.index != Method::DIRECT).collect();
    let is_hidden =
        |method: &P<Method>| all.iter().any(|other| other != method && other.holder.is_subtype_of(method.holder));
    let mut maximal = all.iter().copied().filter(|method| !is_hidden(method));
    let mut with_body = maximal.clone().filter(|method| !method.is_abstract());
    match (with_body.next(), with_body.next()) {
        (Some(first), Some(_)) => Some(Specific::Conflict(first)),
        (first, _) => first.or_else(|| maximal.next()).map(Specific::One),
    }
}

/// The method that a receiver of class `receiver` selects for the resolved `method`.
#[inline]
pub fn select(thread: &mut Thread, receiver: P<Class>, method: P<Method>) -> Result<P<EntrySlot>> {
    receiver.select(&method).map_or_else(|| not_implemented(thread, receiver, method.holder), Ok)
}

/// Throws the error for an interface call whose receiver doesn't implement the interface.
#[cold]
pub fn not_implemented<T>(thread: &mut Thread, receiver: P<Class>, interface: P<Class>) -> Result<T> {
    throw!(
        thread,
        "java/lang/IncompatibleClassChangeError",
        "Class {receiver} does not implement the requested interface {interface}"
    )
}
