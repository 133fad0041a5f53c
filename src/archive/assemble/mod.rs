//! Assembly: a fresh process repeats what the record names, and writes itself out.

mod code;
mod preload;
mod snapshot;
mod sources;
pub mod stand_ins;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use carafe_aot::{Inputs, Mapping, Record, SectionData};
use carafe_heap::map::{self, Span};

use super::recorder::{self, Owner};
use super::start;
use crate::meta::{Loader, LoaderKind, Space, globals};
use crate::options::{Contents, Exit};
use crate::runtime::{Result, exceptions};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{boot, log};

static ASSEMBLING: AtomicBool = AtomicBool::new(false);

/// Whether this process assembles an archive: it never collects, and has one Java thread.
#[inline(always)]
pub fn is_assembling() -> bool {
    ASSEMBLING.load(Ordering::Relaxed)
}

/// Assembles the archive `output`, or the base archive, from the record in the file `input`.
pub fn assemble(thread: &mut Thread, input: &Path, output: Option<&Path>) -> std::result::Result<(), Exit> {
    let mut record =
        Record::read(input).map_err(|why| Exit::error(format!("Error: cannot use {}: {why}.", input.display())))?;
    if !super::training::is_clean_process() {
        // A class list says nothing of the run that made it, so the command line must.
        let (options, repeated) = (&vm().options, super::training::options_to_repeat());
        if output.is_some()
            && (record.class_path.is_none()
                || options.vm_arguments.iter().any(|it| it.starts_with("-Djava.class.path=")))
        {
            record.class_path = Some(options.class_path().to_owned());
        }
        record.options = if repeated.is_empty() { record.options } else { repeated };
        record.inputs.extend(super::inputs::declared());
        return super::training::assemble_from(&record, output);
    }
    let output = &output.map_or_else(super::base::cache_path, |path| Ok(path.to_owned()))?;
    let mut built = Built::default();
    if start::can_archive_modules() {
        ASSEMBLING.store(true, Ordering::Relaxed);
        crate::interp::observe_calls();
        boot::start(thread)?;
        built = thread.scope(|thread| build(thread, &record)).map_err(|_| {
            exceptions::report(thread);
            Exit::error("Error: the archive could not be assembled.")
        })?;
    }
    let Built { mut sections, report, tuning, class_path_names } = built;
    let sources = if sections.is_empty() { String::new() } else { sources::report() };
    for (name, text) in [("initialisers", &report), ("sources", &sources)] {
        sections.push(SectionData { name, address: 0, bytes: text.as_bytes(), mapping: Mapping::Unmapped });
    }
    let (names, premises) = (class_path_names.iter().map(Vec::as_slice), start::premises_of(tuning));
    let written = start::with_environment(record.class_path.is_some(), |environment| {
        carafe_aot::write(output, &Inputs::capture(environment, names)?, &sections, &premises)
    });
    let size = written.map_err(|error| Exit::error(format!("Error: cannot write {}: {error}", output.display())))?;
    log!(Aot, "Wrote {}: {size} bytes", output.display());
    if carafe_aot::cache::folder().is_some_and(|folder| output.starts_with(folder)) {
        carafe_aot::cache::trim();
    }
    Ok(())
}

#[derive(Default)]
struct Built {
    sections: Vec<SectionData<'static>>,
    report: String,
    tuning: Vec<String>,
    /// The classes that the archive takes from the class path, or takes to be missing there.
    class_path_names: Vec<Vec<u8>>,
}

/// The steps of assembly, in a VM that has booted under the recorder.
fn build(thread: &mut Thread, record: &Record) -> Result<Built> {
    let contents = vm().options.archive.contents;
    preload::begin(thread, record)?;
    stand_ins::create(record);
    let classes = preload::load_classes(thread, record);
    log!(Aot, "Loaded {} classes", classes.iter().flatten().count());
    let methods = preload::find_methods(record, &classes);
    if contents >= Contents::Heap {
        preload::initialize_classes(thread, record, &classes);
        log!(Aot, "Ran the initialisers");
        preload::resolve_operands(thread, methods.iter().map(|&(method, _)| method));
        log!(Aot, "Linked {} methods", methods.len());
        preload::anticipate(thread, &classes);
        log!(Aot, "Prepared what other inputs may need");
    }
    recorder::run_as(thread, Owner::Process, preload::end)?;
    let snapshot = snapshot::take(thread);
    log!(Aot, "Copied {} closed and {} open bytes of heap", snapshot.closed.size(), snapshot.open.size());
    let nothing = Span { start: map::CODE.start, end: map::CODE.start };
    let code = if contents >= Contents::Code { code::compile(&methods, &classes) } else { nothing };
    log!(Aot, "Compiled {} bytes of code", code.size());
    stand_ins::finish(super::index::Index::get().expect("the snapshot has made the index"));
    globals().forget_scratch();

    // A program writes to most pages of these in its own archive, and to few in the base archive.
    let written = if record.class_path.is_some() { Mapping::Copied } else { Mapping::Writable };
    let metadata = |name, space: Space, mapping| (name, space.used(), mapping);
    let sections = [
        metadata("roots", Space::Roots, written),
        metadata("state", Space::State, written),
        metadata("classes", Space::Hot, Mapping::Writable),
        metadata("members", Space::Warm, Mapping::Writable),
        metadata("class files", Space::Cold, Mapping::Writable),
        (start::CODE, code, Mapping::Executable),
        (start::CLOSED, snapshot.closed, Mapping::Writable),
        (start::OPEN, snapshot.open, Mapping::Writable),
    ];
    let sections = sections.map(|(name, span, mapping)| {
        // SAFETY: the span is mapped, and nothing changes it from here on.
        let bytes = unsafe { std::slice::from_raw_parts(span.start as *const u8, span.size()) };
        SectionData { name, address: span.start, bytes, mapping }
    });
    let defined =
        Loader::all().filter(|loader| loader.kind == LoaderKind::Application).flat_map(|loader| loader.classes());
    let from_path = defined
        .filter(|class| class.module.name.is_none() && !class.is_hidden())
        .map(|class| class.name.bytes().to_vec());
    let class_path_names = from_path.chain(snapshot.absent.into_iter().map(String::into_bytes)).collect();
    Ok(Built { sections: sections.into(), report: snapshot.report, tuning: snapshot.tuning, class_path_names })
}
