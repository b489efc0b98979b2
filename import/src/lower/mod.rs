//! From a graph over whole sequences to a program of one step.
//!
//! [`time`] finds the time axis. [`Lowering`] then runs the file's nodes on symbolic [`Tensor`]s,
//! and [`state`] works out which inputs are carried between steps. An operator that reads other
//! frames gets them from [`history`]. One that needs all of them says so, and is lowered again on a
//! buffered [`window`].

mod activations;
mod arithmetic;
mod cells;
mod convolution;
mod fold;
mod fourier;
mod history;
mod layout;
mod looping;
mod operators;
mod outputs;
mod padding;
mod pairing;
mod pooling;
mod products;
mod recurrent;
mod reduce;
mod resize;
mod scatter;
mod slicing;
mod state;
mod time;
mod transposed;
mod unrolled;
mod window;

use std::collections::HashMap;

pub use time::{Lowered, lower};
use time::{Reading, Seen};
use window::Need;

use crate::error::{Result, quoted};
use crate::ops::Op;
use crate::program::{Builder, Clock, Vector};
use crate::read::{Graph, Node, Onnx};
use crate::tensor::{Tensor, When, step_shape, volume};

/// One attempt to lower a graph, under one reading of its inputs' axes.
struct Lowering<'a> {
    onnx: &'a Onnx,
    reading: &'a Reading,
    builder: Builder,
    seen: Seen,
    /// The values so far: those of the graph, then those of a loop's body or a branch.
    scopes: Vec<(&'a Graph, HashMap<&'a str, Tensor>)>,
    /// The results of SplitToSequence.
    lists: HashMap<&'a str, Vec<Tensor>>,
    /// For each result of a Transpose that moved time past other values, the shape before it.
    transposed: HashMap<&'a str, Vec<usize>>,
    /// Why the operator being lowered needs a whole window, once it has said so.
    need: Option<Need>,
    lines: Vec<history::Line>,
    sooner: history::Sooner,
    /// What the loop being lowered has read by its counter.
    loop_reads: Option<looping::Reads>,
    /// Each state of a loop, before and after a step.
    loop_states: Vec<[Vector; 2]>,
    /// The slots of an unrolled recurrence.
    delays: Vec<unrolled::Delay>,
    /// The operations that have been found to read those slots.
    recurrent_layers: Vec<Op>,
    matrices: products::Matrices,
}

/// A node and the values of its inputs.
struct Call<'a> {
    node: &'a Node,
    inputs: Vec<Option<Tensor>>,
}

impl Call<'_> {
    fn optional(&self, position: usize) -> Option<&Tensor> {
        self.inputs.get(position)?.as_ref()
    }

    fn input(&self, position: usize) -> Result<&Tensor> {
        self.optional(position).ok_or_else(|| error!("its input {position} is missing"))
    }

    fn all(&self) -> Result<Vec<&Tensor>> {
        (0..self.inputs.len()).map(|position| self.input(position)).collect()
    }

    /// A list that is an attribute in early opsets and an input in later ones.
    fn list(&self, attribute: &str, position: usize) -> Result<Option<Vec<i64>>> {
        let input = self.optional(position).map(Tensor::as_ints).transpose()?;
        Ok(self.node.ints(attribute)?.map(<[i64]>::to_vec).or(input))
    }

    /// An optional input that is one integer.
    fn int(&self, position: usize) -> Result<Option<i64>> {
        match self.optional(position).map(Tensor::as_ints).transpose()?.as_deref() {
            None => Ok(None),
            Some(&[value]) => Ok(Some(value)),
            Some(_) => bail!("its input {position} must be one integer"),
        }
    }
}

