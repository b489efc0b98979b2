//! Images of retrained models: packed for each core, and run on this computer, as Rust and as C.
//!
//! `cargo xtask update` runs them on the Cortex-M cores.
#![cfg(feature = "audio")]

mod common;

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use common::c::Library;
use common::firmware::{Crate, execute, input, outputs, scratch, update};
use common::protobuf::{self, Field};
use common::sample::{Frames, Sample, stream};
use common::{Faults, WATCH_MODEL, compare, is_paced, pass_rule, require, width};
use elman_import::{Audio, Core, Model, Options};

const CORES: [Core; 5] = [Core::M0, Core::M4, Core::M55, Core::Host, Core::Portable];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    /// With no flag.
    AsStored,
    /// `--int8` alone.
    Weights,
    /// `--int8 --calibrate`.
    Calibrated,
}

/// Between them these have each kind of field.
const FILES: [(&str, Form); 4] = [
    ("floats.onnx", Form::AsStored),
    ("floats.onnx", Form::Calibrated),
    ("integers.onnx", Form::Calibrated),
    ("residual.tflite", Form::AsStored),
];

const SAMPLES: [(&str, Form); 10] = [
    ("exports/keras3_layer_norm", Form::AsStored),
    ("exports/legacy_two_inputs", Form::AsStored),
    ("operators/cell_activations", Form::AsStored),
    ("convolutions/legacy_dual_path", Form::AsStored),
    ("architectures/legacy_keywords_ds_cnn", Form::AsStored),
    ("models/legacy_gru2_denoiser", Form::Weights),
    ("models/legacy_watch_gru", Form::Calibrated),
    ("models/legacy_lstm2_state", Form::Calibrated),
    ("models/legacy_rnn_relu_nobias_mean", Form::Calibrated),
    ("exports/legacy_learned_state", Form::Calibrated),
];

/// The modules of `tests/images/format1`. They stand for firmware in the field.
const FORMAT1: [&str; 3] = ["old_floats", "old_mixed", "old_integers"];

/// A model as it was shipped, and after more training on other data.
struct Pair {
    name: String,
    shipped: Model,
    retrained: Model,
    steps: Vec<Vec<f32>>,
}

/// The ONNX file with noise on each tensor of several floats.
fn retrain(file: &[u8]) -> Vec<u8> {
    let (mut model, mut random) = (protobuf::parse(file, "model"), fastrand::Rng::with_seed(16));
    for field in &mut model {
        let Field::Message(7, graph) = field else { continue };
        for field in graph {
            let Field::Message(5, tensor) = field else { continue };
            let is_float = tensor.iter().any(|field| matches!(field, Field::Int(2, 1)));
            for field in tensor {
                let (Field::Bytes(4 | 9, data), true) = (field, is_float) else { continue };
                let (values, _) = data.as_chunks_mut();
                let is_scalar = values.len() == 1;
                for bytes in values.iter_mut().filter(|_| !is_scalar) {
                    let value = f32::from_le_bytes(*bytes) * (0.8 + 0.4 * random.f32());
                    *bytes = (value + 0.02 * random.f32()).to_le_bytes();
                }
            }
        }
    }
    protobuf::encode(&model).0
}

impl Pair {
    /// The two are calibrated on `steps`, scaled differently.
    fn new(name: &str, [shipped, retrained]: [Model; 2], steps: Vec<Vec<f32>>, form: Form) -> Self {
        let quantize = |model: Model, gain: f32, offset: f32| {
            let scaled = |step: &Vec<f32>| step.iter().map(|x| x * gain + offset).collect();
            let rows: Vec<Vec<f32>> = steps.iter().map(scaled).collect();
            let recordings = if form == Form::Calibrated { &[rows][..] } else { &[] };
            match form {
                Form::AsStored => model,
                _ => model.quantize_with(recordings, &Default::default()).unwrap(),
            }
        };
        let (shipped, retrained) = (quantize(shipped, 1.0, 0.0), quantize(retrained, 1.5, 0.3));
        Self { name: format!("{name}_{form:?}").to_lowercase(), shipped, retrained, steps }
    }

