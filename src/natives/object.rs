//! `java.lang.Object` and `java.lang.String`, apart from monitors.

use carafe_heap::Ref;

use super::Native;
use crate::meta::Class;
use crate::natives;
use crate::runtime::{objects, strings};
use crate::thread::Thread;

pub const NATIVES: &[Native] = natives! {
    "java/lang/Object" {
        Pure "getClass" => |_: &mut Thread, this: Ref| Class::of(this),
        Memory "clone" => objects::clone,
    }
    "java/lang/String" {
        Pure "intern" => |_: &mut Thread, this: Ref| strings::intern(this),
    }
};
