//! A front end in generated Rust: items that stand beside the model's own, and call them.

use elman::audio::{MicroSettings, Overlap, Settings};

use super::{Audio, Front, Output, gives_frames};
use crate::Model;
use crate::emit::tree::{Code, float, list};

/// For each of these fields that differs from its preset's, a statement that sets it.
macro_rules! overrides {
    ($settings:ident, $preset:expr; $($field:ident $(as $kind:ident)?),*) => {
        [$(($settings.$field != $preset.$field).then(|| {
            let kind = concat!($("elman::audio::", stringify!($kind), "::")?);
            code!("settings.{} = {kind}{:?};", stringify!($field), $settings.$field)
        })),*]
        .into_iter()
        .flatten()
        .collect()
    };
}

fn float_overrides(settings: &Settings, preset: &Settings) -> Code {
    overrides!(settings, preset;
        sample_rate, frame, hop, fft, center_window, padding as Padding, preemphasis, scale,
        remove_dc, frame_preemphasis, window as Window, periodic, spectrum as Spectrum, bands, low,
        high, mel as Mel, unit_area, log as Log, log_floor, log_offset, coefficients, dct as Dct,
        lifter, energy
    )
}

fn micro_overrides(settings: &MicroSettings) -> Code {
    overrides!(settings, MicroSettings::DEFAULT;
        sample_rate, frame, hop, bands, low, high, smoothing_bits, even_smoothing, odd_smoothing,
        min_signal_remaining, pcan, pcan_strength, pcan_offset, gain_bits, log_bits
    )
}

fn floats(values: &[f32]) -> String {
    list(values.iter().copied().map(float))
}

fn block(head: impl Into<String>, body: impl IntoIterator<Item = Code>) -> Code {
    Code::block(head, body.into_iter().collect())
}

/// Statements that the profile lists as a stage.
fn stage(name: &str, body: impl IntoIterator<Item = Code>) -> Code {
    Code::Labelled(format!("audio: {name}"), Box::new(body.into_iter().collect()))
}

/// How the code reaches the weights. Those of an updatable model are a parameter of each method.
#[derive(Clone, Copy)]
struct Access {
    model: &'static str,
    /// The parameter after `self`, the argument alone, and the argument before another.
    parameter: &'static str,
    alone: &'static str,
    first: &'static str,
    mean: &'static str,
    scale: &'static str,
}

impl Access {
    fn of(model: &Model) -> Self {
        match model.updatable {
            true => Self {
                model: "model",
                parameter: ", model: &Model",
                alone: "model",
                first: "model, ",
                mean: "model.feature_mean",
                scale: "model.feature_scale",
            },
            false => Self {
                model: "MODEL",
                parameter: "",
                alone: "",
                first: "",
                mean: "FEATURE_MEAN",
                scale: "FEATURE_SCALE",
            },
        }
    }
}

impl Audio {
    /// The items for the module of `model`.
    pub(crate) fn rust(&self, model: &Model) -> Code {
        let result = match &model.outputs()[..] {
            _ if self.gives_sound() => "[f32; HOP]",
            [_] => "[f32; OUTPUTS]",
            _ => "Outputs",
        };
        let access = Access::of(model);
        let (declaration, mut methods) = self.state(access);
        let doc = "Takes samples from the front of `samples` until there is a result, and gives none\n\
                   once it has taken them all: `while let Some(result) = audio.next(&mut chunk)`.";
        methods.push(self.next(access, "", result).documented(doc));
        methods.extend([self.finish(model, result), self.take(model, result)]);
        if self.has_integer_form(model) {
            let doc = "[`next`](Self::next) with no floats. It gives what `output_integer` does.";
            methods.push(self.next(access, "_integer", "[i16; OUTPUTS]").documented(doc));
            methods.push(self.take_integer(model));
        }
        let default = block("fn default() -> Self", [code!("Self::new()")]);
        Code::Paragraphs(vec![
            self.constants(model),
            declaration,
            Code::block("impl Audio", Code::Paragraphs(methods)),
            if model.updatable {
                Code::default()
            } else {
                block("impl Default for Audio", [default])
            },
        ])
    }

    /// Whether the generated code can go from samples to a result with no floats.
    pub(crate) fn has_integer_form(&self, model: &Model) -> bool {
        matches!(self.front, Front::Micro(_)) && model.int8.is_some()
    }

