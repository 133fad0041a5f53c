//! Heap dumps in the HPROF format, which memory analysers read.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use carafe_classfile::Kind;
use carafe_heap::Ref;
use carafe_heap::object::array_base;
use rustc_hash::FxHashSet;

use crate::meta::{Class, Field, FieldFlags, Loader, LoaderKind, P, Sym};
use crate::runtime::{mirrors, objects};
use crate::thread::dump::StackDump;
use crate::thread::{self, Thread, World};
use crate::vm::vm;
use crate::{class, jni, offset};

/// The tags of records.
mod record {
    pub const TEXT: u8 = 0x01;
    pub const CLASS: u8 = 0x02;
    pub const FRAME: u8 = 0x04;
    pub const TRACE: u8 = 0x05;
    pub const SEGMENT: u8 = 0x1c;
    pub const END: u8 = 0x2c;
}

/// The tags of the entries in a segment.
mod entry {
    pub const GLOBAL_ROOT: u8 = 0x01;
    pub const FRAME_ROOT: u8 = 0x03;
    pub const CLASS_ROOT: u8 = 0x05;
    pub const THREAD_ROOT: u8 = 0x08;
    pub const CLASS: u8 = 0x20;
    pub const INSTANCE: u8 = 0x21;
    pub const REFERENCE_ARRAY: u8 = 0x22;
    pub const PRIMITIVE_ARRAY: u8 = 0x23;
}

/// The number of the trace that every object names, as allocation sites are not recorded.
const EMPTY_TRACE: u32 = 1;
const SEGMENT_SIZE: usize = 1 << 20;

/// The content of a record. Numbers are big-endian, and an object's identifier is its address.
#[derive(Default)]
struct Body(Vec<u8>);

impl Body {
    fn put(&mut self, size: usize, value: u64) -> &mut Body {
        self.0.extend_from_slice(&value.to_be_bytes()[8 - size..]);
        self
    }

    fn u1(&mut self, value: u8) -> &mut Body {
        self.put(1, value.into())
    }

    fn u4(&mut self, value: u32) -> &mut Body {
        self.put(4, value.into())
    }

    fn id(&mut self, object: Ref) -> &mut Body {
        self.put(8, object.address() as u64)
    }

    fn value(&mut self, address: usize, kind: Kind) -> &mut Body {
        match objects::read(address, kind) {
            bits if kind == Kind::Reference => self.id(Ref(bits as u32)),
            bits => self.put(size_of_value(kind), bits),
        }
    }
}

fn size_of_value(kind: Kind) -> usize {
    if kind == Kind::Reference { 8 } else { kind.bytes() as usize }
}

fn type_code(kind: Kind) -> u8 {
    use Kind::{Boolean, Byte, Char, Double, Float, Int, Long, Short};
    let primitives = [Boolean, Char, Float, Double, Byte, Short, Int, Long];
    primitives.iter().position(|&other| other == kind).map_or(2, |index| index as u8 + 4)
}

fn fields(class: P<Class>, is_static: bool) -> impl Iterator<Item = P<Field>> + Clone {
    let all: Vec<_> = class.fields.pointers().collect();
    all.into_iter().filter(move |field| field.is_static() == is_static && !field.flags.contains(FieldFlags::INJECTED))
}

/// Every class with a mirror, arrays included.
fn all_classes() -> Vec<P<Class>> {
    let elements = Loader::all().flat_map(|loader| loader.classes()).chain(Kind::PRIMITIVES.map(Class::primitive));
    let classes = elements.flat_map(|class| std::iter::successors(Some(class), |class| class.state.array.load()));
    classes.filter(|class| !class.is_primitive()).collect()
}

struct Writer {
    file: BufWriter<File>,
    texts: FxHashSet<usize>,
    segment: Body,
}

impl Writer {
    fn record(&mut self, tag: u8, body: &Body) -> io::Result<()> {
        self.file.write_all(&Body::default().u1(tag).u4(0).u4(body.0.len() as u32).0)?;
        self.file.write_all(&body.0)
    }

    /// Writes a text unless it has been written, and returns its identifier.
    fn text(&mut self, text: Sym) -> io::Result<u64> {
        let id = text.bytes().as_ptr() as usize;
        if self.texts.insert(id) {
            let mut body = Body::default();
            body.put(8, id as u64).0.extend_from_slice(text.bytes());
            self.record(record::TEXT, &body)?;
        }
        Ok(id as u64)
    }

    fn end_segment(&mut self) -> io::Result<()> {
        let segment = std::mem::take(&mut self.segment);
        if segment.0.is_empty() { Ok(()) } else { self.record(record::SEGMENT, &segment) }
    }

    fn class(&mut self, class: P<Class>) -> io::Result<()> {
        let (mirror, name) = (class.mirror.get(), self.text(class.name)?);
        self.record(record::CLASS, Body::default().u4(class.address()).id(mirror).u4(EMPTY_TRACE).put(8, name))?;
        let mut body = Body::default();
        let (parent, domain) = (class.superclass, mirror.get(offset!("java/lang/Class", "protectionDomain")));
        body.u1(entry::CLASS).id(mirror).u4(EMPTY_TRACE).id(parent.map_or(Ref::NULL, |parent| parent.mirror.get()));
        body.id(class.loader.object.get()).id(Ref::NULL).id(domain).id(Ref::NULL).id(Ref::NULL);
        let size = class.ancestry().flat_map(|class| fields(class, false)).map(|field| size_of_value(field.kind));
        body.u4(size.sum::<usize>() as u32).put(2, 0);
        for is_static in [true, false] {
            body.put(2, fields(class, is_static).count() as u64);
            for field in fields(class, is_static) {
                body.put(8, self.text(field.name)?).u1(type_code(field.kind));
                if is_static {
                    body.value(field.offset as usize, field.kind);
                }
            }
        }
        if class.loader.kind != LoaderKind::Custom {
            body.u1(entry::CLASS_ROOT).id(mirror);
        }
        self.segment.0.append(&mut body.0);
        Ok(())
    }

