//! Where a layer keeps its weights: packed inside it, or borrowed.

use core::marker::PhantomData;

use crate::{
    Error, Operand,
    arch::{Matrix, Place, image::in_images},
    tensor::copy,
};

/// The layer holds its weights, in the order in which the kernels read them. This is the fast
/// form, and the default.
///
/// Packing is a `const fn`, so a `static` layer is packed by the compiler and stays in flash. For
/// tens of thousands of weights, that `static` needs `#[allow(long_running_const_eval)]`.
///
/// ```
/// use elman::{Dense, Packed};
///
/// static SUM: Dense<2, 1, Packed> = Dense::new(&[[1.0, 1.0]], None);
/// assert_eq!(SUM.forward(&[2.0, 3.0]), [5.0]);
/// ```
#[derive(Clone, Copy, Debug)]
pub enum Packed {}

/// The layer reads the caller's arrays where they are, in ONNX order: for weights that arrive
/// after the build.
///
/// ```
/// use elman::{Borrowed, Dense};
///
/// let weights = [[1.0, 1.0]];
/// let sum: Dense<2, 1, Borrowed> = Dense::borrow(&weights, None);
/// assert_eq!(sum.forward(&[2.0, 3.0]), [5.0]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Borrowed<'a>(PhantomData<&'a [f32]>);

/// [`Packed`] or [`Borrowed`].
///
/// ```
/// fn first<S: elman::Storage>(layer: &elman::Dense<2, 3, S>) -> f32 {
///     layer.forward(&[1.0, 0.0])[0]
/// }
/// # assert_eq!(first(&elman::Dense::zeroed()), 0.0);
/// ```
pub trait Storage: Sealed {}

pub trait Sealed {
    /// `G` matrices of `R` by `C` weights, with their biases.
    type Weights<const G: usize, const R: usize, const C: usize>: Copy;

    fn matrix<const G: usize, const R: usize, const C: usize>(
        weights: &Self::Weights<G, R, C>,
    ) -> Matrix<'_>;
}

impl Storage for Packed {}

impl Sealed for Packed {
    type Weights<const G: usize, const R: usize, const C: usize> = Panels<G, R, C>;

    #[inline(always)]
    fn matrix<const G: usize, const R: usize, const C: usize>(
        panels: &Panels<G, R, C>,
    ) -> Matrix<'_> {
        panels.matrix()
    }
}

impl Storage for Borrowed<'_> {}

impl<'a> Sealed for Borrowed<'a> {
    type Weights<const G: usize, const R: usize, const C: usize> = Matrix<'a>;

    #[inline(always)]
    fn matrix<'m, const G: usize, const R: usize, const C: usize>(
        matrix: &'m Matrix<'a>,
    ) -> Matrix<'m> {
        // It has this shape already, but the compiler cannot see that.
        matrix.row_by_row([G * R, C])
    }
}

/// Packed weights. Only the arrays' sizes mean anything, not their indices.
#[derive(Clone, Copy)]
#[repr(C)]
// A load that straddles two cache lines, or two beats of the M55's bus, costs double.
#[cfg_attr(simd, repr(align(64)))]
#[cfg_attr(mve, repr(align(8)))]
pub struct Panels<const G: usize, const R: usize, const C: usize> {
    pub(crate) weights: [[[f32; C]; R]; G],
    pub(crate) bias: [[f32; R]; G],
    /// Negative, so that [`Self::ZERO`] is all zero bits and takes no flash.
    pub(crate) unbiased: bool,
}

in_images!([const G: usize, const R: usize, const C: usize] Panels<G, R, C> {
    weights, bias, unbiased
});

impl<const G: usize, const R: usize, const C: usize> Panels<G, R, C> {
    pub(crate) const ZERO: Self =
        Self { weights: [[[0.0; C]; R]; G], bias: [[0.0; R]; G], unbiased: false };

    #[inline(always)]
    pub(crate) const fn matrix(&self) -> Matrix<'_> {
        Matrix::stacked(&self.weights, if self.unbiased { None } else { Some(&self.bias) }, true)
    }

    /// The weights, as they are packed, and the bias.
    #[inline(always)]
    pub(crate) const fn values_mut(&mut self) -> [&mut [f32]; 2] {
        [self.weights.as_flattened_mut().as_flattened_mut(), self.bias.as_flattened_mut()]
    }

    /// Packs `weights` and `bias`, taking ONNX's gate `g` from their gate `order[g]`.
    pub(crate) const fn load(
        &mut self,
        weights: &[[[f32; C]; R]; G],
        bias: Option<&[[f32; R]; G]>,
        order: &[usize; G],
    ) {
        let packed = self.weights.as_flattened_mut().as_flattened_mut();
        let mut row = 0;
        while row < G * R {
            let (gate, unit) = (row / R, row % R);
            let from = order[gate] % G;
            let source = Row { weights: &weights[from][unit], stride: 1 };
            source.copy(C, packed, place::<G>(row, [G * R, C], true));
            self.bias[gate][unit] = if let Some(bias) = bias { bias[from][unit] } else { 0.0 };
            row += 1;
        }
        self.unbiased = bias.is_none();
    }

    /// Unpacks into ONNX order. A missing bias is zeros.
    pub(crate) fn store(&self, weights: &mut [[[f32; C]; R]; G], bias: &mut [[f32; R]; G]) {
        repack::<G>(self.matrix(), weights.as_flattened_mut().as_flattened_mut(), false);
        copy(bias.as_flattened_mut(), self.bias.as_flattened());
    }
}

