//! Quantised tensors as real values, and ONNX's QuantizeLinear and DequantizeLinear in those terms.
//!
//! Weights become exactly the values that their integers stand for. An activation is not rounded,
//! but it keeps its range: exporters drop a ReLU whose work the range does.

use std::collections::HashMap;

use super::proto::{self, element};
use super::{Attribute, Graph, Node};
use crate::error::Result;
use crate::limits;
use crate::tensor::{Tensor, index};

/// An integer `q` stands for `scale * (q - zero_point)`.
pub struct Grid<'a> {
    /// One of each, or one for each entry of `axis`.
    pub scales: &'a [f32],
    pub zero_points: &'a [i64],
    pub axis: i64,
}

impl Grid<'_> {
    /// The scale and the zero point of each value of a tensor in turn.
    fn each(&self, shape: &[usize]) -> Result<impl Iterator<Item = (f32, i64)>> {
        let (channels, points) = (self.scales.len(), self.zero_points.len());
        let mut run = 1;
        if channels != 1 {
            let axis = index(self.axis, shape.len())?;
            ensure!(shape[axis] == channels, "it does not have a scale for each channel");
            run = shape[axis + 1..].iter().product();
        }
        ensure!(points == 1 || points == channels, "it does not have a zero point for each scale");
        let channels = (0..shape.iter().product()).map(move |at: usize| at / run % channels);
        Ok(channels.map(move |channel| (self.scales[channel], self.zero_points[channel % points])))
    }

    pub fn reals(&self, shape: Vec<usize>, ints: &[i64]) -> Result<Tensor> {
        let real = |((scale, zero), &q): ((f32, i64), &i64)| {
            (f64::from(scale) * (q as f64 - zero as f64)) as f32
        };
        let values: Vec<f32> = self.each(&shape)?.zip(ints).map(real).collect();
        Ok(Tensor::floats(shape, values))
    }

    /// The real values of the least and the greatest integer.
    pub fn range(&self, bounds: [i64; 2]) -> Result<[f32; 2]> {
        ensure!(self.scales.len() == 1, "an activation has a scale for each channel. Give it one");
        let range = self.reals(vec![2], &bounds)?.as_floats()?;
        Ok([range[0], range[1]])
    }
}

/// What a file has quantised.
#[derive(Clone, Copy, Default)]
pub struct Stored {
    pub has_weights: bool,
    /// The bytes of its widest quantised activation, or 0 if all are floats.
    pub activation_bytes: usize,
}

/// The values of `TensorProto.DataType` that QuantizeLinear gives, with their bytes and bounds.
fn narrow(element: i64) -> Option<(usize, [i64; 2])> {
    match element {
        2 => Some((1, [0, 255])),
        3 => Some((1, [-128, 127])),
        4 => Some((2, [0, 65535])),
        5 => Some((2, [-32768, 32767])),
        _ => None,
    }
}

/// If a graph is quantised, gives its tensors of 8 or 16 bits 32, and tells what each had.
pub fn widen(graph: &mut proto::Graph) -> Result<Option<HashMap<String, i64>>> {
    if !graph.nodes.iter().any(|node| node.op == "DequantizeLinear") {
        return Ok(None);
    }
    let mut tensors: Vec<_> = graph.initializers.iter_mut().map(|t| (t.name.clone(), t)).collect();
    for node in graph.nodes.iter_mut().filter(|node| node.op == "Constant") {
        let value = node.attributes.first_mut().and_then(|value| value.tensor.as_deref_mut());
        tensors.extend(node.outputs.first().cloned().zip(value));
    }
    let is_narrow = |tensor: &proto::Tensor| narrow(tensor.element.into()).is_some();
    ensure!(
        !tensors.iter().any(|(_, tensor)| tensor.is_external && is_narrow(tensor)),
        "its quantised weights are in another file. Save the model without external data"
    );
    let bytes: usize = tensors.iter().map(|(_, t)| t.raw.len() * usize::from(is_narrow(t))).sum();
    check_size(bytes)?;
    Ok(Some(tensors.into_iter().filter_map(|(name, t)| Some((name, widened(t)?))).collect()))
}

/// A weight may be counted three times: as a float, as an integer, and as the value of that.
fn check_size(values: usize) -> Result<()> {
    let most = limits::WEIGHTS;
    ensure!(values <= 3 * most, "the model has more than the limit of {most} weights");
    Ok(())
}

fn widened(tensor: &mut proto::Tensor) -> Option<i64> {
    let (size, [least, _]) = narrow(tensor.element.into())?;
    let raw = std::mem::take(&mut tensor.raw);
    tensor.ints32.extend(raw.chunks_exact(size).map(|bytes| match (bytes, least < 0) {
        (&[low, high], true) => i32::from(i16::from_le_bytes([low, high])),
        (&[low, high], false) => i32::from(u16::from_le_bytes([low, high])),
        (_, true) => i32::from(bytes[0] as i8),
        (_, false) => i32::from(bytes[0]),
    }));
    Some(std::mem::replace(&mut tensor.element, element::INT32).into())
}

