//! What depends on the processor: its features, the check ahead of a method's frame, and edits of Cranelift's code.

use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};

use crate::runtime::Layout;

/// Whether stores become visible in order, and loads are made in order.
pub const IS_STRONGLY_ORDERED: bool = cfg!(target_arch = "x86_64");

/// The convention of Java methods. It has the arguments and the result where that of the stubs has them.
///
/// References lie in the frame across a call in any case. So where registers are few, and a method would have to save
/// all that it is to preserve, it preserves none.
pub(crate) const JAVA_CALLS: CallConv = if cfg!(target_arch = "x86_64") { CallConv::Winch } else { CallConv::Tail };

/// The instructions that code may use. There are few levels, so that archived code runs on most machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Processor {
    Baseline,
    /// x86-64-v3, or aarch64 with the large system extensions.
    Extended,
}

impl Processor {
    /// The level of this machine.
    pub fn host() -> Processor {
        if machine::is_extended() { Processor::Extended } else { Processor::Baseline }
    }

    /// Whether it can round and fuse without a library.
    pub(crate) fn has_fma(self) -> bool {
        self == Processor::Extended || cfg!(target_arch = "aarch64")
    }

    /// Cranelift only selects instructions and registers. Its optimiser would slow compilation, and
    /// move computations with constant operands back into loops.
    pub(crate) fn isa(self) -> OwnedTargetIsa {
        let mut flags = settings::builder();
        let verifies = cfg!(debug_assertions) && std::env::var_os("CARAFE_VERIFY_IR").is_some();
        for (name, value) in [
            ("opt_level", "none"),
            ("enable_verifier", if verifies { "true" } else { "false" }),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
        ] {
            flags.set(name, value).expect("Cranelift has the setting");
        }
        let mut isa = isa::lookup_by_name(machine::TRIPLE).expect("Cranelift is built for this machine");
        for feature in machine::FEATURES.iter().filter(|_| self == Processor::Extended) {
            isa.enable(feature).expect("Cranelift has the feature");
        }
        isa.finish(settings::Flags::new(flags)).expect("the settings agree")
    }
}

/// The code that runs before a method has a frame. It hands the call, with its arguments still in their registers,
/// to a stub if the stack or the counter is exhausted, or if a safepoint is due.
#[derive(Default)]
pub struct Prefix {
    pub bytes: Vec<u8>,
    pub entry: u32,
    /// Where the jump to the stub is, as [`link`] takes it.
    pub jump: Option<u32>,
}

pub use machine::{address_thread, link, make_prefetch, prefix, shorten_return};

#[cfg(target_arch = "x86_64")]
mod machine {
    use super::{Layout, Prefix};

    pub const TRIPLE: &str = "x86_64-unknown-linux-gnu";
    pub const FEATURES: &[&str] = &["x86-64-v3", "has_avx"];

    pub fn is_extended() -> bool {
        use std::arch::is_x86_feature_detected as has;
        has!("avx2") && has!("bmi1") && has!("bmi2") && has!("fma") && has!("lzcnt") && has!("popcnt")
    }

    pub fn prefix(layout: &Layout, counts: bool) -> Prefix {
        let limit = u8::try_from(layout.thread.limit).ok().filter(|&limit| limit < 128).expect("the limit is near");
        let compare = [0x49, 0x3b, 0x67, limit]; // cmp rsp, [r15 + limit]
        if !counts {
            return Prefix { bytes: [&compare[..], &[0x0f, 0x82, 0, 0, 0, 0]].concat(), entry: 0, jump: Some(6) }; // jb
        }
        let jump = [0xe9, 0, 0, 0, 0];
        let count = [0x83, 0x6f, layout.slot_counter as u8, 1, 0x78, -11_i8 as u8]; // sub dword [rdi + counter], 1; js
        Prefix { bytes: [&jump[..], &count, &compare, &[0x72, -17_i8 as u8]].concat(), entry: 5, jump: Some(1) } // jb
    }

    /// Turns the `movzx` of a byte at the start of `code` into a `prefetcht0`.
    pub fn make_prefetch(code: &mut [u8]) {
        let has_rex = code[0] & 0xf0 == 0x40;
        if let [0x0f, opcode @ 0xb6, operands, ..] = &mut code[usize::from(has_rex)..] {
            (*opcode, *operands) = (0x18, *operands & !0o70 | 0o10);
        }
    }

