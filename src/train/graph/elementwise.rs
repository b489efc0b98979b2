//! Going back through functions of each element.
//!
//! Between the steps that need it, a result may be left infinite or NaN. Its gradient is zero then,
//! and the functions that take a rule keep it so.

use super::copies::INLINE;
use crate::{
    activation::Activation,
    arch::{Backward, Pointwise, dispatch, keep_rolled},
};

/// Adds `d` to `d_x`. If that is shorter, the operand was repeated, and takes each repetition's.
#[inline(always)]
pub fn add(d_x: &mut [f32], d: &[f32]) {
    #[inline(never)]
    fn repeated(d_x: &mut [f32], d: &[f32]) {
        match d_x {
            [] => {}
            [only] => *only += d.iter().sum::<f32>(),
            _ => dispatch!(|k| for d in d.chunks(d_x.len()) {
                k.add(d_x, d);
                keep_rolled();
            }),
        }
    }

    match d.len() {
        len if len != d_x.len() => repeated(d_x, d),
        ..=INLINE => d_x.iter_mut().zip(d).for_each(|(d_x, d)| *d_x += d),
        _ => add_slice(d_x, d),
    }
}

#[inline(never)]
pub(super) fn add_slice(d_x: &mut [f32], d: &[f32]) {
    dispatch!(|k| k.add(d_x, d));
}

/// [`add`], for `d` times `by`.
#[inline(never)]
pub fn add_product(d_x: &mut [f32], d: &[f32], by: &[f32]) {
    dispatch!(|k| match d_x {
        [] => {}
        [only] => *only += k.dot(d, by),
        _ => {
            for (d, by) in d.chunks(d_x.len()).zip(by.chunks(d_x.len())) {
                k.add_product(d_x, d, by);
                keep_rolled();
            }
        }
    });
}

/// Adds `rule` of each of `d`, `own` and `other` to `d_other`. Like `other`, that repeats.
#[inline(always)]
pub fn add_each<T: Copy, U: Copy, const N: usize>(
    d_other: &mut [f32; N],
    d: &[f32],
    (own, other): (&[T], &[U; N]),
    rule: impl Fn(f32, T, U) -> f32,
) {
    const { assert!(N > 0) };
    for (d, own) in d.as_chunks::<N>().0.iter().zip(own.as_chunks::<N>().0) {
        for ((d_other, &d), (&own, &other)) in d_other.iter_mut().zip(d).zip(own.iter().zip(other))
        {
            *d_other += if d == 0.0 { 0.0 } else { rule(d, own, other) };
            keep_rolled();
        }
    }
}

/// Replaces each of `d` with `rule` of it, `own` and `other`, which repeats.
#[inline(always)]
pub fn each<T: Copy, U: Copy, const N: usize>(
    d: &mut [f32],
    (own, other): (&[T], &[U; N]),
    rule: impl Fn(f32, T, U) -> f32,
) {
    const { assert!(N > 0) };
    for (d, own) in d.as_chunks_mut::<N>().0.iter_mut().zip(own.as_chunks::<N>().0) {
        for (d, (&own, &other)) in d.iter_mut().zip(own.iter().zip(other)) {
            *d = if *d == 0.0 { 0.0 } else { rule(*d, own, other) };
            keep_rolled();
        }
    }
}

/// One of the functions of [`math`](crate::math), at one value.
#[inline(always)]
pub fn at(x: f32, function: impl Fn(&mut [f32])) -> f32 {
    let mut values = [x];
    function(&mut values);
    values[0]
}

/// Back through a ReLU that gave `y`.
#[inline(never)]
pub fn relu(d: &mut [f32], y: &[f32]) {
    dispatch!(|k| k.keep_positive(d, y));
}

/// Back through `function` of `x`.
#[inline]
pub fn activation(function: Activation, d: &mut [f32], x: &[f32]) {
    const CHUNK: usize = 32;
    let mut y = [0.0; CHUNK];
    for (d, x) in d.chunks_mut(CHUNK).zip(x.chunks(CHUNK)) {
        let y = y.get_mut(..x.len()).unwrap_or_default();
        dispatch!(|k| {
            k.assign(y, x);
            function.apply(y);
            function.through(k, None, y, x, d);
            k.assign(d, y);
        });
    }
}
