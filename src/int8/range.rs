//! What an `i16` stands for.

#[cfg(backend = "helium")]
use crate::arch::helium::int8::convert;
use crate::arch::{image::in_images, keep_rolled};

/// The real values that an `i16` spans, in 65,536 equal steps.
///
/// The integer 0 stands for the middle of the range, and values outside it saturate.
///
/// ```
/// use elman::int8::Range;
///
/// const PRESSURE: Range = Range::new(900.0, 1100.0).unwrap();
/// assert_eq!(PRESSURE.quantize(1050.0), 16384);
/// assert_eq!(PRESSURE.dequantize(16384), 1050.0);
/// assert_eq!(PRESSURE.quantize(5000.0), i16::MAX);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Range {
    pub(super) centre: f32,
    /// Negative after normalisation by a negative divisor.
    pub(super) step: f32,
    /// The integer that values gather around, where rounding the weights should add no error.
    pub(super) typical: i16,
}

in_images!([] Range { centre, step, typical });

/// The steps from the middle of a range to its end.
pub(super) const REACH: f32 = 32768.0;

impl Range {
    /// From -1 to 1: a hidden state, and the result of [`tanh`](super::tanh) or
    /// [`sigmoid`](super::sigmoid).
    pub const UNIT: Self = Self::covering(1.0);

    /// From -8 to 8: what [`tanh`](super::tanh) takes.
    pub const TANH: Self = Self::covering(8.0);

    /// From -16 to 16: what [`sigmoid`](super::sigmoid) takes.
    pub const SIGMOID: Self = Self::covering(16.0);

    /// The range from `min` to `max`, or `None` unless both are finite and `min` is the less.
    pub const fn new(min: f32, max: f32) -> Option<Self> {
        if min < max {
            let (centre, step) = (min / 2.0 + max / 2.0, (max / 2.0 - min / 2.0) / REACH);
            Self { centre, step, typical: 0 }.checked()
        } else {
            None
        }
    }

    /// The range from `-max` to `max`, or `None` unless `max` is finite and positive.
    pub const fn symmetric(max: f32) -> Option<Self> {
        Self::new(-max, max)
    }

    /// The range in which the integers that stood for `x` stand for `(x - mean) / std`.
    ///
    /// A layer quantised for it takes those integers as they are, so normalisation costs nothing at
    /// run time. Its weights' rounding errors vanish at `mean`, if that is within this range, where
    /// otherwise they vanish at the middle. `None` if `std` is zero or the result is not finite.
    ///
    /// ```
    /// use elman::int8::Range;
    ///
    /// // A sensor whose i16 readings span 2 g either way, and the statistics of the training data.
    /// const SENSOR: Range = Range::symmetric(2.0).unwrap();
    /// const INPUT: Range = SENSOR.normalized(0.5, 0.25).unwrap();
    /// assert_eq!(INPUT.dequantize(SENSOR.quantize(1.0)), 2.0);
    /// ```
    pub const fn normalized(self, mean: f32, std: f32) -> Option<Self> {
        let typical = if self.min() <= mean && mean <= self.max() {
            self.quantize(mean)
        } else {
            self.typical
        };
        Self { centre: (self.centre - mean) / std, step: self.step / std, typical }.checked()
    }

    /// The lower end.
    pub const fn min(self) -> f32 {
        self.centre - self.step.abs() * REACH
    }

    /// The upper end, which the integers stop one step short of.
    pub const fn max(self) -> f32 {
        self.centre + self.step.abs() * REACH
    }

    /// The integer nearest to `value`. NaN gives 0.
    pub const fn quantize(self, value: f32) -> i16 {
        let steps = (value - self.centre) / self.step;
        // An FPU saturates to an `i32` by itself, but needs comparisons for an `i16`.
        let wide = (steps + 0.5_f32.copysign(steps)) as i32;
        let wide = if wide < i16::MIN as i32 { i16::MIN as i32 } else { wide };
        (if wide > i16::MAX as i32 { i16::MAX as i32 } else { wide }) as i16
    }

    /// The value that `integer` stands for.
    pub const fn dequantize(self, integer: i16) -> f32 {
        self.centre + integer as f32 * self.step
    }

    /// Writes the integer nearest to each of `values`.
    #[inline]
    pub(crate) fn quantize_all(self, values: &[f32], integers: &mut [i16]) {
        #[cfg(backend = "helium")]
        if convert::quantize(values, self.centre, self.step, integers) {
            return;
        }
        for (integer, value) in integers.iter_mut().zip(values) {
            *integer = self.quantize(*value);
            keep_rolled();
        }
    }

    /// Writes the value that each of `integers` stands for.
    #[inline]
    pub(crate) fn dequantize_all(self, integers: &[i16], values: &mut [f32]) {
        #[cfg(backend = "helium")]
        if convert::dequantize(integers, self.centre, self.step, values) {
            return;
        }
        for (value, integer) in values.iter_mut().zip(integers) {
            *value = self.dequantize(*integer);
            keep_rolled();
        }
    }

    /// For the importer: its fields, in order.
    #[cfg_attr(not(show_hidden), doc(hidden))]
    pub const fn fields(self) -> (f32, f32, i16) {
        (self.centre, self.step, self.typical)
    }

    /// The symmetric range that reaches `max`, as far as an `f32` can.
    pub(super) const fn covering(max: f64) -> Self {
        let max = (max as f32).max(f32::MIN_POSITIVE * REACH).min(f32::MAX);
        Self { centre: 0.0, step: max / REACH, typical: 0 }
    }

    /// The least symmetric range that holds this one.
    pub(super) const fn centred_on_zero(self) -> Self {
        Self::covering(self.max().max(-self.min()) as f64)
    }

    const fn checked(self) -> Option<Self> {
        if self.step.is_normal() && self.min().is_finite() && self.max().is_finite() {
            Some(self)
        } else {
            None
        }
    }
}

/// Quantises a sample, each feature in its own range.
///
/// ```
/// use elman::int8::{self, Range};
///
/// assert_eq!(int8::quantize(&[0.5, 0.5], &[Range::UNIT, Range::TANH]), [16384, 2048]);
/// ```
pub fn quantize<const N: usize>(values: &[f32; N], ranges: &[Range; N]) -> [i16; N] {
    let mut integers = [0; N];
    for ((integer, value), range) in integers.iter_mut().zip(values).zip(ranges) {
        *integer = range.quantize(*value);
    }
    integers
}

/// Reads a layer's output as `f32`, to show it or to feed an `f32` layer.
///
/// ```
/// use elman::int8::{self, Range};
///
/// assert_eq!(int8::dequantize(&[16384, -32768], Range::UNIT), [0.5, -1.0]);
/// ```
pub fn dequantize<const N: usize>(integers: &[i16; N], range: Range) -> [f32; N] {
    integers.map(|integer| range.dequantize(integer))
}
