//! Chooses among the readings that were tried, or says why none can be chosen.

use super::{Attempt, Lowered, Reading, Search, is_recurrent};
use crate::error::{Result, quoted};
use crate::program::{self, Program};

/// How strongly the layers say that an axis is time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    Against,
    None,
    Mixes,
    Convolution,
    Cell,
}

/// The kinds of reading, from the least likely to have been meant to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// No time axis, for an input of many rows. This is never taken unasked.
    WindowAsStep,
    /// A cell runs along another axis.
    CellAcross,
    /// It needs rings or clocks, though no layer runs along it.
    Clocked,
    /// Each step stands alone.
    Stateless,
    /// No time axis, for inputs of one row.
    OneRow,
    /// A step reads what earlier ones left, as a mean over time does.
    Remembers,
    Convolution,
    /// No time axis, with state as inputs and outputs.
    State,
    BufferedCell,
    StreamingCell,
}

/// What is true of some reading.
#[derive(Clone, Copy)]
struct Survey {
    /// A cell runs along an axis.
    has_cell: bool,
    /// The graph works as one step, with state inputs.
    has_state: bool,
    one_step_works: bool,
}

impl Attempt {
    pub fn evidence(&self) -> Evidence {
        let seen = &self.seen;
        match () {
            () if seen.cell_along => Evidence::Cell,
            () if seen.cell_across || seen.cell_once => Evidence::Against,
            () if seen.conv_along => Evidence::Convolution,
            () if seen.mixes => Evidence::Mixes,
            () => Evidence::None,
        }
    }

    pub fn program(&self) -> Option<&Program> {
        self.result.as_ref().ok().map(|lowered| &lowered.program)
    }

    fn works(&self) -> bool {
        self.result.is_ok()
    }

    fn is_cell(&self) -> bool {
        self.evidence() == Evidence::Cell
    }

    fn axis(&self) -> usize {
        self.reading.axis.unwrap_or(0)
    }

    /// Whether this reading's axis is open, and cannot be left at 1 as a batch.
    ///
    /// It is no batch if the model mixes values along it, and it is not known to be one if it fails
    /// as time for no clear reason. The first axis is where a batch usually is, and exporters squeeze
    /// and reshape that freely.
    fn is_no_batch(&self, survey: Survey) -> bool {
        let (seen, is_first) = (&self.seen, self.reading.axis == Some(0));
        let is_explained = survey.has_cell || survey.has_state || seen.cell_across;
        let is_unclear = !self.works()
            && !is_explained
            && !seen.cell_batched
            && (!is_first || seen.traced_length && !seen.cell_once && !survey.one_step_works);
        // No layout has its batch after the channels.
        let is_inner = self.works() && self.axis() > 1 && self.reading.inputs.first() == Some(&0);
        let mixes = seen.mixes && !(is_first && is_explained);
        self.reading.is_open && (is_inner || seen.cell_along || mixes || is_unclear)
    }

    /// Whether this reading casts doubt on `best`, which no layer vouches for. It does if it streams
    /// where `best` is buffered, if it streams and picks steps as only a model over time would, or if
    /// either might have lost a cell's axis in its buffer.
    fn rivals(&self, best: &Self) -> bool {
        let (seen, is_buffered) = (&self.seen, self.seen.window.is_some());
        let is_window = best.reading.axis.is_some() && !best.reading.is_open;
        let streams_instead =
            !is_buffered && (seen.mixes && best.seen.window.is_some() || seen.slices && is_window);
        let hides_cell = is_buffered && seen.cell_after && best.seen.cell_after;
        self.works() && best.evidence() <= Evidence::Mixes && (streams_instead || hides_cell)
    }

    /// Whether it needs no ring and no clock.
    fn is_plain(&self) -> bool {
        self.program().is_some_and(|program| {
            program.timing().is_none() && !program.slots.iter().any(|slot| slot.ring)
        })
    }
}

