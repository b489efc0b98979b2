//! `elman run`.

mod expect;
mod results;
mod steps;
mod write;

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use elman_import::{Audio, Draft, Model, Recording};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use same_file::Handle;

use self::expect::Comparison;
use self::results::{Output, Results};
use self::steps::Plan;
use self::write::Format;
use crate::learning::LearningArgs;
use crate::{ModelArgs, export, note};

/// Run a model on this computer, and write its output or compare it with the framework's
#[derive(Args)]
pub struct Run {
    /// The ONNX or .tflite file
    model: PathBuf,
    /// The recording, as CSV, NPY, NPZ or WAV, or - for standard input
    data: PathBuf,
    /// Write to this file: .npy, .npz, .wav, or else CSV [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write only the last row of each window
    #[arg(long)]
    last: bool,
    /// Compare with the outputs in this file, and print the largest error instead of the rows
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    /// Fail if an output is further than this from what is expected
    #[arg(long, value_name = "ERROR", default_value = "1e-4", requires = "expect", value_parser = tolerance)]
    tolerance: f32,
    /// Take the weights from this image, which `elman pack` wrote
    #[arg(long, value_name = "FILE", conflicts_with_all = ["checkpoint", "trainable"])]
    image: Option<PathBuf>,
    /// Run with the weights that a device has learned: its checkpoint, or a raw dump of its slots
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    learning: LearningArgs,
    #[command(flatten)]
    reading: ModelArgs,
}

fn tolerance(text: &str) -> Result<f32, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..f32::INFINITY).contains(number));
    number.ok_or("give a number that is 0 or more, such as 1e-3")
}

impl Run {
    pub fn run(mut self) -> Result<()> {
        self.reading.updatable = self.image.is_some();
        let model = self.reading.open(&self.model, &self.learning)?;
        let model = self.image.as_deref().into_iter().try_fold(model, crate::pack::with_image)?;
        let model = self.checkpoint.iter().try_fold(model, |it, path| export::load(it, path))?;
        self.spare_inputs(&model)?;
        let mut recording = self.open(&model)?;
        recording.take_notes().iter().for_each(note);
        let outputs = Output::all(&model);
        ensure!(
            self.format() != Format::Wav || model.audio().is_none_or(Audio::gives_sound),
            "this front end gives the model's results, and no sound. Write them as CSV, NPY or NPZ"
        );

        let mut reader = self.reading.data.reader();
        let rate = recording.sample_rate();
        reader = rate.into_iter().fold(reader, elman_import::Data::sample_rate);
        let expected = self.expect.as_ref().map(|path| reader.outputs(path, &model)).transpose()?;
        let mut comparison = expected.map(|(values, notes)| {
            notes.iter().for_each(note);
            Comparison::new(&outputs, values)
        });

        // A bad row far down must not cost the user an earlier result.
        let draft = self.output.as_deref().map(Draft::new).transpose()?;
        let writer = match &draft {
            Some(draft) => {
                let stacked = recording.window().is_some() && !self.last;
                Some(self.format().writer(draft.file(), &outputs, rate, stacked)?)
            }
            None if comparison.is_some() => None,
            None => Some(write::csv(io::stdout().lock(), &outputs)),
        };
        let mut results = Results::new(writer, comparison.as_mut(), self.last);
        let plan = Plan {
            reset_every: self.reading.data.reset_every.map(usize::from),
            pads: self.format() == Format::Wav,
        };
        plan.run(&model, &mut recording, &mut results)?;
        recording.take_notes().iter().for_each(note);
        results.finish()?;

        let verdict = comparison.map(|comparison| comparison.verdict(self.tolerance)).transpose();
        let verdict = verdict.with_context(|| self.expected_name())?;
        draft.map(Draft::commit).transpose()?;
        let Some(verdict) = verdict else { return Ok(()) };
        // A closed pipe must not turn a failure into a success.
        let printed = write!(io::stdout(), "{}", verdict.report);
        ensure!(
            verdict.largest <= self.tolerance,
            "the outputs differ from {} by {:.2e}, which is above `--tolerance {:e}`",
            self.expected_name(),
            verdict.largest,
            self.tolerance
        );
        Ok(printed?)
    }

    fn format(&self) -> Format {
        self.output.as_deref().map_or(Format::Csv, Format::of)
    }

    fn expected_name(&self) -> String {
        self.expect.as_deref().unwrap_or(Path::new("")).display().to_string()
    }

    /// Refuses an output file that the run reads, under any name.
    fn spare_inputs(&self, model: &Model) -> Result<()> {
        // Opening a pipe to compare it would wait for its other end.
        let handle = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
        let Some(output) = &self.output else { return Ok(()) };
        let Some(target) = handle(output) else { return Ok(()) };
        let paths = model.files().iter().chain(self.reading.files()).chain(&self.expect);
        let paths = paths.chain(&self.checkpoint).chain(&self.image).chain([&self.data]);
        let mut inputs = paths.filter_map(|path| handle(path)).chain(Handle::stdin());
        ensure!(
            !inputs.any(|input| input == target),
            "will not write over the input {}",
            output.display()
        );
        Ok(())
    }

    /// The recording, behind a progress bar.
    fn open(&self, model: &Model) -> Result<Recording> {
        let mut name = self.data.display().to_string();
        let (source, len): (Box<dyn Read + Send + Sync>, u64) = if name == "-" {
            name = "standard input".into();
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(&self.data).with_context(|| format!("cannot read {name}"))?;
            let len = file.metadata()?.len();
            (Box::new(file), len)
        };
        // The bar draws only on a terminal. Rows on that same terminal are progress enough.
        let prints_rows = self.output.is_none() && self.expect.is_none();
        let progress = match prints_rows && io::stdout().is_terminal() {
            true => ProgressBar::hidden(),
            false if len == 0 => ProgressBar::no_length()
                .with_style(ProgressStyle::with_template("{spinner} {bytes} read")?),
            false => ProgressBar::new(len)
                .with_style(ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left")?),
        };
        let source = progress.with_finish(ProgressFinish::AndClear).wrap_read(source);
        Ok(self.reading.data.reader().read(source, &name, model)?)
    }
}
