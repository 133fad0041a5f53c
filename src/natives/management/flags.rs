//! The flags that `HotSpotDiagnosticMXBean` shows: those that were given, those by which libraries learn the size
//! of objects and of the heap, and those that it can change. It sees every value as text.

use carafe_heap::Ref;

use crate::natives::Native;
use crate::natives::system::{nothing, platform_strings};
use crate::options::manageable::{self, MANAGEABLE};
use crate::runtime::{self, Local, Result, objects, strings};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{args, class, gc, method, natives, offset, raise};

pub const NATIVES: &[Native] = natives! {
    "com/sun/management/internal/Flag" {
        Pure "initialize" => nothing,
        Effect "getInternalFlagCount" => |_: &mut Thread| all().len() as i32,
        Effect "getAllFlagNames" => |thread: &mut Thread| {
            platform_strings(thread, &all().iter().map(|flag| flag.0).collect::<Vec<_>>())
        },
        Effect "getFlags" => get_flags,
        Effect "setStringValue" => set_flag,
    }
};

fn is_manageable(name: &str) -> bool {
    MANAGEABLE.iter().any(|&(own, _)| own == name)
}

/// Each flag, with the value that it has now.
pub fn all() -> Vec<(&'static str, String)> {
    let fixed = at_start().into_iter().filter(|(name, _)| !is_manageable(name));
    fixed.chain(MANAGEABLE.map(|(name, _)| (name, vm().options.current(name)))).collect()
}

/// The flags that were given or chosen when the VM started, with their values.
pub fn at_start() -> Vec<(&'static str, String)> {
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
        let is_writeable = is_manageable(name);
        let origin = thread.local(Ref::NULL.get(match vm().options.flag(name) {
            _ if is_writeable && manageable::changed(name).is_some() => {
                offset!("com/sun/management/VMOption$Origin", "MANAGEMENT")
            }
            Some(_) => offset!("com/sun/management/VMOption$Origin", "VM_CREATION"),
            None => offset!("com/sun/management/VMOption$Origin", "DEFAULT"),
        }));
        let (name, value) = (strings::new(thread, name)?, strings::new(thread, value)?);
        let flag = runtime::construct(thread, constructor, args![name, value, is_writeable, true, origin])?;
        objects::store_element(thread, out.get(), index, flag.get())?;
    }
    Ok(flags.len() as i32)
}

/// The bean has checked that the flag is writeable.
fn set_flag(thread: &mut Thread, name: Ref, value: Ref) -> Result {
    let outcome = vm().options.change(&strings::to_text(name), &strings::to_text(value));
    gc::obey_free_shares();
    outcome.map_err(|why| raise!(thread, "java/lang/IllegalArgumentException", "{why}"))
}
