//! What an import tells the user.

use std::collections::HashSet;
use std::fmt;

use crate::Model;
use crate::emit::names::Names;
use crate::error::quoted;
use crate::ops::{Op, Operator};
use crate::passes::Compiled;
use crate::passes::precision::mixed::Choice;
use crate::program::{Bounds, Function, Port};

/// The flash that a model's layers and its other constants take, if it computes in floats.
pub fn flash(compiled: &Compiled) -> usize {
    let (program, mut seen) = (&compiled.program, HashSet::new());
    let layers =
        Names::new(program).layers.into_iter().filter(|(_, name)| seen.insert(name.clone()));
    let layers =
        layers.filter_map(|(id, _)| program.nodes[id].op.layer()).map(|layer| layer.bytes());
    let is_listed = |values: &&Vec<f32>| values.iter().any(|value| *value != values[0]);
    let constants =
        compiled.step.constants.iter().chain(&compiled.output.constants).filter(is_listed);
    layers.chain(constants.map(|values| 4 * values.len())).sum()
}

/// The report of `elman import`: the ports, the layers, and what they cost.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.audio().map_or(Ok(()), |audio| writeln!(f, "audio   {audio}"))?;
        self.write_ports(f)?;
        let errors = if self.int8.is_some() { "  largest error  rms error" } else { "" };
        writeln!(
            f,
            "\n{:8}{:9}{:20}{:>8}{:>15}{errors}",
            "in", "field", "layer", "weights", "multiply-adds"
        )?;
        let Compiled { program, step, output } = &self.compiled;
        let (step, output) =
            (self.write_layers(f, "step", step)?, self.write_layers(f, "output", output)?);
        let mut flash = flash(&self.compiled);
        self.write_mixed(f)?;
        if let Some(int8) = &self.int8 {
            let (error, (same, all)) = (int8.score.output_error, int8.score.agreement);
            write!(
                f,
                "\nerror   of the output against f32: largest {:.2e}, rms {:.2e}",
                error.largest,
                error.rms()
            )?;
            if int8.tails.iter().all(Option::is_some) && all > 0 {
                write!(f, "\n        the same class as f32 in {same} of {all}")?;
            }
            let ranges = program.nodes[0].formats.iter().map(|format| format.bounds());
            for (input, Bounds(min, max)) in (1..).zip(ranges) {
                write!(f, "\nrange   of input {input}: {min} to {max}")?;
            }
            let integers = program.nodes.iter().filter_map(|node| node.op.operator()?.integer());
            flash = 4 * integers.flat_map(|integer| integer.words()).sum::<usize>();
            write!(f, "\nfloats  none in `step_integer` and `output_integer`")?;
        }
        writeln!(f, "\nflash   {flash} bytes of weights, and the code")?;
        let (state, stack) = (self.state_bytes(), step.stack.max(output.stack));
        writeln!(
            f,
            "RAM     {state} bytes of state a stream, and about {stack} of values on the stack"
        )?;
        self.write_learning(f, stack)?;
        write!(f, "work    {} multiply-adds a step, and {} an output", step.work, output.work)
    }
}

/// What a function costs. Its multiply-adds are a mean over the steps.
struct Cost {
    work: usize,
    stack: usize,
}

impl Model {
    fn write_ports(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = &self.program;
        for (what, ports) in
            [("input", &program.inputs), ("state", &program.states), ("output", &program.outputs)]
        {
            for Port { name, lanes, .. } in ports {
                writeln!(f, "{what:8}{} ({})", quoted(name), lanes.len())?;
            }
        }
        let timed =
            program.inputs.iter().filter_map(|port| Some((port.time_axis?, quoted(&port.name))));
        match timed.unzip::<_, _, Vec<_>, Vec<_>>() {
            (axes, names) if !names.is_empty() => {
                writeln!(f, "time    axis {} of {}", axes[0], names.join(", "))?
            }
            _ => writeln!(f, "time    none: the file takes one step")?,
        }
        match self.window {
            Some(steps) => writeln!(f, "window  {steps} steps")?,
            None => writeln!(f, "window  any length")?,
        }
        if let Some(timing) = program.timing() {
            writeln!(f, "stride  {} steps from one output to the next", self.stride())?;
            writeln!(
                f,
                "delay   {} steps before the first output, and {} to flush at the end",
                self.delay(),
                timing.flush
            )?;
        }
        if let Some(cause) = &self.buffers {
            let slots = program.read_out().into_iter().filter_map(|id| program.nodes[id].op.slot());
            let bytes: usize = slots
                .map(|slot| &program.slots[slot])
                .filter(|slot| slot.ring)
                .map(|slot| 4 * slot.initial.len())
                .sum();
            writeln!(f, "buffer  the whole window, in {bytes} bytes of the state, for {cause}")?;
        }
        Ok(())
    }

    /// The form of each layer of a model with 8-bit weights, and the error of each output.
    fn write_mixed(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((mixed, cause)) = &self.mixed else { return Ok(()) };
        writeln!(f, "\n{:9}{:22}{:15}{:>9}{:>16}", "layer", "", "form", "bytes", "relative error")?;
        for Choice { name, label, bytes, error } in &mixed.layers {
            match error {
                Some(error) => {
                    writeln!(f, "{name:9}{label:22}{:15}{bytes:>9}{error:>16.2e}", "8-bit weights")?
                }
                None => writeln!(f, "{name:9}{label:22}{:15}{bytes:>9}", "f32")?,
            }
        }
        for (port, error) in self.program.outputs.iter().zip(&mixed.errors) {
            write!(f, "\nerror   of {} against f32: ", quoted(&port.name))?;
            match error.is_measured() {
                true => write!(
                    f,
                    "largest {:.2e}, rms {:.2e}, on steps held out",
                    error.largest,
                    error.rms()
                )?,
                false => write!(f, "not measured, for want of recordings")?,
            }
        }
        write!(f, "\nfloats  the activations are f32, because {cause}")
    }

    /// A row for each operation of a function.
    fn write_layers(
        &self,
        f: &mut fmt::Formatter<'_>,
        name: &str,
        function: &Function,
    ) -> Result<Cost, fmt::Error> {
        let program = &self.compiled.program;
        let (names, mut work, mut gates) = (Names::new(program), 0, 0);
        for (id, clock) in function.applied() {
            let node = &program.nodes[id];
            let (label, cost) = (
                node.op.label(),
                node.op.operator().map_or(0, |op| Operator::multiply_adds(op, &node.lens())),
            );
            work += cost / clock.stride;
            if let Op::Cell(cell) | Op::Scan(crate::ops::Scan { cell, .. }) = &node.op {
                gates = gates.max((cell.kind.gates() + 1) * cell.hidden);
            }
            let Some(field) = names.layers.get(&id) else {
                writeln!(f, "{name:17}{label} {}", node.width())?;
                continue;
            };
            let weights: usize = node.op.parameters().map(|values| values.len()).sum();
            write!(f, "{name:8}{field:9}{label:20}{weights:>8}{cost:>15}")?;
            if let Some(int8) = &self.int8 {
                // A layer saturates where its activation is flat, so its error is taken after that.
                let follows = |other: &crate::program::Node| {
                    matches!(other.op, Op::Map(_)) && other.args[0][0].node() == Some(id)
                };
                let error = int8.score.errors[program.nodes.iter().position(follows).unwrap_or(id)];
                write!(f, "{:>15.2e}{:>11.2e}", error.largest, error.rms())?;
            }
            writeln!(f)?;
        }
        Ok(Cost { work, stack: function.scratch_bytes() + 4 * gates })
    }
}
