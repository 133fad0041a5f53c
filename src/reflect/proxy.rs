//! The class files of `java.lang.reflect.Proxy`. The library would write them with its class-file API, at far more cost.

use carafe_classfile::bytecode::opcode::*;
use carafe_classfile::write::{Assembler, ClassWriter};
use carafe_classfile::{Kind, access, attribute, descriptor};

use super::boxes;
use crate::class::{self, resolve};
use crate::meta::{Access, Class, Method, P};
use crate::runtime::Result;
use crate::thread::Thread;

/// The newest version that needs no stack maps.
const VERSION: u16 = 49;

const PROXY: &str = "java/lang/reflect/Proxy";
const OBJECT: &str = "java/lang/Object";
const CLASS: &str = "java/lang/Class";
const LOOKUP: &str = "java/lang/invoke/MethodHandles$Lookup";
const METHOD: &[u8] = b"Ljava/lang/reflect/Method;";

/// One method of the proxy class.
struct Proxied {
    method: P<Method>,
    /// The first of the proxy's supertypes that has it.
    source: P<Class>,
    /// What every declaration of it lets it throw.
    thrown: Vec<P<Class>>,
}

/// The class file of a proxy with the internal `name`. None if the library would refuse it.
pub fn generate(thread: &mut Thread, name: &[u8], interfaces: &[P<Class>], flags: u16) -> Result<Option<Vec<u8>>> {
    let methods = collect(thread, interfaces)?;
    if !have_compatible_results(thread, &methods)? {
        return Ok(None);
    }
    let mut file = ClassWriter::default();
    let mut writer = Writer { this: file.class(name), file, code: Assembler::new(2, 2) };
    writer.constructor();
    let fields: Vec<u16> = (0..methods.len()).map(|number| writer.field(number)).collect();
    methods.iter().zip(&fields).for_each(|(proxied, &field)| writer.method(proxied, field));
    writer.initializer(&methods, &fields);
    writer.lookup_accessor();
    let parent = writer.file.class(PROXY.as_bytes());
    let interfaces: Vec<u16> = interfaces.iter().map(|interface| writer.file.class(interface.name.bytes())).collect();
    Ok(writer.file.finish(VERSION, flags, writer.this, parent, &interfaces))
}

/// The instance methods that `Class.getMethods` gives for an interface.
fn methods_of(interface: P<Class>) -> impl Iterator<Item = P<Method>> {
    let holders = move || std::iter::once(interface).chain(interface.all_interfaces.all().iter().rev().copied());
    let is_member = |method: &P<Method>| method.index != Method::DIRECT;
    holders().flat_map(|holder| holder.methods.pointers()).filter(is_member).filter(move |method| {
        let below = holders().filter(|&other| other != method.holder && other.is_subtype_of(method.holder));
        let mut overriding =
            below.filter_map(|other| other.declared_method(method.name.bytes(), method.descriptor.bytes()));
        !overriding.any(|other| is_member(&other))
    })
}

fn collect(thread: &mut Thread, interfaces: &[P<Class>]) -> Result<Vec<Proxied>> {
    let object = crate::class!("java/lang/Object");
    let basic =
        ["hashCode", "equals", "toString"].map(|name| object.methods.pointers().find(|method| method.name == name));
    let declared =
        interfaces.iter().flat_map(|&interface| methods_of(interface).map(move |method| (method, interface)));
    let mut methods: Vec<Proxied> = Vec::new();
    for (method, source) in basic.into_iter().flatten().map(|method| (method, object)).chain(declared) {
        let listed = attribute::classes(method.attribute("Exceptions").unwrap_or_default());
        let thrown: Vec<_> =
            listed.map(|index| resolve::class(&mut *thread, method.holder, index)).collect::<Result<_>>()?;
        let Some(earlier) = methods.iter_mut().find(|earlier| earlier.method.has_signature_of(&method)) else {
            methods.push(Proxied { method, source, thrown });
            continue;
        };
        let mut allowed = Vec::new();
        for (these, those) in [(&thrown, &earlier.thrown), (&earlier.thrown, &thrown)] {
            for &class in these {
                if !allowed.contains(&class) && those.iter().any(|&other| class.is_subtype_of(other)) {
                    allowed.push(class);
                }
            }
        }
        earlier.thrown = allowed;
    }
    Ok(methods)
}

