//! The integer convolution that mixes channels.

use core::{fmt, mem::MaybeUninit};

use super::pack::{self, InputBits, Integers, MAX_WINDOW};
use crate::arch::image::in_images;
use crate::arch::int8::ORDER;
use crate::arch::order::Order;
use crate::arch::portable::int8::conv::layer::Stored;
use crate::arch::portable::int8::conv::stage::{Filters, Room, SPARE, Sweep, Words};
use crate::conv::slide::{Extent, Rows};
use crate::conv::{Axis, Shape};
use crate::image::layout::Core;
use crate::{Error, Operand};

/// A [convolution](crate::conv::Conv) with 8-bit weights, from `i16`s to `i16`s. With a kernel of 1
/// by 1 it is a dense layer over any number of rows.
///
/// An output is `round(sum * scale) + offset`, limited to the layer's bounds. `sum` is the exact sum
/// of the window's inputs times their weights, in which padding counts as the integer 0. Each output
/// channel has its own scale and offset, and bounds of `[0, i16::MAX]` make a ReLU.
/// `docs/int8-layers.md` gives the precision.
///
/// ```
/// use elman::conv::Axis;
/// use elman::int8::{Conv, InputBits};
///
/// // The rise from each value to the next, with a zero before the first.
/// static RISES: Conv<1, 1, 1, 2> = Conv::from_integers(
///     &[[[[[-100], [100]]]]],
///     &[[0.01]],
///     &[[0]],
///     [0, i16::MAX],
///     InputBits::Sixteen,
/// );
///
/// let mut rises = [0; 3];
/// RISES.row([&[100, 400, 200]], Axis::new().padding(1, 0), &mut rises)?;
/// assert_eq!(rises, [100, 300, 0]);
/// # Ok::<(), elman::Error>(())
/// ```
#[repr(C)]
pub struct Conv<const I: usize, const O: usize, const H: usize, const W: usize, const G: usize = 1>
{
    stored: Stored<I, O, H, W, G>,
}

in_images!(
    [const I: usize, const O: usize, const H: usize, const W: usize, const G: usize]
    Conv<I, O, H, W, G> { stored }
);

impl<const I: usize, const O: usize, const H: usize, const W: usize, const G: usize>
    Conv<I, O, H, W, G>
{
    /// Packs `weights`, which are `[group][output][row][tap][input]`. A size of zero does not
    /// compile, nor do more than 65,536 weights for an output channel.
    pub const fn from_integers(
        weights: &[[[[[i8; I]; W]; H]; O]; G],
        scales: &[[f32; O]; G],
        offsets: &[[i32; O]; G],
        bounds: [i16; 2],
        bits: InputBits,
    ) -> Self {
        const { assert!(H * W * I <= MAX_WINDOW, "an output channel has at most 65,536 weights") };
        let weights = weights.as_flattened().as_flattened().as_flattened().as_flattened();
        let (scales, offsets) = (scales.as_flattened(), offsets.as_flattened());
        let mut stored = Stored::ZERO;
        let integers = Integers { weights, scales, offsets, bounds };
        integers.write_full(ORDER, [I, O, H, W], bits, &mut stored.parts());
        Self { stored }
    }

    /// As [`conv::Conv::row`](crate::conv::Conv::row).
    ///
    /// # Errors
    ///
    /// As there.
    #[cfg_attr(not(compact), inline(always))]
    pub fn row(&self, rows: [&[i16]; H], axis: Axis, output: &mut [i16]) -> Result<(), Error> {
        let sweep = Self::EXTENT.check_row(&rows, axis, output.len())?.sweep();
        self.sweep(rows.iter().copied(), &sweep, output);
        Ok(())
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
        let (along, rows) = Self::EXTENT.check_image(image, width, axes, output)?;
        rows.for_each(|(rows, output)| self.sweep(rows, &along.sweep(), output));
        Ok(())
    }

    const EXTENT: Extent = Extent { kernel: [H, W], channels: [G * I, G * O] };

    #[inline(always)]
    fn sweep<'a>(&self, rows: impl Rows<'a, i16>, sweep: &Sweep, output: &mut [i16]) {
        type Window<const I: usize, const H: usize, const W: usize> = [[[i16; I]; W]; H];

        let Some(filters) = Filters::new(self.stored.layer(), [I, O, H, W, G]) else { return };
        if filters.direct(rows.clone().next().unwrap_or_default(), sweep, output) {
            return;
        }
        if sweep.outputs == 1 {
            let mut stack = MaybeUninit::<Words<Window<I, H, W>>>::uninit();
            filters.convolve(rows, sweep, output, Room::on_stack(&mut stack));
        } else {
            let mut stack = MaybeUninit::<Words<(Window<I, H, W>, [i16; SPARE])>>::uninit();
            filters.convolve(rows, sweep, output, Room::on_stack(&mut stack));
        }
    }
}

