//! Signed, sealed, nested and changed jars, with and without an archive.

use std::fs;
use std::path::Path;

use super::*;

const SEALED: &str = "Manifest-Version: 1.0\nSealed: true\n";

/// The entry of the class `shop.NAME`, whose instances print `text`.
fn class(name: &str, text: &str) -> (String, Vec<u8>) {
    let source = format!("package shop; public class {name} {{ public String toString() {{ return \"{text}\"; }} }}");
    let (jar, entry) = (carafe_aot::Jar::open(&support::jar(name, &source)).unwrap(), format!("shop/{name}.class"));
    let bytes = jar.read(entry.as_bytes()).unwrap().to_vec();
    (entry, bytes)
}

fn shop(second: &str) -> Vec<u8> {
    support::zip([class("A", "first"), class("B", second)])
}

fn tool(work: &Path, name: &str, arguments: &str) {
    run(support::isolated(support::JDK.home.join("bin").join(name)).current_dir(work).args(arguments.split(' ')))
        .succeeds();
}

/// A folder in which `Plugins` runs with these arguments to `java`.
struct Folder(tempfile::TempDir, &'static str);

impl Folder {
    fn new(arguments: &'static str) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap(), arguments);
        fs::copy(program("Plugins"), folder.0.path().join("app.jar")).unwrap();
        folder
    }

    fn write(&self, name: &str, bytes: Vec<u8>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn launch(&self, flags: &[&str]) -> Output {
        run(carafe().current_dir(&self.0).args(flags).args(self.1.split(' '))).succeeds()
    }

    /// Checks that a run prints what HotSpot does, with the archive and without, and that `expected` is part of that.
    #[track_caller]
    fn check(&self, expected: &str) {
        let cold = same_as_hotspot(|vm| vm.current_dir(&self.0).args(self.1.split(' '))).succeeds().stdout;
        if !self.0.path().join("a.aot").exists() {
            self.launch(&["-XX:AOTCacheOutput=a.aot"]);
        }
        assert!(cold.contains(expected), "{cold}");
        assert_eq!(self.launch(&["-XX:AOTCache=a.aot"]).stdout, cold);
    }

    fn adopts(&self) -> bool {
        let output = self.launch(&["-XX:AOTCache=a.aot", "-Xlog:aot=trace"]);
        output.has_line(&["Adopted shop.B"]) && !output.has_line(&["Interpreting shop.B.toString"])
    }
}

#[test]
fn another_loader_adopts_a_class_until_its_jar_changes() {
    let folder = Folder::new("-cp app.jar Plugins shop.jar");
    folder.write("shop.jar", shop("old"));
    folder.check("old");
    assert!(folder.adopts());
    folder.write("shop.jar", shop("new"));
    folder.check("new");
    assert!(!folder.adopts());
}

#[test]
fn the_classes_of_a_nested_jar_are_adopted() {
    let folder = Folder::new("-cp app.jar Plugins outer.jar");
    fs::create_dir(folder.0.path().join("shop")).unwrap();
    [class("A", "first"), class("B", "inner")].into_iter().for_each(|(name, bytes)| folder.write(&name, bytes));
    tool(folder.0.path(), "jar", "cf inner.jar shop");
    tool(folder.0.path(), "jar", "cf0 outer.jar inner.jar");
    folder.check("inner");
    assert!(folder.adopts());
}

#[test]
fn a_sealed_package_stays_in_one_jar() {
    for arguments in ["-cp app.jar Plugins a.jar b.jar", "-cp app.jar:a.jar:b.jar Plugins"] {
        let folder = Folder::new(arguments);
        folder.write("a.jar", support::zip([("META-INF/MANIFEST.MF".into(), SEALED.into()), class("A", "first")]));
        folder.write("b.jar", support::zip([class("B", "second")]));
        folder.check("sealed true\njava.lang.SecurityException: sealing violation");
    }
}

#[test]
fn a_signed_jar_is_verified() {
    const STORE: &str = "-keystore key.p12 -storepass secret";
    for arguments in ["-cp app.jar Plugins shop.jar", "-cp app.jar:shop.jar Plugins"] {
        let folder = Folder::new(arguments);
        folder.write("shop.jar", shop("old"));
        tool(folder.0.path(), "keytool", &format!("-genkeypair -keyalg EC -dname CN=shop -alias shop {STORE}"));
        tool(folder.0.path(), "jarsigner", &format!("{STORE} shop.jar shop"));
        folder.check("old, signers true");
        fs::create_dir(folder.0.path().join("shop")).unwrap();
        folder.write("shop/B.class", class("B", "new").1);
        tool(folder.0.path(), "jar", "uf shop.jar shop/B.class");
        folder.check("digest error for shop/B.class");
    }
}
