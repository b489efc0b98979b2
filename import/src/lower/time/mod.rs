//! Finds the time axis, which ONNX does not mark.
//!
//! Each way to read the inputs is tried: any axis as time, or none. Take an input of `[1, 3, 50]`
//! that goes through a convolution and an LSTM:
//!
//! | Time | What lowering sees |
//! | --- | --- |
//! | axis 1 | The convolution takes the steps as channels, and the LSTM runs across them |
//! | axis 2 | The convolution and the LSTM run along it |
//! | none | The LSTM runs across 50 entries of one step, and keeps nothing |
//!
//! All three can be computed. The layers that run along an axis are the evidence that it is time,
//! so the second wins. Where two readings are equally good, the user is asked.

mod choice;

use self::choice::Evidence;
use super::{Lowering, operators};
use crate::error::{Error, Result, quoted};
use crate::ops::Op;
use crate::program::{Clock, Port, Program, source};
use crate::read::Onnx;
use crate::tensor::{Tensor, Time, USES_LENGTH, When, step_shape, volume};
use crate::{Options, limits};

/// Lengths that stand in for an open time axis: one that usual strides divide, and a prime.
///
/// They only let shapes be compared. Every integer that comes from one is marked as open, and
/// deciding or computing anything from such an integer is refused. That both give the same program
/// then shows that no remainder of the length matters.
const STAND_INS: [usize; 2] = [1024 * 9 * 25 * 7, 2_000_003];

pub struct Lowered {
    pub program: Program,
    /// The length of the file's time axis, if it is fixed.
    pub window: Option<usize>,
    /// What needs the whole window, if anything does.
    pub buffers: Option<String>,
    /// What the user should know of how the file was read.
    pub notes: Vec<String>,
    /// The weights of layers that were also applied to constants.
    pub folded: Vec<crate::ops::Floats>,
    /// Why the user must confirm this reading with `--time-axis`. It competes with the others all
    /// the same, or a worse one would be taken in its place.
    doubt: Option<Error>,
}

/// One way to read the inputs' axes. Open axes other than time are the batch, of 1.
#[derive(Clone, Default)]
pub struct Reading {
    /// The time axis. Without one, the graph takes one step.
    pub axis: Option<usize>,
    /// The inputs that have it.
    pub inputs: Vec<usize>,
    pub steps: usize,
    /// The entries of that axis in one step: more than 1 if the window arrives flat.
    pub group: usize,
    /// Whether `steps` is a stand-in.
    pub is_open: bool,
    /// Whether the user named the axis.
    pub is_given: bool,
    /// Whether single steps that are taken one after another are an unrolled recurrence.
    pub rolls: bool,
    /// Whether a graph of one step keeps the state of layers that start from a constant.
    pub keeps_state: bool,
    /// In a graph of one step, an open axis that has 2 entries, to see what runs along it.
    pub doubled: Option<usize>,
}

/// What lowering saw of the axis that was taken for time.
#[derive(Clone, Default)]
pub struct Seen {
    pub cell_along: bool,
    pub conv_along: bool,
    /// A cell runs along another axis.
    pub cell_across: bool,
    /// A cell runs over values that are known only after the last step.
    pub cell_after: bool,
    /// Such a cell has as many steps as the buffered window.
    pub cell_fits: bool,
    /// A dense layer takes the steps as its inputs, before any such cell.
    pub dense_across: bool,
    /// A cell takes one step only.
    pub cell_once: bool,
    /// Such a cell has time for its batch.
    pub cell_batched: bool,
    /// Some result depends on more than one step.
    pub mixes: bool,
    /// The first operator that needed the whole window.
    pub window: Option<String>,
    /// A layer that is made for whole windows is among those.
    pub window_layer: bool,
    /// Some steps are picked or sliced out of the sequence.
    pub slices: bool,
    /// A Reshape that gives a transposed sequence its old shape, unless the layers on both sides of
    /// it run along the same axis.
    pub scramble: Option<String>,
    /// The inputs that a cell or a loop starts from, as they are.
    pub initial_states: Vec<usize>,
    /// An input is joined to the front of a sequence, and no output is its next value.
    pub loose_cache: bool,
    /// A step before the last is kept for the outputs.
    pub picks_frames: bool,
    /// In a graph of one step, all state is that of cells which run over many entries.
    pub scans_state: bool,
    pub uneven_steps: bool,
    pub traced_length: bool,
    /// A Reshape cuts a flat input into frames of this length.
    pub frame_len: Option<usize>,
    /// How many nodes were lowered.
    pub nodes: usize,
}

