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
use crate::program::{Bounds, Format, Function, Instruction, Lane};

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

    fn stage(&self, function: &Function) -> Option<(Stage, &'static str)> {
        let compiled = &self.model.compiled;
        let stages =
            [(&compiled.step, Stage::Step, "step"), (&compiled.output, Stage::Output, "output")];
        let (_, stage, name) = stages.into_iter().find(|it| ptr::eq(it.0, function))?;
        self.model.int8.is_none().then_some((stage, name))
    }

    /// The field for one of a function's constants.
    pub(super) fn held_constant(
        &mut self,
        function: &Function,
        number: usize,
        scope: &Scope,
    ) -> Option<Array> {
        let ((stage, prefix), values) = (self.stage(function)?, &function.constants[number]);
        let (name, origin) =
            (format!("{prefix}_constant{}", number + 1), Origin::Constant(stage, number));
        let field = self.hold(scope.model, &name, Numbers::F32(values.clone()), origin)?;
        Some(Array::place(field, values.len()))
    }

    /// The field for the value that `instruction` fills an array with. Zeros are padding.
    pub(super) fn held_fill(
        &mut self,
        value: f32,
        instruction: &Instruction,
        function: &Function,
        scope: &Scope,
    ) -> Option<String> {
        let (stage, prefix) = self.stage(function).filter(|_| value != 0.0)?;
        let at = function.instructions.iter().position(|it| ptr::eq(it, instruction))?;
        let name = format!("{prefix}_fill{}", at + 1);
        Some(
            self.hold(scope.model, &name, Numbers::F32(vec![value]), Origin::Fill(stage, at))?
                + "[0]",
        )
    }

    /// The field for a part of a slot's initial values, unless they are zeros in every model.
    pub(super) fn held_initial(
        &mut self,
        values: &[(f32, Format)],
        slot: usize,
        part: usize,
    ) -> Option<String> {
        let is_cell = self.program.cell_of(slot).is_some();
        let is_zero = |&(value, format): &(f32, Format)| {
            value == 0.0 && (is_cell || format.bounds() == Bounds::UNIT)
        };
        if values.iter().all(is_zero) {
            return None;
        }
        let name = format!("{}_initial{}", self.names.slots[slot], part + 1);
        let numbers = Numbers::quantized(values.iter().copied(), values[0].1)?;
        self.hold("model", &name, numbers, Origin::Initial { slot, start: part * values.len() })
    }

    /// The field for the ranges of `op`, if it converts integers and they are not a cell's.
    pub(super) fn held_ranges(&mut self, op: &Op, scope: &Scope) -> Option<String> {
        let Op::Convert(convert) = op else { return None };
        let ranges: Vec<Bounds> = convert.formats.iter().map(|format| format.bounds()).collect();
        if ranges.iter().all(|&bounds| bounds == Bounds::UNIT) {
            return None;
        }
        let name = format!(
            "ranges{}",
            self.held.iter().filter(|it| it.0.starts_with("ranges")).count() + 1
        );
        self.hold(scope.model, &name, Numbers::Ranges(ranges), Origin::Derived)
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
        let of = |lanes: &[Lane]| {
            Numbers::Ranges(lanes.iter().map(|&it| program.format(it).bounds()).collect())
        };
        self.hold(
            "self",
            "input_ranges",
            Numbers::Ranges(self.model.input_ranges().into()),
            Origin::Derived,
        );
        let mut methods = vec![function(
            "What each integer of `step_integer`'s input stands for. Beyond it, an input saturates.",
            "pub const fn input_ranges(&self) -> &[elman::int8::Range; INPUTS]",
            [code!("&self.input_ranges")],
        )];
        for (port, name) in program.outputs.iter().zip(outputs.iter().map(|it| it.to_lowercase())) {
            self.hold("self", &name, of(&port.lanes[..1]), Origin::Derived);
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
