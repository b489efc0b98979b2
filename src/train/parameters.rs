//! How optimizers and checkpoints reach the weights of a model.

use core::fmt;

use super::random::Random;
use crate::{
    arch::{Backward, Place, dispatch, sqrt},
    matrix::place,
    tensor::copy,
};

/// Layers that learn: a packed cell, dense layer or convolution, a pair, or your own struct of them.
///
/// Both methods must list the same layers in the same order. A layer that is left out is frozen. So
/// are an LSTM's peephole weights, which it only borrows.
///
/// ```
/// use elman::train::{Parameters, Weights, WeightsMut};
/// use elman::{Dense, Gru};
///
/// struct Model {
///     gru: Gru<3, 32>,
///     head: Dense<32, 7>,
/// }
///
/// impl Parameters for Model {
///     fn weights(&self) -> impl Iterator<Item = Weights<'_>> {
///         self.gru.weights().chain(self.head.weights())
///     }
///
///     fn weights_mut(&mut self) -> impl Iterator<Item = WeightsMut<'_>> {
///         self.gru.weights_mut().chain(self.head.weights_mut())
///     }
/// }
///
/// let mut model = Model { gru: Gru::zeroed(), head: Dense::zeroed() };
/// model.randomize(42);
/// assert!(model.norm() > 0.0);
/// ```
pub trait Parameters {
    /// Tells models of the same shapes apart: a checkpoint loads only into a model with the `ID`
    /// that saved it. Change it when a frozen layer changes, or what the labels mean.
    const ID: u32 = 0;

    /// An [`ID`](Self::ID) that this same model had in earlier firmware. Its checkpoints still
    /// load, and the next save carries `ID`.
    const FORMER_ID: Option<u32> = None;

    /// The weights of each layer in turn.
    fn weights(&self) -> impl Iterator<Item = Weights<'_>>;

    /// The same, to be changed.
    fn weights_mut(&mut self) -> impl Iterator<Item = WeightsMut<'_>>;

    /// Takes the weights of `other`, in place. With the `static` that the firmware shipped with,
    /// this is a factory reset.
    fn copy_from(&mut self, other: &Self) {
        for (to, from) in self.weights_mut().zip(other.weights()) {
            *to.unbiased = from.unbiased;
            for (to, from) in to.values.into_iter().zip(from.values) {
                copy(to, from);
            }
        }
    }

    /// Sets every weight and bias to zero.
    fn set_zero(&mut self) {
        for WeightsMut { values: [weights, bias], .. } in self.weights_mut() {
            dispatch!(|k| {
                k.zero(weights);
                k.zero(bias);
            });
        }
    }

    /// Draws every weight and bias as PyTorch does: uniformly within `±1 / sqrt(n)`, for a cell of
    /// `n` hidden units, or another layer in which each output has `n` weights. A seed gives the same
    /// on every target.
    fn randomize(&mut self, seed: u64) {
        let mut random = Random(seed);
        for WeightsMut { shape, values: [weights, bias], unbiased, .. } in self.weights_mut() {
            let is_cell = matches!(shape.role, Role::Input | Role::Recurrent);
            let n = if is_cell { shape.units } else { shape.columns };
            let bound = 1.0 / sqrt(n.max(1) as f32);
            for at in shape.onnx_order() {
                if let Some(weight) = weights.get_mut(at) {
                    *weight = bound * random.signed();
                }
            }
            if !*unbiased {
                bias.fill_with(|| bound * random.signed());
            }
        }
    }

    /// The L2 norm of all the weights and biases together.
    fn norm(&self) -> f32 {
        let mut squares = 0.0;
        for Weights { values: [weights, bias], .. } in self.weights() {
            squares += sum_of_squares(weights) + sum_of_squares(bias);
        }
        sqrt(squares)
    }
}

#[inline(never)]
fn sum_of_squares(values: &[f32]) -> f32 {
    dispatch!(|k| k.sum_of_squares(values))
}

