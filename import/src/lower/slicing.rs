//! Operators that take a part of a tensor. Along time, that changes its clock.

use super::layout::{distinct, resized};
use super::window::stack;
use super::{Call, Lowering, Need};
use crate::error::Result;
use crate::limits;
use crate::program::{Clock, End, Lane, source};
use crate::tensor::{Data, Frame, Int, Tensor, Time, USES_LENGTH, When, index, volume};

/// Entries of one axis: `count` of them, from `first`, `stride` apart.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: usize,
    pub stride: i64,
    pub count: usize,
    /// The entries that its end leaves off the axis.
    pub cropped: usize,
}

impl Span {
    /// All of an axis of length `len` but `first` entries at its start and `cropped` at its end.
    pub fn inner(len: usize, first: usize, cropped: usize) -> Self {
        Self { first, stride: 1, count: len.saturating_sub(first + cropped), cropped }
    }

    /// The entries that Slice takes from an axis of length `len`.
    fn new(start: i64, end: i64, stride: i64, len: usize) -> Result<Self> {
        ensure!(stride != 0, "its step is zero");
        let len = len as i64;
        let from_start = |at: i64| if at < 0 { at + len } else { at };
        let (start, end) = (from_start(start), from_start(end));
        let (first, distance) = if stride > 0 {
            let first = start.clamp(0, len);
            (first, end.clamp(0, len) - first)
        } else {
            let first = start.max(0).min(len - 1);
            (first, first - end.clamp(-1, len - 1))
        };
        let count = (distance.max(0) as u64).div_ceil(stride.unsigned_abs()) as usize;
        Ok(Self {
            first: first.max(0) as usize,
            stride,
            count,
            cropped: (len - end.clamp(0, len)) as usize,
        })
    }
}

