//! Trainable models: the choice of layers, a trainer's interface, and its memory. `gradients.rs`
//! checks the gradients.

mod common;

use common::c::Library;
use common::firmware::{Crate, execute, input};
use common::onnx::message;
use elman_import::Model;

fn open(folder: &str) -> Model {
    Model::open(format!("tests/{folder}/model.onnx")).unwrap()
}

/// The number before `words` in the report.
fn reported(model: &Model, words: &str) -> f32 {
    let report = model.to_string();
    let learning = report.split_once("\nlearns ").unwrap().1;
    learning.split_once(words).unwrap().0.rsplit(' ').next().unwrap().parse().unwrap()
}

/// A stream that is learned in two parts ends in the state that inference gives, and the losses
/// are those of the whole. A refused call adds nothing.
const IN_PARTS: &str = "
    use elman::train::Parameters;
    let window: Vec<[f32; INPUTS]> = (0..TAPE_STEPS).map(|_| take(values)).collect();
    let (mut trainer, mut state, mut plain) = (Trainer::new(), State::new(), State::new());
    let too_long = trainer.learn_with(&MODEL, &[[0.0; INPUTS]; TAPE_STEPS + 1], |_, _| Ok(0.0));
    assert_eq!(too_long, Err(elman::Error::TapeFull { capacity: TAPE_STEPS }));
    let failed = trainer.learn_with(&MODEL, &window, |_, d| { d.fill(1.0); Err(elman::Error::Overflow) });
    assert_eq!((failed, trainer.gradient.norm()), (Err(elman::Error::Overflow), 0.0));

    let mut learn = |window, state: &mut State| {
        trainer.learn_each(&MODEL, window, state, |_, y, d| { *d = *y; Ok(y[0]) }).unwrap()
    };
    let whole = learn(&window, &mut State::new());
    let parts = learn(&window[..7], &mut state) + learn(&[], &mut state) + learn(&window[7..], &mut state);
    window.iter().for_each(|input| MODEL.step(input, &mut plain));
    assert!(state == plain && whole != 0.0);
    print(&[&[whole, parts, size_of::<Model>() as f32, size_of::<Trainer>() as f32]]);";

#[test]
fn a_stream_is_learned_in_parts_in_the_ram_that_is_reported() {
    let folders = ["legacy_tcn", "legacy_conv_lookahead", "legacy_strided_waveform"];
    let models =
        folders.map(|it| open(&format!("convolutions/{it}")).trainable(None, Some(45)).unwrap());
    let mut compiled = Crate::new("trainable");
    for (name, model) in folders.iter().zip(&models) {
        compiled.model(name, model);
        compiled.program(&format!("{name}_in_parts"), name, IN_PARTS);
    }
    compiled.build();

    let mut random = fastrand::Rng::with_seed(2);
    let window: Vec<f32> = (0..1000).map(|_| 2.0 * random.f32() - 1.0).collect();
    for (name, model) in folders.iter().zip(&models) {
        let rows = compiled.run(&format!("{name}_in_parts"), &window);
        let [whole, parts, weights, trainer] = rows[0][..] else { panic!("it prints four") };
        common::assert_close(&[parts], &[whole], name);
        // The report is for a microcontroller. This computer may pad each matrix to 64 bytes.
        let padding = 2.0 * (weights - reported(model, " of weights"));
        let spare = reported(model, " bytes of RAM") + padding - weights - trainer;
        assert!(padding.abs() < 1500.0 && spare.abs() < 80.0, "{name}: {padding}, {spare}");
    }
}

#[test]
fn layers_are_chosen_by_name() {
    let model = open("convolutions/legacy_deep_conv_lstm");
    let learners = |names: &[&str]| match model.clone().trainable_layers(names, None) {
        Ok(model) => {
            model.to_string().split_once("\nlearns  ").unwrap().1.split(':').next().unwrap().into()
        }
        Err(error) => error.to_string(),
    };
    assert_eq!(learners(&["lstm2", "conv1"]), "conv1, lstm2");
    let refusal = learners(&["lstm3"]);
    assert!(refusal.contains("no layer `lstm3`") && refusal.contains("lstm1, lstm2"), "{refusal}");
    assert!(learners(&[]).contains("name a layer"));
}

