//! Stubs for the `JVM_*` functions that a later update of the JDK imports and this executable does not export.
//!
//! Its libraries bind every import as they are opened. Each one that is missing gets a tiny shared object, made in
//! memory, that defines the name as the address of a function that throws.

use std::ffi::CString;
use std::fs::File;
use std::io::Write;
use std::os::fd::{FromRawFd, IntoRawFd};

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym};

use super::arch;

const SHN_ABS: u16 = 0xfff1;
const GLOBAL_FUNCTION: u8 = 0x12;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_STRSZ: u64 = 10;
const DT_SYMENT: u64 = 11;

#[repr(C)]
struct Image {
    header: Elf64_Ehdr,
    segments: [Elf64_Phdr; 3],
    dynamic: [[u64; 2]; 6],
    symbols: [Elf64_Sym; 2],
    /// One bucket, which holds the one symbol.
    hash: [u32; 6],
    names: [u8; 128],
}

/// If the loader's `message` says that a `JVM_*` function is missing, defines it, and says whether to try again.
pub fn supply_missing_import(message: &str) -> bool {
    let name = message.split_once("undefined symbol: ").and_then(|(_, rest)| rest.split([',', ' ']).next());
    let Some(name) = name.filter(|name| name.starts_with("JVM_") && name.len() < 120) else { return false };
    let known = super::library::Library(libc::RTLD_DEFAULT as usize).symbol(name) != 0;
    !known && define(name, super::exports::unsupported as *const () as u64).is_some()
}

fn define(name: &str, address: u64) -> Option<()> {
    use std::mem::offset_of;
    // SAFETY: zeros are a valid value of each of these plain structs.
    let mut image: Image = unsafe { std::mem::zeroed() };
    let header = &mut image.header;
    header.e_ident[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    (header.e_type, header.e_machine, header.e_version) = (libc::ET_DYN, arch::ELF_MACHINE, 1);
    (header.e_ehsize, header.e_phoff) = (size_of::<Elf64_Ehdr>() as u16, offset_of!(Image, segments) as u64);
    (header.e_phentsize, header.e_phnum) = (size_of::<Elf64_Phdr>() as u16, 3);
    let segment = |p_type, start: usize, size: usize, p_align| {
        let (start, size, p_flags) = (start as u64, size as u64, libc::PF_R | libc::PF_W);
        Elf64_Phdr {
            p_type,
            p_flags,
            p_offset: start,
            p_vaddr: start,
            p_paddr: start,
            p_filesz: size,
            p_memsz: size,
            p_align,
        }
    };
    image.segments = [
        segment(libc::PT_LOAD, 0, size_of::<Image>(), 64 << 10),
        segment(libc::PT_DYNAMIC, offset_of!(Image, dynamic), size_of_val(&image.dynamic), 8),
        segment(libc::PT_GNU_STACK, 0, 0, 16),
    ];
    image.dynamic = [
        [DT_HASH, offset_of!(Image, hash) as u64],
        [DT_STRTAB, offset_of!(Image, names) as u64],
        [DT_SYMTAB, offset_of!(Image, symbols) as u64],
        [DT_STRSZ, image.names.len() as u64],
        [DT_SYMENT, size_of::<Elf64_Sym>() as u64],
        [0, 0],
    ];
    image.symbols[1] = Elf64_Sym {
        st_name: 1,
        st_info: GLOBAL_FUNCTION,
        st_other: 0,
        st_shndx: SHN_ABS,
        st_value: address,
        st_size: 0,
    };
    image.hash = [1, 2, 1, 0, 0, 0];
    image.names[1..=name.len()].copy_from_slice(name.as_bytes());

    // SAFETY: the descriptor is fresh, the image has no padding, and the object has no code to run.
    unsafe {
        let descriptor = libc::memfd_create(c"jvm-stub".as_ptr(), libc::MFD_CLOEXEC);
        let mut file = (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?;
        file.write_all(std::slice::from_raw_parts((&raw const image).cast(), size_of::<Image>())).ok()?;
        // The loader knows an object by its path, so the number must not be used again.
        let path = CString::new(format!("/proc/self/fd/{}", file.into_raw_fd())).ok()?;
        (!libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL).is_null()).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_import_is_defined_once() {
        let message = "/jdk/libjava.so: undefined symbol: JVM_FromTheFuture, version SUNWprivate_1.1";
        assert!(supply_missing_import(message));
        assert!(!supply_missing_import(message));
        assert!(!supply_missing_import("libx.so: undefined symbol: other"));
    }
}
