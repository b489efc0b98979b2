//! Functions that models use between their layers, and that `core` lacks or is slow at.
//!
//! Imported models call them. Those of one value work in place, and have no SIMD forms.
//!
//! ```
//! let mut x = [1.0, 3.0];
//! elman::math::normalize(&mut x, 0.0);
//! assert_eq!(x, [-1.0, 1.0]);
//! ```

mod layout;
mod product;

pub use crate::arch::portable::conv::Element;
pub use layout::{copy, transpose};
pub use product::{matmul, matmul_transposed};

use crate::{
    Error, Operand,
    activation::map,
    arch::{
        self, dispatch,
        portable::conv::{Binary, Convolve, combine},
    },
};

/// The magnitude of each value.
pub fn abs(values: &mut [f32]) {
    map(values, f32::abs);
}

/// The error function of each value, from which GELU is made.
pub fn erf(values: &mut [f32]) {
    map(values, libm::erff);
}

/// e to the power of each value.
pub fn exp(values: &mut [f32]) {
    map(values, libm::expf);
}

/// The natural logarithm of each value.
pub fn ln(values: &mut [f32]) {
    map(values, libm::logf);
}

/// The square root of each value.
pub fn sqrt(values: &mut [f32]) {
    map(values, arch::sqrt);
}

/// Each value to the power of `exponent`.
#[inline]
pub fn pow(values: &mut [f32], exponent: f32) {
    // Exporters write a square as a power.
    if exponent == 2.0 {
        map(values, |value| value * value);
    } else {
        map(values, |value| libm::powf(value, exponent));
    }
}

/// The sine of each value, in radians.
pub fn sin(values: &mut [f32]) {
    map(values, libm::sinf);
}

/// The cosine of each value, in radians.
pub fn cos(values: &mut [f32]) {
    map(values, libm::cosf);
}

/// The arctangent of each value, in radians.
pub fn atan(values: &mut [f32]) {
    map(values, libm::atanf);
}

/// Layer normalisation, before its scale and bias: `(x - mean) / sqrt(variance + epsilon)`.
#[inline(never)]
pub fn normalize(values: &mut [f32], epsilon: f32) {
    let count = values.len() as f32;
    dispatch!(|k| {
        let variance = k.center(values, k.total(values) / count) / count;
        k.scalar(Binary::Mul, values, 1.0 / arch::sqrt(variance + epsilon));
    });
}

/// Adds `terms`, repeated as often as they fit: one for all the values, one for each channel, or
/// one for each value.
///
/// ```
/// let mut rows = [1.0, 2.0, 3.0, 4.0];
/// elman::math::add(&mut rows, &[10.0, 20.0])?;
/// assert_eq!(rows, [11.0, 22.0, 13.0, 24.0]);
/// # Ok::<(), elman::Error>(())
/// ```
///
/// # Errors
///
/// If they do not fit a whole number of times.
#[inline]
pub fn add(values: &mut [f32], terms: &[f32]) -> Result<(), Error> {
    repeated(|| Binary::Add, values, terms)
}

/// Multiplies by `factors`, which repeat as in [`add`].
///
/// # Errors
///
/// As there.
#[inline]
pub fn mul(values: &mut [f32], factors: &[f32]) -> Result<(), Error> {
    repeated(|| Binary::Mul, values, factors)
}

/// Multiplies the values below zero by `slopes`, which repeat as in [`add`].
///
/// # Errors
///
/// As there.
#[inline]
pub fn prelu(values: &mut [f32], slopes: &[f32]) -> Result<(), Error> {
    repeated(|| Binary::Prelu, values, slopes)
}

/// The operation is a closure, so that each has one copy of its loops, and links no other's.
#[inline(always)]
fn repeated(op: impl Fn() -> Binary, values: &mut [f32], by: &[f32]) -> Result<(), Error> {
    #[inline(never)]
    fn scalar(op: impl Fn() -> Binary, values: &mut [f32], by: f32) {
        dispatch!(|k| k.scalar(op(), values, by));
    }

    #[inline(never)]
    fn rows(op: impl Fn() -> Binary, values: &mut [f32], by: &[f32]) {
        combine(&op, values, by.len(), by, 0);
    }

    if let [by] = *by {
        scalar(op, values, by);
    } else {
        Operand::Input.count_rows(values.len(), by.len())?;
        rows(op, values, by);
    }
    Ok(())
}

#[test]
fn functions_match_their_tables() {
    type Function = fn(&mut [f32]);
    let cases: [(Function, f32, f32); 10] = [
        (abs, -2.5, 2.5),
        (erf, 0.5, 0.520_499_9),
        (exp, 2.0, 7.389_056),
        (ln, 3.0, 1.098_612_3),
        (sin, 1.0, 0.841_471),
        (cos, 1.0, 0.540_302_3),
        (atan, 2.0, 1.107_148_8),
        (sqrt, 6.25, 2.5),
        (|values| pow(values, 2.0), -1.5, 2.25),
        (|values| pow(values, 3.0), -2.0, -8.0),
    ];
    for (function, x, want) in cases {
        let mut values = [x, f32::NAN];
        function(&mut values);
        assert!((values[0] - want).abs() < 1e-6 && values[1].is_nan(), "{x}: {values:?}");
    }
}
