//! A layer as plain matrix products and the arithmetic between them, so that one way of rounding, and
//! between floats one kernel, serves dense layers, convolutions and cells alike.

use super::interval::Interval;
use crate::error::Result;
use crate::limits;
use crate::ops::{Binary, Cell, CellKind, Conv, Dense, Map, Op, Slide, Window};
use crate::program::{Builder, Lane, Node, Vector};

/// `node` as a convolution, if it is one or a dense layer: that has one tap, at each of its rows.
pub fn convolution(node: &Node) -> Option<Conv> {
    match &node.op {
        Op::Conv(conv) => Some(conv.clone()),
        Op::Dense(dense) => Some(Conv {
            groups: 1,
            inputs: dense.inputs,
            outputs: dense.outputs(),
            weights: dense.weights.clone(),
            bias: dense.bias.clone(),
            relu: false,
            window: Window::Row(1, Slide::each(node.shape[0])),
        }),
        _ => None,
    }
}

impl Conv {
    /// The weights of one output.
    pub fn columns(&self) -> usize {
        self.weights.len() / (self.groups * self.outputs)
    }

    /// What its results are clamped to.
    pub fn limits(&self) -> Interval {
        if self.relu { Interval(0.0, f64::INFINITY) } else { Interval::ALL }
    }

    /// Whether its window reaches beyond `operands`.
    pub fn is_padded(&self, operands: &[Vector]) -> bool {
        let pads = |slide: Slide| slide.before + slide.after > 0 || slide.ceil;
        match self.window {
            Window::Row(_, along) => pads(along) || operands.iter().any(Vec::is_empty),
            Window::Image(down, along) => pads(down) || pads(along),
        }
    }

    /// Calls `take` with what is under the window, for each position and group. Padding is `zero`.
    fn patches<T: Copy>(&self, operands: &[&[T]], zero: T, mut take: impl FnMut(usize, &[T])) {
        let (along, channels) = (self.window.along(), self.groups * self.inputs);
        let (down, rows): (Slide, Vec<&[T]>) = match self.window {
            Window::Row(taps, _) => (Slide { taps, ..Slide::each(taps) }, operands.to_vec()),
            Window::Image(down, _) => (down, operands[0].chunks(along.len * channels).collect()),
        };
        let [height, width] = [down, along].map(|slide| slide.outputs().unwrap_or(0));
        let (zeros, mut patch) = (vec![zero; channels], Vec::new());
        for position in 0..height * width {
            let read = |tap: usize| {
                let row = rows[down.reads(position / width, tap / along.taps)?];
                row.chunks(channels).nth(along.reads(position % width, tap % along.taps)?)
            };
            let taps: Vec<&[T]> =
                (0..down.taps * along.taps).map(|tap| read(tap).unwrap_or(&zeros)).collect();
            for group in 0..self.groups {
                patch.clear();
                taps.iter()
                    .for_each(|tap| patch.extend(&tap[group * self.inputs..][..self.inputs]));
                take(group, &patch);
            }
        }
    }
}

/// The matrices of `node`: one for each group of a convolution, or those of a cell on its input and on
/// its state. Other operations have none.
pub fn matrices(node: &Node) -> Vec<Dense> {
    if let Some(conv) = convolution(node) {
        let group = |(group, weights): (usize, &[f32])| Dense {
            inputs: conv.columns(),
            weights: weights.into(),
            bias: conv
                .bias
                .as_ref()
                .map(|bias| bias[group * conv.outputs..][..conv.outputs].into()),
        };
        return conv.weights.chunks(conv.columns() * conv.outputs).enumerate().map(group).collect();
    }
    let Some(cell) = node.op.cell() else { return Vec::new() };
    let (hidden, rows) = (cell.hidden, cell.kind.gates() * cell.hidden);
    let bias = |start: usize, end: usize| cell.b.as_ref().map(|b| b[start..end].into());
    let recurrent = |start: usize, end: usize| Dense {
        inputs: hidden,
        weights: cell.r[start * hidden..end * hidden].into(),
        bias: bias(rows + start, rows + end),
    };
    // A GRU that resets first has to wait for that gate with its last rows.
    let together = if cell.reset_before { 2 * hidden } else { rows };
    let input = Dense { inputs: cell.inputs, weights: cell.w.clone(), bias: bias(0, rows) };
    let last = cell.reset_before.then(|| recurrent(together, rows));
    [input, recurrent(0, together)].into_iter().chain(last).collect()
}

