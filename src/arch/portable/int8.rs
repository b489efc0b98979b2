//! The integer kernels' definition. Every other back end gives these bits.
//!
//! | Value | Type | One is |
//! | --- | --- | --- |
//! | sum, before `tanh` | `i32` | 2¹² |
//! | sum, before sigmoid | `i32` | 2¹¹ |
//! | hidden state, `tanh`, gate | `i16`; a gate reaches one, so `i32` | 2¹⁵ |
//! | LSTM cell state | `i32` | 2¹⁹ |
//!
//! Nothing here overflows, because the quantiser keeps each row within [`Matrix`]'s bounds. An image
//! may hold any bits, so the sums wrap all the same.

pub mod conv;
mod fixed;
#[cfg(any(thumb1, dsp, mve))]
pub mod operands;
pub mod unit;
mod words;

use core::iter::zip;

use crate::arch::{Scratch, keep_rolled};
#[cfg(any(dsp, mve, backend = "avx2"))]
pub use fixed::TANH;
#[cfg(simd)]
pub use fixed::gate;
pub use fixed::{narrow, scale, sigmoid, tanh};
pub use words::{as_bytes, as_halves, bytes_mut, halves_mut};
pub use words::{join, split};

/// A matrix whose rows are cut at a multiple of this gives two matrices, on every back end.
pub const BLOCK: usize = 64;

/// What a back end's order of weights depends on.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "each back end reads only the fields that its order needs")]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    /// Whether the matrix multiplies the result of [`Int8::coarsen`].
    pub coarse: bool,
}

/// Weights in the back end's order, and a scale for each row.
///
/// A row's weights add up to at most 65,535 in magnitude, so its dot product with any `i16`s fits
/// an `i32`. Its bias and its scaled dot products add up to little more than 2³⁰.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub weights: &'a [i8],
    pub scales: &'a [i16],
}

impl Matrix<'_> {
    /// Takes the first `rows` rows off the matrix.
    #[inline(always)]
    pub fn take(&mut self, rows: usize, columns: usize) -> Option<Self> {
        let weights = self.weights.split_off(..rows.checked_mul(columns)?)?;
        Some(Self { weights, scales: self.scales.split_off(..rows)? })
    }
}

/// What a product is added to.
pub enum Onto<'a, 's> {
    /// The rows' biases, with the sums going to the next words of a scratch.
    Biases(&'a [i32], &'a mut Scratch<'s, i32>),
    /// An earlier product's sums, in place.
    Sums(&'s mut [i32]),
}

/// The integer kernels. The slices of one call have one element a row, but for `x`.
pub trait Int8: Copy {
    /// Each row's scaled dot product with `x`, added `onto` something. `COARSE` is the matrix's
    /// [`Shape::coarse`].
    #[inline(always)]
    fn product<'s, const COARSE: bool>(
        self,
        matrix: Matrix<'_>,
        x: &[i16],
        onto: Onto<'_, 's>,
    ) -> &'s mut [i32] {
        let sums = match onto {
            Onto::Biases(biases, scratch) => {
                let sums = scratch.zeros(biases.len());
                zip(&mut *sums, biases).for_each(|(sum, bias)| *sum = *bias);
                sums
            }
            Onto::Sums(sums) => sums,
        };
        self.accumulate(matrix, x, sums);
        sums
    }

    /// Adds each row's scaled dot product with `x` to its sum.
    #[inline(never)]
    fn accumulate(self, Matrix { mut weights, scales }: Matrix<'_>, x: &[i16], sums: &mut [i32]) {
        for (sum, factor) in zip(sums, scales) {
            let dot = dot(weights.split_off(..x.len()).unwrap_or_default(), x);
            *sum = sum.wrapping_add(scale(dot, (*factor).into()));
        }
    }

