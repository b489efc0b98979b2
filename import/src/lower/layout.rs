//! Operators that move values without computing any.

use super::history::Padded;
use super::window::stack;
use super::{Call, Lowering, Need};
use crate::error::Result;
use crate::program::{Clock, Lane};
use crate::tensor::{
    Data, Int, Tensor, Time, USES_LENGTH, When, broadcast_shape, index, shape_from, step_shape,
    volume,
};

pub const SCRAMBLES: &str =
    "it gives a transposed sequence its old shape, which mixes up time and features";

fn size(shape: &[usize]) -> u64 {
    shape.iter().fold(1, |product, &length| product.saturating_mul(length as u64))
}

pub fn dropout(call: &Call) -> Result<Vec<Tensor>> {
    let training = call.int(2)?.is_some_and(|mode| mode != 0);
    ensure!(!training, "it is in training mode. Export the model in eval mode");
    let x = call.input(0)?;
    let mask = Tensor::new(x.shape.clone(), x.when, vec![Lane::ONE; x.len()]);
    Ok(vec![x.clone(), mask])
}

/// Checks a list of axes of a tensor of this rank.
pub fn distinct(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    ensure!(axes.len() <= crate::limits::RANK, "it lists too many axes");
    let axes = axes.iter().map(|&axis| index(axis, rank)).collect::<Result<Vec<_>>>()?;
    ensure!((0..axes.len()).all(|i| !axes[..i].contains(&axes[i])), "it lists an axis twice");
    Ok(axes)
}