struct Attempt {
    reading: Reading,
    result: Result<Lowered>,
    seen: Seen,
}

struct Search<'a> {
    onnx: &'a Onnx,
    options: &'a Options,
    budget: usize,
}

pub fn lower(onnx: &Onnx, options: &Options) -> Result<Lowered> {
    operators::check(&onnx.graph)?;
    super::state::check_names(onnx, options)?;
    let budget = limits::work(onnx.values).saturating_mul(limits::ATTEMPTS);
    let mut search = Search { onnx, options, budget };
    let mut attempts = search.sequences();
    match options.time_axis {
        None => {}
        Some(None) => return search.one_step().result,
        Some(Some(axis)) => {
            let best = attempts.into_iter().rev().max_by_key(|a| (a.result.is_ok(), a.seen.nodes));
            return best
                .ok_or_else(|| error!("no input has an axis {axis} that is longer than 1"))?
                .result;
        }
    }
    // Two inputs that are joined look like a cache and a sequence. But a cache is returned, or is
    // there for a sliding window.
    attempts.retain(|attempt| !attempt.seen.loose_cache || attempt.seen.conv_along);
    let one_step = search.one_step();
    let may_hide_time = |step: &Program| step.states.is_empty() || !one_step.seen.cell_across;
    if one_step.seen.cell_once && one_step.program().is_some_and(may_hide_time) {
        attempts.iter_mut().for_each(|attempt| search.look_past_failure(attempt));
    }
    // A length may match by chance, so it counts only if no cell was seen to run along an axis.
    if !attempts.iter().any(|attempt| attempt.seen.cell_along) {
        // A dense layer across an axis leaves nothing of it, so there the match counts for less.
        let is_kept = attempts.iter().any(|it| it.seen.cell_fits && !it.seen.dense_across);
        for Attempt { seen, .. } in &mut attempts {
            seen.cell_along = seen.cell_fits && !(is_kept && seen.dense_across);
        }
    }
    attempts.push(one_step);
    let mut lowered = search.choose(attempts)?;
    lowered.doubt.take().map_or(Ok(lowered), Err)
}

