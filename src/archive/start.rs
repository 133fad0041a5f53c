//! Starting from an archive: choosing it, mapping it, and what each run must add.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use carafe_aot::{Archive, Environment, Mapping, Refusal, Trust, cache};
use carafe_heap::Ref;
use carafe_heap::map::Span;

use super::index::Index;
use super::{base, is_assembling, training};
use crate::meta::{Class, InitState, Loader, P};
use crate::options::{Exit, Sharing};
use crate::runtime::{Result, call_static, objects};
use crate::thread::Thread;
use crate::vm::vm;
use crate::{args, class, field, gc, log, method};

/// The names of the sections that are not metadata.
pub const CODE: &str = "code";
pub const CLOSED: &str = "closed heap";
pub const OPEN: &str = "open heap";

static MAPPED: AtomicBool = AtomicBool::new(false);

static HAS_SAME_CLASS_PATH: AtomicBool = AtomicBool::new(false);

/// Whether the class path has only the entries that the archive was made with. The base archive has none.
pub fn has_same_class_path() -> bool {
    HAS_SAME_CLASS_PATH.load(Ordering::Relaxed)
}

/// Whether this run started from an archive.
#[inline]
pub fn is_mapped() -> bool {
    MAPPED.load(Ordering::Relaxed)
}

/// Gives `work` this run's JDK and options, with or without its class path.
pub fn with_environment<T>(class_path: bool, work: impl FnOnce(&Environment) -> T) -> T {
    let (options, jdk) = (&vm().options, &vm().jdk);
    work(&Environment {
        jdk_release: &jdk.release,
        jdk_image: &jdk.modules(),
        options: &options.module_key(),
        class_path: class_path.then(|| options.class_path()),
        trees: &options.trees(),
    })
}

fn has_property(prefixes: &[&str]) -> bool {
    vm().options.properties.iter().any(|(key, _)| prefixes.iter().any(|prefix| key.starts_with(prefix)))
}

/// Whether the options let the class library take its boot layer and loaders from an archive.
pub fn can_archive_modules() -> bool {
    !has_property(&[
        "jdk.module.upgrade.path",
        "jdk.module.patch.",
        "jdk.module.limitmods",
        "jdk.module.showModuleResolution",
        "jdk.module.validation",
        "jdk.boot.class.path.append",
        "java.system.class.loader",
    ])
}

/// What the whole archive relies on, for its header: the page size, then the properties that are not set.
pub fn premises_of(tuning: Vec<String>) -> Vec<u8> {
    let unset = tuning.into_iter().filter(|key| vm().options.property(key).is_none());
    std::iter::once(region::page::size().to_string()).chain(unset).collect::<Vec<_>>().join("\n").into_bytes()
}

/// Why the archive is no good for these options, though it is valid.
fn broken_premise(archive: &Archive) -> Option<&str> {
    let (options, mut lines) = (&vm().options, str::from_utf8(archive.extra()).ok()?.lines());
    let is_boot = |name: &str| {
        ["java", "jdk", "sun", "com.sun", "org.w3c", "org.xml", "org.ietf"]
            .iter()
            .any(|own| name.starts_with(own) || own.starts_with(name) && !name.is_empty())
    };
    let assertions = &options.assertions;
    if archive.section(OPEN).is_none() || !can_archive_modules() {
        Some("the module options rule archives out")
    } else if assertions.system
        || assertions.classes.iter().chain(&assertions.packages).any(|(name, enabled)| *enabled && is_boot(name))
    {
        Some("assertions are enabled in the JDK")
    } else if lines.next()?.parse() != Ok(region::page::size()) {
        Some("the page size differs")
    } else if options.disable_finalization || options.verify == crate::options::Verify::All {
        Some("classes are to be defined differently")
    } else {
        lines.find(|key| options.property(key).is_some())
    }
}

/// Maps the archive at `path`, if it is valid. False means that it doesn't suit this run's options.
fn open(path: &Path, trust: Trust) -> std::result::Result<bool, Refusal> {
    let archive = Archive::open(path, trust)?;
    with_environment(true, |environment| archive.validate(environment))?;
    if let Some(premise) = broken_premise(&archive) {
        log!(Aot, "Not using {}: {premise}", path.display());
        return Ok(false);
    }
    for section in archive.sections().iter().filter(|section| section.mapping != Mapping::Unmapped && section.size > 0)
    {
        // SAFETY: the sections lie in the address map, which has been reserved and not yet used.
        if let Err(error) = unsafe { archive.map(section) } {
            Exit::during_initialization(format_args!("Could not map {}: {error}", path.display())).exit();
        }
    }
    let span = |name| {
        archive.section(name).map(|section| Span { start: section.address, end: section.address + section.size })
    };
    gc::heap().adopt_archive(span(CLOSED).ok_or(Refusal::Damaged)?, span(OPEN).ok_or(Refusal::Damaged)?);
    let entries = vm().options.class_path().split(':').count();
    HAS_SAME_CLASS_PATH.store(entries == archive.inputs().class_path().len(), Ordering::Relaxed);
    MAPPED.store(true, Ordering::Relaxed);
    crate::meta::Space::note_archived();
    crate::tier::adopt_archive();
    log!(Aot, "Using {}", path.display());
    if log::enabled(log::Topic::ClassLoad, log::Level::Info) {
        for class in Loader::all().flat_map(|loader| loader.classes()).filter(|class| !class.is_array()) {
            log!(ClassLoad, "{class} source: shared objects file");
        }
    }
    Ok(true)
}

