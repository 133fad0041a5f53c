//! The system properties, variables and time zone that the VM and the platform supply.

use std::ffi::CStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use carafe_classfile::Kind;
use carafe_heap::Ref;

use super::Native;
use crate::options::Execution;
use crate::runtime::locale::{self, LOCALE};
use crate::runtime::{Local, Result, objects};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{class, jni, natives, offset};

pub const NATIVES: &[Native] = natives! {
    "jdk/internal/util/SystemProps$Raw" {
        Effect "vmProperties" => vm_properties,
        Effect "platformProperties" => platform_properties,
    }
    "java/lang/ProcessEnvironment" {
        Effect "environ" => variables,
    }
    "java/util/TimeZone" {
        Effect "getSystemTimeZoneID" => time_zone,
    }
};

/// The value of `java.vm.name`. Tools such as JMH look for "OpenJDK" in it.
pub const VM_NAME: &str = "carafe OpenJDK 64-Bit Server VM";

const LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib";

/// Keys and values in turn. A later key overrides an earlier one.
fn vm_properties(thread: &mut Thread) -> Result<Local> {
    let (options, jdk) = (&vm().options, &vm().jdk);
    let mut library_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    library_path.push(if library_path.is_empty() { "" } else { ":" });
    library_path.push(LIBRARY_PATH);
    let mode = match options.tier.execution {
        Execution::Mixed => "mixed mode",
        Execution::Interpreted => "interpreted mode",
        Execution::Compiled => "compiled mode",
    };
    let info = [mode, if crate::archive::is_mapped() { ", sharing" } else { "" }].concat();
    let (lib, version) = (jdk.lib(), [&jdk.runtime_version, "-carafe-", env!("CARGO_PKG_VERSION")].concat());
    let defaults: [(&str, &[u8]); 7] = [
        ("java.home", jdk.home.as_os_str().as_bytes()),
        ("sun.boot.library.path", lib.as_os_str().as_bytes()),
        ("java.library.path", library_path.as_bytes()),
        ("java.vm.info", info.as_bytes()),
        ("java.vm.compressedOopsMode", b"Zero based"),
        ("jdk.debug", b"release"),
        ("sun.management.compiler", b"Cranelift"),
    ];
    let fixed = [
        ("java.vm.specification.name", "Java Virtual Machine Specification"),
        ("java.vm.specification.vendor", "Oracle Corporation"),
        ("java.vm.specification.version", "25"),
        ("java.vm.name", VM_NAME),
        ("java.vm.vendor", "The carafe project"),
        ("java.vm.version", &version),
    ];
    let compiles = options.tier.execution != Execution::Interpreted;
    let defaults = defaults.into_iter().filter(|(key, _)| compiles || *key != "sun.management.compiler");
    let given = options.properties.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    let all = defaults.chain(given.chain(fixed).map(|(key, value)| (key, value.as_bytes())));
    let texts: Vec<&[u8]> = all.flat_map(|(key, value)| [key.as_bytes(), value]).collect();
    objects::collect_array(thread, class!("java/lang/String"), texts, locale::decode)
}

/// The language and country of a locale whose name is as plain as `en_US.UTF-8`.
fn plain_locale(name: &str) -> Option<(&str, Option<&str>)> {
    match name.strip_suffix(".UTF-8").or_else(|| name.strip_suffix(".utf8")) {
        None if name == "C" => Some(("en", Some("US"))),
        Some("C") => Some(("en", None)),
        stem => {
            let (language, country) = stem?.split_once('_')?;
            (language.len() == 2 && country.len() == 2).then_some((language, Some(country)))
        }
    }
}

/// The user's name and home from `/etc/passwd`. Asking the name service would cost a tenth of the whole start.
fn local_user() -> Option<[Vec<u8>; 2]> {
    let mut text = [0; 4096];
    let size = std::fs::File::open("/etc/passwd").ok()?.read(&mut text).ok()?;
    // SAFETY: `getuid` has no precondition.
    let user = unsafe { libc::getuid() }.to_string();
    text[..size].split(|&byte| byte == b'\n').find_map(|line| {
        let mut fields = line.split(|&byte| byte == b':');
        let (name, number, home, _shell) = (fields.next()?, fields.nth(1)?, fields.nth(2)?, fields.next()?);
        (number == user.as_bytes() && home.len() > 1).then(|| [name.to_vec(), home.to_vec()])
    })
}

