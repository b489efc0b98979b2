//! Convolutions and pooling, a row at a time or over whole images.
//!
//! Channels always come last: a *row* is `[position][channel]`, and an image is
//! `[row][position][channel]`. Each layer's `row` makes one output row from as many input rows as
//! its kernel is high. Those may lie anywhere, so a stream needs only a [`History`] of its last
//! frames, and computes only what is new:
//!
//! ```
//! use elman::conv::{Axis, Conv, History};
//!
//! // One channel in and one out, with three taps along time: the oldest frame's weight is first.
//! static SLOPE: Conv<1, 1, 3, 1> = Conv::new(&[[[[[-0.5]], [[0.0]], [[0.5]]]]], None);
//!
//! let mut past = History::<1, 3>::new();
//! let mut slope = [0.0];
//! for sample in [1.0, 4.0, 9.0] {
//!     past.push(&[sample]);
//!     SLOPE.row(past.rows(1), Axis::new(), &mut slope)?;
//! }
//! assert_eq!(slope, [4.0]);
//! # Ok::<(), elman::Error>(())
//! ```
//!
//! Padding is never stored or multiplied. An [`Axis`] gives the padding along a row, and an empty
//! slice stands for a whole row of it.
//!
//! | To | Use | With sizes known at run time |
//! | --- | --- | --- |
//! | mix channels, or groups of them | [`Conv`] | [`ConvView`] |
//! | filter each channel alone | [`Depthwise`] | [`DepthwiseView`] |
//! | take maxima or averages | [`Pool`] | the same |
//! | apply mel or ERB filters | [`Banded`] | the same |

mod axis;
mod banded;
mod cells;
mod depthwise;
mod full;
mod history;
pub(crate) mod pool;
pub(crate) mod slide;

pub use axis::Axis;
pub use banded::Banded;
pub use depthwise::{Depthwise, DepthwiseView};
pub use full::{Conv, ConvView, Shape};
pub use history::History;
pub use pool::Pool;