impl<const I: usize, const O: usize, const H: usize, const W: usize, const G: usize> fmt::Debug
    for Conv<I, O, H, W, G>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = Shape { inputs: I, outputs: O, kernel: [H, W], groups: G };
        f.debug_struct("int8::Conv").field("shape", &shape).finish()
    }
}

/// An int8 [`Conv`] whose sizes are known only at run time, packed into a buffer of the caller's. It
/// gives the same bits as the sized one.
///
/// ```
/// use elman::conv::{Axis, Shape};
/// use elman::int8::{ConvView, InputBits, Integers};
///
/// let shape = Shape { inputs: 2, outputs: 1, kernel: [1, 1], groups: 1 };
/// let mean = Integers { weights: &[64, 64], scales: &[1.0 / 128.0], offsets: &[0], bounds: [0, 50] };
/// let mut buffer = vec![0; ConvView::buffer_len(shape)?];
/// let mean = ConvView::from_integers(shape, mean, InputBits::Sixteen, &mut buffer)?;
///
/// let mut means = [0; 2];
/// mean.row(&[&[10, 20, 70, 80]], Axis::new(), &mut means, &mut vec![0; mean.scratch_len()])?;
/// assert_eq!(means, [15, 50]);
/// # Ok::<(), elman::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct ConvView<'a> {
    filters: Filters<'a>,
}

impl<'a> ConvView<'a> {
    /// The size of the buffer that a layer needs.
    ///
    /// # Errors
    ///
    /// If a size is zero or overflows, or an output channel has more than 65,536 weights.
    pub fn buffer_len(shape: Shape) -> Result<usize, Error> {
        let [channels, columns] = matrix_of(shape)?;
        pack::words(channels, columns)
    }

    /// Packs `integers` into `buffer`, as [`Conv::from_integers`] does.
    ///
    /// # Errors
    ///
    /// As [`buffer_len`](Self::buffer_len), and if `buffer` is shorter than that or one of the
    /// slices of `integers` has another length than `shape` gives it.
    pub fn from_integers(
        shape: Shape,
        integers: Integers<'_>,
        bits: InputBits,
        buffer: &'a mut [i32],
    ) -> Result<Self, Error> {
        write(ORDER, shape, integers, bits, buffer)?;
        Self::from_buffer(shape, buffer)
    }

    /// For the importer: writes the words that the sized layer is on `core`.
    #[cfg_attr(not(show_hidden), doc(hidden))]
    pub fn pack_for(
        core: Core,
        shape: Shape,
        integers: Integers<'_>,
        bits: InputBits,
        buffer: &mut [i32],
    ) -> Result<(), Error> {
        write(pack::order_of(core), shape, integers, bits, buffer)
    }

    /// For the importer: the layer that packing has left in `buffer`.
    #[cfg_attr(not(show_hidden), doc(hidden))]
    pub fn from_buffer(shape: Shape, buffer: &'a [i32]) -> Result<Self, Error> {
        let Shape { inputs, outputs, kernel: [height, width], groups } = shape;
        let layer = pack::borrow(buffer, matrix_of(shape)?)?;
        let filters = Filters::new(layer, [inputs, outputs, height, width, groups]);
        Ok(Self { filters: filters.ok_or(Error::Overflow)? })
    }

