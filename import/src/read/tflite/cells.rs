//! The fused LSTM, RNN and SVDF operators.
//!
//! A cell is spelled out in a loop, as Keras would write it, and lowering finds the library's cell
//! in that. ONNX's LSTM would not do: it cannot clip the cell state.

use super::operators::Activation;
use super::schema::{Operator, Subgraph};
use super::translate::{Call, Translator};
use super::writer::{Value, Writer};
use crate::error::Result;
use crate::read::Attribute::{Float, Int};

/// From here on, `tanh` is within 3e-7 of 1.
const SATURATED: f32 = 8.0;

/// What layer normalisation adds to the variance.
const EPSILON: f32 = 1e-8;

/// One direction of a layer.
struct Cell {
    /// Those of all gates, one above the other.
    weights: Value,
    recurrent: Value,
    bias: Value,
    activation: Activation,
    lstm: Option<Lstm>,
}

/// What an LSTM has besides its products.
struct Lstm {
    /// In Keras's order. Without the first, the input gate is one minus the forget gate.
    gates: Vec<Gate>,
    /// The bound of the cell state.
    clip: Option<f32>,
    projection: Option<Projection>,
}

struct Gate {
    peephole: Option<Value>,
    /// The scale and the bias of its layer normalisation.
    norm: Option<[Value; 2]>,
}

/// A dense layer that gives `h`, and the bound of that.
struct Projection {
    weights: Value,
    bias: Value,
    clip: Option<f32>,
}

fn clipped(w: &Writer, x: Value, bound: Option<f32>) -> Value {
    bound.map_or(x, |bound| w.clamp(x, [-bound, bound]))
}

impl Gate {
    /// What goes into its activation, for its `sum` of products and the cell state `c`.
    fn input(&self, w: &Writer, sum: Value, c: Value) -> Value {
        let sum = self.peephole.map_or(sum, |it| w.op("Add", &[sum, w.op("Mul", &[c, it])]));
        self.norm.map_or(sum, |[scale, bias]| {
            w.with("LayerNormalization", &[sum, scale, bias], vec![("epsilon", Float(EPSILON))])
        })
    }
}

impl Lstm {
    /// The next `[h, c]`, for the `sum` of all gates' products.
    fn step(&self, w: &Writer, sum: Value, c: Value, activation: Activation) -> Vec<Value> {
        let sums = w.node("Split", &[sum], vec![("axis", Int(1))], self.gates.len());
        let input = |gate: usize, c| self.gates[gate].input(w, sums[gate], c);
        let open = |gate, c| w.op("Sigmoid", &[input(gate, c)]);
        let [forget, candidate, output] = [3, 2, 1].map(|from_end| self.gates.len() - from_end);

        let kept = open(forget, c);
        let written = if forget > 0 { open(0, c) } else { w.op("Sub", &[w.float(1.0), kept]) };
        let new = w.op("Mul", &[written, activation.apply(w, input(candidate, c))]);
        let unclipped = w.op("Add", &[w.op("Mul", &[kept, c]), new]);
        let c = clipped(w, unclipped, self.clip);
        // Where `h` cannot tell, the clip comes after it, so that the cell stays a plain LSTM.
        let is_flat = activation == Activation::Tanh && self.clip >= Some(SATURATED);
        let squashed = activation.apply(w, if is_flat { unclipped } else { c });
        let h = w.op("Mul", &[open(output, c), squashed]);
        let project = |it: &Projection| clipped(w, w.dense(h, it.weights, it.bias), it.clip);
        vec![self.projection.as_ref().map_or(h, project), c]
    }
}

impl Cell {
    /// The next `[h]` of an RNN, or `[h, c]` of an LSTM.
    fn step(&self, w: &Writer, x: Value, state: &[Value]) -> Vec<Value> {
        let products =
            [w.dense(x, self.weights, self.bias), w.dense(state[0], self.recurrent, Value::NONE)];
        let sum = w.op("Add", &products);
        match &self.lstm {
            Some(lstm) => lstm.step(w, sum, state[1], self.activation),
            None => vec![self.activation.apply(w, sum)],
        }
    }

