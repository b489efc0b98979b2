//! Chooses the precision of a model.

use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::error::Result;
use crate::passes::differentiate::{Pinned, Training};
use crate::passes::precision::recordings::{Recordings, Sample};
use crate::passes::precision::{self, Quantized, Wishes, screening};
use crate::program::{Bounds, len};
use crate::{Error, Model};

/// How far to go in [quantising](Model::quantize_with) a model.
///
/// ```
/// use elman_import::{Model, Precision};
///
/// let no_recordings: &[Vec<Vec<f32>>] = &[];
/// let model = Model::open("../data/watch/model.onnx")?;
/// let model = model.quantize_with(no_recordings, &Precision::new().keep_f32("dense1"))?;
/// assert!(model.to_string().contains("8-bit weights"));
/// # Ok::<(), elman_import::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Precision {
    reset_every: Option<NonZeroUsize>,
    input_ranges: Vec<[f32; 2]>,
    keep_f32: Vec<String>,
    max_error: Option<f32>,
}

/// What a model was quantised by. It is kept, since to make the model trainable does that again.
pub struct Fit {
    sample: Sample,
    precision: Precision,
    /// Whether only the layers that the file has in 8 bits are to have them.
    as_stored: bool,
}

impl Precision {
    /// As small as the model can be.
    pub fn new() -> Self {
        Self::default()
    }

    /// Resets the state after each `rows` rows of a recording. The default is the
    /// [`window`](Model::window) of a model with no state inputs, and otherwise never.
    pub fn reset_every(mut self, rows: NonZeroUsize) -> Self {
        self.reset_every = Some(rows);
        self
    }

    /// Says that the input stays from `min` to `max`, as a sensor's full scale does. Call it once for
    /// the whole input, or once for each of its values. Integers then need no recordings.
    pub fn input_range(mut self, min: f32, max: f32) -> Self {
        self.input_ranges.push([min, max]);
        self
    }

    /// Leaves in `f32` the layer that has this name in the report.
    pub fn keep_f32(mut self, layer: &str) -> Self {
        self.keep_f32.push(layer.into());
        self
    }

    /// Leaves in `f32` enough layers for every output to stay within `error` on the recordings.
    pub fn max_error(mut self, error: f32) -> Self {
        self.max_error = Some(error);
        self
    }
}

impl Model {
    /// The model with 8-bit weights, fitted to `rows`: recorded inputs, a row a step.
    ///
    /// The state is reset after each `reset_every` rows. The default is the [`window`](Self::window)
    /// of a model with no state inputs, and otherwise never.
    ///
    /// ```
    /// use elman_import::{Csv, Model};
    ///
    /// let rows = Csv::new().columns(["4-6"]).open("../data/watch/recordings.csv", 3)?;
    /// let rows = rows.take(100).collect::<Result<Vec<_>, _>>()?;
    /// let model = Model::open("../data/watch/model.onnx")?.quantize(&rows, None)?;
    /// assert!(model.to_string().contains("against f32"));
    /// # Ok::<(), elman_import::Error>(())
    /// ```
    pub fn quantize(
        self,
        rows: &[Vec<f32>],
        reset_every: Option<NonZeroUsize>,
    ) -> Result<Self, Error> {
        self.quantize_with(&[rows], &Precision { reset_every, ..Precision::new() })
    }

    /// [`quantize`](Self::quantize) with any number of recordings. The state is reset after each.
    ///
    /// Each layer gets the cheapest form that serves: integers, 8-bit weights between floats, or
    /// `f32`. The model's `Display` says which.
    pub fn quantize_with(
        self,
        recordings: &[impl AsRef<[Vec<f32>]>],
        precision: &Precision,
    ) -> Result<Self, Error> {
        let mut all = self.recordings(precision);
        for rows in recordings {
            rows.as_ref().iter().try_for_each(|row| all.push(row))?;
            all.reset();
        }
        self.quantize_on(all, precision)
    }

