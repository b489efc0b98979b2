//! The flags that every command has.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use elman_import::{Audio, Csv, Data, Model, Options, Precision, Recordings};
use indicatif::{ProgressBar, ProgressFinish};

use crate::learning::LearningArgs;
use crate::note;

/// How to read a model.
#[derive(Args)]
pub struct ModelArgs {
    /// An input and the output that is its next value, if the importer cannot tell
    #[arg(long, value_name = "INPUT=OUTPUT")]
    state: Vec<String>,
    /// Fix an input's value, such as sr=16000. It is then no input
    #[arg(long, value_name = "NAME=VALUE", value_parser = binding)]
    bind: Vec<(String, f64)>,
    /// Fix an input's open axes, by giving its whole shape: input=1x576
    #[arg(long, value_name = "NAME=SHAPE", value_parser = shape)]
    shape: Vec<(String, Vec<usize>)>,
    /// The axis of the inputs that is time, from 0, or `none` if the file takes one step
    #[arg(long, value_name = "N|none", value_parser = time_axis)]
    time_axis: Option<TimeAxis>,
    /// Put this front end before the model, so that it takes samples: one file, or one for each model
    #[arg(long, value_name = "FILE.toml")]
    audio: Vec<PathBuf>,
    /// Print the program after each pass of the compiler
    #[arg(long)]
    dump: bool,
    /// Quantise the weights to 8 bits. With --calibrate or --input-range, compute in integers too
    #[arg(long)]
    int8: bool,
    /// Leave in f32 the layer that has this name in the report
    #[arg(long, value_name = "LAYER", requires = "int8")]
    keep_f32: Vec<String>,
    /// Leave in f32 enough layers for the outputs to stay within this on the recordings
    #[arg(long, value_name = "E", requires = "calibrate")]
    max_error: Option<f32>,
    /// The full scale of the input, or of each of its values: 4 for -4:4, or 0:100,900:1100
    #[arg(long, value_name = "MIN:MAX", requires = "int8", value_delimiter = ',', allow_hyphen_values = true, value_parser = input_range)]
    input_range: Vec<(f32, f32)>,
    /// A recording to fit int8 to. Repeat it for more, or for each of several models
    #[arg(long, value_name = "DATA", requires = "int8")]
    calibrate: Vec<PathBuf>,
    #[command(flatten)]
    pub data: DataArgs,
    /// Each command that needs this has its own way to ask for it.
    #[arg(skip)]
    pub updatable: bool,
}

impl ModelArgs {
    /// Like [`read`](Self::read), and prints any dump where it stays out of the command's results.
    pub fn open(&self, path: &Path, learning: &LearningArgs) -> Result<Model> {
        self.read(path, 0, 1, learning).inspect(|model| eprint!("{}", model.dump()))
    }

    /// Reads the model at `position` of `count`.
    pub fn read(
        &self,
        path: &Path,
        position: usize,
        count: usize,
        learning: &LearningArgs,
    ) -> Result<Model> {
        let calibrate = share(&self.calibrate, "--calibrate", position, count)?;
        let audio = share(&self.audio, "--audio", position, count)?;
        ensure!(audio.len() <= 1, "a model has one front end: give one `--audio`");
        let mut model = learning.apply(self.options()?.open(path)?)?;
        if let [file] = audio {
            model = model.with_audio(Audio::open(file)?)?;
            for warning in model.audio().iter().flat_map(|audio| audio.warnings()) {
                eprintln!("warning: {}: {warning}", file.display());
            }
        }
        if self.int8 {
            model = self.quantize(model, calibrate)?;
        }
        model
            .warnings()
            .iter()
            .for_each(|warning| eprintln!("warning: {}: {warning}", path.display()));
        Ok(model)
    }

    /// The files that these flags name.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.audio.iter().chain(&self.calibrate)
    }

    fn options(&self) -> Result<Options> {
        let mut options = Options::new().dump(self.dump).updatable(self.updatable);
        for pair in &self.state {
            let (input, output) = pair.split_once('=').context("`--state` takes INPUT=OUTPUT")?;
            options = options.state(input, output);
        }
        for (name, value) in &self.bind {
            options = options.bind(name, *value);
        }
        for (name, shape) in &self.shape {
            options = options.shape(name, shape);
        }
        Ok(self.time_axis.into_iter().fold(options, Options::time_axis))
    }

    fn quantize(&self, model: Model, files: &[PathBuf]) -> Result<Model> {
        let precision =
            self.keep_f32.iter().fold(Precision::new(), |all, layer| all.keep_f32(layer));
        let precision = self.data.reset_every.into_iter().fold(precision, Precision::reset_every);
        let precision = self.max_error.into_iter().fold(precision, Precision::max_error);
        let precision =
            self.input_range.iter().fold(precision, |all, &(min, max)| all.input_range(min, max));

        let progress = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let mut recordings = model.recordings(&precision);
        for file in files {
            self.record(&model, file, &mut recordings)?;
        }
        progress.set_message("calibrating");
        progress.enable_steady_tick(Duration::from_millis(200));
        Ok(model.quantize_on(recordings, &precision)?)
    }

    /// Adds the rows of `file`, a row at a time. Each window of an array is a recording of its own.
    fn record(&self, model: &Model, file: &Path, recordings: &mut Recordings) -> Result<()> {
        let mut recording = self.data.reader().open(file, model)?;
        let mut features = model.audio().map(|_| model.audio_features()).transpose()?;
        let mut count = 0;
        loop {
            let row = recording.next().transpose()?.filter(|_| recording.padding() == 0);
            count += usize::from(row.is_some());
            let ends =
                row.is_none() || recording.window().is_some_and(|window| count % window == 0);
            let is_last = row.is_none();
            let mut rows = Vec::from_iter(row);
            if let Some(features) = &mut features {
                rows = features.push(&rows.concat());
                rows.extend(ends.then(|| features.finish()).into_iter().flatten());
            }
            rows.iter().try_for_each(|row| recordings.push(row))?;
            if ends {
                recordings.reset();
            }
            if is_last {
                recording.take_notes().iter().for_each(note);
                ensure!(count > 0, "{} has no rows to calibrate on", file.display());
                return Ok(());
            }
        }
    }
}

