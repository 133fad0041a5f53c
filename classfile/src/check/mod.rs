//! Format checking (JVMS 4.8): what must hold of a class file beyond its structure.

mod attributes;
mod flags;
mod names;

pub use names::{Grammar, is_utf8};

use crate::{ClassFile, Constant, Error, Field, Kind, Method, ReferenceKind, access, attribute, descriptor};

/// A method's arguments, the receiver included, may fill this many slots (JVMS 4.3.3).
const MAX_ARGUMENT_SLOTS: u32 = 255;

impl ClassFile<'_> {
    /// Checks names, descriptors, flags and attributes. The JDK's own classes are trusted to pass.
    pub fn check(&self) -> Result<(), Error> {
        let checker = Checker { class: self, grammar: Grammar::of_version(self.version.major) };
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

impl Checker<'_, '_> {
    fn constants(&self) -> Result<(), Error> {
        let pool = &self.class.pool;
        let bootstraps = self.class.attribute(attribute::BOOTSTRAP_METHODS).filter(|_| self.class.version.major >= 51);
        let bootstraps = bootstraps.map(|bytes| attribute::bootstrap_methods(bytes).count());
        for (index, &constant) in pool.entries.iter().enumerate() {
            match constant {
                Constant::Utf8(bytes) => {
                    require!(is_utf8(bytes, self.class.version.major < 48), "Illegal UTF8 string in constant pool")
                }
                Constant::Class { name } => {
                    let name = pool.utf8(name)?;
                    require!(self.grammar.is_class_name(name), "Illegal class name \"{}\"", text(name));
                }
                Constant::NameAndType { .. } => match pool.name_and_type(index as u16)? {
                    (name, descriptor @ [b'(', ..]) => self.method_signature(name, descriptor).map(drop)?,
                    (name, descriptor) => self.field_signature(name, descriptor)?,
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
                    if !descriptor.starts_with(b"(") {
                        return Err(illegal_signature("Method", name, descriptor));
                    }
                    let is_initialiser = matches!(constant, Constant::Method { .. }) && name == b"<clinit>";
                    require!(!is_initialiser, "Bad method name at constant pool index {name_and_type}");
                }
                Constant::MethodHandle { kind, member } if !kind.is_field() => {
                    let constructs = kind == ReferenceKind::NewInvokeSpecial;
                    let name = pool.member(member)?.name;
                    let fits = if constructs { name == b"<init>" } else { !name.starts_with(b"<") };
                    let what = if constructs { "constructor" } else { "method" };
                    require!(fits, "Bad {what} name at constant pool index {member}");
                }
                Constant::MethodType { descriptor } => {
                    let descriptor = pool.utf8(descriptor)?;
                    self.grammar
                        .method_slots(descriptor)
                        .ok_or_else(|| illegal_signature("Method", b"", descriptor))?;
                }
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
        require!(flags::fit_class(class.access, class.version), "Illegal class modifiers 0x{:X}", class.access);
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

    fn field_signature(&self, name: &[u8], descriptor: &[u8]) -> Result<(), Error> {
        require!(self.grammar.is_field_name(name), "Illegal field name \"{}\"", text(name));
        let legal = self.grammar.is_field_descriptor(descriptor);
        if legal { Ok(()) } else { Err(illegal_signature("Field", name, descriptor)) }
    }

    /// Gives the slots that the parameters take.
    fn method_signature(&self, name: &[u8], descriptor: &[u8]) -> Result<u32, Error> {
        require!(self.grammar.is_method_name(name), "Illegal method name \"{}\"", text(name));
        let fits_name = match name {
            b"<clinit>" if self.class.version.major >= 51 => descriptor == b"()V",
            [b'<', ..] => descriptor::result(descriptor) == b"V",
            _ => true,
        };
        let slots = self.grammar.method_slots(descriptor).filter(|_| fits_name);
        slots.ok_or_else(|| illegal_signature("Method", name, descriptor))
    }

    fn field(&self, field: &Field<'_>) -> Result<(), Error> {
        let class = self.class;
        let fits = flags::fit_field(field.access, class.is_interface(), class.version);
        require!(fits, "Illegal field modifiers 0x{:X}", field.access);
        let descriptor = class.utf8(field.descriptor);
        self.field_signature(class.utf8(field.name), descriptor)?;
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
        let slots = self.method_signature(name, class.utf8(method.descriptor))?;
        require!(!class.is_interface() || name != b"<init>", "Interface cannot have a method named <init>");
        let fits = name == b"<clinit>"
            || flags::fit_method(method.access, name == b"<init>", class.is_interface(), class.version);
        require!(fits, "Method {} has illegal modifiers 0x{:X}", text(name), method.access);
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
    let mut items: smallvec::SmallVec<[T; 16]> = items.collect();
    items.sort_unstable();
    items.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

#[cold]
fn illegal_signature(what: &str, name: &[u8], descriptor: &[u8]) -> Error {
    Error::format(format!("{what} \"{}\" has illegal signature \"{}\"", text(name), text(descriptor)))
}
