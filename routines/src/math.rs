//! The functions of `java.lang.Math` that the C library computes faster than `StrictMath`, and within the one unit in
//! the last place that Java allows. The library is opened at the first call, since that would delay every start.

use std::ffi::CStr;
use std::sync::LazyLock;

type Unary = extern "C" fn(f64) -> f64;
type Binary = extern "C" fn(f64, f64) -> f64;

/// # Safety
/// `F` must be the type of the function.
unsafe fn function<F: Copy>(name: &CStr) -> F {
    // SAFETY: the library is part of glibc, and stays open.
    let address = unsafe { libc::dlsym(libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY), name.as_ptr()) };
    assert!(!address.is_null(), "libm.so.6 has no {name:?}");
    // SAFETY: the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&address) }
}

macro_rules! unary {
    ($($visibility:vis $name:ident = $symbol:literal),*) => {$(
        #[inline]
        $visibility fn $name(x: f64) -> f64 {
            // SAFETY: the function takes and gives a `double`.
            static FUNCTION: LazyLock<Unary> = LazyLock::new(|| unsafe { function($symbol) });
            canonical(FUNCTION(x))
        }
    )*};
}

unary!(near_sin = c"sin", near_cos = c"cos", near_tan = c"tan", pub exp = c"exp", pub log = c"log");

/// From about 1e8 on, glibc reduces an angle that is close to a multiple of π/2 less exactly than Java demands.
const FAR: f64 = 1e6;

macro_rules! angular {
    ($($name:ident = $near:ident),*) => {$(
        #[inline]
        pub fn $name(x: f64) -> f64 {
            if x.abs() < FAR { $near(x) } else { canonical(libm::$name(x)) }
        }
    )*};
}

angular!(sin = near_sin, cos = near_cos, tan = near_tan);

#[inline]
pub fn pow(base: f64, exponent: f64) -> f64 {
    // SAFETY: the function takes two `double`s and gives one.
    static FUNCTION: LazyLock<Binary> = LazyLock::new(|| unsafe { function(c"pow") });
    if exponent == 2.0 {
        base * base
    } else if exponent == 0.5 && base > 0.0 {
        base.sqrt()
    } else if base.abs() == 1.0 && !exponent.is_finite() {
        // C has this give one.
        f64::NAN
    } else {
        canonical(FUNCTION(base, exponent))
    }
}

/// Java's `%`. The general way takes a step for each bit, so whole numbers, which most operands are, are divided as such.
#[inline]
pub extern "C" fn remainder(a: f64, b: f64) -> f64 {
    let (whole_a, whole_b) = (a as i64, b as i64);
    if a.abs() < b.abs() {
        a
    } else if whole_a as f64 == a && whole_b as f64 == b && whole_b != 0 && a.abs() < 9e18 {
        ((whole_a % whole_b) as f64).copysign(a)
    } else {
        a % b
    }
}

/// A remainder is exact, so widening changes nothing.
#[inline]
pub extern "C" fn float_remainder(a: f32, b: f32) -> f32 {
    remainder(a.into(), b.into()) as f32
}

/// The sign of a NaN differs from one processor to the next.
#[inline]
fn canonical(x: f64) -> f64 {
    if x.is_nan() { f64::NAN } else { x }
}
