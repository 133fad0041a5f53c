//! Java agents, which may transform each class as it is loaded. A loaded class cannot be changed.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use carafe_aot::Jar;
use carafe_classfile::Kind;
use carafe_heap::Ref;
use parking_lot::RwLock;

use crate::class::{Definition, boot_path, loaders, lookup};
use crate::jni::Global;
use crate::meta::{Class, Loader, P};
use crate::natives::Native;
use crate::natives::system::nothing;
use crate::options::Exit;
use crate::runtime::locale;
use crate::runtime::{self, Local, Result, exceptions, objects, strings};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{args, method, natives, reflect, throw};

pub const NATIVES: &[Native] = natives! {
    "sun/instrument/InstrumentationImpl" {
        // All that it does is to load the library that works through JVMTI.
        Pure "<clinit>()V" => nothing,
        Effect "jarFile" => |thread: &mut Thread, _: Ref, number: usize| {
            locale::decode(thread, agent(number).jar.as_os_str().as_encoded_bytes())
        },
        Pure "isModifiableClass0" => |_: &mut Thread| false,
        Pure "isRetransformClassesSupported0" => |_: &mut Thread| false,
        Effect "setHasTransformers" => |_: &mut Thread, _: Ref, number: usize, has: bool| {
            agent(number).transforms.store(has, Ordering::Release);
            ANY_TRANSFORMER.fetch_or(has, Ordering::Release);
        },
        Effect "getAllLoadedClasses0" => |thread: &mut Thread| {
            with_arrays(thread, Loader::all().flat_map(|loader| loader.classes()))
        },
        Effect "getInitiatedClasses0" => |thread: &mut Thread, _: Ref, _: usize, loader: Ref| {
            let loader = loaders::of(loader);
            let all = Loader::all().flat_map(|loader| loader.classes());
            with_arrays(thread, all.filter(|class| loader.find(class.name.bytes()) == Some(*class)))
        },
        Pure "getObjectSize0" => |thread: &mut Thread, _: Ref, _: usize, object: Local| match object.non_null() {
            Some(object) => Ok(object.get().size()),
            None => Err(exceptions::null_pointer(thread)),
        },
        Effect "appendToClassLoaderSearch0" => append_to_search,
        Effect "loadAgent0" => |thread: &mut Thread, jar: Ref| {
            start(thread, strings::to_text(jar).as_ref(), "Launcher-Agent-Class", Some(""))
        },
    }
};

struct Agent {
    jar: PathBuf,
    instrumentation: Global,
    transforms: AtomicBool,
}

static AGENTS: RwLock<Vec<&'static Agent>> = RwLock::new(Vec::new());
static ANY_TRANSFORMER: AtomicBool = AtomicBool::new(false);

fn agent(number: usize) -> &'static Agent {
    AGENTS.read()[number]
}

/// Whether an agent has added a transformer, so that a class must come from its class file.
#[inline]
pub fn may_transform() -> bool {
    ANY_TRANSFORMER.load(Ordering::Acquire)
}

/// Starts the JDK's management agent, which serves JMX, if a property asks for it.
pub fn start_management(thread: &mut Thread) -> Result {
    if vm().options.properties.iter().any(|(key, _)| key.starts_with("com.sun.management")) {
        let start = method!(thread, "jdk/internal/agent/Agent", "startAgent", "()V")?;
        runtime::call_static(thread, start, &[])?;
    }
    Ok(())
}

/// Runs the `premain` of each `-javaagent`. If one fails, the process ends.
pub fn start_all(thread: &mut Thread) {
    for option in &vm().options.java_agents {
        let (jar, arguments) = option.split_once('=').map_or((&**option, None), |(jar, rest)| (jar, Some(rest)));
        if Jar::open(jar.as_ref()).is_err() {
            Exit::during_initialization(format_args!("Error opening zip file or JAR manifest missing : {jar}")).exit();
        }
        let started = thread.scope(|thread| {
            let path = locale::decode(thread, jar.as_bytes())?;
            append_to_search(thread, Ref::NULL, 0, path, false)?;
            start(thread, jar.as_ref(), "Premain-Class", arguments)
        });
        if started.is_err() {
            exceptions::report(thread);
            Exit::error(format!("Error: processing of -javaagent:{jar} failed")).exit();
        }
    }
}

