//! `java.lang.Class`.

use carafe_classfile::check::{Grammar, Marks};
use carafe_classfile::{Kind, attribute};
use carafe_heap::Ref;

use super::Native;
use crate::meta::{Access, Class, ClassFlags, FieldFlags, Loader, Method, P};
use crate::reflect::{self, nesting};
use crate::runtime::{Local, Result, Thrown, exceptions, objects, strings};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{class, fill, natives, throw};

pub const NATIVES: &[Native] = natives! {
    "java/lang/Class" {
        Pure "registerNatives" => |_: &mut Thread| (),
        Pure "forName0" => for_name,
        Pure "getPrimitiveClass" => primitive,
        Pure "isInstance" => |_: &mut Thread, class: P<Class>, object: Ref| {
            !object.is_null() && Class::of(object).is_subtype_of(class)
        },
        Pure "isAssignableFrom" => |thread: &mut Thread, class: P<Class>, other: Option<P<Class>>| {
            other.map(|other| other.is_subtype_of(class)).ok_or_else(|| exceptions::null_pointer(thread))
        },
        Pure "initClassName" => reflect::name_of,
        Pure "getSuperclass" => |_: &mut Thread, class: P<Class>| class.superclass.filter(|_| !class.is_interface()),
        Pure "getInterfaces0" => |thread: &mut Thread, class: P<Class>| reflect::mirrors_of(thread, &class.interfaces),
        Pure "isHidden" => |_: &mut Thread, class: P<Class>| class.is_hidden(),
        Pure "isRecord0" => |_: &mut Thread, class: P<Class>| class.flags.contains(ClassFlags::RECORD),
        Pure "getClassFileVersion0" => version,
        Pure "getClassAccessFlagsRaw0" => access_flags,
        Pure "desiredAssertionStatus0" => |_: &mut Thread, class: P<Class>| {
            vm().options.assertions.enabled(&class.to_string(), class.loader == Loader::boot())
        },

        Pure "getDeclaredFields0" => fields,
        Pure "getDeclaredMethods0" => |thread: &mut Thread, class: P<Class>, public_only: bool| {
            let component = class!(thread, "java/lang/reflect/Method")?;
            methods(thread, class, public_only, component, |method| !method.name.bytes().starts_with(b"<") && !crate::invoke::is_entry(method))
        },
        Pure "getDeclaredConstructors0" => |thread: &mut Thread, class: P<Class>, public_only: bool| {
            let component = class!(thread, "java/lang/reflect/Constructor")?;
            methods(thread, class, public_only, component, Method::is_constructor)
        },
        Pure "getRecordComponents0" => record_components,
        Pure "getGenericSignature0" => |thread: &mut Thread, class: P<Class>| {
            reflect::text_of(thread, class, class.attribute("Signature").filter(|_| class.major_version >= 49))
        },
        Pure "getRawAnnotations" => |thread: &mut Thread, class: P<Class>| {
            reflect::bytes_of(thread, class.attribute("RuntimeVisibleAnnotations"))
        },
        Pure "getRawTypeAnnotations" => |thread: &mut Thread, class: P<Class>| {
            reflect::bytes_of(thread, class.attribute("RuntimeVisibleTypeAnnotations"))
        },
        Pure "getConstantPool" => constant_pool,

        Pure "getEnclosingMethod0" => enclosing_method,
        Pure "getDeclaringClass0" => nesting::declaring_class,
        Pure "getDeclaredClasses0" => |thread: &mut Thread, class: P<Class>| {
            nesting::member_classes(thread, class).and_then(|members| reflect::mirrors_of(thread, &members))
        },
        Pure "getSimpleBinaryName0" => |thread: &mut Thread, class: P<Class>| {
            let name = nesting::own_entry(class).and_then(|entry| class.pool.text(entry.name));
            name.map(|name| strings::intern_modified_utf8(thread, name.bytes())).transpose()
        },
        Pure "getNestHost0" => |thread: &mut Thread, class: P<Class>| class::access::nest_host(thread, class),
        Pure "getNestMembers0" => nest_members,
        Pure "getPermittedSubclasses0" => permitted_subclasses,
    }
    "jdk/internal/reflect/Reflection" {
        Pure "getClassAccessFlags" => access_flags,
        Pure "areNestMates" => |thread: &mut Thread, first: P<Class>, second: P<Class>| {
            class::access::are_nestmates(thread, first, second)
        },
    }
    "java/io/ObjectStreamClass" {
        Pure "initNative" => |_: &mut Thread| (),
        Pure "hasStaticInitializer" => |thread: &mut Thread, class: P<Class>| {
            class::initialize(thread, class).map(|()| class.initializer.is_some())
        },
    }
};

fn for_name(thread: &mut Thread, name: Local, initialize: bool, loader: Local) -> Result<P<Class>> {
    if name.is_null() {
        return Err(exceptions::null_pointer(thread));
    }
    let given = strings::to_modified_utf8(name.get());
    if given.contains(&b'/') {
        throw!(thread, "java/lang/ClassNotFoundException", "{}", strings::to_text(name.get()));
    }
    let name = class::internal_name(given);
    if !Grammar::MODERN.is_class_name(&name, Marks::of(&name)) || name.len() > u16::MAX.into() {
        throw!(thread, "java/lang/ClassNotFoundException", "{}", simd_cesu8::mutf8::decode_lossy(&name));
    }
    let class = class::load_or(thread, class::loaders::of(loader.get()), &name, class::Missing::Exception)?;
    if initialize {
        class::initialize(thread, class)?;
    }
    Ok(class)
}

