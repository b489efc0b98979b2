//! Slots of integers.
//!
//! A slot is read before its next value is computed, so its ranges are chosen first. Each is the
//! range that the value will have anyway, where that can be foreseen, so that storing it is a copy.

use std::collections::hash_map::{Entry, HashMap};

use super::operands::grids;
use super::{Rewrite, Value};
use crate::error::Result;
use crate::ops::{Mean, Op};
use crate::passes::precision::forms::Form;
use crate::passes::precision::grid::Grid;
use crate::passes::precision::interval::Interval;
use crate::passes::precision::proof::{affine, clamp};
use crate::program::{Bounds, Format, Lane, Node, Vector, source};

impl Rewrite<'_> {
    /// Node `id`, which reads `slot`.
    pub(super) fn read(&mut self, id: usize, slot: usize) -> Result<Vec<Value>> {
        let (old, node) = (self.plan.old, &self.plan.old.nodes[id]);
        let bounds = self.slot_bounds(slot)?;
        let hidden = old.cell_of(slot).map_or(usize::MAX, |(_, cell)| cell.hidden);
        let is_sum = old.sums(slot);
        let format = |at: usize| match bounds[at % bounds.len()] {
            _ if is_sum => Format::I64,
            _ if at >= hidden => Format::I32,
            bounds => Format::I16(bounds),
        };
        let lanes = self.push(
            node.op.clone(),
            Vec::new(),
            node.shape,
            (0..node.width()).map(format).collect(),
        );
        let grids = grids(&bounds).into_iter().cycle();
        let values =
            lanes.into_iter().zip(grids).map(|(lane, grid)| Value::integer(lane, grid)).collect();
        if is_sum { self.totals(slot, values) } else { Ok(values) }
    }

    /// The lanes of the slot that the old `lanes` are read from, whatever their format.
    pub(super) fn held(&self, lanes: &[Lane]) -> Vector {
        lanes.iter().map(|&lane| self.stored(lane)).collect()
    }

    fn stored(&self, lane: Lane) -> Lane {
        let slot = self.plan.old.slot_of(lane).expect("it is state");
        Lane::new(self.builder.program.reader(slot).expect("every slot is read"), lane.index())
    }

    /// Gives `slot` its next value, unless it has it.
    pub(super) fn write(&mut self, slot: usize) -> Result<()> {
        if std::mem::replace(&mut self.is_written[slot], true) {
            return Ok(());
        }
        let (old, next) = (self.plan.old, &self.plan.old.slots[slot].next);
        let is_integer = old.reader(slot).is_some_and(|id| self.plan.forms[id] == Form::Integer);
        self.builder.program.slots[slot].next = match is_integer {
            false => self.floats(next)?,
            true if old.cell_of(slot).is_some() || old.pools(slot).is_some() => {
                next.iter().map(|&lane| self.value(lane).lane).collect()
            }
            true => {
                let grids = grids(&self.slot_bounds(slot)?);
                self.conform(next, &grids)?
            }
        };
        Ok(())
    }

    /// Node `id`, which updates a sum, a count, or a least or a greatest value in `slot`.
    pub(super) fn pool_over_time(&mut self, id: usize, slot: usize) -> Result<Vec<Value>> {
        let (old, node) = (self.plan.old, &self.plan.old.nodes[id]);
        let grids = grids(&self.slot_bounds(slot)?);
        let value = match old.pools(slot).expect("it pools").1 {
            [Lane::ONE] => vec![Lane::ONE],
            value => self.conform(value, &grids)?,
        };
        let so_far = self.held(&old.result(old.reader(slot).expect("every slot is read")));
        let formats = self.builder.program.formats(&so_far);
        let lanes = self.push(node.op.clone(), vec![so_far, value], node.shape, formats);
        Ok(lanes.into_iter().zip(grids).map(|(lane, grid)| Value::integer(lane, grid)).collect())
    }

    pub(super) fn mean(&mut self, id: usize) -> Result<Vec<Value>> {
        let (old, args) = (self.plan.old, &self.plan.old.nodes[id].args);
        let grid = |&lane: &Lane| Some(self.slots[&old.slot_of(lane)?][lane.index()].into());
        let grids: Vec<Grid> = args[0].iter().filter_map(grid).collect();
        let empty = grids.iter().map(|grid| f32::from(grid.quantize(0.0)).into()).collect();
        self.apply(Op::Mean(Mean), vec![self.held(&args[0]), self.held(&args[1]), empty], &grids)
    }

    /// `sums` as 16 bits, if anything but a mean reads them: their mean over a whole window, on a grid
    /// that is wider by that window's length.
    fn totals(&mut self, slot: usize, sums: Vec<Value>) -> Result<Vec<Value>> {
        let Some(steps) = self.plan.wishes.window.filter(|_| !self.plan.old.has_mean(slot)) else {
            return Ok(sums);
        };
        let grids: Vec<Grid> =
            sums.iter().filter_map(|sum| Some(sum.grid?.mapped([steps as f64, 0.0]))).collect();
        let lanes = sums.iter().map(|sum| sum.lane).collect();
        let args = vec![lanes, vec![(steps as f32).into()], vec![Lane::ZERO; sums.len()]];
        let totals = self.apply(Op::Mean(Mean), args, &grids)?;
        // Past the window's length it saturates, whatever is proven of a window.
        self.watches
            .extend(totals[0].lane.node().map(|node| super::Watch { node, ends: [true; 2] }));
        Ok(totals)
    }

    /// The range of each value that a step writes to `slot`, or adds to it.
    fn slot_bounds(&mut self, slot: usize) -> Result<Vec<Bounds>> {
        if let Some(known) = self.slots.get(&slot) {
            return Ok(known.clone());
        }
        let bounds = self.choose_bounds(slot)?;
        self.slots.insert(slot, bounds.clone());
        Ok(bounds)
    }

    fn choose_bounds(&mut self, slot: usize) -> Result<Vec<Bounds>> {
        let (old, ranges) = (self.plan.old, self.plan.ranges);
        let (state, width) =
            (old.reader(slot).expect("every slot is read"), old.slots[slot].next.len());
        if let Some((cell, _)) = old.cell_of(slot) {
            return ranges.result(cell);
        }
        if let Some(bounds) = ranges.terms.slots.get(&slot) {
            return Ok(bounds.clone());
        }
        let next = old.pools(slot).map_or(&old.slots[slot].next[..], |pool| pool.1);
        // The lanes whose values the ranges must hold, a frame after another.
        let views = (0..old.nodes.len()).filter(|&id| old.nodes[id].op.slot() == Some(slot));
        let (held, centred) = match old.sums(slot) {
            true => (next.to_vec(), !old.has_mean(slot) || self.has_empty_mean(state)),
            false => (views.flat_map(|id| old.result(id)).collect(), self.is_padded(slot)),
        };
        let (mut results, mut foreseen) = (HashMap::new(), Vec::new());
        for (at, &lane) in next.iter().enumerate() {
            let span =
                Interval::hull(held[at..].iter().step_by(width).map(|&lane| ranges.span(lane)));
            let grid = self.foresee(lane, &mut results)?;
            let grid = grid.filter(|grid| grid.covers(span) && (!centred || grid.is_centred()));
            foreseen.push(grid.and_then(Grid::bounds));
        }
        // A window needs one range for each channel. It is cheaper to rescale a frame once than at each tap.
        let channels =
            self.windows(slot).map(|(_, channels)| channels).find(|&it| width.is_multiple_of(it));
        let channels = channels.unwrap_or(width);
        if foreseen.chunks(channels).any(|position| *position != foreseen[..channels]) {
            foreseen.fill(None);
        }
        let fresh = if foreseen.contains(&None) {
            ranges.fit(&held, channels, centred)?
        } else {
            Vec::new()
        };
        let each =
            |(at, bounds): (usize, Option<Bounds>)| bounds.unwrap_or_else(|| fresh[at % channels]);
        Ok(foreseen.into_iter().enumerate().map(each).collect())
    }

    /// The convolutions and pools that read whole frames of `slot`, and their channels.
    fn windows(&self, slot: usize) -> impl Iterator<Item = (&Node, usize)> {
        let old = self.plan.old;
        let is_frame = move |lanes: &Vector| {
            let is_own = source(lanes).is_some_and(|id| old.nodes[id].op.slot() == Some(slot));
            is_own && lanes.len().is_multiple_of(old.slots[slot].next.len())
        };
        old.nodes.iter().filter(move |node| node.args.iter().any(is_frame)).filter_map(|node| {
            match &node.op {
                Op::Conv(conv) => Some((node, conv.groups * conv.inputs)),
                Op::Pool(pool) => Some((node, pool.channels)),
                _ => None,
            }
        })
    }

    /// Whether a convolution pads the frames of `slot`.
    fn is_padded(&self, slot: usize) -> bool {
        self.windows(slot)
            .any(|(node, _)| matches!(&node.op, Op::Conv(conv) if conv.is_padded(&node.args)))
    }

    /// Whether the mean of the sums that node `state` reads can be an output before they have a term.
    /// It is then zero, which its range must hold.
    fn has_empty_mean(&self, state: usize) -> bool {
        let old = self.plan.old;
        let slot = old.nodes[state].op.slot().expect("it is state");
        old.slots[slot].clock.start > old.ready.map_or(0, |clock| clock.start)
    }

    /// The grid that the old `lane` will most likely be on. `results` keeps the ranges of nodes.
    fn foresee(
        &self,
        mut lane: Lane,
        results: &mut HashMap<usize, Foreseen>,
    ) -> Result<Option<Grid>> {
        let (old, ranges, mut map) = (self.plan.old, self.plan.ranges, [1.0, 0.0]);
        // A cache passes a value along its whole length, and slots may pass one round for ever.
        for _ in 0..old.nodes.len() + old.state_len().min(4096) {
            let Some(id) = lane.node().filter(|&id| self.plan.forms[id] == Form::Integer) else {
                break;
            };
            let (node, at) = (&old.nodes[id], lane.index());
            if let Some(value) = self.values.get(id).and_then(|values| values.get(at)) {
                return Ok(value.grid.map(|grid| grid.mapped(map)));
            }
            if let Some(slot) = node.op.slot().filter(|&slot| old.cell_of(slot).is_none()) {
                let next = old.pools(slot).map_or(&old.slots[slot].next[..], |pool| pool.1);
                lane = next[at % next.len()];
                continue;
            }
            let foreseen = match results.entry(id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(free) => free.insert(match node.op {
                    _ if let Some((x, maps)) = affine(node) => Foreseen::Scaled(x.to_vec(), maps),
                    _ if clamp(node).is_some() => Foreseen::Like(node.args[0].clone()),
                    Op::Choose(_) => {
                        Foreseen::Like(node.args.iter().min().cloned().unwrap_or_default())
                    }
                    Op::Pool(pool) => Foreseen::Like(node.args.concat()[..pool.channels].to_vec()),
                    Op::State(slot) => {
                        Foreseen::Own(ranges.result(old.cell_of(slot).map_or(id, |it| it.0))?)
                    }
                    _ => Foreseen::Own(ranges.result(id)?),
                }),
            };
            match foreseen {
                Foreseen::Own(bounds) => {
                    return Ok(Some(Grid::from(bounds[at % bounds.len()]).mapped(map)));
                }
                Foreseen::Like(lanes) => lane = lanes[at % lanes.len()],
                Foreseen::Scaled(lanes, maps) => {
                    let [gain, offset] = maps[at];
                    (lane, map) = (lanes[at], [map[0] * gain, map[0] * offset + map[1]]);
                }
            }
        }
        Ok(None)
    }
}

/// Where the results of a node get their grids from. Each list repeats as needed.
enum Foreseen {
    Own(Vec<Bounds>),
    Like(Vector),
    Scaled(Vector, Vec<[f64; 2]>),
}
