//! Going back through copies.
//!
//! A copy's gradient *drains* from its target `d_y` to its source `d_x`: it is added there, and the
//! target is left with zeros, because what it held before the copy had no effect. An empty `d_x`
//! takes nothing.

use super::{Rows, add};
use crate::arch::{Backward, dispatch, keep_rolled};

/// Up to this many values, a loop in place is cheaper than a call.
pub(super) const INLINE: usize = 4;

/// Faster than a microcontroller's `memcpy`.
#[inline(always)]
pub(super) fn assign<const N: usize>(to: &mut [f32; N], from: &[f32; N]) {
    if N <= INLINE {
        *to = *from;
    } else {
        assign_slice(to, from);
    }
}

#[inline(never)]
pub(super) fn assign_slice(to: &mut [f32], from: &[f32]) {
    dispatch!(|k| k.assign(to, from));
}

/// Sets the values to zero.
#[inline(always)]
pub fn zero(d: &mut [f32]) {
    dispatch!(|k| k.zero(d));
}

/// Back through a plain copy.
#[inline(always)]
pub fn drain(d_y: &mut [f32], d_x: &mut [f32]) {
    add(d_x, d_y);
    zero(d_y);
}

/// Back through [`copy`](crate::generated::copy), with its `start` and `loops`.
#[inline(always)]
pub fn drain_strided(d_y: &mut [f32], d_x: &mut [f32], start: [usize; 2], loops: &[[isize; 3]; 2]) {
    let ([rows, x_row, y_row], [count, x_stride, y_stride]) = (loops[0], loops[1]);
    let [mut first_x, mut first_y] = start;
    for _ in 0..rows {
        if (x_stride, y_stride) == (1, 1) {
            let run = d_y.get_mut(first_y..first_y.wrapping_add_signed(count));
            let source = d_x.get_mut(first_x..first_x.wrapping_add_signed(count));
            drain(run.unwrap_or_default(), source.unwrap_or_default());
        } else {
            let (mut x, mut y) = (first_x, first_y);
            for _ in 0..count {
                drain_one(d_y.get_mut(y), d_x.get_mut(x));
                (x, y) = (x.wrapping_add_signed(x_stride), y.wrapping_add_signed(y_stride));
            }
        }
        first_x = first_x.wrapping_add_signed(x_row);
        first_y = first_y.wrapping_add_signed(y_row);
        keep_rolled();
    }
}

/// Back through [`gather`](crate::generated::gather), with its `table`.
#[inline(never)]
pub fn drain_gathered(d_y: &mut [f32], d_x: &mut [f32], table: &[[u32; 2]]) {
    for &[x, y] in table {
        drain_one(d_y.get_mut(y as usize), d_x.get_mut(x as usize));
    }
}

#[inline(always)]
fn drain_one(d_y: Option<&mut f32>, d_x: Option<&mut f32>) {
    let d = d_y.map_or(0.0, core::mem::take);
    if let Some(d_x) = d_x {
        *d_x += d;
    }
}

/// The gradient of a [`History`](crate::conv::History), which turns the other way.
pub struct Ring<const N: usize, const DEPTH: usize> {
    /// Each is older than the one before it.
    frames: [[f32; N]; DEPTH],
    newest: u32,
}

impl<const N: usize, const DEPTH: usize> Ring<N, DEPTH> {
    /// All zeros.
    #[allow(clippy::new_without_default, reason = "it would pass through the stack")]
    pub const fn new() -> Self {
        const { assert!(N > 0 && DEPTH > 0) };
        Self { frames: [[0.0; N]; DEPTH], newest: 0 }
    }

    /// The gradient of the frame that came `steps` before the newest.
    #[inline(always)]
    pub fn ago(&mut self, steps: usize) -> &mut [f32; N] {
        &mut self.frames[self.place(steps)]
    }

    #[inline(always)]
    fn place(&self, steps: usize) -> usize {
        let place = (self.newest as usize).wrapping_add(steps);
        (if place < DEPTH { place } else { place - DEPTH }).min(DEPTH - 1)
    }

    /// Back through a push. The frame that it dropped had no effect after that.
    #[inline]
    pub fn drain_newest(&mut self, d_x: &mut [f32]) {
        drain(self.ago(0), d_x);
        self.newest = self.place(1) as u32;
    }

    /// Back through [`unroll`](crate::generated::unroll).
    pub fn drain_unrolled(&mut self, ago: usize, d_y: &mut [f32]) {
        for (older, frame) in d_y.as_chunks::<N>().0.iter().rev().enumerate() {
            add(self.ago(ago.wrapping_add(older)), frame);
            keep_rolled();
        }
        zero(d_y);
    }
}

/// Frames of a ring, by how many turns ago it took each.
impl<const N: usize, const DEPTH: usize, const H: usize> Rows
    for (&mut Ring<N, DEPTH>, &[usize; H])
{
    #[inline]
    fn row(&mut self, index: usize, _: usize) -> &mut [f32] {
        match self.1.get(index) {
            Some(&ago) => self.0.ago(ago),
            None => &mut [],
        }
    }
}
