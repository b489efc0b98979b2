//! What a subgraph's integers are, as far as that can be told without running it.

use std::collections::HashMap;

use super::schema::{Operator, Subgraph};
use crate::limits;

/// A number, plus an integer that is not known, if any: that is a tensor, and a position in it.
pub type Index = (i64, Option<[usize; 2]>);

/// The operator that computes each tensor of a subgraph.
pub struct Producers<'g, 'a> {
    pub graph: &'g Subgraph<'a>,
    operators: HashMap<usize, &'g Operator<'a>>,
}

impl<'g, 'a> Producers<'g, 'a> {
    pub fn new(graph: &'g Subgraph<'a>) -> Self {
        let outputs = |op: &'g Operator<'a>| op.outputs.iter().map(move |&output| (output, op));
        Self { graph, operators: graph.operators.iter().flat_map(outputs).collect() }
    }

    pub fn of(&self, tensor: usize) -> Option<&'g Operator<'a>> {
        self.operators.get(&tensor).copied()
    }

    /// The integers in a small tensor, followed back through `depth` simple operators at most.
    pub fn indices(&self, index: usize, depth: usize) -> Option<Vec<Index>> {
        let tensor = &self.graph.tensors[index];
        if tensor.len() > limits::RANK || tensor.is_real() {
            return None;
        }
        let known = match self.of(index) {
            Some(operator) => depth.checked_sub(1).and_then(|left| self.result(operator, left)),
            None if tensor.data.is_empty() => None,
            None => {
                let values = tensor.decode(tensor.data).ok()?.as_ints().ok()?;
                Some(values.into_iter().map(|value| (value, None)).collect())
            }
        };
        let unknown = || (0..tensor.len()).map(|position| (0, Some([index, position]))).collect();
        Some(known.filter(|known| known.len() == tensor.len()).unwrap_or_else(unknown))
    }

    fn result(&self, operator: &Operator, depth: usize) -> Option<Vec<Index>> {
        let input = |position| self.indices(operator.input(position)?, depth);
        let len = |index: Option<usize>| Some(self.graph.tensors[index?].len());
        // Along any other axis than the first, the parts would be interleaved.
        let joins = |field| operator.options.int(field) == Ok(0) && operator.inputs.len() <= 4;
        match operator.kind {
            "RESHAPE" | "EXPAND_DIMS" => input(0),
            "CONCATENATION" | "PACK" if joins(u16::from(operator.kind == "PACK")) => {
                Some((0..operator.inputs.len()).map(input).collect::<Option<Vec<_>>>()?.concat())
            }
            "ADD" => {
                let sum = |((a, x), (b, y)): (Index, Index)| {
                    (x.is_none() || y.is_none()).then_some((a.checked_add(b)?, x.or(y)))
                };
                input(0)?.into_iter().zip(input(1)?).map(sum).collect()
            }
            "STRIDED_SLICE" if input(3)?.iter().all(|&stride| stride == (1, None)) => {
                if len(operator.input(0)) == len(operator.outputs.first().copied()) {
                    return input(0);
                }
                // Otherwise only `list[position]`.
                let is_list = self.graph.tensors[operator.input(0)?].shape.len() == 1;
                let [(position, None)] = input(1)?[..] else { return None };
                let entry = *input(0)?.get(usize::try_from(position).ok()?)?;
                (is_list && operator.options.int(0) == Ok(0)).then(|| vec![entry])
            }
            _ => None,
        }
    }
}
