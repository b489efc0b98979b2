//! Brings the file's outputs to the moments at which `output` can give them.

use super::layout::SCRAMBLES;
use super::{Lowering, Need};
use crate::error::{Result, quoted};
use crate::ops::Op;
use crate::program::{Clock, End, Lane, Port, Vector};
use crate::tensor::{Tensor, Time, When};
use crate::{Error, limits};

impl Lowering<'_> {
    /// Adds a port for each output, and gives the tensors as the ports have them.
    pub(super) fn outputs(&mut self, mut outputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        // All sequences give their frames together, when the latest is ready.
        let mut clocks = outputs.iter().filter_map(|y| Some(y.time()?.clock)).collect::<Vec<_>>();
        clocks.iter_mut().for_each(|clock| *clock = clock.delay((-clock.extra()).max(0) as usize));
        let start = clocks.iter().map(|clock| clock.start).max().unwrap_or(0);
        let ready = clocks.first().map(|clock| clock.delay(start - clock.start));
        let steps = self.reading.steps;
        let keeps_pace = |clock: &Clock| {
            ready.is_some_and(|ready| {
                (ready.stride, ready.frames(steps)) == (clock.stride, clock.frames(steps))
            })
        };
        let is_even = clocks.iter().all(keeps_pace);
        if !is_even {
            let error =
                self.needs_window(Need::Operator, "its outputs have different numbers of frames");
            self.accept_window(&error)?;
        }

        for (name, y) in self.onnx.graph.outputs.iter().zip(&mut outputs) {
            let port = self.output(name, y, ready.filter(|_| is_even));
            self.builder
                .program
                .outputs
                .push(port.map_err(|error| error.at(format!("output {}", quoted(name))))?);
        }
        let held = |program: &crate::program::Program| {
            let clock = |id: usize| {
                if let Op::Hold(clock) = program.nodes[id].op { Some(clock) } else { None }
            };
            program
                .read_out()
                .into_iter()
                .filter_map(clock)
                .filter(|clock| clock.end != End::Once)
                .reduce(Clock::hull)
        };
        self.builder.program.ready = ready
            .filter(|_| is_even)
            .or(held(&self.builder.program))
            .filter(|&clock| clock != Clock::INPUT);
        Ok(outputs)
    }

    /// Why these outputs may not be what the user expects, if the user has not named the time axis.
    pub(super) fn doubt(&self, outputs: &[Tensor]) -> Option<Error> {
        let (seen, steps) = (&self.seen, self.reading.steps);
        let axis = self.reading.axis.filter(|_| !self.reading.is_given)?;
        let is_late = |y: &Tensor| y.when == When::End && y.shape.contains(&steps) && steps > 1;
        if let Some(node) = &seen.scramble
            && outputs.iter().any(|y| y.time().is_some() || is_late(y))
        {
            return Some(error!(
                "{node}: {SCRAMBLES}. If a transpose was meant, mend the model. If not, give \
                 `--time-axis {axis}`"
            ));
        }
        // Whoever exports an output for each step expects to get it at that step, unless the model
        // is of a kind that is known to work on whole windows.
        let is_expected = seen.window_layer || seen.conv_along;
        let picks =
            seen.picks_frames.then_some("it takes steps one by one, and not as a recurrence");
        let cause = seen.window.as_deref().or(picks)?;
        (!is_expected && outputs.iter().any(is_late)).then(|| {
            error!(
                "{cause}, so its output for a step is not known until the window ends. To get all \
                 of them then, give `--time-axis {axis}`"
            )
        })
    }

    fn output(&mut self, name: &str, y: &mut Tensor, ready: Option<Clock>) -> Result<Port> {
        if let When::Before(input) = y.when {
            return Err(self.stray(input));
        }
        let lanes =
            y.lanes().map_err(|_| error!("it is not float32. Leave it out of the export"))?;
        *y = match (y.time(), ready) {
            (Some(time), Some(clock)) => {
                let lanes = self.delay(lanes, time.clock, clock.start - time.clock.start)?;
                Tensor::new(
                    y.shape.clone(),
                    When::Along(Time { clock, ..time }),
                    self.hold(lanes, clock)?,
                )
            }
            _ => self.whole(y)?,
        };
        ensure!(y.len() > 0 && y.len() <= limits::VALUES, "it is empty, or too large");
        let time_axis = y.time().map(|time| time.axis);
        Ok(Port { name: name.into(), lanes: y.lanes()?.to_vec(), shape: y.step_shape(), time_axis })
    }

    /// The values that `lanes` hold on to.
    pub(super) fn unheld(&self, lanes: &[Lane]) -> Vector {
        let nodes = &self.builder.program.nodes;
        let held = |lane: Lane| {
            lane.node().map(|id| &nodes[id]).filter(|node| matches!(node.op, Op::Hold(_)))
        };
        lanes
            .iter()
            .map(|&lane| held(lane).map_or(lane, |node| node.args[0][lane.index()]))
            .collect()
    }
}
