//! `jdk.internal.misc.CDS`, the class library's view of the archive.

use super::Native;
use super::system::nothing;
use crate::natives;
use crate::thread::Thread;

pub const NATIVES: &[Native] = natives! {
    "jdk/internal/misc/CDS" {
        Effect "getCDSConfigStatus" => |_: &mut Thread| 0,
        Effect "initializeFromArchive" => nothing,
        Effect "getRandomSeedForDumping" => |_: &mut Thread| 0_i64,
    }
};
