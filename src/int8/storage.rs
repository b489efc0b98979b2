//! Where int8 weights are kept: inside a sized layer, or in a view's buffer.

use super::MAX_COLUMNS;
use crate::Error;
use crate::arch::image::in_images;
use crate::arch::int8::{Matrix, ORDER, Shape, as_bytes, as_halves, bytes_mut, halves_mut};
use crate::arch::numbers::read_words;

/// Refuses more columns than [`MAX_COLUMNS`].
pub(super) const fn check_width(columns: usize) -> Result<(), Error> {
    if columns <= MAX_COLUMNS { Ok(()) } else { Err(Error::TooWide { columns, max: MAX_COLUMNS }) }
}

/// `G` matrices of `R` by `C` weights, each in the back end's order.
#[repr(C, align(4))] // Whole words of weights load fastest.
pub(super) struct Panels<const G: usize, const R: usize, const C: usize> {
    weights: [[[i8; C]; R]; G],
    scales: [[i16; R]; G],
}

in_images!([const G: usize, const R: usize, const C: usize] Panels<G, R, C> { weights, scales });

impl<const G: usize, const R: usize, const C: usize> Panels<G, R, C> {
    pub(super) const ZERO: Self = {
        assert!(C <= MAX_COLUMNS, "an int8 layer takes at most 4096 inputs or hidden units");
        Self { weights: [[[0; C]; R]; G], scales: [[0; R]; G] }
    };

    /// The words that a view keeps them in.
    pub(super) const WORDS: usize = MatrixMut::words(G * R, C);

    /// Reads them from word `at` of `file` on, as a host's view keeps them. The first `together` rows
    /// are one matrix, and the others another.
    pub(super) const fn read(file: &[u8], at: usize, together: usize, coarse: bool) -> Self {
        let mut this = Self::ZERO;
        this.scales = read_words(file, at);
        let rows: [[[i8; C]; R]; G] = read_words(file, at.saturating_add((G * R).div_ceil(2)));
        let weights = this.weights.as_flattened_mut().as_flattened_mut();
        let mut row = 0;
        while row < G * R {
            let (top, end) = if row < together { (0, together) } else { (together, G * R) };
            if let Some((_, matrix)) = weights.split_at_mut_checked(top * C) {
                let shape = Shape { rows: end - top, columns: C, coarse };
                ORDER.write_row(matrix, shape, row - top, &rows[row / R][row % R]);
            }
            row += 1;
        }
        this
    }

    #[inline(always)]
    pub(super) const fn matrix(&self) -> Matrix<'_> {
        Matrix {
            weights: self.weights.as_flattened().as_flattened(),
            scales: self.scales.as_flattened(),
        }
    }

    pub(super) const fn matrix_mut(&mut self) -> MatrixMut<'_> {
        MatrixMut {
            weights: self.weights.as_flattened_mut().as_flattened_mut(),
            scales: self.scales.as_flattened_mut(),
        }
    }
}

/// Room for the weights and scales of one or more matrices.
pub(super) struct MatrixMut<'a> {
    pub(super) weights: &'a mut [i8],
    pub(super) scales: &'a mut [i16],
}

impl<'a> MatrixMut<'a> {
    /// How many words [`take`](Self::take) takes.
    pub(super) const fn words(rows: usize, columns: usize) -> usize {
        (rows * columns).div_ceil(4) + rows.div_ceil(2)
    }

    /// Takes room from the front of `buffer`, whose length the caller has checked.
    pub(super) fn take(buffer: &mut &'a mut [i32], rows: usize, columns: usize) -> Self {
        let scales = buffer.split_off_mut(..rows.div_ceil(2)).unwrap_or_default();
        let weights = buffer.split_off_mut(..(rows * columns).div_ceil(4)).unwrap_or_default();
        Self {
            weights: bytes_mut(weights).get_mut(..rows * columns).unwrap_or_default(),
            scales: halves_mut(scales).get_mut(..rows).unwrap_or_default(),
        }
    }

    pub(super) const fn into_matrix(self) -> Matrix<'a> {
        Matrix { weights: self.weights, scales: self.scales }
    }
}

/// The matrix that was written to the room that [`MatrixMut::take`] takes.
pub(super) fn take_matrix<'a>(buffer: &mut &'a [i32], rows: usize, columns: usize) -> Matrix<'a> {
    let scales = buffer.split_off(..rows.div_ceil(2)).unwrap_or_default();
    let weights = buffer.split_off(..(rows * columns).div_ceil(4)).unwrap_or_default();
    Matrix {
        weights: as_bytes(weights).get(..rows * columns).unwrap_or_default(),
        scales: as_halves(scales).get(..rows).unwrap_or_default(),
    }
}