impl<'a> Lowering<'a> {
    fn new(onnx: &'a Onnx, reading: &'a Reading, budget: usize) -> Self {
        Self {
            onnx,
            reading,
            builder: Builder::new(budget),
            seen: Seen::default(),
            scopes: Vec::new(),
            lists: HashMap::new(),
            transposed: HashMap::new(),
            need: None,
            lines: Vec::new(),
            sooner: HashMap::new(),
            loop_reads: None,
            loop_states: Vec::new(),
            delays: Vec::new(),
            recurrent_layers: Vec::new(),
            matrices: HashMap::new(),
        }
    }

    /// Lowers the nodes of `graph`, and gives its outputs.
    fn graph(&mut self, graph: &'a Graph, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        self.scopes.push((graph, HashMap::new()));
        let outputs = self.nodes(graph, inputs);
        self.scopes.pop();
        outputs
    }

    fn nodes(&mut self, graph: &'a Graph, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        for (name, tensor) in graph.inputs.iter().zip(inputs) {
            self.define(name, tensor)?;
        }
        for node in &graph.nodes {
            self.node(node).map_err(|error| error.at(node))?;
            self.seen.nodes += 1;
        }
        let output = |name: &String| self.value(name).map_err(|error| error.at("an output"));
        graph.outputs.iter().map(output).collect()
    }

    fn value(&self, name: &str) -> Result<Tensor> {
        let mut scopes = self.scopes.iter().rev();
        let found =
            scopes.find_map(|(graph, values)| values.get(name).or(graph.constants.get(name)));
        ensure!(
            found.is_some() || !self.lists.contains_key(name),
            "it takes a list of tensors, which only SequenceAt may do"
        );
        found.cloned().ok_or_else(|| {
            error!(
                "it reads {}, which no earlier node computes: the graph has a cycle, or is damaged",
                quoted(name)
            )
        })
    }

    fn define(&mut self, name: &'a str, tensor: Tensor) -> Result<()> {
        volume(&tensor.step_shape())?;
        let (graph, values) = self.scopes.last_mut().expect("a graph is being lowered");
        let fresh = !graph.constants.contains_key(name) && values.insert(name, tensor).is_none();
        ensure!(fresh, "two values are named {}", quoted(name));
        Ok(())
    }

    fn node(&mut self, node: &'a Node) -> Result<()> {
        self.builder.spend(32 + 16 * (node.inputs.len() + node.outputs.len()))?;
        self.builder.origin = node.to_string().into();
        let is_given =
            |position, name: &String| !name.is_empty() && (position > 0 || node.op != "SequenceAt");
        let inputs = node.inputs.iter().enumerate();
        let inputs =
            inputs.map(|(at, name)| is_given(at, name).then(|| self.value(name)).transpose());
        let call = Call { node, inputs: inputs.collect::<Result<_>>()? };
        let results = self.operator(&call).or_else(|error| self.on_window(call, error))?;
        if let ("SplitToSequence", [name]) = (node.op.as_str(), &node.outputs[..]) {
            self.lists.insert(name, results);
            return Ok(());
        }
        for (position, name) in node.outputs.iter().enumerate().filter(|(_, n)| !n.is_empty()) {
            let Some(result) = results.get(position) else {
                bail!(
                    "its output {} is not supported. Export the model in eval mode",
                    quoted(name)
                );
            };
            self.define(name, result.clone())?;
        }
        Ok(())
    }

    fn operator(&mut self, call: &Call<'a>) -> Result<Vec<Tensor>> {
        let op = call.node.op.as_str();
        let given: Vec<&Tensor> = call.inputs.iter().flatten().collect();
        // These pass weights on, or cache them, without touching each value.
        if !matches!(op, "Gemm" | "Identity" | "MatMul" | "Shape" | "Squeeze" | "Unsqueeze") {
            self.builder.spend(given.iter().fold(0, |sum, x| x.len().saturating_add(sum)))?;
        }
        if let Some(folded) =
            fold::fold(call.node, &given, self.reading.is_open, &mut self.builder)?
        {
            return Ok(vec![folded]);
        }
        let result = match op {
            "RNN" | "GRU" | "LSTM" => return self.recurrent(call),
            "Loop" => return self.looping(call),
            "If" => return self.branch(call),
            "Split" | "SplitToSequence" => return self.split(call),
            "Dropout" => return layout::dropout(call),
            "Identity" => call.input(0)?.clone(),
            "Concat" => self.concat(&call.all()?, call.node.int("axis")?)?,
            "ConstantOfShape" | "Expand" => self.expand(call)?,
            "Flatten" | "Reshape" => self.reshape(call)?,
            "Gather" => self.gather(call)?,
            "Pad" => self.pad_node(call)?,
            "Resize" | "Upsample" => self.resize(call)?,
            "ReverseSequence" => self.reverse(call)?,
            "Scatter" | "ScatterElements" | "ScatterND" => self.scatter(call)?,
            "SequenceAt" => self.sequence_at(call)?,
            "Slice" => self.slice(call)?,
            "Squeeze" => self.squeeze(call)?,
            "Tile" => self.tile(call)?,
            "Transpose" => self.transpose(call)?,
            "Unsqueeze" => self.unsqueeze(call)?,
            "Add" | "Sub" | "Mul" | "Div" | "Mod" | "Min" | "Max" | "Sum" | "Clip" | "PRelu" => {
                self.elementwise(call)?
            }
            "MatMul" => self.matmul(call.input(0)?, call.input(1)?, false)?,
            "Gemm" => self.gemm(call)?,
            "Einsum" => self.einsum(call)?,
            "Conv" => self.conv(call)?,
            "ConvTranspose" => self.conv_transpose(call)?,
            "AveragePool" | "MaxPool" => self.pool(call)?,
            "DFT" => self.dft(call)?,
            "STFT" => self.stft(call)?,
            "BlackmanWindow" | "HammingWindow" | "HannWindow" => fourier::window(call)?,
            "MelWeightMatrix" => fourier::mel_weights(call)?,
            "BatchNormalization" => self.batch_norm(call)?,
            "LayerNormalization" => self.layer_norm(call)?,
            "GroupNormalization" | "InstanceNormalization" => self.group_norm(call)?,
            "Softmax" | "LogSoftmax" => self.softmax(call)?,
            _ if op == "Where" || fold::is_logic(op) => self.logic(call)?,
            _ if op.starts_with("Reduce") || op.starts_with("Global") => self.reduce(call)?,
            _ => self.activation(call)?,
        };
        Ok(vec![result])
    }

    /// If, on a condition that is known while importing.
    fn branch(&mut self, call: &Call<'a>) -> Result<Vec<Tensor>> {
        ensure!(
            call.input(0)?.when == When::Always,
            "its condition depends on the data. Export a traced model, or use `torch.where`"
        );
        let name = if call.int(0)? == Some(0) { "else_branch" } else { "then_branch" };
        let branch = call.node.graph(name)?.ok_or_else(|| error!("it has no `{name}`"))?;
        operators::check(branch)?;
        self.graph(branch, Vec::new())
    }

    /// Accounts for a tensor that is about to be made.
    fn allocate(&mut self, shape: &[usize], when: When) -> Result<()> {
        self.builder.spend(2 * volume(&step_shape(shape, when))?)
    }

    /// What a recurrent layer's state holds during a step, and the slot that carries it, if any.
    fn carry(
        &mut self,
        initial: Vector,
        when: When,
        clock: Clock,
    ) -> Result<(Option<usize>, Vector)> {
        match (when, self.reading.axis) {
            (When::Always, None) if self.reading.keeps_state => {}
            (When::Always | When::Before(_), Some(_)) => {}
            (When::Now, _) | (_, None) => return Ok((None, initial)),
            _ => {
                let cause = "its initial state comes from the sequence, as a decoder's does";
                return Err(self.needs_window(Need::Layer, cause));
            }
        }
        let (slot, lanes) = self.builder.slot(initial, clock)?;
        Ok((Some(slot), lanes))
    }
}
