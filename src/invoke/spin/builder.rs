//! Writing and defining the hidden class of a call site.

use std::sync::atomic::Ordering;

use carafe_classfile::bytecode::opcode::*;
use carafe_classfile::write::{Assembler, ClassWriter};
use carafe_classfile::{Version, access, descriptor};

use super::{Site, need};
use crate::class::{self, Definition, Hidden};
use crate::meta::{Access, Class, Link, Method, P};
use crate::offset;
use crate::runtime::{Local, Result};
use crate::thread::Thread;

/// The name of the static method that a site is linked to. Reflection leaves it out.
pub const ENTRY: &[u8] = b"call$site";

/// A class that is trusted like the JDK's, and whose `Class` entries are resolved from the start. So its code can use
/// any class, and never calls a loader.
pub struct Builder {
    pub file: ClassWriter,
    /// The method that is being written.
    pub code: Assembler,
    /// The class's own entry.
    pub this: u16,
    caller: P<Class>,
    name: Vec<u8>,
    resolved: Vec<(u16, P<Class>)>,
}

impl Builder {
    pub fn new(caller: P<Class>, suffix: &str) -> Builder {
        let mut name = caller.name.bytes().to_vec();
        if let Some(plus) = name.iter().rposition(|&byte| byte == b'+').filter(|_| caller.is_hidden()) {
            name[plus] = b'_';
        }
        name.extend(suffix.as_bytes());
        let mut file = ClassWriter::default();
        Builder { this: file.class(&name), file, code: Assembler::new(0, 0), caller, name, resolved: Vec::new() }
    }

    /// Begins a method whose arguments fill `locals`, and that needs up to `stack` slots more than a few.
    pub fn begin(&mut self, locals: u16, stack: u16) {
        self.code = Assembler::new(stack + 8, locals);
    }

    /// Ends the method.
    pub fn end(&mut self, access: u16, name: &[u8], descriptor: &[u8]) {
        self.file.add_method(access, name, descriptor, &self.code);
    }

    pub fn class(&mut self, class: P<Class>) -> u16 {
        let index = self.file.class(class.name.bytes());
        self.resolved.push((index, class));
        index
    }

    /// An instruction whose operand is `class`.
    pub fn with_class(&mut self, op: u8, class: P<Class>) {
        let index = self.class(class);
        self.code.with(op, index);
    }

    /// Pushes a string, given in modified UTF-8.
    pub fn string(&mut self, text: &[u8]) {
        self.code.with(LDC_W, self.file.string(text));
    }

    /// An instruction whose operand is a field or method of `owner`.
    pub fn with_member(&mut self, op: u8, owner: P<Class>, name: &[u8], signature: &[u8]) {
        let class = self.class(owner);
        self.code.with(op, self.file.member(class, owner.is_interface(), name, signature));
        if op == INVOKEINTERFACE {
            self.code.op(descriptor::parameter_slots(signature) as u8 + 1).op(0);
        }
    }

    /// Calls `method` as a member of `owner`.
    pub fn call_in(&mut self, owner: P<Class>, method: &Method) {
        let op = match method {
            _ if method.is_static() => INVOKESTATIC,
            _ if method.is_constructor() => INVOKESPECIAL,
            _ if owner.is_interface() => INVOKEINTERFACE,
            _ => INVOKEVIRTUAL,
        };
        self.with_member(op, owner, method.name.bytes(), method.descriptor.bytes());
    }

    /// Calls a method that `owner` declares. None if this JDK's has no such method.
    pub fn call(&mut self, owner: P<Class>, name: &str, signature: &str) -> Option<()> {
        owner.declared_method(name.as_bytes(), signature.as_bytes()).map(|method| self.call_in(owner, &method))
    }

    /// Defines and initialises the class, whose last method is its entry.
    pub fn define(
        mut self,
        thread: &mut Thread,
        nest_host: Option<P<Class>>,
        interfaces: &[P<Class>],
    ) -> Result<Option<P<Class>>> {
        let (caller, parent) = (self.caller, self.class(crate::class!("java/lang/Object")));
        let indices: Vec<u16> = interfaces.iter().map(|&interface| self.class(interface)).collect();
        let flags = (Access::FINAL | Access::SUPER | Access::SYNTHETIC).bits();
        let bytes = need!(self.file.finish(Version::NEWEST, flags, self.this, parent, &indices));
        let is_weak = caller.arena != P::to(&caller.loader.arena);
        let definition = Definition {
            name: Some(&self.name),
            source: Some(caller.name.bytes()),
            protection_domain: thread.load(caller.mirror.into(), offset!("java/lang/Class", "protectionDomain")),
            hidden: Some(Hidden { nest_host, class_data: Local::NULL, vm_annotations: false, is_weak }),
            generated: Some(interfaces),
            ..Definition::new(caller.loader, &bytes)
        };
        let class = class::define(thread, definition)?;
        class.keep_loaded(&caller);
        caller.keep_loaded(&class);
        for (index, resolved) in self.resolved {
            class.pool.resolved[usize::from(index)].store(resolved.address(), Ordering::Release);
        }
        class::constraints::check_overrides(thread, class)?;
        class::initialize(thread, class).map(|()| Some(class))
    }

    /// Ends the one method of a class that implements nothing, and links `site` to it.
    pub fn link(mut self, thread: &mut Thread, site: &Site) -> Result<Option<Link>> {
        self.end(access::STATIC | access::PRIVATE, ENTRY, site.signature.descriptor);
        Ok(self.define(thread, None, &[])?.map(link_to))
    }
}

/// The link to the entry of a class that [`Builder::define`] made.
pub fn link_to(class: P<Class>) -> Link {
    Link { target: class.methods.pointers().next_back(), appendix: None, bci: 0, next: None }
}