    /// At least what the generated `Audio` holds besides the model's state, on any target.
    pub(crate) fn state_bytes(&self) -> usize {
        let (span, features) = (self.front.span(), self.front.features());
        let stacked = if self.stack > 1 { self.stack * features } else { 0 };
        let buffers = match self.front {
            Front::Float(..) => 4 * (span + stacked + if self.gives_sound() { span } else { 0 }),
            Front::Micro(_) => 2 * (span + stacked) + 4 * features,
        };
        // The counters, and the padding between the fields.
        buffers + 72
    }

    fn constants(&self, model: &Model) -> Code {
        let (prefix, element, preset, overrides, window) = match &self.front {
            Front::Float((name, preset), settings, window) => {
                let window = window.as_ref().map(|window| format!(", Some(&{})", floats(window)));
                let window = window.unwrap_or(", None".into());
                ("", "f32", *name, float_overrides(settings, preset), window)
            }
            Front::Micro(settings) => {
                ("Micro", "i16", "DEFAULT", micro_overrides(settings), String::new())
            }
        };
        let [settings, front_end] =
            ["Settings", "FrontEnd"].map(|kind| format!("elman::audio::{prefix}{kind}"));
        let body =
            [code!("let mut settings = {settings}::{preset};"), overrides, code!("settings")];
        let standard = ["MEAN", "SCALE"].into_iter().zip(self.standard.iter().flatten());
        let standard = standard.filter(|_| !model.updatable).map(|(name, values)| {
            code!("static FEATURE_{name}: [f32; {}] = {};", values.len(), floats(values))
        });
        Code::Lines(vec![
            code!("pub const SAMPLE_RATE: u32 = {};", self.sample_rate())
                .documented("Samples a second."),
            code!("pub const HOP: usize = {};", self.hop())
                .documented("Samples from one step of the model to the next."),
            Code::enclosed(format!("const SETTINGS: {settings} ="), Code::Lines(body.into()), ";"),
            code!("const FRAMING: elman::audio::Framing = SETTINGS.framing();"),
            code!("static FRONT_END: {front_end}<[{element}; SETTINGS.tables_len()]> ="),
            code!("    {front_end}::new(SETTINGS{window}).unwrap();"),
            standard.collect(),
        ])
    }

    /// The struct, and its methods `new` and `reset`.
    fn state(&self, Access { parameter, alone, .. }: Access) -> (Code, Vec<Code>) {
        let (span, bands) = (self.front.span(), self.front.features());
        let is_micro = matches!(self.front, Front::Micro(_));
        let (sample, feature) = if is_micro { ("i16", "u16") } else { ("f32", "f32") };

        // Each field's name, type and first value, and what resets it.
        let buffer = |name, kind, element| {
            let kind = format!("elman::audio::{kind}");
            (name, format!("{kind}<[{element}; {span}]>"), format!("{kind}::new()"), ".reset()")
        };
        let array = |name, kind, len| {
            (
                name,
                format!("[{kind}; {len}]"),
                format!("[0_{kind}; {len}]"),
                ".fill(Default::default())",
            )
        };
        let mut fields = vec![buffer("samples", "FrameBuffer", sample)];
        fields.extend(self.gives_sound().then(|| buffer("overlap", "OverlapBuffer", "f32")));
        fields.extend(is_micro.then(|| array("noise", "u32", bands)));
        if self.stack > 1 {
            fields.push(array("stacked", feature, self.stack * bands));
            fields.push(("frames", "usize".into(), "0".into(), " = 0"));
        }

        let state = code!("pub state: State,").documented("What the model remembers.");
        let kinds = fields.iter().map(|(name, kind, ..)| code!("{name}: {kind},")).collect();
        let values = fields.iter().map(|(name, _, value, _)| code!("{name}: {value},")).collect();
        let resets = fields.iter().map(|(name, .., reset)| code!("self.{name}{reset};")).collect();
        let declaration =
            [code!("#[derive(Clone, Debug)]"), block("pub struct Audio", [state, kinds])];
        let new = block("Self", [code!("state: State::new({alone}),"), values]);
        let methods = vec![
            block(
                format!("pub const fn new({}) -> Self", parameter.trim_start_matches(", ")),
                [new],
            )
            .documented("The start of a stream."),
            block(
                format!("pub fn reset(&mut self{parameter})"),
                [code!("self.state.reset({alone});"), resets],
            )
            .documented("Forgets the samples so far."),
        ];
        let doc = "One stream of sound, through the front end and the model.";
        (Code::Lines(declaration.into()).documented(doc), methods)
    }

