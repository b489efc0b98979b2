//! What the code that `elman import` writes is made of, besides layers.
//!
//! It is not meant for use by hand. Generated code is committed, so it must go on compiling: items
//! here can be added, but never changed.

pub mod integer;
mod scaled;
mod time;
mod weights;

pub use scaled::{Scaled, scaled_rows};
pub use time::Time;
pub use weights::{gates, int8_cell, int8_dense, kernels, matrix, numbers, range, vector};

use crate::{Error, arch::keep_rolled, conv::History, math::Element};

/// Parts of an array, whose bounds the compiler checks.
pub trait Part<T> {
    /// `N` values from `START`.
    fn part<const START: usize, const N: usize>(&self) -> &[T; N];

    /// `N` values from `START`.
    fn part_mut<const START: usize, const N: usize>(&mut self) -> &mut [T; N];
}

impl<T, const LEN: usize> Part<T> for [T; LEN] {
    #[inline(always)]
    fn part<const START: usize, const N: usize>(&self) -> &[T; N] {
        const { assert!(N > 0 && START + N <= LEN) };
        &self[START..].as_chunks().0[0]
    }

    #[inline(always)]
    fn part_mut<const START: usize, const N: usize>(&mut self) -> &mut [T; N] {
        const { assert!(N > 0 && START + N <= LEN) };
        &mut self[START..].as_chunks_mut().0[0]
    }
}

/// Replaces each of `values` with `f` of it and the same one of `other`, which repeats as needed.
#[inline(always)]
pub fn zip<T: Copy, U: Copy, const N: usize>(
    values: &mut [T],
    other: &[U; N],
    f: impl Fn(T, U) -> T,
) {
    const { assert!(N > 0) };
    for row in values.as_chunks_mut::<N>().0 {
        row.iter_mut().zip(other).for_each(|(a, &b)| *a = f(*a, b));
    }
}

/// Writes `f` of each value of `from`.
#[inline(always)]
pub fn map<T: Copy, U>(from: &[T], to: &mut [U], f: impl Fn(T) -> U) {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = f(from));
}

/// Folds each row of `N` values into one.
#[inline(always)]
pub fn reduce<const N: usize>(from: &[f32], to: &mut [f32], f: impl Fn(f32, f32) -> f32) {
    const { assert!(N > 0) };
    for (row, to) in from.as_chunks::<N>().0.iter().zip(to) {
        *to = row.iter().copied().reduce(&f).unwrap_or_default();
        keep_rolled();
    }
}

/// Calls `f` on each row of `I` values, and the row of `O` that goes with it.
#[inline(always)]
pub fn each_row<const I: usize, const O: usize>(
    from: &[f32],
    to: &mut [f32],
    f: impl Fn(&[f32; I]) -> [f32; O],
) {
    const { assert!(I > 0 && O > 0) };
    for (from, to) in from.as_chunks().0.iter().zip(to.as_chunks_mut().0) {
        *to = f(from);
        keep_rolled();
    }
}

/// Calls `scan` on each sequence of `I` inputs, with its state of `S` values and room for `O` outputs.
/// `output` takes all the outputs, and after them the final states.
#[inline(always)]
pub fn each_sequence<const I: usize, const S: usize, const O: usize>(
    inputs: &[f32],
    initial: &[f32],
    output: &mut [f32],
    scan: impl Fn(&[f32], &mut [f32], &mut [f32]) -> Result<(), Error>,
) {
    const { assert!(I > 0 && S > 0 && O > 0) };
    let Some((outputs, states)) =
        output.split_at_mut_checked(output.len().wrapping_sub(initial.len()))
    else {
        return;
    };
    let sequences = inputs.as_chunks::<I>().0.iter().zip(outputs.as_chunks_mut::<O>().0);
    let states = states.as_chunks_mut::<S>().0.iter_mut().zip(initial.as_chunks().0);
    for ((inputs, outputs), (state, initial)) in sequences.zip(states) {
        *state = *initial;
        _ = scan(inputs, state, outputs);
        keep_rolled();
    }
}

/// Copies in two loops, the outer first, from the positions `start`. Each loop is its count, and its
/// strides in `from` and in `to`.
#[inline(always)]
pub fn copy<T: Copy>(from: &[T], to: &mut [T], start: [usize; 2], loops: &[[isize; 3]; 2]) {
    let ([rows, from_row, to_row], [count, from_stride, to_stride]) = (loops[0], loops[1]);
    let [mut first, mut first_target] = start;
    for _ in 0..rows {
        let (mut source, mut target) = (first, first_target);
        for _ in 0..count {
            if let (Some(from), Some(to)) = (from.get(source), to.get_mut(target)) {
                *to = *from;
            }
            source = source.wrapping_add_signed(from_stride);
            target = target.wrapping_add_signed(to_stride);
        }
        first = first.wrapping_add_signed(from_row);
        first_target = first_target.wrapping_add_signed(to_row);
    }
}

/// Copies single values. Each entry of `table` is a position in `from`, and one in `to`.
#[inline(never)]
pub fn gather<T: Copy>(from: &[T], to: &mut [T], table: &[[u32; 2]]) {
    for &[source, target] in table {
        if let (Some(from), Some(to)) = (from.get(source as usize), to.get_mut(target as usize)) {
            *to = *from;
        }
    }
}

/// Fills `to` with frames of `ring`, the oldest first and ending with the frame `ago`.
pub fn unroll<const N: usize, const DEPTH: usize, T: Element>(
    ring: &History<N, DEPTH, T>,
    ago: usize,
    to: &mut [T],
) {
    const { assert!(N > 0) };
    for (older, frame) in to.as_chunks_mut::<N>().0.iter_mut().rev().enumerate() {
        _ = crate::math::copy(ring.ago(ago.wrapping_add(older)), frame, const { &[[N, 1, 1]] });
        keep_rolled();
    }
}

/// Pushes each of `frames`, the oldest first.
pub fn push_each<const N: usize, const DEPTH: usize, T: Element>(
    frames: &[T],
    ring: &mut History<N, DEPTH, T>,
) {
    const { assert!(N > 0) };
    for frame in frames.as_chunks().0 {
        ring.push(frame);
        keep_rolled();
    }
}

/// The input of a self-test: `scale` of the next numbers of a linear congruential generator.
pub fn noise<T: Copy + Default, const N: usize>(
    seed: &mut u16,
    scale: impl Fn(u16) -> T,
) -> [T; N] {
    let mut values = [T::default(); N];
    for value in &mut values {
        *seed = seed.wrapping_mul(25173).wrapping_add(13849);
        *value = scale(*seed);
    }
    values
}