    /// Runs along the first axis of `x`. Gives the last state, and then `h` at each step.
    fn run(&self, w: &Writer, x: Value, state: &[Value]) -> Result<Vec<Value>> {
        let inputs: Vec<Value> = (0..2 + state.len()).map(|_| w.fresh()).collect();
        let body = w.graph(&inputs, || {
            let next = self.step(w, w.op("Gather", &[x, inputs[0]]), &inputs[2..]);
            Ok([&inputs[1..2], &next, &next[..1]].concat())
        })?;
        let inputs = [&[w.length(x, 0), Value::NONE], state].concat();
        Ok(w.node("Loop", &inputs, vec![("body", body)], state.len() + 1))
    }
}

/// The time axis of a fused layer's input, unless it takes one step.
fn time_axis(operator: &Operator) -> Result<Option<usize>> {
    let is_first = match operator.kind {
        "UNIDIRECTIONAL_SEQUENCE_LSTM" => operator.options.flag(3)?,
        "BIDIRECTIONAL_SEQUENCE_LSTM" => operator.options.get::<u8>(4)? != Some(0),
        "UNIDIRECTIONAL_SEQUENCE_RNN" | "BIDIRECTIONAL_SEQUENCE_RNN" => operator.options.flag(0)?,
        _ => return Ok(None),
    };
    Ok(Some(usize::from(!is_first)))
}

/// How many steps a fused layer takes in a call, if that is fixed.
pub fn steps(operator: &Operator, graph: &Subgraph) -> Result<Option<usize>> {
    let Some(axis) = time_axis(operator)? else {
        return Ok(matches!(operator.kind, "LSTM" | "RNN" | "SVDF").then_some(1));
    };
    let x = operator.input(0).map(|x| &graph.tensors[x]).filter(|x| !x.is_open(axis));
    Ok(x.and_then(|x| x.shape.get(axis).copied()))
}

impl<'a> Translator<'a> {
    pub fn recurrent(&mut self, call: &Call<'a>) -> Result<Vec<Value>> {
        let (w, kind) = (call.writer, call.operator.kind);
        let (is_lstm, is_both) = (kind.ends_with("LSTM"), kind.starts_with("BI"));
        // For each direction: where its weights start among the inputs, and where its state is.
        let (ways, end): (&[(usize, &[usize])], _) = match (is_lstm, is_both) {
            (true, false) => (&[(1, &[18, 19])], 24),
            (true, true) => (&[(1, &[35, 36]), (18, &[37, 38])], 39),
            (false, false) => (&[(1, &[4])], 5),
            (false, true) => (&[(1, &[4]), (5, &[8])], 9),
        };
        ensure!(
            (end..call.inputs.len()).all(|position| !is_given(call, position)),
            "it has an auxiliary input, which is not supported"
        );
        let (axis, steps) = (time_axis(call.operator)?, steps(call.operator, call.graph)?);
        let sorted = |x| if axis == Some(1) { w.transpose(x, &[1, 0, 2]) } else { x };
        let x = sorted(call.input(0)?);

        let mut outputs = Vec::new();
        for (way, &(first, positions)) in ways.iter().enumerate() {
            let cell = if is_lstm { self.lstm(call, first, steps)? } else { rnn(call, first)? };
            let state = positions.iter().map(|&at| self.read_state(call, at, None));
            let state = state.collect::<Result<Vec<_>>>()?;
            let turned = |x| if way == 1 { w.reverse(x, 0) } else { x };
            let (next, y) = if axis.is_none() {
                let next = cell.step(w, x, &state);
                (next.clone(), next[0])
            } else if steps == Some(1) {
                let next = cell.step(w, w.op("Gather", &[x, w.int(0)]), &state);
                (next.clone(), w.op("Unsqueeze", &[next[0], w.ints(&[0])]))
            } else {
                let results = cell.run(w, turned(x), &state)?;
                (results.clone(), turned(results[state.len()]))
            };
            positions.iter().zip(next).for_each(|(&at, next)| self.write_state(call, at, next));
            outputs.push(sorted(y));
        }
        let merges = is_both && call.options.flag(if is_lstm { 3 } else { 2 })?;
        Ok(if merges { vec![w.along("Concat", &outputs, 2)] } else { outputs })
    }

