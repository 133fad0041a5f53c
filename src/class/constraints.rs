//! Loading constraints (JVMS 5.3.4): loaders whose classes pass a type to one another must agree on its name.
//!
//! A constraint is an edge between two loaders, kept in both. All the loaders that a name's edges join must agree.

use carafe_classfile::descriptor;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::places;
use super::resolve::Resolver;
use crate::meta::{AtomicP, Class, Constraint, Loader, P, Space, Sym, name_hash};
use crate::runtime::Result;
use crate::thread::Thread;
use crate::throw;

static LOCK: Mutex<()> = Mutex::new(());

fn edges(loader: P<Loader>, name: &[u8]) -> impl Iterator<Item = P<Constraint>> {
    loader.get().constraints.under(name_hash(name)).filter(move |edge| edge.name.bytes() == name)
}

/// The class that `loader`, or a loader that must agree with it, has under `name`.
fn agreed(loader: P<Loader>, name: &[u8]) -> Option<P<Class>> {
    let (mut joined, mut next): (SmallVec<_, 8>, _) = (SmallVec::from([loader]), 0);
    while let Some(&loader) = joined.get(next) {
        if let Some(class) = loader.find(name) {
            return Some(class);
        }
        for other in edges(loader, name).filter_map(|edge| edge.other.load()) {
            if !joined.contains(&other) {
                joined.push(other);
            }
        }
        next += 1;
    }
    None
}

fn join(loader: P<Loader>, other: P<Loader>, name: &[u8]) {
    if edges(loader, name).any(|edge| edge.other.load() == Some(other)) {
        return;
    }
    let (arena, other) = (&loader.arena, Some(other));
    match edges(loader, name).find(|edge| edge.other.load().is_none()) {
        Some(unused) => unused.other.store(other),
        None => {
            let edge = Constraint { name: Sym::new(arena, Space::Cold, name), other: AtomicP::new(other) };
            loader.constraints.insert(arena, name_hash(name), arena.put(Space::Cold, edge), |_| false);
        }
    }
}

/// Makes the two loaders agree on `name` from now on, unless they already disagree.
fn impose(first: P<Loader>, second: P<Loader>, name: &[u8]) -> bool {
    // No loader but the JDK's can define such a class, so there is only one.
    if name.starts_with(b"java/") || first.find(name).is_some_and(|class| second.find(name) == Some(class)) {
        return true;
    }
    let _lock = LOCK.lock();
    if agreed(first, name).zip(agreed(second, name)).is_some_and(|(one, other)| one != other) {
        return false;
    }
    join(first, second, name);
    join(second, first, name);
    true
}

/// Imposes the constraints that come of `user` linking to, or overriding, a member of `holder`.
#[inline]
pub fn check_member<'a>(
    resolver: impl Into<Resolver<'a>>,
    user: P<Class>,
    holder: P<Class>,
    name: Sym,
    descriptor: Sym,
) -> Result {
    if user.loader == holder.loader { Ok(()) } else { check_across(resolver.into(), user, holder, name, descriptor) }
}

/// Imposes the constraints of the methods that `class` selects in place of those of other loaders (JVMS 5.4.2).
pub fn check_overrides(thread: &mut Thread, class: P<Class>) -> Result {
    let Some(parent) = class.superclass.filter(|_| !class.is_interface()) else { return Ok(()) };
    let inherited = parent.vtable().iter().zip(class.vtable()).map(|(old, new)| (old.method, new.method));
    let interfaces = &class.all_interfaces[parent.all_interfaces.len()..];
    let declared = interfaces.iter().flat_map(|interface| interface.methods.pointers());
    let implemented = declared.filter_map(|method| Some((method, class.select(&method)?.method)));
    inherited
        .chain(implemented)
        .filter(|(old, new)| old != new)
        .try_for_each(|(old, new)| check_member(&mut *thread, new.holder, old.holder, old.name, old.descriptor))
}

fn check_across(mut resolver: Resolver, user: P<Class>, holder: P<Class>, name: Sym, descriptor: Sym) -> Result {
    let text = descriptor.bytes();
    let (parameters, result) = if text.starts_with(b"(") { (text, descriptor::result(text)) } else { (&[][..], text) };
    let elements = descriptor::parameters(parameters).chain([result]).map(|field| {
        let dimensions = field.iter().take_while(|&&byte| byte == b'[').count();
        descriptor::class_name(&field[dimensions..])
    });
    let Some(disputed) = elements.flatten().find(|name| !impose(user.loader, holder.loader, name)) else {
        return Ok(());
    };
    let disputed = String::from_utf8_lossy(disputed).replace('/', ".");
    throw!(
        resolver.thread()?,
        "java/lang/LinkageError",
        "loader constraint violation: when linking {user} to {holder}.{name}{descriptor}, their loaders have different \
         Class objects for the type {disputed} used in the signature ({})",
        places::of_both(user, holder)
    )
}

/// Records `loader` as an initiating loader of `class`, unless a constraint forbids it or the name is taken. `prepare`
/// runs just before, under a lock. Gives the class that has the name.
pub fn record(thread: &mut Thread, loader: P<Loader>, class: P<Class>, prepare: impl FnOnce()) -> Result<P<Class>> {
    let (name, lock) = (class.name.bytes(), LOCK.lock());
    if let Some(earlier) = loader.find(name) {
        return Ok(earlier);
    }
    let Some(other) = agreed(loader, name).filter(|&other| other != class) else {
        prepare();
        if !class.is_hidden() {
            loader.dictionary.insert(&loader.arena, name_hash(name), class, |_| false);
        }
        return Ok(class);
    };
    drop(lock);
    throw!(
        thread,
        "java/lang/LinkageError",
        "loader constraint violation: loader {} wants to load class {class}. A different class with the same name was \
         previously loaded by {}.",
        places::loader_name(loader),
        places::loader_name(other.loader)
    )
}

/// Ends the constraints of a loader that is being unloaded.
pub fn forget(dead: P<Loader>) {
    for edge in dead.constraints.iter() {
        let back = edge.other.load().into_iter().flat_map(|other| edges(other, edge.name.bytes()));
        back.filter(|edge| edge.other.load() == Some(dead)).for_each(|edge| edge.other.store(None));
    }
}
