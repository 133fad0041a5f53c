//! Format checking (JVMS 4.8): what must hold of a class file beyond its structure.

mod attributes;
mod flags;
mod names;

pub use names::{Grammar, Marks, is_utf8};

use std::cell::Cell;

use crate::error::CLASS;
use crate::{ClassFile, Constant, Error, Field, Kind, Method, ReferenceKind, access, attribute, descriptor};

/// A method's arguments, the receiver included, may fill this many slots (JVMS 4.3.3).
const MAX_ARGUMENT_SLOTS: u32 = 255;

impl ClassFile<'_> {
    /// Checks names, descriptors, flags and attributes. The JDK's own classes are trusted to pass.
    pub fn check(&self) -> Result<(), Error> {
        let checker = Checker { class: self, grammar: Grammar::of_version(self.version.major), texts: survey(self)? };
        checker.constants()?;
        checker.header()?;
        self.fields.iter().try_for_each(|field| checker.field(field))?;
        checker.unique("field", self.fields.iter().map(|field| (field.name, field.descriptor)))?;
        self.methods.iter().try_for_each(|method| checker.method(method))?;
        checker.unique("method", self.methods.iter().map(|method| (method.name, method.descriptor)))?;
        checker.class_attributes()
    }
}

struct Checker<'c, 'a> {
    class: &'c ClassFile<'a>,
    grammar: Grammar,
    /// By pool index.
    texts: Vec<Text>,
}

/// What is known of a `Utf8` entry.
#[derive(Clone, Default)]
struct Text {
    marks: Marks,
    /// Once it has passed as a descriptor: one more than the slots of its parameters, or 1 for a field's.
    checked: Cell<u16>,
}

fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Fails with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::Error::format(format!($($message)*)));
        }
    };
}
use require;

fn survey(class: &ClassFile<'_>) -> Result<Vec<Text>, Error> {
    let mut texts = vec![Text::default(); class.pool.entries.len()];
    for (text, constant) in texts.iter_mut().zip(&class.pool.entries) {
        if let Constant::Utf8(bytes) = constant {
            text.marks = Marks::of(bytes);
            let is_legal = text.marks.is_plain() || is_utf8(bytes, class.version.major < 48);
            require!(is_legal, "Illegal UTF8 string in constant pool");
        }
    }
    Ok(texts)
}

