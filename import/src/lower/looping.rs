//! The Loop operator, as Keras writes a recurrent layer. Its body is lowered once.
//!
//! Along time, that body is the step. Along an axis that is all there, such as a buffered window,
//! it is lowered on stand-ins for its state and for what it reads. If that gives a cell, the loop is
//! a scan. If not, it is written out.

use std::collections::HashMap;

use super::cells::{self, Recognised};
use super::{Call, Lowering, Need, operators};
use crate::error::Result;
use crate::limits;
use crate::ops::{Binary, Op, Scan};
use crate::program::{Builder, Clock, Lane, Vector, constants};
use crate::read::Graph;
use crate::tensor::{Data, Tensor, When};

/// What a loop's body has read by its counter.
#[derive(Default)]
pub struct Reads {
    /// Whether the loop is taken to run along time.
    streams: bool,
    /// The clock and the length of the sequences, if it does.
    time: Option<(Clock, usize)>,
    /// If not: each stand-in, and the tensor and the axis whose entries it stands for.
    stand_ins: Vec<(Vector, Tensor, usize)>,
    /// It read an axis that is not time, when it was taken to stream.
    crosses: bool,
}

/// What a variable of the loop does.
enum Variable {
    /// It is passed through unchanged, as weights are.
    Fixed,
    /// It counts the steps from this number.
    Counter(i64),
    /// It is state, carried by this slot if the loop runs along time.
    State(Option<usize>),
}

/// A body, lowered once.
struct Body {
    variables: Vec<Variable>,
    /// The variables before and after, and what the body stacks.
    before: Vec<Tensor>,
    after: Vec<Tensor>,
    stacked: Vec<Tensor>,
    iterations: i64,
    reads: Reads,
}

impl<'a> Lowering<'a> {
    pub(super) fn looping(&mut self, call: &Call<'a>) -> Result<Vec<Tensor>> {
        let graph = call.node.graph("body")?.ok_or_else(|| error!("it has no body"))?;
        let count = call.inputs.len().saturating_sub(2);
        ensure!(
            graph.inputs.len() == count + 2 && graph.outputs.len() > count,
            "its body does not match its inputs"
        );
        ensure!(
            !call.node.name.contains("/pfor/"),
            "this is how Keras 3 exports `TimeDistributed` over an open time axis. Leave the wrapper out: \
             `Dense` and the like take a sequence as it is"
        );
        ensure!(self.loop_reads.is_none(), "loops within loops are not supported");
        operators::check(graph)?;
        self.builder.spend(count.saturating_mul(graph.nodes.len()))?;

        let mut reads = Reads { streams: true, ..Reads::default() };
        match self.body(call, graph, &mut reads) {
            Ok(body)
                if body.reads.time.is_some()
                    || self.reading.axis.is_none() && body.iterations == 1 =>
            {
                return self.along_time(body);
            }
            Err(error) if self.need.is_some() => self.accept_window(&error)?,
            Err(error) if !reads.crosses => return Err(error),
            _ => {}
        }
        self.seen.window_layer = true;
        let body = self.body(call, graph, &mut Reads::default());
        self.need = None;
        match body {
            Ok(body) if let Some(results) = self.scan(call, &body)? => Ok(results),
            _ => self.write_out(call, graph),
        }
    }

