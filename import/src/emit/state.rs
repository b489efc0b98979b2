//! The generated `State`.

use std::collections::HashMap;

use super::body::{Scope, condition};
use super::methods::default;
use super::names::{comment, fields};
use super::tree::{Array, Code, list};
use super::{Module, braces, function};
use crate::error::Result;
use crate::ops::{Cell, CellKind, Convert, Op};
use crate::passes::views::Request;
use crate::passes::{Log, lay_out};
use crate::program::{Clock, Format, Home, Lane, Node, Program, Vector};

const VALUES: Home = Home::Variable("values");

impl Module<'_> {
    pub(super) fn state(&mut self) -> Result<Code> {
        let (program, timing) = (self.program, self.program.timing());
        let (mut declared, mut values, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        for (number, name) in self.names.slots.clone().into_iter().enumerate() {
            let (slot, initial) =
                (&program.slots[number], program.initial(number).collect::<Vec<_>>());
            let is_zero = |part: &[(f32, Format)]| part.iter().all(|(value, _)| *value == 0.0);
            let (kind, value) = if let Some((_, cell)) = program.cell_of(number) {
                let parts = initial.chunks(cell.hidden).zip(cell.parts()).enumerate();
                for (n, (part, method)) in parts.filter(|(_, part)| !is_zero(part.0)) {
                    let value = self.initial(part, number, n);
                    changes.push(code!("*state.{name}.{method}_mut() = {value};"));
                }
                let kind = cell_state(cell, initial[0].1);
                (format!("{kind}<{}>", cell.hidden), format!("{kind}::new()"))
            } else if slot.ring {
                let element = match initial[0].1 {
                    Format::F32 => String::new(),
                    format => format!(", {}", format.element()),
                };
                let kind =
                    format!("elman::conv::History<{}, {}{element}>", slot.next.len(), slot.depth());
                let is_zero = |all: &[(f32, Format)]| {
                    is_zero(all) && all.iter().all(|it| it.1.stored(0.0) == 0.0)
                };
                let frames = initial
                    .chunks(slot.next.len())
                    .enumerate()
                    .rev()
                    .filter(|_| !is_zero(&initial))
                    .map(|(n, frame)| self.initial(frame, number, n));
                let frames: Vec<String> = frames.collect();
                let value = if frames.is_empty() {
                    "new()".into()
                } else {
                    format!("from_frames({})", list(frames))
                };
                (kind, format!("elman::conv::History::{value}"))
            } else {
                (
                    format!("[{}; {}]", initial[0].1.element(), initial.len()),
                    self.initial(&initial, number, 0),
                )
            };
            declared.push((name.clone(), kind));
            values.push((name, value));
        }
        declared.extend(timing.map(|_| ("time".into(), "Time".into())));
        values.extend(timing.map(|_| ("time".into(), "Time::new()".into())));

        let new = match changes.is_empty() {
            true => vec![braces("Self", values, "")],
            false => {
                [vec![braces("let mut state = Self", values, ";")], changes, vec![code!("state")]]
                    .concat()
            }
        };
        let [only, after, given] =
            ["model: &Model", ", model: &Model", "model"].map(|it| self.if_updatable(it));
        let mut methods = vec![
            function(
                "The state before the first step.",
                format!("pub const fn new({only}) -> Self"),
                new,
            ),
            function(
                "Forgets the steps so far.",
                format!("pub fn reset(&mut self{after})"),
                [code!("*self = Self::new({given});")],
            ),
        ];
        let names = fields(&program.states, "state");
        if let Some(timing) = timing {
            ensure!(
                !names.contains(&"ready".into()),
                "a state input is called `ready`, as a method is. Give it another name"
            );
            let test =
                condition(program.ready.unwrap_or(Clock::INPUT), false, timing.flush, "self.time");
            let test = if test.is_empty() { "self.time.every(1, 0)".into() } else { test };
            methods.push(function(
                "Whether the last step or flush brought a new output.",
                "pub fn ready(&self) -> bool",
                [Code::Line(test)],
            ));
        }
        methods.extend(self.accessors(
            ["read", "write"],
            "the whole state, in an order of its own",
            &program.memory,
            timing.is_some(),
        )?);
        for (port, name) in program.states.iter().zip(names) {
            let what = format!("the file's {}, row by row", comment(&port.name));
            methods.extend(self.accessors(
                [&name, &format!("set_{name}")],
                &what,
                &port.lanes,
                false,
            )?);
        }
        let declared = Code::Lines(vec![
            code!("#[derive(Clone, Debug, PartialEq)]"),
            braces("pub struct State", declared, ""),
        ]);
        Ok(Code::Paragraphs(vec![
            declared.documented("What the model remembers of one stream."),
            Code::block("impl State", Code::Paragraphs(methods)),
            if self.model.updatable { Code::default() } else { default("State") },
        ]))
    }

    /// The array that is this `part` of the initial values of `slot`.
    fn initial(&mut self, values: &[(f32, Format)], slot: usize, part: usize) -> String {
        if let Some(field) = self.held_initial(values, slot, part) {
            return field;
        }
        match values[0].1 {
            Format::F32 => {
                self.weights.vector(&values.iter().map(|value| value.0).collect::<Vec<_>>())
            }
            _ => list(values.iter().map(|&(value, format)| format.quantize(value).to_string())),
        }
    }

    /// A method that gives `lanes` of the state, and one that sets them. With `time`, the count of
    /// steps follows them.
    fn accessors(
        &mut self,
        [get, set]: [&str; 2],
        what: &str,
        lanes: &[Lane],
        time: bool,
    ) -> Result<[Code; 2]> {
        let mut program = self.program.clone();
        let len = lanes.len() + if time { 2 } else { 0 };
        let given = add(&mut program, Op::Input(0), Vec::new(), vec![Format::F32; lanes.len()]);
        let new: HashMap<Lane, Lane> = lanes.iter().copied().zip(given.iter().copied()).collect();

        // Each array of the state that has some of the lanes: as floats, and with the new values in.
        let (mut floats, mut writes) = (HashMap::new(), Vec::new());
        for (number, slot) in self.program.slots.iter().enumerate() {
            let old =
                self.program.result(self.program.reader(number).expect("`read` reads every slot"));
            let parts = self.program.cell_of(number).map_or(1, |(_, cell)| cell.parts().len());
            let mut written = Vector::new();
            for part in old.chunks(old.len() / parts) {
                let is_touched = part.iter().any(|lane| new.contains_key(lane));
                let formats = Some(program.formats(part))
                    .filter(|formats| is_touched && formats[0] != Format::F32);
                let real = convert(&mut program, part.to_vec(), &formats, true);
                floats.extend(part.iter().copied().zip(real.iter().copied()));
                let mixed = part
                    .iter()
                    .zip(real)
                    .map(|(lane, real)| new.get(lane).copied().unwrap_or(real));
                written.extend(convert(&mut program, mixed.collect(), &formats, false));
            }
            if written != old {
                writes
                    .push((number, written.rchunks(slot.next.len()).flatten().copied().collect()));
            }
        }

        let scope = |array: Array| {
            Scope { state: "self", model: "model", ..Scope::new(&program) }
                .with(VALUES, array.part(0, lanes.len()))
        };
        let stores = vec![(VALUES, lanes.iter().map(|lane| floats[lane]).collect())];
        let getter =
            lay_out(&program, Request { stores, ..Request::default() }, get, &mut Log::default())?;
        let mut getter = self.body(&getter, &scope(Array::place("values", len)));
        let setter = lay_out(
            &program,
            Request { writes, given: vec![(VALUES, given)], ..Request::default() },
            set,
            &mut Log::default(),
        )?;
        let mut setter = vec![self.body(&setter, &scope(Array::reference("values", len)))];
        if time {
            let count = code!("*values.part_mut::<{}, 2>() = self.time.read();", lanes.len());
            getter = Code::Lines(vec![getter, count]);
            setter.push(code!("self.time = Time::restore(values.part::<{}, 2>());", lanes.len()));
        }
        let getter = [getter.returning("values", &format!("[0.0; {len}]"))];
        let model = self.if_updatable(", model: &Model");
        Ok([
            function(
                &format!("Gives {what}."),
                format!("pub fn {get}(&self{model}) -> [f32; {len}]"),
                getter,
            ),
            function(
                &format!("Sets what [`{get}`](Self::{get}) gives."),
                format!("pub fn {set}(&mut self{model}, values: &[f32; {len}])"),
                setter,
            ),
        ])
    }
}

/// The library's type for the state of `cell`, whose `h` has this format.
fn cell_state(cell: &Cell, format: Format) -> String {
    let library = if format == Format::F32 { "elman" } else { "elman::int8" };
    format!("{library}::{}", if cell.kind == CellKind::Lstm { "LstmState" } else { "State" })
}

/// Adds a node whose values have `formats`.
fn add(program: &mut Program, op: Op, args: Vec<Vector>, formats: Vec<Format>) -> Vector {
    let shape = [1, formats.len()];
    let formats = formats.into_iter().filter(|&format| format != Format::F32).collect();
    program.nodes.push(Node { op, args, shape, formats, origin: "the state".into() });
    program.result(program.nodes.len() - 1)
}

/// `lanes` from integers with `formats` to floats, or back. With no formats, they stay as they are.
fn convert(
    program: &mut Program,
    lanes: Vector,
    formats: &Option<Vec<Format>>,
    to_float: bool,
) -> Vector {
    let Some(formats) = formats else { return lanes };
    let op = Op::Convert(Convert::new(formats, to_float));
    add(
        program,
        op,
        vec![lanes],
        if to_float { vec![Format::F32; formats.len()] } else { formats.clone() },
    )
}
