//! A function's instructions as statements, one for each.

use super::Module;
use super::names::fields;
use super::tree::{Array, Code, float, list};
use super::weights::Weights;
use crate::ops::Site;
use crate::program::{
    Action, Buffer, Clock, End, Format, Function, Home, Instruction, Loop, Program, View,
};

/// Up to this many values, a strided copy is inlined. Above it, the library's is faster.
const INLINE: usize = 32;

/// What the names in a function stand for.
pub struct Scope<'a> {
    pub program: &'a Program,
    /// The model, and the state.
    pub model: &'static str,
    pub state: &'static str,
    /// The arrays that the code around the function has.
    pub variables: Vec<(Home, Array)>,
    /// Whether its buffers are parameters. If not, it declares them.
    pub borrows: bool,
}

impl<'a> Scope<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, model: "self", state: "state", variables: Vec::new(), borrows: false }
    }

    pub fn with(mut self, home: Home, array: Array) -> Self {
        self.variables.push((home, array));
        self
    }
}

/// `0`, or `0.0`.
pub fn zero(element: &str) -> String {
    if element == "f32" { "0.0".into() } else { format!("0_{element}") }
}

/// The name of a buffer.
pub fn buffer(number: usize) -> String {
    format!("x{}", number + 1)
}

/// The test that `time` has just taken a step of `clock`. Empty if every step is one.
pub fn condition(clock: Clock, after_end: bool, flush: usize, time: &str) -> String {
    let Clock { stride, start, end } = clock;
    let mut tests = Vec::new();
    match end {
        End::Once => tests.push(format!("{time}.at({start})")),
        _ if (stride, start) == (1, 0) => {}
        _ => tests.push(format!("{time}.every({stride}, {start})")),
    }
    if let End::Input { extra, grain, phase } = end
        && (after_end || extra < flush as i64)
    {
        let past =
            if grain == 1 { "flushed()".into() } else { format!("past_end({grain}, {phase})") };
        let sign = if after_end {
            ">"
        } else if extra == 0 {
            "=="
        } else {
            "<="
        };
        tests.push(format!("{time}.{past} {sign} {extra}"));
    }
    tests.join(" && ")
}

