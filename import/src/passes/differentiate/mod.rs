//! Plans how a model learns: which layers do, and how the gradient goes back to them.
//!
//! The backward pass is the forward one's instructions in reverse. Each array that they work on has
//! a twin for its gradient, and each instruction has a [rule](rules) that takes the gradient of its
//! result to those of its operands. Rules add, so a value that is read twice gets the sum, and
//! forks, rings and clocks need no thought of their own. Take a convolution along time and a ReLU:
//!
//! ```text
//! forward                   tape        backward, from the bottom up
//! ring.push(input)          old frame   put the old frame back
//! x1 = unroll(ring)                     -
//! x2 = dense(x1)                        x1 = unroll(ring); gradient += d2 x1ᵀ; d2 = 0
//! relu(x2)                  x2          d2 = 0 where x2 is 0
//! sum += x2                             d2 += d_sum
//! ```
//!
//! The tape keeps what the rules read. No layer is computed twice, but for a cell's gates.

mod choice;
mod footprint;
mod pinned;
mod report;
pub mod rules;
mod sweep;
mod values;
mod work;

pub use self::choice::{Choice, Layers, phases};
pub use self::footprint::{Footprint, Target};
pub use self::pinned::Pinned;
pub use self::sweep::{Crossing, Sweep, operands};
pub use self::values::{Entry, Moment, Value};
pub use self::work::{Field, Work, cell_room};
use super::views::Request;
use super::{Compiled, Log, lay_out};
use crate::error::Result;
use crate::ops::{Map, Op};
use crate::program::{Clock, End, Lane, Program, Vector, pick, source};

#[derive(Clone)]
pub struct Training {
    pub choice: Choice,
    /// A node of the compiled program for each layer that learns, in the order of a checkpoint.
    pub fields: Vec<usize>,
    /// All the nodes of those layers.
    pub layers: Vec<usize>,
    /// For each output, its final softmax or sigmoid, before which the loss is taken.
    pub tails: Vec<Option<usize>>,
    /// The read-out up to there. Its results are the logits.
    pub head: Sweep,
    /// The step, unless nothing in it learns.
    pub step: Option<Sweep>,
    /// Whether a loss can be taken at every step.
    pub learns_each: bool,
    /// The most values that the tape holds.
    pub tape: usize,
    pub work: Work,
}

impl Training {
    /// `compiled` has the chosen layers of `settled` as they are there.
    pub fn new(
        choice: Choice,
        settled: &Program,
        compiled: &Compiled,
        holds_window: bool,
    ) -> Result<Self> {
        let program = &compiled.program;
        let (mut fields, mut layers) = (Vec::new(), Vec::new());
        for layer in choice.layers.iter().map(|nodes| &settled.nodes[nodes[0]]) {
            let nodes = (0..program.nodes.len()).filter(|&id| program.nodes[id].op == layer.op);
            let first = nodes.clone().next();
            fields.push(first.ok_or_else(|| error!("{}: no output depends on it", layer.origin))?);
            layers.extend(nodes);
        }
        let affected = affected(program, &layers);
        let (tails, logits): (Vec<_>, Vec<_>) =
            program.outputs.iter().map(|port| logits(program, &port.lanes)).unzip();
        let request = Request { wanted: logits, ..Request::default() };
        let head = lay_out(program, request, "the head", &mut Log::default())?;
        let head = Sweep::new(program, head, [&affected, &is_among(program, &layers)], None)?;

        let in_step = program.step().into_iter().any(|id| affected[id]);
        let read = head.slots_read();
        let is_float =
            |&slot: &usize| program.initial(slot).all(|value| value.1.element() == "f32");
        let learns_each =
            !in_step || !sums_up(program, &read, holds_window) && read.iter().all(is_float);
        let step = in_step.then(|| {
            let rewound = if learns_each { &read[..] } else { &[] };
            let nodes = [&affected[..], &is_among(program, &layers)];
            Sweep::new(program, compiled.step.clone(), nodes, Some(rewound))
        });
        let step = step.transpose()?;

        let total = |entry: &Entry| entry.len * pushes(program, entry, choice.steps, learns_each);
        let tape = step.iter().flat_map(|step| &step.entries).map(total).sum::<usize>()
            + head.entries.iter().map(|entry| entry.len).sum::<usize>();
        ensure!(tape < 1 << 29, "its tape would take more than 2 GB. Give a shorter `--tape`");
        let work = Work::new(program, &head, step.as_ref());
        Ok(Self { choice, fields, layers, tails, head, step, learns_each, tape, work })
    }

    /// Whether the one output is the scores of several classes.
    pub fn classifies(&self, program: &Program) -> bool {
        let is_one_softmax = |id: usize| {
            matches!(program.nodes[id].op, Op::Softmax(_)) && program.nodes[id].shape[0] == 1
        };
        matches!(&program.outputs[..], [output] if output.lanes.len() > 1)
            && self.tails[0].is_none_or(is_one_softmax)
    }
}

fn is_among(program: &Program, nodes: &[usize]) -> Vec<bool> {
    (0..program.nodes.len()).map(|id| nodes.contains(&id)).collect()
}

/// The nodes that depend on `layers`, in this step or an earlier one.
fn affected(program: &Program, layers: &[usize]) -> Vec<bool> {
    let mut affected = is_among(program, layers);
    loop {
        let before = affected.clone();
        for (id, node) in program.nodes.iter().enumerate() {
            let reads = match node.op.slot() {
                Some(slot) => std::slice::from_ref(&program.slots[slot].next),
                None => &node.args,
            };
            affected[id] = affected[id] || reads.iter().any(|lanes| depends(&affected, lanes));
        }
        if affected == before {
            return affected;
        }
    }
}

fn depends(affected: &[bool], lanes: &[Lane]) -> bool {
    lanes.iter().any(|lane| lane.node().is_some_and(|id| affected[id]))
}

/// The softmax or sigmoid that gives `output`, if one does, and the values before that.
fn logits(program: &Program, output: &[Lane]) -> (Option<usize>, Vector) {
    let tail = source(output).filter(|&id| match program.nodes[id].op {
        Op::Softmax(_) => output.len() == program.nodes[id].width(),
        ref op => *op == Op::Map(Map::SIGMOID),
    });
    let before =
        |id: usize| pick(&program.nodes[id].args[0], output.iter().map(|lane| lane.index()));
    (tail, tail.map_or(output.to_vec(), before))
}

/// Whether the output is one for the whole sequence, from a pool over time or a buffered window.
/// A loss at each step would then only cost tape.
fn sums_up(program: &Program, slots_read: &[usize], holds_window: bool) -> bool {
    program.inputs.iter().any(|port| port.time_axis.is_some())
        && program.outputs.iter().all(|port| port.time_axis.is_none())
        && (holds_window || slots_read.iter().any(|&slot| program.pools(slot).is_some()))
}

/// The most times that `entry` is pushed in a window of `steps` and its flush, or in as many steps
/// from `anywhere` in a stream.
fn pushes(program: &Program, entry: &Entry, steps: usize, anywhere: bool) -> usize {
    let flush = program.timing().map_or(0, |timing| timing.flush);
    let clock @ Clock { stride, start, end } = entry.clock;
    let unending = (steps + flush).saturating_sub(start).div_ceil(stride);
    match end {
        End::Once => 1,
        _ if entry.after_end => flush.div_ceil(stride),
        End::Never => unending.max(if anywhere { steps.div_ceil(stride) } else { 0 }),
        End::Input { .. } => {
            clock.frames(steps).min(unending).max(if anywhere { steps.div_ceil(stride) } else { 0 })
        }
    }
    .max(1)
}