/// `MIN:MAX`, or a number for as far either way.
fn input_range(text: &str) -> Result<(f32, f32), &'static str> {
    let number = |text: &str| text.trim().parse::<f32>().ok();
    let range = match text.split_once(':') {
        Some((min, max)) => number(min).zip(number(max)),
        None => number(text).map(|reach| (-reach, reach)),
    };
    range.ok_or("give the least and the greatest value, such as 900:1100, or 4 for -4:4")
}

/// The `files` that are for the model at `position` of `count`. Several models have one each, or
/// share one.
fn share<'a>(
    files: &'a [PathBuf],
    flag: &str,
    position: usize,
    count: usize,
) -> Result<&'a [PathBuf]> {
    if count == 1 || files.len() <= 1 {
        return Ok(files);
    }
    ensure!(files.len() == count, "give one `{flag}`, or one for each model");
    Ok(&files[position..=position])
}

/// An alias, because clap gives `Option<Option<_>>` another meaning.
type TimeAxis = Option<usize>;

fn time_axis(text: &str) -> Result<TimeAxis, &'static str> {
    let axis = (text != "none").then(|| text.parse()).transpose();
    axis.map_err(|_| "give the axis's number from 0, or `none`")
}

fn binding(text: &str) -> Result<(String, f64), &'static str> {
    let (name, value) = text.rsplit_once('=').unwrap_or_default();
    let value = match value.to_lowercase().parse::<bool>() {
        Ok(truth) => Some(truth.into()),
        Err(_) => value.parse().ok().filter(|value: &f64| value.is_finite()),
    };
    Ok((name.into(), value.ok_or("give a name and a number, such as sr=16000")?))
}

fn shape(text: &str) -> Result<(String, Vec<usize>), &'static str> {
    let (name, shape) = text.rsplit_once('=').unwrap_or_default();
    let lengths = shape.split(['x', ',']).map(|len| len.trim().parse().map(NonZeroUsize::get));
    let lengths = lengths.collect::<Result<_, _>>();
    Ok((
        name.into(),
        lengths.map_err(|_| "give a name and each axis's length, such as input=1x576")?,
    ))
}

/// How to read recordings.
#[derive(Args)]
#[command(next_help_heading = "Reading recordings")]
pub struct DataArgs {
    /// Reset the state after every N steps
    #[arg(long, value_name = "N")]
    pub reset_every: Option<NonZeroUsize>,
    /// WAV: the rate that the model takes. Another is resampled [default: the front end's, or the file's]
    #[arg(long, value_name = "HZ", conflicts_with = "audio", value_parser = clap::value_parser!(u32).range(1..=768_000))]
    sample_rate: Option<u32>,
    /// CSV: the model's inputs, by name, by number from 1 or as a range: ax,ay,az or 4-6 [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    columns: Vec<String>,
    /// CSV: the character between cells, `tab` or `space` [default: found from the file]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// CSV: 1,500 is one and a half
    #[arg(long)]
    decimal_comma: bool,
    /// CSV: skip N rows at the top
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: usize,
    /// CSV: there is a header, even if it is made of numbers
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// CSV: the first row is data
    #[arg(long)]
    no_header: bool,
}

impl DataArgs {
    pub fn reader(&self) -> Data {
        let csv = Csv::new().columns(&self.columns).decimal_comma(self.decimal_comma);
        let csv = self.delimiter.into_iter().fold(csv.skip(self.skip), Csv::delimiter);
        let csv = if self.header || self.no_header { csv.header(self.header) } else { csv };
        self.sample_rate.into_iter().fold(Data::new().csv(csv), Data::sample_rate)
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !byte.is_ascii_alphanumeric() && !b"\r\n\".-+".contains(&byte) => Ok(byte),
        _ => Err("give one character that cannot be part of a number, `tab` or `space`"),
    }
}
