//! The C locale, and the encoding in which the system spells file names, arguments and variables.
//!
//! Loading a locale opens a dozen files. The locales that need none are answered from their names, and the process
//! adopts its locale only before a library from outside `java.base` runs.

use std::ffi::{CStr, CString};
use std::sync::{LazyLock, Once};

use carafe_classfile::Kind;
use carafe_heap::Ref;

use crate::runtime::strings::{self, Chars};
use crate::runtime::{self, Local, Result, objects};
use crate::thread::Thread;
use crate::{args, method};

const ASCII: &str = "ANSI_X3.4-1968";
const UTF_8: &str = "UTF-8";

/// The locale that the environment names, as the C library resolves it.
pub struct Locale {
    /// The name of the locale for messages.
    pub display: String,
    /// The name of the locale for characters.
    pub format: String,
    /// The name of the character encoding.
    pub encoding: String,
}

/// This process's locale.
pub static LOCALE: LazyLock<Locale> = LazyLock::new(|| {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let has_categories = || std::env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(b"LC_"));
    let only =
        variable("LC_ALL").or_else(|| (!has_categories()).then(|| variable("LANG").unwrap_or_else(|| "C".into())));
    let built_in =
        |name: &str, encoding: &str| Locale { display: name.into(), format: name.into(), encoding: encoding.into() };
    match only.as_deref() {
        Some("C" | "POSIX") => built_in("C", ASCII),
        Some("C.UTF-8" | "C.utf8") => built_in("C.UTF-8", UTF_8),
        _ => {
            adopt();
            // SAFETY: these only query, and each gives a C string, which is copied at once.
            unsafe {
                let text = |text: *const libc::c_char| CStr::from_ptr(text).to_string_lossy().into_owned();
                let name = |category| text(libc::setlocale(category, std::ptr::null()));
                let encoding = text(libc::nl_langinfo(libc::CODESET));
                Locale { display: name(libc::LC_MESSAGES), format: name(libc::LC_CTYPE), encoding }
            }
        }
    }
});

/// Makes the C library use the environment's locale, as native code expects of a JVM.
pub fn adopt() {
    static ADOPTED: Once = Once::new();
    // SAFETY: this precedes all native code that depends on the locale, and the VM itself does not.
    ADOPTED.call_once(|| _ = unsafe { libc::setlocale(libc::LC_ALL, c"".as_ptr()) });
}

/// The value of `sun.jnu.encoding`.
pub fn jnu_encoding() -> &'static str {
    &LOCALE.encoding
}

/// The string that the system spells as `bytes`.
pub fn decode(thread: &mut Thread, bytes: &[u8]) -> Result<Local> {
    if bytes.is_ascii() {
        return strings::from_chars(thread, Chars::Latin1(bytes));
    }
    match jnu_encoding() {
        UTF_8 => strings::new(thread, &String::from_utf8_lossy(bytes)),
        ASCII => {
            let unit = |&byte: &u8| if byte.is_ascii() { byte.into() } else { char::REPLACEMENT_CHARACTER as u16 };
            strings::from_utf16(thread, &bytes.iter().map(unit).collect::<Vec<_>>())
        }
        encoding => {
            let constructor = method!(thread, "java/lang/String", "<init>", "([BLjava/lang/String;)V")?;
            let (bytes, encoding) =
                (objects::new_primitive_array(thread, Kind::Byte, bytes)?, strings::new(thread, encoding)?);
            runtime::construct(thread, constructor, args![bytes, encoding])
        }
    }
}

/// How the system spells `string`, if that is plain to see: it has no NUL, and is ASCII or meant to be UTF-8.
pub fn encode_plain(string: Ref) -> Option<CString> {
    let bytes = match Chars::of(string) {
        Chars::Latin1(bytes) if bytes.is_ascii() => bytes.to_vec(),
        chars if jnu_encoding() == UTF_8 => {
            char::decode_utf16(chars.units()).collect::<std::result::Result<String, _>>().ok()?.into_bytes()
        }
        _ => return None,
    };
    CString::new(bytes).ok()
}

/// How the system spells `string`, up to any NUL.
pub fn encode(thread: &mut Thread, string: Local) -> Result<CString> {
    if let Some(plain) = encode_plain(string.get()) {
        return Ok(plain);
    }
    let get_bytes = method!(thread, "java/lang/String", "getBytes", "(Ljava/lang/String;)[B")?;
    let encoding = strings::new(thread, jnu_encoding())?;
    let bytes = runtime::call(thread, get_bytes, args![string, encoding])?.object();
    let text = objects::elements::<u8>(bytes.get()).split(|&byte| byte == 0).next();
    Ok(CString::new(text.unwrap_or_default()).unwrap_or_default())
}
