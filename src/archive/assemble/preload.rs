//! Repeating what the training run loaded, initialised and linked. Whatever fails is left for run time.

use carafe_aot::Record;
use carafe_aot::record;
use carafe_classfile::bytecode::{self, Instruction};
use carafe_heap::Ref;

use crate::archive::recorder::{self, Owner, outside_transaction, reference_offsets};
use crate::class::resolve;
use crate::meta::{Class, InitState, Loader, LoaderKind, Method, P};
use crate::runtime::{Local, Result, call, call_static, objects};
use crate::thread::Thread;
use crate::{args, class, field, invoke, log, method, offset};

fn attempt<T>(thread: &mut Thread, work: impl FnOnce(&mut Thread) -> Result<T>) -> Option<T> {
    thread.scope(|thread| work(thread).inspect_err(|_| _ = thread.catch()).ok())
}

fn static_object(field: P<crate::meta::Field>) -> Ref {
    Ref(objects::read_field(Ref::NULL, &field) as u32)
}

/// Hands the boot layer to the class library's own holder, and makes it and the built-in loaders the library's.
pub fn begin(thread: &mut Thread, record: &Record) -> Result {
    let layer = static_object(field!("java/lang/System", "bootLayer"));
    let (holder, object) = (
        method!(thread, "jdk/internal/module/ArchivedBootLayer", "archive", "(Ljava/lang/ModuleLayer;)V")?,
        thread.local(layer),
    );
    recorder::run_as(thread, Owner::Library, |thread| call_static(thread, holder, args![object]))?;
    // A start looks these up, and must find them in the archive.
    method!(thread, "jdk/internal/misc/VM", "getSavedProperty", "(Ljava/lang/String;)Ljava/lang/String;")?;
    method!(thread, "java/lang/System", "getProperty", "(Ljava/lang/String;)Ljava/lang/String;")?;
    recorder::allow_abandoning(thread)?;
    recorder::with(|recorder| {
        let variables = record.variables.iter().map(|name| (true, name.clone()));
        recorder.set_in_training = variables.chain(record.properties.iter().map(|key| (false, key.clone()))).collect();
        recorder.inputs = record.inputs.clone();
        // The rest of a loader is emptied at the end.
        let kept = [offset!("java/lang/ClassLoader", "parent"), offset!("java/lang/ClassLoader", "unnamedModule")];
        let mut pending = vec![layer];
        while let Some(object) = pending.pop() {
            if !object.is_null() && recorder.owner(object) == Owner::Process && recorder.share(object) {
                let is_loader = Class::of(object).is_subtype_of(class!("java/lang/ClassLoader"));
                let offsets = reference_offsets(object).filter(|offset| !is_loader || kept.contains(offset));
                pending.extend(offsets.map(|offset| object.get::<Ref>(offset)));
            }
        }
    });
    Ok(())
}

/// Each class of the record that a built-in loader or a stand-in gives, linked if it can be.
pub fn load_classes(thread: &mut Thread, record: &Record) -> Vec<Option<P<Class>>> {
    let built_in = |kind| Loader::all().find(|loader| loader.kind == kind);
    let load = |entry: &record::Class| {
        let loader = match entry.loader {
            _ if entry.name.is_empty() => None,
            record::Loader::Boot => built_in(LoaderKind::Boot),
            record::Loader::Platform => built_in(LoaderKind::Platform),
            record::Loader::Application | record::Loader::BuiltIn => built_in(LoaderKind::Application),
            record::Loader::Custom { number } => super::stand_ins::numbered(number),
        }?;
        let class = attempt(thread, |thread| class::load(thread, loader, &entry.name));
        match class {
            Some(class) => {
                _ = attempt(thread, |thread| outside_transaction(thread, |thread| class::link(thread, class)))
            }
            None => log!(Aot at Debug, "Left out {}, which cannot be loaded", String::from_utf8_lossy(&entry.name)),
        }
        // A profile is only good for the bytes that it was taken from.
        class.filter(|class| entry.hash == 0 || entry.hash == carafe_aot::content_hash(&class.file))
    };
    record.classes.iter().map(load).collect()
}

/// The methods that ran in training, each with its profile.
pub fn find_methods<'a>(record: &'a Record, classes: &[Option<P<Class>>]) -> Vec<(P<Method>, &'a [u8])> {
    let find = |entry: &'a record::Method| {
        let method = classes[entry.class as usize]?.declared_method(&entry.name, &entry.descriptor)?;
        (method.code_attribute.is_some() && method.holder.init_state() > InitState::Loaded)
            .then_some((method, &entry.profile[..]))
    };
    record.methods.iter().filter_map(find).collect()
}

