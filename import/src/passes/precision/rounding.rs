//! Rounds a matrix to 8 bits so that its products change least, as GPTQ does (Frantar and others,
//! 2022).
//!
//! Say that two inputs nearly always move together, and their weights are 0.4 and 0.4 steps. Plain
//! rounding makes both 0, and loses 0.8. Here the first weight's error is handed on to the second,
//! which becomes 0.8 and rounds to 1. How much of an error each later weight takes follows from the
//! inputs' mean products. What is left has a mean, and the bias takes that up.

use super::grid::Grid;
use super::interval::Interval;
use super::moments::Moments;
use crate::ops::Dense;
use crate::program::{inverse, pick};

/// The share of the mean power that is added to each input's. It keeps the rounding from fitting
/// directions that the recordings hardly showed.
const DAMPING: f64 = 0.01;

/// A matrix in 8 bits. For inputs `u`, in steps of their grids, output `r` is
/// `steps[r] * integers[r] · u + biases[r]`.
#[derive(Default)]
pub struct Rounded {
    pub integers: Vec<i8>,
    pub steps: Vec<f64>,
    pub biases: Vec<f64>,
    pub loss: Loss,
}

impl Rounded {
    /// Puts the rows of `other` below its own.
    pub fn append(&mut self, other: Self) {
        self.integers.extend(other.integers);
        self.steps.extend(other.steps);
        self.biases.extend(other.biases);
        self.loss = self.loss.and(other.loss);
    }
}

/// The power of the error of some products, and that of the products.
#[derive(Clone, Copy, Default)]
pub struct Loss([f64; 2]);

impl Loss {
    pub fn and(self, other: Self) -> Self {
        Self([0, 1].map(|which| self.0[which] + other.0[which]))
    }

    /// The rms error, as a share of the products' size.
    pub fn relative(self) -> f64 {
        (self.0[0] / self.0[1].max(f64::MIN_POSITIVE)).sqrt()
    }
}

/// The step of `row`, if it has 8 bits already, as the rows of a quantised file have.
fn own_step(row: &[f64]) -> Option<f64> {
    let peak = row.iter().fold(0.0, |peak, weight| weight.abs().max(peak));
    let fits = |&step: &f64| {
        row.iter().all(|weight| (weight - (weight / step).round() * step).abs() <= 2e-4 * step)
    };
    (1..=127).rev().map(|integer| peak / f64::from(integer)).find(fits)
}

/// The step that loses least of `row`.
pub fn finest_step(row: &[f64]) -> f64 {
    own_step(row).unwrap_or(row.iter().fold(0.0, |peak, weight| weight.abs().max(peak)) / 127.0)
}

/// Whether `dense` has 8 bits already. Rows of a weight or two always have, which says nothing.
pub fn is_rounded(dense: &Dense) -> bool {
    let row = |row: &[f32]| row.iter().map(|&weight| f64::from(weight)).collect::<Vec<_>>();
    let is_exact = |row: Vec<f64>| row.iter().all(|&it| it == 0.0) || own_step(&row).is_some();
    dense.inputs > 2 && dense.weights.chunks(dense.inputs).map(row).all(is_exact)
}

/// A gain for each input of `dense`, by which its weights are then divided.
///
/// A row's weights share one step. An input that is large, with weights that are small, loses most
/// by that. These gains bring the two half way together, as SmoothQuant's do.
pub fn gains(dense: &Dense, moments: &Moments) -> Vec<f32> {
    if is_rounded(dense) {
        return vec![1.0; dense.inputs];
    }
    let mut weights = vec![0.0; dense.inputs];
    for row in dense.weights.chunks(dense.inputs) {
        let powers: Vec<f64> = row.iter().map(|&weight| f64::from(weight).powi(2)).collect();
        add_scaled(&mut weights, &powers, 1.0 / powers.iter().sum::<f64>().max(1e-60));
    }
    let inputs = (0..dense.inputs).map(|i| moments.product([i, i], [0.0; 2]).unwrap_or(1.0));
    // An input that the recordings left idle may wake up, so none counts as very small.
    let [weights, inputs] = [weights, inputs.collect()].map(|powers: Vec<f64>| {
        let mut sorted = powers.clone();
        sorted.sort_by(f64::total_cmp);
        let usual = sorted[sorted.len() * 3 / 4].max(sorted[sorted.len() - 1] * 1e-8).max(1e-60);
        powers.into_iter().map(move |power| power / usual + 0.01)
    });
    weights.zip(inputs).map(|(weight, input)| (weight / input).powf(0.25) as f32).collect()
}

