//! What is particular to `.tflite` and quantised files. `models.rs` holds the samples in
//! `tests/tflite` to LiteRT's numbers.
//!
//! `ELMAN_FUZZ_SECONDS=600 cargo test -p elman-import --test tflite mutants` goes on for that long.

mod common;

use std::time::{Duration, Instant};
use std::{env, fs, panic};

use common::onnx::{Message, import, message, node, tensor};
use common::sample::Sample;
use common::tflite::Field::{Byte, Floats, Int, Longs, Table};
use common::tflite::{File, Graph};
use common::{Faults, compare};
use elman_import::{Model, Options};
use fastrand::Rng;

const FULLY_CONNECTED: i32 = 9;

fn path(name: &str) -> String {
    format!("tests/tflite/{name}/model.tflite")
}

fn step(model: &Model, input: &[f32]) -> Vec<f32> {
    let mut stream = model.stream().unwrap();
    stream.step(input).unwrap();
    stream.output().unwrap()
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let whole = fs::read(path("keras3_gru")).unwrap();
    for len in (8..whole.len() - 8).step_by(97) {
        let error = import(&whole[..len]).unwrap_err().to_string();
        assert!(error.contains("cut short"), "{len}: {error}");
    }
}

#[test]
fn a_range_that_stands_for_a_relu_is_kept() {
    let int8 = |scales: &[f32], zero: i64| {
        let grid = vec![(2, Floats(scales.into())), (3, Longs(vec![zero; scales.len()]))];
        vec![(1, Byte(9)), (4, Table(grid))]
    };
    let graph = Graph::default()
        .tensor(&[1, 1], int8(&[0.1], 0))
        .tensor(&[1, 3], int8(&[6.0 / 255.0], -128))
        .tensor(&[3, 1], [int8(&[0.5, 0.25, 1.0], 0), vec![(2, Int(1))]].concat())
        .op(FULLY_CONNECTED, &[0, 2], &[1], [])
        .ports(&[0], &[1]);
    let model = import(&File::new([graph]).buffer(&[-3i8 as u8, 5, 100]).bytes()).unwrap();
    assert_in_integers(&model, 1.01, [0.0, 1.2625, 6.0]);
}

/// The answer is to be far finer than the file's own 8 bits, whose steps here are 0.02 or more.
fn assert_in_integers(model: &Model, input: f32, want: [f32; 3]) {
    assert!(model.to_string().contains("floats  none"), "{model}");
    compare(&step(model, &[input]), &want, |_| 1e-3).unwrap();
}

#[test]
fn a_fully_quantised_file_runs_in_integers_on_its_own_weights() {
    for sample in Sample::all_in("tests/tflite") {
        let report = sample.open().unwrap().to_string();
        let is_quantised = sample.name.ends_with("int8") || sample.name.ends_with("16x8");
        assert_eq!(report.contains("floats  none"), is_quantised, "{}\n{report}", sample.name);
        // A cell's rows are rounded again, to the library's own scales.
        let is_product = |line: &&str| line.starts_with("dense") || line.starts_with("conv");
        for row in report.lines().filter(is_product).filter(|row| row.contains("integers")) {
            let error: f32 = row.split_whitespace().last().unwrap().parse().unwrap();
            assert!(error < 1e-6, "{}: {row}", sample.name);
        }
    }
}

#[test]
fn a_streaming_model_is_told_from_one_over_a_window() {
    let streaming = Model::open(path("assembled_steps")).unwrap();
    assert!(streaming.window().is_none() && streaming.states().is_empty());
    assert_eq!(Model::open(path("assembled_lstm_clipped")).unwrap().window(), Some(20));
    let error = Options::new().time_axis(Some(1)).open(path("assembled_steps")).unwrap_err();
    assert!(error.to_string().contains("keeps its own state"), "{error}");
}

#[test]
fn cells_in_any_form_become_the_librarys() {
    for (name, cell) in [
        ("keras2_lstm_flatten", "Lstm "),
        ("keras2_conv_lstm_int8", "Lstm "),
        ("keras3_conv_lstm_dynamic", "Lstm "),
        ("keras3_lstm_unrolled_f16", "Lstm "),
        ("keras3_lstm_unrolled_int8", "Lstm "),
        ("assembled_lstm_both_ways_long", "Lstm "),
        ("keras3_gru", "Gru "),
        ("keras3_gru_unrolled_int8", "Gru "),
        ("assembled_steps", "Lstm "),
        ("assembled_rnn_sequence", "Rnn "),
    ] {
        let report = Model::open(path(name)).unwrap().to_string();
        assert!(report.contains(cell), "{report}");
    }
}

