//! The `java.lang.Class` object of each class.

use carafe_classfile::attribute;
use carafe_heap::Ref;

use super::{Local, Result, objects};
use crate::meta::{Access, Class, P};
use crate::thread::Thread;
use crate::{class, offset};

/// The class that `mirror` stands for.
#[inline]
pub fn class_of(mirror: Ref) -> P<Class> {
    P::at(mirror.get(offset!("java/lang/Class", "vmclass")))
}

/// `Class.getModifiers`, which for a nested class come from `InnerClasses`.
pub fn modifiers(class: P<Class>) -> Access {
    if class.is_array() {
        let visibility = Access::PUBLIC | Access::PRIVATE | Access::PROTECTED;
        return modifiers(class.element()) & visibility | Access::ABSTRACT | Access::FINAL;
    }
    let mut entries = class.attribute("InnerClasses").into_iter().flat_map(attribute::inner_classes);
    let own =
        entries.find(|entry| entry.inner != 0 && class.pool.utf8(entry.inner) == class.pool.utf8(class.this_index));
    own.map_or(class.access, |entry| Access::from_bits_retain(entry.access & 0x761f)) - Access::SUPER
}

/// Makes the mirror of a class that has just been built, or fills in that of one that has been adopted.
pub fn create(thread: &mut Thread, class: P<Class>, protection_domain: Local, class_data: Local) -> Result {
    let mirror = match class.mirror.get() {
        Ref::NULL => objects::allocate_instance(thread, class!("java/lang/Class"))?,
        archived => archived,
    };
    mirror.set(offset!("java/lang/Class", "vmclass"), class.address());
    mirror.set(offset!("java/lang/Class", "modifiers"), modifiers(class).bits());
    mirror.set(offset!("java/lang/Class", "primitive"), class.is_primitive());
    let component = class.component.map_or(Ref::NULL, |component| component.mirror.get());
    for (offset, value) in [
        (offset!("java/lang/Class", "classLoader"), class.loader.object.get()),
        (offset!("java/lang/Class", "module"), class.module.object.get()),
        (offset!("java/lang/Class", "componentType"), component),
        (offset!("java/lang/Class", "protectionDomain"), protection_domain.get()),
        (offset!("java/lang/Class", "classData"), class_data.get()),
    ] {
        thread.store(mirror, offset, value);
    }
    class.mirror.set(mirror);
    Ok(())
}
