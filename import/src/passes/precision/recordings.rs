//! Recorded inputs, of which a bounded sample is kept.
//!
//! The rows are cut into stretches. While they fit, all are kept. After that every second one is
//! dropped each time that the room is full, which leaves them evenly spread. The loudest few are kept
//! besides, since the ranges must hold the rare events too.

use std::num::NonZeroUsize;

use crate::Error;

/// The most rows that are kept, and the most values.
const ROWS: usize = 1 << 15;
const VALUES: usize = 1 << 22;

/// How many stretches are kept for being loud.
const LOUDEST: usize = 16;

#[derive(Clone, Default)]
struct Stretch {
    number: usize,
    /// Whether it goes on from the state that the one before left.
    continues: bool,
    /// The furthest that an input strays in it, in mean deviations of that input.
    loudness: f64,
    values: Vec<f32>,
}

/// Takes rows to calibrate on, in constant memory. For the command only, and not part of the API.
pub struct Recordings {
    width: usize,
    reset_every: Option<NonZeroUsize>,
    /// The rows that there is room for.
    room: usize,
    rows: usize,
    since_reset: usize,
    /// Whether any recording has ended, be it empty.
    is_used: bool,
    /// For each input, the sum of its values and the sum of their distances from the mean.
    sums: Vec<[f64; 2]>,
    current: Stretch,
    /// Each stretch whose number is a multiple of `spacing`, and how many rows those have.
    spread: Vec<Stretch>,
    spread_rows: usize,
    spacing: usize,
    loudest: Vec<Stretch>,
}

impl Recordings {
    pub(crate) fn new(width: usize, reset_every: Option<NonZeroUsize>) -> Self {
        Self {
            width,
            reset_every,
            room: (VALUES / width).clamp(64, ROWS),
            rows: 0,
            since_reset: 0,
            is_used: false,
            sums: vec![[0.0; 2]; width],
            current: Stretch::default(),
            spread: Vec::new(),
            spread_rows: 0,
            spacing: 1,
            loudest: Vec::new(),
        }
    }

    /// Takes the input of one step.
    pub fn push(&mut self, row: &[f32]) -> Result<(), Error> {
        let is_input = row.len() == self.width && row.iter().all(|value| value.is_finite());
        ensure!(is_input, "{}", self.requirement());
        self.current.values.extend(row);
        (self.rows, self.since_reset) = (self.rows + 1, self.since_reset + 1);
        let longest = if self.reset_every.is_some() { self.room } else { self.room / 64 };
        if self.reset_every.is_some_and(|every| self.since_reset == every.get()) {
            self.reset();
        } else if self.current.values.len() == longest * self.width {
            self.close(true);
        }
        Ok(())
    }

    /// Ends a recording. The next row starts from the initial state.
    pub fn reset(&mut self) {
        self.close(false);
        (self.since_reset, self.is_used) = (0, true);
    }

    fn requirement(&self) -> String {
        format!("calibration needs two or more rows of {} finite values", self.width)
    }

    /// Ends the current stretch, and says whether the next one `continues` it.
    fn close(&mut self, continues: bool) {
        if self.current.values.is_empty() {
            self.current.continues = continues;
            return;
        }
        let next = Stretch { number: self.current.number + 1, continues, ..Stretch::default() };
        let mut stretch = std::mem::replace(&mut self.current, next);
        for (input, [sum, distances]) in self.sums.iter_mut().enumerate() {
            let values = stretch.values[input..].iter().step_by(self.width).map(|&x| f64::from(x));
            *sum += values.clone().sum::<f64>();
            let (mean, mut furthest) = (*sum / self.rows as f64, 0.0);
            for distance in values.map(|value| (value - mean).abs()) {
                (*distances, furthest) = (*distances + distance, distance.max(furthest));
            }
            // An input that has never moved gives NaN, which `max` passes over.
            stretch.loudness = stretch.loudness.max(furthest * self.rows as f64 / *distances);
        }

        let rows = |stretches: &[Stretch]| {
            stretches.iter().map(|it| it.values.len()).sum::<usize>() / self.width
        };
        let place = self.loudest.partition_point(|other| other.loudness >= stretch.loudness);
        if place < LOUDEST {
            self.loudest.insert(place, stretch.clone());
            while self.loudest.len() > LOUDEST || rows(&self.loudest) > self.room {
                self.loudest.pop();
            }
        }
        if stretch.number.is_multiple_of(self.spacing) {
            self.spread_rows += stretch.values.len() / self.width;
            self.spread.push(stretch);
        }
        if self.spread_rows > self.room && self.spread.len() > 4 {
            self.spacing *= 2;
            self.spread.retain(|stretch| stretch.number.is_multiple_of(self.spacing));
            self.spread_rows = rows(&self.spread);
        }
    }

