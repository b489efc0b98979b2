//! Keeps weights that are all alike from changing an updatable model's structure.
//!
//! A norm that was never trained has scales of 1 and offsets of 0. The compiler would drop both, and
//! the firmware would have no place for those of the retrained model. Likewise it would keep just one
//! of a PReLU's equal slopes. So the last value of such a tensor is moved by two units in its last
//! place, which is no more than rounding does.

use crate::Options;
use crate::lower::{Lowered, lower};
use crate::read::{Attribute, Graph, Node, Onnx};
use crate::tensor::Tensor;

/// `onnx` lowered with such values moved, or else as it was lowered before, which is `plain`.
///
/// Not all such tensors are weights: the first step of an unrolled cell may add zeros. If moving them
/// changes which layers are found, none is moved.
pub fn nudged(onnx: &mut Onnx, options: &Options, plain: Lowered) -> Lowered {
    let outline = |Lowered { program, .. }: &Lowered| {
        let layers = program.nodes.iter().filter(|node| node.op.layer().is_some());
        (layers.map(|node| node.op.label()).collect::<Vec<_>>(), program.state_len())
    };
    let again = nudge(&mut onnx.graph).then(|| lower(onnx, options).ok()).flatten();
    again.filter(|again| outline(again) == outline(&plain)).unwrap_or(plain)
}

/// Gives each node of `graph` that has such weights a copy of its own, since exporters merge equal
/// tensors. Gives whether there was any.
fn nudge(graph: &mut Graph) -> bool {
    let mut found = false;
    for id in 0..graph.nodes.len() {
        for input in 0..graph.nodes[id].inputs.len() {
            let Some(tensor) = moved(graph, &graph.nodes[id], input) else { continue };
            let name = format!("{}\0{id}\0{input}", graph.nodes[id].inputs[input]);
            graph.constants.insert(name.clone(), tensor);
            graph.nodes[id].inputs[input] = name;
            found = true;
        }
        for (_, attribute) in &mut graph.nodes[id].attributes {
            if let Attribute::Graph(body) = attribute {
                found |= nudge(body);
            }
        }
    }
    found
}

fn moved(graph: &Graph, node: &Node, input: usize) -> Option<Tensor> {
    // Zeros in a product are a first state, and ones in a sum are a gate's complement.
    let is_weight: fn(f32) -> bool = match (node.op.as_str(), input) {
        ("Add" | "Sub", _) => |value| value != 1.0,
        ("Mul" | "Div", _) => |value| value != 0.0,
        ("PRelu", 1) | ("Gemm" | "Conv" | "ConvTranspose", 2) | ("LSTM", 7) => |_| true,
        (norm, 1 | 2) if norm.ends_with("Normalization") => |_| true,
        _ => return None,
    };
    let tensor = constant(graph, &node.inputs[input])?;
    let mut values = tensor.as_floats().ok()?;
    let (last, others) = values.split_last_mut()?;
    let is_uniform = !others.is_empty() && others.iter().all(|value| value == last);
    if !(is_uniform && last.is_finite() && is_weight(*last)) {
        return None;
    }
    *last = if *last == 0.0 { f32::MIN_POSITIVE } else { *last * (1.0 - 2.0 * f32::EPSILON) };
    Some(Tensor::floats(tensor.shape.clone(), values))
}

/// The tensor of this name. PyTorch reaches a merged one through an `Identity`.
fn constant<'a>(graph: &'a Graph, name: &String) -> Option<&'a Tensor> {
    let is_alias = |node: &&Node| node.op == "Identity" && node.outputs.contains(name);
    let alias = || graph.nodes.iter().find(is_alias)?.inputs.first();
    graph.constants.get(name).or_else(|| graph.constants.get(alias()?))
}
