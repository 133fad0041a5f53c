//! The machine code that a run makes, as its perf map and its jitdump show it. These tests need no `perf`.

use std::collections::HashMap;
use std::ops::Range;

use crate::program;
use crate::support::{carafe, run};

struct Run {
    /// The return addresses along the frame pointers, from a native method outwards.
    frames: Vec<u64>,
    map: Vec<(Range<u64>, String)>,
    dump: Vec<u8>,
}

impl Run {
    fn new() -> Run {
        let (work, mut vm) = (tempfile::tempdir().unwrap(), carafe());
        let class_path = std::env::join_paths(["Machine", "Natives"].map(program)).unwrap();
        vm.env("JITDUMPDIR", work.path()).args(["-Xbatch", "-XX:+PerfMap", "-XX:+JitDump", "-cp"]).arg(class_path);
        vm.args(["-XX:CompileCommand=dontinline,Machine::*", "-XX:CompileCommand=exclude,Machine::main"]);
        let output =
            run(vm.args(["--enable-native-access=ALL-UNNAMED", "Machine"]).arg(crate::native::library())).succeeds();
        let mut numbers = output.stdout.lines().filter_map(|line| line.parse::<u64>().ok());
        let process = numbers.next().unwrap();
        let map = format!("/tmp/perf-{process}.map");
        let text = std::fs::read_to_string(&map).unwrap();
        std::fs::remove_file(map).unwrap();
        let entry = |line: &str| {
            let words: Vec<_> = line.splitn(3, ' ').collect();
            let [start, size] = [0, 1].map(|at| u64::from_str_radix(words[at], 16).unwrap());
            (start..start + size, words[2].to_owned())
        };
        let dump = std::fs::read(work.path().join(format!("jit-{process}.dump"))).unwrap();
        Run { frames: numbers.collect(), map: text.lines().map(entry).collect(), dump }
    }

    /// The address and the code of each name in the jitdump.
    fn code(&self) -> HashMap<&str, (u64, &[u8])> {
        let (mut rest, mut code) = (&self.dump[40..], HashMap::new());
        while let Some(header) = rest.first_chunk::<8>() {
            let [kind, size] = [0, 1].map(|at| u32::from_ne_bytes(header.as_chunks().0[at]));
            let record = rest.split_off(..size as usize).unwrap();
            if kind == 0 {
                let (name, bytes) = record[56..].split_at(record[56..].iter().position(|&byte| byte == 0).unwrap());
                code.insert(str::from_utf8(name).unwrap(), (u64::from_ne_bytes(record.as_chunks().0[4]), &bytes[1..]));
            }
        }
        code
    }
}

#[test]
fn the_map_and_the_dump_name_each_frame_of_the_chain() {
    let run = Run::new();
    let named = run.frames.iter().filter_map(|pc| run.map.iter().rfind(|entry| entry.0.contains(pc)));
    let java: Vec<_> =
        named.filter(|entry| entry.1.starts_with("Machine::") && !entry.1.contains("returnAddresses")).collect();
    let names: Vec<_> = java.iter().map(|entry| &entry.1).collect();
    assert_eq!(names, ["Machine::inner [full]", "Machine::outer [full]", "Machine::main [interpreted]"]);
    let code = run.code();
    for (place, name) in java {
        let (start, bytes) = code[name.as_str()];
        assert_eq!(start..start + bytes.len() as u64, *place);
    }
}

/// An emulator on x86-64 can't show a missing barrier by running the code.
#[test]
#[cfg_attr(not(target_arch = "aarch64"), ignore = "scripts/test-aarch64 runs it")]
fn aarch64_code_has_its_barriers() {
    // Each is a mask, and the bits under it.
    const LOAD_ACQUIRE: (u32, u32) = (0x3fff_fc00, 0x08df_fc00);
    const STORE_RELEASE: (u32, u32) = (0x3fff_fc00, 0x089f_fc00);
    const FULL_BARRIER: (u32, u32) = (u32::MAX, 0xd503_3bbf);
    const ORDERED_SWAP: (u32, u32) = (0x3fe0_fc00, 0x08e0_fc00);
    const ORDERED_ADD: (u32, u32) = (0x3fe0_fc00, 0x38e0_0000);
    const EXCLUSIVE_RELEASE: (u32, u32) = (0x3fe0_fc00, 0x0800_fc00);
    let run = Run::new();
    let code = run.code();
    let count = |method: &str, kinds: &[(u32, u32)]| {
        let words = code[format!("Machine::{method} [full]").as_str()].1.as_chunks().0.iter();
        words.filter(|&&word| kinds.iter().any(|&(mask, bits)| u32::from_le_bytes(word) & mask == bits)).count()
    };
    assert_eq!([count("read", &[LOAD_ACQUIRE]), count("write", &[STORE_RELEASE])], [1, 1]);
    assert!(count("publish", &[FULL_BARRIER]) > 0 && count("read", &[FULL_BARRIER]) == 0);
    // Locking swaps and unlocking adds. A processor with no atomic instructions does each with an exclusive store.
    let updates = ["exchange", "locked"].map(|method| count(method, &[ORDERED_SWAP, ORDERED_ADD, EXCLUSIVE_RELEASE]));
    assert!(updates[0] == 1 && updates[1] >= 2, "{updates:?}");
}
