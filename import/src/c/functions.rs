//! A model's C functions: the declaration of each in C, and its definition in Rust.

mod audio;
pub mod learning;
pub mod updates;

use super::facts::Facts;
use crate::emit::names::comment;
use crate::{Model, Port};

pub struct Function {
    pub name: String,
    pub doc: String,
    parameters: Vec<Parameter>,
    /// The type that it returns, in C and in Rust.
    result: Option<[&'static str; 2]>,
    /// Lines of Rust.
    body: Vec<String>,
}

#[derive(Clone)]
struct Parameter {
    name: String,
    kind: Kind,
    access: Access,
}

#[derive(Clone, Copy)]
enum Kind {
    State,
    Scratch,
    Audio,
    /// A pointer to samples, which moves on: their type in C and in Rust.
    Samples([&'static str; 2]),
    Count,
    Floats(usize),
    Integers(usize),
    /// Its whole type in C and in Rust, with `@` for the model's name.
    Spelled([&'static str; 2]),
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Update,
    /// It need not hold a value before the call.
    Write,
}

const BOOL: [&str; 2] = ["bool", "bool"];
const STATUS: [&str; 2] = ["elman_status", "Status"];

/// The functions of `model`, whose module in Rust and prefix in C is `m`.
pub fn functions(m: &str, model: &Model, facts: &Facts) -> Vec<Function> {
    use Access::{Read, Update, Write};

    let (inputs, outputs) = (model.inputs(), model.outputs());
    let function = |name: &str, doc: &str| Function::new(m, name, doc);
    let on_state = |name: &str, doc: &str, access| {
        function(name, doc).takes_weights(model).takes("state", Kind::State, access)
    };
    // The weights, and how they are given to `State` alone or after another argument.
    let (weights, alone, after) = match model.updatable {
        true => ("model".to_owned(), "model", ", model"),
        false => (format!("{m}::MODEL"), "", ""),
    };

    // Several inputs or outputs are a struct in Rust, and a parameter each in C.
    let input = match &inputs[..] {
        [_] => "input".into(),
        ports => {
            let field = |port: &Port| format!("{0}: *input_{0}", port.identifier());
            format!("&{m}::Inputs {{ {} }}", ports.iter().map(field).collect::<Vec<_>>().join(", "))
        }
    };
    let give = |result: String| give(&outputs, &result);
    let mut functions = vec![
        on_state("reset", "Starts a stream. Call it before the first step.", Write)
            .runs([format!("state.write({m}::State::new({alone}));")]),
        on_state("step", "Takes one step.", Update)
            .takes_ports("input", &inputs, Read)
            .runs([format!("{weights}.step({input}, state);")]),
        on_state("output", "The output for the steps so far.", Read)
            .takes_ports("output", &outputs, Write)
            .runs(give(format!("{weights}.output(state)"))),
        on_state("step_with", "Takes one step, and works in `scratch`, not on the stack.", Update)
            .takes_ports("input", &inputs, Read)
            .takes("scratch", Kind::Scratch, Update)
            .runs([format!("{weights}.step_with({input}, state, scratch);")]),
        on_state("output_with", "The output, worked out in `scratch`, not on the stack.", Read)
            .takes_ports("output", &outputs, Write)
            .takes("scratch", Kind::Scratch, Update)
            .runs(give(format!("{weights}.output_with(state, scratch)"))),
    ];

    if model.is_timed() {
        let flush = "Takes a step after the input's end, for the outputs that were waiting for later \
                     steps.\n * False when none is left. Reset the state before the next input.";
        functions.extend([
            function("ready", "Whether the last step or flush brought a new output.")
                .takes("state", Kind::State, Read)
                .returns(BOOL, format!("{m}::State::ready(state)")),
            on_state("flush", flush, Update).returns(BOOL, format!("{weights}.flush(state)")),
            on_state("flush_with", "The same, in `scratch` and not on the stack.", Update)
                .takes("scratch", Kind::Scratch, Update)
                .returns(BOOL, format!("{weights}.flush_with(state, scratch)")),
        ]);
    }

    if facts.can_clip {
        let doc = "The position of the first value of the input that is beyond its range, or -1.";
        let position = format!("{weights}.clipped({input}).map_or(-1, |position| position as i32)");
        let clipped =
            function("clipped", doc).takes_weights(model).takes_ports("input", &inputs, Read);
        functions.push(clipped.returns(["int32_t", "i32"], position));
    }
    if let Some(ranges) = &facts.int8 {
        functions.extend([
            on_state("step_integer", "Takes one step, with no floats.", Update)
                .takes("input", Kind::Integers(ranges.inputs.len()), Read)
                .runs([format!("{weights}.step_integer(input, state);")]),
            on_state(
                "output_integer",
                "The output with no floats, before any final softmax.",
                Read,
            )
            .takes("output", Kind::Integers(ranges.outputs.len()), Write)
            .runs([format!("output.write({weights}.output_integer(state));")]),
        ]);
    }

    // Each accessor is called by its path: `state.into()` would be a trait's method.
    let accessors = |[get, set]: [&str; 2], [getter, setter]: [&str; 2], what: &str, len| {
        [
            on_state(get, &format!("Gives {what}."), Read)
                .takes("values", Kind::Floats(len), Write)
                .runs([format!("values.write({m}::State::{getter}(state{after}));")]),
            on_state(set, &format!("Sets {what}."), Update)
                .takes("values", Kind::Floats(len), Read)
                .runs([format!("{m}::State::{setter}(state{after}, values);")]),
        ]
    };
    // C has no empty arrays.
    if facts.state_values > 0 {
        let (names, what) =
            (["read_state", "write_state"], "the whole state, in an order of its own");
        functions.extend(accessors(names, ["read", "write"], what, facts.state_values));
    }
    for port in model.states() {
        let (field, what) = (port.identifier(), comment(port.name()));
        let (get, set) = (format!("get_{field}"), format!("set_{field}"));
        let what = format!("the file's {what}, row by row");
        functions.extend(accessors([&get, &set], [field, &set], &what, port.size()));
    }

    let doc = "Whether the model gives here the answer that it gave when it was imported.";
    let self_test =
        if model.updatable { "model.self_test()".into() } else { format!("{m}::self_test()") };
    functions.extend([
        function("self_test", doc).takes_weights(model).returns(BOOL, self_test),
        function("flash_bytes", "Flash that the weights take.")
            .returns(["uint32_t", "u32"], format!("{m}::FLASH_BYTES as u32")),
    ]);
    functions.extend(model.audio().into_iter().flat_map(|audio| audio::functions(m, model, audio)));
    functions.extend(learning::Learning::of(m, model).iter().flat_map(|it| it.functions(&input)));
    functions.extend(model.updatable.then(|| updates::functions(m, model)).into_iter().flatten());
    functions
}

/// Lines that write `result`, a value of the model's output type, to the parameters for `outputs`.
fn give(outputs: &[Port], result: &str) -> Vec<String> {
    let write = |port: &Port| format!("output_{0}.write(outputs.{0});", port.identifier());
    match outputs {
        [_] => vec![format!("output.write({result});")],
        _ => [format!("let outputs = {result};")]
            .into_iter()
            .chain(outputs.iter().map(write))
            .collect(),
    }
}

impl Function {
    fn new(model: &str, name: &str, doc: &str) -> Self {
        let name = format!("{model}_{name}");
        Self { name, doc: doc.into(), parameters: Vec::new(), result: None, body: Vec::new() }
    }

    fn takes(mut self, name: &str, kind: Kind, access: Access) -> Self {
        self.parameters.push(Parameter { name: name.into(), kind, access });
        self
    }

    /// Adds a parameter, with its types in C and in Rust. `@` stands for the model's name.
    fn takes_a(self, name: &str, c: &'static str, rust: &'static str) -> Self {
        self.takes(name, Kind::Spelled([c, rust]), Access::Read)
    }

    fn reads_model(self) -> Self {
        self.takes_a("model", "const @_model *", "&@::Model")
    }

    /// Adds the weights, if `model` is one that has them as a parameter.
    fn takes_weights(self, model: &Model) -> Self {
        if model.updatable { self.reads_model() } else { self }
    }

    fn takes_flash(self) -> Self {
        self.takes_a("flash", "const elman_flash *", "&Flash")
    }

    /// A lone port's parameter is called `what`.
    fn takes_ports(self, what: &str, ports: &[Port], access: Access) -> Self {
        ports.iter().fold(self, |function, port| {
            let name = match ports {
                [_] => what.into(),
                _ => format!("{what}_{}", port.identifier()),
            };
            function.takes(&name, Kind::Floats(port.size()), access)
        })
    }

    fn runs(self, body: impl Into<Vec<String>>) -> Self {
        Self { body: body.into(), ..self }
    }

    fn returns(self, kind: [&'static str; 2], value: String) -> Self {
        Self { result: Some(kind), ..self.runs([value]) }
    }

    /// Its definition, as the macro `export!` takes it.
    pub fn rust(&self, model: &str) -> String {
        let parameter = |Parameter { name, kind, access }: &Parameter| {
            let kind = match kind {
                Kind::State => format!("{model}::State"),
                Kind::Scratch => format!("{model}::Scratch"),
                Kind::Audio => format!("{model}::Audio"),
                Kind::Samples([_, rust]) => format!("*const {rust}"),
                Kind::Count => "u32".into(),
                Kind::Floats(len) => format!("[f32; {len}]"),
                Kind::Integers(len) => format!("[i16; {len}]"),
                Kind::Spelled([_, rust]) => return format!("{name}: {}", rust.replace('@', model)),
            };
            match access {
                Access::Read => format!("{name}: &{kind}"),
                Access::Update => format!("{name}: &mut {kind}"),
                Access::Write => format!("{name}: &mut MaybeUninit<{kind}>"),
            }
        };
        let parameters = self.parameters.iter().map(parameter).collect::<Vec<_>>().join(", ");
        let result = self.result.map_or(String::new(), |[_, rust]| format!(" -> {rust}"));
        let result = result.replace('@', model);
        let body: String = self.body.iter().map(|line| format!("        {line}\n")).collect();
        format!("    fn {}({parameters}){result} {{\n{body}    }}\n", self.name)
    }

    /// Its declaration in C.
    pub fn c(&self, model: &str) -> String {
        let parameter = |Parameter { name, kind, access }: &Parameter| {
            let qualifier = if *access == Access::Read { "const " } else { "" };
            match kind {
                Kind::State => format!("{qualifier}{model}_state *{name}"),
                Kind::Scratch => format!("{model}_scratch *{name}"),
                Kind::Audio => format!("{model}_audio *{name}"),
                Kind::Samples([c, _]) => format!("const {c} **{name}"),
                Kind::Count => format!("uint32_t *{name}"),
                Kind::Floats(len) => format!("{qualifier}float {name}[{len}]"),
                Kind::Integers(len) => format!("{qualifier}int16_t {name}[{len}]"),
                Kind::Spelled([c, _]) => c.replace('@', model) + name,
            }
        };
        let parameters = self.parameters.iter().map(parameter).collect::<Vec<_>>().join(", ");
        let parameters = if parameters.is_empty() { "void" } else { &parameters };
        let result = self.result.map_or("void", |[c, _]| c).replace('@', model);
        let space = if result.ends_with('*') { "" } else { " " };
        format!("{result}{space}{}({parameters});", self.name)
    }
}
