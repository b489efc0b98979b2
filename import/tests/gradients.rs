//! Holds the gradients of generated trainers to PyTorch's, and to finite differences.
//!
//! `ELMAN_MODELS` names another folder of samples, such as random graphs, or is `all` for all of ours.

mod common;

mod gradients {
    pub mod rules;
}

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs};

use common::firmware::{Crate, each, execute, input};
use common::sample::Sample;
use common::{Faults, floats, require};
use elman_import::Model;
use gradients::rules;
use serde_json::Value;

/// Of PyTorch's gradient, or of the root mean square of its tensor's.
const FROM_PYTORCH: f32 = 1e-3;

/// Of the norm of a matrix's gradient. A difference of `f32` losses is no more exact than this.
const FROM_DIFFERENCES: f32 = 1e-2;

/// A folder of samples a line, or one sample and how many of its layers learn. With `int8` after
/// that, the layers before those are quantised.
const CHOSEN: &str = include_str!("gradients/chosen.txt");

/// A trainable model, and a window for it.
struct Case {
    module: String,
    model: Model,
    window: Vec<f32>,
    /// Its `gradients.json`, if it has one.
    wanted: Value,
    /// Each names a program, and a loss in that file: `last` or `all`.
    losses: Vec<&'static str>,
}

/// Each sample, how many of its layers learn, and whether it is quantised.
fn samples() -> Vec<(Sample, Option<usize>, bool)> {
    let every_layer =
        |samples: Vec<Sample>| samples.into_iter().map(|it| (it, None, false)).collect();
    let chosen = |line: &str| {
        let words: Vec<&str> = line.split(' ').collect();
        let (layers, is_int8) =
            (words.get(1).map(|it| it.parse().unwrap()), words.contains(&"int8"));
        let samples = Sample::all_in(Path::new("tests").join(words[0]));
        samples.into_iter().map(move |it| (it, layers, is_int8))
    };
    match env::var_os("ELMAN_MODELS") {
        Some(all) if all == "all" => every_layer(Sample::all()),
        Some(folder) => every_layer(Sample::all_in(Path::new("..").join(folder))),
        None => CHOSEN.lines().flat_map(chosen).collect(),
    }
}

impl Case {
    /// `None` if the model is refused as it should be, or has no weights.
    fn new(
        position: usize,
        (sample, layers, is_int8): (Sample, Option<usize>, bool),
    ) -> Result<Option<Self>, String> {
        let Some(mut model) = sample.import()? else { return Ok(None) };
        let steps = sample.runs(&model)?.pop().unwrap().steps;
        if is_int8 {
            model = model.quantize(&steps, None).map_err(|error| error.to_string())?;
        }
        let known = model.warnings().len();
        let model = match model.trainable(layers, Some(steps.len())) {
            Err(error) if error.to_string().contains("no layer with weights") => return Ok(None),
            result => result.map_err(|error| error.to_string())?,
        };
        let name = sample.name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let file = sample.folder.join("gradients.json");
        // The import says when weights will not learn as PyTorch's do.
        let differs = env::var_os("ELMAN_MODELS").is_some() && model.warnings().len() > known;
        let mut wanted =
            if file.exists() && !differs && !is_int8 { common::json(file) } else { Value::Null };
        if let Some(whole) = wanted.get("whole").filter(|_| model.holds_window()) {
            wanted = serde_json::json!({ "last": whole });
        }
        let (module, window) = (format!("m{position}_{name}"), steps.concat());
        Ok(Some(Self { module, model, window, wanted, losses: Vec::new() }))
    }

    fn of_rules(is_in_step: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(3);
        Self {
            module: format!("rules_{is_in_step}"),
            model: rules::model(is_in_step),
            window: (0..rules::STEPS * rules::INPUTS).map(|_| 2.0 * random.f32() - 1.0).collect(),
            wanted: Value::Null,
            losses: Vec::new(),
        }
    }

    fn add_to(&mut self, compiled: &mut Crate) {
        let Self { module, model, losses, .. } = self;
        compiled.module(module, model);
        let code = fs::read_to_string(compiled.path(&format!("src/{module}.rs"))).unwrap();
        let logits = match &model.outputs()[..] {
            [_] => "&[y], &mut [d]".into(),
            ports => format!("&[{}], &mut [{}]", each(ports, "&y.@,"), each(ports, "&mut d.@,")),
        };
        let at_each = format!("|_, y, d| Ok(loss.add({logits}))");
        let calls = [
            ("last", "learn_with", format!("|y, d| loss.once({logits})")),
            ("all", "learn_frames", at_each.clone()),
            ("all", "learn_each", format!("&mut State::new(), {at_each}")),
        ];
        for (loss, method, arguments) in calls {
            if !code.contains(&format!("pub fn {method}(")) || losses.contains(&loss) {
                continue;
            }
            let program = format!(
                "use elman::train::{{Parameters, checkpoint}};
                let mut window = Vec::new();
                while !values.is_empty() {{ window.push({input}); }}
                let (mut model, mut trainer) = (Model::zeroed(), Trainer::new());
                let bytes = |model: &Model| checkpoint::bytes(model).collect::<Vec<u8>>();
                model.randomize(1);
                driver::run(&bytes(&MODEL), &bytes(&model), &mut |weights, loss| {{
                    checkpoint::load(&mut model, weights).unwrap();
                    let result = trainer.{method}(&model, &window, {arguments});
                    (result, if loss.wants_gradient {{ bytes(&trainer.gradient) }} else {{ Vec::new() }})
                }});",
                input = input(model)
            );
            compiled.program(&format!("{module}_{loss}"), module, &program);
            losses.push(loss);
        }
    }
}

