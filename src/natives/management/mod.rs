//! The platform's management beans. The JDK's own library answers for the operating system.

pub mod dumps;
pub mod flags;
pub mod memory;
pub mod notifier;
pub mod threads;

use std::sync::atomic::Ordering::Relaxed;

use carafe_heap::Ref;

use super::Native;
use super::system::platform_strings;
use crate::gc::unloading::UNLOADED_CLASSES;
use crate::log::{self, Level, Topic};
use crate::meta::Loader;
use crate::phases::{self, Phase};
use crate::runtime::strings;
use crate::thread::Thread;
use crate::vm::vm;
use crate::{clock, natives, offset};

pub const NATIVES: &[Native] = natives! {
    "sun/management/VMManagementImpl" {
        Pure "getVersion0" => |thread: &mut Thread| strings::new(thread, "4.0"),
        Effect "initOptionalSupportFields" => declare_support,
        Effect "getTotalClassCount" => |_: &mut Thread| {
            Loader::all().map(|loader| loader.classes().count() as u64).sum::<u64>() + UNLOADED_CLASSES.load(Relaxed)
        },
        Effect "getUnloadedClassCount" => |_: &mut Thread| UNLOADED_CLASSES.load(Relaxed),
        Effect "getVerboseClass" => |_: &mut Thread| log::enabled(Topic::ClassLoad, Level::Info),
        Effect "getVerboseGC" => |_: &mut Thread| log::enabled(Topic::Gc, Level::Info),
        Effect "getVmArguments0" => |thread: &mut Thread| platform_strings(thread, &vm().options.vm_arguments),
        Effect "getProcessId" => |_: &mut Thread| std::process::id(),
        Effect "getStartupTime" => start_time,
        Effect "getUptime0" => |_: &mut Thread| clock::uptime() / MILLISECOND,
        Effect "getTotalCompileTime" => |_: &mut Thread| phases::total(Phase::Compilation) / MILLISECOND,
    }
    "sun/management/ClassLoadingImpl" {
        Effect "setVerboseClass" => |_: &mut Thread, on: bool| log::set_verbose(Topic::ClassLoad, on),
    }
    "sun/management/MemoryImpl" {
        Effect "setVerboseGC" => |_: &mut Thread, _: Ref, on: bool| log::set_verbose(Topic::Gc, on),
    }
};

const MILLISECOND: i64 = 1_000_000;

fn start_time(_: &mut Thread) -> i64 {
    static START: std::sync::OnceLock<i64> = std::sync::OnceLock::new();
    *START.get_or_init(|| clock::milliseconds() - clock::uptime() / MILLISECOND)
}

/// What is not named here, such as diagnostic commands, the beans report as unsupported.
fn declare_support(_: &mut Thread) {
    for address in [
        offset!("sun/management/VMManagementImpl", "compTimeMonitoringSupport"),
        offset!("sun/management/VMManagementImpl", "threadContentionMonitoringSupport"),
        offset!("sun/management/VMManagementImpl", "currentThreadCpuTimeSupport"),
        offset!("sun/management/VMManagementImpl", "otherThreadCpuTimeSupport"),
        offset!("sun/management/VMManagementImpl", "objectMonitorUsageSupport"),
        offset!("sun/management/VMManagementImpl", "synchronizerUsageSupport"),
        offset!("sun/management/VMManagementImpl", "threadAllocatedMemorySupport"),
    ] {
        Ref::NULL.set(address, true);
    }
}
