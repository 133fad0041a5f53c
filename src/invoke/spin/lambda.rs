//! `LambdaMetafactory`: a class that implements an interface by calling a method.

use carafe_classfile::bytecode::opcode::*;
use carafe_classfile::{Kind, ReferenceKind, access, descriptor};
use smallvec::SmallVec;

use super::builder::{Builder, ENTRY, link_to};
use super::conversion::is_adaptable;
use super::{Signature, Site, handle, need};
use crate::class::{self, lookup, resolve};
use crate::meta::{Access, Class, Constant, Link, Method, MethodFlags, P};
use crate::runtime::{Result, objects};
use crate::thread::Thread;

const SERIALIZABLE: i32 = 1;
const MARKERS: i32 = 2;
const BRIDGES: i32 = 4;

struct Lambda<'s> {
    site: &'s Site,
    interfaces: SmallVec<P<Class>, 2>,
    /// The interface's method, then its bridges.
    methods: SmallVec<Signature, 1>,
    /// The types that every call is held to.
    dynamic: Signature,
    serializable: bool,
    method: P<Method>,
    /// The class through which `method` is named.
    owner: P<Class>,
    /// What `method` takes, with any receiver, and gives.
    implementation: Signature,
}

/// `metafactory`.
pub fn plain(thread: &mut Thread, site: &Site) -> Result<Option<Link>> {
    need!(if site.arguments.len() == 3);
    need!(Lambda::read(thread, site)?).spin(thread)
}

/// `altMetafactory`.
pub fn with_extras(thread: &mut Thread, site: &Site) -> Result<Option<Link>> {
    let mut lambda = need!(Lambda::read(thread, site)?);
    let Constant::Integer(flags) = site.argument(3) else { return Ok(None) };
    let mut next = 4;
    for list in [MARKERS, BRIDGES].into_iter().filter(|list| flags & list != 0) {
        let Constant::Integer(count @ 0..) = site.argument(next) else { return Ok(None) };
        for position in next + 1..=next + count as usize {
            match (list, site.argument(position)) {
                (MARKERS, Constant::Class(_)) => {
                    lambda.interfaces.push(resolve::class(&mut *thread, site.caller, site.arguments[position])?);
                }
                (BRIDGES, Constant::MethodType(bridge)) => {
                    lambda.methods.push(Signature::resolve(thread, site.caller, bridge)?);
                }
                _ => return Ok(None),
            }
        }
        next += 1 + count as usize;
    }
    need!(if next == site.arguments.len());
    lambda.serializable = flags & SERIALIZABLE != 0;
    lambda.spin(thread)
}

fn is_distinct<T: PartialEq>(items: impl Iterator<Item = T> + Clone) -> bool {
    items.clone().enumerate().all(|(position, item)| !items.clone().take(position).any(|earlier| earlier == item))
}

