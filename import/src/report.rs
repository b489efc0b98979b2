//! What an import tells the user.

use std::collections::HashSet;
use std::fmt;

use crate::Model;
use crate::emit::names::Names;
use crate::error::quoted;
use crate::ops::Operator;
use crate::passes::Compiled;
use crate::program::{Function, Home, Node, Port};

/// The flash that a model's layers and its other constants take.
pub fn flash(Compiled { program, step, output }: &Compiled) -> usize {
    let mut seen = HashSet::new();
    let layers =
        Names::new(program).layers.into_iter().filter(|(_, name)| seen.insert(name.clone()));
    let bytes = |node: &Node| match node.op.cell().filter(|_| node.is_integer()) {
        Some(cell) => Some(4 * cell.words().ok()?),
        None => Some(node.op.layer()?.bytes()),
    };
    let constants = |function: &Function| -> usize {
        let listed = function.constants.iter().enumerate();
        let listed = listed.filter(|(_, values)| values.iter().any(|value| *value != values[0]));
        listed
            .map(|(at, values)| function.format(Home::Constant(at), program).bytes() * values.len())
            .sum()
    };
    layers.filter_map(|(id, _)| bytes(&program.nodes[id])).sum::<usize>()
        + constants(step)
        + constants(output)
}

/// The report of `elman import`: the ports, the layers, and what they cost.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.audio().map_or(Ok(()), |audio| writeln!(f, "audio   {audio}"))?;
        self.write_ports(f)?;
        writeln!(
            f,
            "\n{:8}{:11}{:20}{:>8}{:>15}",
            "in", "field", "layer", "weights", "multiply-adds"
        )?;
        let Compiled { step, output, .. } = &self.compiled;
        let (step, output) =
            (self.write_layers(f, "step", step)?, self.write_layers(f, "output", output)?);
        self.write_precision(f)?;
        writeln!(f, "\nflash   {} bytes of weights, and the code", flash(&self.compiled))?;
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
            if let Some(cell) = node.op.cell() {
                gates = gates.max((cell.kind.gates() + 1) * cell.hidden);
            }
            let Some(field) = names.layers.get(&id) else {
                writeln!(f, "{name:19}{label} {}", node.width())?;
                continue;
            };
            let weights = node.op.layer().map_or(0, |layer| layer.count());
            writeln!(f, "{name:8}{field:11}{label:20}{weights:>8}{cost:>15}")?;
        }
        Ok(Cost { work, stack: function.scratch_bytes() + 4 * gates })
    }
}
