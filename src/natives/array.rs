//! `java.lang.reflect.Array`.

use carafe_classfile::Kind;
use carafe_heap::Ref;
use carafe_heap::object::array_base;

use super::Native;
use crate::meta::{Class, P};
use crate::reflect::boxes;
use crate::runtime::{Local, Result, Value, exceptions, objects};
use crate::thread::Thread;
use crate::{class, natives, raise, throw};

macro_rules! getter {
    ($kind:ident) => {
        |thread: &mut Thread, array: Ref, index: i32| get_primitive(thread, array, index, Kind::$kind)
    };
}

macro_rules! setter {
    ($kind:ident, $bits:ty) => {
        |thread: &mut Thread, array: Ref, index: i32, bits: $bits| {
            set_primitive(thread, array, index, Kind::$kind, bits.into())
        }
    };
}

pub const NATIVES: &[Native] = natives! {
    "java/lang/reflect/Array" {
        Pure "getLength" => |thread: &mut Thread, array: Ref| component(thread, array).map(|_| array.length()),
        Pure "newArray" => new_array,
        Memory "multiNewArray" => new_multi_array,
        Memory "get" => get,
        Memory "getBoolean" => getter!(Boolean),
        Memory "getByte" => getter!(Byte),
        Memory "getChar" => getter!(Char),
        Memory "getShort" => getter!(Short),
        Memory "getInt" => getter!(Int),
        Memory "getLong" => getter!(Long),
        Memory "getFloat" => getter!(Float),
        Memory "getDouble" => getter!(Double),
        Memory "set" => set,
        Memory "setBoolean" => setter!(Boolean, u32),
        Memory "setByte" => setter!(Byte, u32),
        Memory "setChar" => setter!(Char, u32),
        Memory "setShort" => setter!(Short, u32),
        Memory "setInt" => setter!(Int, u32),
        Memory "setLong" => setter!(Long, u64),
        Memory "setFloat" => setter!(Float, u32),
        Memory "setDouble" => setter!(Double, u64),
    }
};

const ILLEGAL: &str = "java/lang/IllegalArgumentException";
const MAX_DIMENSIONS: usize = 255;

fn component(thread: &mut Thread, array: Ref) -> Result<P<Class>> {
    if array.is_null() {
        return Err(exceptions::null_pointer(thread));
    }
    Class::of(array).component.ok_or_else(|| raise!(thread, ILLEGAL, "Argument is not an array"))
}

/// The kind and the address of an element.
fn element(thread: &mut Thread, array: Ref, index: i32) -> Result<(Kind, usize)> {
    let kind = component(thread, array)?.kind;
    if index as u32 >= array.length() {
        throw!(thread, "java/lang/ArrayIndexOutOfBoundsException");
    }
    let size = kind.bytes();
    Ok((kind, array.address() + array_base(size.ilog2() as u8) as usize + index as usize * size as usize))
}

fn primitive_element(thread: &mut Thread, array: Ref, index: i32) -> Result<(Kind, usize)> {
    if !component(thread, array)?.is_primitive() {
        throw!(thread, ILLEGAL, "Argument is not an array of primitive type");
    }
    element(thread, array, index)
}

fn widen(thread: &mut Thread, from: Kind, bits: u64, to: Kind) -> Result<u64> {
    boxes::widen(from, bits, to).ok_or_else(|| raise!(thread, ILLEGAL, "argument type mismatch"))
}

fn get(thread: &mut Thread, array: Ref, index: i32) -> Result<Local> {
    let (kind, address) = element(thread, array, index)?;
    let value = Value::from_bits(thread, kind, objects::read(address, kind));
    boxes::boxed(thread, kind, value)
}

fn get_primitive(thread: &mut Thread, array: Ref, index: i32, wanted: Kind) -> Result<u64> {
    let (kind, address) = primitive_element(thread, array, index)?;
    widen(thread, kind, objects::read(address, kind), wanted)
}

fn set(thread: &mut Thread, array: Ref, index: i32, value: Ref) -> Result {
    let component = component(thread, array)?;
    if component.is_primitive() {
        return match boxes::unboxed(value) {
            Some((kind, bits)) => set_primitive(thread, array, index, kind, bits),
            None if value.is_null() => throw!(thread, ILLEGAL),
            None => element(thread, array, index).and_then(|_| throw!(thread, ILLEGAL, "argument type mismatch")),
        };
    }
    element(thread, array, index)?;
    if !value.is_null() && !Class::of(value).is_subtype_of(component) {
        throw!(thread, ILLEGAL, "array element type mismatch");
    }
    objects::store_element(thread, array, index as usize, value)
}

fn set_primitive(thread: &mut Thread, array: Ref, index: i32, given: Kind, bits: u64) -> Result {
    let (kind, address) = primitive_element(thread, array, index)?;
    objects::write(address, kind, widen(thread, given, bits, kind)?, false);
    Ok(())
}

/// The array class that has `dimensions` more than `element`.
fn array_class(thread: &mut Thread, element: Option<P<Class>>, dimensions: usize) -> Result<P<Class>> {
    let Some(element) = element else { return Err(exceptions::null_pointer(thread)) };
    let own = element.name.bytes().iter().take_while(|&&byte| byte == b'[').count();
    if element.kind == Kind::Void || dimensions == 0 || own + dimensions > MAX_DIMENSIONS {
        throw!(thread, ILLEGAL);
    }
    (0..dimensions).try_fold(element, |component, _| class::array_of(thread, component))
}

fn new_array(thread: &mut Thread, component: Option<P<Class>>, length: i32) -> Result<Ref> {
    let class = array_class(thread, component, 1)?;
    objects::allocate_array(thread, class, length)
}

fn new_multi_array(thread: &mut Thread, element: Option<P<Class>>, lengths: Ref) -> Result<Ref> {
    component(thread, lengths)?;
    let lengths: Vec<i32> = objects::elements(lengths).to_vec();
    let class = array_class(thread, element, lengths.len())?;
    objects::new_multi_array(thread, class, &lengths)
}
