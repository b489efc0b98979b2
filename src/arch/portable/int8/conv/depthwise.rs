//! The integer convolution that filters each channel alone.
//!
//! Its weights are `[row][tap][channel]` on every back end. The taps that lie on the input are
//! listed in a table, so a kernel need not know of rows, rings, dilation or padding.

use core::{marker::PhantomData, mem::MaybeUninit, slice};

use super::{Int8Conv, Layer, Scale};
use crate::arch::int8::KERNELS;
use crate::arch::{keep_rolled, portable::conv::Span};

/// The first channel's input at the first position, and its weight.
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
    /// The bytes from one position's inputs to the next's.
    pub x_step: usize,
    /// The least and the greatest output.
    pub bounds: [i16; 2],
}

impl Channels {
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
                        let x = *tap.x.byte_add(position * self.x_step).add(channel);
                        sum = sum.wrapping_add(i32::from(x) * i32::from(*tap.weights.add(channel)));
                        keep_rolled();
                    }
                    out.add(channel).write(k.output(sum, *self.scales.add(channel), self.bounds));
                }
            }
        }
    }
}

/// A depthwise layer, and room for its table of taps.
pub struct ChannelFilters<'a> {
    layer: Layer<'a>,
    table: *mut Tap,
    room: usize,
    borrow: PhantomData<&'a mut [Tap]>,
}

impl<'a> ChannelFilters<'a> {
    #[inline(always)]
    pub fn new<const H: usize, const W: usize>(
        layer: Layer<'a>,
        table: &'a mut MaybeUninit<[[Tap; W]; H]>,
    ) -> Self {
        Self { layer, table: table.as_mut_ptr().cast(), room: H * W, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn channels(&self) -> usize {
        self.layer.channels()
    }

    /// Writes the outputs of `span`. A row that is too short for it counts as padding. It does
    /// nothing unless the table holds every tap, and `output` has the span's positions.
    #[inline(always)]
    pub fn convolve<'r>(
        &self,
        rows: impl ExactSizeIterator<Item = &'r [i16]>,
        span: &Span,
        output: &mut [i16],
    ) -> Option<()> {
        let (layer, channels) = (&self.layer, self.layer.channels());
        let fits = rows.len().checked_mul(span.width)? <= layer.columns().min(self.room)
            && span.first_tap.checked_add(span.taps)? <= span.width
            && span.positions.checked_mul(channels)? == output.len();
        fits.then_some(())?;
        let last = span.positions.checked_sub(1)?.saturating_mul(span.step);
        let reach = span.taps.saturating_sub(1).saturating_mul(span.tap_step);
        let needed =
            span.offset.saturating_add(last).saturating_add(reach).saturating_add(channels);

        let mut weights = layer.weights().wrapping_add(span.first_tap * channels);
        let mut count = 0;
        let height = rows.len();
        for row in rows.take(height) {
            if row.len() >= needed {
                for tap in 0..span.taps {
                    let x = row.as_ptr().wrapping_add(span.offset + tap * span.tap_step);
                    let weights = weights.wrapping_add(tap * channels);
                    // SAFETY: the table has room for every tap of every row.
                    unsafe { self.table.add(count).write(Tap { x, weights }) };
                    count += 1;
                }
            }
            weights = weights.wrapping_add(span.width * channels);
            keep_rolled();
        }
        // SAFETY: each tap has its weights, and its row reaches the last position's last channel.
        unsafe {
            KERNELS.depthwise(&Channels {
                taps: self.table,
                count,
                scales: layer.scales(),
                out: output.as_mut_ptr(),
                channels,
                positions: span.positions,
                x_step: span.step.wrapping_mul(2),
                bounds: layer.kernel_bounds(),
            });
        }
        layer.shift(output);
        Some(())
    }
}
