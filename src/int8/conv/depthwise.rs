//! The integer convolution that filters each channel alone.

use core::{fmt, mem::MaybeUninit};

use super::pack::{self, Integers, MAX_TAPS};
use crate::arch::image::in_images;
use crate::arch::int8::ORDER;
use crate::arch::order::Order;
use crate::arch::portable::int8::conv::depthwise::{ChannelFilters, Tap};
use crate::arch::portable::int8::conv::layer::Stored;
use crate::conv::Axis;
use crate::conv::slide::Extent;
use crate::image::layout::Core;
use crate::{Error, Operand};

/// A [depthwise convolution](crate::conv::Depthwise) with 8-bit weights, from `i16`s to `i16`s. Its
/// outputs are made as a [`Conv`](super::Conv)'s are.
///
/// ```
/// use elman::{conv::Axis, int8::Depthwise};
///
/// // The sum of two frames in the first channel, and their difference in the second.
/// static BOTH: Depthwise<2, 2, 1> =
///     Depthwise::from_integers(&[[[100, -100]], [[100, 100]]], &[0.01; 2], &[0; 2], [-500, 500]);
///
/// let mut output = [0; 2];
/// BOTH.row([&[100, 100], &[300, 300]], Axis::new(), &mut output)?;
/// assert_eq!(output, [400, 200]);
/// # Ok::<(), elman::Error>(())
/// ```
#[repr(C)]
pub struct Depthwise<const C: usize, const H: usize, const W: usize> {
    stored: Stored<1, 1, H, W, C>,
}

in_images!([const C: usize, const H: usize, const W: usize] Depthwise<C, H, W> { stored });

impl<const C: usize, const H: usize, const W: usize> Depthwise<C, H, W> {
    /// Copies `weights`, which are `[row][tap][channel]`. A size of zero does not compile, nor does
    /// a kernel of more than 511 taps.
    pub const fn from_integers(
        weights: &[[[i8; C]; W]; H],
        scales: &[f32; C],
        offsets: &[i32; C],
        bounds: [i16; 2],
    ) -> Self {
        const { assert!(H * W <= MAX_TAPS, "an int8 depthwise kernel has at most 511 taps") };
        let (weights, mut stored) = (weights.as_flattened().as_flattened(), Stored::ZERO);
        Integers { weights, scales, offsets, bounds }.write_depthwise(ORDER, &mut stored.parts());
        Self { stored }
    }

    /// As [`conv::Conv::row`](crate::conv::Conv::row).
    ///
    /// # Errors
    ///
    /// As there.
    #[cfg_attr(not(compact), inline(always))]
    pub fn row(&self, rows: [&[i16]; H], axis: Axis, output: &mut [i16]) -> Result<(), Error> {
        let mut table = [[MaybeUninit::uninit(); W]; H];
        row(&self.view().filters, &rows, axis, output, table.as_flattened_mut())
    }

    /// As [`conv::Conv::forward`](crate::conv::Conv::forward).
    ///
    /// # Errors
    ///
    /// As there.
    pub fn forward(
        &self,
        image: &[i16],
        width: usize,
        axes: [Axis; 2],
        output: &mut [i16],
    ) -> Result<(), Error> {
        let mut table = [[MaybeUninit::uninit(); W]; H];
        forward(&self.view().filters, (image, width), axes, output, table.as_flattened_mut())
    }

    #[inline(always)]
    fn view(&self) -> DepthwiseView<'_> {
        DepthwiseView { filters: ChannelFilters { layer: self.stored.layer(), kernel: [H, W] } }
    }
}

impl<const C: usize, const H: usize, const W: usize> fmt::Debug for Depthwise<C, H, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// An int8 [`Depthwise`] convolution whose sizes are known only at run time, in a buffer of the
/// caller's. It gives the same bits as the sized one, and takes 1,022 words of stack.
///
/// ```
/// use elman::conv::Axis;
/// use elman::int8::{DepthwiseView, Integers};
///
/// let mean = Integers { weights: &[64, 64], scales: &[1.0 / 128.0], offsets: &[0], bounds: [0, 99] };
/// let mut buffer = vec![0; DepthwiseView::buffer_len(1, [1, 2])?];
/// let smooth = DepthwiseView::from_integers(1, [1, 2], mean, &mut buffer)?;
///
/// let mut output = [0; 2];
/// smooth.row(&[&[10, 30, 70]], Axis::new(), &mut output)?;
/// assert_eq!(output, [20, 50]);
/// # Ok::<(), elman::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct DepthwiseView<'a> {
    filters: ChannelFilters<'a>,
}

