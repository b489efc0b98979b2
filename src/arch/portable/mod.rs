//! The definition of every kernel, in plain Rust.

pub(crate) mod backward;
pub(crate) mod conv;
pub(crate) mod fft;
pub(crate) mod int8;
pub(crate) mod pointwise;
pub(crate) mod product;
pub(crate) mod softmax;
mod squash;

/// The back end that runs anywhere.
#[derive(Clone, Copy)]
#[cfg_attr(not(any(test, backend = "portable", simd)), allow(dead_code))]
pub(crate) struct Portable;

impl super::lanes::Scalar for Portable {}

impl super::Kernels for Portable {
    const BACKEND: crate::Backend = crate::Backend::Portable;
}
