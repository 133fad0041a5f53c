//! aarch64. The thread is in x21, and a Java method's arguments start at x2.

use std::arch::naked_asm;

use libc::ucontext_t;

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
        "stp x29, x30, [sp, #-160]!; mov x29, sp",
        "stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]",
        "stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]",
        "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]",
        "mov x21, x0; mov x9, x3",
        "ldp x3, x4, [x9]; ldp x5, x6, [x9, #16]; ldr x7, [x9, #32]",
        "blr x1",
        "mov x0, x2; mov sp, x29",
        "ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]",
        "ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]",
        "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]",
        "ldp x29, x30, [sp], #160",
        "ret",
    )
}

/// Goes on at `pc` in an older frame, with `exception` as Cranelift's payload.
///
/// # Safety
/// The frame must expect that, and no newer one may have anything left to do.
#[unsafe(naked)]
pub unsafe extern "C" fn land(thread: *mut Thread, fp: usize, sp: usize, pc: usize, exception: usize) -> ! {
    naked_asm!("mov x21, x0; mov x29, x1; mov sp, x2; mov x0, x4; br x3")
}

pub fn program_counter(context: &ucontext_t) -> usize {
    context.uc_mcontext.pc as usize
}

/// Makes the interrupted code call `handler`.
pub fn redirect(context: &mut ucontext_t, handler: FaultHandler) {
    let machine = &mut context.uc_mcontext;
    (machine.regs[0], machine.regs[1], machine.regs[2]) = (machine.regs[21], machine.regs[29], machine.pc);
    machine.pc = handler as usize as u64;
}

/// Makes newly written code visible to instruction fetch.
pub fn flush(start: usize, end: usize) {
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    // SAFETY: the range is mapped.
    unsafe { __clear_cache(start, end) };
    synchronize();
}

/// Has every thread of the process pass a full barrier, and discard the instructions that it has fetched.
pub fn synchronize() {
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    // SAFETY: the call takes no memory.
    let membarrier = |command: libc::c_int| _ = unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) };
    REGISTERED.call_once(|| membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE));
    membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
}

/// Calls `callee` with `argument` from a frame of its own. It may be copied.
#[unsafe(naked)]
pub extern "C" fn relay(argument: &mut &mut dyn FnMut(), callee: extern "C" fn(&mut &mut dyn FnMut())) {
    naked_asm!("stp x29, x30, [sp, #-16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #16; ret", ".skip {size}", size = const super::RELAY_SIZE)
}
