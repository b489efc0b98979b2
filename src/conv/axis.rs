//! How a kernel moves along one axis.

use core::{num::NonZeroUsize, ops::Range};

use crate::Error;
use crate::arch::portable::int8::conv::stage::{Sweep, steps};

/// A kernel's stride, dilation and zero padding along one axis.
///
/// ```
/// use elman::conv::Axis;
///
/// const HALVE: Axis = Axis::new().stride(2).padding(2, 2);
/// assert_eq!(HALVE.outputs(129, 5), Ok(65));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    stride: usize,
    dilation: usize,
    before: usize,
    after: usize,
    ceil: bool,
}

impl Axis {
    /// A stride and a dilation of 1, and no padding.
    pub const fn new() -> Self {
        Self { stride: 1, dilation: 1, before: 0, after: 0, ceil: false }
    }

    /// Moves the kernel by `stride` positions from one output to the next.
    #[must_use]
    pub const fn stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    /// Sets the kernel's taps `dilation` positions apart.
    #[must_use]
    pub const fn dilation(self, dilation: usize) -> Self {
        Self { dilation, ..self }
    }

    /// Pads the input with so many positions at its start and at its end.
    #[must_use]
    pub const fn padding(self, before: usize, after: usize) -> Self {
        Self { before, after, ..self }
    }

    /// Keeps a last window that hangs over the end of the padding, unless it would start past the
    /// input. This is PyTorch's `ceil_mode`.
    #[must_use]
    pub const fn ceil(self) -> Self {
        Self { ceil: true, ..self }
    }

    /// How many outputs a kernel of `taps` makes from `positions` inputs.
    ///
    /// # Errors
    ///
    /// If `taps`, the stride or the dilation is zero, or a length overflows.
    pub fn outputs(self, positions: usize, taps: usize) -> Result<usize, Error> {
        Ok(self.over(positions, taps)?.outputs)
    }

    /// The windows of a kernel of `taps` on `positions` inputs.
    #[inline(always)]
    pub(super) fn over(self, positions: usize, taps: usize) -> Result<Windows, Error> {
        let (Some(stride), Some(dilation), Some(gaps)) =
            (NonZeroUsize::new(self.stride), NonZeroUsize::new(self.dilation), taps.checked_sub(1))
        else {
            return Err(Error::ZeroSize);
        };
        let end = self.before.checked_add(positions).ok_or(Error::Overflow)?;
        let padded = end.checked_add(self.after).ok_or(Error::Overflow)?;
        let reach = gaps.checked_mul(self.dilation).ok_or(Error::Overflow)?;
        // A window fits if it starts before this.
        let mut limit = padded.saturating_sub(reach);
        if self.ceil {
            let overhanging = padded.checked_add(self.stride - 1).ok_or(Error::Overflow)?;
            limit = limit.max(overhanging.saturating_sub(reach).min(end));
        }
        let (outputs, before) = (steps(limit, stride), self.before);
        Ok(Windows { outputs, taps, stride, dilation, before, end, padded, reach })
    }
}

impl Default for Axis {
    fn default() -> Self {
        Self::new()
    }
}

/// An [`Axis`] on an input. Places are counted from the start of the padding.
///
/// With 3 taps, 5 inputs and a padding of 1 at each end:
///
/// ```text
/// place     0 1 2 3 4 5 6
/// input     . a b c d e .      before = 1, end = 6, padded = 7
/// output 0  . 1 2              taps 1..3
/// output 1    0 1 2            taps 0..3, as for outputs 2 and 3
/// output 4          0 1 .      taps 0..2
/// ```
#[derive(Clone, Copy)]
pub(crate) struct Windows {
    pub(super) outputs: usize,
    pub(super) taps: usize,
    pub(super) stride: NonZeroUsize,
    pub(super) dilation: NonZeroUsize,
    before: usize,
    end: usize,
    padded: usize,
    /// From a window's first tap to its last.
    reach: usize,
}

/// Neighbouring outputs whose windows meet the input with the same taps.
pub(crate) struct Alike {
    pub(super) outputs: usize,
    pub(super) taps: Range<usize>,
    /// The input under the first of those taps, for the first of the outputs.
    pub(super) position: usize,
}

impl Windows {
    /// The window of `output`, and those like it that follow.
    #[inline(always)]
    pub(super) fn at(&self, output: usize) -> Alike {
        let start = output * self.stride.get();
        let (first, last) =
            (self.taps_before(self.before, start), self.taps_before(self.end, start));
        let whole = first == 0 && last == self.taps;
        let outputs = if whole { steps(self.end - self.reach - start, self.stride) } else { 1 };
        let position =
            if first < last { start + first * self.dilation.get() - self.before } else { 0 };
        Alike { outputs, taps: first..last, position }
    }

    /// Every window, if none reaches past the input.
    #[inline(always)]
    pub(super) fn without_edges(&self) -> Option<Alike> {
        let last = self.outputs.checked_sub(1)? * self.stride.get();
        let within = self.before == 0 && self.end.saturating_sub(last) > self.reach;
        within.then_some(Alike { outputs: self.outputs, taps: 0..self.taps, position: 0 })
    }

    /// The inputs and their padding, if the stride and the dilation are 1.
    #[inline(always)]
    pub(super) fn unit_steps(&self) -> Option<(usize, [usize; 2])> {
        let unit = self.stride.get() == 1 && self.dilation.get() == 1;
        unit.then(|| (self.end - self.before, [self.before, self.padded - self.end]))
    }

    /// What a kernel needs to find the windows for itself.
    #[inline(always)]
    pub(crate) fn sweep(&self) -> Sweep {
        let Self { outputs, stride, dilation, before, end, .. } = *self;
        Sweep { outputs, stride, dilation, inputs: [before, end] }
    }

    /// How many taps of the window of `output` lie on the input or on its padding.
    #[inline(always)]
    pub(super) fn padded_taps(&self, output: usize) -> usize {
        self.taps_before(self.padded, output * self.stride.get())
    }

    /// How many taps of a window at `start` lie before `place`.
    #[inline(always)]
    fn taps_before(&self, place: usize, start: usize) -> usize {
        let distance = place.saturating_sub(start);
        if distance > self.reach { self.taps } else { steps(distance, self.dilation) }
    }
}
