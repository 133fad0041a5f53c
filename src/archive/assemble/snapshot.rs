//! Turning the assembly process into what a run from the archive starts as. No Java can run afterwards.

use std::fmt::Write;
use std::sync::atomic::Ordering;

use carafe_classfile::Kind;
use carafe_classfile::bytecode::{self, Instruction};
use carafe_heap::Ref;
use carafe_heap::map::Span;

use crate::archive::image::Image;
use crate::archive::index::Index;
use crate::archive::logs;
use crate::archive::recorder::{self, Cell, Recorder, Status, library};
use crate::class::{self, resolve};
use crate::log;
use crate::meta::{Class, ClassFlags, EntrySlot, Globals, InitState, Loader, Method, P, Root, Space, globals};
use crate::runtime::objects;
use crate::thread::Thread;

pub struct Snapshot {
    pub closed: Span,
    pub open: Span,
    /// For each initialiser: what became of it, its class, and why.
    pub report: String,
    /// The classes that must be missing from the class path.
    pub absent: Vec<String>,
    /// The properties that must not be set at a start.
    pub tuning: Vec<String>,
}

/// Every class, in the order in which it was defined.
pub fn all_classes() -> Vec<P<Class>> {
    let elements = Loader::all()
        .flat_map(|loader| loader.classes())
        .chain(globals().primitives.iter().filter_map(|class| class.load()));
    let mut classes: Vec<_> =
        elements.flat_map(|class| std::iter::successors(Some(class), |class| class.state.array.load())).collect();
    classes.sort_by_key(|class| class.address());
    classes
}

pub fn take(thread: &mut Thread) -> Snapshot {
    let mut recorder = recorder::with(std::mem::take);
    let classes = all_classes();
    recorder.unsettled_links.iter().for_each(|&(class, index)| unlink(class, index));
    let report = report(&recorder);
    let absent = std::mem::take(&mut recorder.absent).into_iter().collect();
    let tuning = std::mem::take(&mut recorder.tuning).into_iter().collect();

    super::stand_ins::forget_names();

    // The library goes first, since what it holds is archived whoever else holds it.
    let mut image = Image::new(&mut recorder, thread);
    let mut roots = library_roots(&mut image, &classes);
    let mut statics = Vec::new();
    for &class in &classes {
        let is_library = library::is_library(&class) && class.is_initialized();
        for field in class.fields.iter().filter(|field| field.is_static()) {
            let cell = Cell { object: Ref::NULL, offset: field.offset, kind: field.kind };
            let bits =
                if is_library { cell.read() } else { image.recorder.statics.get(&cell.offset).copied().unwrap_or(0) };
            let bits = cell.target(bits).map_or(bits, |object| image.add_from(cell, object).0.into());
            statics.push((cell, bits));
        }
    }
    let guarded = |id: &usize, image: &Image| {
        let transaction = &image.recorder.transactions[*id];
        !transaction.is_settled() && image.recorder.group(*id).next().is_some()
    };
    for id in std::mem::take(&mut image.recorder.committed) {
        if guarded(&id, &image) {
            roots.extend(
                logs::write(&mut image, id).into_iter().map(|object| (globals().arena.root(Ref::NULL), object)),
            );
        }
    }
    image.finish();

    let required: Vec<_> =
        image.required.iter().map(|(&id, &must_replay)| (image.recorder.transactions[id].class, must_replay)).collect();
    let index = Index { required: globals().arena.copy(Space::Warm, &required), candidates: Default::default() };
    globals().archive_index.store(globals().arena.put(Space::Warm, index).address(), Ordering::Relaxed);
    let slots = Space::Roots.used();
    (slots.start + Globals::ANCHOR_SIZE..slots.end).step_by(4).for_each(|slot| Root::at(slot as u32).set(Ref::NULL));
    roots.into_iter().for_each(|(root, object)| root.set(object));
    statics.into_iter().for_each(|(cell, bits)| objects::write(cell.offset as usize, cell.kind, bits, false));
    classes.into_iter().for_each(reset);
    globals().polymorphic_methods.iter().for_each(reset_method);
    Snapshot { closed: image.closed, open: image.open, report, tuning, absent }
}

