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

/// C's `va_list`. A function that takes one is given its address.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    saved: *const u8,
}

impl VaList {
    /// The next argument, from the floating-point registers or the integer ones.
    ///
    /// # Safety
    ///
    /// There must be one of that class.
    pub unsafe fn next(&mut self, float: bool) -> u64 {
        let (offset, step, end) =
            if float { (&mut self.float_offset, 16, 176) } else { (&mut self.integer_offset, 8, 48) };
        // SAFETY: the argument is in the register save area while that lasts, and then on the stack.
        unsafe {
            if *offset >= end {
                return super::pop(&mut self.stack);
            }
            *offset += step;
            self.saved.add((*offset - step) as usize).cast::<u64>().read()
        }
    }
}

/// A JNI function with `FIXED` named arguments (3 or 4) and then `...`. It gathers the rest into a `va_list`, and calls
/// the function at index `TARGET` of the table.
///
/// # Safety
///
/// Only C may call it, as that function.
#[unsafe(naked)]
pub unsafe extern "C" fn variadic<const FIXED: usize, const TARGET: usize>() {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "sub rsp, 208",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movaps [rsp + 48 + 16 * \\n], xmm\\n",
        ".endr",
        "mov dword ptr [rsp + 176], {fixed} * 8",
        "mov dword ptr [rsp + 180], 48",
        "lea rax, [rbp + 16]",
        "mov [rsp + 184], rax",
        "mov [rsp + 192], rsp",
        ".if {fixed} == 3",
        "lea rcx, [rsp + 176]",
        ".else",
        "lea r8, [rsp + 176]",
        ".endif",
        "mov rax, [rdi]",
        "call [rax + {target} * 8]",
        "leave",
        "ret",
        fixed = const FIXED,
        target = const TARGET,
    )
}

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
