//! What a trainable model adds: its parameters, and a `Trainer` that computes their gradient.

use super::backward::Writer;
use super::body::zero;
use super::methods::default;
use super::names::fields;
use super::tree::{Array, Code};
use super::{Module, braces, function, port_type, port_value};
use crate::error::Result;
use crate::identity;
use crate::ops::{Cell, Layer, Op};
use crate::passes::differentiate::{Field, Sweep, Training, cell_room};
use crate::program::{Buffer, Port, Timing};

const RESULT: &str = "Result<f32, elman::Error>";

const NEW_STATE: &str = "let state = state.insert(const { State::new() });";

/// What the passes work with, as parameters and as arguments.
const MEMORY: [&str; 2] =
    ["state: &mut State, tape: &mut Tape, work: &mut Work", "state, tape, work"];

/// A value of the inputs or of the outputs that is all zeros. `what` is `Input` or `Output`.
fn zeros(ports: &[Port], what: &str) -> String {
    port_value(ports, what, |port| format!("[0.0; {}]", ports[port].lanes.len()))
}

impl Module<'_> {
    pub(super) fn training(&mut self, training: &Training) -> Result<Code> {
        let gradient = code!("pub gradient: Model,")
            .documented("The sum of the gradients since the last update.");
        let mut parts = vec![("state", "Option<State>", "None"), ("tape", "Tape", "Tape::new()")];
        parts.extend((!training.work.is_on_the_stack()).then_some(("work", "Work", "Work::new()")));
        let declared = parts.iter().map(|(name, kind, _)| code!("{name}: {kind},"));
        let values = parts.iter().map(|&(name, _, value)| (name, value.to_owned()));
        let values = [("gradient", "Model::zeroed()".to_owned())].into_iter().chain(values);

        let new = [braces("Self", values, "")];
        let mut methods =
            vec![function("With a gradient of zero.", "pub const fn new() -> Self", new)];
        if training.classifies(self.program) {
            methods.push(function(
                "Adds the gradient of the cross-entropy for a window of the class `label`. Gives that loss.",
                format!("pub fn learn(&mut self, model: &Model, window: {}, label: usize) -> {RESULT}", self.window()),
                [
                    code!("let loss = elman::loss::SoftmaxCrossEntropy::new();"),
                    code!("self.learn_with(model, window, |logits, d_logits| loss.one_gradient(logits, label, d_logits))"),
                ],
            ));
        }
        methods.push(self.learn_with(training));
        methods.extend(training.learns_each.then(|| self.learn_each(training)));
        let has_frames = training.learns_each && self.model.is_timed();
        methods.extend(has_frames.then(|| self.learn_frames(training)));
        let mut items = vec![
            self.parameters(training),
            code!("use elman::train::graph as back;"),
            code!("pub const TAPE_STEPS: usize = {};", training.choice.steps)
                .documented("The most steps that a window to learn from may have."),
            Code::block("pub struct Trainer", [gradient].into_iter().chain(declared).collect()).documented(
                "Computes gradients. An optimizer of `elman::train` then takes them to the model.",
            ),
            Code::block("impl Trainer", Code::Paragraphs(methods)),
            default("Trainer"),
            code!("type Tape = back::Stack<{}>;", training.tape),
            work(training),
            self.head(training)?,
        ];
        if let Some(step) = &training.step {
            items.extend([self.record(training, step), self.backward(training, step)?]);
        }
        Ok(Code::Paragraphs(items))
    }

    /// The type of a window.
    fn window(&self) -> String {
        format!("&[{}]", port_type(&self.model.program.inputs, "Input"))
    }

    /// The parameters of a loss: the logits, and their gradient.
    fn loss(&self) -> String {
        format!("&{0}, &mut {0}", port_type(&self.model.program.outputs, "Output"))
    }

    /// A layer whose weights are zero.
    fn zeroed(&mut self, op: &Op) -> String {
        match (op, cell_room(op)) {
            (_, Some(cell @ Cell { peepholes: Some(peepholes), .. })) => {
                let plain = Cell { peepholes: None, ..cell.clone() }.zeroed().unwrap_or_default();
                let peepholes = self.weights.store("matrix", peepholes);
                format!("{plain}.with_peepholes(&const {{ {peepholes} }})")
            }
            (Op::Conv(conv), _) if conv.is_depthwise() => {
                let ([height, width], channels) = (conv.window.kernel(), conv.groups);
                let weights = format!("[[[0.0; {channels}]; {width}]; {height}]");
                format!("elman::conv::Depthwise::new(&{weights}, Some(&[0.0; {channels}]))")
            }
            (Op::Conv(_), _) => "elman::conv::Conv::zeroed()".into(),
            _ => op.layer().and_then(Layer::zeroed).expect("no other layer has weights to learn"),
        }
    }

    fn parameters(&mut self, training: &Training) -> Code {
        let layer = |id: &usize| (self.names.layers[id].clone(), &self.program.nodes[*id].op);
        let layers: Vec<(String, &Op)> = training.fields.iter().map(layer).collect();
        let zeroed = function(
            "All zeros. `copy_from(&MODEL)` then gives it the factory weights, in place.",
            "pub const fn zeroed() -> Self",
            [braces("Self", layers.iter().map(|(name, op)| (name, self.zeroed(op))), "")],
        );
        let visit = |signature: &str, call: &dyn Fn(&Op) -> &'static str| {
            let calls: Vec<String> =
                layers.iter().map(|(name, op)| format!("self.{name}.{}", call(op))).collect();
            function("", signature, [Code::Line(chain(&calls))])
        };
        // A checkpoint from when such a bias was left out must not switch it off.
        let mutable = |op: &Op| match identity::lost_its_bias(op) {
            true => "weights_mut().map(elman::train::WeightsMut::keep_bias)",
            false => "weights_mut()",
        };
        let (settled, learning) = (&self.model.program, training.choice.layers.concat());
        let [id, former] = identity::checkpoint_ids(self.model.structure, settled, &learning);
        let items = vec![
            code!("const ID: u32 = {id:#010x};")
                .documented("A CRC of the graph and of all that does not learn, so that another model's checkpoint is refused."),
            code!("const FORMER_ID: Option<u32> = Some({former:#010x});").documented("The same without the graph, which older checkpoints have."),
            visit("fn weights(&self) -> impl Iterator<Item = elman::train::Weights<'_>>", &|_| "weights()"),
            visit("fn weights_mut(&mut self) -> impl Iterator<Item = elman::train::WeightsMut<'_>>", &mutable),
        ];
        Code::Paragraphs(vec![
            Code::block("impl Model", zeroed),
            Code::block("impl elman::train::Parameters for Model", Code::Paragraphs(items)),
        ])
    }

    /// `body`, which sets `result`, with the trainer's parts as variables. `own` names its state.
    fn pass(&self, training: &Training, own: &str, body: Vec<Code>) -> Vec<Code> {
        let full = code!("return Err(elman::Error::TapeFull {{ capacity: TAPE_STEPS }});");
        let check =
            training.step.is_some().then(|| Code::block("if window.len() > TAPE_STEPS", full));
        let parts = match training.work.is_on_the_stack() {
            true => {
                code!("let (Self {{ gradient, {own}, tape }}, work) = (self, &mut Work::new());")
            }
            false => code!(
                "let Self {{ gradient, {own}, tape, work }} = self;\n*work = const {{ Work::new() }};"
            ),
        };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for id in &training.fields {
            if let Some(phases) = self.model.phases.get(&*self.program.nodes[*id].origin) {
                let name = &self.names.layers[id];
                before.push(code!("back::share_biases(&mut gradient.{name}, {phases});"));
                after.push(code!(
                    "back::tie_phases(&mut gradient.{name}, &MODEL.{name}, {phases});"
                ));
            }
        }
        let start = check.into_iter().chain([parts, code!("tape.clear();")]);
        start.chain(before).chain(body).chain(after).chain([code!("result")]).collect()
    }

    fn learn_with(&self, training: &Training) -> Code {
        let (memory, is_timed) = (MEMORY[1], self.model.is_timed());
        let mut body = vec![code!("{NEW_STATE}")];
        let head = code!("let result = head(model, gradient, {memory}, loss);");
        if training.step.is_some() {
            let (flushes, steps) =
                if is_timed { ("true, ", "(Time::new(), steps)") } else { ("", "steps") };
            let back = code!(
                "backward::<false>(model, gradient, window, {steps}, {memory}, |_, _, _, _, _| {{}});"
            );
            let record = code!("let steps = record(model, window, {flushes}{memory});");
            body.extend([record, head, Code::block("if result.is_ok()", back)]);
        } else {
            body.push(code!("model.run(window, state);"));
            body.extend(is_timed.then(|| code!("while model.flush(state) {{}}")));
            body.push(head);
        }
        let (window, loss) = (self.window(), self.loss());
        function(
            "Adds the gradient of a loss after the last step of `window`, and gives that loss.\n\
             `loss` takes the output before any final softmax or sigmoid, and writes its gradient.",
            format!(
                "pub fn learn_with(\n&mut self,\nmodel: &Model,\nwindow: {window},\nloss: impl FnOnce({loss}) -> {RESULT},\n) -> {RESULT}"
            ),
            self.pass(training, "state", body),
        )
    }

    fn learn_each(&self, training: &Training) -> Code {
        let (window, loss) = (self.window(), self.loss());
        function(
            "The same with a loss at every step that brings an output, in no set order, and gives their\n\
             sum. It goes on from `state`, so a long stream can be learned a window at a time.",
            format!(
                "pub fn learn_each(\n&mut self,\nmodel: &Model,\nwindow: {window},\nstate: &mut State,\n\
                 mut loss: impl FnMut(usize, {loss}) -> {RESULT},\n) -> {RESULT}"
            ),
            self.pass(training, "state: copy", self.each_output(training, false)),
        )
    }

    fn learn_frames(&self, training: &Training) -> Code {
        let (window, loss) = (self.window(), self.loss());
        let body = [vec![code!("{NEW_STATE}")], self.each_output(training, true)].concat();
        function(
            "The same for a whole sequence: from a new state, and to the end of the flush. `loss` is\n\
             told which output it has, counted from 0.",
            format!(
                "pub fn learn_frames(\n&mut self,\nmodel: &Model,\nwindow: {window},\n\
                 mut loss: impl FnMut(usize, {loss}) -> {RESULT},\n) -> {RESULT}"
            ),
            self.pass(training, "state", body),
        )
    }

    /// A loss for each output, from `state`. With a tape, the head runs in the backward pass, as that
    /// returns the state to each step. Unless the window `is_whole`, that state is a copy.
    fn each_output(&self, training: &Training, is_whole: bool) -> Vec<Code> {
        let (memory, is_timed) = (MEMORY[1], self.model.is_timed());
        let ready = if is_timed { " && state.ready()" } else { "" };
        let position = if is_whole { "t.saturating_sub(DELAY) / STRIDE" } else { "t" };
        let each = Code::block(
            format!("if let Ok(total) = result{ready}"),
            Code::Lines(vec![
                code!("let own = head(model, gradient, {memory}, |y, d| loss({position}, y, d));"),
                code!("result = own.map(|own| total + own);"),
            ]),
        );
        let mut body = vec![code!("let mut result = Ok(0.0);")];
        if training.step.is_some() {
            let (flushes, steps) = match is_timed {
                true => (format!("{is_whole}, "), "(start, steps)"),
                false => (String::new(), "steps"),
            };
            body.extend(is_timed.then(|| code!("let start = state.time;")));
            body.push(code!("let steps = record(model, window, {flushes}{memory});"));
            body.extend((!is_whole).then(|| code!("let state = copy.insert(state.clone());")));
            let call = format!(
                "backward::<true>(model, gradient, window, {steps}, {memory}, |t, gradient, {memory}|"
            );
            body.push(Code::enclosed(call, each, ");"));
        } else if is_whole {
            let arms = [
                code!("Some(input) => model.step(input, state),"),
                code!("None if model.flush(state) => {{}}"),
                code!("None => break,"),
            ];
            let step = Code::block("match window.get(t)", arms.into_iter().collect());
            body.push(Code::block("for t in 0..usize::MAX", Code::Lines(vec![step, each])));
        } else {
            let each = Code::Lines(vec![code!("model.step(input, state);"), each]);
            body.push(Code::block("for (t, input) in window.iter().enumerate()", each));
        }
        body
    }

    /// The read-out up to the logits, the loss, and the way back to the state.
    fn head(&mut self, training: &Training) -> Result<Code> {
        let (ports, sweep, loss) = (&self.model.program.outputs, &training.head, self.loss());
        let mut writer = Writer { module: self, training, sweep };
        let (forward, logits, [before, after]) =
            (writer.forward(), writer.results(), writer.rooms());
        let logits = match &logits[..] {
            [only] => only.shared(),
            all => format!("&{}", port_value(ports, "Output", |port| all[port].value())),
        };
        let seed = |(port, field): (usize, String)| {
            let view = sweep.function.results[port];
            let d = Array::place(
                if ports.len() == 1 { "d".into() } else { format!("d.{field}") },
                view.len,
            );
            sweep.seeds[port]
                .then(|| code!("back::add({}, {});", writer.gradient(view).unique(), d.shared()))
        };
        let seeds = fields(ports, "output").into_iter().enumerate().filter_map(seed).collect();
        let body = [
            forward,
            writer.pops(),
            code!("let mut d = {};", zeros(ports, "Output")),
            code!("let loss = loss({logits}, &mut d)?;"),
            seeds,
            before,
            writer.backward()?,
            after,
            code!("Ok(loss)"),
        ];
        Ok(function(
            "The loss. Adds to the gradient of the head's layers, and in `work` to that of the state.",
            format!(
                "fn head(\nmodel: &Model,\ngradient: &mut Model,\n{},\nloss: impl FnOnce({loss}) -> {RESULT},\n) -> {RESULT}",
                MEMORY[0]
            ),
            body,
        ))
    }

    fn record(&mut self, training: &Training, sweep: &Sweep) -> Code {
        let step = Writer { module: self, training, sweep }.forward();
        let (flushes, body) = match self.program.timing() {
            None => ("", vec![Code::block("for input in window", step), code!("window.len()")]),
            Some(Timing { warm_up, period, flush }) => {
                let zeros = zeros(&self.model.program.inputs, "Input");
                let arms = [
                    code!("Some(input) => {{ state.time.tick({warm_up}, {period}); input }}"),
                    code!(
                        "None if flushes && state.time.flush({warm_up}, {period}, {flush}) => &{zeros},"
                    ),
                    code!("None => return steps,"),
                ];
                let input = Code::enclosed(
                    "let input = match window.get(steps)",
                    arms.into_iter().collect(),
                    ";",
                );
                let each =
                    Code::block("loop", Code::Lines(vec![input, step, code!("steps += 1;")]));
                ("flushes: bool, ", vec![code!("let mut steps = 0;"), each])
            }
        };
        function(
            "Steps through `window`, and keeps on the tape what the way back needs. Gives the steps.",
            format!(
                "#[inline(never)]\nfn record(model: &Model, window: {}, {flushes}{}) -> usize",
                self.window(),
                MEMORY[0]
            ),
            body,
        )
    }

    fn backward(&mut self, training: &Training, sweep: &Sweep) -> Result<Code> {
        let (window, is_timed) = (self.window(), self.model.is_timed());
        let zeros = zeros(&self.model.program.inputs, "Input");
        let mut writer = Writer { module: self, training, sweep };
        let time = is_timed.then(|| code!("state.time = back::time_at(start, t, window.len());"));
        let step = [
            code!("each(t, gradient, {});", MEMORY[1]),
            code!("let input = window.get(t).unwrap_or(&{zeros});"),
            writer.pops(),
            writer.backward()?,
        ];
        let [before, after] = writer.rooms();
        let steps = if is_timed { "(start, steps): (Time, usize)" } else { "steps: usize" };
        Ok(function(
            "Takes the gradient of the state back through the steps, and calls `each` as it comes to one.\n\
             If that reads the state, `EACH` must be true.",
            format!(
                "#[inline(never)]\nfn backward<const EACH: bool>(\nmodel: &Model,\ngradient: &mut Model,\nwindow: {window},\n{steps},\n{},\n\
                 mut each: impl FnMut(usize, &mut Model, &mut State, &mut Tape, &mut Work),\n)",
                MEMORY[0]
            ),
            [
                before,
                Code::block("for t in (0..steps).rev()", time.into_iter().chain(step).collect()),
                after,
            ],
        ))
    }
}

/// Iterators one after another. A balanced tree of them keeps the type shallow.
fn chain(calls: &[String]) -> String {
    match calls.split_at(calls.len().div_ceil(2)) {
        ([only], []) => only.clone(),
        (first, second) => format!("{}.chain({})", chain(first), chain(second)),
    }
}

fn work(training: &Training) -> Code {
    let spell = |field: &Field| match *field {
        Field::Array(Buffer { len, format }) => [format.element().into(), zero(format.element())]
            .map(|each: String| format!("[{each}; {len}]")),
        Field::Ring([len, depth]) => {
            [format!("back::Ring<{len}, {depth}>"), "back::Ring::new()".into()]
        }
        Field::Held([x, d]) => [format!("back::Held<{x}, {d}>"), "back::Held::new()".into()],
    };
    let fields = |side: usize| {
        training.work.fields.iter().map(move |(name, it)| (name, spell(it)[side].clone()))
    };
    Code::Paragraphs(vec![
        braces("struct Work", fields(0), "").documented(
            "The values `x` between layers, and the gradients `d` of those and of the state.",
        ),
        Code::block(
            "impl Work",
            function("", "const fn new() -> Self", [braces("Self", fields(1), "")]),
        ),
    ])
}
