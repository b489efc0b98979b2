//! The RNN, GRU and LSTM operators.

use elman::activation::Activation;

use super::activations::named;
use super::arithmetic::weights;
use super::window::stack;
use super::{Call, Lowering, Need};
use crate::error::{Result, quoted};
use crate::ops::{Cell, CellKind, Op, Scan};
use crate::program::{Clock, Lane, Vector};
use crate::read::Node;
use crate::tensor::{Frame, Tensor, When, volume};

impl Lowering<'_> {
    pub(super) fn recurrent(&mut self, call: &Call) -> Result<Vec<Tensor>> {
        let backward: &[bool] = match call.node.text("direction")?.unwrap_or("forward") {
            "forward" => &[false],
            "reverse" => &[true],
            "bidirectional" => &[false, true],
            other => bail!("its direction {} is not known", quoted(other)),
        };
        ensure!(call.input(0)?.rank() == 3, "its input does not have three axes");
        // From here on the batch goes first, as it does with `layout`.
        let is_sorted = call.node.flag("layout", false)?;
        let sorted = |x: &Tensor| if is_sorted { Ok(x.clone()) } else { x.transpose(&[1, 0, 2]) };
        let mut x = sorted(call.input(0)?)?;
        let [batch, steps, inputs] = [0, 1, 2].map(|axis| x.shape[axis]);
        // The only frame of a sequence is that sequence.
        let given = x.when;
        if let (When::At(Frame { index: 0, is_last: true, clock }), 1) = (given, steps) {
            x.when = When::along(1, clock);
        }
        let time = x.time_on(1);
        if time.is_some() {
            self.see_cell_along();
        }
        // With time for its batch, it may well have a state for each step.
        for state in call.inputs.iter().skip(5).take(2).flatten().filter(|_| x.time_on(0).is_none())
        {
            self.see_initial_state(state);
        }
        self.seen.cell_across |= time.is_none() && x.when != When::End && steps > 1;
        self.seen.cell_batched |= x.time_on(0).is_some() && steps == 1;
        self.seen.cell_once |= time.is_none() && steps == 1;
        self.see_cell(x.when, steps);
        if let When::Before(input) = x.when {
            return Err(self.stray(input));
        }
        if x.time_on(2).is_some() {
            self.seen.cell_across = true;
            bail!("it takes the steps as its features");
        }
        if time.is_some_and(|time| time.group > 1 || backward != [false]) {
            return Err(self.needs_window(
                Need::Layer,
                "it runs backwards in time, as a bidirectional layer does",
            ));
        }
        if let Some(lengths) = call.optional(4) {
            ensure!(
                lengths
                    .lengths()
                    .is_ok_and(|all| all.iter().all(|length| length.value == steps as i64)),
                "it has sequence lengths. Export it without packing or masking: a stream just stops"
            );
        }
        let cells = (0..backward.len()).map(|way| cell(call, inputs, way, backward.len()));
        let cells = cells.collect::<Result<Vec<_>>>()?;
        let (hidden, parts) = (cells[0].hidden, cells[0].parts().len());
        let state_shape = vec![batch, cells.len(), hidden];
        let mut operands = vec![x.clone()];
        for part in 0..parts {
            let Some(given) = call.optional(5 + part) else {
                operands.push(Tensor::floats(
                    vec![1, cells.len(), hidden],
                    vec![0.0; cells.len() * hidden],
                ));
                continue;
            };
            let given = if given.rank() == 3 { sorted(given)? } else { given.clone() };
            ensure!(
                given.shape == state_shape,
                "its initial state has the shape {:?}, which does not fit its input. If the batch \
                 and time are mixed up, `batch_first` was left off",
                call.input(5 + part)?.shape
            );
            operands.push(given);
        }

        // A layer of one step is a plain function, which may stand in an unrolled loop.
        let is_carried = time.is_some() || self.reading.axis.is_none() && steps == 1;
        let (operands, when) = if is_carried {
            (operands, x.when)
        } else {
            self.together(&operands.iter().collect::<Vec<_>>(), 3)?
        };
        let (x, clock) = match time {
            Some(time) => self.known(x.lanes()?, time.clock)?,
            None => (operands[0].broadcast(&x.shape, when)?.lanes()?.to_vec(), Clock::INPUT),
        };
        let state_when = if time.is_some() { When::End } else { when };
        let rows = operands[0].step_shape()[0];
        self.builder.spend(volume(&[rows, operands[0].step_shape()[1] + parts, hidden])?)?;

        let (mut each, mut finals) = (Vec::new(), vec![Vec::new(); parts]);
        for (way, cell) in cells.into_iter().enumerate() {
            let (mut slots, mut state) = (Vec::new(), Vec::new());
            for part in &operands[1..] {
                ensure!(time.is_none() || part.time().is_none(), "its initial state is a sequence");
                let initial =
                    part.broadcast(&state_shape, state_when)?.select(1, &[way])?.lanes()?.to_vec();
                let (slot, lanes) =
                    self.carry(initial, if is_carried { part.when } else { When::Now }, clock)?;
                slots.push(slot);
                state.push(lanes);
            }
            let args = vec![x.clone(), stack(&slices(&state), rows)];
            let is_scan = time.is_none() && steps > 1;
            let op = if is_scan {
                Op::Scan(Scan { cell, steps, backward: backward[way], bound: None })
            } else {
                Op::Cell(cell)
            };
            let result = self.builder.apply(op, args)?;
            let (hiddens, last) = result.split_at(result.len() - rows * parts * hidden);
            let part = |part| {
                last.chunks(hidden).skip(part).step_by(parts).flatten().copied().collect::<Vector>()
            };
            each.push(if is_scan { hiddens.to_vec() } else { part(0) });
            for (number, slot) in slots.into_iter().enumerate() {
                slot.inspect(|&slot| self.builder.program.slots[slot].next = part(number));
                finals[number].push(self.hold(part(number), clock)?);
            }
        }

        let when = match given {
            _ if time.is_none() => when,
            When::At(_) => given,
            _ => When::along(1, clock),
        };
        let lanes = stack(&slices(&each), each[0].len() / hidden);
        let y = Tensor::new(vec![batch, steps, backward.len(), hidden], when, lanes);
        let mut outputs = vec![if is_sorted { y } else { y.transpose(&[1, 2, 0, 3])? }];
        for part in finals {
            outputs.push(sorted(&Tensor::new(
                state_shape.clone(),
                state_when,
                stack(&slices(&part), rows),
            ))?);
        }
        Ok(outputs)
    }
}

