//! The operands of a product as pointers, for the back ends that are assembly.

use core::slice;

use super::{Matrix, Onto};

/// `weights` points to `rows * columns` elements, `x` to `columns`, and the others to `rows`.
/// `starts` may be `sums`, which otherwise may be unwritten.
#[derive(Clone, Copy)]
pub struct Operands {
    pub weights: *const i8,
    pub scales: *const i16,
    pub x: *const i16,
    pub starts: *const i32,
    pub sums: *mut i32,
    pub rows: usize,
    pub columns: usize,
}

impl<'s> Onto<'_, 's> {
    /// Has `kernel` write the sums, or gives none if a slice is too short.
    ///
    /// # Safety
    ///
    /// `kernel` must write all the sums, and need no more than that its operands be valid.
    #[inline(always)]
    pub unsafe fn write_with(
        self,
        mut matrix: Matrix<'_>,
        x: &[i16],
        kernel: unsafe fn(&Operands),
    ) -> &'s mut [i32] {
        let (rows, starts, sums) = match self {
            Self::Biases(biases, scratch) => {
                (biases.len(), biases.as_ptr(), scratch.take(biases.len()))
            }
            Self::Sums(sums) => {
                let (rows, sums) = (sums.len(), sums.as_mut_ptr());
                (rows, sums.cast_const(), Some(sums))
            }
        };
        let (Some(matrix), Some(sums)) = (matrix.take(rows, x.len()), sums) else { return &mut [] };
        let (weights, scales) = (matrix.weights.as_ptr(), matrix.scales.as_ptr());
        // SAFETY: the lengths have been checked, the sums are ours alone, and `kernel` writes them.
        unsafe {
            kernel(&Operands {
                weights,
                scales,
                x: x.as_ptr(),
                starts,
                sums,
                rows,
                columns: x.len(),
            });
            slice::from_raw_parts_mut(sums, rows)
        }
    }
}

#[cfg(not(mve))]
impl Operands {
    /// How many of the first rows are in whole panels of `PANEL`, with at least one column.
    #[inline(always)]
    pub fn paneled<const PANEL: usize>(&self) -> usize {
        if self.columns == 0 { 0 } else { self.rows - self.rows % PANEL }
    }

    /// Writes the sums from row `first` on, whose weights are in the portable order.
    ///
    /// # Safety
    ///
    /// The operands are valid.
    #[inline(always)]
    pub unsafe fn row_by_row(&self, first: usize) {
        for row in first..self.rows {
            // SAFETY: `row` is less than `rows`.
            unsafe {
                let weights =
                    slice::from_raw_parts(self.weights.add(row * self.columns), self.columns);
                self.finish(row, super::dot(weights, slice::from_raw_parts(self.x, self.columns)));
            }
            crate::arch::keep_rolled();
        }
    }

    /// Writes the sum of a row, given its dot product.
    ///
    /// # Safety
    ///
    /// The operands are valid, and `row` is less than `rows`.
    #[inline(always)]
    pub unsafe fn finish(&self, row: usize, dot: i32) {
        // SAFETY: the caller's.
        unsafe {
            let scaled = super::scale(dot, (*self.scales.add(row)).into());
            self.sums.add(row).write((*self.starts.add(row)).wrapping_add(scaled));
        }
    }
}
