//! Recording calls: of natives, of the library's entry points, and of the methods that read inputs.

use carafe_aot::record::InputKind;
use carafe_classfile::{Kind, descriptor};
use carafe_heap::Ref;
use smallvec::SmallVec;

use super::library::{self, Treatment};
use super::{Entry, Id, Owner, Recorder, declared, is_jdk, observe_step, run_as, with};
use crate::archive::index::{Source, Step};
use crate::meta::{Class, Method, P, Space, Sym, globals};
use crate::natives::{self, Effect};
use crate::runtime::{Result, frames, mirrors, objects, strings};
use crate::thread::Thread;
use crate::{class, field, interp};

/// The arguments of a call, each as a slot holds it.
struct Arguments(SmallVec<(Kind, u64), 8>);

impl Arguments {
    fn of(method: P<Method>, slots: *const u64) -> Arguments {
        // SAFETY: the slots hold the method's arguments.
        Arguments(
            frames::argument_slots(method).map(|(kind, slot)| (kind, unsafe { slots.add(slot).read() })).collect(),
        )
    }

    fn bits(&self, position: usize) -> u64 {
        self.0[position].1
    }

    fn object(&self, position: usize) -> Ref {
        Ref(self.bits(position) as u32)
    }

    fn objects(&self) -> impl Iterator<Item = Ref> {
        self.0.iter().filter(|&&(kind, bits)| kind == Kind::Reference && bits != 0).map(|&(_, bits)| Ref(bits as u32))
    }
}

/// Shows the recorder a call of a method with bytecode, whose arguments are the newest frame. Gives the result if the
/// recorder has made the call itself.
pub fn observe_call(thread: &mut Thread, method: P<Method>, slots: *const u64) -> Result<Option<u64>> {
    observe_step(thread)?;
    let (in_library, current) = with(|recorder| (recorder.scopes.last() == Some(&Owner::Library), recorder.current()));
    if in_library && !is_jdk(method.holder) && !method.holder.is_hidden() {
        return Err(with(|recorder| {
            recorder.doom(thread, format_args!("the library calls {method}"));
            recorder.abandon(thread)
        }));
    }
    let Some(treatment) = library::treatment(&method) else { return Ok(None) };
    let mut arguments = Arguments::of(method, slots);
    if treatment == Treatment::Property && !method.is_static() {
        if arguments.0.remove(0).1 != objects::read_field(Ref::NULL, &field!("java/lang/System", "props")) {
            return Ok(None);
        }
        // That the receiver is the system's own is part of the guard.
        with(|recorder| recorder.field(thread, Ref::NULL, field!("java/lang/System", "props"), false));
    }
    if method.holder.name == "jdk/internal/access/SharedSecrets" {
        // An accessor has no state, so it serves every run, whoever made it.
        with(|recorder| arguments.objects().for_each(|accessor| _ = recorder.share(accessor)));
    }
    let outside = |thread: &mut Thread| {
        with(|recorder| {
            arguments.objects().filter(|&text| is_string(text)).for_each(|text| recorder.whole(thread, text, false))
        });
        run_as(thread, Owner::Process, interp::call_original)
    };
    Ok(Some(match (treatment, current) {
        (Treatment::Library, _) if !in_library => run_as(thread, Owner::Library, interp::call_original)?,
        (Treatment::LoadsClass, _) => outside(thread)?,
        (Treatment::Property | Treatment::SavedProperty, _) if in_library && !arguments.object(0).is_null() => {
            with(|recorder| recorder.tuning.insert(strings::to_text(arguments.object(0))));
            return Ok(None);
        }
        (Treatment::Library, _) | (_, None | Some((_, true))) => return Ok(None),
        (Treatment::Assertions, Some((id, _))) => {
            let (class, enabled) = (mirrors::class_of(arguments.object(0)), outside(thread)?);
            // A start checks the status of the bootstrap loader's classes all at once.
            if !class.loader.object.get().is_null() {
                with(|recorder| recorder.append(thread, id, Entry::Step(Step::Assertions(class, enabled != 0))));
            }
            enabled
        }
        (Treatment::File, Some((id, _))) => return declared::file_call(thread, id, method, &arguments.0),
        _ if arguments.object(0).is_null() => return Ok(None),
        (Treatment::Variable, Some((id, _)))
            if let Some(text) = declared::text(thread, id, InputKind::Variable, arguments.object(0))? =>
        {
            text
        }
        (Treatment::Property, Some((id, _)))
            if let Some(text) = declared::text(thread, id, InputKind::Property, arguments.object(0))? =>
        {
            text
        }
        (Treatment::Variable, Some((id, _))) => with(|recorder| {
            recorder.whole(thread, arguments.object(0), false);
            recorder.variable(thread, id, strings::to_text(arguments.object(0)));
            recorder.check(thread).map(|()| 0)
        })?,
        (Treatment::Property | Treatment::SavedProperty, Some((id, _))) => {
            let value = Ref(outside(thread)? as u32);
            let key = strings::to_text(arguments.object(0));
            // Giving a default is the same as finding nothing.
            let found = if arguments.0.len() == 2 && value == arguments.object(1) { Ref::NULL } else { value };
            let interned = strings::new(thread, &key).map(|key| strings::intern(key.get()))?;
            with(|recorder| {
                let source = if treatment == Treatment::Property {
                    Source::Property(interned)
                } else {
                    Source::SavedProperty(interned)
                };
                recorder.property(thread, id, source, key, found);
                recorder.check(thread)
            })?;
            value.0.into()
        }
    }))
}

