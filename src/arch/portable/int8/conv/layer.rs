//! How an integer convolution lies in memory.
//!
//! A sized layer and a view's buffer hold the same bytes: a [`Header`], a [`Scale`] for each output
//! channel, the weights, a shift for each output channel, and [`SLACK`]. The kernels stay within
//! those bytes whatever their values.

use core::slice;

use crate::arch::image::in_images;
use crate::arch::int8::{as_bytes, bytes_mut, narrow};
use crate::arch::keep_rolled;

/// The bytes at a layer's end, which let a kernel load a whole vector from any weight on.
pub const SLACK: usize = 16;

/// What all of a layer's channels share. Each flag is true unless it is zero.
#[derive(Clone, Copy)]
#[repr(C, align(4))]
pub struct Header {
    /// The least and the greatest output.
    pub bounds: [i16; 2],
    /// Whether inputs are rounded to their top eight bits.
    pub coarse: u8,
    /// The low bits that are dropped from each input, so that no sum can overflow.
    pub dropped: u8,
    /// Whether any channel has a shift.
    pub shifted: u8,
    pub unused: u8,
}

in_images!([] Header { bounds, coarse, dropped, shifted, unused });

impl Header {
    /// The bounds for a kernel, which leaves those of a shifted layer to [`Layer::shift`].
    #[inline(always)]
    pub const fn kernel_bounds(&self) -> [i16; 2] {
        if self.shifted == 0 { self.bounds } else { [i16::MIN, i16::MAX] }
    }
}

/// Makes a channel's sum into its output: `round(sum * multiplier / 2³²) + offset`. A back end's
/// [`Order`](crate::arch::order::Order) may give these words another form, or other places.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scale {
    pub multiplier: i32,
    pub offset: i32,
}

/// A layer of `G * O` output channels with `H * W * I` weights each.
#[repr(C)]
pub struct Stored<const I: usize, const O: usize, const H: usize, const W: usize, const G: usize> {
    header: Header,
    scales: [[[i32; 2]; O]; G],
    /// Only the array's size means anything, not its indices.
    weights: [[[[[i8; I]; W]; H]; O]; G],
    shifts: [[u8; O]; G],
    slack: [u8; SLACK],
}

in_images!(
    [const I: usize, const O: usize, const H: usize, const W: usize, const G: usize]
    Stored<I, O, H, W, G> { header, scales, weights, shifts, slack }
);

impl<const I: usize, const O: usize, const H: usize, const W: usize, const G: usize>
    Stored<I, O, H, W, G>
{
    pub const ZERO: Self = {
        assert!(I * O * H * W * G > 0, "a convolution's sizes must not be zero");
        Self {
            header: Header { bounds: [0; 2], coarse: 0, dropped: 0, shifted: 0, unused: 0 },
            scales: [[[0; 2]; O]; G],
            weights: [[[[[0; I]; W]; H]; O]; G],
            shifts: [[0; O]; G],
            slack: [0; SLACK],
        }
    };

    #[inline(always)]
    pub const fn layer(&self) -> Layer<'_> {
        let len = core::mem::offset_of!(Self, slack) + SLACK;
        // SAFETY: the fields are integers, and there is no padding between them.
        let bytes = unsafe { slice::from_raw_parts(core::ptr::from_ref(self).cast(), len) };
        Layer { bytes, channels: G * O, columns: H * W * I }
    }

    pub const fn parts(&mut self) -> Parts<'_> {
        let rows = self.weights.as_flattened_mut().as_flattened_mut();
        Parts {
            header: &mut self.header,
            scales: self.scales.as_flattened_mut().as_flattened_mut(),
            weights: rows.as_flattened_mut().as_flattened_mut(),
            shifts: self.shifts.as_flattened_mut(),
        }
    }
}

/// A layer to be written.
pub struct Parts<'a> {
    pub header: &'a mut Header,
    /// The words of the [`Scale`]s.
    pub scales: &'a mut [i32],
    pub weights: &'a mut [i8],
    /// How far each output is shifted left, for a scale that no multiplier reaches.
    pub shifts: &'a mut [u8],
}

impl<'a> Parts<'a> {
    /// The parts of the layer at the start of `words`, if they are enough.
    pub fn new(words: &'a mut [i32], channels: usize, columns: usize) -> Option<Self> {
        let header = bytes_mut(words).get_mut(..Layer::len(channels, columns)?)?.as_mut_ptr();
        // SAFETY: the parts follow each other within those bytes, the first two start on words, and
        // any bits are valid in each.
        unsafe {
            let scales = header.add(size_of::<Header>()).cast::<Scale>();
            let weights = scales.add(channels).cast::<i8>();
            Some(Self {
                header: &mut *header.cast(),
                scales: slice::from_raw_parts_mut(scales.cast(), 2 * channels),
                weights: slice::from_raw_parts_mut(weights, channels * columns),
                shifts: slice::from_raw_parts_mut(weights.add(channels * columns).cast(), channels),
            })
        }
    }
}

/// A layer of so many output `channels`, each with a weight for so many `columns`. Neither is zero.
#[derive(Clone, Copy)]
pub struct Layer<'a> {
    /// As many as [`Layer::len`] says, from the start of a word.
    bytes: &'a [i8],
    channels: usize,
    columns: usize,
}

impl<'a> Layer<'a> {
    /// The bytes of a layer, unless they are too many to count or a size is zero.
    pub const fn len(channels: usize, columns: usize) -> Option<usize> {
        let Some(each) = columns.checked_add(size_of::<Scale>() + 1) else { return None };
        match each.checked_mul(channels) {
            Some(all) if channels > 0 && columns > 0 => {
                all.checked_add(size_of::<Header>() + SLACK)
            }
            _ => None,
        }
    }

    /// The layer at the start of `words`, if they are enough.
    pub fn new(words: &'a [i32], channels: usize, columns: usize) -> Option<Self> {
        let bytes = as_bytes(words).get(..Self::len(channels, columns)?)?;
        Some(Self { bytes, channels, columns })
    }

    #[inline(always)]
    pub const fn channels(&self) -> usize {
        self.channels
    }

    #[inline(always)]
    pub const fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub const fn header(&self) -> &'a Header {
        // SAFETY: the bytes start with one, on a word, and any bits are valid in it.
        unsafe { &*self.bytes.as_ptr().cast() }
    }

    #[inline(always)]
    pub(super) fn scales(&self) -> *const Scale {
        self.bytes.as_ptr().wrapping_add(size_of::<Header>()).cast()
    }

    #[inline(always)]
    pub(super) fn weights(&self) -> *const i8 {
        self.scales().wrapping_add(self.channels).cast()
    }

    /// Finishes whole positions of outputs that a kernel has written.
    #[inline(always)]
    pub(super) fn shift(&self, output: &mut [i16]) {
        #[cold]
        #[inline(never)]
        fn shift_each(shifts: &[i8], [least, most]: [i16; 2], output: &mut [i16]) {
            for (output, shift) in output.iter_mut().zip(shifts.iter().cycle()) {
                *output = narrow(i32::from(*output) << (shift & 15)).max(least).min(most);
                keep_rolled();
            }
        }
        if self.header().shifted != 0 {
            let shifts = self.weights().wrapping_add(self.channels * self.columns);
            // SAFETY: each channel has one after the weights.
            let shifts = unsafe { slice::from_raw_parts(shifts, self.channels) };
            shift_each(shifts, self.header().bounds, output);
        }
    }
}