/// Copies what is visible from the start of every run, and gives each root's new content.
fn library_roots(image: &mut Image, classes: &[P<Class>]) -> Vec<(Root, Ref)> {
    let mut roots: Vec<Root> = classes.iter().map(|class| class.mirror).collect();
    for loader in Loader::all() {
        // The class library makes the bootstrap loader's unnamed module in every run.
        let unnamed = loader.unnamed_module.load().filter(|_| loader != Loader::boot());
        roots.extend(loader.modules.iter().chain(unnamed).map(|module| module.object).chain([loader.object]));
    }
    for &class in classes {
        roots.extend(resolve::roots(class));
        roots.extend(class.methods.iter().flat_map(Method::all_links).filter_map(|link| link.appendix));
        if library::is_library(&class) && class.is_initialized() {
            class::must_initialize_first(class).for_each(|parent| image.require(parent, class));
            let references = class.fields.iter().filter(|field| field.is_static() && field.kind == Kind::Reference);
            roots.extend(references.map(|field| Root::at(field.offset)));
        }
    }
    roots.into_iter().map(|root| (root, image.add_shared(root.get()))).collect()
}

/// Forgets the links of one pool entry.
fn unlink(class: P<Class>, index: u16) {
    class.pool.resolved[usize::from(index)].store(0, Ordering::Relaxed);
    for method in class.methods.iter() {
        let is_other = |bci: u16| {
            let instruction = method.code().and_then(|code| bytecode::decode(code.bytes, bci.into()).ok());
            instruction.is_none_or(|(instruction, _)| instruction != Instruction::InvokeDynamic(index))
        };
        let kept: Vec<_> = method.all_links().filter(|link| is_other(link.bci)).collect();
        method.links.store(kept.into_iter().fold(None, |next, link| {
            // SAFETY: nothing else runs.
            unsafe { (*link.as_ptr()).next = next };
            Some(link)
        }));
    }
}

fn reset(class: P<Class>) {
    if class.init_state() == InitState::Initializing {
        class.set_init_state(InitState::Linked);
    }
    // SAFETY: nothing else runs.
    unsafe { (*class.as_ptr()).flags |= ClassFlags::ARCHIVED };
    class.methods.pointers().for_each(reset_method);
}

fn reset_method(method: P<Method>) {
    let overridden = method.slot.overridden.load(Ordering::Relaxed).into();
    // SAFETY: nothing else runs.
    unsafe { method.slot.as_ptr().write(EntrySlot { overridden, ..EntrySlot::new(method) }) };
}

fn report(recorder: &Recorder) -> String {
    let mut ids: Vec<_> = recorder.by_class.values().copied().collect();
    ids.sort_unstable();
    let (mut text, mut counts) = (String::new(), [0; 3]);
    for id in ids {
        let (class, root) = (recorder.transactions[id].class, &recorder.transactions[recorder.root(id)]);
        let (outcome, detail) = match &root.status {
            Status::Live(reason) if root.class == class => (2, reason.clone()),
            Status::Live(_) => (2, format!("it is in a cycle with {}", root.class)),
            _ if root.is_settled() => (0, String::new()),
            _ if root.class == class => (
                1,
                format!(
                    "{} steps, of which the first is {}",
                    root.log.len() + root.patches.len(),
                    recorder.describe(root)
                ),
            ),
            _ => (1, format!("it is in a cycle with {}", root.class)),
        };
        counts[outcome] += 1;
        let line = format!(
            "{} {class}{}{detail}",
            ["settled", "guarded", "live"][outcome],
            if detail.is_empty() { "" } else { ": " }
        );
        log!(Aot at Debug, "{line}");
        let _ = writeln!(text, "{line}");
    }
    log!(Aot, "Initialisers: {} settled, {} guarded, {} live", counts[0], counts[1], counts[2]);
    text
}
