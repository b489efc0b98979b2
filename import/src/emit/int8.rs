//! What is particular to a quantised model: ranges, and the way in and out of floats.

use super::body::Scope;
use super::names::{comment, fields};
use super::tree::{Array, Code, list, range};
use super::{Module, function, port_value};
use crate::image::{Numbers, Origin};
use crate::ops::Field;
use crate::passes::precision::Quantized;
use crate::program::{Home, Lane, Port, Program, len};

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

/// An array of the range of each of `lanes`.
fn ranges(program: &Program, lanes: &[Lane]) -> String {
    list(lanes.iter().map(|&lane| range(program.format(lane).bounds())))
}

impl Module<'_> {
    pub(super) fn range_constants(&mut self) -> Code {
        if self.model.int8.is_none() {
            return Code::default();
        }
        if self.model.updatable {
            return self.range_methods(&output_ranges(&self.program.outputs));
        }
        let inputs = code!(
            "pub const INPUT_RANGES: [elman::int8::Range; INPUTS] = {};",
            ranges(self.program, &self.program.inputs[0].lanes)
        );
        let inputs = inputs.documented("What each integer of `step_integer`'s input stands for. Beyond it, an input saturates.");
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
        let outputs = &self.program.outputs;
        [inputs].into_iter().chain(outputs.iter().zip(output_ranges(outputs)).map(output)).collect()
    }

    /// The field of layer `id`, from its `f32` form.
    pub(super) fn quantized(&self, id: usize, float: Field) -> Field {
        let node = &self.program.nodes[id];
        let Some(integer) =
            node.op.operator().and_then(|op| op.integer()).filter(|_| self.model.int8.is_some())
        else {
            return float;
        };
        let is_input = node.args[0] == self.program.inputs[0].lanes && !self.model.updatable;
        let inputs =
            if is_input { "INPUT_RANGES".into() } else { ranges(self.program, &node.args[0]) };
        integer.field(&inputs, &range(node.format(0).bounds()), float)
    }

    /// `step`, over `step_integer`.
    pub(super) fn float_step(&self, input: &str) -> Code {
        let (ports, mut body) = (&self.model.program.inputs, Vec::new());
        if ports.len() > 1 {
            body.push(code!("let mut all = [0.0; INPUTS];"));
            for (port, field) in fields(ports, "input").iter().enumerate() {
                let part = Array::place("all", len(ports))
                    .part(len(&ports[..port]), ports[port].lanes.len());
                body.push(part.assign(format!("input.{field}")));
            }
        }
        let floats = if ports.len() > 1 { "&all" } else { "input" };
        let ranges = if self.model.updatable { "self.input_ranges" } else { "INPUT_RANGES" };
        body.push(Code::Labelled(
            "Quantize".into(),
            Box::new(code!("let integers = elman::int8::quantize({floats}, &{ranges});")),
        ));
        body.push(code!("self.step_integer(&integers, state);"));
        function(
            "Takes one step.",
            format!("pub fn step(&self, input: &{input}, state: &mut State)"),
            body,
        )
    }

    /// The body of `output`: the integers, and the floats that they stand for.
    pub(super) fn float_output(&mut self, int8: &Quantized) -> [Code; 2] {
        let program = int8.fine.as_ref().map_or(self.program, |fine| &fine.program);
        let (ports, shared) = (&program.outputs, output_ranges(&program.outputs));
        let part = |port: usize| {
            Array::place("integers", len(ports)).part(len(&ports[..port]), ports[port].lanes.len())
        };
        let integers = match &int8.fine {
            None => code!("let integers = self.output_integer(state);"),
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
            let (lanes, integers) = (&ports[port].lanes, part(port).shared());
            let floats = match *lanes == self.program.outputs[port].lanes {
                true => format!(
                    "elman::int8::dequantize({integers}, {})",
                    self.range_name(&shared[port])
                ),
                false => {
                    let each = Numbers::Ranges(
                        lanes.iter().map(|&it| program.format(it).bounds()).collect(),
                    );
                    let held =
                        self.hold("self", &format!("output{port}_ranges"), each, Origin::Derived);
                    let spelled = format!("const {{ {} }}", ranges(program, lanes));
                    format!("dequantize_each({integers}, &{})", held.unwrap_or(spelled))
                }
            };
            int8.tails[port]
                .map_or(floats.clone(), |softmax| format!("{}(&{floats})", softmax.function()))
        });
        [integers, Code::Labelled("Dequantize".into(), Box::new(Code::Line(value)))]
    }
}
