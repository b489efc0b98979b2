//! Going back through products that have no weights to learn.

use super::{copies::assign_slice, elementwise::add_slice};
use crate::{
    arch::{Backward, dispatch},
    audio::FftView,
    conv::Banded,
    math,
};

/// For each `m` by `k` matrix of `a`, adds its product with a `k` by `n` one of `b`, which may be
/// `transposed`. `spare` holds one result.
pub fn add_matmul(
    mut sums: &mut [f32],
    [mut a, mut b]: [&[f32]; 2],
    sizes @ [m, k, n]: [usize; 3],
    transposed: bool,
    spare: &mut [f32],
) {
    let Some(product @ [_, ..]) = spare.get_mut(..m * n) else { return };
    while let (Some(sums), Some(a), Some(b)) =
        (sums.split_off_mut(..m * n), a.split_off(..m * k), b.split_off(..k * n))
    {
        _ = match transposed {
            true => math::matmul_transposed(a, b, sizes, product),
            false => math::matmul(a, b, sizes, product),
        };
        add_slice(sums, product);
    }
}

/// The same where it is `a` that is stored as its transpose. `spare` also holds one of those.
pub fn add_transposed_matmul(
    mut sums: &mut [f32],
    [mut a, mut b]: [&[f32]; 2],
    sizes @ [m, k, n]: [usize; 3],
    spare: &mut [f32],
) {
    let Some((upright @ [_, ..], spare)) = spare.split_at_mut_checked(m * k) else { return };
    while let (Some(sums), Some(a), Some(b)) =
        (sums.split_off_mut(..m * n), a.split_off(..m * k), b.split_off(..k * n))
    {
        _ = math::transpose(a, [k, m], upright);
        add_matmul(sums, [upright, b], sizes, false, spare);
    }
}

/// Back through [`Banded::forward_rows`].
pub fn bands(layer: &Banded<'_>, mut d_y: &[f32], d_x: &mut [f32]) {
    let (inputs, bands, weights) = layer.parts();
    for d_x in d_x.chunks_mut(inputs.max(1)) {
        let mut weights = weights;
        for (&[start, len], &d) in
            bands.iter().zip(d_y.split_off(..bands.len()).unwrap_or_default())
        {
            let band = weights.split_off(..len.into()).unwrap_or_default();
            let d_x = d_x.get_mut(start.into()..).unwrap_or_default();
            dispatch!(|k| k.mix(d_x, 1.0, band, d));
        }
    }
}

/// Back through the transform of each row, or its `inverse`. `spare` holds a row of each side.
///
/// The transpose of either is the other, but for a factor of half the size. The first and the last
/// bin have no mirror image and no imaginary part, so their factor differs by two.
pub fn fft(layer: FftView<'_>, inverse: bool, d_y: &[f32], d_x: &mut [f32], spare: &mut [f32]) {
    let size = layer.size();
    let [from, to] = if inverse { [size, size + 2] } else { [size + 2, size] };
    let Some((given, result)) = spare.split_at_mut_checked(from) else { return };
    let Some(result) = result.get_mut(..to) else { return };
    let scale_ends = |bins: &mut [f32], by: f32| {
        if let [first, first_i, .., last, last_i] = bins {
            (*first, *first_i, *last, *last_i) = (*first * by, 0.0, *last * by, 0.0);
        }
    };
    for (d_y, d_x) in d_y.chunks(from.max(1)).zip(d_x.chunks_mut(to.max(1))) {
        assign_slice(given, d_y);
        let factor = if inverse {
            _ = layer.forward(given, result);
            scale_ends(result, 0.5);
            2.0 / size as f32
        } else {
            scale_ends(given, 2.0);
            _ = layer.inverse(given, result);
            size as f32 / 2.0
        };
        dispatch!(|k| k.mix(d_x, 1.0, result, factor));
    }
}
