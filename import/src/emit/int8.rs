//! What is particular to a model with integers: ranges, and the way in and out of floats.

use super::body::Scope;
use super::names::{comment, fields};
use super::tree::{Array, Code, list, range};
use super::{Module, function, port_value};
use crate::image::{Numbers, Origin};
use crate::passes::precision::Interface;
use crate::program::{Bounds, Home, Port, len, period};

/// The name of the range of each of `outputs`.
fn output_ranges(outputs: &[Port]) -> Vec<String> {
    match outputs {
        [_] => vec!["OUTPUT_RANGE".into()],
        _ => fields(outputs, "output")
            .iter()
            .map(|field| format!("OUTPUT_RANGE_{}", field.to_uppercase()))
            .collect(),
    }
}

fn ranges(bounds: &[Bounds]) -> String {
    list(bounds.iter().copied().map(range))
}

impl Module<'_> {
    pub(super) fn range_constants(&mut self) -> Code {
        let inputs = self.model.input_ranges();
        let outputs = if self.model.int8.is_some() { &self.program.outputs[..] } else { &[] };
        if inputs.is_empty() {
            return Code::default();
        }
        if self.model.updatable {
            return self.range_methods(&output_ranges(outputs));
        }
        let doc = match self.model.int8 {
            Some(_) => {
                "What each integer of `step_integer`'s input stands for. Beyond it, an input saturates."
            }
            None => "The range that each input was calibrated for. Beyond it, values may saturate.",
        };
        let inputs =
            code!("pub const INPUT_RANGES: [elman::int8::Range; INPUTS] = {};", ranges(inputs));
        let output = |(port, name): (&Port, String)| {
            code!(
                "pub const {name}: elman::int8::Range = {};",
                range(self.program.format(port.lanes[0]).bounds())
            )
            .documented(&format!(
                "What the integers of `output_integer` stand for, in {}.",
                comment(&port.name)
            ))
        };
        let outputs = outputs.iter().zip(output_ranges(outputs)).map(output);
        [inputs.documented(doc)].into_iter().chain(outputs).collect()
    }

    /// The statements that make the variable `input` one array, and the ranges of that as an expression.
    fn whole_input(&self) -> (Vec<Code>, &'static str) {
        let (ports, mut body) = (&self.model.program.inputs, Vec::new());
        if ports.len() > 1 {
            body.push(code!("let mut all = [0.0; INPUTS];"));
            for (port, field) in fields(ports, "input").iter().enumerate() {
                let part = Array::place("all", len(ports))
                    .part(len(&ports[..port]), ports[port].lanes.len());
                body.push(part.assign(format!("input.{field}")));
            }
            body.push(code!("let input = &all;"));
        }
        (body, if self.model.updatable { "self.input_ranges" } else { "INPUT_RANGES" })
    }

    /// The statements that turn the variable `input` into what `step_integer` takes.
    pub(super) fn quantized_input(&self) -> Code {
        let (mut body, ranges) = self.whole_input();
        // With one range for all, only that one takes flash.
        let call = match period(self.model.input_ranges()) {
            1 if !self.model.updatable => {
                format!("integer::quantized(input, &const {{ [{ranges}[0]] }})")
            }
            _ => format!("integer::quantized(input, &{ranges})"),
        };
        body.push(Code::Labelled("Quantize".into(), Box::new(code!("let input = &{call};"))));
        Code::Lines(body)
    }

    /// The method `clipped`, if the input has ranges. `input` is the input's type.
    pub(super) fn clipped_method(&self, input: &str) -> Option<Code> {
        let (mut body, ranges) = self.whole_input();
        body.push(code!("integer::first_clipped(input, &{ranges})"));
        let doc = "The position of the first value of `input` that is beyond its range, if any is.";
        let signature = format!("pub fn clipped(&self, input: &{input}) -> Option<usize>");
        (!self.model.input_ranges().is_empty()).then(|| function(doc, signature, body))
    }

    /// The floats that the outputs' integers stand for. `call` gives those that share a range.
    pub(super) fn float_output(&mut self, int8: &Interface, call: &str) -> Code {
        let program = self.program;
        let (ports, shared) = (&program.outputs, output_ranges(&program.outputs));
        let values = |port: usize| len(&ports[..port])..len(&ports[..=port]);
        let part = |port: usize| {
            Array::place("integers", len(ports)).part(values(port).start, values(port).len())
        };
        let integers = match &int8.fine {
            None => code!("let integers = {call};"),
            Some(fine) => {
                let scope = (0..ports.len()).fold(Scope::new(program), |scope, port| {
                    scope.with(Home::Output(port), part(port))
                });
                Code::enclosed(
                    "let integers =",
                    self.body(&fine.output, &scope).returning("integers", "[0; OUTPUTS]"),
                    ";",
                )
            }
        };
        let value = port_value(ports, "Output", |port| {
            let ranges = match &int8.fine {
                None => format!("[{}]", self.range_name(&shared[port])),
                Some(fine) => {
                    let (own, name) = (&fine.ranges[values(port)], format!("output{port}_ranges"));
                    let held = self.hold(
                        "self",
                        &name,
                        Numbers::Ranges(own.into()),
                        Origin::FineRanges(values(port).start),
                    );
                    held.unwrap_or_else(|| format!("const {{ {} }}", ranges(own)))
                }
            };
            let floats = format!("integer::dequantized({}, &{ranges})", part(port).shared());
            int8.tails[port]
                .map_or(floats.clone(), |softmax| format!("{}(&{floats})", softmax.function()))
        });
        Code::Lines(vec![
            integers,
            Code::Labelled("Dequantize".into(), Box::new(Code::Line(value))),
        ])
    }
}
