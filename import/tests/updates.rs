//! Images of retrained models: packed for each core, and run on this computer, as Rust and as C.
//!
//! `cargo xtask update` runs them on the Cortex-M cores.

mod common;

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use common::firmware::{Crate, input, outputs, scratch, update};
use common::protobuf::{self, Field};
use common::sample::{Frames, Sample, stream};
use common::{Faults, compare, is_paced, pass_rule, require};
use elman_import::{Core, Model};

const CORES: [Core; 5] = [Core::M0, Core::M4, Core::M55, Core::Host, Core::Portable];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    F32,
    /// `--int8` alone.
    Weights,
    /// `--int8 --calibrate`.
    Calibrated,
}

/// Between them they have each kind of field.
const SAMPLES: [(&str, Form); 12] = [
    ("models/legacy_mixed_cells", Form::F32),
    ("exports/legacy_learned_state", Form::F32),
    ("exports/keras3_layer_norm", Form::F32),
    ("exports/legacy_two_inputs", Form::F32),
    ("operators/cell_activations", Form::F32),
    ("convolutions/legacy_dual_path", Form::F32),
    ("architectures/legacy_keywords_ds_cnn", Form::F32),
    ("models/legacy_gru2_denoiser", Form::Weights),
    ("models/legacy_watch_gru", Form::Calibrated),
    ("models/legacy_lstm2_state", Form::Calibrated),
    ("models/legacy_rnn_relu_nobias_mean", Form::Calibrated),
    ("exports/legacy_learned_state", Form::Calibrated),
];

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
    fn new(sample: &Sample, form: Form) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        let paths = [sample.folder.join("model.onnx"), folder.path().join("model.onnx")];
        fs::write(&paths[1], retrain(&fs::read(&paths[0]).unwrap())).unwrap();
        let open = |path| sample.options().updatable(true).open(path).map_err(|e| e.to_string());
        let (shipped, retrained) = (open(&paths[0])?, open(&paths[1])?);
        let steps = sample.runs(&shipped)?.pop().unwrap().steps;
        let quantize = |model: Model, gain: f32, offset: f32| {
            let scaled = |step: &Vec<f32>| step.iter().map(|x| x * gain + offset).collect();
            let rows: Vec<Vec<f32>> = steps.iter().map(scaled).collect();
            let recordings = if form == Form::Calibrated { &[rows][..] } else { &[] };
            match form {
                Form::F32 => Ok(model),
                _ => {
                    model.quantize_with(recordings, &Default::default()).map_err(|e| e.to_string())
                }
            }
        };
        let (shipped, retrained) = (quantize(shipped, 1.0, 0.0)?, quantize(retrained, 1.5, 0.3)?);
        Ok(Self {
            name: format!("{}_{form:?}", sample.name).to_lowercase(),
            shipped,
            retrained,
            steps,
        })
    }
}

static PAIRS: LazyLock<Vec<Pair>> = LazyLock::new(|| {
    let pair = |(folder, form)| {
        let sample = Sample::new(Path::new("tests").join(folder));
        Pair::new(&sample, form).unwrap_or_else(|fault| panic!("{folder}: {fault}"))
    };
    SAMPLES.map(pair).into()
});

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

#[test]
fn any_cores_image_gives_the_retrained_models_bits_on_this_computer() {
    let mut faults = Faults::default();
    for Pair { name, shipped, retrained, steps } in
        PAIRS.iter().filter(|it| !it.name.ends_with("calibrated"))
    {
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

/// An expression for the bytes of a file, aligned for any model.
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
        let path = scratch("updates").join(format!("{name}.image"));
        update(&path, retrained.pack(native()).unwrap());
        compiled.library_module(name, shipped);
        let (image, input, outputs) = (aligned(&path), input(shipped), outputs(shipped));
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
    compiled.build();
    let mut faults = Faults::default();
    for Pair { name, retrained, steps, .. } in PAIRS.iter() {
        let (got, want) = (compiled.run(name, &steps.concat()), stream(retrained, steps).unwrap());
        faults.check(name, same(&got, &want, pass_rule));
    }
    faults.assert_none();
}