impl Search<'_> {
    pub(super) fn choose(&self, mut attempts: Vec<Attempt>) -> Result<Lowered> {
        let survey = Survey {
            has_cell: attempts.iter().any(Attempt::is_cell),
            has_state: attempts.iter().any(|a| self.merit(a).is_some_and(|it| it.0 == Rank::State)),
            one_step_works: attempts.iter().any(|a| a.reading.axis.is_none() && a.works()),
        };
        let is_swapped = |a: &&Attempt| a.seen.cell_batched && (a.seen.mixes || !a.reading.is_open);
        if let Some(swapped) = attempts.iter().find(is_swapped)
            && !(survey.has_cell || survey.has_state)
        {
            bail!(
                "its recurrent layer takes one step, on a batch that is axis {} of {}. If that axis \
                 is time, `batch_first=True` was left off. If this is meant, give `--time-axis`",
                swapped.axis(),
                self.name(swapped)
            );
        }
        if attempts.iter().any(|attempt| attempt.is_no_batch(survey)) {
            attempts.retain(|attempt| attempt.is_no_batch(survey));
            return self.choose_open(attempts);
        }

        // A cell that runs along an axis settles it, even if the graph then fails.
        let is_settled = survey.has_cell && !survey.has_state;
        let least = if is_settled { Rank::BufferedCell } else { Rank::CellAcross };
        let merits = attempts.iter().filter(|a| a.works()).filter_map(|a| self.merit(a));
        let Some(best) = merits.max().filter(|best| best.0 >= least) else {
            return self.failure(attempts);
        };
        let is_best = |attempt: &Attempt| attempt.works() && self.merit(attempt) == Some(best);
        let (best, others): (Vec<_>, Vec<_>) = attempts.into_iter().partition(is_best);
        if let Some(rival) = best[1..].iter().chain(&others).find(|it| it.rivals(&best[0])) {
            let [axis, other] = [best[0].axis(), rival.axis()];
            bail!("both axis {axis} and axis {other} work as time. Choose with `--time-axis`");
        }
        let axis = best[0].reading.axis;
        let mut lowered = self.break_tie(best)?;
        if let (Some(axis), true) = (axis, survey.has_state) {
            lowered.notes.push(format!(
                "it works both with axis {axis} as time, and as one step with its state. The first \
                 is taken; `--time-axis` chooses"
            ));
        }
        Ok(lowered)
    }

    /// One of the open axes that are no batch must be time, and the others cannot be left open.
    fn choose_open(&self, mut attempts: Vec<Attempt>) -> Result<Lowered> {
        let first = attempts[0].reading.axis;
        let working = || attempts.iter().filter(|attempt| attempt.works());
        if let Some(other) = working().find(|attempt| attempt.reading.axis != first)
            && working().any(|attempt| attempt.reading.axis == first)
        {
            let name = self.name(other);
            bail!("{name} has two open axes that are not a batch. Fix them with `--shape`");
        }
        attempts.sort_by_key(|attempt| (!attempt.works(), usize::MAX - attempt.seen.nodes));
        let best = attempts.remove(0);
        let (axis, name, is_sure) = (best.axis(), self.name(&best), best.is_cell());
        best.result.map_err(|error| {
            if is_sure || error.0.contains("--shape") {
                return error;
            }
            error!("{error}. If axis {axis} of {name} is not time, fix its length with `--shape`")
        })
    }

    /// The reading that got furthest has the best account of what is wrong.
    fn failure(&self, attempts: Vec<Attempt>) -> Result<Lowered> {
        let failed = attempts.into_iter().filter(|a| !a.works() && self.merit(a).is_some());
        match failed.rev().max_by_key(|attempt| (attempt.is_cell(), attempt.seen.nodes)) {
            Some(attempt) => attempt.result,
            None => bail!(
                "no axis of its inputs works as time. Name one with `--time-axis`, or give \
                 `--time-axis none`"
            ),
        }
    }

    /// Takes the first of readings that are equally good, if a wrong choice could not go unnoticed.
    fn break_tie(&self, mut attempts: Vec<Attempt>) -> Result<Lowered> {
        let first = attempts.remove(0);
        let Some(other) = attempts.iter().find(|a| a.seen.mixes || a.seen.cell_along) else {
            return first.result;
        };
        let [a, b] = [&first, other].map(|it| format!("axis {} of {}", it.axis(), self.name(it)));
        let fit = format!("both {a} and {b} work as time");
        // Rows of the wrong width are refused, so the usual axis is safe where the widths differ.
        let width = |attempt: &Attempt| attempt.program().map(|it| program::len(&it.inputs));
        let is_usual =
            attempts.len() == 1 && self.is_last(other, false) && width(&first) != width(other);
        ensure!(is_usual || first.reading.is_open, "{fit}. Choose with `--time-axis`");
        let mut lowered = first.result?;
        lowered.notes.push(format!("{fit}. The first is taken; `--time-axis` chooses"));
        Ok(lowered)
    }

    /// The first input that has the attempt's time axis.
    fn name(&self, attempt: &Attempt) -> String {
        quoted(&self.onnx.graph.inputs[attempt.reading.inputs[0]])
    }

    /// Whether an attempt takes for time the last axis of its input that is longer than 1, where
    /// features usually are. With `strictly`, only the very last axis counts.
    fn is_last(&self, attempt: &Attempt, strictly: bool) -> bool {
        let Reading { axis: Some(axis), inputs, .. } = &attempt.reading else { return false };
        self.onnx.shapes[inputs[0]][axis + 1..].iter().all(|&n| n == Some(1) && !strictly)
    }

    /// How good a reading is and whether it streams, if it can be the one that the author meant.
    fn merit(&self, attempt: &Attempt) -> Option<(Rank, bool)> {
        let rows =
            |shape: &Vec<Option<usize>>| shape.iter().filter(|n| n.is_some_and(|n| n > 1)).count();
        let streams = attempt.seen.window.is_none() && !attempt.seen.cell_fits;
        let has_state = attempt.program().is_some_and(|program| !program.states.is_empty());
        let rank = match (attempt.reading.axis, attempt.evidence()) {
            (None, _) if has_state && !attempt.seen.scans_state => Rank::State,
            // Any other input of many rows is a window, even if it could be taken whole.
            (None, _) if self.onnx.shapes.iter().all(|shape| rows(shape) <= 1) => Rank::OneRow,
            (None, _) => Rank::WindowAsStep,
            (_, Evidence::Cell) if streams => Rank::StreamingCell,
            (_, Evidence::Cell) => Rank::BufferedCell,
            (_, Evidence::Against) if attempt.seen.cell_across && attempt.works() => {
                Rank::CellAcross
            }
            (_, Evidence::Against) => return None,
            (_, Evidence::Convolution) => Rank::Convolution,
            (_, Evidence::Mixes) if attempt.reading.is_open => Rank::Remembers,
            _ if self.is_last(attempt, true) => return None,
            _ if !attempt.is_plain() => Rank::Clocked,
            _ if attempt.program().is_some_and(is_recurrent) => Rank::Remembers,
            _ => Rank::Stateless,
        };
        Some((rank, streams))
    }
}
