//! Taking an archived class in place of parsing the same bytes, for loaders that are not built in.
//!
//! Assembly defines such classes in stand-in loaders. Nothing ties a stand-in to a loader of this run: each class is
//! adopted by itself, and still resolves its references through its new loader. Its archived code tests a [`Premise`]
//! before it relies on what a reference resolved to in assembly.

use std::sync::atomic::{AtomicU8, Ordering};

use carafe_classfile::bytecode::{self, Instruction};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::index::Index;
use crate::class::resolve::{self, Resolver};
use crate::class::{self, Definition, loaders};
use crate::meta::{Class, ClassFlags, Link, LoaderKind, Method, P, Root, Slice, Space, globals};
use crate::runtime::{Local, Result, mirrors};
use crate::thread::Thread;
use crate::{invoke, log};

/// What an archived class of a stand-in loader takes for granted.
#[repr(C)]
pub struct Candidate {
    pub class: P<Class>,
    /// The [`loader_pattern`] of its superclasses, on which overriding and protected access depend.
    pub pattern: u32,
    /// The classes that its verification loaded, in order; None if it failed.
    pub verified_with: Option<Slice<P<Class>>>,
    /// For the class of a lambda that captures nothing, its one instance.
    pub instance: Option<Root>,
}

impl Candidate {
    fn of(class: P<Class>) -> Option<P<Candidate>> {
        P::from_address(class.state.candidate.load(Ordering::Relaxed))
    }
}

/// The key of a class file in [`Index::candidates`], which a jar's directory also gives.
pub fn key(file: &[u8]) -> u32 {
    zlib_rs::crc32::crc32(0, file)
}

/// The archive's copy of a jar's entry. As for the jars of the class path, the directory stands for the content.
pub fn archived_file(name: &[u8], checksum: u32, size: u32) -> Option<&'static [u8]> {
    let mut classes = Index::get()?.candidates.under(checksum).map(|candidate| candidate.class);
    classes.find(|class| class.file.len() == size as usize && class.name.bytes() == name).map(|class| class.file.all())
}

/// One bit for each superclass of `class`: whether `loader` defined it. None if there are too many.
pub fn loader_pattern(class: P<Class>, loader: P<crate::meta::Loader>) -> Option<u32> {
    class
        .ancestry()
        .skip(1)
        .try_fold(0u32, |bits, parent| Some(bits.checked_mul(2)? | u32::from(parent.loader == loader)))
}

/// The archived class that `definition` describes, given to its loader, if there is one that no loader has taken.
pub fn adopt(thread: &mut Thread, definition: &Definition) -> Result<Option<P<Class>>> {
    super::training::note_definition(definition);
    let is_wanted = definition.loader.kind == LoaderKind::Custom
        && definition.hidden.is_none_or(|hidden| !hidden.is_weak && definition.generated.is_some());
    let Some(index) = Index::get().filter(|index| is_wanted && !index.candidates.is_empty()) else { return Ok(None) };
    for candidate in index.candidates.under(key(definition.bytes)) {
        let class = candidate.class;
        if class.loader.is_stand_in()
            && class.file.all() == definition.bytes
            && has_same_supertypes(thread, definition, class)?
            && loader_pattern(class, definition.loader) == Some(candidate.pattern)
            && claim(class, definition)
        {
            for array in with_arrays(class).skip(1) {
                mirrors::create(thread, array, Local::NULL, Local::NULL)?;
            }
            log!(Aot at Trace, "Adopted {class}");
            return Ok(Some(class));
        }
    }
    Ok(None)
}

fn with_arrays(class: P<Class>) -> impl Iterator<Item = P<Class>> {
    std::iter::successors(Some(class), |class| class.state.array.load())
}