fn slices(vectors: &[Vector]) -> Vec<&[Lane]> {
    vectors.iter().map(Vec::as_slice).collect()
}

/// The cell for direction `way` of `ways`.
fn cell(call: &Call, inputs: usize, way: usize, ways: usize) -> Result<Cell> {
    let node = call.node;
    let kind = match node.op.as_str() {
        "RNN" => CellKind::Rnn,
        "GRU" => CellKind::Gru,
        _ => CellKind::Lstm,
    };
    let hidden = call.input(2)?.shape.last().copied().unwrap_or(0);
    let declared = node.int("hidden_size")?.unwrap_or(hidden as i64);
    ensure!(hidden > 0 && declared == hidden as i64, "its `hidden_size` does not fit its weights");
    ensure!(inputs > 0 && call.input(0)?.len() > 0, "its input is empty");

    let rows = kind.gates() * hidden;
    let checked = |tensor: &Tensor, name: &str, shape: &[usize]| {
        let found = &tensor.shape;
        ensure!(found == shape, "its {name} has the shape {found:?}, not {shape:?}");
        weights(&if ways == 1 { tensor.clone() } else { tensor.select(0, &[way])? })
    };
    let optional = |position, name, len| {
        call.optional(position).map(|tensor| checked(tensor, name, &[ways, len])).transpose()
    };
    let clip = node.float("clip")?;
    ensure!(clip.is_none_or(|clip| clip > 0.0), "its `clip` is not positive");
    let count = kind.activations().len();
    Ok(Cell {
        kind,
        inputs,
        hidden,
        w: checked(call.input(1)?, "W", &[ways, rows, inputs])?,
        r: checked(call.input(2)?, "R", &[ways, rows, hidden])?,
        b: optional(3, "B", 2 * rows)?,
        spelled: false,
        stored: None,
        peepholes: optional(7, "P", 3 * hidden)?.filter(|p| p.iter().any(|&value| value != 0.0)),
        activations: activations(node, kind, ways)?[way * count..][..count].to_vec(),
        clip,
        reset_before: kind == CellKind::Gru && !node.flag("linear_before_reset", false)?,
        input_forget: node.flag("input_forget", false)?,
    })
}

/// The activations of each direction in turn.
fn activations(node: &Node, kind: CellKind, ways: usize) -> Result<Vec<Activation>> {
    let Some(names) = node.texts("activations")? else {
        return Ok(kind.activations().repeat(ways));
    };
    let count = kind.activations().len() * ways;
    // The operator's own default for an RNN lists both directions, and some exporters copy it.
    let doubled = kind == CellKind::Rnn && names.len() == 2;
    ensure!(names.len() == count || doubled, "it must list {count} activations");
    let mut alphas = node.floats("activation_alpha")?.unwrap_or_default().iter().copied();
    let mut betas = node.floats("activation_beta")?.unwrap_or_default().iter().copied();
    names[..count].iter().map(|name| named(name, || alphas.next(), || betas.next())).collect()
}
