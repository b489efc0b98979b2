//! Quantised models: the generated code gives the host's bits, and both stay near `f32`.

mod common;

use common::c::Library;
use common::firmware::{Crate, execute};
use common::onnx::{Message, message, node};
use common::sample::{Frames, Sample, stream};
use common::{Faults, compare, require, width};
use elman_import::{Csv, Model, Port, Precision};

/// What cannot be in integers throughout, by a part of the model's name.
const WITH_FLOATS: [&str; 17] = [
    "activation",
    "activity_transformer",
    "angles",
    "arithmetic",
    "attention",
    "cells_over",
    "comparisons",
    "dual_path",
    "functions",
    "masking",
    "norm",
    "odd_cells",
    "opset_11",
    "reductions",
    "tasnet",
    "window_of",
    "with_a_batch",
];

/// The operators' samples that have something which no other model's generated code has.
const COMPILED: [&str; 7] = [
    "fourier",
    "caches",
    "constants",
    "down_and_up_in_time",
    "opset_9",
    "time_and_frequency",
    "time_same",
];

/// The rms error that a model may have, as a share of how far its own output moves. A constant
/// output has an error of 1.
const BOUND: f32 = 0.1;

/// Features that differ in scale and centre, as sensors' do.
fn recordings(model: &Model, count: usize) -> Vec<Vec<f32>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut value = |feature: usize| (random.f32() - 0.3) * [1.0, 2.0, 0.1][feature % 3];
    (0..count).map(|_| (0..width(model)).map(&mut value).collect()).collect()
}

fn errors(got: &Frames, want: &Frames) -> Vec<f32> {
    got.concat().iter().zip(want.concat()).map(|(got, want)| (got - want).abs()).collect()
}

fn rms(values: &[f32]) -> f32 {
    (values.iter().map(|value| value * value).sum::<f32>() / values.len() as f32).sqrt()
}

/// The error of `got`, as a share of that of the best constant.
fn relative_error(got: &Frames, want: &Frames) -> f32 {
    let mean = |at: usize| want.iter().map(|frame| frame[at]).sum::<f32>() / want.len() as f32;
    let constant = vec![(0..want[0].len()).map(mean).collect(); want.len()];
    rms(&errors(got, want)) / rms(&errors(&constant, want))
}

/// The least, the greatest and the mean value over time of a dense layer.
fn pools() -> Model {
    let pool = |graph: Message, op: &str| graph.node(node(op, "a", op).with_ints("axes", &[1]));
    let graph = message().input("x", &[1, -1, 3]).weights("w", &[3, 2]).op("MatMul", "x w", "a");
    let graph = ["ReduceMin", "ReduceMax", "ReduceMean"].into_iter().fold(graph, pool);
    graph.output("ReduceMin").output("ReduceMax").output("ReduceMean").import().unwrap()
}

