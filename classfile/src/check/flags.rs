//! Which access flags go together (JVMS 4.1, 4.5 and 4.6). Rules that came with version 49 bind no older class.

use crate::Version;
use crate::access::*;

fn has_one_visibility(flags: u16) -> bool {
    (flags & (PUBLIC | PROTECTED | PRIVATE)).count_ones() <= 1
}

fn since(major: u16, version: Version, flags: u16) -> u16 {
    if version.major >= major { flags } else { 0 }
}

pub(super) fn fit_class(flags: u16, version: Version) -> bool {
    if flags & INTERFACE != 0 {
        flags & ABSTRACT != 0 && flags & (FINAL | since(49, version, SUPER | ENUM)) == 0
    } else {
        flags & (ABSTRACT | FINAL) != ABSTRACT | FINAL && flags & since(49, version, ANNOTATION) == 0
    }
}

pub(super) fn fit_field(flags: u16, in_interface: bool, version: Version) -> bool {
    if in_interface {
        flags & (PUBLIC | STATIC | FINAL | PRIVATE | PROTECTED | VOLATILE | TRANSIENT | since(49, version, ENUM))
            == PUBLIC | STATIC | FINAL
    } else {
        has_one_visibility(flags) && flags & (FINAL | VOLATILE) != FINAL | VOLATILE
    }
}

pub(super) fn fit_method(flags: u16, is_constructor: bool, in_interface: bool, version: Version) -> bool {
    // From version 61 all arithmetic is strict, and the flag means nothing.
    let strict = if version.major < 61 { STRICT } else { 0 };
    let lacks = |forbidden: u16| flags & forbidden == 0;
    if in_interface && version.major >= 52 {
        (flags & (PUBLIC | PRIVATE)).count_ones() == 1
            && lacks(NATIVE | PROTECTED | FINAL | SYNCHRONIZED)
            && (lacks(ABSTRACT) || lacks(PRIVATE | STATIC | strict))
    } else if in_interface {
        flags & (PUBLIC | ABSTRACT) == PUBLIC | ABSTRACT
            && lacks(STATIC | FINAL | NATIVE | since(49, version, PRIVATE | PROTECTED | SYNCHRONIZED | STRICT))
    } else if is_constructor {
        has_one_visibility(flags)
            && lacks(STATIC | FINAL | SYNCHRONIZED | NATIVE | ABSTRACT | since(49, version, BRIDGE))
    } else {
        has_one_visibility(flags)
            && (lacks(ABSTRACT) || lacks(FINAL | NATIVE | PRIVATE | STATIC | since(49, version, SYNCHRONIZED | strict)))
    }
}
