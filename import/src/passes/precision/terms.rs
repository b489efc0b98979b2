//! The ranges of the terms of a sum over time, in a [chain](super::forms::is_chain) of cells.
//!
//! `State::read` gives such a sum in steps of its terms' range, and devices may have stored that. So
//! these ranges follow a rule of their own, on all the rows, which must never change.

use std::collections::HashMap;

use super::interval::{Interval, Intervals};
use super::recordings::Sample;
use crate::error::Result;
use crate::ops::{Map, Op};
use crate::program::{Bounds, Lane, Program, len};

#[derive(Default)]
pub struct Terms {
    /// For each slot that sums, the range of each term.
    pub slots: HashMap<usize, Vec<Bounds>>,
    /// The layers that give such terms, so that those need not be rescaled.
    pub layers: HashMap<usize, Bounds>,
}

impl Terms {
    /// `seen` has what each value was on all the rows of `sample`.
    pub fn new(program: &Program, sample: &Sample, seen: &Intervals) -> Result<Self> {
        let symmetric = |lanes: &[Lane]| {
            Bounds::around(
                0.0,
                Interval::hull(lanes.iter().map(|&lane| seen.of(lane))).reach() as f32,
            )
        };
        let mut terms = Self::default();
        for slot in (0..program.slots.len()).filter(|&slot| program.sums(slot)) {
            let (_, values) = program.pools(slot).expect("it sums");
            let mut own = |&lane: &Lane| {
                let (mut id, at) = (lane.node()?, lane.index());
                if program.nodes[id].op == Op::Map(Map::RELU) {
                    id = program.nodes[id].args[0][at]
                        .node()
                        .filter(|&id| matches!(program.nodes[id].op, Op::Dense(_)))?;
                }
                match program.nodes[id].op {
                    Op::Input(port) => {
                        let column = sample
                            .rows()
                            .map(|row| f64::from(row[len(&program.inputs[..port]) + at]));
                        Some(Bounds::of_input(
                            column.sum::<f64>() / sample.len() as f64,
                            seen[lane],
                        ))
                    }
                    Op::Map(Map::TANH | Map::SIGMOID) => Some(Ok(Bounds::UNIT)),
                    Op::Cell(ref cell) if !cell.is_relu() => Some(Ok(Bounds::UNIT)),
                    Op::Cell(_) | Op::Dense(_) => Some(
                        symmetric(&program.result(id))
                            .inspect(|&it| _ = terms.layers.insert(id, it)),
                    ),
                    _ => None,
                }
            };
            let own: Option<Result<Vec<Bounds>>> =
                program.has_mean(slot).then(|| values.iter().map(&mut own).collect()).flatten();
            let bounds = own.unwrap_or_else(|| Ok(vec![symmetric(values)?; values.len()]))?;
            terms.slots.insert(slot, bounds);
        }
        Ok(terms)
    }
}

impl Program {
    /// Whether the sum in `slot` is only there to be divided by a count.
    pub(super) fn has_mean(&self, slot: usize) -> bool {
        let is_sum = |lanes: &Vec<Lane>| lanes.iter().any(|&lane| self.slot_of(lane) == Some(slot));
        let mut readers =
            self.nodes.iter().enumerate().filter(|(_, node)| node.args.iter().any(is_sum));
        readers.all(|(id, node)| matches!(node.op, Op::Mean(_)) || self.pooled_by(id) == Some(slot))
            && !self.outputs.iter().any(|port| is_sum(&port.lanes))
    }
}
