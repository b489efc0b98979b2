//! What is particular to an updatable model: every number that training or calibration can change is
//! a field of `Model`, so that an image can stand in for it.
//!
//! The ID is a CRC of the fields' types and of all the other code. So a number that is left in a
//! statement cannot give a wrong result: a model that has another number there has another ID.

use std::ptr;

use elman::image::layout::Core;

use super::body::Scope;
use super::names::comment;
use super::tree::{Array, Code};
use super::{Member, Module, function};
use crate::error::Result;
use crate::image::{CRC, Contents, Numbers, Origin, Part, Stage};
use crate::ops::Op;
use crate::program::{Action, Format, Function, Home, Instruction, Slot};

const ID: &str = "const ID: u32 = 0x";

/// The ID in the Rust or the C header of an updatable model.
pub fn id_in(code: &str) -> Option<u32> {
    let (_, rest) = code.split_once(ID).or_else(|| code.split_once("_IMAGE_ID 0x"))?;
    u32::from_str_radix(rest.get(..8)?, 16).ok()
}

impl Module<'_> {
    /// `text` if the model is updatable. Its `State` then has to be told which model it is for.
    pub(super) fn if_updatable(&self, text: &'static str) -> &'static str {
        if self.model.updatable { text } else { "" }
    }

    /// If the model is updatable, makes `numbers` its field `name`, and gives that field of `owner`.
    pub(super) fn hold(
        &mut self,
        owner: &str,
        name: &str,
        numbers: Numbers,
        origin: Origin,
    ) -> Option<String> {
        if self.model.updatable && self.held.iter().all(|(known, ..)| known != name) {
            self.held.push((name.into(), numbers, origin));
        }
        self.model.updatable.then(|| format!("{owner}.{name}"))
    }

    /// Which of the model's functions this is, and its name in those of fields.
    fn stage(&self, function: &Function) -> Option<(Stage, String)> {
        let compiled = &self.model.compiled;
        let fine =
            self.model.int8.iter().flat_map(|int8| &int8.fine).map(|it| (&it.output, Stage::Fine));
        let mut stages = [(&compiled.step, Stage::Step), (&compiled.output, Stage::Output)]
            .into_iter()
            .chain(fine);
        let (_, stage) = stages.find(|it| self.model.updatable && ptr::eq(it.0, function))?;
        Some((stage, format!("{stage:?}").to_lowercase()))
    }

    /// The field for one of a function's constants, unless that is a count of steps.
    pub(super) fn held_constant(
        &mut self,
        function: &Function,
        number: usize,
        scope: &Scope,
    ) -> Option<Array> {
        let ((stage, prefix), home) = (self.stage(function)?, Home::Constant(number));
        let is_count = |it: &Instruction| {
            let is_mean = matches!(it.action, Action::Apply { node, .. } if matches!(self.program.nodes[node].op, Op::Mean(_)));
            is_mean && it.inputs[1].home == home
        };
        if function.instructions.iter().any(is_count) {
            return None;
        }
        let values = &function.constants[number];
        let numbers = Numbers::constant(values, function.format(home, self.program))?;
        let name = format!("{prefix}_constant{}", number + 1);
        let field = self.hold(scope.model, &name, numbers, Origin::Constant(stage, number))?;
        Some(Array::place(field, values.len()))
    }

    /// The field for the value that `instruction` fills an array with. Zeros in floats are padding.
    pub(super) fn held_fill(
        &mut self,
        value: f32,
        instruction: &Instruction,
        function: &Function,
        scope: &Scope,
    ) -> Option<String> {
        let (stage, prefix) = self.stage(function)?;
        let format = function.format(instruction.output.home, self.program);
        let numbers = Numbers::constant(&[value], format)
            .filter(|_| (value, format) != (0.0, Format::F32))?;
        let at = function.instructions.iter().position(|it| ptr::eq(it, instruction))?;
        let name = format!("{prefix}_fill{}", at + 1);
        Some(self.hold(scope.model, &name, numbers, Origin::Fill(stage, at))? + "[0]")
    }

    /// The field for a part of a slot's initial values, unless they are zeros in every model.
    pub(super) fn held_initial(
        &mut self,
        values: &[(f32, Format)],
        slot: usize,
        part: usize,
    ) -> Option<String> {
        if values.iter().all(|&(value, format)| value == 0.0 && format.stored(0.0) == 0.0) {
            return None;
        }
        // The frames of a ring that starts at zero are all alike.
        let Slot { ring, initial, .. } = &self.program.slots[slot];
        let (part, len) = match *ring && initial.iter().all(|lane| lane.value() == Some(0.0)) {
            true => (0, initial.len()),
            false => (part, values.len()),
        };
        let name = format!("{}_initial{}", self.names.slots[slot], part + 1);
        let numbers = Numbers::quantized(values.iter().copied(), values[0].1)?;
        self.hold(
            "model",
            &name,
            numbers,
            Origin::Initial { slot, start: part * len, end: (part + 1) * len },
        )
    }

    /// The field for the ranges of node `id`, if it converts integers of 16 bits.
    pub(super) fn held_ranges(&mut self, id: usize, scope: &Scope) -> Option<String> {
        let Op::Convert(convert) = &scope.program.nodes[id].op else { return None };
        let Format::I16(_) = convert.formats[0] else { return None };
        let ranges =
            Numbers::Ranges(convert.formats.iter().map(|format| format.bounds()).collect());
        let number = self.held.iter().filter(|it| it.0.starts_with("ranges")).count() + 1;
        // `State`'s accessors have programs of their own.
        let origin = if ptr::eq(scope.program, self.program) {
            Origin::Convert(id)
        } else {
            Origin::Derived
        };
        self.hold(scope.model, &format!("ranges{number}"), ranges, origin)
    }

    /// The constant for a range of the ports, or else the method that stands for it.
    pub(super) fn range_name(&self, constant: &str) -> String {
        if self.model.updatable {
            format!("self.{}()", constant.to_lowercase())
        } else {
            constant.into()
        }
    }

    /// Those methods. `outputs` has the name of each output's constant.
    pub(super) fn range_methods(&mut self, outputs: &[String]) -> Code {
        let program = self.program;
        self.hold(
            "self",
            "input_ranges",
            Numbers::Ranges(self.model.input_ranges().into()),
            Origin::InputRanges,
        );
        let mut methods = vec![function(
            "What each integer of `step_integer`'s input stands for. Beyond it, an input saturates.",
            "pub const fn input_ranges(&self) -> &[elman::int8::Range; INPUTS]",
            [code!("&self.input_ranges")],
        )];
        for (number, (port, name)) in program.outputs.iter().zip(outputs).enumerate() {
            let name = name.to_lowercase();
            self.hold(
                "self",
                &name,
                Numbers::Ranges(vec![program.format(port.lanes[0]).bounds()]),
                Origin::OutputRange(number),
            );
            methods.push(function(
                &format!(
                    "What the integers of `output_integer` stand for, in {}.",
                    comment(&port.name)
                ),
                format!("pub const fn {name}(&self) -> elman::int8::Range"),
                [code!("self.{name}[0]")],
            ));
        }
        Code::block("impl Model", Code::Paragraphs(methods))
    }

    /// The fields that the front end reads.
    fn hold_audio(&mut self) {
        let Some(audio) = self.model.audio() else { return };
        for (which, values) in audio.standard.iter().flatten().enumerate() {
            let name = ["feature_mean", "feature_scale"][which];
            self.hold("model", name, Numbers::F32(values.clone()), Origin::Standard(which));
        }
        if audio.has_integer_form(self.model) {
            let formats = self.program.formats(&self.program.inputs[0].lanes);
            let inputs = audio.standard_of_inputs().into_iter().zip(formats);
            let rescales = inputs.map(|([mean, scale], format)| (mean, scale, format.bounds()));
            self.hold("model", "rescale", Numbers::Rescales(rescales.collect()), Origin::Derived);
        }
    }

    /// Adds to `members`, which are the layers, the other fields. Gives what `Model` then holds, and
    /// the `impl`s that let an image stand in for it.
    ///
    /// `code` is the rest of the module. The layers read the first `of_layers` bytes of the weights.
    pub(super) fn seal(
        &mut self,
        members: &mut Vec<Member>,
        code: Code,
        of_layers: usize,
    ) -> Result<(Contents, Code)> {
        self.hold_audio();
        let read_by_code = self.weights.bytes().split_off(of_layers);
        let sharing = |name: &String| {
            self.names.layers.iter().filter(|it| it.1 == name).map(|it| *it.0).collect()
        };
        let mut parts: Vec<Part> = members
            .iter()
            .filter(|it| it.in_model)
            .map(|it| Part::Layer(sharing(&it.name)))
            .collect();
        for (name, numbers, origin) in self.held.drain(..) {
            members.push(Member { in_model: true, name, field: numbers.field(&mut self.weights) });
            parts.push(Part::Numbers(numbers, origin));
        }

        let types = members.iter().map(|it| code!("{}: {},", it.name, it.field.kind));
        let text = types.chain([code]).collect::<Code>().print().text;
        let lines =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
        let outline: Vec<String> = lines.map(String::from).collect();
        let id = CRC.checksum(&[outline.join("\n").into_bytes(), read_by_code].concat());
        let contents = Contents { parts, outline, id };
        // Better refused now than when the firmware is in the field.
        contents.body(self.model, Core::Portable)?;

        let fields: Vec<&str> =
            members.iter().filter(|it| it.in_model).map(|it| &*it.name).collect();
        let fields: Code = fields.chunks(8).map(|line| code!("{},", line.join(", "))).collect();
        let items = Code::Paragraphs(vec![
            Code::enclosed("elman::plain!([] Model", fields, ");"),
            Code::block("impl elman::image::Updatable for Model", code!("{ID}{id:08x};")),
        ]);
        Ok((contents, items))
    }
}