    fn of_sample(folder: &str, form: Form) -> Self {
        let (sample, other) =
            (Sample::new(Path::new("tests").join(folder)), tempfile::tempdir().unwrap());
        let paths = [sample.folder.join("model.onnx"), other.path().join("model.onnx")];
        fs::write(&paths[1], retrain(&fs::read(&paths[0]).unwrap())).unwrap();
        let models = paths.map(|path| sample.options().updatable(true).open(path).unwrap());
        let steps = sample.runs(&models[0]).unwrap().pop().unwrap().steps;
        Self::new(&sample.name, models, steps, form)
    }

    fn of_files(name: &str, form: Form) -> Self {
        let models = both(name);
        let steps =
            noise(24 * width(&models[0])).chunks(width(&models[0])).map(Vec::from).collect();
        Self::new(&name.replace('.', "_"), models, steps, form)
    }
}

/// A model of `tests/images`, with each set of weights.
fn both(name: &str) -> [Model; 2] {
    let open = |name: String| Options::new().updatable(true).open(format!("tests/images/{name}"));
    [name.into(), name.replace('.', "_retrained.")].map(|name| open(name).unwrap())
}

fn noise(len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..len).map(|_| random.f32() - 0.5).collect()
}

static PAIRS: LazyLock<Vec<Pair>> = LazyLock::new(|| {
    let files = FILES.map(|(name, form)| Pair::of_files(name, form));
    SAMPLES.map(|(folder, form)| Pair::of_sample(folder, form)).into_iter().chain(files).collect()
});

/// A model behind each front end. The retrained ones standardise their features differently.
static LISTENERS: LazyLock<[[Model; 2]; 2]> = LazyLock::new(|| {
    let with = |model: Model, settings: String| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, settings.replace("; ", "\n")).unwrap();
        model.with_audio(Audio::open(&file).unwrap()).unwrap()
    };
    let float = |(model, std)| {
        with(model, format!("preset = 'kaldi'; coefficients = 8; mean = 2; std = {std}"))
    };
    let integer = |(model, std)| {
        let model =
            with(model, format!("preset = 'tflite-micro'; bands = 6; mean = {std}; std = {std}"));
        let rows = model.audio_features().unwrap().push(&noise(SOUND));
        model.quantize(&rows, None).unwrap()
    };
    let [shipped, retrained] = both("integers.onnx");
    let cells = Pair::of_sample("models/legacy_lstm2_state", Form::AsStored);
    [
        [(shipped, 30), (retrained, 50)].map(float),
        [(cells.shipped, 200), (cells.retrained, 300)].map(integer),
    ]
});

/// Samples in the recording that they hear.
const SOUND: usize = 4000;

fn hear(model: &Model) -> Frames {
    let mut stream = model.audio_stream().unwrap();
    [stream.push(&noise(SOUND)).unwrap(), stream.finish().unwrap()].concat()
}

fn same(got: &Frames, want: &Frames, allowed: impl Fn(f32) -> f32) -> Result<(), String> {
    compare(&got.concat(), &want.concat(), allowed)
}

#[test]
fn a_retrained_model_has_the_same_id_and_other_answers() {
    let mut faults = Faults::default();
    for Pair { name, shipped, retrained, steps } in PAIRS.iter() {
        faults.check(name, require(shipped.image_id() == retrained.image_id(), "the IDs differ"));
        let [old, new] = [shipped, retrained].map(|model| stream(model, steps).unwrap());
        let differs = same(&old, &new, |want| 10.0 * pass_rule(want)).is_err();
        faults.check(name, require(differs, "retraining changed nothing"));
    }
    faults.assert_none();
}

/// Their inputs are centred on zero in the first recordings, and a PReLU's slopes start out equal.
#[test]
fn ranges_that_match_by_chance_do_not_change_the_id() {
    for folder in [
        "models/legacy_lstm_amp_skip",
        "convolutions/legacy_strided_waveform",
        "architectures/dynamo_keywords_bc_resnet",
    ] {
        let Pair { shipped, retrained, steps, .. } = Pair::of_sample(folder, Form::AsStored);
        let mirrored =
            steps.iter().flat_map(|step| [step.clone(), step.iter().map(|x| -x).collect()]);
        let Pair { shipped, retrained, .. } =
            Pair::new("", [shipped, retrained], mirrored.collect(), Form::Calibrated);
        assert!(shipped.to_string().contains("none in `step_integer`"), "{folder}");
        assert_eq!(shipped.image_id(), retrained.image_id(), "{folder}");
    }
}

