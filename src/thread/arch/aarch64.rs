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