/// Calls `take` with each vector that one of those matrices is given, when `node` makes `y` of `x`.
/// The last rows of a GRU that resets first get none, and so are rounded plainly.
pub fn vectors(node: &Node, x: &[&[f32]], y: &[f32], mut take: impl FnMut(usize, &[f32])) {
    match (&node.op, node.op.cell()) {
        (Op::Dense(dense), _) => x[0].chunks(dense.inputs).for_each(|row| take(0, row)),
        (Op::Conv(conv), _) => conv.patches(x, 0.0, take),
        (op, Some(cell)) => {
            x[0].chunks(cell.inputs).for_each(|row| take(0, row));
            match op {
                Op::Scan(_) => {
                    y[..y.len() - x[1].len()].chunks(cell.hidden).for_each(|h| take(1, h))
                }
                _ => x[1].chunks(cell.state_len()).for_each(|state| take(1, &state[..cell.hidden])),
            }
        }
        _ => {}
    }
}

/// Whether [`expand`] takes `node`.
pub fn can_expand(node: &Node) -> bool {
    match (&node.op, node.op.cell()) {
        (Op::Dense(_), _) => true,
        // Its patches are copied out, which takes RAM.
        (Op::Conv(conv), _) => {
            conv.groups == 1 && node.shape[0] * conv.columns() <= limits::WIDTH / 4
        }
        (Op::Scan(_), _) | (_, None) => false,
        (_, Some(cell)) => cell.peepholes.is_none() && cell.clip.is_none() && !cell.input_forget,
    }
}

/// The result of `op` for `args`, computed with `products` in the place of its [`matrices`].
pub fn expand(builder: &mut Builder, op: &Op, args: &[Vector], products: &[Op]) -> Result<Vector> {
    match op {
        Op::Cell(cell) => step(builder, cell, args, products),
        Op::Clipped(clipped) => {
            let state = step(builder, &clipped.cell, args, products)?;
            let (h, c) = state.split_at(clipped.cell.hidden);
            let c = builder.zip(Binary::Max, c, &vec![clipped.limits[0].into(); c.len()])?;
            let c = builder.zip(Binary::Min, &c, &vec![clipped.limits[1].into(); c.len()])?;
            Ok([h, &c].concat())
        }
        Op::Conv(conv) => {
            let (operands, mut patches) = (args.iter().map(Vec::as_slice), Vec::new());
            conv.patches(&operands.collect::<Vec<_>>(), Lane::ZERO, |_, patch| {
                patches.extend(patch)
            });
            let y = builder.apply(products[0].clone(), vec![patches])?;
            if conv.relu { builder.map(Map::RELU, &y) } else { Ok(y) }
        }
        _ => builder.apply(products[0].clone(), args.to_vec()),
    }
}

/// The equations of `docs/operators.md`, for each entry of the batch.
fn step(builder: &mut Builder, cell: &Cell, args: &[Vector], products: &[Op]) -> Result<Vector> {
    let (hidden, batch) = (cell.hidden, args[0].len() / cell.inputs);
    // Gate or part `n` of each entry.
    let part = |all: &[Lane], n: usize| -> Vector {
        all.chunks(all.len() / batch)
            .flat_map(|entry| &entry[n * hidden..][..hidden])
            .copied()
            .collect()
    };
    let h = part(&args[1], 0);
    let from_x = builder.apply(products[0].clone(), vec![args[0].clone()])?;
    let from_h = builder.apply(products[1].clone(), vec![h.clone()])?;
    let activation = |n: usize| Map::Activation(cell.activations[n]);
    let mut gate = |n: usize, function: Map| {
        let sum = builder.zip(Binary::Add, &part(&from_x, n), &part(&from_h, n))?;
        builder.map(function, &sum)
    };
    match cell.kind {
        CellKind::Rnn => gate(0, activation(0)),
        CellKind::Gru => {
            let (update, reset) = (gate(0, activation(0))?, gate(1, activation(0))?);
            let remembered = if cell.reset_before {
                let kept = builder.zip(Binary::Mul, &reset, &h)?;
                builder.apply(products[2].clone(), vec![kept])?
            } else {
                builder.zip(Binary::Mul, &reset, &part(&from_h, 2))?
            };
            let sum = builder.zip(Binary::Add, &remembered, &part(&from_x, 2))?;
            let candidate = builder.map(activation(1), &sum)?;
            let change = builder.zip(Binary::Sub, &h, &candidate)?;
            let change = builder.zip(Binary::Mul, &update, &change)?;
            builder.zip(Binary::Add, &change, &candidate)
        }
        CellKind::Lstm => {
            let [input, output, forget] = [0, 1, 2].map(|n| gate(n, activation(0)));
            let candidate = gate(3, activation(1))?;
            let written = builder.zip(Binary::Mul, &input?, &candidate)?;
            let kept = builder.zip(Binary::Mul, &forget?, &part(&args[1], 1))?;
            let c = builder.zip(Binary::Add, &kept, &written)?;
            let squashed = builder.map(activation(2), &c)?;
            let h = builder.zip(Binary::Mul, &output?, &squashed)?;
            Ok(h.chunks(hidden).zip(c.chunks(hidden)).flat_map(|(h, c)| [h, c].concat()).collect())
        }
    }
}
