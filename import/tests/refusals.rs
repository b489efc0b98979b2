//! Each refusal names its cause. `refusals.txt` has a row for each, and describes its notation.

mod common;

mod refusals {
    mod tflite;
}

use std::fs;

use common::notation::Request;
use common::{Faults, require, width};
use elman_import::Error;

/// Takes a row's model as far as its generated code. Gives its report.
fn attempt(row: &str) -> Result<String, Error> {
    let (request, file) = Request::parse(row);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    fs::write(&path, file).unwrap();
    let mut model = request.options.open(&path)?;
    if request.int8 {
        let rows = [0.5, -1.0, 0.25].map(|value| vec![value; width(&model)]);
        model = model.quantize(&rows, None)?;
    }
    if let Some((layers, tape)) = request.trainable {
        model = model.trainable(Some(layers), Some(tape))?;
    }
    model.write(path.with_extension("rs")).map(|()| model.to_string())
}

#[test]
fn each_refusal_names_its_cause() {
    let mut faults = Faults::default();
    for (number, line) in (1..).zip(include_str!("refusals.txt").lines()) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (words, row) = line.split_once(" | ").unwrap();
        let outcome = match std::panic::catch_unwind(|| attempt(row)) {
            Ok(Ok(report)) => match report.split_once("activations are f32, because") {
                Some((_, cause)) => require(cause.contains(words), cause),
                None => Err("it was imported".into()),
            },
            Ok(Err(error)) => require(error.to_string().contains(words), error),
            Err(_) => Err("it panicked".into()),
        };
        faults.check(format!("line {number}, `{words}`"), outcome);
    }
    faults.assert_none();
}