fn primitive(thread: &mut Thread, name: Ref) -> Result<P<Class>> {
    let name = strings::to_text(name);
    match Kind::PRIMITIVES.into_iter().chain([Kind::Void]).find(|kind| kind.name() == name) {
        Some(kind) => Ok(Class::primitive(kind)),
        None => throw!(thread, "java/lang/ClassNotFoundException", "{name}"),
    }
}

fn version(_: &mut Thread, class: P<Class>) -> u32 {
    match class.element() {
        element if element.is_primitive() => carafe_classfile::Version::NEWEST.into(),
        element => u32::from(element.minor_version) << 16 | u32::from(element.major_version),
    }
}

fn access_flags(_: &mut Thread, class: P<Class>) -> u32 {
    if class.is_array() { 0 } else { class.access.bits().into() }
}

fn is_listed(access: Access, public_only: bool) -> bool {
    !public_only || access.contains(Access::PUBLIC)
}

fn fields(thread: &mut Thread, class: P<Class>, public_only: bool) -> Result<Local> {
    class::link(thread, class)?;
    let declared = class.fields.pointers().filter(|field| !field.flags.contains(FieldFlags::INJECTED));
    let listed: Vec<_> = declared.filter(|field| is_listed(field.access, public_only)).collect();
    let component = class!(thread, "java/lang/reflect/Field")?;
    objects::collect_array(thread, component, listed, reflect::field_object)
}

fn methods(
    thread: &mut Thread,
    class: P<Class>,
    public_only: bool,
    component: P<Class>,
    wanted: fn(&Method) -> bool,
) -> Result<Local> {
    class::link(thread, class)?;
    let listed: Vec<_> = class.methods.pointers().filter(|m| wanted(m) && is_listed(m.access, public_only)).collect();
    objects::collect_array(thread, component, listed, reflect::method_object)
}

fn record_components(thread: &mut Thread, class: P<Class>) -> Result<Local> {
    let Some(bytes) = class.attribute("Record").filter(|_| class.major_version >= 60) else { return Ok(Local::NULL) };
    let components: Vec<_> = attribute::record_components(bytes).collect();
    let component = class!(thread, "java/lang/reflect/RecordComponent")?;
    objects::collect_array(thread, component, components, |thread, each| reflect::record_component(thread, class, each))
}

fn constant_pool(thread: &mut Thread, class: P<Class>) -> Result<Local> {
    if class.is_array() || class.is_primitive() {
        return Ok(Local::NULL);
    }
    let pool = class!(thread, "jdk/internal/reflect/ConstantPool")?;
    let pool = objects::new_instance(thread, pool)?;
    fill!(thread, pool, "jdk/internal/reflect/ConstantPool" { "constantPoolOop": class.mirror });
    Ok(pool)
}

fn enclosing_method(thread: &mut Thread, class: P<Class>) -> Result<Local> {
    let attribute = class.attribute("EnclosingMethod").filter(|_| class.major_version >= 49);
    let Some((outer, method)) = attribute.and_then(attribute::enclosing_method) else { return Ok(Local::NULL) };
    let mut parts = [class::resolve::class(&mut *thread, class, outer)?.mirror.into(), Local::NULL, Local::NULL];
    if let Some((name, descriptor)) = class.pool.name_and_type(method) {
        parts[1] = strings::intern_modified_utf8(thread, name.bytes())?;
        parts[2] = strings::from_modified_utf8(thread, descriptor.bytes())?;
    }
    objects::collect_array(thread, class!("java/lang/Object"), parts, |_, part| Ok(part))
}

/// The classes that an attribute of `class` lists, less those that can't be resolved.
fn resolvable(thread: &mut Thread, class: P<Class>, attribute: &[u8]) -> Result<Vec<P<Class>>> {
    let mut found = Vec::new();
    for index in attribute::classes(attribute) {
        match class::resolve::class(&mut *thread, class, index) {
            Ok(listed) if !listed.is_array() => found.push(listed),
            Err(Thrown) if thread.has_thrown("java/lang/VirtualMachineError") => return Err(Thrown),
            _ => drop(thread.catch()),
        }
    }
    Ok(found)
}

fn nest_members(thread: &mut Thread, class: P<Class>) -> Result<Local> {
    let host = class::access::nest_host(&mut *thread, class)?;
    let mut members = vec![host];
    let listed = host.attribute("NestMembers").filter(|_| host.major_version >= 55);
    for member in resolvable(thread, host, listed.unwrap_or_default())? {
        if class::access::nest_host(&mut *thread, member)? == host {
            members.push(member);
        }
    }
    reflect::mirrors_of(thread, &members)
}

fn permitted_subclasses(thread: &mut Thread, class: P<Class>) -> Result<Local> {
    match class.attribute("PermittedSubclasses").filter(|_| class.major_version >= 61) {
        Some(listed) => resolvable(thread, class, listed).and_then(|found| reflect::mirrors_of(thread, &found)),
        None => Ok(Local::NULL),
    }
}
