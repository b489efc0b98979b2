//! Makes the steps of a quantised, unrolled cell alike again, so that lowering can roll them up.
//!
//! The converter calibrates each step apart. So the same gate has another range at each step, and
//! the same bias is rounded to another grid: `0.3` may be `0.30005` at one step and `0.2988` at the
//! next. Here those ranges are left out, as a fused LSTM's are, and of the roundings of one constant
//! the finest stands for all.

use std::collections::{HashMap, HashSet};

use super::flatbuffer::File;
use super::schema::{Operator, Subgraph, Tensor};
use crate::error::Result;

/// What a cell does between its products.
const GATES: &str = "ADD LOGISTIC MAXIMUM MINIMUM MUL QUANTIZE RELU RELU6 RESHAPE SLICE SPLIT \
    SPLIT_V STRIDED_SLICE SUB TANH";

/// The most gates in a cell. The first step may have the bias of each as a constant of its own.
const MOST_GATES: usize = 4;

#[derive(Default)]
pub struct Cells {
    /// The tensors whose own ranges are left out, each with the ceiling that it has instead.
    pub ceilings: HashMap<usize, f32>,
    /// Constants, with the values to use for them.
    pub constants: Vec<(usize, Vec<f32>)>,
}

/// The values of a constant, each with the step of its grid.
type Rounded = Vec<[f32; 2]>;

pub fn survey(graph: &Subgraph, file: &File) -> Result<Cells> {
    let weights = |operator: &Operator| {
        let is_quantized = operator.outputs.iter().all(|&it| graph.tensors[it].is_quantized());
        operator.input(1).filter(|_| operator.kind == "FULLY_CONNECTED" && is_quantized)
    };
    let mut uses: HashMap<usize, usize> = HashMap::new();
    graph.operators.iter().filter_map(weights).for_each(|it| *uses.entry(it).or_default() += 1);

    // A cell is what follows from a product that is done several times, if that leads to another.
    let (mut inside, mut operators, mut recurs) = (HashSet::new(), Vec::new(), false);
    for operator in &graph.operators {
        let follows = operator.inputs.iter().flatten().any(|input| inside.contains(input));
        let is_repeated = weights(operator).is_some_and(|weights| uses[&weights] > 1);
        if is_repeated || follows && GATES.split(' ').any(|kind| kind == operator.kind) {
            recurs |= is_repeated && follows;
            inside.extend(&operator.outputs);
            operators.push(operator);
        }
    }
    if !recurs {
        return Ok(Cells::default());
    }

    let mut constants = Vec::new();
    for operator in &operators {
        let operands = operator.inputs.iter().skip(if weights(operator).is_some() { 2 } else { 0 });
        let is_rounded = |it: &&usize| {
            graph.tensors[**it].is_quantized() && !graph.tensors[**it].data.is_empty()
        };
        constants.extend(operands.flatten().filter(is_rounded));
        if stands_for_relu(operator, graph) {
            operator.outputs.iter().for_each(|output| _ = inside.remove(output));
        }
    }
    // Nothing else bounds a ReLU's state, and without a bound it could not be an integer.
    let rectified = operators.iter().filter(|it| has_relu(it)).flat_map(|it| &it.outputs);
    let tops = rectified.clone().filter_map(|&it| graph.tensors[it].range().ok());
    let highest = tops.fold(0.0, |highest, [_, top]| top.max(highest));
    let mut ceilings: HashMap<_, _> = inside.into_iter().map(|it| (it, f32::INFINITY)).collect();
    ceilings.extend(rectified.map(|&it| (it, highest)));
    Ok(Cells { ceilings, constants: unify(constants, graph, file)? })
}

fn has_relu(operator: &Operator) -> bool {
    let is_sum = matches!(operator.kind, "ADD" | "FULLY_CONNECTED");
    operator.kind == "RELU" || is_sum && operator.options.scalar::<i8>(0) == Ok(1)
}

/// Whether a sum's range starts at zero, and no activation of its own explains that.
fn stands_for_relu(operator: &Operator, graph: &Subgraph) -> bool {
    let starts_at_zero = |&it: &usize| graph.tensors[it].range().is_ok_and(|[low, _]| low == 0.0);
    matches!(operator.kind, "ADD" | "FULLY_CONNECTED")
        && operator.options.scalar::<i8>(0) == Ok(0)
        && operator.outputs.iter().any(starts_at_zero)
}

/// Gives each constant the values of a longer or finer one that it could be a rounding of.
fn unify(mut tensors: Vec<usize>, graph: &Subgraph, file: &File) -> Result<Vec<(usize, Vec<f32>)>> {
    tensors.sort_unstable();
    tensors.dedup();
    let mut constants = Vec::new();
    for index in tensors {
        file.spend(graph.tensors[index].len() / 16)?;
        constants.extend(rounded(&graph.tensors[index]).map(|values| (index, values)));
    }
    constants.sort_by(|(_, a), (_, b)| b.len().cmp(&a.len()).then(a[0][1].total_cmp(&b[0][1])));

    // A GRU takes its update gate from exactly 1.
    let (mut originals, mut unified) = (vec![vec![[1.0, 0.0]]], Vec::new());
    for (index, values) in constants {
        file.spend(originals.len())?;
        let agree = |part: &&[[f32; 2]]| {
            let is_near = |([a, a_step], [b, b_step]): (&[f32; 2], &[f32; 2])| {
                (a - b).abs() <= 0.501 * (a_step + b_step)
            };
            part.iter().zip(&values).all(is_near)
        };
        let wholes = originals.iter().filter(|whole| whole.len() <= MOST_GATES * values.len());
        match wholes.flat_map(|whole| whole.chunks_exact(values.len())).find(agree) {
            Some(part) => unified.push((index, part.iter().map(|&[value, _]| value).collect())),
            None => originals.push(values),
        }
    }
    Ok(unified)
}

fn rounded(tensor: &Tensor) -> Option<Rounded> {
    let values = tensor.decode(tensor.data).ok()?.as_floats().ok()?;
    let has_steps = tensor.scales.len() == 1 || tensor.scales.len() == values.len();
    let steps = tensor.scales.iter().cycle();
    has_steps.then(|| values.into_iter().zip(steps).map(|(value, &step)| [value, step]).collect())
}