    pub(crate) fn finish(mut self) -> Result<Sample, Error> {
        ensure!(self.rows >= 2 || self.rows == 0 && !self.is_used, "{}", self.requirement());
        self.reset();
        let mut stretches = [self.spread, self.loudest].concat();
        stretches.sort_by_key(|stretch| stretch.number);
        stretches.dedup_by_key(|stretch| stretch.number);
        let (mut runs, mut expected) = (Vec::<Vec<f32>>::new(), 0);
        for Stretch { number, continues, values, .. } in stretches {
            match runs.last_mut() {
                Some(run) if continues && number == expected => run.extend(values),
                _ => runs.push(values),
            }
            expected = number + 1;
        }
        Ok(Sample {
            width: self.width,
            runs,
            given: self.rows,
            are_windows: self.reset_every.is_some(),
        })
    }
}

/// The rows that were kept.
pub struct Sample {
    pub width: usize,
    /// The values from one reset to the next, row after row.
    pub runs: Vec<Vec<f32>>,
    /// How many rows there were in all.
    pub given: usize,
    /// Whether the answer that counts is the one at the end of each run.
    pub are_windows: bool,
}

impl Sample {
    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.runs.iter().flat_map(|run| run.chunks(self.width))
    }

    pub fn len(&self) -> usize {
        self.runs.iter().map(Vec::len).sum::<usize>() / self.width
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The same with each value's distance from its input's mean times `factor`.
    pub fn scaled(&self, factor: f32) -> Self {
        let mean = |input: usize| {
            (self.rows().map(|row| f64::from(row[input])).sum::<f64>() / self.len() as f64) as f32
        };
        let means: Vec<f32> = (0..self.width).map(mean).collect();
        let run = |run: &Vec<f32>| {
            run.iter()
                .zip(means.iter().cycle())
                .map(|(value, mean)| mean + factor * (value - mean))
                .collect()
        };
        Self { runs: self.runs.iter().map(run).collect(), ..*self }
    }

    /// Each run's rows, and for each row whether it is held out from calibration, for the score.
    /// That is every fourth run if there are many, and otherwise every fourth stretch of rows.
    pub fn split(&self) -> impl Iterator<Item = impl Iterator<Item = (&[f32], bool)>> {
        let (rows, count) = (self.len(), self.runs.len());
        let longest = self.runs.iter().map(Vec::len).max().unwrap_or(0) / self.width;
        let (by_runs, stretch) = (count >= 4 && 3 * longest <= rows, (rows / 16).clamp(1, 64));
        let mut end = 0;
        self.runs.iter().enumerate().map(move |(number, run)| {
            let start = end;
            end += run.len() / self.width;
            let part = move |row: usize| if by_runs { number } else { row / stretch };
            run.chunks(self.width).zip((start..).map(move |row| part(row) % 4 == 3))
        })
    }
}

#[test]
fn a_long_recording_leaves_a_bounded_sample_that_has_its_rare_event() {
    let mut recordings = Recordings::new(1, None);
    for row in 0..10 * ROWS + 77 {
        recordings.push(&[if row == 123_456 { 9.0 } else { (row % 7) as f32 / 7.0 }]).unwrap();
    }
    let sample = recordings.finish().unwrap();
    assert!((ROWS / 2..=ROWS * 5 / 4).contains(&sample.len()), "{}", sample.len());
    assert!(sample.rows().any(|row| row == [9.0]));
    assert_eq!(sample.given, 10 * ROWS + 77);
}

#[test]
fn a_short_recording_is_kept_whole_with_its_resets() {
    let mut recordings = Recordings::new(1, None);
    for len in [2000, 3] {
        (0..len).for_each(|row| recordings.push(&[row as f32]).unwrap());
        recordings.reset();
    }
    let run = |len| (0..len).map(|row| row as f32).collect::<Vec<_>>();
    assert_eq!(recordings.finish().unwrap().runs, [run(2000), run(3)]);
}
