//! Kernels of the backward pass and of the optimizers.
//!
//! A back end speeds up the panels of a packed matrix. A row that is in none is a run of floats,
//! and goes through [`mix_two`](Backward::mix_two).

use super::{Portable, pointwise::kernel};
use crate::arch::{
    Kernels, Matrix, keep_rolled,
    lanes::Vector,
    matrix::{HALF, PANEL},
};

/// A float for each row of a panel.
pub(crate) type Column = [f32; PANEL];

/// The same for half a panel.
pub(crate) type Half = [f32; HALF];

pub(crate) trait Backward: Kernels {
    #[inline(always)]
    fn zero(self, out: &mut [f32]) {
        out.fill(0.0);
    }

    kernel! {
        /// Unlike [`copy`](super::pointwise::Pointwise::copy), it keeps the smallest values.
        fn assign(_k, _out, x) = x
    }
    kernel!(fn add(_k, sum, x) = sum + x);
    kernel!(fn product(_k, _out, a, b) = a * b);
    kernel!(fn times_difference(_k, _out, d, a, b) = d * (a - b));
    kernel!(fn times_complement(k, _out, d, a) = d * (k.splat(1.0) - a));
    kernel! {
        /// Replaces a sigmoid's result `y`, whose gradient is `d`, with its argument's gradient.
        fn through_sigmoid(k, y, d) = d * y * (k.splat(1.0) - y)
    }
    kernel! {
        /// The same, for `tanh`.
        fn through_tanh(k, y, d) = d * (k.splat(1.0) - y * y)
    }

    kernel! {
        /// Keeps a gradient that vanishes from becoming subnormal, as a state is kept.
        fn flush_gradient(k, d) = k.flush(d)
    }

    /// Sets `d` to zero where a ReLU's result `y` is.
    #[inline(always)]
    fn keep_positive(self, d: &mut [f32], y: &[f32]) {
        for (d, y) in d.iter_mut().zip(y) {
            // As integers, so that neither passes through an FPU.
            *d = f32::from_bits(if y.to_bits().cast_signed() > 0 { d.to_bits() } else { 0 });
            keep_rolled();
        }
    }

    /// Where `x` equals `y`, adds `from` to `to` and leaves zero in its place.
    #[inline(always)]
    fn move_where_equal(self, to: &mut [f32], from: &mut [f32], x: &[f32], y: &[f32]) {
        for ((to, from), (x, y)) in to.iter_mut().zip(from).zip(x.iter().zip(y)) {
            if x == y {
                *to += core::mem::take(from);
            }
            keep_rolled();
        }
    }

    /// Adds `by[0] * x[0] + by[1] * x[1]` to `out`.
    #[inline(always)]
    fn mix_two(self, out: &mut [f32], x: [&[f32]; 2], by: [f32; 2]) {
        self.kernel(
            #[inline(always)]
            || {
                let by = [self.splat(by[0]), self.splat(by[1])];
                self.update(
                    out,
                    x,
                    #[inline(always)]
                    |out, [a, b]| b.fma(by[1], a.fma(by[0], out)),
                );
            },
        )
    }

    /// `out = keep * out + by * x`.
    #[inline(always)]
    fn mix(self, out: &mut [f32], keep: f32, x: &[f32], by: f32) {
        self.kernel(
            #[inline(always)]
            || {
                let (keep, by) = (self.splat(keep), self.splat(by));
                self.update(
                    out,
                    [x],
                    #[inline(always)]
                    |out, [x]| x.fma(by, out * keep),
                );
            },
        )
    }

    #[inline(always)]
    fn dot(self, mut a: &[f32], mut b: &[f32]) -> f32 {
        self.kernel(
            #[inline(always)]
            || {
                let (mut sum, mut left) = (self.splat(0.0), a.len().min(b.len()));
                while left > 0 {
                    let len = left.min(Self::WIDTH);
                    let (Some(a), Some(b)) = (a.split_off(..len), b.split_off(..len)) else {
                        break;
                    };
                    sum = self.load(a).fma(self.load(b), sum);
                    left -= len;
                    keep_rolled();
                }
                sum.sum()
            },
        )
    }

    /// Adds `matrixᵀ d` to `out`. The bias plays no part.
    #[cfg_attr(simd, inline(always))]
    #[cfg_attr(not(simd), inline(never))]
    fn add_transposed(self, out: &mut [f32], matrix: &Matrix<'_>, d: &[f32]) {
        let Some(out) = out.get_mut(..matrix.columns()) else { return };
        let Some((panels, short, rows)) = by_layout(matrix, d) else { return };
        let mut weights = matrix.weights();
        let Some(full) = weights.split_off(..panels.len() * PANEL * out.len()) else { return };
        if !full.is_empty() {
            self.add_transposed_panels(out, full.as_chunks().0, panels);
        }
        if !short.is_empty() {
            let panel = weights.split_off(..short.len() * out.len()).unwrap_or_default();
            self.add_transposed_short(out, panel, short);
        }
        for d in rows.chunks(2) {
            let first = weights.split_off(..out.len()).unwrap_or_default();
            let second = weights.split_off(..out.len()).unwrap_or(first);
            self.mix_two(out, [first, second], [d[0], d.get(1).copied().unwrap_or(0.0)]);
            keep_rolled();
        }
    }

    /// [`add_transposed`](Self::add_transposed) for a short panel of `d.len()` rows.
    #[inline(always)]
    fn add_transposed_short(self, out: &mut [f32], mut weights: &[f32], d: &[f32]) {
        for out in out {
            *out += self.dot(weights.split_off(..d.len()).unwrap_or_default(), d);
            keep_rolled();
        }
    }