impl Search<'_> {
    /// An attempt for each axis that could be time: the first set of inputs that can share it, or
    /// else the one that got furthest.
    fn sequences(&mut self) -> Vec<Attempt> {
        let (shapes, mut attempts) = (&self.onnx.shapes, Vec::<Attempt>::new());
        for (lead, shape) in shapes.iter().enumerate() {
            for (axis, &length) in shape.iter().enumerate().filter(|(_, n)| **n != Some(1)) {
                let covers = |a: &Attempt| {
                    a.result.is_ok()
                        && a.reading.axis == Some(axis)
                        && a.reading.inputs.contains(&lead)
                };
                if self.options.time_axis.is_some_and(|given| given != Some(axis))
                    || attempts.iter().any(covers)
                {
                    continue;
                }
                let alike = |&input: &usize| shapes[input].get(axis) == Some(&length);
                let alike: Vec<usize> = (lead..shapes.len()).filter(alike).collect();
                let (mut best, mut states) = (None::<Attempt>, Vec::new());
                // Sequences stand together among the inputs.
                for count in (1..=alike.len())
                    .filter(|&count| lead == 0 || count <= 2 || count == alike.len())
                {
                    // A state may have an axis of the window's length by chance.
                    if alike[..count].iter().any(|input| states.contains(input)) {
                        break;
                    }
                    let attempt = self.sequence(Reading {
                        axis: Some(axis),
                        inputs: alike[..count].to_vec(),
                        steps: length.unwrap_or(STAND_INS[0]),
                        group: 1,
                        is_open: length.is_none(),
                        is_given: self.options.time_axis.is_some(),
                        rolls: true,
                        ..Reading::default()
                    });
                    states.extend(&attempt.seen.initial_states);
                    let rank = |a: &Attempt| {
                        (a.result.is_ok(), a.evidence() == Evidence::Cell, a.seen.nodes)
                    };
                    if best.as_ref().is_none_or(|best| rank(&attempt) > rank(best)) {
                        best = Some(attempt);
                    }
                    if best.as_ref().is_some_and(|best| best.result.is_ok()) {
                        break;
                    }
                }
                attempts.extend(best);
            }
        }
        attempts
    }

    fn sequence(&mut self, reading: Reading) -> Attempt {
        let mut attempt = self.attempt(reading.clone());
        if let (Some(group), false) = (attempt.seen.frame_len, reading.is_open) {
            let framed =
                self.attempt(Reading { group, steps: reading.steps / group, ..reading.clone() });
            attempt = if framed.result.is_ok() { framed } else { attempt };
        }
        if attempt.seen.uneven_steps {
            let written_out = self.attempt(Reading { rolls: false, ..attempt.reading.clone() });
            // Of a recurrence that breaks off, the first attempt has the better account.
            let is_better = |it: &Lowered| it.doubt.is_none() || !attempt.seen.cell_along;
            attempt = if written_out.result.as_ref().is_ok_and(is_better) {
                written_out
            } else {
                attempt
            };
        }
        if let (Ok(first), true) = (&attempt.result, reading.is_open) {
            // Some models take only lengths that their strides divide.
            let second = [STAND_INS[1], 2 * STAND_INS[0]]
                .into_iter()
                .map(|steps| Reading { steps, ..attempt.reading.clone() });
            let second = second.map(|reading| self.attempt(reading).result).find_map(Result::ok);
            if !second.is_some_and(|second| same(&first.program, &second.program)) {
                attempt.result = Err(error!("{USES_LENGTH}"));
            }
        }
        attempt
    }

    fn one_step(&mut self) -> Attempt {
        let literal = self.attempt(Reading::default());
        // A stateful model has a fixed batch. So with an open one, each call does start afresh.
        let is_fixed = self.onnx.shapes.iter().flatten().all(Option::is_some);
        if is_fixed
            && literal.seen.cell_once
            && literal.program().is_some_and(|program| !is_recurrent(program))
        {
            let mut kept = self.attempt(Reading { keeps_state: true, ..Reading::default() });
            if let Ok(lowered) = &mut kept.result
                && is_recurrent(&lowered.program)
            {
                lowered.window = Some(1);
                lowered.notes.push(
                    "the file takes one step and has no state inputs, so it starts afresh at each \
                     call. The imported model keeps its state until it is reset"
                        .into(),
                );
                return kept;
            }
        }
        literal
    }

    /// An open axis may fail as time before the cell that runs along it is reached. It would then
    /// pass for a batch, and the cell would start afresh at each step.
    fn look_past_failure(&mut self, attempt: &mut Attempt) {
        if attempt.reading.is_open && attempt.result.is_err() && !attempt.seen.cell_along {
            let seen =
                self.attempt(Reading { doubled: attempt.reading.axis, ..Reading::default() }).seen;
            attempt.seen.cell_along = seen.cell_across && !seen.cell_once;
        }
    }

    fn attempt(&mut self, reading: Reading) -> Attempt {
        let budget = self.budget.min(limits::work(self.onnx.values));
        let mut lowering = Lowering::new(self.onnx, &reading, budget);
        let result = lowering.run(self.options);
        self.budget -= budget - lowering.builder.budget;
        let seen = lowering.seen;
        Attempt { reading, result, seen }
    }
}

