//! Every kernel, through the public API, against f64, in buffers that notice a stray access.
//!
//! The suite is `no_std`: `tests/kernels/main.rs` runs it on hosts, and `cargo xtask test` on the
//! emulated Cortex-M cores.

pub mod activations;
pub mod arena;
pub mod audio;
pub mod backward;
pub mod conv;
pub mod int8;
pub mod int8_conv;
pub mod layers;
pub mod losses;
pub mod sized;

use core::fmt::Arguments;
use core::ops::RangeInclusive;

use arena::{Arena, Side};
use elman_testing::reference;

/// Every tail of every unrolled loop, several times over.
const SIZES: RangeInclusive<usize> = 0..=MOST;
const MOST: usize = 70;

/// Calls the macro `$each` with the name and the function of every test.
macro_rules! tests {
    ($each:ident) => {
        $each!(the_arena_notices_a_stray_write, suite::the_arena_notices_a_stray_write);
        $each!(cells_at_every_size, suite::layers::cells_at_every_size);
        $each!(cells_over_100_steps, suite::layers::cells_over_100_steps);
        $each!(sized_cells_match_their_views, suite::sized::cells_match_their_views);
        $each!(dense_at_every_size, suite::layers::dense_at_every_size);
        $each!(backward_at_every_size, suite::backward::cells_at_every_size);
        $each!(backward_elementwise, suite::backward::elementwise_at_every_size);
        $each!(overflowing_shapes, suite::layers::overflowing_shapes);
        $each!(activations_at_every_size, suite::activations::at_every_size);
        $each!(activations_over_their_range, suite::activations::over_their_range);
        $each!(softmax_at_every_size, suite::losses::softmax_at_every_size);
        $each!(int8_cells_at_every_size, suite::int8::cells_at_every_size);
        $each!(int8_dense_at_every_size, suite::int8::dense_at_every_size);
        $each!(int8_activations_at_every_size, suite::int8::activations_at_every_size);
        $each!(int8_conversions, suite::int8::conversions);
        $each!(int8_layers_from_a_file, suite::int8::layers_from_a_file);
        $each!(int8_overflowing_shapes, suite::int8::overflowing_shapes);
        suite::int8_conv::tests!($each);
        suite::conv::tests!($each);
        suite::audio::tests!($each);
    };
}

pub(crate) use tests;

pub fn the_arena_notices_a_stray_write(arena: &mut Arena<'_>) {
    let write_at = |offset| {
        move |arena: &Arena<'_>| {
            let buffer = arena.filled(5, 0u8).as_mut_ptr();
            // SAFETY: the byte is the arena's own, in the buffer or in its margin.
            unsafe { buffer.wrapping_offset(offset).write_volatile(1) };
        }
    };
    let away_from_the_fence = if arena.side == Side::End { -1 } else { 5 };
    assert!(arena.strays(write_at(away_from_the_fence)));
    assert!(!arena.strays(write_at(4)));
}

/// `len` values, evenly spread within 0.375: the benchmarks' bound for weights at 16x32.
pub fn noise(seed: usize, len: usize) -> &'static [f32] {
    static NOISE: [f32; 4 * MOST * MOST + 2048] = {
        let (mut noise, mut bits, mut i) = ([0.0; _], 1u32, 0);
        while i < noise.len() {
            bits = bits.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            noise[i] = bits as i32 as f32 * (0.375 / i32::MAX as f32);
            i += 1;
        }
        noise
    };
    &NOISE[seed * 389 % 2048..][..len]
}

/// `len` values, evenly spread within `bound`.
fn within(bound: f32, seed: usize, len: usize) -> impl ExactSizeIterator<Item = f32> {
    noise(seed, len).iter().map(move |value| value * (bound / 0.375))
}

/// Panics unless each value is within `tolerance` of what is expected, or NaN where that is.
fn assert_close(
    name: Arguments<'_>,
    found: &[f32],
    expected: impl IntoIterator<Item = f64>,
    tolerance: f64,
) {
    for (i, (&found, expected)) in found.iter().zip(expected).enumerate() {
        let close = (f64::from(found) - expected).abs() <= tolerance;
        let same = f64::from(found) == expected || (found.is_nan() && expected.is_nan());
        assert!(close || same, "{name}: element {i} is {found}, not {expected}");
    }
}
