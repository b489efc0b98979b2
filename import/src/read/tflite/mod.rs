//! Translates a `.tflite` file into the source graph, so that nothing later knows the format.
//!
//! [`schema`] reads the [`flatbuffer`], and [`translate`] has the [`writer`] put each of its
//! [`operators`] in ONNX's terms. Every tensor then holds real [`numbers`], and the file's own
//! [`variables`] are inputs and outputs. [`dilated`] and [`unrolled`] first undo what the converter did
//! to those layers.

mod cells;
mod control;
mod dilated;
mod flatbuffer;
mod indices;
mod layers;
mod layout;
mod numbers;
mod operators;
mod schema;
mod translate;
mod unrolled;
mod variables;
mod writer;

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use schema::{Subgraph, Tensor, element};
use translate::Translator;
use variables::Variables;
use writer::{Value, Writer};

use super::bind::{self, Declared};
use super::{Graph, Node, Onnx, check_ports, input_length};
use crate::error::{Result, quoted};
use crate::{Options, limits};

/// The opset whose meanings the source graph's nodes have.
const OPSET: i64 = 20;

pub fn is_one(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(b"TFL3")
}

pub fn read(bytes: &[u8], path: &Path, options: &Options) -> Result<Onnx> {
    let file = flatbuffer::File::new(bytes);
    let mut subgraphs = schema::subgraphs(&file)?;
    subgraphs.iter_mut().try_for_each(|graph| dilated::fold(graph, &file))?;
    let (main, writer) = (&subgraphs[0], Writer::default());
    check_ports(main.inputs.len(), main.outputs.len())?;
    let cells = unrolled::survey(main, &file)?;
    let mut translator = Translator {
        file: &file,
        subgraphs: &subgraphs,
        writer: &writer,
        variables: Variables::new(main, options.time_axis == Some(None))?,
        ceilings: cells.ceilings,
        stack: Vec::new(),
        constants: HashMap::new(),
        values: 0,
        stored: Default::default(),
    };
    for (index, values) in cells.constants {
        translator.allocate(values.len())?;
        let constant = crate::tensor::Tensor::floats(main.tensors[index].shape.clone(), values);
        translator.constants.insert([0, index], writer.constant(constant));
    }

    let (mut inputs, mut declared, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (position, &index) in main.inputs.iter().enumerate() {
        let (tensor, value) = (&main.tensors[index], writer.fresh());
        let name = port_name(tensor, "input", position);
        declared.push(declare(tensor).map_err(|e| e.at(format!("input {}", quoted(&name))))?);
        writer.origin.replace(name.clone());
        let range = if may_be_state(main, tensor) { None } else { Some(tensor.range()?) };
        values.push(range.map_or(value, |range| writer.clamp(value, range)));
        inputs.push((name, value));
    }
    let results = main.outputs.iter().zip(translator.subgraph(0, &values)?).enumerate();
    let mut outputs: Vec<(String, Value)> = results
        .map(|(position, (&index, y))| (port_name(&main.tensors[index], "output", position), y))
        .collect();

    let mut variables = Vec::new();
    for (number, variable) in translator.variables.carried.iter().enumerate() {
        let names = (format!("variable {number}"), format!("variable {number} after"));
        let shape = variable.shape.iter().map(|&n| input_length(n as i64)).collect::<Result<_>>();
        declared.push(Declared { shape: Some(shape.map_err(|e| e.at(&names.0))?), is_float: true });
        inputs.push((names.0.clone(), variable.input));
        outputs.push((names.1.clone(), translator.next(variable)));
        variables.push(names);
    }
    ensure!(
        inputs.len().max(outputs.len()) <= limits::PORTS,
        "its variables and its inputs or outputs are more than the limit of {}",
        limits::PORTS
    );

    let mut graph = graph(&writer, inputs, outputs);
    let shapes = bind::bind(&mut graph, declared, options)?;
    let Translator { values, stored, .. } = translator;
    let files = [path.into()].into();
    Ok(Onnx { graph, opset: OPSET, shapes, values, files, variables, stored })
}

/// Where the file has the values of its `f32` constants, in order.
pub fn float_buffers(bytes: &[u8]) -> Result<Vec<Range<usize>>> {
    let file = flatbuffer::File::new(bytes);
    let tensors = schema::subgraphs(&file)?.into_iter().flat_map(|graph| graph.tensors);
    let is_float = |it: &Tensor| it.element == element::FLOAT32 && it.data.len() == 4 * it.len();
    let place = |tensor: Tensor| {
        let start = bytes.element_offset(tensor.data.first()?)?;
        Some(start..start + tensor.data.len())
    };
    let mut buffers: Vec<_> = tensors.filter(is_float).filter_map(place).collect();
    buffers.sort_by_key(|buffer| buffer.start);
    Ok(buffers)
}

fn port_name(tensor: &Tensor, what: &str, position: usize) -> String {
    if tensor.name.is_empty() { format!("{what}_{position}") } else { tensor.name.into() }
}

/// Whether an output could be this input's next value. A clamp on it would hide that.
fn may_be_state(graph: &Subgraph, input: &Tensor) -> bool {
    let mut outputs = graph.outputs.iter().map(|&output| &graph.tensors[output]);
    graph.inputs.len() > 1 && outputs.any(|output| output.len() == input.len())
}

fn declare(tensor: &Tensor) -> Result<Declared> {
    let is_setting = matches!(tensor.element, element::INT32 | element::INT64 | element::BOOL);
    ensure!(tensor.is_real() || is_setting, "it is neither a float tensor nor a quantised one");
    let length = |(axis, &n)| input_length(if tensor.is_open(axis) { -1 } else { n as i64 });
    let shape = tensor.shape.iter().enumerate().map(length).collect::<Result<_>>()?;
    Ok(Declared { shape: Some(shape), is_float: tensor.is_real() })
}

/// What `writer` holds, between ports that have the file's names.
fn graph(writer: &Writer, inputs: Vec<(String, Value)>, outputs: Vec<(String, Value)>) -> Graph {
    let copy = |name: &String, from, to| Node {
        op: "Identity".into(),
        name: name.clone(),
        inputs: vec![from],
        outputs: vec![to],
        attributes: Vec::new(),
    };
    let first = inputs.iter().map(|(name, value)| copy(name, name.clone(), value.name()));
    let last = outputs.iter().map(|(name, value)| copy(name, value.name(), name.clone()));
    let nodes = first.chain(writer.nodes.take()).chain(last).collect();
    let names = |ports: Vec<(String, Value)>| ports.into_iter().map(|port| port.0).collect();
    Graph {
        inputs: names(inputs),
        outputs: names(outputs),
        constants: writer.constants.take(),
        nodes,
    }
}
