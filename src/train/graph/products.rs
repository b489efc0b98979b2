//! Going back through a matrix of weights: a dense layer's, or one for each group of a convolution.

use super::copies::assign_slice;
use crate::{
    activation::map,
    arch::{Backward, Matrix, dispatch, keep_rolled},
    train::{Parameters, Weights, WeightsMut},
};

/// A layer's matrices, one above the other.
#[derive(Clone, Copy)]
pub(super) struct Groups<'a> {
    matrix: Matrix<'a>,
    pub(super) count: usize,
    /// The rows of each.
    pub(super) outputs: usize,
}

/// Where a layer's gradient is summed: its weights, laid out as its own are, and its bias.
pub(super) type Sums<'a> = [&'a mut [f32]; 2];

#[inline(always)]
pub(super) fn sums_of(gradient: &mut impl Parameters) -> Sums<'_> {
    gradient.weights_mut().next().map(|weights| weights.values).unwrap_or_default()
}

impl<'a> Groups<'a> {
    #[inline(always)]
    pub(super) fn of(layer: &'a impl Parameters) -> Option<Self> {
        let Weights { shape, values: [weights, bias], unbiased } = layer.weights().next()?;
        let size = [shape.gates * shape.units, shape.columns];
        let matrix = Matrix::new(weights, (!unbiased).then_some(bias), size, true)?;
        Some(Self { matrix, count: shape.gates, outputs: shape.units })
    }

    #[inline(always)]
    pub(super) fn columns(&self) -> usize {
        self.matrix.columns()
    }

    /// For each matrix in turn, adds its transpose times the next of `d` to the next of `d_x`.
    #[inline(always)]
    pub(super) fn add_transposed(&self, mut d_x: &mut [f32], mut d: &[f32]) {
        let mut rest = self.matrix;
        for _ in 0..self.count {
            let matrix;
            (matrix, rest) = rest.split(self.outputs);
            let d_x = d_x.split_off_mut(..self.columns()).unwrap_or_default();
            let d = d.split_off(..self.outputs).unwrap_or_default();
            dispatch!(|k| match cfg!(compact) {
                true => k.add_transposed(d_x, &matrix, d),
                false => k.add_transposed_inline(d_x, &matrix, d),
            });
            keep_rolled();
        }
    }

    /// Adds the gradients of two products with each matrix. What `is_often` done gets its own loops.
    #[inline(always)]
    fn add_two(&self, sums: &mut Sums<'_>, mut x: [&[f32]; 2], mut d: [&[f32]; 2], is_often: bool) {
        fn next<'v>(both: &mut [&'v [f32]; 2], len: usize) -> [&'v [f32]; 2] {
            let [a, b] = both;
            [a.split_off(..len).unwrap_or_default(), b.split_off(..len).unwrap_or_default()]
        }
        let [weights, bias] = sums;
        let (mut rest, mut weights, mut bias) = (self.matrix, &mut **weights, &mut **bias);
        for _ in 0..self.count {
            let matrix;
            (matrix, rest) = rest.split(self.outputs);
            let sums = [
                weights.split_off_mut(..matrix.weights().len()).unwrap_or_default(),
                bias.split_off_mut(..self.outputs).unwrap_or_default(),
            ];
            let (x, d) = (next(&mut x, self.columns()), next(&mut d, self.outputs));
            dispatch!(|k| match is_often && !cfg!(compact) {
                true => k.add_outer_inline(sums, &matrix, d, x),
                false => k.add_outer(sums, &matrix, d, x),
            });
            keep_rolled();
        }
    }

    /// A product that has no partner is added as two halves.
    #[inline(always)]
    fn add_one(&self, sums: &mut Sums<'_>, x: &[f32], d: &mut [f32]) {
        map(d, |d| 0.5 * d);
        self.add_two(sums, [x, x], [d, d], false);
    }
}

/// Adds the gradient of each row of a dense layer's input.
#[inline(always)]
pub fn dense_input(layer: &impl Parameters, mut d_y: &[f32], d_x: &mut [f32]) {
    let Some(matrix) = Groups::of(layer) else { return };
    for d_x in d_x.chunks_mut(matrix.columns().max(1)) {
        matrix.add_transposed(d_x, d_y.split_off(..matrix.outputs).unwrap_or_default());
    }
}