impl<'a> Checker<'_, 'a> {
    #[inline]
    fn text(&self, index: u16) -> Result<(&'a [u8], &Text), Error> {
        Ok((self.class.pool.utf8(index)?, &self.texts[usize::from(index)]))
    }

    fn constants(&self) -> Result<(), Error> {
        let pool = &self.class.pool;
        let bootstraps = self.class.attribute(attribute::BOOTSTRAP_METHODS).filter(|_| self.class.version.major >= 51);
        let bootstraps = bootstraps.map(|bytes| attribute::bootstrap_methods(bytes).count());
        for &constant in &pool.entries {
            match constant {
                Constant::Utf8(_) => continue,
                Constant::Class { name } => {
                    let (name, known) = self.text(name)?;
                    require!(self.grammar.is_class_name(name, known.marks), "Illegal class name \"{}\"", text(name));
                }
                Constant::NameAndType { name, descriptor } => match pool.utf8(descriptor)? {
                    [b'(', ..] => self.method_signature(name, descriptor).map(drop)?,
                    _ => self.field_signature(name, descriptor)?,
                },
                Constant::Field { name_and_type, .. } | Constant::Dynamic { name_and_type, .. } => {
                    let (name, descriptor) = pool.name_and_type(name_and_type)?;
                    if descriptor.starts_with(b"(") {
                        return Err(illegal_signature("Field", name, descriptor));
                    }
                }
                Constant::Method { name_and_type, .. }
                | Constant::InterfaceMethod { name_and_type, .. }
                | Constant::InvokeDynamic { name_and_type, .. } => {
                    let (name, descriptor) = pool.name_and_type(name_and_type)?;
                    let is_special = matches!(constant, Constant::Method { .. }) && name.starts_with(b"<");
                    require!(
                        !is_special || name == b"<init>",
                        "Bad method name at constant pool index {name_and_type}"
                    );
                    if !descriptor.starts_with(b"(") || is_special && descriptor::result_kind(descriptor) != Kind::Void
                    {
                        return Err(illegal_signature("Method", name, descriptor));
                    }
                }
                Constant::MethodHandle { kind, member } if !kind.is_field() => {
                    let constructs = kind == ReferenceKind::NewInvokeSpecial;
                    let name = pool.member(member)?.name;
                    let fits = if constructs { name == b"<init>" } else { !name.starts_with(b"<") };
                    let what = if constructs { "constructor" } else { "method" };
                    require!(fits, "Bad {what} name at constant pool index {member}");
                }
                Constant::MethodType { descriptor } => self.method_descriptor(b"", descriptor).map(drop)?,
                _ => {}
            }
            if let Constant::Dynamic { bootstrap, .. } | Constant::InvokeDynamic { bootstrap, .. } = constant {
                let count = bootstraps.ok_or_else(|| Error::format("Missing BootstrapMethods attribute"))?;
                require!(usize::from(bootstrap) < count, "Short length on BootstrapMethods");
            }
        }
        Ok(())
    }

    fn header(&self) -> Result<(), Error> {
        let class = self.class;
        require!(
            flags::fit_class(class.access, class.version),
            "Illegal class modifiers in class {CLASS}: 0x{:X}",
            class.access
        );
        require!(!class.name().starts_with(b"["), "Bad class name");
        require!(!class.name().ends_with(b"/"), "Illegal class name \"{}\"", text(class.name()));
        let parent = class.super_name().unwrap_or_default();
        require!(!parent.starts_with(b"["), "Bad superclass name");
        let fits = !class.is_interface() || parent == b"java/lang/Object";
        require!(fits, "Interfaces must have java.lang.Object as superclass");
        let names = class.interfaces.iter().map(|&index| class.pool.class_name(index).unwrap_or_default());
        require!(!names.clone().any(|name| name.starts_with(b"[")), "Bad interface name");
        match duplicate(names) {
            Some(name) => Err(Error::format(format!("Duplicate interface name \"{}\"", text(name)))),
            None => Ok(()),
        }
    }

    #[inline]
    fn field_name(&self, name: u16) -> Result<&'a [u8], Error> {
        let (name, known) = self.text(name)?;
        require!(self.grammar.is_field_name(name, known.marks), "Illegal field name \"{}\"", text(name));
        Ok(name)
    }

    fn field_signature(&self, name: u16, descriptor: u16) -> Result<(), Error> {
        let (name, (descriptor, known)) = (self.field_name(name)?, self.text(descriptor)?);
        if descriptor.starts_with(b"(")
            || known.checked.get() == 0 && !self.grammar.is_field_descriptor(descriptor, known.marks)
        {
            return Err(illegal_signature("Field", name, descriptor));
        }
        known.checked.set(1);
        Ok(())
    }

    /// Gives the slots that the parameters take.
    fn method_signature(&self, name: u16, descriptor: u16) -> Result<u32, Error> {
        let (name, known) = self.text(name)?;
        require!(self.grammar.is_method_name(name, known.marks), "Illegal method name \"{}\"", text(name));
        self.method_descriptor(name, descriptor)
    }

    fn method_descriptor(&self, name: &[u8], descriptor: u16) -> Result<u32, Error> {
        let (descriptor, known) = self.text(descriptor)?;
        if known.checked.get() == 0 || !descriptor.starts_with(b"(") {
            let slots = self.grammar.method_slots(descriptor, known.marks);
            let slots = slots.ok_or_else(|| illegal_signature("Method", name, descriptor))?;
            known.checked.set(u16::try_from(slots + 1).unwrap_or(u16::MAX));
        }
        Ok(u32::from(known.checked.get()) - 1)
    }

    fn field(&self, field: &Field<'_>) -> Result<(), Error> {
        let class = self.class;
        let fits = flags::fit_field(field.access, class.is_interface(), class.version);
        require!(fits, "Illegal field modifiers in class {CLASS}: 0x{:X}", field.access);
        let descriptor = class.utf8(field.descriptor);
        self.field_signature(field.name, field.descriptor)?;
        if field.access & access::STATIC != 0 && field.attributes.find(&class.pool, attribute::CONSTANT_VALUE).is_some()
        {
            let fits = match (Kind::of(descriptor).on_stack(), class.pool.get(field.constant_value)) {
                (Kind::Int, Constant::Integer(_))
                | (Kind::Long, Constant::Long(_))
                | (Kind::Float, Constant::Float(_))
                | (Kind::Double, Constant::Double(_)) => true,
                (_, Constant::String { .. }) => descriptor == b"Ljava/lang/String;",
                _ => false,
            };
            require!(fits, "Inconsistent constant value type");
        }
        self.field_attributes(field)
    }

    fn method(&self, method: &Method<'_>) -> Result<(), Error> {
        let class = self.class;
        let name = class.utf8(method.name);
        require!(!class.is_interface() || name != b"<init>", "Interface cannot have a method named <init>");
        let (slots, descriptor) =
            (self.method_signature(method.name, method.descriptor)?, class.utf8(method.descriptor));
        let fits_name = match name {
            b"<clinit>" if class.version.major >= 51 => descriptor == b"()V",
            [b'<', ..] => descriptor::result_kind(descriptor) == Kind::Void,
            _ => true,
        };
        if !fits_name {
            return Err(illegal_signature("Method", name, descriptor));
        }
        let fits = name == b"<clinit>"
            || flags::fit_method(method.access, name == b"<init>", class.is_interface(), class.version);
        require!(fits, "Method {} in class {CLASS} has illegal modifiers: 0x{:X}", text(name), method.access);
        let slots = slots + u32::from(method.access & access::STATIC == 0);
        require!(slots <= MAX_ARGUMENT_SLOTS, "Too many arguments in method signature");
        if let Some(code) = &method.code {
            require!(slots <= code.max_locals.into(), "Arguments can't fit into locals");
            self.code_attributes(code)?;
        }
        self.method_attributes(method)
    }

    fn unique(&self, what: &str, members: impl Iterator<Item = (u16, u16)>) -> Result<(), Error> {
        // Ordering by length first settles most comparisons without reading the text.
        let key = |(name, descriptor)| (self.class.utf8(name), self.class.utf8(descriptor));
        let keys = members.map(key).map(|(name, descriptor)| (name.len() << 16 | descriptor.len(), name, descriptor));
        let Some((_, name, descriptor)) = duplicate(keys) else { return Ok(()) };
        Err(Error::format(format!("Duplicate {what} name \"{}\" with signature \"{}\"", text(name), text(descriptor))))
    }
}

fn duplicate<T: Ord + Copy>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut items: smallvec::SmallVec<T, 16> = items.collect();
    items.sort_unstable();
    items.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

#[cold]
fn illegal_signature(what: &str, name: &[u8], descriptor: &[u8]) -> Error {
    let has_bad_name = descriptor.split_inclusive(|&byte| byte == b';').any(|part| {
        let name = part.strip_suffix(b";").and_then(|part| part.splitn(2, |&byte| byte == b'L').nth(1));
        name.is_some_and(|name| !Grammar::MODERN.is_class_name(name, Marks::of(name)))
    });
    Error::format(match has_bad_name {
        true => "Class name is empty or contains illegal character in descriptor".into(),
        false => format!("{what} \"{}\" in class {CLASS} has illegal signature \"{}\"", text(name), text(descriptor)),
    })
}