    /// Makes the `mov` at the start of `code` reach the thread through r15, of which Cranelift uses a copy.
    ///
    /// A processor passes a stored word to a later load without delay only if both name the same register.
    pub fn address_thread(code: &mut [u8]) {
        if let [rex @ 0x48..=0x4f, 0x89 | 0x8b, operands, index, ..] = code {
            *rex |= 1;
            *if *operands & 7 == 4 { index } else { operands } |= 7;
        }
    }

    /// Takes `mov rsp, rbp` out of the return that `code` ends in. Cranelift has restored rsp by then, and the move
    /// makes the caller's stack wait for a load.
    pub fn shorten_return(code: &mut [u8]) {
        if let Some(end @ [0x48, 0x89, 0xec, 0x5d, 0xc3]) = code.last_chunk_mut() {
            *end = [0x5d, 0xc3, 0xcc, 0xcc, 0xcc]; // pop rbp; ret
        }
    }

    /// Aims the call or jump whose displacement is `word` at a target `distance` bytes from that word.
    pub fn link(word: &mut [u8; 4], distance: i32) {
        *word = (distance - 4).to_le_bytes();
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        fn patched<const N: usize>(patch: fn(&mut [u8]), mut code: [u8; N]) -> [u8; N] {
            patch(&mut code);
            code
        }

        #[test]
        fn a_move_reaches_the_thread_through_r15() {
            // mov rax, [rsi + 8]
            assert_eq!(patched(address_thread, [0x48, 0x8b, 0x46, 8]), [0x49, 0x8b, 0x47, 8]);
            // mov [r12 + 8], r9
            assert_eq!(patched(address_thread, [0x4d, 0x89, 0x4c, 0x24, 8]), [0x4d, 0x89, 0x4c, 0x27, 8]);
            // add rax, [rsi + 8]
            assert_eq!(patched(address_thread, [0x48, 0x03, 0x46, 8]), [0x48, 0x03, 0x46, 8]);
        }

        #[test]
        fn only_a_return_at_the_end_is_shortened() {
            let long = [0x90, 0x48, 0x89, 0xec, 0x5d, 0xc3];
            assert_eq!(patched(shorten_return, long), [0x90, 0x5d, 0xc3, 0xcc, 0xcc, 0xcc]);
            let inside = [0x48, 0x89, 0xec, 0x5d, 0xc3, 0x90];
            assert_eq!(patched(shorten_return, inside), inside);
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod machine {
    use super::{Layout, Prefix};

    pub const TRIPLE: &str = "aarch64-unknown-linux-gnu";
    pub const FEATURES: &[&str] = &["has_lse"];

    pub fn is_extended() -> bool {
        std::arch::is_aarch64_feature_detected!("lse")
    }

    pub fn prefix(layout: &Layout, counts: bool) -> Prefix {
        let back =
            |words: &[u32], condition: u32| 0x5400_0000 | (-(words.len() as i32) as u32 & 0x7ffff) << 5 | condition;
        let mut words = vec![0x1400_0000]; // b
        if counts {
            let counter = (layout.slot_counter as u32 / 4) << 10 | 2 << 5 | 16;
            words.extend([0xb940_0000 | counter, 0x7100_0610, 0xb900_0000 | counter]); // ldr, subs, str w16, [x2 + counter]
            words.push(back(&words, 4)); // b.mi
        }
        words.push(0xf940_0000 | (layout.thread.limit as u32 / 8) << 10 | 21 << 5 | 16); // ldr x16, [x21 + limit]
        words.push(0xeb30_63ff); // cmp sp, x16
        words.push(back(&words, 3)); // b.lo
        Prefix { bytes: words.into_iter().flat_map(u32::to_le_bytes).collect(), entry: 4, jump: Some(0) }
    }

    /// Turns the `ldrb` at the start of `code`, whose offset is a multiple of eight, into a `prfm pstl1keep`.
    pub fn make_prefetch(code: &mut [u8]) {
        let bytes = code.first_chunk_mut().expect("there is an instruction");
        let word = u32::from_le_bytes(*bytes);
        if word >> 22 == 0x3940_0000 >> 22 {
            *bytes = (0xf980_0010 | (word >> 13 & 0x1ff) << 10 | word & 0x3e0).to_le_bytes();
        }
    }

    pub fn address_thread(_: &mut [u8]) {}

    pub fn shorten_return(_: &mut [u8]) {}

    /// Aims the call or jump `word` at a target `distance` bytes from it.
    pub fn link(word: &mut [u8; 4], distance: i32) {
        *word = (u32::from_le_bytes(*word) & 0xfc00_0000 | (distance >> 2) as u32 & 0x03ff_ffff).to_le_bytes();
    }
}
