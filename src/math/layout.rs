//! Copies that change the order of values.

use super::Element;
use crate::{Error, Operand, arch::portable::conv};

/// Writes the transpose of `from`, which has so many rows and columns.
///
/// ```
/// let mut channels_last = [0.0; 6];
/// elman::math::transpose(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [2, 3], &mut channels_last)?;
/// assert_eq!(channels_last, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
/// # Ok::<(), elman::Error>(())
/// ```
///
/// # Errors
///
/// If a slice has another length.
#[inline]
pub fn transpose<T: Element>(from: &[T], shape: [usize; 2], to: &mut [T]) -> Result<(), Error> {
    Operand::Input.check_shape(shape, from.len())?;
    Operand::Output.check_shape(shape, to.len())?;
    let [rows, columns] = shape;
    copy(from, to, &[[columns, 1, rows], [rows, columns, 1]])
}

/// Copies a tensor between two layouts. Each axis is `[length, stride in from, stride in to]`, and
/// a stride of 0 in `from` repeats a value. This slices, joins, permutes and broadcasts.
///
/// ```
/// // The first two channels of three become the last two of four.
/// let mut joined = [0.0; 8];
/// elman::math::copy(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &mut joined[2..], &[[2, 3, 4], [2, 1, 1]])?;
/// assert_eq!(joined, [0.0, 0.0, 1.0, 2.0, 0.0, 0.0, 4.0, 5.0]);
/// # Ok::<(), elman::Error>(())
/// ```
///
/// Where the axes reach one place in `to` twice, it gets either value.
///
/// # Errors
///
/// If a slice is too short.
#[cfg_attr(not(compact), inline(always))]
pub fn copy<T: Element>(from: &[T], to: &mut [T], axes: &[[usize; 3]]) -> Result<(), Error> {
    conv::copy(from, to, axes)
}