    /// [`product`](Self::product), for a caller in which the compiler knows the sizes. A back end may
    /// choose a kernel for them in line.
    #[inline(always)]
    fn sized_product<'s, const COARSE: bool>(
        self,
        matrix: Matrix<'_>,
        x: &[i16],
        onto: Onto<'_, 's>,
    ) -> &'s mut [i32] {
        self.product::<COARSE>(matrix, x, onto)
    }

    /// Rounds `h` to its top eight bits, into the next words of `scratch`, in a form that only a
    /// `COARSE` product can read.
    #[inline(always)]
    fn coarsen<'s>(self, h: &[i16], scratch: &mut Scratch<'s, i32>) -> &'s [i16] {
        let coarse = halves(scratch, h.len());
        for (coarse, h) in zip(&mut *coarse, h) {
            *coarse = coarsened(*h);
            keep_rolled();
        }
        coarse
    }

    /// `h = tanh(sums)`
    #[inline(always)]
    fn squash(self, sums: &[i32], h: &mut [i16]) {
        for (h, sum) in zip(h, sums) {
            *h = tanh(*sum) as i16;
            keep_rolled();
        }
    }

    /// `tanh` of each value, which counts as a sum.
    #[inline(always)]
    fn tanh_each(self, values: &mut [i16]) {
        for value in values {
            *value = tanh((*value).into()) as i16;
        }
    }

    /// The same for `σ`, which then stops short of one.
    #[inline(always)]
    fn sigmoid_each(self, values: &mut [i16]) {
        for value in values {
            *value = narrow(sigmoid((*value).into()));
        }
    }

    /// `reset = σ(r) h`
    #[inline(always)]
    fn reset_before(self, r: &[i32], h: &[i16], reset: &mut [i16]) {
        for ((reset, r), h) in zip(reset, r).zip(h) {
            *reset = unit::gated(sigmoid(*r), (*h).into());
            keep_rolled();
        }
    }

    /// `n += σ(r) recurrent`
    #[inline(always)]
    fn reset_after(self, r: &[i32], recurrent: &[i32], n: &mut [i32]) {
        for ((n, r), recurrent) in zip(n, r).zip(recurrent) {
            *n = unit::candidate(*n, sigmoid(*r), *recurrent);
            keep_rolled();
        }
    }

    /// `h = σ(z) h + (1 - σ(z)) tanh(n)`
    #[inline(always)]
    fn blend(self, z: &[i32], n: &[i32], h: &mut [i16]) {
        for ((h, z), n) in zip(h, z).zip(n) {
            let n = tanh(*n);
            *h = unit::blended(*h, sigmoid(*z), n);
            keep_rolled();
        }
    }

    /// `c = σ(f) c + σ(i) tanh(g)` and `h = σ(o) tanh(c)`. Each `c` is an `i32`'s two halves.
    #[inline(always)]
    fn remember(self, [i, o, f, g]: [&[i32]; 4], c: &mut [[i16; 2]], h: &mut [i16]) {
        for (((((h, c), i), o), f), g) in zip(h, c).zip(i).zip(o).zip(f).zip(g) {
            let half = unit::half_cell(*c, sigmoid(*f), sigmoid(*i), tanh(*g));
            *c = unit::cell(half);
            *h = unit::gated(sigmoid(*o), tanh(unit::cell_sum(half)));
            keep_rolled();
        }
    }
}

impl Int8 for super::Portable {}

/// `h`, rounded to its top eight bits.
#[inline(always)]
pub fn coarsened(h: i16) -> i16 {
    narrow(i32::from(h) + 0x80) & !0xff
}

/// `len` zeros from `scratch`.
#[inline(always)]
pub fn halves<'s>(scratch: &mut Scratch<'s, i32>, len: usize) -> &'s mut [i16] {
    halves_mut(scratch.zeros(len.div_ceil(2))).get_mut(..len).unwrap_or_default()
}

/// Limits each sum to between `least` and the largest `i16`.
#[inline(always)]
pub fn saturate(sums: &[i32], least: i16, outputs: &mut [i16]) {
    for (output, sum) in zip(outputs, sums) {
        *output = narrow(*sum).max(least);
        keep_rolled();
    }
}

#[inline(always)]
pub fn dot(row: &[i8], x: &[i16]) -> i32 {
    zip(row, x).map(|(w, x)| i32::from(*w) * i32::from(*x)).fold(0, i32::wrapping_add)
}