/// Covers the common set-ups without opening `libjava`, and leaves the others to it.
fn platform_properties(thread: &mut Thread) -> Result<Local> {
    let (Some(display), Some(format), Some([name, home]), Ok(folder)) =
        (plain_locale(&LOCALE.display), plain_locale(&LOCALE.format), local_user(), std::env::current_dir())
    else {
        return Ok(jni::delegate(thread)?.object());
    };
    // SAFETY: zeros are a valid `utsname`, which the call fills with C strings.
    let release = unsafe {
        let mut system: libc::utsname = std::mem::zeroed();
        libc::uname(&mut system);
        CStr::from_ptr(system.release.as_ptr()).to_owned()
    };
    macro_rules! index {
        ($name:literal) => {
            Ref::NULL.get::<u32>(offset!("jdk/internal/util/SystemProps$Raw", $name)) as usize
        };
    }
    let mut values: Vec<Option<&[u8]>> = vec![None; index!("FIXED_LENGTH")];
    values[index!("_display_country_NDX")] = display.1.map(str::as_bytes);
    values[index!("_format_country_NDX")] = format.1.map(str::as_bytes);
    for (index, value) in [
        (index!("_display_language_NDX"), display.0.as_bytes()),
        (index!("_format_language_NDX"), format.0.as_bytes()),
        (index!("_native_encoding_NDX"), LOCALE.encoding.as_bytes()),
        (index!("_sun_jnu_encoding_NDX"), LOCALE.encoding.as_bytes()),
        (index!("_file_separator_NDX"), b"/"),
        (index!("_path_separator_NDX"), b":"),
        (index!("_line_separator_NDX"), b"\n"),
        (index!("_java_io_tmpdir_NDX"), b"/tmp"),
        (index!("_os_name_NDX"), b"Linux"),
        (index!("_os_arch_NDX"), jni::arch::NAME.as_bytes()),
        (index!("_os_version_NDX"), release.to_bytes()),
        (index!("_sun_arch_data_model_NDX"), b"64"),
        (index!("_sun_cpu_endian_NDX"), b"little"),
        (index!("_sun_io_unicode_encoding_NDX"), b"UnicodeLittle"),
        (index!("_user_dir_NDX"), folder.as_os_str().as_bytes()),
        (index!("_user_home_NDX"), &home),
        (index!("_user_name_NDX"), &name),
    ] {
        values[index] = Some(value);
    }
    let decode = |thread: &mut Thread, value: Option<&[u8]>| {
        value.map_or(Ok(Local::NULL), |value| locale::decode(thread, value))
    };
    objects::collect_array(thread, class!("java/lang/String"), values, decode)
}

/// Names and values in turn.
fn variables(thread: &mut Thread) -> Result<Local> {
    let texts: Vec<_> = std::env::vars_os().flat_map(|(name, value)| [name, value]).collect();
    let component = class!(thread, "[B")?;
    objects::collect_array(thread, component, texts, |thread, text| {
        objects::new_primitive_array(thread, Kind::Byte, text.as_bytes())
    })
}

/// The zone that `TZ` or the link `/etc/localtime` plainly names. `libjava` works out the other cases.
fn time_zone(thread: &mut Thread) -> Result<Local> {
    let linked = || {
        let target = std::fs::read_link("/etc/localtime").ok()?;
        let name = target.to_str()?.split_once("/zoneinfo/")?.1;
        // Some builds of the JDK prefer this file.
        let is_disputed = std::fs::read_to_string("/etc/timezone").is_ok_and(|other| other.trim_end() != name);
        (!is_disputed).then(|| name.to_owned())
    };
    let name =
        std::env::var_os("TZ").filter(|name| !name.is_empty()).map_or_else(linked, |name| name.into_string().ok());
    match name
        .filter(|name| !name.starts_with([':', '/']) && !["posix/", ".", "//"].iter().any(|odd| name.contains(odd)))
    {
        Some(name) => locale::decode(thread, name.as_bytes()),
        None => Ok(jni::delegate(thread)?.object()),
    }
}
