//! The generated `step`, `flush` and `output`, and their scratch.

use super::body::{Scope, buffer, zero};
use super::names::fields;
use super::tree::{Array, Code};
use super::{Module, braces, function, port_type, port_value};
use crate::passes::Compiled;
use crate::program::{Buffer, Function, Home, Timing, len};

/// Up to this many bytes, a function's buffers are always its own variables.
const SMALL: usize = 256;

/// Whether a function takes its buffers as parameters, so that they can be the caller's.
fn borrows(function: &Function) -> bool {
    function.scratch_bytes() > SMALL
}

/// The fields of `Scratch`, which the step and the output share, and for each of those two the field
/// of each buffer that it borrows.
fn scratch(compiled: &Compiled) -> (Vec<Buffer>, [Vec<usize>; 2]) {
    let mut fields: Vec<Buffer> = Vec::new();
    let places = [&compiled.step, &compiled.output].map(|function| {
        let mut taken = Vec::new();
        for buffer in function.buffers.iter().filter(|_| borrows(function)) {
            let is_like = |field: &Buffer| field.format.element() == buffer.format.element();
            let free = (0..fields.len()).find(|at| is_like(&fields[*at]) && !taken.contains(at));
            fields.extend(free.is_none().then_some(*buffer));
            let at = free.unwrap_or(fields.len() - 1);
            fields[at].len = fields[at].len.max(buffer.len);
            taken.push(at);
        }
        taken
    });
    (fields, places)
}

/// The size of the generated `Scratch`, or for integers at most that.
pub fn scratch_bytes(compiled: &Compiled) -> usize {
    let fields = scratch(compiled).0;
    let word = fields.iter().map(|field| field.format.bytes()).fold(4, usize::max);
    fields
        .iter()
        .map(|field| field.len * field.format.bytes())
        .sum::<usize>()
        .next_multiple_of(word)
}

fn array_type(buffer: &Buffer) -> String {
    format!("[{}; {}]", buffer.format.element(), buffer.len)
}

fn zeros(buffer: &Buffer) -> String {
    format!("[{}; {}]", zero(buffer.format.element()), buffer.len)
}

/// How a function gets its buffers: the text after its other parameters or arguments.
struct Buffers {
    parameters: String,
    on_stack: String,
    in_scratch: String,
}

impl Buffers {
    /// Those of the step and of the output.
    fn of(compiled: &Compiled) -> [Self; 2] {
        let (fields, [step, output]) = scratch(compiled);
        [(&compiled.step, step), (&compiled.output, output)].map(|(function, places)| {
            let each = |text: &dyn Fn(usize, &Buffer) -> String| {
                let buffers = function.buffers.iter().enumerate().take(places.len());
                buffers.map(|(number, buffer)| format!(", {}", text(number, buffer))).collect()
            };
            Self {
                parameters: each(&|number, it| {
                    format!("{}: &mut {}", buffer(number), array_type(it))
                }),
                on_stack: each(&|_, it| format!("&mut {}", zeros(it))),
                in_scratch: each(&|number, it| {
                    let field = places[number];
                    Array::place(format!("scratch.{}", buffer(field)), fields[field].len)
                        .part(0, it.len)
                        .unique()
                }),
            }
        })
    }
}

