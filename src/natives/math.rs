//! The functions of `Math` that compiled code has substitutes for, so that every tier gives the same last bit.

use carafe_routines::math;

use super::Native;
use crate::natives;
use crate::thread::Thread;

pub const NATIVES: &[Native] = natives! {
    "java/lang/Math" {
        Pure "sin(D)D" => |_: &mut Thread, x: f64| math::sin(x),
        Pure "cos(D)D" => |_: &mut Thread, x: f64| math::cos(x),
        Pure "tan(D)D" => |_: &mut Thread, x: f64| math::tan(x),
        Pure "exp(D)D" => |_: &mut Thread, x: f64| math::exp(x),
        Pure "log(D)D" => |_: &mut Thread, x: f64| math::log(x),
        Pure "pow(DD)D" => |_: &mut Thread, x: f64, y: f64| math::pow(x, y),
    }
};
