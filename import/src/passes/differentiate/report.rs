//! The report's lines on learning.

use std::fmt;

use super::{Footprint, Target, cell_room};
use crate::Model;
use crate::emit::names::Names;
use crate::error::quoted;
use crate::program::Port;

impl Model {
    /// The layers that learn, and all the RAM for that. Inference has `values` on the stack.
    pub(crate) fn write_learning(&self, f: &mut fmt::Formatter<'_>, values: usize) -> fmt::Result {
        let (Some(training), program) = (&self.training, &self.compiled.program) else {
            return Ok(());
        };
        let names = Names::new(program).layers;
        let layers: Vec<&str> = training.fields.iter().map(|id| names[id].as_str()).collect();
        let count = |&id: &usize| {
            let op = &program.nodes[id].op;
            let peepholes = cell_room(op).and_then(|cell| cell.peepholes.as_ref());
            op.parameters().map(|w| w.len()).sum::<usize>() - peepholes.map_or(0, |p| p.len())
        };
        let count: usize = training.fields.iter().map(count).sum();
        let tail = |(port, tail): (&Port, &Option<usize>)| match *tail {
            Some(id) => {
                format!("{} before its {}", quoted(&port.name), program.nodes[id].op.label())
            }
            None => quoted(&port.name),
        };
        let logits: Vec<String> = program.outputs.iter().zip(&training.tails).map(tail).collect();
        writeln!(
            f,
            "learns  {}: {count} weights, from a loss on {}",
            layers.join(", "),
            logits.join(", ")
        )?;

        let footprint = training.footprint(self, Target::MICROCONTROLLER);
        let (all, Footprint { model, tape, work, stack }) = (footprint.trainer(), footprint);
        writeln!(
            f,
            "        in {} bytes of RAM: {model} of weights, {model} of gradient, {tape} of tape, and {work} to work in",
            model + all
        )?;
        writeln!(f, "        and about {} of values on the stack", stack + values)
    }
}
