//! Going back through functions of each row of `N` values.

use super::copies::assign_slice;
use crate::arch::{
    Backward, Pointwise, dispatch, keep_rolled,
    portable::conv::{Binary, Convolve},
    sqrt,
};

/// The rows of `d_x` and of `x`, each with its entry of `d_y`.
#[inline(always)]
fn rows<'a, const N: usize, D>(
    d_x: &'a mut [f32],
    x: &'a [f32],
    d_y: &'a [D],
) -> impl Iterator<Item = ((&'a mut [f32; N], &'a [f32; N]), &'a D)> {
    const { assert!(N > 0) };
    d_x.as_chunks_mut().0.iter_mut().zip(x.as_chunks().0).zip(d_y)
}

/// Back through a softmax that gave `y`.
pub fn softmax<const N: usize>(d_y: &[f32], y: &[f32], d_x: &mut [f32]) {
    dispatch!(|k| for ((d_x, y), d) in rows::<N, [f32; N]>(d_x, y, d_y.as_chunks().0) {
        k.add_product(d_x, y, d);
        k.mix(d_x, 1.0, y, -k.dot(y, d));
    });
}

/// Back through a log-softmax that gave `y`.
pub fn log_softmax<const N: usize>(d_y: &[f32], y: &[f32], d_x: &mut [f32]) {
    for ((d_x, y), d) in rows::<N, [f32; N]>(d_x, y, d_y.as_chunks().0) {
        let total: f32 = d.iter().sum();
        for (d_x, (&y, d)) in d_x.iter_mut().zip(y.iter().zip(d)) {
            *d_x += d - total * libm::expf(y);
            keep_rolled();
        }
    }
}

/// Back through [`normalize`](crate::math::normalize) of each row of `x`. `spare` holds a row.
pub fn normalize<const N: usize>(d: &mut [f32], x: &[f32], epsilon: f32, spare: &mut [f32; N]) {
    const { assert!(N > 0) };
    let (count, centred) = (N as f32, spare);
    for (d, x) in d.as_chunks_mut::<N>().0.iter_mut().zip(x.as_chunks::<N>().0) {
        assign_slice(centred, x);
        dispatch!(|k| {
            let variance = k.center(centred, k.total(x) / count) / count + epsilon;
            let (scale, along) = (1.0 / sqrt(variance), k.dot(d, centred) / (count * variance));
            // The result has no mean and a fixed length, so those two parts of `d` are lost.
            let mean = k.total(d) / count;
            k.scalar(Binary::Add, d, -mean);
            k.mix(d, scale, centred, -scale * along);
        });
    }
}

/// Back through each row's sum.
pub fn sum<const N: usize>(d_y: &[f32], d_x: &mut [f32]) {
    const { assert!(N > 0) };
    dispatch!(|k| for (d_x, &d) in d_x.as_chunks_mut::<N>().0.iter_mut().zip(d_y) {
        k.scalar(Binary::Add, d_x, d);
        keep_rolled();
    });
}

/// Back through each row's greatest value, or else its least. Of equal ones, the first counts.
pub fn extreme<const N: usize>(d_y: &[f32], x: &[f32], greatest: bool, d_x: &mut [f32]) {
    for ((d_x, x), d) in rows::<N, f32>(d_x, x, d_y) {
        let beats = |x, best| if greatest { x > best } else { x < best };
        let best = d_x.iter_mut().zip(x).reduce(|a, b| if beats(b.1, a.1) { b } else { a });
        if let Some((d_x, _)) = best {
            *d_x += d;
        }
    }
}

/// Back through each row's product. It does not divide, since a factor may be zero.
pub fn factors<const N: usize>(d_y: &[f32], x: &[f32], d_x: &mut [f32], spare: &mut [f32; N]) {
    for ((d_x, x), &d) in rows::<N, f32>(d_x, x, d_y) {
        let (mut before, mut after) = (d, 1.0);
        for (later, x) in spare.iter_mut().zip(x).rev() {
            (*later, after) = (after, after * x);
            keep_rolled();
        }
        for ((d_x, x), later) in d_x.iter_mut().zip(x).zip(&*spare) {
            (*d_x, before) = (*d_x + before * later, before * x);
            keep_rolled();
        }
    }
}
