//! Learning on the device: backpropagation through time, optimizers and checkpoints.
//!
//! A model is your own struct of the layers that learn, which implements [`Parameters`]. Its
//! gradient is a second value of that struct. Frozen layers are left out of it, and stay in flash.
//!
//! ```
//! use elman::train::{Parameters, Positive, Sgd, Tape};
//! use elman::{Dense, Gru, loss::SoftmaxCrossEntropy};
//!
//! const SGD: Sgd = Sgd::new(Positive::new(0.5).unwrap());
//!
//! // In firmware these are statics. Each is all zeros, and so takes no flash.
//! let mut model = (Gru::<1, 8>::zeroed(), Dense::<8, 2>::zeroed());
//! let mut gradient = (Gru::zeroed(), Dense::zeroed());
//! let mut tape = Tape::<Gru<1, 8>, 3>::new();
//! model.randomize(1);
//!
//! let windows = [([[1.0], [0.0], [0.0]], 0), ([[-1.0], [0.0], [0.0]], 1)];
//! let mut loss = f32::NAN;
//! for (window, label) in windows.iter().cycle().take(200) {
//!     tape.reset();
//!     for sample in window {
//!         tape.step(&model.0, sample)?;
//!     }
//!     let (hidden, mut d_logits) = (tape.state().hidden(), [0.0; 2]);
//!     let logits = model.1.forward(hidden);
//!     loss = SoftmaxCrossEntropy::new().one_gradient(&logits, *label, &mut d_logits)?;
//!     let d_hidden = model.1.backward(hidden, &d_logits, &mut gradient.1);
//!     tape.backward(&model.0, &d_hidden, &mut gradient.0);
//!     SGD.update(&mut model, &mut gradient)?;
//! }
//! assert!(loss < 0.01);
//! # Ok::<(), elman::Error>(())
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | go back through a cell | [`Tape`] |
//! | go back through other layers | [`Dense::backward`](crate::Dense::backward), [`Activation::backward`](crate::activation::Activation::backward) |
//! | go back through an ONNX operator | [`Sequence::backward`](crate::sequence::Sequence::backward) |
//! | change the weights | [`Sgd`], [`Momentum`], [`Adam`] |
//! | keep labelled windows | [`Replay`] |
//! | return to factory weights, or start from nothing | [`Parameters::copy_from`], [`Parameters::randomize`] |
//! | keep the weights across a power cycle | [`checkpoint`] |

mod activation;
mod adam;
mod cells;
pub mod checkpoint;
mod dense;
#[cfg_attr(not(show_hidden), doc(hidden))]
pub mod graph;
mod layers;
mod operator;
mod parameters;
mod random;
mod replay;
mod setting;
mod sgd;
mod tape;
mod through_time;
mod update;

pub use adam::{Adam, Moments};
pub use operator::{Gradients, Upstream};
pub use parameters::{Parameters, Weights, WeightsMut};
pub use replay::Replay;
pub use setting::{Fraction, Positive};
pub use sgd::{Momentum, Sgd};
pub use tape::Tape;
