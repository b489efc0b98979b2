//! Models with 8-bit weights and `f32` activations.

mod common;

use common::firmware::Crate;
use common::onnx::{message, node};
use common::sample::{Sample, stream};
use common::{Faults, WATCH_DATA, WATCH_MODEL, compare};
use elman_import::{Csv, Model, Precision};

const NO_RECORDINGS: &[Vec<Vec<f32>>] = &[];

fn quantized(model: &Model, precision: &Precision) -> Model {
    model.clone().quantize_with(NO_RECORDINGS, precision).unwrap()
}

/// The bytes on the report's `flash` line.
fn flash(model: &Model) -> usize {
    let report = model.to_string();
    let line = report.lines().find(|line| line.starts_with("flash")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

fn largest_error(got: &Model, want: &Model, rows: &[Vec<f32>]) -> f32 {
    let [got, want] = [got, want].map(|model| stream(model, rows).unwrap().concat());
    got.iter().zip(want).fold(0.0, |largest, (got, want)| (got - want).abs().max(largest))
}

#[test]
fn with_no_recordings_every_sample_stays_near_f32() {
    let (mut faults, mut smaller) = (Faults::default(), 0);
    for sample in ["tests/models", "tests/convolutions"].into_iter().flat_map(Sample::all_in) {
        let Ok(float) = sample.open() else { continue };
        let model = quantized(&float, &Precision::new());
        smaller += usize::from(flash(&model) < flash(&float));
        for run in sample.runs(&float).unwrap() {
            let [got, want] = [&model, &float].map(|model| stream(model, &run.steps).unwrap());
            let allowed = |want: f32| 0.02 * (1.0 + want.abs());
            faults.check(&sample.name, compare(&got.concat(), &want.concat(), allowed));
        }
    }
    faults.assert_none();
    assert!(smaller >= 10, "only {smaller} samples have a layer in 8 bits");
}

#[test]
fn a_file_with_a_scale_for_each_channel_keeps_its_own_integers() {
    let report =
        Model::open("tests/tflite/keras3_conv_lstm_dynamic/model.tflite").unwrap().to_string();
    // The converter leaves small layers in floats, and so does the importer.
    assert!(report.lines().any(|row| row.starts_with("dense1") && row.contains("f32")), "{report}");
    let row = report.lines().find(|line| line.starts_with("lstm1")).unwrap();
    assert!(row.split_whitespace().last().unwrap().parse::<f32>().unwrap() < 1e-6, "{row}");
}

/// Each kind of layer that can have 8-bit weights, large enough for that to pay.
fn kinds() -> Vec<(&'static str, Model)> {
    let cell = |op: &str, gates: i64, reset_after: Option<i64>| {
        let graph = message().input("x", &[-1, 2, 24]).weights("w", &[1, gates * 32, 24]);
        let graph = graph.weights("r", &[1, gates * 32, 32]).weights("b", &[1, gates * 64]);
        let cell = reset_after.into_iter().fold(node(op, "x w r b", "y"), |cell, flag| {
            cell.with_int("linear_before_reset", flag)
        });
        graph.node(cell).output("y").import().unwrap()
    };
    let conv =
        message().input("x", &[1, 8, -1, 5]).weights("w", &[16, 8, 2, 3]).weights("b", &[16]);
    let conv = conv.node(
        node("Conv", "x w b", "a").with_ints("pads", &[1, 1, 1, 1]).with_ints("strides", &[2, 2]),
    );
    vec![
        ("rnn", cell("RNN", 1, None)),
        ("gru", cell("GRU", 3, Some(1))),
        ("gru_reset_before", cell("GRU", 3, Some(0))),
        ("lstm", cell("LSTM", 4, None)),
        ("conv", conv.op("Relu", "a", "y").output("y").import().unwrap()),
    ]
}

#[test]
fn each_kind_of_layer_shrinks_and_its_generated_code_agrees() {
    let (mut compiled, mut cases, mut random) =
        (Crate::new("mixed"), Vec::new(), fastrand::Rng::with_seed(1));
    for (name, float) in kinds() {
        let mut row = || (0..common::width(&float)).map(|_| random.f32() - 0.5).collect();
        let rows: Vec<Vec<f32>> = (0..3).map(|_| row()).collect();
        let model = quantized(&float, &Precision::new());
        assert!(2 * flash(&model) <= flash(&float), "{name}");
        let error = largest_error(&model, &float, &rows);
        assert!(error > 0.0 && error < 0.03, "{name}: {error}");
        compiled.model(name, &model);
        cases.push((name, stream(&model, &rows).unwrap(), rows));
    }
    compiled.build();
    for (name, host, rows) in cases {
        compare(&compiled.run(name, &rows.concat()).concat(), &host.concat(), |_| 1e-4).unwrap();
    }
}

#[test]
fn a_layer_that_is_named_stays_in_f32() {
    let float = Model::open(WATCH_MODEL).unwrap();
    let keeping =
        |names: &[&str]| names.iter().fold(Precision::new(), |all, name| all.keep_f32(name));
    let sizes = [&[][..], &["dense1"], &["gru1"], &["gru1", "dense1"]]
        .map(|names| flash(&quantized(&float, &keeping(names))));
    assert!(sizes.is_sorted_by(|a, b| a < b) && sizes[3] == flash(&float), "{sizes:?}");
    let error = float.quantize_with(NO_RECORDINGS, &keeping(&["gru2"])).unwrap_err().to_string();
    assert!(error.ends_with("no layer `gru2` to keep in f32, only gru1, dense1"), "{error}");
}

#[test]
fn a_largest_error_is_kept_to_with_the_least_flash() {
    let float = Model::open(WATCH_MODEL).unwrap();
    let rows = Csv::new().columns(["ax", "ay", "az"]).open(WATCH_DATA, 3).unwrap();
    let windows: Vec<Vec<f32>> = rows.take(400).map(Result::unwrap).collect();
    let windows: Vec<&[Vec<f32>]> = windows.chunks(50).collect();
    let within =
        |limit| float.clone().quantize_with(&windows, &Precision::new().max_error(limit)).unwrap();
    let mut sizes = Vec::new();
    for limit in [1.0, 2e-3, 5e-4, 0.0] {
        let model = within(limit);
        assert!(windows.iter().all(|rows| largest_error(&model, &float, rows) <= limit), "{limit}");
        sizes.push(flash(&model));
    }
    assert!(sizes.is_sorted() && sizes[0] < sizes[3] / 3 && sizes[3] == flash(&float), "{sizes:?}");
    assert!(within(1.0).to_string().contains("floats  none"));
    let blind = float.quantize_with(NO_RECORDINGS, &Precision::new().max_error(0.1));
    assert!(blind.unwrap_err().to_string().contains("`--calibrate`"));
}

#[test]
fn each_feature_of_an_integer_output_keeps_its_precision() {
    let float = Model::open("tests/reports/int8_outputs_in_physical_units/model.onnx").unwrap();
    let rows = Csv::new().open("tests/reports/int8_outputs_in_physical_units/data.csv", 3).unwrap();
    let rows: Vec<Vec<f32>> = rows.map(Result::unwrap).collect();
    let model = float.clone().quantize(&rows, None).unwrap();
    assert!(model.to_string().contains("floats  none"));
    let mut compiled = Crate::new("features");
    compiled.model("weather", &model);
    compiled.build();
    let (got, want) = (compiled.run("weather", &rows.concat()), stream(&float, &rows).unwrap());
    compare(&got.concat(), &stream(&model, &rows).unwrap().concat(), |want| 1e-6 * want.abs())
        .unwrap();
    for feature in 0..3 {
        let [got, want] =
            [&got, &want].map(|rows| rows.iter().map(|row| row[feature]).collect::<Vec<_>>());
        let spread =
            want.iter().fold(0.0, |spread: f32, value| spread.max((value - want[0]).abs()));
        compare(&got, &want, |_| 0.02 * spread).unwrap();
    }
}
