//! Keeps an updatable model's structure from resting on its numbers.
//!
//! The rewriting saves work wherever two ranges are the same, or one is centred on zero. Mostly that
//! follows from the graph, and holds for any weights. But ranges are rounded to two digits, so it also
//! happens by chance, and a retrained model would then need other code. So each range that is chosen
//! freely is widened a little, by an amount that belongs to its place in the graph.

use super::proof::clamp;
use crate::ops::Op;
use crate::program::{Bounds, Lane, Node, Program, source};

/// Values that are clamped to no more than this take the clamp as their range, however little of it
/// the recordings fill.
pub const MOST_CLAMP: f64 = 64.0;

/// A share of a range that is two of its steps.
const TWO_STEPS: f64 = 1.0 / 32768.0;

impl Bounds {
    fn stretched(self, [below, above]: [f64; 2]) -> Self {
        let (min, max) =
            (f64::from(self.0) - below * self.width(), f64::from(self.1) + above * self.width());
        Self::new(min as f32, max as f32).unwrap_or(self)
    }

    /// For the values `lanes`: up to 3% wider, with the same centre.
    pub(super) fn set_apart(self, lanes: &[Lane]) -> Self {
        let place = |lane: &Lane| lane.node().map_or(0, |id| 61 * id + lane.index());
        let salt = lanes.iter().map(place).fold(0, |salt, place| (31 * salt + place) % 509);
        self.stretched([(1 + salt) as f64 * TWO_STEPS; 2])
    }

    /// For value `input` of the input: off zero, and off the others.
    pub(super) fn off_centre(self, input: usize) -> Self {
        self.stretched([0.0, (1 + input % 61) as f64 * TWO_STEPS])
    }

    /// For a file's own range: a step lower, if its zero point happens to be 0.
    pub(super) fn off_zero(self) -> Self {
        if self.range().quantize(0.0) == 0 {
            self.stretched([TWO_STEPS / 2.0, -TWO_STEPS / 2.0])
        } else {
            self
        }
    }

    /// For a centred range that ends at the farther of two clamps: wide enough to need both.
    pub(super) fn past_clamps(self) -> Self {
        self.stretched([1.0 / 128.0; 2])
    }
}

/// The sum or product that gives `lanes`, before any clamps. Whether its results can reach a file's
/// limits for them is a matter of chance, so those clamps stay.
pub fn arithmetic_before<'a>(program: &'a Program, lanes: &[Lane]) -> Option<&'a Node> {
    let node = &program.nodes[source(lanes)?];
    match node.op {
        _ if clamp(node).is_some() => arithmetic_before(program, &node.args[0]),
        Op::Zip(_) => Some(node),
        _ => None,
    }
}