/// Whether, among methods that differ only in their results, one result always fits all the others.
fn have_compatible_results(thread: &mut Thread, methods: &[Proxied]) -> Result<bool> {
    let split = |method: P<Method>| {
        let (text, result) = (method.descriptor.bytes(), descriptor::result(method.descriptor.bytes()));
        ((method.name.bytes(), &text[..text.len() - result.len()]), result, method.holder.loader)
    };
    let mut parts: Vec<_> = methods.iter().map(|proxied| split(proxied.method)).collect();
    parts.sort_unstable_by_key(|part| part.0);
    for group in parts.chunk_by(|first, second| first.0 == second.0).filter(|group| group.len() > 1) {
        let results = group.iter().map(|&(_, result, loader)| class::load_descriptor(thread, loader, result));
        let results = results.collect::<Result<Vec<_>>>()?;
        if !results.iter().any(|result| results.iter().all(|&other| result.is_subtype_of(other))) {
            return Ok(false);
        }
    }
    Ok(true)
}

struct Writer {
    file: ClassWriter,
    code: Assembler,
    this: u16,
}

impl Writer {
    fn with_class(&mut self, op: u8, name: impl AsRef<[u8]>) -> &mut Assembler {
        self.code.with(op, self.file.class(name.as_ref()))
    }

    fn with_member(&mut self, op: u8, owner: &str, name: &str, descriptor: &str) -> &mut Assembler {
        let owner = self.file.class(owner.as_bytes());
        self.code.with(op, self.file.member(owner, op == INVOKEINTERFACE, name.as_bytes(), descriptor.as_bytes()))
    }

    fn end(&mut self, flags: u16, name: &[u8], descriptor: &[u8]) {
        self.file.add_method(flags, name, descriptor, &std::mem::replace(&mut self.code, Assembler::new(10, 1)));
    }

    /// Throws a new `class`, made from what is on the stack.
    fn throw_new(&mut self, class: &str, parameter: &str) {
        self.with_class(NEW, class).op(DUP_X1).op(SWAP);
        self.with_member(INVOKESPECIAL, class, "<init>", &format!("(Ljava/lang/{parameter};)V")).op(ATHROW);
    }

    fn constructor(&mut self) {
        let descriptor = "(Ljava/lang/reflect/InvocationHandler;)V";
        self.code.load(Kind::Reference, 0).load(Kind::Reference, 1);
        self.with_member(INVOKESPECIAL, PROXY, "<init>", descriptor).leave(Kind::Void);
        self.end(access::PUBLIC, b"<init>", descriptor.as_bytes());
    }

    /// Adds the field that holds a `Method`, and gives its pool entry.
    fn field(&mut self, number: usize) -> u16 {
        let name = format!("m{number}");
        self.file.add_field(access::PRIVATE | access::STATIC | access::FINAL, name.as_bytes(), METHOD);
        self.file.member(self.this, false, name.as_bytes(), METHOD)
    }

    fn method(&mut self, Proxied { method, thrown, .. }: &Proxied, field: u16) {
        self.code.load(Kind::Reference, 0);
        self.with_member(GETFIELD, PROXY, "h", "Ljava/lang/reflect/InvocationHandler;");
        self.code.load(Kind::Reference, 0).with(GETSTATIC, field);
        self.pack_arguments(*method);
        let invoke = "(Ljava/lang/Object;Ljava/lang/reflect/Method;[Ljava/lang/Object;)Ljava/lang/Object;";
        self.with_member(INVOKEINTERFACE, "java/lang/reflect/InvocationHandler", "invoke", invoke).op(4).op(0);
        match (descriptor::class_name(descriptor::result(method.descriptor.bytes())), method.result) {
            (Some(name), _) => self.with_class(CHECKCAST, name),
            (_, Kind::Void) => self.code.op(POP),
            (_, kind) => {
                self.with_class(CHECKCAST, boxes::box_name(kind));
                let (name, descriptor) = (format!("{}Value", kind.name()), format!("(){}", char::from(kind.letter())));
                self.with_member(INVOKEVIRTUAL, boxes::box_name(kind), &name, &descriptor)
            }
        }
        .leave(method.result);

        self.code.thrown = thrown.iter().map(|class| self.file.class(class.name.bytes())).collect();
        let (end, throwable) = (self.code.here(), crate::class!("java/lang/Throwable"));
        if !thrown.iter().any(|&class| throwable.is_subtype_of(class)) {
            let declared = thrown.iter().filter(|class| class.is_subtype_of(throwable)).map(|class| class.name.bytes());
            for name in [&b"java/lang/Error"[..], b"java/lang/RuntimeException"].into_iter().chain(declared) {
                self.code.catch(0..end, self.file.class(name));
            }
            self.code.op(ATHROW).catch(0..end, 0);
            self.throw_new("java/lang/reflect/UndeclaredThrowableException", "Throwable");
        }
        let flags = method.access & Access::VARARGS | Access::PUBLIC | Access::FINAL;
        self.end(flags.bits(), method.name.bytes(), method.descriptor.bytes());
    }

