//! The numbers of a model that belong to no layer: constants, ranges and the first state.

use elman::audio::Rescale;

use super::Memory;
use crate::Model;
use crate::emit::tree::{float, list, range};
use crate::emit::weights::Weights;
use crate::ops::Field;
use crate::program::{Action, Bounds, Format, Function, Lane};

/// A field that is an array.
#[derive(Clone)]
pub enum Numbers {
    F32(Vec<f32>),
    I16(Vec<i16>),
    I32(Vec<i32>),
    Ranges(Vec<Bounds>),
    /// The mean, the scale and the range of each input behind an integer front end.
    Rescales(Vec<(f32, f32, Bounds)>),
}

/// Where in a model such numbers come from, and so where an image's go to be run on this computer.
#[derive(Clone, Copy)]
pub enum Origin {
    Constant(Stage, usize),
    /// The instruction at this position.
    Fill(Stage, usize),
    /// Part of a slot's initial values.
    Initial {
        slot: usize,
        start: usize,
    },
    /// The mean of the audio features, or their scale.
    Standard(usize),
    /// Only the generated code uses them.
    Derived,
}

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Step,
    Output,
}

impl Stage {
    fn of(self, model: &mut Model) -> &mut Function {
        match self {
            Self::Step => &mut model.compiled.step,
            Self::Output => &mut model.compiled.output,
        }
    }
}

impl Numbers {
    /// `values` as they are held in `format`. Sums and counts are the same in every model.
    pub fn quantized(values: impl Iterator<Item = (f32, Format)>, format: Format) -> Option<Self> {
        let integer = |(value, format): (f32, Format)| format.quantize(value);
        Some(match format {
            Format::F32 => Self::F32(values.map(|(value, _)| value).collect()),
            Format::I16(_) => Self::I16(values.map(|it| integer(it) as i16).collect()),
            Format::I32 => Self::I32(values.map(|it| integer(it) as i32).collect()),
            Format::I64 => return None,
        })
    }

    pub fn field(&self, weights: &mut Weights) -> Field {
        let rescale = |&(mean, scale, bounds): &(f32, f32, Bounds)| {
            format!(
                "elman::audio::Rescale::new({}, {}, {})",
                float(mean),
                float(scale),
                range(bounds)
            )
        };
        let (element, len, value) = match self {
            Self::F32(all) => ("f32", all.len(), weights.vector(all)),
            Self::I16(all) => ("i16", all.len(), list(all.iter().map(i16::to_string))),
            Self::I32(all) => ("i32", all.len(), list(all.iter().map(i32::to_string))),
            Self::Ranges(all) => {
                ("elman::int8::Range", all.len(), list(all.iter().copied().map(range)))
            }
            Self::Rescales(all) => {
                ("elman::audio::Rescale", all.len(), list(all.iter().map(rescale)))
            }
        };
        Field { kind: format!("[{element}; {len}]"), value }
    }

    pub fn transfer(&mut self, memory: &mut Memory) {
        match self {
            Self::F32(all) => memory.numbers(all),
            Self::I16(all) => memory.numbers(all),
            Self::I32(all) => memory.numbers(all),
            Self::Ranges(all) => all.iter_mut().for_each(|bounds| memory.range(bounds)),
            Self::Rescales(all) => all.iter().for_each(|&(mean, scale, bounds)| {
                memory.numbers(&mut Rescale::new(mean, scale, bounds.range()).fields());
            }),
        }
    }

    /// Puts them in `model`, in the place of those at `origin`.
    pub fn restore(self, origin: Origin, model: &mut Model) {
        let Self::F32(values) = self else { return };
        match origin {
            Origin::Constant(stage, number) => stage.of(model).constants[number] = values,
            Origin::Fill(stage, at) => {
                stage.of(model).instructions[at].action = Action::Fill(values[0])
            }
            Origin::Initial { slot, start } => {
                let initial = &mut model.compiled.program.slots[slot].initial[start..];
                initial.iter_mut().zip(values).for_each(|(lane, value)| *lane = Lane::from(value));
            }
            Origin::Standard(which) => {
                let standard = model.audio.as_mut().and_then(|audio| audio.standard.as_mut());
                standard.expect("they came from there")[which] = values;
            }
            Origin::Derived => {}
        }
    }
}
