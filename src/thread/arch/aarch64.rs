//! AArch64.

/// Whether a signal arrived in code that `is_ours` accepts, or woke a system call.
pub fn is_outside_c_library(context: &libc::ucontext_t, is_ours: fn(usize) -> bool) -> bool {
    const SVC: u32 = 0xd400_0001;
    let (pc, result) = (context.uc_mcontext.pc as usize, context.uc_mcontext.regs[0] as i64);
    // SAFETY: the address lies in the page of the instruction that was about to run.
    let is_call = |address: usize| unsafe { (address as *const u32).read() } == SVC;
    // The kernel steps back to restart a call.
    is_ours(pc) || is_call(pc) || result == -i64::from(libc::EINTR) && !pc.is_multiple_of(4096) && is_call(pc - 4)
}

/// Saves the registers that a call preserves on this stack and its pointer in `from`, and goes on from the stack `to`.
///
/// # Safety
/// `to` must come from [`prepare`] or an earlier switch, and not have been resumed since.
#[unsafe(naked)]
pub unsafe extern "C" fn switch(from: *mut usize, to: usize) {
    std::arch::naked_asm!(
        "sub sp, sp, #160",
        "stp x19, x20, [sp]; stp x21, x22, [sp, #16]; stp x23, x24, [sp, #32]; stp x25, x26, [sp, #48]",
        "stp x27, x28, [sp, #64]; stp x29, x30, [sp, #80]",
        "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]",
        "mov x9, sp",
        "str x9, [x0]",
        "mov sp, x1",
        "ldp x19, x20, [sp]; ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]; ldp x25, x26, [sp, #48]",
        "ldp x27, x28, [sp, #64]; ldp x29, x30, [sp, #80]",
        "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]",
        "add sp, sp, #160",
        "ret",
    )
}

#[unsafe(naked)]
unsafe extern "C" fn first_frame() {
    std::arch::naked_asm!("mov x0, x19", "blr x20", "brk #0")
}

/// Readies the stack that ends at `top` so that a switch to the result calls `entry(argument)`.
///
/// # Safety
/// `top` must be a multiple of 16, and the memory below it unused.
pub unsafe fn prepare(top: usize, entry: extern "C" fn(usize) -> !, argument: usize) -> usize {
    let mut saved = [0; 20];
    (saved[0], saved[1], saved[11]) = (argument, entry as usize, first_frame as *const () as usize);
    let pointer = top - size_of_val(&saved);
    // SAFETY: the caller gives up this memory.
    unsafe { (pointer as *mut [usize; 20]).write(saved) };
    pointer
}
