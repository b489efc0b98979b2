//! Reads arrays from a file of little-endian numbers, while compiling. `at` counts 32-bit words.

use crate::arch::numbers::{Numbers, read_words};
use crate::int8::{Dense, Options, Range, Recurrent};

/// Nested arrays of `i8`, `i16`, `i32` or `f32`, or zeros if the file is too short for them.
pub const fn numbers<T: Numbers>(file: &[u8], at: usize) -> T {
    read_words(file, at)
}

/// A vector.
pub const fn vector<const N: usize>(file: &[u8], at: usize) -> [f32; N] {
    numbers(file, at)
}

/// A matrix, row by row.
pub const fn matrix<const M: usize, const N: usize>(file: &[u8], at: usize) -> [[f32; N]; M] {
    numbers(file, at)
}

/// A matrix for each gate.
pub const fn gates<const G: usize, const M: usize, const N: usize>(
    file: &[u8],
    at: usize,
) -> [[[f32; N]; M]; G] {
    numbers(file, at)
}

/// A convolution's weights.
#[allow(clippy::type_complexity, reason = "it is the type that `Conv::new` takes")]
pub const fn kernels<
    const I: usize,
    const O: usize,
    const H: usize,
    const W: usize,
    const G: usize,
>(
    file: &[u8],
    at: usize,
) -> [[[[[f32; I]; W]; H]; O]; G] {
    numbers(file, at)
}

/// A cell that the importer has quantised, from the buffer of its view. Quantising takes the compiler
/// five times as long as this.
pub const fn int8_cell<const G: usize, const I: usize, const H: usize, O: Options<G>>(
    file: &[u8],
    at: usize,
) -> Recurrent<G, I, H, O> {
    Recurrent::read(file, at)
}

/// The same for a dense layer.
pub const fn int8_dense<const I: usize, const O: usize>(file: &[u8], at: usize) -> Dense<I, O> {
    Dense::read(file, at)
}

/// The range from `min` to `max`, which the importer has checked.
pub const fn range(min: f32, max: f32) -> Range {
    match Range::new(min, max) {
        Some(range) => range,
        None => Range::UNIT,
    }
}