/// Each sample gets as many integers as it can have. The generated code of all but the operators' is run.
#[test]
fn every_sample_model_is_quantised() {
    let (mut compiled, mut faults) = (Crate::new("quantised"), Faults::default());
    let samples = Sample::all().into_iter().filter(|it| it.folder.join("model.onnx").exists());
    let models = samples.filter_map(|sample| {
        let is_small = sample.folder.parent().unwrap().ends_with("operators");
        let is_report = sample.folder.parent().unwrap().ends_with("reports");
        Some((sample.name.clone(), is_small, sample.open().ok().filter(|_| !is_report)?))
    });
    let mut cases = Vec::new();
    for (name, is_small, float) in models.chain([("pools".into(), false, pools())]) {
        let steps =
            float.window().filter(|&it| it > 1).unwrap_or(float.delay() + 40 * float.stride());
        let all = recordings(&float, 4 * steps);
        let windows: Vec<&[Vec<f32>]> = all.chunks(steps).collect();
        let precision = Precision::new().max_error(f32::INFINITY);
        let Some(model) = faults.check(&name, float.clone().quantize_with(&windows, &precision))
        else {
            continue;
        };
        let has_floats = WITH_FLOATS.iter().any(|part| name.contains(part))
            && !name.contains("batchnorm")
            || ["cells", "rows"].contains(&&*name) && is_small;
        let report = model.to_string();
        faults.check(&name, require(report.contains("floats  none") != has_floats, report));

        // The last window is the one that calibration holds out.
        let rows = windows[3].to_vec();
        let [host, want] = [&model, &float].map(|model| stream(model, &rows).unwrap());
        let scale = want.iter().flatten().fold(1.0f32, |most, value| most.max(value.abs()));
        faults.check(&name, compare(&host.concat(), &want.concat(), |_| 0.03 * scale));
        // A model that gives one frame, or keeps only its first step, does not move.
        let moves = want.iter().any(|frame| *frame != want[0]);
        let error = if moves { relative_error(&host, &want) } else { 0.0 };
        faults.check(&name, require(error <= BOUND, format!("its relative error is {error}")));
        if !is_small || COMPILED.contains(&&*name) {
            compiled.model(&name, &model);
            cases.push((name, model, rows, host, if has_floats { 1e-3 } else { 1e-6 } * scale));
        }
    }
    compiled.build();

    for (name, model, rows, host, allowed) in cases {
        let state = vec![0.0; model.states().iter().map(Port::size).sum()];
        let printed = compiled.run(&name, &[state, rows.concat()].concat());
        assert_eq!(printed.len(), host.len(), "{name}");
        // One step of an integer is far more than is allowed; the softmax's rounding is less.
        let mut pairs = printed.iter().zip(&host);
        let same = pairs.try_for_each(|(a, b)| compare(&a[..b.len()], b, |_| allowed));
        faults.check(format!("{name}, against `Stream`"), same);
    }
    faults.assert_none();
}

#[test]
fn the_report_has_the_errors_that_a_stream_shows_on_the_recordings_held_out() {
    // Two classes whose weights differ by less than 8 bits can tell, so that they are confused.
    let weights = [1.0, 1.003, 0.0, -0.5, -0.503, 0.2, 0.3, 0.301, 0.1];
    let graph = message().input("x", &[1, 3]).output("y").floats("w", &[3, 3], &weights);
    let float = graph.op("MatMul", "x w", "a").op("Softmax", "a", "y").import().unwrap();
    let rows = recordings(&float, 800);
    let files: Vec<&[Vec<f32>]> = rows.chunks(200).collect();
    let int8 = float.clone().quantize_with(&files, &Precision::new()).unwrap();
    let (got, want) = (stream(&int8, files[3]).unwrap(), stream(&float, files[3]).unwrap());

    let class = |frame: &Vec<f32>| (0..3).max_by(|&a, &b| frame[a].total_cmp(&frame[b]));
    let same = got.iter().zip(&want).filter(|(got, want)| class(got) == class(want)).count();
    assert!((100..200).contains(&same), "{same}");
    let errors = errors(&got, &want);
    let largest = errors.iter().copied().fold(0.0, f32::max);
    let report = int8.to_string();
    for words in [
        format!("largest {largest:.2e}, rms {:.2e}", rms(&errors)),
        format!("the same class as f32 in {same} of 200"),
    ] {
        assert!(report.contains(&words), "no `{words}` in\n{report}");
    }
}