pub fn initialize_classes(thread: &mut Thread, record: &Record, classes: &[Option<P<Class>>]) {
    recorder::with(|recorder| {
        recorder.failed.extend(record.failed.iter().filter_map(|&class| classes[class as usize]))
    });
    for class in record.initialized.iter().filter_map(|&class| classes[class as usize]) {
        attempt(thread, |thread| class::initialize(thread, class));
    }
}

/// Resolves every operand of `methods`, on the paths that training didn't take too, and then those of the classes that
/// the library has spun for them.
pub fn resolve_operands(thread: &mut Thread, methods: impl Iterator<Item = P<Method>>) {
    // A settled class's initialiser never runs again.
    let may_run = |method: &P<Method>| Some(*method) != method.holder.initializer || !method.holder.is_initialized();
    methods.filter(may_run).for_each(|method| resolve_method(thread, method));
    let spun: Vec<_> = Loader::all().flat_map(|loader| loader.classes()).filter(|&class| is_spun(class)).collect();
    let methods = spun.into_iter().flat_map(|class| class.methods.pointers());
    methods
        .filter(|method| method.runs_bytecode() && may_run(method))
        .for_each(|method| resolve_method(thread, method));
}

/// Goes a step beyond the training run, since the next has other input: loads, links and initialises what the rest of the
/// application's methods name. None of it shows unless a run uses it.
pub fn anticipate(thread: &mut Thread, recorded: &[Option<P<Class>>]) {
    let is_applications =
        |class: &P<Class>| class.loader.kind == LoaderKind::Application && class.init_state() > InitState::Loaded;
    let methods = recorded.iter().flatten().copied().filter(is_applications).flat_map(|class| class.methods.pointers());
    resolve_operands(thread, methods.filter(|method| method.runs_bytecode()));
    let mut classes: Vec<_> = Loader::all()
        .filter(|loader| loader.kind == LoaderKind::Application)
        .flat_map(|loader| loader.classes())
        .collect();
    classes.sort_by_key(|class| class.address());
    for class in classes.into_iter().chain(super::stand_ins::classes()) {
        attempt(thread, |thread| class::initialize(thread, class));
    }
}

/// Whether the library generated `class`, so that no record can name it.
pub fn is_spun(class: P<Class>) -> bool {
    !class.flags.contains(crate::meta::ClassFlags::FROM_PATH) && class.init_state() > InitState::Loaded
}

fn resolve_method(thread: &mut Thread, method: P<Method>) {
    use Instruction::*;
    let holder = method.holder;
    for (bci, instruction) in bytecode::instructions(method.code().expect("the method has bytecode").bytes).flatten() {
        attempt(thread, |thread| match instruction {
            Ldc(index) | Ldc2(index) if holder.pool.bits(index).is_none() => {
                resolve::constant(thread, holder, index).map(drop)
            }
            GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index) => {
                resolve::field(thread, holder, index).map(drop)
            }
            Invoke(kind, index) => resolve::call(thread, holder, kind, index).map(drop),
            InvokeDynamic(index) => invoke::link_call_site(thread, method, bci as u16, index).map(drop),
            New(index) | NewMultiArray(index, _) | CheckCast(index) | InstanceOf(index) => {
                resolve::class(thread, holder, index).map(drop)
            }
            NewReferenceArray(index) => {
                resolve::class(&mut *thread, holder, index).and_then(|class| class::array_of(thread, class)).map(drop)
            }
            NewArray(kind) => class::array_of(thread, Class::primitive(kind)).map(drop),
            _ => Ok(()),
        });
    }
    let handlers = method.code().into_iter().flat_map(|code| code.handlers()).filter(|handler| handler.catch_type != 0);
    handlers.for_each(|handler| _ = attempt(thread, |thread| resolve::class(thread, holder, handler.catch_type)));
}

/// Settles the classes that have nothing to initialise, and empties the built-in loaders of what belongs to this process.
pub fn end(thread: &mut Thread) -> Result {
    fn is_trivial(class: P<Class>) -> bool {
        class.is_initialized() || class.initializer.is_none() && class::must_initialize_first(class).all(is_trivial)
    }
    let classes: Vec<_> = Loader::all().flat_map(|loader| loader.classes()).collect();
    for class in classes.into_iter().filter(|&class| is_trivial(class)) {
        attempt(thread, |thread| class::initialize(thread, class));
    }
    let loaders = ["BOOT_LOADER", "PLATFORM_LOADER", "APP_LOADER"];
    for field in class!("jdk/internal/loader/ClassLoaders")
        .fields
        .pointers()
        .filter(|field| loaders.iter().any(|&name| field.name == name))
    {
        let loader: Local = thread.local(static_object(field));
        for reset in loader.class().ancestry().filter_map(|class| class.declared_method(b"resetArchivedStates", b"()V"))
        {
            call(thread, reset, args![loader])?;
        }
    }
    Ok(())
}
