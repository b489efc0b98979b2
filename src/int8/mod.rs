//! Cells, dense layers and convolutions with 8-bit weights, which run on integers alone.
//!
//! A `const fn` quantises an `f32` layer, given the [`Range`] of each of its inputs. What passes
//! between layers is `i16`s, so a range can be generous. Every target gives the same bits.
//!
//! ```
//! use elman::{Cell, Dense, Gru, int8::{self, Range}};
//!
//! # const W: [[[f32; 3]; 8]; 3] = [[[0.5; 3]; 8]; 3];
//! # const R: [[[f32; 8]; 8]; 3] = [[[0.1; 8]; 8]; 3];
//! # const HEAD_W: [[f32; 8]; 2] = [[-1.0; 8], [1.0; 8]];
//! const INPUT: [Range; 3] = [Range::symmetric(4.0).unwrap(); 3];
//!
//! // The compiler quantises these. No f32 weight reaches flash.
//! static GRU: int8::Gru<3, 8> = int8::Gru::quantize(&Gru::from_pytorch(&W, &R, None), &INPUT);
//! static HEAD: int8::Dense<8, 2> =
//!     int8::Dense::quantize(&Dense::new(&HEAD_W, None), &[GRU.output_range(); 8]);
//!
//! let mut state = GRU.initial_state();
//! GRU.step(&int8::quantize(&[0.1, 0.9, 0.3], &INPUT), &mut state);
//! let logits = HEAD.forward(state.hidden());
//! assert_eq!(int8::argmax(&logits), Some(1));
//!
//! let logits = int8::dequantize(&logits, HEAD.output_range());
//! assert!((logits[1] - 1.568).abs() < 0.01);
//! ```
//!
//! For more than a few thousand weights, the `static` needs `#[allow(long_running_const_eval)]`.
//! `docs/int8-layers.md` gives the number formats, and how to choose a range.

mod activation;
pub(crate) mod conv;
mod dense;
mod options;
mod range;
mod rows;
mod sized;
mod state;
mod step;
mod storage;
mod view;

pub use crate::backend::int8_backend as backend;
pub use activation::{argmax, relu, sigmoid, tanh};
pub use conv::{Conv, ConvView, Depthwise, DepthwiseView, InputBits, Integers, Pool};
pub use dense::{Dense, DenseView};
pub use options::Options;
pub use range::{Range, dequantize, quantize};
pub use sized::{Gru, Lstm, Recurrent, Rnn};
pub use state::{LstmState, State};
pub use view::{GruView, LstmView, RecurrentView, RnnView};

/// The most inputs or hidden units that a layer may have. A sized layer with more does not compile,
/// and a view gives [`Error::TooWide`](crate::Error::TooWide).
///
/// ```compile_fail,E0080
/// use elman::int8::{self, Range};
///
/// const N: usize = int8::MAX_COLUMNS + 1;
/// static WIDE: int8::Dense<N, 1> = int8::Dense::quantize(&elman::Dense::zeroed(), &[Range::UNIT; N]);
/// ```
pub const MAX_COLUMNS: usize = 4096;
