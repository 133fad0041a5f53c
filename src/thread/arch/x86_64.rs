//! x86-64.

/// Whether a signal arrived in code that `is_ours` accepts, or woke a system call.
pub fn is_outside_c_library(context: &libc::ucontext_t, is_ours: fn(usize) -> bool) -> bool {
    let register = |index: libc::c_int| context.uc_mcontext.gregs[index as usize] as usize;
    let (pc, result, after_call) = (register(libc::REG_RIP), register(libc::REG_RAX), register(libc::REG_RCX));
    // `syscall` leaves the address after itself in rcx, and the kernel steps back to restart it.
    is_ours(pc) || after_call == pc + 2 || after_call == pc && result == -libc::EINTR as usize
}

/// Saves the registers that a call preserves on this stack and its pointer in `from`, and goes on from the stack `to`.
///
/// # Safety
/// `to` must come from [`prepare`] or an earlier switch, and not have been resumed since.
#[unsafe(naked)]
pub unsafe extern "C" fn switch(from: *mut usize, to: usize) {
    std::arch::naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "mov [rdi], rsp",
        "mov rsp, rsi",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        "ret",
    )
}

#[unsafe(naked)]
unsafe extern "C" fn first_frame() {
    std::arch::naked_asm!("mov rdi, r12", "call r13", "ud2")
}

/// Readies the stack that ends at `top` so that a switch to the result calls `entry(argument)`.
///
/// # Safety
/// `top` must be a multiple of 16, and the memory below it unused.
pub unsafe fn prepare(top: usize, entry: extern "C" fn(usize) -> !, argument: usize) -> usize {
    let saved = [0, 0, entry as usize, argument, 0, 0, first_frame as *const () as usize];
    let pointer = top - size_of_val(&saved);
    // SAFETY: the caller gives up this memory.
    unsafe { (pointer as *mut [usize; 7]).write(saved) };
    pointer
}
