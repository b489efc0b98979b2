//! Runs and trains recurrent networks on microcontrollers, with the numbers that PyTorch and ONNX
//! Runtime give. It never allocates and cannot panic: sizes are const generics or are checked, and
//! all memory is the caller's.
//!
//! ```
//! use elman::{Cell, Dense, Gru, loss::SoftmaxCrossEntropy};
//! # const W: [[[f32; 3]; 32]; 3] = [[[0.1; 3]; 32]; 3];
//! # const R: [[[f32; 32]; 32]; 3] = [[[0.01; 32]; 32]; 3];
//! # const BIASES: [[[f32; 32]; 3]; 2] = [[[0.0; 32]; 3]; 2];
//! # const HEAD_W: [[f32; 32]; 7] = [[0.1; 32]; 7];
//! # const HEAD_B: [f32; 7] = [0.0; 7];
//! # let (window, label) = ([[0.0, 0.0, 1.0]; 50], 2);
//!
//! // Packed at compile time, kept in flash. A wrong shape does not compile.
//! static GRU: Gru<3, 32> = Gru::from_pytorch(&W, &R, Some(&BIASES));
//! static HEAD: Dense<32, 7> = Dense::new(&HEAD_W, Some(&HEAD_B));
//!
//! let mut state = GRU.initial_state();
//! for sample in &window {
//!     GRU.step(sample, &mut state);
//! }
//! let logits = HEAD.forward(state.hidden());
//! let loss = SoftmaxCrossEntropy::new().one(&logits, label)?;
//! # assert!((loss - 7_f32.ln()).abs() < 1e-6);
//! # Ok::<(), elman::Error>(())
//! ```
//!
//! Most programs never type a weight: `elman import`, from the crate `elman-import`, writes such a
//! model from an ONNX file.
//!
//! | To | Use |
//! | --- | --- |
//! | run a layer | [`Rnn`], [`Gru`] and [`Lstm`], which are each a [`Cell`], and [`Dense`] |
//! | convolve or pool, along time or across it | [`conv`] |
//! | turn sound into features, and back | [`audio`] |
//! | classify fixed windows of a stream | [`Window`] |
//! | use weights that arrive after the build | [`Borrowed`] |
//! | choose sizes at run time | [`RnnView`], [`GruView`], [`LstmView`], [`DenseView`] |
//! | change a cell's equations | [`cell`] |
//! | run batches, in either direction | [`sequence`] |
//! | compute a softmax, a loss or its gradient | [`loss`] |
//! | save flash, or run without an FPU | [`int8`] |
//! | learn on the device | [`train`] |
//! | take new weights without new firmware | [`image`] |
//!
//! # Targets
//!
//! SIMD needs no setting on x86, AArch64 or a hard-float Cortex-M4, M7 or M33. For Helium, build
//! with `-Ctarget-cpu=cortex-m55` or its kin. On an M33, `-Ctarget-cpu=cortex-m33` gives the
//! [`int8`] layers its optional DSP instructions. With the soft-float ABI, name the core to get the
//! FPU's kernels. [`backend`] and [`int8::backend`] say what a program has.
//!
//! # Features
//!
//! - `defmt`: [`Error`], [`Operand`], [`Backend`], [`loss::Reduction`], [`int8::Range`],
//!   [`train::checkpoint::Loaded`] and [`image::Stored`] implement `defmt::Format`.

#![no_std]
#![deny(unsafe_code)]

#[cfg(test)]
extern crate std;

pub mod activation;
mod arch;
pub mod audio;
mod backend;
pub mod cell;
pub mod conv;
mod dense;
mod error;
mod flash;
#[cfg_attr(not(show_hidden), doc(hidden))]
pub mod generated;
pub mod image;
pub mod int8;
pub mod loss;
pub mod math;
mod matrix;
pub mod sequence;
mod tensor;
pub mod train;
mod window;

pub use backend::{Backend, backend};
pub use cell::{
    Cell,
    gru::{Gru, GruView},
    lstm::{Lstm, LstmView},
    rnn::{Rnn, RnnView},
    state::{LstmState, State},
};
pub use dense::{Dense, DenseView};
pub use error::{Error, Operand};
pub use matrix::{Borrowed, Packed, Storage};
pub use tensor::{Integer, Tensor};
pub use window::Window;
