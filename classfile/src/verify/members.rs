//! The type rules of the instructions that name constants, fields and methods.

use super::frame::BAD_OPERAND;
use super::types::{Signature, Type};
use super::{Hierarchy, Verdict, Verifier, reject, require};
use crate::Constant;
use crate::bytecode::{InvokeKind, opcode};

pub(super) const BAD_CONSTANT: &str = "Illegal type at constant pool entry";
const BAD_CONSTRUCTOR: &str = "Bad <init> method call";
const INTERNAL_METHOD: &str = "Illegal call to internal method";

/// A reference to a field or method. The name and descriptor are indices in the pool.
#[derive(Clone, Copy)]
pub(super) struct Member {
    class: Type,
    name: u16,
    descriptor: u16,
}

impl<H: Hierarchy> Verifier<'_, '_, H> {
    #[inline]
    fn name_and_type(&self, index: u16) -> Verdict<(u16, u16)> {
        match self.types.class.pool.get(index) {
            Constant::NameAndType { name, descriptor } => Ok((name, descriptor)),
            _ => reject(BAD_CONSTANT),
        }
    }

    #[inline]
    fn member(&mut self, class: u16, name_and_type: u16) -> Verdict<(Member, Signature)> {
        let (name, descriptor) = self.name_and_type(name_and_type)?;
        Ok((Member { class: self.types.of_class(class)?, name, descriptor }, self.types.signature(descriptor)))
    }

    /// The type that `ldc`, or if `wide` then `ldc2_w`, pushes.
    pub(super) fn constant(&mut self, index: u16, wide: bool) -> Verdict<Type> {
        let class = self.types.class;
        let pushed = match class.pool.get(index) {
            Constant::Integer(_) => Type::INT,
            Constant::Float(_) => Type::FLOAT,
            Constant::Long(_) => Type::LONG,
            Constant::Double(_) => Type::DOUBLE,
            Constant::String { .. } => self.types.string,
            Constant::Class { .. } if class.version.major >= 49 => self.types.named(b"java/lang/Class"),
            Constant::MethodHandle { .. } => self.types.named(b"java/lang/invoke/MethodHandle"),
            Constant::MethodType { .. } => self.types.named(b"java/lang/invoke/MethodType"),
            Constant::Dynamic { name_and_type, .. } => {
                self.types.signature(self.name_and_type(name_and_type)?.1).result.unwrap_or(Type::TOP)
            }
            _ => return reject(BAD_CONSTANT),
        };
        require(pushed.is_wide() == wide, BAD_CONSTANT).map(|()| pushed)
    }

    /// A field and its type.
    pub(super) fn field(&mut self, index: u16) -> Verdict<(Member, Type)> {
        let Constant::Field { class, name_and_type } = self.types.class.pool.get(index) else {
            return reject(BAD_CONSTANT);
        };
        let (field, signature) = self.member(class, name_and_type)?;
        require(field.class.dimensions() == 0, "Expecting reference to class")?;
        Ok((field, signature.result.unwrap_or(Type::TOP)))
    }

    pub(super) fn get_field(&mut self, index: u16) -> Verdict<Type> {
        let (field, value) = self.field(index)?;
        let object = self.pop(field.class)?;
        self.check_protected(field, object).map(|()| value)
    }

    pub(super) fn put_field(&mut self, index: u16) -> Verdict {
        let (field, value) = self.field(index)?;
        self.pop(value)?;
        let object = self.pop_slot()?;
        // A constructor may set its own class's fields before it calls another constructor.
        if object == Type::UNINITIALIZED_THIS && field.class == Type::CURRENT {
            let class = self.types.class;
            let text = |name, descriptor| (class.utf8(name), class.utf8(descriptor));
            if class.fields.iter().any(|own| text(own.name, own.descriptor) == text(field.name, field.descriptor)) {
                return Ok(());
            }
        }
        self.assign(object, field.class, BAD_OPERAND)?;
        self.check_protected(field, object)
    }

    /// JVMS 4.10.1.8: a superclass's protected member may be used from another package only on this class's instances.
    fn check_protected(&mut self, member: Member, object: Type) -> Verdict {
        let (0, Some(owner)) = (member.class.dimensions(), member.class.name()) else { return Ok(()) };
        if object == Type::CURRENT || member.class == Type::CURRENT {
            return Ok(());
        }
        let (hierarchy, class) = (self.types.hierarchy, self.types.class);
        let (owner, name) = (self.types.name(owner), class.utf8(member.name));
        let ancestor = self.types.ancestry(hierarchy.current()).skip(1).find(|&class| hierarchy.name(class) == owner);
        let descriptor = class.utf8(member.descriptor);
        if !ancestor.is_some_and(|ancestor| hierarchy.is_protected_elsewhere(ancestor, name, descriptor))
            || object.dimensions() > 0 && name == b"clone" && member.class == self.types.object
        {
            return Ok(());
        }
        // Any object may pass for an interface, which must not open `Object`'s protected methods to it.
        let what = match self.code.bytes[self.bci as usize] {
            opcode::GETFIELD => "Bad access to protected data in getfield",
            opcode::PUTFIELD => "Bad access to protected data in putfield",
            opcode::INVOKEVIRTUAL => "Bad access to protected data in invokevirtual",
            _ => "Bad access to protected <init> method",
        };
        require(object != self.types.object, what)?;
        self.assign(object, Type::CURRENT, what)
    }

