//! The convolution that filters each channel alone.

use core::fmt;

use super::{
    axis::{Axis, Windows},
    slide::{Rows, Slide},
};
use crate::{
    Error, Operand,
    arch::image::in_images,
    arch::portable::conv::{ChannelFilters, Span},
    matrix::Panels,
};

/// A convolution of each of `C` channels with its own kernel of `H` by `W`.
///
/// The weights are `[row][tap][channel]`, as in Keras. For `M` outputs from each channel, use
/// [`Conv<1, M, H, W, C>`](super::Conv).
///
/// ```
/// use elman::conv::{Axis, Depthwise};
///
/// // The sum of two frames in the first channel, and their difference in the second.
/// static BOTH: Depthwise<2, 2, 1> = Depthwise::new(&[[[1.0, -1.0]], [[1.0, 1.0]]], None);
///
/// let mut output = [0.0; 2];
/// BOTH.row([&[1.0, 1.0], &[3.0, 3.0]], Axis::new(), &mut output)?;
/// assert_eq!(output, [4.0, 2.0]);
/// # Ok::<(), elman::Error>(())
/// ```
#[repr(C)]
pub struct Depthwise<const C: usize, const H: usize, const W: usize> {
    aligned: [Panels<0, 0, 0>; 0],
    pub(crate) weights: [[[f32; C]; W]; H],
    pub(crate) bias: [f32; C],
    pub(crate) relu: bool,
    /// If so, the bias is zeros, and does not learn.
    pub(crate) unbiased: bool,
}

in_images!([const C: usize, const H: usize, const W: usize] Depthwise<C, H, W> {
    aligned, weights, bias, relu, unbiased
});

impl<const C: usize, const H: usize, const W: usize> Depthwise<C, H, W> {
    /// Copies the weights. A size of zero does not compile.
    pub const fn new(weights: &[[[f32; C]; W]; H], bias: Option<&[f32; C]>) -> Self {
        const { assert!(C * H * W > 0, "a convolution's sizes must not be zero") };
        let unbiased = bias.is_none();
        let bias = if let Some(bias) = bias { *bias } else { [0.0; C] };
        Self { aligned: [], weights: *weights, bias, relu: false, unbiased }
    }

    /// The same layer followed by a ReLU, which saves a pass over the output.
    #[must_use]
    pub const fn relu(mut self) -> Self {
        self.relu = true;
        self
    }

    /// As [`Conv::row`](super::Conv::row).
    ///
    /// # Errors
    ///
    /// As [`ConvView::row`](super::ConvView::row).
    #[cfg_attr(not(compact), inline(always))]
    pub fn row(&self, rows: [&[f32]; H], axis: Axis, output: &mut [f32]) -> Result<(), Error> {
        self.view().slide_row(&rows, axis, output)
    }

    /// As [`Conv::forward`](super::Conv::forward).
    ///
    /// # Errors
    ///
    /// As [`ConvView::forward`](super::ConvView::forward).
    #[inline]
    pub fn forward(
        &self,
        image: &[f32],
        width: usize,
        axes: [Axis; 2],
        output: &mut [f32],
    ) -> Result<(), Error> {
        self.view().forward(image, width, axes, output)
    }

    /// This layer, with its sizes known only at run time.
    #[inline(always)]
    pub fn view(&self) -> DepthwiseView<'_> {
        let (weights, bias) = (self.weights.as_flattened().as_flattened(), Some(&self.bias[..]));
        let filters = ChannelFilters { weights, bias, channels: C, relu: self.relu };
        DepthwiseView { filters, kernel: [H, W] }
    }
}

impl<const C: usize, const H: usize, const W: usize> fmt::Debug for Depthwise<C, H, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// A [`Depthwise`] convolution whose sizes are known only at run time. It needs no packing.
///
/// ```
/// use elman::conv::{Axis, DepthwiseView};
///
/// let smooth = DepthwiseView::new(1, [1, 2], &[0.5, 0.5], None)?;
/// let mut output = [0.0; 2];
/// smooth.row(&[&[1.0, 3.0, 7.0]], Axis::new(), &mut output)?;
/// assert_eq!(output, [2.0, 5.0]);
/// # Ok::<(), elman::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct DepthwiseView<'a> {
    filters: ChannelFilters<'a>,
    kernel: [usize; 2],
}

impl<'a> DepthwiseView<'a> {
    /// Borrows weights in the order of [`Depthwise`]'s, for a `kernel` of that height and width,
    /// and a bias for each channel.
    ///
    /// # Errors
    ///
    /// If a size is zero, or a slice has another length.
    pub fn new(
        channels: usize,
        kernel: [usize; 2],
        weights: &'a [f32],
        bias: Option<&'a [f32]>,
    ) -> Result<Self, Error> {
        let layer =
            Self { filters: ChannelFilters { weights, bias, channels, relu: false }, kernel };
        layer.extent().checked_channels()?;
        let taps = kernel[0].checked_mul(kernel[1]).ok_or(Error::Overflow)?;
        Operand::Weights.check_shape([taps, channels], weights.len())?;
        Operand::Bias.check_length(channels, bias.map_or(channels, <[f32]>::len))?;
        Ok(layer)
    }

    /// The same layer followed by a ReLU.
    #[must_use]
    pub const fn relu(mut self) -> Self {
        self.filters.relu = true;
        self
    }

    /// As [`ConvView::row`](super::ConvView::row).
    ///
    /// # Errors
    ///
    /// As there.
    pub fn row(&self, rows: &[&[f32]], axis: Axis, output: &mut [f32]) -> Result<(), Error> {
        Operand::Input.check_height(self.kernel[0], rows.len())?;
        self.slide_row(rows, axis, output)
    }

    /// As [`ConvView::forward`](super::ConvView::forward).
    ///
    /// # Errors
    ///
    /// As there.
    pub fn forward(
        &self,
        image: &[f32],
        width: usize,
        axes: [Axis; 2],
        output: &mut [f32],
    ) -> Result<(), Error> {
        self.slide_image(image, width, axes, output)
    }
}

impl Slide for DepthwiseView<'_> {
    #[inline(always)]
    fn kernel(&self) -> [usize; 2] {
        self.kernel
    }

    #[inline(always)]
    fn channels(&self) -> [usize; 2] {
        [self.filters.channels; 2]
    }

    #[inline(always)]
    fn span<'a>(&self, rows: impl Rows<'a>, span: &Span, _: usize, output: &mut [f32]) {
        self.filters.convolve(rows, span, output);
    }

    #[inline(always)]
    fn whole_row<'a>(
        &self,
        mut rows: impl Rows<'a>,
        windows: &Windows,
        output: &mut [f32],
    ) -> bool {
        let ([3, 3], Some((positions, padding))) = (self.kernel, windows.unit_steps()) else {
            return false;
        };
        let mut next = || rows.next().unwrap_or_default();
        self.filters.three_by_three([next(), next(), next()], positions, padding, output)
    }
}

impl fmt::Debug for DepthwiseView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Depthwise")
            .field("channels", &self.filters.channels)
            .field("kernel", &self.kernel)
            .field("relu", &self.filters.relu)
            .finish()
    }
}
