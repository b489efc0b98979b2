//! An `f32` model that is about to be quantised, and what is known of it before any form is tried.

use super::Wishes;
use super::calibration::Calibration;
use super::forms::{NO_RANGE, has_form};
use super::products::matrices;
use super::rewrite::wanted;
use super::rounding::is_rounded;
use crate::emit::names::Names;
use crate::error::{Error, Result, quoted};
use crate::ops::{Dense, Op};
use crate::passes::differentiate::Pinned;
use crate::passes::{Compiled, Log, compile, prepare};
use crate::program::Program;

pub struct Study<'a> {
    pub wishes: Wishes<'a>,
    pub floats: Compiled,
    pub log: Log,
    /// The nodes that have weights, in the order of the report, and their names there.
    pub layers: Vec<(usize, String)>,
    pub calibration: Calibration,
    /// Whether each node learns, or follows one that does. No range would hold for it.
    pub adapts: Vec<bool>,
}

impl<'a> Study<'a> {
    /// With `structure`, weights that are a DFT or bands are kept as such. Those have no integer form.
    pub fn new(program: &Program, structure: bool, wishes: Wishes<'a>) -> Result<Self> {
        let mut log = Log(wishes.dump.then(String::new));
        let floats = compile(prepare(program, structure, &mut log)?, &mut Log::default())?;
        let (program, names) = (&floats.program, Names::new(&floats.program).layers);
        let mut layers: Vec<(usize, String)> = Vec::new();
        for id in [program.step(), program.read_out()].concat() {
            let is_new = layers.iter().all(|layer| layer.0 != id);
            if is_new && program.nodes[id].op.parameters().next().is_some() {
                layers.push((id, names[&id].clone()));
            }
        }
        let first =
            |name: &String| layers.iter().find(|layer| layer.1 == *name).map(|layer| layer.0);
        let twins = layers.iter().filter_map(|(id, name)| Some((*id, first(name)?))).collect();
        let calibration = Calibration::new(&floats, twins, wishes.sample)?;
        let adapts = Pinned::reach(program);
        Ok(Self { wishes, floats, log, layers, calibration, adapts })
    }

    pub fn check_names(&self) -> Result<()> {
        let mut known: Vec<&str> = self.layers.iter().map(|layer| layer.1.as_str()).collect();
        known.dedup();
        for name in self.wishes.keep_f32 {
            let (is_known, name) = (known.contains(&name.as_str()), quoted(name));
            ensure!(is_known, "it has no layer {name} to keep in f32, only {}", known.join(", "));
        }
        Ok(())
    }

    pub fn has_structure(&self) -> bool {
        self.floats.program.nodes.iter().any(|node| matches!(node.op, Op::Bands(_) | Op::Fft(_)))
    }

    /// Whether layer `id` may have 8-bit weights.
    pub fn is_free(&self, (id, name): &(usize, String)) -> bool {
        // Rows of two weights cannot show whether they were rounded, and lose little if they were not.
        let is_stored = |dense: &Dense| dense.inputs <= 2 || is_rounded(dense);
        !self.wishes.keep_f32.contains(name)
            && !self.adapts[*id]
            && (!self.wishes.as_stored
                || matrices(&self.floats.program.nodes[*id]).iter().all(is_stored))
    }

    pub fn has_ranges(&self) -> bool {
        let Wishes { sample, input_ranges, has_ranges, .. } = self.wishes;
        has_ranges || !sample.is_empty() || !input_ranges.is_empty()
    }

    /// What rules out integers throughout for the `settled` program, and can be seen at little cost.
    pub fn first_obstacle(&self, settled: &Program) -> Result<Option<Error>> {
        if let Some((_, name)) = self.layers.iter().find(|layer| self.adapts[layer.0]) {
            return Ok(Some(error!("{name} learns")));
        }
        if let Some((_, name)) = self.layers.iter().find(|layer| !self.is_free(layer)) {
            let cause = if self.wishes.as_stored {
                "has weights of more than 8 bits"
            } else {
                "is kept in f32"
            };
            return Ok(Some(error!("{name} {cause}")));
        }
        let plain = self
            .has_structure()
            .then(|| prepare(settled, false, &mut Log::default()))
            .transpose()?;
        let program = plain.as_ref().unwrap_or(&self.floats.program);
        let mut nodes = wanted(program, true).into_iter().map(|id| &program.nodes[id]);
        let formless = nodes.find_map(|node| Some(has_form(node).err()?.at(&node.origin)));
        Ok(formless.or((!self.has_ranges()).then(|| error!("{NO_RANGE}"))))
    }
}
