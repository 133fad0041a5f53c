//! The protection domain and package of an archived class, which are made on demand from this run's paths.

use carafe_heap::Ref;

use crate::meta::{Class, ClassFlags, LoaderKind, P};
use crate::runtime::{Local, Result, Value, call_virtual, construct, strings};
use crate::thread::Thread;
use crate::{args, class, method, offset};

/// Does for an archived class what its loader would have done before defining it.
pub fn establish(thread: &mut Thread, class: P<Class>) -> Result {
    let (mirror, field) = (Local::from(class.mirror), offset!("java/lang/Class", "protectionDomain"));
    let has_loader = class.loader.kind != LoaderKind::Boot && !class.is_array();
    if !class.flags.contains(ClassFlags::ARCHIVED) || !has_loader || !mirror.read::<Ref>(field).is_null() {
        return Ok(());
    }
    let domain = match class::access::nest_host(&mut *thread, class)? {
        // A lambda's class has the domain of the class that it was made for.
        host if class.is_hidden() && host != class => {
            establish(thread, host)?;
            thread.load(host.mirror.into(), field)
        }
        _ => {
            let Some(location) = locate(thread, class)? else { return Ok(()) };
            let constructor =
                method!(thread, "java/security/CodeSource", "<init>", "(Ljava/net/URL;[Ljava/security/CodeSigner;)V")?;
            let source = construct(thread, constructor, args![location, Local::NULL])?;
            let cached = method!(
                thread,
                "java/security/SecureClassLoader",
                "getProtectionDomain",
                "(Ljava/security/CodeSource;)Ljava/security/ProtectionDomain;"
            )?;
            call_virtual(thread, cached, args![class.loader.object, source])?.object()
        }
    };
    thread.store(mirror.get(), field, domain.get());
    Ok(())
}

/// The URL of the module or class-path entry that holds `class`. For the latter, it defines the package too.
fn locate(thread: &mut Thread, class: P<Class>) -> Result<Option<Local>> {
    let loader = Local::from(class.loader.object);
    let name = strings::from_modified_utf8(thread, &class.external_name())?;
    let ask = |thread: &mut Thread, method: Result<_>, arguments: &[Value]| {
        Ok(call_virtual(thread, method?, arguments)?.object())
    };
    if class.module.name.is_some() {
        let find = method!(
            thread,
            "jdk/internal/loader/BuiltinClassLoader",
            "findLoadedModule",
            "(Ljava/lang/String;)Ljdk/internal/loader/BuiltinClassLoader$LoadedModule;"
        );
        let module = ask(thread, find, args![loader, name])?;
        let url =
            method!(thread, "jdk/internal/loader/BuiltinClassLoader$LoadedModule", "codeSourceURL", "()Ljava/net/URL;");
        return ask(thread, url, args![module]).map(Some);
    }
    let path = strings::from_modified_utf8(thread, &[class.name.bytes(), b".class"].concat())?;
    let class_path = thread.load(loader, offset!("jdk/internal/loader/BuiltinClassLoader", "ucp"));
    let find = method!(
        thread,
        "jdk/internal/loader/URLClassPath",
        "getResource",
        "(Ljava/lang/String;)Ljdk/internal/loader/Resource;"
    );
    let Some(resource) = ask(thread, find, args![class_path, path])?.non_null() else { return Ok(None) };
    let url = method!(thread, "jdk/internal/loader/Resource", "getCodeSourceURL", "()Ljava/net/URL;");
    let url = ask(thread, url, args![resource])?;
    if !class.package_name().is_empty() {
        let manifest = method!(thread, "jdk/internal/loader/Resource", "getManifest", "()Ljava/util/jar/Manifest;");
        let manifest = ask(thread, manifest, args![resource])?;
        let package = strings::from_modified_utf8(thread, &class.external_name()[..class.package_name().len()])?;
        let define = method!(
            thread,
            "jdk/internal/loader/BuiltinClassLoader",
            "defineOrCheckPackage",
            "(Ljava/lang/String;Ljava/util/jar/Manifest;Ljava/net/URL;)Ljava/lang/Package;"
        );
        ask(thread, define, args![loader, package, manifest, url])?;
    }
    Ok(Some(url))
}
