//! Maxima and averages over a sliding window.

use super::{
    Axis,
    slide::{Rows, Slide},
};
use crate::{
    Error, Operand,
    activation::map,
    arch::{
        dispatch,
        portable::conv::{Binary, Convolve, Span, combine},
    },
};

/// The maximum or the average of each channel, over a window that slides as a convolution's kernel
/// does. NaN in a window gives NaN.
///
/// ```
/// use elman::conv::{Axis, Pool};
///
/// const PEAKS: Pool = Pool::max(1, [1, 2]);
///
/// let mut peaks = [0.0; 3];
/// PEAKS.row(&[&[1.0, 4.0, 3.0, 2.0, -5.0]], Axis::new().stride(2).ceil(), &mut peaks)?;
/// assert_eq!(peaks, [4.0, 3.0, -5.0]);
/// # Ok::<(), elman::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    kind: Kind,
    channels: usize,
    kernel: [usize; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Max,
    Average,
    AverageWithPadding,
}

impl Pool {
    /// The maximum over a `kernel` of that height and width. Padding is left out, and a window of
    /// nothing else gives minus infinity.
    pub const fn max(channels: usize, kernel: [usize; 2]) -> Self {
        Self { kind: Kind::Max, channels, kernel }
    }

    /// The average. Padding is left out, as in Keras, and a window of nothing else gives zero.
    pub const fn average(channels: usize, kernel: [usize; 2]) -> Self {
        Self { kind: Kind::Average, channels, kernel }
    }

    /// The average, with padding counted as zeros, as by default in PyTorch. What
    /// [`Axis::ceil`] hangs over the padding is still left out.
    pub const fn average_with_padding(channels: usize, kernel: [usize; 2]) -> Self {
        Self { kind: Kind::AverageWithPadding, channels, kernel }
    }

    /// As [`ConvView::row`](super::ConvView::row), except that a window which hangs over the last
    /// row of padding may have fewer rows than the kernel.
    ///
    /// # Errors
    ///
    /// As there, and if a size is zero.
    #[inline]
    pub fn row(&self, rows: &[&[f32]], axis: Axis, output: &mut [f32]) -> Result<(), Error> {
        Operand::Input.check_height(self.kernel[0], rows.len().max(self.kernel[0]))?;
        self.slide_row(rows, axis, output)
    }

    /// As [`ConvView::forward`](super::ConvView::forward).
    ///
    /// # Errors
    ///
    /// As there, and if a size is zero.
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

impl Slide for Pool {
    #[inline(always)]
    fn kernel(&self) -> [usize; 2] {
        self.kernel
    }

    #[inline(always)]
    fn channels(&self) -> [usize; 2] {
        [self.channels; 2]
    }

    fn span<'a>(&self, rows: impl Rows<'a>, span: &Span, padded: usize, output: &mut [f32]) {
        let (height, mut filled) = (rows.len(), 0);
        map(output, |_| if self.kind == Kind::Max { f32::NEG_INFINITY } else { 0.0 });
        for row in rows.filter(|row| !row.is_empty()) {
            filled += 1;
            for tap in 0..span.taps {
                let from = row.get(span.offset + tap * span.tap_step..).unwrap_or_default();
                let (len, step) = (self.channels, span.step);
                match self.kind {
                    Kind::Max => combine(|| Binary::Max, output, len, from, step),
                    _ => combine(|| Binary::Add, output, len, from, step),
                }
            }
        }
        let [height, width] = match self.kind {
            Kind::Max => return,
            Kind::Average => [filled, span.taps],
            Kind::AverageWithPadding => [height, padded],
        };
        let share = 1.0 / (height as f32 * width as f32).max(1.0);
        dispatch!(|k| k.scalar(Binary::Mul, output, share));
    }
}
