//! What the JDK's native libraries import from `libjvm.so`.
//!
//! Most `JVM_*` functions are imported only by C functions that forward a native method to the VM. Rust functions stand
//! in for those methods, so such an import need only exist.

use std::ffi::{VaList, c_char, c_int, c_void};

use parking_lot::Mutex;

use super::adapter::enter;
use crate::clock;
use crate::runtime::{Result, frames};
use crate::thread::Thread;
use crate::{machine, throw};

/// Throws an error that names the native method on whose behalf it was called.
pub extern "C" fn unsupported() -> usize {
    enter(Thread::current(), |thread| {
        let method = frames::walk(thread, |frame| std::ops::ControlFlow::Break(frame.method.to_string()));
        let mut refuse = || -> Result<usize> {
            let method = method.as_deref().unwrap_or("a function that a native library called");
            throw!(thread, "java/lang/UnsatisfiedLinkError", "carafe does not implement {method}")
        };
        Some(refuse())
    })
}

macro_rules! unsupported {
    ($($name:ident)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> usize {
            unsupported()
        }
    )+};
}

unsupported! {
    JVM_AOTEndRecording JVM_AddModuleExports JVM_AddModuleExportsToAll JVM_AddModuleExportsToAllUnnamed
    JVM_AddReadsModule JVM_AreNestMates JVM_ArrayCopy JVM_AssertionStatusDirectives JVM_BeforeHalt JVM_CallStackWalk
    JVM_ConstantPoolGetClassAt JVM_ConstantPoolGetClassAtIfLoaded JVM_ConstantPoolGetClassRefIndexAt
    JVM_ConstantPoolGetDoubleAt JVM_ConstantPoolGetFieldAt JVM_ConstantPoolGetFieldAtIfLoaded JVM_ConstantPoolGetFloatAt
    JVM_ConstantPoolGetIntAt JVM_ConstantPoolGetLongAt JVM_ConstantPoolGetMemberRefInfoAt JVM_ConstantPoolGetMethodAt
    JVM_ConstantPoolGetMethodAtIfLoaded JVM_ConstantPoolGetNameAndTypeRefIndexAt JVM_ConstantPoolGetNameAndTypeRefInfoAt
    JVM_ConstantPoolGetSize JVM_ConstantPoolGetStringAt JVM_ConstantPoolGetTagAt JVM_ConstantPoolGetUTF8At
    JVM_CreateThreadSnapshot JVM_CurrentCarrierThread JVM_CurrentThread JVM_DefineArchivedModules
    JVM_DefineClassWithSource JVM_DefineModule JVM_DesiredAssertionStatus JVM_DumpClassListToFile JVM_DumpDynamicArchive
    JVM_DumpThreads JVM_EnsureMaterializedForStackWalk_func JVM_ExpandStackFrameInfo JVM_FillInStackTrace
    JVM_FindClassFromBootLoader JVM_FindClassFromCaller JVM_FindLoadedClass JVM_FindPrimitiveClass
    JVM_FindScopedValueBindings JVM_FindSignal JVM_FreeMemory JVM_GC JVM_GetAllThreads
    JVM_GetAndClearReferencePendingList JVM_GetArrayElement JVM_GetArrayLength JVM_GetCDSConfigStatus JVM_GetCallerClass
    JVM_GetClassAccessFlags JVM_GetClassAnnotations JVM_GetClassConstantPool JVM_GetClassDeclaredConstructors
    JVM_GetClassDeclaredFields JVM_GetClassDeclaredMethods JVM_GetClassFileVersion JVM_GetClassInterfaces
    JVM_GetClassSignature JVM_GetClassTypeAnnotations JVM_GetDeclaredClasses JVM_GetDeclaringClass
    JVM_GetEnclosingMethodInfo JVM_GetExtendedNPEMessage JVM_GetFieldTypeAnnotations JVM_GetMethodParameters
    JVM_GetMethodTypeAnnotations JVM_GetNanoTimeAdjustment JVM_GetNestHost JVM_GetNestMembers JVM_GetNextThreadIdOffset
    JVM_GetPermittedSubclasses JVM_GetPrimitiveArrayElement JVM_GetProperties JVM_GetRandomSeedForDumping
    JVM_GetRecordComponents JVM_GetSimpleBinaryName JVM_GetStackTrace JVM_GetSystemPackage JVM_GetSystemPackages
    JVM_GetTemporaryDirectory JVM_GetVmArguments JVM_Halt JVM_HasReferencePendingList JVM_HoldsLock JVM_IHashCode
    JVM_InitAgentProperties JVM_InitClassName JVM_InitStackTraceElement JVM_InitStackTraceElementArray
    JVM_InitializeFromArchive JVM_InternString JVM_Interrupt JVM_InvokeMethod JVM_IsContainerized
    JVM_IsContinuationsSupported JVM_IsFinalizationEnabled JVM_IsForeignLinkerSupported JVM_IsHiddenClass
    JVM_IsPreviewEnabled JVM_IsRecord JVM_IsUseContainerSupport JVM_LatestUserDefinedLoader JVM_LoadLibrary
    JVM_LogLambdaFormInvoker JVM_LookupDefineClass JVM_LookupLambdaProxyClassFromArchive JVM_MaxMemory
    JVM_MaxObjectInspectionAge JVM_MoreStackWalk JVM_NeedsClassInitBarrierForCDS JVM_NewArray
    JVM_NewInstanceFromConstructor JVM_NewMultiArray JVM_PhantomReferenceRefersTo JVM_PrintWarningAtDynamicAgentLoad
    JVM_RaiseSignal JVM_ReferenceClear JVM_ReferenceGet JVM_ReferenceRefersTo JVM_RegisterContinuationMethods
    JVM_RegisterLambdaProxyClassForArchiving JVM_RegisterSignal JVM_ReportFinalizationComplete JVM_ScopedValueCache
    JVM_SetArrayElement JVM_SetBootLoaderUnnamedModule JVM_SetCurrentThread JVM_SetNativeThreadName
    JVM_SetPrimitiveArrayElement JVM_SetScopedValueCache JVM_SetStackWalkContinuation JVM_SetThreadPriority
    JVM_SleepNanos JVM_StartThread JVM_TakeVirtualThreadListToUnblock JVM_TotalMemory JVM_UnloadLibrary
    JVM_VirtualThreadDisableSuspend JVM_VirtualThreadEnd JVM_VirtualThreadMount JVM_VirtualThreadPinnedEvent
    JVM_VirtualThreadStart JVM_VirtualThreadUnmount JVM_WaitForReferencePendingList JVM_Yield
}