/// `L` and `D` of `L D Lᵀ`, for a matrix of `size` rows whose entries `product` gives, damped. `L` is
/// lower triangular with ones on its diagonal, and each row is given up to that diagonal. Where the
/// products are not known, it is the identity.
fn factors(
    size: usize,
    product: impl Fn(usize, usize) -> Option<f64>,
) -> (Vec<Vec<f64>>, Vec<f64>) {
    let powers: Vec<f64> = (0..size).map(|i| product(i, i).unwrap_or(1.0)).collect();
    let damping = DAMPING * powers.iter().sum::<f64>() / size as f64;
    if !damping.is_normal() || product(size - 1, 0).is_none() {
        return (vec![Vec::new(); size], powers);
    }
    let (mut rows, mut diagonal): (Vec<Vec<f64>>, Vec<f64>) = (Vec::new(), Vec::new());
    for (i, power) in powers.into_iter().enumerate() {
        // This row of `L D`, and then of `L`.
        let mut scaled: Vec<f64> = Vec::new();
        for (j, row) in rows.iter().enumerate() {
            scaled.push(product(i, j).unwrap_or(0.0) - dot(&scaled, row));
        }
        let row: Vec<f64> = scaled.iter().zip(&diagonal).map(|(entry, d)| entry / d).collect();
        diagonal.push((power - dot(&scaled, &row) + damping).max(damping));
        rows.push(row);
    }
    (rows, diagonal)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn add_scaled(sums: &mut [f64], values: &[f64], factor: f64) {
    if factor != 0.0 {
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
    }
}

/// `dense` in 8 bits, for inputs on `grids`. `step` is given the number of each row and its weights
/// for those grids, and gives what one step of its integers is to be.
///
/// With the mean products `L D Lᵀ`, the power of a row's error `e` is `Σ D[j] (Lᵀ e)[j]²`, and term `j`
/// depends only on the errors from `j` on. So the weights are rounded from the last to the first, each
/// to the integer that makes its term least.
pub fn round(
    dense: &Dense,
    moments: &Moments,
    grids: &[Grid],
    step: impl Fn(usize, &[f64]) -> f64,
) -> Rounded {
    let inputs = dense.inputs;
    let product = |i: usize, j: usize| {
        let product = moments.product([i, j], [grids[i].centre, grids[j].centre])?;
        let area = grids[i].step * grids[j].step;
        Some(if area == 0.0 { 0.0 } else { product / area })
    };
    // The largest inputs are rounded first, while most others are left to make up for them.
    let mut order: Vec<usize> = (0..inputs).collect();
    order.sort_by(|&a, &b| product(a, a).unwrap_or(0.0).total_cmp(&product(b, b).unwrap_or(0.0)));
    let (factor, diagonal) = factors(inputs, |i, j| product(order[i], order[j]));
    // With no recordings, values are taken to gather around zero, if their range has it.
    let zero = |grid: Grid| Some(0.0).filter(|&zero| grid.covers(Interval::point(zero)));
    let mean = |input: usize| {
        moments.mean(input).or(zero(grids[input])).map_or(0.0, |it| grids[input].position(it))
    };
    let back = inverse(&order);

    let mut all = Rounded::default();
    for (output, weights) in dense.weights.chunks(inputs).enumerate() {
        let at_centres = weights.iter().zip(grids).map(|(&w, grid)| f64::from(w) * grid.centre);
        let mut bias = dense.bias.as_ref().map_or(0.0, |bias| f64::from(bias[output]));
        bias += at_centres.sum::<f64>();
        let row: Vec<f64> = order.iter().map(|&i| f64::from(weights[i]) * grids[i].step).collect();

        let peak = (0..inputs).max_by(|&a, &b| row[a].abs().total_cmp(&row[b].abs())).unwrap_or(0);
        let step = step(output, &row);

        let (mut integers, mut owed, mut result) =
            (vec![0; inputs], vec![0.0; inputs], row.clone());
        for j in (0..inputs).rev().filter(|_| step > 0.0) {
            // No weight moves by more than two steps, and the largest stays at the end of the scale.
            let nudge = if j == peak { 0.0 } else { (owed[j] / step).clamp(-1.5, 1.5) };
            integers[j] = (row[j] / step + nudge).round().clamp(-127.0, 127.0) as i8;
            let error = row[j] - f64::from(integers[j]) * step;
            let powers = [error + owed[j], result[j]].map(|size| diagonal[j] * size * size);
            all.loss = all.loss.and(Loss(powers));
            add_scaled(&mut owed, &factor[j], error);
            add_scaled(&mut result, &factor[j], row[j]);
            bias += error * mean(order[j]);
        }
        all.integers.extend(pick(&integers, back.iter().copied()));
        all.steps.push(step);
        all.biases.push(bias);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    const AS_GIVEN: [Grid; 64] = [Grid { centre: 0.0, step: 1.0 }; 64];

    #[test]
    fn recordings_make_the_error_smaller_on_inputs_that_move_together() {
        let mut random = fastrand::Rng::with_seed(1);
        let weights = (0..64 * 8).map(|_| random.f32() - 0.5).collect();
        let dense = Dense { inputs: 64, weights, bias: None };
        let mut draw = || {
            let common = random.f32() * 4.0;
            (0..64).map(|_| common + 0.1 * random.f32()).collect::<Vec<_>>()
        };
        let mut moments = Moments::new(64, 200);
        (0..200).for_each(|_| moments.add(&draw()));
        let fresh: Vec<Vec<f32>> = (0..50).map(|_| draw()).collect();
        let [plain, fitted] = [Moments::new(64, 0), moments].map(|moments| {
            let Rounded { integers, steps, biases, .. } =
                round(&dense, &moments, &AS_GIVEN, |_, row| finest_step(row));
            let error = |x: &[f32], row: usize| {
                let weights = dense.weights[64 * row..].iter().zip(&integers[64 * row..]);
                let errors = weights.map(|(&w, &n)| f64::from(n) * steps[row] - f64::from(w));
                biases[row] + errors.zip(x).map(|(error, &x)| error * f64::from(x)).sum::<f64>()
            };
            let squares = fresh.iter().flat_map(|x| (0..8).map(|row| error(x, row).powi(2)));
            (squares.sum::<f64>() / 400.0).sqrt()
        });
        assert!(plain < 0.05 && fitted < plain / 3.0, "{plain} {fitted}");
    }

    #[test]
    fn rows_that_share_a_scale_in_their_file_keep_their_integers() {
        let mut random = fastrand::Rng::with_seed(1);
        let integers: Vec<i8> = [127, 90, 7].map(|peak| [peak; 64]).concat();
        let integers: Vec<i8> = integers.into_iter().map(|peak| random.i8(-peak..=peak)).collect();
        let weights = integers.iter().map(|&n| f32::from(n) * 0.013).collect();
        let dense = Dense { inputs: 64, weights, bias: None };
        let rounded = round(&dense, &Moments::new(64, 0), &AS_GIVEN, |_, row| finest_step(row));
        let values =
            (0..).zip(&rounded.integers).map(|(at, &n)| f64::from(n) * rounded.steps[at / 64]);
        assert!(
            values.zip(&integers).all(|(value, &n)| (value / 0.013 - f64::from(n)).abs() < 1e-3)
        );
    }
}