impl<'a> DepthwiseView<'a> {
    /// The size of the buffer that a layer with a `kernel` of that height and width needs.
    ///
    /// # Errors
    ///
    /// If a size is zero or overflows, or the kernel has more than 511 taps.
    pub fn buffer_len(channels: usize, kernel: [usize; 2]) -> Result<usize, Error> {
        pack::words(channels, taps(kernel)?)
    }

    /// Copies `integers` into `buffer`, as [`Depthwise::from_integers`] does.
    ///
    /// # Errors
    ///
    /// As [`buffer_len`](Self::buffer_len), and if `buffer` is shorter than that or one of the
    /// slices of `integers` has another length than the sizes give it.
    pub fn from_integers(
        channels: usize,
        kernel: [usize; 2],
        integers: Integers<'_>,
        buffer: &'a mut [i32],
    ) -> Result<Self, Error> {
        write(ORDER, channels, kernel, integers, buffer)?;
        Self::from_buffer(channels, kernel, buffer)
    }

    /// For the importer: writes the words that the sized layer is on `core`.
    #[cfg_attr(not(show_hidden), doc(hidden))]
    pub fn pack_for(
        core: Core,
        channels: usize,
        kernel: [usize; 2],
        integers: Integers<'_>,
        buffer: &mut [i32],
    ) -> Result<(), Error> {
        write(pack::order_of(core), channels, kernel, integers, buffer)
    }

    /// For the importer: the layer that packing has left in `buffer`.
    #[cfg_attr(not(show_hidden), doc(hidden))]
    pub fn from_buffer(
        channels: usize,
        kernel: [usize; 2],
        buffer: &'a [i32],
    ) -> Result<Self, Error> {
        let layer = pack::borrow(buffer, [channels, taps(kernel)?])?;
        Ok(Self { filters: ChannelFilters { layer, kernel } })
    }

    /// As [`conv::ConvView::row`](crate::conv::ConvView::row).
    ///
    /// # Errors
    ///
    /// As there.
    pub fn row(&self, rows: &[&[i16]], axis: Axis, output: &mut [i16]) -> Result<(), Error> {
        Operand::Input.check_height(self.filters.kernel[0], rows.len())?;
        row(&self.filters, rows, axis, output, &mut [MaybeUninit::uninit(); MAX_TAPS])
    }

    /// As [`conv::ConvView::forward`](crate::conv::ConvView::forward).
    ///
    /// # Errors
    ///
    /// As there.
    pub fn forward(
        &self,
        image: &[i16],
        width: usize,
        axes: [Axis; 2],
        output: &mut [i16],
    ) -> Result<(), Error> {
        forward(&self.filters, (image, width), axes, output, &mut [MaybeUninit::uninit(); MAX_TAPS])
    }
}

impl fmt::Debug for DepthwiseView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("int8::Depthwise")
            .field("channels", &self.filters.layer.channels())
            .field("kernel", &self.filters.kernel)
            .finish()
    }
}

fn taps([height, width]: [usize; 2]) -> Result<usize, Error> {
    match height.checked_mul(width).ok_or(Error::Overflow)? {
        taps @ ..=MAX_TAPS => Ok(taps),
        columns => Err(Error::TooWide { columns, max: MAX_TAPS }),
    }
}

fn write(
    order: Order,
    channels: usize,
    kernel: [usize; 2],
    integers: Integers<'_>,
    buffer: &mut [i32],
) -> Result<(), Error> {
    integers.write_depthwise(order, &mut integers.check([channels, taps(kernel)?], buffer)?);
    Ok(())
}

#[inline(always)]
fn extent(filters: &ChannelFilters<'_>) -> Extent {
    Extent { kernel: filters.kernel, channels: [filters.layer.channels(); 2] }
}

#[inline(always)]
fn row(
    filters: &ChannelFilters<'_>,
    rows: &[&[i16]],
    axis: Axis,
    output: &mut [i16],
    table: &mut [MaybeUninit<Tap>],
) -> Result<(), Error> {
    let sweep = extent(filters).check_row(rows, axis, output.len())?.sweep();
    filters.convolve(rows.iter().copied(), &sweep, output, table);
    Ok(())
}

#[inline(never)]
fn forward(
    filters: &ChannelFilters<'_>,
    (image, width): (&[i16], usize),
    axes: [Axis; 2],
    output: &mut [i16],
    table: &mut [MaybeUninit<Tap>],
) -> Result<(), Error> {
    let (along, rows) = extent(filters).check_image(image, width, axes, output)?;
    rows.for_each(|(rows, output)| _ = filters.convolve(rows, &along.sweep(), output, table));
    Ok(())
}
