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

    /// A back end may take, in one pass, all the element-wise steps back through a standard GRU,
    /// as `train::cells` has them. Gives whether it did.
    #[inline(always)]
    fn through_gru(self, _d_h: &mut [f32], _h: &[f32], _deltas: &mut [f32]) -> bool {
        false
    }

    /// The same for a standard LSTM, given the gradients of `h` and `c`, the old `c`, and the
    /// `tanh` of the new one.
    #[inline(always)]
    fn through_lstm(self, _d: [&mut [f32]; 2], _c: [&[f32]; 2], _gates: &mut [f32]) -> bool {
        false
    }

    #[inline(always)]
    fn sum_of_squares(self, x: &[f32]) -> f32 {
        self.dot(x, x)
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
        self.add_transposed_inline(out, matrix, d);
    }

    /// The same where the matrix's shape is a constant. To work out its panels at run time takes
    /// as long as a small product does.
    #[inline(always)]
    fn add_transposed_inline(self, out: &mut [f32], matrix: &Matrix<'_>, d: &[f32]) {
        let Some(out) = out.get_mut(..matrix.columns()) else { return };
        let Some((panels, short, rows)) = by_layout(matrix, d) else { return };
        let mut weights = matrix.weights();
        let Some(full) = weights.split_off(..panels.len() * PANEL * out.len()) else { return };
        if !full.is_empty() {
            self.add_transposed_panels(out, full.as_chunks().0, panels);
        }
        let panel = weights.split_off(..short.len() * out.len()).unwrap_or_default();
        for (top, done) in halves(short.len()) {
            let Some(d) = half(short, top, done) else { return };
            self.add_transposed_half(out, panel.get(top..).unwrap_or_default(), short.len(), &d);
        }
        for d in rows.chunks(2) {
            let first = weights.split_off(..out.len()).unwrap_or_default();
            let second = weights.split_off(..out.len()).unwrap_or(first);
            self.mix_two(out, [first, second], [d[0], d.get(1).copied().unwrap_or(0.0)]);
            keep_rolled();
        }
    }

    /// [`add_transposed`](Self::add_transposed) for eight rows, whose columns start `stride` apart.
    #[inline(always)]
    fn add_transposed_half(self, out: &mut [f32], weights: &[f32], stride: usize, d: &Half) {
        for (out, column) in out.iter_mut().zip(weights.chunks(stride.max(1))) {
            *out += self.dot(column, d);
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
    fn add_outer(self, sums: [&mut [f32]; 2], matrix: &Matrix<'_>, d: [&[f32]; 2], x: [&[f32]; 2]) {
        self.add_outer_inline(sums, matrix, d, x);
    }

    /// The same where the matrix's shape is a constant.
    #[inline(always)]
    fn add_outer_inline(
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
            keep_rolled();
        }
        let (full, height) = (d0.0.len() * PANEL, d0.1.len());
        if full == matrix.rows() {
            return;
        }
        let panel = sums.split_off_mut(..height * columns).unwrap_or_default();
        for (top, done) in halves(height) {
            let (Some(a), Some(b)) = (half(d0.1, top, done), half(d1.1, top, done)) else { return };
            let sums = panel.get_mut(top..).unwrap_or_default();
            self.add_outer_half(sums, height, &[a, b], [x0, x1]);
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

/// A short panel is run as two halves that overlap, or as one. Gives the first row of each, and how
/// many of its rows the half before it has done.
#[inline(always)]
fn halves(height: usize) -> impl Iterator<Item = (usize, usize)> {
    let both = [(0, 0), (height.wrapping_sub(HALF), PANEL.wrapping_sub(height))];
    both.into_iter().take(height.div_ceil(HALF))
}

/// The `d` of such a half, with zeros for the rows that are `done`.
#[inline(always)]
fn half(d: &[f32], top: usize, done: usize) -> Option<Half> {
    let mut half: Half = *d.get(top..)?.first_chunk()?;
    half.iter_mut().take(done).for_each(|d| *d = 0.0);
    Some(half)
}

/// `columns`, if `values` has so many columns of half a panel that start `stride` apart, or else 0.
#[cfg(any(backend = "cortex_m4", backend = "helium"))]
#[inline(always)]
pub(crate) fn half_columns(values: &[f32], stride: usize, columns: usize) -> usize {
    let last = columns.checked_sub(1).and_then(|last| last.checked_mul(stride));
    if last.is_some_and(|last| values.len().saturating_sub(last) >= HALF) { columns } else { 0 }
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
