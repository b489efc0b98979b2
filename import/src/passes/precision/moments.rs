//! The means of a matrix's inputs, and of their products in pairs.

use super::rounding::add_scaled;

/// With more inputs than this, their products are too slow to gather and to factor.
const MOST_INPUTS: usize = 1024;

/// About the most products that are gathered for one matrix. Vectors past that are passed over evenly.
const WORK: f64 = 2e9;

pub struct Moments {
    /// The share of the vectors that is taken, and how many have been offered.
    share: f64,
    offered: f64,
    count: f64,
    sums: Vec<f64>,
    squares: Vec<f64>,
    /// What is below the diagonal, row by row. Empty if the matrix is too wide.
    products: Vec<f64>,
}

impl Moments {
    /// For about so many `vectors`.
    pub fn new(inputs: usize, vectors: usize) -> Self {
        let pairs =
            if inputs <= MOST_INPUTS && vectors > 0 { inputs * (inputs - 1) / 2 } else { 0 };
        Self {
            share: WORK / (pairs as f64 * vectors as f64).max(1.0),
            offered: 0.0,
            count: 0.0,
            sums: vec![0.0; inputs],
            squares: vec![0.0; inputs],
            products: vec![0.0; pairs],
        }
    }

    pub fn add(&mut self, x: &[f32]) {
        // Multiples of the golden ratio fall in step with no period of the data.
        let draw = (self.offered * std::f64::consts::GOLDEN_RATIO).fract();
        self.offered += 1.0;
        if draw >= self.share || !x.iter().all(|value| value.is_finite()) {
            return;
        }
        let x: Vec<f64> = x.iter().map(|&value| value.into()).collect();
        self.count += 1.0;
        add_scaled(&mut self.sums, &x, 1.0);
        self.squares.iter_mut().zip(&x).for_each(|(sum, value)| *sum += value * value);
        let mut products = &mut self.products[..];
        for (position, &value) in x.iter().enumerate() {
            let Some(row) = products.split_off_mut(..position) else { break };
            add_scaled(row, &x, value);
        }
    }

    /// The mean of an input, if that is known.
    pub fn mean(&self, input: usize) -> Option<f64> {
        (self.count > 0.0).then(|| self.sums[input] / self.count)
    }

    /// The mean product of two inputs, each less its centre, if that is known.
    pub fn product(&self, [i, j]: [usize; 2], [a, b]: [f64; 2]) -> Option<f64> {
        let (row, column) = (i.max(j), i.min(j));
        let sum = match i == j {
            true => self.squares[i],
            false => *self.products.get(row * (row - 1) / 2 + column)?,
        };
        Some(sum / self.count - a * self.mean(j)? - b * self.mean(i)? + a * b)
    }
}
