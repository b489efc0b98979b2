//! Quantises a program, with the cheapest form that serves for each layer.
//!
//! 1. [`calibration`] runs the `f32` model on the [`recordings`], and [`proof`] finds what holds without
//!    them. From both, [`ranges`] gives each value a range, if anything bounds it.
//! 2. [`forms`] says which nodes could compute in integers.
//! 3. [`rewrite`] writes the program with a form for each node, and [`rounding`] its weights.
//! 4. [`score`] runs that beside the `f32` model, and [`choice`] takes it or tries the next.

mod calibration;
mod choice;
mod forms;
mod grid;
mod interval;
mod moments;
mod products;
mod proof;
mod ranges;
pub mod recordings;
mod report;
mod rewrite;
mod rounding;
mod score;
pub mod screening;
mod steady;
mod study;
mod terms;

pub use choice::quantize;
pub use forms::{Form, is_chain};
use recordings::Sample;
pub use score::Score;

use super::Compiled;
use crate::Error;
use crate::error::Result;
use crate::ops::{Op, Softmax};
use crate::program::{Bounds, Function, Program};

/// What is known of a model's use, and what its user asks for.
#[derive(Clone, Copy)]
pub struct Wishes<'a> {
    pub sample: &'a Sample,
    /// The length of the model's time axis.
    pub window: Option<usize>,
    /// The full scale of each value of the input, or nothing.
    pub input_ranges: &'a [Bounds],
    pub keep_f32: &'a [String],
    pub max_error: Option<f32>,
    /// Whether the file has a range for its activations, and whether those have 8 bits.
    pub has_ranges: bool,
    pub has_bytes: bool,
    /// Whether it is a [chain](is_chain).
    pub is_chain: bool,
    /// Whether other weights must get the same forms, so that no error may decide them.
    pub is_fixed: bool,
    /// Whether only the layers that the file has in 8 bits are to have them.
    pub as_stored: bool,
    pub dump: bool,
}

pub struct Quantized {
    pub compiled: Compiled,
    /// If it computes in integers throughout.
    pub interface: Option<Interface>,
    pub summary: Summary,
    pub warnings: Vec<String>,
}

/// How a program that has one input of integers, and gives logits, stands for its model.
#[derive(Clone)]
pub struct Interface {
    /// For each output, a softmax that is left for floats.
    pub tails: Vec<Option<Softmax>>,
    /// What is behind `output`, if some output needs a range for each of its features.
    pub fine: Option<Fine>,
}

#[derive(Clone)]
pub struct Fine {
    pub output: Function,
    /// For each value that it gives.
    pub ranges: Vec<Bounds>,
}

/// What the user is told of a quantised model.
#[derive(Clone)]
pub struct Summary {
    pub layers: Vec<Choice>,
    /// If there was anything to measure it on.
    pub score: Option<Score>,
    /// Why it is not in integers throughout.
    pub cause: Option<Error>,
    /// The range of each value of the input, if any integers rest on those.
    pub inputs: Vec<Bounds>,
    pub watches: Vec<Watch>,
}

#[derive(Clone)]
pub struct Choice {
    /// Its name in the `f32` model.
    pub name: String,
    pub label: String,
    pub form: Form,
    pub bytes: usize,
    /// If it has 8-bit weights, the rms error of its products as a share of their own.
    pub error: Option<f64>,
}

/// A node whose range does not hold all that it could give.
#[derive(Clone, Copy)]
pub struct Watch {
    pub node: usize,
    /// Whether that is so at the lower end, and at the upper.
    pub ends: [bool; 2],
}

impl Interface {
    /// The range of each value that [`floats`](Self::floats) takes.
    pub fn ranges(&self, program: &Program) -> Vec<Bounds> {
        let lanes = program.outputs.iter().flat_map(|port| &port.lanes);
        let shared = || lanes.map(|&lane| program.format(lane).bounds()).collect();
        self.fine.as_ref().map_or_else(shared, |fine| fine.ranges.clone())
    }

    /// The model's outputs, from the integers that its `program` gave.
    pub fn floats(&self, program: &Program, integers: &[f64]) -> Result<Vec<f32>> {
        let pairs = integers.iter().zip(self.ranges(program));
        let mut values = pairs.map(|(&integer, bounds)| bounds.range().dequantize(integer as i16));
        let mut outputs = Vec::new();
        for (port, tail) in program.outputs.iter().zip(&self.tails) {
            let values: Vec<f32> = values.by_ref().take(port.lanes.len()).collect();
            outputs.extend(match tail {
                Some(softmax) => Op::Softmax(*softmax).compute(&[values], port.lanes.len())?,
                None => values,
            });
        }
        Ok(outputs)
    }
}