/// Its first step adds zeros, which are no weights.
#[test]
fn an_unrolled_cell_is_found_in_an_updatable_model_too() {
    let sample = Sample::new("tests/exports/dynamo_cells_unrolled".into());
    let updatable = sample.options().updatable(true).open(sample.folder.join("model.onnx"));
    assert_eq!(updatable.unwrap().to_string(), sample.open().unwrap().to_string());
}

#[test]
fn any_cores_image_gives_the_retrained_models_bits_on_this_computer() {
    let mut faults = Faults::default();
    for Pair { name, shipped, retrained, steps } in PAIRS.iter() {
        let want = stream(retrained, steps).unwrap();
        for core in CORES {
            let updated = shipped.clone().with_image(&retrained.pack(core).unwrap());
            let got = updated.map_err(|e| e.to_string()).and_then(|model| stream(&model, steps));
            faults
                .check(format!("{name} on {core}"), got.and_then(|got| same(&got, &want, |_| 0.0)));
        }
    }
    faults.assert_none();
}

/// The core that this test, and the code that it compiles, is built for.
fn native() -> Core {
    let has_simd = cfg!(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64"));
    if has_simd { Core::Host } else { Core::Portable }
}

/// An expression for the bytes of an image of `model`, aligned as any model needs.
fn packed(name: &str, model: &Model) -> String {
    let path = scratch("updates").join(format!("{name}.image"));
    update(&path, model.pack(native()).unwrap());
    aligned(&path)
}

fn aligned(path: &Path) -> String {
    format!(
        "{{ #[repr(align(64))] struct Aligned<T: ?Sized>(T);
        static BYTES: &Aligned<[u8]> = &Aligned(*include_bytes!({path:?})); &BYTES.0 }}"
    )
}

