//! Walks a subgraph, and hands each operator the values of its inputs.

use std::collections::{HashMap, HashSet};

use super::flatbuffer::{File, Table};
use super::schema::{Operator, Subgraph, Tensor, entry};
use super::variables::Variables;
use super::writer::{Value, Writer};
use crate::error::{Result, quoted};
use crate::limits;
use crate::read::quantized::Stored;

/// How deep loops and branches may stand within each other.
const DEPTH: usize = 16;

pub struct Translator<'a> {
    pub file: &'a File<'a>,
    pub subgraphs: &'a [Subgraph<'a>],
    pub writer: &'a Writer,
    pub variables: Variables<'a>,
    /// The tensors of the first subgraph that have only these bounds, and not their own ranges.
    pub ceilings: HashMap<usize, f32>,
    /// The subgraphs that are being translated, from the outermost.
    pub stack: Vec<usize>,
    /// The constants that have been decoded, by subgraph and tensor.
    pub constants: HashMap<[usize; 2], Value>,
    /// How many values they hold.
    pub values: usize,
    pub stored: Stored,
}

/// An operator and the values of its inputs.
pub struct Call<'a> {
    pub writer: &'a Writer,
    pub graph: &'a Subgraph<'a>,
    pub operator: &'a Operator<'a>,
    pub options: Table<'a>,
    pub inputs: Vec<Value>,
}

impl<'a> Call<'a> {
    pub fn optional(&self, position: usize) -> Value {
        self.inputs.get(position).copied().unwrap_or(Value::NONE)
    }

    pub fn input(&self, position: usize) -> Result<Value> {
        let value = self.optional(position);
        ensure!(value != Value::NONE, "its input {position} is missing");
        Ok(value)
    }

    /// What the file declares of an input.
    pub fn tensor(&self, position: usize) -> Result<&'a Tensor<'a>> {
        let index = self.operator.input(position);
        Ok(&self.graph.tensors[index.ok_or_else(|| error!("its input {position} is missing"))?])
    }

    /// What the file declares of the first output.
    pub fn result(&self) -> Result<&'a Tensor<'a>> {
        let index = self.operator.outputs.first();
        Ok(&self.graph.tensors[*index.ok_or_else(|| error!("it has no output"))?])
    }

    /// A float among the options.
    pub fn number(&self, field: u16) -> Result<f32> {
        let number = self.options.scalar::<f32>(field)?;
        ensure!(number.is_finite(), "one of its options is not a finite number");
        Ok(number)
    }

    pub fn ints(&self, position: usize) -> Result<Vec<i64>> {
        let known = self.writer.known(self.input(position)?);
        known.ok_or_else(|| error!("its input {position} must be a constant"))?.as_ints()
    }

    pub fn int(&self, position: usize) -> Result<i64> {
        let [value] = self.ints(position)?[..] else {
            bail!("its input {position} must be one integer");
        };
        Ok(value)
    }
}

impl<'a> Translator<'a> {
    /// The subgraph that a field of an operator's options names.
    pub fn callee(&self, call: &Call, field: u16) -> Result<usize> {
        entry(call.options.int(field)?, self.subgraphs.len(), "subgraph")
    }

    /// Translates a whole subgraph.
    pub fn subgraph(&mut self, number: usize, inputs: &[Value]) -> Result<Vec<Value>> {
        self.part(number, inputs, &self.subgraphs[number].outputs)
    }

