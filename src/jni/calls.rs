//! The JNI functions that call methods, and read and write fields.

use std::ffi::VaList;

use carafe_classfile::Kind;
use carafe_heap::Ref;
use smallvec::SmallVec;

use super::adapter::{Argument, Outcome, Status};
use super::references::Object;
use super::{non_null, primitive};
use crate::meta::{Access, Class, Field, Method, P};
use crate::runtime::{self, Local, Result, Value, objects};
use crate::thread::{Thread, monitor};
use crate::{class, throw};

/// The type in C of a Java value.
pub trait Java: Outcome + Argument + Copy {
    const KIND: Kind;

    fn from_value(value: Value) -> Self;
    fn into_value(self) -> Value;
}

macro_rules! java {
    ($($type:ty: $kind:ident, |$value:pat_param| $from:expr, |$this:pat_param| $into:expr;)+) => {$(
        impl Java for $type {
            const KIND: Kind = Kind::$kind;

            fn from_value($value: Value) -> Self {
                $from
            }

            fn into_value(self) -> Value {
                let $this = self;
                $into
            }
        }
    )+};
}

java! {
    (): Void, |_| (), |()| Value::Void;
    u8: Boolean, |value| value.int() as u8, |this| Value::Int((this & 1).into());
    i8: Byte, |value| value.int() as i8, |this| Value::Int(this.into());
    u16: Char, |value| value.int() as u16, |this| Value::Int(this.into());
    i16: Short, |value| value.int() as i16, |this| Value::Int(this.into());
    i32: Int, |value| value.int(), |this| this.into();
    i64: Long, |value| if let Value::Int(narrow) = value { narrow.into() } else { value.long() }, |this| this.into();
    f32: Float, |value| f32::from_bits(value.bits() as u32), |this| this.into();
    f64: Double, |value| f64::from_bits(value.bits()), |this| this.into();
    Local: Reference, |value| if let Value::Object(object) = value { object } else { Local::NULL }, |this| this.into();
}

/// Arguments in a `va_list`, which both processors pass by its address.
pub type List = *const VaList<'static>;
/// Arguments in an array of `jvalue`.
pub type Values = *const u64;

type Arguments = SmallVec<Value, 8>;

/// One of the ways in which C passes a Java method's arguments.
pub trait Source: Argument {
    fn read(self, thread: &mut Thread, kinds: &[Kind]) -> Arguments;
}

fn argument(thread: &mut Thread, kind: Kind, bits: u64) -> Value {
    match kind {
        Kind::Reference => thread.local(Object::from_bits(bits).handle().get()).into(),
        _ => primitive(kind, bits),
    }
}

impl Source for List {
    fn read(self, thread: &mut Thread, kinds: &[Kind]) -> Arguments {
        // SAFETY: the caller passes a list, which is copied so that it can be used again.
        let mut list = unsafe { &*self }.clone();
        // SAFETY: the list holds the method's arguments, promoted as C promotes them.
        let promoted = |&kind: &Kind| unsafe {
            match kind {
                Kind::Float => Value::Float(list.next_arg::<f64>() as f32),
                Kind::Double => Value::Double(list.next_arg()),
                Kind::Boolean => Value::from(list.next_arg::<u32>() != 0),
                Kind::Long | Kind::Reference => argument(thread, kind, list.next_arg()),
                _ => argument(thread, kind, list.next_arg::<u32>().into()),
            }
        };
        kinds.iter().map(promoted).collect()
    }
}

impl Source for Values {
    fn read(self, thread: &mut Thread, kinds: &[Kind]) -> Arguments {
        // SAFETY: the array holds the method's arguments.
        let word = |index| unsafe { self.add(index).read() };
        kinds.iter().enumerate().map(|(index, &kind)| argument(thread, kind, word(index))).collect()
    }
}

fn with_receiver(thread: &mut Thread, receiver: Local, method: P<Method>, rest: impl Source) -> Result<Arguments> {
    non_null(thread, receiver)?;
    let mut arguments = rest.read(thread, method.arguments.get(1..).unwrap_or_default());
    arguments.insert(0, receiver.into());
    Ok(arguments)
}

pub fn call_virtual<R: Java, S: Source>(thread: &mut Thread, object: Local, method: P<Method>, rest: S) -> Result<R> {
    let arguments = with_receiver(thread, object, method, rest)?;
    runtime::call_virtual(thread, method, &arguments).map(R::from_value)
}

pub fn call_nonvirtual<R: Java, S: Source>(
    thread: &mut Thread,
    object: Local,
    _class: Object,
    method: P<Method>,
    rest: S,
) -> Result<R> {
    let arguments = with_receiver(thread, object, method, rest)?;
    runtime::call(thread, method, &arguments).map(R::from_value)
}

pub fn call_static<R: Java, S: Source>(thread: &mut Thread, _class: Object, method: P<Method>, rest: S) -> Result<R> {
    let arguments = rest.read(thread, &method.arguments);
    runtime::call_static(thread, method, &arguments).map(R::from_value)
}

/// `AllocObject`, which is also `Unsafe.allocateInstance`.
pub fn allocate(thread: &mut Thread, class: P<Class>) -> Result<Local> {
    if class.access.intersects(Access::ABSTRACT | Access::INTERFACE) || class.is_array() || class.is_primitive() {
        throw!(thread, "java/lang/InstantiationException", "{class}");
    } else if class == class!("java/lang/Class") {
        throw!(thread, "java/lang/IllegalAccessException", "{class}");
    }
    objects::new_instance(thread, class)
}

pub fn construct<S: Source>(thread: &mut Thread, class: P<Class>, constructor: P<Method>, rest: S) -> Result<Local> {
    let object = allocate(thread, class)?;
    call_nonvirtual::<(), S>(thread, object, Object::default(), constructor, rest)?;
    Ok(object)
}

pub fn get_field<T: Java>(thread: &mut Thread, object: Ref, field: P<Field>) -> T {
    T::from_value(Value::from_bits(thread, field.kind, objects::read_field(object, &field)))
}

pub fn set_field<T: Java>(thread: &mut Thread, object: Ref, field: P<Field>, value: T) {
    objects::write_field(thread, object, &field, value.into_value().bits());
}

pub fn get_static<T: Java>(thread: &mut Thread, _class: Object, field: P<Field>) -> T {
    get_field(thread, Ref::NULL, field)
}

pub fn set_static<T: Java>(thread: &mut Thread, _class: Object, field: P<Field>, value: T) {
    set_field(thread, Ref::NULL, field, value);
}

pub fn monitor_enter(thread: &mut Thread, object: Local) -> Result<Status> {
    non_null(thread, object)?;
    monitor::enter(thread, object.get()).map(|()| Status)
}

pub fn monitor_exit(thread: &mut Thread, object: Local) -> Result<Status> {
    non_null(thread, object)?;
    monitor::exit(thread, object.get()).map(|()| Status)
}
