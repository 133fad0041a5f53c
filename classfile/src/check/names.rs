//! The grammar of names and descriptors (JVMS 4.2 and 4.3), and of modified UTF-8 (JVMS 4.4.7).

/// Whether `bytes` are modified UTF-8. Class files before version 48 may use longer forms than they need.
pub fn is_utf8(bytes: &[u8], allow_overlong: bool) -> bool {
    if bytes.iter().fold(true, |plain, &byte| plain & (byte as i8 > 0)) {
        return true;
    }
    let mut rest = bytes;
    loop {
        rest = match rest {
            [] => return true,
            [1..=0x7f, rest @ ..] | [0xc0, 0x80, rest @ ..] | [0xc2..=0xdf, 0x80..=0xbf, rest @ ..] => rest,
            [0xe0, 0xa0..=0xbf, 0x80..=0xbf, rest @ ..] | [0xe1..=0xef, 0x80..=0xbf, 0x80..=0xbf, rest @ ..] => rest,
            [0xc0..=0xc1, 0x80..=0xbf, rest @ ..] | [0xe0, 0x80..=0x9f, 0x80..=0xbf, rest @ ..] if allow_overlong => {
                rest
            }
            _ => return false,
        };
    }
}

/// The rules for names, which were those of the Java language until version 49.
#[derive(Clone, Copy, Debug)]
pub struct Grammar {
    identifiers_only: bool,
}

impl Grammar {
    pub const MODERN: Grammar = Grammar { identifiers_only: false };

    pub fn of_version(major: u16) -> Grammar {
        Grammar { identifiers_only: major < 49 }
    }

    pub fn is_field_name(self, name: &[u8]) -> bool {
        if self.identifiers_only {
            return is_identifier(name) && !name[0].is_ascii_digit();
        }
        !name.is_empty() && !name.iter().fold(false, |bad, byte| bad | matches!(byte, b'.' | b';' | b'[' | b'/'))
    }

    pub fn is_method_name(self, name: &[u8]) -> bool {
        matches!(name, b"<init>" | b"<clinit>")
            || self.is_field_name(name) && !name.iter().any(|byte| matches!(byte, b'<' | b'>'))
    }

    /// A binary name in internal form.
    fn is_binary_name(self, name: &[u8]) -> bool {
        if self.identifiers_only {
            return name.first().is_some_and(|first| !first.is_ascii_digit())
                && !name.windows(2).any(|pair| pair == b"//")
                && name.split(|&byte| byte == b'/').all(|part| part.is_empty() || is_identifier(part));
        }
        let forbidden = name.iter().fold(false, |bad, byte| bad | matches!(byte, b'.' | b';' | b'['));
        let [first, ..] = name else { return false };
        let empty_part = name.iter().zip(&name[1..]).fold(false, |bad, (&a, &b)| bad | (a == b'/') & (b == b'/'));
        !forbidden && !empty_part && *first != b'/' && !name.ends_with(b"/")
    }

    /// What a `Class` entry may hold: a binary name, or the descriptor of an array.
    pub fn is_class_name(self, name: &[u8]) -> bool {
        if name.starts_with(b"[") { self.is_field_descriptor(name) } else { self.is_binary_name(name) }
    }

    pub fn is_field_descriptor(self, descriptor: &[u8]) -> bool {
        self.after_type(descriptor).is_some_and(<[u8]>::is_empty)
    }

    /// The slots that the parameters take, if `descriptor` is that of a method.
    pub fn method_slots(self, descriptor: &[u8]) -> Option<u32> {
        let (mut rest, mut slots) = (descriptor.strip_prefix(b"(")?, 0);
        loop {
            match rest {
                [b')', result @ ..] => return (result == b"V" || self.is_field_descriptor(result)).then_some(slots),
                [b'J' | b'D', ..] => slots += 2,
                _ => slots += 1,
            }
            rest = self.after_type(rest)?;
        }
    }

    /// What follows the field descriptor that `text` starts with.
    fn after_type(self, text: &[u8]) -> Option<&[u8]> {
        let dimensions = text.iter().position(|&byte| byte != b'[').filter(|&dimensions| dimensions <= 255)?;
        match &text[dimensions..] {
            [b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z', rest @ ..] => Some(rest),
            [b'L', rest @ ..] => {
                let end = rest.iter().position(|&byte| byte == b';')?;
                self.is_binary_name(&rest[..end]).then(|| &rest[end + 1..])
            }
            _ => None,
        }
    }
}

/// Characters beyond ASCII are all let through, as none of them can be confused with a separator.
fn is_identifier(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..))
}
