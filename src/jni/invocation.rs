//! The invocation interface: the `JavaVM`, through which a thread that C started joins the VM.

use std::cell::Cell;
use std::ffi::CStr;

use jni_sys::{JNI_EDETACHED, JNI_ERR, JNI_EVERSION, JNI_OK, JavaVMAttachArgs};

use super::adapter::Status;
use super::references::Object;
use super::table::Functions;
use crate::thread::{Thread, lifecycle};

static FUNCTIONS: Functions<8> = Functions([
    std::ptr::null(),
    std::ptr::null(),
    std::ptr::null(),
    destroy as *const (),
    attach::<false> as *const (),
    detach as *const (),
    get_environment as *const (),
    attach::<true> as *const (),
]);

static JAVA_VM: &Functions<8> = &FUNCTIONS;

thread_local! {
    static ATTACHED: Cell<bool> = const { Cell::new(false) };
}

fn environment() -> usize {
    Thread::current().carrier.environment()
}

/// The `JavaVM *`.
pub fn java_vm() -> usize {
    &raw const JAVA_VM as usize
}

/// Whether `version` names a release of JNI.
pub fn is_supported(version: i32) -> bool {
    matches!((version >> 16, version & 0xffff), (1, 1 | 2 | 4 | 6 | 8) | (9 | 10 | 19 | 20 | 21 | 24, 0))
}

pub fn get_vm(_: &mut Thread, out: *mut usize) -> Status {
    // SAFETY: the caller passes a place for the pointer.
    unsafe { out.write(java_vm()) };
    Status
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetCreatedJavaVMs(buffer: Option<&mut usize>, capacity: i32, count: Option<&mut i32>) -> i32 {
    if let Some(buffer) = buffer.filter(|_| capacity > 0) {
        *buffer = java_vm();
    }
    if let Some(count) = count {
        *count = 1;
    }
    JNI_OK
}

/// The VM is the executable, so whoever can call this already has one.
#[unsafe(no_mangle)]
extern "C" fn JNI_CreateJavaVM() -> i32 {
    jni_sys::JNI_EEXIST
}

/// Only the launcher ends the VM.
extern "C" fn destroy() -> i32 {
    JNI_ERR
}

/// Other interfaces, such as JVMTI, have versions that this refuses.
extern "C" fn get_environment(_vm: usize, out: &mut usize, version: i32) -> i32 {
    let status = match Thread::try_current() {
        None => JNI_EDETACHED,
        Some(_) if is_supported(version) => JNI_OK,
        Some(_) => JNI_EVERSION,
    };
    *out = if status == JNI_OK { environment() } else { 0 };
    status
}

extern "C" fn attach<const DAEMON: bool>(_vm: usize, out: &mut usize, arguments: Option<&JavaVMAttachArgs>) -> i32 {
    if Thread::try_current().is_none() {
        let arguments = arguments.filter(|arguments| is_supported(arguments.version));
        let name = arguments.map(|arguments| arguments.name).filter(|name| !name.is_null());
        // SAFETY: the name is a C string.
        let name = name.map(|name| unsafe { CStr::from_ptr(name) }.to_string_lossy());
        let group = Object::from_bits(arguments.map_or(0, |arguments| arguments.group as u64));
        let Some(thread) = lifecycle::attach(name.as_deref(), DAEMON, |_| group.handle()) else { return JNI_ERR };
        thread.leave_vm();
        ATTACHED.set(true);
    }
    *out = environment();
    JNI_OK
}

extern "C" fn detach() -> i32 {
    match Thread::try_current() {
        None => JNI_OK,
        Some(thread) if ATTACHED.get() && thread.frame.is_null() => {
            ATTACHED.set(false);
            thread.enter_vm();
            lifecycle::detach(thread);
            JNI_OK
        }
        Some(_) => JNI_ERR,
    }
}

/// The calling thread, outside the VM. If C started it, it joins as a daemon for the rest of its life.
pub fn attach_until_exit() -> &'static mut Thread {
    struct Departure;

    impl Drop for Departure {
        fn drop(&mut self) {
            detach();
        }
    }

    thread_local! {
        static DEPARTURE: Departure = const { Departure };
    }
    Thread::try_current().unwrap_or_else(|| {
        if attach::<true>(java_vm(), &mut 0, None) != JNI_OK {
            crate::runtime::fatal(format_args!("a native thread could not join the VM for an upcall"));
        }
        let _ = DEPARTURE.try_with(|_| ());
        Thread::current()
    })
}
