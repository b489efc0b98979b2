//! Quantising, a row at a time.
//!
//! A row's sum is `bias + Σ (dot · scale >> 16)` over its matrices. The scale is chosen first, as the
//! least integer at which the weights fit, and the weights are then rounded for exactly that scale.
//!
//! The compiler interprets this code for every weight of a `static`, so the inner loops call as
//! little as they can. The arithmetic is `f64`, where no product of `f32`s overflows.

use super::range::REACH;
use super::{Range, storage::MatrixMut};
use crate::arch::{self, int8::Shape};
use crate::matrix;

/// What a scale is divided by.
const SCALE_ONE: f64 = 65536.0;

/// The most that a row's integer weights may add up to, in magnitude, for `dot` to fit an `i32`.
const MAX_TOTAL: f64 = 65535.0;

/// The most that a row's sum may reach before rounding, which leaves it half of an `i32` to spare.
const MAX_SUM: f64 = (1 << 30) as f64;

/// A row of an `f32` matrix, as it acts on integer inputs.
pub(super) struct Row<'a> {
    source: matrix::Row<'a>,
    columns: usize,
    /// One for each column, or one for them all.
    ranges: &'a [Range],
    /// The row's value when every integer is zero: its bias, and its weights times the centres.
    pub(super) offset: f64,
    /// The most that one step of one input adds.
    largest: f64,
    /// The most that one step of every input adds.
    total: f64,
}

/// Runs `$body` for each column of a row, with its weight and the range of its input.
macro_rules! for_each_column {
    ($row:expr, |$weight:ident, $range:ident| $body:block) => {
        let (matrix::Row { weights, stride }, ranges) = ($row.source, $row.ranges);
        let (whole, range_end) = ($row.columns * stride, ranges.len());
        let end = if whole < weights.len() { whole } else { weights.len() };
        let (mut index, mut range_index, range_stride) = (0, 0, (range_end > 1) as usize);
        while index < end && range_index < range_end {
            let (value, $range) = (weights[index], &ranges[range_index]);
            // `is_finite`, with no call.
            let $weight = if value * 0.0 == 0.0 { value as f64 } else { finite(value) };
            $body
            index += stride;
            range_index += range_stride;
        }
    };
}

impl<'a> Row<'a> {
    /// Row `row` of `G` stacked matrices.
    pub(super) const fn of<const G: usize>(
        matrix: &arch::Matrix<'a>,
        row: usize,
        ranges: &'a [Range],
    ) -> Self {
        let source = matrix::Row::of::<G>(matrix, row);
        let offset = match matrix.bias() {
            Some(bias) if row < bias.len() => finite(bias[row]),
            _ => 0.0,
        };
        let columns = matrix.columns();
        let mut row = Self { source, columns, ranges, offset, largest: 0.0, total: 0.0 };
        for_each_column!(row, |weight, range| {
            let effect = weight * range.step as f64;
            let effect = if effect < 0.0 { -effect } else { effect };
            if effect > row.largest {
                row.largest = effect;
            }
            row.total += effect;
            row.offset += weight * range.centre as f64;
        });
        row
    }

    /// The largest magnitude that the row can reach.
    pub(super) const fn bound(&self) -> f64 {
        self.offset.abs() + self.total * REACH as f64
    }

    /// The least scale at which the weights fit, if the sum counts in ones.
    const fn least_scale(&self) -> f64 {
        // Rounding may add a half to each weight.
        let total = MAX_TOTAL - self.columns.div_ceil(2) as f64;
        (self.largest / i8::MAX as f64).max(self.total / total) * SCALE_ONE
    }

    /// Writes the weights and the scale for a sum that counts `gain` to the unit, as row `row` of a
    /// matrix of this `shape` that starts at row `top` of `to`. The offset takes up the weights'
    /// rounding errors at the inputs' typical values.
    pub(super) const fn write(
        &mut self,
        gain: f64,
        to: &mut MatrixMut<'_>,
        top: usize,
        shape: Shape,
        row: usize,
    ) {
        let least = self.least_scale() * gain.abs();
        let scale = (least as i16).saturating_add((least > least as i16 as f64) as i16);
        if top + row < to.scales.len() {
            to.scales[top + row] = scale;
        }
        let Some((_, weights)) = to.weights.split_at_mut_checked(top * shape.columns) else {
            return;
        };
        let factor = if scale > 0 { gain * SCALE_ONE / scale as f64 } else { 0.0 };
        let mut column = 0;
        for_each_column!(self, |weight, range| {
            let exact = weight * range.step as f64 * factor;
            let rounded = (if exact < 0.0 { exact - 0.5 } else { exact + 0.5 }) as i8;
            arch::int8::store(weights, shape, row, column, rounded);
            if range.typical != 0 && scale > 0 {
                self.offset += (exact - rounded as f64) * range.typical as f64 / factor;
            }
            column += 1;
        });
    }
}

/// `gain`, or as much of it as lets the rows of one sum keep their scales within an `i16` and the
/// sum within [`MAX_SUM`]. A sum that gets less saturates nearly always, and it keeps its sign.
pub(super) const fn safe_gain(mut gain: f64, mut rows: &[&Row<'_>]) -> f64 {
    let mut bound = 0.0;
    while let [row, rest @ ..] = rows {
        gain = gain.min(i16::MAX as f64 / row.least_scale());
        bound += row.bound();
        rows = rest;
    }
    gain.min(MAX_SUM / bound)
}

/// Writes `biases[row]`, for a sum that counts `gain` to the unit.
pub(super) const fn write_bias(biases: &mut [i32], row: usize, offset: f64, gain: f64) {
    if row < biases.len() {
        biases[row] = (offset * gain + 0.5_f64.copysign(offset * gain)) as i32;
    }
}

/// An infinity counts as the largest `f32`, and NaN as zero.
pub(super) const fn finite(value: f32) -> f64 {
    match value {
        f32::MIN..=f32::MAX => value as f64,
        f32::INFINITY => f32::MAX as f64,
        f32::NEG_INFINITY => f32::MIN as f64,
        _ => 0.0,
    }
}
