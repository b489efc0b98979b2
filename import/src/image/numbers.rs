//! The numbers of a model that belong to no layer: constants, ranges and the first state.

use elman::audio::Rescale;

use super::Memory;
use crate::Model;
use crate::emit::tree::{float, list, range};
use crate::emit::weights::Weights;
use crate::ops::{Field, Op};
use crate::passes::precision::Fine;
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
    /// The initial values of a slot from `start` to `end`, through which they repeat.
    Initial {
        slot: usize,
        start: usize,
        end: usize,
    },
    /// The ranges of the node that converts.
    Convert(usize),
    InputRanges,
    /// The range that the integers of this output share.
    OutputRange(usize),
    /// The ranges of the outputs' own, from this value on.
    FineRanges(usize),
    /// The mean of the audio features, or their scale.
    Standard(usize),
    /// Only the generated code uses them.
    Derived,
}

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Step,
    Output,
    /// The output of a model in integers, with a range for each value.
    Fine,
}

impl Stage {
    fn of(self, model: &mut Model) -> &mut Function {
        match self {
            Self::Step => &mut model.compiled.step,
            Self::Output => &mut model.compiled.output,
            Self::Fine => &mut fine(model).output,
        }
    }
}

fn fine(model: &mut Model) -> &mut Fine {
    model.int8.as_mut().and_then(|int8| int8.fine.as_mut()).expect(HAS_IT)
}

const HAS_IT: &str = "the numbers came from there";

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

    /// A function's constant, whose values are integers already if `format` is one of those.
    pub fn constant(values: &[f32], format: Format) -> Option<Self> {
        match format {
            Format::F32 => Some(Self::F32(values.into())),
            Format::I16(_) => Some(Self::I16(values.iter().map(|&value| value as i16).collect())),
            Format::I32 | Format::I64 => None,
        }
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
        let (values, ranges): (Vec<f64>, _) = match self {
            Self::F32(all) => (all.into_iter().map(f64::from).collect(), Vec::new()),
            Self::I16(all) => (all.into_iter().map(f64::from).collect(), Vec::new()),
            Self::I32(all) => (all.into_iter().map(f64::from).collect(), Vec::new()),
            Self::Ranges(all) => (Vec::new(), all),
            Self::Rescales(_) => return,
        };
        let floats: Vec<f32> = values.iter().map(|&value| value as f32).collect();
        let formats = ranges.iter().copied().map(Format::I16);
        let program = &mut model.compiled.program;
        match origin {
            Origin::Constant(stage, number) => stage.of(model).constants[number] = floats,
            Origin::Fill(stage, at) => {
                stage.of(model).instructions[at].action = Action::Fill(floats[0])
            }
            Origin::Initial { slot, start, end } => {
                let formats: Vec<Format> =
                    program.initial(slot).map(|(_, format)| format).collect();
                for (at, &value) in (start..end).zip(values.iter().cycle()) {
                    program.slots[slot].initial[at] = Lane::from(match formats[at] {
                        Format::F32 => value as f32,
                        format => format.dequantize(value as i64),
                    });
                }
            }
            Origin::Convert(id) => {
                let Op::Convert(convert) = &mut program.nodes[id].op else {
                    unreachable!("{HAS_IT}")
                };
                convert.formats = formats.collect();
            }
            Origin::InputRanges => {
                if model.int8.is_some() {
                    program.nodes[0].formats = formats.collect();
                }
                model.summary.as_mut().expect(HAS_IT).inputs = ranges;
            }
            Origin::OutputRange(port) => {
                for (lane, format) in program.outputs[port].lanes.iter().zip(formats.cycle()) {
                    lane.node().inspect(|&id| program.nodes[id].formats[lane.index()] = format);
                }
            }
            Origin::FineRanges(start) => {
                fine(model).ranges[start..][..ranges.len()].copy_from_slice(&ranges)
            }
            Origin::Standard(which) => {
                let standard = model.audio.as_mut().and_then(|audio| audio.standard.as_mut());
                standard.expect(HAS_IT)[which] = floats;
            }
            Origin::Derived => {}
        }
    }
}
