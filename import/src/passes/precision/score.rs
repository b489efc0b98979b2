//! How far a quantised model is from the `f32` one.

use super::recordings::Sample;
use super::{Interface, Wishes};
use crate::Stream;
use crate::error::Result;
use crate::passes::Compiled;
use crate::program::{Bounds, Program, len};

/// The most steps of one run of noise.
const NOISE_STEPS: usize = 1024;

#[derive(Clone, Default)]
pub struct Score {
    /// For each output, on the rows that calibration did not see.
    pub outputs: Vec<Deviation>,
    /// At how many ends of such windows the first output's largest value was the same, out of how many.
    pub agreement: (usize, usize),
    /// The largest error of any output, on any row.
    pub largest: f32,
    /// Whether there were no recordings, so that it is on noise within the input's range.
    pub is_on_noise: bool,
}

#[derive(Clone, Default)]
pub struct Deviation {
    pub largest: f32,
    squares: f64,
    count: u64,
    /// For each feature of the `f32` output, its first value, and the sums of how far the values are
    /// from that and of the squares of those.
    features: Vec<[f64; 3]>,
    frames: u64,
}

impl Deviation {
    fn add(&mut self, got: &[f32], want: &[f32]) {
        if self.features.is_empty() {
            self.features.extend(
                want.iter()
                    .map(|&first| [if first.is_finite() { first.into() } else { 0.0 }, 0.0, 0.0]),
            );
        }
        self.frames += 1;
        // Where the floats are not finite, there is nothing to be near.
        let values =
            got.iter().zip(want).zip(&mut self.features).filter(|((_, want), _)| want.is_finite());
        for ((got, &want), [first, sum, squares]) in values {
            let error = if got.is_finite() { (got - want).abs() } else { f32::INFINITY };
            self.largest = self.largest.max(error);
            (self.squares, self.count) = (self.squares + f64::from(error).powi(2), self.count + 1);
            let distance = f64::from(want) - *first;
            (*sum, *squares) = (*sum + distance, *squares + distance * distance);
        }
    }

    pub fn is_measured(&self) -> bool {
        self.count > 0
    }

    pub fn rms(&self) -> f64 {
        (self.squares / self.count.max(1) as f64).sqrt()
    }

    /// The rms error as a share of how far the output moves. One that hardly moves counts as moving by a
    /// hundredth of its size.
    fn relative(&self) -> f64 {
        let frames = self.frames as f64;
        let movement = |&[first, sum, squares]: &[f64; 3]| {
            (squares - sum * sum / frames).max(1e-4 * frames * first * first)
        };
        (self.squares / self.features.iter().map(movement).sum::<f64>().max(1e-60)).sqrt()
    }
}

impl Score {
    /// Runs both models on the recordings, or else on noise. Gives `None` if there is neither.
    pub fn measure(
        floats: &Compiled,
        (compiled, interface): (&Compiled, Option<&Interface>),
        wishes: &Wishes,
    ) -> Result<Option<Self>> {
        let (ports, is_on_noise) = (&floats.program.outputs, wishes.sample.is_empty());
        let noise = noise(&floats.program, wishes);
        let sample = if is_on_noise { &noise } else { wishes.sample };
        if sample.is_empty() {
            return Ok(None);
        }
        let mut score = Self {
            outputs: vec![Deviation::default(); ports.len()],
            is_on_noise,
            ..Self::default()
        };
        let mut streams = [Stream::through(floats, None)?, Stream::through(compiled, interface)?];
        let class =
            |values: &[f32]| (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b]));
        let mut seen = score.outputs.clone();
        for rows in sample.split() {
            streams.iter_mut().for_each(Stream::reset);
            let (mut rows, mut is_held_out, mut agrees) = (rows.fuse(), false, None);
            loop {
                let row =
                    rows.next().inspect(|row| is_held_out = row.1 || is_on_noise).map(|row| row.0);
                let [truth, ours] = &mut streams;
                if !(truth.advance(row)? && ours.advance(row)?) {
                    break;
                }
                if !truth.ready() {
                    continue;
                }
                let (got, want) = (ours.output()?, truth.output()?);
                let deviations = if is_held_out { &mut score.outputs } else { &mut seen };
                for (number, deviation) in deviations.iter_mut().enumerate() {
                    let values = len(&ports[..number])..len(&ports[..=number]);
                    deviation.add(&got[values.clone()], &want[values]);
                }
                let first = ..ports[0].lanes.len();
                agrees = is_held_out.then(|| class(&got[first]) == class(&want[first]));
                score.agree(agrees.take_if(|_| !sample.are_windows));
            }
            score.agree(agrees);
        }
        score.largest =
            seen.iter().chain(&score.outputs).fold(0.0, |all, one| one.largest.max(all));
        Ok(Some(score))
    }

    fn agree(&mut self, agrees: Option<bool>) {
        self.agreement.0 += usize::from(agrees == Some(true));
        self.agreement.1 += usize::from(agrees.is_some());
    }

    /// The worst of the outputs' rms errors, each as a share of how far that output moves.
    pub fn relative(&self) -> f64 {
        let each = |output: &Deviation| {
            if output.is_measured() { output.relative() } else { f64::INFINITY }
        };
        self.outputs.iter().map(each).fold(0.0, f64::max)
    }
}

/// Runs of noise about the middle of each input's range. A signal seldom fills its sensor's scale, so
/// most are quieter.
fn noise(program: &Program, wishes: &Wishes) -> Sample {
    let warm_up = program.timing().map_or(0, |timing| timing.warm_up + 8 * timing.period);
    let (steps, mut seed) = (wishes.window.unwrap_or(warm_up + 32).min(NOISE_STEPS), 1);
    let run = |loudness: f32| {
        let mut draw = |&Bounds(least, most): &Bounds| {
            let [share] = elman::generated::noise(&mut seed, |n| f32::from(n) / 65536.0 - 0.5);
            least / 2.0 + most / 2.0 + loudness * share * (most - least)
        };
        wishes
            .input_ranges
            .iter()
            .cycle()
            .take(steps * wishes.input_ranges.len())
            .map(&mut draw)
            .collect()
    };
    let mut runs: Vec<Vec<f32>> = [1.0, 0.25, 0.25, 0.0625].map(run).into();
    runs.retain(|run| !run.is_empty());
    Sample { width: len(&program.inputs), runs, given: 0, are_windows: wishes.window.is_some() }
}
