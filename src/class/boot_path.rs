//! Where the bootstrap loader finds class files: module patches, the JDK's image, and `-Xbootclasspath/a`.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use carafe_aot::Jar;
use carafe_classfile::image::Image;
use parking_lot::RwLock;

use crate::runtime::fatal;
use crate::vm::vm;

/// The JDK's `lib/modules`, mapped when it is first needed.
pub fn image() -> &'static Image<'static> {
    static IMAGE: LazyLock<Image> = LazyLock::new(|| {
        let path = vm().jdk.modules();
        let unreadable = |error: &dyn std::error::Error| -> ! {
            crate::options::Exit::during_initialization(format_args!("{}: {error}", path.display())).exit()
        };
        // SAFETY: an installed JDK is not modified in place.
        let map = std::fs::File::open(&path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
        let map = Box::leak(Box::new(map.unwrap_or_else(|error| unreadable(&error))));
        Image::parse(map).unwrap_or_else(|error| unreadable(&error))
    });
    &IMAGE
}

/// A jar or folder of classes.
struct Entry {
    /// The module that it patches. None for the unnamed module.
    module: Option<&'static str>,
    path: PathBuf,
    jar: OnceLock<Option<Jar>>,
}

impl Entry {
    fn read(&self, name: &[u8]) -> Option<Vec<u8>> {
        let file = [name, b".class"].concat();
        match self.jar.get_or_init(|| Jar::open(&self.path).ok()) {
            Some(jar) => jar.read(&file).map(Cow::into_owned),
            None if name.starts_with(b"/") => None,
            None => std::fs::read(self.path.join(OsStr::from_bytes(&file))).ok(),
        }
    }
}

static ENTRIES: LazyLock<RwLock<Vec<Entry>>> = LazyLock::new(|| {
    let lists = vm().options.properties.iter().filter_map(|(key, value)| match key.as_str() {
        "jdk.boot.class.path.append" => Some((None, value.as_str())),
        key if key.starts_with("jdk.module.patch.") => value.split_once('=').map(|(module, list)| (Some(module), list)),
        _ => None,
    });
    let entries = lists.flat_map(|(module, list)| {
        list.split(':').filter(|path| !path.is_empty()).map(move |path| Entry {
            module,
            path: path.into(),
            jar: OnceLock::new(),
        })
    });
    RwLock::new(entries.collect())
});

/// Adds a jar or folder to the end of the bootstrap loader's search, as an agent may.
pub fn append(path: &Path) {
    ENTRIES.write().push(Entry { module: None, path: path.into(), jar: OnceLock::new() });
}

/// Whether `--patch-module` names the module.
pub fn is_patched(module: &[u8]) -> bool {
    ENTRIES.read().iter().any(|entry| entry.module.map(str::as_bytes) == Some(module))
}

/// A class file, and where it came from.
pub struct Found {
    pub bytes: Cow<'static, [u8]>,
    pub source: Vec<u8>,
}

/// The file of the class with the internal `name`, in a named module or else the unnamed one.
pub fn find(module: Option<&[u8]>, name: &[u8]) -> Option<Found> {
    let entries = ENTRIES.read();
    let outside = entries.iter().filter(|entry| entry.module.map(str::as_bytes) == module).find_map(|entry| {
        Some(Found { bytes: entry.read(name)?.into(), source: entry.path.as_os_str().as_bytes().to_vec() })
    });
    outside.or_else(|| {
        let location = image().find_class(module?, name)?;
        let bytes = image().read(&location).unwrap_or_else(|error| fatal(format_args!("lib/modules: {error}")));
        Some(Found { bytes, source: [b"jrt:/", module?].concat() })
    })
}
