//! A front end on this computer.

use std::mem;

use elman::audio::{self, FrameBuffer, FrontEnd, MicroFrontEnd, OverlapBuffer, Sample};

use super::{Audio, Front, Output, gives_frames};
use crate::error::Result;
use crate::{Error, Model, Stream};

/// The library refuses only lengths, and the settings gave those.
const SIZED: &str = "each buffer has the length that the settings give";

/// A stream of samples through a front end, which gives a model's input for each step.
pub struct Features<'a> {
    audio: &'a Audio,
    buffer: FrameBuffer<Vec<f32>>,
    stages: Stages,
    /// The latest frames of features, and how many have not been used up.
    stacked: Vec<f32>,
    frames: usize,
}

enum Stages {
    Float { front_end: FrontEnd<Vec<f32>>, scratch: Vec<f32> },
    Micro { front_end: MicroFrontEnd<Vec<i16>>, scratch: Vec<i16>, noise: Vec<u32> },
}

impl<'a> Features<'a> {
    pub(super) fn new(audio: &'a Audio) -> Result<Self> {
        let stages = match &audio.front {
            Front::Float(_, settings, window) => {
                let (tables, scratch) = (settings.tables_len(), settings.scratch_len());
                FrontEnd::with(*settings, window.as_deref(), vec![0.0; tables])
                    .map(|front_end| Stages::Float { front_end, scratch: vec![0.0; scratch] })
            }
            Front::Micro(settings) => {
                let (scratch, noise) = (vec![0; settings.scratch_len()], vec![0; settings.bands]);
                MicroFrontEnd::with(*settings, vec![0; settings.tables_len()])
                    .map(|front_end| Stages::Micro { front_end, scratch, noise })
            }
        };
        Ok(Self {
            audio,
            buffer: FrameBuffer::with(vec![0.0; audio.front.span()]),
            stages: stages.ok_or_else(|| error!("the front end's settings have a fault"))?,
            stacked: vec![0.0; audio.stack * audio.front.features()],
            frames: 0,
        })
    }

    /// Takes any number of samples, with full scale at 1, and gives the inputs that they complete.
    pub fn push(&mut self, mut samples: &[f32]) -> Vec<Vec<f32>> {
        std::iter::from_fn(|| self.next(Some(&mut samples))).collect()
    }

    /// Gives the inputs that reach into the padding after a recording, and starts another.
    pub fn finish(&mut self) -> Vec<Vec<f32>> {
        std::iter::from_fn(|| self.next(None)).collect()
    }

    /// The next input, from `samples` or else from the padding after them.
    fn next(&mut self, mut samples: Option<&mut &[f32]>) -> Option<Vec<f32>> {
        let Audio { front, standard, stack, stride, orders: [order, _], .. } = self.audio;
        let (framing, mut frame) = (front.framing(), vec![0.0; front.span()]);
        while self.frames < *stack {
            match &mut samples {
                Some(samples) => {
                    framing.next(&mut self.buffer, samples, &mut frame).then_some(())?
                }
                None if framing.finish(&mut self.buffer, &mut frame) => {}
                None => {
                    self.reset();
                    return None;
                }
            }
            let mut features = self.stages.features(&mut frame, front.features());
            if let Some([mean, scale]) = standard {
                audio::standardize(&mut features, mean, scale).expect(SIZED);
            }
            audio::stack(&mut self.stacked, &features).expect(SIZED);
            self.frames += 1;
        }
        self.frames -= stride;
        Some(order.as_ref().map_or_else(|| self.stacked.clone(), |it| it.apply(&self.stacked)))
    }

    fn reset(&mut self) {
        self.frames = 0;
        if let Stages::Micro { noise, .. } = &mut self.stages {
            noise.fill(0);
        }
    }
}

impl Stages {
    fn features(&mut self, frame: &mut [f32], len: usize) -> Vec<f32> {
        match self {
            Self::Float { front_end, scratch } => {
                let mut features = vec![0.0; len];
                front_end.features(frame, scratch, &mut features).expect(SIZED);
                features
            }
            Self::Micro { front_end, scratch, noise } => {
                let frame: Vec<_> = frame.iter().copied().map(i16::from_sample).collect();
                let mut features = vec![0; len];
                front_end.features(&frame, scratch, noise, &mut features).expect(SIZED);
                features.into_iter().map(f32::from).collect()
            }
        }
    }
}

/// A stream of samples through a front end and its model, as `elman run --audio` runs it.
///
/// A result is the values of all the model's outputs, or a hop of samples if the front end
/// [gives sound](Audio::gives_sound).
pub struct AudioStream<'a> {
    features: Features<'a>,
    model: Stream<'a>,
    gives_frames: bool,
    overlap: OverlapBuffer<Vec<f32>>,
    /// The samples taken, less those given.
    owed: usize,
}

impl<'a> AudioStream<'a> {
    pub(super) fn new(model: &'a Model) -> Result<Self> {
        let (features, gives_frames) = (model.audio_features()?, gives_frames(model));
        let overlap = OverlapBuffer::with(vec![0.0; features.audio.front.span()]);
        Ok(Self { features, model: model.stream()?, gives_frames, overlap, owed: 0 })
    }

    /// Takes any number of samples, with full scale at 1, and gives the results that they complete.
    pub fn push(&mut self, mut samples: &[f32]) -> Result<Vec<Vec<f32>>, Error> {
        self.owed += samples.len();
        let mut results = Vec::new();
        while let Some(input) = self.features.next(Some(&mut samples)) {
            results.extend(self.step(&input)?);
        }
        Ok(results)
    }

    /// Gives the results that reach into the padding after a recording, and starts another. Sound
    /// is cut where it is as long as the recording.
    pub fn finish(&mut self) -> Result<Vec<Vec<f32>>, Error> {
        let mut results = Vec::new();
        while let Some(input) = self.features.next(None) {
            let owed = self.owed;
            if let Some(mut result) = self.step(&input)? {
                if self.features.audio.gives_sound() {
                    result.truncate(owed);
                }
                results.extend((!result.is_empty()).then_some(result));
            }
        }
        while self.model.flush()? {
            while !self.gives_frames && self.model.flush()? {}
            if !self.gives_frames || self.model.ready() {
                results.push(self.model.output()?);
            }
        }
        self.model.reset();
        self.overlap.reset();
        self.owed = 0;
        Ok(results)
    }

    /// What the user should know of the samples so far. See [`Stream::warnings`].
    pub fn warnings(&self) -> Vec<String> {
        self.model.warnings()
    }

    fn step(&mut self, input: &[f32]) -> Result<Option<Vec<f32>>> {
        self.model.step(input)?;
        if !self.model.ready() {
            return Ok(None);
        }
        let Features { audio, stages, .. } = &mut self.features;
        let mut output = self.model.output()?;
        let (Some((kind, overlap)), Stages::Float { front_end, scratch }) = (audio.sound, stages)
        else {
            return Ok(Some(output));
        };
        if let Some(order) = &audio.orders[1] {
            output = order.apply(&output);
        }
        if kind == Output::Mask {
            let bins = scratch[..2 * output.len()].to_vec();
            let gains = mem::replace(&mut output, bins);
            audio::mask(output.as_chunks_mut().0, &gains).expect(SIZED);
        }
        let mut hop = vec![0.0; audio.hop()];
        front_end.samples(overlap, &mut output, scratch, &mut self.overlap, &mut hop).expect(SIZED);
        self.owed = self.owed.saturating_sub(hop.len());
        Ok(Some(hop))
    }
}