/// `x` times quantised weights, through a pair whose range is 0 to 5.1.
fn quantised_onnx(weights: Message) -> Message {
    weights
        .input("x", &[1, 1])
        .floats("scale", &[], &[0.02])
        .floats("scales", &[3], &[0.5, 0.25, 1.0])
        .tensor(tensor("zero", 3, &[]).bytes(9, [0x80]))
        .node(node("DequantizeLinear", "q scales zeros", "w").with_int("axis", 1))
        .floats("coarse", &[], &[0.1])
        .tensor(tensor("middle", 3, &[]).bytes(9, [0]))
        .op("QuantizeLinear", "x coarse middle", "given")
        .op("DequantizeLinear", "given coarse middle", "real")
        .op("MatMul", "real w", "product")
        .op("QuantizeLinear", "product scale zero", "bytes")
}

#[test]
fn quantised_onnx_files_keep_their_weights_and_ranges() {
    let zeros = || message().tensor(tensor("zeros", 3, &[3]).bytes(9, [0, 1, 0]));
    let stored = || zeros().tensor(tensor("q", 3, &[1, 3]).bytes(9, [-3i8 as u8, 6, 100]));
    // Training for quantisation leaves float weights, which the file rounds.
    let rounded = zeros().floats("floats", &[1, 3], &[-1.4, 1.3, 500.0]).op(
        "QuantizeLinear",
        "floats scales zeros",
        "q",
    );
    for weights in [stored(), rounded] {
        let graph = quantised_onnx(weights).op("DequantizeLinear", "bytes scale zero", "y");
        let model = graph.output("y").import().unwrap();
        assert_in_integers(&model, 1.01, [0.0, 1.2625, 5.1]);
    }
    let cast = quantised_onnx(stored()).node(node("Cast", "bytes", "same").with_int("to", 3));
    let model = cast.op("DequantizeLinear", "same scale zero", "y").output("y").import().unwrap();
    assert_in_integers(&model, -1.0, [1.5, 0.0, 0.0]);
    for (op, inputs, cause) in [
        ("Relu", "bytes", "works on quantised integers"),
        ("DequantizeLinear", "bytes scale", "changes its input's scale"),
        ("DequantizeLinear", "x scale", "does not come from QuantizeLinear"),
    ] {
        let error = quantised_onnx(stored()).op(op, inputs, "y").output("y").import().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

/// Changes a few small numbers: in a flatbuffer, those are the indices, shapes, options and offsets.
fn mutate(bytes: &mut [u8], random: &mut Rng) {
    let words = bytes.as_chunks_mut::<4>().0;
    for _ in 0..random.usize(1..4) {
        let is_small = |&at: &usize| i32::from_le_bytes(words[at]).unsigned_abs() < 64;
        let tries = if random.bool() { 20 } else { 0 };
        let small = (0..tries).map(|_| random.usize(2..words.len())).find(is_small);
        let at = small.unwrap_or_else(|| random.usize(2..words.len()));
        let old = i32::from_le_bytes(words[at]);
        let new = match random.u8(..5) {
            0 => old.wrapping_add(random.i32(-4..=4)),
            1 => old ^ 1 << random.u32(..32),
            2 => [i32::MIN, i32::MAX, 1 << 16, 1 << 24][random.usize(..4)],
            _ => random.i32(-2..12),
        };
        words[at] = new.to_le_bytes();
    }
}

#[test]
fn mutants_are_imported_or_refused_without_a_panic() {
    let folders = common::model_folders("tests/tflite");
    let files: Vec<_> = folders.iter().map(|f| fs::read(f.join("model.tflite")).unwrap()).collect();
    let seconds = env::var("ELMAN_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let (mut counts, mut faults) = ([0, 0], Faults::default());
    for seed in (0..).take_while(|&seed| seed < 12 * files.len() || Instant::now() < end) {
        let mut bytes = files[seed % files.len()].clone();
        mutate(&mut bytes, &mut Rng::with_seed(seed as u64));
        let outcome = panic::catch_unwind(|| {
            let model = import(&bytes).ok()?;
            let _ = model.stream().map(|mut run| run.step(&vec![0.5; common::width(&model)]));
            model.write(tempfile::tempdir().unwrap().path().join("model.rs")).ok()
        });
        let outcome = faults.check(format!("seed {seed}"), outcome.map_err(|_| "it panicked"));
        counts[usize::from(outcome.flatten().is_some())] += 1;
    }
    faults.assert_none();
    println!("{} refused, {} imported", counts[0], counts[1]);
    assert!(counts.iter().all(|&count| count > files.len()));
}
