//! x86-64. The thread is in r15.

use std::arch::naked_asm;

use libc::{REG_R15, REG_RBP, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP, ucontext_t};

use super::FaultHandler;
use crate::thread::Thread;

/// Calls the code at `entry` with `slot` and the first five of `arguments`. It finds its saved registers by the frame
/// pointer, so an exception may land at its return address.
///
/// # Safety
/// The code must be a Java method's, and the arguments those that it takes.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(thread: *mut Thread, entry: usize, slot: usize, arguments: *const u64) -> u64 {
    naked_asm!(
        "push rbp; mov rbp, rsp",
        "push rbx; push r12; push r13; push r14; push r15; push rax",
        "mov r15, rdi; mov rax, rsi; mov rdi, rdx; mov r9, rcx",
        "mov rsi, [r9]; mov rdx, [r9 + 8]; mov rcx, [r9 + 16]; mov r8, [r9 + 24]; mov r9, [r9 + 32]",
        "call rax",
        "lea rsp, [rbp - 40]",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        "ret",
    )
}

/// Goes on at `pc` in an older frame, with `exception` as Cranelift's payload.
///
/// # Safety
/// The frame must expect that, and no newer one may have anything left to do.
#[unsafe(naked)]
pub unsafe extern "C" fn land(thread: *mut Thread, fp: usize, sp: usize, pc: usize, exception: usize) -> ! {
    naked_asm!("mov r15, rdi; mov rbp, rsi; mov rsp, rdx; mov rax, r8; jmp rcx")
}

pub fn program_counter(context: &ucontext_t) -> usize {
    context.uc_mcontext.gregs[REG_RIP as usize] as usize
}

/// Makes the interrupted code call `handler`.
pub fn redirect(context: &mut ucontext_t, handler: FaultHandler) {
    let registers = &mut context.uc_mcontext.gregs;
    for (argument, source) in [(REG_RDI, REG_R15), (REG_RSI, REG_RBP), (REG_RDX, REG_RIP)] {
        registers[argument as usize] = registers[source as usize];
    }
    registers[REG_RSP as usize] = (registers[REG_RSP as usize] & !15) - 8;
    registers[REG_RIP as usize] = handler as usize as i64;
}

/// Makes newly written code visible to instruction fetch, which on this processor it is.
pub fn flush(_start: usize, _end: usize) {}

/// Has every thread pass a barrier, which this processor's order of loads makes needless.
pub fn synchronize() {}

/// Calls `callee` with `argument` from a frame of its own. It may be copied.
#[unsafe(naked)]
pub extern "C" fn relay(argument: &mut &mut dyn FnMut(), callee: extern "C" fn(&mut &mut dyn FnMut())) {
    naked_asm!("push rbp; mov rbp, rsp; call rsi; pop rbp; ret", ".skip {size}", size = const super::RELAY_SIZE)
}
