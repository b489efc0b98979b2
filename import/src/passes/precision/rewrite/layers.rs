//! Layers with 8-bit weights: between floats, or in integers.

use std::collections::hash_map::Entry;

use elman::conv::Shape;
use elman::int8::InputBits;

use super::operands::{Needs, grids};
use super::{Rewrite, Value};
use crate::error::Result;
use crate::ops::{Cell, Clipped, Conv, Conv8, Dense, Op, Scaled, Scan};
use crate::passes::precision::grid::{Grid, REACH};
use crate::passes::precision::interval::Interval;
use crate::passes::precision::moments::Moments;
use crate::passes::precision::products::{expand, matrices};
use crate::passes::precision::rounding::{self, Loss, Rounded, finest_step, round};
use crate::program::{Lane, Vector};

/// With fewer weights than this for an output, reading 8 bits of each input saves nothing.
const LEAST_COARSE: usize = 16;

impl Rewrite<'_> {
    /// Layer `id` on the floats `args`.
    pub(super) fn between_floats(&mut self, id: usize, args: &[Vector]) -> Result<Vector> {
        let (node, calibration) = (&self.plan.old.nodes[id], self.plan.calibration);
        let (products, loss) = match self.products.entry(calibration.first_twin(id)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(free) => {
                let matrices = matrices(node).into_iter().zip(calibration.moments(id));
                let each = matrices.map(|(dense, moments)| scaled(&dense, moments));
                let (products, losses): (_, Vec<Loss>) = each.collect::<Result<_>>()?;
                free.insert((products, losses.into_iter().fold(Loss::default(), Loss::and)))
            }
        };
        let bytes = products.iter().filter_map(Op::layer).map(|layer| layer.bytes()).sum();
        self.layers.insert(id, (bytes, *loss));
        expand(&mut self.builder, &node.op, args, products)
    }

    /// Node `id`, which is `conv` or a dense layer like it.
    pub(super) fn convolution(&mut self, id: usize, conv: &Conv) -> Result<Vec<Value>> {
        let (node, ranges) = (&self.plan.old.nodes[id], self.plan.ranges);
        let (matrices, lanes) = (matrices(node), node.args.concat());
        // A row's weights are multiplied by the steps of their inputs. If those differed, a file's own
        // integers would have to be rounded again.
        let even = conv.inputs > 1 && self.plan.wishes.has_ranges;
        let needs = Needs { centred: conv.is_padded(&node.args), even, rising: false };
        let inputs = self.channels(&lanes, conv.groups * conv.inputs, needs)?;
        let args = node.args.iter().map(|arg| self.conform(arg, &inputs)).collect::<Result<_>>()?;

        let mut all = Rounded::default();
        let groups =
            matrices.iter().zip(self.plan.calibration.moments(id)).zip(inputs.chunks(conv.inputs));
        for ((dense, moments), inputs) in groups {
            all.append(round(
                dense,
                moments,
                &inputs.repeat(dense.inputs / conv.inputs),
                |_, row| finest_step(row),
            ));
        }
        let results = grids(&ranges.result(id)?);
        let limits = ranges.limits(id).clamped(conv.limits());
        let Conv { groups, outputs, window, .. } = *conv;
        let layer = Conv8::new(
            Shape { inputs: conv.inputs, outputs, kernel: window.kernel(), groups },
            window,
            &all.integers,
            narrowed(all.steps.iter().zip(&results).map(|(step, to)| step / to.step).collect()),
            all.biases
                .iter()
                .zip(&results)
                .map(|(&bias, to)| to.position(bias).round() as i32)
                .collect(),
            // With any limit, the channels have one grid.
            [limits.0, limits.1].map(|limit| results[0].quantize(limit)),
            self.input_bits(conv, &lanes, &inputs),
        )?;
        self.layers.insert(id, (crate::ops::Layer::bytes(&layer), all.loss));
        let mut values = self.apply(Op::Conv8(layer), args, &results)?;
        values.iter_mut().for_each(|value| value.limits = value.limits.clamped(limits));
        self.watch(&values, &self.plan.old.result(id));
        Ok(values)
    }

    /// A layer reads 8 bits of its inputs where they are still as fine as its file had them.
    fn input_bits(&self, conv: &Conv, lanes: &[Lane], grids: &[Grid]) -> InputBits {
        let width = Interval::hull(lanes.iter().map(|&lane| self.plan.ranges.safe(lane))).width();
        let is_fine = |grid: &Grid| grid.span().width() <= 1.01 * width;
        match self.plan.wishes.has_bytes
            && conv.columns() >= LEAST_COARSE
            && grids.iter().all(is_fine)
        {
            true => InputBits::Eight,
            false => InputBits::Sixteen,
        }
    }

    /// Node `id`, which has `cell`.
    pub(super) fn cell(&mut self, id: usize, cell: &Cell) -> Result<Vec<Value>> {
        let node = &self.plan.old.nodes[id];
        let inputs = self.channels(&node.args[0], cell.inputs, Needs::NOTHING)?;
        let x = self.conform(&node.args[0], &inputs)?;
        let hidden = Grid::from(self.plan.ranges.result(id)?[0]);
        let (cell, loss) = self.rounded_cell(id, cell, &inputs, hidden);
        self.layers.insert(id, (4 * cell.words()?, loss));

        let op = match &node.op {
            Op::Scan(scan) => Op::Scan(Scan { cell, ..scan.clone() }),
            Op::Clipped(clipped) => Op::Clipped(Clipped { cell, ..clipped.clone() }),
            _ => Op::Cell(cell),
        };
        let values = if let Op::Scan(_) = op {
            self.apply(op, vec![x, node.args[1].clone()], &[hidden])?
        } else {
            let state = self.held(&node.args[1]);
            let formats = self.builder.program.formats(&state);
            let lanes = self.push(op, vec![x, state], node.shape, formats);
            lanes.into_iter().map(|lane| Value::integer(lane, hidden)).collect()
        };
        if node.op.cell().is_some_and(Cell::is_relu) {
            self.watch(&values, &self.plan.old.result(id));
        }
        Ok(values)
    }

    /// `cell` for inputs and a state that all count as -1 to 1, with its weights rounded already.
    ///
    /// The library quantises a cell itself, and rounds to the nearest. So each row is rounded here
    /// for the very step that the library will find in it, which leaves that nothing to change.
    fn rounded_cell(&self, id: usize, cell: &Cell, inputs: &[Grid], hidden: Grid) -> (Cell, Loss) {
        let (units, reach) = (cell.hidden, hidden.step * REACH);
        // What the library's sum counts to the unit, times the 65,536 by which it divides a scale.
        let gain = |row: usize| match row / units + 1 == cell.kind.gates() {
            _ if cell.is_relu() => 65536.0 / hidden.step,
            true => 65536.0 * 4096.0,
            false => 65536.0 * 2048.0,
        };
        let mut both = [Rounded::default(), Rounded::default()];
        let (matrices, state) = (matrices(&self.plan.old.nodes[id]), vec![hidden; units]);
        for (number, (dense, moments)) in
            matrices.iter().zip(self.plan.calibration.moments(id)).enumerate()
        {
            let all = &mut both[number.min(1)];
            let top = all.steps.len();
            let step = |row: usize, weights: &[f64]| {
                let least = step_within(weights, Scaled::most_total(weights.len()));
                (least * gain(top + row)).ceil() / gain(top + row)
            };
            all.append(round(dense, moments, if number == 0 { inputs } else { &state }, step));
        }
        let [w, r] = both.each_ref().map(|all| {
            let rows = all.integers.chunks(all.integers.len() / all.steps.len()).zip(&all.steps);
            let row = |(row, step): (&[i8], &f64)| {
                // The largest weight decides the step, so it stays as large as rounds to its integer.
                let peak = row.iter().map(|n| n.abs()).max().unwrap_or(0);
                let size = |n: i8| f64::from(n.abs()) + if n.abs() == peak { 0.45 } else { 0.0 };
                let weight =
                    |&n: &i8| f64::from(n.signum()) * size(n).min(126.99) * step / hidden.step;
                narrowed(row.iter().map(weight).collect())
            };
            rows.flat_map(row).collect()
        });
        let biases = both.iter().flat_map(|all| &all.biases).map(|bias| (bias / reach) as f32);
        (Cell { w, r, b: Some(biases.collect()), ..cell.clone() }, both[0].loss.and(both[1].loss))
    }
}

