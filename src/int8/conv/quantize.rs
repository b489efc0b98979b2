//! From an `f32` convolution to an int8 one, by rounding each weight to the nearest step.

use super::{Conv, Depthwise, InputBits};
use crate::arch::Place;
use crate::conv;
use crate::int8::{Range, rows::finite};

impl<const I: usize, const O: usize, const H: usize, const W: usize, const G: usize>
    Conv<I, O, H, W, G>
{
    /// Quantises `layer`, with its ReLU if it has one, for inputs in the range `input` and outputs
    /// that saturate at the ends of `output`.
    ///
    /// Padding stands for the middle of `input`, so a padded layer needs a symmetric range. An
    /// infinite weight counts as the largest `f32`, and NaN as zero.
    ///
    /// ```
    /// use elman::conv::{self, Axis};
    /// use elman::int8::{self, InputBits, Range};
    ///
    /// const FLOAT: conv::Conv<1, 1, 1, 2> = conv::Conv::new(&[[[[[-1.0], [1.0]]]]], None).relu();
    /// const RANGE: Range = Range::symmetric(8.0).unwrap();
    /// static RISES: int8::Conv<1, 1, 1, 2> = int8::Conv::quantize(&FLOAT, RANGE, RANGE, InputBits::Sixteen);
    ///
    /// let mut rises = [0; 2];
    /// RISES.row([&int8::quantize(&[1.0, 4.0, 2.0], &[RANGE; 3])], Axis::new(), &mut rises)?;
    /// assert_eq!(int8::dequantize(&rises, RANGE), [3.0, 0.0]);
    /// # Ok::<(), elman::Error>(())
    /// ```
    pub const fn quantize(
        layer: &conv::Conv<I, O, H, W, G>,
        input: Range,
        output: Range,
        bits: InputBits,
    ) -> Self {
        let mut weights = [[[[[0; I]; W]; H]; O]; G];
        let (mut scales, mut offsets, mut channel) = ([[0.0; O]; G], [[0; O]; G], 0);
        while channel < G * O {
            let (group, row) = (channel / O, channel % O);
            let from = layer.weights[group].as_flattened().as_flattened().as_flattened();
            let to = weights[group][row].as_flattened_mut().as_flattened_mut();
            let places = [Place::of(row, [O, H * W * I], true), Place { start: 0, stride: 1 }];
            let source = Channel { weights: from, len: H * W * I, bias: layer.bias[group][row] };
            (scales[group][row], offsets[group][row]) = source.round(to, places, [input, output]);
            channel += 1;
        }
        Self::from_integers(&weights, &scales, &offsets, bounds(layer.relu, output), bits)
    }
}

impl<const C: usize, const H: usize, const W: usize> Depthwise<C, H, W> {
    /// Quantises `layer`, as [`Conv::quantize`] does.
    pub const fn quantize(layer: &conv::Depthwise<C, H, W>, input: Range, output: Range) -> Self {
        let mut weights = [[[0; C]; W]; H];
        let (mut scales, mut offsets, mut channel) = ([0.0; C], [0; C], 0);
        while channel < C {
            let from = layer.weights.as_flattened().as_flattened();
            let to = weights.as_flattened_mut().as_flattened_mut();
            let places = [Place { start: channel, stride: C }; 2];
            let source = Channel { weights: from, len: H * W, bias: layer.bias[channel] };
            (scales[channel], offsets[channel]) = source.round(to, places, [input, output]);
            channel += 1;
        }
        Self::from_integers(&weights, &scales, &offsets, bounds(layer.relu, output))
    }
}

const fn bounds(relu: bool, output: Range) -> [i16; 2] {
    match relu {
        false => [i16::MIN, i16::MAX],
        true if output.step > 0.0 => [output.quantize(0.0), i16::MAX],
        true => [i16::MIN, output.quantize(0.0)],
    }
}

/// An output channel, which has `len` of the `weights`.
struct Channel<'a> {
    weights: &'a [f32],
    len: usize,
    bias: f32,
}

impl Channel<'_> {
    /// Rounds its weights, which are at the first place, to the second place in `to`. Gives its scale
    /// and its offset, which takes up the rounding errors at the input's typical value.
    const fn round(
        &self,
        to: &mut [i8],
        [source, target]: [Place; 2],
        [input, output]: [Range; 2],
    ) -> (f32, i32) {
        let (mut column, mut largest, mut total) = (0, 0.0_f64, 0.0);
        while column < self.len {
            let weight = self.weight(source, column);
            (column, largest, total) = (column + 1, largest.max(weight.abs()), total + weight);
        }
        let step = largest / i8::MAX as f64;
        let mut rounded_total = 0.0;
        while column > 0 && step > 0.0 {
            column -= 1;
            let exact = self.weight(source, column) / step;
            let (rounded, index) = (nearest(exact) as i8, target.start + column * target.stride);
            if index < to.len() {
                to[index] = rounded;
            }
            rounded_total += rounded as f64 * step;
        }
        let error = (total - rounded_total) * input.typical as f64 * input.step as f64;
        let offset = finite(self.bias) + total * input.centre as f64 + error - output.centre as f64;
        let scale = step * input.step as f64 / output.step as f64;
        (scale as f32, nearest(offset / output.step as f64) as i32)
    }

    const fn weight(&self, place: Place, column: usize) -> f64 {
        let index = place.start + column * place.stride;
        if index < self.weights.len() { finite(self.weights[index]) } else { 0.0 }
    }
}

/// Half a step further from zero, for a cast to cut off.
const fn nearest(value: f64) -> f64 {
    value + 0.5_f64.copysign(value)
}
