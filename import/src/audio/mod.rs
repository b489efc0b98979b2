//! A front end for sound, as a wrapper around an unchanged model.
//!
//! [`file`] reads the settings, [`fit`] holds them to the model's shapes, and [`stream`] and
//! [`emit`] each run the same stages of `elman::audio`, here and in generated code.

// Without the feature no settings can be read, so none of this is ever made.
#![cfg_attr(not(feature = "audio"), allow(dead_code))]

mod emit;
#[cfg(feature = "audio")]
mod file;
mod fit;
mod stream;

use std::fmt;
use std::path::PathBuf;

use elman::audio::{Framing, MicroSettings, Overlap, Settings};
pub use stream::{AudioStream, Features};

use crate::{Error, Model};

/// What stands before a model that hears sound, and after one that makes it.
///
/// `docs/audio.md` in the repository lists the settings.
///
/// ```no_run
/// use elman_import::{Audio, Model};
///
/// let audio = Audio::open("gtcrn.toml")?;
/// Model::open("gtcrn.onnx")?.with_audio(audio)?.write("src/denoiser.rs")?;
/// # Ok::<(), elman_import::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Audio {
    path: PathBuf,
    front: Front,
    /// Each feature's mean, and one over its standard deviation.
    pub(crate) standard: Option<[Vec<f32>; 2]>,
    /// The frames in one step's input, and how many of them are new.
    stack: usize,
    stride: usize,
    sound: Option<(Output, Overlap)>,
    /// The order of the model's input and of its output, where that is not the front end's.
    orders: [Option<fit::Order>; 2],
    warnings: Vec<String>,
}

#[derive(Clone, Debug)]
enum Front {
    /// With the user's own window, if there is one.
    Float(Preset, Settings, Option<Vec<f32>>),
    Micro(MicroSettings),
}

/// A constant of `Settings` and its name, from which generated code starts.
type Preset = (&'static str, Settings);

/// What a model that makes sound gives.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Output {
    /// Each bin's real and imaginary part.
    Spectrum,
    /// A gain for each bin of its input.
    Mask,
    /// A frame of samples.
    Samples,
}

impl Audio {
    /// The samples in a second of the sound that it takes.
    pub fn sample_rate(&self) -> u32 {
        match &self.front {
            Front::Float(_, settings, _) => settings.sample_rate,
            Front::Micro(settings) => settings.sample_rate,
        }
    }

    /// The samples from one step of the model to the next.
    pub fn hop(&self) -> usize {
        self.stride
            * match &self.front {
                Front::Float(_, settings, _) => settings.hop,
                Front::Micro(settings) => settings.hop,
            }
    }

    /// Whether each result is a [`hop`](Self::hop) of samples, and not the model's own output.
    pub fn gives_sound(&self) -> bool {
        self.sound.is_some()
    }

    /// What the user should know, though it did not stop the reading.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The mean and the scale of each of the model's inputs.
    pub(crate) fn standard_of_inputs(&self) -> Vec<[f32; 2]> {
        let features = self.front.features();
        let neutral = [vec![0.0; features], vec![1.0; features]];
        let [mean, scale] = self.standard.as_ref().unwrap_or(&neutral).each_ref().map(|values| {
            let stacked = values.repeat(self.stack);
            self.orders[0].as_ref().map_or(stacked.clone(), |order| order.apply(&stacked))
        });
        mean.into_iter().zip(scale).map(Into::into).collect()
    }

    /// The most hops that come before the one with the model's first step.
    #[cfg(feature = "profile")]
    pub(crate) fn lead(&self) -> usize {
        (self.front.span() + (self.stack - 1) * self.hop() / self.stride) / self.hop()
    }
}

impl Front {
    fn framing(&self) -> Framing {
        match self {
            Self::Float(_, settings, _) => settings.framing(),
            Self::Micro(settings) => settings.framing(),
        }
    }

    /// The samples that a frame of features is made from.
    fn span(&self) -> usize {
        match self {
            Self::Float(_, settings, _) => settings.span(),
            Self::Micro(settings) => settings.frame,
        }
    }

    /// The values in a frame of features.
    fn features(&self) -> usize {
        match self {
            Self::Float(_, settings, _) => settings.features(),
            Self::Micro(settings) => settings.bands,
        }
    }
}

/// Whether an output runs along time. If none does, the model's flushes make one result between them.
fn gives_frames(model: &Model) -> bool {
    model.outputs().iter().any(|port| port.time_axis().is_some())
}

/// A line for the import's report.
impl fmt::Display for Audio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rate, hop) = (self.sample_rate(), self.hop());
        write!(f, "{rate} Hz; every {hop} samples, {}", self.describe_input())?;
        if self.gives_sound() { f.write_str(", and then sound again") } else { Ok(()) }
    }
}

impl Model {
    /// The model behind a front end. Its generated code gains an `Audio`, which takes samples.
    /// [`inputs`](Self::inputs) and [`stream`](Self::stream) remain those of the network.
    pub fn with_audio(mut self, mut audio: Audio) -> Result<Self, Error> {
        audio.orders = audio.fit(&self).map_err(|error| error.at(audio.path.display()))?;
        self.files.push(audio.path.clone());
        self.audio = Some(audio);
        Ok(self)
    }

    /// Its front end, if it has one.
    pub fn audio(&self) -> Option<&Audio> {
        self.audio.as_ref()
    }

    /// A stream of samples through the front end and the model, on this computer.
    pub fn audio_stream(&self) -> Result<AudioStream<'_>, Error> {
        AudioStream::new(self)
    }

    /// A stream of samples through the front end alone, which gives the model's inputs.
    pub fn audio_features(&self) -> Result<Features<'_>, Error> {
        Features::new(self.audio().ok_or_else(|| error!("the model has no front end for sound"))?)
    }
}
