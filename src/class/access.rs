//! Access control (JVMS 5.4.4), and which classes may extend which (JVMS 5.3.5).

use carafe_classfile::attribute;
use carafe_heap::Ref;

use super::resolve::{self, Resolver};
use super::{modules, places};
use crate::meta::{Access, Class, Field, Method, P};
use crate::runtime::{Result, Thrown};
use crate::thread::Thread;
use crate::throw;

const ILLEGAL_ACCESS: &str = "java/lang/IllegalAccessError";

/// Whether `accessor` may name `class`.
#[inline]
pub fn can_access_class(accessor: P<Class>, class: P<Class>) -> bool {
    let class = class.element();
    match class.access.contains(Access::PUBLIC) {
        true => class.is_primitive() || modules::can_see(accessor.module, class),
        false => accessor.shares_package_with(&class),
    }
}

/// Throws `IllegalAccessError` unless `accessor` may name `class`.
#[inline]
pub fn check_class<'a>(resolver: impl Into<Resolver<'a>>, accessor: P<Class>, class: P<Class>) -> Result {
    if can_access_class(accessor, class) {
        Ok(())
    } else {
        refuse_class(resolver.into().thread()?, accessor, class.element())
    }
}

#[cold]
fn refuse_class(thread: &mut Thread, accessor: P<Class>, class: P<Class>) -> Result {
    if class.access.contains(Access::PUBLIC) {
        let reason = modules::why_not(thread, accessor, class);
        throw!(thread, ILLEGAL_ACCESS, "{reason}");
    }
    throw!(
        thread,
        ILLEGAL_ACCESS,
        "failed to access class {class} from class {accessor} ({})",
        places::of_both(class, accessor)
    )
}

/// Checks that a class being defined may extend or implement `parent`.
pub fn check_supertype(thread: &mut Thread, class: P<Class>, parent: P<Class>) -> Result {
    let relation = if parent.is_interface() { "superinterface" } else { "superclass" };
    if let Some(reason) = why_not_permitted(parent, class) {
        throw!(thread, "java/lang/IncompatibleClassChangeError", "{reason}");
    }
    if can_access_class(class, parent) {
        Ok(())
    } else if parent.access.contains(Access::PUBLIC) {
        let reason = modules::why_not(thread, class, parent);
        throw!(thread, ILLEGAL_ACCESS, "{relation} access check failed: {reason}")
    } else {
        let is_abstract = !parent.is_interface() && parent.access.contains(Access::ABSTRACT);
        let (adjective, places) = (if is_abstract { "abstract " } else { "" }, places::of_both(class, parent));
        throw!(thread, ILLEGAL_ACCESS, "class {class} cannot access its {adjective}{relation} {parent} ({places})")
    }
}

fn lists(class: P<Class>, attribute: &[u8], other: P<Class>) -> bool {
    attribute::classes(attribute).any(|index| class.pool.utf8(index) == other.name)
}

fn why_not_permitted(parent: P<Class>, class: P<Class>) -> Option<String> {
    let permitted = parent.attribute("PermittedSubclasses").filter(|_| parent.major_version >= 61)?;
    let place = |what: &str, name: &[u8], class: P<Class>| {
        let name = String::from_utf8_lossy(name).replace('/', ".");
        format!("{what} '{name}' with classloader {}", places::loader_name(class.loader))
    };
    Some(if parent.module != class.module {
        let [own, other] = [class, parent]
            .map(|class| place("module", class.module.name.map_or(b"unnamed module", |name| name.bytes()), class));
        format!("Failed same module check: subclass {class} is in {own}, and sealed class {parent} is in {other}")
    } else if !class.access.contains(Access::PUBLIC) && !class.shares_package_with(&parent) {
        let [own, other] = [class, parent].map(|class| place("package", class.package_name(), class));
        format!(
            "Failed same package check: non-public subclass {class} is in {own}, and sealed class {parent} is in {other}"
        )
    } else if !lists(parent, permitted, class) {
        format!("Failed listed permitted subclass check: class {class} is not a permitted subclass of {parent}")
    } else {
        return None;
    })
}