    /// [`add_transposed`](Self::add_transposed) for `d.len()` panels of `out.len()` columns.
    #[inline(always)]
    fn add_transposed_panels(self, out: &mut [f32], weights: &[Column], d: &[Column]) {
        let mut columns = weights.iter();
        for d in d {
            for (out, column) in out.iter_mut().zip(&mut columns) {
                *out += self.dot(column, d);
            }
        }
    }

    /// Adds the gradients of two products with `matrix`, `d[0] x[0]ᵀ + d[1] x[1]ᵀ`, to `sums`, which
    /// is laid out as its weights are. If it has a bias, adds `d[0] + d[1]` to `bias`.
    ///
    /// One product at a time would be bound by the loading and storing of `sums`.
    #[cfg_attr(simd, inline(always))]
    #[cfg_attr(not(simd), inline(never))]
    fn add_outer(
        self,
        [mut sums, bias]: [&mut [f32]; 2],
        matrix: &Matrix<'_>,
        d: [&[f32]; 2],
        x: [&[f32]; 2],
    ) {
        let columns = matrix.columns();
        let (Some(x0), Some(x1)) = (x[0].get(..columns), x[1].get(..columns)) else { return };
        let (Some(d0), Some(d1)) = (by_layout(matrix, d[0]), by_layout(matrix, d[1])) else {
            return;
        };
        let mut bias = if matrix.bias().is_some() { bias } else { &mut [] };
        for d in d0.0.iter().zip(d1.0) {
            let Some(panel) = sums.split_off_mut(..PANEL * columns) else { return };
            let bias = bias.split_off_mut(..PANEL).and_then(|bias| bias.first_chunk_mut());
            self.add_outer_panel(panel.as_chunks_mut().0, bias, d.into(), [x0, x1]);
        }
        let (full, height) = (d0.0.len() * PANEL, d0.1.len());
        if full == matrix.rows() {
            return;
        }
        // A short panel is two halves that overlap. The rows that were done take zeros.
        let panel = sums.split_off_mut(..height * columns).unwrap_or_default();
        let mut done = 0;
        while done < height {
            let top = done.min(height.wrapping_sub(HALF));
            let (Some(a), Some(b), Some(sums)) = (
                d0.1.get(top..).and_then(<[f32]>::first_chunk),
                d1.1.get(top..).and_then(<[f32]>::first_chunk),
                panel.get_mut(top..),
            ) else {
                return;
            };
            let mut halves: [Half; 2] = [*a, *b];
            for row in 0..HALF.min(done - top) {
                (halves[0][row], halves[1][row]) = (0.0, 0.0);
                keep_rolled();
            }
            self.add_outer_half(sums, height, &halves, [x0, x1]);
            done = top + HALF;
        }
        for (&a, &b) in d0.2.iter().zip(d1.2) {
            self.mix_two(sums.split_off_mut(..columns).unwrap_or_default(), [x0, x1], [a, b]);
            keep_rolled();
        }
        let rest = |which: usize| d[which].get(full..matrix.rows()).unwrap_or_default();
        self.mix_two(bias, [rest(0), rest(1)], [1.0; 2]);
    }

    /// [`add_outer`](Self::add_outer) for eight rows, whose columns start `stride` apart.
    #[inline(always)]
    fn add_outer_half(self, sums: &mut [f32], stride: usize, d: &[Half; 2], x: [&[f32]; 2]) {
        for (column, (&x0, &x1)) in sums.chunks_mut(stride.max(1)).zip(x[0].iter().zip(x[1])) {
            self.mix_two(column, [&d[0], &d[1]], [x0, x1]);
        }
    }

    /// [`add_outer`](Self::add_outer) for one full panel.
    #[inline(always)]
    fn add_outer_panel(
        self,
        sums: &mut [Column],
        bias: Option<&mut Column>,
        d: [&Column; 2],
        x: [&[f32]; 2],
    ) {
        self.kernel(
            #[inline(always)]
            || {
                let columns = sums.iter_mut().zip(x[0].iter().zip(x[1]));
                for (column, (&x0, &x1)) in columns.chain(bias.zip(Some((&1.0, &1.0)))) {
                    let (x0, x1) = (self.splat(x0), self.splat(x1));
                    self.update(
                        column,
                        [d[0], d[1]],
                        #[inline(always)]
                        |sum, [d0, d1]| d1.fma(x1, d0.fma(x0, sum)),
                    );
                }
            },
        )
    }
}

impl Backward for Portable {}

/// For how many columns [`Backward::add_outer_half`] has all that it needs.
#[cfg(any(backend = "cortex_m4", backend = "helium"))]
#[inline(always)]
pub(crate) fn half_columns(sums: &[f32], stride: usize, x: [&[f32]; 2]) -> usize {
    let columns = x[0].len().min(x[1].len());
    let last = columns.checked_sub(1).and_then(|last| last.checked_mul(stride));
    if last.is_some_and(|last| sums.len().saturating_sub(last) >= HALF) { columns } else { 0 }
}

/// Cuts a float for each row of `matrix` into those of its full panels, of its short panel, and of
/// the rows after its panels.
#[inline(always)]
fn by_layout<'d>(
    matrix: &Matrix<'_>,
    d: &'d [f32],
) -> Option<(&'d [Column], &'d [f32], &'d [f32])> {
    let (paneled, rows) = d.get(..matrix.rows())?.split_at_checked(matrix.paneled())?;
    let (full, short) = paneled.as_chunks();
    Some((full, short, rows))
}
