//! The statements of a pass that keeps a tape, and of the way back through it.

use super::Module;
use super::body::{Scope, condition};
use super::tree::{Array, Code, list};
use crate::error::Result;
use crate::ops::Op;
use crate::passes::differentiate::rules::{self, Needs, Site};
use crate::passes::differentiate::{
    Crossing, Entry, Moment, Sweep, Training, Value, Work, cell_room, operands,
};
use crate::program::{Action, Clock, Function, Home, Instruction, Loop, View};

/// Statements, each with the test of the steps at which it runs.
#[derive(Default)]
struct Clocked(Vec<(String, Code)>);

impl Clocked {
    fn code(mut self) -> Code {
        self.0.retain(|(_, code)| !code.is_empty());
        let group = |group: &[(String, Code)]| {
            let code = group.iter().map(|(_, code)| code.clone()).collect();
            if group[0].0.is_empty() {
                code
            } else {
                Code::block(format!("if {}", group[0].0), code)
            }
        };
        self.0.chunk_by(|a, b| a.0 == b.0).map(group).collect()
    }
}

/// Writes one sweep. Its code has the variables `model`, `gradient`, `state`, `tape` and `work`.
pub struct Writer<'w, 'a> {
    pub(super) module: &'w mut Module<'a>,
    pub(super) training: &'w Training,
    pub(super) sweep: &'w Sweep,
}

