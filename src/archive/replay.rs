//! Taking the archived outcome of an initialiser in place of running it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering;

use carafe_aot::record::InputKind;
use carafe_classfile::Kind;
use carafe_heap::{Ref, map};
use smallvec::SmallVec;

use super::index::{Content, Log, Object, Place, Source, Step};
use super::inputs;
use crate::machine;
use crate::meta::{Class, InitState, P, Sym};
use crate::runtime::{Local, call_static, exceptions, objects, strings};
use crate::thread::{self, Thread};
use crate::vm::vm;
use crate::{args, class, field, log, method, offset};

pub(super) fn log_of(class: P<Class>) -> Option<P<Log>> {
    P::from_address(class.state.replay.load(Ordering::Relaxed))
}

/// Replays the initialiser of `class`, which this thread has claimed, with those that it depends on. False means that
/// nothing has been done, and the class is ready for its initialiser to run.
pub fn replay(thread: &mut Thread, class: P<Class>) -> bool {
    let Some(log) = log_of(class) else { return false };
    let mut batch = Batch { classes: SmallVec::from([class]), undo: SmallVec::new() };
    let outcome = batch.follow(thread, &log);
    if let Err(step) = outcome {
        crate::phases::Work::FailedPremise.count();
        log!(Aot, "The initialiser of {class} runs, since this does not hold: {}", Reason(step));
        for &(object, offset, kind, old) in batch.undo.iter().rev() {
            store(thread, object.get(), offset, kind, old.bits());
        }
        class
            .fields
            .iter()
            .filter(|field| field.is_static())
            .for_each(|field| objects::write_field(thread, Ref::NULL, field, 0));
    }
    for &other in &batch.classes[1..] {
        log!(ClassInit, "{} {other}", if outcome.is_ok() { "Replayed" } else { "Not replayed" });
        class::release(other, if outcome.is_ok() { InitState::Replayed } else { InitState::Linked });
    }
    outcome.is_ok()
}

/// The step that failed; none for a class that has no log of its own.
type Outcome = Result<(), Option<&'static Step>>;

struct Reason(Option<&'static Step>);

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            None => write!(f, "its cycle is entered where it was in training"),
            Some(Step::Initialize(class)) => write!(f, "{class} has been initialised"),
            Some(Step::Member(class)) => write!(f, "{class} has not been initialised"),
            Some(Step::Write(..)) => write!(f, "no other thread runs"),
            Some(Step::Input(_, name, _)) => write!(f, "{name} holds what it did in training"),
            Some(Step::NoVariable(name)) => write!(f, "{name} is not set"),
            Some(Step::Assertions(class, enabled)) => write!(f, "the assertion status of {class} is {enabled}"),
            Some(Step::Expect(Source::Property(key) | Source::SavedProperty(key), _)) => {
                write!(f, "{} is not set", crate::runtime::strings::to_text(*key))
            }
            Some(Step::Expect(..)) => write!(f, "a field that it read holds what it did in training"),
            Some(Step::Bind(_, class, _)) => write!(f, "the {class} that it read is like the one in training"),
            Some(Step::SameClassPath) => write!(f, "nothing has been added to the class path"),
            Some(Step::Processors(count)) => write!(f, "there are {count} processors"),
        }
    }
}

/// The initialisers that succeed or fail together.
struct Batch {
    /// The classes that this thread has claimed.
    classes: SmallVec<P<Class>, 16>,
    undo: SmallVec<(Local, u32, Kind, crate::runtime::Value), 8>,
}

impl Batch {
    fn follow(&mut self, thread: &mut Thread, log: &Log) -> Outcome {
        let mut bound = SmallVec::<Local, 16>::new();
        for step in log.steps.ok_or(None)?.all() {
            let object = |object| match object {
                Object::Archived(object) => object,
                Object::Bound(number) => bound[number as usize].get(),
            };
            let content = |content| match content {
                Content::Primitive(kind, [low, high]) => (kind, u64::from(high) << 32 | u64::from(low)),
                Content::Reference(target) => (Kind::Reference, object(target).0.into()),
            };
            let holds = match *step {
                Step::Initialize(class) => {
                    self.require(thread, class).map(|()| true).map_err(|inner| inner.or(Some(step)))?
                }
                Step::Member(class) => self.claim(thread, class),
                Step::Expect(source, expected) => {
                    read(thread, source, content(expected).0, object) == Some(content(expected).1)
                }
                Step::Bind(source, class, length) => {
                    let found = Ref(read(thread, source, Kind::Reference, object).unwrap_or(0) as u32);
                    let fits = map::LIVE.contains(found.address())
                        && Class::of(found) == class
                        && (!class.is_array() || found.length() == length)
                        && bound.iter().all(|earlier| earlier.get() != found);
                    bound.push(thread.local(found));
                    fits
                }
                Step::Write(Place { object: holder, offset }, value, owner) => {
                    // No other thread can reach what the batch's own initialisers made.
                    let is_safe =
                        owner.is_some_and(|owner| self.classes.contains(&owner)) || thread::services::is_alone();
                    if is_safe {
                        let (holder, (kind, bits)) = (object(holder), content(value));
                        let old = objects::read(holder.address() + offset as usize, kind);
                        self.undo.push((
                            thread.local(holder),
                            offset,
                            kind,
                            crate::runtime::Value::from_bits(thread, kind, old),
                        ));
                        store(thread, holder, offset, kind, bits);
                    }
                    is_safe
                }
                Step::NoVariable(name) => std::env::var_os(OsStr::from_bytes(name.bytes())).is_none(),
                Step::Input(kind, name, hash) => {
                    input(thread, kind, name).is_some_and(|it| inputs::digest(&it) == hash)
                }
                Step::SameClassPath => super::start::has_same_class_path(),
                Step::Processors(count) => machine::processors() == count as usize,
                Step::Assertions(class, enabled) => assertion_status(class) == Some(enabled),
            };
            if !holds {
                return Err(Some(step));
            }
        }
        Ok(())
    }

