//! `System`, `Runtime`, `VM` and the small classes that booting needs.

use carafe_heap::Ref;

use super::Native;
use crate::machine;
use crate::runtime::locale;
use crate::runtime::{self, Local, Result, objects};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{args, class, field, method, natives, throw};

pub const NATIVES: &[Native] = natives! {
    "java/lang/System" {
        Pure "registerNatives" => nothing,
        Effect "setIn0" => |thread: &mut Thread, stream: Local| set_stream(thread, field!("java/lang/System", "in"), stream),
        Effect "setOut0" => |thread: &mut Thread, stream: Local| set_stream(thread, field!("java/lang/System", "out"), stream),
        Effect "setErr0" => |thread: &mut Thread, stream: Local| set_stream(thread, field!("java/lang/System", "err"), stream),
    }
    "java/lang/Runtime" {
        Effect "availableProcessors" => |_: &mut Thread| machine::processors() as i32,
    }
    "java/lang/Shutdown" {
        Effect "beforeHalt" => nothing,
        Effect "halt0" => |thread: &mut Thread, status: i32| -> () { crate::thread::lifecycle::halt(thread, status) },
    }
    "java/lang/Float" {
        Pure "floatToRawIntBits" => |_: &mut Thread, bits: u32| bits,
        Pure "intBitsToFloat" => |_: &mut Thread, bits: u32| bits,
    }
    "java/lang/Double" {
        Pure "doubleToRawLongBits" => |_: &mut Thread, bits: u64| bits,
        Pure "longBitsToDouble" => |_: &mut Thread, bits: u64| bits,
    }
    "java/lang/StrictMath" {
        Pure "sqrt(D)D" => |_: &mut Thread, value: f64| value.sqrt(),
    }
    "jdk/internal/misc/VM" {
        Pure "initialize" => nothing,
        Effect "getRuntimeArguments" => |thread: &mut Thread| platform_strings(thread, &vm().options.vm_arguments),
    }
    "jdk/internal/misc/PreviewFeatures" {
        Effect "isPreviewEnabled" => |_: &mut Thread| vm().options.enable_preview,
    }
    "jdk/internal/misc/ScopedMemoryAccess" {
        Pure "registerNatives" => nothing,
    }
    "jdk/internal/perf/Perf" {
        Pure "registerNatives" => nothing,
        Pure "createLong" => |thread: &mut Thread, _: Ref, _name: Ref, _kind: i32, _units: i32, value: i64| {
            new_counter(thread, &value.to_ne_bytes())
        },
        Memory "createByteArray" => |thread: &mut Thread, _: Ref, _name: Ref, _kind: i32, _units: i32, value: Ref, size: i32| {
            let mut bytes = objects::elements::<u8>(value).to_vec();
            bytes.resize(size.max(0) as usize, 0);
            new_counter(thread, &bytes)
        },
        Effect "attach0" => |thread: &mut Thread| -> Result {
            throw!(thread, "java/lang/IllegalArgumentException", "carafe neither shares nor reads performance counters")
        },
    }
    "jdk/internal/platform/CgroupMetrics" {
        Effect "isUseContainerSupport" => |_: &mut Thread| machine::uses_container_limits(),
        Effect "isContainerized0" => |_: &mut Thread| machine::quota().is_some() || machine::memory_limit().is_some(),
    }
    "jdk/internal/vm/VMSupport" {
        // Only a tool that attaches reads these, and none can.
        Pure "initAgentProperties" => |_: &mut Thread, properties: Ref| properties,
        Pure "getVMTemporaryDirectory" => |thread: &mut Thread| runtime::strings::new(thread, "/tmp"),
    }
    // With no vector shape supported, the Vector API runs its own Java code.
    "jdk/internal/vm/vector/VectorSupport" {
        Pure "registerNatives" => |_: &mut Thread| 0,
        Pure "getMaxLaneCount" => |_: &mut Thread| -1,
        Pure "getCPUFeatures" => |thread: &mut Thread| runtime::strings::new(thread, ""),
    }
};

/// Stands in for a method whose work, such as registering natives or caching field identifiers, is not needed here.
pub fn nothing(_: &mut Thread) {}

/// A `String[]` of texts as the system spells them.
pub fn platform_strings<T: AsRef<std::ffi::OsStr>>(thread: &mut Thread, texts: &[T]) -> Result<Local> {
    let decode = |thread: &mut Thread, text: &T| locale::decode(thread, text.as_ref().as_encoded_bytes());
    objects::collect_array(thread, class!("java/lang/String"), texts, decode)
}

fn set_stream(thread: &mut Thread, field: crate::meta::P<crate::meta::Field>, stream: Local) {
    objects::write_field(thread, Ref::NULL, &field, stream.get().0.into());
}

/// No tool can attach to read a counter, so it lives in the heap, where an archive can hold it.
fn new_counter(thread: &mut Thread, value: &[u8]) -> Result<Local> {
    let wrap = method!(thread, "java/nio/ByteBuffer", "wrap", "([B)Ljava/nio/ByteBuffer;")?;
    let bytes = objects::new_primitive_array(thread, carafe_classfile::Kind::Byte, value)?;
    Ok(runtime::call_static(thread, wrap, args![bytes])?.object())
}
