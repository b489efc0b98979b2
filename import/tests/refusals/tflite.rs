//! The refusals of `.tflite` files. Options have their numbers in the schema.

use crate::common::onnx::import;
use crate::common::sample::stream;
use crate::common::tflite::Field::{
    self, Byte, Bytes, Float, Floats, Int, Ints, Longs, Table, Tables, Text,
};
use crate::common::tflite::{File, Graph};
use crate::common::{Faults, assert_close, require};

const ADD: i32 = 0;
const CONV_2D: i32 = 3;
const FULLY_CONNECTED: i32 = 9;
const LSTM: i32 = 16;
const MAX_POOL_2D: i32 = 17;
const RELU: i32 = 19;
const RESIZE_BILINEAR: i32 = 23;
const RNN: i32 = 24;
const SOFTMAX: i32 = 25;
const TANH: i32 = 28;
const PAD: i32 = 34;
const GATHER: i32 = 36;
const BATCH_TO_SPACE_ND: i32 = 37;
const TRANSPOSE: i32 = 39;
const SPLIT: i32 = 49;
const CAST: i32 = 53;
const ARG_MAX: i32 = 56;
const TRANSPOSE_CONV: i32 = 67;
const MIRROR_PAD: i32 = 100;
const SPLIT_V: i32 = 102;
const IF: i32 = 118;
const WHILE: i32 = 119;
const CALL_ONCE: i32 = 129;
const VAR_HANDLE: i32 = 142;
const READ_VARIABLE: i32 = 143;
const ASSIGN_VARIABLE: i32 = 144;

/// The fields of a tensor: that it holds 32-bit integers, is the first buffer, or is a variable.
const INTEGERS: (u16, Field) = (1, Byte(2));
const STORED: (u16, Field) = (2, Int(1));
const VARIABLE: (u16, Field) = (5, Byte(1));

fn check<const N: usize>(cases: [(File, &str); N]) {
    let mut faults = Faults::default();
    for (file, cause) in cases {
        // The name of the file says ONNX.
        let error = import(&file.bytes()).err().map(|error| error.to_string()).unwrap_or_default();
        faults.check(cause, require(error.contains(cause), error));
    }
    faults.assert_none();
}

fn file(graph: Graph) -> File {
    File::new([graph])
}

fn tanh() -> Graph {
    graph().op(TANH, &[0], &[1], [])
}

fn int8(scale: f32) -> Vec<(u16, Field)> {
    vec![(1, Byte(9)), (4, Table(vec![(2, Floats(vec![scale])), (3, Longs(vec![0]))]))]
}

