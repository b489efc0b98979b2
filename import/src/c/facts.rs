//! What the C interface needs to know of a model, beyond its public methods.

use crate::Model;
use crate::error::Result;
use crate::program::{Bounds, Port};

pub struct Facts {
    /// The name of the model's file.
    pub source: String,
    /// At least the size of the generated `State`.
    pub state_bytes: usize,
    /// At least the size of the generated `Scratch`.
    pub scratch_bytes: usize,
    /// How many values `State::read` gives.
    pub state_values: usize,
    /// The alignment of those structs.
    pub word: usize,
    /// Whether the input has ranges, and so the model has `clipped`.
    pub can_clip: bool,
    pub int8: Option<Ranges>,
    /// If it is updatable.
    pub image_id: Option<u32>,
}

/// What -32768 and 32768 stand for, in each value that the integer functions take and give.
pub struct Ranges {
    pub inputs: Vec<[f32; 2]>,
    pub outputs: Vec<[f32; 2]>,
}

impl Facts {
    pub fn of(model: &Model) -> Result<Self> {
        let program = &model.compiled.program;
        let ends = |ports: &[Port]| {
            let lanes = ports.iter().flat_map(|port| &port.lanes);
            lanes
                .map(|&lane| program.format(lane).bounds())
                .map(|Bounds(min, max)| [min, max])
                .collect()
        };
        let int8 = model
            .int8
            .as_ref()
            .map(|_| Ranges { inputs: ends(&program.inputs), outputs: ends(&program.outputs) });
        Ok(Self {
            source: model.file_name(),
            state_bytes: model.state_bytes(),
            scratch_bytes: model.scratch_bytes(),
            state_values: model.state_values(),
            word: model.word(),
            can_clip: !model.input_ranges().is_empty(),
            int8,
            image_id: model.updatable.then(|| model.image_id()).transpose()?,
        })
    }
}
