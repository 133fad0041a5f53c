//! Call sites of the JDK's own bootstrap methods, linked without running them.
//!
//! Those methods build method handles and class files in Java, which is most of what a short program's first lambda
//! costs. Here each site gets a small hidden class, and is linked to a static method of it. Whatever is unusual, and
//! whatever the bootstrap method would refuse, is left to that method: every function here then gives `None`.

pub mod accessor;
mod builder;
mod concat;
mod conversion;
mod lambda;
mod record;
mod switch;

use carafe_classfile::{ReferenceKind, attribute, descriptor};
use smallvec::SmallVec;

use super::types::field_type;
use crate::meta::{Class, Constant, Link, MemberRef, Method, P, Sym};
use crate::options::Verify;
use crate::runtime::Result;
use crate::thread::Thread;
use crate::vm::vm;

/// Gives up, in a function that returns `Result<Option<_>>`, unless the value is `Some` or the condition holds.
macro_rules! need {
    (if $condition:expr) => {
        if !$condition {
            return Ok(None);
        }
    };
    ($value:expr) => {
        match $value {
            Some(value) => value,
            None => return Ok(None),
        }
    };
}
use need;

/// An `invokedynamic` as its pool entry describes it.
struct Site {
    caller: P<Class>,
    name: Sym,
    signature: Signature,
    /// The pool indices of the static arguments.
    arguments: SmallVec<u16, 8>,
}

impl Site {
    fn argument(&self, position: usize) -> Constant {
        self.arguments.get(position).map_or(Constant::Unused, |&index| self.caller.pool.at(index))
    }
}

/// A method descriptor and the classes in it.
struct Signature {
    descriptor: &'static [u8],
    parameters: SmallVec<P<Class>, 6>,
    result: P<Class>,
}

impl Signature {
    fn resolve(thread: &mut Thread, caller: P<Class>, descriptor: Sym) -> Result<Signature> {
        let descriptor = descriptor.bytes();
        let parameters = descriptor::parameters(descriptor).map(|parameter| field_type(thread, caller, parameter));
        let parameters = parameters.collect::<Result<_>>()?;
        Ok(Signature { descriptor, parameters, result: field_type(thread, caller, descriptor::result(descriptor))? })
    }

    fn slots(&self) -> u16 {
        self.parameters.iter().map(|parameter| parameter.kind.slots()).sum()
    }
}

/// The member of a `MethodHandle` entry.
fn handle(caller: P<Class>, entry: Constant) -> Option<(ReferenceKind, u16, MemberRef)> {
    let Constant::MethodHandle { kind, reference } = entry else { return None };
    Some((ReferenceKind::from_code(kind)?, reference, caller.pool.member(reference)?))
}

type Spinner = fn(&mut Thread, &Site) -> Result<Option<Link>>;

fn spinner(caller: P<Class>, bootstrap: u16) -> Option<Spinner> {
    let (ReferenceKind::InvokeStatic, _, method) = handle(caller, caller.pool.at(bootstrap))? else { return None };
    let rest = method.descriptor.bytes().strip_prefix(b"(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;")?;
    let own = rest.strip_prefix(b"Ljava/lang/invoke/MethodType;");
    let own = own.and_then(|own| own.strip_suffix(b")Ljava/lang/invoke/CallSite;")).unwrap_or(rest);
    Some(match (caller.pool.utf8(method.class).bytes(), method.name.bytes(), own) {
        _ if method.interface => return None,
        (
            b"java/lang/invoke/LambdaMetafactory",
            b"metafactory",
            b"Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodHandle;Ljava/lang/invoke/MethodType;",
        ) => lambda::plain,
        (b"java/lang/invoke/LambdaMetafactory", b"altMetafactory", b"[Ljava/lang/Object;") => lambda::with_extras,
        (b"java/lang/invoke/StringConcatFactory", b"makeConcatWithConstants", b"Ljava/lang/String;[Ljava/lang/Object;") => {
            concat::spin
        }
        (b"java/lang/runtime/SwitchBootstraps", b"typeSwitch", b"[Ljava/lang/Object;") => switch::spin,
        (
            b"java/lang/runtime/ObjectMethods",
            b"bootstrap",
            b"Ljava/lang/invoke/TypeDescriptor;Ljava/lang/Class;Ljava/lang/String;[Ljava/lang/invoke/MethodHandle;)Ljava/lang/Object;",
        ) => record::spin,
        _ => return None,
    })
}

/// Whether the user has asked for something that only the library's own bootstrap methods do.
fn is_library_wanted() -> bool {
    let options = &vm().options;
    let prefixes = ["jdk.invoke.", "jdk.internal.lambda.", "java.lang.invoke.", "jdk.module.patch."];
    let tunes = |(key, value): &(String, String)| {
        prefixes[..3].iter().any(|prefix| key.starts_with(prefix))
            || key.starts_with(prefixes[3]) && value.starts_with("java.base=")
    };
    matches!(options.verify, Verify::All) || options.properties.iter().any(tunes)
}

/// The link of the `InvokeDynamic` entry `index`, if it can be made here.
pub fn link(thread: &mut Thread, caller: P<Class>, index: u16) -> Result<Option<Link>> {
    let Constant::InvokeDynamic { bootstrap, .. } = caller.pool.at(index) else { return Ok(None) };
    let entry = need!(attribute::bootstrap_methods(need!(caller.attribute("BootstrapMethods"))).nth(bootstrap.into()));
    let spin = need!(spinner(caller, entry.handle).filter(|_| !is_library_wanted()));
    let (name, descriptor) = need!(caller.pool.name_and_type(index));
    let signature = Signature::resolve(thread, caller, descriptor)?;
    spin(thread, &Site { caller, name, signature, arguments: entry.arguments().collect() })
}

/// Whether `method` is one that a call site is linked to here, which the library's classes would not have.
pub fn is_entry(method: &Method) -> bool {
    method.holder.is_hidden() && method.is_static() && method.name.bytes() == builder::ENTRY
}
