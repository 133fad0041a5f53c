//! The natives of files that nearly every program calls. The JDK's libraries keep the rest, and the rare cases of these.

use std::ffi::{CStr, CString, OsStr};
use std::fs::Metadata;
use std::io::Error;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use carafe_classfile::Kind;
use carafe_heap::Ref;
use smallvec::SmallVec;

use super::Native;
use super::system::nothing;
use crate::launcher::locale;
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
        Effect "length0" => length,
    }
    "java/io/UnixFileSystem" {
        Pure "initIDs" => nothing,
        Effect "canonicalize0" => canonicalize,
        Effect "getBooleanAttributes0" => |thread: &mut Thread, _: Ref, file: Local| {
            let bits = |file: Metadata| 1 | i32::from(file.is_file()) << 1 | i32::from(file.is_dir()) << 2;
            Ok(metadata(thread, file)?.map_or(0, bits))
        },
        Effect "getLength0" => |thread: &mut Thread, _: Ref, file: Local| Ok(metadata(thread, file)?.map_or(0, |file| file.len())),
        Effect "getLastModifiedTime0" => |thread: &mut Thread, _: Ref, file: Local| {
            Ok(metadata(thread, file)?.map_or(0, |file| file.mtime() * 1000 + file.mtime_nsec() / 1_000_000))
        },
    }
    "sun/nio/fs/UnixNativeDispatcher" {
        Pure "init" => capabilities,
        Effect "getcwd" => working_folder,
        Effect "stat0" => stat,
    }
};

/// `RandomAccessFile.O_RDONLY`.
const READ_ONLY: i32 = 1;
/// A transfer up to this size needs no memory but the stack.
const BUFFER: usize = 8192;

/// Makes a system call outside the VM, again if a signal interrupts it.
fn system_call(thread: &mut Thread, mut call: impl FnMut() -> isize) -> std::io::Result<usize> {
    thread.blocking(|| {
        loop {
            match usize::try_from(call()).map_err(|_| Error::last_os_error()) {
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    })
}

fn io_exception<T>(thread: &mut Thread, error: Error) -> Result<T> {
    let text = error.to_string();
    throw!(thread, "java/io/IOException", "{}", text.split(" (os error").next().unwrap_or_default())
}

fn number(descriptor: Ref) -> i32 {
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
    let mut buffer = SmallVec::<[u8; BUFFER]>::with_capacity(range.len());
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
    let mut buffer = SmallVec::<[u8; BUFFER]>::new();
    buffer.extend_from_slice(&objects::elements(bytes.get())[range]);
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

fn length(thread: &mut Thread, file: Ref) -> Result<i64> {
    match status(number(file.get(offset!("java/io/RandomAccessFile", "fd")))) {
        Some(status) if status.st_mode & libc::S_IFMT == libc::S_IFREG => Ok(status.st_size),
        _ => jni::delegate(thread).map(Value::long),
    }
}

fn as_path(path: &CString) -> &Path {
    OsStr::from_bytes(path.as_bytes()).as_ref()
}

fn metadata(thread: &mut Thread, file: Local) -> Result<Option<Metadata>> {
    let path = thread.load(file, offset!("java/io/File", "path"));
    let path = locale::encode(thread, path)?;
    Ok(thread.blocking(|| as_path(&path).metadata().ok()))
}

fn canonicalize(thread: &mut Thread, _: Ref, path: Local) -> Result<Local> {
    let path = path.non_null().and_then(|path| locale::encode_plain(path.get()));
    match path.and_then(|path| thread.blocking(|| as_path(&path).canonicalize().ok())) {
        Some(real) => locale::decode(thread, real.as_os_str().as_bytes()),
        None => Ok(jni::delegate(thread)?.object()),
    }
}

/// Any C library that can run carafe has `openat`, extended attributes and `statx`.
fn capabilities(_: &mut Thread) -> i32 {
    let flags = [
        offset!("sun/nio/fs/UnixNativeDispatcher", "SUPPORTS_OPENAT"),
        offset!("sun/nio/fs/UnixNativeDispatcher", "SUPPORTS_XATTR"),
        offset!("sun/nio/fs/UnixNativeDispatcher", "SUPPORTS_BIRTHTIME"),
    ];
    flags.into_iter().fold(0, |all, address| all | Ref::NULL.get::<i32>(address))
}

fn working_folder(thread: &mut Thread) -> Result<Local> {
    match std::env::current_dir() {
        Ok(folder) => objects::new_primitive_array(thread, Kind::Byte, folder.as_os_str().as_bytes()),
        Err(_) => Ok(jni::delegate(thread)?.object()),
    }
}

/// Fills in `attributes`, or gives the error's number.
fn stat(thread: &mut Thread, path: usize, attributes: Local) -> i32 {
    // SAFETY: the library passes a C string, and zeros are a valid `statx`.
    let (path, mut status) = unsafe { (CStr::from_ptr(path as _), std::mem::zeroed::<libc::statx>()) };
    let wanted = libc::STATX_BASIC_STATS | libc::STATX_BTIME;
    // SAFETY: the call writes only `status`.
    let call = || unsafe { libc::statx(libc::AT_FDCWD, path.as_ptr(), 0, wanted, &mut status) } as isize;
    if let Err(error) = system_call(thread, call) {
        return error.raw_os_error().unwrap_or(libc::EIO);
    }
    macro_rules! set {
        ($($name:literal = $value:expr,)+) => { $(attributes.write(offset!("sun/nio/fs/UnixFileAttributes", $name), $value);)+ };
    }
    set! {
        "st_mode" = u32::from(status.stx_mode),
        "st_ino" = status.stx_ino,
        "st_dev" = libc::makedev(status.stx_dev_major, status.stx_dev_minor),
        "st_rdev" = libc::makedev(status.stx_rdev_major, status.stx_rdev_minor),
        "st_nlink" = status.stx_nlink,
        "st_uid" = status.stx_uid,
        "st_gid" = status.stx_gid,
        "st_size" = status.stx_size,
        "st_atime_sec" = status.stx_atime.tv_sec,
        "st_atime_nsec" = i64::from(status.stx_atime.tv_nsec),
        "st_mtime_sec" = status.stx_mtime.tv_sec,
        "st_mtime_nsec" = i64::from(status.stx_mtime.tv_nsec),
        "st_ctime_sec" = status.stx_ctime.tv_sec,
        "st_ctime_nsec" = i64::from(status.stx_ctime.tv_nsec),
        "st_birthtime_sec" = status.stx_btime.tv_sec,
        "st_birthtime_nsec" = i64::from(status.stx_btime.tv_nsec),
        "birthtime_available" = status.stx_mask & libc::STATX_BTIME != 0,
    }
    0
}