    /// Lowers the body for any one iteration. On an error, `reads` has what it had read.
    fn body(&mut self, call: &Call<'a>, graph: &'a Graph, reads: &mut Reads) -> Result<Body> {
        let counter = |shape, from| Tensor { shape, when: When::Now, data: Data::Counter(from) };
        let (mut variables, mut before) = (Vec::new(), Vec::new());
        for position in 2..call.inputs.len() {
            let initial = call.input(position)?;
            let fixed = source(graph, &graph.outputs[position - 1]) == graph.inputs[position];
            let shape = initial.shape.clone();
            if !fixed {
                self.see_initial_state(initial);
            }
            let (variable, input) = match &initial.data {
                _ if fixed => (Variable::Fixed, initial.clone()),
                Data::Ints(from) if from.len() == 1 => {
                    (Variable::Counter(from[0].value), counter(shape, from[0].value))
                }
                _ if !reads.streams || initial.time().is_some() => {
                    reads.crosses = true;
                    ensure!(!reads.streams, "its state is a sequence");
                    let lanes = self.stand_in(initial.len())?;
                    (Variable::State(None), Tensor::new(initial.step_shape(), When::Now, lanes))
                }
                _ => {
                    let (slot, lanes) =
                        self.carry(initial.lanes()?.to_vec(), initial.when, Clock::INPUT)?;
                    (Variable::State(slot), Tensor::new(shape, When::Now, lanes))
                }
            };
            variables.push(variable);
            before.push(input);
        }
        let inputs =
            [counter(vec![], 0), Tensor::ints(vec![], [1])].into_iter().chain(before.clone());
        self.loop_reads = Some(std::mem::take(reads));
        let outputs = self.graph(graph, inputs.collect());
        *reads = self.loop_reads.take().unwrap_or_default();
        let mut after = outputs?;
        let iterations = iterations(call, &after.remove(0))?;
        let stacked = after.split_off(before.len());
        for ((variable, before), after) in variables.iter().zip(&before).zip(&after) {
            ensure!(before.shape == after.shape, "one of its variables changes shape");
            if let Variable::Counter(from) = *variable {
                let counts =
                    matches!(after.data, Data::Counter(to) if to.checked_sub(from) == Some(1));
                ensure!(counts, "it has an integer variable that does not count the steps");
            }
        }
        Ok(Body { variables, before, after, stacked, iterations, reads: std::mem::take(reads) })
    }

    /// Values that stand for others while a body is matched, and that nothing computes.
    fn stand_in(&mut self, len: usize) -> Result<Vector> {
        let unique = limits::PORTS + self.builder.program.nodes.len();
        self.builder.push(Op::Input(unique), Vec::new(), [1, len])
    }

    /// Gather by a loop's counter, on `axis` of `x`.
    pub(super) fn read_by_counter(
        &mut self,
        x: &Tensor,
        axis: usize,
        shape: Vec<usize>,
    ) -> Result<Tensor> {
        let mut reads = self.loop_reads.take().unwrap_or_default();
        let lanes = self.read(&mut reads, x, axis);
        self.loop_reads = Some(reads);
        let (lanes, when) = (lanes?, x.time().filter(|time| time.axis != axis));
        let step = when.map_or(shape.clone(), |time| {
            let moved =
                if time.axis < axis { time.axis } else { time.axis + shape.len() - x.rank() };
            super::layout::resized(&shape, moved, time.group)
        });
        Ok(Tensor::new(step, When::Now, lanes))
    }

    fn read(&mut self, reads: &mut Reads, x: &Tensor, axis: usize) -> Result<Vector> {
        let time = x.time_on(axis).filter(|time| time.group == 1);
        if !reads.streams {
            self.seen.cell_along |= x.time_on(axis).is_some();
            let x = if x.time_on(axis).is_some() { self.whole(x)? } else { x.clone() };
            let lanes = self.stand_in(x.len() / x.shape[axis].max(1))?;
            reads.stand_ins.push((lanes.clone(), x, axis));
            return Ok(lanes);
        }
        let Some(time) = time else {
            if self.reading.axis.is_none() && x.shape[axis] == 1 {
                self.seen.cell_once = true;
                return Ok(x.lanes()?.to_vec());
            }
            self.seen.cell_across |= x.when != When::End;
            self.see_cell(x.when, x.shape[axis]);
            reads.crosses = true;
            bail!("the loop does not run along the time axis of an input");
        };
        self.see_cell_along();
        let (lanes, clock) = self.known(x.lanes()?, time.clock)?;
        if *reads.time.get_or_insert((clock, x.shape[axis])) != (clock, x.shape[axis]) {
            return Err(self.needs_window(
                Need::Layer,
                "it reads sequences whose frames come at different steps",
            ));
        }
        Ok(lanes)
    }

