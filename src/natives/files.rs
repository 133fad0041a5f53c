//! The natives of `java.io` that nearly every program calls. The JDK's libraries keep the rest, and the rare cases of these.

use std::ffi::{CString, OsStr};
use std::fs::Metadata;
use std::io::Error;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use carafe_heap::Ref;
use smallvec::SmallVec;

use super::Native;
use super::system::nothing;
use crate::runtime::locale;
use crate::runtime::{Local, Result, Value, objects};
use crate::thread::Thread;
use crate::{jni, natives, offset, throw};

pub const NATIVES: &[Native] = natives! {
    "java/io/FileDescriptor" {
        Pure "initIDs" => nothing,
        // Only Windows has handles.
        Pure "getHandle" => |_: &mut Thread| -1_i64,
        Effect "getAppend" => is_appending,
        Effect "close0" => close,
    }
    "java/io/FileInputStream" {
        Pure "initIDs" => nothing,
        Effect "open0" => |thread: &mut Thread, this: Local, path: Local| {
            open(thread, this, offset!("java/io/FileInputStream", "fd"), path, libc::O_RDONLY)
        },
        Effect "available0" => |thread: &mut Thread, this: Ref| available(thread, this.get(offset!("java/io/FileInputStream", "fd"))),
        Effect "read0" => read_byte,
        Effect "readBytes" => |thread: &mut Thread, this: Ref, bytes: Local, start: i32, count: i32| {
            read(thread, this.get(offset!("java/io/FileInputStream", "fd")), bytes, start, count)
        },
    }
    "java/io/FileOutputStream" {
        Pure "initIDs" => nothing,
        Effect "open0" => |thread: &mut Thread, this: Local, path: Local, append: bool| {
            let flags = libc::O_WRONLY | libc::O_CREAT | if append { libc::O_APPEND } else { libc::O_TRUNC };
            open(thread, this, offset!("java/io/FileOutputStream", "fd"), path, flags)
        },
        Effect "writeBytes" => write,
    }
    "java/io/RandomAccessFile" {
        Pure "initIDs" => nothing,
        Effect "open0" => |thread: &mut Thread, this: Local, path: Local, mode: i32| match mode {
            READ_ONLY => open(thread, this, offset!("java/io/RandomAccessFile", "fd"), path, libc::O_RDONLY),
            _ => jni::delegate(thread).map(drop),
        },
        Effect "readBytes0" => |thread: &mut Thread, this: Ref, bytes: Local, start: i32, count: i32| {
            read(thread, this.get(offset!("java/io/RandomAccessFile", "fd")), bytes, start, count)
        },
        Effect "seek0" => seek,
        Effect "length0" => |thread: &mut Thread, this: Ref| length(thread, this.get(offset!("java/io/RandomAccessFile", "fd"))),
    }
    "java/io/UnixFileSystem" {
        Pure "initIDs" => nothing,
        Effect "canonicalize0" => canonicalize,
        Effect "getBooleanAttributes0" => |thread: &mut Thread, _: Ref, file: Local| {
            let bits = |file: Metadata| 1 | i32::from(file.is_file()) << 1 | i32::from(file.is_dir()) << 2;
            Ok(metadata(thread, file)?.map_or(0, bits))
        },
        Effect "checkAccess0" => check_access,
        Effect "getLength0" => |thread: &mut Thread, _: Ref, file: Local| Ok(metadata(thread, file)?.map_or(0, |file| file.len())),
        Effect "getLastModifiedTime0" => |thread: &mut Thread, _: Ref, file: Local| {
            Ok(metadata(thread, file)?.map_or(0, |file| file.mtime() * 1000 + file.mtime_nsec() / 1_000_000))
        },
    }
};

/// `RandomAccessFile.O_RDONLY`.
const READ_ONLY: i32 = 1;
/// A transfer up to this size needs no memory but the stack.
const BUFFER: usize = 8192;