/// A view of the caller's row-major `weights`, the argument `of`.
pub(crate) fn borrow<'a>(
    of: Operand,
    weights: &'a [f32],
    bias: Option<&'a [f32]>,
    [rows, columns]: [usize; 2],
) -> Result<Matrix<'a>, Error> {
    of.check_length(rows.checked_mul(columns).ok_or(Error::Overflow)?, weights.len())?;
    let found = bias.map_or(0, <[f32]>::len);
    let short_bias = Error::Length { of: Operand::Bias, expected: rows, found };
    Matrix::new(weights, bias, [rows, columns], false).ok_or(short_bias)
}

/// The most floats skipped to align packed weights in a caller's buffer.
const SLACK: usize = align_of::<Panels<0, 0, 0>>() / size_of::<f32>() - 1;

/// How much of a buffer [`pack`] may take.
pub(crate) fn packed_len(matrix: &Matrix<'_>) -> usize {
    matrix.weights().len() + SLACK
}

/// Packs `G` stacked matrices into the front of `buffer`, and moves past them. The bias stays
/// where it is.
pub(crate) fn pack<'a, const G: usize>(
    matrix: Matrix<'a>,
    buffer: &mut &'a mut [f32],
) -> Result<Matrix<'a>, Error> {
    let too_small = Error::Scratch { needed: packed_len(&matrix), found: buffer.len() };
    let room = buffer.split_off_mut(..packed_len(&matrix)).ok_or(too_small)?;
    let skip = (room.as_ptr().addr() / size_of::<f32>()).wrapping_neg() & SLACK;
    let weights = room.get_mut(skip..skip + matrix.weights().len()).ok_or(too_small)?;
    repack::<G>(matrix, weights, true);
    Matrix::new(weights, matrix.bias(), [matrix.rows(), matrix.columns()], true).ok_or(too_small)
}

/// Copies the weights of `G` stacked matrices to `to`, packed or row by row.
pub(crate) fn repack<const G: usize>(matrix: Matrix<'_>, to: &mut [f32], packed: bool) {
    let shape @ [rows, columns] = [matrix.rows(), matrix.columns()];
    // With no columns, `rows` is not bounded by the size of memory.
    for row in (0..rows).take(to.len()) {
        Row::of::<G>(&matrix, row).copy(columns, to, place::<G>(row, shape, packed));
    }
}

/// The place of `row` among `G` stacked matrices.
///
/// Gates whose products are computed together are packed as one matrix. That is all of them,
/// except in a GRU, whose candidate has to wait for the reset gate.
pub(crate) const fn place<const G: usize>(
    row: usize,
    [rows, columns]: [usize; 2],
    packed: bool,
) -> Place {
    let together = if G == 3 { rows / 3 * 2 } else { rows };
    if row < together {
        return Place::of(row, [together, columns], packed);
    }
    let place = Place::of(row - together, [rows - together, columns], packed);
    Place { start: together * columns + place.start, ..place }
}

/// One row of a matrix: column `c` is `weights[c * stride]`.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) weights: &'a [f32],
    pub(crate) stride: usize,
}

impl<'a> Row<'a> {
    /// Row `row`, in ONNX order, of `G` stacked matrices.
    pub(crate) const fn of<const G: usize>(matrix: &Matrix<'a>, row: usize) -> Self {
        let shape = [matrix.rows(), matrix.columns()];
        let Place { start, stride } = place::<G>(row, shape, matrix.is_packed());
        match matrix.weights().split_at_checked(start) {
            Some((_, weights)) => Self { weights, stride },
            None => Self { weights: &[], stride },
        }
    }

    /// Writes this row's `columns` weights to their `place` in `to`. The compiler interprets this
    /// loop for every weight of a `static`, so it calls nothing.
    const fn copy(self, columns: usize, to: &mut [f32], place: Place) {
        let (mut source, mut target) = (0, place.start);
        let (whole, target_end) = (columns * self.stride, to.len());
        let source_end = if whole < self.weights.len() { whole } else { self.weights.len() };
        while source < source_end && target < target_end {
            to[target] = self.weights[source];
            source += self.stride;
            target += place.stride;
        }
    }
}