#[unsafe(no_mangle)]
extern "C" fn JVM_ActiveProcessorCount() -> i32 {
    machine::processors() as i32
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    clock::nanoseconds()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_CurrentTimeMillis() -> i64 {
    clock::milliseconds()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsStaticallyLinked() -> bool {
    false
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: i32) -> bool {
    super::invocation::is_supported(version)
}

/// The management libraries want HotSpot's table of functions when they are loaded. Rust functions stand in for the
/// natives that would call them.
#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement() -> *const c_void {
    extern "C" fn version() -> i32 {
        0x2004_0000
    }
    static TABLE: super::table::Functions<48> = {
        let mut table = [unsupported as *const (); 48];
        table[2] = version as *const ();
        super::table::Functions(table)
    };
    (&raw const TABLE).cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller passes what `dlsym` takes.
    unsafe { libc::dlsym(library, name) }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<Mutex<()>> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_monitor: Option<Box<Mutex<()>>>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(monitor: &Mutex<()>) -> c_int {
    std::mem::forget(monitor.lock());
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(monitor: &Mutex<()>) {
    // SAFETY: the caller holds the monitor.
    unsafe { monitor.force_unlock(Default::default()) }
}

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, list: VaList) -> c_int;
    fn vfprintf(file: *mut libc::FILE, format: *const c_char, list: VaList) -> c_int;
}

/// As `vsnprintf`, but a text that doesn't fit is an error.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, list: VaList) -> c_int {
    // SAFETY: the caller passes what `vsnprintf` takes.
    let length = if size as isize > 0 { unsafe { vsnprintf(buffer, size, format, list) } } else { -1 };
    if length as usize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut libc::FILE, format: *const c_char, list: VaList) -> c_int {
    // SAFETY: the caller passes what `vfprintf` takes.
    unsafe { vfprintf(file, format, list) }
}