/// Takes QuantizeLinear and DequantizeLinear out of a graph.
pub struct Rewrite<'a> {
    pub graph: &'a mut Graph,
    /// The element type of each value that has 8 or 16 bits in the file.
    pub elements: &'a mut HashMap<String, i64>,
    pub stored: &'a mut Stored,
    /// How many values the file's tensors hold.
    pub values: &'a mut usize,
}

impl Rewrite<'_> {
    pub fn run(&mut self) -> Result<()> {
        // The results of QuantizeLinear, which hold real values, and the grids that they are on.
        let mut reals = HashMap::new();
        for mut node in std::mem::take(&mut self.graph.nodes) {
            let stays = self.node(&mut node, &mut reals).map_err(|error| error.at(&node))?;
            self.graph.nodes.extend(stays.then_some(node));
        }
        Ok(())
    }

    /// Rewrites a node. Tells whether it stays, or has become a constant.
    fn node(&mut self, node: &mut Node, reals: &mut HashMap<String, (f32, i64)>) -> Result<bool> {
        // PyTorch casts what it has quantised to the type that it has.
        if let ("Cast", [input]) = (node.op.as_str(), &node.inputs[..])
            && node.int("to")?.is_some_and(|to| self.elements.get(input) == Some(&to))
        {
            node.op = "Identity".into();
            node.attributes.clear();
        }
        if let ("Identity", [input], [output]) = (&*node.op, &node.inputs[..], &node.outputs[..]) {
            let element = self.elements.get(input).copied();
            self.elements.extend(element.map(|element| (output.clone(), element)));
            if let Some(&grid) = reals.get(input) {
                reals.insert(output.clone(), grid);
                return Ok(true);
            }
        }
        let constants = &self.graph.constants;
        let input = |position: usize| constants.get(node.inputs.get(position)?);
        let (is_quantize, is_dequantize) =
            (node.op == "QuantizeLinear", node.op == "DequantizeLinear");
        ensure!(
            is_dequantize || !node.inputs.iter().any(|name| reals.contains_key(name)),
            "it works on quantised integers. Quantise the model in the QDQ format"
        );
        let [output] = &node.outputs[..] else { return Ok(true) };
        // PyTorch gives scales and zero points as nodes.
        let known = match node.op.as_str() {
            "Constant" => node.tensor("value")?,
            "Identity" => input(0),
            _ => None,
        };
        if let Some(known) = known.cloned() {
            return self.define(output, known);
        }
        if !is_quantize && !is_dequantize {
            return Ok(true);
        }

        ensure!(node.int("block_size")?.unwrap_or(0) == 0, "it is quantised in blocks");
        let point_name = node.inputs.get(2).filter(|name| !name.is_empty());
        let (Some(scales), true) = (input(1), point_name.is_none() || input(2).is_some()) else {
            bail!("its scale and its zero point must be constants of its own graph");
        };
        let scales = scales.as_floats()?;
        ensure!(scales.iter().all(|s| s.is_finite() && *s > 0.0), "its scale is not positive");
        let zero_points = input(2).map_or(Ok(vec![0]), Tensor::as_ints)?;
        let axis = node.int("axis")?.unwrap_or(1);
        let grid = Grid { scales: &scales, zero_points: &zero_points, axis };
        *self.values += scales.len() + input(0).map_or(0, Tensor::len);
        check_size(*self.values)?;

        if is_dequantize {
            if let Some(weights) = input(0) {
                self.stored.has_weights = true;
                let weights = grid.reals(weights.shape.clone(), &weights.as_ints()?)?;
                return self.define(output, weights);
            }
            let Some(&(scale, zero)) = reals.get(&node.inputs[0]) else {
                bail!("its input does not come from QuantizeLinear. Use the QDQ format");
            };
            ensure!(scales == [scale] && zero_points == [zero], "it changes its input's scale");
            node.op = "Identity".into();
            node.attributes.clear();
        } else {
            let element = match point_name {
                Some(name) => self.elements.get(name).copied().unwrap_or(0),
                None => node.int("output_dtype")?.filter(|&element| element != 0).unwrap_or(2),
            };
            let Some((bytes, [least, most])) = narrow(element) else {
                bail!("it does not quantise to integers of 8 or 16 bits");
            };
            self.elements.insert(output.clone(), element);
            if let Some(weights) = input(0) {
                let round = |((scale, zero), value): ((f32, i64), f32)| {
                    ((value / scale).round_ties_even() as i64)
                        .saturating_add(zero)
                        .clamp(least, most)
                };
                let ints = grid.each(&weights.shape)?.zip(weights.as_floats()?).map(round);
                let ints = Tensor::ints(weights.shape.clone(), ints);
                return self.define(output, ints);
            }
            let [least, most] = grid.range([least, most])?.map(Attribute::Float);
            self.stored.activation_bytes = self.stored.activation_bytes.max(bytes);
            reals.insert(output.clone(), (scales[0], zero_points[0]));
            node.op = "Clip".into();
            node.attributes = vec![("min".into(), least), ("max".into(), most)];
        }
        node.inputs.truncate(1);
        Ok(true)
    }

    fn define(&mut self, name: &str, tensor: Tensor) -> Result<bool> {
        let is_new = self.graph.constants.insert(name.into(), tensor).is_none();
        ensure!(is_new, "two values have the name of its output");
        Ok(false)
    }
}
