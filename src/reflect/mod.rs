//! The objects of `java.lang.reflect`, and what they stand for.

pub mod boxes;
mod members;
pub mod nesting;
pub mod proxy;

use carafe_classfile::{Kind, descriptor};
pub use members::{field_object, field_of, is_trusted_final, method_object, method_of, record_component};

use crate::class;
use crate::meta::{Class, Loader, P};
use crate::runtime::{Local, Result, objects, strings};
use crate::thread::Thread;

/// The `Class[]` of the parameters in a method descriptor.
pub fn parameter_types(thread: &mut Thread, loader: P<Loader>, method: &[u8]) -> Result<Local> {
    let types = descriptor::parameters(method).map(|parameter| class::load_descriptor(thread, loader, parameter));
    let types = types.collect::<Result<smallvec::SmallVec<_, 8>>>()?;
    mirrors_of(thread, &types)
}

/// A `Class[]`.
pub fn mirrors_of(thread: &mut Thread, classes: &[P<Class>]) -> Result<Local> {
    objects::collect_array(thread, class!("java/lang/Class"), classes, |_, class| Ok(class.mirror.into()))
}

/// The classes that these entries of the pool of `class` resolve to, as a `Class[]`.
pub fn resolve_all(thread: &mut Thread, class: P<Class>, indices: impl ExactSizeIterator<Item = u16>) -> Result<Local> {
    objects::collect_array(thread, class!("java/lang/Class"), indices, |thread, index| {
        class::resolve::class(thread, class, index).map(|resolved| resolved.mirror.into())
    })
}

/// A `String[]` of texts in modified UTF-8.
pub fn strings_of(thread: &mut Thread, texts: &[impl AsRef<[u8]>]) -> Result<Local> {
    let string = |thread: &mut Thread, text: &_| strings::from_modified_utf8(thread, AsRef::as_ref(text));
    objects::collect_array(thread, class!("java/lang/String"), texts, string)
}

/// The body of an attribute as a `byte[]`, or null.
pub fn bytes_of(thread: &mut Thread, attribute: Option<&[u8]>) -> Result<Local> {
    attribute.map_or(Ok(Local::NULL), |bytes| objects::new_primitive_array(thread, Kind::Byte, bytes))
}

/// The text of a `Signature` or `SourceFile` attribute in `class`, or null.
pub fn text_of(thread: &mut Thread, class: P<Class>, attribute: Option<&[u8]>) -> Result<Local> {
    match attribute.and_then(|bytes| class.pool.text(carafe_classfile::attribute::index(bytes).ok()?)) {
        Some(text) => strings::intern_modified_utf8(thread, text.bytes()),
        None => Ok(Local::NULL),
    }
}

/// Sets reference fields of an object of a class of the bootstrap loader: `fill!(thread, object, "a/B" { "name": value })`.
/// Each value is a [`Local`], or converts to one, and making it may collect.
#[macro_export]
macro_rules! fill {
    ($thread:expr, $object:expr, $class:literal { $($field:literal: $value:expr),* $(,)? }) => {{$(
        let value = $crate::runtime::Local::from($value);
        $thread.store($object.get(), $crate::offset!($class, $field), value.get());
    )*}};
}

/// `Class.getName`, which the mirror caches.
pub fn name_of(thread: &mut Thread, class: P<Class>) -> Result<Local> {
    if let Some(name) = thread.load(class.mirror.into(), crate::offset!("java/lang/Class", "name")).non_null() {
        return Ok(name);
    }
    let name = strings::intern_modified_utf8(thread, &class.external_name())?;
    fill!(thread, class.mirror, "java/lang/Class" { "name": name });
    Ok(name)
}
