//! The System V convention for x86-64.

use std::arch::naked_asm;

/// How many integer arguments travel in registers.
pub const INTEGER_ARGUMENTS: usize = 6;
/// The numbers of the integer registers that hold arguments.
pub const ARGUMENT_REGISTERS: [usize; INTEGER_ARGUMENTS] = [7, 6, 2, 1, 8, 9];
/// The numbers of the integer registers that hold results.
pub const RESULT_REGISTERS: [usize; 2] = [0, 2];
/// How many floating-point registers hold results.
pub const FLOAT_RESULTS: usize = 2;
/// The register for the address of a large result, unless that is an ordinary argument.
pub const INDIRECT_RESULT_REGISTER: Option<usize> = None;
/// The library's `StorageType.STACK`.
pub const STACK_STORAGE: u8 = 3;
/// The value of `os.arch`.
pub const NAME: &str = "amd64";
/// The ELF machine number.
pub const ELF_MACHINE: u16 = libc::EM_X86_64;

/// Calls `function` with `registers` and an even `count` of stack arguments, and leaves its results in `registers`.
///
/// # Safety
///
/// It must be a C function that takes these arguments.
#[unsafe(naked)]
pub unsafe extern "C" fn call_with(registers: &mut super::Registers, function: usize, stack: *const u64, count: usize) {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "push rdi",
        "push rsi",
        "jrcxz 3f",
        "2: push [rdx + rcx * 8 - 8]",
        "dec rcx",
        "jnz 2b",
        "3:",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movsd xmm\\n, [rdi + 80 + 8 * \\n]",
        ".endr",
        "mov rax, [rdi]",
        "mov rcx, [rdi + 8]",
        "mov rdx, [rdi + 16]",
        "mov rsi, [rdi + 48]",
        "mov r8, [rdi + 64]",
        "mov r9, [rdi + 72]",
        "mov rdi, [rdi + 56]",
        "call [rbp - 16]",
        "mov rdi, [rbp - 8]",
        "mov [rdi], rax",
        "mov [rdi + 16], rdx",
        "movsd [rdi + 80], xmm0",
        "movsd [rdi + 88], xmm1",
        "leave",
        "ret",
    )
}
