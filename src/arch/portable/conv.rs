//! Convolutions, pools, and the arithmetic between them.
//!
//! A convolution and a dense layer over rows are the same product: one matrix times many vectors.
//! Each vector is made of *runs*, stretches of an input row that meet neighbouring columns of the
//! matrix. A kernel of 2 by 3 on 4 channels has 24 columns, and two runs of 12:
//!
//! ```text
//! columns     0 ......... 11   12 ........ 23
//! output 0    row 0[0..12]     row 1[0..12]
//! output 1    row 0[4..16]     row 1[4..16]     every run has moved on by one step
//! ```
//!
//! With a dilation or groups, each tap is a run of its own. Padding is a run left out or cut short.
//!
//! The safe functions here check their slices, and describe the work as a [`Pass`] of pointers,
//! which the unsafe methods of [`Convolve`] carry out.

mod bands;
mod copy;
mod depthwise;
mod dots;
pub(in crate::arch) mod elementwise;
mod filters;
pub(in crate::arch) mod gru;
#[cfg(any(backend = "cortex_m4", backend = "helium"))]
pub(in crate::arch) mod halves;
pub(in crate::arch) mod lanes;
pub(in crate::arch) mod pass;

pub(crate) use bands::Bands;
pub use copy::Element;
pub(crate) use copy::copy;
pub(crate) use depthwise::{ChannelFilters, Window};
pub(crate) use elementwise::{Binary, combine};
pub(crate) use filters::{Filters, matmul};
pub(crate) use gru::SmallGru;
pub(crate) use pass::Span;

use self::pass::Pass;
use super::Portable;
use crate::arch::{keep_rolled, lanes::Lanes, matrix::PANEL};

pub(crate) trait Convolve: Lanes {
    /// The channels that [`window`](Self::window) takes at once, or 0 if it gains nothing here.
    const WINDOW: usize = 0;

    /// Whether this back end has [`gru_units`](Self::gru_units).
    const SMALL_GRU: bool = false;

    /// Computes a block of 8 to 16 rows that is stored column by column. It may change the block.
    ///
    /// # Safety
    ///
    /// All that `pass` describes must be there to read, and its outputs to write.
    #[inline(always)]
    unsafe fn panel(self, pass: &mut Pass) {
        // SAFETY: the caller's promise.
        unsafe {
            // Unrolled, unless each operation is a call anyway.
            if pass.block.rows == PANEL && !cfg!(baseline) {
                lanes::tiles::<_, PANEL, 1, 1>(self, pass);
            } else {
                lanes::plain(pass);
            }
        }
    }

    /// Computes a block of one full panel or more.
    ///
    /// # Safety
    ///
    /// As for [`panel`](Self::panel).
    #[inline(always)]
    unsafe fn panels(self, pass: &mut Pass) {
        let whole = pass.block;
        for panel in 0..whole.rows / PANEL {
            pass.block = whole.panel(panel * PANEL, PANEL, pass.columns);
            // SAFETY: the caller's promise.
            unsafe { filters::panel(pass) }
        }
    }

    /// Computes a block of channels, each with its own weights.
    ///
    /// # Safety
    ///
    /// As for [`panel`](Self::panel).
    #[inline(always)]
    unsafe fn channels(self, pass: &mut Pass) {
        // SAFETY: the caller's promise.
        unsafe {
            if !cfg!(baseline) {
                lanes::channels::<_, 8>(self, pass);
            }
            lanes::channels::<_, 1>(self, pass);
        }
    }

    /// Slides a depthwise kernel of 3 by 3 along a whole row, for [`WINDOW`](Self::WINDOW)
    /// channels.
    ///
    /// # Safety
    ///
    /// All that `window` describes must be there to read, and its outputs to write.
    unsafe fn window(self, _window: &Window) {}

    /// Writes four units of a standard GRU's next state.
    ///
    /// # Safety
    ///
    /// All that `units` describes must be there to read, and its outputs to write.
    unsafe fn gru_units(self, _units: gru::Units) {}

    /// Adds to `sums` the dot product of `shared` with each of `others`.
    ///
    /// # Safety
    ///
    /// Each must have `len` floats.
    #[inline(always)]
    unsafe fn add_dots(
        self,
        sums: &mut [f32; 4],
        shared: *const f32,
        others: [*const f32; 4],
        len: usize,
    ) {
        // SAFETY: the caller's promise.
        let [a, b, c, d] = unsafe { lanes::dots(self, shared, others, len) };
        *sums = [sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d];
    }

    /// Writes each band's sum.
    ///
    /// # Safety
    ///
    /// There must be a band or more, and for each its weights, its inputs and an output.
    #[inline(always)]
    unsafe fn bands(self, bands: &[[u16; 2]], weights: *const f32, x: *const f32, out: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { bands::sums(self, bands, weights, x, out) }
    }

    /// Copies along two axes, each `[length, stride in from, stride in to]`.
    ///
    /// # Safety
    ///
    /// The lengths must not be zero, and every place that the axes reach must exist.
    #[inline(always)]
    unsafe fn plane(self, from: *const f32, to: *mut f32, axes: &[[usize; 3]; 2]) {
        // SAFETY: the caller's promise.
        unsafe { copy::plane(self, from, to, axes) }
    }

    /// Copies four neighbouring values at each place along one axis.
    ///
    /// # Safety
    ///
    /// As for [`plane`](Self::plane).
    #[inline(always)]
    unsafe fn strip(self, from: *const f32, to: *mut f32, [len, from_step, to_step]: [usize; 3]) {
        for i in 0..len {
            // SAFETY: the caller's promise.
            unsafe { *to.add(i * to_step).cast::<[f32; 4]>() = *from.add(i * from_step).cast() };
            keep_rolled();
        }
    }

    /// Copies along one axis.
    ///
    /// # Safety
    ///
    /// As for [`plane`](Self::plane).
    #[inline(always)]
    unsafe fn line(self, from: *const f32, to: *mut f32, [len, from_step, to_step]: [usize; 3]) {
        for i in 0..len {
            // SAFETY: the caller's promise.
            unsafe { *to.add(i * to_step) = *from.add(i * from_step) };
            keep_rolled();
        }
    }

    /// Combines each value of `out` with its match in `from`.
    #[inline(always)]
    fn pairs(self, op: Binary, out: &mut [f32], from: &[f32]) {
        elementwise::pairs(op, out, from);
    }

    /// Combines each value with `by`.
    #[inline(always)]
    fn scalar(self, op: Binary, out: &mut [f32], by: f32) {
        elementwise::scalar(op, out, by);
    }

    /// Subtracts `mean` from each value, and gives the sum of the squares of what is left.
    #[inline(always)]
    fn center(self, values: &mut [f32], mean: f32) -> f32 {
        self.scalar(Binary::Add, values, -mean);
        elementwise::sum::<_, true>(self, values)
    }

    /// The sum of the values.
    #[inline(always)]
    fn total(self, values: &[f32]) -> f32 {
        elementwise::sum::<_, false>(self, values)
    }
}

impl Convolve for Portable {}
