//! What the forward pass leaves for the backward pass.

use super::copies::assign;
use crate::{
    conv::History,
    generated::{Part, Time},
};

/// Room for `N` values, which come off in the reverse of the order that they went on.
pub struct Stack<const N: usize> {
    values: [f32; N],
    len: usize,
}

impl<const N: usize> Stack<N> {
    /// An empty one.
    #[allow(clippy::new_without_default, reason = "it would pass through the stack")]
    pub const fn new() -> Self {
        Self { values: [0.0; N], len: 0 }
    }

    /// Forgets the values.
    #[inline]
    pub const fn clear(&mut self) {
        self.len = 0;
    }

    /// Adds `values`.
    #[inline(always)]
    pub fn push<const M: usize>(&mut self, values: &[f32; M]) {
        if let Some(room) = self.room(M).first_chunk_mut() {
            assign(room, values);
        }
    }

    /// Adds `len` values, and lends them to be written.
    #[inline(always)]
    pub fn room(&mut self, len: usize) -> &mut [f32] {
        let start = self.len;
        self.len = start.wrapping_add(len);
        self.values.get_mut(start..self.len).unwrap_or_default()
    }

    /// The means to take values off, and to go on reading them.
    #[inline(always)]
    pub fn rewind(&mut self) -> Rewind<'_, N> {
        Rewind { values: &self.values, len: &mut self.len }
    }
}

/// A [`Stack`] that is being emptied.
pub struct Rewind<'a, const N: usize> {
    values: &'a [f32; N],
    len: &'a mut usize,
}

impl<'a, const N: usize> Rewind<'a, N> {
    /// Takes off the last `M` values, if they `were_pushed` in this step. If not, it gives any.
    #[inline(always)]
    pub fn pop<const M: usize>(&mut self, were_pushed: bool) -> &'a [f32; M] {
        if were_pushed {
            *self.len = self.len.wrapping_sub(M);
        }
        let last = self.values.get(*self.len..).and_then(<[f32]>::first_chunk);
        last.unwrap_or(self.values.part::<0, M>())
    }
}

/// Undoes the push that dropped the frame `dropped`.
#[inline]
pub fn restore<const N: usize, const DEPTH: usize>(
    ring: &mut History<N, DEPTH>,
    dropped: &[f32; N],
) {
    assign(ring.retreat(), dropped);
}

/// The time in step `t` after `start`, if there were so many `inputs` and then a flush.
///
/// This count does not go round, which no clock can tell.
#[inline]
pub fn time_at(start: Time, t: usize, inputs: usize) -> Time {
    let ([before, _], taken) = (start.read(), t.wrapping_add(1));
    Time::restore(&[before + taken as f32, taken.saturating_sub(inputs) as f32])
}