#[test]
fn the_c_header_says_what_the_integers_stand_for() {
    let float = Model::open("tests/exports/keras3_state/model.onnx").unwrap();
    let rows = recordings(&float, 40);
    let int8 = float.quantize(&rows, None).unwrap();
    let mut library = Library::new("c_integers");
    library.model("m", &int8);
    library.program(
        "integers",
        "const float low[] = M_INPUT_MIN, high[] = M_INPUT_MAX;
        const float least[] = M_OUTPUT_MIN, most[] = M_OUTPUT_MAX;
        float x[M_INPUTS], y[M_OUTPUTS];
        int16_t input[M_INPUTS], output[M_OUTPUTS];
        m_state state;
        m_reset(&state);
        while (take(x, M_INPUTS)) {
            REQUIRE(m_clipped(x) == -1);
            for (int i = 0; i < M_INPUTS; i++) {
                REQUIRE(low[i] < x[i] && x[i] < high[i]);
                input[i] = (int16_t)((x[i] - low[i]) / (high[i] - low[i]) * 65536 - 32768);
            }
            m_step_integer(&state, input);
            m_output_integer(&state, output);
            for (int i = 0; i < M_OUTPUTS; i++) {
                y[i] = least[i] + (most[i] - least[i]) * (output[i] + 32768) / 65536;
            }
            print(y, M_OUTPUTS);
            x[1] = high[1] + 1;
            REQUIRE(m_clipped(x) == 1);
        }",
    );
    let got = execute(&library.build(), "integers", &rows.concat()).unwrap();
    // The program rounds the inputs its own way, which is worth a few steps of an integer.
    compare(&got.concat(), &stream(&int8, &rows).unwrap().concat(), |_| 5e-4).unwrap();
}

#[test]
fn an_lstms_cell_state_is_not_read_as_16_bits() {
    let graph = message().input("x", &[-1, 1, 3]).weights("w", &[1, 8, 3]).weights("r", &[1, 8, 2]);
    let float = graph.op("LSTM", "x w r", "_ _ c").output("c").import().unwrap();
    let message = float.clone().quantize(&recordings(&float, 40), None).unwrap().to_string();
    assert!(message.contains("`c`: an LSTM's cell state has 32 bits"), "{message}");
}

#[test]
fn recordings_that_give_no_range_are_refused() {
    let model = Model::open(common::WATCH_MODEL).unwrap();
    let quantize = |rows: &[Vec<f32>]| model.clone().quantize(rows, None);
    for rows in [vec![], vec![vec![0.0; 2]; 9], vec![vec![f32::NAN; 3]; 9]] {
        assert!(quantize(&rows).unwrap_err().to_string().contains("rows of 3 finite values"));
    }
    assert!(
        quantize(&[vec![3e38; 3], vec![-3e38; 3]]).unwrap_err().to_string().contains("overflows")
    );
    let idle = quantize(&[vec![0.0, 1.0, 2.0], vec![1.0, 1.0, 0.0]]).unwrap();
    assert!(idle.warnings()[0].starts_with("input 2 never changes"));
}

#[test]
fn unfit_recordings_bring_a_warning_and_a_glitch_sets_no_range() {
    let model = Model::open(common::WATCH_MODEL).unwrap();
    let rows = Csv::new().columns(["ax", "ay", "az"]).open(common::WATCH_DATA, 3).unwrap();
    let real: Vec<Vec<f32>> = rows.take(300).map(Result::unwrap).collect();
    let changed = |change: fn(f32) -> f32| -> Vec<Vec<f32>> {
        real.iter().map(|row| row.iter().copied().map(change).collect()).collect()
    };
    let quantize = |rows: &[Vec<f32>]| model.clone().quantize(rows, None).unwrap();
    let (good, at_rest) = (quantize(&real), quantize(&changed(|g| 0.5 + 0.005 * g)));
    assert_eq!(good.warnings(), [""; 0]);
    assert!(at_rest.warnings()[0].contains("barely move"));
    assert!(quantize(&changed(|g| 1000.0 * g)).warnings()[0].contains("normalisation"));

    let mut glitched = real.clone();
    glitched[17][1] = 32767.0;
    let glitched = quantize(&glitched);
    assert!(glitched.warnings()[0].starts_with("input 2 is far from its other values in 1 of 300"));
    let ends = |model: &Model| -> Vec<f32> {
        let report = model.to_string();
        let ranges = report.lines().filter_map(|line| line.strip_prefix("range")?.split_once(": "));
        ranges.flat_map(|(_, range)| range.split(" to ").map(|end| end.parse().unwrap())).collect()
    };
    assert_eq!(ends(&good).len(), 6);
    // The median stands in for the glitch, which may move an end by its last digit.
    compare(&ends(&glitched), &ends(&good), |_| 0.011).unwrap();

    let mut stream = good.stream().unwrap();
    let [x, _, z] = real[0][..] else { panic!() };
    [[x, 99.0, z], [x, -99.0, 99.0]].iter().for_each(|row| stream.step(row).unwrap());
    assert_eq!(stream.clipped(), [0, 2, 1]);
    assert!(stream.warnings()[0].starts_with("input 2 was clipped at 2 step(s)"));
}