impl Module<'_> {
    pub(super) fn methods(&mut self) -> Code {
        let input = port_type(&self.model.program.inputs, "Input");
        let methods = self.step_methods(&input).into_iter().chain(self.output_methods()).collect();
        let cell = Code::Paragraphs(vec![
            code!("type Input = {input};\ntype State = State;"),
            function(
                "",
                "fn initial_state(&self) -> State",
                [code!("State::new({})", self.if_updatable("self"))],
            ),
            function(
                "",
                "fn step(&self, input: &Self::Input, state: &mut State)",
                [code!("Model::step(self, input, state);")],
            ),
        ]);
        let buffers = scratch(&self.model.compiled).0;
        let fields = |text: fn(&Buffer) -> String| (0..).map(buffer).zip(buffers.iter().map(text));
        let new = function(
            "All zeros.",
            "pub const fn new() -> Self",
            [braces("Self", fields(zeros), "")],
        );
        Code::Paragraphs(vec![
            Code::block("impl Model", Code::Paragraphs(methods)),
            Code::block("impl elman::Cell for Model", cell),
            braces("pub struct Scratch", fields(array_type), "")
                .documented("Room for the values between layers. It keeps nothing, so streams can take turns with one."),
            Code::block("impl Scratch", new),
            default("Scratch"),
        ])
    }

    fn step_methods(&mut self, input: &str) -> Vec<Code> {
        let (model, program) = (self.model, self.program);
        let (step, timing) = (&model.compiled.step, program.timing());
        let [Buffers { parameters, on_stack, in_scratch }, _] = Buffers::of(&model.compiled);
        let body =
            self.body(step, &Scope { borrows: !parameters.is_empty(), ..Scope::new(program) });
        let (name, own_input, doc) = match model.int8 {
            Some(_) if model.updatable => (
                "step_integer",
                "[i16; INPUTS]",
                "Takes one step, with no floats. See [`input_ranges`](Self::input_ranges).",
            ),
            Some(_) => (
                "step_integer",
                "[i16; INPUTS]",
                "Takes one step, with no floats. See [`INPUT_RANGES`].",
            ),
            None => ("step", input, "Takes one step."),
        };

        let mut methods = Vec::from_iter(self.clipped_method(input));
        methods.extend(model.int8.is_some().then(|| {
            let signature = format!("pub fn step(&self, input: &{input}, state: &mut State)");
            function(
                "Takes one step.",
                signature,
                [self.quantized_input(), code!("self.step_integer(input, state);")],
            )
        }));
        let signature = format!("pub fn {name}(&self, input: &{own_input}, state: &mut State)");
        let with = format!(
            "pub fn step_with(&self, input: &{input}, state: &mut State, scratch: &mut Scratch)"
        );
        let with = |body| {
            function(
                "[`step`](Self::step), with its larger values in `scratch` and not on the stack.",
                with,
                [body],
            )
        };
        if timing.is_none() && parameters.is_empty() {
            methods.extend([
                function(doc, signature, [body]),
                with(code!("self.step(input, state);")),
            ]);
            return methods;
        }
        let tick = timing
            .map(|Timing { warm_up, period, .. }| code!("state.time.tick({warm_up}, {period});"));
        let advance = |buffers: &str| {
            tick.clone()
                .into_iter()
                .chain([code!("self.advance(input, state{buffers});")])
                .collect::<Code>()
        };
        methods.push(function(doc, signature, [advance(&on_stack)]));
        methods.push(with(if parameters.is_empty() {
            code!("self.step(input, state);")
        } else {
            let quantized = model.int8.is_some().then(|| self.quantized_input());
            quantized.into_iter().chain([advance(&in_scratch)]).collect()
        }));
        if let Some(Timing { warm_up, period, flush }) = timing {
            let element = program.nodes[0].format(0).element();
            let zeros = port_value(&program.inputs, "Input", |port| {
                format!("[{}; {}]", zero(element), program.inputs[port].lanes.len())
            });
            let body = |buffers: &str| {
                let advance =
                    Code::block("if goes_on", code!("self.advance(&{zeros}, state{buffers});"));
                [
                    code!("let goes_on = state.time.flush({warm_up}, {period}, {flush});"),
                    advance,
                    code!("goes_on"),
                ]
            };
            let doc = "Takes a step after the input's end, for the outputs that were waiting for later steps.\n\
                       Gives `false`, and does nothing, when none is left. Reset the state before the next input.";
            methods.push(function(
                doc,
                "pub fn flush(&self, state: &mut State) -> bool",
                body(&on_stack),
            ));
            let signature =
                "pub fn flush_with(&self, state: &mut State, scratch: &mut Scratch) -> bool";
            methods.push(function(
                "[`flush`](Self::flush), with `scratch`.",
                signature,
                body(&in_scratch),
            ));
        }
        methods.push(function(
            "",
            format!("fn advance(&self, input: &{own_input}, state: &mut State{parameters})"),
            [body],
        ));
        methods
    }

    fn output_methods(&mut self) -> Vec<Code> {
        let (model, program) = (self.model, self.program);
        let (ports, output) = (&program.outputs, port_type(&model.program.outputs, "Output"));
        let [_, Buffers { parameters, on_stack, in_scratch }] = Buffers::of(&model.compiled);
        let mut scope = Scope { borrows: !parameters.is_empty(), ..Scope::new(program) };
        // The integers of all outputs are one array.
        let is_array = ports.len() == 1 || model.int8.is_some();
        for (port, field) in fields(ports, "output").into_iter().enumerate() {
            let array = match is_array {
                true => Array::place("output", len(ports))
                    .part(len(&ports[..port]), ports[port].lanes.len()),
                false => Array::place(format!("output.{field}"), ports[port].lanes.len()),
            };
            scope = scope.with(Home::Output(port), array);
        }
        let zeros = match model.int8 {
            Some(_) => "[0; OUTPUTS]".into(),
            None => {
                port_value(ports, "Output", |port| format!("[0.0; {}]", ports[port].lanes.len()))
            }
        };
        let body = [self.body(&model.compiled.output, &scope).returning("output", &zeros)];

        let (doc, signature) = (
            "The output for the steps so far.",
            format!("pub fn output(&self, state: &State) -> {output}"),
        );
        let with =
            format!("pub fn output_with(&self, state: &State, scratch: &mut Scratch) -> {output}");
        let with = |body| function("[`output`](Self::output), with `scratch`.", with, [body]);
        let on_stack = code!("self.read_out(state{on_stack})");
        let read_out = |result: &str, body| {
            function("", format!("fn read_out(&self, state: &State{parameters}) -> {result}"), body)
        };
        if let Some(int8) = &model.int8 {
            let integer = "pub fn output_integer(&self, state: &State) -> [i16; OUTPUTS]";
            let integer = |body| {
                function(
                    "The output with no floats, and so before any final softmax.",
                    integer,
                    body,
                )
            };
            let output =
                function(doc, signature, [self.float_output(int8, "self.output_integer(state)")]);
            if parameters.is_empty() {
                return vec![output, integer(body), with(code!("self.output(state)"))];
            }
            let in_scratch = self.float_output(int8, &format!("self.read_out(state{in_scratch})"));
            return vec![
                output,
                integer([on_stack]),
                with(in_scratch),
                read_out("[i16; OUTPUTS]", body),
            ];
        }
        if parameters.is_empty() {
            return vec![function(doc, signature, body), with(code!("self.output(state)"))];
        }
        vec![
            function(doc, signature, [on_stack]),
            with(code!("self.read_out(state{in_scratch})")),
            read_out(&output, body),
        ]
    }
}

/// `impl Default`, by `new`.
pub fn default(name: &str) -> Code {
    Code::block(
        format!("impl Default for {name}"),
        function("", "fn default() -> Self", [code!("Self::new()")]),
    )
}
