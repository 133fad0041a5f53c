//! Serving a transaction the declared inputs, from the record.
//!
//! No file is opened. A stream on a declared file is a `FileInputStream` that was never constructed, whose calls go to a
//! `ByteArrayInputStream` of the transaction's own.

use std::path::{Component, Path};

use carafe_aot::record::InputKind;
use carafe_classfile::Kind;
use carafe_heap::Ref;

use super::{Entry, Id, Recorder, with};
use crate::archive::index::Step;
use crate::archive::inputs;
use crate::meta::{Class, Method, P, Space, Sym, globals};
use crate::runtime::{Result, Value, call_virtual, construct, objects, strings};
use crate::thread::Thread;
use crate::{args, class, method};

impl Recorder {
    /// The content of an input, if it is declared. The transaction then depends on it.
    fn declared(&mut self, thread: &Thread, id: Id, kind: InputKind, name: &str) -> Option<Vec<u8>> {
        fn parts(name: &str) -> impl Iterator<Item = Component<'_>> {
            Path::new(name).components().filter(|&part| part != Component::CurDir)
        }
        let matches = |own: &str| if kind == InputKind::File { parts(own).eq(parts(name)) } else { own == name };
        // Other names and values depend on the locale's encoding.
        let mut inputs = self.inputs.iter().filter(|input| input.kind == kind && name.is_ascii());
        let content = inputs.find(|input| str::from_utf8(&input.name).is_ok_and(matches))?.content.clone();
        (kind == InputKind::File || content.is_ascii()).then_some(())?;
        let name = Sym::new(&globals().arena, Space::Cold, name.as_bytes());
        self.append(thread, id, Entry::Step(Step::Input(kind, name, inputs::digest(&content))));
        Some(content)
    }
}

/// The value of the property or variable that the string `key` names, if it is declared.
pub(super) fn text(thread: &mut Thread, id: Id, kind: InputKind, key: Ref) -> Result<Option<u64>> {
    let content = with(|recorder| {
        recorder.whole(thread, key, false);
        recorder.declared(thread, id, kind, &strings::to_text(key))
    });
    content
        .map(|content| strings::new(thread, &String::from_utf8_lossy(&content)).map(|text| text.get().0.into()))
        .transpose()
}

/// Carries out a method that opens, reads or tests a file, if the file is declared.
pub(super) fn file_call(
    thread: &mut Thread,
    id: Id,
    method: P<Method>,
    arguments: &[(Kind, u64)],
) -> Result<Option<u64>> {
    let object = |position: usize| Ref(arguments[position].1 as u32);
    if !method.is_static() && !method.is_constructor() && method.holder.name == "java/io/FileInputStream" {
        return forward(thread, method, arguments);
    }
    let file = object(method.is_constructor().into());
    let is_plain = |class: P<Class>| {
        super::is_jdk(class) && ["java/io/File", "sun/nio/fs/UnixPath"].iter().any(|&it| class.name == it)
    };
    let has_options =
        method.is_static() && arguments.len() > 1 && object(1).non_null().is_none_or(|it| it.length() > 0);
    let is_subclass = method.is_constructor() && Class::of(object(0)) != method.holder;
    if with(|recorder| recorder.inputs.is_empty())
        || file.is_null()
        || !is_plain(Class::of(file))
        || has_options
        || is_subclass
    {
        return Ok(None);
    }
    let (to_string, file) =
        (method!(thread, "java/lang/Object", "toString", "()Ljava/lang/String;")?, thread.local(file));
    let name = strings::to_text(call_virtual(thread, to_string, args![file])?.object().get());
    let Some(content) = with(|recorder| recorder.declared(thread, id, InputKind::File, &name)) else { return Ok(None) };
    if method.result == Kind::Boolean {
        return Ok(Some(1));
    }
    let bytes = objects::new_primitive_array(thread, Kind::Byte, &content)?;
    if method.name == "readAllBytes" {
        return Ok(Some(bytes.get().0.into()));
    }
    let constructor = method!(thread, "java/io/ByteArrayInputStream", "<init>", "([B)V")?;
    let (delegate, class) =
        (construct(thread, constructor, args![bytes])?.get(), class!(thread, "java/io/FileInputStream")?);
    let stream = if method.is_constructor() { object(0) } else { objects::allocate_instance(thread, class)? };
    with(|recorder| recorder.streams.insert(stream, Some(delegate)));
    Ok(Some(stream.0.into()))
}

fn forward(thread: &mut Thread, method: P<Method>, arguments: &[(Kind, u64)]) -> Result<Option<u64>> {
    let stream = Ref(arguments[0].1 as u32);
    let Some(delegate) = with(|recorder| recorder.streams.get(&stream).copied()) else { return Ok(None) };
    if method.name == "close" {
        with(|recorder| recorder.streams.insert(stream, None));
        return Ok(Some(0));
    }
    let is_alike =
        method.name.bytes().starts_with(b"read") || method.name == "available" || method.name == "transferTo";
    let same = class!("java/io/InputStream").declared_method(method.name.bytes(), method.descriptor.bytes());
    // A byte array gives -1 at its end even when no bytes are asked for.
    let is_empty_read = method.name == "read" && arguments.get(3).is_some_and(|count| count.1 as u32 == 0);
    let (Some(delegate), Some(same), true) = (delegate, same, is_alike && !is_empty_read) else {
        return Err(with(|recorder| {
            recorder.doom(thread, format_args!("it calls {method} on a declared file"));
            recorder.abandon(thread)
        }));
    };
    let bits = std::iter::once((Kind::Reference, delegate.0.into())).chain(arguments[1..].iter().copied());
    let values: Vec<Value> = bits.map(|(kind, bits)| Value::from_bits(thread, kind, bits)).collect();
    call_virtual(thread, same, &values).map(|result| Some(result.bits()))
}