impl<'s> Lambda<'s> {
    fn read(thread: &mut Thread, site: &'s Site) -> Result<Option<Lambda<'s>>> {
        let caller = site.caller;
        let (Constant::MethodType(erased), Constant::MethodType(dynamic)) = (site.argument(0), site.argument(2)) else {
            return Ok(None);
        };
        let (kind, index, _) = need!(handle(caller, site.argument(1)).filter(|(kind, ..)| !kind.is_field()));
        let erased = Signature::resolve(thread, caller, erased)?;
        let (method, owner) = resolve::find_method((&mut *thread).into(), caller, index)?;
        let fits_kind = match kind {
            ReferenceKind::InvokeSpecial => method.holder == caller && method.access.contains(Access::PRIVATE),
            ReferenceKind::NewInvokeSpecial => !owner.access.contains(Access::ABSTRACT),
            _ => true,
        };
        need!(if fits_kind && method.is_static() == (kind == ReferenceKind::InvokeStatic) && !owner.is_array());
        // The new class is no subclass of the caller's superclasses, and is not the caller.
        need!(if !method.access.contains(Access::PROTECTED) || method.holder.shares_package_with(&caller));
        need!(if !method.flags.contains(MethodFlags::CALLER_SENSITIVE) && !lookup::is_signature_polymorphic(&method));
        class::link(thread, owner)?;
        let mut implementation = Signature::resolve(thread, caller, method.descriptor)?;
        match kind {
            ReferenceKind::InvokeStatic => {}
            ReferenceKind::NewInvokeSpecial => implementation.result = owner,
            ReferenceKind::InvokeSpecial => implementation.parameters.insert(0, caller),
            _ => implementation.parameters.insert(0, owner),
        }
        let dynamic = Signature::resolve(thread, caller, dynamic)?;
        let (interfaces, methods) = ([site.signature.result].into_iter().collect(), [erased].into());
        Ok(Some(Lambda { site, interfaces, methods, dynamic, serializable: false, method, owner, implementation }))
    }

    /// The linkage invariants that `LambdaMetafactory` lists.
    fn is_valid(&self, thread: &mut Thread) -> Result<bool> {
        let Lambda { dynamic, implementation, .. } = self;
        let captured = &self.site.signature.parameters;
        let is_open =
            |interface: &P<Class>| interface.is_interface() && interface.attribute("PermittedSubclasses").is_none();
        let mut valid = !self.site.name.bytes().starts_with(b"<")
            && self.site.name.bytes() != ENTRY
            && self.interfaces.iter().all(is_open)
            && is_distinct(self.interfaces.iter())
            && is_distinct(self.methods.iter().map(|method| method.descriptor))
            && captured.len() + dynamic.parameters.len() == implementation.parameters.len()
            && self.site.signature.slots() < 250;
        let has_receiver = !self.method.is_static() && !self.method.is_constructor();
        let given = captured.iter().chain(&dynamic.parameters).zip(&implementation.parameters);
        for (position, (&given, &wanted)) in given.enumerate() {
            valid &= match position {
                0 if has_receiver => given.is_subtype_of(wanted),
                _ if position < captured.len() => given == wanted,
                _ => is_adaptable(thread, given, wanted, true)?,
            };
        }
        valid &=
            dynamic.result.kind == Kind::Void || is_adaptable(thread, implementation.result, dynamic.result, false)?;
        for method in &self.methods {
            valid &= method.parameters.len() == dynamic.parameters.len()
                && dynamic
                    .parameters
                    .iter()
                    .zip(&method.parameters)
                    .all(|(given, &wanted)| given.is_subtype_of(wanted))
                && dynamic.result.is_subtype_of(method.result);
        }
        Ok(valid)
    }

    fn spin(mut self, thread: &mut Thread) -> Result<Option<Link>> {
        need!(if self.is_valid(thread)?);
        let marker = crate::class!(thread, "java/io/Serializable")?;
        match (self.serializable, self.interfaces.iter().any(|interface| interface.is_subtype_of(marker))) {
            (true, false) => self.interfaces.push(marker),
            (false, true) => return Ok(None),
            _ => {}
        }
        let (site, mut builder) = (self.site, Builder::new(self.site.caller, "$$Lambda"));
        let fields = self.write_constructor(&mut builder);
        for method in &self.methods {
            need!(self.write_forwarder(thread, &mut builder, &fields, method)?);
        }
        if self.serializable {
            need!(self.write_replacement(thread, &mut builder, &fields)?);
        }
        self.write_entry(&mut builder);
        let nest_host = class::access::nest_host(&mut *thread, site.caller)?;
        let class = need!(builder.define(thread, Some(nest_host), &self.interfaces)?);
        // A lambda that captures nothing has one instance.
        let instance = fields.is_empty().then(|| objects::allocate_instance(thread, class)).transpose()?;
        Ok(Some(Link { appendix: instance.map(|instance| site.caller.arena().root(instance)), ..link_to(class) }))
    }

    fn constructor_descriptor(&self) -> Vec<u8> {
        let text = self.site.signature.descriptor;
        [&text[..text.len() - descriptor::result(text).len()], b"V"].concat()
    }

    /// Gives the kind and the pool entry of the field for each captured value.
    fn write_constructor(&self, builder: &mut Builder) -> Vec<(Kind, u16)> {
        let (mut fields, mut local) = (Vec::new(), 1);
        builder.begin(1, 0);
        builder.code.load(Kind::Reference, 0);
        builder.with_member(INVOKESPECIAL, crate::class!("java/lang/Object"), b"<init>", b"()V");
        for (number, captured) in (1..).zip(descriptor::parameters(self.site.signature.descriptor)) {
            let (name, kind) = (format!("arg${number}"), Kind::of(captured));
            builder.file.add_field(access::PRIVATE | access::FINAL, name.as_bytes(), captured);
            let field = builder.file.member(builder.this, false, name.as_bytes(), captured);
            builder.code.load(Kind::Reference, 0).load(kind, local).with(PUTFIELD, field);
            fields.push((kind, field));
            local += kind.slots();
        }
        builder.code.leave(Kind::Void);
        builder.end(access::PRIVATE, b"<init>", &self.constructor_descriptor());
        fields
    }

    fn write_forwarder(
        &self,
        thread: &mut Thread,
        builder: &mut Builder,
        fields: &[(Kind, u16)],
        method: &Signature,
    ) -> Result<Option<()>> {
        builder.begin(1 + method.slots(), self.implementation.slots());
        if self.method.is_constructor() {
            builder.with_class(NEW, self.owner);
            builder.code.op(DUP);
        }
        for &(_, field) in fields {
            builder.code.load(Kind::Reference, 0).with(GETFIELD, field);
        }
        let (mut local, wanted) = (1, &self.implementation.parameters[fields.len()..]);
        for ((&given, &dynamic), &wanted) in method.parameters.iter().zip(&self.dynamic.parameters).zip(wanted) {
            builder.code.load(given.kind, local);
            builder.cast(given, dynamic);
            need!(builder.adapt(thread, dynamic, wanted)?);
            local += given.kind.slots();
        }
        builder.call_in(self.owner, &self.method);
        need!(builder.adapt(thread, self.implementation.result, method.result)?);
        builder.code.leave(method.result.kind);
        builder.end(access::PUBLIC, self.site.name.bytes(), method.descriptor);
        Ok(Some(()))
    }

    /// `writeReplace`, which describes the lambda so that its caller's `$deserializeLambda$` can make it again.
    fn write_replacement(
        &self,
        thread: &mut Thread,
        builder: &mut Builder,
        fields: &[(Kind, u16)],
    ) -> Result<Option<()>> {
        let (site, method) = (self.site, self.method);
        need!(if !site.caller.is_hidden() && site.name != "writeReplace");
        // Where a method is inherited, the library has its own idea of the class and kind to record.
        need!(if method.holder == self.owner);
        let (kind, ..) = need!(handle(site.caller, site.argument(1)));
        let serialized = crate::class!(thread, "java/lang/invoke/SerializedLambda")?;
        builder.begin(1, 10);
        builder.with_class(NEW, serialized);
        builder.code.op(DUP);
        builder.with_class(LDC_W, site.caller);
        for text in [site.signature.result.name.bytes(), site.name.bytes(), self.methods[0].descriptor] {
            builder.string(text);
        }
        builder.code.int(kind as i16);
        for text in
            [method.holder.name.bytes(), method.name.bytes(), method.descriptor.bytes(), self.dynamic.descriptor]
        {
            builder.string(text);
        }
        builder.code.int(fields.len() as i16);
        builder.with_class(ANEWARRAY, crate::class!("java/lang/Object"));
        for (position, &(kind, field)) in (0..).zip(fields) {
            builder.code.op(DUP).int(position).load(Kind::Reference, 0).with(GETFIELD, field);
            need!(builder.boxed(thread, kind)?);
            builder.code.op(AASTORE);
        }
        let string = "Ljava/lang/String;";
        let descriptor = format!("(Ljava/lang/Class;{}I{}[Ljava/lang/Object;)V", string.repeat(3), string.repeat(4));
        need!(builder.call(serialized, "<init>", &descriptor));
        builder.code.leave(Kind::Reference);
        builder.end(access::PRIVATE | access::FINAL, b"writeReplace", b"()Ljava/lang/Object;");
        Ok(Some(()))
    }

    /// The entry makes an instance or, if nothing is captured, returns the one that it gets as an appendix.
    fn write_entry(&self, builder: &mut Builder) {
        let (signature, mut local) = (&self.site.signature, 0);
        builder.begin(0, signature.slots());
        if signature.parameters.is_empty() {
            builder.code.load(Kind::Reference, 0).leave(Kind::Reference);
            return builder.end(access::STATIC | access::PRIVATE, ENTRY, b"(Ljava/lang/Object;)Ljava/lang/Object;");
        }
        builder.code.with(NEW, builder.this).op(DUP);
        for captured in &signature.parameters {
            builder.code.load(captured.kind, local);
            local += captured.kind.slots();
        }
        let constructor = builder.file.member(builder.this, false, b"<init>", &self.constructor_descriptor());
        builder.code.with(INVOKESPECIAL, constructor).leave(Kind::Reference);
        builder.end(access::STATIC | access::PRIVATE, ENTRY, signature.descriptor);
    }
}
