//! Naming generated code for Linux's `perf`, in a perf map or a jitdump file.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const JITDUMP_MAGIC: u32 = 0x4a69_5444;
const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;
const MACHINE: u16 = if cfg!(target_arch = "aarch64") { libc::EM_AARCH64 } else { libc::EM_X86_64 };

/// The source of the instructions from `offset` on.
#[derive(Clone, Debug)]
pub struct Line {
    /// From the start of the code.
    pub offset: u32,
    /// The path of the source file.
    pub file: String,
    /// The number of the line.
    pub number: u32,
}

/// The files that this process writes for `perf`.
pub struct Symbols {
    map: Option<File>,
    dump: Option<File>,
    count: u64,
}

/// The names are predictable and the folder may be shared, so an existing file is replaced and never opened.
fn create(path: &Path) -> io::Result<File> {
    let _ = std::fs::remove_file(path);
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path);
    file.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

fn timestamp() -> [u8; 8] {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    (time.tv_sec * 1_000_000_000 + time.tv_nsec).to_ne_bytes()
}

fn start_dump() -> io::Result<File> {
    let folder = std::env::var_os("JITDUMPDIR").map_or_else(std::env::temp_dir, PathBuf::from);
    let mut file = create(&folder.join(format!("jit-{}.dump", std::process::id())))?;
    let words = [JITDUMP_MAGIC, 1, 40, MACHINE.into(), 0, std::process::id()].map(u32::to_ne_bytes);
    file.write_all(&[words.as_flattened(), &timestamp(), &[0; 8]].concat())?;
    // SAFETY: the mapping is new and never touched. `perf record` learns of the file by seeing it made.
    let marker = unsafe {
        libc::mmap(std::ptr::null_mut(), 1, libc::PROT_READ | libc::PROT_EXEC, libc::MAP_PRIVATE, file.as_raw_fd(), 0)
    };
    if marker == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(file) }
}

fn record(kind: u32, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [[kind, 16 + body.len() as u32].map(u32::to_ne_bytes).as_flattened(), &timestamp(), &body].concat()
}

impl Symbols {
    /// Creates `/tmp/perf-PID.map`, `jit-PID.dump` in `JITDUMPDIR` or the temporary folder, or both.
    pub fn create(map: bool, dump: bool) -> io::Result<Symbols> {
        let map = map.then(|| create(format!("/tmp/perf-{}.map", std::process::id()).as_ref())).transpose()?;
        Ok(Symbols { map, dump: dump.then(start_dump).transpose()?, count: 0 })
    }

    /// Names `code`, which lies where it runs. `lines` gives its source, in order of offset.
    pub fn add(&mut self, name: &str, code: &[u8], lines: impl FnOnce() -> Vec<Line>) -> io::Result<()> {
        let (address, size) = (code.as_ptr() as u64, code.len() as u64);
        let name = name.replace(['\n', '\0'], "?");
        if let Some(map) = &mut self.map {
            map.write_all(format!("{address:x} {size:x} {name}\n").as_bytes())?;
        }
        let Some(dump) = &mut self.dump else { return Ok(()) };
        let lines = lines();
        if !lines.is_empty() {
            let entry = |line: &Line| {
                let start = (address + u64::from(line.offset)).to_ne_bytes();
                [&start, [line.number, 0].map(u32::to_ne_bytes).as_flattened(), line.file.as_bytes(), &[0]].concat()
            };
            let entries: Vec<u8> = lines.iter().flat_map(entry).collect();
            dump.write_all(&record(
                DEBUG_INFO,
                &[[address, lines.len() as u64].map(u64::to_ne_bytes).as_flattened(), &entries],
            ))?;
        }
        self.count += 1;
        // SAFETY: `gettid` has no precondition.
        let ids = [std::process::id(), unsafe { libc::gettid() } as u32].map(u32::to_ne_bytes);
        let place = [address, address, size, self.count].map(u64::to_ne_bytes);
        dump.write_all(&record(CODE_LOAD, &[ids.as_flattened(), place.as_flattened(), name.as_bytes(), &[0], code]))
    }
}