impl<'a> Writer<'_, 'a> {
    /// The function itself, and its pushes.
    pub fn forward(&mut self) -> Code {
        let (Sweep { function, entries, .. }, mut lines) = (self.sweep, Clocked::default());
        let (scope, mut single) = (self.scope(function), function.clone());
        let mut order = self.order().into_iter().map(|entry| &entries[entry]).peekable();
        for (line, instruction) in function.instructions.iter().enumerate() {
            for moment in [Moment::Before, Moment::During, Moment::After] {
                let mut is_recorded = false;
                while let Some(entry) = order.next_if(|it| (it.line, it.moment) == (line, moment)) {
                    let test = self.test(entry.clock, entry.after_end);
                    lines.0.push((test, self.push(entry, instruction, &scope)));
                    is_recorded = true;
                }
                if moment == Moment::During && !is_recorded {
                    single.instructions = vec![Instruction {
                        clock: Clock::ALWAYS,
                        after_end: false,
                        ..instruction.clone()
                    }];
                    let test = self.test(instruction.clock, instruction.after_end);
                    lines.0.push((test, self.module.body(&single, &scope)));
                }
            }
        }
        lines.code()
    }

    /// The function's results.
    pub fn results(&mut self) -> Vec<Array> {
        let (function, scope) = (&self.sweep.function, self.scope(&self.sweep.function));
        function.results.iter().map(|&view| self.module.array(view, function, &scope)).collect()
    }

    /// The statements that give a variable to each entry, and take it off the tape.
    pub fn pops(&self) -> Code {
        let pop = |number: usize| {
            let Entry { len, clock, after_end, .. } = self.sweep.entries[number];
            let test = Some(self.test(clock, after_end)).filter(|test| !test.is_empty());
            code!(
                "let {} = kept.pop::<{len}>({});",
                kept(number),
                test.as_deref().unwrap_or("true")
            )
        };
        let rewind =
            (!self.sweep.entries.is_empty()).then(|| code!("let mut kept = tape.rewind();"));
        rewind.into_iter().chain(self.order().into_iter().rev().map(pop)).collect()
    }

    /// The way back. In a step, the constant `EACH` says whether the head reads each state.
    pub fn backward(&mut self) -> Result<Code> {
        let mut lines = Clocked(self.undo(true));
        for crossing in self.sweep.crossings.iter().rev() {
            let instruction = &self.sweep.function.instructions[crossing.line];
            let code = match (&instruction.action, &crossing.rule) {
                (&Action::Apply { node, over }, Some(_)) => self.rule(crossing, node, over)?,
                _ => self.drain(instruction, crossing),
            };
            lines.0.push((self.test(instruction.clock, instruction.after_end), code));
        }
        lines.0.extend(self.undo(false));
        Ok(lines.code())
    }

    /// What goes before all the ways back, and after them.
    pub fn rooms(&self) -> [Code; 2] {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (id, needs) in self.sweep.rules() {
            let (room, cell) = (self.room(id), cell_room(&self.module.program.nodes[id].op));
            before.extend(cell.map(|cell| {
                let rows = format!("back::cell_rows({}, {})", cell.kind.gates(), cell.is_plain());
                code!(
                    "let mut {room} = back::Cell::<{}, {}, {{ {rows} }}>::new();",
                    cell.inputs,
                    cell.hidden
                )
            }));
            if let Some(gradient) =
                self.layer_gradient(id).filter(|_| cell.is_some() || needs.held.is_some())
            {
                after.push(code!(
                    "{room}.finish(&{}, &mut {gradient});",
                    self.module.layer(id, "model")
                ));
            }
        }
        [before, after].map(Code::Lines)
    }

    /// The gradient of a view.
    pub fn gradient(&self, View { home, start, len }: View) -> Array {
        let name = Work::gradient(home);
        let (whole, field) = (self.training.work.len(&name), format!("work.{name}"));
        match home {
            Home::Frame { ago, .. } => {
                Array::reference(&format!("{field}.ago({ago})"), whole).part(start, len)
            }
            Home::State { part, .. } => {
                Array::place(field, whole).part(part * whole / 2 + start, len)
            }
            _ => Array::place(field, whole).part(start, len),
        }
    }

    /// The entries' numbers, in the order in which they are pushed.
    fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.sweep.entries.len()).collect();
        order.sort_by_key(|&entry| {
            (self.sweep.entries[entry].line, self.sweep.entries[entry].moment)
        });
        order
    }

    fn test(&self, clock: Clock, after_end: bool) -> String {
        let flush = self.module.program.timing().map_or(0, |timing| timing.flush);
        condition(clock, after_end, flush, "state.time")
    }

    /// One in which the buffers of `function` are fields of `work`.
    fn scope(&self, function: &Function) -> Scope<'a> {
        let scope = Scope { model: "model", borrows: true, ..Scope::new(self.module.program) };
        function.buffers.iter().enumerate().fold(scope, |scope, (number, &buffer)| {
            let name = Work::buffer(number, buffer);
            let whole = Array::place(format!("work.{name}"), self.training.work.len(&name));
            scope.with(Home::Scratch(number), whole.part(0, buffer.len))
        })
    }

    fn push(&mut self, entry: &Entry, instruction: &Instruction, scope: &Scope) -> Code {
        let (function, program) = (&self.sweep.function, self.module.program);
        let is_in_step = self.is_in_step();
        let mut array = |view: View| self.module.array(view, function, scope);
        match instruction.action {
            Action::Apply { node, .. } if entry.moment == Moment::During => {
                let Op::Scan(scan) = &program.nodes[node].op else {
                    unreachable!("only a scan records")
                };
                let [x, initial] =
                    [0, 1].map(|operand| array(instruction.inputs[operand]).shared());
                let (y, cell) =
                    (array(instruction.output).unique(), self.module.layer(node, "model"));
                let way =
                    rules::way(scan, instruction.inputs[0].len / scan.cell.inputs, is_in_step);
                let written = format!("[{y}, tape.room({})]", entry.len);
                code!(
                    "back::record_scan(&{cell}, {}, [{x}, {initial}], {written});",
                    rules::spell(way)
                )
            }
            _ => entry
                .views
                .iter()
                .map(|&view| code!("tape.push({});", array(view).shared()))
                .collect(),
        }
    }

    /// The statements that put back what the step replaced, before its rules or after them.
    fn undo(&mut self, is_early: bool) -> Vec<(String, Code)> {
        let (function, scope) = (&self.sweep.function, self.scope(&self.sweep.function));
        let mut lines = Vec::new();
        for undo in self.sweep.undone.iter().filter(|undo| undo.is_early == is_early) {
            let entry = &self.sweep.entries[undo.entry];
            let mut tests = vec![self.test(entry.clock, entry.after_end)];
            tests.extend(undo.is_for_head.then(|| "EACH".into()));
            tests.retain(|test| !test.is_empty());
            let old = Array::reference(&kept(undo.entry), entry.len);
            for (part, &view) in entry.views.iter().enumerate() {
                let old = old.clone().part(part * view.len, view.len);
                lines.push((
                    tests.join(" && "),
                    match view.home {
                        Home::Frame { slot, .. } => {
                            code!(
                                "back::restore(&mut state.{}, {});",
                                self.module.names.slots[slot],
                                old.shared()
                            )
                        }
                        _ => self.module.array(view, function, &scope).assign(old.value()),
                    },
                ));
            }
        }
        lines
    }

    /// Back through a copy, or through an operation that passes no gradient on.
    fn drain(&self, instruction: &Instruction, Crossing { takes, .. }: &Crossing) -> Code {
        let Instruction { action, inputs, output, .. } = instruction;
        let d_x = || if takes[0] { self.gradient(inputs[0]).unique() } else { "&mut []".into() };
        let d_y = || self.gradient(*output).unique();
        match action {
            Action::Push => code!("work.{}.drain_newest({});", Work::gradient(output.home), d_x()),
            Action::Strided { to, from, loops } => {
                let axes = loops.map(|Loop { count, to, from }| [count as isize, from, to]);
                code!("back::drain_strided({}, {}, [{from}, {to}], &{axes:?});", d_y(), d_x())
            }
            Action::Table(entries) => {
                let table = list(entries.iter().map(|[to, from]| format!("[{from}, {to}]")));
                code!("back::drain_gathered({}, {}, &{table});", d_y(), d_x())
            }
            Action::Unroll if let (Home::Frame { ago, .. }, true) = (inputs[0].home, takes[0]) => {
                code!("work.{}.drain_unrolled({ago}, {});", Work::gradient(inputs[0].home), d_y())
            }
            Action::Copy if takes[0] => code!("back::drain({}, {});", d_y(), d_x()),
            _ => code!("back::zero({});", d_y()),
        }
    }

    fn rule(&mut self, crossing: &Crossing, node: usize, over: Option<usize>) -> Result<Code> {
        let (program, Crossing { line, takes, gather, .. }) = (self.module.program, crossing);
        let instruction = &self.sweep.function.instructions[*line];
        let (x, y, scope) =
            (operands(program, instruction), instruction.output, self.scope(gather));
        let records = crossing.rule.as_ref().map_or(0, |needs| needs.records);
        let lens = x.iter().map(|view| view.len).chain([y.len, records]);
        let values = lens.zip(&crossing.values).map(|(len, value)| match *value {
            Some(Value::Gathered(result)) => {
                self.module.array(gather.results[result], gather, &scope)
            }
            Some(Value::Taped { entry, start }) => {
                Array::reference(&kept(entry), self.sweep.entries[entry].len).part(start, len)
            }
            None => Array::place("_", len),
        });
        let mut site = Site {
            values: values.collect(),
            d_x: x.iter().zip(takes).map(|(&x, takes)| takes.then(|| self.gradient(x))).collect(),
            d_y: self.gradient(y),
            over,
            frames: rules::frames(program, &x)
                .map(|agos| (agos, format!("work.{}", Work::gradient(x[0].home)))),
            layer: self.module.layer(node, "model"),
            gradient: self.layer_gradient(node),
            room: self.room(node),
            needs: Needs::default(),
        };
        Ok(Code::Lines(vec![
            self.module.body(gather, &scope),
            site.rule(&program.nodes[node], self.is_in_step())?,
        ]))
    }

    fn is_in_step(&self) -> bool {
        self.training.step.as_ref().is_some_and(|step| std::ptr::eq(step, self.sweep))
    }

    fn layer_gradient(&self, node: usize) -> Option<String> {
        self.training.layers.contains(&node).then(|| self.module.layer(node, "gradient"))
    }

    fn room(&self, node: usize) -> String {
        match cell_room(&self.module.program.nodes[node].op) {
            Some(_) => format!("cell{node}"),
            None => format!("work.{}", Work::held(node)),
        }
    }
}

/// The variable for an entry of the tape.
fn kept(entry: usize) -> String {
    format!("kept{}", entry + 1)
}