pub fn without(shape: &[usize], axes: &[usize]) -> Vec<usize> {
    (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect()
}

/// `shape` with `len` entries on `axis`.
pub fn resized(shape: &[usize], axis: usize, len: usize) -> Vec<usize> {
    [&shape[..axis], &[len], &shape[axis + 1..]].concat()
}

impl<'a> Lowering<'a> {
    pub(super) fn transpose(&mut self, call: &Call<'a>) -> Result<Tensor> {
        let x = call.input(0)?;
        let order = match call.node.ints("perm")? {
            Some(order) => distinct(order, x.rank())?,
            None => (0..x.rank()).rev().collect(),
        };
        ensure!(order.len() == x.rank(), "its `perm` does not list every axis");
        let y = x.transpose(&order)?;
        let outer = |x: &Tensor| x.time().map(|time| size(&x.shape[..time.axis]));
        if let (true, [name]) = (outer(x) != outer(&y), &call.node.outputs[..]) {
            self.transposed.insert(name, x.shape.clone());
        }
        Ok(y)
    }

    /// `x` in a new shape. Time may take in the axes after it, or be cut into frames.
    pub(super) fn reshaped(&mut self, x: &Tensor, shape: Vec<usize>) -> Result<Tensor> {
        ensure!(size(&shape) == size(&x.shape), "the new shape does not have as many values");
        let Some(time) = x.time() else { return Ok(x.shaped(shape, x.when)) };
        let (outer, frames) = (size(&x.shape[..time.axis]), x.shape[time.axis] / time.group);
        let starts =
            |&axis: &usize| size(&shape[..axis]) == outer && (shape[axis] > 1 || frames == 1);
        match (0..shape.len()).find(starts) {
            Some(axis) if shape[axis].is_multiple_of(frames) && shape[axis] > 0 => {
                let time = Time { axis, group: shape[axis] / frames, ..time };
                Ok(x.shaped(shape, When::Along(time)))
            }
            Some(axis) if frames.is_multiple_of(shape[axis]) && shape[axis] > 0 => {
                let together = frames / shape[axis];
                ensure!(together <= crate::limits::WIDTH, "{USES_LENGTH}");
                if time.clock == Clock::INPUT && x.len() == 1 {
                    self.seen.frame_len.get_or_insert(together);
                }
                let offsets: Vec<usize> = (0..together).collect();
                let taps = self.taps(&self.source(x.lanes()?, time.clock), &offsets)?;
                let frames: Vec<&[Lane]> = taps.frames.iter().map(Vec::as_slice).collect();
                let when = When::along(axis, taps.clock.every(together));
                Ok(Tensor::new(shape, when, stack(&frames, outer as usize)))
            }
            _ => Err(self.needs_window(Need::Reshape, "it merges time with the axes before it")),
        }
    }

    pub(super) fn reshape(&mut self, call: &Call) -> Result<Tensor> {
        let x = call.input(0)?;
        let length =
            |size: u64| usize::try_from(size).map_err(|_| error!("its shape is too large"));
        if call.node.op == "Flatten" {
            let axis = call.node.int("axis")?.unwrap_or(1);
            let axis = if axis == x.rank() as i64 { x.rank() } else { x.axis(axis)? };
            let shape = vec![length(size(&x.shape[..axis]))?, length(size(&x.shape[axis..]))?];
            return self.reshaped(x, shape);
        }
        let wanted = call.input(1)?.lengths()?;
        let rest = wanted.iter().position(|length| length.value == -1);
        let mut lengths: Vec<i64> = wanted.iter().map(|length| length.value).collect();
        rest.inspect(|&axis| lengths[axis] = 1);
        let mut shape = shape_from(&lengths)?;
        if !call.node.flag("allowzero", false)? {
            let copied = shape.iter_mut().zip(&x.shape).filter(|(new, _)| **new == 0);
            copied.for_each(|(new, old)| *new = *old);
        }
        if let Some(axis) = rest {
            shape[axis] = length(size(&x.shape).checked_div(size(&shape)).unwrap_or(0))?;
        }
        if self.reading.is_open && x.time().is_some() {
            let is_fixed = |length: &Int| length.value > 0 && !length.is_open;
            self.seen.traced_length |= wanted.iter().all(is_fixed);
            ensure!(
                !wanted.iter().all(is_fixed),
                "its shape has a fixed length for an axis that the file leaves open, as tracing \
                 leaves it. Give that length with `--shape`, or write the length as -1"
            );
        }
        // In `x.transpose(1, 2).reshape(x.shape)`, the values say that time has moved, and the shape
        // says that it has not. It cannot be followed through that without a layer to vouch for it.
        // Around a convolution exporters move the axes freely, and lengths may match by chance.
        if x.time().is_some()
            && !(self.reading.is_given || self.reading.is_open || self.seen.conv_along)
            && self.transposed.get(call.node.inputs[0].as_str()) == Some(&shape)
        {
            self.seen.scramble = Some(call.node.to_string());
            if !self.seen.cell_along {
                return Err(self.needs_window(Need::Operator, SCRAMBLES));
            }
        }
        self.reshaped(x, shape)
    }

    pub(super) fn squeeze(&mut self, call: &Call) -> Result<Tensor> {
        let x = call.input(0)?;
        let axes = match call.list("axes", 1)? {
            Some(axes) => distinct(&axes, x.rank())?,
            None => (0..x.rank()).filter(|&axis| x.shape[axis] == 1).collect(),
        };
        ensure!(axes.iter().all(|&axis| x.shape[axis] == 1), "it removes an axis longer than 1");
        self.reshaped(x, without(&x.shape, &axes))
    }

    pub(super) fn unsqueeze(&mut self, call: &Call) -> Result<Tensor> {
        let x = call.input(0)?;
        let axes = call.list("axes", 1)?.ok_or_else(|| error!("it has no axes"))?;
        let mut axes = distinct(&axes, x.rank() + axes.len())?;
        axes.sort_unstable();
        let mut shape = x.shape.clone();
        axes.into_iter().for_each(|axis| shape.insert(axis, 1));
        self.reshaped(x, shape)
    }

    pub(super) fn concat(&mut self, parts: &[&Tensor], axis: Option<i64>) -> Result<Tensor> {
        let first = parts[0];
        let axis = first.axis(axis.ok_or_else(|| error!("it has no axis"))?)?;
        let others = without(&first.shape, &[axis]);
        let fits = |x: &&Tensor| x.rank() == first.rank() && without(&x.shape, &[axis]) == others;
        ensure!(parts.iter().all(fits), "its inputs' shapes do not match");
        let filled: Vec<&Tensor> = parts.iter().copied().filter(|x| x.shape[axis] > 0).collect();
        let parts = match filled[..] {
            [] => return Ok(first.clone()),
            [only] => return Ok(only.clone()),
            _ => &filled,
        };
        let len = parts.iter().fold(0, |sum, x| x.shape[axis].saturating_add(sum));
        let shape = resized(&first.shape, axis, len);
        if let Some(sequence) = self.restack(parts, axis)? {
            return Ok(sequence);
        }
        if let Some(position) = parts.iter().position(|x| x.time_on(axis).is_some()) {
            return self.prefixed(parts, position, shape);
        }
        let (parts, when) = self.together(parts, first.rank())?;
        self.allocate(&shape, when)?;
        let parts =
            parts.iter().map(|x| x.broadcast(&x.shape, when)).collect::<Result<Vec<_>>>()?;
        self.join(&parts, axis, shape)
    }

    /// Joins values of one moment along an axis that is not time.
    pub(super) fn join(
        &mut self,
        parts: &[Tensor],
        axis: usize,
        shape: Vec<usize>,
    ) -> Result<Tensor> {
        let when = parts[0].when;
        let rows = volume(&step_shape(&shape, when)[..axis])?;
        self.builder.spend(rows.saturating_mul(parts.len()))?;
        Ok(if let Data::Ints(_) = parts[0].data {
            let ints = parts.iter().map(Tensor::lengths).collect::<Result<Vec<_>>>()?;
            Tensor::ints(shape, stack(&ints, rows))
        } else {
            let lanes = parts.iter().map(|x| Ok(&x.lanes()?[..])).collect::<Result<Vec<_>>>()?;
            Tensor::new(shape, when, stack(&lanes, rows))
        })
    }

    /// Concat along time. Around the sequence at `position`, there may be a cache or constants
    /// before, and one constant after.
    fn prefixed(
        &mut self,
        parts: &[&Tensor],
        position: usize,
        shape: Vec<usize>,
    ) -> Result<Tensor> {
        let (before, x, after) = (&parts[..position], parts[position], &parts[position + 1..]);
        let time = x.time().expect("it is a sequence");
        let mut fills = Vec::new();
        for part in after.iter().filter(|part| part.when == When::Always) {
            fills.extend(part.as_floats()?);
        }
        let is_padding = time.group == 1
            && before.iter().all(|part| matches!(part.when, When::Always | When::Before(_)))
            && after.iter().all(|part| part.when == When::Always)
            && fills.iter().all(|&fill| fill == fills[0]);
        if !is_padding {
            return Err(self.needs_window(Need::Operator, "it joins sequences end to end"));
        }
        let trail = after.iter().map(|part| part.shape[time.axis]).sum();
        let fill = fills.first().copied().unwrap_or(0.0);
        let mut padded: Padded = self.padded((x.lanes()?, time.clock), [0, trail], fill)?;
        for part in before.iter().rev() {
            for frame in (0..part.shape[time.axis]).rev() {
                padded.lead.push(part.select(time.axis, &[frame])?.lanes()?.to_vec());
            }
        }
        let (lanes, clock) = self.settle_padding(&padded)?;
        Ok(Tensor::new(shape, When::along(time.axis, clock), lanes))
    }

    pub(super) fn expand(&mut self, call: &Call) -> Result<Tensor> {
        let zero = Tensor::floats(vec![], [0.0]);
        let (x, wanted) = match call.optional(1) {
            Some(shape) => (call.input(0)?.clone(), shape.lengths()?),
            None => {
                let value = call.node.tensor("value")?.unwrap_or(&zero);
                (self.reshaped(value, vec![])?, call.input(0)?.lengths()?)
            }
        };
        let lengths: Vec<i64> = wanted.iter().map(|length| length.value).collect();
        let shape = broadcast_shape(&x.shape, &shape_from(&lengths)?)?;
        let mut when = x.when.moved(|axis| axis + shape.len() - x.rank());
        let open = wanted.iter().enumerate().filter(|(_, length)| length.is_open);
        for axis in open.map(|(axis, _)| axis + shape.len() - wanted.len()) {
            match when {
                When::Along(time) if time.axis == axis => {}
                // A constant as long as an open sequence is a sequence, and is never written out.
                When::Always if x.lanes().is_ok() => when = When::along(axis, Clock::INPUT),
                _ => bail!("{USES_LENGTH}"),
            }
        }
        if x.time()
            .is_some_and(|time| shape[time.axis + shape.len() - x.rank()] != x.shape[time.axis])
        {
            return Err(self.needs_window(Need::Operator, "it repeats the sequence"));
        }
        self.allocate(&shape, when)?;
        x.broadcast(&shape, when)
    }

    pub(super) fn tile(&mut self, call: &Call) -> Result<Tensor> {
        let mut x = call.input(0)?.clone();
        let repeats = shape_from(&call.input(1)?.as_ints()?)?;
        ensure!(repeats.len() == x.rank(), "it does not give a count for every axis");
        for (axis, count) in repeats.into_iter().enumerate().filter(|(_, count)| *count != 1) {
            if x.time_on(axis).is_some() {
                return Err(self.needs_window(Need::Operator, "it repeats the sequence"));
            }
            let len = x.shape[axis];
            self.allocate(&resized(&x.shape, axis, len.saturating_mul(count)), x.when)?;
            x = x.select(axis, &(0..len * count).map(|i| i % len).collect::<Vec<_>>())?;
        }
        Ok(x)
    }
}
