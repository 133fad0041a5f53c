//! The JDK's own classes must pass every check and analysis.

use carafe_classfile::flow::{self, Body, Frames, Graph, Liveness, Slot};
use carafe_classfile::image::Image;
use carafe_classfile::{ClassFile, Kind, access, descriptor};

fn modules() -> Vec<u8> {
    let home = std::env::var("CARAFE_JDK").or_else(|_| std::env::var("JAVA_HOME")).expect("set CARAFE_JDK to a JDK 25");
    std::fs::read(format!("{home}/lib/modules")).unwrap()
}

#[test]
fn finds_classes_and_packages() {
    let bytes = modules();
    let image = Image::parse(&bytes).unwrap();
    assert_eq!(image.module_of(b"java/sql"), Some(&b"java.sql"[..]));
    assert_eq!(image.module_of(b"java/util"), Some(&b"java.base"[..]));
    assert_eq!(image.module_of(b"java"), None);
    assert!(image.find_class(b"java.sql", b"java/lang/Object").is_none());
    let object = image.read(&image.find(b"java.base", b"java/lang/Object.class").unwrap()).unwrap();
    assert_eq!(ClassFile::parse(&object).unwrap().name(), b"java/lang/Object");
}

#[test]
fn analyses_agree_on_the_base_module() {
    let bytes = modules();
    let image = Image::parse(&bytes).unwrap();
    let classes = image.locations().filter(|at| at.module == b"java.base" && at.extension == b"class");
    for location in classes.filter(|at| at.base != b"module-info") {
        let bytes = image.read(&location).unwrap();
        let class = ClassFile::parse(&bytes).unwrap();
        assert_eq!(class.check(), Ok(()), "{}", class.name().escape_ascii());
        for method in &class.methods {
            let Some(code) = &method.code else { continue };
            let receiver = (method.access & access::STATIC == 0).then_some(Kind::Reference);
            let parameters = descriptor::parameter_kinds(class.utf8(method.descriptor));
            let arguments: Vec<Kind> = receiver.into_iter().chain(parameters).collect();
            let (max_locals, max_stack) = (code.max_locals, code.max_stack);
            let (code, handlers) = (code.bytes, &code.handlers);
            analyse(&Body { code, handlers, max_locals, max_stack, arguments: &arguments, pool: &class.pool });
        }
    }
}

fn analyse(body: &Body<'_>) {
    let (depths, graph) = (flow::stack_depths(body).unwrap(), Graph::new(body).unwrap());
    let (frames, liveness) = (Frames::new(body, &graph).unwrap(), Liveness::new(body, &graph));
    for block in &graph.blocks {
        let Some(frame) = frames.at(body, block.last) else { continue };
        assert_eq!(frame.stack().len(), depths[block.last as usize].into());
        assert!(liveness.at(body, &graph, block.last).iter().all(|local| frame.slots[local] != Slot::Unusable));
    }
}
