//! What generated code learns comes back in its checkpoint: into a `Stream`, and into the model's file.
//!
//! `ELMAN_MODELS` names another folder of samples, or is `all` for all of ours. There `export` may
//! refuse, as it does quantised weights. The exported files stay in `target/tmp/import/exported`.

mod common;

use std::path::Path;
use std::{env, fs};

use common::firmware::{Crate, each, execute, input, outputs, scratch, update};
use common::sample::{Sample, stream};
use common::{Faults, compare, pass_rule, require};
use elman_import::{Model, learned};

/// One for each way from a file's tensors to a layer.
const CHOSEN: [&str; 10] = [
    "models/legacy_mixed_cells",
    "models/dynamo_lstm2_hn_mlp",
    "models/keras3_gru_batchnorm_softmax",
    "models/keras2_gru_reset_before",
    "convolutions/legacy_crn_denoiser",
    "convolutions/keras2_lstm_bidirectional",
    "architectures/legacy_keywords_ds_cnn",
    "tflite/keras2_lstm_flatten",
    "tflite/keras3_transposed_f32",
    "tflite/keras3_atrous_image_f32",
];

/// Takes a step of learning. Prints the checkpoint, and then the last output of what it has become.
fn program(model: &Model) -> String {
    let slopes = match &model.outputs()[..] {
        [_] => "d.fill(1.0);".into(),
        ports => each(ports, "d.@.fill(1.0);"),
    };
    let frame = "output = model.output(&state);";
    let (after_a_step, at_the_end) = if common::is_paced(model) {
        let frame = format!("if state.ready() {{ {frame} }}");
        (frame.clone(), format!("while model.flush(&mut state) {{ {frame} }}"))
    } else {
        (frame.into(), String::new())
    };
    format!(
        "use elman::train::{{Parameters, Positive, Sgd, checkpoint}};
        let mut window = Vec::new();
        while !values.is_empty() {{ window.push({input}); }}
        let (mut model, mut trainer) = (Model::zeroed(), Trainer::new());
        model.copy_from(&MODEL);
        trainer.learn_with(&model, &window, |_, d| {{ {slopes} Ok(0.0) }}).unwrap();
        Sgd::new(Positive::new(0.2).unwrap()).update(&mut model, &mut trainer.gradient).unwrap();
        println!(\"{{:?}}\", checkpoint::bytes(&model).collect::<Vec<u8>>());
        let mut state = State::new();
        let mut output = model.output(&state);
        for input in &window {{ model.step(input, &mut state); {after_a_step} }}
        {at_the_end}
        print(&[{outputs}]);",
        input = input(model),
        outputs = outputs(model),
    )
}

fn check(sample: &Sample, model: &Model, executable: &Path, program: &str) -> Result<(), String> {
    let steps = sample.runs(model)?.pop().unwrap().steps;
    let printed = execute(executable, program, &steps.concat())?;
    let is_the_devices = |model: &Model| {
        let frames = stream(model, &steps)?;
        compare(&frames.last().unwrap()[..printed[1].len()], &printed[1], pass_rule)
    };
    require(is_the_devices(model).is_err(), "it has learned nothing")?;

    let folder = scratch("exported").join(&sample.name);
    let checkpoint = folder.join("checkpoint.bin");
    update(&checkpoint, printed[0].iter().map(|&byte| byte as u8).collect::<Vec<_>>());
    let trainable = model.clone().trainable(None, Some(steps.len())).unwrap();
    let mut adapted = model.clone();
    for model in [trainable, model.clone()] {
        adapted = learned::load(model, &checkpoint).map_err(|error| error.to_string())?;
        is_the_devices(&adapted).map_err(|fault| format!("with the checkpoint, {fault}"))?;
    }

    let original = common::model_file(&sample.folder);
    let file = folder.join(original.file_name().unwrap());
    let changed = match learned::export(&adapted, &file, true) {
        Err(error) if env::var_os("ELMAN_MODELS").is_some() => {
            println!("refused {error}");
            return Ok(());
        }
        changed => changed.map_err(|error| error.to_string())?,
    };
    is_the_devices(&sample.options().open(&file).map_err(|error| error.to_string())?)?;
    // External data has moved into the file.
    let [old, new] = [original, file].map(|path| fs::read(path).unwrap());
    let differing = old.iter().zip(&new).filter(|(old, new)| old != new).count();
    let is_kept = old.len() == new.len() && differing <= 4 * changed;
    require(is_kept || model.files().len() > 1, "more than its weights have changed")
}

#[test]
fn what_is_learned_comes_back() {
    let samples: Vec<Sample> = match env::var_os("ELMAN_MODELS") {
        Some(all) if all == "all" => Sample::all(),
        Some(folder) => Sample::all_in(Path::new("..").join(folder)),
        None => CHOSEN.map(|folder| Sample::new(Path::new("tests").join(folder))).into(),
    };
    let (mut compiled, mut cases) = (Crate::new("learning"), Vec::new());
    for (position, sample) in samples.iter().enumerate() {
        let Some(model) = sample.import().unwrap() else { continue };
        let steps = sample.runs(&model).unwrap().pop().unwrap().steps.len();
        let Ok(trainable) = model.clone().trainable(None, Some(steps)) else { continue };
        let module = format!("model{position}");
        compiled.module(&module, &trainable);
        compiled.program(&module, &module, &program(&model));
        cases.push((sample, model, module));
    }
    assert!(cases.len() == CHOSEN.len() || env::var_os("ELMAN_MODELS").is_some());
    compiled.build();
    let mut faults = Faults::default();
    for (sample, model, module) in &cases {
        faults.check(&sample.name, check(sample, model, &compiled.executable(), module));
    }
    println!("checked {} models", cases.len());
    faults.assert_none();
}
