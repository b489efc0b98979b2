//! A banded matrix as the kernels read it.

use super::{Convolve, lanes::dots};
use crate::arch::{dispatch, lanes::Lanes};

/// A `[start, length]` for each row, and the rows' weights, end to end.
#[derive(Clone, Copy)]
pub(crate) struct Bands<'a> {
    bands: &'a [[u16; 2]],
    weights: &'a [f32],
    needed: usize,
    reach: usize,
}

impl<'a> Bands<'a> {
    pub(crate) const fn new(bands: &'a [[u16; 2]], weights: &'a [f32]) -> Self {
        let (mut rest, mut needed, mut reach) = (bands, 0_usize, 0);
        while let [[start, len], later @ ..] = rest {
            let end = *start as usize + *len as usize;
            reach = if end > reach { end } else { reach };
            needed = needed.saturating_add(*len as usize);
            rest = later;
        }
        Self { bands, weights, needed, reach }
    }

    pub(crate) const fn len(&self) -> usize {
        self.bands.len()
    }

    pub(crate) const fn runs(&self) -> &'a [[u16; 2]] {
        self.bands
    }

    pub(crate) const fn weights(&self) -> &'a [f32] {
        self.weights
    }

    /// The sum of the bands' lengths.
    pub(crate) const fn needed(&self) -> usize {
        self.needed
    }

    /// The end of the band that ends last.
    pub(crate) const fn reach(&self) -> usize {
        self.reach
    }

    /// Writes each band's sum.
    #[inline]
    pub(crate) fn apply(&self, input: &[f32], out: &mut [f32]) {
        let whole = self.weights.len() >= self.needed && input.len() >= self.reach;
        if whole && (1..=out.len()).contains(&self.bands.len()) {
            let (weights, input, out) = (self.weights.as_ptr(), input.as_ptr(), out.as_mut_ptr());
            // SAFETY: all of that was just checked.
            dispatch!(|k| unsafe { k.bands(self.bands, weights, input, out) });
        }
    }
}

/// # Safety
///
/// As for [`Convolve::bands`].
#[inline(always)]
pub(super) unsafe fn sums(
    k: impl Lanes,
    bands: &[[u16; 2]],
    mut weights: *const f32,
    input: *const f32,
    out: *mut f32,
) {
    for (band, &[start, len]) in bands.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe {
            [*out.add(band)] = dots(k, input.add(start.into()), [weights], len.into());
            weights = weights.add(len.into());
        }
    }
}