/// The host of the nest of `class`. A class whose claim to a nest is invalid is its own host.
pub fn nest_host<'a>(resolver: impl Into<Resolver<'a>>, class: P<Class>) -> Result<P<Class>> {
    if let Some(host) = class.state.nest_host.load() {
        return Ok(host);
    }
    let claim = class.attribute("NestHost").filter(|_| class.major_version >= 55);
    let Some(index) = claim.and_then(|body| attribute::index(body).ok()) else { return Ok(class) };
    let mut resolver = resolver.into();
    let host = match (resolve::class(resolver.again(), class, index), resolver.0) {
        (Ok(host), _) => Some(host),
        (Err(Thrown), Some(thread))
            if !thread.has_thrown("java/lang/VirtualMachineError") && !crate::archive::is_abandoning() =>
        {
            thread.exception = Ref::NULL;
            None
        }
        (Err(Thrown), _) => return Err(Thrown),
    };
    let is_valid = |host: &P<Class>| {
        let members = host.attribute("NestMembers").filter(|_| host.major_version >= 55);
        host.shares_package_with(&class) && members.is_some_and(|members| lists(*host, members, class))
    };
    Ok(class.state.nest_host.publish(host.filter(is_valid).unwrap_or(class)))
}

pub fn are_nestmates<'a>(resolver: impl Into<Resolver<'a>>, first: P<Class>, second: P<Class>) -> Result<bool> {
    let mut resolver = resolver.into();
    Ok(first == second || nest_host(resolver.again(), first)? == nest_host(resolver, second)?)
}

/// Whether `accessor` may use a member that `holder` declares, through a reference to the class `named`.
#[inline]
fn can_use(resolver: Resolver, accessor: P<Class>, named: P<Class>, holder: P<Class>, access: Access) -> Result<bool> {
    if access.contains(Access::PUBLIC) || accessor == holder {
        return Ok(true);
    } else if access.contains(Access::PRIVATE) {
        return are_nestmates(resolver, accessor, holder);
    }
    let is_related =
        || access.contains(Access::STATIC) || accessor.is_subtype_of(named) || named.is_subtype_of(accessor);
    let inherits = access.contains(Access::PROTECTED) && !accessor.is_interface() && accessor.is_subtype_of(holder);
    Ok(inherits && is_related() || accessor.shares_package_with(&holder))
}

#[cold]
fn refuse_member(thread: &mut Thread, accessor: P<Class>, holder: P<Class>, access: Access, member: String) -> Result {
    let words = [(Access::ABSTRACT, "abstract "), (Access::PROTECTED, "protected "), (Access::PRIVATE, "private ")];
    let adjectives: String =
        words.into_iter().filter(|&(flag, _)| access.contains(flag)).map(|(_, word)| word).collect();
    let places = places::of_both(accessor, holder);
    throw!(thread, ILLEGAL_ACCESS, "class {accessor} tried to access {adjectives}{member} ({places})")
}

/// Throws `IllegalAccessError` unless `accessor` may use `field` through a reference to the class `named`.
pub fn check_field<'a>(
    resolver: impl Into<Resolver<'a>>,
    accessor: P<Class>,
    named: P<Class>,
    field: P<Field>,
) -> Result {
    let mut resolver = resolver.into();
    match can_use(resolver.again(), accessor, named, field.holder, field.access)? {
        true => Ok(()),
        false => refuse_member(resolver.thread()?, accessor, field.holder, field.access, format!("field {field}")),
    }
}

/// As [`check_field`], for a method. An array's `clone` is public.
pub fn check_method<'a>(
    resolver: impl Into<Resolver<'a>>,
    accessor: P<Class>,
    named: P<Class>,
    method: P<Method>,
) -> Result {
    let mut resolver = resolver.into();
    if can_use(resolver.again(), accessor, named, method.holder, method.access)?
        || named.is_array() && method.name == "clone"
    {
        return Ok(());
    }
    refuse_member(
        resolver.thread()?,
        accessor,
        method.holder,
        method.access,
        format!("method {}", resolve::spell(method)),
    )
}
