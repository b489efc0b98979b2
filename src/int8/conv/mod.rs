//! Convolutions and pooling on integers.

mod depthwise;
mod full;
mod pack;
mod pool;
mod quantize;
pub(crate) mod unpack;

pub use depthwise::{Depthwise, DepthwiseView};
pub use full::{Conv, ConvView};
pub use pack::{InputBits, Integers};
pub use pool::Pool;
