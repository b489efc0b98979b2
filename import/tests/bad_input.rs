//! Files that are damaged, unsupported or absurd get a message that names the cause.

mod common;

use std::fs;

use common::onnx::{Message, import, message, node, tensor};
use elman_import::{Error, Model};

#[track_caller]
fn refused(result: Result<Model, Error>, words: &str) {
    let message = result.expect_err(words).to_string();
    assert!(message.contains(words), "{message}");
}

/// A graph with `x` as a sequence of 3 features, and the output `y`.
fn sequence() -> Message {
    message().input("x", &[-1, 1, 3]).output("y")
}

#[test]
fn files_that_are_not_onnx() {
    for bytes in
        [&b""[..], b"ax,ay\n1,2\n", b"PK\x03\x04 a PyTorch checkpoint", b"\x89HDF\r\n\x1a\n"]
    {
        refused(import(bytes), "not an ONNX file");
    }
    let whole = fs::read(common::WATCH_MODEL).unwrap();
    for len in (1..whole.len()).step_by(97).chain([whole.len() - 1]) {
        refused(import(&whole[..len]), "cut short");
    }
    refused(Model::open("tests"), "not a file");
    refused(Model::open("lost.onnx"), "cannot read lost.onnx");
}

#[test]
fn other_domains_and_element_types() {
    let foreign = node("Gelu", "x", "y").bytes(3, "fused").bytes(7, "com.microsoft");
    refused(sequence().node(foreign).import(), "com.microsoft.Gelu node `fused`");
    refused(sequence().tensor(tensor("k", 10, &[1])).op("Mul", "x k", "y").import(), "float32");
    let doubles = message().typed_input("x", 11, Some(&[1, 3])).output("y");
    refused(doubles.op("Relu", "x", "y").import(), "input `x`: it is not a float32 tensor");
    let twice = sequence().weights("k", &[3]).weights("k", &[3]);
    refused(twice.op("Mul", "x k", "y").import(), "two tensors are named `k`");
    refused(sequence().bytes(15, message()).op("Relu", "x", "y").import(), "sparse weights");
    let listed = node("Elu", "x", "y").with("alpha", 9, message());
    refused(sequence().node(listed).import(), "its type (9) is not supported");
}

#[test]
fn cycles_and_deep_nesting() {
    refused(sequence().op("Add", "x b", "y").op("Relu", "y", "b").import(), "cycle");
    refused(sequence().op("Relu", "y", "y").import(), "cycle");
    refused(
        sequence().op("Relu", "x", "y").op("Tanh", "x", "y").import(),
        "two values are named `y`",
    );
    let nest = |body: Message, _| {
        message().node(node("Loop", "", "y").with("body", 5, message().bytes(6, body)))
    };
    for (depth, words) in [(2, "does not match its inputs"), (2000, "recursion limit")] {
        refused(
            Message([sequence().0, (0..depth).fold(message(), nest).0].concat()).import(),
            words,
        );
    }
    let chain =
        |graph: Message, i: usize| graph.op("Tanh", &format!("v{i}"), &format!("v{}", i + 1));
    let graph = (0..5000).fold(sequence().op("Relu", "x", "v0"), chain);
    refused(graph.op("Relu", "v5000", "y").import(), "operations, more than the limit");
}

#[test]
fn absurd_sizes() {
    let input =
        |shape: &[i64]| message().input("x", shape).output("y").op("Relu", "x", "y").import();
    refused(input(&[1, 1 << 40]), "an axis has length");
    refused(input(&[1, -7]), "an axis has length");
    refused(input(&[1 << 20, 1 << 20, 1 << 20]), "limit");
    refused(input(&[1; 9]), "more than 8 axes");
    let weights =
        |shape: &[i64]| sequence().tensor(tensor("k", 1, shape)).op("Mul", "x k", "y").import();
    refused(weights(&[1 << 32, 1 << 32]), "limit");
    refused(weights(&[0, 1 << 62]), "limit");
    refused(weights(&[5000, 5000]), "does not fit its shape");
    let beside = sequence().weights("first", &[3]).tensor(tensor("k", 1, &[32_000_000]));
    refused(beside.op("Mul", "x k", "y").import(), "limit of 32000000 weights");
    let filled = |shape: &[i64]| {
        sequence().ints("s", shape).op("ConstantOfShape", "s", "k").op("Mul", "x k", "y").import()
    };
    refused(filled(&[1 << 30, 1 << 30]), "limit");
    refused(filled(&[5000, 5000]), "far more than a model of its size needs");
    // Two bytes for each node.
    refused(
        Message([sequence().0, [10, 0].repeat(800_000)].concat()).import(),
        "the graph is too large",
    );
}