#[test]
fn a_checkpoint_belongs_to_the_layers_that_do_not_learn() {
    let id = |frozen: f32, learning: f32| {
        let graph = message().input("x", &[1, 2]).output("y");
        let graph = graph.floats("v", &[2, 2], &[frozen, 0.2, 0.3, 0.4]).op("MatMul", "x v", "a");
        let graph = graph.floats("w", &[2, 2], &[learning, 0.6, 0.7, 0.8]).op("Tanh", "a", "b");
        common::checkpoint_id(graph.op("MatMul", "b w", "y").import().unwrap())
    };
    assert_ne!(id(0.1, 0.5), id(0.9, 0.5));
    assert_eq!(id(0.1, 0.5), id(0.1, 0.9));
}

#[test]
fn the_report_counts_the_tape() {
    let model = Model::open(common::WATCH_MODEL).unwrap().trainable(None, Some(100)).unwrap();
    // Each step's input and state, and the tape's length.
    assert_eq!(reported(&model, " of tape"), 100.0 * 4.0 * (3.0 + 32.0) + 4.0);
}

/// What `training.c` does, but for its checkpoints and its refusals.
const AS_IN_C: &str = "
    use elman::train::*;
    let window: Vec<[f32; INPUTS]> = (0..TAPE_STEPS).map(|_| take(values)).collect();
    let (mut model, mut trainer, mut losses) = (Model::zeroed(), Trainer::new(), Vec::new());
    let (mut velocity, mut moments) = (Model::zeroed(), Moments::new(Model::zeroed(), Model::zeroed()));
    model.copy_from(&MODEL);
    let [rate, decay, clip, epsilon] = [0.01, 0.02, 0.5, 1e-3].map(|it| Positive::new(it).unwrap());
    let [first, second] = [0.8, 0.9].map(|it| Fraction::new(it).unwrap());
    let sgd = Sgd::new(rate).weight_decay(decay).clip(Some(clip)).batch(2);
    let adam = Adam::new(rate).weight_decay(decay).clip(Some(clip)).batch(2);
    let squares = |position: usize, y: &[f32; OUTPUTS], d: &mut [f32; OUTPUTS]| {
        d[0] = y[0] - position as f32 / 8.0;
        Ok(d[0] * d[0] / 2.0)
    };
    for _ in 0..2 {
        losses.push(trainer.learn_with(&model, &window, |y, d| squares(0, y, d)).unwrap());
        sgd.update(&mut model, &mut trainer.gradient).unwrap();
        losses.push(trainer.learn_each(&model, &window, &mut State::new(), squares).unwrap());
        sgd.momentum(first).update(&mut model, &mut trainer.gradient, &mut velocity).unwrap();
        losses.push(trainer.learn_frames(&model, &window, squares).unwrap());
        losses.push(trainer.learn(&model, &window, 1).unwrap());
        adam.betas(first, second).epsilon(epsilon).update(&mut model, &mut trainer.gradient, &mut moments).unwrap();
    }
    let mut state = State::new();
    window.iter().for_each(|input| model.step(input, &mut state));
    while model.flush(&mut state) {}
    print(&[&losses]);
    print(&[&model.output(&state)]);";

#[test]
fn c_learns_as_rust_does() {
    let wave = open("convolutions/dynamo_same_conv_pool_lstm").trainable(None, Some(64)).unwrap();
    let pair = open("exports/legacy_two_inputs").trainable(None, None).unwrap();
    let mut random = fastrand::Rng::with_seed(4);
    let window: Vec<f32> = (0..1000).map(|_| 2.0 * random.f32() - 1.0).collect();

    let mut library = Library::new("c_training");
    library.model("wave", &wave);
    library.model("pair", &pair);
    library.source(include_str!("training.c"));
    library.program("learn", "learn();");
    let got = execute(&library.build(), "learn", &window).unwrap();

    let mut compiled = Crate::new("as_in_c");
    compiled.module("wave", &wave);
    compiled.module("pair", &pair);
    compiled.program("wave", "wave", AS_IN_C);
    let first = format!(
        "let window: Vec<_> = (0..3).map(|_| {}).collect();
        print(&[&[Trainer::new().learn_with(&MODEL, &window, |y, _| Ok(y{}[0])).unwrap()]]);",
        input(&pair),
        if let [first, _, ..] = &pair.outputs()[..] {
            format!(".{}", first.identifier())
        } else {
            String::new()
        }
    );
    compiled.program("pair", "pair", &first);
    compiled.build();
    assert_eq!(got, [compiled.run("wave", &window), compiled.run("pair", &window)].concat());
}