/// One matrix of a layer, with its bias. Only elman looks inside.
///
/// ```
/// use elman::{Gru, train::Parameters};
///
/// // W and R.
/// assert_eq!(Gru::<3, 8>::zeroed().weights().count(), 2);
/// ```
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    pub(super) shape: &'static Shape,
    /// The weights as they are packed, and the bias.
    pub(super) values: [&'a [f32]; 2],
    /// If so, the bias is zeros and must stay so.
    pub(super) unbiased: bool,
}

/// [`Weights`] that may be changed.
///
/// ```
/// use elman::{Dense, train::Parameters};
///
/// assert_eq!(Dense::<3, 8>::zeroed().weights_mut().count(), 1);
/// ```
pub struct WeightsMut<'a> {
    pub(super) shape: &'static Shape,
    pub(super) values: [&'a mut [f32]; 2],
    pub(super) unbiased: &'a mut bool,
    pub(super) keeps_bias: bool,
}

impl WeightsMut<'_> {
    /// Marks a layer that has a bias now, but had none in earlier firmware.
    ///
    /// A checkpoint says which layers have a bias, so an old one would switch this one off for
    /// good. With the mark it loads as a bias of zeros, which learns. Use it in
    /// [`Parameters::weights_mut`], as `self.head.weights_mut().map(WeightsMut::keep_bias)`.
    #[must_use]
    pub fn keep_bias(self) -> Self {
        Self { keeps_bias: true, ..self }
    }
}

impl fmt::Debug for Weights<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Weights").field(self.shape).finish()
    }
}

impl fmt::Debug for WeightsMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WeightsMut").field(self.shape).finish()
    }
}

/// Which of a layer's matrices this is. The numbers are part of the checkpoint format.
#[derive(Clone, Copy, Debug)]
pub(super) enum Role {
    Dense = 0,
    Input = 1,
    Recurrent = 2,
    /// Its gates are its groups.
    Conv = 3,
    /// Its units are its channels, and its columns the taps.
    Depthwise = 4,
}

/// `gates` matrices of `units` rows, one above the other.
#[derive(Debug)]
pub(super) struct Shape {
    pub(super) role: Role,
    pub(super) gates: usize,
    pub(super) units: usize,
    pub(super) columns: usize,
}

impl Shape {
    /// Where each weight is packed, row by row in ONNX order.
    pub(super) fn onnx_order(&self) -> impl Iterator<Item = usize> {
        let shape @ [rows, columns] = [self.gates * self.units, self.columns];
        (0..rows).flat_map(move |row| {
            let row = match (self.role, self.gates) {
                (Role::Conv, _) => {
                    let within = row % self.units.max(1);
                    let place = Place::of(within, [self.units, columns], true);
                    Place { start: (row - within) * columns + place.start, ..place }
                }
                (Role::Depthwise, _) => Place { start: row, stride: rows },
                (_, 3) => place::<3>(row, shape, true),
                _ => place::<1>(row, shape, true),
            };
            (0..columns).map(move |column| row.start + column * row.stride)
        })
    }
}

const fn pair_id(a: u32, b: u32) -> u32 {
    a.rotate_left(1) ^ b
}

impl<A: Parameters, B: Parameters> Parameters for (A, B) {
    const ID: u32 = pair_id(A::ID, B::ID);
    const FORMER_ID: Option<u32> = match (A::FORMER_ID, B::FORMER_ID) {
        (Some(a), Some(b)) => Some(pair_id(a, b)),
        (Some(a), None) => Some(pair_id(a, B::ID)),
        (None, Some(b)) => Some(pair_id(A::ID, b)),
        (None, None) => None,
    };

    fn weights(&self) -> impl Iterator<Item = Weights<'_>> {
        self.0.weights().chain(self.1.weights())
    }

    fn weights_mut(&mut self) -> impl Iterator<Item = WeightsMut<'_>> {
        self.0.weights_mut().chain(self.1.weights_mut())
    }
}
