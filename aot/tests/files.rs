//! Archives and records on real files.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

use carafe_aot::record::{Class, Loader, Method};
use carafe_aot::{Archive, Environment, Inputs, Mapping, Record, Refusal, SectionData, Trust};

const ADDRESS: usize = 0x5000_0000;

/// A folder with a stand-in for a JDK.
struct World(tempfile::TempDir);

impl World {
    fn new() -> World {
        static CACHE: Once = Once::new();
        // SAFETY: every test passes here before it reads the environment.
        CACHE.call_once(|| unsafe { std::env::set_var("CARAFE_CACHE", env!("CARGO_TARGET_TMPDIR")) });
        let world = World(tempfile::tempdir().unwrap());
        world.put("modules", b"image");
        world
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, bytes: &[u8]) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn put_jar(&self, name: &str, entries: &[(&str, &[u8])]) {
        let mut bytes = Vec::new();
        let mut jar = rawzip::ZipArchiveWriter::new(&mut bytes);
        for &(name, content) in entries {
            let (mut entry, config) = jar.new_file(name).start().unwrap();
            let mut writer = config.wrap(&mut entry);
            writer.write_all(content).unwrap();
            let descriptor = writer.finish().unwrap().1;
            entry.finish(descriptor).unwrap();
        }
        jar.finish().unwrap();
        self.put(name, &bytes);
    }

    fn with<T>(&self, class_path: &[&str], act: impl FnOnce(Environment) -> T) -> T {
        let entries: Vec<_> = class_path.iter().map(|name| self.path(name).display().to_string()).collect();
        let (joined, image, trees) = (entries.join(":"), self.path("modules"), [self.path("mods")]);
        let class_path = (!entries.is_empty()).then_some(joined.as_str());
        act(Environment { jdk_release: "25", jdk_image: &image, options: "", class_path, trees: &trees })
    }

    fn assemble(&self, class_path: &[&str]) {
        let classes = [&b"app/Main"[..], b"org/lib/Util"];
        let inputs = self.with(class_path, |environment| Inputs::capture(&environment, classes)).unwrap();
        let section = SectionData { name: "data", address: ADDRESS, bytes: &[7; 5000], mapping: Mapping::Writable };
        carafe_aot::write(&self.path("a.aot"), &inputs, &[section], b"extra").unwrap();
    }

    fn start(&self, class_path: &[&str]) -> Result<Archive, Refusal> {
        let archive = Archive::open(&self.path("a.aot"), Trust::Found)?;
        self.with(class_path, |environment| archive.validate(&environment))?;
        Ok(archive)
    }