/// Maps the archive that the options name, or else the base archive, and says whether there is one.
pub fn map() -> std::result::Result<bool, Exit> {
    let options = &vm().options.archive;
    if is_assembling() {
        return Ok(false);
    }
    let is_off = options.sharing == Sharing::Off || std::env::var_os(base::NO_ARCHIVE).is_some();
    let automatic = options.auto_create.then(training::automatic_archive).flatten();
    if let Some(path) = options.file.as_ref().or(automatic.as_ref()).filter(|_| !is_off && !training::is_requested()) {
        match open(path, if options.file.is_some() { Trust::Named } else { Trust::Found }) {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            Err(why) if options.auto_create => {
                log!(Aot, "Training for {}: {why}", path.display());
                training::begin_refresh(path.clone());
            }
            Err(why) if options.sharing == Sharing::On => {
                return Err(Exit::during_initialization(format_args!(
                    "Cannot use the archive {}: {why}.",
                    path.display()
                )));
            }
            Err(why) => _ = writeln!(std::io::stderr(), "carafe: not using the archive {}: {why}.", path.display()),
        }
    }
    // Training must see every class loaded and every method run.
    if training::begin() || is_off || !can_archive_modules() {
        return Ok(false);
    }
    for place in [cache::installed_base_archive, cache::base_archive] {
        let Some(path) = with_environment(false, place) else { continue };
        match open(&path, Trust::Found) {
            Ok(is_mapped) => return Ok(is_mapped),
            Err(why) => log!(Aot at Debug, "Not using {}: {why}", path.display()),
        }
    }
    log!(Aot, "No base archive suits this run");
    base::build_in_background();
    Ok(false)
}

/// Opening a jar starts the common cleaner's thread. A run that an archive has spared this gets it when it looks.
pub fn start_cleaner(thread: &mut Thread) -> Result {
    let has_jar = || vm().options.class_path().split(':').any(|entry| Path::new(entry).is_file());
    let cleaner =
        Loader::boot().find(b"jdk/internal/ref/CleanerFactory").filter(|_| has_same_class_path() && has_jar());
    cleaner.map_or(Ok(()), |cleaner| class::initialize(thread, cleaner))
}

fn archived(name: &str) -> Option<P<Class>> {
    Loader::boot().find(name.as_bytes()).filter(|class| class.is_initialized())
}

/// Gives the library's archived classes what differs from run to run. The system properties have been set.
pub fn after_first_phase(thread: &mut Thread) -> Result {
    let Some(index) = Index::get().filter(|_| is_mapped()) else { return Ok(()) };
    for &(class, must_replay) in index.required.all() {
        class::initialize(thread, class)?;
        if must_replay && class.init_state() != InitState::Replayed {
            log!(Aot, "Starting again without the archive, since the initialiser of {class} had to run");
            let error = super::processes::again().args(std::env::args_os().skip(1)).env(base::NO_ARCHIVE, "1").exec();
            Exit::during_initialization(error).exit();
        }
    }
    // The initialiser of `MethodHandleNatives`, which is settled, would have said so.
    objects::write_field(thread, Ref::NULL, &field!("jdk/internal/misc/VM", "javaLangInvokeInited"), 1);
    if archived("java/util/Locale").is_some() {
        let choose = method!(thread, "java/util/Locale", "initDefault", "()Ljava/util/Locale;")?;
        let default = call_static(thread, choose, &[])?.bits();
        objects::write_field(thread, Ref::NULL, &field!("java/util/Locale", "defaultLocale"), default);
        objects::write_field(thread, Ref::NULL, &field!("java/util/Locale", "defaultDisplayLocale"), 0);
        objects::write_field(thread, Ref::NULL, &field!("java/util/Locale", "defaultFormatLocale"), 0);
    }
    Ok(())
}

/// Applies the options that the class library ignores when its boot layer is archived.
pub fn after_modules(thread: &mut Thread) -> Result {
    if !is_mapped() {
        return Ok(());
    }
    let layer = thread.local(Ref(objects::read_field(Ref::NULL, &field!("java/lang/System", "bootLayer")) as u32));
    for (name, prefixes) in [
        ("addExtraReads", &["jdk.module.addreads."][..]),
        ("addExtraExportsAndOpens", &["jdk.module.addexports.", "jdk.module.addopens."]),
        ("addEnableNativeAccess", &["jdk.module.enable.native.access."]),
    ] {
        if has_property(prefixes) {
            let apply =
                class!("jdk/internal/module/ModuleBootstrap").methods.pointers().find(|method| method.name == name);
            call_static(thread, apply.expect("the class library has this step"), args![layer])?;
        }
    }
    Ok(())
}