#[test]
fn the_stated_limits() {
    let outputs = |count| {
        let relu = |graph: Message, name: String| graph.op("Relu", "x", &name).output(&name);
        (0..count).map(|n| format!("y{n}")).fold(message().input("x", &[1, 3]), relu).import()
    };
    assert!(outputs(64).is_ok());
    refused(outputs(65), "65 outputs");
    let width = |n| message().input("x", &[1, n]).output("y").op("Relu", "x", "y").import();
    assert!(width(65_536).is_ok());
    refused(width(65_537), "limit of 65536");
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(160_000_001).unwrap();
    refused(Model::open(&file), "limit of 160 MB");
}

#[test]
fn external_data() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("export");
    fs::create_dir_all(folder.join("sub")).unwrap();
    let values: Vec<u8> =
        [9.0f32, 1.0, 2.0, 3.0].iter().flat_map(|value| value.to_le_bytes()).collect();
    for file in [folder.join("sub/data"), root.path().join("other")] {
        fs::write(file, &values).unwrap();
    }
    let open = |location: &str, offset: &str| {
        let entry = |key, value| message().bytes(1, key).bytes(2, value);
        let stored = tensor("k", 1, &[3])
            .int(14, 1)
            .bytes(13, entry("location", location))
            .bytes(13, entry("offset", offset));
        fs::write(folder.join("m.onnx"), sequence().tensor(stored).op("Mul", "x k", "y").file(17))
            .unwrap();
        Model::open(folder.join("m.onnx"))
    };
    let model = open("sub/data", "4").unwrap();
    let mut stream = model.stream().unwrap();
    stream.step(&[2.0; 3]).unwrap();
    assert_eq!(stream.output().unwrap(), [2.0, 4.0, 6.0]);

    let elsewhere = |element| tensor("k", element, &[3]).int(14, 1);
    let entry = |key, value| message().bytes(1, key).bytes(2, value);
    let scaled = |k| sequence().tensor(k).op("Mul", "x k", "y").import();
    refused(scaled(elsewhere(1)), "its external data names no file");
    let itself = elsewhere(1).bytes(13, entry("location", "model.onnx"));
    refused(scaled(itself.bytes(13, entry("length", "8"))), "length of its external data");
    let quantised = sequence().tensor(elsewhere(3)).op("DequantizeLinear", "k x", "y");
    refused(quantised.import(), "quantised weights are in another file");

    refused(open("lost", "0"), "cannot read its external data `lost`");
    refused(open("sub/data", "8"), "too short");
    refused(open("sub/data", "18446744073709551615"), "too short");
    refused(open("sub/data", "-4"), "not a number");
    refused(open("", "0"), "external data");
    refused(open("sub", "0"), "not a file");
    refused(open("../other", "0"), "outside the model's folder");
    refused(open(root.path().join("other").to_str().unwrap(), "0"), "outside the model's folder");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../other", folder.join("link")).unwrap();
        refused(open("link", "0"), "outside the model's folder");
    }
}

#[test]
fn a_million_weights_bring_a_warning() {
    let dense = |outputs: i64| {
        message()
            .input("x", &[1, 1000])
            .output("y")
            .weights("w", &[1000, outputs])
            .op("MatMul", "x w", "y")
            .import()
            .unwrap()
    };
    assert!(dense(10).warnings().is_empty());
    assert!(dense(1001).warnings()[0].contains("1001000 weights"));
}
