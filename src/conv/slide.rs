//! What convolutions and pools share: checking lengths, and cutting rows into spans.

use core::num::NonZeroUsize;

use super::axis::{Alike, Axis, Windows};
use crate::{Error, Operand, arch::portable::conv::Span};

/// The input rows under a kernel, from its top. A row of padding is empty.
pub(crate) trait Rows<'a, T: 'a = f32>: ExactSizeIterator<Item = &'a [T]> + Clone {}

impl<'a, T: 'a, I: ExactSizeIterator<Item = &'a [T]> + Clone> Rows<'a, T> for I {}

/// The sizes that decide what lengths a layer takes.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The kernel's height and width.
    pub(crate) kernel: [usize; 2],
    /// The channels of an input position, and of an output position.
    pub(crate) channels: [usize; 2],
}

impl Extent {
    /// Checks `rows` and the length of their `output`, and gives the windows along them.
    #[inline(always)]
    pub(crate) fn check_row<T>(
        self,
        rows: &[&[T]],
        axis: Axis,
        output: usize,
    ) -> Result<Windows, Error> {
        let ([inputs, outputs], [_, width]) = (self.checked_channels()?, self.kernel);
        let mut len = 0;
        for row in rows {
            if len == 0 {
                len = row.len();
            } else if !row.is_empty() {
                Operand::Input.check_length(len, row.len())?;
            }
            crate::arch::keep_rolled();
        }
        let windows = if len > 0 {
            axis.over(Operand::Input.count_rows(len, inputs.get())?, width)?
        } else {
            // Only padding: the output's length is the one sign of the row's.
            axis.outputs(0, width)?;
            let positions = Operand::Output.count_rows(output, outputs.get())?;
            Axis::new().padding(positions, width - 1).over(0, width)?
        };
        Operand::Output.check_shape([windows.outputs, outputs.get()], output)?;
        Ok(windows)
    }

    /// Checks `image`, whose rows have `width` positions. Gives the windows along a row, and each row
    /// of `output` with the input rows under its kernel.
    #[inline(always)]
    pub(crate) fn check_image<'a, 'o, T>(
        self,
        image: &'a [T],
        width: usize,
        [down, along]: [Axis; 2],
        output: &'o mut [T],
    ) -> Result<(Windows, impl Iterator<Item = (impl Rows<'a, T>, &'o mut [T])>), Error> {
        let ([inputs, outputs], kernel) = (self.checked_channels()?, self.kernel);
        let len = width.checked_mul(inputs.get()).ok_or(Error::Overflow)?;
        let down = down.over(Operand::Input.count_rows(image.len(), len)?, kernel[0])?;
        let along = along.over(width, kernel[1])?;
        let output_len = along.outputs.checked_mul(outputs.get()).ok_or(Error::Overflow)?;
        Operand::Output.check_shape([down.outputs, output_len], output.len())?;
        let rows = output.chunks_mut(output_len.max(1)).enumerate().map(move |(y, output)| {
            let (Alike { taps, position, .. }, dilation) = (down.at(y), down.dilation.get());
            let rows = (0..down.padded_taps(y)).map(move |tap| {
                let row = taps.contains(&tap).then(|| {
                    image.get((position + (tap - taps.start) * dilation) * len..)?.get(..len)
                });
                row.flatten().unwrap_or_default()
            });
            (rows, output)
        });
        Ok((along, rows))
    }

    #[inline(always)]
    pub(super) fn checked_channels(self) -> Result<[NonZeroUsize; 2], Error> {
        match (self.channels.map(NonZeroUsize::new), self.kernel) {
            ([Some(inputs), Some(outputs)], [height, width]) if height.min(width) > 0 => {
                Ok([inputs, outputs])
            }
            _ => Err(Error::ZeroSize),
        }
    }
}

/// A layer that slides a kernel over rows of `T`.
pub(crate) trait Slide<T: 'static = f32> {
    /// The kernel's height and width.
    fn kernel(&self) -> [usize; 2];

    /// The channels of an input position, and of an output position.
    fn channels(&self) -> [usize; 2];

    /// Computes one span of a row. Were padding counted, each window would be `padded` taps wide.
    fn span<'a>(&self, rows: impl Rows<'a, T>, span: &Span, padded: usize, output: &mut [T]);

    /// Computes a row in one go, edges and all, if the layer has a faster way to.
    #[inline(always)]
    fn whole_row<'a>(
        &self,
        _rows: impl Rows<'a, T>,
        _windows: &Windows,
        _output: &mut [T],
    ) -> bool {
        false
    }

    /// Checks `rows`, and computes the output row.
    #[inline(always)]
    fn slide_row(&self, rows: &[&[T]], axis: Axis, output: &mut [T]) -> Result<(), Error> {
        let windows = self.extent().check_row(rows, axis, output.len())?;
        // Most rows need no search for their edges. If the sizes are constants, the compiler then
        // does all but the arithmetic.
        let rows = rows.iter().copied();
        if !self.whole_row(rows.clone(), &windows, output) {
            match windows.without_edges() {
                Some(all) => self.alike(rows, &windows, 0, all, output),
                None => self.spans(rows, &windows, output),
            }
        }
        Ok(())
    }

    /// Checks `image`, whose rows have `width` positions, and computes every output row.
    #[inline(always)]
    fn slide_image(
        &self,
        image: &[T],
        width: usize,
        axes: [Axis; 2],
        output: &mut [T],
    ) -> Result<(), Error> {
        let (along, rows) = self.extent().check_image(image, width, axes, output)?;
        for (rows, output) in rows {
            if !self.whole_row(rows.clone(), &along, output) {
                self.spans(rows, &along, output);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn extent(&self) -> Extent {
        Extent { kernel: self.kernel(), channels: self.channels() }
    }

    /// Computes a row whose lengths are right: each window at an edge alone, and all those between
    /// them together.
    #[inline(never)]
    fn spans<'a>(&self, rows: impl Rows<'a, T>, windows: &Windows, mut output: &mut [T]) {
        let mut done = 0;
        while done < windows.outputs {
            let alike = windows.at(done);
            let (next, len) = (done + alike.outputs, alike.outputs * self.channels()[1]);
            let Some(output) = output.split_off_mut(..len) else { return };
            self.alike(rows.clone(), windows, done, alike, output);
            done = next;
        }
    }

    /// Computes the outputs from `first` on whose windows are `alike`.
    #[inline(always)]
    fn alike<'a>(
        &self,
        rows: impl Rows<'a, T>,
        windows: &Windows,
        first: usize,
        alike: Alike,
        output: &mut [T],
    ) {
        let [inputs, _] = self.channels();
        // A step that saturates is longer than the row, and so is never taken.
        let span = Span {
            positions: alike.outputs,
            offset: alike.position * inputs,
            step: windows.stride.get().saturating_mul(inputs),
            width: windows.taps,
            first_tap: alike.taps.start,
            taps: alike.taps.len(),
            tap_step: windows.dilation.get().saturating_mul(inputs),
        };
        self.span(rows, &span, windows.padded_taps(first), output);
    }
}
