//! How classes enclose one another in the source, from `InnerClasses` and `EnclosingMethod` (JVMS 4.7.6, 4.7.7).

use carafe_classfile::attribute::{self, InnerClass};

use crate::class::resolve;
use crate::meta::{Class, P};
use crate::runtime::Result;
use crate::thread::Thread;
use crate::throw;

fn entries(class: P<Class>) -> impl Iterator<Item = InnerClass> {
    class.attribute("InnerClasses").into_iter().flat_map(attribute::inner_classes)
}

/// Whether an entry in the pool of `class` has the name of `other`.
fn names(class: P<Class>, index: u16, other: P<Class>) -> bool {
    index != 0 && class.pool.utf8(index) == other.name
}

/// What the class's `InnerClasses` says of the class itself. A hidden class is never nested.
pub fn own_entry(class: P<Class>) -> Option<InnerClass> {
    entries(class).find(|entry| names(class, entry.inner, class))
}

/// Checks that `outer` lists `inner` too.
fn check_agreement(thread: &mut Thread, outer: P<Class>, inner: P<Class>) -> Result {
    for entry in entries(outer).filter(|entry| names(outer, entry.inner, inner) && names(outer, entry.outer, outer)) {
        if resolve::class(&mut *thread, outer, entry.inner)? == inner {
            return Ok(());
        }
    }
    throw!(thread, "java/lang/IncompatibleClassChangeError", "{outer} and {inner} disagree on InnerClasses attribute")
}

/// The class of which `class` is a member.
pub fn declaring_class(thread: &mut Thread, class: P<Class>) -> Result<Option<P<Class>>> {
    let Some(entry) = own_entry(class).filter(|entry| entry.outer != 0) else { return Ok(None) };
    let outer = resolve::class(&mut *thread, class, entry.outer)?;
    check_agreement(thread, outer, class).map(|()| Some(outer))
}

/// The classes that are members of `class`.
pub fn member_classes(thread: &mut Thread, class: P<Class>) -> Result<Vec<P<Class>>> {
    let members = entries(class).filter(|entry| names(class, entry.outer, class));
    members.map(|entry| resolve::class(&mut *thread, class, entry.inner)).collect()
}
