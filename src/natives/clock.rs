//! The natives that tell the time.

use super::Native;
use crate::clock::{milliseconds, nanoseconds, nanoseconds_since};
use crate::natives;
use crate::thread::Thread;

pub const NATIVES: &[Native] = natives! {
    "java/lang/System" {
        Effect "currentTimeMillis" => |_: &mut Thread| milliseconds(),
        Effect "nanoTime" => |_: &mut Thread| nanoseconds(),
    }
    "jdk/internal/misc/VM" {
        Effect "getNanoTimeAdjustment" => |_: &mut Thread, second: i64| nanoseconds_since(second),
    }
    "jdk/internal/perf/Perf" {
        Effect "highResCounter" => |_: &mut Thread| nanoseconds(),
        Pure "highResFrequency" => |_: &mut Thread| 1_000_000_000_i64,
    }
};