fn is_string(object: Ref) -> bool {
    Class::of(object) == class!("java/lang/String")
}

impl Recorder {
    fn variable(&mut self, thread: &Thread, id: Id, name: String) {
        if !name.is_ascii()
            || name.len() > 1000
            || name.contains(['=', '\0'])
            || self.set_in_training.contains(&(true, name.clone()))
        {
            return self.doom(thread, format_args!("it reads the variable {name}"));
        }
        self.append(
            thread,
            id,
            Entry::Step(Step::NoVariable(Sym::new(&globals().arena, Space::Cold, name.as_bytes()))),
        );
    }

    fn property(&mut self, thread: &Thread, id: Id, source: Source, key: String, value: Ref) {
        if value.is_null() && self.set_in_training.contains(&(false, key.clone())) {
            return self.doom(thread, format_args!("it reads the property {key}"));
        }
        self.obtain(thread, id, source, value);
    }

    fn obtain(&mut self, thread: &Thread, id: Id, source: Source, object: Ref) {
        self.sync();
        if !object.is_null() {
            self.reach(id, object);
        }
        self.append(thread, id, Entry::Obtain(source, object));
    }

    /// Records what a native is about to do, or rules the transaction out.
    fn native(&mut self, thread: &Thread, method: P<Method>, arguments: &Arguments) {
        let Some((id, in_library)) = self.current() else { return };
        let effect = if method.native == 0 { Effect::Effect } else { natives::by_id(method.native).effect };
        let is_unsafe = method.holder.name == "jdk/internal/misc/Unsafe";
        match (effect, method.name.bytes()) {
            (Effect::Memory, _) if is_unsafe => self.unsafe_access(thread, method, arguments),
            (Effect::Memory, b"arraycopy") => {
                let length = arguments.bits(4) as u32;
                for (array, start, writes) in
                    [(0, 1, false), (2, 3, true)].map(|(a, s, w)| (arguments.object(a), arguments.bits(s) as u32, w))
                {
                    if !array.is_null()
                        && array.shape().is_array()
                        && start.checked_add(length).is_some_and(|end| end <= array.length())
                    {
                        self.elements(thread, array, start..start + length, writes);
                    }
                }
            }
            (Effect::Memory, name) => {
                let writes = name.starts_with(b"set") || name.starts_with(b"clear");
                let is_call = matches!(name, b"invoke0" | b"newInstance0");
                for (position, object) in arguments.objects().enumerate() {
                    if Class::of(object) != class!("java/lang/Class") && (!is_call || object.shape().is_array()) {
                        self.whole(thread, object, false);
                        if writes && position == 0 {
                            self.whole(thread, object, true);
                        }
                    }
                }
            }
            _ if in_library => {}
            (_, b"currentThread") => self.obtain(thread, id, Source::CurrentThread, thread.object),
            (_, b"availableProcessors") => {
                self.append(thread, id, Entry::Step(Step::Processors(crate::machine::processors() as u32)));
            }
            // An exception may be thrown and caught, but not kept: see `vet`.
            (_, b"fillInStackTrace") => {}
            (_, b"hashCode" | b"identityHashCode" | b"notify" | b"notifyAll" | b"holdsLock") => {
                let is_hash = method.result == Kind::Int;
                let is_safe = |owner| owner == Owner::Transaction(id) || is_hash && owner != Owner::Process;
                if let Some(object) = arguments.objects().find(|&object| !is_safe(self.owner(object))) {
                    self.doom(
                        thread,
                        format_args!("it calls {} on a {} that it did not make", method.name, Class::of(object)),
                    );
                }
            }
            (Effect::Pure, name) if !name.starts_with(b"defineClass") => {
                arguments
                    .objects()
                    .filter(|&text| is_string(text) && name != b"getClass")
                    .for_each(|text| self.whole(thread, text, false));
            }
            _ => self.doom(thread, format_args!("it calls {}.{}", method.holder, method.name)),
        }
    }

    /// Every accessor of `Unsafe` takes pairs of object and offset.
    fn unsafe_access(&mut self, thread: &Thread, method: P<Method>, arguments: &Arguments) {
        let name = method.name.bytes();
        let value = if name.starts_with(b"get") {
            Some(method.result)
        } else {
            descriptor::parameter_kinds(method.descriptor.bytes()).nth(2)
        };
        let size = value.map_or(0, |kind| kind.bytes().into());
        let accesses: &[(usize, u64, bool)] = match name {
            b"setMemory0" => &[(1, arguments.bits(3), true)],
            b"copyMemory0" | b"copySwapMemory0" => &[(1, arguments.bits(5), false), (3, arguments.bits(5), true)],
            _ if name.starts_with(b"get") => &[(1, size, false)],
            _ if name.starts_with(b"put") => &[(1, size, true)],
            _ => &[(1, size, false), (1, size, true)],
        };
        for &(position, size, writes) in accesses {
            match arguments.object(position) {
                Ref::NULL if self.scopes.last() == Some(&Owner::Library) => {}
                Ref::NULL => self.doom(thread, format_args!("it accesses native memory")),
                object => self.bytes(thread, object, arguments.bits(position + 1), size, writes),
            }
        }
    }
}

/// Calls a native with `run`, unless it would have an effect that the current transaction must not.
pub fn observe_native(
    thread: &mut Thread,
    method: P<Method>,
    slots: *const u64,
    run: &dyn Fn(&mut Thread) -> Result<u64>,
) -> Result<u64> {
    with(|recorder| {
        recorder.native(thread, method, &Arguments::of(method, slots));
        recorder.check(thread)
    })?;
    run(thread)
}