    #[track_caller]
    fn refuses(&self, class_path: &[&str], reason: &str) {
        let message = self.start(class_path).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn a_section_is_mapped_privately_at_its_address() {
    let world = World::new();
    world.assemble(&[]);
    let archive = world.start(&[]).unwrap();
    assert_eq!(archive.extra(), b"extra");
    let section = archive.section("data").unwrap();
    // SAFETY: nothing else in this process uses the address, and the mapping covers two pages at least.
    let memory = unsafe {
        archive.map(section).unwrap();
        std::slice::from_raw_parts_mut(ADDRESS as *mut u8, 8192)
    };
    assert_eq!((memory[4999], memory[5000]), (7, 0));
    memory[0] = 1;
    assert_eq!(archive.read(section).unwrap(), [7; 5000]);
}

#[test]
fn damage_is_seen_even_after_a_stamp() {
    let world = World::new();
    for offset in [0, 9, 17, 25, 33, 45, (64 << 10) + 10, (64 << 10) + 6000] {
        world.assemble(&[]);
        world.start(&[]).unwrap();
        let mut bytes = fs::read(world.path("a.aot")).unwrap();
        bytes[offset] ^= 1;
        world.put("b.aot", &bytes);
        fs::set_permissions(world.path("b.aot"), fs::Permissions::from_mode(0o644)).unwrap();
        fs::rename(world.path("b.aot"), world.path("a.aot")).unwrap();
        assert!(world.start(&[]).is_err(), "offset {offset}");
    }
    world.assemble(&[]);
    fs::File::options().write(true).open(world.path("a.aot")).unwrap().set_len(70_000).unwrap();
    world.refuses(&[], "70000 bytes of 131072");
}

#[test]
fn an_archive_that_others_may_write_is_used_only_if_named() {
    let world = World::new();
    world.assemble(&[]);
    fs::set_permissions(world.path("a.aot"), fs::Permissions::from_mode(0o666)).unwrap();
    world.refuses(&[], "others may write");
    Archive::open(&world.path("a.aot"), Trust::Named).unwrap();
    assert!(matches!(Archive::open(Path::new("/"), Trust::Named), Err(Refusal::Foreign(_))));
}

#[test]
fn jars_and_the_jdk_are_compared_by_content() {
    let world = World::new();
    let large = vec![1; 300_000];
    world.put_jar("a.jar", &[("app/Main.class", b"one"), ("large", &large)]);
    world.assemble(&["a.jar"]);
    fs::copy(world.path("a.jar"), world.path("copy.jar")).unwrap();
    world.start(&["copy.jar", "more.jar"]).unwrap();
    world.refuses(&[], "longer class path");
    world.put_jar("copy.jar", &[("app/Main.class", b"two"), ("large", &large)]);
    world.refuses(&["copy.jar"], "copy.jar differs");
    world.put("other", b"IMAGE");
    fs::rename(world.path("other"), world.path("modules")).unwrap();
    world.refuses(&["a.jar"], "another JDK");
}

#[test]
fn a_manifests_class_path_is_followed_from_the_real_jar() {
    let world = World::new();
    world.put_jar("real/a.jar", &[("META-INF/MANIFEST.MF", b"Class-Path: a.jar lib%20s/b.jar missing.jar\n")]);
    world.put_jar("real/lib s/b.jar", &[("x", b"1")]);
    std::os::unix::fs::symlink("real/a.jar", world.path("link.jar")).unwrap();
    world.assemble(&["link.jar"]);
    world.start(&["real/a.jar"]).unwrap();
    world.put("real/missing.jar", b"");
    world.refuses(&["link.jar"], "missing.jar did not exist");
    world.put_jar("real/lib s/b.jar", &[("x", b"22")]);
    world.refuses(&["link.jar"], "b.jar differs");
}

#[test]
fn a_folder_is_checked_for_archived_and_shadowing_classes_only() {
    let world = World::new();
    world.put("classes/app/Main.class", b"one");
    world.assemble(&["classes"]);
    world.put("classes/org/lib/Other.class", b"");
    world.put("classes/banner.txt", b"");
    world.start(&["classes"]).unwrap();
    world.put("classes/org/lib/Util.class", b"");
    world.refuses(&["classes"], "Util.class did not exist");
    fs::remove_dir_all(world.path("classes/org")).unwrap();
    world.put("classes/app/Main.class", b"three");
    world.refuses(&["classes"], "Main.class differs");
}

#[test]
fn the_module_path_is_checked_whole() {
    let world = World::new();
    world.put("mods/m/module-info.class", b"m");
    world.assemble(&[]);
    world.put("mods/kept-here.aot", b"");
    world.start(&[]).unwrap();
    world.put("mods/m/p/New.class", b"");
    world.refuses(&[], "m/p did not exist");
}

#[test]
fn a_record_survives_its_file_and_no_damage_to_it_goes_unseen() {
    let world = World::new();
    let class = Class { name: b"A".to_vec(), loader: Loader::Custom { number: 300 }, source: "a.jar".into(), hash: !0 };
    let method = Method { class: 0, name: b"f".to_vec(), descriptor: b"()V".to_vec(), profile: vec![1, 2] };
    let initialized = vec![0];
    let record = Record { classes: vec![class], methods: vec![method], initialized, ..Record::default() };
    let path = world.path("record");
    record.write(&path).unwrap();
    assert_eq!(Record::read(&path).unwrap(), record);
    let (bytes, file) = (fs::read(&path).unwrap(), fs::File::options().write(true).open(&path).unwrap());
    for (offset, byte) in (0..).zip(bytes) {
        file.write_all_at(&[!byte], offset).unwrap();
        assert!(Record::read(&path).is_err(), "offset {offset}");
        file.write_all_at(&[byte], offset).unwrap();
    }
}

#[test]
fn a_hotspot_class_list_is_a_record() {
    let record = Record::from_bytes(b"# comment\njava/lang/Object id: 0\n@lambda-proxy x\nMain\n").unwrap();
    assert_eq!(
        record.classes.iter().map(|class| &class.name[..]).collect::<Vec<_>>(),
        [&b"java/lang/Object"[..], b"Main"]
    );
}
