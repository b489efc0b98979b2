//! The rules that every pass must keep. A broken one is a fault of the importer, and stops it
//! before it can write a wrong model.

use std::collections::HashSet;
use std::slice;

use super::{Action, Function, Home, Lane, Program};
use crate::error::Result;
use crate::ops::Op;

impl Program {
    pub fn verify(&self) -> Result<()> {
        let exists = |lanes: &[Lane], before: usize| {
            let known = |id: usize, index| id < before && index < self.nodes[id].width();
            lanes.iter().all(|lane| lane.node().is_none_or(|id| known(id, lane.index())))
        };
        for (id, node) in self.nodes.iter().enumerate() {
            ensure!(node.op.slot().is_none_or(|slot| slot < self.slots.len()), "%{id} has no slot");
            let ordered = self.reads(id).iter().all(|arg| exists(arg, id));
            ensure!(ordered, "%{id} reads a value that does not exist yet");
            let fits = match (&node.op, node.op.operator()) {
                (_, Some(operator)) => operator.shape(&node.lens())? == node.shape,
                (&Op::Input(port), _) => self.inputs[port].lanes == self.result(id),
                (&Op::State(slot) | &Op::Latest(slot), _) => {
                    self.slots[slot].initial.len() == node.width()
                }
                _ => node.lens() == [node.width()],
            };
            ensure!(fits && node.width() > 0, "%{id} has the wrong shape");
            ensure!([0, node.width()].contains(&node.formats.len()), "%{id} lacks a format");
            let takes_integers = node.is_integer() != matches!(node.op, Op::Convert(_));
            let reads = node
                .op
                .slot()
                .map_or(&node.args[..], |slot| slice::from_ref(&self.slots[slot].next));
            let mut sources =
                reads.iter().flatten().filter_map(|lane| self.nodes.get(lane.node()?));
            let agrees = sources.all(|source| source.is_integer() == takes_integers);
            ensure!(agrees, "%{id} mixes integers and floats");
        }
        for (number, slot) in self.slots.iter().enumerate() {
            let frames = if slot.ring { slot.depth() } else { 1 };
            ensure!(
                exists(&slot.next, self.nodes.len())
                    && slot.initial.len() == frames * slot.next.len()
                    && slot.initial.iter().all(|lane| lane.value().is_some())
                    && (slot.ring || slot.fill.is_none()),
                "slot {number} is not well formed"
            );
        }
        for port in self.outputs.iter().chain(&self.states) {
            ensure!(exists(&port.lanes, self.nodes.len()), "a port reads nothing");
        }
        let mut state = self.states.iter().flat_map(|port| &port.lanes).chain(&self.memory);
        ensure!(state.all(|&lane| self.slot_of(lane).is_some()), "a state is not in a slot");
        Ok(())
    }
}

impl Function {
    pub fn verify(&self, program: &Program) -> Result<()> {
        let mut written = HashSet::new();
        for (line, instruction) in self.instructions.iter().enumerate() {
            let output = instruction.output;
            for view in instruction.inputs.iter().chain([&output]) {
                let room = match view.home {
                    Home::Input(port) => program.inputs[port].lanes.len(),
                    Home::Constant(constant) => self.constants[constant].len(),
                    Home::Scratch(buffer) => self.buffers[buffer].len,
                    Home::Frame { slot, ago } if ago < program.slots[slot].depth() => {
                        program.slots[slot].next.len()
                    }
                    Home::Frame { .. } => 0,
                    Home::State { slot, .. } => program.slots[slot].initial.len(),
                    Home::Output(_) | Home::Variable(_) => usize::MAX,
                };
                ensure!(view.start + view.len <= room, "instruction {line} is out of bounds");
            }
            for input in &instruction.inputs {
                ensure!(input.home != output.home, "instruction {line} reads what it writes");
                let defined =
                    !matches!(input.home, Home::Scratch(_)) || written.contains(&input.home);
                ensure!(defined, "instruction {line} reads scratch that nothing wrote");
            }
            if let Action::Apply { node, .. } = instruction.action {
                let fits = output.len == program.nodes[node].width();
                ensure!(fits, "instruction {line} has an output of the wrong size");
            }
            written.insert(output.home);
        }
        Ok(())
    }
}
