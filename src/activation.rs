//! Activation functions, in place on slices.
//!
//! [`tanh`] and [`sigmoid`] are within 1e-6 of the true value for every input, and reach their
//! limits exactly. In every function NaN stays NaN.
//!
//! ```
//! let mut x = [-1e30, 0.0, 1e30];
//! elman::activation::sigmoid(&mut x);
//! assert_eq!(x, [0.0, 0.5, 1.0]);
//! ```

use crate::arch::{Pointwise, dispatch, keep_rolled, lanes::Vector};

/// The hyperbolic tangent.
pub fn tanh(values: &mut [f32]) {
    dispatch!(|k| k.tanh(values));
}

/// `1 / (1 + exp(-x))`.
pub fn sigmoid(values: &mut [f32]) {
    dispatch!(|k| k.sigmoid(values));
}

/// `max(x, 0)`.
pub fn relu(values: &mut [f32]) {
    dispatch!(|k| k.relu(values));
}

/// The activations that ONNX allows in a recurrent layer.
///
/// A value chosen at run time links all of them. The free functions link only their own.
///
/// ```
/// use elman::activation::Activation;
///
/// let mut x = [-2.0, 3.0];
/// Activation::LeakyRelu { alpha: 0.25 }.apply(&mut x);
/// assert_eq!(x, [-0.5, 3.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
// Images hold it by its place in this list, so a new one goes last.
#[repr(u32)]
pub enum Activation {
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// `tanh(x)`.
    Tanh,
    /// `max(x, 0)`.
    Relu,
    /// `x / (1 + |x|)`.
    Softsign,
    /// `ln(1 + exp(x))`.
    Softplus,
    /// `alpha * x + beta`.
    Affine {
        /// The slope.
        alpha: f32,
        /// The value at 0.
        beta: f32,
    },
    /// `alpha * tanh(beta * x)`.
    ScaledTanh {
        /// The scale of the result.
        alpha: f32,
        /// The scale of the argument.
        beta: f32,
    },
    /// `alpha * x + beta`, clamped to between 0 and 1.
    HardSigmoid {
        /// The slope: 0.2 by default in ONNX, and 1/6 in PyTorch and Keras 3.
        alpha: f32,
        /// The value at 0: 0.5 by default.
        beta: f32,
    },
    /// `alpha * x` below 0, else `x`.
    LeakyRelu {
        /// The slope below 0: 0.01 by default in ONNX.
        alpha: f32,
    },
    /// `alpha * (exp(x) - 1)` below 0, else `x`.
    Elu {
        /// The depth of the negative side: 1 by default in ONNX.
        alpha: f32,
    },
    /// `x` above `alpha`, else 0.
    ThresholdedRelu {
        /// The threshold.
        alpha: f32,
    },
}

impl Activation {
    /// Replaces each value with its activation.
    #[inline]
    pub fn apply(self, values: &mut [f32]) {
        match self {
            Self::Sigmoid => sigmoid(values),
            Self::Tanh => tanh(values),
            Self::Relu => relu(values),
            Self::Softsign => map(values, |x| {
                let x = x.at_least(f32::MIN).at_most(f32::MAX);
                x / (1.0 + x.abs())
            }),
            Self::Softplus => map(values, |x| x.at_least(0.0) + libm::log1pf(libm::expf(-x.abs()))),
            Self::Affine { alpha, beta } => map(values, |x| alpha * x + beta),
            Self::ScaledTanh { alpha, beta } => {
                map(values, |x| beta * x);
                tanh(values);
                map(values, |x| alpha * x);
            }
            Self::HardSigmoid { alpha, beta } => {
                map(values, |x| (alpha * x + beta).at_least(0.0).at_most(1.0));
            }
            Self::LeakyRelu { alpha } => map(values, |x| if x < 0.0 { alpha * x } else { x }),
            Self::Elu { alpha } => {
                map(values, |x| if x < 0.0 { alpha * libm::expm1f(x) } else { x })
            }
            Self::ThresholdedRelu { alpha } => map(values, |x| if x <= alpha { 0.0 } else { x }),
        }
    }

    /// [`apply`](Self::apply), within a step that has chosen its back end. Where `self` is a
    /// constant, only its kernel is left.
    #[inline(always)]
    pub(crate) fn apply_on(self, k: impl Pointwise, values: &mut [f32]) {
        match self {
            Self::Sigmoid => k.sigmoid(values),
            Self::Tanh => k.tanh(values),
            Self::Relu => k.relu(values),
            _ => self.apply(values),
        }
    }
}

/// Replaces each value with `f` of it.
#[inline(always)]
pub(crate) fn map(values: &mut [f32], f: impl Fn(f32) -> f32) {
    for x in values {
        *x = f(*x);
        keep_rolled();
    }
}
