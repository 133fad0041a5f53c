//! x86-64.

/// Whether a signal arrived in code that `is_ours` accepts, or woke a system call.
pub fn is_outside_c_library(context: &libc::ucontext_t, is_ours: fn(usize) -> bool) -> bool {
    let register = |index: libc::c_int| context.uc_mcontext.gregs[index as usize] as usize;
    let (pc, result, after_call) = (register(libc::REG_RIP), register(libc::REG_RAX), register(libc::REG_RCX));
    // `syscall` leaves the address after itself in rcx, and the kernel steps back to restart it.
    is_ours(pc) || after_call == pc + 2 || after_call == pc && result == -libc::EINTR as usize
}
