//! Turns the file's state inputs into slots.

use std::collections::HashMap;

use super::pairing::Pair;
use super::{Lowering, cells};
use crate::Options;
use crate::error::{Error, Result, quoted};
use crate::ops::Op;
use crate::program::{Clock, Lane, Port};
use crate::read::Onnx;
use crate::tensor::{Tensor, When};

/// Refuses inputs that Keras left without a value, and options that name nothing.
pub fn check_names(onnx: &Onnx, options: &Options) -> Result<()> {
    let graph = &onnx.graph;
    let lost = |name: &&String| {
        ["/sub/y:0", "/sqrt/x:0"].iter().any(|end| name.to_lowercase().ends_with(end))
    };
    let lost: Vec<String> = graph.inputs.iter().filter(lost).map(|name| quoted(name)).collect();
    ensure!(
        lost.is_empty(),
        "the inputs {} are the mean and variance of a Keras `Normalization` layer, whose values the \
         export leaves out. Use `Rescaling` or `BatchNormalization`, which export theirs",
        lost.join(" and ")
    );
    for (input, output) in &options.states {
        for (name, names, what) in
            [(input, &graph.inputs, "input"), (output, &graph.outputs, "output")]
        {
            let known: Vec<String> = names.iter().map(|name| quoted(name)).collect();
            ensure!(
                names.contains(name),
                "it has no {what} {} to use as state, only {}",
                quoted(name),
                known.join(", ")
            );
        }
    }
    Ok(())
}

impl Lowering<'_> {
    /// The error for an input that is neither a sequence nor a state.
    pub(super) fn stray(&self, input: usize) -> Error {
        let name = quoted(&self.onnx.graph.inputs[input]);
        match &self.seen.window {
            Some(window) => error!(
                "the input {name} has no time axis, and is read after the window is buffered \
                 ({window}). No state can be carried there. Fix its value with `--bind`"
            ),
            None => error!(
                "the input {name} has no time axis, and is not just the initial state of a layer. \
                 Fix its value with `--bind`, or make it a feature of every step"
            ),
        }
    }

    /// Turns state inputs into slots, and drops the outputs that return them. Gives notes.
    pub(super) fn connect(
        &mut self,
        inputs: &[Tensor],
        outputs: &[Tensor],
        options: &Options,
    ) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let pairs = match self.reading.axis {
            Some(_) => self.initial_states(inputs, outputs)?,
            None => {
                let pairs = self.pairs(inputs, options, &mut notes)?;
                self.feed_back(&pairs)?;
                pairs
            }
        };
        let program = &mut self.builder.program;
        let returned = |output: &usize| pairs.iter().any(|pair| pair.1 == *output);
        let kept: Vec<usize> = (0..outputs.len()).filter(|output| !returned(output)).collect();
        if !kept.is_empty() {
            program.outputs =
                kept.into_iter().map(|output| program.outputs[output].clone()).collect();
        }
        program.inputs.retain(|input| program.states.iter().all(|state| state.name != input.name));
        ensure!(!program.inputs.is_empty(), "all of its inputs are state, so a step has no input");
        for port in &program.inputs {
            ensure!(
                port.lanes.len() <= crate::limits::WIDTH,
                "input {}: one step of it has more than the limit of {} values",
                quoted(&port.name),
                crate::limits::WIDTH
            );
        }

        for slot in 0..program.slots.len() {
            if !self.builder.program.slots[slot].ring {
                let lanes = self.builder.state(slot)?;
                cells::recognise(&mut self.builder, &lanes, |program| &program.slots[slot].next)?;
            }
        }
        let program = &self.builder.program;
        let live = program.live();
        for (input, name) in self.onnx.graph.inputs.iter().enumerate() {
            let used = live.iter().any(|&id| program.nodes[id].op == Op::Input(input));
            match (used, program.inputs.iter().any(|port| port.name == *name)) {
                (true, false) => return Err(self.stray(input)),
                (false, true) => {
                    bail!("no output depends on the input {}. Remove it", quoted(name))
                }
                _ => {}
            }
        }
        let is_stand_in =
            |&id: &usize| matches!(program.nodes[id].op, Op::Input(n) if n >= inputs.len());
        ensure!(!live.iter().any(is_stand_in), "a value of a loop's body is used outside it");
        Ok(notes)
    }

    /// In a graph over a sequence, each input with no time axis must be what some slots start from.
    fn initial_states(&mut self, inputs: &[Tensor], outputs: &[Tensor]) -> Result<Vec<Pair>> {
        // For each lane of such an input: its lane in a slot, and that lane after the last step.
        let mut started = HashMap::new();
        let live = self.builder.program.live_slots();
        let mut slots: Vec<usize> = (0..self.builder.program.slots.len()).collect();
        slots.sort_by_key(|slot| !live.contains(slot));
        for slot in slots {
            let initial = self.builder.program.slots[slot].initial.clone();
            if initial.iter().all(|lane| lane.node().is_none()) {
                continue;
            }
            let lanes = self.builder.state(slot)?;
            let after = match self.builder.program.slots[slot].ring {
                true => self.builder.latest(slot)?,
                false => self.builder.program.slots[slot].next.clone(),
            };
            let program = &mut self.builder.program;
            for (value, lane) in initial.into_iter().zip(lanes) {
                let Some(id) = value.node() else { continue };
                program.slots[slot].initial[lane.index()] = Lane::ZERO;
                let is_direct = inputs.get(id).is_some_and(|input| input.when == When::Before(id));
                if is_direct && !started.contains_key(&value) {
                    started.insert(value, (lane, after[lane.index()]));
                } else if live.contains(&slot) {
                    let source = program.needed(&[value]).into_iter().find(|&id| id < inputs.len());
                    return Err(self.stray(source.unwrap_or(0)));
                }
            }
        }
        let mut pairs = Vec::new();
        for (input, tensor) in inputs.iter().enumerate().filter(|(n, x)| x.when == When::Before(*n))
        {
            let found: Option<(Vec<_>, Vec<_>)> =
                tensor.lanes()?.iter().map(|l| started.get(l).copied()).collect();
            let (lanes, after) = found.ok_or_else(|| self.stray(input))?;
            // Keras returns the last `h` twice: as the output, and then as the state.
            let returns = |&output: &usize| {
                outputs[output].when == When::End
                    && self.unheld(&self.builder.program.outputs[output].lanes) == after
            };
            let output = (0..outputs.len()).rfind(returns);
            pairs.extend(output.map(|output| (input, output)));
            let program = &mut self.builder.program;
            let is_ring =
                |lane: &Lane| program.slot_of(*lane).is_some_and(|slot| program.slots[slot].ring);
            self.seen.loose_cache |= output.is_none() && lanes.iter().any(is_ring);
            program.states.push(Port { lanes, ..program.inputs[input].clone() });
        }
        Ok(pairs)
    }

    /// In a graph of one step, gives each pair a slot.
    fn feed_back(&mut self, pairs: &[Pair]) -> Result<()> {
        let mut swaps = HashMap::new();
        for &(input, output) in pairs {
            let port = self.builder.program.inputs[input].clone();
            let (slot, lanes) =
                self.builder.slot(vec![Lane::ZERO; port.lanes.len()], Clock::INPUT)?;
            let program = &mut self.builder.program;
            program.slots[slot].next = program.outputs[output].lanes.clone();
            swaps.extend(port.lanes.iter().copied().zip(lanes.iter().copied()));
            program.states.push(Port { lanes, ..port });
        }
        self.builder.replace(&swaps)
    }
}
