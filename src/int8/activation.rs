//! What goes between layers, and after the last.

use core::cmp::Reverse;

use crate::arch::int8::{Int8, KERNELS};

/// Sets negative values to zero. Their range must be symmetric, and stays as it is.
///
/// ```
/// let mut values = [-5, 7];
/// elman::int8::relu(&mut values);
/// assert_eq!(values, [0, 7]);
/// ```
pub fn relu(values: &mut [i16]) {
    for value in values {
        *value = (*value).max(0);
    }
}

/// `tanh` within 5e-4, from [`Range::TANH`](super::Range::TANH) to
/// [`Range::UNIT`](super::Range::UNIT).
///
/// ```
/// use elman::int8::{self, Range};
///
/// let mut values = [Range::TANH.quantize(1.0)];
/// int8::tanh(&mut values);
/// assert!((Range::UNIT.dequantize(values[0]) - 0.7616).abs() < 5e-4);
/// ```
pub fn tanh(values: &mut [i16]) {
    KERNELS.tanh_each(values);
}

/// The logistic function within 2.5e-4, from [`Range::SIGMOID`](super::Range::SIGMOID) to
/// [`Range::UNIT`](super::Range::UNIT).
///
/// ```
/// use elman::int8::{self, Range};
///
/// let mut values = [Range::SIGMOID.quantize(0.0)];
/// int8::sigmoid(&mut values);
/// assert_eq!(Range::UNIT.dequantize(values[0]), 0.5);
/// ```
pub fn sigmoid(values: &mut [i16]) {
    KERNELS.sigmoid_each(values);
}

/// The index of the first largest value, or `None` if there are no values.
///
/// ```
/// assert_eq!(elman::int8::argmax(&[3, 9, -20, 9]), Some(1));
/// ```
pub fn argmax(values: &[i16]) -> Option<usize> {
    values.iter().enumerate().min_by_key(|(_, value)| Reverse(**value)).map(|(index, _)| index)
}