    /// Gives each frame of `call` to the method that takes it, and returns the first result.
    fn frames(&self, Access { first, .. }: Access, call: &str, suffix: &str) -> Code {
        let (zero, lend) =
            if let Front::Micro(_) = self.front { ("0", "&") } else { ("0.0", "&mut ") };
        let take = format!("if let Some(result) = self.take{suffix}({first}{lend}frame)");
        let each = block(take, [code!("return Some(result);")]);
        let frame = code!("let mut frame = [{zero}; {}];", self.front.span());
        stage("framing", [frame, block(format!("while FRAMING.{call}, &mut frame)"), [each])])
    }

    fn next(&self, access: Access, suffix: &str, result: &str) -> Code {
        let samples = "samples: &mut &[impl elman::audio::Sample]";
        let signature = format!(
            "pub fn next{suffix}(&mut self{}, {samples}) -> Option<{result}>",
            access.parameter
        );
        block(
            signature,
            [self.frames(access, "next(&mut self.samples, samples", suffix), code!("None")],
        )
    }

    fn finish(&self, model: &Model, result: &str) -> Code {
        let access @ Access { model: weights, parameter, alone, .. } = Access::of(model);
        let mut body = vec![self.frames(access, "finish(&mut self.samples", "")];
        if model.is_timed() {
            let (flush, give) = (
                format!("{weights}.flush(&mut self.state)"),
                code!("return Some({weights}.output(&self.state));"),
            );
            body.push(match gives_frames(model) {
                true => block(format!("while {flush}"), [block("if self.state.ready()", [give])]),
                false => block(format!("if {flush}"), [code!("while {flush} {{}}"), give]),
            });
        }
        body.extend([code!("self.reset({alone});"), code!("None")]);
        block(format!("pub fn finish(&mut self{parameter}) -> Option<{result}>"), body).documented(
            "At the end of a recording, gives each result that was waiting for later samples. Then\n\
             it resets the stream, and gives none.",
        )
    }

    /// A method that makes a frame's `features`, and once a step's are complete, runs `rest`.
    fn taker(
        &self,
        Access { parameter, mean, scale, .. }: Access,
        suffix: &str,
        result: &str,
        rest: Vec<Code>,
    ) -> Code {
        let (span, len) = (self.front.span(), self.front.features());
        let (frame, zero, noise) = match self.front {
            Front::Float(..) => ("mut [f32", "0.0", ""),
            Front::Micro(_) => ("[i16", "0", " &mut self.noise,"),
        };
        let mut features = vec![
            code!("let mut scratch = [{zero}; SETTINGS.scratch_len()];"),
            code!("let mut features = [{zero}; {len}];"),
            code!("FRONT_END.features(frame, &mut scratch,{noise} &mut features).ok()?;"),
        ];
        if let (Front::Float(..), Some(_)) = (&self.front, &self.standard) {
            let call = format!("elman::audio::standardize(&mut features, &{mean}, &{scale})");
            features.push(code!("{call}.ok()?;"));
        }
        if self.stack > 1 {
            features.extend([
                code!("elman::audio::stack(&mut self.stacked, &features).ok()?;"),
                code!("self.frames += 1;"),
                block(format!("if self.frames < {}", self.stack), [code!("return None;")]),
                code!("self.frames -= {};", self.stride),
                code!("let features = &self.stacked;"),
            ]);
        }
        let signature = format!(
            "fn take{suffix}(&mut self{parameter}, frame: &{frame}; {span}]) -> Option<{result}>"
        );
        let body = [stage("features", features)].into_iter().chain(rest);
        Code::Lines(vec![code!("#[inline(never)]"), block(signature, body)])
    }

