//! The grammar of names and descriptors (JVMS 4.2 and 4.3), and of modified UTF-8 (JVMS 4.4.7).

/// Whether `bytes` are modified UTF-8. Class files before version 48 may use longer forms than they need.
pub fn is_utf8(bytes: &[u8], allow_overlong: bool) -> bool {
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

/// Which of the characters that matter to the grammar a text has. One pass finds them all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks(u8);

impl Marks {
    const SLASH: u8 = 1;
    const TWO_SLASHES: u8 = 2;
    const DOT: u8 = 4;
    const SEMICOLON: u8 = 8;
    const BRACKET: u8 = 16;
    const ANGLE: u8 = 32;
    /// Zero, or beyond ASCII.
    const UNUSUAL: u8 = 64;

    #[inline]
    pub fn of(text: &[u8]) -> Marks {
        const TABLE: [u8; 256] = {
            let (mut table, mut byte) = ([0; 256], 0);
            while byte < 256 {
                table[byte] = match byte as u8 {
                    b'/' => Marks::SLASH,
                    b'.' => Marks::DOT,
                    b';' => Marks::SEMICOLON,
                    b'[' => Marks::BRACKET,
                    b'<' | b'>' => Marks::ANGLE,
                    0 | 0x80.. => Marks::UNUSUAL,
                    _ => 0,
                };
                byte += 1;
            }
            table
        };
        let (mut any, mut twice, mut previous) = (0, 0, 0);
        for &byte in text {
            let mark = TABLE[usize::from(byte)];
            (any, twice, previous) = (any | mark, twice | mark & previous, mark);
        }
        Marks(any | ((twice & Marks::SLASH) * Marks::TWO_SLASHES))
    }

    fn lacks(self, marks: u8) -> bool {
        self.0 & marks == 0
    }

    /// Whether the text is ASCII with no zero, and so modified UTF-8.
    pub fn is_plain(self) -> bool {
        self.lacks(Marks::UNUSUAL)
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

    #[inline]
    pub fn is_field_name(self, name: &[u8], marks: Marks) -> bool {
        if self.identifiers_only {
            return is_identifier(name) && !name[0].is_ascii_digit();
        }
        !name.is_empty() && marks.lacks(Marks::SLASH | Marks::DOT | Marks::SEMICOLON | Marks::BRACKET)
    }

    #[inline]
    pub fn is_method_name(self, name: &[u8], marks: Marks) -> bool {
        if marks.lacks(Marks::ANGLE) {
            self.is_field_name(name, marks)
        } else {
            matches!(name, b"<init>" | b"<clinit>")
        }
    }

    /// A binary name in internal form, which has no semicolon and is part of a text with these marks.
    #[inline]
    fn is_binary_name(self, name: &[u8], marks: Marks) -> bool {
        let (Some(&first), Some(&last)) = (name.first(), name.last()) else { return false };
        marks.lacks(Marks::DOT | Marks::TWO_SLASHES)
            && match self.identifiers_only {
                true => {
                    !first.is_ascii_digit()
                        && name.split(|&byte| byte == b'/').all(|part| part.is_empty() || is_identifier(part))
                }
                false => first != b'/' && last != b'/' && (marks.lacks(Marks::BRACKET) || !name.contains(&b'[')),
            }
    }

    /// What a `Class` entry may hold: a binary name, or the descriptor of an array.
    pub fn is_class_name(self, name: &[u8], marks: Marks) -> bool {
        match name {
            [b'[', ..] => self.is_field_descriptor(name, marks),
            _ => marks.lacks(Marks::SEMICOLON) && self.is_binary_name(name, marks),
        }
    }

    pub fn is_field_descriptor(self, descriptor: &[u8], marks: Marks) -> bool {
        self.after_type(descriptor, marks).is_some_and(<[u8]>::is_empty)
    }

    /// The slots that the parameters take, if `descriptor` is that of a method.
    pub fn method_slots(self, descriptor: &[u8], marks: Marks) -> Option<u32> {
        let (mut rest, mut slots) = (descriptor.strip_prefix(b"(")?, 0);
        loop {
            match rest {
                [b')', result @ ..] => {
                    return (result == b"V" || self.is_field_descriptor(result, marks)).then_some(slots);
                }
                [b'J' | b'D', ..] => slots += 2,
                _ => slots += 1,
            }
            rest = self.after_type(rest, marks)?;
        }
    }

    /// What follows the field descriptor that `text` starts with.
    #[inline]
    fn after_type(self, text: &[u8], marks: Marks) -> Option<&[u8]> {
        let dimensions = text.iter().position(|&byte| byte != b'[').filter(|&dimensions| dimensions <= 255)?;
        match &text[dimensions..] {
            [b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z', rest @ ..] => Some(rest),
            [b'L', rest @ ..] => {
                let end = crate::descriptor::end_of_name(rest)?;
                self.is_binary_name(&rest[..end], marks).then(|| &rest[end + 1..])
            }
            _ => None,
        }
    }
}

/// Characters beyond ASCII are all let through, as none of them can be confused with a separator.
fn is_identifier(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..))
}