/// `dense` with 8-bit weights, between floats.
fn scaled(dense: &Dense, moments: &Moments) -> Result<(Op, Loss)> {
    let gains = rounding::gains(dense, moments);
    let grid = |&gain: &f32| Grid { centre: 0.0, step: f64::from(gain).recip() };
    let grids: Vec<Grid> = gains.iter().map(grid).collect();
    // No weight moves by more than two steps.
    let room = Scaled::most_total(dense.inputs).saturating_sub(2 * dense.inputs);
    let rounded = round(dense, moments, &grids, |_, row| step_within(row, room));
    let [steps, biases] = [rounded.steps, rounded.biases].map(narrowed);
    Ok((Op::Scaled(Scaled::new(gains.into(), &rounded.integers, &steps, &biases)?), rounded.loss))
}

/// The finest step for `row` at which its integers add up to at most `total`, in magnitude. A long row
/// of large weights needs a coarser one than 8 bits allow, or its sum could overflow.
fn step_within(row: &[f64], total: usize) -> f64 {
    let magnitudes = row.iter().map(|weight| weight.abs());
    let by_total = magnitudes.clone().sum::<f64>() / total as f64;
    magnitudes.fold(by_total, |step, weight| step.max(weight / 127.0))
}

fn narrowed(values: Vec<f64>) -> Vec<f32> {
    values.into_iter().map(|value| value as f32).collect()
}
