//! Takes a model through a recording, and says which steps give a row.
//!
//! A convolution of three frames with no padding and a stride of 2 gives a row at steps 2, 4, 6 and
//! so on, as the framework gives a frame for each. With `same` padding, its last rows need frames
//! past the window's end, and the flush brings them. An output with no time axis, such as a mean,
//! has a row for each step, and the last of a window is the framework's.

use anyhow::{Result, ensure};
use elman_import::{Audio, Model, Recording, Stream};

use super::results::Results;
use crate::note;

pub struct Plan {
    pub reset_every: Option<usize>,
    /// Whether a step that a sound does not fill is taken too, with its output cut to match.
    pub pads: bool,
}

impl Plan {
    pub fn run(
        &self,
        model: &Model,
        recording: &mut Recording,
        results: &mut Results,
    ) -> Result<()> {
        if let Some(audio) = model.audio() {
            return self.run_sound(model, audio, recording, results);
        }
        let window = window(self.reset_every, recording)?;
        if let (Some(steps @ 2..), None) = (model.window(), window) {
            note(format!(
                "the model was exported for windows of {steps} steps; `--reset-every {steps}` runs it that way"
            ));
        }
        let mut steps = Steps::new(model, results)?;
        while let Some(input) = recording.next().transpose()? {
            let (filled, width) = (input.len() - recording.padding(), input.len());
            if filled < width && !self.pads {
                results
                    .explain(format!("the last {filled} sample(s) do not fill a step of {width}"));
                break;
            }
            steps.step(&input, results)?;
            let is_whole = Some(steps.taken) == window;
            if filled < width {
                steps.flush(results)?;
                results.cut(filled, width);
                warn(steps.stream.warnings());
                return results.end_window(is_whole || window.is_none());
            }
            if is_whole {
                steps.flush(results)?;
                results.end_window(true)?;
            }
        }
        results.explain_rest(steps.taken, window);
        steps.flush(results)?;
        warn(steps.stream.warnings());
        results.end_window(window.is_none())
    }

    /// With a front end, a recording is samples, and a step is a hop of them.
    fn run_sound(
        &self,
        model: &Model,
        audio: &Audio,
        recording: &mut Recording,
        results: &mut Results,
    ) -> Result<()> {
        let window =
            window(self.reset_every.map(|steps| steps.saturating_mul(audio.hop())), recording)?;
        // Sound is a row for each sample.
        let width = if audio.gives_sound() { 1 } else { usize::MAX };
        let give = |given: Vec<Vec<f32>>, results: &mut Results| {
            given
                .iter()
                .flat_map(|row| row.chunks(width))
                .try_for_each(|row| results.row(row.into()))
        };
        let (mut stream, mut taken) = (model.audio_stream()?, 0);
        let mut samples = recording.peekable();
        while let Some(chunk) = samples.next().transpose()? {
            taken += chunk.len();
            give(stream.push(&chunk)?, results)?;
            let is_whole = Some(taken) == window;
            if is_whole || samples.peek().is_none() {
                give(stream.finish()?, results)?;
                if !results.has_row() {
                    results.explain(format!("{taken} sample(s) are too few for a first result"));
                }
                if !is_whole {
                    results.explain_rest(taken.div_ceil(audio.hop()), window.and(self.reset_every));
                }
                results.end_window(is_whole || window.is_none())?;
                taken = 0;
            }
        }
        warn(stream.warnings());
        Ok(())
    }
}

fn warn(warnings: Vec<String>) {
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
}

/// The steps between resets.
fn window(reset_every: Option<usize>, recording: &Recording) -> Result<Option<usize>> {
    let window = recording.window().map(usize::from);
    if let Some((every, window)) = reset_every.zip(window) {
        ensure!(
            window.is_multiple_of(every),
            "`--reset-every` does not divide the array's windows: they have {window} rows, and it takes {every}"
        );
    }
    Ok(reset_every.or(window))
}

/// A model's way through one window after another.
struct Steps<'a> {
    model: &'a Model,
    stream: Stream<'a>,
    /// Whether some output has a time axis, and whether some has none.
    has_frames: bool,
    has_totals: bool,
    /// Whether a row is wanted for each step, if no output has a time axis.
    each_step: bool,
    /// In this window.
    taken: usize,
}

impl<'a> Steps<'a> {
    fn new(model: &'a Model, results: &Results) -> Result<Self> {
        let outputs = model.outputs();
        Ok(Self {
            model,
            stream: model.stream()?,
            has_frames: outputs.iter().any(|output| output.time_axis().is_some()),
            has_totals: outputs.iter().any(|output| output.time_axis().is_none()),
            // No framework has a result for a part of such a window, and each costs the whole.
            each_step: results.writes_every_row() || results.compares() && !model.holds_window(),
            taken: 0,
        })
    }

    fn step(&mut self, input: &[f32], results: &mut Results) -> Result<()> {
        self.stream.step(input)?;
        self.taken += 1;
        let gives_row = if self.has_frames { self.stream.ready() } else { self.each_step };
        if gives_row { results.row(self.stream.output()?) } else { Ok(()) }
    }

    /// Gives the window's remaining rows, and resets.
    fn flush(&mut self, results: &mut Results) -> Result<()> {
        let taken = std::mem::take(&mut self.taken);
        if taken == 0 {
            return Ok(());
        }
        while self.stream.flush()? {
            if self.has_frames && self.stream.ready() {
                results.row(self.stream.output()?)?;
            }
        }
        if self.has_frames && !results.has_row() {
            results.explain(format!(
                "a window of {taken} step(s) is too short for the model's first frame"
            ));
        } else if self.has_totals {
            results.amend(self.stream.output()?);
        }
        if let Some(window) =
            self.model.window().filter(|&w| self.model.holds_window() && w != taken)
        {
            results.explain(format!(
                "the model needs a whole window of {window} steps, so the framework has no result for one of {taken}"
            ));
        }
        self.stream.reset();
        Ok(())
    }
}
