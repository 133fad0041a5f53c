//! The JDK's base module, as test data and as a class hierarchy.

use std::collections::HashMap;
use std::sync::LazyLock;

use carafe_classfile::flow::{self, Body, Frames, Graph, Liveness, Slot};
use carafe_classfile::image::Image;
use carafe_classfile::verify::{self, Failure, Hierarchy};
use carafe_classfile::{ClassFile, Kind, access, descriptor};

pub static IMAGE: LazyLock<Image<'static>> = LazyLock::new(|| {
    let home = std::env::var("CARAFE_JDK").or_else(|_| std::env::var("JAVA_HOME")).expect("set CARAFE_JDK to a JDK 25");
    Image::parse(std::fs::read(format!("{home}/lib/modules")).unwrap().leak()).unwrap()
});

/// The class files of `java.base`.
pub static FILES: LazyLock<Vec<&'static [u8]>> = LazyLock::new(|| {
    let classes = IMAGE.locations().filter(|at| at.module == b"java.base" && at.extension == b"class");
    classes.filter(|at| at.base != b"module-info").map(|at| &*IMAGE.read(&at).unwrap().into_owned().leak()).collect()
});

pub static CLASSES: LazyLock<HashMap<&'static [u8], ClassFile<'static>>> = LazyLock::new(|| {
    FILES.iter().map(|bytes| ClassFile::parse(bytes).unwrap()).map(|class| (class.name(), class)).collect()
});

#[derive(Clone, Copy)]
struct Class<'a>(&'a ClassFile<'a>);

impl PartialEq for Class<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.name() == other.0.name()
    }
}

impl<'a> Hierarchy for Class<'a> {
    type Class = Class<'a>;

    fn current(&self) -> Class<'a> {
        *self
    }

    fn load(&self, name: &[u8]) -> Option<Class<'a>> {
        CLASSES.get(name).map(Class)
    }

    fn name(&self, class: Class<'a>) -> &[u8] {
        class.0.name()
    }

    fn superclass(&self, class: Class<'a>) -> Option<Class<'a>> {
        self.load(class.0.super_name()?)
    }

    fn is_interface(&self, class: Class<'a>) -> bool {
        class.0.is_interface()
    }

    fn is_protected_elsewhere(&self, class: Class<'a>, name: &[u8], descriptor: &[u8]) -> bool {
        let package = |class: &ClassFile<'a>| class.name().rsplitn(2, |&byte| byte == b'/').nth(1);
        let mut ancestry = std::iter::successors(Some(class), |&class| self.superclass(class));
        let verdict = ancestry.find_map(|Class(class)| {
            let fields = class.fields.iter().map(|field| (field.name, field.descriptor, field.access));
            let mut members = fields.chain(class.methods.iter().map(|m| (m.name, m.descriptor, m.access)));
            let member = members.find(|member| class.utf8(member.0) == name && class.utf8(member.1) == descriptor)?;
            Some(member.2 & access::PROTECTED != 0 && package(class) != package(self.0))
        });
        verdict == Some(true)
    }
}

pub fn verify(class: &ClassFile<'_>) -> Result<(), Failure> {
    verify::verify(class, &Class(class))
}

/// Asserts what the VM relies on in verified code: each analysis succeeds, and they agree with one another.
pub fn analyse(class: &ClassFile<'_>) {
    for method in &class.methods {
        let Some(code) = &method.code else { continue };
        let receiver = (method.access & access::STATIC == 0).then_some(Kind::Reference);
        let parameters = descriptor::parameter_kinds(class.utf8(method.descriptor));
        let arguments: &Vec<Kind> = &receiver.into_iter().chain(parameters).collect();
        let (max_locals, max_stack, handlers) = (code.max_locals, code.max_stack, &code.handlers);
        let body = &Body { code: code.bytes, handlers, max_locals, max_stack, arguments, pool: &class.pool };
        let (depths, graph) = (flow::stack_depths(body).unwrap(), Graph::new(body).unwrap());
        let (frames, liveness) = (Frames::new(body, &graph).unwrap(), Liveness::new(body, &graph));
        for block in &graph.blocks {
            let Some(frame) = frames.at(body, block.last) else { continue };
            assert_eq!(frame.stack().len(), usize::from(depths[block.last as usize]));
            let live = liveness.at(body, &graph, block.last);
            assert!(graph.has_subroutines || live.iter().all(|local| frame.slots[local] != Slot::Unusable));
        }
    }
}