/// Makes a system call outside the VM, again if a signal interrupts it.
pub(super) fn system_call(thread: &mut Thread, mut call: impl FnMut() -> isize) -> std::io::Result<usize> {
    thread.blocking(|| {
        loop {
            match usize::try_from(call()).map_err(|_| Error::last_os_error()) {
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    })
}

pub(super) fn io_exception<T>(thread: &mut Thread, error: Error) -> Result<T> {
    let text = error.to_string();
    throw!(thread, "java/io/IOException", "{}", text.split(" (os error").next().unwrap_or_default())
}

pub(super) fn number(descriptor: Ref) -> i32 {
    if descriptor.is_null() { -1 } else { descriptor.get(offset!("java/io/FileDescriptor", "fd")) }
}

fn status(number: i32) -> Option<libc::stat> {
    // SAFETY: zeros are a valid `stat`, and the call writes nothing else.
    unsafe {
        let mut status = std::mem::zeroed();
        (libc::fstat(number, &mut status) == 0).then_some(status)
    }
}

fn is_appending(_: &mut Thread, number: i32) -> bool {
    // SAFETY: the call only reads flags.
    let flags = unsafe { libc::fcntl(number, libc::F_GETFL) };
    flags != -1 && flags & libc::O_APPEND != 0
}

fn open(thread: &mut Thread, stream: Local, field: u32, path: Local, flags: i32) -> Result {
    let path = path.non_null().and_then(|path| locale::encode_plain(path.get()));
    // SAFETY: the path is a C string.
    let opened =
        path.and_then(|path| system_call(thread, || unsafe { libc::open(path.as_ptr(), flags, 0o666) } as isize).ok());
    let Some(number) = opened.map(|number| number as i32) else { return jni::delegate(thread).map(drop) };
    if status(number).is_none_or(|status| status.st_mode & libc::S_IFMT == libc::S_IFDIR) {
        // SAFETY: the descriptor is ours.
        unsafe { libc::close(number) };
        return jni::delegate(thread).map(drop);
    }
    let descriptor: Ref = stream.read(field);
    descriptor.set(offset!("java/io/FileDescriptor", "fd"), number);
    descriptor.set(offset!("java/io/FileDescriptor", "append"), flags & libc::O_APPEND != 0);
    Ok(())
}

fn close(thread: &mut Thread, descriptor: Ref) -> Result {
    let number = number(descriptor);
    if number <= libc::STDERR_FILENO {
        return jni::delegate(thread).map(drop);
    }
    descriptor.set(offset!("java/io/FileDescriptor", "fd"), -1);
    // SAFETY: the object owned the descriptor, and has given it up.
    match thread.blocking(|| (unsafe { libc::close(number) } != 0).then(Error::last_os_error)) {
        Some(error) if error.kind() != std::io::ErrorKind::Interrupted => io_exception(thread, error),
        _ => Ok(()),
    }
}

/// The part of `bytes` to transfer, if it is a proper one and not empty.
fn range(bytes: Local, start: i32, count: i32) -> Option<std::ops::Range<usize>> {
    let end = usize::try_from(start).ok()? + usize::try_from(count).ok()?;
    (count > 0 && end <= bytes.non_null()?.get().length() as usize).then_some(start as usize..end)
}

fn read(thread: &mut Thread, descriptor: Ref, bytes: Local, start: i32, count: i32) -> Result<i32> {
    let (number @ 0.., Some(range)) = (number(descriptor), range(bytes, start, count)) else {
        return jni::delegate(thread).map(Value::int);
    };
    let mut buffer = SmallVec::<u8, BUFFER>::with_capacity(range.len());
    // SAFETY: the buffer has room for that many bytes.
    match system_call(thread, || unsafe { libc::read(number, buffer.as_mut_ptr().cast(), range.len()) }) {
        Ok(0) => Ok(-1),
        Ok(size) => {
            // SAFETY: the call filled that many.
            unsafe { buffer.set_len(size) };
            objects::elements(bytes.get())[range][..size].copy_from_slice(&buffer);
            Ok(size as i32)
        }
        Err(error) => io_exception(thread, error),
    }
}

fn write(thread: &mut Thread, stream: Local, bytes: Local, start: i32, count: i32) -> Result {
    let Some(range) = range(bytes, start, count) else { return jni::delegate(thread).map(drop) };
    let mut buffer = SmallVec::<u8, BUFFER>::new();
    buffer.extend_from_slice_copy(&objects::elements(bytes.get())[range]);
    let mut rest = &buffer[..];
    while !rest.is_empty() {
        let number @ 0.. = number(stream.read(offset!("java/io/FileOutputStream", "fd"))) else {
            throw!(thread, "java/io/IOException", "Stream Closed");
        };
        // SAFETY: the call only reads the slice.
        match system_call(thread, || unsafe { libc::write(number, rest.as_ptr().cast(), rest.len()) }) {
            Ok(size) => rest = &rest[size..],
            Err(error) => return io_exception(thread, error),
        }
    }
    Ok(())
}

fn seek(thread: &mut Thread, file: Ref, position: i64) -> Result {
    let number = number(file.get(offset!("java/io/RandomAccessFile", "fd")));
    // SAFETY: the call touches no memory.
    if unsafe { libc::lseek(number, position, libc::SEEK_SET) } < 0 { jni::delegate(thread).map(drop) } else { Ok(()) }
}

fn regular_size(descriptor: Ref) -> Option<i64> {
    status(number(descriptor))
        .filter(|status| status.st_mode & libc::S_IFMT == libc::S_IFREG)
        .map(|status| status.st_size)
}

pub(super) fn length(thread: &mut Thread, descriptor: Ref) -> Result<i64> {
    regular_size(descriptor).map_or_else(|| jni::delegate(thread).map(Value::long), Ok)
}

pub(super) fn available(thread: &mut Thread, descriptor: Ref) -> Result<i32> {
    // SAFETY: the call touches no memory.
    let position = unsafe { libc::lseek(number(descriptor), 0, libc::SEEK_CUR) };
    match regular_size(descriptor) {
        Some(size) if (0..=size).contains(&position) => Ok((size - position).min(i32::MAX.into()) as i32),
        _ => jni::delegate(thread).map(Value::int),
    }
}

fn read_byte(thread: &mut Thread, stream: Ref) -> Result<i32> {
    let number @ 0.. = number(stream.get(offset!("java/io/FileInputStream", "fd"))) else {
        return jni::delegate(thread).map(Value::int);
    };
    let mut byte = 0_u8;
    // SAFETY: the call writes only the byte.
    match system_call(thread, || unsafe { libc::read(number, (&raw mut byte).cast(), 1) }) {
        Ok(size) => Ok(if size == 0 { -1 } else { byte.into() }),
        Err(error) => io_exception(thread, error),
    }
}

fn as_path(path: &CString) -> &Path {
    OsStr::from_bytes(path.as_bytes()).as_ref()
}

fn path_of(thread: &mut Thread, file: Local) -> Result<CString> {
    let path = thread.load(file, offset!("java/io/File", "path"));
    locale::encode(thread, path)
}

/// The library's bits for reading, writing and executing are the system's.
fn check_access(thread: &mut Thread, _: Ref, file: Local, mode: i32) -> Result<bool> {
    let path = path_of(thread, file)?;
    // SAFETY: the path is a C string.
    Ok(system_call(thread, || unsafe { libc::access(path.as_ptr(), mode) } as isize).is_ok())
}

fn metadata(thread: &mut Thread, file: Local) -> Result<Option<Metadata>> {
    let path = path_of(thread, file)?;
    Ok(thread.blocking(|| as_path(&path).metadata().ok()))
}

fn canonicalize(thread: &mut Thread, _: Ref, path: Local) -> Result<Local> {
    let path = path.non_null().and_then(|path| locale::encode_plain(path.get()));
    match path.and_then(|path| thread.blocking(|| as_path(&path).canonicalize().ok())) {
        Some(real) => locale::decode(thread, real.as_os_str().as_bytes()),
        None => Ok(jni::delegate(thread)?.object()),
    }
}