/// Loads the supertypes as defining the class would. Whatever that would refuse is left to it.
fn has_same_supertypes(thread: &mut Thread, definition: &Definition, class: P<Class>) -> Result<bool> {
    let (loader, name) = (definition.loader, class.name.bytes());
    if class.is_hidden() || definition.hidden.is_some() {
        return Ok(class.is_hidden() && definition.generated == Some(class.interfaces.all()));
    } else if definition.name.is_some_and(|expected| expected != name)
        || loader.find(name).is_some()
        || thread.defining.iter().any(|(other_loader, other)| *other_loader == loader && **other == *name)
    {
        return Ok(false);
    }
    thread.defining.push((loader, name.into()));
    let outcome = loads_same(thread, loader, class.interfaces.iter().chain(&class.superclass).copied());
    thread.defining.pop();
    outcome
}

fn loads_same(
    thread: &mut Thread,
    loader: P<crate::meta::Loader>,
    classes: impl Iterator<Item = P<Class>>,
) -> Result<bool> {
    for class in classes {
        if class::load(thread, loader, class.name.bytes())? != class {
            return Ok(false);
        }
    }
    Ok(true)
}

fn claim(class: P<Class>, definition: &Definition) -> bool {
    static CLAIMING: Mutex<()> = Mutex::new(());
    let (loader, _lock) = (definition.loader, CLAIMING.lock());
    if !class.loader.is_stand_in() {
        return false;
    }
    let module = loaders::module_for(loader, class.package_name());
    for class in with_arrays(class) {
        // SAFETY: no program can reach the class yet, and other claims wait for the lock.
        let class = unsafe { &mut *class.as_ptr() };
        (class.loader, class.module, class.arena) = (loader, module, P::to(&loader.arena));
    }
    // SAFETY: as above.
    let fresh = unsafe { &mut *class.as_ptr() };
    fresh.flags.set(ClassFlags::TRUSTED, definition.is_trusted());
    fresh.source = definition.source_in(&loader.arena);
    class.state.nest_host.store(definition.hidden.map(|hidden| hidden.nest_host.unwrap_or(class)));
    true
}

/// Whether `class` has been adopted, and its loader gives the classes with which assembly verified it.
pub fn is_still_verified(thread: &mut Thread, class: P<Class>) -> Result<bool> {
    let Some(classes) = Candidate::of(class).and_then(|candidate| candidate.verified_with) else { return Ok(false) };
    loads_same(thread, class.loader, classes.iter().copied())
}

/// `link`, with the instance that archived code has for its lambda.
pub fn with_archived_instance(link: Link) -> Link {
    let candidate = link.target.filter(|target| invoke::is_entry(target)).and_then(|entry| Candidate::of(entry.holder));
    Link { appendix: candidate.and_then(|candidate| candidate.instance).or(link.appendix), ..link }
}

/// That the operand of an instruction resolves in this run as it did in assembly.
#[repr(C)]
pub struct Premise {
    /// Zero once it is known to hold. Compiled code tests this byte.
    pub is_open: P<AtomicU8>,
    method: P<Method>,
    bci: u16,
    /// Whether it is only about the class that the operand names.
    is_of_class: bool,
    expected: [u32; 2],
}

impl Premise {
    /// Resolves the operand, and says whether the premise holds.
    pub fn establish(&self, thread: &mut Thread) -> Result<bool> {
        let holds = outcome(thread.into(), self.method, self.bci, self.is_of_class)? == self.expected;
        self.is_open.store((!holds).into(), Ordering::Release);
        if !holds {
            crate::phases::Work::FailedPremise.count();
            log!(Aot, "The operand at {} of {} resolves otherwise than in training", self.bci, self.method);
        }
        Ok(holds)
    }
}

/// The operand of an instruction that its holder's loader has a say in.
enum Operand {
    Class(u16),
    Field(u16),
    Call(bytecode::InvokeKind, u16),
    Site(u16),
}

