//! Rolls up a recurrence that the exporter wrote out step by step.
//!
//! When step `t` uses a value of step `t - 1`, that value is read from a slot. As equal nodes are
//! one node, every later step then lowers to the very nodes of step 1. Only step 0 looks different,
//! because its zero state was folded away; it is checked against step 1 with the slots set to their
//! initial values. A graph whose steps differ in any way is lowered again, on a buffer of its window.

use std::collections::HashSet;

use super::Lowering;
use crate::error::{Error, Result};
use crate::ops::{Binary, Op};
use crate::program::{Clock, Lane, Node, Vector, constants};
use crate::tensor::{Frame, Tensor, When};

/// A slot that holds a value of the step before.
pub struct Delay {
    slot: usize,
    /// The node that gave the value at step 0.
    first: usize,
    /// The node that gives it at later steps, once one of them has been seen.
    later: Option<usize>,
}

const UNEVEN: &str = "the unrolled steps do not all do the same, or do not start from a zero state \
    or a state input. Export the layer as an RNN, GRU or LSTM node (in PyTorch, `dynamo=False`), \
    or export one step with its state";

impl Lowering<'_> {
    fn uneven(&mut self) -> Error {
        self.seen.uneven_steps = true;
        error!("{UNEVEN}")
    }

    /// `x`, a value of the frame `then`, as the frame `now` sees it. `current` is what it meets there.
    pub(super) fn carry_over(
        &mut self,
        x: &Tensor,
        [then, now]: [Frame; 2],
        current: &[Lane],
    ) -> Result<Tensor> {
        if then.index + 1 != now.index || then.clock != now.clock || now.clock.extra() < 0 {
            return Err(self.uneven());
        }
        // A dense layer that this frame has computed too is on its input, unless it read a delay.
        let program = &self.builder.program;
        let layers = program.needed(current).into_iter().map(|id| &program.nodes[id].op);
        let is_forward =
            |op: &&Op| matches!(op, Op::Dense(_)) && !self.recurrent_layers.contains(op);
        let forward: Vec<Op> = layers.filter(is_forward).cloned().collect();
        self.builder.spend(self.builder.program.nodes.len())?;
        let lanes = self.delayed(x.lanes()?, then, &forward, 0)?;
        Ok(Tensor::new(x.shape.clone(), When::At(now), lanes))
    }

    fn delayed(
        &mut self,
        lanes: &[Lane],
        frame: Frame,
        forward: &[Op],
        depth: usize,
    ) -> Result<Vector> {
        let mut delayed = Vec::new();
        for run in lanes.chunk_by(|a, b| a.node() == b.node()) {
            let Some(id) = run[0].node() else {
                delayed.extend(run);
                continue;
            };
            // The product with the recurrent weights reads only the earlier step, but it is work of
            // the later one: the state is what went into it.
            let Node { op, mut args, .. } = self.builder.program.nodes[id].clone();
            let linear = match op {
                Op::Dense(_) => !forward.contains(&op),
                Op::Zip(Binary::Add | Binary::Mul) => constants(&args[1]).is_some(),
                _ => false,
            };
            let whole = if linear && depth < 8 {
                args[0] = self.delayed(&args[0], frame, forward, depth + 1)?;
                if !self.recurrent_layers.contains(&op) {
                    self.recurrent_layers.push(op.clone());
                }
                self.builder.apply(op, args)?
            } else {
                let slot = self.delay_slot(id, frame.index, frame.clock)?;
                self.builder.state(slot)?
            };
            delayed.extend(run.iter().map(|lane| whole[lane.index()]));
        }
        Ok(delayed)
    }

    /// The slot that carries node `id` on from `step`.
    fn delay_slot(&mut self, id: usize, step: usize, clock: Clock) -> Result<usize> {
        self.builder.spend(self.delays.len())?;
        let known = |delay: &&Delay| delay.later == Some(id) || (step == 0 && delay.first == id);
        if let Some(delay) = self.delays.iter().find(known) {
            return Ok(delay.slot);
        }
        if step == 0 {
            let (slot, _) = self
                .builder
                .slot(vec![Lane::ZERO; self.builder.program.nodes[id].width()], clock)?;
            self.delays.push(Delay { slot, first: id, later: None });
            return Ok(slot);
        }
        for position in 0..self.delays.len() {
            if self.settle(position, id)? {
                return Ok(self.delays[position].slot);
            }
        }
        Err(self.uneven())
    }

    /// Makes node `id` what a delay carries from step 1 on, if step 0 computed the same.
    fn settle(&mut self, position: usize, id: usize) -> Result<bool> {
        let Delay { slot, first, later } = self.delays[position];
        let graph = &self.builder.program;
        let next = graph.result(id);
        if later.is_some() || first == id || !self.agree(&graph.result(first), &next)? {
            return Ok(false);
        }
        self.delays[position].later = Some(id);
        self.builder.program.slots[slot].next = next;
        self.see_cell_along();
        Ok(true)
    }

    /// Whether `later`, run as step 0, computes `first`. Learns initial states from a match.
    fn agree(&mut self, first: &[Lane], later: &[Lane]) -> Result<bool> {
        if first.len() != later.len() {
            return Ok(false);
        }
        self.builder.spend(self.builder.program.state_len())?;
        let before = self.builder.program.slots.clone();
        self.find_state_inputs(first, later)?;
        let agree = self.same_at_start(first, later)?;
        if !agree {
            self.builder.program.slots = before;
        }
        Ok(agree)
    }

    fn same_at_start(&mut self, a: &[Lane], b: &[Lane]) -> Result<bool> {
        let both = self.builder.substitute(&[a.to_vec(), b.to_vec()], |graph, lane| {
            Some(graph.slots[graph.slot_of(lane)?].initial[lane.index()])
        })?;
        Ok(both[0] == both[1])
    }

    /// Where step 0 reads a state input and step 1 reads a delay, the delay starts from it.
    fn find_state_inputs(&mut self, first: &[Lane], later: &[Lane]) -> Result<()> {
        let open: HashSet<_> =
            self.delays.iter().filter(|delay| delay.later.is_none()).map(|d| d.slot).collect();
        let mut waiting: Vec<(Lane, Lane)> =
            first.iter().copied().zip(later.iter().copied()).collect();
        let mut seen = HashSet::new();
        while let Some((first, later)) = waiting.pop() {
            self.builder.spend(1)?;
            let (Some(a), Some(b)) = (first.node(), later.node()) else { continue };
            let graph = &mut self.builder.program;
            let (a_node, b_node) = (&graph.nodes[a], &graph.nodes[b]);
            match (&a_node.op, &b_node.op) {
                (Op::Input(input), &Op::State(slot))
                    if open.contains(&slot) && !self.reading.inputs.contains(input) =>
                {
                    graph.slots[slot].initial[later.index()] = first;
                }
                _ if a != b && seen.insert((a, b)) => {
                    let [a, b] = [a_node, b_node].map(|node| node.args.iter().flatten().copied());
                    waiting.extend(a.zip(b));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The sequence that `parts` make, if they are its steps in order.
    pub(super) fn restack(&mut self, parts: &[&Tensor], axis: usize) -> Result<Option<Tensor>> {
        let When::At(Frame { clock, .. }) = parts[0].when else { return Ok(None) };
        let frame = |index| When::At(Frame { index, is_last: index + 1 == parts.len(), clock });
        let is_step = |(step, x): (usize, &&Tensor)| x.when == frame(step) && x.shape[axis] == 1;
        if !self.reading.rolls || !parts.iter().enumerate().all(is_step) {
            return Ok(None);
        }
        let later = parts[1].lanes()?;
        let even = parts[2..].iter().all(|x| x.lanes().is_ok_and(|lanes| lanes == later));
        if !even || !self.agree(parts[0].lanes()?, later)? {
            return Err(self.uneven());
        }
        let mut shape = parts[0].shape.clone();
        shape[axis] = parts.len();
        Ok(Some(Tensor::new(shape, When::along(axis, clock), later.clone())))
    }

    /// Checks that every delay is a recurrence that can go on beyond the unrolled steps.
    pub(super) fn finish_delays(&mut self) -> Result<()> {
        for position in 0..self.delays.len() {
            // With two steps, nothing has asked for the value of step 1 yet.
            let mut candidates = self.delays[position].first..self.builder.program.nodes.len();
            while self.delays[position].later.is_none() {
                let clock = self.builder.program.slots[self.delays[position].slot].clock;
                let id = candidates.next().filter(|_| clock.frames(self.reading.steps) == 2);
                let Some(id) = id else { return Err(self.uneven()) };
                self.settle(position, id)?;
            }
        }
        for position in 0..self.delays.len() {
            let (Delay { slot, first, .. }, graph) =
                (&self.delays[position], &self.builder.program);
            let (first, later) = (graph.result(*first), graph.slots[*slot].next.clone());
            if !self.same_at_start(&first, &later)? {
                return Err(self.uneven());
            }
        }
        Ok(())
    }
}
