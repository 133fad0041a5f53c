//! x86-64.

/// Whether a signal arrived in code that `is_ours` accepts, or woke a system call.
pub fn is_outside_c_library(context: &libc::ucontext_t, is_ours: fn(usize) -> bool) -> bool {
    let register = |index: libc::c_int| context.uc_mcontext.gregs[index as usize] as usize;
    let (pc, result, after_call) = (register(libc::REG_RIP), register(libc::REG_RAX), register(libc::REG_RCX));
    // `syscall` leaves the address after itself in rcx, and the kernel steps back to restart it.
    is_ours(pc) || after_call == pc + 2 || after_call == pc && result == -libc::EINTR as usize
}

/// Saves where to go on in this stack and its pointer in `from`, and goes on from the stack `to`. It neither calls nor
/// returns, so the processor still predicts the returns that the two stacks have in common.
///
/// # Safety
/// `to` must come from [`prepare`] or an earlier switch, and not have been resumed since.
#[inline(always)]
pub unsafe fn switch(from: *mut usize, to: usize) {
    // SAFETY: the two registers that can't be named as lost are back when this stack is resumed.
    unsafe {
        std::arch::asm!(
            "lea rax, [rip + 2f]; push rax; push rbp; push rbx",
            "mov [rdi], rsp",
            "mov rsp, rsi",
            "pop rbx; pop rbp; pop rax; jmp rax",
            "2:",
            in("rdi") from,
            in("rsi") to,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("C"),
        );
    }
}

#[unsafe(naked)]
unsafe extern "C" fn first_frame() {
    std::arch::naked_asm!("pop rdi", "pop rax", "call rax", "ud2")
}

/// Readies the stack that ends at `top` so that a switch to the result calls `entry(argument)`.
///
/// # Safety
/// `top` must be a multiple of 16, and the memory below it unused.
pub unsafe fn prepare(top: usize, entry: extern "C" fn(usize) -> !, argument: usize) -> usize {
    let saved = [0, 0, first_frame as *const () as usize, argument, entry as usize];
    let pointer = top - size_of_val(&saved);
    // SAFETY: the caller gives up this memory.
    unsafe { (pointer as *mut [usize; 5]).write(saved) };
    pointer
}
