//! The natives with which `java.nio` finds, lists, reads and writes files. The JDK's library keeps the rest.

use std::ffi::{CStr, OsStr};
use std::io::{self, Error};
use std::os::unix::ffi::OsStrExt;

use carafe_classfile::Kind;
use carafe_heap::Ref;

use super::Native;
use super::files::{self, io_exception, system_call};
use super::system::nothing;
use crate::runtime::{self, Local, Result, objects};
use crate::thread::Thread;
use crate::{args, jni, method, natives, offset};

/// Calls a C function whose arguments the library vouches for.
macro_rules! c {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: the library passes C strings, buffers of the stated size, and streams that are open.
        unsafe { libc::$function($($argument),*) as isize }
    }};
}

pub const NATIVES: &[Native] = natives! {
    "sun/nio/fs/UnixNativeDispatcher" {
        Pure "init" => capabilities,
        Effect "getcwd" => working_folder,
        Effect "stat0" => stat,
        Effect "realpath0" => real_path,
        Effect "access0" => |thread: &mut Thread, path: usize, mode: i32| {
            system_call(thread, || c!(access(path as _, mode))).map_or_else(error_number, |_| 0)
        },
        Effect "open0" => |thread: &mut Thread, path: usize, flags: i32, mode: u32| checked(thread, || c!(open(path as _, flags, mode))),
        Effect "mkdir0" => |thread: &mut Thread, path: usize, mode: u32| checked(thread, || c!(mkdir(path as _, mode))),
        Effect "dup" => |thread: &mut Thread, number: i32| checked(thread, || c!(dup(number))),
        Effect "close0" => |thread: &mut Thread, number: i32| closed(thread, || c!(close(number))),
        Effect "closedir" => |thread: &mut Thread, stream: usize| closed(thread, || c!(closedir(stream as _))),
        Effect "fdopendir" => |thread: &mut Thread, number: i32| match c!(fdopendir(number)) {
            0 => unix_exception(thread, Error::last_os_error()),
            stream => Ok(stream as i64),
        },
        Effect "readdir0" => next_name,
    }
    "sun/nio/ch/IOUtil" {
        Pure "initIDs" => nothing,
        Pure "iovMax" => |_: &mut Thread| libc::UIO_MAXIOV,
        Pure "writevMax" => |_: &mut Thread| i64::from(i32::MAX),
    }
    "sun/nio/ch/NativeThread" {
        Pure "init" => nothing,
        Effect "current0" => |_: &mut Thread| c!(pthread_self()) as i64,
    }
    "sun/nio/ch/FileDispatcherImpl" {
        Pure "init0" => nothing,
    }
    "sun/nio/ch/UnixFileDispatcherImpl" {
        Effect "size0" => files::length,
        Effect "available0" => files::available,
        Effect "read0" => |thread: &mut Thread, file: Ref, buffer: usize, size: i32| {
            transfer(thread, file, END_OF_FILE, |number| c!(read(number, buffer as _, size as usize)))
        },
        Effect "pread0" => |thread: &mut Thread, file: Ref, buffer: usize, size: i32, position: i64| {
            transfer(thread, file, END_OF_FILE, |number| c!(pread(number, buffer as _, size as usize, position)))
        },
        Effect "write0" => |thread: &mut Thread, file: Ref, buffer: usize, size: i32| {
            transfer(thread, file, 0, |number| c!(write(number, buffer as _, size as usize)))
        },
    }
};

/// The values of `IOStatus`.
const END_OF_FILE: i32 = -1;
const UNAVAILABLE: i32 = -2;
const INTERRUPTED: i32 = -3;

fn error_number(error: Error) -> i32 {
    error.raw_os_error().unwrap_or(libc::EIO)
}

fn unix_exception<T>(thread: &mut Thread, error: Error) -> Result<T> {
    let constructor = method!(thread, "sun/nio/fs/UnixException", "<init>", "(I)V")?;
    let exception = runtime::construct(thread, constructor, args![error_number(error)])?;
    Err(thread.throw(exception.get()))
}

fn checked(thread: &mut Thread, call: impl FnMut() -> isize) -> Result<i32> {
    system_call(thread, call).map(|result| result as i32).or_else(|error| unix_exception(thread, error))
}

/// Makes a call that must not be repeated, outside the VM.
fn once(thread: &mut Thread, call: impl FnOnce() -> isize) -> io::Result<usize> {
    thread.blocking(|| usize::try_from(call()).map_err(|_| Error::last_os_error()))
}

fn closed(thread: &mut Thread, call: impl FnOnce() -> isize) -> Result {
    match once(thread, call) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => unix_exception(thread, error),
        _ => Ok(()),
    }
}

/// Gives the number of bytes, or `if_none`. A signal is how another thread closes the channel, so it is reported.
fn transfer(thread: &mut Thread, file: Ref, if_none: i32, call: impl FnOnce(i32) -> isize) -> Result<i32> {
    let number = files::number(file);
    match once(thread, || call(number)) {
        Ok(0) => Ok(if_none),
        Ok(size) => Ok(size as i32),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(UNAVAILABLE),
        Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(INTERRUPTED),
        Err(error) => io_exception(thread, error),
    }
}

fn real_path(thread: &mut Thread, path: usize) -> Result<Local> {
    // SAFETY: the library passes a C string.
    let path = OsStr::from_bytes(unsafe { CStr::from_ptr(path as _) }.to_bytes());
    match thread.blocking(|| std::fs::canonicalize(path)) {
        Ok(real) => objects::new_primitive_array(thread, Kind::Byte, real.as_os_str().as_bytes()),
        Err(error) => unix_exception(thread, error),
    }
}

fn next_name(thread: &mut Thread, stream: usize) -> Result<Local> {
    // SAFETY: the stream is open, and its entry lasts until the library next uses it, which it does under a lock.
    let name = thread.blocking(|| unsafe {
        *libc::__errno_location() = 0;
        let entry = libc::readdir(stream as _);
        if entry.is_null() {
            Err(Error::last_os_error())
        } else {
            Ok(CStr::from_ptr((&raw const (*entry).d_name).cast()))
        }
    });
    match name {
        Ok(name) => objects::new_primitive_array(thread, Kind::Byte, name.to_bytes()),
        Err(error) if error.raw_os_error() == Some(0) => Ok(Local::NULL),
        Err(error) => unix_exception(thread, error),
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
        return error_number(error);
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
