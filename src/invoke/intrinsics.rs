//! `MethodHandle.invokeBasic` and the `linkTo` methods. Each has an instance for each shape of its arguments.

use carafe_classfile::{Kind, descriptor};
use carafe_heap::Ref;
use smallvec::SmallVec;

use super::member_name::target_method;
use crate::meta::{
    Access, AtomicP, Class, EntrySlot, Method, MethodFlags, P, Polymorphic, Space, Sym, globals, signature_hash,
};
use crate::runtime::{Result, exceptions};
use crate::thread::Thread;
use crate::{class, offset};

/// What a signature-polymorphic intrinsic comes to.
pub enum Dispatched {
    /// A call of this method with the same slots, of which it may use fewer.
    Call(P<EntrySlot>),
    Returned(u64),
}

/// The instance for `descriptor` of a signature-polymorphic method, if the VM itself carries that out.
pub fn intrinsic(generic: P<Method>, descriptor: &[u8]) -> Option<P<Method>> {
    let polymorphic = match generic.name.bytes() {
        b"invokeBasic" => Polymorphic::InvokeBasic,
        b"linkToVirtual" => Polymorphic::LinkToVirtual,
        b"linkToStatic" => Polymorphic::LinkToStatic,
        b"linkToSpecial" => Polymorphic::LinkToSpecial,
        b"linkToInterface" => Polymorphic::LinkToInterface,
        b"linkToNative" => Polymorphic::LinkToNative,
        _ => return None,
    };
    let (name, erased) = (generic.name.bytes(), erase(descriptor));
    let (arena, table, hash) = (&globals().arena, &globals().polymorphic_methods, signature_hash(name, &erased));
    let matches = |method: P<Method>| method.has_signature(hash, name, &erased);
    Some(table.find(hash, matches).unwrap_or_else(|| {
        let receiver = (!generic.is_static()).then_some(Kind::Reference);
        let arguments: SmallVec<Kind, 16> = receiver.into_iter().chain(descriptor::parameter_kinds(&erased)).collect();
        let instance = Method {
            descriptor: Sym::new(arena, Space::Warm, &erased),
            hash,
            arguments: arena.copy(Space::Warm, &arguments),
            argument_slots: arguments.iter().map(|kind| kind.slots()).sum(),
            result: descriptor::result_kind(&erased),
            access: generic.access - Access::VARARGS,
            flags: MethodFlags::HIDDEN,
            index: Method::DIRECT,
            links: AtomicP::default(),
            polymorphic: Some(polymorphic),
            ..*generic
        };
        table.insert(arena, hash, Method::create(arena, instance), matches)
    }))
}

/// The descriptor with `Object` for every reference and `int` for every small integer.
fn erase(method: &[u8]) -> Vec<u8> {
    let push = |text: &mut Vec<u8>, kind: Kind| match kind.on_stack() {
        Kind::Reference => text.extend(b"Ljava/lang/Object;"),
        kind => text.push(kind.letter()),
    };
    let mut text = vec![b'('];
    descriptor::parameter_kinds(method).for_each(|kind| push(&mut text, kind));
    text.push(b')');
    push(&mut text, descriptor::result_kind(method));
    text
}

/// The static method that carries out the method handle `handle`, which is its first argument.
#[inline]
pub fn handle_target(handle: Ref) -> P<Method> {
    let form: Ref = handle.get(offset!("java/lang/invoke/MethodHandle", "form"));
    target_method(form.get(offset!("java/lang/invoke/LambdaForm", "vmentry")))
}

/// Carries out an instance of an intrinsic, whose arguments are in `slots`, which are roots.
#[inline]
pub(crate) fn dispatch(
    thread: &mut Thread,
    method: P<Method>,
    intrinsic: Polymorphic,
    slots: *mut u64,
) -> Result<Dispatched> {
    // SAFETY: the slots hold the method's arguments, and the library passes references at the positions read here.
    let object = |slot: u16| Ref(unsafe { slots.add(slot.into()).read() } as u32);
    let member = || target_method(object(method.argument_slots - 1));
    Ok(Dispatched::Call(match intrinsic {
        Polymorphic::LinkToStatic => member().slot,
        Polymorphic::LinkToNative => {
            return crate::jni::foreign::link_to_native(thread, method, slots).map(Dispatched::Returned);
        }
        _ if object(0).is_null() => return Err(exceptions::null_pointer(thread)),
        Polymorphic::InvokeBasic => handle_target(object(0)).slot,
        Polymorphic::LinkToSpecial => member().slot,
        Polymorphic::LinkToVirtual | Polymorphic::LinkToInterface => {
            class::select(thread, Class::of(object(0)), member())?
        }
    }))
}