/// A graph from tensor 0 to tensor 1, both of two values.
fn graph() -> Graph {
    Graph::default().tensor(&[1, 2], []).tensor(&[1, 2], []).ports(&[0], &[1])
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    let weighted = |fields: Vec<_>, data: &[u8]| {
        let graph = graph().tensor(&[1, 2], fields).op(ADD, &[0, 2], &[1], []);
        file(graph).buffer(data)
    };
    let repeats = |body| graph().op(WHILE, &[0], &[1], [(0, Int(body)), (1, Int(body))]);
    let calls = |next| Graph::default().op(CALL_ONCE, &[], &[], [(0, Int(next))]);
    // Each subgraph calls the next one many times.
    let wide = |next| (0..30).fold(calls(next), |g, _| g.op(CALL_ONCE, &[], &[], [(0, Int(next))]));
    let first = || tanh().op(CALL_ONCE, &[], &[], [(0, Int(1))]);
    let unread = graph().tensor(&[], []).op(VAR_HANDLE, &[], &[2], []);
    let scales = |scales: &[f32]| {
        let grid = vec![(2, Floats(scales.into())), (3, Longs(vec![0])), (6, Int(1))];
        weighted(vec![(1, Byte(9)), (2, Int(1)), (4, Table(grid))], &[1, 2])
    };
    let huge = graph().tensor(&[1], [(2, Int(1))]).tensor(&[32_000_000], [(2, Int(1))]);
    check([
        (file(graph().custom("FlexErf")), "`FlexErf` is a Flex operator"),
        (file(graph().custom("FlexErf")), "OpsSet.TFLITE_BUILTINS"),
        (file(graph().custom("FlexTensorListReserve")), "`batch_size` of 1"),
        (file(graph().custom("SignalRfft")), "`SignalRfft` is a custom operator"),
        (file(graph().op(ARG_MAX, &[0], &[1], [])), "ARG_MAX operator"),
        (file(graph().op(TANH, &[7], &[1], [])), "tensor 7 of 2"),
        (file(graph().op(TANH, &[1], &[1], [])), "has a cycle"),
        (file(graph().op(TANH, &[0], &[1, 1], [])), "wrong number of outputs"),
        (file(graph().op(FULLY_CONNECTED, &[0], &[1], [])), "input 1 is missing"),
        (file(graph().op(ADD, &[0, 0], &[1], [(0, Byte(5))])), "fused activation (5)"),
        (file(tanh().ports(&[], &[1])), "it has 0 inputs"),
        (file(tanh().tensor(&[1 << 30, 1 << 30], [])), "more than the limit"),
        (file(tanh().tensor(&[1; 9], [])), "more than 8 axes"),
        (file(tanh().tensor(&[2], [(6, Table(vec![]))])), "sparse"),
        (weighted(vec![(2, Int(5))], &[]), "buffer 5 of 2"),
        (weighted(vec![(2, Int(1))], &[0; 7]), "does not fit its shape"),
        (weighted(vec![(2, Int(1))], &[0xff; 8]), "NaN"),
        (weighted(vec![(1, Byte(5)), (2, Int(1))], &[0; 8]), "element type (5)"),
        (scales(&[f32::NAN]), "scales or zero points are not valid"),
        (scales(&[1.0; 3]), "a scale for each channel"),
        (file(repeats(0)), "calls itself"),
        (file(repeats(3)), "subgraph 3 of 1"),
        (File::new([first(), calls(2), calls(1)]), "calls itself"),
        (File::new([first()].into_iter().chain((2..40).map(calls))), "nested over"),
        (
            File::new([first()].into_iter().chain((2..12).map(wide)).chain([Graph::default()])),
            "too large",
        ),
        (file(unread.op(READ_VARIABLE, &[2], &[1], [])), "nothing has initialised"),
        (File::new([]), "no graph"),
        (file(tanh()).with(0, Int(2)), "schema has version 2"),
        (file(tanh()).with(7, Tables(vec![vec![(4, Int(1))]])), "several signatures"),
        (file(tanh()).buffer_at(1 << 20, 8), "its weights are missing"),
        (file(tanh().tensor(&[2], [(3, Bytes(vec![0xff]))])), "a name is not text"),
        (file(tanh().tensor(&[2], [(4, Table(vec![(5, Table(vec![]))]))])), "quantised in blocks"),
        (file(tanh().tensor(&[2], [(1, Byte(5))]).ports(&[2], &[1])), "neither a float tensor"),
        (file(graph().op(TANH, &[0], &[], [])), "it has no output"),
        (file(graph().op(RELU, &[-1], &[1], [])), "input 0 is missing"),
        (file(graph().op(PAD, &[0, -1], &[1], [])), "input 1 is missing"),
        (file(graph().op(CONV_2D, &[0], &[1], [])), "does not have 4 axes"),
        (file(graph().op(CONV_2D, &[], &[1], [])), "input 0 is missing"),
        (weighted(vec![(1, Byte(3)), (2, Int(1))], &[1, 2]), "uint8 weights for float inputs"),
        (file(huge.op(ADD, &[2, 3], &[1], [])).buffer(&[0; 4]), "limit of 32000000 weights"),
    ]);
    let model = import(&file(tanh()).bytes()).unwrap();
    assert_close(&stream(&model, &[vec![0.0, 20.0]]).unwrap()[0], &[0.0, 1.0], "tanh");
}

#[test]
fn options_that_are_not_supported_are_named() {
    let one = |code, options: Vec<_>| file(graph().op(code, &[0, 0], &[1], options));
    // Tensor 2 is this many integers.
    let listed = |len: i32, code, inputs: &[i32]| {
        let graph = graph().tensor(&[len], [INTEGERS, STORED]).op(code, inputs, &[1], []);
        file(graph).buffer(&vec![0; 4 * len as usize])
    };
    let cast = |from: Vec<_>, to: Vec<_>| {
        let graph = Graph::default().tensor(&[2], from).tensor(&[2], to).ports(&[0], &[1]);
        file(graph.op(CAST, &[0], &[1], []))
    };
    let transposed = |signature: [i32; 4]| {
        let graph = graph().tensor(&[1, 1, 2, 1], [(7, Ints(signature.into()))]).ports(&[2], &[1]);
        file(graph.op(TRANSPOSE_CONV, &[2, 2, 2], &[1], []))
    };
    check([
        (one(FULLY_CONNECTED, vec![(1, Byte(1))]), "weights are shuffled"),
        (one(MAX_POOL_2D, vec![(0, Byte(2))]), "padding (2) is not known"),
        (one(RESIZE_BILINEAR, vec![(2, Byte(1)), (3, Byte(1))]), "both `align_corners` and"),
        (one(GATHER, vec![(1, Int(1))]), "`batch_dims`"),
        (one(MIRROR_PAD, vec![(0, Byte(1))]), "SYMMETRIC"),
        (one(SOFTMAX, vec![(0, Float(f32::INFINITY))]), "not a finite number"),
        (one(TRANSPOSE, vec![]), "input 1 must be a constant"),
        (one(BATCH_TO_SPACE_ND, vec![]), "only as part of a dilated convolution"),
        (listed(17, TRANSPOSE, &[0, 2]), "lists too many axes"),
        (listed(2, SPLIT, &[2, 0]), "input 0 must be one integer"),
        (listed(1, SPLIT_V, &[0, 0, 2]), "a size for each output"),
        (cast(vec![], vec![(1, Byte(9))]), "casts to element type 9"),
        (cast(int8(0.5), vec![]), "casts a quantised tensor's integers"),
        (transposed([1, 1, -1, 1]), "its input has an open length"),
        (transposed([1, 1, 2, 1]), "strides are not positive"),
    ]);
}

