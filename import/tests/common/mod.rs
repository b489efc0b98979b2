//! What the tests share. Each uses a part.
#![allow(dead_code)]

pub mod c;
pub mod firmware;
pub mod notation;
pub mod onnx;
pub mod protobuf;
pub mod sample;
pub mod tflite;

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use elman_import::{Model, Port};

pub const WATCH_MODEL: &str = "../data/watch/model.onnx";
pub const WATCH_DATA: &str = "../data/watch/recordings.csv";

/// `model.tflite` if `folder` has one, and otherwise `model.onnx`.
pub fn model_file(folder: &Path) -> PathBuf {
    let tflite = folder.join("model.tflite");
    if tflite.exists() { tflite } else { folder.join("model.onnx") }
}

/// The folders in `parent` that hold a model, in order.
pub fn model_folders(parent: impl AsRef<Path>) -> Vec<PathBuf> {
    let parent = parent.as_ref();
    let entries = fs::read_dir(parent).unwrap_or_else(|e| panic!("{}: {e}", parent.display()));
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    folders.push(parent.into());
    folders.retain(|folder| model_file(folder).exists());
    folders.sort();
    folders
}

pub fn json(path: impl AsRef<Path>) -> serde_json::Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn floats(list: &serde_json::Value) -> Vec<f32> {
    list.as_array().unwrap().iter().map(|value| value.as_f64().unwrap() as f32).collect()
}

/// Whether each value is within `allowed(want)` of the one that is wanted.
pub fn compare(got: &[f32], want: &[f32], allowed: impl Fn(f32) -> f32) -> Result<(), String> {
    if got.len() != want.len() {
        return Err(format!("got {} values, want {}", got.len(), want.len()));
    }
    let close = |at: &usize| (got[*at] - want[*at]).abs() <= allowed(want[*at]);
    match (0..want.len()).find(|at| !close(at)) {
        Some(at) => Err(format!("value {at}: got {}, want {}", got[at], want[at])),
        None => Ok(()),
    }
}

/// The error that the pass rule of `tests/models/README.md` allows.
pub fn pass_rule(want: f32) -> f32 {
    1e-4 + 1e-4 * want.abs()
}

#[track_caller]
pub fn assert_close(got: &[f32], want: &[f32], what: &str) {
    if let Err(fault) = compare(got, want, pass_rule) {
        panic!("{what}, {fault}");
    }
}

/// What went wrong in a test of many cases, so that one run shows all of it.
#[derive(Default)]
pub struct Faults(Vec<String>);

impl Faults {
    /// Keeps the error, if there is one, and otherwise gives the value.
    pub fn check<T>(&mut self, case: impl Display, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|fault| self.0.push(format!("{case}: {fault}"))).ok()
    }

    #[track_caller]
    pub fn assert_none(self) {
        assert!(self.0.is_empty(), "{} faults:\n{}", self.0.len(), self.0.join("\n"));
    }
}

/// An `Err` with that message, unless `holds`.
pub fn require(holds: bool, message: impl Display) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message.to_string()) }
}

/// The values that one step of `model` takes.
pub fn width(model: &Model) -> usize {
    model.inputs().iter().map(Port::size).sum()
}

/// Whether `model` has a stride or a delay, and so says when an output is ready.
pub fn is_paced(model: &Model) -> bool {
    model.to_string().lines().any(|line| line.starts_with("stride "))
}

/// Runs the command in `folder`. Gives what it prints, or else its complaint.
#[cfg(feature = "cli")]
pub fn elman_in<'a>(
    folder: impl AsRef<Path>,
    arguments: impl IntoIterator<Item = &'a str>,
) -> Result<String, String> {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_elman"));
    let output = command.args(arguments).current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    assert!(matches!(output.status.code(), Some(0..=2)), "it crashed: {}", text(output.stderr));
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// The `Parameters::ID` of a model whose last layer learns.
pub fn checkpoint_id(model: Model) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.rs");
    model.trainable(Some(1), None).unwrap().write(&path).unwrap();
    let code = fs::read_to_string(path).unwrap();
    code.lines().find(|line| line.contains("const ID: u32")).unwrap().into()
}
