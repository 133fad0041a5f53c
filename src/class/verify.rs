//! Runs the verifier on a loaded class.

use std::cell::RefCell;

use carafe_classfile::ClassFile;
use carafe_classfile::verify::{self, Failure, Hierarchy};

use crate::meta::{Access, Class, P};
use crate::runtime::{Result, Thrown};
use crate::thread::Thread;
use crate::throw;

struct Loaded<'t> {
    thread: RefCell<&'t mut Thread>,
    current: P<Class>,
}

impl Hierarchy for Loaded<'_> {
    type Class = P<Class>;

    fn current(&self) -> P<Class> {
        self.current
    }

    fn load(&self, name: &[u8]) -> Option<P<Class>> {
        let class = super::load(&mut self.thread.borrow_mut(), self.current.loader, name).ok()?;
        if self.current.loader.is_stand_in() {
            crate::archive::note_verified_with(self.current, class);
        }
        Some(class)
    }

    fn name(&self, class: P<Class>) -> &[u8] {
        class.name.bytes()
    }

    fn superclass(&self, class: P<Class>) -> Option<P<Class>> {
        class.superclass
    }

    fn is_interface(&self, class: P<Class>) -> bool {
        class.is_interface()
    }

    fn is_protected_elsewhere(&self, class: P<Class>, name: &[u8], descriptor: &[u8]) -> bool {
        let member = class.ancestry().find_map(|class| match descriptor.starts_with(b"(") {
            true => class.declared_method(name, descriptor).map(|method| (class, method.access)),
            false => class.declared_field(name, descriptor).map(|field| (class, field.access)),
        });
        member.is_some_and(|(holder, access)| {
            access.contains(Access::PROTECTED) && !holder.shares_package_with(&self.current)
        })
    }
}

/// Throws `VerifyError` if the class's bytecode is not safe to run, or the error of a class that that depends on.
pub fn verify(thread: &mut Thread, class: P<Class>) -> Result {
    if crate::archive::is_still_verified(thread, class)? {
        return Ok(());
    }
    let file = ClassFile::parse(class.file.all()).expect("the class was defined from these bytes");
    let outcome = verify::verify(&file, &Loaded { thread: RefCell::new(thread), current: class });
    match outcome {
        Ok(()) => Ok(()),
        Err(Failure::Loading) => Err(Thrown),
        Err(Failure::Rejected(message)) => throw!(thread, "java/lang/VerifyError", "{message}"),
        Err(Failure::Format(message)) => throw!(thread, "java/lang/ClassFormatError", "{message}"),
    }
}
