//! Array classes (JVMS 5.3.3) and primitive types.

use carafe_classfile::Kind;
use carafe_heap::object::array_base;
use carafe_heap::{Shape, ShapeKind};

use super::{build, dispatch, loaders};
use crate::meta::{Access, Class, ClassFlags, InitState, Loader, P, Space, Sym, globals};
use crate::runtime::{Local, Result, mirrors};
use crate::thread::Thread;
use crate::{class, throw};

/// Makes the class of a primitive type or of `void`.
pub fn define_primitive(thread: &mut Thread, kind: Kind) -> Result {
    let loader = Loader::boot();
    let name = Sym::new(&loader.arena, Space::Hot, kind.name().as_bytes());
    let mut class = build::blank(loader, &loader.arena, loaders::java_base(), name, None);
    (class.kind, class.flags) = (kind, ClassFlags::PRIMITIVE);
    class.access = Access::PUBLIC | Access::FINAL | Access::ABSTRACT;
    dispatch::set_interface_table(&mut class, &[]);
    class.set_init_state(InitState::Initialized);
    let class = build::place(class, &[]);
    globals().primitives[kind as usize].store(Some(class));
    mirrors::create(thread, class, Local::NULL, Local::NULL)
}

/// The class of arrays of `component`.
#[inline]
pub fn array_of(thread: &mut Thread, component: P<Class>) -> Result<P<Class>> {
    component.state.array.load().map_or_else(|| define_array(thread, component), Ok)
}

fn define_array(thread: &mut Thread, component: P<Class>) -> Result<P<Class>> {
    let name = match component.name.bytes() {
        _ if component.is_primitive() => vec![b'[', component.kind.letter()],
        name if component.is_array() => [b"[", name].concat(),
        name => [b"[L", name, b";"].concat(),
    };
    if component.kind == Kind::Void || name.starts_with(&[b'['; 256]) || name.len() > 0xffff {
        throw!(thread, "java/lang/IllegalArgumentException");
    }
    let (object, arena) = (class!("java/lang/Object"), component.arena());
    let interfaces = [class!(thread, "java/lang/Cloneable")?, class!(thread, "java/io/Serializable")?];
    let mut class =
        build::blank(component.loader, arena, component.module, Sym::new(arena, Space::Hot, &name), Some(object));
    let element_shift = component.kind.bytes().ilog2() as u8;
    let kind = if component.is_primitive() { ShapeKind::PrimitiveArray } else { ShapeKind::ReferenceArray };
    class.shape = Shape { size: array_base(element_shift), kind, element_shift, ..Shape::default() };
    class.component = Some(component);
    class.flags = ClassFlags::CLONEABLE;
    class.access = component.access & Access::PUBLIC | Access::FINAL | Access::ABSTRACT;
    class.interfaces = arena.copy(Space::Warm, &interfaces);
    class.all_interfaces = class.interfaces;
    dispatch::set_interface_table(&mut class, &interfaces.map(|interface| (interface, 0)));
    class.set_init_state(InitState::Initialized);
    let class = build::place(class, object.vtable());
    mirrors::create(thread, class, Local::NULL, Local::NULL)?;
    Ok(component.state.array.publish(class))
}
