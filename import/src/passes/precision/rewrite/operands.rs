//! Brings values to the form that an operation needs: floats, or integers on certain grids.

use super::{Rewrite, Value};
use crate::error::Result;
use crate::ops::{Blend, BlendKind, Convert, Op};
use crate::passes::precision::grid::Grid;
use crate::passes::precision::interval::Interval;
use crate::program::{Bounds, Format, Lane, Vector, pick};

/// What an operation needs of the grids of its channels.
#[derive(Clone, Copy)]
pub struct Needs {
    /// The integer 0 stands for zero, as padding does.
    pub centred: bool,
    /// A greater integer stands for a greater value.
    pub rising: bool,
    /// All have one step.
    pub even: bool,
}

impl Needs {
    pub const NOTHING: Self = Self { centred: false, rising: false, even: false };
    pub const RISING: Self = Self { rising: true, ..Self::NOTHING };
}

impl Rewrite<'_> {
    /// A grid for each of `count` channels of the old `lanes`, whose channels come last. A channel
    /// keeps the grid that its values have, if they all have one and it will do.
    pub(super) fn channels(&self, lanes: &[Lane], count: usize, needs: Needs) -> Result<Vec<Grid>> {
        let own = |channel: usize| {
            let values = || lanes[channel..].iter().step_by(count).map(|&lane| self.value(lane));
            let grid = values().find_map(|value| value.grid)?;
            let suits = |value: Value| match (value.grid, value.lane.value()) {
                (Some(other), _) => grid.is_near(other),
                (_, Some(constant)) => {
                    !constant.is_finite() || grid.covers(Interval::point(constant))
                }
                _ => false,
            };
            let will_do =
                (!needs.centred || grid.is_centred()) && (!needs.rising || grid.bounds().is_some());
            (will_do && values().all(suits)).then_some(grid)
        };
        let mut grids: Vec<Option<Grid>> = (0..count).map(own).collect();
        let has_first_step = |grid: &Option<Grid>| {
            grid.zip(grids[0])
                .is_some_and(|(grid, first)| (grid.step / first.step - 1.0).abs() < 1e-7)
        };
        if needs.even && !grids.iter().all(has_first_step) {
            grids = vec![None];
        }
        if grids.contains(&None) {
            let fresh = self.plan.ranges.fit(lanes, grids.len(), needs.centred)?;
            grids
                .iter_mut()
                .zip(fresh)
                .for_each(|(grid, fresh)| _ = grid.get_or_insert(fresh.into()));
        }
        Ok(grids.into_iter().flatten().cycle().take(count).collect())
    }

    /// The old `lanes` as integers on `grids`, which repeat as needed. Floats are quantised, integers
    /// on other grids are rescaled, and the rest cost nothing.
    pub(super) fn conform(&mut self, lanes: &[Lane], grids: &[Grid]) -> Result<Vector> {
        let values: Vec<Value> = lanes.iter().map(|&lane| self.value(lane)).collect();
        let target = |at: usize| grids[at % grids.len()];
        let (mut result, mut floats, mut others) = (Vector::new(), Vec::new(), Vec::new());
        for (at, value) in values.iter().enumerate() {
            match (value.grid, value.lane.value()) {
                (Some(grid), _) if target(at).is_near(grid) => {}
                (Some(_), _) => others.push(at),
                (_, None) => floats.push(at),
                _ => {}
            }
            let constant = value.lane.value().map(|real| target(at).quantize(real.into()));
            result.push(constant.map_or(value.lane, |integer| f32::from(integer).into()));
        }
        for (positions, is_float) in [(floats, true), (others, false)] {
            if positions.is_empty() {
                continue;
            }
            let targets: Vec<Grid> = positions.iter().map(|&at| target(at)).collect();
            let values = pick(&values, positions.iter().copied());
            let new = if is_float {
                self.quantize(&values, &targets)
            } else {
                self.rescale(&values, &targets)
            }?;
            self.watch(&new, &pick(lanes, positions.iter().copied()));
            positions.into_iter().zip(new).for_each(|(at, value)| result[at] = value.lane);
        }
        Ok(result)
    }

    /// The old `lanes` as integers, each on its own grid, and those grids.
    pub(super) fn integers(&mut self, lanes: &[Lane], needs: Needs) -> Result<(Vector, Vec<Grid>)> {
        let grids = self.channels(lanes, lanes.len(), needs)?;
        Ok((self.conform(lanes, &grids)?, grids))
    }

    /// The old `lanes` as floats.
    pub(super) fn floats(&mut self, lanes: &[Lane]) -> Result<Vector> {
        let mut result: Vector = lanes.iter().map(|&lane| self.value(lane).lane).collect();
        let mut positions: Vec<usize> =
            (0..lanes.len()).filter(|&at| self.value(lanes[at]).grid.is_some()).collect();
        // In the order in which they lie, and each only once.
        positions.sort_by_key(|&at| (result[at], lanes[at]));
        let groups: Vec<&[usize]> = positions.chunk_by(|&a, &b| lanes[a] == lanes[b]).collect();
        if groups.is_empty() {
            return Ok(result);
        }
        let distinct = pick(lanes, groups.iter().map(|group| group[0]));
        let (integers, grids) = self.integers(&distinct, Needs::RISING)?;
        let convert = Op::Convert(Convert::new(&formats(&grids)?, true));
        let floats = self.push(convert, vec![integers], [1, grids.len()], Vec::new());
        for (group, float) in groups.into_iter().zip(floats) {
            group.iter().for_each(|&at| result[at] = float);
        }
        Ok(result)
    }

    fn quantize(&mut self, floats: &[Value], targets: &[Grid]) -> Result<Vec<Value>> {
        let convert = Op::Convert(Convert::new(&formats(targets)?, false));
        self.apply(convert, vec![floats.iter().map(|value| value.lane).collect()], targets)
    }

    pub(super) fn rescale(&mut self, values: &[Value], targets: &[Grid]) -> Result<Vec<Value>> {
        let factors = values.iter().zip(targets).filter_map(|(value, to)| {
            value.grid.map(|from| [from.step / to.step, 0.0, 0.0, to.position(from.centre)])
        });
        let blend = Op::Blend(Blend::new(BlendKind::Rescale, factors));
        self.apply(blend, vec![values.iter().map(|value| value.lane).collect()], targets)
    }
}

pub fn bounds(grids: &[Grid]) -> Result<Vec<Bounds>> {
    let bounds = grids.iter().map(|grid| grid.bounds()).collect::<Option<_>>();
    bounds.ok_or_else(|| error!("its values are too large or too small for a range"))
}

fn formats(grids: &[Grid]) -> Result<Vec<Format>> {
    Ok(bounds(grids)?.into_iter().map(Format::I16).collect())
}

pub fn grids(bounds: &[Bounds]) -> Vec<Grid> {
    bounds.iter().map(|&bounds| bounds.into()).collect()
}
