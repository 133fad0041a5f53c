//! Shared libraries.
//!
//! The libraries of `java.base` are opened by the first call that needs one, not by the initialiser that asks for it.
//! So many programs open none, and those initialisers leave no state outside the heap.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::outgoing::Arguments;
use super::references::{self, Object};
use super::{binding, invocation, stub_library};
use crate::meta::{Class, Loader, Method, P};
use crate::runtime::locale;
use crate::runtime::{Result, Thrown};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{class, log, raise, throw};

/// An open library: what `dlopen` gave.
#[derive(Clone, Copy)]
pub struct Library(pub usize);

impl Library {
    /// Opens a library, or gives the loader's message. Constructors run, so the thread must be outside the VM.
    fn open_outside(path: &CStr) -> std::result::Result<Library, String> {
        loop {
            // SAFETY: running a library's constructors is what the program asked for.
            let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
            if !handle.is_null() {
                log!(Library, "Loaded library {}, handle {handle:p}", path.to_string_lossy());
                return Ok(Library(handle as usize));
            }
            // SAFETY: after a failure `dlerror` gives a string.
            let message = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy().into_owned();
            if !stub_library::supply_missing_import(&message) {
                return Err(message);
            }
        }
    }

    /// Opens a library, or gives the loader's message. The JDK's own lean on `libjava`, so that is readied first.
    pub fn open(thread: &mut Thread, path: &CStr) -> Result<std::result::Result<Library, String>> {
        if vm().jdk.lib().canonicalize().is_ok_and(|lib| Path::new(OsStr::from_bytes(path.to_bytes())).starts_with(lib))
        {
            Base::Java.open(thread)?;
        }
        locale::adopt();
        Ok(thread.blocking(|| Library::open_outside(path)))
    }

    /// The address of a symbol, or zero.
    pub fn symbol(self, name: &str) -> usize {
        // SAFETY: the handle is open.
        CString::new(name).map_or(0, |name| unsafe { libc::dlsym(self.0 as *mut c_void, name.as_ptr()) } as usize)
    }

    /// Closes the library.
    pub fn close(self, thread: &mut Thread) {
        // SAFETY: the class library closes a library only once nothing can call it.
        thread.blocking(|| unsafe { libc::dlclose(self.0 as *mut c_void) });
    }

    /// Calls the function `name`, if there is one, with two words.
    fn call(self, thread: &mut Thread, name: &str, words: impl FnOnce(&mut Thread) -> [u64; 2]) -> Result<Option<u64>> {
        let function = self.symbol(name);
        if function == 0 {
            return Ok(None);
        }
        let result = references::with_frame(thread, |thread| {
            let mut arguments = Arguments::default();
            words(thread).into_iter().for_each(|word| arguments.integer(word));
            // SAFETY: each caller names a function with two integer parameters.
            thread.blocking(|| unsafe { arguments.call(function, false) })
        });
        if thread.exception.is_null() { Ok(Some(result)) } else { Err(Thrown) }
    }

    /// Runs `JNI_OnLoad`, and gives the version of JNI that the library needs.
    pub fn on_load(self, thread: &mut Thread, name: &str) -> Result<i32> {
        let version = self.call(thread, "JNI_OnLoad", |_| [invocation::java_vm() as u64, 0])?;
        let version = version.map_or(jni_sys::JNI_VERSION_1_1, |version| version as i32);
        if !invocation::is_supported(version) {
            throw!(
                thread,
                "java/lang/UnsatisfiedLinkError",
                "unsupported JNI version 0x{version:X} required by {name}"
            );
        }
        Ok(version)
    }

    /// Runs `JNI_OnUnload`.
    pub fn on_unload(self, thread: &mut Thread) -> Result {
        self.call(thread, "JNI_OnUnload", |_| [invocation::java_vm() as u64, 0]).map(drop)
    }

    /// Runs the C side of the class's `initIDs`, if a Rust function stood in for it when the class was initialised.
    fn bind(self, thread: &mut Thread, class: P<Class>) -> Result {
        static BOUND: Mutex<Vec<P<Class>>> = Mutex::new(Vec::new());
        let is_binder = |method: &P<Method>| {
            let is_replaced = method.is_native() && method.native != 0;
            is_replaced
                && method.arguments.is_empty()
                && ["initIDs", "init", "init0"].iter().any(|name| method.name == *name)
        };
        if let Some(binder) = class.methods.pointers().find(is_binder).filter(|_| !BOUND.lock().contains(&class)) {
            let words = |thread: &mut Thread| {
                [thread.carrier.environment() as u64, Object::local(thread, class.mirror.get()).bits()]
            };
            self.call(thread, &binding::names(binder)[0], words)?;
            BOUND.lock().push(class);
        }
        Ok(())
    }
}

/// The libraries of `java.base`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Java,
    Net,
    Nio,
    Zip,
}

impl Base {
    /// Threads that race here each run the same set-up, which is harmless, and so none waits for another.
    fn open(self, thread: &mut Thread) -> Result<Library> {
        static HANDLES: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];
        if let handle @ 1.. = HANDLES[self as usize].load(Ordering::Acquire) {
            return Ok(Library(handle));
        } else if self != Base::Java {
            Base::Java.open(thread)?;
        }
        let name = ["libjava.so", "libnet.so", "libnio.so", "libzip.so"][self as usize];
        let path = CString::new(vm().jdk.lib().join(name).as_os_str().as_bytes()).unwrap_or_default();
        let library = thread.blocking(|| Library::open_outside(&path));
        let library = library.map_err(|message| raise!(thread, "java/lang/UnsatisfiedLinkError", "{message}"))?;
        if self == Base::Java {
            let encoding = CString::new(locale::jnu_encoding()).unwrap_or_default();
            library.call(thread, "InitializeEncoding", |thread| {
                [thread.carrier.environment() as u64, encoding.as_ptr() as u64]
            })?;
            let descriptor = class!(thread, "java/io/FileDescriptor")?;
            library.bind(thread, descriptor)?;
        } else if self == Base::Net {
            library.on_load(thread, name)?;
        } else if self == Base::Nio {
            crate::thread::bus_errors::watch();
        }
        HANDLES[self as usize].store(library.0, Ordering::Release);
        Ok(library)
    }
}

/// The library, ready for use, that holds the natives of `class` if it belongs to `java.base`.
pub fn of_base_class(thread: &mut Thread, class: P<Class>) -> Result<Option<Library>> {
    if class.loader != Loader::boot() || class.module != class!("java/lang/Object").module {
        return Ok(None);
    }
    let library = match class.package_name() {
        b"java/util/zip" => Base::Zip,
        b"sun/nio/fs" | b"java/nio" => Base::Nio,
        b"sun/nio/ch" => Base::Net.open(thread).map(|_| Base::Nio)?,
        package if package == b"java/net" || package.starts_with(b"sun/net") => Base::Net,
        _ => Base::Java,
    };
    let library = library.open(thread)?;
    if class.package_name() == b"sun/nio/ch" {
        // Every native of the package reads descriptors through what this binds.
        let utilities = class!(thread, "sun/nio/ch/IOUtil")?;
        library.bind(thread, utilities)?;
    }
    library.bind(thread, class)?;
    Ok(Some(library))
}

/// Readies the libraries of `java.base` that the JDK's library at `path` calls into.
pub fn prepare_dependencies(thread: &mut Thread, path: &[u8]) -> Result {
    let uses_net = [&b"/libextnet.so"[..], b"/libsctp.so"].iter().any(|name| path.ends_with(name));
    if uses_net { Base::Net.open(thread).map(drop) } else { Ok(()) }
}