#[test]
fn a_layer_that_saturates_on_inputs_within_their_ranges_brings_a_warning() {
    let graph = message().input("x", &[1, 2]).floats("w", &[2, 1], &[1.0, -1.0]);
    let float = graph.op("MatMul", "x w", "y").output("y").import().unwrap();
    let together: Vec<Vec<f32>> =
        (0..40).map(|n| vec![n as f32, n as f32 + (n % 3) as f32]).collect();
    let int8 = float.quantize(&together, None).unwrap();
    let mut stream = int8.stream().unwrap();
    for (row, count) in [([7.0, 8.0], 0), ([30.0, 5.0], 1)] {
        stream.step(&row).unwrap();
        stream.output().unwrap();
        assert_eq!(stream.warnings().len(), count);
    }
    assert!(
        stream.warnings()[0].starts_with("the result of MatMul node `y` was clipped 1 time(s)")
    );
}

#[test]
fn a_sensors_full_scale_stands_in_for_recordings() {
    let float = Model::open(common::WATCH_MODEL).unwrap();
    let with = |ranges: &[[f32; 2]]| {
        let precision =
            ranges.iter().fold(Precision::new(), |all, it| all.input_range(it[0], it[1]));
        float.clone().quantize_with(&[] as &[Vec<Vec<f32>>], &precision)
    };
    let int8 = with(&[[-4.0, 4.0], [-4.0, 4.0], [-2.0, 6.0]]).unwrap();
    let report = int8.to_string();
    for words in ["floats  none", "inputs 1 to 2: -4 to 4", "input 3: -2 to 6", "on noise"] {
        assert!(report.contains(words), "no `{words}` in\n{report}");
    }
    let rows = Csv::new().columns(["ax", "ay", "az"]).open(common::WATCH_DATA, 3).unwrap();
    let rows: Vec<Vec<f32>> = rows.take(50).map(Result::unwrap).collect();
    let [got, want] = [&int8, &float].map(|model| stream(model, &rows).unwrap().concat());
    compare(&got, &want, |_| 0.02).unwrap();

    let refusal = |ranges: &[[f32; 2]]| with(ranges).unwrap_err().to_string();
    assert!(refusal(&[[0.0, 1.0]; 2]).contains("has 3 values, and 2 ranges were given"));
    for bad in [[1.0, 1.0], [2.0, 1.0], [0.0, f32::INFINITY], [f32::NAN, 1.0]] {
        assert!(refusal(&[bad]).contains("is no range"));
    }
}

#[test]
fn a_mean_that_has_no_step_yet_is_zero() {
    // The mean skips two steps, while the other output has a frame at each.
    let graph = message()
        .input("x", &[1, -1, 1])
        .ints("two", &[2])
        .ints("end", &[i64::MAX])
        .ints("time", &[1]);
    let graph = graph
        .op("Slice", "x two end time", "late")
        .node(node("ReduceMean", "late", "y").with_ints("axes", &[1]));
    let float = graph.op("Tanh", "x", "z").output("y").output("z").import().unwrap();
    let rows: Vec<Vec<f32>> = (0..40).map(|n| vec![100.0 + (n % 5) as f32]).collect();
    let int8 = float.clone().quantize_with(&[&rows], &Precision::new().max_error(1.0)).unwrap();
    assert!(int8.to_string().contains("floats  none"), "{int8}");
    let [got, want] = [&int8, &float].map(|model| stream(model, &rows).unwrap().concat());
    assert_eq!(want[0], 0.0);
    compare(&got, &want, |_| 0.02).unwrap();
}