#[test]
fn weights_that_will_not_learn_as_one_are_warned_of() {
    let warnings = |graph: common::onnx::Message| {
        let graph =
            graph.input("x", &[1, 2]).weights("w", &[2, 2]).weights("c", &[1, 2]).output("y");
        graph.import().unwrap().trainable(None, None).unwrap().warnings().join("\n")
    };
    let first = message().op("MatMul", "x w", "a").op("Tanh", "a", "b");
    assert_eq!(warnings(first.clone().op("MatMul", "b w", "y")), "");
    let on_a_constant = first.clone().op("MatMul", "c w", "d").op("Mul", "b d", "y");
    assert!(warnings(on_a_constant).contains("also work on a constant"));
    let tied = first.clone().op("Transpose", "w", "t").op("MatMul", "b t", "y");
    assert!(warnings(tied).contains("each will learn its own"));
    assert!(warnings(first.op("Gemm", "b w c", "y")).contains("each will learn its own"));
}

/// Adapts the head to some labelled windows. Prints each pass's mean loss, and the weights' bytes.
const ADAPT_HEAD: &str = "
    use elman::train::{Parameters, Positive, Sgd};
    let mut windows = Vec::new();
    while !values.is_empty() {
        let [label] = take(values);
        windows.push((label as usize, (0..WINDOW).map(|_| take(values)).collect::<Vec<_>>()));
    }
    let (mut model, mut trainer) = (Model::zeroed(), Trainer::new());
    model.copy_from(&MODEL);
    for _ in 0..4 {
        let mut total = 0.0;
        for (label, window) in &windows {
            total += trainer.learn(&model, window, *label).unwrap();
        }
        Sgd::new(Positive::new(0.5).unwrap()).batch(windows.len()).update(&mut model, &mut trainer.gradient).unwrap();
        print(&[&[total / windows.len() as f32, FLASH_BYTES as f32]]);
    }";

#[test]
fn a_head_learns_behind_an_int8_body_as_behind_the_f32_one() {
    let rows =
        elman_import::Csv::new().columns(["label", "ax", "ay", "az"]).open(common::WATCH_DATA, 4);
    let rows: Vec<Vec<f32>> = rows.unwrap().map(Result::unwrap).collect();
    let (mut values, mut samples) = (Vec::new(), Vec::new());
    for window in rows.chunks_exact(50).step_by(16) {
        samples.extend(window.iter().map(|row| row[1..].to_vec()));
        values.extend(
            [window[0][0]].into_iter().chain(window.iter().flat_map(|row| row[1..].to_vec())),
        );
    }
    let float = Model::open(common::WATCH_MODEL).unwrap().trainable(Some(1), None).unwrap();
    let int8 = float.clone().quantize(&samples, None).unwrap();
    let report = int8.to_string();
    assert!(report.contains("integers") && report.contains("because dense1 learns"), "{report}");
    let other_order = Model::open(common::WATCH_MODEL).unwrap().quantize(&samples, None).unwrap();
    assert_eq!(other_order.trainable(Some(1), None).unwrap().to_string(), report);

    let mut compiled = Crate::new("int8_body");
    for (name, model) in [("float", &float), ("int8", &int8)] {
        compiled.model(name, model);
        compiled.program(&format!("adapt_{name}"), name, ADAPT_HEAD);
    }
    compiled.build();
    let [float, int8] = ["adapt_float", "adapt_int8"].map(|name| compiled.run(name, &values));
    assert!(int8[3][0] < 0.8 * int8[0][0] && int8[0][1] < 0.45 * float[0][1], "{int8:?}");
    for (float, int8) in float.iter().zip(&int8) {
        assert!((float[0] - int8[0]).abs() < 0.02 * float[0], "{float:?}, and in int8 {int8:?}");
    }
}
