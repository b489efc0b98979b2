//! The integer convolution that filters each channel alone.
//!
//! Its weights are `[row][tap][channel]` on every back end. Its taps are listed in a table, so a
//! kernel need not know of rows, rings, dilation or padding. The table goes down each column of the
//! kernel in turn, and leaves out rows of padding. So at an edge of a row, the taps that lie on the
//! input are one stretch of it.

use core::{mem::MaybeUninit, slice};

use super::stage::{Sweep, steps};
use super::{Int8Conv, Layer, Scale};
use crate::arch::{int8::KERNELS, keep_rolled};

/// The first channel's weight, and its input for the row's first output, which may lie in the padding.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tap {
    pub x: *const i16,
    pub weights: *const i8,
}

/// Neighbouring positions whose windows have the same taps. Only the taps may be none.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Channels {
    pub taps: *const Tap,
    pub count: usize,
    /// One for each channel.
    pub scales: *const Scale,
    pub out: *mut i16,
    pub channels: usize,
    pub positions: usize,
    /// The bytes from a tap's `x` to the first position's input.
    pub x_offset: usize,
    /// The bytes from one position's inputs to the next's.
    pub x_step: usize,
    /// The least and the greatest output.
    pub bounds: [i16; 2],
}

impl Channels {
    /// The bytes from a tap's `x` to the input for one of the positions.
    #[inline(always)]
    pub fn offset(&self, position: usize) -> usize {
        self.x_offset.wrapping_add(position.wrapping_mul(self.x_step))
    }

    /// Writes the outputs from channel `first` on.
    ///
    /// # Safety
    ///
    /// As for [`Int8Conv::depthwise`].
    #[inline(never)]
    pub unsafe fn one_by_one(&self, k: impl Int8Conv, first: usize) {
        // SAFETY: each tap, position and channel is among those that the caller promises.
        unsafe {
            let taps = slice::from_raw_parts(self.taps, self.count);
            for position in 0..self.positions {
                let out = self.out.add(position * self.channels);
                for channel in first..self.channels {
                    let mut sum = 0_i32;
                    for tap in taps {
                        let x = *tap.x.wrapping_byte_add(self.offset(position)).add(channel);
                        sum = sum.wrapping_add(i32::from(x) * i32::from(*tap.weights.add(channel)));
                        keep_rolled();
                    }
                    out.add(channel).write(k.output(sum, *self.scales.add(channel), self.bounds));
                }
            }
        }
    }
}

/// A depthwise layer.
#[derive(Clone, Copy)]
pub struct ChannelFilters<'a> {
    pub layer: Layer<'a>,
    pub kernel: [usize; 2],
}

impl ChannelFilters<'_> {
    /// Writes the output row for `rows`, of which any that is too short counts as padding. It does
    /// nothing unless the layer and `table` have every tap, and `output` the sweep's positions.
    #[inline(always)]
    pub fn convolve<'r>(
        &self,
        rows: impl Iterator<Item = &'r [i16]>,
        sweep: &Sweep,
        output: &mut [i16],
        table: &mut [MaybeUninit<Tap>],
    ) -> Option<()> {
        let Self { layer, kernel: [height, width] } = *self;
        let (channels, [before, end]) = (layer.channels(), sweep.inputs);
        let fits = (1..=layer.columns().min(table.len())).contains(&height.checked_mul(width)?)
            && sweep.outputs.checked_mul(channels)? == output.len();
        fits.then_some(())?;
        let len = end.checked_sub(before)?.checked_mul(channels)?;
        let reach = (width - 1).checked_mul(sweep.dilation.get())?;
        let last = sweep.outputs.checked_sub(1)?.checked_mul(sweep.stride.get())?;

        let taps = table.as_mut_ptr().cast::<Tap>();
        let (mut next, mut weights) = (taps, layer.weights());
        for row in rows.take(height) {
            if row.len() >= len {
                let x = row.as_ptr().wrapping_sub(before.wrapping_mul(channels));
                // SAFETY: the table has room for every row.
                unsafe { next.write(Tap { x, weights }) };
                next = next.wrapping_add(1);
            }
            weights = weights.wrapping_add(width * channels);
            keep_rolled();
        }
        let present = (next.addr() - taps.addr()) / size_of::<Tap>();
        let tap_step = sweep.dilation.get().wrapping_mul(channels);
        for earlier in 0..present * (width - 1) {
            // SAFETY: the table has room for every tap, and the earlier one has been written.
            unsafe {
                let Tap { x, weights } = *taps.add(earlier);
                next.add(earlier)
                    .write(Tap { x: x.wrapping_add(tap_step), weights: weights.add(channels) });
            }
            keep_rolled();
        }

        let mut work = Channels {
            taps,
            count: present * width,
            scales: layer.scales(),
            out: output.as_mut_ptr(),
            channels,
            positions: sweep.outputs,
            x_offset: 0,
            x_step: sweep.stride.get().wrapping_mul(2 * channels),
            bounds: layer.header().kernel_bounds(),
        };
        // SAFETY: each tap has its weights, and a row that has a tap holds every input. Without
        // edges, every tap of every window lies on those.
        unsafe {
            if before == 0 && last.saturating_add(reach) < end {
                KERNELS.depthwise(&work);
            } else {
                with_edges(&mut work, sweep, [present, width]);
            }
        }
        layer.shift(output);
        Some(())
    }
}

/// Computes each window at an edge alone, with the taps that lie on the input, and all those between
/// the edges together.
///
/// # Safety
///
/// `work` is the whole row, with `width` taps in each of so many `rows`, and is valid for those taps
/// that `sweep` puts on the input. No place in the sweep overflows.
#[inline(never)]
unsafe fn with_edges(work: &mut Channels, sweep: &Sweep, [rows, width]: [usize; 2]) {
    let (table, mut left, mut start) = (work.taps, sweep.outputs, 0);
    while left > 0 {
        let (first, end) = sweep.on_input(start, sweep.dilation, width);
        work.positions = match end - first == width {
            true => {
                let reach = (width - 1) * sweep.dilation.get();
                steps(sweep.inputs[1] - reach - start, sweep.stride).min(left)
            }
            false => 1,
        };
        (work.taps, work.count) = (table.wrapping_add(first * rows), (end - first) * rows);
        // SAFETY: the caller's promise.
        unsafe { KERNELS.depthwise(work) };
        work.out = work.out.wrapping_add(work.positions * work.channels);
        work.x_offset = work.x_offset.wrapping_add(work.positions.wrapping_mul(work.x_step));
        start = start.wrapping_add(work.positions.wrapping_mul(sweep.stride.get()));
        left -= work.positions;
    }
}
