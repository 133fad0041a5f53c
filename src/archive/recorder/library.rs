//! The reviewed list of the JDK's caches.
//!
//! Interning a method type or spinning a lambda form would chain each transaction to the one before. So the classes that
//! keep such caches are archived as they stand at the end of assembly, and what their entry points do is not recorded.
//! The properties that they read are checked once, at start.

use crate::class::lookup;
use crate::meta::{Class, Field, LoaderKind, Method, MethodFlags};

fn boot_name(class: &Class) -> Option<&'static str> {
    (class.loader.kind == LoaderKind::Boot).then(|| str::from_utf8(class.name.bytes()).ok()).flatten()
}

/// Whether `class` is archived as it stands at the end of assembly.
pub fn is_library(class: &Class) -> bool {
    const PREFIXES: [&str; 11] = [
        "java/lang/constant/",
        "jdk/internal/constant/",
        "java/lang/invoke/",
        "java/lang/runtime/",
        "sun/invoke/",
        "jdk/internal/reflect/",
        "java/lang/ClassValue",
        "java/util/Locale$Cache",
        "java/util/Locale$LocaleCache",
        "sun/util/locale/BaseLocale",
        "jdk/internal/util/ClassFileDumper",
    ];
    const CLASSES: [&str; 10] = [
        "java/lang/Module",
        "java/lang/ClassLoader$ParallelLoaders",
        "java/lang/Module$ArchivedData",
        "java/lang/Integer$IntegerCache",
        "java/lang/ThreadLocal",
        "java/util/Locale",
        "jdk/internal/access/SharedSecrets",
        "jdk/internal/loader/ArchivedClassLoaders",
        "jdk/internal/misc/UnsafeConstants",
        "jdk/internal/module/ArchivedBootLayer",
    ];
    boot_name(class)
        .is_some_and(|name| CLASSES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
}

/// Whether the initialiser of `class` must run in every process, though the recorder would see no reason.
pub fn must_run(class: &Class) -> bool {
    // Each takes the archived loaders if there are any, and in assembly there are none.
    matches!(boot_name(class), Some("jdk/internal/loader/ClassLoaders" | "jdk/internal/loader/BuiltinClassLoader"))
}

/// How the recorder treats a call of a method with bytecode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// An entry point of the library. Its result depends only on its arguments, and it calls no code that it is given.
    Library,
    /// It gives the class that a built-in loader has for a name.
    LoadsClass,
    Property,
    SavedProperty,
    Variable,
    Assertions,
    /// It opens, reads or tests a file, which may be a declared input.
    File,
}

/// None for an ordinary method.
pub fn treatment(method: &Method) -> Option<Treatment> {
    let (class, name) = (boot_name(&method.holder)?, str::from_utf8(method.name.bytes()).ok()?);
    let takes_key = method.descriptor.bytes().starts_with(b"(Ljava/lang/String;");
    Some(match (class, name) {
        ("java/lang/System" | "java/util/Properties", "getProperty") => Treatment::Property,
        ("java/lang/System", "getenv") if takes_key => Treatment::Variable,
        ("jdk/internal/misc/VM", "getSavedProperty") => Treatment::SavedProperty,
        ("java/lang/Class", "desiredAssertionStatus") => Treatment::Assertions,
        ("jdk/internal/loader/BuiltinClassLoader", "loadClass") => Treatment::LoadsClass,
        ("java/io/FileInputStream", "<init>") if method.descriptor == "(Ljava/io/File;)V" => Treatment::File,
        ("java/io/FileInputStream", _) if !name.starts_with('<') => Treatment::File,
        ("java/io/File", "exists" | "isFile")
        | ("java/nio/file/Files", "exists" | "isRegularFile" | "readAllBytes" | "newInputStream") => Treatment::File,
        _ if name == "<clinit>" || method.flags.contains(MethodFlags::LAMBDA_FORM) => return None,
        _ if is_entry(class, name) && !lookup::is_signature_polymorphic(method) => Treatment::Library,
        _ => return None,
    })
}

