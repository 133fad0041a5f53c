//! The flags that `HotSpotDiagnosticMXBean` shows: those that were given, and those by which libraries learn the size
//! of objects and of the heap. None can be changed.

use carafe_heap::Ref;

use crate::natives::Native;
use crate::natives::system::{nothing, platform_strings};
use crate::runtime::{self, Local, Result, objects, strings};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{args, class, gc, method, natives, offset};

pub const NATIVES: &[Native] = natives! {
    "com/sun/management/internal/Flag" {
        Pure "initialize" => nothing,
        Effect "getInternalFlagCount" => |_: &mut Thread| all().len() as i32,
        Effect "getAllFlagNames" => |thread: &mut Thread| {
            platform_strings(thread, &all().iter().map(|flag| flag.0).collect::<Vec<_>>())
        },
        Effect "getFlags" => get_flags,
    }
};

/// Each flag, with its value.
pub fn all() -> Vec<(&'static str, String)> {
    let (options, limits) = (&vm().options, gc::heap().limits());
    let mut flags = vec![
        ("UseCompressedOops", "true".into()),
        ("UseCompressedClassPointers", "true".into()),
        ("UseCompactObjectHeaders", "true".into()),
        ("ObjectAlignmentInBytes", "8".into()),
        ("MaxHeapSize", limits.max_size.to_string()),
        ("InitialHeapSize", limits.initial_size.to_string()),
        ("MaxDirectMemorySize", options.number("MaxDirectMemorySize").unwrap_or(0).to_string()),
    ];
    for (name, value) in options.flags.iter().rev().filter(|(name, _)| name != crate::options::SHARE) {
        if !flags.iter().any(|(known, _)| known == name) {
            flags.push((name, options.number(name).map_or(value.clone(), |number| number.to_string())));
        }
    }
    flags
}

/// Fills `out` with the flags that `names` has, or with all if it is null, and gives their number.
fn get_flags(thread: &mut Thread, names: Local, out: Local) -> Result<i32> {
    let mut flags = all();
    if let Some(names) = names.non_null() {
        let names: Vec<_> = objects::elements::<Ref>(names.get()).iter().filter(|name| !name.is_null()).collect();
        flags.retain(|(name, _)| names.iter().any(|&&wanted| strings::to_text(wanted) == *name));
    }
    flags.truncate(out.get().length() as usize);
    let constructor = method!(
        thread,
        "com/sun/management/internal/Flag",
        "<init>",
        "(Ljava/lang/String;Ljava/lang/Object;ZZLcom/sun/management/VMOption$Origin;)V"
    )?;
    let origins = class!(thread, "com/sun/management/VMOption$Origin")?;
    class::initialize(thread, origins)?;
    for (index, (name, value)) in flags.iter().enumerate() {
        let origin = thread.local(Ref::NULL.get(match vm().options.flag(name) {
            Some(_) => offset!("com/sun/management/VMOption$Origin", "VM_CREATION"),
            None => offset!("com/sun/management/VMOption$Origin", "DEFAULT"),
        }));
        let (name, value) = (strings::new(thread, name)?, strings::new(thread, value)?);
        let flag = runtime::construct(thread, constructor, args![name, value, false, true, origin])?;
        objects::store_element(thread, out.get(), index, flag.get())?;
    }
    Ok(flags.len() as i32)
}
