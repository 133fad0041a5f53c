//! `jdk.internal.reflect.ConstantPool`, through which the class library reads annotations.

use super::Native;
use crate::meta::{Class, Constant, MemberRef, P};
use crate::runtime::{Local, Result, strings};
use crate::thread::Thread;
use crate::{class, natives, raise, reflect, throw};

/// A native that gives `$result` for an entry that matches `$pattern`.
macro_rules! entry {
    (|$thread:ident, $class:ident, $index:ident, $pattern:pat_param| $result:expr) => {
        |$thread: &mut Thread, _: Local, $class: P<Class>, index: i32| -> Result<_> {
            let $index = checked($thread, $class, index)?;
            let $pattern = $class.pool.at($index) else { return Err(wrong_type($thread)) };
            $result
        }
    };
}

macro_rules! member {
    (|$thread:ident, $class:ident, $member:ident| $result:expr) => {
        |$thread: &mut Thread, _: Local, $class: P<Class>, index: i32| -> Result<_> {
            let index = checked($thread, $class, index)?;
            let $member = $class.pool.member(index).ok_or_else(|| wrong_type($thread))?;
            $result
        }
    };
}

pub const NATIVES: &[Native] = natives! {
    "jdk/internal/reflect/ConstantPool" {
        Pure "getSize0" => |_: &mut Thread, _: Local, class: P<Class>| class.pool.constants.len() as i32,
        Pure "getTagAt0" => |thread: &mut Thread, _: Local, class: P<Class>, index: i32| {
            checked(thread, class, index).map(|index| tag(class, index))
        },
        Pure "getIntAt0" => entry!(|thread, class, index, Constant::Integer(value)| Ok(value)),
        Pure "getFloatAt0" => entry!(|thread, class, index, Constant::Float(bits)| Ok(bits)),
        Pure "getLongAt0" => entry!(|thread, class, index, Constant::Long(_)| Ok(class.pool.bits(index))),
        Pure "getDoubleAt0" => entry!(|thread, class, index, Constant::Double(_)| Ok(class.pool.bits(index))),
        Pure "getUTF8At0" => entry!(|thread, class, index, Constant::Utf8(text)| {
            strings::from_modified_utf8(thread, text.bytes())
        }),
        Pure "getStringAt0" => entry!(|thread, class, index, Constant::String(text)| {
            strings::intern_modified_utf8(thread, text.bytes())
        }),
        Pure "getClassAt0" => entry!(|thread, class, index, Constant::Class(_)| {
            class::resolve::class(&mut *thread, class, index)
        }),
        Effect "getClassAtIfLoaded0" => entry!(|thread, class, index, Constant::Class(name)| {
            Ok(class::find_loaded(class.loader, name.bytes()))
        }),
        Pure "getClassRefIndexAt0" => member!(|thread, class, member| Ok(member.class)),
        Pure "getMemberRefInfoAt0" => member!(|thread, class, member| {
            let texts = [class.pool.utf8(member.class), member.name, member.descriptor];
            reflect::strings_of(thread, &texts.map(|text| text.bytes()))
        }),
        Pure "getMethodAt0" => member!(|thread, class, member| reflected(thread, class, member, true)),
        Pure "getFieldAt0" => member!(|thread, class, member| reflected(thread, class, member, false)),
        Effect "getMethodAtIfLoaded0" => member!(|thread, class, member| if_loaded(thread, class, member, true)),
        Effect "getFieldAtIfLoaded0" => member!(|thread, class, member| if_loaded(thread, class, member, false)),
        Pure "getNameAndTypeRefIndexAt0" => entry!(|thread, class, index, (Constant::Field { name_and_type, .. }
            | Constant::Method { name_and_type, .. }
            | Constant::InterfaceMethod { name_and_type, .. }
            | Constant::InvokeDynamic { name_and_type, .. })| Ok(name_and_type)),
        Pure "getNameAndTypeRefInfoAt0" => entry!(|thread, class, index, Constant::NameAndType { name, descriptor }| {
            reflect::strings_of(thread, &[name, descriptor].map(|index| class.pool.utf8(index).bytes()))
        }),
    }
};

fn checked(thread: &mut Thread, class: P<Class>, index: i32) -> Result<u16> {
    if index <= 0 || index as usize >= class.pool.constants.len() {
        throw!(thread, "java/lang/IllegalArgumentException", "Constant pool index out of bounds");
    }
    Ok(index as u16)
}

fn wrong_type(thread: &mut Thread) -> crate::runtime::Thrown {
    raise!(thread, "java/lang/IllegalArgumentException", "Wrong type at constant pool index")
}

/// The tag that the entry had in the class file (JVMS 4.4).
fn tag(class: P<Class>, index: u16) -> i32 {
    match class.pool.at(index) {
        _ if matches!(class.pool.at(index - 1), Constant::Long(_) | Constant::Double(_)) => 0,
        Constant::Unused => 0,
        Constant::Utf8(_) => 1,
        Constant::Integer(_) => 3,
        Constant::Float(_) => 4,
        Constant::Long(_) => 5,
        Constant::Double(_) => 6,
        Constant::Class(_) => 7,
        Constant::String(_) => 8,
        Constant::Field { .. } => 9,
        Constant::Method { .. } => 10,
        Constant::InterfaceMethod { .. } => 11,
        Constant::NameAndType { .. } => 12,
        Constant::MethodHandle { .. } => 15,
        Constant::MethodType(_) => 16,
        Constant::Dynamic { .. } => 17,
        Constant::InvokeDynamic { .. } => 18,
    }
}

fn reflected(thread: &mut Thread, class: P<Class>, member: MemberRef, is_method: bool) -> Result<Local> {
    let (name, descriptor) = (member.name.bytes(), member.descriptor.bytes());
    if descriptor.starts_with(b"(") != is_method {
        return Err(wrong_type(thread));
    }
    let owner = class::resolve::class(&mut *thread, class, member.class)?;
    let mut supertypes = owner.ancestry().chain(owner.all_interfaces.iter().copied());
    let found = match is_method {
        true => supertypes.find_map(|c| c.declared_method(name, descriptor)).map(|m| reflect::method_object(thread, m)),
        false => supertypes.find_map(|c| c.declared_field(name, descriptor)).map(|f| reflect::field_object(thread, f)),
    };
    found.unwrap_or_else(|| throw!(thread, "java/lang/RuntimeException", "{owner} has no member {}", member.name))
}

fn if_loaded(thread: &mut Thread, class: P<Class>, member: MemberRef, is_method: bool) -> Result<Local> {
    let owner = class::find_loaded(class.loader, class.pool.utf8(member.class).bytes());
    owner.map_or(Ok(Local::NULL), |_| reflected(thread, class, member, is_method))
}