fn operand(method: P<Method>, bci: u16) -> Option<Operand> {
    use Instruction::*;
    Some(match bytecode::decode(method.code()?.bytes, bci.into()).ok()?.0 {
        Ldc(index) if matches!(method.holder.pool.at(index), crate::meta::Constant::Class(_)) => Operand::Class(index),
        New(index) | NewMultiArray(index, _) | NewReferenceArray(index) | CheckCast(index) | InstanceOf(index) => {
            Operand::Class(index)
        }
        GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index) => Operand::Field(index),
        Invoke(kind, index) => Operand::Call(kind, index),
        InvokeDynamic(index) => Operand::Site(index),
        _ => return None,
    })
}

/// The addresses of the class that the operand names, and of its member.
fn outcome(mut resolver: Resolver, method: P<Method>, bci: u16, is_of_class: bool) -> Result<[u32; 2]> {
    let holder = method.holder;
    let index = match operand(method, bci).expect("a premise is about an operand") {
        Operand::Class(index) => return Ok([resolve::class(resolver, holder, index)?.address(), 0]),
        Operand::Site(index) => {
            let link = match method.link_at(bci).filter(|link| link.target.is_some()) {
                Some(link) => link,
                None => invoke::link_call_site(resolver.thread()?, method, bci, index)?,
            };
            return Ok([link.target.map_or(0, P::address), link.appendix.map_or(0, Root::address)]);
        }
        Operand::Field(index) | Operand::Call(_, index) if is_of_class => index,
        Operand::Field(index) => resolve::field(resolver.again(), holder, index).map(|_| index)?,
        Operand::Call(kind, index) => resolve::call(resolver.again(), holder, kind, index).map(|_| index)?,
    };
    let class =
        resolve::class(resolver, holder, holder.pool.member(index).expect("verified code names a member").class)?;
    let member = if is_of_class { 0 } else { holder.pool.resolved[usize::from(index)].load(Ordering::Acquire) };
    Ok([class.address(), member])
}

/// The premise that code must test before the instruction at `bci`, if it needs one. Only assembly has any.
pub fn premise(method: P<Method>, bci: u16) -> Option<P<Premise>> {
    /// By the class, or for a call site the method, and the pool index or the offset.
    static PREMISES: Mutex<FxHashMap<(u32, u16), P<Premise>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
    let holder = Some(method.holder).filter(|holder| holder.loader.is_stand_in())?;
    let operand = operand(method, bci)?;
    // Code leaves for the interpreter at an operand that is unresolved.
    let mut expected = outcome(Resolver::PASSIVE, method, bci, false).ok()?;
    let (key, is_of_class) = match operand {
        Operand::Class(index) if index == holder.this_index => return None,
        Operand::Class(index) => ((holder.address(), index), true),
        Operand::Site(_) => ((method.address(), bci), false),
        Operand::Field(index) | Operand::Call(_, index) => {
            let reference = holder.pool.member(index)?;
            let (declarer, access) = match operand {
                Operand::Field(_) => {
                    (P::<crate::meta::Field>::at(expected[1]).holder, P::<crate::meta::Field>::at(expected[1]).access)
                }
                _ => (P::<Method>::at(expected[1]).holder, P::<Method>::at(expected[1]).access),
            };
            if reference.class == holder.this_index && declarer == holder {
                return None;
            }
            // Such a member is accessible to all, and imposes no loading constraint.
            let is_plain = declarer.loader.kind == LoaderKind::Boot
                && access.contains(crate::meta::Access::PUBLIC)
                && reference.descriptor.bytes().split(|&byte| byte == b';').all(|part| {
                    part.iter().position(|&byte| byte == b'L').is_none_or(|at| part[at..].starts_with(b"Ljava/"))
                });
            expected[1] = if is_plain { 0 } else { expected[1] };
            ((holder.address(), if is_plain { reference.class } else { index }), is_plain)
        }
    };
    let arena = &globals().arena;
    Some(*PREMISES.lock().entry(key).or_insert_with(|| {
        let is_open = arena.put(Space::State, AtomicU8::new(1));
        arena.put(Space::Warm, Premise { is_open, method, bci, is_of_class, expected })
    }))
}