    /// Pops the arguments, and gives the slots that they took.
    #[inline]
    fn pop_arguments(&mut self, signature: Signature) -> Verdict<usize> {
        let depth = self.frame.stack.len();
        for parameter in signature.parameters().rev() {
            self.pop(self.types.parameter(parameter))?;
        }
        Ok(depth - self.frame.stack.len())
    }

    fn push_result(&mut self, signature: Signature) -> Verdict {
        signature.result.map_or(Ok(()), |result| self.push(result))
    }

    /// The last two bytes of `invokeinterface` or `invokedynamic`.
    fn trailing_bytes(&self) -> &[u8] {
        &self.code.bytes[self.bci as usize + 3..][..2]
    }

    pub(super) fn invoke_dynamic(&mut self, index: u16) -> Verdict {
        let Constant::InvokeDynamic { name_and_type, .. } = self.types.class.pool.get(index) else {
            return reject(BAD_CONSTANT);
        };
        require(self.trailing_bytes() == [0, 0], "Third and fourth operand bytes of invokedynamic must be zero")?;
        let (name, descriptor) = self.name_and_type(name_and_type)?;
        require(!self.types.class.utf8(name).starts_with(b"<"), INTERNAL_METHOD)?;
        let signature = self.types.signature(descriptor);
        self.pop_arguments(signature)?;
        self.push_result(signature)
    }

    pub(super) fn invoke(&mut self, kind: InvokeKind, index: u16) -> Verdict {
        let file = self.types.class;
        let takes_interface = kind == InvokeKind::Interface || kind != InvokeKind::Virtual && file.version.major >= 52;
        let (class, name_and_type) = match file.pool.get(index) {
            Constant::Method { class, name_and_type } if kind != InvokeKind::Interface => (class, name_and_type),
            Constant::InterfaceMethod { class, name_and_type } if takes_interface => (class, name_and_type),
            _ => return reject(BAD_CONSTANT),
        };
        let (method, signature) = self.member(class, name_and_type)?;
        let slots = self.pop_arguments(signature)?;
        match (kind, file.utf8(method.name)) {
            (InvokeKind::Special, b"<init>") => self.construct(method)?,
            (_, [b'<', ..]) => return reject(INTERNAL_METHOD),
            (InvokeKind::Static, _) => {}
            (InvokeKind::Special, _) => {
                self.check_special(method.class)?;
                self.pop(Type::CURRENT)?;
            }
            (InvokeKind::Virtual, _) => {
                let object = self.pop(method.class)?;
                self.check_protected(method, object)?;
            }
            (InvokeKind::Interface, _) => {
                let counts = self.trailing_bytes();
                require(usize::from(counts[0]) == slots + 1, "Inconsistent args count operand in invokeinterface")?;
                require(counts[1] == 0, "Fourth operand byte of invokeinterface must be zero")?;
                self.pop(method.class)?;
            }
        }
        self.push_result(signature)
    }

    fn is_direct_supertype(&mut self, candidate: Type) -> bool {
        let class = self.types.class;
        let mut supertypes = std::iter::once(&class.super_class).chain(&class.interfaces);
        supertypes.any(|&index| self.types.of_class(index).is_ok_and(|supertype| supertype == candidate))
    }

    /// `invokespecial` may name this class, a superclass or a direct superinterface.
    fn check_special(&mut self, owner: Type) -> Verdict {
        if owner == Type::CURRENT || self.is_direct_supertype(owner) {
            return Ok(());
        }
        let (hierarchy, name) = (self.types.hierarchy, owner.name().map(|name| self.types.name(name)));
        let mut ancestry = self.types.ancestry(hierarchy.current());
        if owner.dimensions() == 0 && ancestry.any(|class| Some(hierarchy.name(class)) == name) {
            return Ok(());
        }
        // This class is assignable to any interface.
        match self.types.is_assignable(Type::CURRENT, owner)? {
            true => {
                reject("Bad invokespecial instruction: interface method to invoke is not in a direct superinterface.")
            }
            false => reject("Bad invokespecial instruction: current class isn't assignable to reference class."),
        }
    }

    fn construct(&mut self, constructor: Member) -> Verdict {
        let object = self.pop_reference()?;
        let initialized = match object.creation() {
            _ if object == Type::UNINITIALIZED_THIS => {
                let fits = constructor.class == Type::CURRENT
                    || constructor.class == self.types.of_class(self.types.class.super_class)?;
                require(fits, BAD_CONSTRUCTOR)?;
                self.frame.constructing = false;
                Type::CURRENT
            }
            Some(bci) => {
                let Some(&[opcode::NEW, high, low, ..]) = self.code.bytes.get(bci as usize..) else {
                    return reject("Expecting new instruction");
                };
                let class = self.types.of_class(u16::from_be_bytes([high, low]))?;
                require(class == constructor.class, "Call to wrong <init> method")?;
                self.check_protected(constructor, class)?;
                class
            }
            _ => return reject("Bad operand type when invoking <init>"),
        };
        self.frame.replace(object, initialized);
        Ok(())
    }
}
