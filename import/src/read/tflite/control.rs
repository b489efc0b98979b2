//! WHILE and IF.
//!
//! A loop that returns a sequence carries all of it as a variable, and puts in one entry each time:
//!
//! ```text
//! list = concatenate(list[:i], [h], list[i + 1:])
//! ```
//!
//! ONNX's Loop stacks such entries itself, so the list goes, and `h` is an output of the body.

use super::indices::{Index, Producers};
use super::schema::Operator;
use super::translate::{Call, Translator};
use super::writer::Value;
use crate::error::Result;
use crate::limits;

impl Producers<'_, '_> {
    /// The first integer of an input, if all the others are `rest`.
    fn first(&self, operator: &Operator, position: usize, rest: i64) -> Option<Index> {
        let indices = self.indices(operator.input(position)?, 3)?;
        let (&first, others) = indices.split_first()?;
        others.iter().all(|&other| other == (rest, None)).then_some(first)
    }

    /// If a variable is such a list: the tensor that is put in, and the variable that counts.
    fn entry(&self, variable: usize) -> Option<(usize, usize)> {
        let (list, update) = (self.graph.inputs[variable], self.of(self.graph.outputs[variable])?);
        let slice = |position| {
            let slice = self.of(update.input(position)?)?;
            (slice.kind == "SLICE" && slice.input(0) == Some(list)).then_some(())?;
            Some([self.first(slice, 1, 0)?, self.first(slice, 2, -1)?])
        };
        let place = match (update.kind, update.inputs.len()) {
            ("DYNAMIC_UPDATE_SLICE", 3) if update.input(0) == Some(list) => {
                self.first(update, 2, 0)?
            }
            ("CONCATENATION", 3) if update.options.int(0) == Ok(0) => {
                let [(0, None), place] = slice(0)? else { return None };
                (slice(2)? == [(1, place.1), (-1, None)]).then_some(place)?
            }
            _ => return None,
        };
        let (0, Some([tensor, _])) = place else { return None };
        let counter = self.graph.inputs.iter().position(|&input| input == tensor)?;
        let counts = self.indices(self.graph.outputs[counter], 1)? == [(1, place.1)];
        counts.then_some((update.input(1)?, counter))
    }
}

impl<'a> Translator<'a> {
    pub fn repeat(&mut self, call: &Call<'a>) -> Result<Vec<Value>> {
        let (w, test, number) = (call.writer, self.callee(call, 0)?, self.callee(call, 1)?);
        let (graph, count) = (&self.subgraphs[number], call.inputs.len());
        ensure!(
            [graph.inputs.len(), graph.outputs.len()] == [count; 2]
                && self.subgraphs[test].outputs.len() == 1,
            "its subgraphs do not match its inputs"
        );
        ensure!(count <= 4 * limits::PORTS, "it has too many variables");
        self.file.spend(graph.operators.iter().map(|operator| operator.outputs.len()).sum())?;
        let body = Producers::new(graph);
        let entry = |variable| {
            let (entry, counter) = body.entry(variable)?;
            (call.int(counter) == Ok(0)).then_some(entry)
        };
        let entries: Vec<Option<usize>> = (0..count).map(entry).collect();
        // A variable's handle is no value, and goes round the loop.
        let is_handle = |variable: usize| self.variables.is_handle(call.inputs[variable]);
        let lists: Vec<usize> = (0..count).filter(|&n| entries[n].is_some()).collect();
        let kept: Vec<usize> =
            (0..count).filter(|&n| entries[n].is_none() && !is_handle(n)).collect();

        let mut before = call.inputs.clone();
        lists.iter().for_each(|&list| before[list] = Value::NONE);
        kept.iter().for_each(|&variable| before[variable] = w.fresh());
        let inputs = [w.fresh(), w.fresh()].into_iter().chain(kept.iter().map(|&n| before[n]));
        let wanted =
            kept.iter().map(|&n| graph.outputs[n]).chain(entries.iter().flatten().copied());
        let body = w.graph(&inputs.collect::<Vec<_>>(), || {
            let results = self.part(number, &before, &wanted.collect::<Vec<_>>())?;
            let mut after = before.clone();
            kept.iter().zip(&results).for_each(|(&variable, &value)| after[variable] = value);
            Ok([self.subgraph(test, &after)?, results].concat())
        })?;

        let origin = w.origin.borrow().clone();
        let mut inputs = vec![Value::NONE, self.subgraph(test, &call.inputs)?[0]];
        w.origin.replace(origin);
        inputs.extend(kept.iter().map(|&variable| call.inputs[variable]));
        let results = w.node("Loop", &inputs, vec![("body", body)], kept.len() + lists.len());
        let mut outputs = call.inputs.clone();
        kept.iter().zip(&results).for_each(|(&variable, &value)| outputs[variable] = value);
        for (&list, &stacked) in lists.iter().zip(&results[kept.len()..]) {
            outputs[list] = w.reshape(stacked, w.op("Shape", &[call.inputs[list]]));
        }
        Ok(outputs)
    }

    pub fn branch(&mut self, call: &Call<'a>) -> Result<Vec<Value>> {
        let (w, condition) = (call.writer, call.input(0)?);
        let mut branches = Vec::new();
        for (name, field) in [("then_branch", 0), ("else_branch", 1)] {
            let number = self.callee(call, field)?;
            branches.push((name, w.graph(&[], || self.subgraph(number, &call.inputs[1..]))?));
        }
        Ok(w.node("If", &[condition], branches, call.operator.outputs.len()))
    }
}
