//! Access control (JVMS 5.4.4).

use carafe_classfile::attribute;
use carafe_heap::Ref;

use super::resolve::{self, Resolver};
use crate::meta::{Access, Class, P};
use crate::runtime::{Result, Thrown};

/// Whether code in `accessor` may use `class`.
pub fn can_access_class(accessor: P<Class>, class: P<Class>) -> bool {
    let class = class.element();
    class.access.contains(Access::PUBLIC) || class.shares_package_with(&accessor)
}

/// Whether code in `accessor` may use a member of `holder` that it reached through the class `referenced`.
pub fn can_access_member<'a>(
    resolver: impl Into<Resolver<'a>>,
    accessor: P<Class>,
    referenced: P<Class>,
    holder: P<Class>,
    access: Access,
) -> Result<bool> {
    if access.contains(Access::PUBLIC) || accessor == holder {
        return Ok(true);
    } else if access.contains(Access::PRIVATE) {
        let mut resolver = resolver.into();
        return Ok(nest_host(resolver.again(), accessor)? == nest_host(resolver, holder)?);
    }
    let is_related =
        access.contains(Access::STATIC) || accessor.is_subtype_of(referenced) || referenced.is_subtype_of(accessor);
    let is_heir = access.contains(Access::PROTECTED) && !accessor.is_interface() && accessor.is_subtype_of(holder);
    Ok(is_heir && is_related || accessor.shares_package_with(&holder))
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
        (Err(Thrown), Some(thread)) if thread.has_thrown("java/lang/LinkageError") => {
            thread.exception = Ref::NULL;
            None
        }
        (Err(Thrown), _) => return Err(Thrown),
    };
    let is_valid = |host: &P<Class>| {
        let mut members = host.attribute("NestMembers").into_iter().flat_map(attribute::classes);
        host.shares_package_with(&class) && members.any(|index| host.pool.utf8(index) == class.name)
    };
    Ok(class.state.nest_host.publish(host.filter(is_valid).unwrap_or(class)))
}
