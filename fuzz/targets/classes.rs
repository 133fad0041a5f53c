//! Any bytes are refused by the parser, the format checks or a verifier, or else can be analysed as the VM does.

#![no_main]

#[path = "../../classfile/tests/common/mod.rs"]
mod common;

use carafe_classfile::ClassFile;

libfuzzer_sys::fuzz_target!(init: std::sync::LazyLock::force(&common::CLASSES), |bytes: &[u8]| {
    let Ok(mut class) = ClassFile::parse(bytes) else { return };
    // The older version is verified by type inference.
    for major in [class.version.major, 49] {
        class.version.major = major;
        if class.check().is_ok() && common::verify(&class).is_ok() {
            common::analyse(&class);
        }
    }
});
