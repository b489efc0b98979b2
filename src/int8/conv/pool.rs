//! Maxima and averages of integers over a sliding window.

use core::iter::zip;

use crate::arch::{keep_rolled, portable::conv::Span};
use crate::conv::Axis;
use crate::conv::pool::Kind;
use crate::conv::slide::{Rows, Slide};
use crate::{Error, Operand};

/// A [pool](crate::conv::Pool) of `i16`s, whose outputs have the range of its inputs. An average is
/// rounded to the nearest integer, and upwards from a half.
///
/// ```
/// use elman::{conv::Axis, int8::Pool};
///
/// let mut means = [0; 2];
/// Pool::average(1, [1, 2]).row(&[&[1, 4, -3, -2]], Axis::new().stride(2), &mut means)?;
/// assert_eq!(means, [3, -2]);
/// # Ok::<(), elman::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    kind: Kind,
    channels: usize,
    kernel: [usize; 2],
}

/// The most taps of an average, whose sum is a `u32`.
const MAX_TAPS: usize = 1 << 16;

/// The channels whose sums are kept at once.
const BLOCK: usize = 16;

impl Pool {
    /// The maximum over a `kernel` of that height and width. Padding is left out, and a window of
    /// nothing else gives `i16::MIN`.
    pub const fn max(channels: usize, kernel: [usize; 2]) -> Self {
        Self { kind: Kind::Max, channels, kernel }
    }

    /// The average. Padding is left out, and a window of nothing else gives 0.
    pub const fn average(channels: usize, kernel: [usize; 2]) -> Self {
        Self { kind: Kind::Average, channels, kernel }
    }

    /// The average, with padding counted as the integer 0.
    pub const fn average_with_padding(channels: usize, kernel: [usize; 2]) -> Self {
        Self { kind: Kind::AverageWithPadding, channels, kernel }
    }

    /// As [`conv::Pool::row`](crate::conv::Pool::row).
    ///
    /// # Errors
    ///
    /// As there, and if the kernel of an average has more than 65,536 taps.
    #[inline]
    pub fn row(&self, rows: &[&[i16]], axis: Axis, output: &mut [i16]) -> Result<(), Error> {
        self.check_taps()?;
        Operand::Input.check_height(self.kernel[0], rows.len().max(self.kernel[0]))?;
        self.slide_row(rows, axis, output)
    }

    /// As [`conv::Pool::forward`](crate::conv::Pool::forward).
    ///
    /// # Errors
    ///
    /// As there, and if the kernel of an average has more than 65,536 taps.
    pub fn forward(
        &self,
        image: &[i16],
        width: usize,
        axes: [Axis; 2],
        output: &mut [i16],
    ) -> Result<(), Error> {
        self.check_taps()?;
        self.slide_image(image, width, axes, output)
    }

    #[inline(always)]
    fn check_taps(&self) -> Result<(), Error> {
        let columns = self.kernel[0].saturating_mul(self.kernel[1]);
        match self.kind == Kind::Max || columns <= MAX_TAPS {
            true => Ok(()),
            false => Err(Error::TooWide { columns, max: MAX_TAPS }),
        }
    }
}

impl Slide<i16> for Pool {
    #[inline(always)]
    fn kernel(&self) -> [usize; 2] {
        self.kernel
    }

    #[inline(always)]
    fn channels(&self) -> [usize; 2] {
        [self.channels; 2]
    }

    fn span<'a>(&self, rows: impl Rows<'a, i16>, span: &Span, padded: usize, output: &mut [i16]) {
        let count = match self.kind {
            Kind::AverageWithPadding => rows.len() * padded,
            _ => rows.clone().filter(|row| !row.is_empty()).count() * span.taps,
        };
        for (position, output) in output.chunks_mut(self.channels.max(1)).enumerate() {
            let start = span.offset + position * span.step;
            if self.kind == Kind::Max {
                maxima(rows.clone(), span, start, output);
                continue;
            }
            for (block, output) in output.chunks_mut(BLOCK).enumerate() {
                averages(rows.clone(), span, start + block * BLOCK, count as u32, output);
            }
        }
    }
}

/// Gives `take` each row from each of its taps on, where the first tap is at `start`.
#[inline(always)]
fn each_tap<'a>(rows: impl Rows<'a, i16>, span: &Span, start: usize, mut take: impl FnMut(&[i16])) {
    for row in rows {
        for tap in 0..span.taps {
            take(row.get(start + tap * span.tap_step..).unwrap_or_default());
            keep_rolled();
        }
    }
}

#[inline(always)]
fn maxima<'a>(rows: impl Rows<'a, i16>, span: &Span, start: usize, output: &mut [i16]) {
    for most in &mut *output {
        *most = i16::MIN;
        keep_rolled();
    }
    each_tap(rows, span, start, |x| {
        zip(&mut *output, x).for_each(|(most, x)| *most = (*most).max(*x));
    });
}

/// Up to [`BLOCK`] channels. Each of the `count` values counts from `i16::MIN`, so that an unsigned
/// division rounds every sum the same way.
#[inline(always)]
fn averages<'a>(
    rows: impl Rows<'a, i16>,
    span: &Span,
    start: usize,
    count: u32,
    output: &mut [i16],
) {
    let count = count.max(1);
    let mut sums = [(count << 15) + count / 2; BLOCK];
    each_tap(rows, span, start, |x| {
        zip(&mut sums, x).for_each(|(sum, x)| *sum = sum.wrapping_add_signed((*x).into()));
    });
    for (mean, sum) in zip(output, sums) {
        *mean = (sum / count) as i16 ^ i16::MIN;
        keep_rolled();
    }
}
