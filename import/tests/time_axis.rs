//! Graphs in which another reading fits by chance. Each must get its author's, with the numbers that
//! it gives when it is taken whole.

mod common;

use common::notation::Request;
use common::sample::stream;
use common::{Faults, compare, pass_rule, require, width};

/// The time axis of `x`, its length, and a graph in the notation of `refusals.txt`.
const CASES: [(usize, usize, &str); 6] = [
    // A stride leaves one frame, and the next cell's state is as wide as the window is long.
    (
        0,
        2,
        "x:2x1x2 h:1x1x2 a=RNN x w1x2x2 w1x2x2; b=Squeeze a [1]; c=Slice b [0] [9] [0] [2]; \
         _,g=RNN c w1x2x2 w1x2x2 _ _ h; Neg g; >y >g",
    ),
    (
        0,
        3,
        "x:3x1x4 h:1x1x5 a=GRU x w1x6x4 w1x6x2; b=Squeeze a [1]; c=Slice b [1] [9] [0] [3]; \
         _,g=RNN c w1x5x2 w1x5x5 _ _ h; Neg g; >y >g",
    ),
    // A product with zero is still a sequence.
    (
        0,
        4,
        "x:4x1x4 a=RNN x w1x3x4 w1x3x3; b=Mul a 0.0; m=ReduceMean a [0]; c=Sub b m; ReduceMax c [0]",
    ),
    // Steps that are taken one by one, as many as there are features, and then a cell over them.
    (
        0,
        2,
        "x:2x1x2 a=Gather x [1]; b=Gather x [0]; c=MatMul a w2x3; d=MatMul b w2x3; \
         e=Concat c d axis=0; _,y=RNN e w1x3x3 w1x3x3",
    ),
    (
        0,
        3,
        "x:3x1x3 a=Gather x [2]; b=Gather x [0]; c=MatMul a w3x4; d=MatMul b w3x4; \
         e=Concat c d c axis=0; _,y=RNN e w1x4x4 w1x4x4",
    ),
    // The same a step late, so that the last is never read.
    (
        0,
        2,
        "x:2x1x2 a=Gather x [0]; b=MatMul a w2x3; c=Concat w1x1x3 b axis=0; \
         _,y=RNN c w1x3x3 w1x3x3",
    ),
];

fn check(axis: usize, steps: usize, row: &str) -> Result<(), String> {
    let (request, file) = Request::parse(row);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    std::fs::write(&path, file).unwrap();
    let model = request.options.open(&path).map_err(|error| error.to_string())?;
    require(model.to_string().contains(&format!("axis {axis} of `x`\n")), &model)?;

    let mut random = fastrand::Rng::with_seed(1);
    let mut step = || (0..width(&model)).map(|_| 2.0 * random.f32() - 1.0).collect();
    let window: Vec<Vec<f32>> = (0..steps).map(|_| step()).collect();
    let whole = request.options.time_axis(None).open(&path).unwrap();
    let [got, want] = [stream(&model, &window)?, stream(&whole, &[window.concat()])?];
    compare(got.last().unwrap(), &want[0], pass_rule)
}

#[test]
fn lengths_that_match_by_chance_do_not_move_the_time_axis() {
    let mut faults = Faults::default();
    for (axis, steps, row) in CASES {
        faults.check(row, check(axis, steps, row));
    }
    faults.assert_none();
}