/// Starts the agent whose class the manifest of `jar` names in `attribute`.
fn start(thread: &mut Thread, jar: &Path, attribute: &str, arguments: Option<&str>) -> Result {
    let manifest = Jar::open(jar).map(|jar| jar.manifest()).unwrap_or_default();
    let Some(class) = manifest.get(attribute) else {
        throw!(
            thread,
            "java/lang/IllegalArgumentException",
            "Failed to find {attribute} manifest attribute in {}",
            jar.display()
        );
    };
    let real = jar.canonicalize().unwrap_or_default();
    for entry in manifest.get("Boot-Class-Path").iter().flat_map(|list| list.split_ascii_whitespace()) {
        carafe_aot::url_path(entry).inspect(|path| boot_path::append(&real.with_file_name(path)));
    }

    let constructor = method!(thread, "sun/instrument/InstrumentationImpl", "<init>", "(JZZZ)V")?;
    let instrumentation = objects::new_instance(thread, constructor.holder)?;
    let agent =
        Agent { jar: jar.into(), instrumentation: Global::new(instrumentation.get()), transforms: false.into() };
    let number = {
        let mut agents = AGENTS.write();
        agents.push(Box::leak(Box::new(agent)));
        agents.len() - 1
    };
    runtime::call(thread, constructor, args![instrumentation, number as i64, false, false, false])?;
    let call = method!(
        thread,
        "sun/instrument/InstrumentationImpl",
        "loadClassAndStartAgent",
        "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;)V"
    )?;
    let class = strings::new(thread, &class)?;
    let entry = strings::new(thread, if attribute == "Premain-Class" { "premain" } else { "agentmain" })?;
    let arguments = arguments.map_or(Ok(Local::NULL), |text| strings::new(thread, text))?;
    runtime::call(thread, call, args![instrumentation, class, entry, arguments]).map(drop)
}

fn with_arrays(thread: &mut Thread, classes: impl Iterator<Item = P<Class>>) -> Result<Local> {
    let arrays = |class| std::iter::successors(Some(class), |class: &P<Class>| class.state.array.load());
    let classes: Vec<_> = classes.filter(|class| !class.is_primitive()).flat_map(arrays).collect();
    // The handles keep the classes from being unloaded while the array is made.
    classes.iter().filter(|class| class.can_be_unloaded()).for_each(|class| _ = thread.local(class.mirror.get()));
    reflect::mirrors_of(thread, &classes)
}

fn append_to_search(thread: &mut Thread, _: Ref, _agent: usize, jar: Local, to_boot: bool) -> Result {
    if to_boot {
        boot_path::append(strings::to_text(jar.get()).as_ref());
        return Ok(());
    }
    let loader = Local::from(crate::class::loaders::system(thread)?.object);
    match lookup::method(loader.class(), b"appendToClassPathForInstrumentation", b"(Ljava/lang/String;)V") {
        Some(append) => runtime::call(thread, append, args![loader, jar]).map(drop),
        None => {
            throw!(thread, "java/lang/UnsupportedOperationException", "the system class loader cannot take an agent")
        }
    }
}

/// What the agents make of a class file that is about to be defined, if they change it. They are shown neither hidden
/// classes nor those that they themselves cause to be loaded.
#[cold]
pub fn transform(thread: &mut Thread, definition: &Definition) -> Result<Option<Vec<u8>>> {
    if definition.hidden.is_some() || std::mem::replace(&mut thread.is_transforming, true) {
        return Ok(None);
    }
    let outcome = thread.scope(|thread| ask_transformers(thread, definition));
    thread.is_transforming = false;
    outcome
}

fn ask_transformers(thread: &mut Thread, definition: &Definition) -> Result<Option<Vec<u8>>> {
    let transform = method!(
        thread,
        "sun/instrument/InstrumentationImpl",
        "transform",
        "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;\
         Ljava/security/ProtectionDomain;[BZ)[B"
    )?;
    let loader = definition.loader;
    let module = loaders::module_for(loader, Class::package_of(definition.name.unwrap_or_default()));
    let name = definition.name.map_or(Ok(Local::NULL), |name| strings::from_modified_utf8(thread, name))?;
    let (mut bytes, mut changed) = (objects::new_primitive_array(thread, Kind::Byte, definition.bytes)?, false);
    let agents = AGENTS.read().clone();
    for agent in agents.into_iter().filter(|agent| agent.transforms.load(Ordering::Acquire)) {
        let (this, domain) = (agent.instrumentation.handle(), definition.protection_domain);
        let arguments = args![this, module.object, loader.object, name, Local::NULL, domain, bytes, false];
        if let Some(result) = runtime::call(thread, transform, arguments)?.object().non_null() {
            (bytes, changed) = (result, true);
        }
    }
    if changed && module.name.is_some() {
        let read = method!(thread, "jdk/internal/module/Modules", "transformedByAgent", "(Ljava/lang/Module;)V")?;
        runtime::call_static(thread, read, args![module.object])?;
    }
    Ok(changed.then(|| objects::elements(bytes.get()).to_vec()))
}
