//! The `elman` command, as a user runs it.
#![cfg(feature = "cli")]

mod common;

mod command {
    mod arrays;
    mod csv;
    mod export;
    mod files;
    mod options;
    mod pack;
    mod rows;
    mod sound;
}

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use common::onnx::{Message, message};
use common::{WATCH_DATA, WATCH_MODEL};

/// A scratch folder, in which the command runs. It starts with `watch.onnx`.
struct Folder(tempfile::TempDir);

/// What a command that succeeded has printed.
#[derive(Debug)]
struct Printed {
    output: String,
    notes: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap()).with("watch.onnx", fs::read(WATCH_MODEL).unwrap())
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Adds `model.onnx`.
    fn with_model(self, graph: Message) -> Self {
        self.with("model.onnx", graph.file(17))
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// What it prints, or else its complaint. `<FILE` at the end is its standard input.
    fn elman(&self, line: &str) -> Result<Printed, String> {
        let (arguments, input) = match line.split_once('<') {
            Some((arguments, name)) => (arguments, fs::File::open(self.path(name)).unwrap().into()),
            None => (line, Stdio::null()),
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_elman"));
        let command = command.args(arguments.split_whitespace()).current_dir(&self.0).stdin(input);
        let result = command.output().unwrap();
        let [output, notes] = [result.stdout, result.stderr].map(|b| String::from_utf8(b).unwrap());
        assert!(matches!(result.status.code(), Some(0..=2)), "`{line}` crashed: {notes}");
        if result.status.success() { Ok(Printed { output, notes }) } else { Err(output + &notes) }
    }

    #[track_caller]
    fn refuses(&self, line: &str, words: &str) {
        let complaint = self.elman(line).unwrap_err();
        assert!(complaint.contains(words), "`{line}`: {complaint}");
    }
}

impl Printed {
    /// The numbers below the header.
    fn rows(&self) -> Vec<Vec<f32>> {
        let row = |line: &str| line.split(',').map(|cell| cell.parse().unwrap()).collect();
        self.output.lines().skip(1).map(row).collect()
    }

    #[track_caller]
    fn noting(self, words: &str) -> Self {
        assert!(self.notes.contains(words), "{}", self.notes);
        self
    }
}

/// A model whose output is its input.
fn echo(shape: &[i64]) -> Message {
    message().input("x", shape).op("Identity", "x", "y").output("y")
}

#[test]
fn run_gives_onnx_runtimes_numbers_window_by_window() {
    let recordings = fs::read_to_string(WATCH_DATA).unwrap();
    let lines: Vec<&str> = recordings.lines().collect();
    let window =
        |number| &lines[lines.iter().position(|line| line.ends_with(number)).unwrap()..][..50];
    let csv = [&lines[..1], window(",,0"), window(",,1")].concat().join("\n");
    let folder = Folder::new().with("data.csv", csv);
    let expected = common::json("../data/watch/expected.json");

    let run = |options| folder.elman(&format!("run watch.onnx data.csv {options}")).unwrap();
    let last = run("--columns ax,ay,az --reset-every 50 --last");
    assert_eq!((last.rows().len(), &last.output[..16]), (2, "probs_0,probs_1,"));
    for (got, want) in last.rows().iter().zip(expected["before"]["probs"].as_array().unwrap()) {
        common::assert_close(got, &common::floats(want), "a window");
    }
    let every = run("--columns 4-6 --reset-every 50");
    assert!(every.output.lines().step_by(50).eq(last.output.lines()));
}

#[test]
fn import_reports_the_layers_and_their_cost() {
    let folder = Folder::new();
    let report = folder.elman("import watch.onnx -o src/model.rs").unwrap().output;
    for words in
        ["Gru 3 -> 32", "Dense 32 -> 7", "15156 bytes", "128 bytes", "3360 multiply-adds a step"]
    {
        assert!(report.contains(words), "{report}");
    }
    assert_eq!(folder.read("src/model.weights").len(), 4 * 3783);
}