    /// The inputs from `first` are four matrices on `x`, four on `h`, three peepholes, four biases,
    /// and a projection with its bias. With one direction, the scales of four norms follow the state.
    fn lstm(&self, call: &Call, first: usize, steps: Option<usize>) -> Result<Cell> {
        let given = |at: usize| is_given(call, first + at).then(|| call.optional(first + at));
        ensure!(
            call.tensor(first + 5)?.shape.len() == 2,
            "it has diagonal recurrent weights, which is not supported. Convert the cell unfused"
        );
        let numbers = usize::from(given(0).is_none())..4;
        let stacked = |at: usize| -> Result<Value> {
            let gates = numbers.clone().map(|gate| call.input(first + at + gate));
            Ok(call.writer.along("Concat", &gates.collect::<Result<Vec<_>>>()?, 0))
        };
        let has_norms =
            !call.operator.kind.starts_with("BI") && (19..23).any(|at| given(at).is_some());
        let gate = |gate: usize| {
            let norm = || Ok([call.input(first + 19 + gate)?, call.input(first + 11 + gate)?]);
            let norm: Option<Result<_>> = has_norms.then(norm);
            let peephole = [Some(8), Some(9), None, Some(10)][gate].and_then(given);
            Ok(Gate { peephole, norm: norm.transpose()? })
        };
        let bound = |field| call.number(field).map(|clip| (clip > 0.0).then_some(clip));
        let (bias, clip) = (given(16).unwrap_or(Value::NONE), bound(2)?);
        let projection = given(15).map(|weights| Projection { weights, bias, clip });

        let activation = Activation::fused(call, 0)?;
        // From zero, a step adds at most 1 to the cell state.
        let starts_afresh = !self.variables.last && activation == Activation::Tanh;
        let binds = |&clip: &f32| !starts_afresh || steps.is_none_or(|steps| steps as f32 > clip);
        let (gates, clip) = (numbers.clone().map(gate).collect::<Result<_>>()?, bound(1)?);
        Ok(Cell {
            weights: stacked(0)?,
            recurrent: stacked(4)?,
            bias: if has_norms { Value::NONE } else { stacked(11)? },
            activation,
            lstm: Some(Lstm { gates, clip: clip.filter(binds), projection }),
        })
    }

    /// Each filter has weights over the features, and others over its own latest results. An output
    /// is the sum of `rank` filters.
    pub fn svdf(&mut self, call: &Call<'a>) -> Result<Value> {
        let w = call.writer;
        let ([batch, _], [filters, memory]) =
            (call.tensor(0)?.dimensions()?, call.tensor(2)?.dimensions()?);
        let sum = |x, axis| w.with("ReduceSum", &[x, w.ints(&[axis])], vec![("keepdims", Int(0))]);

        let before = self.read_state(call, 4, Some(vec![batch, memory, filters]))?;
        let kept = w.op("Slice", &[before, w.ints(&[1]), w.ints(&[i64::MAX]), w.ints(&[1])]);
        let newest = w.dense(call.input(0)?, call.input(1)?, Value::NONE);
        let history = w.along("Concat", &[kept, w.op("Unsqueeze", &[newest, w.ints(&[1])])], 1);
        self.write_state(call, 4, history);

        let filtered = sum(w.op("Mul", &[history, w.transpose(call.input(2)?, &[1, 0])]), 1);
        let y = sum(w.reshape(filtered, w.ints(&[batch as i64, -1, call.options.int(0)?])), 2);
        Ok(if is_given(call, 3) { w.op("Add", &[y, call.input(3)?]) } else { y })
    }
}

fn rnn(call: &Call, first: usize) -> Result<Cell> {
    Ok(Cell {
        weights: call.input(first)?,
        recurrent: call.input(first + 1)?,
        bias: call.optional(first + 2),
        activation: Activation::fused(call, u16::from(call.operator.kind != "RNN"))?,
        lstm: None,
    })
}

/// Old files leave an input out by making it empty.
fn is_given(call: &Call, position: usize) -> bool {
    call.tensor(position).is_ok_and(|tensor| tensor.len() > 0)
}
