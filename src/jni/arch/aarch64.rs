//! The procedure call standard for aarch64.

use std::arch::naked_asm;

/// How many integer arguments travel in registers.
pub const INTEGER_ARGUMENTS: usize = 8;
/// The numbers of the integer registers that hold arguments.
pub const ARGUMENT_REGISTERS: [usize; INTEGER_ARGUMENTS] = [0, 1, 2, 3, 4, 5, 6, 7];
/// The numbers of the integer registers that hold results.
pub const RESULT_REGISTERS: [usize; 2] = [0, 1];
/// How many floating-point registers hold results.
pub const FLOAT_RESULTS: usize = 4;
/// The register for the address of a large result, unless that is an ordinary argument.
pub const INDIRECT_RESULT_REGISTER: Option<usize> = Some(8);
/// The library's `StorageType.STACK`.
pub const STACK_STORAGE: u8 = 2;
/// The value of `os.arch`.
pub const NAME: &str = "aarch64";
/// The ELF machine number.
pub const ELF_MACHINE: u16 = libc::EM_AARCH64;

/// Calls `function` with `registers` and an even `count` of stack arguments, and leaves its results in `registers`.
///
/// # Safety
///
/// It must be a C function that takes these arguments.
#[unsafe(naked)]
pub unsafe extern "C" fn call_with(registers: &mut super::Registers, function: usize, stack: *const u64, count: usize) {
    naked_asm!(
        "stp x29, x30, [sp, -32]!",
        "mov x29, sp",
        "str x0, [sp, 16]",
        "mov x9, x0",
        "mov x10, x1",
        "add x2, x2, x3, lsl 3",
        "cbz x3, 3f",
        "2: ldp x4, x5, [x2, -16]!",
        "stp x4, x5, [sp, -16]!",
        "subs x3, x3, 2",
        "b.ne 2b",
        "3: ldp x0, x1, [x9]",
        "ldp x2, x3, [x9, 16]",
        "ldp x4, x5, [x9, 32]",
        "ldp x6, x7, [x9, 48]",
        "ldr x8, [x9, 64]",
        "ldp d0, d1, [x9, 80]",
        "ldp d2, d3, [x9, 96]",
        "ldp d4, d5, [x9, 112]",
        "ldp d6, d7, [x9, 128]",
        "blr x10",
        "ldr x9, [x29, 16]",
        "stp x0, x1, [x9]",
        "stp d0, d1, [x9, 80]",
        "stp d2, d3, [x9, 96]",
        "mov sp, x29",
        "ldp x29, x30, [sp], 32",
        "ret",
    )
}