    /// The layer's sizes.
    pub const fn shape(&self) -> Shape {
        let [inputs, outputs, height, width, groups] = self.filters.sizes();
        Shape { inputs, outputs, kernel: [height, width], groups }
    }

    /// The size of the scratch that [`row`](Self::row) and [`forward`](Self::forward) need.
    pub const fn scratch_len(&self) -> usize {
        let [inputs, _, height, width, _] = self.filters.sizes();
        height * width * inputs + SPARE
    }

    /// As [`conv::ConvView::row`](crate::conv::ConvView::row).
    ///
    /// # Errors
    ///
    /// As there, and if `scratch` is shorter than [`scratch_len`](Self::scratch_len).
    pub fn row(
        &self,
        rows: &[&[i16]],
        axis: Axis,
        output: &mut [i16],
        scratch: &mut [i16],
    ) -> Result<(), Error> {
        Error::check_scratch(self.scratch_len(), scratch.len())?;
        Operand::Input.check_height(self.shape().kernel[0], rows.len())?;
        let sweep = self.extent().check_row(rows, axis, output.len())?.sweep();
        self.sweep(rows.iter().copied(), &sweep, output, scratch);
        Ok(())
    }

    /// As [`conv::ConvView::forward`](crate::conv::ConvView::forward).
    ///
    /// # Errors
    ///
    /// As there, and if `scratch` is shorter than [`scratch_len`](Self::scratch_len).
    pub fn forward(
        &self,
        image: &[i16],
        width: usize,
        axes: [Axis; 2],
        output: &mut [i16],
        scratch: &mut [i16],
    ) -> Result<(), Error> {
        Error::check_scratch(self.scratch_len(), scratch.len())?;
        let (along, rows) = self.extent().check_image(image, width, axes, output)?;
        rows.for_each(|(rows, output)| self.sweep(rows, &along.sweep(), output, scratch));
        Ok(())
    }

    fn extent(&self) -> Extent {
        let Shape { inputs, outputs, kernel, groups } = self.shape();
        Extent { kernel, channels: [groups.saturating_mul(inputs), groups * outputs] }
    }

    fn sweep<'r>(
        &self,
        rows: impl Rows<'r, i16>,
        sweep: &Sweep,
        output: &mut [i16],
        scratch: &mut [i16],
    ) {
        if !self.filters.direct(rows.clone().next().unwrap_or_default(), sweep, output) {
            self.filters.convolve(rows, sweep, output, Room::new(scratch));
        }
    }
}

impl fmt::Debug for ConvView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("int8::Conv").field("shape", &self.shape()).finish()
    }
}

/// The output channels, and the weights of each.
pub(super) fn matrix_of(shape: Shape) -> Result<[usize; 2], Error> {
    let Shape { inputs, outputs, kernel: [height, width], groups } = shape;
    let columns = height.checked_mul(width).and_then(|taps| taps.checked_mul(inputs));
    match (groups.checked_mul(outputs), columns) {
        (Some(channels), Some(columns @ ..=MAX_WINDOW)) => Ok([channels, columns]),
        (Some(_), Some(columns)) => Err(Error::TooWide { columns, max: MAX_WINDOW }),
        _ => Err(Error::Overflow),
    }
}

fn write(
    order: Order,
    shape: Shape,
    integers: Integers<'_>,
    bits: InputBits,
    buffer: &mut [i32],
) -> Result<(), Error> {
    let Shape { inputs, outputs, kernel: [height, width], .. } = shape;
    let mut parts = integers.check(matrix_of(shape)?, buffer)?;
    integers.write_full(order, [inputs, outputs, height, width], bits, &mut parts);
    Ok(())
}
