//! `--audio`: the settings file, the generated code, and published models on real speech.
#![cfg(feature = "cli")]

mod common;

mod audio {
    mod generated;
    mod published;
    mod settings;
}

use common::onnx::{Message, message};
use elman_import::{Audio, Error, Model};

/// Settings whose lines are separated by `; `.
fn audio(settings: &str) -> Result<Audio, Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.toml"), settings.replace("; ", "\n")).unwrap();
    Audio::open(folder.path().join("a.toml"))
}

/// A graph that takes `x`, of this shape, and gives `y`. Unless an axis is open, it has a state,
/// so that none is taken for time.
fn graph(shape: &[i64], nodes: impl FnOnce(Message) -> Message) -> Model {
    let mut graph = nodes(message().input("x", shape)).output("y");
    if !shape.contains(&-1) {
        graph = graph.input("m", &[1, 1]).op("Sigmoid", "m", "m_next").output("m_next");
    }
    graph.import().unwrap()
}

/// All the results of a recording that arrives in chunks.
fn results(model: &Model, samples: &[f32]) -> Vec<Vec<f32>> {
    let mut stream = model.audio_stream().unwrap();
    let mut results: Vec<_> = samples.chunks(99).flat_map(|it| stream.push(it).unwrap()).collect();
    results.extend(stream.finish().unwrap());
    results
}

/// The signal "swell" of the library's vectors: noise that grows to full scale.
fn swell(len: usize) -> Vec<f32> {
    let mut bits = 1_u32;
    let sample = |i| {
        bits = bits.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        f32::from((bits >> 16) as i16 >> (14 - i * 15 / len)) / 32768.0
    };
    (0..len).map(sample).collect()
}