    /// The feature that is the model's input `i`, and its mean and scale.
    fn input(&self, Access { mean, scale, .. }: Access) -> [String; 3] {
        let source = self.orders[0].as_ref().map_or("i".into(), |it| format!("({})", it.source()));
        let of = |name, neutral: &str| match self.standard {
            Some(_) => format!("{name}[{source} % {}]", self.front.features()),
            None => neutral.into(),
        };
        let place = source.trim_matches(['(', ')']);
        [format!("features[{place}]"), of(mean, "0.0"), of(scale, "1.0")]
    }

    fn take(&self, model: &Model, result: &str) -> Code {
        let access = Access::of(model);
        let [feature, mean, scale] = self.input(access);
        let value = match (&self.front, &self.standard) {
            (Front::Float(..), _) => self.orders[0].as_ref().map(|_| feature),
            (Front::Micro(_), None) => Some(format!("f32::from({feature})")),
            (Front::Micro(_), Some(_)) => {
                Some(format!("(f32::from({feature}) - {mean}) * {scale}"))
            }
        };
        let input = match value {
            Some(_) => "&input",
            None if self.stack > 1 => "features",
            None => "&features",
        };
        let mut body = Vec::from_iter(value.map(each_input));
        body.push(code!("{}.step({input}, &mut self.state);", access.model));
        body.push(match (self.sound, &self.front) {
            (Some(sound), Front::Float(_, settings, _)) => self.sound(access, sound, settings),
            _ => give(model, ""),
        });
        self.taker(access, "", result, body)
    }

    fn sound(
        &self,
        Access { model, .. }: Access,
        (kind, overlap): (Output, Overlap),
        settings: &Settings,
    ) -> Code {
        let mut body = Vec::from_iter(self.orders[1].as_ref().map(|order| {
            let source = order.source();
            code!("let mut output: [f32; OUTPUTS] = core::array::from_fn(|i| output[{source}]);")
        }));
        let buffers = if kind == Output::Mask {
            body.push(code!("let (bins, spare) = scratch.split_at_mut(2 * OUTPUTS);"));
            body.push(code!("elman::audio::mask(bins.as_chunks_mut().0, &output).ok()?;"));
            // The scratch has room after the bins whenever the frame is shorter than the FFT.
            if settings.span() < settings.fft { "bins, spare" } else { "bins, frame" }
        } else {
            "&mut output, &mut scratch"
        };
        body.extend([
            code!("let (overlap, mut hop) = (elman::audio::Overlap::{overlap:?}, [0.0; HOP]);"),
            code!("FRONT_END.samples(overlap, {buffers}, &mut self.overlap, &mut hop).ok()?;"),
            code!("Some(hop)"),
        ]);
        Code::Lines(vec![
            code!("let mut output = {model}.output(&self.state);"),
            stage("sound", body),
        ])
    }

    fn take_integer(&self, model: &Model) -> Code {
        let access = Access::of(model);
        let [feature, mean, scale] = self.input(access);
        let each =
            [code!("all[i] = Rescale::new({mean}, {scale}, INPUT_RANGES[i]);"), code!("i += 1;")];
        let table = [
            code!("let (mut all, mut i) = ([Rescale::new(0.0, 1.0, INPUT_RANGES[0]); INPUTS], 0);"),
            block("while i < INPUTS", each),
            code!("all"),
        ];
        let table = Code::Lines(vec![
            code!("use elman::audio::Rescale;"),
            Code::enclosed("static RESCALE: [Rescale; INPUTS] =", Code::Lines(table.into()), ";"),
        ]);
        let (table, rescale) =
            if model.updatable { (Code::default(), "model.rescale") } else { (table, "RESCALE") };
        let body = vec![
            table,
            each_input(format!("{rescale}[i].apply({feature})")),
            code!("{}.step_integer(&input, &mut self.state);", access.model),
            give(model, "_integer"),
        ];
        self.taker(access, "_integer", "[i16; OUTPUTS]", body)
    }
}

fn each_input(value: String) -> Code {
    stage("features", [code!("let input = core::array::from_fn(|i| {value});")])
}

/// The model's output, if its last step brought one.
fn give(model: &Model, suffix: &str) -> Code {
    let output = format!("{}.output{suffix}(&self.state)", Access::of(model).model);
    if model.is_timed() {
        code!("self.state.ready().then(|| {output})")
    } else {
        code!("Some({output})")
    }
}