impl Lowering<'_> {
    pub(super) fn span(&mut self, x: &Tensor, axis: usize, span: Span) -> Result<Tensor> {
        let Span { first, stride, count, cropped } = span;
        let Some(time) = x.time_on(axis) else {
            let indices: Vec<_> =
                (0..count as i64).map(|i| (first as i64 + i * stride) as usize).collect();
            return x.select(axis, &indices);
        };
        let (len, shape) = (x.shape[axis], resized(&x.shape, axis, count));
        if count == len && stride > 0 {
            return Ok(x.clone());
        }
        if count == 0 {
            return Ok(Tensor::floats(shape, []));
        }
        if time.group > 1 || stride < 0 && count > 1 {
            let cause = if stride < 0 {
                "it reverses time"
            } else {
                "it takes a part of a flattened sequence"
            };
            return Err(self.needs_window(Need::Operator, cause));
        }
        (self.seen.mixes, self.seen.slices) = (true, true);
        if count == 1 && stride > 1 && !self.reading.is_open {
            // The window is too short for a second frame, but this is a sequence all the same.
            let clock = time.clock.skip(first).extend(-(cropped as i64));
            if clock.extra() >= 0 && stride <= len as i64 {
                let frame = Frame { index: 0, is_last: true, clock: clock.every(stride as usize) };
                return Ok(x.shaped(shape, When::At(frame)));
            }
        }
        // Each end of the part must keep its distance to one end of an open sequence.
        let is_far = |entries: usize| self.reading.is_open && entries > limits::WIDTH;
        if count == 1 && (first + 1 == len || !is_far(first)) {
            let frame = Frame { index: first, is_last: first + 1 == len, clock: time.clock };
            return Ok(x.shaped(shape, When::At(frame)));
        }
        if is_far(first) {
            ensure!(!is_far(len - first), "{USES_LENGTH}");
            let agos: Vec<usize> =
                (0..count).map(|i| len - 1 - first - i * stride as usize).collect();
            return self.last_frames(x, time, &agos);
        }
        ensure!(!is_far(cropped), "{USES_LENGTH}");
        let clock = time.clock.skip(first).extend(-(cropped as i64));
        let (lanes, clock) = self.as_soon_as_possible(x.lanes()?, clock);
        Ok(Tensor::new(shape, When::along(axis, clock.every(stride as usize)), lanes))
    }

    /// A convolution's frames without the wait for frames that have now been cut off.
    fn as_soon_as_possible(&self, lanes: &[Lane], mut clock: Clock) -> (Vec<Lane>, Clock) {
        match source(lanes).and_then(|id| self.sooner.get(&id)) {
            Some(&(steps, from, node)) if clock.start >= from + steps => {
                clock.start -= steps;
                if let End::Input { extra, .. } = &mut clock.end {
                    *extra -= steps as i64;
                }
                (lanes.iter().map(|lane| Lane::new(node, lane.index())).collect(), clock)
            }
            _ => (lanes.to_vec(), clock),
        }
    }

    /// The frames that are `agos` before the last, as a cache is returned.
    fn last_frames(&mut self, x: &Tensor, time: Time, agos: &[usize]) -> Result<Tensor> {
        let mut padded = self.source(x.lanes()?, time.clock);
        // Of a short sequence the file would take fewer frames, unless a cache makes up for them.
        let is_covered = agos.iter().all(|&ago| ago <= padded.lead.len() + padded.trail);
        ensure!(is_covered || agos.len() == 1, "{USES_LENGTH}");
        (padded.lanes, padded.clock) = self.known(&padded.lanes, padded.clock)?;
        let clock = padded.clock.extend(padded.trail as i64);
        let frames = self.frames(&padded, agos, clock)?;
        let frames: Vec<&[Lane]> = frames.iter().map(Vec::as_slice).collect();
        let lanes = self.hold(stack(&frames, volume(&x.shape[..time.axis])?), clock)?;
        Ok(Tensor::new(resized(&x.shape, time.axis, agos.len()), When::End, lanes))
    }

    pub(super) fn slice(&mut self, call: &Call) -> Result<Tensor> {
        let mut x = call.input(0)?.clone();
        let bounds = |name, position| -> Result<Vec<Int>> {
            Ok(match call.node.ints(name)? {
                Some(bounds) => bounds.iter().map(|&bound| bound.into()).collect(),
                None => call.input(position)?.lengths()?.to_vec(),
            })
        };
        let (starts, ends) = (bounds("starts", 1)?, bounds("ends", 2)?);
        let axes = call.list("axes", 3)?.unwrap_or((0..starts.len() as i64).collect());
        let axes = distinct(&axes, x.rank())?;
        let strides = call.list("steps", 4)?.unwrap_or(vec![1; axes.len()]);
        let even = [starts.len(), ends.len(), strides.len()] == [axes.len(); 3];
        ensure!(even, "its starts, ends, axes and steps differ in length");
        for (i, axis) in axes.into_iter().enumerate() {
            let is_open = starts[i].is_open || ends[i].is_open;
            ensure!(!is_open || x.time_on(axis).is_some(), "{USES_LENGTH}");
            let span = Span::new(starts[i].value, ends[i].value, strides[i], x.shape[axis])?;
            x = self.span(&x, axis, span)?;
        }
        Ok(x)
    }

    /// Split, and SplitToSequence.
    pub(super) fn split(&mut self, call: &Call) -> Result<Vec<Tensor>> {
        let (node, x) = (call.node, call.input(0)?);
        let axis = x.axis(node.int("axis")?.unwrap_or(0))?;
        let (len, listed) = (x.shape[axis] as i64, call.list("split", 1)?);
        let is_list = node.op == "SplitToSequence";
        let is_open = self.reading.is_open && x.time_on(axis).is_some();
        ensure!(!is_open || node.outputs.len() == 1 && !is_list, "{USES_LENGTH}");
        let even =
            |most: i64, parts: i64| (0..parts).map(|n| (len - n * most).clamp(0, most)).collect();
        let sizes: Vec<i64> = match listed.clone() {
            Some(sizes) if !is_list || call.input(1)?.rank() > 0 => sizes,
            sizes if is_list => {
                let most = sizes.map_or(1, |sizes| sizes[0]);
                ensure!(most > 0, "its parts do not add up to the axis");
                even(most.min(len), (len as u64).div_ceil(most as u64) as i64)
            }
            _ => {
                let parts = node.outputs.len().max(1) as i64;
                even((len + parts - 1) / parts, parts)
            }
        };
        let parts = node.outputs.len();
        let declared = node.int("num_outputs")?.is_none_or(|count| count == parts as i64);
        ensure!(is_list || parts > 0 && declared, "it has the wrong number of outputs");
        let fits = sizes.iter().all(|size| (0..=len).contains(size));
        ensure!(
            fits && (is_list || sizes.len() == parts) && sizes.iter().sum::<i64>() == len,
            "its parts do not add up to the axis"
        );
        self.builder.spend(sizes.len().saturating_mul(16 + volume(&x.step_shape()[..axis])?))?;
        let squeezes = is_list && listed.is_none() && !node.flag("keepdims", true)?;
        let (len, mut end) = (len as usize, 0);
        let part = |size: i64| {
            end += size as usize;
            let part = self.span(x, axis, Span::inner(len, end - size as usize, len - end))?;
            let shape = super::layout::without(&part.shape, &[axis][..usize::from(squeezes)]);
            self.reshaped(&part, shape)
        };
        sizes.into_iter().map(part).collect()
    }

    pub(super) fn sequence_at(&self, call: &Call) -> Result<Tensor> {
        let list = self.lists.get(call.node.inputs[0].as_str());
        let list = list.ok_or_else(|| error!("its list does not come from SplitToSequence"))?;
        Ok(list[index(call.int(1)?.unwrap_or(0), list.len())?].clone())
    }

    pub(super) fn gather(&mut self, call: &Call) -> Result<Tensor> {
        let (x, indices) = (call.input(0)?, call.input(1)?);
        let axis = x.axis(call.node.int("axis")?.unwrap_or(0))?;
        let shape = [&x.shape[..axis], &indices.shape, &x.shape[axis + 1..]].concat();
        if let Data::Counter(offset) = indices.data {
            ensure!(offset == 0, "it reads another step than the current one");
            return self.read_by_counter(x, axis, shape);
        }
        let (len, timed) = (x.shape[axis], x.time_on(axis).is_some());
        let indices = match indices.lengths()? {
            // `x[len(x) - 1]`
            [only] if timed => vec![only.value],
            _ => indices.as_ints()?,
        };
        let indices = indices.into_iter().map(|at| index(at, len)).collect::<Result<Vec<_>>>()?;
        let picked = if timed && !indices.is_empty() {
            let (first, last, count) = (indices[0], indices[indices.len() - 1], indices.len());
            let stride = indices.get(1).map_or(1, |&second| second as i64 - first as i64);
            let is_even = stride > 0 && indices.windows(2).all(|w| w[0] + stride as usize == w[1]);
            if !is_even {
                return Err(self.needs_window(Need::Operator, "it takes steps out of order"));
            }
            let cropped = (len - last).saturating_sub(stride as usize);
            self.span(x, axis, Span { first, stride, count, cropped })?
        } else {
            let when = if timed { When::Always } else { x.when };
            self.allocate(&resized(&x.shape, axis, indices.len()), when)?;
            x.shaped(if timed { x.step_shape() } else { x.shape.clone() }, when)
                .select(axis, &indices)?
        };
        self.reshaped(&picked, shape)
    }

    /// ReverseSequence, with which tf2onnx writes a backward layer.
    pub(super) fn reverse(&mut self, call: &Call) -> Result<Tensor> {
        let x = call.input(0)?;
        let axis = x.axis(call.node.int("time_axis")?.unwrap_or(0))?;
        if x.time_on(axis).is_some() {
            return Err(self.needs_window(Need::Layer, "it reverses time"));
        }
        let len = x.shape[axis];
        let is_whole = call.input(1)?.as_ints()?.iter().all(|&length| length == len as i64);
        ensure!(is_whole, "it has sequence lengths. Export it without packing or masking");
        x.select(axis, &(0..len).rev().collect::<Vec<_>>())
    }
}
