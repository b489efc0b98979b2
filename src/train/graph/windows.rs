//! Going back through convolutions and pools.
//!
//! The input `x` is its rows, where an empty one is padding, or else one whole image. In an
//! optimised build each layer gets its own loops, since its window is a constant.

use core::ops::Range;

use super::{
    Held,
    copies::zero,
    products::{Groups, Pairs, sums_of},
};
use crate::{
    arch::{Backward, Pointwise, dispatch, keep_rolled},
    train::Parameters,
};

/// The gradient of the rows under a window.
pub trait Rows {
    /// That of row `index`, which has `len` values.
    fn row(&mut self, index: usize, len: usize) -> &mut [f32];
}

/// Rows that lie one after another.
impl<const N: usize> Rows for [f32; N] {
    #[inline]
    fn row(&mut self, index: usize, len: usize) -> &mut [f32] {
        part_mut(self, index * len, len)
    }
}

/// How a window moves along one axis.
pub struct Slide {
    /// The positions of the input.
    pub len: usize,
    /// The positions under the window.
    pub taps: usize,
    /// From one window to the next.
    pub stride: usize,
    /// From one tap to the next.
    pub dilation: usize,
    /// The positions of padding at the start and at the end.
    pub padding: [usize; 2],
    /// The positions of the output.
    pub outputs: usize,
}

impl Slide {
    /// Each tap that reads the input for `output`, and the position that it reads.
    #[inline(always)]
    fn reads(&self, output: usize) -> impl Iterator<Item = (usize, usize)> {
        let first = (output * self.stride).wrapping_sub(self.padding[0]);
        let reads = (0..self.taps).map(move |tap| (tap, first.wrapping_add(tap * self.dilation)));
        reads.filter(|&(_, position)| position < self.len)
    }

    /// Those taps and the first position, if the dilation is 1.
    #[inline(always)]
    fn run(&self, output: usize) -> (Range<usize>, usize) {
        let (start, before) = (output * self.stride, self.padding[0]);
        let end = (before + self.len).saturating_sub(start).min(self.taps);
        (before.saturating_sub(start)..end, start.saturating_sub(before))
    }

    /// How many taps an average at `output` divides by.
    fn count(&self, output: usize, with_padding: bool) -> usize {
        let end = self.padding[0] + self.len + self.padding[1];
        match with_padding {
            true => (0..self.taps)
                .filter(|tap| output * self.stride + tap * self.dilation < end)
                .count(),
            false => self.reads(output).count(),
        }
    }
}

/// A window that slides over an image of `[row][position][channel]`.
pub struct Window {
    /// From row to row.
    pub down: Slide,
    /// Within a row.
    pub along: Slide,
    /// The channels of the input.
    pub channels: usize,
}

/// One tap of one window. Each is a place in a slice, counted in values.
struct Tap {
    weight: usize,
    /// Within its row.
    input: usize,
    output: usize,
}

impl Window {
    /// Adds the gradient of the weights of a convolution that mixes channels. `spare` holds the
    /// inputs of one window.
    ///
    /// Each window is a product with the inputs under it, which are copied together first.
    #[inline(always)]
    pub fn conv<L: Parameters, const X: usize, const D: usize>(
        &self,
        layer: &L,
        (gradient, held): (&mut L, &mut Held<X, D>),
        x: &[&[f32]],
        d_y: &[f32],
        spare: &mut [f32; X],
    ) {
        if let Some(groups) = Groups::of(layer) {
            self.add_windows(&groups, &mut held.pairs(gradient), x, d_y, spare);
        }
    }

