//! The conversions between a lambda's interface and its implementation, as `LambdaMetafactory` specifies them.

use carafe_classfile::Kind;
use carafe_classfile::bytecode::opcode::CHECKCAST;

use super::builder::Builder;
use super::need;
use crate::meta::{Class, P};
use crate::reflect::boxes::{self, box_of, kind_of_box};
use crate::runtime::Result;
use crate::thread::Thread;

fn widens(from: Kind, to: Kind) -> bool {
    from != Kind::Void && boxes::widen(from, 0, to).is_some()
}

/// Whether a `from` can be passed for a `to`. Unless it is `strict`, any reference can be cast.
pub fn is_adaptable(thread: &mut Thread, from: P<Class>, to: P<Class>, strict: bool) -> Result<bool> {
    Ok(match (from.kind, to.kind) {
        _ if from == to => true,
        (Kind::Void, _) | (_, Kind::Void) => false,
        (Kind::Reference, Kind::Reference) => !strict || from.is_subtype_of(to),
        (Kind::Reference, kind) => kind_of_box(from).map_or(!strict, |boxed| widens(boxed, kind)),
        (kind, Kind::Reference) => box_of(thread, kind)?.is_subtype_of(to),
        (from, to) => widens(from, to),
    })
}

impl Builder {
    /// Casts the reference on the stack, unless it is sure to fit. Only a class's own name vouches for an interface.
    pub fn cast(&mut self, from: P<Class>, to: P<Class>) {
        if from != to && to != crate::class!("java/lang/Object") {
            self.with_class(CHECKCAST, to);
        }
    }

    /// Boxes the value on the stack, if it is primitive.
    pub fn boxed(&mut self, thread: &mut Thread, kind: Kind) -> Result<Option<()>> {
        if kind == Kind::Reference {
            return Ok(Some(()));
        }
        let class = box_of(thread, kind)?;
        Ok(self.call(class, "valueOf", &format!("({})L{};", char::from(kind.letter()), class.name)))
    }

    fn unbox(&mut self, owner: P<Class>, kind: Kind) -> Option<()> {
        self.call(owner, &format!("{}Value", kind.name()), &format!("(){}", char::from(kind.letter())))
    }

    /// Converts the `from` on the stack to a `to`, of which it is adaptable.
    pub fn adapt(&mut self, thread: &mut Thread, from: P<Class>, to: P<Class>) -> Result<Option<()>> {
        match (from.kind, to.kind, kind_of_box(from)) {
            (_, Kind::Void, _) => {}
            (Kind::Reference, Kind::Reference, _) => self.cast(from, to),
            (Kind::Reference, kind, Some(boxed)) => {
                let unboxed = if matches!(boxed, Kind::Char | Kind::Boolean) { boxed } else { kind };
                need!(self.unbox(from, unboxed).or_else(|| self.unbox(from.superclass?, unboxed)));
                self.code.convert(unboxed, kind);
            }
            (Kind::Reference, kind, None) => {
                let is_number = !matches!(kind, Kind::Char | Kind::Boolean);
                let owner = if is_number { crate::class!(thread, "java/lang/Number")? } else { box_of(thread, kind)? };
                self.cast(from, owner);
                need!(self.unbox(owner, kind));
            }
            (kind, Kind::Reference, _) => return self.boxed(thread, kind),
            (from, to, _) => _ = self.code.convert(from, to),
        }
        Ok(Some(()))
    }
}