impl Module<'_> {
    pub(super) fn body(&mut self, function: &Function, scope: &Scope) -> Code {
        let flush = scope.program.timing().map_or(0, |timing| timing.flush);
        let test = |instruction: &Instruction| {
            condition(instruction.clock, instruction.after_end, flush, "state.time")
        };
        let (mut lines, mut declared) = (Vec::new(), vec![scope.borrows; function.buffers.len()]);
        for group in function.instructions.chunk_by(|a, b| test(a) == test(b)) {
            let (test, mut statements) = (test(&group[0]), Vec::new());
            for instruction in group {
                let statement = self.statement(instruction, function, scope);
                let label = self.label(instruction, scope.program);
                let mut statement = Code::Labelled(label, Box::new(statement));
                // A buffer is declared where it is first written, or above the `if` that does that.
                if let Home::Scratch(number) = instruction.output.home
                    && !std::mem::replace(&mut declared[number], true)
                {
                    let (name, Buffer { len, format }) = (buffer(number), function.buffers[number]);
                    let defined =
                        statement.assigning(&name, |value| code!("let mut {name} = {value};"));
                    match defined.filter(|_| test.is_empty()) {
                        Some(defined) => statement = defined,
                        None => lines
                            .push(code!("let mut {name} = [{}; {len}];", zero(format.element()))),
                    }
                }
                if test.is_empty() { &mut lines } else { &mut statements }.push(statement);
            }
            if !test.is_empty() {
                lines.push(Code::block(format!("if {test}"), Code::Lines(statements)));
            }
        }
        Code::Lines(lines)
    }

    /// The name under which `elman profile` adds up an instruction's cycles.
    fn label(&self, instruction: &Instruction, program: &Program) -> String {
        match instruction.action {
            Action::Apply { node, .. } => {
                let label = program.nodes[node].op.label();
                self.names
                    .layers
                    .get(&node)
                    .map_or(label.clone(), |field| format!("{field} {label}"))
            }
            _ => "copies".into(),
        }
    }

    /// The expression for layer `id`.
    pub(super) fn layer(&self, id: usize, model: &str) -> String {
        let owner = if self.in_model(id) { model } else { "FROZEN" };
        self.names.layers.get(&id).map_or(String::new(), |field| format!("{owner}.{field}"))
    }

    fn slot(&self, slot: usize, scope: &Scope) -> String {
        format!("{}.{}", scope.state, self.names.slots[slot])
    }

    pub(super) fn array(&mut self, view: View, function: &Function, scope: &Scope) -> Array {
        let program = scope.program;
        let whole = match view.home {
            home if let Some(found) =
                scope.variables.iter().find(|variable| variable.0 == home) =>
            {
                found.1.clone()
            }
            Home::Input(_) if program.inputs.len() == 1 => {
                Array::reference("input", program.inputs[0].lanes.len())
            }
            Home::Input(port) => Array::place(
                format!("input.{}", fields(&program.inputs, "input")[port]),
                program.inputs[port].lanes.len(),
            ),
            Home::State { slot, part } => match program.cell_of(slot) {
                Some((_, cell)) => {
                    Array::getter(&self.slot(slot, scope), cell.parts()[part], cell.hidden)
                }
                None => Array::place(self.slot(slot, scope), program.slots[slot].initial.len()),
            },
            Home::Frame { slot, ago } => {
                Array::frame(self.slot(slot, scope), ago, program.slots[slot].next.len())
            }
            Home::Constant(number) => {
                self.held_constant(function, number, scope).unwrap_or_else(|| {
                    self.constant(&function.constants[number], function.format(view.home, program))
                })
            }
            Home::Scratch(number) if scope.borrows => {
                Array::reference(&buffer(number), function.buffers[number].len)
            }
            Home::Scratch(number) => Array::place(buffer(number), function.buffers[number].len),
            Home::Output(_) | Home::Variable(_) => unreachable!("the scope names these"),
        };
        whole.part(view.start, view.len)
    }

    /// A constant array: written out if it is short, and otherwise a static.
    fn constant(&mut self, values: &[f32], format: Format) -> Array {
        let text = match Weights::literal(values) {
            _ if format != Format::F32 => {
                list(values.iter().map(|&value| (value as i64).to_string()))
            }
            Some(literal) => literal,
            None => {
                let known = self.constants.iter().position(|known| known == values);
                self.constants.extend(known.is_none().then(|| values.to_vec()));
                format!("CONSTANT{}", known.map_or(self.constants.len(), |known| known + 1))
            }
        };
        Array::place(text, values.len())
    }

    fn statement(&mut self, instruction: &Instruction, function: &Function, scope: &Scope) -> Code {
        let Instruction { action, inputs, output, .. } = instruction;
        let program = scope.program;
        let mut x: Vec<Array> =
            inputs.iter().map(|&view| self.array(view, function, scope)).collect();
        // Outputs in integers are parts of one array, so one is read from a copy while another is written.
        for (x, view) in x.iter_mut().zip(inputs).filter(|_| self.model.int8.is_some()) {
            if let (Home::Output(_), Home::Output(_)) = (view.home, output.home) {
                *x = Array::place(format!("core::convert::identity({})", x.value()), x.len);
            }
        }
        // A cell and a ring take their slot whole.
        let whole_slot = match (action, output.home) {
            (Action::Push, Home::State { slot, .. }) => Some(slot),
            (Action::Apply { .. }, Home::State { slot, .. }) => program.cell_of(slot).map(|_| slot),
            _ => None,
        };
        let y = match whole_slot {
            Some(slot) => Array::place(self.slot(slot, scope), output.len),
            None => self.array(*output, function, scope),
        };
        let element = function.format(output.home, program).element();
        let has_kernel = matches!(element, "f32" | "i16");
        match *action {
            Action::Apply { node, over } => {
                let held = self.held_ranges(node, scope);
                let layer = held.unwrap_or_else(|| self.layer(node, scope.model));
                let operator =
                    program.nodes[node].op.operator().expect("only operators are applied");
                let site = Site { x, y, over, layer, is_state: whole_slot.is_some() };
                match program.nodes[node].integer() {
                    Some(integer) => integer.emit(&site),
                    None => operator.emit(&site),
                }
            }
            Action::Fill(value) => {
                let literal =
                    if element == "f32" { float(value) } else { (value as i64).to_string() };
                let held = self.held_fill(value, instruction, function, scope);
                y.assign(format!("[{}; {}]", held.unwrap_or(literal), y.len))
            }
            // `memcpy` takes several cycles a value on these cores.
            Action::Copy if y.len > INLINE && has_kernel => {
                let axes = [[y.len, 1, 1]];
                code!("_ = elman::math::copy({}, {}, &{axes:?});", x[0].shared(), y.unique())
            }
            Action::Copy => y.assign(x[0].value()),
            Action::Strided { to, from, loops } => {
                strided(&x[0], &y, [from, to], loops, has_kernel)
            }
            Action::Table(ref entries) => {
                let table = list(entries.iter().map(|[to, from]| format!("[{from}, {to}]")));
                code!("gather({}, {}, &{table});", x[0].shared(), y.unique())
            }
            Action::Unroll => {
                let Home::Frame { slot, ago } = inputs[0].home else {
                    unreachable!("it reads a ring")
                };
                code!("unroll(&{}, {ago}, {});", self.slot(slot, scope), y.unique())
            }
            Action::Push
                if whole_slot.is_some_and(|slot| program.slots[slot].next.len() == y.len) =>
            {
                code!("{}.push({});", y.value(), x[0].shared())
            }
            Action::Push => code!("push_each({}, {});", x[0].shared(), y.unique()),
        }
    }
}

fn strided(
    x: &Array,
    y: &Array,
    [from, to]: [usize; 2],
    loops: [Loop; 2],
    has_kernel: bool,
) -> Code {
    let axes = loops.map(|Loop { count, to, from }| [count as isize, from, to]);
    if !has_kernel
        || loops[0].count * loops[1].count <= INLINE
        || axes.as_flattened().iter().any(|&n| n < 0)
    {
        return code!("copy({}, {}, [{from}, {to}], &{axes:?});", x.shared(), y.unique());
    }
    let (x, y) = (x.clone().part(from, x.len - from), y.clone().part(to, y.len - to));
    let axes = &axes[usize::from(loops[0].count == 1)..];
    code!("_ = elman::math::copy({}, {}, &{axes:?});", x.shared(), y.unique())
}
