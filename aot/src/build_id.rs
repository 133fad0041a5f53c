//! The identity of the running executable.

use std::sync::OnceLock;

const NT_GNU_BUILD_ID: u32 = 3;

/// A hash that differs between builds. It comes from the linker's note, which is already in memory, or failing that
/// from the whole executable.
pub fn build_id() -> u64 {
    static ID: OnceLock<u64> = OnceLock::new();
    *ID.get_or_init(|| match note() {
        Some(note) => crate::content_hash(note),
        None => crate::content_hash(&std::fs::read("/proc/self/exe").unwrap_or_default()),
    })
}

fn note() -> Option<&'static [u8]> {
    // SAFETY: the kernel gives the address and number of the executable's program headers, which stay mapped.
    let headers: &[libc::Elf64_Phdr] = unsafe {
        std::slice::from_raw_parts(libc::getauxval(libc::AT_PHDR) as *const _, libc::getauxval(libc::AT_PHNUM) as usize)
    };
    let bias = headers.as_ptr() as u64 - headers.iter().find(|header| header.p_type == libc::PT_PHDR)?.p_vaddr;
    headers.iter().filter(|header| header.p_type == libc::PT_NOTE).find_map(|header| {
        // SAFETY: a note segment lies inside a loaded one.
        let mut notes =
            unsafe { std::slice::from_raw_parts((bias + header.p_vaddr) as *const u8, header.p_memsz as usize) };
        loop {
            let mut word = || Some(u32::from_ne_bytes(notes.split_off(..4)?.try_into().ok()?));
            let (name_size, size, kind) = (word()? as usize, word()? as usize, word()?);
            let name = notes.split_off(..name_size.next_multiple_of(4))?;
            let body = notes.split_off(..size.next_multiple_of(4))?;
            if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
                return Some(body);
            }
        }
    })
}
