//! The integer products for hosts. The weights lie row by row, as the portable ones do, so an x86
//! without AVX2 reads the same layers.

mod gates;
#[cfg(backend = "neon")]
mod neon;
#[cfg(backend = "avx2")]
mod x86;

use core::slice::{from_raw_parts, from_raw_parts_mut};
use core::{array, iter::zip, mem::MaybeUninit};

use crate::arch::dispatch;
#[cfg(backend = "avx2")]
use crate::arch::portable::Portable;
use crate::arch::portable::int8::conv::{Int8Conv, Product};
use crate::arch::portable::int8::{BLOCK, Int8, Matrix, dot, scale};

/// The columns that a vector step takes.
pub(crate) const WIDTH: usize = 32;

/// The rows that share each load of `x`.
pub(crate) const ROWS: usize = 8;

/// The steps of `x` that are made ready at once.
const STRIP: usize = 8;

/// An instruction set's dot products of bytes and `i16`s. Each sum wraps.
pub(crate) trait Dots: Copy {
    /// A step of `x`, in the order that suits the products.
    type Inputs: Copy;

    /// Partial sums.
    type Sums: Copy;

    fn inputs(self, x: &[i16; WIDTH]) -> Self::Inputs;

    fn zeros(self) -> Self::Sums;

    fn add_products(self, sums: Self::Sums, weights: &[i8; WIDTH], x: Self::Inputs) -> Self::Sums;

    fn totals(self, sums: [Self::Sums; ROWS]) -> [i32; ROWS];
}

#[cfg(backend = "avx2")]
impl Dots for Portable {
    type Inputs = [i16; WIDTH];
    type Sums = i32;

    fn inputs(self, x: &[i16; WIDTH]) -> Self::Inputs {
        *x
    }

    fn zeros(self) -> i32 {
        0
    }

    fn add_products(self, sum: i32, weights: &[i8; WIDTH], x: Self::Inputs) -> i32 {
        sum.wrapping_add(dot(weights, &x))
    }

    fn totals(self, sums: [i32; ROWS]) -> [i32; ROWS] {
        sums
    }
}

#[cfg(backend = "avx2")]
impl gates::Gates for Portable {}

/// The integer kernels of x86 and AArch64.
#[derive(Clone, Copy)]
pub(crate) struct Host;

/// The element-wise kernels of these names, on the best vectors that the CPU has.
macro_rules! vectorised {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline(never)]
        fn $name(self, $($argument: $type),*) {
            dispatch!(|k| gates::$name(k, $($argument),*));
        }
    )*};
}

impl Int8 for Host {
    vectorised! {
        squash(sums: &[i32], h: &mut [i16]);
        tanh_each(values: &mut [i16]);
        sigmoid_each(values: &mut [i16]);
        reset_before(r: &[i32], h: &[i16], reset: &mut [i16]);
        reset_after(r: &[i32], recurrent: &[i32], n: &mut [i32]);
        blend(z: &[i32], n: &[i32], h: &mut [i16]);
        remember(gates: [&[i32]; 4], c: &mut [[i16; 2]], h: &mut [i16]);
    }

    #[inline(never)]
    fn accumulate(self, Matrix { weights, scales }: Matrix<'_>, x: &[i16], sums: &mut [i32]) {
        dispatch!(|k| each_block(
            k,
            weights,
            x,
            sums.len(),
            #[inline(always)]
            |top, dots| {
                let (sums, scales) = (sums.get_mut(top..), scales.get(top..));
                for ((sum, factor), dot) in
                    zip(sums.unwrap_or_default(), scales.unwrap_or_default()).zip(dots)
                {
                    *sum = sum.wrapping_add(scale(*dot, (*factor).into()));
                }
            }
        ));
    }
}

impl Int8Conv for Host {
    #[inline(never)]
    unsafe fn multiply(self, product: &Product) {
        let Product { rows, columns, bounds, .. } = *product;
        for position in 0..product.positions {
            // SAFETY: the caller's promise.
            let (weights, x) = unsafe {
                let x = product.x.byte_add(position * product.x_step);
                (from_raw_parts(product.weights, rows * columns), from_raw_parts(x, columns))
            };
            dispatch!(|k| each_block(
                k,
                weights,
                x,
                rows,
                #[inline(always)]
                |top, dots| {
                    // SAFETY: the block's rows are among the product's.
                    unsafe {
                        let out = product.out.byte_add(position * product.out_step).add(top);
                        let scales = from_raw_parts(product.scales.add(top), dots.len());
                        for ((out, scale), dot) in
                            zip(from_raw_parts_mut(out, dots.len()), scales).zip(dots)
                        {
                            *out = self.output(*dot, *scale, bounds);
                        }
                    }
                }
            ));
        }
    }
}

/// Gives `take` the dot products of `x` with so many `rows`, a block at a time, each with the index of
/// its first row.
#[inline(always)]
fn each_block(
    k: impl Dots,
    weights: &[i8],
    x: &[i16],
    rows: usize,
    mut take: impl FnMut(usize, &[i32]),
) {
    let columns = x.len();
    // A row's last step runs on into the next row, where it meets zeros. It must not pass the end.
    let overrun = columns.next_multiple_of(WIDTH) - columns;
    let safe = weights.len().saturating_sub(overrun).checked_div(columns).unwrap_or(0);
    for top in (0..rows.div_ceil(BLOCK)).map(|block| block * BLOCK) {
        let mut block = [0_i32; BLOCK];
        let dots = block.get_mut(..(rows - top).min(BLOCK)).unwrap_or_default();
        let whole = dots.len().min(safe.saturating_sub(top)) / ROWS * ROWS;
        let Some((grouped, others)) = dots.split_at_mut_checked(whole) else { return };
        for (strip, x) in x.chunks(STRIP * WIDTH).enumerate() {
            let first = weights.as_ptr().wrapping_add(top * columns + strip * STRIP * WIDTH);
            // SAFETY: these rows are among the safe ones.
            unsafe { add_strip(k, first, columns, x, grouped.as_chunks_mut().0) };
        }
        for (row, sum) in zip(top + whole.., others) {
            *sum = dot(weights.get(row * columns..).unwrap_or_default(), x);
        }
        take(top, dots);
    }
}

/// Adds to `dots` the products of up to [`STRIP`] steps of `x` with rows that are `stride` apart.
///
/// # Safety
///
/// Each row has weights for `x`, rounded up to whole steps.
#[inline(always)]
unsafe fn add_strip<K: Dots>(
    k: K,
    mut weights: *const i8,
    stride: usize,
    x: &[i16],
    dots: &mut [[i32; ROWS]],
) {
    let mut inputs = [MaybeUninit::<K::Inputs>::uninit(); STRIP];
    for (inputs, x) in zip(&mut inputs, x.chunks(WIDTH)) {
        let padded = || array::from_fn(|column| x.get(column).copied().unwrap_or(0));
        inputs.write(k.inputs(&x.first_chunk().copied().unwrap_or_else(padded)));
    }
    for dots in dots {
        let mut sums = [k.zeros(); ROWS];
        for (step, inputs) in inputs.iter().take(x.len().div_ceil(WIDTH)).enumerate() {
            for (row, sums) in sums.iter_mut().enumerate() {
                // SAFETY: the caller's promise, and so many steps have been written.
                *sums = unsafe {
                    let weights = &*weights.add(row * stride + step * WIDTH).cast();
                    k.add_products(*sums, weights, inputs.assume_init())
                };
            }
        }
        zip(dots, k.totals(sums)).for_each(|(dot, total)| *dot = dot.wrapping_add(total));
        weights = weights.wrapping_add(ROWS * stride);
    }
}