#[test]
fn generated_rust_runs_the_image_where_it_lies() {
    let mut compiled = Crate::new("updates");
    for Pair { name, shipped, retrained, .. } in PAIRS.iter() {
        compiled.library_module(name, shipped);
        let (image, input, outputs) = (packed(name, retrained), input(shipped), outputs(shipped));
        let frame = format!("let output = model.output(&state); print(&[{outputs}]);");
        let (after_a_step, at_the_end) = match is_paced(shipped) {
            true => {
                let frame = format!("if state.ready() {{ {frame} }}");
                (frame.clone(), format!("while model.flush(&mut state) {{ {frame} }}"))
            }
            false => (frame, String::new()),
        };
        let program = format!(
            "let bytes: &[u8] = {image};
            let model: &Model = elman::image::open(bytes).unwrap();
            assert_eq!(bytes.len(), elman::image::size::<Model>());
            assert!(bytes.as_ptr_range().contains(&core::ptr::from_ref(model).cast()));
            assert!(self_test() && model.self_test(), \"a self-test fails\");
            let mut state = State::new(model);
            while !values.is_empty() {{
                model.step(&{input}, &mut state);
                {after_a_step}
                let mut copy = State::new(&MODEL);
                copy.write(model, &state.read(model));
                assert!(copy == state, \"`write` does not undo `read`\");
            }}
            {at_the_end}"
        );
        compiled.program(name, name, &program);
    }
    let listeners = || ["float_listener", "integer_listener"].into_iter().zip(LISTENERS.iter());
    for (name, [shipped, retrained]) in listeners() {
        compiled.library_module(name, shipped);
        let mut program = format!(
            "let model: &Model = elman::image::open({}).unwrap();
            let (mut audio, mut chunk) = (Audio::new(model), &values[..]);
            while let Some(result) = audio.next(model, &mut chunk) {{ print(&[&result]); }}
            while let Some(result) = audio.finish(model) {{ print(&[&result]); }}",
            packed(name, retrained)
        );
        if name == "integer_listener" {
            program += "let (mut twin, mut chunk, mut again) = (Audio::new(model), &values[..], &values[..]);
                while let Some([integer]) = audio.next_integer(model, &mut chunk) {
                    let [float] = twin.next(model, &mut again).unwrap();
                    assert!((model.output_range().quantize(float) - integer).abs() < 32);
                }";
        }
        compiled.program(name, name, &program);
    }
    for name in FORMAT1 {
        let path = fs::canonicalize(format!("tests/images/format1/{name}.rs")).unwrap();
        compiled.include(name, path.to_str().unwrap());
        let image = aligned(&path.with_extension("host.image"));
        let program = format!(
            "let model: &Model = elman::image::open({image}).unwrap();
            assert!(self_test() && model.self_test());
            for model in [&MODEL, model] {{
                let mut state = State::new(model);
                model.step(&[0.5; INPUTS], &mut state);
                print(&[&model.output(&state)]);
            }}"
        );
        compiled.program(name, name, &program);
    }
    compiled.build();
    for name in FORMAT1.iter().filter(|_| native() == Core::Host) {
        let outputs = compiled.run(name, &[]);
        assert_ne!(outputs[0], outputs[1], "{name}");
    }
    let mut faults = Faults::default();
    for (name, [_, retrained]) in listeners() {
        faults.check(name, same(&compiled.run(name, &noise(SOUND)), &hear(retrained), pass_rule));
    }
    for Pair { name, retrained, steps, .. } in PAIRS.iter() {
        let (got, want) = (compiled.run(name, &steps.concat()), stream(retrained, steps).unwrap());
        faults.check(name, same(&got, &want, pass_rule));
    }
    faults.assert_none();
}

#[test]
fn an_image_brings_the_front_ends_mean_and_scale() {
    let [shipped, retrained] = &LISTENERS[0];
    let updated = shipped.clone().with_image(&retrained.pack(Core::M4).unwrap()).unwrap();
    assert_eq!(hear(&updated), hear(retrained));
}

#[test]
fn c_downloads_an_image_through_power_cuts_and_runs_it() {
    let pair = |name: &str| PAIRS.iter().find(|pair| pair.name == name).unwrap();
    let Pair { shipped, retrained, steps, .. } = pair("legacy_watch_gru_calibrated");
    let (other, learner) = (pair("legacy_two_inputs_asstored"), Model::open(WATCH_MODEL).unwrap());
    let learner = learner.trainable(Some(1), None).unwrap();
    let mut library = Library::new("c_updates");
    // The others show that each kind of interface compiles, and that they can share a library.
    for (name, model) in [
        ("shipped", shipped),
        ("image", &other.shipped),
        ("listener", &LISTENERS[1][0]),
        ("learner", &learner),
    ] {
        library.include(name, model);
    }
    for (name, model, core) in [
        ("IMAGE", retrained, native()),
        ("FOREIGN", &other.retrained, native()),
        ("OTHER_CORE", retrained, Core::M4),
    ] {
        let bytes = format!("{:?}", model.pack(core).unwrap());
        library.source(&format!(
            "static const uint8_t {name}[] = {{{}}};\n",
            bytes.trim_matches(['[', ']'])
        ));
    }
    library.source(include_str!("updates.c"));
    library.program("update", "update_and_run();");
    let printed = execute(&library.build(), "update", &steps.concat()).unwrap();

    let [min, max, frames @ ..] = &printed[..] else { panic!("it printed too little") };
    same(&frames.into(), &stream(retrained, steps).unwrap(), pass_rule).unwrap();
    let report = retrained.to_string();
    for input in 0..3 {
        let ends = report.split_once(&format!("of input {}: ", input + 1)).unwrap().1;
        let ends: Vec<f32> =
            ends.lines().next().unwrap().split(" to ").map(|end| end.parse().unwrap()).collect();
        compare(&[min[input], max[input]], &ends, pass_rule).unwrap();
    }
    assert!(min[3..].iter().zip(&max[3..]).all(|(min, max)| min < max));
}

#[test]
fn the_header_is_as_documented_and_as_it_first_was() {
    let new = &PAIRS[0].retrained;
    for (core, number) in [(Core::M0, 1), (Core::M4, 2), (Core::M55, 3), (Core::Host, 4)] {
        let old = fs::read(format!("tests/images/format1/old_floats.{core}.image")).unwrap();
        let code = fs::read_to_string("tests/images/format1/old_floats.rs").unwrap();
        let old_id = u32::from_str_radix(&code.split_once("ID: u32 = 0x").unwrap().1[..8], 16);
        for (image, id) in
            [(old, old_id.unwrap()), (new.pack(core).unwrap(), new.image_id().unwrap())]
        {
            let (sealed, crc) = image.split_last_chunk().unwrap();
            let words = [0x0001_0001, number, id, sealed.len() as u32 - 64].map(u32::to_le_bytes);
            assert_eq!(sealed[..64], [b"ELMI", words.as_flattened(), &[0; 44]].concat());
            let checksum = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(sealed);
            assert_eq!(*crc, checksum.to_le_bytes());
        }
    }
}