    fn along_time(&mut self, body: Body) -> Result<Vec<Tensor>> {
        let (clock, steps) = body.reads.time.unwrap_or((Clock::INPUT, 1));
        ensure!(
            body.iterations == steps as i64,
            "it does not run once for each step of the input. Export a loop over time only"
        );
        let is_timed = body.reads.time.is_some();
        let mut results = Vec::new();
        for ((variable, before), after) in body.variables.iter().zip(body.before).zip(&body.after) {
            results.push(match *variable {
                Variable::Fixed => before,
                Variable::Counter(from) => {
                    Tensor::ints(before.shape, [from.saturating_add(steps as i64)])
                }
                Variable::State(slot) => {
                    let next = of_one_step(after)?.to_vec();
                    if let Some(slot) = slot {
                        let slot = &mut self.builder.program.slots[slot];
                        (slot.next, slot.clock) = (next.clone(), clock);
                    }
                    self.loop_states.push([before.lanes()?.to_vec(), next.clone()]);
                    Tensor::new(
                        before.shape,
                        if is_timed { When::End } else { When::Now },
                        self.hold(next, clock)?,
                    )
                }
            });
        }
        for stacked in &body.stacked {
            let when = if is_timed { When::along(0, clock) } else { When::Now };
            results.push(Tensor::new(
                [&[steps], &stacked.shape[..]].concat(),
                when,
                of_one_step(stacked)?,
            ));
        }
        Ok(results)
    }

    /// The loop as a scan, if its body is one cell on one tensor, and gives only that cell's state.
    fn scan(&mut self, call: &Call, body: &Body) -> Result<Option<Vec<Tensor>>> {
        let ([(stand_in, x, axis)], Ok(steps)) =
            (&body.reads.stand_ins[..], usize::try_from(body.iterations))
        else {
            return Ok(None);
        };
        let is_state = |&n: &usize| matches!(body.variables[n], Variable::State(_));
        let states: Vec<usize> = (0..body.variables.len()).filter(is_state).collect();
        let mut found = None;
        for &n in &states {
            found = found.or(cells::find(
                &mut self.builder,
                body.before[n].lanes()?,
                body.after[n].lanes()?,
            )?);
        }
        let Some(Recognised { cell, x: read, state, next }) =
            found.filter(|_| steps == x.shape[*axis])
        else {
            return Ok(None);
        };
        let mut operands = vec![x];
        operands.extend(states.iter().map(|n| call.input(2 + n)).collect::<Result<Vec<_>>>()?);
        let mut initial = HashMap::new();
        for (&n, given) in states.iter().zip(&operands[1..]) {
            let is_given =
                matches!(given.when, When::Always) || given.when == x.when && x.time().is_none();
            if !is_given {
                return Ok(None);
            }
            initial.extend(
                body.before[n].lanes()?.iter().copied().zip(given.lanes()?.iter().copied()),
            );
        }
        let entry = |step| {
            let lanes = x.select(*axis, &[step]).ok()?.lanes().ok()?.clone();
            read.iter()
                .map(|lane| (lane.node() == stand_in[0].node()).then(|| lanes[lane.index()]))
                .collect()
        };
        let inputs: Option<Vec<Vector>> = (0..steps).map(entry).collect();
        let initial: Option<Vector> = state.iter().map(|lane| initial.get(lane).copied()).collect();
        let (Some(inputs), Some(initial), None) = (inputs, initial, x.time()) else {
            return Ok(None);
        };

        // What the loop passes on must be what the cell gives, though `c` may be clipped first.
        let mut passed: HashMap<&Lane, &Lane> = HashMap::new();
        for &n in &states {
            passed.extend(body.before[n].lanes()?.iter().zip(body.after[n].lanes()?.iter()));
        }
        let (hidden, given) = (cell.hidden, next);
        let next: Vector = state.iter().map(|lane| *passed[lane]).collect();
        let bound = self.bound_between(&given[hidden..], &next[hidden..]);
        if next[..hidden] != given[..hidden] || next != given && bound.is_none() {
            return Ok(None);
        }
        let y = self.builder.apply(
            Op::Scan(Scan { cell, steps, backward: false, bound }),
            vec![inputs.concat(), initial],
        )?;
        let at = |tensor: &Tensor, start: usize, len: usize| -> Option<Vector> {
            let lane =
                |lane: &Lane| Some(y[start + next[..len].iter().position(|other| other == lane)?]);
            tensor.lanes().ok()?.iter().map(lane).collect()
        };
        let variables =
            body.variables.iter().zip(&body.after).map(|(variable, after)| match *variable {
                Variable::Fixed => Some(after.clone()),
                Variable::Counter(from) => {
                    Some(Tensor::ints(after.shape.clone(), [from.saturating_add(steps as i64)]))
                }
                Variable::State(_) => Some(Tensor::new(
                    after.shape.clone(),
                    x.when,
                    at(after, steps * hidden, next.len())?,
                )),
            });
        let stacked = body.stacked.iter().map(|each| {
            let lanes: Vec<Vector> =
                (0..steps).map(|step| at(each, step * hidden, hidden)).collect::<Option<_>>()?;
            Some(Tensor::new([&[steps], &each.shape[..]].concat(), x.when, lanes.concat()))
        });
        Ok(variables.chain(stacked).collect())
    }

