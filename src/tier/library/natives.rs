//! The small natives that programs call most, without the frame that a call of the VM takes.

use carafe_heap::Ref;
use carafe_routines::arrays;

use super::Substitute;
use crate::clock;
use crate::offset;
use crate::runtime::mirrors;

pub const TABLE: &[Substitute] = substitutes! {
    "java/lang/Class" {
        Reads "getSuperclass()Ljava/lang/Class;" => |mirror: Ref| superclass(mirror),
    }
    "java/lang/System" {
        Writes "currentTimeMillis()J" => | | clock::milliseconds(),
    }
    "java/lang/Thread" {
        // As a write, it also makes the loop around it read memory again.
        Writes "onSpinWait()V" => | | {
            std::hint::spin_loop();
            Some(())
        },
    }
    "java/lang/ref/Reference" {
        Writes "clear0()V" => |this: Ref| this.non_null().map(clear),
    }
    "jdk/internal/misc/Unsafe" {
        Writes "copyMemory0(Ljava/lang/Object;JLjava/lang/Object;JJ)V" => |_this: Ref, source: Ref, from: u64, target: Ref, to: u64, size: u64| {
            let address = |base: Ref, offset: u64| base.address().wrapping_add(offset as usize) as *mut u8;
            // SAFETY: the caller of `Unsafe` vouches for the bytes.
            unsafe { arrays::copy(address(target, to), address(source, from), size as usize) };
            Some(())
        },
    }
    "jdk/internal/misc/VM" {
        Writes "getNanoTimeAdjustment(J)J" => |second: u64| clock::nanoseconds_since(second as i64),
    }
};

fn superclass(mirror: Ref) -> Option<Ref> {
    let class = Some(mirrors::class_of(mirror)).filter(|class| !class.is_interface())?;
    Some(class.superclass?.mirror.get())
}

/// A null needs no barrier.
fn clear(reference: Ref) {
    reference.set(offset!("java/lang/ref/Reference", "referent"), Ref::NULL);
}