    /// Translates what the tensors in `wanted` need of a subgraph, and what changes a variable.
    pub fn part(
        &mut self,
        number: usize,
        inputs: &[Value],
        wanted: &[usize],
    ) -> Result<Vec<Value>> {
        ensure!(!self.stack.contains(&number), "a subgraph calls itself: the file is damaged");
        ensure!(self.stack.len() < DEPTH, "its subgraphs are nested over {DEPTH} deep");
        let graph = &self.subgraphs[number];
        ensure!(inputs.len() == graph.inputs.len(), "its subgraph does not match its inputs");
        self.file.spend(1 + inputs.len() + wanted.len())?;

        let mut needed: HashSet<usize> = wanted.iter().copied().collect();
        let mut operators = Vec::new();
        for operator in graph.operators.iter().rev() {
            self.file.spend(1 + operator.inputs.len() + operator.outputs.len())?;
            // These may be there for what they do to a variable.
            let acts = operator.outputs.is_empty() || matches!(operator.kind, "IF" | "WHILE");
            if acts || operator.outputs.iter().any(|output| needed.contains(output)) {
                needed.extend(operator.inputs.iter().flatten());
                operators.push(operator);
            }
        }

        self.stack.push(number);
        let mut values: HashMap<usize, Value> =
            graph.inputs.iter().copied().zip(inputs.iter().copied()).collect();
        for operator in operators.into_iter().rev() {
            let name = match operator.outputs.first().map(|&it| (it, graph.tensors[it].name)) {
                Some((output, "")) => format!("tensor {output}"),
                // The converter joins the names of all that it has fused.
                Some((_, name)) => name.chars().take_while(|&c| c != ';').take(200).collect(),
                None => String::new(),
            };
            let place = format!("{} operator {}", operator.kind, quoted(&name));
            self.writer.origin.replace(name);
            self.translate(number, operator, &mut values).map_err(|error| error.at(place))?;
        }
        self.stack.pop();
        wanted.iter().map(|&index| self.value(number, index, &values)).collect()
    }

    fn translate(
        &mut self,
        number: usize,
        operator: &'a Operator<'a>,
        values: &mut HashMap<usize, Value>,
    ) -> Result<()> {
        let (writer, graph) = (self.writer, &self.subgraphs[number]);
        super::operators::check(operator, graph)?;
        let inputs = operator.inputs.iter().map(|&index| match index {
            Some(index) if !graph.tensors[index].is_variable => self.value(number, index, values),
            _ => Ok(Value::NONE),
        });
        let inputs = inputs.collect::<Result<_>>()?;
        let before = writer.len();
        let results =
            self.operator(&Call { writer, graph, operator, options: operator.options, inputs })?;
        self.file.spend(4 * (writer.len() - before))?;
        ensure!(results.len() == operator.outputs.len(), "it has the wrong number of outputs");
        let outputs = operator.outputs.iter().map(|&index| graph.tensors[index].integer_bytes());
        self.stored.activation_bytes = outputs.fold(self.stored.activation_bytes, usize::max);
        values.extend(operator.outputs.iter().copied().zip(results));
        Ok(())
    }

    fn value(
        &mut self,
        graph: usize,
        index: usize,
        known: &HashMap<usize, Value>,
    ) -> Result<Value> {
        if let Some(&value) = known.get(&index).or(self.constants.get(&[graph, index])) {
            return Ok(value);
        }
        let tensor = &self.subgraphs[graph].tensors[index];
        ensure!(
            !tensor.data.is_empty() || tensor.len() == 0,
            "it reads {}, which no earlier operator computes: the graph has a cycle, or is damaged",
            quoted(tensor.name)
        );
        let value = self.constant(tensor, tensor.data)?;
        self.stored.has_weights |= tensor.is_quantized();
        self.constants.insert([graph, index], value);
        Ok(value)
    }

    pub fn constant(&mut self, tensor: &Tensor, data: &[u8]) -> Result<Value> {
        self.allocate(tensor.len())?;
        let decoded = tensor.decode(data);
        let decoded = decoded.map_err(|error| error.at(format!("tensor {}", quoted(tensor.name))));
        Ok(self.writer.constant(decoded?))
    }

    /// Accounts for a constant that is about to be made.
    pub fn allocate(&mut self, values: usize) -> Result<()> {
        self.values += values;
        let most = limits::WEIGHTS;
        ensure!(self.values <= most, "the model has more than the limit of {most} weights");
        Ok(())
    }
}
