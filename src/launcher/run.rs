//! The life of the `main` thread, from a started VM to the end of the process.

use carafe_aot::Jar;
use carafe_classfile::Kind;

use crate::class::{self, loaders};
use crate::meta::{Access, Class, Method, P};
use crate::natives::system::platform_strings;
use crate::options::{Action, Exit, Program, ProgramKind, Stream};
use crate::runtime::{self, Local, Result, Value, locale, mirrors, objects, strings};
use crate::thread::{Thread, lifecycle};
use crate::vm::vm;
use crate::{args, field, log, method};

const MAIN_WITH_ARGUMENTS: &[u8] = b"([Ljava/lang/String;)V";

/// Does what the command line asks, waits for the other threads, and ends the process.
pub fn run(thread: &mut Thread) -> ! {
    let outcome = thread.scope(act);
    lifecycle::finish_main(thread);
    lifecycle::halt(thread, outcome.unwrap_or(1))
}

/// Calls a static method of the library's `LauncherHelper`.
macro_rules! helper {
    ($thread:ident, $name:literal, $descriptor:literal $(, $argument:expr)*) => {{
        let method = method!($thread, "sun/launcher/LauncherHelper", $name, $descriptor)?;
        runtime::call_static($thread, method, args![$($argument),*])?
    }};
}

/// Gives the exit status.
fn act(thread: &mut Thread) -> Result<i32> {
    let options = &vm().options;
    crate::agents::start_management(thread)?;
    crate::agents::start_all(thread);
    if let Some(option) = &options.show_settings {
        let option = strings::new(thread, option)?;
        let [initial, maximum, stack] =
            [options.heap.initial, options.heap.maximum, options.heap.stack].map(|size| size.unwrap_or(0) as i64);
        helper!(thread, "showSettings", "(ZLjava/lang/String;JJJ)V", true, option, initial, maximum, stack);
    }
    if let Some(stream) = options.show_version.filter(|_| !matches!(options.action, Action::Version(_))) {
        print_version(thread, stream)?;
    }
    match &options.action {
        Action::Run(program) => run_program(thread, program)?,
        Action::Version(stream) => print_version(thread, *stream)?,
        Action::ListModules => _ = helper!(thread, "listModules", "()V"),
        Action::DescribeModule(name) => {
            let name = strings::new(thread, name)?;
            helper!(thread, "describeModule", "(Ljava/lang/String;)V", name);
        }
        Action::ValidateModules | Action::FullVersion { .. } => {}
        Action::Nothing if options.show_settings.is_some() => Exit::usage().exit(),
        Action::Nothing => {}
    }
    Ok(0)
}

fn print_version(thread: &mut Thread, stream: Stream) -> Result {
    let print = method!(thread, "java/lang/VersionProps", "print", "(Z)V")?;
    runtime::call_static(thread, print, args![stream == Stream::Err]).map(drop)
}

fn run_program(thread: &mut Thread, program: &Program) -> Result {
    let (class, main) = match plain_main(thread, program) {
        Some(main) => (main.holder, main),
        None => checked_main(thread, program)?,
    };
    if vm().options.dry_run {
        return Ok(());
    }
    log!(StartupTime, "Found {main}");
    class::initialize(thread, class)?;
    let mut arguments = Vec::<Value>::new();
    if !main.is_static() {
        let constructor = class.declared_method(b"<init>", b"()V").expect("the library has checked the constructor");
        arguments.push(runtime::construct(thread, constructor, &[])?.into());
    }
    if main.descriptor.bytes() == MAIN_WITH_ARGUMENTS {
        arguments.push(platform_strings(thread, &vm().options.arguments)?.into());
    }
    if main.is_static() {
        runtime::call(thread, main, &arguments)
    } else {
        runtime::call_virtual(thread, main, &arguments)
    }
    .map(drop)
}

/// The classic `main` of a class that is named outright, found without the library's search by reflection. Any other
/// case, and every error, is left to that.
fn plain_main(thread: &mut Thread, program: &Program) -> Option<P<Method>> {
    let in_jar;
    let (module, name) = match program.kind {
        ProgramKind::Class => (None, program.name.as_str()),
        ProgramKind::Module | ProgramKind::Source => {
            program.name.split_once('/').map(|(module, name)| (Some(module), name))?
        }
        ProgramKind::Jar => {
            in_jar = plain_main_class(&program.name)?;
            (None, in_jar.as_str())
        }
    };
    if !name.is_ascii() || name.starts_with('[') || vm().options.property("java.system.class.loader").is_some() {
        return None;
    }
    let mut load = || {
        let loader = loaders::system(thread)?;
        let class = class::load(thread, loader, name.replace('.', "/").as_bytes())?;
        class::link(thread, class).map(|()| class)
    };
    let class = load().inspect_err(|_| _ = thread.catch()).ok()?;
    let in_place = module.is_none_or(|module| class.module.name.is_some_and(|own| own == module));
    let is_plain = in_place && !class.ancestry().any(|class| class.name == "javafx/application/Application");
    let main = class.declared_method(b"main", MAIN_WITH_ARGUMENTS)?;
    (is_plain && main.access.contains(Access::PUBLIC | Access::STATIC)).then_some(main)
}

/// The `Main-Class` of a jar whose manifest asks nothing else of the launcher. A file that is no jar ends the process.
fn plain_main_class(jar: &str) -> Option<String> {
    const REQUESTS: [&str; 5] =
        ["Add-Exports", "Add-Opens", "Enable-Native-Access", "Launcher-Agent-Class", "JavaFX-Application-Class"];
    let file = Jar::open(jar.as_ref()).unwrap_or_else(|error| {
        let is_corrupt = error.raw_os_error().is_none() || std::path::Path::new(jar).is_dir();
        Exit::error(format!(
            "Error: {} jarfile {jar}",
            if is_corrupt { "Invalid or corrupt" } else { "Unable to access" }
        ))
        .exit()
    });
    let manifest = file.manifest();
    if !manifest.is_well_formed() {
        Exit::error(format!("Error: Invalid or corrupt jarfile {jar}: a line of its manifest is not 'Name: value'"))
            .exit();
    }
    manifest.get("Main-Class").filter(|_| REQUESTS.iter().all(|name| manifest.get(name).is_none()))
}

/// Has the library find the main class and choose its method. If it cannot, it says why and exits.
fn checked_main(thread: &mut Thread, program: &Program) -> Result<(P<Class>, P<Method>)> {
    let name: Local = locale::decode(thread, program.name.as_bytes())?;
    let mirror =
        helper!(thread, "checkAndLoadMain", "(ZILjava/lang/String;)Ljava/lang/Class;", true, program.kind as i32, name);
    let class = mirrors::class_of(mirror.object().get());
    let no_arguments = field!("sun/launcher/LauncherHelper", "noArgMain");
    let descriptor =
        if objects::read(no_arguments.offset as usize, Kind::Boolean) != 0 { b"()V" } else { MAIN_WITH_ARGUMENTS };
    Ok((class, class::lookup::method(class, b"main", descriptor).expect("the library has found the method")))
}
