//! Looks for what makes recordings unfit to calibrate on. Their own score cannot show that: it is
//! best when they move the model least.

use super::Wishes;
use super::calibration::Calibration;
use super::products::matrices;
use super::recordings::Sample;
use crate::program::Program;

/// A value this many times further from the median than nearly all others is a glitch.
const GLITCH: f32 = 50.0;

/// How far inputs may move a cell's gates, as the rms of what they add before the activation. A
/// trained cell has about 1.
const USUAL: std::ops::RangeInclusive<f64> = 0.03..=30.0;

/// The same for another layer, as a share of its biases. Its results have no size of their own.
const BESIDE_BIASES: std::ops::RangeInclusive<f64> = 0.03..=3000.0;

pub const EXCEEDED: &str = "the rows that were held out go beyond the ranges that the others give, so other data may too. \
    The ranges now hold all rows, and the score is too kind. Record more";

/// Replaces each glitch with its input's median. Gives a warning for each input that had any.
pub fn remove_glitches(sample: &mut Sample) -> Vec<String> {
    let (count, width, mut warnings) = (sample.len(), sample.width, Vec::new());
    // Few rows cannot tell a glitch from the signal.
    for input in (0..width).filter(|_| count >= 100) {
        let mut values: Vec<f32> = sample.rows().map(|row| row[input]).collect();
        let median = *values.select_nth_unstable_by(count / 2, f32::total_cmp).1;
        values.iter_mut().for_each(|value| *value = (*value - median).abs());
        let usual = *values.select_nth_unstable_by(count - 2 - count / 1000, f32::total_cmp).1;
        let values = sample.runs.iter_mut().flat_map(|run| run[input..].iter_mut().step_by(width));
        let glitches =
            values.filter(|value| usual > 0.0 && (**value - median).abs() > GLITCH * usual);
        let glitches = glitches.map(|value| *value = median).count();
        if glitches > 0 {
            let kept = if count < sample.given { " that were kept" } else { "" };
            warnings.push(format!(
                "input {} is far from its other values in {glitches} of {count} rows{kept}. Calibration and its score leave those out",
                input + 1
            ));
        }
    }
    warnings
}

/// A warning, if the range of some input rests on recordings in which it never changes.
pub fn idle_input(&Wishes { sample, input_ranges, .. }: &Wishes) -> Option<String> {
    let first = sample.rows().next().filter(|_| input_ranges.is_empty())?;
    let idle =
        (0..sample.width).find(|&input| sample.rows().all(|row| row[input] == first[input]))?;
    Some(format!("input {} never changes in the recordings, so its range is a guess", idle + 1))
}

/// A warning, if the recordings hardly move the first cell, or drive it far past where its gates are
/// flat. In a model with no cell, the first layer is held to its own biases, unless it is the last.
pub fn misfit(program: &Program, calibration: &Calibration) -> Option<String> {
    let layers = (0..program.nodes.len()).filter(|&id| !matrices(&program.nodes[id]).is_empty());
    let layers: Vec<usize> = layers.collect();
    let cell = layers.iter().copied().find(|&id| program.nodes[id].op.cell().is_some());
    let id = cell.or(layers.first().copied().filter(|_| layers.len() > 1))?;
    let (dense, moments) = (&matrices(&program.nodes[id])[0], &calibration.moments(id)[0]);

    let statistics = |input: usize| {
        let mean = moments.mean(input)?;
        Some((mean, moments.product([input; 2], [mean; 2])?.max(0.0)))
    };
    let statistics: Vec<(f64, f64)> = (0..dense.inputs).map(statistics).collect::<Option<_>>()?;
    let (mut swing, mut offset, mut biases) = (0.0, 0.0, 0.0);
    for (row, weights) in dense.weights.chunks(dense.inputs).enumerate() {
        let terms = || weights.iter().map(|&weight| f64::from(weight)).zip(&statistics);
        let bias = dense.bias.as_ref().map_or(0.0, |bias| f64::from(bias[row]));
        swing += terms().map(|(weight, (_, variance))| weight * weight * variance).sum::<f64>();
        offset += (bias + terms().map(|(weight, (mean, _))| weight * mean).sum::<f64>()).powi(2);
        biases += bias * bias;
    }
    let (unit, usual) =
        if cell.is_some() { (dense.outputs() as f64, USUAL) } else { (biases, BESIDE_BIASES) };
    let what = if cell.is_some() {
        "saturate its first cell"
    } else {
        "drown the biases of its first layer"
    };
    if unit > 0.0 && ((swing + offset) / unit).sqrt() > *usual.end() {
        return Some(format!(
            "the recordings do not fit the model's own normalisation: they {what}. Check their columns and units"
        ));
    }
    ((swing / unit).sqrt() < *usual.start()).then(|| {
        "the recordings barely move the model, so its ranges will clip in real use and its score means little. Record real use, and check the units".into()
    })
}
