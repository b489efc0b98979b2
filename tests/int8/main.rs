//! The int8 layers, against f64 and f32.
//!
//! These run in a debug build, where an integer that wrapped would panic.

#![allow(long_running_const_eval)]

mod accuracy;
mod conv;
mod interface;
mod limits;

use std::f64::consts::TAU;

use elman::cell::RecurrentView;
use elman::int8::{self, Range};
use elman_testing::sweep;

#[test]
fn the_digests_that_boards_are_held_to_are_the_hosts() {
    const { assert!(sweep::SMALL <= sweep::LARGE) };
    let weights = sweep::weights::<{ sweep::LARGE }>();
    let mut buffer = vec![0; sweep::LARGE / 3];
    let groups = || sweep::GROUPS.iter().chain([&sweep::WIDE]);
    let found: Vec<_> =
        groups().map(|group| (group.name, group.digest(&weights, &mut buffer))).collect();
    let expected: Vec<_> = groups().map(|group| (group.name, group.digest)).collect();
    assert!(found == expected, "{found:#x?}");
}

/// A cell's weights in ONNX order.
struct Weights<const G: usize> {
    inputs: usize,
    hidden: usize,
    w: Vec<f32>,
    r: Vec<f32>,
    b: Vec<f32>,
}

impl<const G: usize> Weights<G> {
    fn filled(inputs: usize, hidden: usize, [w, r, b]: [f32; 3]) -> Self {
        let rows = G * hidden;
        Self {
            inputs,
            hidden,
            w: vec![w; rows * inputs],
            r: vec![r; rows * hidden],
            b: vec![b; 2 * rows],
        }
    }

    /// Drawn as the benchmarks' are.
    fn random(inputs: usize, hidden: usize, random: &mut Random) -> Self {
        let (rows, bound) = (G * hidden, 1.5 * (3.0 / (inputs + hidden) as f64).sqrt());
        let (w, r) = (random.uniform(rows * inputs, bound), random.uniform(rows * hidden, bound));
        Self { inputs, hidden, w, r, b: random.uniform(2 * rows, 0.5) }
    }

    /// One gate's input biases.
    fn biases(&mut self, gate: usize) -> &mut [f32] {
        &mut self.b[gate * self.hidden..][..self.hidden]
    }

    fn view(&self) -> RecurrentView<'_, G> {
        RecurrentView::from_onnx(self.inputs, self.hidden, &self.w, &self.r, Some(&self.b)).unwrap()
    }
}

/// The hidden state after each of `xs`, from the `f32` cell.
fn run_f32<const G: usize, O: int8::Options<G>>(
    cell: &RecurrentView<'_, G, O>,
    xs: &[f32],
) -> Vec<f32> {
    let steps = xs.len() / cell.inputs();
    let (mut state, mut scratch) = (vec![0.0; cell.state_len()], vec![0.0; cell.scratch_len()]);
    let mut outputs = vec![0.0; steps * cell.hidden()];
    cell.run(steps, xs, &mut state, Some(&mut outputs), &mut scratch).unwrap();
    outputs
}

/// The same from the cell quantised for `ranges`, which repeat if they are fewer than its inputs.
fn run_int8<const G: usize, O: int8::Options<G>>(
    cell: &RecurrentView<'_, G, O>,
    ranges: &[Range],
    xs: &[f32],
) -> Vec<f32> {
    let ranges: Vec<Range> = ranges.iter().copied().cycle().take(cell.inputs()).collect();
    let mut buffer =
        vec![0; int8::RecurrentView::<G>::buffer_len(cell.inputs(), cell.hidden()).unwrap()];
    run_quantized(&int8::RecurrentView::quantize(cell, &ranges, &mut buffer).unwrap(), &ranges, xs)
}

fn run_quantized<const G: usize, O: int8::Options<G>>(
    cell: &int8::RecurrentView<'_, G, O>,
    ranges: &[Range],
    xs: &[f32],
) -> Vec<f32> {
    let steps = xs.len() / cell.inputs();
    let xs: Vec<i16> =
        xs.iter().zip(ranges.iter().cycle()).map(|(x, range)| range.quantize(*x)).collect();
    let (mut state, mut scratch) = (vec![0; cell.state_len()], vec![0; cell.scratch_len()]);
    let mut outputs = vec![0; steps * cell.hidden()];
    cell.run(steps, &xs, &mut state, Some(&mut outputs), &mut scratch).unwrap();
    outputs.iter().map(|h| cell.output_range().dequantize(*h)).collect()
}

/// The largest difference, or NaN if there is one.
fn worst(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
}

fn within(max: f32) -> Range {
    Range::symmetric(max).unwrap()
}

/// A 64-bit linear congruential generator.
struct Random(u64);

impl Random {
    /// Between 0 and 1, and neither.
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((self.0 >> 32) as f64 + 0.5) / 2f64.powi(32)
    }

    fn uniform(&mut self, count: usize, bound: f64) -> Vec<f32> {
        (0..count).map(|_| ((2.0 * self.next() - 1.0) * bound) as f32).collect()
    }

    fn normal(&mut self, count: usize) -> Vec<f32> {
        let mut draw = || (-2.0 * self.next().ln()).sqrt() * (TAU * self.next()).cos();
        (0..count).map(|_| draw() as f32).collect()
    }
}