    /// For the command only, and not part of the API: a place for rows of any number.
    #[doc(hidden)]
    pub fn recordings(&self, precision: &Precision) -> Recordings {
        let window = self.window.filter(|&steps| steps > 1 && self.program.states.is_empty());
        let reset_every = precision.reset_every.or(window.and_then(NonZeroUsize::new));
        Recordings::new(len(&self.program.inputs), reset_every)
    }

    /// For the command only, and not part of the API.
    #[doc(hidden)]
    pub fn quantize_on(
        mut self,
        recordings: Recordings,
        precision: &Precision,
    ) -> Result<Self, Error> {
        let mut sample = recordings.finish()?;
        if let Some(error) = precision.max_error {
            ensure!(error >= 0.0, "the largest error must be a number, and not below zero");
            ensure!(
                !sample.is_empty(),
                "an error can only be measured on recordings. Give `--calibrate`"
            );
        }
        self.notes.extend(screening::remove_glitches(&mut sample));
        self.choose_precision(Arc::new(Fit {
            sample,
            precision: precision.clone(),
            as_stored: false,
        }))
        .map_err(|error| error.at(self.path.display()))?;
        Ok(self)
    }

    /// Gives 8 bits to the layers that have them in the file, and no others.
    pub(crate) fn quantize_as_stored(&mut self) -> Result<()> {
        let precision = Precision::new();
        let sample = self.recordings(&precision).finish()?;
        self.choose_precision(Arc::new(Fit { sample, precision, as_stored: true }))
    }

    /// Layers that learn, and all that follows them, stay in `f32`.
    pub(crate) fn choose_precision(&mut self, fit: Arc<Fit>) -> Result<()> {
        let Fit { ref sample, ref precision, as_stored } = *fit;
        let choice = self.training.take().map(|training| training.choice);
        let pinned = choice.as_ref().map(|choice| choice.pin(&self.program));
        let wishes = Wishes {
            sample,
            window: self.window,
            input_ranges: &precision.input_bounds(sample.width)?,
            keep_f32: &precision.keep_f32,
            max_error: precision.max_error,
            has_ranges: self.stored.activation_bytes > 0,
            has_bytes: self.stored.activation_bytes == 1,
            is_chain: precision::is_chain(&self.program),
            is_fixed: self.updatable,
            as_stored,
            dump: self.log.0.is_some(),
        };
        let Quantized { mut compiled, interface, summary, warnings } =
            precision::quantize(pinned.as_ref().unwrap_or(&self.program), wishes, &mut self.log)?;
        if let Some(choice) = choice {
            ensure!(
                as_stored || summary.layers.iter().any(|layer| layer.form != precision::Form::F32),
                "no layer would be int8: those that learn stay in f32, with all that follows them. \
                 Let only the last ones learn, as with `--trainable=1`"
            );
            compiled = Pinned::compile(compiled.program, &mut self.log)?;
            self.training =
                Some(Training::new(choice, &self.program, &compiled, self.buffers.is_some())?);
        }
        (self.compiled, self.int8, self.summary) = (compiled, interface, Some(summary));
        let stale = self.fit.replace((fit, warnings.clone())).map(|old| old.1).unwrap_or_default();
        self.notes.retain(|note| !stale.contains(note));
        self.notes.extend(warnings);
        Ok(())
    }
}

impl Precision {
    /// The range of each of `width` values of the input, or none.
    fn input_bounds(&self, width: usize) -> Result<Vec<Bounds>> {
        let count = self.input_ranges.len();
        ensure!(
            count <= 1 || count == width,
            "its input has {width} values, and {count} ranges were given. Give one for all, or one for each"
        );
        let bounds = |&[min, max]: &[f32; 2]| {
            Bounds::new(min, max).ok_or_else(|| {
                error!("{min} to {max} is no range: give two finite numbers, the less first")
            })
        };
        self.input_ranges.iter().cycle().take(width).map(bounds).collect()
    }
}