    fn threads(&mut self, thread: &mut Thread, world: &World) -> io::Result<()> {
        let mut frame_count = 0;
        for (number, target) in (1..).zip(world.threads().filter(|target| !target.object.is_null())) {
            let (frames, mut trace) = (StackDump::of(thread, target, usize::MAX).frames, Body::default());
            trace.u4(EMPTY_TRACE + number).u4(number).u4(frames.len() as u32);
            for frame in frames {
                let (method, class) = (frame.method, frame.method.holder);
                let file = class.source_file();
                let line = if method.is_native() { -3 } else { method.line_at(frame.bci).map_or(-1, i32::from) };
                frame_count += 1;
                trace.put(8, frame_count);
                let mut body = Body::default();
                body.put(8, frame_count).put(8, self.text(method.name)?).put(8, self.text(method.descriptor)?);
                body.put(8, self.text(file.unwrap_or(class.name))?).u4(class.address()).u4(line as u32);
                self.record(record::FRAME, &body)?;
            }
            self.record(record::TRACE, &trace)?;
            self.segment.u1(entry::THREAD_ROOT).id(target.object).u4(number).u4(EMPTY_TRACE + number);
            target.visit_roots(&mut |slots| {
                for &object in slots.iter().filter(|object| !object.is_null()) {
                    self.segment.u1(entry::FRAME_ROOT).id(object).u4(number).u4(u32::MAX);
                }
            });
        }
        Ok(())
    }

    fn object(&mut self, object: Ref) -> io::Result<()> {
        let (class, body) = (Class::of(object), &mut self.segment);
        if let Some(component) = class.component {
            let kind = component.kind;
            // A segment's length has 32 bits, so the longest arrays are cut.
            let length = object.length().min(((u32::MAX as usize - 64 * SEGMENT_SIZE) / size_of_value(kind)) as u32);
            match kind {
                Kind::Reference => {
                    body.u1(entry::REFERENCE_ARRAY).id(object).u4(EMPTY_TRACE).u4(length).id(class.mirror.get())
                }
                _ => body.u1(entry::PRIMITIVE_ARRAY).id(object).u4(EMPTY_TRACE).u4(length).u1(type_code(kind)),
            };
            let (shift, first) = (class.shape.element_shift, object.address());
            for index in 0..length as usize {
                body.value(first + array_base(shift) as usize + (index << shift), kind);
            }
        } else if class != class!("java/lang/Class") || mirrors::class_of(object).is_primitive() {
            let mut values = Body::default();
            for field in class.ancestry().flat_map(|class| fields(class, false)) {
                values.value(object.address() + field.offset as usize, field.kind);
            }
            body.u1(entry::INSTANCE).id(object).u4(EMPTY_TRACE).id(class.mirror.get()).u4(values.0.len() as u32);
            body.0.append(&mut values.0);
        }
        if self.segment.0.len() >= SEGMENT_SIZE { self.end_segment() } else { Ok(()) }
    }

    fn everything(&mut self, thread: &mut Thread, world: &World) -> io::Result<()> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        self.file.write_all(b"JAVA PROFILE 1.0.2\0")?;
        self.file.write_all(&Body::default().u4(8).put(8, now).0)?;
        self.record(record::TRACE, Body::default().u4(EMPTY_TRACE).u4(0).u4(0))?;
        all_classes().into_iter().try_for_each(|class| self.class(class))?;
        self.threads(thread, world)?;
        jni::visit_roots(&mut |slot| {
            // SAFETY: the address is that of a global reference.
            if let object @ Ref(1..) = unsafe { *slot } {
                self.segment.u1(entry::GLOBAL_ROOT).id(object).put(8, slot as u64);
            }
        });
        let mut outcome = self.end_segment();
        super::for_each_object(world, &mut |object| {
            if outcome.is_ok() {
                outcome = self.object(object);
            }
        });
        outcome?;
        self.end_segment()?;
        self.record(record::END, &Body::default())?;
        self.file.flush()
    }
}

/// Writes the reachable objects to a new file, which only its owner may read.
pub fn dump(thread: &mut Thread, path: &Path) -> io::Result<()> {
    let file = BufWriter::new(File::options().write(true).create_new(true).mode(0o600).open(path)?);
    let mut writer = Writer { file, texts: FxHashSet::default(), segment: Body::default() };
    thread::stop_the_world(thread, |thread, world| thread.scope(|thread| writer.everything(thread, world)))
}

/// What `-XX:+HeapDumpOnOutOfMemoryError` does.
pub(super) fn dump_on_error(thread: &mut Thread, cause: &str) {
    let pid = std::process::id().to_string();
    let mut path = PathBuf::from(vm().options.current("HeapDumpPath").replace("%p", &pid));
    if path.as_os_str().is_empty() || path.is_dir() {
        path.push(format!("java_pid{pid}.hprof"));
    }
    let (started, mut out) = (Instant::now(), io::stdout());
    let _ = writeln!(out, "java.lang.OutOfMemoryError: {cause}\nDumping heap to {} ...", path.display());
    let _ = match dump(thread, &path).and_then(|()| path.metadata()) {
        Ok(file) => writeln!(
            out,
            "Heap dump file created [{} bytes in {:.3} secs]",
            file.len(),
            started.elapsed().as_secs_f64()
        ),
        Err(error) => writeln!(out, "Unable to create {}: {error}", path.display()),
    };
}
