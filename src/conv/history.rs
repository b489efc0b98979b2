//! The last frames of a stream.

use core::fmt;

use crate::arch::portable::conv::{Element, copy};

/// A ring of the last `DEPTH` frames of `N` values, which are `f32`s or `i16`s. It starts as
/// zeros, which is a causal convolution's padding, and a frame once written is never moved.
///
/// A kernel of `H` taps with a dilation of `d` needs a depth of `(H - 1) * d + 1`.
///
/// ```
/// let mut past = elman::conv::History::<1, 3>::new();
/// past.push(&[1.0]);
/// past.push(&[2.0]);
/// assert_eq!((past.ago(0), past.ago(1), past.ago(2)), (&[2.0], &[1.0], &[0.0]));
/// assert_eq!(past.rows(2), [[0.0], [2.0]]);
/// ```
#[derive(Clone)]
pub struct History<const N: usize, const DEPTH: usize, T = f32> {
    frames: [[T; N]; DEPTH],
    /// Not a `usize`, so that a history has the same size and alignment on every target.
    oldest: u32,
}

impl<const N: usize, const DEPTH: usize, T: Element> History<N, DEPTH, T> {
    /// Frames of zeros. A depth of zero does not compile.
    pub const fn new() -> Self {
        Self::from_frames([[T::ZERO; N]; DEPTH])
    }

    /// These frames, oldest first. A stream into a maximum starts from minus infinity.
    pub const fn from_frames(frames: [[T; N]; DEPTH]) -> Self {
        const { assert!(DEPTH > 0 && DEPTH as u64 >> 32 == 0, "a history holds 1 to 2^32 - 1 frames") };
        Self { frames, oldest: 0 }
    }

    /// Sets every frame to zeros, in place.
    pub fn reset(&mut self) {
        self.frames.as_flattened_mut().fill(T::ZERO);
    }

    /// Adds a frame, and drops the oldest.
    #[inline]
    pub fn push(&mut self, frame: &[T; N]) {
        // Faster than a microcontroller's `memcpy`.
        _ = copy(frame, self.advance(), const { &[[N, 1, 1]] });
    }

    /// Makes the oldest frame the newest, and lends it to be overwritten: a [`push`](Self::push)
    /// with no copy.
    #[inline]
    pub fn advance(&mut self) -> &mut [T; N] {
        let slot = self.oldest();
        self.oldest = if slot + 1 < DEPTH { slot as u32 + 1 } else { 0 };
        &mut self.frames[slot]
    }

    /// Undoes [`advance`](Self::advance): makes the newest frame the oldest, and lends it.
    #[inline]
    pub(crate) fn retreat(&mut self) -> &mut [T; N] {
        self.oldest = self.oldest().checked_sub(1).unwrap_or(DEPTH - 1) as u32;
        &mut self.frames[self.oldest()]
    }

    /// The frame that came `steps` before the newest, or zeros if it has been dropped.
    #[inline]
    pub fn ago(&self, steps: usize) -> &[T; N] {
        self.get(steps).unwrap_or(T::zeros())
    }

    /// The rows for a kernel of `H` taps along time, `dilation` frames apart, of which the last is
    /// the newest frame. A frame that has been dropped is an empty row, and so is padding.
    #[cfg_attr(not(compact), inline(always))]
    pub fn rows<const H: usize>(&self, dilation: usize) -> [&[T]; H] {
        // `array::from_fn` is not always inlined, and then takes several times as long.
        let (mut rows, mut steps) = ([&[][..]; H], 0_usize);
        for row in rows.iter_mut().rev() {
            if let Some(frame) = self.get(steps) {
                *row = frame;
            }
            steps = steps.saturating_add(dilation);
        }
        rows
    }

    /// Every frame, oldest first.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = &[T; N]> {
        let (newer, older) = self.frames.split_at(self.oldest());
        older.iter().chain(newer)
    }

    /// Every frame, oldest first, to be changed.
    pub fn frames_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut [T; N]> {
        let oldest = self.oldest();
        let (newer, older) = self.frames.split_at_mut(oldest);
        older.iter_mut().chain(newer)
    }

    #[inline(always)]
    fn get(&self, steps: usize) -> Option<&[T; N]> {
        let slot = self.oldest() + (DEPTH - 1).checked_sub(steps)?;
        Some(&self.frames[(if slot < DEPTH { slot } else { slot - DEPTH }).min(DEPTH - 1)])
    }

    /// The oldest frame's slot, in a form that the compiler can see is within the ring.
    #[inline(always)]
    fn oldest(&self) -> usize {
        (self.oldest as usize).min(DEPTH - 1)
    }
}

impl<const N: usize, const DEPTH: usize, T: Element> Default for History<N, DEPTH, T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Histories are equal if their frames are, wherever in the ring those lie.
impl<const N: usize, const DEPTH: usize, T: Element + PartialEq> PartialEq
    for History<N, DEPTH, T>
{
    fn eq(&self, other: &Self) -> bool {
        self.frames().eq(other.frames())
    }
}

impl<const N: usize, const DEPTH: usize, T: Element + fmt::Debug> fmt::Debug
    for History<N, DEPTH, T>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.frames()).finish()
    }
}
