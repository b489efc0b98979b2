//! Brings operands to one moment, and buffers the window for what needs all of it.

use super::{Call, Lowering};
use crate::error::{Error, Result};
use crate::limits;
use crate::ops::Op;
use crate::program::{Clock, Lane, Slot, Vector};
use crate::tensor::{Frame, Tensor, Time, USES_LENGTH, When, volume};

const WITH_WHOLE: &str =
    "it combines each step with one chosen step, or with a result over the whole sequence";

/// Why an operator cannot work frame by frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// It is a layer made for whole windows, such as a bidirectional cell or attention.
    Layer,
    /// It merges time with another axis. That may be only a batch in a dense layer's rows.
    Reshape,
    /// Anything else that reaches across time.
    Operator,
}

impl<'a> Lowering<'a> {
    /// The error of an operator that needs the whole window, for this `cause`.
    pub(super) fn needs_window(&mut self, need: Need, cause: &str) -> Error {
        self.need = Some(need);
        self.seen.mixes |= need != Need::Reshape;
        error!("{cause}")
    }

    /// After an operator has failed with `error`: if it needs the window, lowers it on that.
    pub(super) fn on_window(&mut self, mut call: Call<'a>, error: Error) -> Result<Vec<Tensor>> {
        let streams = |x: &Tensor| matches!(x.when, When::Along(_) | When::At(_));
        if self.need.is_none() || !call.inputs.iter().flatten().any(streams) {
            return Err(error);
        }
        self.accept_window(&error)?;
        for input in call.inputs.iter_mut().flatten().filter(|x| streams(x)) {
            *input = self.whole(input)?;
        }
        self.operator(&call)
    }

    /// Takes note that the window is to be buffered, unless its length is open.
    pub(super) fn accept_window(&mut self, cause: &Error) -> Result<()> {
        let need = self.need.take();
        ensure!(
            !self.reading.is_open,
            "{cause}, so it needs a whole window. The file leaves the window's length open: give \
             it with `--shape`"
        );
        self.seen.window_layer |= need == Some(Need::Layer);
        self.seen.window.get_or_insert_with(|| format!("{}: {cause}", self.builder.origin));
        Ok(())
    }

    /// `x` as it is after the last step. A sequence is buffered.
    pub(super) fn whole(&mut self, x: &Tensor) -> Result<Tensor> {
        let (lanes, clock) = match x.when {
            When::At(Frame { index, clock, is_last: false }) => {
                self.seen.picks_frames = true;
                (x.lanes()?.to_vec(), clock.only(index))
            }
            When::At(Frame { clock, .. }) => self.known(x.lanes()?, clock)?,
            When::Along(time) => {
                volume(&x.shape)?;
                let (next, clock) = self.known(x.lanes()?, time.clock)?;
                let (count, slot) =
                    (x.shape[time.axis] / time.group, self.builder.program.slots.len());
                ensure!(!next.is_empty(), "its input is empty");
                ensure!(
                    count.saturating_mul(next.len()) <= limits::VALUES,
                    "its window has more than the limit of {} values",
                    limits::VALUES
                );
                let initial = vec![Lane::ZERO; count * next.len()];
                let ring = Slot { initial, next, clock, ring: true, fill: None };
                let twin = self.builder.program.slots.iter().position(|other| *other == ring);
                self.builder.program.slots.extend(twin.is_none().then_some(ring));
                let ring = self.builder.latest(twin.unwrap_or(slot))?;
                let frames: Vec<&[Lane]> = ring.chunks(x.len()).rev().collect();
                (stack(&frames, volume(&x.shape[..time.axis])?), clock)
            }
            _ => return Ok(x.clone()),
        };
        Ok(Tensor::new(x.shape.clone(), When::End, self.hold(lanes, clock)?))
    }

    /// `lanes` as they were at the last step of `clock`.
    pub(super) fn hold(&mut self, lanes: Vector, clock: Clock) -> Result<Vector> {
        if clock == Clock::INPUT || lanes.is_empty() {
            return Ok(lanes);
        }
        let shape = [1, lanes.len()];
        self.builder.push(Op::Hold(clock), vec![lanes], shape)
    }

