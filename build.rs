//! Links the executable so that it can stand in for `libjvm.so`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for argument in [
        // The JDK's native libraries depend on `libjvm.so`. Under that name the executable satisfies them.
        "-Wl,-soname,libjvm.so",
        "-Wl,--export-dynamic-symbol=JVM_*",
        "-Wl,--export-dynamic-symbol=JNI_*",
        "-Wl,--export-dynamic-symbol=jio_*",
        // A position-dependent executable has no relocations to apply at each start.
        "-no-pie",
        // With its own copy of the unwinder, it has one library less to load.
        "-Wl,--push-state,--whole-archive,-Bstatic,-lgcc_eh,--pop-state",
        // An archive names the build that made it by this note.
        "-Wl,--build-id=sha1",
    ] {
        println!("cargo::rustc-link-arg-bin=carafe={argument}");
    }
}
