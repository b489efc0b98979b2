//! The definition of the integer convolutions. Every other back end gives these bits.
//!
//! A layer is one block of bytes, a [`Layer`]. Its safe methods check their slices and describe the
//! work as pointers, which the unsafe methods of [`Int8Conv`] carry out.
//!
//! A convolution that mixes channels is a matrix times many vectors, each of which lies in one
//! piece. [`stage`] makes that so where the input does not. A depthwise one reads its input where it
//! lies, through a table of [taps](depthwise).

pub mod depthwise;
pub mod layer;
pub mod stage;

use core::slice;

use super::{dot, narrow};
use crate::arch::keep_rolled;
pub use depthwise::Channels;
pub use layer::{Layer, Scale};

/// A matrix times `positions` vectors, with each sum made into an output. No count is zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Product {
    /// In the back end's order. [`layer::SLACK`] bytes past the last may be read.
    pub weights: *const i8,
    /// One for each row.
    pub scales: *const Scale,
    pub x: *const i16,
    pub out: *mut i16,
    pub rows: usize,
    pub columns: usize,
    pub positions: usize,
    /// The bytes from one vector to the next.
    pub x_step: usize,
    /// The bytes from one position's outputs to the next's.
    pub out_step: usize,
    /// The least and the greatest output.
    pub bounds: [i16; 2],
}

/// The kernels of the integer convolutions.
pub trait Int8Conv: Copy {
    /// How many positions [`multiply`](Self::multiply) takes at once.
    const TILE: usize = 1;

    /// Whether 8-bit inputs are staged as bytes, for [`multiply_bytes`](Self::multiply_bytes).
    const BYTES: bool = false;

    /// The output for a sum.
    #[inline(always)]
    fn output(self, sum: i32, scale: Scale, [least, most]: [i16; 2]) -> i16 {
        narrow(scaled(sum, scale)).max(least).min(most)
    }

    /// Writes every output of `product`.
    ///
    /// # Safety
    ///
    /// All that `product` describes must be there to read, and its outputs to write.
    #[inline(always)]
    unsafe fn multiply(self, product: &Product) {
        // SAFETY: the caller's promise.
        unsafe { product.row_by_row(self, 0, dot) }
    }

    /// [`multiply`](Self::multiply), where `x` is only the high byte of each value.
    ///
    /// # Safety
    ///
    /// As there, and [`BYTES`](Self::BYTES) is true.
    #[inline(always)]
    unsafe fn multiply_bytes(self, _product: &Product) {}

    /// Writes every output of `channels`.
    ///
    /// # Safety
    ///
    /// All that `channels` describes must be there to read, and its outputs to write.
    #[inline(always)]
    unsafe fn depthwise(self, channels: &Channels) {
        // SAFETY: the caller's promise.
        unsafe { channels.one_by_one(self, 0) }
    }

    /// Copies `len` values.
    ///
    /// # Safety
    ///
    /// They must be there to read and to write, and apart.
    #[inline(always)]
    unsafe fn copy_run(self, from: *const i16, to: *mut i16, len: usize) {
        for i in 0..len {
            // SAFETY: the caller's promise.
            unsafe { to.add(i).write(*from.add(i)) };
            keep_rolled();
        }
    }

    /// Rounds `len` values to their top eight bits, and writes them as bytes if
    /// [`BYTES`](Self::BYTES) says so.
    ///
    /// # Safety
    ///
    /// As for [`copy_run`](Self::copy_run).
    #[inline(always)]
    unsafe fn coarsen_run(self, from: *const i16, to: *mut i16, len: usize) {
        for i in 0..len {
            // SAFETY: the caller's promise.
            unsafe { to.add(i).write(super::coarsened(*from.add(i))) };
            keep_rolled();
        }
    }

    /// Writes `len` bytes of zeros.
    ///
    /// # Safety
    ///
    /// They must be there to write.
    #[inline(always)]
    unsafe fn zero_run(self, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { to.write_bytes(0, len) }
    }
}

/// A sum, scaled and offset.
#[inline(always)]
pub fn scaled(sum: i32, Scale { multiplier, offset }: Scale) -> i32 {
    (((i64::from(sum) * i64::from(multiplier) + (1 << 31)) >> 32) as i32).wrapping_add(offset)
}

impl Int8Conv for crate::arch::portable::Portable {}

impl Product {
    /// Writes the outputs from row `first` on, whose weights lie row by row, for vectors of `X`.
    ///
    /// # Safety
    ///
    /// As for [`Int8Conv::multiply`].
    #[inline(never)]
    pub unsafe fn row_by_row<X>(
        &self,
        k: impl Int8Conv,
        first: usize,
        dot: impl Fn(&[i8], &[X]) -> i32,
    ) {
        let Self { weights, scales, rows, columns, bounds, .. } = *self;
        for position in 0..self.positions {
            // SAFETY: the position and each row are among those that the caller promises.
            unsafe {
                let x = self.x.byte_add(position * self.x_step).cast();
                let x = slice::from_raw_parts(x, columns);
                let out = self.out.byte_add(position * self.out_step);
                for row in first..rows {
                    let sum = dot(slice::from_raw_parts(weights.add(row * columns), columns), x);
                    out.add(row).write(k.output(sum, *scales.add(row), bounds));
                    keep_rolled();
                }
            }
        }
    }
}