#[test]
fn state_that_cannot_be_carried_is_refused() {
    // Tensor 2 is a matrix, tensor 3 a variable, and tensor 4 a vector.
    let cell = || {
        let graph = graph().tensor(&[2, 2], [STORED]).tensor(&[1, 2], [VARIABLE]);
        graph.tensor(&[4], [STORED])
    };
    let rnn = |inputs: &[i32]| cell().op(RNN, inputs, &[1], []);
    let with_weights = |graphs: Vec<Graph>| File::new(graphs).buffer(&[0; 16]);
    let in_branch = |graph: Graph| graph.op(IF, &[0, 0], &[1], [(0, Int(1)), (1, Int(1))]);
    let many = (0..64).fold(cell(), |graph, n| {
        let graph = graph.tensor(&[1, 2], [VARIABLE]).tensor(&[1, 2], []);
        let [x, y] = [if n == 0 { 0 } else { 4 + 2 * n }, 6 + 2 * n];
        graph.op(RNN, &[x, 2, 2, -1, y - 1], &[y], []).ports(&[0], &[y])
    });

    // Tensor 2 is a handle, and tensor 3 is as given. CALL_ONCE runs the last subgraph.
    let handle = |fields: Vec<_>| {
        let graph = graph().tensor(&[], []).tensor(&[1, 2], fields);
        graph.op(VAR_HANDLE, &[], &[2], [(1, Text("total"))])
    };
    let assign = |graph: Graph, from| graph.op(ASSIGN_VARIABLE, &[2, from], &[], []);
    let read = |graph: Graph, to| graph.op(READ_VARIABLE, &[2], &[to], []);
    let initialised = |main: Graph, rest: &dyn Fn(Graph) -> Graph, branch: Graph| {
        let main = rest(main.op(CALL_ONCE, &[], &[], [(0, Int(2))]));
        let once = assign(handle(vec![STORED]), 3).ports(&[], &[]);
        File::new([assign(main, 0), branch, once]).buffer(&[0; 8])
    };
    let open = vec![(7, Ints(vec![-1, 2]))];
    let read_open = |graph| read(graph, 3).op(TANH, &[3], &[1], []);
    let looped = |count: usize| {
        let body = graph().ports(&vec![0; count], &vec![0; count]);
        let main = graph().op(WHILE, &vec![0; count], &[1], [(0, Int(2)), (1, Int(1))]);
        File::new([main, body, tanh()])
    };
    check([
        (with_weights(vec![rnn(&[0, 2, 2, -1])]), "it has no state"),
        (with_weights(vec![rnn(&[0, 2, 2, -1, 0])]), "not a variable tensor"),
        (with_weights(vec![rnn(&[0, 2, 2, -1, 3, 0])]), "an auxiliary input"),
        (with_weights(vec![cell().op(LSTM, &[0, 2, 2, 2, 2, 4, 4], &[1], [])]), "diagonal"),
        (with_weights(vec![in_branch(graph()), rnn(&[0, 2, 2, -1, 3])]), "in a loop or a branch"),
        (with_weights(vec![many]), "its variables and its inputs or outputs are more"),
        (file(graph().op(READ_VARIABLE, &[0], &[1], [])), "does not come from VAR_HANDLE"),
        (file(read_open(assign(handle(int8(0.5)), 0))), "one scale and read with another"),
        (File::new([in_branch(graph()), assign(handle(vec![]), 0)]), "changes a variable in a"),
        (initialised(handle(vec![]), &in_branch, read(handle(vec![]), 1)), "a changing variable"),
        (initialised(handle(open), &read_open, graph()), "has an open length"),
        (File::new([in_branch(graph()), Graph::default()]), "subgraph does not match its inputs"),
        (File::new([graph().op(WHILE, &[0, 0], &[1], [])]), "subgraphs do not match its inputs"),
        (looped(257), "too many variables"),
    ]);
}