fn is_entry(class: &str, name: &str) -> bool {
    if let Some(class) = class.strip_prefix("java/lang/invoke/") {
        return match class {
            "MethodHandles" | "MethodType" | "MethodTypeForm" | "VarForm" | "MemberName" | "MethodHandleImpl$1" => true,
            "MethodHandles$Lookup" => !name.starts_with("define") && name != "ensureInitialized",
            "MethodHandle" => name != "invokeWithArguments",
            "VarHandle" => {
                matches!(name, "toMethodHandle" | "getMethodHandle" | "accessModeType" | "isAccessModeSupported")
            }
            "Invokers" => name.starts_with("check") || name == "maybeCustomize",
            "LambdaForm" => name == "checkInvocation",
            "LambdaForm$NamedFunction" => matches!(name, "invoker" | "resolvedHandle"),
            "DirectMethodHandle" => name == "ensureInitialized",
            "MethodHandleImpl" => name == "profileBoolean",
            "MethodHandleImpl$CountingWrapper" => name == "getTarget",
            _ => false,
        };
    }
    match class {
        "java/lang/Class" => {
            name.starts_with("privateGet")
                || matches!(name, "reflectionData" | "getReflectionFactory" | "getInterfaces" | "getPackageName")
                || matches!(name, "getName" | "getSimpleName" | "getCanonicalName")
        }
        "java/lang/reflect/Method" | "java/lang/reflect/Constructor" | "java/lang/reflect/Field" => {
            name.starts_with("acquire")
        }
        "jdk/internal/access/SharedSecrets" => true,
        "jdk/internal/reflect/Reflection" => name.starts_with("register"),
        "jdk/internal/reflect/ReflectionFactory" => name == "config",
        "java/lang/ClassLoader$ParallelLoaders" => true,
        "java/lang/ClassValue" => name == "<init>",
        "java/lang/ThreadLocal" => name == "nextHashCode",
        "java/util/Locale" | "sun/util/locale/BaseLocale" => matches!(name, "getInstance" | "toLanguageTag"),
        _ => false,
    }
}

/// Whether a bootstrap method only builds method handles from its arguments.
pub fn is_plain_bootstrap(class: &[u8], name: &[u8]) -> bool {
    match class {
        b"java/lang/invoke/ConstantBootstraps" => name != b"invoke" && name != b"getStaticFinal",
        b"java/lang/invoke/LambdaMetafactory"
        | b"java/lang/invoke/StringConcatFactory"
        | b"java/lang/invoke/MethodHandles" => true,
        _ => class.starts_with(b"java/lang/runtime/"),
    }
}

/// How the recorder treats a field of an archived object that is not the transaction's own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    /// Whatever it holds, the program cannot tell: a cached hash or name, or a clock for soft references.
    Unobservable,
    /// A cache of reflection that is never archived. Each transaction fills it for itself.
    Scratch,
    /// An array that nothing changes.
    Frozen,
    /// It is final, yet the VM writes it.
    Rewritten,
}

pub fn role(field: &Field) -> Role {
    let Some(class) = boot_name(&field.holder) else { return synthetic_role(field) };
    match (class, field.name.bytes()) {
        ("java/lang/String", b"hash" | b"hashIsZero")
        | ("java/lang/Enum" | "sun/util/locale/BaseLocale", b"hash")
        | ("java/util/Locale", b"hashCodeValue")
        | ("java/lang/reflect/Method", b"callerSensitive" | b"methodAccessor")
        | ("java/lang/reflect/Constructor", b"constructorAccessor")
        | ("java/lang/reflect/Field", b"fieldAccessor" | b"overrideFieldAccessor")
        | ("java/lang/Class", b"name" | b"packageName" | b"classRedefinedCount")
        | ("java/lang/ref/SoftReference", b"clock" | b"timestamp") => Role::Unobservable,
        ("java/lang/Class", b"enumConstants" | b"enumConstantDirectory" | b"genericInfo" | b"cachedConstructor")
        | ("java/lang/Class", b"annotationData" | b"annotationType")
        | ("java/lang/reflect/Method" | "java/lang/reflect/Constructor" | "java/lang/reflect/Field", b"genericInfo")
        | ("java/lang/reflect/Executable" | "java/lang/reflect/Field", b"declaredAnnotations" | b"parameterData") => {
            Role::Scratch
        }
        ("java/lang/String", b"value") | ("java/math/BigInteger", b"mag") => Role::Frozen,
        (_, b"elements" | b"table") if class.starts_with("java/util/ImmutableCollections$") => Role::Frozen,
        ("java/lang/System", b"in" | b"out" | b"err") | ("java/lang/Class", b"protectionDomain") => Role::Rewritten,
        _ => synthetic_role(field),
    }
}

/// No source can name the arrays that the Java compiler keeps for enums.
fn synthetic_role(field: &Field) -> Role {
    let is_generated = field.is_static() && field.is_final() && field.access.contains(crate::meta::Access::SYNTHETIC);
    if is_generated && (field.name == "$VALUES" || field.name.bytes().starts_with(b"$SwitchMap$")) {
        Role::Frozen
    } else {
        Role::Ordinary
    }
}