    /// The operands of one operation, as values of one moment, and that moment.
    ///
    /// `rank` is that of the result, to which the operands are aligned from the right.
    pub(super) fn together(
        &mut self,
        operands: &[&Tensor],
        rank: usize,
    ) -> Result<(Vec<Tensor>, When)> {
        let own = |x: &Tensor| x.when.moved(|axis| axis + rank - x.rank());
        // A constant that is as long as an open sequence goes with any clock.
        let is_constant =
            |x: &Tensor| x.lanes().is_ok_and(|x| x.iter().all(|l| l.node().is_none()));
        let mut timed: Vec<&Tensor> =
            operands.iter().copied().filter(|x| x.when != When::Always).collect();
        if !timed.iter().all(|x| x.time().is_some() && is_constant(x)) {
            timed.retain(|x| x.time().is_none() || !is_constant(x));
        }
        let when = timed.into_iter().try_fold(When::Always, |when, x| self.meet(when, own(x)))?;

        let is_current = |x: &&&Tensor| x.when == when && matches!(when, When::At(_));
        let current = operands.iter().filter(is_current).flat_map(|x| x.lanes().ok());
        let current: Vector = current.flat_map(|lanes| lanes.iter().copied()).collect();
        let mut aligned = Vec::new();
        for &x in operands {
            aligned.push(match (own(x), when) {
                (When::At(then), When::At(now)) if then != now => {
                    self.carry_over(x, [then, now], &current)?
                }
                (When::At(_), When::End) => self.whole(x)?,
                (When::Along(own), When::Along(all))
                    if own.axis == all.axis && own.group == all.group =>
                {
                    let lanes = match is_constant(x) {
                        true => x.lanes()?.to_vec(),
                        false => {
                            self.delay(x.lanes()?, own.clock, all.clock.start - own.clock.start)?
                        }
                    };
                    Tensor::new(x.shape.clone(), when.moved(|axis| axis + x.rank() - rank), lanes)
                }
                (When::Always, When::Along(time)) => {
                    let axis =
                        (time.axis + x.rank()).checked_sub(rank).filter(|&axis| x.shape[axis] > 1);
                    if axis.is_some_and(|axis| !x.is_steady(Time { axis, ..time })) {
                        let cause = "it applies a different value at each position in time";
                        return Err(self.needs_window(Need::Operator, cause));
                    }
                    x.clone()
                }
                // It is constant, but its length is that of the sequence.
                (When::Along(_), _) if self.reading.is_open => bail!("{USES_LENGTH}"),
                (When::Along(_), _) => return Err(self.needs_window(Need::Operator, WITH_WHOLE)),
                _ => x.clone(),
            });
        }
        Ok((aligned, when))
    }

    /// The moment at which values of the moments `a` and `b` can be combined.
    fn meet(&mut self, a: When, b: When) -> Result<When> {
        Ok(match (a, b) {
            (When::Always, only) => only,
            _ if a == b => a,
            (When::Before(_), When::Before(_)) => a,
            (When::At(first), When::Before(_)) | (When::Before(_), When::At(first))
                if first.index == 0 =>
            {
                When::At(first)
            }
            (When::Before(input), _) | (_, When::Before(input)) => return Err(self.stray(input)),
            (When::At(a), When::At(b)) if self.reading.rolls && !(a.is_last && b.is_last) => {
                When::At(if a.index < b.index { b } else { a })
            }
            (When::At(_) | When::End, When::At(_) | When::End) => When::End,
            (When::Along(a), When::Along(b)) if a.axis != b.axis => {
                let cause = "it relates every step to every other, as attention does";
                return Err(self.needs_window(Need::Layer, cause));
            }
            (When::Along(a), When::Along(b))
                if (a.group, a.clock.stride) == (b.group, b.clock.stride) =>
            {
                // The earlier sequence waits for the later. They have equally many frames, so
                // either's end will do.
                let start = a.clock.start.max(b.clock.start);
                let clocks = [a, b].map(|time| time.clock.delay(start - time.clock.start));
                let clock =
                    if clocks[1].flush() < clocks[0].flush() { clocks[1] } else { clocks[0] };
                When::Along(Time { clock, ..a })
            }
            (When::Along(_), When::Along(_)) => {
                let cause = "it joins sequences whose frames come at different rates";
                return Err(self.needs_window(Need::Operator, cause));
            }
            _ => return Err(self.needs_window(Need::Operator, WITH_WHOLE)),
        })
    }
}

/// Joins tensors along the axis that has `outer` entries before it.
pub fn stack<T: Copy>(parts: &[&[T]], outer: usize) -> Vec<T> {
    let row = |row| {
        parts.iter().flat_map(move |part| &part[row * (part.len() / outer)..][..part.len() / outer])
    };
    (0..outer).flat_map(row).copied().collect()
}
