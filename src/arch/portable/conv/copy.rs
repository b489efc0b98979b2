//! Copies with strides. An axis is `[length, stride in from, stride in to]`.

use super::Convolve;
use crate::{
    Error, Operand,
    arch::{dispatch, int8::KERNELS, keep_rolled, portable::int8::conv::Int8Conv},
};

/// A number that layers pass to each other: an `f32` or an `i16`.
pub trait Element: Sealed {}

impl Element for f32 {}
impl Element for i16 {}

pub trait Sealed: Copy + 'static {
    const ZERO: Self;

    fn zeros<const N: usize>() -> &'static [Self; N];

    /// Copies the plane of two axes.
    ///
    /// # Safety
    ///
    /// As for [`Convolve::plane`].
    unsafe fn plane(from: *const Self, to: *mut Self, outer: &[usize; 3], inner: &[usize; 3]);
}

impl Sealed for f32 {
    const ZERO: Self = 0.0;

    fn zeros<const N: usize>() -> &'static [Self; N] {
        const { &[0.0; N] }
    }

    #[inline(always)]
    unsafe fn plane(from: *const f32, to: *mut f32, outer: &[usize; 3], inner: &[usize; 3]) {
        // SAFETY: the caller's promise.
        unsafe { one_plane(from, to, outer, inner) }
    }
}

impl Sealed for i16 {
    const ZERO: Self = 0;

    fn zeros<const N: usize>() -> &'static [Self; N] {
        const { &[0; N] }
    }

    #[inline(always)]
    unsafe fn plane(from: *const i16, to: *mut i16, outer: &[usize; 3], inner: &[usize; 3]) {
        // SAFETY: the caller's promise.
        unsafe {
            match (outer, inner) {
                ([1, ..], &[len, 1, 1]) => KERNELS.copy_run(from, to, len),
                _ => integer_plane(from, to, outer, inner),
            }
        }
    }
}

/// Copies along `axes`, if both slices have every place that they reach. Where the axes are
/// constants, the compiler makes that check.
#[inline(always)]
pub(crate) fn copy<T: Element>(from: &[T], to: &mut [T], axes: &[[usize; 3]]) -> Result<(), Error> {
    // The length that each slice needs, and the values in all.
    let mut totals = Some([1_usize; 3]);
    for &[len, from_stride, to_stride] in axes {
        let Some(last) = len.checked_sub(1) else { return Ok(()) };
        totals = totals.and_then(
            #[inline(always)]
            |[from, to, count]| {
                let from = from.checked_add(last.checked_mul(from_stride)?)?;
                Some([from, to.checked_add(last.checked_mul(to_stride)?)?, count.checked_mul(len)?])
            },
        );
    }
    let [from_len, to_len, _] = totals.ok_or(Error::Overflow)?;
    Operand::Input.check_length(from_len, from.len().min(from_len))?;
    Operand::Output.check_length(to_len, to.len().min(to_len))?;
    let (from, to) = (from.as_ptr(), to.as_mut_ptr());
    // SAFETY: no length is zero, and the last place is within each slice.
    unsafe {
        match axes {
            [] => *to = *from,
            [line] => T::plane(from, to, &[1, 0, 0], line),
            [outer, inner] => T::plane(from, to, outer, inner),
            [others @ .., outer, inner] => many_planes(from, to, others, [outer, inner]),
        }
    }
    Ok(())
}

/// Copies the plane of two axes at each index of the `others`.
///
/// # Safety
///
/// As for [`Convolve::plane`], and the product of the lengths must not overflow.
#[inline(never)]
unsafe fn many_planes<T: Element>(
    from: *const T,
    to: *mut T,
    others: &[[usize; 3]],
    [outer, inner]: [&[usize; 3]; 2],
) {
    for mut index in 0..others.iter().map(|axis| axis[0]).product() {
        let (mut source, mut target) = (0, 0);
        for &[len, from_stride, to_stride] in others {
            let at = index % len.max(1);
            (source, target) = (source + at * from_stride, target + at * to_stride);
            index /= len.max(1);
            keep_rolled();
        }
        // SAFETY: the caller's promise.
        unsafe { T::plane(from.add(source), to.add(target), outer, inner) };
    }
}

/// # Safety
///
/// As for [`Convolve::plane`].
#[inline(never)]
unsafe fn integer_plane(from: *const i16, to: *mut i16, outer: &[usize; 3], inner: &[usize; 3]) {
    let is_run = matches!(*inner, [len, 1, 1] if len >= 4);
    let (outer, inner) =
        if is_run || inner[0] >= outer[0] { (outer, inner) } else { (inner, outer) };
    let ([rows, from_row, to_row], [len, from_step, to_step]) = (*outer, *inner);
    for row in 0..rows {
        // SAFETY: the caller's promise.
        unsafe {
            let (from, to) = (from.add(row * from_row), to.add(row * to_row));
            if is_run {
                KERNELS.copy_run(from, to, len);
                continue;
            }
            for i in 0..len {
                *to.add(i * to_step) = *from.add(i * from_step);
                keep_rolled();
            }
        }
    }
}

/// Starting a row costs as much as copying several values, so short rows are copied down the plane:
/// as strips of four neighbours if they can be, and otherwise value by value.
///
/// # Safety
///
/// As for [`Convolve::plane`].
#[inline(never)]
unsafe fn one_plane(from: *const f32, to: *mut f32, outer: &[usize; 3], inner: &[usize; 3]) {
    // SAFETY: the caller's promise.
    dispatch!(|k| unsafe {
        match *inner {
            [len @ (4 | 8), 1, 1] => {
                k.strip(from, to, *outer);
                if len == 8 {
                    k.strip(from.add(4), to.add(4), *outer);
                }
            }
            [len, from_step, to_step] => {
                let is_run = from_step == 1 && to_step == 1;
                let is_short = len < outer[0] && len < if is_run { 4 } else { 16 };
                let (outer, inner) = if is_short { (inner, outer) } else { (outer, inner) };
                k.plane(from, to, &[*outer, *inner]);
            }
        }
    });
}

/// # Safety
///
/// As for [`Convolve::plane`].
#[inline(always)]
pub(super) unsafe fn plane(
    k: impl Convolve,
    from: *const f32,
    to: *mut f32,
    axes: &[[usize; 3]; 2],
) {
    let [[rows, from_row, to_row], line] = *axes;
    for row in 0..rows {
        // SAFETY: the caller's promise.
        unsafe {
            let (from, to) = (from.add(row * from_row), to.add(row * to_row));
            match line {
                // The compiler makes vectors of this.
                [len, 1, 1] if cfg!(simd) => k.line(from, to, [len, 1, 1]),
                _ => k.line(from, to, line),
            }
        }
        keep_rolled();
    }
}