/// Whether a step reads what an earlier one left.
fn is_recurrent(program: &Program) -> bool {
    program.nodes.iter().any(|node| node.op.slot().is_some())
}

fn same(a: &Program, b: &Program) -> bool {
    let nodes =
        a.nodes.len() == b.nodes.len() && a.nodes.iter().zip(&b.nodes).all(|(a, b)| a.same(b));
    nodes && (&a.slots, &a.outputs, a.ready) == (&b.slots, &b.outputs, b.ready)
}

impl Lowering<'_> {
    /// Takes note of a cell that runs over `steps` entries, which are known at `when`.
    ///
    /// A buffered window has no time axis any more. There, only its length can tell that a cell runs
    /// along it.
    pub(super) fn see_cell(&mut self, when: When, steps: usize) {
        let is_buffered = match when {
            When::End => self.seen.window.is_some() || self.seen.picks_frames,
            // An unrolled layer whose results come a step late leaves the last one unread.
            When::At(frame) => !frame.is_last,
            _ => false,
        };
        self.seen.cell_after |= when == When::End && steps > 1;
        self.seen.cell_fits |= is_buffered && steps > 1 && steps == self.reading.steps;
    }

    /// Takes note of a cell that runs along time. It vouches for the axis behind a Reshape.
    pub(super) fn see_cell_along(&mut self) {
        (self.seen.cell_along, self.seen.scramble) = (true, None);
    }

    /// Takes note of what a cell or a loop starts from.
    pub(super) fn see_initial_state(&mut self, state: &Tensor) {
        if let (When::Before(input), Ok(lanes)) = (state.when, state.lanes())
            && source(lanes) == Some(input)
        {
            self.seen.initial_states.push(input);
        }
    }

    fn run(&mut self, options: &Options) -> Result<Lowered> {
        let (reading, mut inputs) = (self.reading, Vec::new());
        for (input, name) in self.onnx.graph.inputs.iter().enumerate() {
            let open = |axis| if reading.doubled == Some(axis) { 2 } else { 1 };
            let lengths = self.onnx.shapes[input].iter().enumerate();
            let mut shape: Vec<usize> = lengths.map(|(axis, n)| n.unwrap_or(open(axis))).collect();
            let when = match reading.axis {
                None => When::Now,
                Some(axis) if reading.inputs.contains(&input) => {
                    shape[axis] = reading.steps * reading.group;
                    When::Along(Time { axis, group: reading.group, clock: Clock::INPUT })
                }
                Some(_) => When::Before(input),
            };
            let step = step_shape(&shape, when);
            let lanes = volume(&step)
                .and_then(|width| self.builder.push(Op::Input(input), Vec::new(), [1, width]));
            let lanes =
                lanes.map_err(|error: Error| error.at(format!("input {}", quoted(name))))?;
            let tensor = Tensor::new(shape, when, lanes.clone());
            let time_axis = tensor.time().map(|time| time.axis);
            self.builder.program.inputs.push(Port {
                name: name.clone(),
                lanes,
                shape: step,
                time_axis,
            });
            inputs.push(tensor);
        }
        let outputs = self.graph(&self.onnx.graph, inputs.clone())?;
        self.finish_delays()?;
        let outputs = self.outputs(outputs)?;
        let doubt = self.doubt(&outputs);
        let notes = self.connect(&inputs, &outputs, options)?;
        let program = self.builder.program.compact();
        let window = reading.axis.filter(|_| !reading.is_open).map(|_| reading.steps);
        let (buffers, folded) = (self.seen.window.clone(), self.builder.folded.clone());
        Ok(Lowered { program, window, buffers, notes, folded, doubt })
    }
}