/// Adds the gradient of a dense layer's weights, for each row of `x`. It may change `d_y`.
#[inline(always)]
pub fn dense_weights<L: Parameters>(layer: &L, gradient: &mut L, mut x: &[f32], d_y: &mut [f32]) {
    let (Some(matrix), mut sums) = (Groups::of(layer), sums_of(gradient)) else { return };
    for d in d_y.chunks_mut(2 * matrix.outputs.max(1)) {
        let mut next = || x.split_off(..matrix.columns()).unwrap_or_default();
        match d.split_at_checked(matrix.outputs) {
            Some((first, second @ [_, ..])) => {
                matrix.add_two(&mut sums, [next(), next()], [first, second], true);
            }
            _ => matrix.add_one(&mut sums, next(), d),
        }
    }
}

/// A product of `X` inputs and `D` outputs, whose weights' gradient waits for the next product's.
///
/// To add one at a time would be bound by loading and storing the sums.
pub struct Held<const X: usize, const D: usize> {
    x: [f32; X],
    d: [f32; D],
    is_held: bool,
}

impl<const X: usize, const D: usize> Held<X, D> {
    /// With no product.
    #[allow(clippy::new_without_default, reason = "it would pass through the stack")]
    pub const fn new() -> Self {
        const { assert!(X > 0 && D > 0) };
        Self { x: [0.0; X], d: [0.0; D], is_held: false }
    }

    /// [`dense_weights`], but for a last row that has no partner yet.
    #[inline(always)]
    pub fn dense<L: Parameters>(&mut self, layer: &L, gradient: &mut L, x: &[f32], d_y: &[f32]) {
        let Some(matrix) = Groups::of(layer) else { return };
        let mut pairs = self.pairs(gradient);
        for (x, d) in x.as_chunks::<X>().0.iter().zip(d_y.as_chunks::<D>().0) {
            pairs.add(&matrix, x, d);
        }
    }

    /// Adds the product that is still held, if any is.
    #[inline(always)]
    pub fn finish<L: Parameters>(&mut self, layer: &L, gradient: &mut L) {
        if let (Some(matrix), true) = (Groups::of(layer), core::mem::take(&mut self.is_held)) {
            matrix.add_one(&mut sums_of(gradient), &self.x, &mut self.d);
        }
    }

    #[inline(always)]
    pub(super) fn pairs<'a>(&'a mut self, gradient: &'a mut impl Parameters) -> Pairs<'a> {
        Pairs {
            sums: sums_of(gradient),
            x: &mut self.x,
            d: &mut self.d,
            is_held: &mut self.is_held,
        }
    }
}

/// A [`Held`] of any size, with the gradient that it adds to.
pub(super) struct Pairs<'a> {
    sums: Sums<'a>,
    x: &'a mut [f32],
    d: &'a mut [f32],
    is_held: &'a mut bool,
}

impl Pairs<'_> {
    #[inline(always)]
    fn add(&mut self, groups: &Groups<'_>, x: &[f32], d: &[f32]) {
        if !*self.is_held {
            assign_slice(self.x, x);
        }
        self.add_written(groups, x, d);
    }

    /// Where the next product's inputs go: here if they will be held, or else in `spare`.
    #[inline(always)]
    pub(super) fn room<'r>(&'r mut self, spare: &'r mut [f32]) -> &'r mut [f32] {
        if *self.is_held { spare } else { self.x }
    }

    /// Takes the product whose inputs were written to [`room`](Self::room).
    #[inline(always)]
    pub(super) fn add_written(&mut self, groups: &Groups<'_>, spare: &[f32], d: &[f32]) {
        if *self.is_held {
            groups.add_two(&mut self.sums, [self.x, spare], [self.d, d], true);
        } else {
            assign_slice(self.d, d);
        }
        *self.is_held = !*self.is_held;
    }
}

/// Undoes the summing of [`tie_phases`], so that more can be added to the gradient.
pub fn share_biases(gradient: &mut impl Parameters, phases: usize) {
    map(sums_of(gradient)[1], |sum| sum / phases as f32);
}

/// Keeps a transposed convolution one. It runs as a convolution with so many `phases` for each
/// output, which all have its bias, and so each takes the sum of their gradients. A tap that a phase
/// lacks is a negative zero in the `factory` weights, and takes none.
pub fn tie_phases<L: Parameters>(gradient: &mut L, factory: &L, phases: usize) {
    for (gradient, factory) in gradient.weights_mut().zip(factory.weights()) {
        let WeightsMut { values: [weights, bias], .. } = gradient;
        for (sum, weight) in weights.iter_mut().zip(factory.values[0]) {
            *sum = if weight.to_bits() == (-0.0_f32).to_bits() { 0.0 } else { *sum };
        }
        for sums in bias.chunks_mut(phases.max(1)) {
            let total = sums.iter().sum();
            map(sums, |_| total);
        }
    }
}