    #[cfg_attr(not(compact), inline(always))]
    fn add_windows(
        &self,
        groups: &Groups<'_>,
        pairs: &mut Pairs<'_>,
        x: &[&[f32]],
        d_y: &[f32],
        spare: &mut [f32],
    ) {
        let has_padding = x.iter().any(|row| row.is_empty());
        for (at, d) in self.windows(d_y, groups) {
            let patch = pairs.room(spare);
            if has_padding || self.meets_padding(at) {
                zero(patch);
            }
            for (down, row) in self.down.reads(at[0]) {
                let row = self.row(x, row);
                self.runs(groups, down, at[1], #[inline(always)] |column, input, len| {
                    dispatch!(|k| k.assign(part_mut(patch, column, len), part(row, input, len)));
                });
            }
            pairs.add_written(groups, spare, d);
        }
    }

    /// Adds the gradient of such a convolution's input.
    #[inline(always)]
    pub fn conv_input(
        &self,
        layer: &impl Parameters,
        d_y: &[f32],
        d_x: &mut impl Rows,
        spare: &mut [f32],
    ) {
        if let Some(groups) = Groups::of(layer) {
            self.spread_windows(&groups, d_y, d_x, spare);
        }
    }

    #[cfg_attr(not(compact), inline(always))]
    fn spread_windows(
        &self,
        groups: &Groups<'_>,
        d_y: &[f32],
        d_x: &mut impl Rows,
        patch: &mut [f32],
    ) {
        for (at, d) in self.windows(d_y, groups) {
            zero(patch);
            groups.add_transposed(patch, d);
            for (down, row) in self.down.reads(at[0]) {
                let row = d_x.row(row, self.row_len());
                self.runs(
                    groups,
                    down,
                    at[1],
                    #[inline(always)]
                    |column, input, len| {
                        dispatch!(|k| k.add(part_mut(row, input, len), part(patch, column, len)));
                    },
                );
            }
        }
    }

    /// Adds the gradient of a depthwise convolution's weights.
    #[inline(always)]
    pub fn depthwise<L: Parameters>(&self, layer: &L, gradient: &mut L, x: &[&[f32]], d_y: &[f32]) {
        let [weights, bias] = sums_of(gradient);
        if layer.weights().all(|weights| !weights.unbiased) {
            super::add(bias, d_y);
        }
        self.add_taps(weights, x, d_y);
    }

    #[cfg_attr(not(compact), inline(always))]
    fn add_taps(&self, sums: &mut [f32], x: &[&[f32]], d_y: &[f32]) {
        let len = self.channels;
        dispatch!(|k| self.each_row(
            #[inline(always)]
            |at, row| {
                let row = self.row(x, row);
                for Tap { weight, input, output } in self.taps(at) {
                    let (x, d) = (part(row, input, len), part(d_y, output, len));
                    k.add_product(part_mut(sums, weight, len), x, d);
                }
            }
        ));
    }

    /// Adds the gradient of a depthwise convolution's input.
    #[inline(always)]
    pub fn depthwise_input(&self, layer: &impl Parameters, d_y: &[f32], d_x: &mut impl Rows) {
        if let Some(weights) = layer.weights().next() {
            self.spread_taps(weights.values[0], d_y, d_x);
        }
    }

    #[cfg_attr(not(compact), inline(always))]
    fn spread_taps(&self, weights: &[f32], d_y: &[f32], d_x: &mut impl Rows) {
        let len = self.channels;
        dispatch!(|k| self.each_row(
            #[inline(always)]
            |at, row| {
                let row = d_x.row(row, self.row_len());
                for Tap { weight, input, output } in self.taps(at) {
                    let (w, d) = (part(weights, weight, len), part(d_y, output, len));
                    k.add_product(part_mut(row, input, len), w, d);
                }
            }
        ));
    }

    /// Back through maxima that were `y`. Of equal inputs the first counts, so each takes its part
    /// of `d_y` away.
    #[cfg_attr(not(compact), inline(always))]
    pub fn max_pool(&self, x: &[&[f32]], y: &[f32], d_y: &mut [f32], d_x: &mut impl Rows) {
        let len = self.channels;
        self.each_row(|at, row| {
            let (x, d_x) = (self.row(x, row), d_x.row(row, self.row_len()));
            for Tap { input, output, .. } in self.taps(at) {
                let (d_x, d) = (part_mut(d_x, input, len), part_mut(d_y, output, len));
                dispatch!(|k| k.move_where_equal(
                    d_x,
                    d,
                    part(x, input, len),
                    part(y, output, len)
                ));
            }
        });
    }

    /// Back through averages, in which padding may count.
    #[cfg_attr(not(compact), inline(always))]
    pub fn average_pool(&self, with_padding: bool, d_y: &[f32], d_x: &mut impl Rows) {
        let len = self.channels;
        self.each_row(|[down, _], row| {
            let (height, d_x) = (self.down.count(down, with_padding), d_x.row(row, self.row_len()));
            for along in 0..self.along.outputs {
                let share = 1.0 / (height * self.along.count(along, with_padding)).max(1) as f32;
                let d = part(d_y, (down * self.along.outputs + along) * len, len);
                for (_, position) in self.along.reads(along) {
                    dispatch!(|k| k.mix(part_mut(d_x, position * len, len), 1.0, d, share));
                }
            }
        });
    }

    /// Calls `each` with an output row and a tap down, and the input row that those read.
    #[inline(always)]
    fn each_row(&self, mut each: impl FnMut([usize; 2], usize)) {
        for output in 0..self.down.outputs {
            for (tap, row) in self.down.reads(output) {
                each([output, tap], row);
                keep_rolled();
            }
        }
    }

    /// The taps that read that row, in a layer that takes each channel alone.
    #[inline(always)]
    fn taps(&self, [row, down]: [usize; 2]) -> impl Iterator<Item = Tap> {
        let Self { along, channels, .. } = self;
        (0..along.outputs).flat_map(move |output| {
            along.reads(output).map(move |(tap, position)| Tap {
                weight: (down * along.taps + tap) * channels,
                input: position * channels,
                output: (row * along.outputs + output) * channels,
            })
        })
    }

    /// Each output's row and position, and its gradient.
    #[inline(always)]
    fn windows<'d>(
        &self,
        d_y: &'d [f32],
        groups: &Groups<'_>,
    ) -> impl Iterator<Item = ([usize; 2], &'d [f32])> {
        let width = self.along.outputs.max(1);
        let outputs = d_y.chunks((groups.count * groups.outputs).max(1)).enumerate();
        outputs.map(move |(at, d)| ([at / width, at % width], d))
    }

    #[inline(always)]
    fn meets_padding(&self, at: [usize; 2]) -> bool {
        let meets = |slide: &Slide, output: usize| {
            let (start, reach) =
                (output * slide.stride, slide.taps.wrapping_sub(1) * slide.dilation);
            start < slide.padding[0] || start + reach >= slide.padding[0] + slide.len
        };
        meets(&self.down, at[0]) || meets(&self.along, at[1])
    }

    /// Calls `each` for the runs of an input row that the window at `output` has for its tap `down`:
    /// with the first column, counted through all groups, the place in the row, and the length.
    #[inline(always)]
    fn runs(
        &self,
        groups: &Groups<'_>,
        down: usize,
        output: usize,
        mut each: impl FnMut(usize, usize, usize),
    ) {
        let (along, inputs) = (&self.along, self.channels / groups.count.max(1));
        if groups.count == 1 && along.dilation == 1 {
            let (taps, position) = along.run(output);
            let column = (down * along.taps + taps.start) * inputs;
            return each(column, position * inputs, taps.len() * inputs);
        }
        for (tap, position) in along.reads(output) {
            for group in 0..groups.count {
                let column = group * groups.columns() + (down * along.taps + tap) * inputs;
                each(column, position * self.channels + group * inputs, inputs);
                keep_rolled();
            }
        }
    }

    #[inline(always)]
    fn row_len(&self) -> usize {
        self.along.len * self.channels
    }

    #[inline(always)]
    fn row<'x>(&self, x: &[&'x [f32]], index: usize) -> &'x [f32] {
        match x {
            [image] => part(image, index * self.row_len(), self.row_len()),
            rows => rows.get(index).copied().unwrap_or_default(),
        }
    }
}

/// `len` values from `start`, or none.
#[inline(always)]
fn part(values: &[f32], start: usize, len: usize) -> &[f32] {
    values.get(start..start.wrapping_add(len)).unwrap_or_default()
}

#[inline(always)]
fn part_mut(values: &mut [f32], start: usize, len: usize) -> &mut [f32] {
    values.get_mut(start..start.wrapping_add(len)).unwrap_or_default()
}