    /// The `bound`, if `clipped` is `min(max(x, -bound), bound)`.
    fn bound_between(&self, x: &[Lane], clipped: &[Lane]) -> Option<f32> {
        let undo = |lanes: &[Lane], binary| {
            let (op, mut args) = Builder::elementwise(&self.builder.program, lanes)?;
            let bounds = constants(&args.pop()?).filter(|_| op == Op::Zip(binary))?;
            bounds.iter().all(|&bound| bound == bounds[0]).then_some((args.pop()?, bounds[0]))
        };
        let (raised, most) = undo(clipped, Binary::Min)?;
        let (inner, least) = undo(&raised, Binary::Max)?;
        (inner == x && least == -most && most > 0.0 && most.is_finite()).then_some(most)
    }

    /// Lowers the body once for each iteration.
    fn write_out(&mut self, call: &Call<'a>, graph: &'a Graph) -> Result<Vec<Tensor>> {
        let (most, mut goes_on) = (call.int(0)?.unwrap_or(i64::MAX), call.int(1)?);
        let mut variables =
            (2..call.inputs.len()).map(|n| call.input(n).cloned()).collect::<Result<Vec<_>>>()?;
        let mut stacks = vec![Vec::new(); graph.outputs.len() - 1 - variables.len()];
        for iteration in 0..most {
            if goes_on == Some(0) {
                break;
            }
            ensure!(
                iteration < limits::OPERATIONS as i64,
                "it is no cell, and has too many iterations to be written out"
            );
            let inputs = [iteration, 1].map(|value| Tensor::ints(vec![], [value]));
            let mut outputs =
                self.graph(graph, inputs.into_iter().chain(variables.clone()).collect())?;
            let condition = outputs.remove(0);
            if goes_on.is_some() {
                goes_on = condition.as_ints()?.first().copied();
            }
            for (stack, each) in stacks.iter_mut().zip(outputs.split_off(variables.len())) {
                stack.push(self.reshaped(&each, [&[1], &each.shape[..]].concat())?);
            }
            variables = outputs;
        }
        for stack in stacks {
            ensure!(!stack.is_empty(), "it never runs");
            variables.push(self.concat(&stack.iter().collect::<Vec<_>>(), Some(0))?);
        }
        Ok(variables)
    }
}

fn of_one_step(tensor: &Tensor) -> Result<&[Lane]> {
    let current = matches!(tensor.when, When::Now | When::Always);
    ensure!(current, "its body gives a value that does not belong to the current step");
    Ok(tensor.lanes()?)
}

/// The name that `name` is a copy of.
fn source<'a>(body: &'a Graph, mut name: &'a str) -> &'a str {
    for node in body.nodes.iter().rev().filter(|node| node.op == "Identity") {
        if node.outputs.first().is_some_and(|output| output == name) {
            name = &node.inputs[0];
        }
    }
    name
}

/// How many times the loop runs, given the condition that its body computes.
fn iterations(call: &Call, condition: &Tensor) -> Result<i64> {
    let scalar = |tensor: &Tensor| match tensor.lengths()? {
        [only] => Ok(only.value),
        _ => bail!("its trip count and its condition must be single values"),
    };
    let most = call.optional(0).map_or(Ok(i64::MAX), scalar)?;
    // With no condition among its inputs, a loop ignores the one from its body.
    let Some(starts) = call.optional(1) else { return Ok(most) };
    Ok(most.min(match condition.data {
        _ if scalar(starts)? == 0 => 0,
        Data::Below(end) => end.max(0).saturating_add(1),
        _ if scalar(condition)? == 0 => 1,
        _ => i64::MAX,
    }))
}