    fn claim(&mut self, thread: &Thread, class: P<Class>) -> bool {
        class::try_claim(thread, class) && {
            self.classes.push(class);
            true
        }
    }

    fn require(&mut self, thread: &mut Thread, class: P<Class>) -> Outcome {
        if class.is_initialized() || class::is_claimed_by(thread, class) {
            return Ok(());
        }
        // The initialiser would have got this far too, and the library's own can't tell a replay that has written nothing.
        if log_of(class).is_none() && class.loader.is_privileged() && self.undo.is_empty() {
            return class::initialize(thread, class).map_err(|_| _ = thread.catch()).map_err(|()| None);
        }
        let log = log_of(class).filter(|_| exceptions::has_stack(thread) && self.claim(thread, class));
        self.follow(thread, &*log.ok_or(None)?)
    }
}

fn store(thread: &mut Thread, object: Ref, offset: u32, kind: Kind, bits: u64) {
    if kind == Kind::Reference && !object.is_null() {
        thread.mutator.barrier(object, offset);
    }
    objects::write(object.address() + offset as usize, kind, bits, false);
}

/// What `source` gives, if that can be found out with no effect.
fn read(thread: &mut Thread, source: Source, kind: Kind, object: impl Fn(Object) -> Ref) -> Option<u64> {
    let (getter, key) = match source {
        Source::Place(place) => {
            return Some(objects::read(object(place.object).address() + place.offset as usize, kind));
        }
        Source::CurrentThread => return Some(thread.object.0.into()),
        Source::SavedProperty(key) => {
            (method!(thread, "jdk/internal/misc/VM", "getSavedProperty", "(Ljava/lang/String;)Ljava/lang/String;"), key)
        }
        Source::Property(key) => {
            let properties = Ref(objects::read_field(Ref::NULL, &field!("java/lang/System", "props")) as u32);
            let is_plain = !properties.is_null()
                && Class::of(properties) == class!("java/util/Properties")
                && properties.get::<Ref>(offset!("java/util/Properties", "defaults")).is_null();
            is_plain.then_some(())?;
            (method!(thread, "java/lang/System", "getProperty", "(Ljava/lang/String;)Ljava/lang/String;"), key)
        }
    };
    let key = thread.local(key);
    let value = getter.and_then(|getter| call_static(thread, getter, args![key]));
    value.inspect_err(|_| _ = thread.catch()).ok().map(|value| value.bits())
}

/// What a declared input holds now.
fn input(thread: &mut Thread, kind: InputKind, name: Sym) -> Option<Vec<u8>> {
    if kind != InputKind::Property {
        return inputs::outside_content(kind, name.bytes());
    }
    let key = strings::new(thread, &name.text()).inspect_err(|_| _ = thread.catch()).ok()?.get();
    let value = Ref(read(thread, Source::Property(key), Kind::Reference, |_| Ref::NULL)? as u32);
    Some(strings::to_text(value.non_null()?).into_bytes())
}

/// What `Class.desiredAssertionStatus` gives, unless the program has told the class's loader otherwise.
fn assertion_status(class: P<Class>) -> Option<bool> {
    let (assertions, loader) = (&vm().options.assertions, class.loader.object.get());
    if !loader.is_null() && !loader.get::<Ref>(offset!("java/lang/ClassLoader", "classAssertionStatus")).is_null() {
        return None;
    } else if assertions.classes.is_empty() && assertions.packages.is_empty() && !loader.is_null() {
        return Some(assertions.user);
    }
    Some(assertions.enabled(&class.to_string(), loader.is_null()))
}
