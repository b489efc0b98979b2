//! Graphs that put a layer that learns before each operator that no sample has behind one.

use elman_import::Model;

use crate::common::onnx::{Message, message, node};

pub const STEPS: usize = 3;
pub const INPUTS: usize = 4;

/// Adds `nodes`, each written as `Op inputs > output`, with `;` between them.
fn with_nodes(graph: Message, nodes: &str) -> Message {
    nodes.split("; ").fold(graph, |graph, text| {
        let (op, rest) = text.split_once(' ').unwrap();
        let (inputs, output) = rest.split_once(" > ").unwrap();
        let plain = node(op.trim_start_matches("Inverse"), inputs, output);
        graph.node(match op {
            "Mod" => plain.with_int("fmod", 1),
            "Transpose" => plain.with_ints("perm", &[0, 1, 3, 2]),
            "Gather" => plain.with_int("axis", 2),
            "DFT" => plain.with_int("onesided", 1),
            "InverseDFT" => plain.with_int("inverse", 1),
            _ => plain,
        })
    })
}

/// Each reads `@a`, and perhaps `@b`, of 32 values from layers of its own, and writes `@y`.
const BRANCHES: &str = "Abs @a > @y|Atan @a > @y|Cos @a > @y|Erf @a > @y|Exp @a > @y|Sin @a > @y|\
    Add @a three > @p; Log @p > @y|Add @a three > @p; Sqrt @p > @y|Pow @a three > @y|\
    Add @b three > @p; Div @a @p > @y|Add @b three > @p; Mul @a seven > @q; Mod @q @p > @y|\
    Min @a @b > @y|Max @a @b > @y|PRelu @a @b > @y|Sub @a @b > @p; Mul @p @p > @y|\
    Greater @a @b > @p; Where @p @a @b > @y|LogSoftmax @a > @p; Tanh @p > @y|\
    Reshape @a rows > @p; ReduceMax @p last > @y|Reshape @a rows > @p; ReduceMin @p last > @y|\
    Add @a one > @q; Reshape @q rows > @p; ReduceProd @p last > @y|\
    Reshape @a rows > @p; Reshape @b rows > @q; Transpose @q > @r; MatMul @r @p > @y|\
    Gather @a shuffle > @p; Mul @p @b > @y|MatMul @a bands > @y|\
    Reshape @a real > @p; DFT @p > @y|\
    Reshape @a real > @p; Reshape @b real > @q; Sub @p @q > @r; InverseDFT @r > @y";

/// The branches are in the read-out, or else in the step with a sum over time behind them.
pub fn model(is_in_step: bool) -> Model {
    let steps = STEPS as i64;
    let band = |at: usize| if at / 32 == at % 32 { 0.5 + at as f32 / 1024.0 } else { 0.0 };
    let mut shuffle: Vec<i64> = (0..32).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut shuffle);
    let mut graph = message().input("x", &[1, steps, INPUTS as i64]).ints("shuffle", &shuffle);
    graph = graph.floats("bands", &[32, 32], &(0..1024).map(band).collect::<Vec<_>>());
    for (name, value) in [("one", 1.0), ("three", 3.0), ("seven", 7.0)] {
        graph = graph.floats(name, &[], &[value]);
    }
    graph = graph.ints("rows", &[1, steps, 8, 4]).ints("real", &[1, steps, 32, 1]);
    graph = graph.ints("flat", &[1, steps, -1]).ints("last", &[-1]).ints("time", &[1]);

    let mut layers = Vec::new();
    for (number, nodes) in BRANCHES.split('|').enumerate() {
        let own = |names: &str| names.replace('@', &format!("b{number}_"));
        for operand in ["@a", "@b"].into_iter().filter(|&it| nodes.contains(it)).map(own) {
            let weights = format!("{operand}_weights");
            let layer = node("MatMul", &format!("x {weights}"), &operand).bytes(3, &operand);
            graph = graph.weights(&weights, &[INPUTS as i64, 32]).node(layer);
            layers.push(operand);
        }
        graph = with_nodes(graph, &own(nodes)).op("Reshape", &own("@y flat"), &own("@z"));
    }
    let all: Vec<String> = (0..BRANCHES.split('|').count()).map(|it| format!("b{it}_z")).collect();
    graph = graph.node(node("Concat", &all.join(" "), "all").with_int("axis", 2));
    graph = match is_in_step {
        true => graph.op("ReduceSum", "all time", "y").output("y"),
        false => graph.output("all"),
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    std::fs::write(&path, graph.file(20)).unwrap();
    let model = elman_import::Options::new().time_axis(Some(1)).open(path).unwrap();
    model.trainable_layers(&layers, None).unwrap()
}