/// Gives the largest error, as a share of what is allowed.
fn against_differences(loss: f32, matrices: &[[Vec<f32>; 3]]) -> Result<f32, String> {
    let mut worst = 0.0_f32;
    for (position, [_, _, slopes]) in matrices.iter().enumerate() {
        let [slope, difference, norm] = slopes[..] else { panic!("the driver prints three") };
        // The loss is rounded to 24 bits, and the longest step is 0.01.
        let share = (slope - difference).abs() / (FROM_DIFFERENCES * norm + 2e-5 * loss);
        require(
            share <= 1.0,
            format!("matrix {position}: {slope}, and by differences {difference}"),
        )?;
        worst = worst.max(share);
    }
    Ok(worst)
}

/// The same for the weights that PyTorch's side has kept, which are known by their values.
fn against_pytorch(want: &Value, loss: f32, matrices: &[[Vec<f32>; 3]]) -> Result<f32, String> {
    let wanted = want["loss"].as_f64().unwrap() as f32;
    require((loss - wanted).abs() <= FROM_PYTORCH * wanted, format!("loss {loss}, not {wanted}"))?;
    let mut probes = HashMap::new();
    let tensors = want["tensors"].as_array().unwrap();
    let rms = |tensor: &Value| tensor["rms"].as_f64().unwrap() as f32;
    for tensor in tensors {
        let weights = floats(&tensor["weights"]).into_iter().map(f32::to_bits);
        probes.extend(
            weights.zip(floats(&tensor["gradients"]).into_iter().map(|g| (g, rms(tensor)))),
        );
    }
    // A gradient that is zero by algebra, as before a norm, is the rounding of larger ones.
    let rounding = 1e-6 * tensors.iter().map(rms).fold(0.0, f32::max);
    let (mut worst, mut compared) = (0.0_f32, 0);
    for (position, [weights, gradient, _]) in matrices.iter().enumerate() {
        for (weight, got) in weights.iter().zip(gradient).filter(|pair| *pair.0 != 0.0) {
            let Some(&(want, rms)) = probes.get(&weight.to_bits()) else { continue };
            let error = (got - want).abs();
            let allowed = FROM_PYTORCH * want.abs().max(rms) + rounding;
            require(error <= allowed, format!("matrix {position}: {got}, and in PyTorch {want}"))?;
            (worst, compared) = (worst.max(error / allowed), compared + 1);
        }
    }
    require(compared > 0, "none of its weights is in `gradients.json`").map(|()| worst)
}

#[test]
fn gradients_are_pytorchs_and_the_slopes_of_the_loss() {
    let (mut compiled, mut faults, mut cases) =
        (Crate::new("gradients"), Faults::default(), vec![]);
    compiled.source("driver", include_str!("gradients/driver.rs"));
    for (position, chosen) in samples().into_iter().enumerate() {
        let name = chosen.0.name.clone();
        cases.extend(faults.check(name, Case::new(position, chosen)).flatten());
    }
    assert!(!cases.is_empty(), "no model there can learn");
    if env::var_os("ELMAN_MODELS").is_none() {
        cases.extend([false, true].map(Case::of_rules));
    }
    cases.iter_mut().for_each(|case| case.add_to(&mut compiled));
    compiled.build();

    let (mut differences, mut pytorch) = (Vec::new(), Vec::new());
    for Case { module, window, wanted, losses, .. } in &cases {
        for loss in losses {
            let program = format!("{module}_{loss}");
            let rows = execute(&compiled.executable(), &program, window);
            let Some(rows) = faults.check(&program, rows) else { continue };
            let (total, matrices) = (rows[0][0], rows[1..].as_chunks().0);
            differences.extend(faults.check(&program, against_differences(total, matrices)));
            if let Some(want) = wanted.get(loss) {
                pytorch.extend(faults.check(&program, against_pytorch(want, total, matrices)));
            }
        }
    }
    for (name, shares) in [("finite differences", differences), ("PyTorch", pytorch)] {
        let worst = shares.iter().copied().fold(0.0, f32::max);
        println!(
            "{} losses match {name}; the worst uses {worst:.3} of its tolerance",
            shares.len()
        );
    }
    println!("of {} models", cases.len());
    faults.assert_none();
}
