//! The JDK's own classes pass every check, and damaged copies of them get an answer rather than a panic.

mod common;

use carafe_classfile::ClassFile;
use common::{CLASSES, FILES, IMAGE, analyse, verify};

#[test]
fn the_image_finds_classes_and_packages() {
    assert_eq!(IMAGE.module_of(b"java/sql"), Some(&b"java.sql"[..]));
    assert_eq!(IMAGE.module_of(b"java/util"), Some(&b"java.base"[..]));
    assert_eq!(IMAGE.module_of(b"java"), None);
    assert!(IMAGE.find_class(b"java.sql", b"java/lang/Object").is_none());
    let object = IMAGE.read(&IMAGE.find(b"java.base", b"java/lang/Object.class").unwrap()).unwrap();
    assert_eq!(ClassFile::parse(&object).unwrap().name(), b"java/lang/Object");
}

#[test]
fn the_base_module_passes_type_checking() {
    for (name, class) in &*CLASSES {
        assert_eq!(class.check(), Ok(()), "{}", name.escape_ascii());
        assert_eq!(verify(class), Ok(()));
        analyse(class);
    }
}

#[test]
fn the_base_module_passes_type_inference() {
    for class in CLASSES.values() {
        let mut old = class.clone();
        old.version.major = 49;
        // Version 49 can't call an interface's static or default methods directly.
        let outcome = verify(&old).map_err(|failure| failure.to_string());
        assert!(outcome.as_ref().err().is_none_or(|why| why.starts_with("Illegal type at constant")), "{outcome:?}");
    }
}

#[test]
fn every_truncation_is_refused() {
    let bytes = IMAGE.read(&IMAGE.find_class(b"java.base", b"java/util/Optional").unwrap()).unwrap();
    assert!((0..bytes.len()).all(|length| ClassFile::parse(&bytes[..length]).is_err()));
}

/// Set `CARAFE_MUTANTS` for a longer search.
#[test]
fn a_mutant_that_verifies_can_be_analysed() {
    let rounds = std::env::var("CARAFE_MUTANTS").map_or(30_000, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let small: Vec<&[u8]> = FILES.iter().copied().filter(|bytes| (600..6000).contains(&bytes.len())).collect();
    let (mut accepted, mut rejected) = (0, 0);
    for _ in 0..rounds {
        let original = small[random.usize(..small.len())];
        let class = ClassFile::parse(original).unwrap();
        let code = random.choice(&class.methods).and_then(|method| method.code.as_ref()).filter(|_| random.bool());
        let target = code.map_or(original, |code| code.bytes);
        let start = target.as_ptr() as usize - original.as_ptr() as usize;
        let mut bytes = original.to_vec();
        for _ in 0..random.usize(1..3) {
            let byte = &mut bytes[start + random.usize(..target.len())];
            *byte = if random.bool() { random.u8(..) } else { byte.wrapping_add_signed(random.i8(-4..=4)) };
        }
        let Ok(mut mutant) = ClassFile::parse(&bytes) else { continue };
        if mutant.check().is_err() {
            continue;
        }
        if random.bool() {
            mutant.version.major = 49;
        }
        match verify(&mutant) {
            Ok(()) => {
                analyse(&mutant);
                accepted += 1;
            }
            Err(_) => rejected += 1,
        }
    }
    assert!(accepted > rounds / 20 && rejected > rounds / 20, "{accepted} accepted, {rejected} rejected");
}
