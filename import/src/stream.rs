use elman::generated::integer::clips;

use crate::error::Result;
use crate::eval::{Evaluator, Floats, Integers};
use crate::passes::Compiled;
use crate::passes::precision::{Interface, Watch};
use crate::program::{Bounds, Program, len};
use crate::{Error, Model};

/// Up to this many inputs, or layers, each get a warning of their own for clipping.
const NAMED: usize = 8;

/// A model that runs on this computer, as `elman run` runs it.
///
/// ```
/// let model = elman_import::Model::open("../data/watch/model.onnx")?;
/// let mut stream = model.stream()?;
/// stream.step(&[0.96, 0.17, -0.62])?;
/// let probabilities = stream.output()?;
/// assert!((probabilities.iter().sum::<f32>() - 1.0).abs() < 1e-5);
/// # Ok::<(), elman_import::Error>(())
/// ```
pub struct Stream<'a> {
    program: &'a Program,
    engine: Engine<'a>,
    /// The ranges of the input's values, if they have any, and how often each was beyond its own.
    ranges: &'a [Bounds],
    clipped: Vec<u64>,
    /// The nodes that can saturate, and how often each has.
    saturated: Vec<(Watch, u64)>,
}

enum Engine<'a> {
    Float(Evaluator<'a, Floats>),
    /// With an interface, its input and its output are integers too.
    Integer(Evaluator<'a, Integers>, Option<&'a Interface>),
}

/// `$body`, with the evaluator of either kind.
macro_rules! either {
    ($engine:expr, $evaluator:ident => $body:expr) => {
        match $engine {
            Engine::Float($evaluator) => $body,
            Engine::Integer($evaluator, _) => $body,
        }
    };
}

impl<'a> Stream<'a> {
    pub(crate) fn new(model: &'a Model) -> Result<Self> {
        let mut stream = Self::through(&model.compiled, model.int8.as_ref())?;
        if let Some(summary) = &model.summary {
            stream.ranges = &summary.inputs;
            stream.saturated.extend(summary.watches.iter().map(|&watch| (watch, 0)));
        }
        Ok(stream)
    }

    pub(crate) fn through(
        compiled: &'a Compiled,
        interface: Option<&'a Interface>,
    ) -> Result<Self> {
        let program = &compiled.program;
        let engine = match program.has_integers() {
            true => Engine::Integer(Evaluator::new(compiled, Integers::of(program)?), interface),
            false => Engine::Float(Evaluator::new(compiled, Floats)),
        };
        let clipped = vec![0; len(&program.inputs)];
        Ok(Self { program, engine, ranges: &[], clipped, saturated: Vec::new() })
    }

    /// Takes one step. `input` is the values of all [`Model::inputs`], in order.
    pub fn step(&mut self, input: &[f32]) -> Result<(), Error> {
        let width = len(&self.program.inputs);
        ensure!(input.len() == width, "a step takes {width} values, not {}", input.len());
        for ((count, &value), bounds) in self.clipped.iter_mut().zip(input).zip(self.ranges) {
            *count += u64::from(clips(value, bounds.range()));
        }
        match &mut self.engine {
            Engine::Float(evaluator) => evaluator.step(input),
            Engine::Integer(evaluator, _) => {
                let formats =
                    self.program.inputs.iter().flat_map(|port| self.program.formats(&port.lanes));
                let input = input.iter().zip(formats).map(|(&value, format)| format.stored(value));
                evaluator.step(&input.collect::<Vec<_>>())
            }
        }?;
        self.watch();
        Ok(())
    }

    /// Takes a step after the input's end, for the outputs that were waiting for later steps. Gives
    /// `false`, and does nothing, when none is left.
    pub fn flush(&mut self) -> Result<bool, Error> {
        either!(&mut self.engine, evaluator => evaluator.flush()).inspect(|_| self.watch())
    }

    /// [`step`](Self::step), or with no input [`flush`](Self::flush).
    pub(crate) fn advance(&mut self, input: Option<&[f32]>) -> Result<bool> {
        match input {
            Some(input) => self.step(input).map(|()| true),
            None => self.flush(),
        }
    }

    /// Counts the nodes that have just saturated.
    fn watch(&mut self) {
        let Engine::Integer(evaluator, _) = &mut self.engine else { return };
        for (Watch { node, ends }, count) in &mut self.saturated {
            let values = std::mem::take(&mut evaluator.values[*node]);
            let reached = [i16::MIN, i16::MAX].map(|end| values.contains(&end.into()));
            *count += u64::from(ends[0] && reached[0] || ends[1] && reached[1]);
        }
    }

    /// For each value of the input, how many steps have had it beyond its range. Only a model that
    /// computes in integers has ranges. A [`reset`](Self::reset) keeps these counts.
    pub fn clipped(&self) -> &[u64] {
        &self.clipped
    }

    /// What the user should know of the steps so far: which inputs were [clipped](Self::clipped), and
    /// which layers went beyond their ranges.
    pub fn warnings(&self) -> Vec<String> {
        let inputs = (1..).zip(&self.clipped).filter(|(_, steps)| **steps > 0);
        let inputs =
            inputs.map(|(input, steps)| format!("input {input} was clipped at {steps} step(s)"));
        let layers = self.saturated.iter().filter(|(_, times)| *times > 0).map(|(watch, times)| {
            format!(
                "the result of {} was clipped {times} time(s)",
                self.program.nodes[watch.node].origin
            )
        });
        let mut warnings = Vec::new();
        for (all, what) in [(inputs.collect::<Vec<_>>(), "inputs"), (layers.collect(), "results")] {
            warnings.extend(
                all.iter().take(NAMED).map(|it| format!("{it}, as it went beyond its range")),
            );
            warnings.extend(
                all.get(NAMED).map(|_| format!("so were {} more {what}", all.len() - NAMED)),
            );
        }
        warnings
    }

    /// Whether the last step or flush brought a new output. Without a [stride](Model::stride) or a
    /// [delay](Model::delay), every step does.
    pub fn ready(&self) -> bool {
        either!(&self.engine, evaluator => evaluator.ready())
    }

    /// The values of all [`Model::outputs`], in order, for the steps so far.
    pub fn output(&mut self) -> Result<Vec<f32>, Error> {
        let output = match &mut self.engine {
            Engine::Float(evaluator) => evaluator.output()?,
            Engine::Integer(evaluator, None) => {
                evaluator.output()?.iter().map(|&it| it as f32).collect()
            }
            Engine::Integer(evaluator, Some(interface)) => {
                let integers = match &interface.fine {
                    Some(fine) => evaluator.run(&fine.output, &[]),
                    None => evaluator.output(),
                };
                interface.floats(self.program, &integers?)?
            }
        };
        self.watch();
        Ok(output)
    }

    /// Forgets the steps so far.
    pub fn reset(&mut self) {
        either!(&mut self.engine, evaluator => evaluator.reset())
    }
}
