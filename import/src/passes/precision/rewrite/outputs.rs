//! The outputs, as floats or as integers.
//!
//! An output's integers share one range, so that the largest is the class. If it holds a pressure of
//! 100,000 and a humidity of 0.5, the humidity is less than one step of that range. The floats that
//! `output` gives are then made from the values as they were before, each in a range of its own.

use super::Rewrite;
use super::operands::{Needs, bounds};
use crate::error::Result;
use crate::passes::precision::forms::tail;
use crate::passes::precision::{Fine, Interface};
use crate::passes::views::Request;
use crate::passes::{Log, lay_out};
use crate::program::{Bounds, Format, Home, Lane, Vector};

impl Rewrite<'_> {
    pub(super) fn outputs(&mut self) -> Result<Option<Interface>> {
        let old = self.plan.old;
        if !self.plan.is_whole {
            for (number, port) in old.outputs.iter().enumerate() {
                self.builder.program.outputs[number].lanes = self.floats(&port.lanes)?;
            }
            return Ok(None);
        }
        let (mut tails, mut stores, mut ranges, mut is_needed) =
            (Vec::new(), Vec::new(), Vec::new(), false);
        for (number, port) in old.outputs.iter().enumerate() {
            let (softmax, lanes) = tail(old, port);
            let (own, grids) = self.integers(lanes, Needs::RISING)?;
            let shared = self.channels(lanes, 1, Needs::RISING)?[0];
            let is_finer =
                softmax.is_none() && grids.iter().any(|grid| 16.0 * grid.step < shared.step);
            let shared_bounds = bounds(&[shared])?[0];
            let integers = self.in_one_range(lanes, shared_bounds, (&own, &grids))?;
            self.builder.program.outputs[number].lanes.clone_from(&integers);
            ranges.push(if is_finer { bounds(&grids)? } else { vec![shared_bounds; lanes.len()] });
            stores.push((Home::Output(number), if is_finer { own } else { integers }));
            tails.push(softmax);
            is_needed |= is_finer;
        }
        let request = is_needed.then(|| Request { stores, ..Request::default() });
        let output =
            request.map(|it| lay_out(&self.builder.program, it, "output", &mut Log::default()));
        let fine = output.transpose()?.map(|output| Fine { output, ranges: ranges.concat() });
        Ok(Some(Interface { tails, fine }))
    }

    /// The `integers` of the old `lanes`, which are on `grids`, as lanes whose own format is `shared`.
    fn in_one_range(
        &mut self,
        lanes: &[Lane],
        shared: Bounds,
        (integers, grids): (&[Lane], &[super::Grid]),
    ) -> Result<Vector> {
        let formats = self.builder.program.formats(integers);
        let target = super::Grid::from(shared);
        let is_shared =
            |format: &Format| matches!(*format, Format::I16(own) if target.is_near(own.into()));
        let is_alike = formats.iter().all(|format| *format == formats[0]);
        if is_alike && is_shared(&formats[0]) && grids.iter().all(|&grid| target.is_near(grid)) {
            return Ok(integers.to_vec());
        }
        ensure!(
            integers.iter().any(|lane| lane.node().is_some()),
            "an output does not depend on the input"
        );
        let values: Vec<_> = integers
            .iter()
            .zip(grids)
            .map(|(&lane, &grid)| super::Value::integer(lane, grid))
            .collect();
        let values = self.rescale(&values, &vec![target; values.len()])?;
        self.watch(&values, lanes);
        Ok(values.into_iter().map(|value| value.lane).collect())
    }
}
