//! The operations without weights, in integers.

use std::sync::Arc;

use super::operands::{Needs, grids};
use super::{Rewrite, Value};
use crate::error::Result;
use crate::ops::{Binary, Blend, BlendKind, Map, Op, Pool, Pooling, Reduce, Slide, Table, Window};
use crate::passes::precision::grid::{Grid, REACH};
use crate::passes::precision::interval::Interval;
use crate::passes::precision::proof::{SIGMOID, TANH, affine, clamp};
use crate::passes::precision::{Wishes, steady};
use crate::program::{Bounds, Lane, Vector, constants};

impl Rewrite<'_> {
    pub(super) fn elementwise(&mut self, id: usize) -> Result<Vec<Value>> {
        let node = &self.plan.old.nodes[id];
        let args = &node.args;
        match node.op {
            _ if let Some((x, maps)) = affine(node) => Ok(self.scaled(x, &maps)),
            _ if let Some(limits) = clamp(node) => self.clamped(&args[0], &limits),
            Op::Map(map) => self.function(id, map),
            Op::Zip(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::PRelu) => {
                self.blend(id)
            }
            Op::Reduce(reduce) => self.reduced(&args[0], reduce),
            Op::Pool(pool) => {
                let centred = pool.pooling == Pooling::AverageWithPadding;
                self.picked(
                    node.op.clone(),
                    args,
                    pool.channels,
                    Needs { centred, ..Needs::RISING },
                )
            }
            // A choice, or the less or the greater of two signals.
            _ => self.picked(node.op.clone(), args, node.width(), Needs::RISING),
        }
    }

    /// An operation whose results lie among its operands, and so have their grids.
    fn picked(
        &mut self,
        op: Op,
        args: &[Vector],
        channels: usize,
        needs: Needs,
    ) -> Result<Vec<Value>> {
        let grids = self.channels(&args.concat(), channels, needs)?;
        let args = args.iter().map(|arg| self.conform(arg, &grids)).collect::<Result<_>>()?;
        self.apply(op, args, &grids)
    }

    fn scaled(&self, x: &[Lane], maps: &[[f64; 2]]) -> Vec<Value> {
        let each = |(&lane, &map): (&Lane, &[f64; 2])| match self.value(lane) {
            Value { lane, grid: Some(grid), limits } => {
                Value { lane, grid: Some(grid.mapped(map)), limits: limits.mapped(map) }
            }
            Value { lane, .. } => {
                let constant = lane.value().expect("an integer node reads no floats");
                Value::float(((f64::from(constant) * map[0] + map[1]) as f32).into())
            }
        };
        x.iter().zip(maps).map(each).collect()
    }

    /// `x` within `limits`, each of which has one end. Most clamps are needless by now: the layer
    /// before has them as its own limits, or the range ends there.
    fn clamped(&mut self, x: &[Lane], limits: &[Interval]) -> Result<Vec<Value>> {
        let mut values: Vec<Value> = x.iter().map(|&lane| self.value(lane)).collect();
        // A range of 8 bits ends one of its own steps past its greatest value.
        let (mut open, slack) = (Vec::new(), if self.plan.wishes.has_bytes { 257.0 } else { 1.0 });
        let Wishes { is_fixed, has_ranges, .. } = *self.plan.wishes;
        let arithmetic =
            steady::arithmetic_before(self.plan.old, x).filter(|_| is_fixed && has_ranges);
        let is_scaled = arithmetic.is_some_and(|node| affine(node).is_some());
        for (at, (value, &limits)) in values.iter_mut().zip(limits).enumerate() {
            let known = match value.lane.value() {
                Some(constant) => Interval::point(constant),
                None if is_scaled => Interval::ALL,
                None if arithmetic.is_some() => value.limits,
                None => self.plan.ranges.proven.of(x[at]).clamped(value.limits),
            };
            let Interval(least, most) = known.clamped(limits);
            match value.grid {
                Some(grid) if limits.widened(slack * grid.step.abs()).holds(known) => {}
                Some(_) if least < most => open.push(at),
                _ => *value = Value::float((least as f32).into()),
            }
        }
        if open.is_empty() {
            return Ok(values);
        }
        // All that are integers go together, so that they can stay where they lie.
        open = (0..values.len()).filter(|&at| values[at].grid.is_some()).collect();
        let lanes: Vector = open.iter().map(|&at| x[at]).collect();
        let (integers, grids) = self.integers(&lanes, Needs::RISING)?;
        let is_lower = limits.iter().any(|limits| limits.0.is_finite());
        let end = |(&at, grid): (&usize, &Grid)| {
            f32::from(grid.quantize(if is_lower { limits[at].0 } else { limits[at].1 })).into()
        };
        let args = vec![integers, open.iter().zip(&grids).map(end).collect()];
        let op = Op::Zip(if is_lower { Binary::Max } else { Binary::Min });
        for (at, value) in open.into_iter().zip(self.apply(op, args, &grids)?) {
            values[at] = Value { limits: values[at].limits.clamped(limits[at]), ..value };
        }
        Ok(values)
    }

    /// `tanh` and the sigmoid are the library's. Any other function becomes a table.
    fn function(&mut self, id: usize, map: Map) -> Result<Vec<Value>> {
        let x = &self.plan.old.nodes[id].args[0];
        let results = grids(&self.plan.ranges.result(id)?);
        if let Map::TANH | Map::SIGMOID = map {
            let Interval(least, most) = if map == Map::TANH { TANH } else { SIGMOID };
            let x = self.conform(x, &[Bounds(least as f32, most as f32).into()])?;
            return self.apply(Op::Map(map), vec![x], &results);
        }
        // With the grid centred, a kink at zero is at the end of a segment.
        let grid = self.channels(x, 1, Needs { centred: true, ..Needs::RISING })?[0];
        let points = (0..=256).map(|entry| (grid.step * (f64::from(entry) * 256.0 - REACH)) as f32);
        let reals = Op::Map(map).compute(&[points.collect()], 257)?;
        let entries = Arc::new(std::array::from_fn(|at| results[0].quantize(reals[at].into())));
        let x = self.conform(x, &[grid])?;
        let values = self.apply(Op::Table(Table { function: map, entries }), vec![x], &results)?;
        self.watch(&values, &self.plan.old.result(id));
        Ok(values)
    }

    /// A sum, a difference, a product or a quotient of two signals, or a PReLU.
    fn blend(&mut self, id: usize) -> Result<Vec<Value>> {
        let node = &self.plan.old.nodes[id];
        let slopes = constants(&node.args[1]).filter(|_| node.op == Op::Zip(Binary::PRelu));
        let centred = matches!(node.op, Op::Zip(Binary::Div | Binary::PRelu));
        let (mut args, mut sides) = (Vec::new(), Vec::new());
        for arg in &node.args[..if slopes.is_some() { 1 } else { 2 }] {
            let (lanes, grids) = self.integers(arg, Needs { centred, ..Needs::NOTHING })?;
            args.push(lanes);
            sides.push(grids);
        }
        let results = grids(&self.plan.ranges.result(id)?);
        let kind = match node.op {
            Op::Zip(Binary::PRelu) => BlendKind::Leak,
            Op::Zip(Binary::Mul) => BlendKind::Multiply,
            Op::Zip(Binary::Div) => BlendKind::Divide,
            _ => BlendKind::Add,
        };
        let sign = if node.op == Op::Zip(Binary::Sub) { -1.0 } else { 1.0 };
        let factors = (0..node.width()).map(|at| {
            let (a, b, to) =
                (sides[0][at], sides[sides.len() - 1][at], results[at % results.len()]);
            let ([of_a, of_b, of_both], at_centres) = match (&slopes, kind) {
                (Some(slopes), _) => ([a.step, (f64::from(slopes[at]) - 1.0) * a.step, 0.0], 0.0),
                (_, BlendKind::Divide) => ([a.step / (b.step * REACH), 0.0, 0.0], 0.0),
                (_, BlendKind::Add) => ([a.step, sign * b.step, 0.0], a.centre + sign * b.centre),
                _ => ([a.step * b.centre, b.step * a.centre, a.step * b.step], a.centre * b.centre),
            };
            [of_a / to.step, of_b / to.step, of_both / to.step, to.position(at_centres)]
        });
        let values = self.apply(Op::Blend(Blend::new(kind, factors)), args, &results)?;
        self.watch(&values, &self.plan.old.result(id));
        Ok(values)
    }

    /// Each row is a channel of a pool. A sum is a mean on a grid that is wider by the row's length, and
    /// a minimum is a maximum on a grid that falls.
    fn reduced(&mut self, x: &[Lane], Reduce { binary, len }: Reduce) -> Result<Vec<Value>> {
        let channels = x.len() / len;
        let x: Vector = (0..x.len()).map(|at| x[at % channels * len + at / channels]).collect();
        let mut grids = self.channels(&x, channels, Needs::RISING)?;
        if binary == Binary::Min {
            grids.iter_mut().for_each(|grid| grid.step = -grid.step);
        }
        let x = self.conform(&x, &grids)?;
        let pooling = if binary == Binary::Add { Pooling::Average } else { Pooling::Max };
        if binary == Binary::Add {
            grids.iter_mut().for_each(|grid| *grid = grid.mapped([len as f64, 0.0]));
        }
        let window = Window::Row(1, Slide { taps: len, ..Slide::each(len) });
        self.apply(Op::Pool(Pool { pooling, channels, window }), vec![x], &grids)
    }
}
