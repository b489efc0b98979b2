//! A dense layer with 8-bit weights, between floats.

use crate::arch::{image::in_images, keep_rolled};
use crate::int8;

/// `y = W x + b` with `W` in 8 bits. Each input is scaled to 16 bits by its own largest value, so
/// the layer needs no range and never saturates.
#[repr(C)]
pub struct Scaled<const I: usize, const O: usize> {
    /// What each input is multiplied by first, to bring the inputs to like sizes.
    gains: [f32; I],
    product: int8::Dense<I, O>,
    /// For each output: what its integer is worth, and its bias.
    rows: [[f32; 2]; O],
}

in_images!([const I: usize, const O: usize] Scaled<I, O> { gains, product, rows });

impl<const I: usize, const O: usize> Scaled<I, O> {
    /// The importer has scaled each row of `product` so that its result stays within ±1.
    pub const fn new(gains: [f32; I], product: int8::Dense<I, O>, rows: [[f32; 2]; O]) -> Self {
        Self { gains, product, rows }
    }

    /// Writes the output for each row of `input`.
    #[inline]
    pub fn forward_rows(&self, input: &[f32], output: &mut [f32]) {
        scaled_rows(
            (&self.gains, &self.product.view(), &self.rows),
            input,
            output,
            (&mut [0; I], &mut [0; O]),
        );
    }
}

/// [`Scaled::forward_rows`] with sizes at run time, and room for one row's integers on each side.
pub fn scaled_rows(
    (gains, product, rows): (&[f32], &int8::DenseView<'_>, &[[f32; 2]]),
    mut input: &[f32],
    mut output: &mut [f32],
    (integers, sums): (&mut [i16], &mut [i16]),
) {
    while let (Some(x @ [_, ..]), Some(y)) =
        (input.split_off(..integers.len()), output.split_off_mut(..sums.len()))
    {
        // Magnitudes sort as their bits do, with NaN above all, so a NaN reaches every output.
        let x = || x.iter().zip(gains).map(|(x, gain)| x * gain);
        let peak = f32::from_bits(x().fold(0, |peak, x| x.abs().to_bits().max(peak)));
        let gain = if peak > 1e-30 { 32767.0 / peak } else { 0.0 };
        for (integer, x) in integers.iter_mut().zip(x()) {
            *integer = ((x * gain + 32768.5) as i32).wrapping_sub(32768) as i16;
            keep_rolled();
        }
        _ = product.forward(integers, sums);
        for ((y, &sum), [worth, bias]) in y.iter_mut().zip(&*sums).zip(rows) {
            *y = f32::from(sum) * worth * peak + bias;
            keep_rolled();
        }
    }
}