    fn pack_arguments(&mut self, method: P<Method>) {
        let (kinds, mut local) = (&method.arguments[1..], 1);
        if kinds.is_empty() {
            self.code.op(ACONST_NULL);
            return;
        }
        self.code.int(kinds.len() as i16);
        self.with_class(ANEWARRAY, OBJECT);
        for (position, &kind) in (0..).zip(kinds) {
            self.code.op(DUP).int(position).load(kind, local);
            if kind != Kind::Reference {
                let name = boxes::box_name(kind);
                self.with_member(INVOKESTATIC, name, "valueOf", &format!("({})L{name};", char::from(kind.letter())));
            }
            self.code.op(AASTORE);
            local += kind.slots();
        }
    }

    /// Pushes the class with the internal `name`, which the proxy need have no access to.
    fn find_class(&mut self, name: &[u8]) {
        if name == OBJECT.as_bytes() {
            self.with_class(LDC_W, OBJECT);
            return;
        }
        let dotted: Vec<u8> = name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        self.code.with(LDC_W, self.file.string(&dotted)).int(0).load(Kind::Reference, 0);
        self.with_member(
            INVOKESTATIC,
            CLASS,
            "forName",
            "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;",
        );
    }

    fn initializer(&mut self, methods: &[Proxied], fields: &[u16]) {
        self.code.with(LDC_W, self.this);
        self.with_member(INVOKEVIRTUAL, CLASS, "getClassLoader", "()Ljava/lang/ClassLoader;").store(Kind::Reference, 0);
        for (Proxied { method, source, .. }, &field) in methods.iter().zip(fields) {
            self.find_class(source.name.bytes());
            self.code.with(LDC_W, self.file.string(method.name.bytes())).int(method.arguments.len() as i16 - 1);
            self.with_class(ANEWARRAY, CLASS);
            for (position, parameter) in (0..).zip(descriptor::parameters(method.descriptor.bytes())) {
                self.code.op(DUP).int(position);
                match descriptor::class_name(parameter) {
                    Some(name) => self.find_class(name),
                    None => {
                        _ = self.with_member(
                            GETSTATIC,
                            boxes::box_name(Kind::of(parameter)),
                            "TYPE",
                            "Ljava/lang/Class;",
                        )
                    }
                }
                self.code.op(AASTORE);
            }
            let find = "(Ljava/lang/String;[Ljava/lang/Class;)Ljava/lang/reflect/Method;";
            self.with_member(INVOKEVIRTUAL, CLASS, "getMethod", find).with(PUTSTATIC, field);
        }
        let end = self.code.leave(Kind::Void).here();
        for (caught, error) in
            [("NoSuchMethodException", "NoSuchMethodError"), ("ClassNotFoundException", "NoClassDefFoundError")]
        {
            self.code.catch(0..end, self.file.class(format!("java/lang/{caught}").as_bytes()));
            self.with_member(INVOKEVIRTUAL, "java/lang/Throwable", "getMessage", "()Ljava/lang/String;");
            self.throw_new(&format!("java/lang/{error}"), "String");
        }
        self.end(access::STATIC, b"<clinit>", b"()V");
    }

    /// The method through which `Proxy`, and nothing else, gets a lookup in the class, to call default methods.
    fn lookup_accessor(&mut self) {
        const REFUSAL: &str = "java/lang/IllegalAccessException";
        self.code.load(Kind::Reference, 0);
        self.with_member(INVOKEVIRTUAL, LOOKUP, "lookupClass", "()Ljava/lang/Class;");
        let stranger = self.with_class(LDC_W, PROXY).jump(IF_ACMPNE);
        self.code.load(Kind::Reference, 0);
        let weak = self.with_member(INVOKEVIRTUAL, LOOKUP, "hasFullPrivilegeAccess", "()Z").jump(IFEQ);
        self.with_member(INVOKESTATIC, "java/lang/invoke/MethodHandles", "lookup", &format!("()L{LOOKUP};"));
        self.code.leave(Kind::Reference).land(stranger).land(weak).load(Kind::Reference, 0);
        self.with_member(INVOKEVIRTUAL, LOOKUP, "toString", "()Ljava/lang/String;");
        self.throw_new(REFUSAL, "String");
        self.code.thrown = vec![self.file.class(REFUSAL.as_bytes())];
        self.end(access::PRIVATE | access::STATIC, b"proxyClassLookup", format!("(L{LOOKUP};)L{LOOKUP};").as_bytes());
    }
}
